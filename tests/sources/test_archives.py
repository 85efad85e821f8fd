import errno
import gzip
import io
import random
import shutil
import struct
import subprocess
import tarfile
import zipfile
import zlib

import pyarrow as pa
import pytest
from msgspec.structs import replace

import pipeline
from made_archives import Contents, contents_of, response, tar_of, zip_of
from pipeline.globs import PathFilter
from pipeline.guard.tracker import Tracker
from pipeline.job.batch import Batch
from pipeline.job.pages import PageWork
from pipeline.sources.archives import archive
from pipeline.sources.held import as_input
from pipeline.sources.opening import open_source
from pipeline.sources.place import LocalPlace
from support import SHOP_SPEC, cli, posix_only, product, stored_rows, write_files

LONG = f"shop.example/{'deep/' * 40}é [1].html"
FILES = {f"shop.example/p{n}.html": product(n).encode() for n in range(30)} | {LONG: b"<p>x"}
JUNK = dict.fromkeys(["__MACOSX/a.html", "a/._b.html", "a.html.orig", "s.css"], "<p>")
MAKERS = {
    "deflate.zip": zip_of,
    "stored.ZIP": lambda files: zip_of(files, zipfile.ZIP_STORED),
    "bzip2.zip": lambda files: zip_of(files, zipfile.ZIP_BZIP2),
    "lzma.zip": lambda files: zip_of(files, zipfile.ZIP_LZMA),
    "extractor.zip": lambda files: b"#!/bin/sh\n" + zip_of(files),
    "windows.zip": lambda files: zip_of({k.replace("/", "\\"): v for k, v in files.items()}),
    "pax.tar": tar_of,
    "gnu.tar": lambda files: tar_of(files, format=tarfile.GNU_FORMAT),
    "global-headers.tar": lambda files: b"".join(
        tar_of({k: v}, pax_headers={"comment": "as git writes"}) for k, v in files.items()
    ),
    "dotted.tar": lambda files: tar_of({f"./{k}": v for k, v in files.items()}),
    "joined.tar": lambda files: b"".join(tar_of({k: v}) for k, v in files.items()),
    "a.tar.gz": lambda files: tar_of(files, "gz"),
    "a.tar.bz2": lambda files: tar_of(files, "bz2"),
    "a.tar.xz": lambda files: tar_of(files, "xz"),
    "a.tar.zst": lambda files: pa.compress(tar_of(files), "zstd", asbytes=True),
    "pzstd.tar.zst": lambda files: b"P*M\x18\4\0\0\0size" + MAKERS["a.tar.zst"](files),
    "not-compressed.tgz": tar_of,
    "unnamed-zip": zip_of,
    "unnamed-tar": lambda files: tar_of(files, "gz"),
}


@pytest.mark.parametrize("name", MAKERS)
def test_an_archive_gives_the_pages_of_its_tree(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archive, "PIECE_BYTES", 3000)
    found = contents_of(tmp_path, name, MAKERS[name](JUNK | FILES))
    assert found.paths == sorted(FILES)
    assert found.bodies == FILES
    assert found.urls["shop.example/p1.html"] == "https://shop.example/p1.html"
    assert not found.failed
    assert not found.skipped
    if name in ("pax.tar", "gnu.tar", "deflate.zip"):
        assert len(found.inputs) > 5


def test_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    data = zip_of(FILES)
    assert b"PK\6\6" in data
    assert contents_of(tmp_path, "a.zip", data).bodies == FILES


@pytest.mark.parametrize("codec", ["", "gz", "bz2", "xz"])
def test_a_cut_tar_keeps_whole_members_and_names_the_offset(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(archive, "PIECE_BYTES", 3000)
    chance = random.Random(0)
    files = {f"{n}.html": chance.randbytes(300).hex().encode() for n in range(10)}
    data = tar_of(files, codec)
    for cut in range(0, len(data) if codec else 15_361, 37 if codec else 128):
        found = contents_of(tmp_path, "a.tar", data[:cut])
        assert found.bodies.items() <= files.items()
        assert "damaged at byte" in found.failed["a.tar"]
        if not codec:
            assert len(found.pages) == (cut + 424) // 1536
    assert len(found.pages) >= (0 if codec == "bz2" else 9)


def test_members_after_a_bad_tar_header_are_read(tmp_path):
    data = bytearray(tar_of(FILES))
    data[3072] ^= 1
    found = contents_of(tmp_path, "a.tar", data)
    assert len(found.pages) == len(FILES) - 1
    assert "at byte 3072" in found.failed["a.tar"]


@pytest.mark.parametrize(
    ("kind", "size"), [(b"x", 2**30), (b"L", 2**30), (b"x", -1024), (b"0", -512)]
)
def test_a_tar_header_with_an_impossible_size_is_damage(tmp_path, kind, size):
    page, bad = tarfile.TarInfo("a.html"), tarfile.TarInfo("b.html")
    page.size, bad.type, bad.size = 3, kind, size
    data = page.tobuf() + b"<p>".ljust(512, b"\0") + bad.tobuf(tarfile.GNU_FORMAT) + bytes(1024)
    found = contents_of(tmp_path, "a.tar", data)
    assert found.paths == ["a.html"]
    assert "damaged at byte 1024" in found.failed["a.tar"]


def test_a_tar_that_is_cut_in_the_map_of_a_sparse_member_is_damaged(tmp_path):
    entry = tarfile.TarInfo("a.html")
    entry.type = tarfile.GNUTYPE_SPARSE
    header = bytearray(entry.tobuf(tarfile.GNU_FORMAT))
    header[482] = 1  # The map goes on in another block.
    header[148:155] = b"%06o\0" % (int(header[148:154], 8) + 1)
    assert "cut off" in contents_of(tmp_path, "a.tar", header).failed["a.tar"]


def test_a_wrong_gzip_checksum_is_noticed(tmp_path):
    data = bytearray(tar_of(FILES, "gz"))
    data[-6] ^= 1
    assert "corrupt" in contents_of(tmp_path, "a.tgz", data).failed["a.tgz"]


@pytest.mark.parametrize("name", ["deflate.zip", "lzma.zip", "pax.tar", "a.tar.gz", "a.tar.zst"])
def test_no_damage_raises_and_none_changes_a_checked_page(tmp_path, name):
    chance, sound = random.Random(1), MAKERS[name](dict(list(FILES.items())[-3:]))
    for _ in range(200):
        data = bytearray(sound)
        data[chance.randrange(min(len(data), 4000))] = chance.randrange(256)
        found = contents_of(tmp_path, name, data)
        if name.endswith(("zip", "gz")):
            assert set(found.bodies.values()) <= set(FILES.values())


def test_a_cut_zip_is_refused_alone_and_a_failure_among_others(tmp_path, out):
    write_files(tmp_path / "m", {"a.zip": zip_of(FILES), "cut.zip": zip_of(FILES)[:-500]})
    result = cli("run", tmp_path / "m" / "cut.zip", out, "-f", "t=h1")
    assert result.returncode == 2
    assert "cut off" in result.stderr
    report = pipeline.run(tmp_path / "m", out, SHOP_SPEC, workers=1)
    assert (report.extracted, report.failed, report.exit_status) == (len(FILES), 1, 3)


def test_an_encrypted_member_fails_by_name(tmp_path):
    data = bytearray(zip_of({"a.html": "<p>"}))
    data[data.index(b"PK\1\2") + 8] |= 1
    assert "encrypted" in contents_of(tmp_path, "a.zip", data).failed["a.html"]


@pytest.mark.parametrize("name", ["deflate.zip", "a.tar.gz"])
def test_a_bomb_fails_and_its_neighbour_is_read(tmp_path, name):
    files = {"bomb.html": b"<p>" + b" " * 2**26, "a.html": "<p>"}
    found = contents_of(tmp_path, name, MAKERS[name](files))
    assert found.paths == ["a.html"]
    assert "64 MB" in found.failed["bomb.html"]


def test_a_zip_that_lies_about_its_members_is_not_believed(tmp_path):
    data = zip_of({"a.html": b"<p>" + b" " * 2**20})
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    small = data[: start + 24] + (10).to_bytes(4, "little") + data[start + 28 :]
    assert "checksum" in contents_of(tmp_path, "a.zip", small).failed["a.html"]
    length = (50 * (end - start)).to_bytes(4, "little")
    repeated = (
        data[:start] + data[start:end] * 50 + data[end : end + 12] + length + data[end + 16 :]
    )
    found = contents_of(tmp_path, "a.zip", repeated)
    assert not found.pages
    assert "overlap" in found.failed["./"]


def test_a_link_in_a_tar_is_counted_and_never_followed(tmp_path):
    (tmp_path / "secret.html").write_text("<p>")
    entry, sink = tarfile.TarInfo("a.html"), io.BytesIO()
    entry.type, entry.linkname = tarfile.SYMTYPE, str(tmp_path / "secret.html")
    with tarfile.open(fileobj=sink, mode="w") as tar:
        tar.addfile(entry)
    assert contents_of(tmp_path, "a.tar", sink.getvalue()).skipped == {"a.html": "link"}


def test_a_folder_of_archives_of_all_kinds(tmp_path):
    one = {"en/a.html": product(1), "de/a.html": product(2)}
    archives = {"a.zip": zip_of(one), "more/b.tgz": tar_of(one, "gz"), "old/c.tar": tar_of(one)}
    write_files(tmp_path, archives | {"README": "Crawls", "SHA256SUMS": "00 a.zip"})
    found = Contents(tmp_path, PathFilter(["en/**"], ["old/**"]))
    assert found.paths == ["a.zip/en/a.html", "more/b.tgz/en/a.html"]
    assert not found.skipped
    assert Contents(tmp_path, PathFilter(["a.zip/de/**"])).paths == ["a.zip/de/a.html"]


def test_a_download_listing_does_not_hide_warc_files(tmp_path):
    warcs = {f"{n}.warc": response("http://a/", "<p>") for n in range(2)}
    found = Contents(write_files(tmp_path, warcs | {"index.html": "<p>"}))
    assert found.paths == ["0.warc/a/index.html", "1.warc/a/index.html", "index.html"]


def test_one_file_and_globs(tmp_path):
    names = ["a.html", "b.htm", "en/c.html", "en/deep/d.html", "[1].html", "1.html"]
    write_files(tmp_path, dict.fromkeys(names, "<p>") | {"z.zip": zip_of({"e.html": "<p>"})})
    write_files(tmp_path, {"f.html.gz": gzip.compress(b"<p>")})
    for source, paths in {
        "en/c.html": ["c.html"],
        "f.html.gz": ["f.html.gz"],
        "[1].html": ["[1].html"],
        "[ab].*": ["a.html", "b.htm"],
        "?.html": ["1.html", "a.html"],
        "*/*.html": ["en/c.html"],
        "en/**/*.html": ["c.html", "deep/d.html"],
        "e*": ["en/c.html", "en/deep/d.html"],
        "*.zip": ["z.zip/e.html"],
    }.items():
        assert Contents(tmp_path / source).paths == paths
    with pytest.raises(pipeline.UsageError, match="no pages"):
        pipeline.read_pages(tmp_path / "*.nothing")


@pytest.mark.parametrize(("name", "reused"), [("deflate.zip", 29), ("pax.tar", 0)])
def test_a_changed_archive_gives_the_rows_of_a_clean_run(tmp_path, out, name, reused):
    source, changed = tmp_path / name, FILES | {"shop.example/p1.html": product(7)}
    del changed[LONG]
    source.write_bytes(MAKERS[name](FILES))
    pipeline.run(source, out, SHOP_SPEC, workers=1)
    assert pipeline.run(source, out, SHOP_SPEC, workers=1).reused == len(FILES)
    source.write_bytes(MAKERS[name](changed))
    assert pipeline.run(source, out, SHOP_SPEC, workers=1).reused == reused
    assert sorted(row["n"] for row in stored_rows(out)) == sorted([0, 7, *range(2, 30)])


def test_compressed_tars_that_take_turns_are_each_opened_once(tmp_path, monkeypatch):
    write_files(tmp_path, dict.fromkeys(["a.tgz", "b.tgz"], tar_of(FILES, "gz")))
    queue, opened, real_open = Contents(tmp_path).inputs, [], LocalPlace.open
    monkeypatch.setattr(LocalPlace, "open", lambda *args: opened.append(1) or real_open(*args))
    work, rows = PageWork(pipeline.Spec.of(SHOP_SPEC)), []
    while queue:
        file = queue.pop(0)
        done = work(open_source(tmp_path), Batch([file], seconds=-1), Tracker())
        rows += done.result.rows["_path"].to_pylist()
        if not done.finished:
            queue.append(replace(file, cursor=done.cursor))
    assert len(rows) == len(set(rows)) == 2 * len(FILES)
    assert len(opened) == 2


def test_a_bag_and_a_frame_read_archives(tmp_path):
    write_files(tmp_path, {"a.zip": zip_of(FILES), "b.tgz": tar_of(FILES, "gz")})
    pages = pipeline.read_pages(tmp_path)
    assert pages.count().compute() == 2 * len(FILES)
    frame = pipeline.extract(pages, SHOP_SPEC | {"include": ["shop.example/p1.html"]})
    assert frame.compute()["n"].tolist() == [1, 1]


def test_a_page_made_of_text_is_refused_with_the_remedy():
    with pytest.raises(pipeline.UsageError, match=r"text\.encode"):
        as_input(pipeline.Page("<p>", "a.html"), 0)


def test_a_read_error_before_the_place_to_resume_is_a_failure_to_retry(tmp_path):
    write_files(tmp_path, {"a.tgz": tar_of(FILES, "gz"), "README.txt": ""})
    (file,) = Contents(tmp_path).inputs
    (tmp_path / "a.tgz").unlink()
    work = PageWork(pipeline.Spec.of(SHOP_SPEC))
    tables = work(open_source(tmp_path), Batch([replace(file, cursor=5)], 60), Tracker()).result
    assert tables.counts().failed == 1
    assert tables.inputs["retry"].to_pylist() == ["always"]


@pytest.mark.parametrize("name", ["stored.ZIP", "pax.tar", "a.tar.gz"])
def test_an_archive_is_opened_again_when_its_handle_goes_stale(tmp_path, monkeypatch, name):
    chance, failures = random.Random(0), []
    files = {f"{n}.html": chance.randbytes(20_000).hex().encode() for n in range(8)}

    class GoesStale(io.FileIO):
        reads = 0

        def readinto(self, buffer):
            self.reads += 1
            if self.reads > 3:
                failures.append(self)
                raise OSError(errno.ESTALE, "Stale file handle")
            return super().readinto(buffer)

    monkeypatch.setattr(io, "FileIO", GoesStale)
    monkeypatch.setattr("pipeline.storage.retries._FIRST_PAUSE_SECONDS", 0)
    found = contents_of(tmp_path, name, MAKERS[name](files))
    assert (found.bodies, found.failed) == (files, {})
    assert failures


def test_a_zip_name_in_a_code_page_is_read_from_its_unicode_field(tmp_path):
    name, entry = "стол.html", zipfile.ZipInfo("XXXX.html")
    field = struct.pack("<BI", 1, zlib.crc32(name.encode("cp866"))) + name.encode()
    entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
    data = zip_of({entry: "<p>"}).replace(b"XXXX.html", name.encode("cp866"))
    assert contents_of(tmp_path, "a.zip", data).paths == [name]


def run_tool(*command, folder):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    subprocess.run(command, cwd=folder, check=True)


def test_archives_that_are_not_read_say_what_to_do(tmp_path):
    assert "unpack it" in contents_of(tmp_path, "a.7z", b"7z\xbc\xaf\x27\x1c").failed["./"]
    write_files(tmp_path, {"a.html": random.Random(0).randbytes(100_000).hex(), "b.html": "<p>"})
    run_tool("zip", "-q", "-s", "64k", "split.zip", "a.html", "b.html", folder=tmp_path)
    assert "split zip; join or unpack" in Contents(tmp_path / "split.zip").failed["./"]


@posix_only
@pytest.mark.parametrize("options", [["-cf"], ["--format=pax", "-czf"]])
def test_a_sparse_member_is_read(tmp_path, options):
    write_files(tmp_path, {"a.html": "<p>", "b.html": "<p>"})
    with open(tmp_path / "a.html", "r+b") as file:
        file.seek(2**20)
        file.write(b"</p>")
    run_tool("tar", "-S", *options, "made", "a.html", "b.html", folder=tmp_path)
    with tarfile.open(tmp_path / "made") as made:
        if not made.getmember("a.html").issparse():
            pytest.skip("this file system has no sparse files")
    sparse = (tmp_path / "a.html").read_bytes()
    assert Contents(tmp_path / "made").bodies == {"a.html": sparse, "b.html": b"<p>"}
