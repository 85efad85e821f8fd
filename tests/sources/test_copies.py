"""An archive that holds one path several times."""

import warnings
import zipfile

import pytest

import pipeline
from made_archives import Contents, gzipped, response, tar_of
from pipeline.globs import PathFilter
from pipeline.sources.urls import rebased
from support import product

VERSIONS = [("a.html", 1), ("a.html#2", 2), ("b.html", 3), ("a.html", 4), ("b.html", 5)]


def test_copies_in_a_zip_or_tar_are_numbered(tmp_path):
    members = [(f"shop.example/{name}", product(number)) for name, number in VERSIONS]
    (tmp_path / "a.tar").write_bytes(b"".join(tar_of(dict([member])) for member in members))
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(tmp_path / "a.zip", "w") as made:
        for member in members:
            made.writestr(*member)
    paths = ["a.html", "a.html#2", "b.html", "a.html#2#2", "b.html#2"]
    for name in ("a.tar", "a.zip"):
        found = Contents(tmp_path / name)
        assert [page.path for page in found.pages] == [f"shop.example/{path}" for path in paths]
        assert [page.text for page in found.pages] == [body for _, body in members]
        assert found.urls["shop.example/b.html#2"] == "https://shop.example/b.html"


def test_a_copy_has_the_first_ones_url_under_a_base_url():
    assert rebased("https://h/", "a.html#2", None) == "https://h/a.html"


def test_only_pages_count_as_captures_and_a_glob_covers_them_all(tmp_path):
    pytest.importorskip("fastwarc")
    records = [response("http://h/a.html", "", status="301 Moved")]
    records += [response("https://h/a.html", product(number)) for number in range(3)]
    (tmp_path / "a.warc.gz").write_bytes(gzipped(records))
    pipeline.pack(tmp_path / "a.warc.gz", tmp_path / "pack", workers=1)
    for name in ("a.warc.gz", "pack"):
        found = Contents(tmp_path / name, PathFilter(["*.html"]))
        assert found.paths == ["h/a.html", "h/a.html#2", "h/a.html#3"]
        assert set(found.urls.values()) == {"https://h/a.html"}
