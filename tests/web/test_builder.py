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
