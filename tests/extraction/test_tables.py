"""Tables by their headers, and labels with their values. Each case runs on both parsers."""

import random
from decimal import Decimal

import pytest

import pipeline
from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor
from support import extract, write_files

pytestmark = pytest.mark.parametrize("table", ["table", "//table"])
SALES = "<tr><th>Name<th>Sales"


def columns(markup, rows, *headers):
    fields = {f"c{n}": h if isinstance(h, dict) else {"column": h} for n, h in enumerate(headers)}
    return [tuple(row.values()) for row in extract(markup, {"rows": rows, "fields": fields})]


def pairs(markup, table, selector):
    fields = {"v": {"pairs": selector}, "parser": table}
    return [tuple(pair.values()) for pair in extract(markup, {"fields": fields})[0]["v"]]


@pytest.mark.parametrize(
    "markup",
    [
        f"{SALES}<tr><td>Oak<td>5<tr><td>Ash<td>7",
        "<tr><th>SALES:<th> na&nbsp;me<tr><td>5<td>Oak<tr><td>7<td>Ash",
        "<tr><td><b>Name</b><td><b>Sales</b><tr><td>Oak<td>5<tr><td>Ash<td>7",
        "<tr><td colspan=2>Wood<tr><td>Name<td>Sales<tr><td>Oak<td>5<tr><td>Ash<td>7",
        "<thead><tr><td>Name<td>Sales<tbody><tr><th>Oak<td>5<tbody><tr><th>Ash<td>7",
        f"<tfoot><tr><td>All<td>12<thead>{SALES}<tbody><tr><td>Oak<td>5<tr><td>Ash<td>7",
        f"{SALES}<tr><td>Oak<td>5{SALES}<tr><td>Name<td>Sales<tr><td>Ash<td>7",
        f"{SALES}<tr><td>Oak<td>5<tr><th>Sales<th>Name<tr><td>7<td>Ash",
        f"{SALES}<tr><th colspan=2>Hard<tr><td>Oak<td>5<tr><th colspan=2>Soft<tr><td>Ash<td>7",
        f"<tr><th colspan=2>Wood{SALES}<tr><td>Oak<td>5<tr><td>&nbsp;<td><tr><tr><td>Ash<td>7",
        f"{SALES}<tr><th>Oak<th>5<tr><th>Ash<th>7",
        f"{SALES}<tr><td>Oak<td>5<tbody><tr><th>Area<th>Sales<th>Name<tr><td>N<td>7<td>Ash",
        "<tr><td>Name<td>Sales<tr><td>Oak<td>5<tr><td>Sales<td>Name<tr><td>7<td>Ash",
        f"<thead>{SALES}<tr><td>Oak<td>5<tr><td>Ash<td>7",
        "<tr><th>Name<sup>[a]</sup><th>Sales ▲<tr><td>Oak<td>5<tr><td>Ash<td>7",
        "<tr><th>Name<th colspan=2>Sales<tr><td>Oak<td><td>5<tr><td>Ash<td>7<td>",
        f"{SALES}<tr><td><table><tr><td>Oak</table><td>5<tr><td>Ash<td>7",
        f"<tr><td>Menu<td><table>{SALES}<tr><td>Oak<td>5<tr><td>Ash<td>7</table>",
        f"{SALES}<tr><td rowspan=x colspan=0>Oak<td rowspan=9>5<tbody><tr><td>Ash<td>7",
        f"{SALES}<tr><td>Oak<td>5</table><table><tr><th>Sales<th>Name<tr><td>7<td>Ash",
        f"{SALES}<tr><td><i>Name:</i> Oak<td> <i>Sales:</i> 5<tr><td><i>Name:</i> Ash<td>7",
    ],
)
def test_the_same_rows_whatever_the_layout(table, markup):
    found = columns(f"<table>{markup}</table>", {"table": table}, "Name", "sales")
    assert found == [("Oak", "5"), ("Ash", "7")]


def test_an_xhtml_table_needs_no_tbody(table):
    rows = "<tr><th>A</th><th>B</th></tr><tr><td>0</td><td>1</td></tr>"
    markup = f"<html xmlns='http://www.w3.org/1999/xhtml'><body><table>{rows}</table></body></html>"
    assert columns(Page(markup.encode(), "a.xhtml", is_xhtml=True), {"table": table}, "B") == [
        ("1",)
    ]


def test_a_missing_year_is_not_a_position(table):
    spec = Spec({"n": {"column": 2024}}, rows={"table": table})
    found = Extractor(spec)(Page(b"<table><tr><th>2023<tr><td>1</table>", "a.html"))
    assert (found.rows, [flaw.raw for flaw in found.flaws]) == ([], ["2023"])


def test_a_footer_is_a_row_on_request(table):
    markup = f"<table>{SALES}<tfoot><tr><td>All<td>5<tbody><tr><td>Oak<td>5</table>"
    assert columns(markup, {"table": table, "footer": True}, "Name") == [("Oak",), ("All",)]


def test_a_header_of_several_rows(table):
    markup = """<table><tr><td rowspan=2><th colspan=2>2023<th colspan=2>2024
    <tr><th>Q1<th>Q2<th>Q1<th>Q3<tr><td>Oak<td>1<td>2<td>3<td>4</table>"""
    headers = (1, "2023 Q1", "2024 / Q1", "Q3", {"column": 2024, "many": True}, "Q1")
    assert columns(markup, {"table": table}, *headers) == [("Oak", "1", "3", "4", ["3", "4"], None)]
    spec = Spec({"q": {"column": "Q1"}}, rows={"table": table})
    (flaw,) = Extractor(spec)(Page(markup.encode(), "a.html")).flaws
    assert (flaw.kind, flaw.raw) == ("value", "2023 Q1 | 2024 Q1")


def test_a_selector_looks_inside_the_cell_or_the_row(table):
    markup = f"<div><table>{SALES}<tr id=r><td><a href=//a.example/o>Oak</a> <i>new</i><td><i>5</i>"
    headers = (
        {"column": "Sales", "css": "i", "type": "int"},
        {"column": "Name", "selector": "a::attr(href)"},
        {"css": ":scope::attr(id)"},
    )
    for rows in ({"table": table}, {"table": "div"}, "tr:has(td)"):
        assert columns(markup, rows, *headers) == [(5, "//a.example/o", "r")]


def test_any_tiling_of_spans_comes_back(table):
    chance = random.Random(0)
    for _ in range(100):
        height, width = chance.randint(1, 6), chance.randint(1, 6)
        grid, markup = {}, "<table><tr>" + "".join(f"<th>h{x}" for x in range(width + 1))
        for y in range(height):
            markup += "<tr><td>row"
            for x in (x for x in range(width) if (y, x) not in grid):
                room = next(n for n in range(1, 9) if x + n == width or (y, x + n) in grid)
                across, down = chance.randint(1, room), chance.randint(1, 3)
                grid |= {(y + j, x + i): f"{y}.{x}" for j in range(down) for i in range(across)}
                markup += f"<td colspan={across} rowspan={down}>{y}.{x}"
        found = columns(markup, {"table": table}, *(f"h{x + 1}" for x in range(width)))
        assert found == [tuple(grid[y, x] for x in range(width)) for y in range(height)]


@pytest.mark.parametrize(
    "cells",
    ["<td colspan=1000 rowspan=0>x" * 9, f"<td rowspan=0>{'x' * 10**5}", "<td colspan=999>" * 3000],
    ids=["wide and high", "long text", "wide"],
)
def test_a_span_bomb_fails_its_page(table, cells):
    with pytest.raises(ValueError, match="spans repeat more than"):
        columns(f"<table><tr><th>A<tr>{cells}" + "<tr><td>" * 2000, {"table": table}, "A")


def test_a_header_that_no_page_has_is_reported_with_those_seen(table, tmp_path):
    pages = {"a.html": f"<html><table>{SALES}<tr><td>Oak<td>5<tr><td>Ash<td>7</table>"}
    site = write_files(tmp_path / "site", pages)
    alert = 'Field "n" found no such column. Headers seen: "Name", "Sales".'
    spec = {"rows": {"table": table}, "fields": {"n": {"column": "Sale"}}}
    assert alert in pipeline.preview(site, spec).alerts()
    spec["fields"] |= {"name": {"column": ["Title", "Name"]}}
    report = pipeline.run(site, tmp_path / "out", spec, workers=1, progress=False)
    assert (report.alerts(), report.rows) == ([alert], 2)
    problems = pipeline.open_dataset(tmp_path / "out").iter_problems()
    assert [(each["kind"], each["raw"]) for each in problems] == [("header", "Name | Sales")]


@pytest.mark.parametrize("selector", [":scope", True, ".", "td"])
def test_on_a_row_pairs_are_its_headers_and_cells(table, selector):
    markup = f"<table>{SALES}<tr><td>Oak<td>5</table><table><tr><td>a<td></table>"
    assert columns(markup, {"table": table}, {"pairs": selector}) == [
        ([{"name": "Name", "value": "Oak"}, {"name": "Sales", "value": "5"}],),
        ([{"name": "1", "value": "a"}, {"name": "2", "value": None}],),
    ]


@pytest.mark.parametrize(
    "markup",
    [
        "<table><tr><th>Weight:<td>4 kg<tr><td>Opens<td>9:30</table>",
        "<table><tr><th>Fact<th>Value<tr><th colspan=2>Size<tr><td>Weight<td>:<td>4 kg"
        "<tr><td colspan=2>Opens: 9:30</table>",
        "<table><tr><th>Weight<td>4 kg<th>Opens<td>9:30</table>",
        "<table><tr><th rowspan=2>Body<td>Weight<td>4 kg<tr><td>Opens<td>9:30</table>",
        "<table><tr><td><table><tr><td>Weight<td>4 kg<tr><td>Opens<td>9:30</table></table>",
        "<dl><dt>Weight<dd>4 kg<dt>Opens :<dd>9:30</dl>",
        "<dl><div><dt>Weight<dd>4 kg</div><div><dt>Opens<dd>9:30</div></dl>",
        "<ul><li>Weight: 4 kg<li>Free delivery<li>At 9:30<li>https://a.example<li>Opens：9:30</ul>",
        "<ul><li><b>Weight:</b> 4 <i>kg</i><li><b>Opens</b>: 9:30</ul>",
        "<ul><li><span>Weight</span> <span>4 kg</span><li><strong>Opens</strong> 9:30</ul>",
        "<p><b>Weight:</b> 4 kg<br>Opens: 9:30<br></p>",
        "<p><b>Weight:</b> 4 kg <b>Opens:</b> 9:30</p>",
        "<h2>Facts</h2><div><div>Weight</div><div>4 kg</div></div><div><h4>Opens</h4><p>9:30</div>",
        "<div>Weight:</div><div>4 kg</div><div>Opens:</div><div>9:30</div>",
        "<p><b>Weight</b>: 4 kg, <b>Opens</b>: 9:30</p>",
        "<table><tr><th>Weight<th>Opens<tr><td>4 kg<td>9:30</table>",
        "<table><tr><td>Weight: 4 kg<td>Opens: 9:30</table>",
        "<table><tr><td><b>Weight</b><td>4 kg<td><b>Opens</b><td>9:30</table>",
        "<ul><li><span>Weight &rlm; : &lrm;</span> <span>4 kg</span><li>Opens&rlm;: 9:30</ul>",
        "<div class=label>Weight</div><div>4 kg</div><div class=label>Opens</div><div>9:30</div>",
        "<span><b>Weight:</b> 4 kg</span> <span><b>Opens:</b> 9:30</span>",
        "<table><tr><td>Weight<td>4 kg<td>Opens<td>9:30</table>",
        "<table><tr><td>Weight<td>4 kg<td><td>Opens<td>9:30</table>",
        "<ul><li>Weight ..... 4 kg<li>Wait... for it<li>Opens . . . . . 9:30</ul>",
        "<p>Weight………4 kg<br><b>Opens</b>: ...... 9:30</p>",
        "<ul><li><i>Weight</i><i>.....</i><i>4 kg</i><li>Opens______: 9:30</ul>",
        "<table><tr><td>Weight . . . .<td>4 kg<tr><td>Opens<td>......<td>9:30</table>",
        "<table><tr><th>Fact<th>Is<tr><td><b>Fact</b>Weight<td><b>Is</b>4 kg"
        "<tr><td><b>Fact</b>Opens<td><b>Is</b>9:30</table>",
    ],
)
def test_the_same_pairs_whatever_the_markup(table, markup):
    for selector in ("main", "main, main > *"):
        found = pairs(f"<main>{markup}</main>", table, selector)
        assert found == [("Weight", "4 kg"), ("Opens", "9:30")]


def test_labels_with_several_values_or_none(table):
    markup = "<dl><dt>Wood<dd>Oak<dd>Ash<dt>Colour<dt>Color<dd>Red<dt>Size<dd></dl>"
    right = [("Wood", "Oak"), ("Wood", "Ash"), ("Colour", "Red"), ("Color", "Red"), ("Size", None)]
    assert pairs(markup, table, "dl") == pairs(markup, table, "dt") == right
    markup = "<table><tr><th>A<th>B<th>C<tr><td>1<td>2<td>3</table>"
    assert pairs(markup, table, table) == [("A", "1"), ("B", "2"), ("C", "3")]


def test_a_type_applies_to_the_values(table):
    field = {"pairs": table, "type": "int", "many": True}
    found = extract("<table><tr><th>Legs<td>4</table>", {"fields": {"v": field}})
    assert found == [{"v": [{"name": "Legs", "value": 4}]}]


def test_one_value_by_its_label(table):
    markup = """<html lang=de><table><tr><th>Net weight<td>1<tr><th>Preis :<td>1.299<sup>50</sup> €
    <tr><th>Maker<td><a href=https://a.example/>A</a><tr><th>Wood<td>Oak<td>Ash</table>"""
    fields = {
        "weight": {"label": "Weight"},
        "price": {"label": ["Price", "preis"], "type": "price"},
        "maker": {"label": "Maker", "type": "url"},
        "woods": {"label": "Wood", "many": True},
    }
    (row,) = extract(markup, {"fields": {n: {"pairs": table} | f for n, f in fields.items()}})
    assert list(row.values()) == [None, Decimal("1299.5"), "https://a.example/", ["Oak", "Ash"]]


@pytest.mark.parametrize(
    "header", [f"<tr><td colspan=2>Wood{SALES}", f"<tr><td><td>{SALES}", f"{SALES}<td>"]
)
def test_a_header_is_found_though_the_spec_names_none(table, header):
    found = columns(f"<table>{header}<tr><td>Oak<td>5</table>", {"table": table}, {"pairs": True})
    assert found == [([{"name": "Name", "value": "Oak"}, {"name": "Sales", "value": "5"}],)]


def test_an_empty_cell_under_a_fallback_is_no_missing_header(table):
    spec = Spec({"n": {"column": ["Sold", "Sales"]}}, rows={"table": table})
    found = Extractor(spec)(Page(f"<table>{SALES}<tr><td>Oak<td></table>".encode(), "a.html"))
    assert (len(found.rows), found.flaws) == (1, [])


def test_the_text_after_a_label_stays_text_in_html(table):
    field = {"pairs": table, "label": 2024, "type": "html"}
    found = extract("<table><tr><td>2024: a &lt;b&gt;</table>", {"fields": {"v": field}})
    assert found == [{"v": "a &lt;b&gt;"}]


def test_a_colon_inside_a_label_does_not_cut_it(table):
    markup = "<table><tr><td>Ratio (w: h)<td>see: manual</table>"
    assert pairs(markup, table, table) == [("Ratio (w: h)", "see: manual")]


@pytest.mark.parametrize(
    "markup",
    [
        f"{SALES}<tr><td>Oak<td style=display:none>77<td>5",
        f"{SALES}<tr><td hidden>77<td>Oak<td>5",
        "<tr><th>Name<th class=d-none>Id<th>Sales<tr><td>Oak<td>5",
        "<tr><th>Name<th hidden>Sales<tr><td>Oak<td hidden>5",
    ],
)
def test_a_hidden_cell_shifts_no_column(table, markup):
    assert columns(f"<table>{markup}</table>", {"table": table}, "Name", "Sales") == [("Oak", "5")]


def test_an_empty_cell_may_part_two_pairs(table):
    markup = "<table><tr><td>Brand:<td>Acme<td>&nbsp;<td>Model:<td>X1</table>"
    assert pairs(markup, table, "table") == [("Brand", "Acme"), ("Model", "X1")]


@pytest.mark.parametrize("selector", ["table", "tbody", "tr"])
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ("Height,3,Width,4 Depth,5,,", "Height Width Depth"),
        ("Wood:,Oak,Ash,Elm Oil:,a,b,c", "Wood Wood Wood Oil Oil Oil"),
        ("Model,A,B,C Weight,3kg,4kg,5kg", "Model Model Model Weight Weight Weight"),
    ],
)
def test_the_whole_table_tells_whether_a_row_has_two_pairs(table, selector, rows, labels):
    markup = "".join("<tr><td>" + row.replace(",", "<td>") for row in rows.split())
    assert [name for name, _ in pairs(f"<table>{markup}", table, selector)] == labels.split()


@pytest.mark.parametrize("rows", ["Wood,Oak,Ash,Elm Oil,Tung,Teak,None", "Wood,Oak,Height,3"])
@pytest.mark.parametrize(("label", "problems"), [(None, True), ("Wood", True), ("Age", False)])
def test_a_row_that_may_be_one_pair_or_two_is_a_problem(table, rows, label, problems):
    markup = "".join("<tr><td>" + row.replace(",", "<td>") for row in rows.split())
    spec = Spec({"v": {"pairs": table} | ({"label": label} if label else {})})
    found = Extractor(spec)(Page(f"<table>{markup}".encode(), "a.html"))
    assert not found.rows[0][0]
    assert any("several pairs" in flaw.message for flaw in found.flaws) == problems


@pytest.mark.parametrize(
    "extra",
    [
        "<tr hidden><td>{name}<td>0", "<tr style='display:none'><td>a<td>0",
        "<tbody class=d-none><tr><td>a<td>0<tbody>", "<tr><td colspan=2>Hard", "<tr><th>Hard",
    ],
)  # fmt: skip
def test_hidden_rows_and_headings_of_groups_are_no_rows(table, extra):
    markup = f"<table>{SALES}{extra}<tr><td>Oak<td>5"
    assert columns(markup, {"table": table}, "Name") == [("Oak",)]


def test_signs_in_cells_of_their_own_belong_to_the_value(table):
    markup = "<table><tr><th>Name<th colspan=3>Sales<tr><td>a<td>€<td>12<td>"
    markup += "<tr><td>b<td>\u2212<td>7<td>EUR<tr><td>c<td>(<td>3<td>)"
    fields = [{"column": "Sales", "type": kind} for kind in ("price", "int", "currency")]
    expected = [(12, 12, "EUR"), (-7, -7, "EUR"), (None, None, None)]
    assert columns(markup, {"table": table}, *fields) == expected


@pytest.mark.parametrize("nil", ["—", "–", "-", "."])
def test_a_dash_in_a_cell_of_its_own_may_mean_nothing_and_is_no_minus(table, nil):
    markup = f"<table><tr><th>Name<th colspan=2>Sales<tr><td>a<td>{nil}<td>80"
    fields = [{"column": "Sales", "type": kind} for kind in ("price", "int", "str")]
    assert columns(markup, {"table": table}, *fields) == [(None, None, nil)]


@pytest.mark.parametrize("label", ["<b>Sales:</b>", "<i class=d-md-none>Sold</i>"])
def test_one_marked_label_in_a_cell_is_enough(table, label):
    markup = f"<table>{SALES}<tr><th>Oak<td>{label} 5"
    assert columns(markup, {"table": table}, "Sales") == [("5",)]
    markup = "<table><tr><td>Sales<td><i class=md:hidden>Sales</i> 5"
    assert pairs(markup, table, table) == [("Sales", "5")]


@pytest.mark.parametrize("tag", ["td", "th"])
def test_an_empty_corner_marks_the_header_of_a_comparison(table, tag):
    markup = f"<table><tr><td><{tag}>Basic<{tag}>Pro<tr><td>Price<td>5<td>9"
    assert pairs(markup, table, table) == [("Price", "5"), ("Price", "9")]


def test_rows_of_labels_may_take_turns_with_rows_of_values(table):
    markup = "<table><tr><th>A<th>B<tr><td>1<td>2<tr><th>C<th>D<tr><td>3<td>4"
    assert pairs(markup, table, table) == list(zip("ABCD", "1234", strict=True))


def test_a_label_for_narrow_screens_is_no_part_of_the_value(table):
    markup = """<table><tr><th>Name<th>First quarter<th>Note<tr>
    <td><b class=ui-table-cell-label>Name</b><a href=https://a.example/>Oak</a>
    <td><b class=tablesaw-cell-label>Q1</b><span class=tablesaw-cell-content>12</span>
    <td><b class=ui-table-cell-label>Note</b></table>"""
    fields = (
        {"column": "First quarter", "type": "price"},
        {"column": "Name", "type": "url"},
        {"column": "Name", "css": "::text"},
        {"column": "Name", "css": "+ td span"},
        "Note",
        {"pairs": "td:first-child"},
        {"css": "b"},
    )
    assert columns(markup, {"table": table}, *fields) == [
        (12, "https://a.example/", "Oak", "12", None, [{"name": "Name", "value": "Oak"}], "Name")
    ]
    markup = f"<table>{SALES}<tr><td><i>Name</i> of the Rose<td>5"
    assert columns(markup, {"table": table}, "Name") == [("Name of the Rose",)]
