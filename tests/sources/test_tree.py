import errno
import gzip
import os
import time

import pytest

import pipeline
from pipeline.sources.globs import PathFilter
from pipeline.sources.waiting import map_ahead, with_retries
from support import SHOP_SPEC, posix_only, product, stored_rows, write_files


def run(source, out):
    report = pipeline.run(source, out, SHOP_SPEC, workers=1)
    problems = pipeline.open_dataset(out).iter_problems(skipped=True)
    return (
        report,
        [row["_path"] for row in stored_rows(out)],
        {p["path"]: p["message"] for p in problems},
    )


@posix_only
def test_pages_are_told_from_other_files(tmp_path, out):
    pages = ["item.php?id=7&l=en", "item.php@id=7", "about", "A.HTM", "b.aspx", "c.xhtml"]
    pages += ["view?img=a.jpg", "[1] *%20\n.html"]
    files = dict.fromkeys(pages, product(1))
    files |= dict.fromkeys(["d.html.gz", "zipped.html"], gzip.compress(product(1).encode()))
    junk = ["A.HTM.orig", "._about", "hts-cache/a.html", "__MACOSX/a.html", "s.css?v=1", "l@2x.png"]
    others = {"photo.html": b"\xff\xd8\xff\xe0", "empty.html": "", "LICENSE": "Free to use."}
    write_files(tmp_path / "m", files | dict.fromkeys(junk, product(2)) | others)
    report, paths, problems = run(tmp_path / "m", out)
    assert paths == sorted(files)
    assert problems == {"photo.html": "not HTML", "empty.html": "empty", "LICENSE": "not HTML"}
    assert (report.pages, report.skipped, report.exit_status) == (13, 3, 0)


@posix_only
def test_a_name_that_is_not_utf8_is_opened_and_escaped(tmp_path, out):
    write_files(
        tmp_path / "m", {os.fsdecode(b"caf\xe9/a.html"): product(1), "café.html": product(2)}
    )
    assert run(tmp_path / "m", out)[1] == ["caf\\xe9/a.html", "café.html"]


@posix_only
def test_links_are_followed_once_and_broken_ones_reported(tmp_path, out):
    mirror = write_files(tmp_path / "m", {"real/a.html": product(1)})
    elsewhere = write_files(tmp_path / "elsewhere", {"sub/b.html": product(2)})
    links = {"alias": "real", "real/loop": "..", "up": "..", "far": elsewhere, "far2": elsewhere}
    for name, target in (links | {"a-sub": elsewhere / "sub", "dangling.html": "nothing"}).items():
        (mirror / name).symlink_to(target)
    os.mkfifo(mirror / "pipe.html")
    report, paths, problems = run(mirror, out)
    assert paths == ["a-sub/b.html", "real/a.html"]
    assert sorted(problems) == ["dangling.html", "pipe.html"]
    assert report.exit_status == 3


def test_a_page_past_the_size_limit_fails_also_when_compressed(tmp_path, out):
    huge = b"<p>" + b" " * 2**26
    files = {
        "big.html": huge,
        "bomb.html.gz": gzip.compress(huge, 1),
        "cut.html.gz": b"\x1f\x8b\x08",
    }
    _, paths, problems = run(write_files(tmp_path / "m", files | {"a.html": product(1)}), out)
    assert paths == ["a.html"]
    assert "64 MB" in problems["big.html"]
    assert "64 MB" in problems["bomb.html.gz"]
    assert "damaged gzip" in problems["cut.html.gz"]


def test_an_output_inside_the_source_is_not_read(shop):
    for _ in range(2):
        assert pipeline.run(shop, shop / "out", SHOP_SPEC, workers=1).pages == 24


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("a/**", ["a/index.html", "a/b/x1.html"]),
        ("a/", ["a/index.html", "a/b/x1.html"]),
        ("a/*.html", ["a/index.html"]),
        ("index.html", ["index.html"]),
        ("**/index.html", ["index.html", "a/index.html"]),
        ("*1.html", ["a/b/x1.html"]),
        ("a\\b\\x[0-9].html", ["a/b/x1.html"]),
        ("?b/[!a]*", ["ab/x.php?id=1"]),
    ],
)
def test_globs(glob, matched):
    paths = ["index.html", "a/index.html", "a/b/x1.html", "ab/x.php?id=1"]
    for wanted, expected in (
        (PathFilter(include=[glob]), matched),
        (PathFilter(exclude=[glob]), [path for path in paths if path not in matched]),
    ):
        assert [path for path in paths if wanted.keeps(path)] == expected
        assert all(wanted.enters(path.rpartition("/")[0] + "/") for path in expected if "/" in path)


def test_slow_calls_overlap_and_keep_their_order():
    running, most = set(), []

    def slow(number):
        running.add(number)
        time.sleep(0.01)
        most.append(len(running))
        running.remove(number)
        return number

    assert list(map_ahead(slow, range(200))) == list(range(200))
    assert 1 < max(most) <= 32


def test_only_errors_that_may_pass_are_tried_again():
    def read(errors):
        if errors:
            raise OSError(errors.pop(), "")
        return "content"

    assert with_retries(read, [errno.EIO, errno.ETIMEDOUT]) == "content"
    with pytest.raises(FileNotFoundError):
        with_retries(read, [errno.ENOENT])


def test_an_unreadable_folder_is_reported_and_the_run_goes_on(shop, out, monkeypatch):
    real_scandir = os.scandir

    def scandir(path):  # Permissions would not hold for root.
        if str(path).endswith("d1/"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)
    report, paths, problems = run(shop, out)
    assert (len(paths), report.exit_status) == (18, 3)
    assert problems == {"d1/": "the folder cannot be listed (Permission denied)"}
