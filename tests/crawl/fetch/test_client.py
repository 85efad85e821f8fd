import gzip
import itertools
import os
import shutil
import ssl
import subprocess
import threading
import time
from email.utils import formatdate

import pytest

from pipeline.crawl.fetch import robots
from sites import HANG_UP, Answer, in_turn, job_for, listing, redirect, saved_paths, shop_routes
from support import cli, free_port


def times_of(site, path):
    return [asked.time for asked in site.log if asked.path == path]


@pytest.mark.parametrize(
    "fault",
    [
        Answer("", 500),
        Answer("", 429),
        Answer("", 503, {"Retry-After": "soon"}),
        HANG_UP,
        Answer("<h1>It", headers={"Content-Length": 900}),
        Answer(b"no gzip", headers={"Content-Encoding": "gzip"}),
    ],
)
def test_passing_faults_are_retried(serve, fetch, fault):
    site = serve(shop_routes(1) | {"/p/0": in_turn(fault, fault, "<h1>Item")})
    report = fetch(job_for(site))
    assert (report.pages, report.failures, site.hits["/p/0"]) == (3, {}, 3)


def test_backoff_grows_and_a_failed_url_is_listed_and_tried_next_time(serve, fetch, dest):
    site = serve(shop_routes(1) | {"/p/0": Answer("", 502), "/p/1": None})
    report = fetch(job_for(site, retries=3, backoff=0.05))
    gaps = [b - a for a, b in itertools.pairwise(times_of(site, "/p/0"))]
    assert all(gap >= least for gap, least in zip(gaps, [0.025, 0.05, 0.1], strict=True))
    assert (report.exit_status, site.hits["/p/1"]) == (3, 1)
    assert (dest / "_pipeline/failed.txt").read_text().splitlines() == [
        f"{site.url}/p/0\tHTTP 502 Bad Gateway, 4 times",
        f"{site.url}/p/1\tHTTP 404 Not Found",
    ]
    site.routes = shop_routes(1)
    assert fetch(job_for(site)).saved == 2
    assert not (dest / "_pipeline/failed.txt").exists()


@pytest.mark.parametrize("header", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_pauses_the_whole_host(serve, fetch, header):
    site = serve(shop_routes(1, 3))
    site.routes["/p/0"] = in_turn(Answer("", 429, {"Retry-After": header()}), "<h1>Item")
    assert fetch(job_for(site, concurrency=1)).pages == 4
    assert times_of(site, "/p/1")[0] - times_of(site, "/p/0")[0] >= 1


def test_a_host_that_asks_for_hours_or_is_down_ends_the_run(serve, fetch):
    site = serve({"/": listing(range(9)), "*": Answer("", 429, {"Retry-After": "7200"})})
    report = fetch(job_for(site, "/", concurrency=1))
    assert (report.exit_status, report.failed, sum(site.hits.values())) == (1, 9, 2)
    assert "asks to wait 2 h" in report.notes[0]
    report = fetch({"start": f"http://127.0.0.1:{free_port()}/", "retries": 0})
    assert report.exit_status == 1
    assert "cannot connect" in report.notes[0]


def test_a_host_that_keeps_throttling_ends_the_run(serve, fetch):
    site = serve({"/": listing(range(40)), "*": Answer("", 429)})
    report = fetch(job_for(site, "/", concurrency=1, retries=0))
    assert (report.exit_status, report.failed, site.hits.total()) == (1, 40, 4)


def test_the_pages_of_a_host_that_was_given_up_wait_for_no_turn(serve, fetch):
    # At this rate, their turns would take an hour.
    site = serve({"/": listing(range(18_000)), "*": Answer("", 503, {"Retry-After": "7200"})})
    assert fetch(job_for(site, "/", rate=5)).failed == 18_000


def test_start_urls_run_in_parallel_within_one_limit(serve, fetch):
    barrier, active, seen = threading.Barrier(3, timeout=30), [], []

    def page(asked):
        active.append(1)
        barrier.wait()
        time.sleep(0.02)
        seen.append(len(active))
        active.pop()
        return "<p>x"

    site = serve({"*": page})
    job = {"start": [f"{site.url}/{n}" for n in range(12)], "retries": 0}
    assert fetch(job, rate=0, concurrency=3).pages == 12
    assert max(seen) == 3


@pytest.mark.parametrize(
    ("keys", "robots", "gap"),
    [({"rate": None}, None, 0.5), ({}, "User-agent: *\nCrawl-delay: 0.3", 0.3)],
)
def test_default_rate_and_crawl_delay_space_requests(serve, fetch, keys, robots, gap):
    site = serve(shop_routes(1) | {"/robots.txt": robots})
    started = time.monotonic()
    fetch(job_for(site, **keys))
    assert site.log[3].time - started >= 3 * gap
    assert site.log[0].headers["User-Agent"] == "html-pipeline"


def test_robots_txt_is_obeyed_also_after_a_redirect(serve, fetch, dest):
    rules = "\ufeffUser-agent: html-pipeline\nDisallow: /p/0\nDisallow: /*secret$\n"
    site = serve(shop_routes(1, 3) | {"/robots.txt": rules, "/p/1": redirect("/a/secret")})
    report = fetch(job_for(site))
    assert (report.skip_reasons, report.exit_status) == ({"disallowed by robots.txt": 2}, 0)
    assert not {"/p/0", "/a/secret"} & set(site.hits)
    assert "robots.txt" in fetch(job_for(site, "/p/0")).failures[f"{site.url}/p/0"]
    fetch(job_for(site, robots=False))
    assert "/p/0" in saved_paths(dest)


def test_robots_txt_is_read_again_when_it_is_old(serve, fetch, dest, monkeypatch):
    monkeypatch.setattr(robots, "_FRESH_SECONDS", 0)
    versions = in_turn("", Answer("", 500), "User-agent: *\nDisallow: /")
    fetch(job_for(serve(shop_routes() | {"/robots.txt": versions}), follow=None, retries=0))
    assert saved_paths(dest) == ["/list?page=1", "/list?page=2"]


def test_unreadable_robots_txt_allows_nothing(serve, fetch):
    site = serve(shop_routes() | {"/robots.txt": Answer("", 500)})
    assert (fetch(job_for(site, retries=1)).exit_status, site.hits) == (3, {})


def test_limits_of_size_time_and_redirects(serve, fetch):
    done = threading.Event()
    routes = {
        "/": listing(range(8)),
        "/p/0": "<p>" + "x" * 200_000,
        "/p/1": Answer(gzip.compress(b"<p>" * 10**7), headers={"Content-Encoding": "gzip"}),
        "/p/2": lambda asked: done.wait(30) and "<p>late",
        "/p/3": redirect("/p/4"),
        "/p/4": redirect("/p/3"),
        "/p/5": redirect("mailto:shop@shop.example"),
        "/p/6": "",
        "/p/7": Answer("%PDF-", headers={"Content-Type": "application/pdf"}),
    }
    report = fetch(job_for(serve(routes), "/", max_size="100kB", timeout=2, retries=0))
    done.set()
    words = ["max_size", "max_size", "within 2 s", "loop", "loop", "Location", "empty"]
    assert all(word in why for word, why in zip(words, report.failures.values(), strict=True))
    assert (report.pages, report.skip_reasons) == (1, {"not HTML": 1})


def test_a_redirect_that_sets_a_cookie_may_lead_back(serve, fetch, dest):
    def gate(asked):
        return "<p>in" if asked.headers.get("Cookie") == "ok=1" else redirect("/consent")

    site = serve({"/": gate, "/consent": redirect("/", **{"Set-Cookie": "ok=1"})})
    fetch(job_for(site, "/"))
    assert saved_paths(dest) == ["/"]
    assert fetch(job_for(site, "/", follow=None)).requests == 0


def test_links_and_redirects_stay_on_the_start_hosts(serve, fetch):
    other = serve({"*": listing([])})
    link = f'<a class=product href="{other.url}/linked">x</a>'
    site = serve({"/": listing([0], other.url, link), "/p/0": redirect(f"{other.url}/moved")})
    report = fetch(job_for(site, "/"))
    assert (other.connections, report.skip_reasons) == (0, {"on another host": 2})
    assert f"add {other.host} to allow_hosts" in report.failures[f"{other.url}/"]
    assert f"add {other.host} to allow_hosts" in report.notes[0]
    assert fetch(job_for(site, "/", allow_hosts=other.host)).pages == 4


def test_credentials_reach_only_their_own_host(serve, tmp_path, dest, monkeypatch):
    other = serve({"*": "<p>other"})
    link = f'<a class=product href="{other.url}/linked">x</a>'
    first = Answer(listing(range(3), extra=link), headers={"Set-Cookie": "s=SECRET5"})
    moved = redirect(f"{other.url}/moved?api_key=SECRET4")
    site = serve({"/?api_key=SECRET4": first, "/p/0": moved, "/p/1": HANG_UP, "/p/2": "<p>2"})
    monkeypatch.setenv("SHOP_KEY", "SECRET2")
    job = tmp_path / "job.yaml"
    job.write_text(
        f"start: http://me:SECRET1@{site.host}/?api_key=SECRET4\nfollow: .product\nretries: 0\n"
        f"rate: unlimited\nallow_hosts: [{other.host}]\n"
        "headers:\n  x-key: ${SHOP_KEY}\n  Cookie: a=SECRET3\n  Accept-Language: de\n"
    )
    result = cli("fetch", job, dest)
    assert result.returncode == 3
    own = next(asked.headers for asked in site.log if asked.path == "/p/2")
    assert (own["Authorization"], own["X-Key"]) == ("Basic bWU6U0VDUkVUMQ==", "SECRET2")
    assert sorted(own["Cookie"].split("; ")) == ["a=SECRET3", "s=SECRET5"]
    assert set(other.hits) == {"/linked", "/moved"}
    assert all(asked.headers["Accept-Language"] == "de" for asked in other.log)
    files = [path for path in dest.rglob("*") if path.is_file()]
    stored = [
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files
    ]
    everything = repr([other.log, stored, result.stdout, result.stderr])
    assert "SECRET" not in everything
    assert "bWU6" not in everything


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_https_needs_a_trusted_certificate(serve, tmp_path, dest):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=shop"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site = serve({"/": "<p>secure"})
    site.get_request = lambda: (
        context.wrap_socket(site.socket.accept()[0], server_side=True),
        None,
    )
    (job := tmp_path / "job.yaml").write_text(f"start: https://{site.host}/")
    assert "certificate refused" in cli("fetch", job, dest).stdout
    trusting = os.environ | {"SSL_CERT_FILE": str(tmp_path / "cert")}
    assert cli("fetch", job, dest, env=trusting).returncode == 0
    assert saved_paths(dest) == ["/"]
