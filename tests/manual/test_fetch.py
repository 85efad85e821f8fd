import shutil

import pytest

import pipeline
from manual import examples, read, run_example
from pipeline import Node
from pipeline.crawl.fetch.job import FetchJob
from pipeline.spec.keys import keys_with
from sites import Answer, listing, needs_chromium, saved_pages, serve, shop_routes  # noqa: F401
from support import posix_only, stored_rows

PAGE = "docs/fetch.md"


def test_every_key_is_described():
    assert [key for key in keys_with("read", FetchJob) if f"`{key}`" not in read(PAGE)] == []


def test_the_jobs_fetch_what_the_page_says(serve, tmp_path, monkeypatch):  # noqa: F811
    def products(number, extra=""):
        return f'<ul class="products"><li><a href="/p/{number}">Item</a></ul>{extra}'

    def orders(asked):
        return "<p>Orders" if asked.headers.get("Authorization") == "Bearer token" else None

    routes = {
        "/": products(0),
        "/chairs": products(0),
        "/tables": products(1),
        "/search?category=chairs": products(0, '<p class="pager">Page 1 of 2'),
        "/search?category=chairs&page=2": products(1),
        "/account/orders": orders,
    }
    site = serve(shop_routes(1) | routes)
    blocks = examples(PAGE, replace={"https://shop.example": site.url})
    printed = [run_example(each, tmp_path) for each in blocks if not each.text.startswith("wget")]
    assert "2 {}\n" in printed
    assert any("0 changed, 2 unchanged" in text for text in printed)
    assert {row["title"] for row in stored_rows(tmp_path / "out")} == {None, "Item 0", "Item 1"}
    monkeypatch.setenv("SHOP_TOKEN", "token")
    for name, pages in (("search", 4), ("orders", 1)):
        report = pipeline.fetch_pages(tmp_path / f"{name}.yaml", tmp_path / name, rate="unlimited")
        assert (report.pages, report.failures) == (pages, {})


@posix_only
@needs_chromium
@pytest.mark.skipif(not shutil.which("wget"), reason="wget is not on PATH")
def test_the_wget_line_makes_a_mirror_and_a_warc_that_can_be_rendered(serve, tmp_path):  # noqa: F811
    routes = shop_routes(1, 1) | {
        "/": '<a href="/list?page=1">a</a><a href=/private>c</a>'
        '<h1 id=h></h1><script src="/app.js?v=1"></script><img src=/photo.jpg>',
        "/app.js?v=1": Answer("h.append('Home')", headers={"Content-Type": "text/javascript"}),
        "/robots.txt": Answer(
            "User-agent: *\nDisallow: /private", 200, {"Content-Type": "text/plain"}
        ),
    }
    site = serve(routes)
    quick = "--wait=0 --no-proxy --no-config --no-hsts --warc-file=site"
    changes = {"https://shop.example": site.url, "--wait=1": quick}
    run_example(examples(PAGE, "sh", replace=changes)[-1], tmp_path)
    assert not {"/private", "/photo.jpg"} & set(site.hits)
    for source, product in (("mirror", "/p/0.html"), ("site.warc.gz", "/p/0")):
        dest = tmp_path / f"{source}-dom"
        pipeline.render_pages(tmp_path / source, dest, tabs=1, progress=False)
        found = {
            page.url.removeprefix(site.url): Node(page).get("h1") for page in saved_pages(dest)
        }
        assert found == {"/": "Home", "/list?page=1": "Shop", product: "Item 0"}
