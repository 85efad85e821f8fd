import errno
import gzip
import os
import time
from types import SimpleNamespace

import pytest

import pipeline
from made_archives import Contents, zip_of
from pipeline.globs import PathFilter
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.walk import stamp_of, verbatim_windows_path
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
    assert f"a-sub/ to {elsewhere.resolve() / 'sub'}, far/ to " in "".join(report.ignored)
    assert "alias" not in "".join(report.ignored)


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


@pytest.mark.parametrize(
    ("glob", "path", "is_kept"),
    [
        ("*.html", ".well-known/.a.html", True),
        ("**/old/**", "../old/a.html", True),
        ("a/**.html", "a/b/c.html", True),
        ("a/*.html", "a/b.html#2", True),
        ("a/*.html", "a/line\nbreak.html", True),
        ("!{a,b}|@(c)", "!{a,b}|@(c)/d.html", True),
        ("a[", "a[/b.html", True),
        ("a?b", "a/b", False),
        ("a[!x]b", "a/b", False),
        ("A/*", "a/b.html", False),
    ],
)
def test_globs_on_odd_names(glob, path, is_kept):
    assert PathFilter([glob]).keeps(path) == is_kept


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


@pytest.fixture
def closed_d1(monkeypatch):
    """No folder named `d1` can be listed. Permissions would not hold for root."""
    real_scandir = os.scandir

    def scandir(path):
        if os.path.basename(os.path.normpath(str(path))) == "d1":
            raise PermissionError(errno.EACCES, "Permission denied")
        return real_scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)


def test_an_unreadable_folder_is_reported_and_the_run_goes_on(shop, out, closed_d1):
    report, paths, problems = run(shop, out)
    assert (len(paths), report.exit_status) == (18, 3)
    assert problems == {"d1/": "the folder cannot be listed (Permission denied)"}


def test_an_unreadable_folder_of_archives_is_reported_whatever_is_included(tmp_path, closed_d1):
    write_files(tmp_path, dict.fromkeys(["d0/a.zip", "d1/a.zip"], zip_of({"en/a.html": "<p>"})))
    found = Contents(tmp_path, PathFilter(["en/**"]))
    assert (found.paths, list(found.failed)) == (["d0/a.zip/en/a.html"], ["d1/"])


def test_old_copies_on_a_share_give_no_rows(tmp_path):
    old = [".snapshot/hourly.0/a.html", "#recycle/a.html", "$RECYCLE.BIN/S-1/$R1.html"]
    old += [".ipynb_checkpoints/a-checkpoint.html", "a.html.bak", "a.html~", ".nfs000000000123"]
    assert Contents(write_files(tmp_path, dict.fromkeys(["a.html", *old], "<p>"))).paths == [
        "a.html"
    ]


def test_a_site_s_section_is_not_taken_for_a_tool_s_folder(tmp_path, monkeypatch):
    pages = ["@Recycle/a.html", "by/_state/ohio.html", "lost+found/dog.html"]
    (tmp_path / "m.zip").write_bytes(zip_of(files := dict.fromkeys(pages, product(1))))
    mirror = write_files(tmp_path / "m", files)
    assert run(tmp_path / "m.zip", mirror / "table")[1] == pages
    found = Contents(mirror)
    assert (found.paths, found.skipped) == (pages, {})
    monkeypatch.setattr(os.path, "ismount", lambda path: os.path.samefile(path, mirror))
    assert Contents(mirror).paths == ["by/_state/ohio.html"]


def test_a_file_that_only_wraps_html_is_no_page(tmp_path):
    saved = "From: <Saved by Blink>\r\nMIME-Version: 1.0\r\n\r\n<html><p class=3D'price'>1"
    found = Contents(write_files(tmp_path, {"a.mhtml": saved, "mail.html": "From: Ann <p>Hello"}))
    assert (found.paths, found.skipped) == (["mail.html"], {"a.mhtml": "not HTML"})


@posix_only
def test_a_link_to_a_folder_that_is_left_out_is_followed(tmp_path):
    write_files(tmp_path, {"2024/a.html": "<p>", ".snapshot/old/b.html": "<p>"})
    (tmp_path / "current").symlink_to("2024")
    (tmp_path / "previous").symlink_to(".snapshot/old")
    assert Contents(tmp_path).paths == ["2024/a.html", "previous/b.html"]
    assert Contents(tmp_path, PathFilter(["current/**"])).paths == ["current/a.html"]


def test_a_file_that_may_change_within_a_coarse_tick_is_read_again():
    def is_stable(modified, changed):
        status = SimpleNamespace(st_mtime_ns=modified, st_ctime_ns=changed)
        return stamp_of(status) == f"{modified} {status.st_ctime_ns}"

    now = int(time.time()) * 10**9
    assert not is_stable(now, now)
    assert is_stable(now - 60 * 10**9, now)
    assert is_stable(now, now + 1)  # wget sets whole seconds on any file system.


@pytest.mark.parametrize(
    ("path", "verbatim"),
    [
        (r"C:\mirror/shop/aux.html", r"\\?\C:\mirror\shop\aux.html"),
        (r"\\nas\share/shop/etc.", r"\\?\UNC\nas\share\shop\etc."),
        (r"\\?\C:\mirror/a.html", r"\\?\C:\mirror\a.html"),
    ],
)
def test_windows_paths_are_opened_verbatim(path, verbatim):
    assert verbatim_windows_path(path) == verbatim
