import asyncio
import gzip
import json
import signal
import threading
from collections import Counter

import pytest
from fastwarc.warc import ArchiveIterator

import pipeline
from made_archives import Contents
from pipeline import UsageError
from pipeline.crawl.capture import store
from sites import (
    HANG_UP,
    Answer,
    in_turn,
    job_for,
    listing,
    redirect,
    saved_pages,
    saved_paths,
    shop_routes,
)
from support import cli, cli_json, posix_only, start, stored_rows, wait_until, write_files


def write_job(folder, job):
    (folder / "job.yaml").write_text(json.dumps(job))
    return folder / "job.yaml"


class HardShop:
    """It throttles, fails, hangs up and redirects. One listing loops, and the other repeats."""

    def __init__(self):
        self.tries, self.served, self.recent = Counter(), Counter(), []
        self.stall_at, self.released = 60, threading.Event()
        self.lock = threading.Lock()

    def __call__(self, asked):
        if self.served.total() >= self.stall_at and not self.released.is_set():
            self.released.wait(120)
            return HANG_UP
        with self.lock:
            self.recent = [at for at in self.recent if at > asked.time - 0.1]
            if len(self.recent) >= 15:
                return Answer("", 429, {"Retry-After": "0.1"})
            self.recent.append(asked.time)
            self.tries[asked.path] += 1
            _, kind, number = asked.path.split("/")
            number = int(number)
            if self.tries[asked.path] <= 2 and number % 7 == 3:
                return Answer("", 503) if number % 2 else HANG_UP
            if kind == "p" and number % 5 == 0:
                return redirect(f"/item/{number}", 301)
            self.served[asked.path] += 1
        if kind == "loops":
            return listing(range(number * 10, number * 10 + 12), f"/loops/{min(number + 1, 5)}")
        if kind == "repeats":
            first = 60 + min(number, 5) * 10
            return listing(range(first, first + 10), f"/repeats/{number + 1}")
        return f"<h2>{number}</h2>"


def test_a_hard_shop_is_fetched_whole_and_once_across_a_kill(serve, tmp_path, dest, out):
    site = serve({"*": (shop := HardShop())})
    starts = [f"{site.url}/loops/0", f"{site.url}/repeats/0"]
    job = write_job(tmp_path, job_for(site, concurrency=8) | {"start": starts})
    with start("fetch", job, dest) as process:
        wait_until(lambda: shop.served.total() >= shop.stall_at)
        process.kill()
    shop.released.set()
    before = saved_paths(dest)
    assert 30 < len(set(before)) == len(before) < 132
    report = cli_json("fetch", job, dest)
    assert [one["stopped"] for one in report["listings"]] == [
        "the next link of page 6 leads to itself",
        "page 7 repeats page 6",
    ]
    assert (report["pages"], report["reused"], report["failed"]) == (132, len(before), 0)
    assert {shop.served[path] for path in before} == {1}
    # Only an answer that was on its way at the kill is asked for twice.
    assert shop.served.total() - len(shop.served) <= 16
    site.log = []
    assert (cli_json("fetch", job, dest)["saved"], site.hits) == (0, {"/repeats/6": 1})
    extraction = cli_json("run", dest, out, "-f", "n=h2")
    assert (extraction["pages"], extraction["extracted"]) == (132, 132)
    assert sorted(int(row["n"]) for row in stored_rows(out) if row["n"]) == list(range(120))


@pytest.mark.parametrize("cut", [1, 9, 150, "header", "zeros"])
def test_a_torn_last_record_is_fetched_again(serve, fetch, dest, cut):
    site = serve(routes := shop_routes())
    fetch(job_for(site))
    (file,) = dest.glob("*.gz")
    content = file.read_bytes()
    last = content.rindex(content[:16])
    torn = {"header": content[: last + 5], "zeros": content[:-40] + bytes(4096)}
    file.write_bytes(torn.get(cut) or content[:-cut])
    assert fetch(job_for(site)).saved == 1
    assert saved_paths(dest) == sorted(routes)


def test_a_file_that_was_changed_is_refused_and_left_alone(serve, fetch, dest):
    job = job_for(serve(shop_routes()))
    fetch(job)
    (file,) = dest.glob("*.gz")
    content = file.read_bytes()
    for changed in (gzip.compress(gzip.decompress(content)), content[:90] + b"??" + content[92:]):
        file.write_bytes(changed)
        with pytest.raises(UsageError, match="damaged at byte 0"):
            fetch(job)
        assert file.read_bytes() == changed


def test_files_are_warc_to_other_readers(serve, fetch, dest):
    site = serve({"/": redirect("/new"), "/new": "<p>é"})
    fetch(job_for(site, "/"))
    with open(dest / "pages-00001.warc.gz", "rb") as file:
        page, note = (
            (record.headers["WARC-Target-URI"], record.http_charset, record.reader.read())
            for record in ArchiveIterator(file)
        )
    assert page == (f"{site.url}/new", "utf-8", "<p>é".encode())
    assert note[0] == f"{site.url}/"


def test_the_longest_urls_are_saved_and_found_again(serve, fetch, dest):
    first, second = (f"/{letter}?" + "%2F" * 2650 for letter in "ab")
    job = job_for(serve({first: redirect(second), second: "<p>long"}), first, follow=None)
    assert (fetch(job).saved, fetch(job).requests, saved_paths(dest)) == (1, 0, [second])


def test_refetch_replaces_pages_and_keeps_those_that_fail(serve, fetch, dest, monkeypatch):
    monkeypatch.setattr(store, "_FILE_BYTES", 1000)
    site = serve(routes := shop_routes())
    fetch(job_for(site))
    site.routes = {path: f"{page}v2" for path, page in routes.items()} | {"/p/3": Answer("", 403)}
    report = fetch(job_for(site), refetch=True)
    assert saved_paths(dest) == sorted(routes)
    assert [page.url for page in saved_pages(dest) if "v2" not in page.text] == [*report.failures]
    site.routes["/p/3"] = "<p>v2"
    assert fetch(job_for(site)).saved == 1
    assert ["v2" in page.text for page in saved_pages(dest)] == [True] * 9


def test_refetch_drops_a_page_that_moved_but_not_one_behind_a_notice(serve, fetch, dest):
    site = serve(shop_routes(1, 3))
    fetch(job_for(site))
    site.routes |= {"/p/0": redirect("/new", 301), "/p/1": redirect("/sorry"), "*": "<p>page"}
    site.routes |= {"/p/2": redirect("/p/2/", 301), "/p/2/": redirect("/sorry")}
    fetch(job_for(site), refetch=True)
    assert saved_paths(dest) == ["/list?page=1", "/new", "/p/1", "/p/2", "/sorry"]


def test_refetching_listings_finds_only_what_is_new(serve, fetch, tmp_path, dest):
    site = serve(shop_routes(2))
    fetch(job_for(site))
    site.routes, site.log = shop_routes(3), []
    cli_json("fetch", "--refetch-listings", write_job(tmp_path, job_for(site)), dest)
    assert sorted(site.hits) == ["/list?page=1", "/list?page=2", "/list?page=3", "/p/4", "/p/5"]
    assert saved_paths(dest) == sorted(site.routes)


@posix_only
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_an_interrupted_refetch_gives_each_page_once_and_resumes(serve, fetch, tmp_path, dest, how):
    site = serve(routes := shop_routes())
    job = write_job(tmp_path, job_for(site, concurrency=1))
    fetch(job)
    released = threading.Event()
    renewed = {path: f"{page}v2" for path, page in routes.items()}
    site.routes = renewed | {"/p/3": lambda asked: released.wait(120) and HANG_UP}
    with start("fetch", "--refetch", job, dest) as process:
        wait_until(lambda: site.hits["/p/3"] == 2)
        assert "Another run" in cli("fetch", job, dest).stderr
        process.send_signal(getattr(signal, how))
        assert "Traceback" not in process.communicate()[1]
    released.set()
    assert saved_paths(dest) == sorted(routes)
    site.routes = renewed
    fetch(job, refetch=True)
    assert site.hits["/p/0"] == site.hits["/list?page=1"] == 2
    assert ["v2" in page.text for page in saved_pages(dest)] == [True] * 9


def test_a_folder_with_other_files_is_refused(serve, fetch, dest):
    write_files(dest, {"index.html": "<p>mine"})
    with pytest.raises(UsageError, match="holds other files"):
        fetch(job_for(serve({})))
    assert [path.name for path in dest.iterdir()] == ["index.html"]


def test_a_url_as_dest_is_refused(serve, tmp_path):
    result = cli("fetch", write_job(tmp_path, job_for(serve({}))), "s3://pages/a", cwd=tmp_path)
    assert (result.returncode, "DEST is a URL" in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["job.yaml"]


def test_it_works_inside_a_running_loop_as_in_a_notebook(serve, fetch):
    async def cell():
        return fetch(job_for(serve({"/": redirect("/<b>")}), "/"))

    assert "<b>" not in asyncio.run(cell())._repr_html_()


def test_a_fetched_folder_has_nothing_to_leave_out(serve, fetch, dest):
    fetch(job_for(serve(shop_routes(1))))
    found = Contents(dest)
    assert (len(found.pages), found.ignored) == (3, {})


def test_a_failure_in_a_new_folder_removes_no_product_from_the_history(serve, tmp_path, out):
    routes = {"/a": listing([0, 1, 2, 3]), "/b": listing([4])}
    routes |= {f"/p/{n}": f"<h2>{n}" for n in range(5)}
    routes["/b"] = in_turn(routes["/b"], Answer("", 500), routes["/b"])
    routes["/p/0"] = in_turn(routes["/p/0"], Answer("", 404))
    site = serve(routes)
    job = job_for(site, "/a", retries=0)
    job["start"] = [job["start"], job["start"].removesuffix("a") + "b"]
    spec, found = {"history": True, "key": "n", "require": "h2", "fields": {"n": "h2"}}, []
    for folder in "first", "second", "second":
        pipeline.fetch_pages(job, tmp_path / folder, progress=False)
        changes = pipeline.run(tmp_path / folder, out, spec, workers=1, progress=False).changes
        found.append((changes.added, changes.removed, changes.unseen))
    assert found == [(5, 0, 0), (0, 0, 2), (0, 1, 0)]


@posix_only
def test_a_killed_crawl_removes_no_product_from_the_history(serve, fetch, tmp_path, dest, out):
    site, released = serve(routes := shop_routes(2)), threading.Event()
    job = write_job(tmp_path, job_for(site, concurrency=1))
    spec = {"history": True, "key": "_url", "fields": {"name": "h1"}}

    def changes(folder):
        found = pipeline.run(folder, out, spec, workers=1, progress=False).changes
        return found.removed, found.unseen

    pipeline.fetch_pages(job, tmp_path / "first", progress=False)
    changes(tmp_path / "first")
    site.routes = routes | {"/p/3": lambda asked: released.wait(120) and HANG_UP}
    with start("fetch", job, dest) as process:
        wait_until(lambda: site.hits["/p/3"] == 2 and len(saved_pages(dest)) == 5)
        process.kill()
    released.set()
    assert changes(dest) == (0, 1)
    site.routes = routes | {"/list?page=2": listing([2]), "/p/3": None}
    fetch(job, refetch=True)
    assert changes(dest) == (1, 0)
