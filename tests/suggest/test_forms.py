"""Where they fit, a suggestion uses scripts, columns, labels and nested lists."""

import html
import json
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

import pipeline
from pipeline import Spec
from pipeline.suggest.yaml_edits import add_field
from pipeline.suggest.yaml_text import spec_text
from suggesting import NAMES, click, read, typed
from support import extract

POSTGRESQL = Path("/usr/share/doc/postgresql-doc-15/html")


def rows_of(layout, draft, number=20):
    """By the text that is printed, and by the one that the web page makes."""
    printed = yaml.safe_load(spec_text(draft))
    assert yaml.safe_load(add_field("", draft)) == printed
    return extract(f"<html lang=en>{layout(number)}", printed)


@pytest.mark.parametrize(
    "holder",
    [
        "<script id=data type=application/json>{}</script>",
        "<script>window.__STATE__ = {};</script>",
        "<script>start({})</script>",
        '<div data-state="{}"></div>',
    ],
)
def test_a_value_in_a_script_gets_its_path(holder):
    def layout(n):
        item = {"stock-level": n + 40, "sizes": [{"name": f"S{n}x"}, {"name": f"M{n}x"}]}
        data = json.dumps({"page-size": 40, "items": {f"id{n}": item}})
        data = html.escape(data) if "div" in holder else data
        return f"<script>var other = {{size: 1}}</script><h1>A</h1>{holder.format(data)}"

    draft = typed(layout, stock="40", sizes=["S0x", "M0x"])
    assert rows_of(layout, draft) == [{"stock": "60", "sizes": ["S20x", "M20x"]}]


def sales(n):
    columns = [("Name", "<a href=/{0}>{1}</a>"), ("Sold", "{0}"), ("Left", "{0}")]
    columns = columns[::-1] if n % 2 else columns
    lines = ["".join(f"<td>{c.format(n + k, NAMES[k])}" for _, c in columns) for k in range(4)]
    return (
        "<table><tr><td><a href=/>Home</a><td>Help</table><h1>Sales</h1><table><tr><th>Area"
        + "".join(f"<th>{name}" for name, _ in columns)
        + "<tr><td rowspan=2>North{}<tr>{}<tr><td>South{}<tr><td>West{}</table>".format(*lines)
    )


def test_cells_go_by_their_headers():
    draft = typed(sales, area="South", name="Linen lamp", link="/2")
    assert draft.fields["area"] == {"column": "Area"}
    assert rows_of(sales, draft, 21)[1] == {"area": "North", "name": NAMES[1], "link": "/22"}
    first = click(sales, "//td[.='South']", rows=True)
    assert read(sales, first, [21]) == ["North", "North", "South", "West"]
    rows = Spec.from_dict(first.data()).rows
    assert click(sales, "//tr[3]/td[3]", rows=rows).fields["value"]["column"] == "Left"


def test_a_whole_table_is_taken_as_rows_or_as_a_nested_list():
    second = {"area": "North", "name": NAMES[1], "sold": 22, "left": 22}
    assert rows_of(sales, click(sales, "//td[.='South']", rows=True, whole=True), 21)[1] == second
    (row,) = rows_of(sales, click(sales, "h1 + table"), 21)
    assert row["value"][1] == second


@pytest.mark.parametrize(
    "facts",
    [
        "<table class=facts><tr><th>Wood<td>Oak<tr><th>Weight<td>{} kg</table>",
        "<table class=facts><tr><td>Wood: Oak<tr><td>Weight: {} kg</table>",
        "<dl class=facts><dt>Wood<dd>Oak<dt>Weight:<dd>{} kg</dl>",
        "<ul class=facts><li><b>Wood:</b> Oak<li><b>Weight:</b> {} kg</ul>",
    ],
)
def test_a_fact_goes_by_its_label(facts):
    def layout(n):
        return f"<h1>A</h1>{facts.format(n + 1.5)}"

    labelled = {"pairs": ".facts", "label": "Weight"}
    assert typed(layout, weight="1.5 kg").fields == {"weight": labelled}
    assert click(layout, "//*[text()[contains(., 'kg')]]").fields == {"value": labelled}
    number = typed(layout, weight="1.5")
    assert number.fields["weight"]["label"] == "Weight"
    assert read(layout, number, [20]) == ["21.5"]
    assert read(layout, click(layout, ".facts"), [20]) == [
        [{"name": "Wood", "value": "Oak"}, {"name": "Weight", "value": "21.5 kg"}]
    ]


def variants(n):
    prices = [f"<i class=price>${n + k}.50</i>" * (k != 1) for k in range(4)]
    items = (f"<li><b class=size>S{n}-{k}</b>{price}" for k, price in enumerate(prices))
    return f"<ul class=variants>{''.join(items)}</ul>"


def test_dotted_names_and_a_click_make_a_nested_list():
    def layout(n):
        return f"<ul><li>Home<li>Help</ul><h1>{NAMES[n % 6]}</h1>{variants(n)}"

    draft = typed(layout, **{"a.b": NAMES[0], "sizes.size": "S0-2", "sizes.price": "$2.50"})
    (row,) = rows_of(layout, draft)
    assert row["a.b"] == NAMES[2]
    assert [each["price"] for each in row["sizes"]] == ["$20.50", None, "$22.50", "$23.50"]
    (row,) = rows_of(layout, click(layout, ".size", whole=True))
    assert row["value"][:2] == [
        {"size": "S20-0", "price": Decimal("20.50")},
        {"size": "S20-1", "price": None},
    ]


def test_a_list_inside_each_row_is_nested_in_it():
    def layout(n):
        return "".join(
            f"<div class=card><h2>{NAMES[k]}</h2>{variants(n + k)}</div>" for k in range(4)
        )

    examples = {"name": NAMES[0], "sizes.size": "S0-2", "sizes.price": "$2.50"}
    rows = rows_of(layout, typed(layout, **examples))
    assert [row["sizes"][0]["size"] for row in rows] == ["S20-0", "S21-0", "S22-0", "S23-0"]


def test_rows_keep_out_of_like_lists_on_other_kinds_of_page():
    def layout(n):
        cards = "".join(
            f"<li class=card><a href=/{k}>{NAMES[k]}</a><b>${n}{k}</b>" for k in range(4)
        )
        if n % 4:
            own = "<div class=item><h1 class=name>A</h1><p class=buy></p></div>"
            return f"<main>{own}<ul class=grid>{cards}</ul></main>"
        own = "<div class=filters><p class=sort></p></div><nav class=pager></nav>"
        return f"<main>{own}<ul class=grid>{cards}</ul></main>"

    draft = typed(layout, name=NAMES[1], price="$01")
    assert [len(rows_of(layout, draft, n)) for n in (20, 21, 24)] == [4, 0, 4]


@pytest.mark.skipif(not POSTGRESQL.is_dir(), reason="needs Debian's postgresql-doc-15")
def test_the_commands_of_a_manual_are_not_its_tables_of_contents():
    found = pipeline.suggest_spec(POSTGRESQL, "sql-commands.html", {"name": "ABORT"}, rows=True)
    pages = [path for path in POSTGRESQL.glob("*.html") if b'class="toc"' in path.read_bytes()]
    counts = {path.stem: len(extract(path.read_text("utf-8"), found.spec)) for path in pages}
    assert counts.pop("sql-commands") == 183
    # The reference's other pages list commands in the same way.
    others = {"reference": 216, "reference-client": 20, "reference-server": 13}
    assert {name: count for name, count in counts.items() if count} == others


def test_a_click_on_a_list_of_plain_words_gives_a_list():
    def layout(n):
        return f"<ul class=tags><li>{NAMES[n % 6]}<li>new</ul>"

    assert click(layout, ".tags").fields == {"value": {"css": ".tags li", "many": True}}


def test_a_value_in_the_chunks_of_next_js_gets_its_path():
    def layout(n):
        stream = f'1:["$","$L2",null,{{"item":{{"code":"AB-{n}7"}}}}]\n'
        chunks = (json.dumps([1, part]) for part in (stream[:25], stream[25:]))
        return "<h1>A</h1>" + "".join(f"<script>self.__next_f.push({c})</script>" for c in chunks)

    assert read(layout, typed(layout, code="AB-07"), [21]) == ["AB-217"]


def test_a_list_in_a_script_gives_rows_or_records():
    def layout(n):
        items = [{"name": NAMES[k], "stock": 100 + 10 * n + k} for k in range(2)]
        return f"<h1>Wood</h1><script>state = {json.dumps({'items': items})}</script>"

    right = [{"name": NAMES[0], "stock": "300"}, {"name": NAMES[1], "stock": "301"}]
    assert rows_of(layout, typed(layout, name=NAMES[1], stock="101")) == right
    draft = typed(layout, **{"title": "Wood", "items.name": NAMES[0], "items.stock": "100"})
    assert rows_of(layout, draft) == [{"title": "Wood", "items": right}]


@pytest.mark.parametrize("cell", ["<th>", "<td>"])
def test_of_equal_cells_the_one_under_the_fields_name_is_meant(cell):
    def layout(n):
        rows = "".join(f"<tr><td>{NAMES[k]}<td>{100 + n + k}<td>{100 + k}" for k in range(3))
        return f"<table><tr>{cell}Name{cell}Came in{cell}Went out{rows}</table>"

    rows = rows_of(layout, typed(layout, name=NAMES[1], went_out="101"))
    assert rows == [{"name": NAMES[k], "went_out": str(100 + k)} for k in range(3)]


@pytest.mark.parametrize(
    "start", ["<div class=list id={0}-tables>", "<h1>{0} tables</h1><div id={0}-tables>"]
)
def test_a_list_that_is_alone_in_the_sample_does_not_go_by_its_own_id(start):
    def layout(n):
        if n % 20:
            return "<div class=product><h1>A</h1></div>"
        cards = "".join(f"<li><a href=/{k}>{NAMES[k]}</a><b>$1{k}</b>" for k in range(4))
        return f"{start.format('ash' if n else 'oak')}<ul>{cards}</ul></div>"

    assert len(rows_of(layout, typed(layout, name=NAMES[1], price="$11"))) == 4


def test_a_short_name_in_a_script_is_not_taken_for_its_number():
    def layout(n):
        return f"<script>s = {{id: {n}, other: 'Oak {n}', own: 'Ash {n}'}}</script>"

    assert read(layout, typed(layout, name="Ash 0"), [20]) == ["Ash 20"]
