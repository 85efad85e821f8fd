"""Where and when a page was saved, and which files beside it are no pages."""

import os
import struct
import tarfile
import zipfile
from datetime import UTC, datetime

import pytest

import pipeline
from made_archives import Contents, contents_of, response, tar_of, zip_of
from pipeline.sources.kinds import judge
from pipeline.sources.packed import _page
from pipeline.sources.provenance import written_time
from support import stored_rows, write_files

MOMENT = datetime(2021, 1, 2, 10, 0, 2, tzinfo=UTC)
SEEN = {"fields": {"seen": {"selector": "_time", "type": "datetime"}}}
SAVED = "<!DOCTYPE html>\n<!-- saved from url=(0016)https://a.de/oak -->\n<html><h1>Oak"
SINGLE_FILE = (
    "<!DOCTYPE html> <html lang=en><!--\n Page saved with SingleFile \n url: https://a.de/ash#t \n"
    " saved date: Sat Jan 02 2021 11:00:02 GMT+0100 (Mitteleuropäische Normalzeit)\n--><h1>Ash"
)
FEED = '<?xml version="1.0"?>\n<?xml-stylesheet href="a"?><!-- <html> --><rss><title>x</title>'


@pytest.mark.parametrize(
    ("head", "url"),
    [
        ("<LINK HREF='https://A.de/é?a&amp;b&copy=1' REL='x Canonical'>", "https://a.de/%C3%A9?a&b&copy=1"),
        ("<p>canonical<link rel=canonical href=//a.de/b>", "https://a.de/b"),
        ("<!-- <link rel=canonical href=//o.de> --><link rel=canonical href=//a.de>", "https://a.de/"),
        ("<script>'<link rel=canonical href=//o.de>'</script>", None),
        ("<link rel=alternate href=https://a.de/canonical>", None),
        ("<link rel=canonical href=/b>", None),
        ("<link rel=canonical href=javascript:x>", None),
        ("<!-- saved from url=(0014)about:internet -->", None),
        (f"{SAVED}<link rel=canonical href=//o.de>", "https://a.de/oak"),
    ],
)  # fmt: skip
def test_a_page_gives_its_own_url_where_nothing_else_does(head, url):
    assert judge(head.encode(), "a.html").url == url
    assert judge(head.encode(), "a.html", "https://named.de/").url == "https://named.de/"


@pytest.mark.parametrize("pack", [None, zip_of, tar_of])
def test_a_browsers_save_is_one_page(tmp_path, pack):
    files = {"Oak.html": SAVED, "Oak_files/ad.html": "<p>", "Oak_files/x/frame": "<html>"}
    firefox = '<iframe src="Elm-Dateien/a.html">'
    files |= {"Ash.html": SINGLE_FILE, "Elm.htm": firefox, "Elm-Dateien/a.html": "<p>"}
    files |= {"my_files/a.html": "<p>", "a.de/r.html": "<p>", "a.de/r_files/a.html": "<p>"}
    found = Contents(
        write_files(
            tmp_path, {"a.tar" if pack is tar_of else "a.zip": pack(files)} if pack else files
        )
    )
    assert {
        path.removeprefix("a.tar/").removeprefix("a.zip/"): url for path, url in found.urls.items()
    } == {
        "Oak.html": "https://a.de/oak",
        "Ash.html": "https://a.de/ash",
        "Elm.htm": None,
        "my_files/a.html": None,
        "a.de/r.html": "https://a.de/r.html",
        "a.de/r_files/a.html": "https://a.de/r_files/a.html",
    }
    assert found.ignored["parts of saved pages"] + len(found.skipped) == 3


def test_a_browsers_copy_of_an_image_gets_no_made_up_address(tmp_path):
    write_files(tmp_path, {"Oak x.html": f"{SAVED}<img src='./Oak x_files/a.png'>"})
    preview = pipeline.preview(tmp_path, {"fields": {"i": {"css": "img", "type": "url"}}})
    assert preview.rows[0]["i"] is None


def test_feeds_and_other_xml_are_skipped_and_xhtml_is_a_page(tmp_path):
    xhtml = '<?xml version="1.0"?><!DOCTYPE html [<!ENTITY a "b">]><html xmlns="x"/>'
    files = {
        "feed/index.html": FEED,
        "atom.html": "\ufeff\n<feed xmlns='x'>",
        "wide.html": FEED.encode("utf-16"),
        "beans.cxml": "<?xml version='1.0'?>\n<!-- a\n --><!DOCTYPE beans><beans>",
        "a.xhtml": xhtml,
        "b.html": xhtml,
        "c.html": '<?xml version="1.0"?><div>',
    }
    found = Contents(write_files(tmp_path / "m", files))
    feeds = dict.fromkeys(["feed/index.html", "atom.html", "wide.html"], "a feed")
    assert found.skipped == feeds | {"beans.cxml": "XML"}
    assert {p.path: p.is_xhtml for p in found.pages} == {
        "a.xhtml": True,
        "b.html": False,
        "c.html": False,
    }
    data = response("http://a/f", FEED) + response(
        "http://a/x", xhtml, media_type="application/xhtml+xml"
    )
    found = contents_of(tmp_path, "a.warc", data)
    assert (found.skipped, found.pages[0].is_xhtml) == ({"a/f": "a feed"}, True)


@pytest.mark.parametrize("name", [None, "a.zip", "a.tar"])
def test_pages_named_like_assets_are_read_and_assets_are_not(tmp_path, name):
    pages = ["a.de/wiki/File:Oak.jpg", "a.de/wiki/Node.js", "a.de/wiki/Robots.txt"]
    files = dict.fromkeys(pages, "<!-- x -->\n<!DOCTYPE html><h1>")
    files |= {"a.de/a.js": "<!--\nwrite('<html>')", "a.de/a.xml": FEED, "a.de/a.png": "x"}
    if name:
        found = contents_of(tmp_path, name, (zip_of if name == "a.zip" else tar_of)(files))
    else:
        found = Contents(write_files(tmp_path, files))
    assert (found.paths, found.skipped) == (pages, {})
    assert found.ignored == ({} if name == "a.tar" else {"assets": 3})


def test_every_kind_of_source_has_a_time(tmp_path):
    httrack = "<!-- Mirrored from a.de/ by HTTrack Website Copier/3.x [XR&CO'2014], Sat, 02 Jan 2021 10:00:02 GMT -->"  # noqa: E501
    warc = response("http://a/", "<p>", more="WARC-Date: 2021-01-02T10:00:02Z\r\n")
    source = write_files(
        tmp_path / "m", {"a.html": "<p>", "b.html": httrack, "c.html": SINGLE_FILE, "d.warc": warc}
    )
    os.utime(source / "a.html", (0, MOMENT.timestamp()))
    with tarfile.open(source / "e.tar", "w") as tar:
        tar.add(source / "a.html", "e.html")
    with zipfile.ZipFile(source / "f.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("dos.html", MOMENT.timetuple()[:6]), "<p>")
        entry = zipfile.ZipInfo("unix.html", (2021, 1, 2, 19, 0, 2))
        entry.extra = struct.pack("<HHBI", 0x5455, 5, 1, int(MOMENT.timestamp()))
        archive.writestr(entry, "<p>")
    pipeline.pack(source, tmp_path / "pack", workers=1, progress=False)
    for each in (source, tmp_path / "pack"):
        assert [row["seen"] for row in pipeline.preview(each, SEEN).rows] == [MOMENT] * 7


@pytest.mark.parametrize("text", ["20210102100002", "Sat, 02 Jan 2021 10:00:02 GMT"])
def test_the_times_of_ftp_and_http(text):
    assert written_time(text) == MOMENT


@pytest.mark.slow
def test_a_zip_members_new_time_is_not_reused(tmp_path, out):
    for year in (2020, 2021):
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo("a.html", (year, 1, 2, 10, 0, 2)), "<p>")
        pipeline.run(tmp_path / "a.zip", out, SEEN, workers=1, progress=False)
    assert stored_rows(out)[0]["seen"] == MOMENT


def test_a_page_of_a_first_release_pack_keeps_its_url_and_gains_what_its_bytes_say():
    def old(body, url, charset=""):
        page = _page(body.encode(), {"_path": "a", "_url": url, "charset": charset})
        return page.url, page.url_origin, page.time

    assert old("<p>", "https://a.de/") == ("https://a.de/", "name", None)
    assert old("<p>", "http://a.de/index.html") == ("http://a.de/index.html", "record", None)
    assert old(SINGLE_FILE, None) == ("https://a.de/ash", "browser", MOMENT)


@pytest.mark.parametrize("pack", [None, zip_of, tar_of])
def test_a_sites_own_folder_that_is_named_like_a_browsers_is_read(tmp_path, pack):
    own = {"config.html": "<a href=config_files/a.html>", "config_files/a.html": "<p>"}
    saved = {"Ö & k.html": '<iframe src="%C3%96%20&amp;%20k_files/a.html">'}
    files = own | saved | {"Ö & k_files/a.html": "<p>"}
    mirror = tmp_path / "m"
    write_files(tmp_path, {"m": pack(files)}) if pack else write_files(mirror, files)
    assert {page.path for page in pipeline.read_pages(mirror).compute()} == {*own, *saved}
