import json
import random
from contextlib import suppress

import pytest
from ada_url import join_url

from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor
from pipeline.values import urls
from typed import is_problem, outcome

LINK = {"css": "a::attr(href)", "type": "url"}


@pytest.mark.parametrize(
    ("head", "href", "url"),
    [
        ("", "b.html", "https://shop.example/a/b.html"),
        ("", "../i/x y.jpg?q=ü#top", "https://shop.example/i/x%20y.jpg?q=%C3%BC#top"),
        ("", "//CDN.example", "https://cdn.example/"),
        ("", "?page=2", "https://shop.example/a/p.html?page=2"),
        ("", "https://o.example/a/../b", "https://o.example/b"),
        ("", "x//y/../z", "https://shop.example/a/x//z"),
        ("", "https:b", "https://shop.example/a/b"),
        ("", "HTTP://Bücher.example:80", "http://xn--bcher-kva.example/"),
        ("<base href='http://[x'>", "b", "https://shop.example/a/b"),
        ("", "mailto:a@shop.example", "mailto:a@shop.example"),
        ("", "logo@2x.png", "https://shop.example/a/logo@2x.png"),
        ("<base href=/en/>", "b.html", "https://shop.example/en/b.html"),
        ("<base href=https://o.example/x/>", "/b", "https://o.example/b"),
        # As wget --convert-links leaves them.
        (
            "<base href=''>",
            "item.php%3Fid=7&amp;l=en.html",
            "https://shop.example/a/item.php?id=7&l=en",
        ),
        ("", "item.php@id=7", "https://shop.example/a/item.php?id=7"),
        ("", "../../cdn.example/i/x.jpg", "https://cdn.example/i/x.jpg"),
    ],
)
def test_a_link_is_resolved_against_the_page(head, href, url):
    page = f'<meta charset=utf-8>{head}<a href="{href}">'
    assert outcome(page, LINK, "https://shop.example/a/p.html", "shop.example/a/p.html") == url


@pytest.mark.parametrize("require", [None, "//a"], ids=["lexbor", "turbohtml"])
def test_an_element_as_a_url_gives_its_link_and_not_its_text(require):
    page = "<a href=/x>More</a><img src=i.png><p>https://o.example/"
    field = {"css": "a, img, p", "type": "url", "many": True}
    links = outcome(page, field, "https://a.example/", require=require)
    assert links == ["https://a.example/x", "https://a.example/i.png", "https://o.example/"]
    joined = {"css": "'/find/' || a", "type": "url"}
    assert outcome(page, joined, "https://a.example/") == "https://a.example/find/More"


@pytest.mark.parametrize("selector", ["a", "a::attr(href)", "//a/@href", "img", "img::attr(src)"])
def test_white_space_inside_a_link_is_read_as_a_browser_reads_it(selector):
    link = " /a  b\n\tc\xa0d "
    page = f'<meta charset=utf-8><a href="{link}"></a><img data-src="{link}" src="">'
    found = outcome(page, {"selector": selector, "type": "url"}, "https://a.example/")
    assert found == "https://a.example/a%20%20bc%C2%A0d"


def test_a_base_at_the_end_of_a_long_page_counts():
    extractor = Extractor(Spec({"link": LINK}))
    for number in range(60):
        base = "<BASE href=/en/>" * (number % 20 == 19)
        html = "<a href=b>x</a>" + f"<p>{number} filler</p>" * 5000 + base
        (row,) = extractor(Page(html.encode(), "p.html", "https://a.example/p")).rows
        assert row[0] == ("https://a.example/en/b" if base else "https://a.example/b")


def test_a_link_on_a_page_with_no_url():
    canonical = "<link rel=canonical href=https://shop.example/elsewhere/>"
    assert outcome(f"{canonical}<a href=/b>", LINK) == "https://shop.example/b"
    assert outcome(f"{canonical}<base href=//o.example><a href=/b>", LINK) == "https://o.example/b"
    assert is_problem(outcome(f"{canonical}<a href=b>", LINK), "base_url")
    assert is_problem(outcome("<a href=/b>", LINK), "base_url")
    assert is_problem(outcome("<a href='javascript:void(0)'>", LINK))
    assert is_problem(outcome("<a href='http://[x'>", LINK))


@pytest.mark.parametrize("selector", ["p", "//p"])
def test_html_is_the_elements_markup(selector):
    field = {"selector": selector, "type": "html"}
    assert outcome("<p class=a>x &amp;  <b>y", field) == '<p class="a">x &amp;  <b>y</b></p>'


def test_json_is_checked_and_keeps_its_values():
    field = {"css": "script", "type": "json"}
    page = '<script> {"a": "x  y", "n": 19.90, "big": 12345678901234567890123} </script>'
    assert outcome(page, field) == '{"a":"x  y","n":19.90,"big":12345678901234567890123}'
    assert outcome("<p>", {"function": lambda _: {"a": [1]}, "type": "json"}) == '{"a":[1]}'
    for text in ("var a = 1", "NaN", "[" * 100_000):
        assert is_problem(outcome(f"<script>{text}</script>", field), "not JSON")


def test_half_a_surrogate_pair_is_replaced():
    block = r'{"@type": "A", "b": "\ud83d\ude00 \\ud83d \ud83d"}'
    page = f"<script type=application/ld+json>{block}</script>"
    expected = "😀 \\ud83d \ufffd"
    assert outcome(page, {"jsonld": "A.b"}) == expected
    assert json.loads(outcome(page, {"css": "script", "type": "json"}))["b"] == expected
    assert outcome(page, {"css": "script", "function": lambda t: json.loads(t)["b"]}) == expected


def test_links_that_need_no_mending_are_joined_as_any_other():
    chance = random.Random(0)
    starts = [
        "",
        "",
        "./",
        "https://a.de/b/",
        "https://a.example",
        "http://b-1.c.de",
        "//d.de",
        "https://xn--a.de",
    ]
    starts += ["http://A.de", "http://1.2", "http://a.0x", "http://a.de:80", "http://a..de"]
    pieces = [*"////a_9.~,;:@=&+-?#%'\\ ^|", "..", "%2e", "%41"]

    def link():
        return chance.choice(starts) + "".join(chance.choices(pieces, k=chance.randint(0, 5)))

    def outcome(join, base, href):
        with suppress(ValueError):
            return join(base, href)

    for href in (link() for _ in range(20_000)):
        base = href if href.startswith("http") else link()
        assert outcome(urls._joined, base, href) == outcome(join_url, base, href), (base, href)
