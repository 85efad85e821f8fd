"""The items preset."""

import random
from datetime import date
from decimal import Decimal

import pytest

import pipeline
from pipeline import Page, Spec, SpecError
from pipeline.extraction.rows import Extractor
from support import extract, stored_rows, write_files

WOODS = ["Oak", "Ash", "Elm", "Yew", "Birch", "Cedar", "Maple", "Larch"]
MENU = "<nav><ul>" + "".join(f"<li><a href=/c/{w}>All in {w}</a>" for w in WOODS) + "</ul></nav>"


def site(main):
    return (
        f"<html lang=en-GB><meta charset=utf-8><title>Workshop</title>{MENU}<main>{main}</main>"
        "<footer><a href=/terms>Terms</a> <a href=/privacy>Privacy</a></footer>"
    )


def card(n, price=None, link=True):
    name = f"{WOODS[n % 8]} chair no. {n}"
    return (
        f"<li class=tile><img src='data:,' data-src=/i/{n}.jpg alt=''>"
        f"<h3>{f'<a href=/p/{n}>{name}</a>' if link else name}</h3>"
        f"<div class=price>{f'£{n + 10}.50' if price is None else price}</div>"
        f"<span class=stock>{n} left</span><a class=title href=/cart?{n}>Put this in a basket</a>"
    )


def shop(*grids):
    return site(
        "<h1>Chairs</h1>" + "".join(f"<section><ul class=grid>{g}</ul></section>" for g in grids)
    )


def said(n):
    return (
        f"I tried {WOODS[n].lower()} for my bench last winter, and I think you should oil it "
        f"{n + 2} times before you use it. Has anyone else had the same trouble with theirs?"
    )


def post(n, replies="", quoted=""):
    return (
        f"<div class=post id=p{n}><div class=head><a class=username href=/u/{n}>turner{n}</a> "
        f"<time datetime=2024-03-0{n + 1}T10:00Z>long ago</time></div>"
        f"<div class=words>{quoted}<p>{said(n)}</p></div>"
        f"<div class=tools><a href=/reply>Reply</a> <a href=/quote>Quote</a></div>{replies}</div>"
    )


def rows_of(html, **fields):
    spec = Spec(preset="items", fields=fields)
    found = Extractor(spec)(Page(html.encode(), "a.html", "https://a.example/list"))
    assert not found.flaws
    return [dict(zip(spec.fields, row, strict=False)) for row in found.rows]


@pytest.mark.slow
def test_a_run_gives_each_item_a_row_and_skips_an_article(tmp_path):
    article = site("<h1>Oil</h1><article>" + "".join(f"<p>{said(n)}" for n in range(8)))
    write_files(
        tmp_path / "in", {"shop.html": shop("".join(map(card, range(6)))), "a.html": article}
    )
    spec = {"preset": "items", "base_url": "https://a.example/"}
    pipeline.run(tmp_path / "in", tmp_path / "out", spec)
    rows = stored_rows(tmp_path / "out")
    assert [row["_path"] for row in rows] == ["shop.html"] * 6
    assert [rows[1][name] for name in ("title", "url", "price", "currency", "image")] == [
        "Ash chair no. 1",
        "https://a.example/p/1",
        Decimal("11.50"),
        "GBP",
        "https://a.example/i/1.jpg",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_values_stay_aligned_where_an_item_lacks_one(seed):
    unpriced = random.Random(seed).sample(range(12), 3)
    rows = rows_of(shop("".join(card(n, "" if n in unpriced else None) for n in range(12))))
    assert [(row["url"], row["price"]) for row in rows] == [
        (f"https://a.example/p/{n}", None if n in unpriced else n + 10.5) for n in range(12)
    ]


def test_an_item_without_a_link_keeps_its_row():
    cards = [card(n, link=n != 2) for n in range(6)]
    cards[2] = cards[2].partition("<a class")[0]
    rows = rows_of(shop("".join(cards)))
    assert (len(rows), rows[2]["title"], rows[2]["url"]) == (6, "Elm chair no. 2", None)


@pytest.mark.parametrize(
    "price",
    [
        "<del>£30.00</del> <ins>£19.99</ins>",
        "<span class=old-price>£30.00</span><span>£19.99</span>",
        "<span>Save £10.01</span> <span>£19.99</span>",
        "<span>£19.99</span> <span>33% savings</span> <span>Value £30.00</span>",
        "<span>£19<sup>99</sup></span>",
        "£19.99 - £30.00",
    ],
)
def test_the_price_is_what_the_item_costs_now(price):
    rows = rows_of(shop(card(0, price) + "".join(map(card, range(1, 6)))))
    assert rows[0]["price"] == Decimal("19.99")


@pytest.mark.slow
def test_a_long_list_in_sections_is_whole():
    rows = rows_of(shop("".join(map(card, range(230))), "".join(map(card, range(230, 240)))))
    assert [row["url"] for row in rows] == [f"https://a.example/p/{n}" for n in range(240)]


@pytest.mark.parametrize("selector", [".stock", ".//span[@class='stock']"])
def test_an_added_field_searches_its_item(selector):
    heading = {"css": "h1", "page": True}
    rows = rows_of(shop("".join(map(card, range(6)))), stock=selector, heading=heading)
    assert [(row["stock"], row["heading"], row["price"]) for row in rows] == [
        (f"{n} left", "Chairs", n + 10.5) for n in range(6)
    ]


@pytest.mark.parametrize(
    "thread",
    [
        "".join(map(post, range(5))),
        post(0, post(1, post(2)) + post(3)) + post(4),
        post(0).replace("class=post", "class=topic").replace("class=words", "class=opening")
        + f"<section>{''.join(map(post, range(1, 5)))}</section>",
    ],
    ids=["flat", "nested", "first post apart"],
)
def test_each_post_of_a_thread_is_a_row(thread):
    rows = rows_of(site(f"<h1>Which oil?</h1>{thread}"))
    assert [(row["text"], row["author"], row["published"]) for row in rows] == [
        (said(n), f"turner{n}", date(2024, 3, n + 1)) for n in range(5)
    ]
    assert rows[3]["url"] == "https://a.example/list#p3"


def test_the_sections_of_a_long_first_post_are_not_posts():
    sections = "".join(f"<div class=step><p>Step {n}. {said(n)}</p></div>" for n in range(3, 8))
    thread = post(0, quoted=sections) + post(1) + post(2)
    rows = rows_of(site(f"<h1>Which oil?</h1>{thread}"))
    assert [row["author"] for row in rows] == ["turner0", "turner1", "turner2"]
    assert rows[0]["text"].count("Step") == 5


def test_a_forums_list_of_topics_has_a_row_for_each():
    topics = "".join(
        f"<tr class=topic><td><a class=title href=/t/{n}>Which oil is the best for {wood}?</a>"
        f"<td><a class=username href=/u/{n}>turner{n}</a><td>{n} replies<td>{n + 1} May 2024"
        for n, wood in enumerate(WOODS)
    )
    rows = rows_of(site(f"<h1>Forum: finishes</h1><table class=topics>{topics}</table>"))
    assert [(row["title"], row["author"], row["published"].day) for row in rows] == [
        (f"Which oil is the best for {wood}?", f"turner{n}", n + 1) for n, wood in enumerate(WOODS)
    ]


LINKED_PROSE = "".join(f"<p>{said(n)} <a href=/w/{n}>More on {WOODS[n]}</a>" for n in range(8))
TEASERS = "".join(
    f"<div class=teaser><img src={n}.jpg><h3><a href=/n/{n}>On {WOODS[n]}</a></h3>{said(n)}</div>"
    for n in range(6)
)
PICKS = "".join(
    f"<div><h2><a href=/p/{n}>{WOODS[n]}</a></h2><p>£{n}9.00{f'<p>{said(n)}' * 3}</div>"
    for n in range(5)
)
POSTS = "".join(
    f"<article><h2><a href=/n/{n}>On {WOODS[n]}</a></h2>"
    f"{''.join(f'<p>{said(k)}' for k in range(4))}</article>"
    for n in range(5)
)
OFFER = "<h1>Oak chair</h1><p class=price>£49.00<p>SKU: A-100<p><button>Add to cart</button>"


@pytest.mark.parametrize(
    "html",
    [
        "",
        "<frameset></frameset>",
        site(""),
        "<div>" * 1100 + "x",
        site(f"<h1>Oil</h1><article>{LINKED_PROSE}"),
        site(f"<article><h1>Oil</h1><p>{said(6)}<p>{said(7)}</article><div>{TEASERS}</div>"),
        site(f"<h1>The best chairs</h1>{PICKS}"),
        site(f"{OFFER}<h2>You may like</h2><ul>{''.join(map(card, range(6)))}</ul>"),
    ],
    ids=["empty", "frames", "menus", "deep", "article", "teasers below", "review", "product"],
)
def test_a_page_with_no_list_has_no_rows(html):
    assert rows_of(html) == []


def test_teasers_with_no_article_above_them_are_a_list():
    assert len(rows_of(site(f"<h1>News</h1>{TEASERS}"))) == 6


def test_two_prices_in_euros_are_not_one_with_cents():
    price = "<p><b>25</b><i>€</i></p><p><b>29</b><i>€</i></p>"
    assert rows_of(shop(card(0, price) + "".join(map(card, range(1, 6)))))[0]["price"] == 25


@pytest.mark.parametrize(
    "odd",
    [
        "<select><button><selectedcontent></selectedcontent></button><option><b>A-Z</b></select>",
        "<p><b>Note</p><textarea>a</textarea></b>",
        "<table><tr><td><select><table><tr><td>1</table></select></table>",
    ],
)
def test_an_added_field_reads_its_own_item_where_the_parsers_trees_differ(odd):
    html = shop("".join(map(card, range(6)))).replace("<section>", f"{odd}<section>")
    spec = {"preset": "items", "fields": {"stock": ".//span"}}
    rows = extract(html, spec)
    assert [(row["title"][-1], row["stock"]) for row in rows] == [
        (n, f"{n} left") for n in "012345"
    ]


def test_a_field_of_an_item_needs_the_preset():
    with pytest.raises(SpecError, match="preset: items"):
        Extractor(Spec(fields={"name": {"items": "title"}}))


@pytest.mark.parametrize(
    "byline",
    [
        "<div class=author><b><i><a href=/{0}>turner{0}</a></i></b> <a href=/s>Find</a></div>",
        "<div itemprop=author><a href=/{0}>turner{0}</a></div><a class=username>commenter</a>",
    ],
)
def test_the_author_is_the_first_link_of_a_byline_at_any_depth(byline):
    plain = "<a class=username href=/u/{0}>turner{0}</a>"
    posts = "".join(post(n).replace(plain.format(n), byline.format(n)) for n in range(5))
    rows = rows_of(site(f"<h1>Which oil?</h1>{posts}"))
    assert [row["author"] for row in rows] == [f"turner{n}" for n in range(5)]


def test_an_article_whose_headings_are_links_has_no_rows():
    sections = POSTS.replace("article>", "section>")
    assert rows_of(site(f"<article><h1>Makers</h1>{sections}</article>")) == []


def test_a_blogs_index_has_a_row_for_each_whole_post():
    assert [row["title"] for row in rows_of(site(POSTS))] == [f"On {wood}" for wood in WOODS[:5]]
