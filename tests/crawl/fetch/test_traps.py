"""Sites without end, and long real ones that look like them."""

import calendar
import itertools
import os
import random
import uuid
from datetime import date, datetime, timedelta
from urllib.parse import parse_qsl, urlencode

import pytest

import pipeline
from pipeline.crawl.fetch import traps

# FULL_TRAPS=1 runs them with the real allowance, and listings of 5,000 pages.
SHRINK = 1 if os.environ.get("FULL_TRAPS") else 8
LENGTH = 5000 if SHRINK == 1 else 200
WORDS = ["oak", "pine", "red", "blue", "tall", "low", "soft", "firm", "old", "new", "wide", "slim"]


@pytest.fixture(autouse=True)
def allowance(monkeypatch):
    monkeypatch.setattr(traps, "_ALLOWANCE", traps._ALLOWANCE // SHRINK)
    monkeypatch.setattr(traps, "_UNCHECKED_LINKS", traps._UNCHECKED_LINKS // SHRINK)
    monkeypatch.setattr(traps, "_LEAST_ALLOWANCE", max(traps._LEAST_ALLOWANCE // SHRINK, 10))


def page(text, *links):
    return f"<h1>{text}</h1><a href=/>Home</a>" + "".join(f'<a href="{to}">go</a>' for to in links)


def query(path):
    return dict(parse_qsl(path.partition("?")[2]))


def number(path):
    return int(path.replace("=", "/").rpartition("/")[2])


def months(path):
    year, month = divmod(n := number(path), 12)
    grid = calendar.HTMLCalendar().formatmonth(year, month + 1)
    return page(f"No events{grid}", f"?m={n - 1}", f"?m={n + 1}")


def days(path):
    day = date(*map(int, path.split("/")[2:]))
    near = (day + timedelta(step) for step in (-365, -30, *range(-7, 8), 30, 365))
    text = f"Nothing on {day:%A, %d %B %Y}<p>Made at {datetime.now()}, request {uuid.uuid4()}"
    return page(text, *(f"/t/{each:%Y/%m/%d}" for each in near))


def counted_days(path):
    n = number(path)
    return page(f"Day {n}<a href=?day={n + 1}>Day {n + 1}</a>", f"?day={n - 1}")


def days_and_nights(path):
    n = number(path)
    return page(f"Day {n}", f"/t/night/{n}" if "day" in path else f"/t/day/{n + 1}")


def facets(path):
    chosen = query(path)
    shown = random.Random(path).sample(range(8), 3)
    text = f"Filters: {', '.join(WORDS[int(n)] for n in chosen.values())}"
    text += "".join(f"<li><a href=/real/{n}>Story {n}</a>" for n in shown)
    more = ({**chosen, f"f{n % 6}": n} for n in range(12))
    return page(text, *(f"?{urlencode(each)}" for each in more))


def counted_facets(path):
    """Each page has a number of results, which is new for a long time."""
    chosen, found = query(path), random.Random(path).randrange(500 // SHRINK)
    more = ({**chosen, f"f{n}": word} for n in range(6) for word in WORDS if f"f{n}" not in chosen)
    return page(f"{found} results", *(f"?{urlencode(each)}" for each in more))


def sessions(path):
    n, session = int(path.partition("?")[0].split("/")[2]), uuid.uuid4().hex[:10]
    near = (f"/t/{(n * 7 + step) % (200 // SHRINK)}?s={session}" for step in range(20))
    return page(f"Article {n}: {WORDS[n % 12]}<p>Session {session}", *near)


def short_sessions(path):
    n, session = int(query(path)["id"]), random.randrange(10**6)
    near = (f"/t?id={(n * 3 + step) % (300 // SHRINK)}&s={session}" for step in range(12))
    return page(f"Article w{n}", *near, *(f"/real/{n}" for n in range(20)))


def sessions_in_the_path(path):
    session = uuid.uuid4().hex[:12]
    return page(path.rpartition("/")[2], *(f"/t/{session}/{word}" for word in WORDS[:5]))


def restless(make):
    """The same pages, with a visitor counter, a timer and an advert."""
    visitors, chance = itertools.count(1000), random.Random(0)

    def answer(path):
        brand = "".join(chance.choices("abcdefghijklmnop", k=7))
        advert = f"<img src=/ad/{brand}><p>Buy {brand}: {' '.join(chance.choices(WORDS, k=5))}"
        return f"{make(path)}<p>Visitor {next(visitors)}, in {chance.random():.4f} s{advert}"

    return answer


TRAPS = {
    "months": ("/t?m=24300", months),
    "days": ("/t/2027/01/04", days),
    "counted days": ("/t?day=0", counted_days),
    "days and nights": ("/t/day/1", days_and_nights),
    "facets": ("/t", facets),
    "counted facets": ("/t", counted_facets),
    "sessions": ("/t/0", sessions),
    "short sessions": ("/t?id=0", short_sessions),
    "sessions in the path": ("/t/a/oak", sessions_in_the_path),
    "a growing path": ("/t/", lambda path: page(f"You are at {path}", "a-long-folder-name/")),
    "a branching path": ("/t/", lambda path: page("Not found", "a/", "b/", "c/")),
}
RESTLESS = ["months", "facets", "sessions"] if SHRINK > 1 else list(TRAPS)
TRAPS |= {f"restless {name}": (TRAPS[name][0], restless(TRAPS[name][1])) for name in RESTLESS}


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_ends_and_is_named_and_the_rest_is_whole(serve, fetch, name):
    entrance, trap = TRAPS[name]
    real = {f"/real/{n}": page(f"Story {n} of w{n}", f"/real/{min(n + 1, 39)}") for n in range(40)}
    site = serve(real | {"/": page("Home", entrance, "/real/0"), "*": lambda a: trap(a.path)})
    job = {"start": site.url, "crawl": True, "sitemaps": False, "rate": 0, "max_pages": 5000}
    report = fetch(job)
    print(name, report.pages, report.requests, report.traps)
    assert (report.state, report.exit_status, report.queued) == ("partial", 3, 0)
    assert f"A trap at {site.url}/" in report.notes[0]
    assert real.keys() <= site.hits.keys()
    # Up to 500 of them are new, by their number of results.
    assert report.pages < (1700 if SHRINK == 1 else 600)
    assert fetch(job).requests == 0
    if name == "restless months":
        assert fetch(job, refetch=True).pages == report.pages


def entries(path):
    n = number(path)
    return "".join(f"<li>Lot {n * 3 + each + 9000}" for each in range(3))


def prose(path):
    chance = random.Random(path)
    return "".join(f"<li>{' '.join(chance.choices(WORDS, k=6))}" for _ in range(8))


def code_of(path):
    return uuid.uuid5(uuid.NAMESPACE_URL, path)


LISTINGS = {
    "numbered entries": entries,
    "numbered entries and a counter": restless(entries),
    "a small vocabulary": prose,
    "hashes": lambda path: f"<li>{code_of(path).hex}<li>{code_of(path * 2)}",
    "pictures": lambda path: f"<img src=/img/{code_of(path).hex}.jpg>",
    "one link each": lambda path: f"<a href=/p/{number(path)}>Item {number(path)}</a>",
}


@pytest.mark.parametrize("name", LISTINGS)
def test_a_long_listing_is_not_cut_short(serve, fetch, name):
    def answer(asked):
        n = number(asked.path)
        if asked.path.startswith("/p/"):
            return page(f"Item {n}")
        return page(f"Page {n}{LISTINGS[name](asked.path)}", f"/list?page={min(n + 1, LENGTH)}")

    site = serve({"/": page("Home", "/list?page=1"), "/sitemap.xml": None, "*": answer})
    assert fetch(site.url, rate=0).state == "complete"
    assert f"/list?page={LENGTH}" in site.hits


def test_what_was_taken_for_a_trap_can_be_crawled_after_all(serve, fetch):
    length = 800 // SHRINK
    routes = {f"/{n}": page("The same", f"/{n + 1}") for n in range(length)}
    site = serve(routes | {"/": page("Home", "/0")})
    job = {"start": site.url, "crawl": True, "rate": 0}
    assert list(fetch(job).traps) == [f"{site.url}/*"]
    report = fetch(job | {"stop_traps": False})
    assert (report.state, report.pages, site.hits["/1"]) == ("complete", length + 1, 1)


@pytest.mark.parametrize("cause", ["trap", "sitemap", "listing"])
def test_a_history_takes_no_page_that_was_not_reached_for_removed(serve, tmp_path, out, cause):
    """Each of two hosts falls short in the second folder, and so hides its product."""
    whole = {"/": page("Home", "/1"), "/1": page("One", "/item"), "/sitemap.xml": None}
    sites = [
        serve(whole | {"/item": f"<h2>{name}", "/": f"<h2>{name} stays</h2>{whole['/']}"})
        for name in "ab"
    ]
    job = {"start": [site.url for site in sites], "rate": 0, "crawl": cause != "listing"}
    job |= {"next": "a:last-of-type"} if cause == "listing" else {}
    spec = {"history": True, "key": "name", "require": "h2", "fields": {"name": "h2"}}
    pipeline.fetch_pages(job, tmp_path / "first", progress=False)
    pipeline.run(tmp_path / "first", out, spec, workers=1, progress=False)
    for site in sites:
        site.routes |= {"/1": page("One", "/2" if cause == "trap" else "/")}
        site.routes |= {"*": lambda asked: page("Same", f"/{number(asked.path) + 1}")}
        site.routes |= {"/sitemap.xml": "<urlset>" if cause == "sitemap" else None}
        site.routes |= {"/robots.txt": None}
    limit = {"max_pages": 1} if cause == "listing" else {}
    pipeline.fetch_pages(job | limit, tmp_path / "second", progress=False)
    changes = pipeline.run(tmp_path / "second", out, spec, workers=1, progress=False).changes
    assert (changes.removed, changes.unseen) == (0, 2)
