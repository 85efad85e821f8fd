import itertools

import pytest

from pipeline.crawl.fetch import listings
from sites import Answer, in_turn, job_for, listing, redirect, saved_pages, saved_paths, shop_routes


def number_in(asked):
    return int(asked.path.rpartition("=")[2])


def test_listing_and_details_are_fetched_once_and_never_again(serve, fetch, dest):
    site = serve(routes := shop_routes())
    first, second = fetch(job_for(site)), fetch(job_for(site))
    assert saved_paths(dest) == sorted(routes)
    assert len(site.log) == len(routes) + 1
    assert (first.saved, first.exit_status, first.notes) == (9, 0, [])
    assert (second.pages, second.reused, second.requests) == (9, 9, 0)
    assert (second.listings[0].pages, second.listings[0].stopped) == (3, "there is no next link")


@pytest.mark.parametrize(
    ("link", "why"),
    [
        ("?page=3", "the next link of page 3 leads to itself"),
        ("?page=3#top", "the next link of page 3 leads to itself"),
        ("?page=1", "the next link of page 3 leads to page 1"),
        ("/back", "page 4 redirects to page 2"),
        ("#", "there is no next link"),
        ("javascript:void(0)", "there is no next link"),
    ],
)
def test_a_loop_stops_and_says_why(serve, fetch, dest, link, why):
    routes = shop_routes() | {"/list?page=3": listing([4, 5], link)}
    site = serve(routes | {"/back": redirect("/list?page=2")})
    for report in (fetch(job_for(site)), fetch(job_for(site))):
        assert (report.listings[0].stopped, report.exit_status) == (why, 0)
    assert saved_paths(dest) == sorted(routes)
    assert set(site.hits.values()) == {1}


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"follow": None},
        {"next": None, "template": "?page={page}"},
        {"next": None, "template": "?page={page}", "pages": 500, "follow": None},
    ],
)
def test_pages_past_the_end_that_repeat_the_last_are_not_saved(serve, fetch, dest, keys):
    tokens = itertools.count()

    def endless(asked):
        token = f"<input type=hidden value={next(tokens)}>"
        return listing([min(number_in(asked), 3)], f"?page={number_in(asked) + 1}", token)

    site = serve({f"/p/{n}": "<h1>Item" for n in range(4)} | {"*": endless})
    assert fetch(job_for(site, **keys)).listings[0].stopped == "page 4 repeats page 3"
    assert [p for p in saved_paths(dest) if "list" in p] == [f"/list?page={n}" for n in (1, 2, 3)]
    site.log = []
    again = fetch(job_for(site, **keys))
    assert (again.listings[0].stopped, again.saved) == ("page 4 repeats page 3", 0)
    assert not site.hits.keys() & saved_paths(dest)


def test_items_tell_a_repeat_whose_heading_differs(serve, fetch, monkeypatch):
    def endless(asked):
        number = number_in(asked)
        return listing([min(number, 2)], f"?page={number + 1}", f"Page {number}")

    job = job_for(serve({"*": endless}), follow=None, max_pages=6)
    assert fetch(job | {"items": "li"}).listings[0].stopped == "page 3 repeats page 2"
    report = fetch(job)
    assert (report.pages, report.listings[0].stopped) == (6, "max_pages is reached")
    monkeypatch.setattr(listings, "_ENDLESS_PAGES", 8)
    assert "has no end after 8 pages" in fetch(job | {"max_pages": None}).failures[job["start"]]


def test_pages_that_differ_only_in_scripts_are_no_repeats(serve, fetch):
    site = serve({"*": lambda asked: f"<p>Loading<script>show({number_in(asked)})</script>"})
    job = job_for(site, "/list?page={page}", next=None, follow=None, pages=4)
    assert fetch(job).pages == 4


@pytest.mark.parametrize(
    ("pager", "pages"),
    [
        ("", 3),
        ("<p class=n>Page 1 of 3</p>", ".n"),
        ("<a class=n>1</a><a class=n>2</a><a class=n>3</a><a class=n>next</a>", ".n"),
        ("<p data-last=3>", "//p/@data-last"),
        ("<i></i><i></i><i></i>", "count(//i)"),
    ],
)
def test_page_count_is_given_or_read(serve, fetch, dest, pager, pages):
    site = serve(shop_routes(5) | {"/list?page=1": listing([0, 1], extra=pager)})
    report = fetch(job_for(site, next=None, template="/list?page={page}", pages=pages))
    assert (report.pages, report.listings[0].stopped) == (9, "the page count is reached")
    assert "/list?page=4" not in site.hits


@pytest.mark.parametrize(("end", "why"), [(None, "does not exist"), (listing([]), "has no items")])
def test_without_a_count_the_end_is_found(serve, fetch, end, why):
    site = serve(shop_routes() | {"*": end})
    report = fetch(job_for(site, "/list?page={page}", next=None))
    assert (report.pages, report.exit_status) == (9, 0)
    assert report.listings[0].stopped == f"page 4 {why}"


@pytest.mark.parametrize("passing", [None, listing([], extra="Too busy")])
def test_an_end_that_may_be_an_error_is_asked_for_again(serve, fetch, dest, passing):
    site = serve((routes := shop_routes(6)) | {"/list?page=3": passing})
    job = job_for(site, "/list?page={page}", next=None)
    assert fetch(job).listings[0].pages == 2
    site.routes = routes
    assert (fetch(job).listings[0].pages, saved_paths(dest)) == (6, sorted(routes))


def test_an_empty_listing_ends_although_its_pages_differ(serve, fetch):
    site = serve({"*": lambda asked: f"<p>Nothing on page {number_in(asked)}"})
    job = job_for(site, "/list?page={page}", next=None)
    assert fetch(job | {"items": "li"}).listings[0].stopped == "page 2 has no items"
    assert fetch(job).listings[0].stopped == "page 10 has no items"


def test_the_first_link_to_follow_may_be_on_a_later_page(serve, fetch, dest):
    sold_out = {f"/list?page={n}": f"<li>Sold out: lot {n}" for n in (1, 2, 3)}
    site = serve(sold_out | {"/list?page=4": listing([0]), "/p/0": "<p>0", "*": listing([])})
    report = fetch(job_for(site, "/list?page={page}", next=None))
    assert (report.pages, report.listings[0].stopped) == (5, "page 5 has no items")


def test_a_pager_that_always_offers_more_does_not_go_on_forever(serve, fetch, monkeypatch):
    def page(asked):
        number = number_in(asked)
        shown = listing([number] if number < 5 else [], extra=f"<p class=n>{number + 2}")
        return shown if number < 40 else Answer("", 404)

    site = serve({f"/p/{n}": "<h1>Item" for n in range(5)} | {"*": page})
    job = job_for(site, "/list?page={page}", next=None, pages=".n")
    assert fetch(job | {"items": "li"}).listings[0].stopped == "page 5 has no items"
    assert fetch(job).listings[0].stopped == "page 14 has no items"
    monkeypatch.setattr(listings, "_ENDLESS_PAGES", 8)
    assert fetch(job | {"follow": None}).listings[0].stopped == "it seems endless"


def test_a_listing_that_takes_too_long_to_parse_fails_alone(serve, fetch, dest):
    site = serve({"/list?page=1": "<nav>" * 500_000, "/list?page=2": "<p>" * 30_000})
    report = fetch(job_for(site, "/list?page={page}", next=None, pages=2, timeout=3))
    assert "cannot be parsed within 1 s" in report.failures[f"{site.url}/list?page=1"]
    assert saved_paths(dest) == ["/list?page=2"]


@pytest.mark.parametrize(
    "trouble",
    [
        {1: "<h1>Too busy"},
        {2: listing([], extra="Too busy"), 3: listing([], extra="Too busy")},
        {3: listing([2, 3])},
        {3: redirect("/list?page=1")},
    ],
    ids=["first page", "in the template", "repeat", "redirect"],
)
def test_a_gap_within_the_count_is_reported_and_filled_by_the_next_run(serve, fetch, dest, trouble):
    routes = {path: f"{page}<b>of 5</b>" for path, page in shop_routes(pages=5).items()}
    site = serve(routes | {f"/list?page={n}": answer for n, answer in trouble.items()})
    job = job_for(site, "/list?page={page}", next=None, pages="b")
    assert f"/list?page={min(trouble)}" in " ".join(fetch(job).notes)
    site.routes = routes
    assert (fetch(job).notes, saved_paths(dest)) == ([], sorted(routes))


def test_a_refetch_counts_the_listing_pages_that_are_past_the_new_end(serve, fetch):
    fetch(job := job_for(site := serve(shop_routes(pages=3))))
    site.routes = shop_routes(pages=2)
    assert "keep their earlier copy: 1." in " ".join(fetch(job, refetch="listings").notes)


def test_a_pager_that_shows_only_the_next_numbers_leads_to_the_end(serve, fetch):
    def page(asked):
        number = number_in(asked)
        return f"<h1>{number}</h1><p>1 ... {number} {min(number + 2, 9)}"

    job = job_for(serve({"*": page}), "/list?page={page}", next=None, follow=None, pages="p")
    assert fetch(job).pages == 9


def test_a_failed_page_does_not_hide_later_numbers(serve, fetch):
    site = serve(shop_routes() | {"/list?page=2": Answer("", 403)})
    report = fetch(job_for(site, "/list?page={page}", next=None, pages=3))
    assert (report.pages, list(report.failures)) == (6, [f"{site.url}/list?page=2"])


def test_query_template_keeps_each_start_s_filters_and_counts_offsets(serve, fetch, dest):
    site = serve({"*": lambda asked: f"<p>{asked.path}"})
    starts = [f"{site.url}/s?c={category}" for category in "ab"]
    fetch({"start": starts, "template": "?at={page}", "first": 0, "step": 24, "pages": 2}, rate=0)
    assert saved_paths(dest) == ["/s?c=a", "/s?c=a&at=24", "/s?c=b", "/s?c=b&at=24"]


@pytest.mark.parametrize(
    "selector", ["li.n", "li.n a", "li.n b", "li.n a::attr(href)", "//li/a/@href", "//a[b]"]
)
def test_a_selector_may_name_the_link_its_wrapper_or_its_inside(serve, fetch, dest, selector):
    site = serve({"/": '<base href="/d/"><li class=n><a href=" 2 "><b>on</b></a>', "/d/2": "<p>2"})
    fetch(job_for(site, "/", next=selector, follow=None))
    assert saved_paths(dest) == ["/", "/d/2"]


def test_spellings_of_one_url_and_redirects_to_it_are_one_request(serve, fetch, dest):
    site = serve({"/p/%C3%A9~": "<p>one", "/a": redirect("/b"), "/b": redirect("/p/%C3%A9~#x")})
    links = ["/p/é~", "/p/%C3%A9~", "/x/../p/é~#top", f"HTTP://{site.host}/p/é~", "/a", "/b"]
    site.routes["/"] = "".join(f'<a class=product href="{link}">x</a>' for link in links)
    for _ in range(2):
        fetch(job_for(site, "/"))
    assert saved_paths(dest) == ["/", "/p/%C3%A9~"]
    assert set(site.hits.values()) == {1}


def test_paths_are_unique_and_survive_a_refetch(serve, fetch, dest):
    site = serve({"*": "<a class=product href=/index.html>home</a>"})
    for refetch in (False, True):
        fetch(job_for(site, "/"), refetch=refetch)
        assert [(page.path, page.url) for page in saved_pages(dest)] == [
            (f"{site.host}/index.html", f"{site.url}/"),
            (f"{site.host}/index.html#2", f"{site.url}/index.html"),
        ]


def test_charset_of_the_header_is_kept_and_encodes_queries(serve, fetch, dest):
    body = '<a class=product href="/p?q=чай">Чай</a>'.encode("cp1251")
    site = serve({"*": Answer(body, headers={"Content-Type": "text/html; charset=Windows-1251"})})
    for _ in range(2):
        fetch(job_for(site, "/"))
    assert site.hits == {"/": 1, "/p?q=%F7%E0%E9": 1}
    assert all("Чай" in page.text for page in saved_pages(dest))


def test_selectors_that_match_nothing_are_pointed_out(serve, fetch):
    report = fetch(job_for(serve(shop_routes()), next="a.more", follow="a.item"))
    assert [note.split()[0] for note in report.notes] == ["`follow`", "`next`"]


BUSY = "<h1>Too busy</h1><p>Try again soon."
WAYS = [
    {},
    {"follow": None},
    {"next": None, "template": "?page={page}"},
    {"next": None, "template": "?page={page}", "pages": 4},
]


@pytest.mark.parametrize("keys", WAYS)
def test_an_error_page_with_status_200_is_asked_for_again(serve, fetch, dest, keys):
    routes = shop_routes(4)
    site = serve(routes | {"/list?page=2": in_turn(BUSY, routes["/list?page=2"])})
    report = fetch(job_for(site, **keys))
    assert (report.listings[0].pages, report.exit_status, report.retries) == (4, 0, 1)
    assert not any(b"busy" in page.body for page in saved_pages(dest))


@pytest.mark.parametrize("keys", WAYS)
def test_an_error_page_that_stays_is_named_and_left_to_the_next_run(serve, fetch, dest, keys):
    routes = shop_routes(4)
    site = serve(routes | {"/list?page=3": BUSY})
    report = fetch(job_for(site, **keys))
    assert f"{site.url}/list?page=3" in " ".join([*report.failures, *report.notes])
    assert ("/list?page=3" in saved_paths(dest)) == ("follow" in keys)
    site.routes = routes
    report = fetch(job_for(site, **keys))
    assert (report.listings[0].pages, report.exit_status, report.notes) == (4, 0, [])


def test_an_error_in_the_sites_own_template_is_asked_for_again_though_saved(serve, fetch, dest):
    routes = shop_routes(4)
    site = serve(routes | {"/list?page=3": listing([], extra="Too busy")})
    assert "/list?page=3, which has no items" in fetch(job_for(site)).notes[0]
    site.routes = routes
    assert fetch(job_for(site)).listings[0].pages == 4
    assert saved_paths(dest) == sorted(routes)
