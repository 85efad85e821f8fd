"""A whole site from one URL, and its refresh."""

import gzip
import hashlib
import json
import shutil
import threading
from pathlib import Path

import pytest

import pipeline
from pipeline.crawl.capture import store
from pipeline.crawl.fetch import sitemaps
from sites import HANG_UP, Answer, redirect, saved_pages, saved_paths
from support import cli_json, start, wait_until


def links(*targets):
    return "<p>" + "".join(f'<a href="{target}">go</a>' for target in targets)


def tree(size):
    """Page n links to its two children."""
    children = {n: [f"/{c}" for c in (2 * n, 2 * n + 1) if c <= size] for n in range(1, size + 1)}
    return {f"/{n}": f"<h1>v1 of {n}</h1>{links(*to)}" for n, to in children.items()} | {
        "/": f"<h1>Home</h1>{links('/1')}"
    }


def with_etags(routes):
    def answer(asked):
        if not isinstance(page := routes.get(asked.path), str):
            return page(asked) if callable(page) else page
        tag = {"ETag": f'"{hashlib.md5(page.encode()).hexdigest()}"'}
        is_known = asked.headers.get("If-None-Match") == tag["ETag"]
        return Answer("", 304, tag) if is_known else Answer(page, 200, tag)

    return {"*": answer}


def crawl_of(url, **keys):
    return {"start": url, "crawl": True, "rate": 0, "retries": 0} | keys


def sitemap(*urls, root="urlset", entry="url"):
    return f"<{root}>{''.join(f'<{entry}><loc>{url}</loc></{entry}>' for url in urls)}</{root}>"


@pytest.mark.parametrize(("name", "moves"), [("11.x", False), ("node.js", True)])
def test_a_folder_with_a_dot_is_no_file(serve, fetch, name, moves):
    start = f"/docs/{name}"
    page = links(f"{start}/a", "/docs/other", f"{start}/..%2Fother")
    site = serve({start: redirect(f"{start}/", 301) if moves else page, "*": page})
    fetch(crawl_of(site.url + start))
    assert f"{start}/a" in site.hits
    assert not any("other" in path for path in site.hits)


def test_a_crawl_stays_at_and_below_its_start(serve, fetch, dest):
    other = serve({"*": "<p>Elsewhere"})
    inside = ["a#top", "a?utm_source=x", "b?id=1&gclid=2", "out", "away", "dead", "data"]
    outside = ["/docs-old/", "../", "logo.png", "book.PDF?v=1", other.url, "mailto:a@b.example"]
    site = serve(
        {
            "/docs": redirect("/docs/", 301),
            "/docs/": links(*inside, *outside) + "<img src=i><script src=s></script>",
            "/docs/a": "<iframe src=frame></iframe>",
            "/docs/out": redirect("/blog"),
            "/docs/away": f'<meta http-equiv=refresh content="0;url={other.url}">',
            "/docs/data": Answer("{}", headers={"Content-Type": "application/json"}),
            "/docs/b?id=1": "<p>b",
            "/docs/frame": "<p>frame",
        }
    )
    report = fetch(crawl_of(f"{site.url}/docs", sitemaps=False))
    assert saved_paths(dest) == ["/docs/", "/docs/a", "/docs/b?id=1", "/docs/frame"]
    assert (report.state, report.exit_status, other.connections) == ("complete", 0, 0)
    assert site.hits == dict.fromkeys([*site.routes, "/docs/dead"], 1)
    reasons = {"not below the start URL": 3, "not found": 1, "on another host": 2}
    assert report.skip_reasons == reasons | {"not HTML": 1, "named like an image or document": 2}


def test_a_page_may_be_named_like_an_image(serve, fetch, dest):
    wiki = ["/wiki/Datei%3ACat.pdf", "/wiki/File:Cat.jpg"]
    site = serve({"*": links(*wiki, "/blob/cat.png", "/blob/cat.gif", "/a:b/cat.png")})
    fetch(crawl_of(site.url, sitemaps=False))
    assert saved_paths(dest) == ["/", *wiki]
    fetch(crawl_of(site.url, sitemaps=False, include=["*", "/blob/*.png"]))
    assert sorted(site.hits) == ["/", "/blob/cat.png", *wiki]


def test_the_start_s_redirect_joins_the_scope_without_its_credentials(serve, fetch, dest):
    gate = serve({})
    www = serve({"/en/home": links("/de/home", f"{gate.url}/x"), "/de/home": "<p>Hallo"})
    gate.routes["/"] = redirect(f"{www.url}/en/home", 301)
    site = serve({"/": redirect(gate.url, 301)})
    job = crawl_of(site.url, headers={"Cookie": "id=SECRET"})
    assert (fetch(job).pages, fetch(job).requests, "SECRET" in str(www.log)) == (2, 0, False)
    site.routes["/"] = Answer("", 503)
    assert (fetch(job, refetch=True).unchanged, gate.hits) == (2, {"/": 1})


def test_globs_choose_among_the_urls(serve, fetch, dest):
    site = serve({"*": links("/a/1", "/a/1?sort=up", "/a/old/1", "/b/1")})
    fetch(crawl_of(site.url, include="/a/*", exclude=["*?*", f"{site.url}/**/old/**"]))
    assert saved_paths(dest) == ["/", "/a/1"]


@pytest.mark.parametrize(("limit", "pages"), [({"max_pages": 5}, 5), ({"max_depth": 2}, 4)])
def test_a_limit_is_reported_and_can_be_lifted(serve, fetch, limit, pages):
    site = serve(tree(15))
    for refetch in (False, False, True):
        report = fetch(crawl_of(site.url, **limit), refetch=refetch)
        assert (report.state, report.pages, report.exit_status) == ("partial", pages, 0)
        assert next(iter(limit)) in report.notes[0]
    report = fetch(crawl_of(site.url))
    assert (report.state, report.new, report.unchanged) == ("complete", 16 - pages, 0)


def test_sitemaps_of_every_form_are_read(serve, fetch, dest):
    other, site = serve({}), serve({f"/{n}": "<p>Page" for n in ["", 1, "2?a&b", 3, 4, "i"]})
    extended = (
        '\ufeff\n<?xml version="1.0"?><urlset xmlns:image="x"><url><image:image><image:loc>/i'
        f"</image:loc></image:image><loc> <![CDATA[{site.url}/1]]> </loc></url></urlset>"
    )
    children = ["/a.xml.gz", "/b.txt", "/index.xml", f"{other.url}/c.xml"]
    site.routes |= {
        "/robots.txt": f"Sitemap: {site.url}/index.xml",
        "/index.xml": sitemap(*children, root="sitemapindex", entry="sitemap"),
        "/a.xml.gz": gzip.compress(extended.encode()),
        "/b.txt": f"{site.url}/3\r\n{other.url}/x\r\n",
        "/sitemap.xml": sitemap(f"{site.url}/2?a&amp;b"),
    }
    report = fetch(crawl_of(site.url))
    assert (saved_paths(dest), other.connections) == (["/", "/1", "/2?a&b", "/3"], 0)
    assert (report.exit_status, "c.xml was left out" in report.notes[0]) == (0, True)
    site.routes["/b.txt"] = f"{site.url}/4"
    assert (fetch(crawl_of(site.url)).new, fetch(crawl_of(site.url), refetch=True).new) == (0, 1)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('<!DOCTYPE urlset [<!ENTITY a "/1">]>' + sitemap("&a;"), "entity"),
        (gzip.compress(b"<urlset>" + b" " * 2**21), "50 MB"),
        (sitemap("/1", "/2", "/3"), "2 URLs"),
        (sitemap("/1")[:-4], "unclosed"),
    ],
    ids=["entity", "size", "count", "cut off"],
)
def test_a_sitemap_that_breaks_the_protocol_fails(serve, fetch, monkeypatch, body, words):
    monkeypatch.setattr(sitemaps, "_MAX_BYTES", 2**20)
    monkeypatch.setattr(sitemaps, "_MAX_URLS", 2)
    site = serve({"/sitemap.xml": body, "*": "<p>Page"})
    assert words in fetch(crawl_of(site.url)).failures[f"{site.url}/sitemap.xml"]


@pytest.mark.parametrize("has_validators", [True, False])
def test_a_refresh_and_the_run_after_it_take_only_what_changed(
    serve, fetch, dest, out, has_validators
):
    def run():
        spec = {"history": True, "key": "_url", "fields": {"title": "h1"}}
        return pipeline.run(dest, out, spec, workers=1, progress=False)

    def files():
        return {path: path.stat().st_mtime_ns for path in dest.glob("*.gz")}

    routes = tree(20)
    site = serve(with_etags(routes) if has_validators else routes)
    fetch(job := crawl_of(site.url))
    before, _ = files(), run()
    assert (fetch(job, refetch=True).unchanged, files()) == (21, before)

    routes |= {"/11": "<h1>v2</h1>", "/4": "<h1>v2</h1>" + links("/new", "/broken")}
    routes |= {"/new": "<h1>New", "/8": None, "/13": Answer("", 410), "/14": Answer("", 500)}
    routes |= {"/broken": Answer("", 500), "/15": redirect("/11", 301)}
    report = fetch(job, refetch=True)
    counts = report.new, report.changed, report.unchanged, report.gone, report.failed
    assert (counts, report.pages) == ((1, 2, 15, 3, 2), 19)
    assert any(b"v1 of 14" in page.body for page in saved_pages(dest))
    result = run()
    assert (result.changes.added, result.changes.changed, result.changes.removed) == (1, 2, 3)
    assert result.reused == 16


def test_a_time_that_cannot_tell_two_versions_apart_is_not_relied_on(serve, fetch):
    stamps = {"Last-Modified": "Mon, 04 Jan 2021 00:00:00 GMT"}
    site = serve({"/": Answer(links("/now"), headers=stamps)})
    now = stamps["Last-Modified"].replace("2021", "2022")
    site.routes["/now"] = Answer("<p>Now", headers={"Last-Modified": now})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(site.RequestHandlerClass, "date_time_string", lambda self: now)
        for refetch in (False, True):
            fetch(crawl_of(site.url), refetch=refetch)
    asked = {each.path: each.headers.get("If-Modified-Since") for each in site.log}
    assert (asked["/"], asked["/now"]) == (stamps["Last-Modified"], None)


@pytest.mark.parametrize("options", [[], ["--refetch"]])
def test_a_killed_crawl_asks_for_no_saved_page_again(serve, fetch, dest, options):
    site, released = serve(tree(30)), threading.Event()
    if options:
        fetch(crawl_of(site.url))
    routes = {path: page.replace("v1", "v2") for path, page in tree(60).items()}
    site.routes = dict(routes)
    site.routes["/20"], site.log = lambda asked: released.wait(120) and HANG_UP, []
    arguments = ["fetch", site.url, dest, "--rate", "0", "--concurrency", "1", *options]
    with start(*arguments) as process:
        wait_until(lambda: site.hits["/20"])
        process.kill()
    released.set()
    site.routes = routes
    assert json.loads((dest / "_pipeline/report.json").read_text())["state"] == "running"
    assert cli_json(*arguments)["pages"] == 61
    assert sum(site.hits[path] for path in routes) <= 61 + 3  # Those that were on their way.
    assert sum(b"v2" in page.body for page in saved_pages(dest)) == 60


@pytest.mark.parametrize("lost", ["_pipeline/index.sqlite", "pages-00002.warc.gz"])
def test_what_is_lost_from_the_folder_is_made_again(serve, fetch, dest, monkeypatch, lost):
    monkeypatch.setattr(store, "_FILE_BYTES", 2000)
    site = serve(routes := tree(20))
    fetch(crawl_of(site.url))
    (dest / lost).unlink()
    assert bool(fetch(crawl_of(site.url)).saved) == lost.endswith(".gz")
    assert saved_paths(dest) == sorted(routes)


def test_a_folder_of_release_0_2_carries_on(serve, fetch, dest, monkeypatch):
    """It holds this site, whose URLs it spelled otherwise and stored without their token."""
    shutil.copytree(Path(__file__).parent.parent / "release-0.2/fetched", dest)
    site = "http://shop.invalid"
    routes = {
        f"{site}/?token=made-up": links("/p?f[]=1", "/p/2"),
        f"{site}/p?f[]=1": "<h1>One",
        f"{site}/p/2": "<h1>Two",
    }
    monkeypatch.setenv("http_proxy", serve(with_etags(routes)).url)
    monkeypatch.setenv("no_proxy", "")
    job = {"start": f"{site}/?token=made-up", "follow": "a", "rate": 0, "robots": False}
    assert (fetch(job).pages, fetch(job).requests) == (3, 0)
    routes[f"{site}/p/2"] = "<h1>Second"
    report = fetch(job, refetch=True)
    assert (report.pages, report.changed, report.unchanged) == (3, 1, 2)
