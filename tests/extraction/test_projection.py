import json
import random
import subprocess
import sys
import time
from contextlib import suppress

import pytest

import projecting
from messy import messy_html
from pipeline import Spec
from pipeline.errors import SpecError
from pipeline.extraction.projection import projector
from pipeline.extraction.rows import Extractor
from projecting import CSS, RICH, RICH_ROWS, XPATH, Comparison, damaged_html, random_spec
from support import REAL_DATA, ROOT, needs_real_data, real_pages

pytest.importorskip("numba")
FILLER = "<div class=filler><p>Never <b>read</b>.</div>"


def short(html, fields, **keys):
    return Comparison(Spec(fields, **keys)).check(html.encode()).decode()


def test_an_anchor_is_kept_whole_inside_its_ancestors():
    html = f"<!doctype html><body>{FILLER}<ul id=u><li>{FILLER}<li><h1>A <i>b</i></h1></ul>{FILLER}"
    assert short(html, {"a": "li + li h1"}).count("filler") == 1
    assert (
        short(html, {"a": "#u > li h1"}) == "<!doctype html><body><ul id=u><li><h1>A <i>b</i></h1>"
    )


@pytest.mark.parametrize("selector", CSS + XPATH)
def test_everyday_selectors_leave_out_what_they_cannot_see(selector):
    html = "<!doctype html><body><q>unseen</q><div><ul><li class=a><b>w1</b><li id=x></ul></div>"
    assert "unseen" not in short(html, {"a": {"selector": selector, "many": True}})


@pytest.mark.parametrize(
    "field",
    [
        "*", "body", ":first-child ~ *", "p:lang(en)", "input:checked", "//p/ancestor::div",
        "//h1/following::p", "//p[. = //h1]", "id('x')", "/html/body", "string(.)",
        "//comment()", "/descendant::p[2]", "li:nth-child(2 of :first-child b)",
        {"function": len},
    ],
)  # fmt: skip
def test_a_field_that_may_look_anywhere_has_the_page_parsed_whole(field):
    assert Extractor(Spec({"a": "h1", "b": field})).project.anchors is None


@pytest.mark.parametrize(
    ("selector", "html"),
    [
        (".a", "<body><p class=a>early</p>text<body class=a>"),
        ("[id=x].a", "<body id=x>text<p>more<body class=a>"),
        ("h1", "<h1></h1><frameset>"),
        ("h1", "<p>text</p><h1></h1><frameset>"),
        (".a", "<body><table><tr><td class=a>second</td></tr><p class=a>first</table>"),
        ("div > h1", "<body><b><div><h1>moved</h1></b></div>"),
        (".a", "<body><p class=&#97;>spelt</p><p class=a>plain</p>"),
        (".a", "<!doctype html><body><p class=A>upper</p><p class=a>lower</p>"),
        (".a", "<body><p class=A>quirks</p><p class=a>lower</p>"),
        (".a", "<body><p class=b class=a>twice</p><p class=a>once</p>"),
        ("h1", "<body><template><h1>inert</h1></template><h1>live</h1>"),
        ("//title", "<body><svg><title>icon</title></svg><title>page</title>"),
        ("h1", "<body><script><!--<script></script><h1>code</h1>--></script><h1>real</h1>"),
        ("li > li h1", "<body><li><p><noscript><li><h1>nested</h1>"),
        ("b h1", "<body><p><b>open</p><h1>reopened</h1>"),
        ("p", "<body><div></p></div><p>second</p>"),
        ("td", "<body><template><div></div><tr><td>ignored</template><table><td>cell"),
        ("a::attr(href)", "<body><a name=top></a><a href=/1></a>"),
        ("//*[has-class('a')]", "<body><p class='a\fb'>feed</p><p class=a>space</p>"),
        ("//label//h1", "<body><span><label><command></span><h1>inside</h1>"),
        ("//h1", f"<body><h1>far from the depth limit<!-- note --></h1>{'<div>' * 600}"),
    ],
)
def test_markup_that_reaches_back_or_disguises_a_match(selector, html):
    for many in (False, True):
        short(f"{html}{FILLER}", {"a": {"selector": selector, "many": many, "type": "html"}})


@pytest.mark.parametrize(
    "field", [r'[name="a\\41"]::attr(content)', r"[name=a\5c 41]::attr(content)", {"meta": r"a\41"}]
)
def test_an_escaped_backslash_is_not_the_start_of_an_escape(field):
    body, comparison = rb"<meta name=a\41 content=found>", Comparison(Spec({"a": field}))
    if comparison.project:
        comparison.check(body)
    assert comparison.extract(projecting.Page(body, "a.html")).rows[0][0] == "found"


def test_a_term_in_a_union_keeps_its_definition():
    html = f"<body>{FILLER}<dl><dt>Weight<dd>2 kg</dl>"
    assert "2 kg" in short(html, {"a": {"pairs": "//dt | //li"}})


def test_values_keep_what_they_need_of_the_page():
    html = f"""<html lang=de><head><base href=/b/><link rel=canonical href=https://a.example/>
        <meta property=og:title content=T><script type=application/ld+json>
        {{"@type": "Product", "sku": "7"}}</script></head><body>{FILLER}<p class=n>1.234</p>
        <div itemscope itemtype=https://schema.org/Product itemref=far></div>
        <p><img data-src=lazy.png><img src=b.png><div id=far><b itemprop=name>Lamp</b></div>"""
    fields = {
        "n": {"css": ".n", "type": "int"},
        "image": {"css": "img::attr(src)", "type": "url"},
        "title": {"meta": "og:title"},
        "sku": {"jsonld": "Product.sku"},
        "name": {"microdata": "Product.name"},
    }
    comparison = Comparison(Spec(fields))
    assert b"filler" not in comparison.check(html.encode())
    row = comparison.extract(projecting.Page(html.encode(), "a.html")).rows[0]
    assert row[:5] == [1234, "https://a.example/b/lazy.png", "T", "7", "Lamp"]


def compare(bodies, specs):
    comparisons = [each for each in map(Comparison, specs) if each.project]
    return sum(len(each.check(body)) < len(body) for body in bodies for each in comparisons)


@pytest.mark.parametrize("seed", range(10))
def test_damaged_markup_gives_the_values_of_the_full_parse(seed):
    chance = random.Random(seed)
    pages = [*(damaged_html(chance) for _ in range(70)), *(messy_html(chance) for _ in range(10))]
    assert compare(map(str.encode, pages), [random_spec(chance) for _ in range(15)]) > 200


@pytest.mark.parametrize("field", RICH, ids=str)
def test_each_kind_of_field_keeps_what_it_reads(field):
    chance, specs = random.Random(0), []
    for rows in (None, *RICH_ROWS):
        with suppress(SpecError):  # Not every field suits every kind of row.
            specs.append(Extractor(Spec({"a": field}, rows=rows)).spec)
    tags = ["div", "p", "a", "b", "table", "table", "dl", "ul", "img", "script", "base", "meta"]
    pages = [f"<div><div><div><div>{damaged_html(chance, tags)}".encode() for _ in range(25)]
    assert compare(pages, specs) > 10


def one_spec_each(selectors):
    return [Spec({"a": {"selector": each, "type": "html", "many": True}}) for each in selectors]


@pytest.mark.slow
@needs_real_data
def test_the_standards_own_cases_give_the_values_of_the_full_parse():
    cases = json.loads((REAL_DATA / "tree-construction.json").read_bytes())
    bodies = [f"{FILLER * n}{case}{FILLER * n}".encode() for case in cases for n in (0, 1)]
    selectors = ["a", "b", "p", "td", "title", "svg", "option", "div p", "li + li", "//i", "[id]"]
    assert compare(bodies, one_spec_each(selectors)) > 5000


@pytest.mark.slow
@needs_real_data
def test_real_pages_give_the_values_of_the_full_parse():
    selectors = ["h1", "[class*=price]", "li + li a::attr(href)", "//div[@id]/p[1]"]
    assert compare((page.body for page in real_pages()), one_spec_each(selectors)) > 500


@pytest.mark.slow
def test_the_scan_stays_inside_its_buffers():
    fuzzer = [sys.executable, ROOT / "tests" / "kit" / "fuzz_projection.py", "3"]
    result = subprocess.run(fuzzer, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout.split()[0]) > 100


def test_projection_starts_after_enough_pages_and_says_whether_it_followed_them(monkeypatch):
    projecting.compiled_scan()
    monkeypatch.setattr(projector, "_BYTES_BEFORE_LOADING", 10_000)
    project, page = Extractor(Spec({"a": "h1"})).project, f"<h1>é</h1>{FILLER * 100}"
    assert [project(page) for _ in range(4)] == [*[(page, False)] * 3, ("<body><h1>é</h1>", True)]
    assert project(f"{FILLER}<plaintext><h1>") == ("<body><plaintext><h1>", False)


@pytest.mark.parametrize(
    "markup",
    [
        "<div><a href=/1>a</div></a>", "<b><i>a</b></i>", "<a href=/1><div>a</a></div>",
        "<a href=/1><div><a href=/2>a</a></div>", "<table><tr><td><font>a<p><b>c<p>d</table>",
        "<table><form><tr><td>a</td><input></tr></form></table>", "<div><form>a</div><form>",
        "<form><div>a</form></div>", "<form><table><tr><td></form></table>", "a</br>",
        "<p><table><tr><td>a</table>", "<font><table><tr><td><font><font><font>a</table></font>",
    ],
)  # fmt: skip
def test_the_scan_goes_on_after_misnested_markup(markup):
    html = f"<title>t</title></link><body>{markup}{FILLER}<h1>Lamp</h1><img src=a.png>{FILLER}"
    found = short(html, {"a": "h1", "b": {"css": "img::attr(src)", "many": True}})
    assert "filler" not in found
    assert found.endswith("<h1>Lamp</h1><img src=a.png>")


def test_tags_are_skipped_only_for_selectors_that_ask_for_no_ancestors():
    html = f"<body><div id=x>{FILLER}<b><p class=cost>9 <a href=/1>€</a></p></b>{FILLER}</div>"
    assert short(html, {"a": ".cost"}) == "<body><p class=cost>9 <a href=/1>€</a></p>"
    assert short(html, {"a": "//a/@href"}, require="#x") == "<body><div id=x></div><a href=/1></a>"
    assert "<div id=x><b>" in short(html, {"a": "b .cost"})


@pytest.mark.parametrize(
    "markup",
    [
        "<a title='> <b class=cost>1</b>'><b class=cost>2</b>",
        '<a title="=" id=\'">\'><b class=cost>2</b>',
        "<b class=c&#111;st>2</b>",
        "<p><span class=cost>2<div>1</div></span>",
        "<ul><li><div class=cost>2<li>1</li></div>",
        "<a href=/1><span class=cost>2<a>1</a></span>",
        "<form><form class=cost>1</form><b class=cost>2</b>",
        "<table><tr><td><b class=cost>1</b></td><b class=cost>2</b></table>",
        "<table><tr><td><div><b class=cost>2<td>1</b></table>",
        "<p><s hidden>x</p><div class=cost>2</div>",
        "<p><s hidden>x</p><textarea class=cost>2</textarea>",
        "<table><tr><td><b class=cost>1</b><thead><tr><td></thead><b class=cost>2</b></table>",
        "<style>.x .y {display: none}</style><p class=x><b class=cost>2</td><i class=y>1</i></b>",
    ],
)
@pytest.mark.parametrize("kind", ["str", "int"])
def test_skipped_tags_neither_fake_a_match_nor_change_one(markup, kind):
    assert "2" in short(f"{FILLER * 3}{markup}{FILLER * 3}", {"a": {"css": ".cost", "type": kind}})


def test_going_back_over_quotes_takes_linear_time():
    html = "<body>" + " " * 100_000 + '"' + "='>" * 100_000 + "<b class=cost>2</b>"
    project, start = Comparison(Spec({"a": ".cost"})).project, time.process_time()
    assert project(html.encode()) == b"<body><b class=cost>2</b>"
    assert time.process_time() - start < 1


@pytest.mark.parametrize("many", [True, False])
@pytest.mark.parametrize("later", ["<img src=b>", "<td><img src=b>"])
def test_images_keep_their_order_around_a_table_that_is_skipped(many, later):
    html = f"{FILLER}<table><tr><td><img src=a>{FILLER}</td><td><h1>x</h1></td>{later}</table>"
    fields = {"a": {"css": "img::attr(src)", "many": many}}
    assert "src=a" in short(html, fields)
    assert "src=a" in short(html, fields | {"b": "h1"})


def test_a_list_of_images_keeps_their_ancestors_only_for_a_selector_that_asks():
    html = f"{FILLER}<div id=x><img src=a></div><table><tr><td><img src=b></td><img src=c></table>"
    assert "div" not in short(html, {"a": {"css": "img::attr(src)", "many": True}})
    assert "<div id=x>" in short(html, {"a": {"css": "div > img::attr(src)", "many": True}})


@pytest.mark.parametrize(
    "selector",
    [
        "clippath",
        "clipPath",
        "[viewbox]",
        "svg::attr(viewbox)",
        "a:link",
        "a:LINK",
        r"svg[xml\:lang]",
    ],
)
def test_a_short_page_answers_as_the_whole_whichever_parser_reads_it(selector):
    html = f"{FILLER}<p><a data-long='so that its tag is trimmed' href=/1>a</a>"
    html += "<svg viewBox=1 xml:lang=de>b<clipPath>c"
    comparison = Comparison(Spec({"a": selector, "b": "p"}))
    comparison.check(html.encode())
    assert comparison.extract(projecting.Page(html.encode(), "a.html")).rows[0][0]


def test_a_prefixed_attribute_matches_alike_whether_or_not_the_page_is_shortened():
    short(f"{FILLER}<svg><a xlink:TITLE=1>icon</a></svg><a title=2>link</a>", {"a": "a[title]"})


def test_markup_is_written_by_one_parser_whether_or_not_the_page_is_shortened():
    short(f"{FILLER}<pre>\n\na<?php b ?></pre>", {"a": {"css": "pre", "type": "html"}})


def test_tables_pairs_and_records_give_the_values_of_the_full_parse():
    cells = {"a": {"column": 1}, "b": {"column": 2, "css": "+ td"}, "c": {"pairs": ":scope"}}
    records = {"rows": "b", "fields": {"next": "+ *", "p": {"pairs": ".a"}}}
    specs = [
        *(Spec({"v": {"pairs": each}}) for each in ("table", "dl, ul", "dt", ".a", "tr", "//li")),
        *(Spec(cells, rows=each) for each in ({"table": "table"}, {"table": ".a"}, "tr", ".a")),
        Spec({"v": {"pairs": ":scope"}}, rows="dt"),
        Spec({"v": records}),
        Spec({"v": records}, rows="li"),
        Spec({"v": {"css": "script", "json": "a"}}),
    ]
    chance = random.Random(0)
    assert compare([damaged_html(chance).encode() for _ in range(400)], specs) > 2000


@pytest.mark.parametrize("later", ["<a id=x>oak</a>", "</a>oak"])
def test_a_dialog_outlasts_a_link_that_closed_with_its_paragraph(later):
    body = f"<body><i>x</i><p><a href=/><dialog class=a>{later} table</dialog><p>End".encode()
    Comparison(Spec({"text": ":scope"}, rows=".a")).check(body)


def test_a_link_that_closed_with_its_object_takes_no_later_element_along():
    body = b"<body><object><a href=/></object><span class=a><a href=/2>oak</a> table</span><p>End"
    Comparison(Spec({"text": ".a"})).check(body)


def test_a_listed_image_keeps_only_the_attributes_that_selectors_name():
    html = "<body><img width=9 SRC='a b' class=logo src=second data-é=c><p>after"
    fields = {"all": {"css": "img::attr(src)", "many": True}, "logo": "img.logo::attr(src)"}
    assert short(html, fields) == "<body><img SRC='a b' class=logo src=second>"
    assert "data-é=c" in short(html, fields | {"odd": "img::attr(data-é)"})


def test_a_row_keeps_only_the_attributes_that_its_spec_can_read():
    long = "data-tracking='of no use to any field'"
    html = f"<body><li {long} class=a><a {long} href=/1><span {long} hidden>9</span>7</a>"
    assert "tracking" not in short(html, {"link": "a::attr(href)"}, rows="li.a")
    assert "<span hidden>" in short(html, {"n": {"css": "a", "type": "int"}}, rows="li")
    assert short(html, {"all": {"css": "a", "type": "html"}}, rows="li").count("tracking") == 3
