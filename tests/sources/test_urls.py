import pytest

import pipeline
from made_archives import Contents, contents_of, zip_of
from pipeline.sources.urls import rebased, url_of
from support import write_files


@pytest.mark.parametrize(
    ("path", "url"),
    [
        ("shop.example/a/b.html", "https://shop.example/a/b.html"),
        ("www.shop.co.uk/a/index.html", "https://www.shop.co.uk/a/"),
        ("shop.de/index.html?p=2", "https://shop.de/?p=2"),
        ("shop.de/item.php?id=7&l=en", "https://shop.de/item.php?id=7&l=en"),
        ("shop.de/item.php@id=7", "https://shop.de/item.php?id=7"),
        ("shop.de/item.php?id=7.html", "https://shop.de/item.php?id=7"),
        ("shop.de/item.aspx.html", "https://shop.de/item.aspx"),
        ("shop.de/@anna", "https://shop.de/@anna"),
        ("shop.de/a.html.gz", "https://shop.de/a.html"),
        ("shop.de/a/index.html.1", "https://shop.de/a/"),
        ("shop.de/für dich/#1 100%.html", "https://shop.de/f%C3%BCr%20dich/%231%20100%25.html"),
        ("shop.de/caf\\xe9", "https://shop.de/caf%E9"),
        ("127.0.0.1:8000/a", "http://127.0.0.1:8000/a"),
        ("localhost+8000/a", "http://localhost:8000/a"),
        ("http/shop.de/a", "http://shop.de/a"),
        ("shop.de/@bob@tab=posts.html", "https://shop.de/@bob?tab=posts"),
        ("shop.de/@bob/a@b.de@to=c@d.de", "https://shop.de/@bob/a@b.de?to=c@d.de"),
        ("shop.swiss/a", "https://shop.swiss/a"),
        ("магазин.рф/a", "https://xn--80aairftm.xn--p1ai/a"),
        ("2027-01-02/shop.de/a", "https://shop.de/a"),
        ("crawls/2027/01/02/http/shop.de/a", "http://shop.de/a"),
        ("shop.de/2027-01-02/www.shop.de/a", "https://www.shop.de/a"),
        ("shop.de/2027/other.de/a", "https://shop.de/2027/other.de/a"),
        ("site.zip/a.html", None),
        ("a.html", None),
        ("shop.de", None),
        ("v1.2/a.html", None),
        ("site.backup/a.html", None),
        ("jquery.js/a.html", None),
        ("listings/shop.de/a.html", None),
    ],
)
def test_wget_names(path, url):
    assert url_of(path) == url


def test_the_host_folder_may_be_the_source_or_wrapped_in_an_archive(tmp_path):
    write_files(tmp_path, {"shop.de/a/b.html": "<p>"})
    assert Contents(tmp_path / "shop.de").urls == {"a/b.html": "https://shop.de/a/b.html"}
    found = contents_of(tmp_path, "m.zip", zip_of({"mirror/shop.de/b.html": "<p>"}))
    assert found.urls == {"mirror/shop.de/b.html": "https://shop.de/b.html"}


def test_httrack_comments_and_its_own_pages(tmp_path):
    files = {
        "shop.de/item1f2e.html": "<html>\n<!-- Mirrored from shop.de/item.php?id=7 by HTTrack "
        "Website Copier/3.x [XR&CO'2014], Sat, 02 Jan 2021 10:00:00 GMT -->\n<h1>Oak",
        "index.html": "<html><title>Local index - HTTrack Website Copier</title>",
    }
    found = Contents(write_files(tmp_path, files))
    assert found.urls == {"shop.de/item1f2e.html": "https://shop.de/item.php?id=7"}
    assert found.skipped == {"index.html": "written by HTTrack"}


@pytest.mark.parametrize(
    ("base", "path", "known", "url"),
    [
        ("http://b.de", "a/b c.html", None, "http://b.de/a/b%20c.html"),
        ("http://b.de/shop", "x.zip/i.php@id=1", None, "http://b.de/shop/i.php?id=1"),
        ("http://b.de/", "a.de/x?q", "https://a.de/x?q", "http://b.de/x?q"),
        ("http://b.de/shop/", "a.de/x", "https://a.de/x", "http://b.de/shop/x"),
        ("http://b.de/shop/", "x", "https://a.de/shop/x", "http://b.de/shop/x"),
    ],
)
def test_base_url_overrides(base, path, known, url):
    assert rebased(base, path, known) == url


def test_base_url_reaches_rows_and_links(tmp_path):
    write_files(tmp_path, {"a/b.html": "<a href=../c>"})
    fields = {"link": {"css": "a::attr(href)", "type": "url"}}
    (row,) = pipeline.preview(tmp_path, {"base_url": "https://b.de/x/", "fields": fields}).rows
    assert (row["_url"], row["link"]) == ("https://b.de/x/a/b.html", "https://b.de/x/c")


def test_each_folder_can_have_its_own_base_url(tmp_path):
    names = ["north/p/1.html", "north/blog/2.html", "south/3.html", "southern/4.html"]
    write_files(tmp_path, dict.fromkeys(names, "<a href=next.html>"))
    bases = {
        "north": "https://n.de",
        "north/blog/": "https://blog.de",
        "./south": "http://s.de/en/",
    }
    spec = {"base_url": bases, "fields": {"link": {"css": "a", "type": "url"}}}
    rows = {
        row["_path"]: (row["_url"], row["link"]) for row in pipeline.preview(tmp_path, spec).rows
    }
    assert [rows[name] for name in names] == [
        ("https://n.de/p/1.html", "https://n.de/p/next.html"),
        ("https://blog.de/2.html", "https://blog.de/next.html"),
        ("http://s.de/en/3.html", "http://s.de/en/next.html"),
        (None, None),
    ]


def test_no_folder_s_login_is_stored(tmp_path, out):
    source = write_files(tmp_path / "m", {"a/1.html": "<p>1"})
    bases = {name: f"https://bob:SECRET@{name}.de/" for name in "ab"}
    assert pipeline.run(source, out, {"base_url": bases, "fields": {"t": "p"}}, workers=1).rows == 1
    assert not any(b"SECRET" in file.read_bytes() for file in out.rglob("*") if file.is_file())


@pytest.mark.parametrize("selector", [".nav", "#menu", "nav, .ad"])
def test_a_selector_in_a_field_s_exclude_is_refused_with_a_hint(selector):
    with pytest.raises(pipeline.SpecError, match="use `without`"):
        pipeline.Spec({"body": {"css": "main", "exclude": [selector]}})
    globs = (f"{selector}/", "a.html", "*.php", "a.html#2")
    assert pipeline.Field("main", exclude=globs).exclude == globs


def test_a_base_url_for_a_folder_that_is_not_there_is_named(shop, tmp_path):
    bases = dict.fromkeys(["d0", "d", "d1/x"], "https://a.example/")
    report = pipeline.run(
        shop, tmp_path / "o", {"fields": {"t": "h1"}, "base_url": bases}, workers=1
    )
    assert [note.split('"')[1] for note in report.notes] == ["d", "d1/x"]


def test_a_mirror_whose_links_say_http_is_told_to_set_base_url(tmp_path):
    def notes(home, **keys):
        mirror = write_files(tmp_path / "m", {"a.de/index.html": f"<h1>A</h1>{home}"})
        spec = {"fields": {"t": "h1"}, **keys}
        return pipeline.run(mirror, tmp_path / "out", spec, workers=1, overwrite=True).notes

    link = "<a href=http://a.de/b>"
    assert "a.de/index.html links only to http://a.de," in notes(link)[0]
    assert notes(f"{link}<a href=https://a.de/c>") == notes(link, base_url="http://a.de/") == []
