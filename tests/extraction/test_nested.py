"""Nested records, rows of data, paths into scripts, and fields for some pages."""

import json
import re
from decimal import Decimal

import pytest

import pipeline
from pipeline import Page, Spec, SpecError
from pipeline.extraction.rows import Extractor
from support import cli_json, extract, write_files

SHIRT = "<html lang=en><h1>Shirt</h1><li><b>S</b><li><b>M</b><i>$10</i><u>a</u><li><i>ask</i>"
OFFERS = {"rows": "li", "fields": {"size": "b", "price": {"css": "i", "type": "price"}}}


def flaws(markup, spec):
    found = Extractor(Spec.of(spec))(Page(markup.encode(), "page.html")).flaws
    return [(flaw.kind, flaw.field, flaw.raw) for flaw in found]


def value(markup, field):
    return extract(markup, {"fields": {"v": field}})[0]["v"]


def jsonld(*items):
    return f"<script type=application/ld+json>{json.dumps(items)}</script>"


@pytest.mark.parametrize("rows", ["li", "//li", {"css": "li"}, {"xpath": "//li"}, ["dd", "li"]])
def test_a_record_keeps_its_values_together(rows):
    assert value(SHIRT, OFFERS | {"rows": rows}) == [
        {"size": "S", "price": None},
        {"size": "M", "price": 10},
        {"size": None, "price": None},
    ]
    assert value("<p>", OFFERS | {"rows": rows}) == []


def test_records_nest_and_can_read_the_page():
    tags = {"rows": "u", "fields": {"tag": ":scope", "of": {"css": "h1", "page": True}}}
    found = value(SHIRT, {"rows": "li", "fields": {"tags": tags}})
    assert found == [{"tags": []}, {"tags": [{"tag": "a", "of": "Shirt"}]}, {"tags": []}]


def test_required_and_problems_work_inside_a_record():
    fields = OFFERS["fields"] | {"size": {"css": "b", "required": True}}
    spec = {"fields": {"offers": OFFERS | {"fields": fields}}}
    assert [each["size"] for each in extract(SHIRT, spec)[0]["offers"]] == ["S", "M"]
    assert flaws(SHIRT, spec) == [("value", "offers.price", "ask"), ("row", "offers.size", None)]


@pytest.mark.slow
def test_fill_rates_count_records_and_every_reader_gets_them(tmp_path):
    site = write_files(tmp_path / "site", {"a.html": SHIRT, "b.html": "<html><h1>Hat</h1>"})
    fields = OFFERS["fields"] | {"size": {"css": "b", "min_fill": 0.9}}
    spec = {"fields": {"name": "h1", "offers": OFFERS | {"fields": fields}}}
    write_files(tmp_path, {"spec.json": json.dumps(spec)})
    command = ("run", site, tmp_path / "out", "--spec", tmp_path / "spec.json", "--workers", 1)
    report = cli_json(*command, status=3)
    assert report["filled"] == {"name": 2, "offers": 1, "offers.size": 2, "offers.price": 1}
    assert (report["records"]["offers.size"], report["missed_fill"]) == (3, ["offers.size"])
    empty = cli_json("problems", tmp_path / "out", "--empty", "offers.size")
    assert [each["path"] for each in empty] == ["a.html"]
    dataset = pipeline.open_dataset(tmp_path / "out")
    assert dataset.report.fill_rate("offers.price") == 1 / 3
    assert pipeline.preview(site, spec).counts.filled == report["filled"]
    for frame in (dataset.to_pandas(), dataset.to_dask().compute(scheduler="sync")):
        price = frame.set_index("name")["offers"]["Shirt"][1]["price"]
        assert (price, type(price)) == (10, float)
    assert dataset.to_pandas(exact=True)["offers"][0][1]["price"] == Decimal(10)


def test_a_change_inside_a_record_changes_the_fingerprint():
    def fingerprint(**size):
        inner = {"rows": "li", "fields": {"size": size}}
        return Spec({"offers": inner}).fingerprint()

    assert fingerprint(css="b") == fingerprint(css="b", min_fill=0.5) != fingerprint(css="i")
    assert fingerprint(function=lambda row: 1) != fingerprint(function=lambda row: 2)


def test_python_code_can_supply_records():
    def sizes(page):
        return [{"size": text, "length": len(text)} for text in page.getall("b")]

    fields = {"size": "str", "length": int}
    right = [{"size": "S", "length": 1}, {"size": "M", "length": 1}]
    assert value(SHIRT, {"function": sizes, "fields": fields}) == right
    spec = {"parser": lambda page: {"v": sizes(page)}, "fields": {"v": {"fields": fields}}}
    assert extract(SHIRT, spec) == [{"v": right}]
    with pytest.raises(ValueError, match="gave 'length'; declare"):
        value(SHIRT, {"function": sizes, "fields": {"size": "str"}})


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("{rows: li}", 'spec.yaml:2: field "v" has rows, which needs fields'),
        ("{css: li, fields: {a: b}}", "has fields, which needs rows"),
        ("\n    rows: li\n    fields:\n      a: {css: b, type: prize}", ':5: field "v.a" has the'),
        ("\n    rows: li\n    fields:\n      a: #x", "spec.yaml:5: YAML reads #x"),
        ("\n    rows: li\n    fields:\n      a: b #x", "YAML reads #x as a comment"),
        ("{rows: li, fields: {a: //b}}", 'field "v.a" has `//b`, which searches the whole page'),
        ("{rows: li, type: int, fields: {a: b}}", "has type beside fields"),
        ("{rows: li, fields: {a: b, A: i}}", "has the name of another column"),
        ("[{rows: li, fields: {a: b}}, {rows: p, fields: {b: b}}]", "whose records differ"),
        ("[{rows: li, fields: {a: b}}, p]", "whose records differ"),
        ("{rows: {jsonld: Offer}, fields: {a: b}}", "its rows are data and not elements"),
        ("{rows: {tabel: t}, fields: {a: b}}", 'Did you mean "table"'),
        ("{rows: {table: t, json: a}, fields: {a: b}}", "has both table and json"),
        ("{json: a}", "has json, but nothing to look in"),
        ("{css: script, json: 'a.'}", "invalid JMESPath"),
        ("{css: script, json: 'lenght(a)'}", "no function lenght"),
        ("{rows: a, fields: {v: " * 25 + "b" + "}}" * 25, "is over 25 levels deep"),
        ("{column: A}", "needs the rows of a table"),
        ("{css: b, label: A}", "has label, which needs pairs"),
    ],
)
def test_a_wrong_structure_is_refused(tmp_path, field, message):
    write_files(tmp_path, {"spec.yaml": f"fields:\n  v: {field}\n"})
    with pytest.raises(SpecError, match=re.escape(message)):
        Extractor(Spec.load(tmp_path / "spec.yaml"))


def test_rows_of_jsonld_know_the_item_that_holds_them():
    markup = jsonld(
        {"@type": "Product", "name": "A", "offers": [{"price": "1.250"}, {"@id": "#o"}]},
        {"@type": "Product", "name": "B &amp; C", "offers": {"price": 3, "seller": {"name": "Z"}}},
        {"@id": "#o", "price": 2.5},
    )
    fields = {
        "name": {"jsonld": "Product.name"},
        "price": {"json": "price", "type": "price"},
        "seller": {"json": "seller"},
    }
    rows = extract(
        f"<html lang=de>{markup}", {"rows": {"jsonld": "Product.offers"}, "fields": fields}
    )
    assert [tuple(row.values()) for row in rows] == [
        ("A", Decimal("1.25"), None),
        ("A", Decimal("2.5"), None),
        ("B & C", 3, "Z"),
    ]
    # Beside the page's own product, a nested field does not take another's offers.
    assert len(value(markup, {"rows": {"jsonld": "Product.offers"}, "fields": fields})) == 2
    inner = {"offers": {"rows": {"json": "offers"}, "fields": {"price": fields["price"]}}}
    rows = extract(markup, {"rows": {"jsonld": "Product"}, "fields": inner})
    assert [len(row["offers"]) for row in rows] == [2, 1]


def test_rows_of_microdata():
    review = (
        "<div itemprop=review itemscope><p itemprop=author itemscope><b itemprop=name>{}</b></p>"
        "<p itemprop=rating itemscope><meta itemprop=value content={}></div>"
    )
    markup = f"<div itemscope itemtype=Product>{review.format('Al', 4.5)}{review.format('Bo', 3)}"
    fields = {
        "by": {"json": "author"},
        "stars": {"json": "rating.value", "type": "float"},
        "either": {"json": "nick || author.name"},
    }
    assert value(markup, {"rows": {"microdata": "Product.review"}, "fields": fields}) == [
        {"by": "Al", "stars": 4.5, "either": "Al"},
        {"by": "Bo", "stars": 3, "either": "Bo"},
    ]


SCRIPTS = """<script>function f() { return 1 }</script><script>var a = {x: 1};
window.s = {items: [{id: 12345678901234567890, p: 19.99, on: false, tags: ['a', 'b']},
{id: 2, p: 0.10, größe: 'L', '@type': 'T'}]};</script><p data-a='{"n": 1}'><p data-a='{"n": 2}'>"""


@pytest.mark.parametrize(
    ("keys", "right"),
    [
        ({"json": "items[0].id"}, "12345678901234567890"),
        ({"json": "items[0].on", "type": "bool"}, False),
        (
            {"json": "items[].p", "type": "decimal", "many": True},
            [Decimal("19.99"), Decimal("0.1")],
        ),
        ({"json": "items[?p == `19.99`].tags[]", "many": True}, ["a", "b"]),
        ({"json": "sum(items[].p)"}, "20.09"),
        ({"json": "min_by(items, &p).p"}, "0.10"),
        ({"json": "items[0].tags"}, "a"),
        ({"json": "items[0].tags", "type": "json"}, '["a","b"]'),
        ({"json": "sort_by(items, &p)[].p", "type": "json"}, "[0.10,19.99]"),
        ({"json": "items[1].größe"}, "L"),
        ({"json": "items[1].@type"}, "T"),
        ({"json": ["gone", "x"]}, "1"),
        ({"json": "x", "css": ["#gone", "script"]}, "1"),
        ({"json": "n", "css": "p::attr(data-a)", "many": True}, ["1", "2"]),
        ({"json": "gone"}, None),
    ],
)
def test_a_path_into_a_script(keys, right):
    spec = {"fields": {"v": {"css": "script"} | keys}}
    assert (extract(SCRIPTS, spec), flaws(SCRIPTS, spec)) == ([{"v": right}], [])


def test_rows_of_json():
    tags = {"rows": {"json": "tags"}, "fields": {"tag": {"json": "@"}}}
    fields = {"tags": tags, "keys": {"function": len, "type": "int"}, "page": "_path"}
    rows = extract(SCRIPTS, {"rows": {"css": "script", "json": "items"}, "fields": fields})
    assert rows == [
        {"tags": [{"tag": "a"}, {"tag": "b"}], "keys": 4, "page": "page.html"},
        {"tags": [], "keys": 4, "page": "page.html"},
    ]
    spec = {"rows": "p", "fields": {"n": {"css": ":scope::attr(data-a)", "json": "n"}}}
    assert extract(SCRIPTS, spec) == [{"n": "1"}, {"n": "2"}]


@pytest.mark.parametrize(
    ("script", "path"), [('{"a": [1', "a"), ('{"a": {"b": 1}}', "a"), ('{"a": 1}', "sum(a)")]
)
def test_json_that_does_not_fit_is_a_problem(script, path):
    spec = {"fields": {"v": {"css": "script", "json": path}}}
    for others in ("", SCRIPTS):
        found = flaws(f"{others}<script>{script}</script>", spec)
        assert [flaw[:2] for flaw in found] == [("value", "v")]


@pytest.mark.parametrize(
    ("path", "right"),
    [
        ("a.example/1.html", {"name": "b", "all": []}),
        ("crawl.warc.gz/a.example/1.html", {"name": "b", "all": []}),
        ("a.example/old/1.html", {"name": "i", "all": []}),
        ("b.example/1.html", {"name": "i", "all": ["b"]}),
    ],
)
def test_a_field_for_some_pages(path, right):
    fields = {
        "name": [{"css": "b", "include": "a.example/**", "exclude": "**/old"}, "i"],
        "all": {"css": "b", "many": True, "exclude": ["a.example"]},
    }
    assert extract(Page(b"<b>b</b><i>i</i>", path), {"fields": fields}) == [right]


def test_a_fallback_cannot_widen_the_pages_of_its_field():
    fallbacks = [{"css": "b", "include": "*.html", "exclude": "old"}, "i"]
    assert value("<b>b</b>", {"first_of": fallbacks, "exclude": "page.html"}) is None
    assert value("<b>b</b>", {"first_of": fallbacks, "include": "shop/**"}) is None


@pytest.mark.parametrize(
    "code",
    [
        "a",
        "a.b[0]",
        "!a",
        "f(1, ']')",
        "new Date()",
        "a ? 1 : 2",
        "`n${a}`",
        "function(){a, b}",
        "/a[,b]/g",
        "(a, b) => 1",
    ],
)
def test_code_in_an_object_is_not_taken_for_text(code):
    markup = f"<script>s = {{x: {code}, list: [1e1, {code}], y-z: 2}}</script>"
    found = value(markup, {"css": "script", "json": "@", "type": "json"})
    assert json.loads(found) == {"x": None, "list": [10, None], "y-z": 2}


@pytest.mark.parametrize(
    ("path", "right"), [("x == `0.1`", "true"), ("x || `0`", "0.10"), ("to_string(x)", "0.10")]
)
def test_a_path_is_not_answered_by_an_unrelated_object(path, right):
    markup = "<script>a = {y: 1}; b = {x: 0.10}</script>"
    assert value(markup, {"css": "script", "json": path}) == right


def test_a_field_of_a_preset_has_no_selector_to_check(tmp_path):
    product = {"@type": "Product", "name": "Oak", "offers": {"price": 5, "priceCurrency": "EUR"}}
    site = write_files(tmp_path / "site", {"a.html": f"<html>{jsonld(product)}"})
    spec = {"fields": {"offers": {"product": "offers"}, "gtin": {"product": "gtin"}}}
    report = pipeline.run(site, tmp_path / "out", spec, workers=1, progress=False)
    right = ['Field "gtin" has no value on any page. If the pages show it, give it a selector.']
    assert report.alerts() == pipeline.preview(site, spec).alerts() == right


@pytest.mark.parametrize("code", ["s.replace(/'/g, 1)", 'r = /[{"]/', "f(a, 4 / 2, b / 2)"])
def test_a_regular_expression_does_not_hide_the_data_after_it(code):
    assert value(f"<script>{code}; a = {{x: 2}}</script>", {"css": "script", "json": "x"}) == "2"
