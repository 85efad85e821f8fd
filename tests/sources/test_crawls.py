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
        ("b.de/", ["index.html", "c.de/index.html"]),
        ("2027-01-02/", ["2027-01-02/b.de/index.html", "2026-01-02/a.de/index.html"]),
        ("", [f"reports/{n}.html" for n in range(30)]),
    ],
)
def test_archives_beside_other_pages_are_read(tmp_path, name, folder, pages):
    write_files(tmp_path, dict.fromkeys(pages, "<p>") | {folder + name: ARCHIVES[name]})
    expected = sorted([*pages, *(f"{folder}{name}/{path}" for path in SITE)])
    assert Contents(tmp_path).paths == expected
    assert Contents(tmp_path, PathFilter(["*.html"])).paths == expected
    narrow = Contents(tmp_path, PathFilter([pages[0], "a.de/1.html"]))
    assert narrow.paths == sorted([pages[0], f"{folder}{name}/a.de/1.html"])


def test_a_heritrix_job(tmp_path):
    beans = '<?xml version="1.0" encoding="UTF-8"?>\n<!-- CRAWL JOB -->\n<beans/>'
    files = {"crawler-beans.cxml": beans, "job.log": "INFO", "1/warcs/a.warc.gz": gzipped(RECORDS)}
    assert len(Contents(write_files(tmp_path, files)).pages) == len(SITE)


def test_a_zip_beside_files_of_the_same_names_is_read(tmp_path):
    zipped = {f"{n}.html": f"<p>old {n}" for n in range(100)}
    loose = {f"{n}.html": f"<p>new {n}" for n in range(30)}
    found = Contents(write_files(tmp_path, loose | {"old.zip": zip_of(zipped)}))
    assert found.paths == sorted([*loose, *(f"old.zip/{path}" for path in zipped)])


@pytest.mark.parametrize("pack", [None, zip_of, tar_of])
@pytest.mark.parametrize("site", ["a.de", "2027-01-02/a.de", "shop"])
def test_an_archive_within_a_site_is_named_and_never_opened(tmp_path, site, pack):
    inner = {f"{site}/dl/{name}": body for name, body in ARCHIVES.items()}
    inner |= {f"{site}/cut.zip": b"PK\3\4", f"{site}/a.7z": "7z"}
    files = inner | {f"{site}/p/1.html": "<p>"}
    write_files(tmp_path, {"site": pack(files)} if pack else files)
    found = Contents(tmp_path / "site" if pack else tmp_path, PathFilter(["*.html"]))
    assert found.paths == [f"{site}/p/1.html"]
    if (site, pack) == ("shop", tar_of):
        assert set(found.failed) == set(inner)
    else:
        assert (found.skipped, found.failed) == (dict.fromkeys(inner, "a download"), {})


def test_the_report_tells_of_downloads_and_a_glob_reads_them(tmp_path, out):
    source = write_files(tmp_path / "b.de", {"index.html": "<h1>b", "x.zip": zip_of(SITE)})
    for _ in range(2):
        report = pipeline.run(source, out, {"fields": {"t": "h1"}}, workers=1, progress=False)
        assert (report.rows, report.skip_reasons, report.exit_status) == (1, {"a download": 1}, 0)
        assert "not opened: 1" in report.alerts()[0]
    problems = pipeline.open_dataset(out).iter_problems(skipped=True)
    assert [problem["path"] for problem in problems] == ["x.zip"]
    assert len(Contents(source / "*.zip").pages) == len(SITE)


@pytest.mark.parametrize("pack", [zip_of, tar_of])
def test_an_archive_in_another_fails_until_it_is_excluded(tmp_path, pack):
    data = pack(SITE | {"crawls/b.zip": zip_of(SITE), "x.warc.gz": gzipped(RECORDS)})
    found = contents_of(tmp_path, "all", data)
    assert (found.paths, set(found.failed)) == (sorted(SITE), {"crawls/b.zip", "x.warc.gz"})
    assert not Contents(tmp_path / "all", PathFilter((), list(found.failed))).failed


@pytest.mark.parametrize("day", ["", "2027-01-02/"])
def test_a_warc_beside_the_folder_of_its_host_is_refused(tmp_path, out, day):
    files = SITE | {"x.warc.gz": gzipped(RECORDS), "b.warc": response("http://b.de/", "<p>")}
    source = write_files(tmp_path / "m", {day + path: body for path, body in files.items()})
    spec = {"fields": {"t": "h1"}}
    with pytest.raises(
        pipeline.UsageError, match=f"as {day}x.warc.gz and as the folder {day}a.de/"
    ):
        pipeline.run(source, out, spec, workers=1)
    assert not out.exists()
    found = Contents(source, PathFilter((), [f"{day}x.warc.gz"]))
    assert found.paths == sorted(day + path for path in [*SITE, "b.warc/b.de/index.html"])


@pytest.mark.parametrize(
    ("warcs", "mirror"), [("warcs/", ""), ("", "mirror/"), ("2027-01-02/w/1/", "2027-01-02/")]
)
def test_a_warc_in_a_folder_beside_that_of_its_host_is_refused(tmp_path, warcs, mirror):
    files = {mirror + path: body for path, body in SITE.items()}
    files[warc := f"{warcs}x.warc.gz"] = gzipped(RECORDS)
    with pytest.raises(pipeline.UsageError, match=f"as {warc} and as the folder {mirror}a.de/"):
        Contents(write_files(tmp_path / "m", files))
    assert list(contents_of(tmp_path, "a.zip", zip_of(files)).failed) == [warc]


def test_a_warc_of_another_day_is_another_crawl(tmp_path):
    files = {f"2027-05-01/{path}": body for path, body in SITE.items()}
    files |= dict.fromkeys(
        ["2027-06-01/x.warc.gz", "2027-05-01/a.de/download.warc.gz"], gzipped(RECORDS)
    )
    assert len(Contents(write_files(tmp_path, files)).pages) == 2 * len(SITE)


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
