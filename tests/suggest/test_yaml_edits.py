"""Edits of a spec's text change the field, and keep all else."""

import json
import random
import re

import pytest
import yaml

from pipeline import Page, UsageError
from pipeline.suggest.drafting import from_examples
from pipeline.suggest.yaml_edits import (
    add_field,
    rename_field,
    replace_field,
    retype_field,
    tick_field,
)

SPECS = [
    "",
    "# mine 1",
    "---\n# mine 1\n",
    "fields: # mine 1\n# mine 2\nlocale: de",
    "fields: null # mine 1\n",
    "fields: {} # mine 1\n",
    "# mine 1\nfields: {a: h1, # mine 2\n  b: {css: 'p#x'}, } # mine 3\n",
    "fields:\r\n    # mine 1\r\n    a: h1  # mine 2\r\n    b: p\r\n# mine 3\r\nlocale: de\r\n",
    "---\nfields:\n  a:  # mine 1\n    # mine 2\n    css: h1\n\n  b: >-\n    p\n\n...\n# mine 3",
    "  locale: &l de\n  fields:\n    a:\n    - h1 # mine 1\n    - h2\n    b: {css: p, locale: *l}",
    '{\n\t"fields": {\n\t\t"a": "h1",\n\t\t"b": "p"\n\t}\n}',
    '{"locale": "de"}',
]


def draft_of(name, value="Oak"):
    page = Page(b"<p class=wood>Oak<p id=sku>A-1", "a.html")
    return from_examples({name: [value]}, False, False, [page], lambda _: None)


def fields_of(text):
    fields = (yaml.safe_load(text.replace("\t", " ")) or {}).get("fields") or {}
    return {k: v["css"] if isinstance(v, dict) else v for k, v in fields.items()}


@pytest.mark.parametrize("original", SPECS)
@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_edits_keeps_the_comments_and_the_other_fields(original, seed):
    chance, text, expected = random.Random(seed), original, fields_of(original)
    for step in range(8):
        new = chance.choice(["n", "no: #", "größe"]) + str(step)
        old = chance.choice(list(expected) or [None])
        match chance.choice(["add", "untick", "rename", "replace"]) if old and step else "add":
            case "add":
                text, expected[new] = add_field(text, draft_of(new)), ".wood"
            case "replace":
                text, expected[old] = replace_field(text, draft_of(old, "A-1")), "#sku"
            case "untick":
                text = tick_field(text, old, False)
                del expected[old]
            case "rename":
                text = rename_field(text, old, new)
                expected = {new if name == old else name: v for name, v in expected.items()}
        assert list(fields_of(text).items()) == list(expected.items())
        assert re.findall(r"# mine \d", text) == re.findall(r"# mine \d", original)
        assert text.count("% filled") <= len(expected)
        if original.startswith("{"):
            assert (json.loads(text)["fields"] or {}).keys() == expected.keys()


def test_the_key_follows_a_rename():
    text = "key: [sku, _path]\npartition_by: sku\nfields:\n  sku: b\n"
    assert rename_field(text, "sku", "code") == text.replace("sku", "code")


def test_a_field_that_is_picked_again_keeps_what_its_values_are():
    text = replace_field("fields:\n  a: {css: b, type: int, required: true}", draft_of("a"))
    assert yaml.safe_load(text)["fields"] == {
        "a": {"css": ".wood", "type": "int", "required": True}
    }


def test_an_edit_that_would_change_another_field_is_refused():
    with pytest.raises(UsageError, match="anchor"):
        tick_field("fields:\n  a: &x h1\n  b: *x\n", "a", False)
    with pytest.raises(UsageError, match="already"):
        rename_field("fields: {a: h1, b: p}", "a", "B")


def test_a_users_comment_is_not_taken_for_an_unticked_field():
    spec = "#off for now: the price\nfields:\n  #off by one\n  a: h1\n  b: p\n"
    assert tick_field(tick_field(spec, "b", False), "b", True) == spec


def test_an_edit_keeps_a_length_limit_and_reads_bare_carriage_returns():
    spec = "fields:\r  a: {css: main, type: sections, max_length: 900}\r  b: p\r"
    edited = yaml.safe_load(retype_field(retype_field(spec, "a", "sections"), "b", "int"))
    assert str(edited["fields"]["a"]["max_length"]) == "900"
    assert edited["fields"]["b"]["type"] == "int"
