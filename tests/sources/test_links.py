"""A link to a page of the same mirror equals that page's `_url`, with the real tools."""

import os
import random
import shutil
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import pytest

import pipeline
from made_archives import Contents, response, tar_of, zip_of
from pipeline.extraction.rows import Extractor
from pipeline.guard.tracker import Tracker
from pipeline.job.batch import Batch
from pipeline.job.pages import PageWork
from pipeline.sources.opening import open_source
from support import stored_rows, write_files

PAGES = [
    "/p/chair/", "/p/table/index.html", "/item.php?id=7", "/item.php?id=8&l=a/b", "/about",
    "/real.html", "/@bob?tab=posts", "/@bob", "/wiki/Node.js", "/caf%C3%A9%20x.html", "/?page=2",
    "/x.php", "/wiki/A:B", "/t.htm", "/a%2Cb.html", "/s?mail=a@b.example",
]  # fmt: skip
WGET = ["wget", "--quiet", "--no-proxy", "--mirror"]
TOOLS = {
    "wget": WGET,
    "wget -k": [*WGET, "-k"],
    "wget -k -E": [*WGET, "-k", "-E"],
    "wget on Windows": [*WGET, "-k", "-E", "--restrict-file-names=windows"],
    "httrack": ["httrack", "--quiet", "-%c0", "-%!", "-A0"],
}
LINKS = {"rows": "a", "fields": {"link": {"css": ":scope", "type": "url"}, "to": ":scope"}}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/robots.txt":
            return self.send_error(404)
        links = "".join(f'<a href="{escape(to)}">{escape(to)}</a>' for to in ["/", *PAGES])
        body = f"<html><meta charset=utf-8><body>{links}</body></html>".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def served():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def mirror_with(tool, folder):
    if not shutil.which(TOOLS[tool][0]):
        pytest.skip(f"needs {TOOLS[tool][0]}")
    folder.mkdir()
    with served() as site:
        command, env = [*TOOLS[tool], f"{site}/"], {"PATH": os.environ["PATH"]}
        subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=60, check=False)
    return site


def links_in(source):
    """Each link's text and URL, and the pages' URLs."""
    pages, extract = Contents(source).pages, Extractor(pipeline.Spec.of(LINKS))
    links = {(row[1], row[0]) for page in pages for row in extract(page).rows}
    return links, {page.url for page in pages}


@pytest.mark.parametrize("tool", TOOLS)
def test_every_link_is_the_url_of_a_page(tmp_path, tool):
    site = mirror_with(tool, tmp_path / "m")
    links, urls = links_in(tmp_path / "m")
    assert {link for _, link in links} == urls
    assert len(links) == len(urls) == len(PAGES) + 1
    exact = ["/", "/p/chair/", "/item.php?id=7", "/@bob?tab=posts", "/?page=2", "/x.php"]
    assert {(to, site + to) for to in [*exact, "/s?mail=a@b.example"]} <= links
    assert ("/p/table/index.html", f"{site}/p/table/") in links


@pytest.mark.slow
def test_httrack_links_and_times_survive_archives_packs_bags_and_base_url(tmp_path):
    site, mirror = mirror_with("httrack", tmp_path / "m"), tmp_path / "m"
    expected = links_in(mirror)
    assert ("/about", f"{site}/about") in expected[0]
    files = {p.relative_to(mirror).as_posix(): p.read_bytes() for p in mirror.rglob("*.html")}
    write_files(tmp_path, {"m.zip": zip_of(files), "m.tgz": tar_of(files, "gz")})
    pipeline.pack(mirror, tmp_path / "pack", workers=1, progress=False)
    for source in (tmp_path / "m.zip", tmp_path / "m.tgz", tmp_path / "pack"):
        assert links_in(source) == expected
        now = datetime.now(UTC)
        assert all(abs(now - page.time) < timedelta(hours=1) for page in Contents(source).pages)
    assert links_in(next(mirror.glob("127.*"))) == expected
    frame = pipeline.extract(pipeline.read_pages(tmp_path / "m.tgz"), LINKS).compute()
    assert set(frame["link"]) == expected[1]
    rows = pipeline.preview(mirror, LINKS | {"base_url": "https://b.example/x/"}, 100).rows
    moved = {url.replace(site, "https://b.example/x") for url in expected[1]}
    assert {row["link"] for row in rows} == {row["_url"] for row in rows} == moved


def test_a_tar_is_indexed_before_the_time_of_a_page_starts(tmp_path):
    page = "<html><!-- Mirrored from a.de/?id=7 by HTTrack Website Copier/3.x -->"
    (tar := tmp_path / "site.tar").write_bytes(tar_of({"a.de/7.html": page}))
    source, inputs, indexed = open_source(tar), Contents(tar).inputs, []

    class Watching(Tracker):
        def enter(self, index, number=0):
            ((read,),) = source.read(inputs)
            indexed.append("index" in vars(read.url_at))

    for spec in ({"fields": {"title": "title"}}, LINKS):
        PageWork(pipeline.Spec.of(spec))(source, Batch(inputs), Watching())
    assert indexed == [False, True]


def test_httrack_redirects_assets_and_links_that_leave_the_source(tmp_path):
    def page(url, body=""):
        return f"<html><!-- Mirrored from {url} by HTTrack Website Copier/3.x -->{body}"

    links = "<a href=old.html#x>1</a><a href=i3860.png?v=1>2</a><a href=../../../out.html>3</a>"
    links += "<a href=item8803.html?id=7>4</a>"
    moved = '<!-- Created by HTTrack --><META HTTP-EQUIV="Refresh" CONTENT="0; URL=new.html">'
    files = {"a.de/a.html": page("a.de/a", links), "a.de/old.html": moved}
    write_files(tmp_path / "x" / "m", files | {"a.de/new.html": page("a.de/new.php")})
    write_files(tmp_path, {"out.html": page("secret.de/")})
    assert dict(links_in(tmp_path / "x" / "m")[0]) == {
        "1": "https://a.de/new.php#x",
        "2": "https://a.de/i.png?v=1",
        "3": "https://a.de/out.html",
        "4": None,
    }


@pytest.mark.parametrize("how", ["exclude", "redirect", "glob", "file", "zip"])
def test_a_link_follows_a_page_that_the_run_leaves_out(tmp_path, out, how):
    def save(files):
        write_files(tmp_path, {"m.zip": zip_of(start | files)})
        write_files(tmp_path / "m", files)

    def link(reused=False):
        source = {"glob": "m/a*", "file": "m/a.html", "zip": "m.zip"}.get(how, "m")
        spec = LINKS | {"exclude": [] if how in ("glob", "file") else ["b.html"]}
        report = pipeline.run(tmp_path / source, out, spec, workers=1, progress=False)
        assert not reused or report.reused == report.pages
        return [row["link"] for row in stored_rows(out)]

    page = "<html><!-- Mirrored from a.de/{} by HTTrack Website Copier/3.x -->{}".format
    moved = '<!-- Created by HTTrack --><META HTTP-EQUIV="Refresh" CONTENT="0; URL=b.html">'
    href = "old.html" if how == "redirect" else "b.html"
    start = {"a.html": page("a", f"<a href={href}>1</a>"), "old.html": moved}
    save(start | {"b.html": page("b.php", "")})
    assert link() == link(reused=True) == ["https://a.de/b.php"]
    save({"b.html": page("b.asp", "")})
    assert link() == link(reused=True) == ["https://a.de/b.asp"]


def test_any_spelling_of_a_link_meets_the_file_that_wget_names_after_it(tmp_path):
    chance, hrefs = random.Random(5), []
    for number in range(150):
        word = "".join(chance.choices("aé ,(:'|~^ж", k=4)) + str(number)
        spelled = quote(word, safe=chance.choice(["", ",(:'|"]))
        form = chance.choice(["/{}/", "/{}/index.html", "/{}.html", "/s.php?q={}", "/?q=/{}"])
        hrefs.append(form.format(chance.choice([spelled, spelled.lower(), word])))
    files = {}
    for href in hrefs:
        path, mark, query = unquote(href).partition("?")
        name = f"{path}index.html" if path.endswith("/") else path
        files[f"a.de{name}{mark}{query.replace('/', '%2F')}"] = "<p>"
    start = ["", ".", "//a.de", "http://a.de", "https://A.de:443"]
    page = "".join(f'<a href="{escape(chance.choice(start) + href)}">x</a>' for href in hrefs)
    links, urls = links_in(write_files(tmp_path, files | {"a.de/list.html": page}))
    assert {link for _, link in links} == urls - {"https://a.de/list.html"}


def test_a_warc_has_exact_urls_and_links_that_nothing_rewrote(tmp_path):
    page = "<meta charset=utf-8><a href=index.html>1</a><a href='é%3Fb'>2</a>"
    data = response("http://A.de:80/index.html#top", page) + response("http://a.de/é%3Fb", "<p>")
    links, urls = links_in(write_files(tmp_path, {"a.warc": data}))
    assert set(dict(links).values()) == urls
    assert urls == {"http://a.de/index.html", "http://a.de/%C3%A9%3Fb"}


def test_without_a_host_folder_canonical_links_join_and_yield_to_base_url(tmp_path):
    files = {
        "a.html": "<link rel=canonical href=https://a.de/x/a><a href=b.html>1</a><a href=c>2</a>",
        "b.html": "<link rel=canonical href=https://a.de/y/b>",
    }
    assert dict(links_in(write_files(tmp_path, files))[0]) == {"1": "https://a.de/y/b", "2": None}
    row = pipeline.preview(tmp_path, LINKS | {"base_url": "http://b.de"}).rows[0]
    assert (row["_url"], row["link"]) == ("http://b.de/a.html", "http://b.de/b.html")
