import random
import re

import pytest

from messy import messy_html
from pipeline import Page
from support import extract

PAGE = """<!doctype html><title>Shop</title>
<h1>Red <b>oak</b><br>table&nbsp;</h1>
<div id=d>one<p>two</p>three<script>var x</script><style>p{}</style>\
<template><p>t</p></template></div>
<table><tr><td><h1>In a cell</h1><tr><td>Weight: 1.5 kg<td>heavy</table>
<ul><li data-zoom="a.jpg" class="x y">A<li>B <i>b</i> end<li data-zoom="c.jpg" hidden>
  <i>c</i> C</ul>
<svg viewBox="0 0 1 1"><title>Icon</title><a href="svg">s</a></svg><a href=" /x ">x</a>
<span class=blank> </span><!-- note -->
"""
FORCE_TURBO = {"other": "//title"}


@pytest.fixture(params=[{}, FORCE_TURBO], ids=["css-only", "mixed"])
def value(request):
    return lambda field: extract(PAGE, {"fields": {"v": field, **request.param}})[0]["v"]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("h1", "Red oak table"),
        ("#d", "one two three"),
        ("script", "var x"),
        ("template", "t"),
        ("template p", None),
        (".blank", None),
        ("h1::text", "Red"),
        ("li[hidden]::text", "C"),
        ("li:nth-child(2)::attr(data-zoom), li:nth-child(3)::attr(data-zoom)", "c.jpg"),
        ("body > a::attr(href)", "/x"),
        ("svg[viewBox]::attr(viewBox)", "0 0 1 1"),
        ('td:contains("Weight") + td', "heavy"),
        ("li:contains('B') i::text", "b"),
        (":is(ul) i", "b"),
        (":has(> li) :not(li)", "b"),
        (":not(p, h1, title) ~ span::attr(class)", "blank"),
        ("li > ::text", "b"),
        ("li[class!='x y']::TEXT", "B"),
        ("//li[has-class('y', 'x')]", "A"),
        ("//li[has-class('x', 'z')]", None),
        ("//title", "Shop"),
        ("//td/h1", "In a cell"),
        ("//TD/H1", "In a cell"),
        ("html/head/title", "Shop"),
        ('//td[contains(text(),"Weight")]', "Weight: 1.5 kg"),
        ("//li/@data-zoom", "a.jpg"),
        ("/html/body/table/tbody/tr[2]/td[2]", "heavy"),
        ("//li[3]/text()", "C"),
        ("//comment()", "note"),
        ("count(//li) * 2", "6"),
        ("count(//a) div 1", "1"),
        ("boolean(//h9)", "false"),
        ("number(//title)", None),
        ('//title || " # " || //td/h1', "Shop # In a cell"),
        ('title || " || " || li::attr(data-zoom)', "Shop || a.jpg"),
        ('//title || " # " || //h9', "Shop #"),
        ('//h8 || " # " || //h9', None),
    ],
)
def test_first_value(value, selector, expected):
    assert value(selector) == expected


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("li, .x, .y", ["A", "B b end", "c C"]),
        ("li::text", ["A", "B", "end", "C"]),
        ("ul ::text", ["A", "B", "b", "end", "c", "C"]),
        ("#d *::text", ["one", "two", "three"]),
        ("li::text, i::text", ["A", "B", "b", "end", "c", "C"]),
        ("li:contains('B') ::text", ["B", "b", "end"]),
        ("ul ::attr(data-zoom)", ["a.jpg", "c.jpg"]),
        ("i::text, li::attr(data-zoom)", ["a.jpg", "b", "c.jpg", "c"]),
        ("//title", ["Shop"]),
        ("h9", []),
    ],
)
def test_all_values(value, selector, expected):
    assert value({"selector": selector, "many": True}) == expected


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("h1", "Red oaktable\xa0"),
        ("#d", "onetwothreevar xp{}"),
        ("li::attr(hidden)", ""),
        ("body > a::attr(href)", " /x "),
        ("li[hidden]::text", "\n  "),
    ],
)
def test_raw_is_what_the_dom_holds(value, selector, expected):
    assert value({"selector": selector, "raw": True}) == expected


def test_regex_picks_from_the_first_match_that_it_fits(value):
    assert value({"css": "td", "regex": r"([\d.]+) kg", "type": "float"}) == 1.5
    assert value({"css": "td", "regex": r"\d", "many": True, "type": "int"}) == [1, 5]
    assert value({"css": "td", "regex": "absent"}) is None


def test_the_first_fallback_with_a_value_wins(value):
    assert value([".blank", "h9", "title", "h1"]) == "Shop"
    assert value([{"css": "title", "type": "int"}, "count(//li)"]) == 3


@pytest.mark.parametrize("extra", [{}, {"other": ".//b"}], ids=["css-only", "mixed"])
def test_fields_are_relative_to_their_row(extra):
    html = "<h2>Top</h2><div id=a><div class=in>1</div></div><div id=b><p><b>2</b></p></div>"
    fields = {
        "inner": "div",
        "id": "::attr(id)",
        "all": ":scope",
        "top": {"css": "h2", "page": True},
    }
    rows = extract(html, {"rows": "div[id]", "fields": fields | extra})
    assert [[row[name] for name in fields] for row in rows] == [
        ["1", "a", "1", "Top"],
        [None, "b", "2", "Top"],
    ]


def test_a_row_can_reach_its_children_and_its_neighbour():
    html = "<dl><dt><b>k</b><dd>v<dt><i><b>deep</b></i><dd>w</dl>"
    rows = extract(html, {"rows": "dt", "fields": {"k": "> b", "v": "+ dd"}})
    assert rows == [{"k": "k", "v": "v"}, {"k": None, "v": "w"}]


@pytest.mark.parametrize(
    ("prefixed", "selector"),
    [
        ("xlink:href", "[href]"),
        ("xlink:title", "[title]"),
        ("xlink:title", r"[t\69 tle]"),
        ("xlink:role", ":is(a, b)[ ROLE ^= x ]"),
        ("xml:lang", "[lang|=x]"),
        ("xmlns:xlink", "[xlink]"),
    ],
)
@pytest.mark.parametrize("root", ["svg", "math"])
def test_an_attribute_with_a_prefix_is_not_the_one_without(root, prefixed, selector):
    name = prefixed.partition(":")[2]
    both = f'<a id="b" {prefixed}="y" {name}="x">both</a>'
    html = f"<p><{root}><a {prefixed}=x>icon</a>{both}</{root}><a {name}=x>link</a>"
    fields = {"all": {"css": selector, "many": True}, "first": {"css": selector, "type": "html"}}
    expected = [{"all": ["both", "link"], "first": both}]
    assert extract(html, {"fields": fields}) == expected
    assert extract(html, {"rows": "p", "fields": fields}) == expected


@pytest.mark.parametrize(
    ("selector", "expected"),
    [("tr:nth-child(odd) td", ["a", None, "c"]), (".top ~ tr > td", [None, "b", "c"])],
)
def test_a_field_may_ask_for_the_place_of_its_row(selector, expected):
    html = "<table><tr class=top><td>a<tr><td>b<tr><td>c"
    assert [
        row["v"] for row in extract(html, {"rows": "tr", "fields": {"v": selector}})
    ] == expected


def test_a_neighbour_is_found_in_a_long_list():
    html = "<dl>" + "<dt>key<dd>value" * 5000
    (row,) = extract(html, {"fields": {"v": {"css": "dt:contains(key) + dd", "many": True}}})
    assert row["v"] == ["value"] * 5000


@pytest.mark.parametrize("test", ["h9", "count(//h9)", "boolean(//h9)", "string(//h9)"])
def test_a_page_that_fails_require_is_skipped(test):
    assert extract(PAGE, {"require": test, "fields": {"v": "h1"}}) == []
    assert extract(PAGE, {"require": test.replace("h9", "h1"), "fields": {"v": "h1"}})


def test_text_survives_deep_nesting():
    assert extract("<div>" * 400 + "x", {"fields": {"v": "div"}}) == [{"v": "x"}]


def test_an_odd_tag_name_survives_deep_nesting():
    page = "<font>" * 600 + "<p>x<a<b hidden c='d'>y"
    fields = {"v": "p", "c": "[hidden]::attr(c)"}
    assert extract(page, {"rows": "body", "fields": fields}) == [{"v": "xy", "c": "d"}]


@pytest.mark.parametrize("extra", [{}, FORCE_TURBO], ids=["css-only", "mixed"])
@pytest.mark.parametrize(
    ("body", "encoding"),
    [
        ('<meta charset="windows-1251"><h1>Стол</h1>'.encode("cp1251"), None),
        ("<h1>Стол</h1>".encode("utf-16"), None),
        ("<h1>Стол</h1>".encode("utf-8-sig"), None),
        ('<meta charset="utf-8"><h1>Стол</h1>'.encode("koi8-r"), "koi8-r"),
        ('<meta charset="windows-1251"><h1>Стол</h1>'.encode(), "utf-8"),
    ],
)
def test_bytes_become_the_right_text(body, encoding, extra):
    spec = {"encoding": encoding, "fields": {"v": "body", **extra}}
    assert extract(Page(body, "a.html"), spec)[0]["v"] == "Стол"


@pytest.mark.parametrize("tag", ["div", "font"])
def test_xpath_reads_a_page_whose_tags_are_never_closed(tag):
    html = "".join(f"<{tag} class=r a><h2>n{n}</h2><svg><title>i</title></svg>" for n in range(600))
    rows = extract(html, {"rows": ".r", "fields": {"n": "./h2", "title": ".//title"}})
    assert rows == [{"n": f"n{n}", "title": None} for n in range(600)]


@pytest.mark.parametrize("extra", [{}, {"other": ".//b"}], ids=["css-only", "mixed"])
@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (".p .n:not(:empty)", ["5", "6"]),
        ('body B:contains("6")', [None, "6"]),
        (":scope.q", [None, "6"]),
        ({"css": "i", "type": "html"}, ["<i><template><p>x</p></template></i>", None]),
        (":scope", ["5", "6"]),
        (":scope, u", ["5", "6"]),
        (":is(body) b", ["5", "6"]),
    ],
)
def test_a_row_selector_means_the_same_in_every_spec(field, expected, extra):
    html = "<div class=p><b class=n>5</b><i><template><p>x</p></template></i></div>"
    html += "<div class='p q'><b class=n>6</b><iframe><b>no frames</b></iframe></div>"
    assert [
        row["v"] for row in extract(html, {"rows": ".p", "fields": {"v": field, **extra}})
    ] == expected


@pytest.mark.parametrize("rest", ["", "/@class", "//b[1]", "/*[2]/text()", "/..", " | //p", "[2]"])
@pytest.mark.parametrize("test", ['@id="x"', "contains(@class, 'b')", '@class="A"'])
def test_an_attribute_test_on_any_element_gives_what_plain_xpath_gives(test, rest):
    fields = {
        name: {"xpath": f"//*[{predicate}]{rest}", "many": True, "raw": True}
        for name, predicate in (("quick", test), ("plain", f"({test})"))
    }
    for seed in range(40):
        (row,) = extract(messy_html(random.Random(seed)), {"fields": fields})
        assert row["quick"] == row["plain"]


@pytest.mark.parametrize("other", [{}, FORCE_TURBO], ids=["css-only", "mixed"])
@pytest.mark.parametrize("ending", ["::text", ":not(:empty)::text", "::text, q::attr(a)"])
@pytest.mark.parametrize(
    ("selector", "name"),
    [
        (r".md\:w-1\/2", "md:w-1/2"),
        (r"#\31 23", "123"),
        (r"#\31 ", "1"),
        (r'[title="a\\"]', "a\\"),
        (r'[title="a\\41"]', r"a\41"),
        (r".a\5c b", r"a\b"),
        (r".a\00005Cb", r"a\b"),
        (r".a\+", "a+"),
        (r".a\*", "a*"),
        (r"#a\ ", "a "),
        (".--on", "--on"),
    ],
)
def test_an_escape_means_what_it_does_in_a_browser(selector, name, ending, other):
    page = f'<p id="{name}" class="{name}" title="{name}">own<b>inner</b><p class=ab title=aA>no'
    field = {"selector": selector + ending, "many": True}
    assert extract(page, {"fields": {"v": field, **other}})[0]["v"] == ["own"]


@pytest.mark.parametrize("rows", [None, "div"])
@pytest.mark.parametrize(
    ("selector", "ids"),
    [
        ("p:empty:not(.a, .b)", "1"),
        ("p:not(:empty, .b)", "2"),
        (":is(div p):EMPTY", "13"),
        (":nth-child(2 of :empty)", "3"),
        (".a:empty, [viewBox='0 ]']:not(a, b)", "39"),
        (":placeholder-shown", "47"),
        ("input:not(:placeholder-shown, .a)", "56"),
    ],
)
def test_any_css_goes_with_what_turbohtml_lacks(rows, selector, ids):
    html = (
        "<div><p id=1><!-- --></p><p id=2> </p><p id=3 class='A b'></p>"
        "<input id=4 placeholder=a value><input id=5 placeholder=a value=b>"
        "<input id=6 placeholder=a type=radio><textarea id=7 placeholder=a></textarea>"
        "<textarea id=8 placeholder=a> </textarea><svg id=9 viewBox='0 ]'></svg></div>"
    )
    found = {"css": selector, "type": "html", "many": True}
    (row,) = extract(html, {"rows": rows, "fields": {"found": found}})
    assert [re.search(r'id="(\d)', each)[1] for each in row["found"]] == list(ids)
    assert all("data-" not in each for each in row["found"])
