"""Clicks become fields of whatever spec the editor holds."""

import re

import pytest
import yaml

from pipeline import run
from support import write_files, write_shop


@pytest.fixture(scope="module")
def click(server):
    write_shop(server.root / "mirror", 8)
    markup = server.request("GET", "/page?source=mirror&page=d1/p1.html")[2]
    element = int(re.search(r'data-n="(\d+)" class="group"', markup)[1])
    return {"source": "mirror", "page": "d1/p1.html", "element": element, "name": "group"}


@pytest.mark.parametrize(
    "spec",
    [
        "",
        "# mine\n",
        "fields:",
        "preset: product",
        "fields:\n    title: h1  # mine\n\n# keys\nkey: [title]\n",
        "fields:\r\n  title: h1\r\n",
        "fields: {title: h1}\nlocale: no",
        '{"fields": {"title": "h1"}}',
        "fields: {}",
        "---\nfields:\n  title: h1\n...\n",
        "  locale: de",
    ],
)
def test_a_field_is_added_and_the_rest_is_kept(server, click, spec):
    result = server.call("pick", **click, spec=spec)["spec"]
    before = yaml.load(spec, yaml.BaseLoader) or {}
    fields = (before.get("fields") or {}) | {"group": ".group"}
    assert yaml.load(result, yaml.BaseLoader) == before | {"fields": fields}
    assert ("# mine" in result) == ("# mine" in spec)


def test_a_name_that_is_taken_is_refused(server, click):
    assert "already" in server.refusal("pick", **click, spec="fields: {Group: h1}")
    assert "another column" in server.refusal("pick", **click | {"name": "_path"})


@pytest.mark.parametrize("rows", ["[a, b]", "'li::text'", "count(//a)", "'!!'"])
def test_bad_rows_are_named_before_the_spec_has_a_field(server, click, rows):
    assert server.refusal("pick", **click, spec=f"rows: {rows}").startswith("spec:1: rows ")


def test_an_unknown_key_of_rows_is_named(server, click):
    assert server.refusal("pick", **click, spec="rows: {a: b}").startswith(
        'spec:1: rows key "a" is'
    )


def test_a_preview_says_why_pages_gave_no_row(server, click):
    result = server.call("preview", source="mirror", spec="require: .none\nfields: {title: h1}")
    assert result["size"].startswith("Rows: 0. Sampled pages: 8; 8 skipped (")


@pytest.mark.parametrize(
    ("page", "href", "sheet"),
    [
        ("shop.example/p/a.html", "../a.css%3Fv=2.css", "shop.example/a.css?v=2.css"),
        ("shop.example/p/b.html", "//cdn.example/b.css", "cdn.example/b.css"),
        ("saved/Oak.html", "./Oak_files/c.css", "saved/Oak_files/c.css"),
    ],
)
def test_a_style_sheet_is_found_where_wget_or_a_browser_put_it(server, page, href, sheet):
    markup = "<!-- saved from url=(0027)https://shop.example/p/oak/ -->\n" * ("saved" in page)
    markup += f"<html><link rel=stylesheet href={href}>"
    write_files(server.root / "sheets", {page: markup, sheet: ".found {}"})
    assert ".found {}" in server.request("GET", f"/page?source=sheets&page={page}&styled=true")[2]


def test_a_style_sheet_is_found_in_a_warc(server):
    pytest.importorskip("fastwarc")
    records = ""
    for name, kind, body in [
        ("", "html", "<link rel=stylesheet href=a>"),
        ("a", "css", ".found {}"),
    ]:
        http = f"HTTP/1.1 200 OK\r\nContent-Type: text/{kind}\r\n\r\n{body}"
        records += (
            f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: https://shop.example/{name}\r\n"
            "Content-Type: application/http; msgtype=response\r\n"
            f"Content-Length: {len(http)}\r\n\r\n{http}\r\n\r\n"
        )
    write_files(server.root, {"crawl/a.warc": records})
    assert ".found {}" in server.request("GET", "/page?source=crawl&styled=true")[2]


def picked(server, pages, mark, **options):
    """The spec after a click on the element of 0.html that has `mark`, and its first column."""
    source = f"site{len(list(server.root.iterdir()))}"
    write_files(server.root / source, {f"{n}.html": page for n, page in enumerate(pages)})
    markup = server.request("GET", f"/page?source={source}&page=0.html")[2]
    element = int(re.search(rf'data-n="(\d+)"[^<>]*{mark}', markup)[1])
    place = {"source": source, "page": "0.html"}
    spec = server.call("pick", **place, element=element, **{"name": "v"} | options)["spec"]
    rows = server.call("preview", **place, spec=spec)["sample"]["rows"]
    return spec, [row[0] for row in sorted(rows, key=lambda row: row[-1])]


@pytest.mark.parametrize(("pence", "text"), [("", ""), ("<sup>00</sup>", "25")])
def test_the_pounds_of_a_price_stand_for_all_of_it(server, pence, text):
    pages = [f"<p class=cost>£<b>25</b>{pence}", "<p class=cost>£<b>3</b><sup>50</sup>"]
    values = picked(server, pages, ">25", text=text)[1]
    assert list(map(float, values)) == [25, 3.5]


def test_a_label_in_an_element_of_its_own_is_left_out(server):
    pages = [f"<p class=when><strong>Date</strong>: May, 1{n}:30" for n in range(2)]
    assert picked(server, pages, "when")[1] == ["May, 10:30", "May, 11:30"]


def test_items_without_a_link_are_rows_with_a_null(server):
    page = "<ul><li><a href=/1>Oak</a><li>Ash<li><a href=/3>Elm</a><li><a href=/4>Yew</a></ul>"
    values = picked(server, [page], ">Oak", link=True, repeats=True)[1]
    assert [value is None for value in values] == [False, True, False, False]


def test_a_field_that_is_picked_again_keeps_its_keys(server):
    keys = {"type": "date", "format": "%B %Y", "regex": r"\w+ \d+", "many": True}
    old = yaml.safe_dump({"fields": {"v": {"css": "h1"} | keys}})
    spec, values = picked(
        server, ["<h1>May 2001</h1><p class=b>(June 2002)"], '"b"', spec=old, again=True
    )
    assert yaml.safe_load(spec)["fields"]["v"] == {"css": ".b"} | keys
    assert values == ["2002-06-01"]


def test_a_pick_where_the_field_is_empty_adds_a_fallback(server):
    old = "fields:\n  v: {css: .old, type: int}"
    pages = ["<p class=new>1", "<p class=old>02", "<p class=old>3"]
    assert picked(server, pages, "new", spec=old, again=True)[1] == ["1", "2", "3"]


def test_an_unticked_column_takes_along_the_keys_that_need_it_and_comes_back(server):
    text = "rows: li\nkey: [a]\nhistory: true\nfields:\n  a:\n    css: b\n  b: i  # mine\n"
    spec = server.call("tick", spec=text, name="a", ticked=False)["spec"]
    assert yaml.safe_load(spec) == {"rows": "li", "fields": {"b": "i"}}
    columns = server.call("check", spec=spec)["columns"]
    assert [(each["name"], each["ticked"]) for each in columns] == [("a", False), ("b", True)]
    spec = server.call("tick", spec=spec, name="b", ticked=False)["spec"]
    assert yaml.safe_load(spec) == {"fields": None}
    assert picked(server, ["<h1>Oak"], ">Oak", spec=spec, name="a")[1] == ["Oak"]
    for name in "ab":
        spec = server.call("tick", spec=spec, name=name, ticked=True)["spec"]
    assert spec == text


@pytest.mark.parametrize(
    ("spec", "line"),
    [
        ("# Mine\nfeilds:\n  a: h1", 2),
        ("fields:\n  a: h1\nb: p\n  c: i", 3),
        ("fields:\n  a: h1\n  b: {function: 'x:y'}", 3),
    ],
)
def test_a_mistake_has_its_line(server, spec, line):
    assert server.refusal("check", spec=spec).startswith(f"spec:{line}: ")


def test_a_wrong_source_or_output_is_named_for_what_it_is(server, click):
    write_files(server.root, {"a.yaml": "fields: {a: h1}"})
    run(server.root / "mirror", server.root / "made", server.root / "a.yaml", workers=1)
    assert "is a run's output" in server.refusal("open", source="made")
    assert "is a spec" in server.refusal("open", source="a.yaml")
    job = {"source": "mirror", "spec_file": "a.yaml"}
    assert "under a file, a.yaml" in server.refusal("start", **job, out="a.yaml/out")


@pytest.mark.parametrize("url", ["a.yaml", "http://127.0.0.1:1/${HOME}", "http://a:b@127.0.0.1:1/"])
def test_a_crawl_takes_no_job_file_and_no_secret(server, url):
    before = set(server.root.iterdir())
    assert server.refusal("crawl", url=url)
    assert set(server.root.iterdir()) == before


def test_a_change_late_in_a_long_text_is_in_view(server):
    spec = {"key": ["_path"], "history": True, "fields": {"text": "p"}}
    for word in ("oak", "walnut"):
        source = write_files(server.root / "long", {"a.html": f"<p>{'word ' * 99}{word}"})
        run(source, server.root / "edited", spec, workers=1)
    ((*_, old, new),) = server.call("changes", out="edited")["rows"]
    assert (old.split()[-1], new.split()[-1]) == ("oak", "walnut")


@pytest.mark.parametrize(
    ("texts", "kind", "values"),
    [
        (["April 2009", "May 2010"], "date", ["2009-04-01", "2010-05-01"]),
        (["1.5 kg", "12 kg"], "float", ["1.5", "12.0"]),
        (["1.5 kg", "900 g"], "float", [None, None]),
        (["950", "2 thousand"], "int", ["950", None]),
    ],
)
def test_a_type_brings_the_keys_that_its_values_need(server, texts, kind, values):
    write_files(server.root / "typed", {f"{n}.html": f"<p>{t}" for n, t in enumerate(texts)})
    place = {"source": "typed", "page": server.call("open", source="typed", page="0.html")["page"]}
    change = {"name": "v", "type": kind, "format": "", "spec_file": ""}
    spec = server.call("retype", **place, **change, spec="fields:\n  v: p")["spec"]
    assert [
        row[0] for row in server.call("preview", **place, spec=spec)["sample"]["rows"]
    ] == values


def test_the_items_preset_takes_clicked_columns_and_other_types(server):
    card = """<li class=card><img src=/{0}.jpg><h2><a href=/p/{0}>Oak table number {0}</a></h2>
    <p class=price>£{0}5.50</p><p class=stock>{0} in stock</p>"""
    cards = "".join(map(card.format, range(1, 9)))
    write_files(server.root / "cards", {"a.html": f"<main><h1>Tables</h1><ul>{cards}</ul></main>"})
    place, spec = {"source": "cards", "page": "a.html"}, "preset: items"
    assert "items" in server.call("presets", **place)["presets"]
    markup = server.request("GET", "/page?source=cards&page=a.html")[2]
    for name, tag in (("stock", r'<p data-n="(\d+)" class="stock"'), ("shelf", r"<h1 \D+(\d+)")):
        element = int(re.findall(tag, markup)[-1])
        spec = server.call("pick", **place, spec=spec, name=name, element=element)["spec"]
    change = {"name": "price", "type": "float", "format": "", "spec_file": ""}
    spec = server.call("retype", **place, **change, spec=spec)["spec"]
    shown = server.call("preview", **place, spec=spec)
    row = dict(zip(shown["sample"]["header"], shown["sample"]["rows"][1], strict=True))
    assert (row["price"], row["stock"][0], row["shelf"]) == ("25.5", "2", "Tables")
    assert len(shown["places"]["stock"]) == 8
    outline = server.call("check", spec=spec)
    assert [each["name"] for each in outline["columns"] if each["own"]] == ["stock", "shelf"]
    assert outline["has_rows"]
