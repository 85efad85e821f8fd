# ruff: noqa: F811
"""One site, saved by the real tools, gives the same values however it is kept."""

import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import pipeline
from buckets import bucket, s3_endpoint  # noqa: F401
from made_archives import Contents
from support import stored_rows, write_files

DOCS = Path("/usr/share/doc/postgresql-doc-15/html")
SPEC = {"fields": {"title": "title", "heads": {"css": "h2, h3", "many": True}, "text": "body"}}


@pytest.fixture
def site(tmp_path):
    """The URL of PostgreSQL's tutorial on loopback, and how many pages it has."""
    if not DOCS.is_dir():
        pytest.skip("needs Debian's postgresql-doc-15")
    pages = {path.name: path.read_bytes() for path in DOCS.glob("tutorial*.html")}
    # Absolute links are broken, so that no tool can follow one to another host.
    pages = {name: body.replace(b"://", b"-") for name, body in pages.items()}
    handler = partial(SimpleHTTPRequestHandler, directory=write_files(tmp_path / "www", pages))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", len(pages)
        server.shutdown()


def save_with(tool, *arguments, folder):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    subprocess.run([tool, *arguments], cwd=folder, capture_output=True, timeout=120, check=False)


def test_tree_zip_tar_warc_pack_and_s3_agree(site, bucket, tmp_path):
    (url, count), mirror = site, tmp_path / "mirror"
    options = ["--no-config", "--no-proxy", "-r", "-P", "mirror", "--warc-file=site"]
    save_with("wget", *options, f"{url}/tutorial.html", folder=tmp_path)
    bucket.put({p.relative_to(mirror).as_posix(): p.read_bytes() for p in mirror.glob("*/*")}, "m/")
    pipeline.pack(mirror, f"{bucket.url}/pack", workers=1)
    sources = [mirror, tmp_path / "site.warc.gz", f"{bucket.url}/m", f"{bucket.url}/pack"]
    sources += [shutil.make_archive(tmp_path / "site", kind, mirror) for kind in ("zip", "gztar")]
    tables = []
    for number, source in enumerate(sources):
        assert not pipeline.run(source, tmp_path / str(number), SPEC, workers=1).failed
        tables.append(stored_rows(tmp_path / str(number)))
    assert len(tables[0]) == count
    assert f"{url}/tutorial.html" in [row["_url"] for row in tables[0]]
    assert all(table == tables[0] for table in tables)


def test_an_httrack_project(site, tmp_path):
    url, count = site
    options = [
        "-O",
        "project",
        "-q",
        "-s0",
        "-%P0",
        "-%!",
        "-A0",
        "-%c0",
        "-*",
        f"+{url}/tutorial*",
    ]
    save_with("httrack", f"{url}/tutorial.html", *options, folder=tmp_path)
    urls = Contents(tmp_path / "project").urls.values()
    assert sorted(urls) == sorted(f"{url}/{path.name}" for path in (tmp_path / "www").iterdir())
    assert len(urls) == count


def test_a_file_on_a_web_server(site):
    assert Contents(f"{site[0]}/tutorial.html").paths == ["tutorial.html"]
