"""HTTP as real servers and proxies speak it."""

import gzip
import random
import socket
import struct
import threading
import time
import zlib

import pyarrow as pa
import pytest

from pipeline import UsageError
from pipeline.crawl.fetch.robots import RobotRules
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
        (302, "/sso/authorize?next=%2Fp%2F0", False),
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


def test_a_body_of_no_stated_length_is_asked_for_again_after_a_reset(fetch, dest):
    def answer(listener):
        for ending in (struct.pack("ii", 1, 0), struct.pack("ii", 0, 0)):
            with listener.accept()[0] as connection:
                connection.recv(9000)
                connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>Half")
                time.sleep(0.05)
                connection.sendall(b"" if any(ending) else b" and half")
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, ending)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, args=(listener,), daemon=True).start()
        start = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        assert fetch({"start": start, "robots": False, "backoff": 0.01}, rate=0).retries == 1
    assert [page.text for page in saved_pages(dest)] == ["<p>Half and half"]


def test_xhtml_is_stored_as_it_was_served(serve, fetch, dest):
    body = '<html xmlns="http://www.w3.org/1999/xhtml"><script src="a"/><h1>Hi</h1></html>'
    site = serve({"/": Answer(body, headers={"Content-Type": "application/xhtml+xml"})})
    fetch(job_for(site, "/"))
    assert [page.is_xhtml for page in saved_pages(dest)] == [True]
    assert fetch(job_for(site, "/"), refetch=True).unchanged == 1


META = "<meta http-equiv=Refresh content={!r}><p>Stub"


@pytest.mark.parametrize(
    ("stub", "saved"),
    [
        (META.format("0; URL=/new"), "/new"),
        (META.format("3,'new'"), "/new"),
        (Answer("", headers={"Refresh": "0;url=/new"}), "/new"),
        (META.format("900; url=/new"), "/"),
        (META.format("5"), "/"),
        (f"<noscript>{META.format('0;url=/new')}</noscript>", "/"),
    ],
)
def test_a_refresh_that_leaves_the_page_at_once_is_followed(serve, fetch, dest, stub, saved):
    fetch(job_for(serve({"/": stub, "/new": "<p>New"}), "/"))
    assert saved_paths(dest) == [saved]


def test_a_link_is_asked_for_as_the_url_standard_spells_it(serve, fetch, dest):
    paths = ["/p?f[]=1", "/s;", "/x//y"]
    site = serve({"*": "".join(f'<a class=product href="{path}">x</a>' for path in paths)})
    fetch(job_for(site, "/"))
    assert saved_paths(dest) == sorted(site.hits) == ["/", *paths]


@pytest.mark.parametrize(
    ("rules", "path", "is_allowed"),
    [
        ("User-agent: *\nDisallow: /\nAllow: /index.html", "/", False),
        ("User-agent: html\nDisallow: /", "/", True),
        ("User-agent: HTML-Pipeline/1.0\nDisallow: /\nUser-agent: *\nAllow: /", "/", False),
        ("User-agent: html-pipeline\nDisallow:\nUser-agent: *\nDisallow: /", "/", True),
        ("User-agent: *\r\rUser-agent: b\rDisallow: /a # why", "/ab", False),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", True),
        ("User-agent: *\nDisallow: /*.php$", "/a.php/b.php", False),
        ("User-agent: *\nDisallow: /*.php$", "/a.php?b", True),
        ("User-agent: *\nDisallow: /é%7e", "/%C3%A9~", False),
        ("User-agent: *\nDisallow: /a/b", "/a%2Fb", True),
        ("User-agent: *\nDisallow: /" + "*a" * 50 + "b", "/" + "a" * 5000, True),
    ],
    ids=range(11),
)
def test_robots_txt_is_read_as_its_standard_says(rules, path, is_allowed):
    assert RobotRules(rules, "html-pipeline").allows(f"http://a.example{path}") == is_allowed
