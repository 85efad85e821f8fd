"""What crawlers leave: archives beside pages, WACZ, ARC and zstd with a dictionary."""

import base64
import gzip
import hashlib
import random
import struct
import sys
import zipfile

import pytest

import pipeline
from made_archives import Contents, contents_of, gzipped, record, response, tar_of, zip_of
from pipeline.globs import PathFilter
from pipeline.sources.archives import archive
from support import stored_rows, write_files

SITE = {f"a.de/{n}.html": f"<h1>{n}" for n in range(12)}
RECORDS = [response(f"http://{path}", body) for path, body in SITE.items()]
ARCHIVES = {"x.zip": zip_of(SITE), "x.tgz": tar_of(SITE, "gz"), "x.warc.gz": gzipped(RECORDS)}


@pytest.mark.parametrize("name", ARCHIVES)
@pytest.mark.parametrize(
    ("folder", "pages"),
    [
        ("", ["index.html"]),
        ("data/", ["index.html", "README.html"]),
        ("b.de/", ["b.de/index.html"]),
        ("", [f"reports/{n}.html" for n in range(30)]),
    ],
)
def test_archives_beside_other_pages_are_read(tmp_path, name, folder, pages):
    write_files(tmp_path, dict.fromkeys(pages, "<p>") | {folder + name: ARCHIVES[name]})
    expected = sorted([*pages, *(f"{folder}{name}/{path}" for path in SITE)])
    assert Contents(tmp_path).paths == expected
    assert Contents(tmp_path, PathFilter(["*.html"])).paths == expected


def test_a_heritrix_job(tmp_path):
    beans = '<?xml version="1.0" encoding="UTF-8"?>\n<!-- CRAWL JOB -->\n<beans/>'
    files = {"crawler-beans.cxml": beans, "job.log": "INFO", "1/warcs/a.warc.gz": gzipped(RECORDS)}
    assert len(Contents(write_files(tmp_path, files)).pages) == len(SITE)


def test_copies_and_downloads_of_a_mirror_add_no_rows_and_are_named(tmp_path, out):
    write_files(tmp_path / "m", SITE | ARCHIVES | {"a.de/manual.zip": zip_of({"m.html": "<p>"})})
    spec = {"fields": {"t": "h1"}}
    for _ in range(2):
        report = pipeline.run(tmp_path / "m", out, spec, workers=1, progress=False)
        assert (report.rows, report.ignored) == (len(SITE), {"archives": 2, "WARC files": 1})
        assert (report.skip_reasons, report.exit_status) == ({"a download": 1}, 0)
    assert "not read: 3" in report.alerts()[0]


@pytest.mark.parametrize("pack", [None, zip_of, tar_of])
def test_an_archive_within_a_site_fails_if_it_may_hold_pages_until_it_is_excluded(tmp_path, pack):
    other = {"b.de/about": "<p>"}
    lost = {"a.zip": zip_of(other), "a.tgz": tar_of(other, "gz"), "a.7z": "7z"}
    lost |= {"deep.zip": zip_of({"a.zip": zip_of(other)}), "cut.zip": zip_of(other)[:40]}
    if pack:
        lost["a.warc"] = response("http://b.de/", "<p>")
    data = {"a.csv": "1", "README": "text"}
    harmless = {"b.zip": zip_of(data), "b.tar.xz": tar_of(data, "xz"), "gone.zip": "<html>404"}
    site = {path.removeprefix("a.de/"): body for path, body in SITE.items()}
    files = site | {f"dl/{name}": body for name, body in (lost | harmless).items()}
    source = write_files(tmp_path, {"site": pack(files)} if pack else files)
    source = source / "site" if pack else source
    for wanted in (None, PathFilter(["*.html"])):
        found = Contents(source, wanted)
        assert found.paths == sorted(site)
        assert set(found.failed) == {f"dl/{name}" for name in lost}
        assert set(found.skipped) == {f"dl/{name}" for name in harmless}
    assert not Contents(source, PathFilter((), list(found.failed))).failed


@pytest.mark.parametrize("pack", [None, zip_of, tar_of])
def test_what_a_host_served_is_skipped_unless_it_holds_a_crawl(tmp_path, pack):
    served = {"manual.zip": zip_of({"doc/index.html": "<p>"}), "a.7z": "7z"}
    served["tool.tgz"] = tar_of({"Tool.app/Info.plist": "1", "x.php": "1"}, "gz")
    served["large.tgz"] = tar_of({"a.iso": "0" * 9 * 2**20, "b.de/a.html": "<p>"}, "gz")
    crawls = {"old.zip": zip_of({"b.de/a.html": "<p>"}), "old.tar": tar_of({"a.warc": "WARC"})}
    files = SITE | {f"a.de/dl/{name}": body for name, body in (served | crawls).items()}
    source = write_files(tmp_path, {"site": pack(files)} if pack else files)
    found = Contents(source / "site" if pack else source)
    assert found.paths == sorted(SITE)
    assert found.skipped == {f"a.de/dl/{name}": "a download" for name in served}
    assert set(found.failed) == {f"a.de/dl/{name}" for name in crawls}


def test_a_failed_download_holds_back_no_removal(tmp_path, out):
    files = {f"{n}.html": f"<h1>{n}" for n in range(12)} | {"dl/a.zip": zip_of({"a.html": "<p>"})}
    source, spec = write_files(tmp_path / "m", files), {"fields": {"t": "h1"}, "key": "t"}
    pipeline.run(source, out, spec | {"history": True}, workers=1, progress=False)
    (source / "0.html").unlink()
    report = pipeline.run(source, out, spec | {"history": True}, workers=1, progress=False)
    assert (report.failed, report.changes.removed) == (1, 1)


def test_a_crawlers_unfinished_warc_is_read_under_its_final_name(tmp_path):
    write_files(tmp_path, {"a.warc.gz": gzipped(RECORDS[:1]), "b.warc.gz.open": gzipped(RECORDS)})
    unfinished = Contents(tmp_path)
    assert (len(unfinished.pages), unfinished.failed) == (1 + len(SITE), {})
    (tmp_path / "b.warc.gz.open").rename(tmp_path / "b.warc.gz")
    assert Contents(tmp_path).paths == unfinished.paths
    write_files(tmp_path, {"c.warc.gz.open": gzipped(RECORDS)[:-30]})
    assert "cut off" in Contents(tmp_path).failed["c.warc.gz"]


def test_a_response_may_give_its_length_twice(tmp_path):
    data = response("http://a/b", "<p>1", "Content-Length: 4", "Content-Length: 4")
    assert contents_of(tmp_path, "a.warc", data).bodies == {"a/b": b"<p>1"}


def wacz_of(*warcs, method=zipfile.ZIP_STORED):
    files = {f"archive/{n}.warc.gz": gzipped(records) for n, records in enumerate(warcs)}
    return zip_of(files | {"pages/pages.jsonl": "{}", "datapackage.json": "{}"}, method)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wacz_is_read_in_place(tmp_path, monkeypatch, method):
    monkeypatch.setattr(archive, "PIECE_BYTES", 10_000)
    chance = random.Random(0)
    bodies = {f"a.de/{n}": f"<p>{chance.randbytes(2000).hex()}".encode() for n in range(150)}
    records = [response(f"http://{path}", body) for path, body in bodies.items()]
    data = wacz_of(records[:140], records[140:], method=method)
    found = contents_of(tmp_path, "a.wacz", data)
    assert (len(found.pages), found.bodies, found.skipped, found.failed) == (150, bodies, {}, {})
    assert len(found.inputs) == 2 if method else len(found.inputs) > 3
    assert Contents(tmp_path).paths == sorted(f"a.wacz/{path}" for path in bodies)
    assert contents_of(tmp_path, "b.wacz", data[:9000] + bytes(99) + data[9099:]).failed


def test_captures_in_two_warcs_of_a_wacz_get_two_paths(tmp_path, out):
    write_files(tmp_path, {"a.wacz": wacz_of(*([response("http://a/b", f"<p>{n}")] for n in "12"))})
    pipeline.run(tmp_path / "a.wacz", out, {"fields": {"t": "p"}}, workers=1, progress=False)
    assert [(row["_path"], row["t"]) for row in stored_rows(out)] == [("a/b", "1"), ("a/b#2", "2")]


def test_an_arc_is_named_for_what_it_is(tmp_path):
    arc = gzip.compress(b"filedesc://a.arc 0.0.0.0 20050614070144 text/plain 76\n")
    write_files(tmp_path, {"a.arc.gz": arc, "b.7z": "7z", "index.html": "<p>"})
    with pytest.raises(pipeline.UsageError, match="ARC files are not read; convert"):
        pipeline.preview(tmp_path / "a.arc.gz", {"fields": {"t": "p"}})
    assert sorted(Contents(tmp_path).failed) == ["a.arc.gz", "b.7z"]


@pytest.mark.parametrize("is_compressed", [False, True])
def test_zstd_with_a_dictionary(tmp_path, is_compressed):
    zstd = pytest.importorskip(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    trained = zstd.train_dict(RECORDS * 20, 1024)
    words = zstd.compress(trained.dict_content) if is_compressed else trained.dict_content
    frames = [zstd.compress(each, zstd_dict=trained) for each in RECORDS]
    data = b"".join([struct.pack("<II", 0x184D2A5D, len(words)), words, *frames])
    found = contents_of(tmp_path, "a.warc.zst", data)
    assert (found.paths, found.failed) == (sorted(SITE), {})
    assert "cut off" in contents_of(tmp_path, "b.warc.zst", data[:-5]).failed["b.warc.zst"]


@pytest.mark.parametrize("form", [base64.b32encode, base64.b16encode])
def test_a_changed_byte_in_a_plain_warc_fails_its_page(tmp_path, form):
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>$10"
    digest = f"WARC-Block-Digest: sha1:{form(hashlib.sha1(block).digest()).decode()}\r\n"
    first, second = (record("response", f"http://a/{name}", block, more=digest) for name in "bc")
    found = contents_of(tmp_path, "a.warc", first.replace(b"$10", b"$90") + second)
    assert found.paths == ["a/c"]
    assert "does not match its digest" in found.failed["a.warc"]
