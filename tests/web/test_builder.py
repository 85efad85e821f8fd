"""Clicks become fields of whatever spec the editor holds."""

import re

import pytest
import yaml

from support import write_shop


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
    assert server.refusal("pick", **click, spec="rows: {a: b}").startswith("spec:1: a is not")


def test_a_preview_says_why_pages_gave_no_row(server, click):
    result = server.call("preview", source="mirror", spec="require: .none\nfields: {title: h1}")
    assert result["size"].startswith("0 rows from 8 sampled pages; 8 skipped (")
