# ruff: noqa: F811
import json
import socket
import threading
import time
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

import pipeline
from buckets import bucket, s3_endpoint  # noqa: F401
from made_archives import Contents, gzipped, response, tar_of, zip_of
from pipeline.globs import PathFilter
from pipeline.sources.archives import archive
from pipeline.sources.opening import open_source
from pipeline.storage import locks
from pipeline.storage.remote import Remote
from pipeline.storage.store import open_store
from support import SHOP_SPEC, cli, cli_json, product, start, stored_rows, wait_until, write_files

FILES = {f"shop.de/d{n % 3}/e/p{n}.html": product(n).encode() for n in range(9)}
ODD = dict.fromkeys(["a [1]*%20+é.html", "item.php?id=7&l=en", "view?versionId=3"], b"<p>")


def test_a_tree_archives_and_globs_on_s3(bucket, monkeypatch):
    monkeypatch.setattr(archive, "PIECE_BYTES", 3000)
    bucket.put(FILES | ODD | {"hts-cache/a.html": b"<p>", "s.css": b"", "empty/": b""}, "m/")
    bucket.put({"m2/a.html": b"<p>"})
    warc = gzipped(response(f"http://{path}", body) for path, body in FILES.items())
    archives = {"a.zip": zip_of(FILES), "a.tar": tar_of(FILES), "a.warc.gz": warc}
    bucket.put(archives | {"a.tgz": tar_of(FILES, "gz")}, "all/")
    assert Contents(f"{bucket.url}/m/").bodies == FILES | ODD
    assert len(Contents(f"{bucket.url}/m", PathFilter(["shop.de/d1"])).pages) == 3
    assert Contents(f"{bucket.url}/m/*/d1/**/p1.html").paths == ["shop.de/d1/e/p1.html"]
    assert Contents(f"{bucket.url}/m2/a.html").paths == ["a.html"]
    assert len(Contents(f"{bucket.url}/all").pages) == 4 * len(FILES)
    for name in archives:
        assert Contents(f"{bucket.url}/all/{name}").bodies == FILES


def test_an_empty_object_that_marks_a_folder_does_not_hide_it(bucket):
    bucket.put({"m": b"", "m/d": b"", "m/d/a.html": b"<p>"})
    assert Contents(f"{bucket.url}/m").paths == ["d/a.html"]


def test_an_object_does_not_hide_the_prefix_of_its_name(bucket):
    bucket.put({"m/a": b"<p>", "m/a/b.html": b"<p>", "m/c": b"<p>"})
    assert Contents(f"{bucket.url}/m/a").paths == Contents(f"{bucket.url}/m/a/").paths == ["b.html"]
    (page,) = Contents(f"{bucket.url}/m/c").pages
    assert abs(page.time.timestamp() - time.time()) < 600


def test_an_object_that_goes_fails_and_a_source_that_goes_stops_the_run(bucket):
    bucket.put({"m/a.html": b"<p>", "m/b.html": b"<p>"})
    source, inputs = open_source(f"{bucket.url}/m"), Contents(f"{bucket.url}/m").inputs
    bucket.client.delete_object(Bucket=bucket.name, Key="m/a.html")
    (missing,), (page,) = source.read(inputs)
    assert ("not exist" in missing.message, missing.passing, page.path) == (True, True, "b.html")
    bucket.client.delete_object(Bucket=bucket.name, Key="m/b.html")
    with pytest.raises(pipeline.RunError, match="gone or empty"):
        list(source.read(inputs))


def test_s3_is_asked_again_while_it_restarts(bucket, monkeypatch):
    bucket.put({"a.html": b"<p>"})
    port, outage = int(bucket.client.meta.endpoint_url.rpartition(":")[2]), [500] * 5

    class Relay(StreamRequestHandler):
        def handle(self):
            request = b"".join(iter(self.rfile.readline, b"\r\n"))
            if outage:
                self.wfile.write(b"HTTP/1.0 %d Busy\r\nContent-Length: 0\r\n\r\n" % outage.pop())
                return
            with socket.create_connection(("127.0.0.1", port)) as real:
                real.sendall(request + b"Connection: close\r\n\r\n")
                self.wfile.writelines(iter(lambda: real.recv(2**16), b""))

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.server_address[1]}")
        try:
            assert Contents(f"{bucket.url}/a.html").paths == ["a.html"]
        finally:
            relay.shutdown()
    assert not outage


def test_a_listing_goes_on_past_one_answer(bucket, monkeypatch):
    real_call = Remote.call

    def call(remote, method, *arguments, **options):
        return real_call(remote, method, *arguments, **options | {"MaxKeys": 2} if options else {})

    bucket.put(FILES | ODD)
    with monkeypatch.context() as patch:
        patch.setattr(Remote, "call", call)
        assert Contents(bucket.url).paths == sorted(FILES | ODD)


def test_s3_to_s3_is_incremental_and_keeps_no_credentials(bucket, tmp_path):
    bucket.put(FILES, "m/")
    root = bucket.url.replace("://", "://key:hunter2/x@")
    spec = SHOP_SPEC | {"partition_by": ["group"]}
    assert pipeline.run(f"{root}/m", f"{root}/m/out", spec, workers=1).rows == 9
    bucket.put({"shop.de/d0/e/p0.html": product(10)}, "m/")
    report = pipeline.run(f"{root}/m", f"{root}/m/out", spec, workers=1)
    assert (report.pages, report.reused, report.out) == (9, 8, f"{bucket.url}/m/out")
    stored = bucket.files("m/out/")
    assert not any(b"hunter2" in content for content in stored.values())
    assert not any("/staged/" in name or "/lock/" in name for name in stored)
    expected = [*range(1, 9), 10]
    assert (
        sorted(row["n"] for row in stored_rows(write_files(tmp_path, stored) / "m/out")) == expected
    )
    assert sorted(pipeline.open_dataset(f"{root}/m/out").to_pandas()["n"]) == expected


def test_errors_name_the_url_without_its_credentials(bucket, shop):
    missing = "s3://key:hunter2@no-such-bucket/x"
    for source, out in ((missing, shop / "out"), (shop, missing), ("odd://u:hunter2@h/x", shop)):
        result = cli("run", source, out, "-f", "t=h1")
        assert result.returncode in (1, 2)
        assert "s3://no-such-bucket/x" in result.stderr or "odd://h/x" in result.stderr
        assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("sftp://me:p@ss@host:22/a/", "sftp://host:22/a"),
        ("sftp://host:22/a@b", "sftp://host:22/a@b"),
        ("s3://key:a/b+c@bucket/a@b", "s3://bucket/a@b"),
        ("s3://key:12/b@bucket/a", "s3://bucket/a"),
        ("s3://bucket/item.php@id=7", "s3://bucket/item.php@id=7"),
        ("https://host/a.warc?Signature=x", "https://host/a.warc"),
        ("zip://::ftp://me:x@host/a.zip", "zip://::ftp://host/a.zip"),
        ("abfs://box@account.example/a", "abfs://box@account.example/a"),
    ],
)
def test_credentials_are_left_out(url, shown):
    assert Remote(url).shown == shown


def test_a_live_run_excludes_another_and_a_killed_one_does_not(bucket, shop, tmp_path):
    gate, out = tmp_path / "gate", f"{bucket.url}/out"
    wait = f"def wait(node):\n  while not os.path.exists({str(gate)!r}): time.sleep(.05)"
    wait = f"import os, time\n{wait}"
    write_files(
        tmp_path, {"gated.py": wait, "s.yaml": "fields: {t: h1, w: {function: 'gated:wait'}}"}
    )
    command = ["run", shop, out, "--spec", tmp_path / "s.yaml"]
    with start(*command) as first:
        try:
            wait_until(lambda: bucket.files("out/_state/progress.json"))
            second = cli(*command)
        finally:
            first.kill()
    assert second.returncode == 2
    assert "Another run" in second.stderr
    gate.touch()
    assert cli_json(*command)["rows"] == 24


def test_another_machines_claim_stands_only_while_it_is_renewed(bucket, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.1)
    store, stop = open_store(bucket.url), threading.Event()

    def renew():
        claim = {"host": "elsewhere", "pid": 1, "written": time.time()}
        bucket.put({"_state/lock/theirs": json.dumps(claim)})

    def keep_renewing():
        while not stop.wait(0.05):
            renew()

    renew()
    (holder := threading.Thread(target=keep_renewing)).start()
    try:
        with pytest.raises(pipeline.UsageError, match="Another run"), store.lock():
            pass
    finally:
        stop.set()
        holder.join()
    monkeypatch.setattr(locks, "EXPIRY_SECONDS", 0.3)
    with store.lock():
        assert "theirs" not in store.children("_state/lock")


def test_a_run_that_was_replaced_writes_no_more(bucket, monkeypatch):
    store = open_store(bucket.url)
    monkeypatch.setattr(locks, "RENEW_SECONDS", 600)
    with store.lock():
        (claim,) = bucket.files()
        bucket.client.delete_object(Bucket=bucket.name, Key=claim)
        monkeypatch.setattr(locks, "EXPIRY_SECONDS", 0)
        with pytest.raises(pipeline.RunError, match="took over"):
            store.replace("_state/manifest.json", b"{}")
    assert not bucket.files()


def test_other_protocols_as_source_and_output(shop, tmp_path):
    report = pipeline.run(f"local://{shop}", f"local://{tmp_path}/out", SHOP_SPEC, workers=1)
    assert report.rows == len(stored_rows(tmp_path / "out")) == 24
    assert pipeline.run(f"local://{shop}", f"local://{tmp_path}/out", SHOP_SPEC).reused == 24
    assert len(Contents(shop.as_uri()).pages) == 24


def test_an_output_that_is_a_file_in_the_bucket_is_refused(bucket, shop):
    bucket.put({"site.tar": b"pages"})
    with pytest.raises(pipeline.UsageError, match="is a file"):
        pipeline.run(shop, f"{bucket.url}/site.tar", {"fields": {"t": "h1"}}, workers=1)
    assert bucket.files() == {"site.tar": b"pages"}
