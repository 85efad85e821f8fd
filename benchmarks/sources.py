"""Each kind of source against the same pages as files, a pack's size, and S3 with added delay."""

import argparse
import io
import itertools
import logging
import multiprocessing
import os
import shutil
import sys
import tarfile
import time
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path

from harness import PIPELINE, Program, print_race, race, scratch, time_once

FIELDS = {"title": "title", "h1": "h1", "link": "link[rel=canonical]::attr(href)"}
DOCS = Path("/usr/share/doc/python3.11/html")
WARC_FILES = 8
DELAY_SECONDS = 0.02
ME = [sys.executable, __file__]


def build(folder, count):
    """The same pages as every kind of source."""
    from zlib_ng import gzip_ng

    from corpus import link_tree, real_pages

    tree = link_tree(folder / "tree", real_pages(), count)
    (folder / "warcs").mkdir()
    with (
        zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped,
        tarfile.open(folder / "a.tar", "w") as tar,
        open(folder / "a.warc", "wb") as warc,
        open(folder / "a.warc.gz", "wb") as warc_gz,
    ):
        for number, path in enumerate(sorted(tree.glob("*/*"))):
            name, body = path.relative_to(tree).as_posix(), path.read_bytes()
            zipped.writestr(name, body)
            entry = tarfile.TarInfo(name)
            entry.size = len(body)
            tar.addfile(entry, io.BytesIO(body))
            warc.write(record := warc_record(f"http://shop.example/{name}", body))
            warc_gz.write(member := gzip_ng.compress(record, 6))
            with open(folder / "warcs" / f"{number % WARC_FILES}.warc.gz", "ab") as some:
                some.write(member)
    with open(folder / "a.tar", "rb") as tar, gzip_ng.open(folder / "a.tar.gz", "wb", 6) as out:
        out.writelines(iter(lambda: tar.read(2**20), b""))
    time_once(Program([*PIPELINE, "pack", tree, folder / "pack"]))


def warc_record(url, body):
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n" + body
    head = f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\n"
    head += f"Content-Type: application/http\r\nContent-Length: {len(block)}\r\n\r\n"
    return head.encode() + block + b"\r\n\r\n"


def ours(source, out, environment=None):
    fields = [f"--field={name}={css}" for name, css in FIELDS.items()]
    return Program([*PIPELINE, "run", source, out, *fields], out, environment)


def agreed_race(programs, rounds, agreement=1.0):
    """The times, once every program is seen to give the values of the first."""
    import pyarrow.parquet as pq

    seconds, tables = race(programs, rounds), []
    for program in programs.values():
        rows = sorted(pq.read_table(program.output).to_pylist(), key=lambda r: r["_path"][-13:])
        tables.append(["".join((row[name] or "").split()) for row in rows for name in FIELDS])
    for name, table in zip(programs, tables, strict=True):
        if sum(a == b for a, b in zip(table, tables[0], strict=True)) < agreement * len(table):
            sys.exit(f"{name} gives other values.")
    return seconds


def inflating_seconds(path):
    """What the standard zlib takes for the pages, on one core."""
    inflater, start = zlib.decompressobj(31), time.process_time()
    with open(path, "rb") as file:
        while data := file.read(2**16):
            inflater.decompress(data)
    return time.process_time() - start


def kinds(folder, options):
    inflating, cores = inflating_seconds(folder / "a.tar.gz"), len(os.sched_getaffinity(0))
    shared = inflating / cores
    unavoidable = {"tree": 0, "a.tar": 0, "a.warc": 0, "pack": 0}
    unavoidable |= {"a.zip": shared, "a.warc.gz": shared, "a.tar.gz": inflating}
    programs = {name: ours(folder / name, folder / f"out-{name}") for name in unavoidable}
    seconds = agreed_race(programs, options.rounds)
    print("\n| Source | Seconds | Decompression | Against the tree plus that |\n|---|---|---|---|")
    for name, taken in seconds.items():
        ratio = taken / (seconds["tree"] + unavoidable[name])
        print(f"| {name} | {taken:.2f} | {unavoidable[name]:.2f} | {ratio:.2f}x |")


def warc(folder, options):
    """At two sizes, since a short run is mostly start-up."""
    for copies in (1, 4):
        source, out = folder / f"warcs-{copies}", folder / "out-warcio"
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir()
        for copy, path in itertools.product(range(copies), (folder / "warcs").iterdir()):
            os.link(path, source / f"{copy}-{path.name}")
        programs = {
            "html-pipeline": ours(source, folder / "out-warcs"),
            "multiprocessing + warcio + parsel": Program([*ME, "--peer", source, out], out),
        }
        title = f"{copies * options.pages:,} pages in {copies * WARC_FILES} WARC.gz files"
        # libxml2 nests some real pages differently from a browser.
        print_race(title, agreed_race(programs, options.rounds, 0.98))


def pack(folder, options):
    if not DOCS.is_dir():
        return print("\nThe pack's size needs Debian's python3.11-doc.")
    out = folder / "docs-pack"
    seconds = time_once(Program([*PIPELINE, "pack", DOCS / "**" / "*.html", out], out))
    before = sum(path.stat().st_size for path in DOCS.rglob("*.html"))
    after = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    print("\n| Python's docs | As a pack | Smaller by | Seconds |\n|---|---|---|---|")
    sizes = f"{before / 1e6:.1f} MB | {after / 1e6:.1f} MB"
    return print(f"| {sizes} | {before / after:.1f}x | {seconds:.2f} |")


def s3(folder, options):
    import boto3

    from corpus import real_pages

    ports, pages = multiprocessing.SimpleQueue(), real_pages()
    server = multiprocessing.Process(target=serve_s3, args=(ports,), daemon=True)
    server.start()
    prompt, slow = (f"http://127.0.0.1:{port}" for port in ports.get())
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        del os.environ[name]
    os.environ |= dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy")
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}
    client, count = boto3.client("s3", "us-east-1", endpoint_url=prompt), options.pages // 4
    client.create_bucket(Bucket="site")
    for n in range(count):
        client.put_object(
            Bucket="site", Key=f"d{n // 50:04}/p{n:07}.html", Body=pages[n % len(pages)]
        )
    endpoints = {"no delay": prompt, f"{DELAY_SECONDS * 1000:g} ms a request": slow}
    programs = {
        name: ours("s3://site", folder / f"out-{name}", {"AWS_ENDPOINT_URL": endpoint})
        for name, endpoint in endpoints.items()
    }
    title = f"{count:,} pages from moto's S3 server, which shares the cores"
    print_race(title, agreed_race(programs, options.rounds))
    server.kill()


def serve_s3(ports):
    """The same buckets on two ports, one of which is slow to answer."""
    import threading

    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    logging.disable()
    app = create_backend_app("s3")

    def slow(*request):
        time.sleep(DELAY_SECONDS)
        return app(*request)

    servers = [make_server("127.0.0.1", 0, each, threaded=True) for each in (app, slow)]
    ports.put([server.port for server in servers])
    threading.Thread(target=servers[0].serve_forever).start()
    servers[1].serve_forever()


def peer(source, out):
    """The script that people write for WARC files."""
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        files = pool.imap_unordered(peer_rows, source.iterdir())
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist([row for rows in files for row in rows]), out)


def peer_rows(path):
    from parsel import Selector
    from warcio import ArchiveIterator

    rows = []
    with open(path, "rb") as file:
        for record in ArchiveIterator(file):
            tree = Selector(body=record.content_stream().read(), type="html")
            rows.append(row := {"_path": record.rec_headers["WARC-Target-URI"]})
            for name, css in FIELDS.items():
                found = tree.css(css)[:1]
                row[name] = (found if "::" in css else found.xpath("string()")).get()
    return rows


def main():
    parts = {part.__name__: part for part in (kinds, warc, pack, s3)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2500)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the sources between runs")
    parser.add_argument("--peer", nargs=2, type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        return peer(*options.peer)
    with nullcontext(options.keep) if options.keep else scratch() as folder:
        if not (folder / "pack").is_dir():
            build(folder, options.pages)
        print(f"{options.pages:,} real pages, {(folder / 'a.tar').stat().st_size / 1e6:,.0f} MB")
        for name in options.only:
            parts[name](folder, options)
    return None


if __name__ == "__main__":
    main()
