"""HTTP as real servers and proxies speak it."""

import gzip
import random
import zlib

import pyarrow as pa
import pytest

from pipeline import UsageError
from sites import Answer, in_turn, job_for, listing, redirect, saved_pages, saved_paths, shop_routes

PAGE = b"<!doctype html><p>" + random.Random(0).randbytes(9000).hex().encode()
COMPRESSED = {
    "gzip": gzip.compress(PAGE),
    "deflate": zlib.compress(PAGE),
    "br": pa.compress(PAGE, "brotli", asbytes=True),
    "zstd": pa.compress(PAGE, "zstd", asbytes=True),
    "gzip, br": pa.compress(gzip.compress(PAGE), "brotli", asbytes=True),
}


@pytest.mark.parametrize("coding", COMPRESSED)
def test_a_compressed_page_that_is_cut_off_is_asked_for_again(serve, fetch, dest, coding):
    headers = {"Content-Encoding": coding, "Content-Length": None}
    whole, cut = (Answer(COMPRESSED[coding][:end], headers=headers) for end in (None, 5000))
    assert fetch(job_for(serve({"/": in_turn(cut, whole)}), "/")).retries == 1
    assert [page.body for page in saved_pages(dest)] == [PAGE]


@pytest.mark.parametrize(
    ("label", "charset"),
    [
        (None, None),
        ("text/plain", None),
        ("text/html; charset=\xe9\xff", None),
        ("text/html; charset=unheard-of", None),
        ("text/html charset='KOI8-R'", "koi8-r"),
        ("text/html; charset=koi8-r, text/html", "koi8-r"),
    ],
)
def test_a_badly_labelled_page_is_saved_and_read(serve, fetch, dest, label, charset):
    fetch(job_for(serve({"/": Answer(PAGE, headers={"Content-Type": label})}), "/"))
    assert [(page.body, page.charset) for page in saved_pages(dest)] == [(PAGE, charset)]


def test_a_large_error_page_counts_by_its_status(serve, fetch):
    site = serve({"/1": "<p>one", "*": Answer(PAGE, 404)})
    report = fetch(job_for(site, "/{page}", next=None, max_size="1kB"))
    assert (report.listings[0].stopped, report.failures) == ("page 2 does not exist", {})


def test_a_gate_that_sets_a_cookie_sends_each_page_back_to_itself(serve, fetch, dest):
    visitor = {}

    def page(asked):
        if visitor.pop("admitted", False):
            return listing([], "/b") if asked.path == "/a" else "<p>b"
        visitor["from"] = asked.path
        return redirect("/gate")

    def gate(asked):
        visitor["admitted"] = True
        return redirect(visitor["from"], **{"Set-Cookie": "pass=1"})

    fetch(job_for(serve({"*": page, "/gate": gate}), "/a"))
    assert saved_paths(dest) == ["/a", "/b"]


def test_a_redirect_to_a_sign_in_page_fails_and_is_tried_next_time(serve, fetch, dest):
    sign_in = redirect("/users/sign_in?from=%2F%3Fapi_key%3DSECRET")
    site = serve({"/": listing([0], "/2"), "/2": sign_in, "/p/0": sign_in, "*": "<form>"})
    report = fetch(job_for(site, "/"))
    assert ["sign-in" in why for why in report.failures.values()] == [True, True]
    assert ("SECRET" in str(report), saved_paths(dest)) == (False, ["/"])
    site.routes |= {"/2": listing([]), "/p/0": "<p>0"}
    assert fetch(job_for(site, "/")).exit_status == 0
    assert saved_paths(dest) == ["/", "/2", "/p/0"]


@pytest.mark.parametrize(
    ("status", "target", "is_saved"),
    [
        (301, "/tags/login/", True),
        (302, "/docs/captcha/setup", True),
        (301, "/login/index.php", False),
        (302, "/account/login/", False),
        (302, "/u/login/identifier?state=1", False),
    ],
)
def test_a_page_about_signing_in_is_no_sign_in_page(serve, fetch, dest, status, target, is_saved):
    moved = Answer("", status, {"Location": target})
    site = serve({"/": listing([0]), "/p/0": moved, target: "<h1>Login"})
    for _ in range(2):
        assert bool(fetch(job_for(site, "/")).failures) != is_saved
        assert (target in saved_paths(dest)) == is_saved
    assert site.hits["/p/0"] == (1 if is_saved else 2)


def test_many_links_to_one_notice_are_pointed_out_and_asked_for_again(serve, fetch):
    site = serve({"/": listing(range(6)), "/sorry": "<p>Back soon", "*": redirect("/sorry")})
    assert "6 links redirect to" in fetch(job_for(site, "/", next=None)).notes[0]
    site.routes["*"] = "<p>Item"
    assert fetch(job_for(site, "/", next=None)).saved == 6


@pytest.fixture
def proxy(serve, monkeypatch):
    site = serve({"http://shop.invalid/": "<p>by proxy", "shop.invalid:443": Answer("", 407)})
    for scheme in ("http", "https"):
        monkeypatch.setenv(f"{scheme}_proxy", f"http://me:pw@{site.host}")
    monkeypatch.setenv("no_proxy", "")
    return site


def test_a_proxy_comes_from_the_environment(proxy, fetch):
    assert fetch({"start": "http://shop.invalid/"}, rate=0).pages == 1
    assert proxy.log[-1].headers["Proxy-Authorization"] == "Basic bWU6cHc="


def test_a_proxy_sees_no_header_of_an_https_site(proxy, fetch):
    headers = {"X-Key": "SECRET", "Cookie": "id=SECRET"}
    report = fetch({"start": "https://shop.invalid/", "headers": headers, "retries": 0})
    assert [asked.path for asked in proxy.log] == ["shop.invalid:443"]
    assert "SECRET" not in repr(proxy.log)
    assert (report.exit_status, "the proxy says HTTP 407" in report.notes[0]) == (1, True)


def test_a_socks_proxy_is_refused(proxy, fetch, monkeypatch):
    monkeypatch.setenv("https_proxy", f"socks5://{proxy.host}")
    with pytest.raises(UsageError, match="https_proxy does not name an HTTP proxy"):
        fetch({"start": "https://shop.invalid/"})
    assert proxy.connections == 0


@pytest.mark.parametrize("cookie", ['s="a\\054b"', 'path={"a": 1, "b": [2]}', "s=a b==", "s="])
def test_cookies_go_back_as_they_came(serve, fetch, cookie):
    first = Answer(listing([0]), headers={"Set-Cookie": f"{cookie}; Path=/; HttpOnly"})
    site = serve({"/list?page=1": first, "/p/0": "<p>0"})
    fetch(job_for(site, headers={"Cookie": 'own=two words; q="x"'}))
    assert site.log[-1].headers["Cookie"] == f'own=two words; q="x"; {cookie}'


def test_many_headers_are_read_and_a_repeated_length_is_named(serve, fetch):
    many = Answer("<p>0", headers={f"X-{n}": n for n in range(300)})
    twice = Answer("<p>1", headers={"content-length": 4})
    site = serve({"/list?page=1": listing([0, 1]), "/p/0": many, "/p/1": twice})
    report = fetch(job_for(site))
    assert (report.saved, report.retries) == (2, 0)
    assert "Content-Length twice" in report.failures[f"{site.url}/p/1"]


def test_robots_txt_is_followed_to_another_host_without_credentials(serve, fetch):
    other = serve({"/robots.txt": "User-agent: *\nDisallow: /p/0"})
    site = serve(shop_routes(1) | {"/robots.txt": redirect(f"{other.url}/robots.txt")})
    report = fetch(job_for(site, headers={"X-Key": "SECRET"}))
    assert (report.saved, report.skip_reasons) == (2, {"disallowed by robots.txt": 1})
    assert "SECRET" not in str(other.log)


@pytest.mark.parametrize(
    "agent", ["shopper (+https://a.example/bot)", "Mozilla/5.0 (compatible; Shopper/2; +bot)"]
)
def test_only_the_product_token_chooses_the_group_in_robots_txt(serve, fetch, agent):
    groups = {"bot": "/", "example": "/", "Mozilla": "/", "shopper": "/p/0"}
    rules = "".join(f"User-agent: {name}\nDisallow: {path}\n" for name, path in groups.items())
    site = serve(shop_routes(1) | {"/robots.txt": rules})
    assert fetch(job_for(site, headers={"User-Agent": agent})).saved == 2


@pytest.mark.parametrize("name", ["key", "jwt", "X-Auth"])
def test_a_secret_parameter_is_sent_and_neither_stored_nor_shown(serve, fetch, dest, name):
    site = serve({f"/list?{name}=SECRET": listing([0])})
    report = fetch(job_for(site, f"/list?{name}=SECRET"))
    assert (report.saved, saved_paths(dest)) == (1, ["/list"])
    assert "SECRET" not in str(report.to_dict())


@pytest.mark.parametrize(
    ("first", "second"),
    [("/a?key=1", "/a?key=2"), ("/a", "/a?key=2"), ("/a?key=1", "/a"), ("/a?key=1", "/b?key=2")],
)
def test_a_job_never_gets_the_pages_of_another_secret(serve, fetch, dest, first, second):
    site = serve({first: "<p>first", second: "<p>second"})
    fetch(job_for(site, first, follow=None))
    with pytest.raises(UsageError, match="another DEST"):
        fetch(job_for(site, second, follow=None))
    assert fetch(job_for(site, first, follow=None)).requests == 0
    assert [page.text for page in saved_pages(dest)] == ["<p>first"]


def test_a_renewed_secret_costs_only_the_listings(serve, fetch, dest):
    routes = {"/a?token=SECRET1": listing([0]), "/a?token=SECRET2": listing([0, 1])}
    site = serve(routes | {"/a?token=typo": Answer("", 401), "/p/0": "<p>0", "/p/1": "<p>1"})
    assert fetch(job_for(site, "/a?token=typo")).failed == 1
    assert fetch(job_for(site, "/a?token=SECRET1")).saved == 2
    assert fetch(job_for(site, "/a?token=SECRET2"), refetch="listings").saved == 2
    assert fetch(job_for(site, "/a?token=SECRET2")).requests == 0
    assert saved_paths(dest) == ["/a", "/p/0", "/p/1"]
    assert b"SECRET" not in (dest / "_pipeline" / "state.json").read_bytes()


def test_a_folder_that_holds_a_parameter_is_not_doubled_once_that_is_secret(
    serve, fetch, monkeypatch
):
    job = job_for(serve({"/list?key=SECRET": listing([])}), "/list?key=SECRET", follow=None)
    with monkeypatch.context() as earlier:
        earlier.setattr("pipeline.crawl.fetch.access.is_secret", lambda name: False)
        fetch(job)
    report = fetch(job)
    assert (report.pages, report.requests, "SECRET" in str(report)) == (1, 0, False)
