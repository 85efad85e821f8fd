"""Clicks become fields of whatever spec the editor holds."""

import re

import pytest
import yaml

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
