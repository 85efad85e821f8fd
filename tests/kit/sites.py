"""Web sites on loopback, for the tests of fetch and render."""

import contextlib
import shutil
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from pipeline import Page
from pipeline.sources.opening import open_source

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


class Answer(NamedTuple):
    body: str | bytes = ""
    status: int = 200
    headers: dict | None = None


class Asked(NamedTuple):
    path: str
    headers: dict
    time: float
    body: bytes


HANG_UP = Answer(status=0)
# What `fetch` notes for a history when some page was not fetched.
NOT_PAGES = ("not_served", "gone", "redirect")


def redirect(location, status=302, **headers):
    return Answer("", status, {"Location": location, **headers})


def in_turn(*answers):
    """A route that gives these answers one after another, and then stays with the last."""
    waiting = list(answers)
    return lambda asked: waiting.pop(0) if len(waiting) > 1 else waiting[0]


class Site(ThreadingHTTPServer):
    """`routes` maps a path with its query, or "*", to markup, an Answer, or a function of both."""

    request_queue_size = 128

    def __init__(self, routes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = routes
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.log = []
        self.connections = 0

    @property
    def hits(self):
        return Counter(asked.path for asked in self.log if asked.path != "/robots.txt")

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def handle_error(self, request, address):
        """Clients hang up, and are killed."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = Asked(self.path, dict(self.headers), time.monotonic(), sent)
        self.server.log.append(asked)
        routes = self.server.routes
        fallback = None if self.path == "/robots.txt" else routes.get("*")
        answer = routes.get(self.path, fallback)
        answer = answer(asked) if callable(answer) else answer
        answer = Answer("gone", 404) if answer is None else answer
        body, status, extra = answer if isinstance(answer, Answer) else Answer(answer)
        body = body.encode() if isinstance(body, str) else body
        usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        headers = usual | (extra or {})
        self.close_connection = not status or headers["Content-Length"] != len(body)
        if status:
            self.send_response(status)
            for name, value in headers.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve():
    """A function that starts a Site."""
    with contextlib.ExitStack() as stack:

        def start(routes):
            site = stack.enter_context(Site(routes))
            threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(site.shutdown)
            return site

        yield start


def listing(products, next_link=None, extra=""):
    links = "".join(f'<li><a class="product" href="/p/{n}">Item {n}</a>' for n in products)
    pager = f'<a rel="next" href="{next_link}">more</a>' if next_link else ""
    return f"<!doctype html><h1>Shop</h1><ul>{links}</ul>{pager}{extra}"


def shop_routes(pages=3, per_page=2):
    routes = {f"/p/{n}": f"<h1>Item {n}</h1>" for n in range(pages * per_page)}
    for page in range(1, pages + 1):
        products = range((page - 1) * per_page, page * per_page)
        routes[f"/list?page={page}"] = listing(products, page < pages and f"?page={page + 1}")
    return routes


def job_for(site, start="/list?page=1", **keys):
    quick = {"rate": "unlimited", "backoff": 0.01}
    return {"start": site.url + start, "next": "a[rel=next]", "follow": "a.product"} | quick | keys


def saved_pages(dest):
    """What `run` is given, which must all be pages."""
    source = open_source(dest)
    inputs = [file for files in source.list(Counter()) for file in files]
    items = [item for content in source.read(inputs) for item in content]
    items = [item for item in items if getattr(item, "reason", "") not in NOT_PAGES]
    assert all(isinstance(item, Page) for item in items), items
    return sorted(items, key=lambda page: page.path)


def saved_paths(dest):
    return sorted("/" + page.url.split("/", 3)[3] for page in saved_pages(dest))
