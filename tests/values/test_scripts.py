import json
import random
from decimal import Decimal

import pytest

from pipeline.values.scripts import script_values


def parse_script(text):
    """The first value that is not empty."""
    found = None
    for found in script_values(text):
        if found:
            break
    return found


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('"text"', "text"),
        ('window.state = {"a": 19.90};', {"a": Decimal("19.90")}),
        ("var s = {'a': [.10000000000000000001,],};", {"a": [Decimal(".10000000000000000001")]}),
        ("s={a:true,b:null,c:[false,true],d:!0,e:void 0,f:'null,g'}",
         {"a": True, "b": None, "c": [False, True], "d": True, "e": None, "f": "null,g"}),
        ('w["s"] = w.s || []; // it\'s [1]\n w.s.push({a: 1 /* } */})', {"a": 1}),
        ("$(function () { if (x) { start({a: '}'}) } })", {"a": "}"}),
        (r"""s = JSON.parse('{"a":"it\'s\x22}')""", {"a": "it's"}),
        (r"s = {a: '\x41\&\u{1F600}\\x41\ud800'}", {"a": "A&😀\\x41\ufffd"}),
        ('//<![CDATA[{"a": "//b"}//]]>', {"a": "//b"}),
        ("s = []", []),
    ],
)  # fmt: skip
def test_the_data_in_a_script(script, expected):
    assert repr(parse_script(script)) == repr(expected)


@pytest.mark.parametrize(
    "script",
    ["", "go()", 's = {"a": {"b": 1}, "c": ', '{"a": "12" b"}', "{a: 2 * 3}", "[" * 50_000],
    ids=range(6),
)
def test_what_cannot_be_read_is_refused_whole(script):
    with pytest.raises(ValueError, match="not JSON or a JavaScript object"):
        parse_script(script)


def test_the_readable_values_come_before_the_error():
    found = script_values("a = {x: 1}; b = {x: 1 + 2}; c = [3]")
    assert [next(found), next(found)] == [{"x": 1}, [3]]
    with pytest.raises(ValueError, match="not JSON"):
        next(found)


def test_any_json_reads_the_same_as_javascript():
    chance = random.Random(1)

    def value(depth):
        text = "".join(
            chance.choices(["a", "'", '"', "\\", "/", "*", "{", "]", "é", "\n", "true,"], k=4)
        )
        if not depth:
            return chance.choice([text, True, False, None, -12, 0])
        return chance.choice(
            [[value(depth - 1), value(0)], {text: value(depth - 1), "b": value(0)}]
        )

    for _ in range(300):
        data = value(3)
        assert parse_script(f"s={{k:{json.dumps(data, separators=',:')}}};") == {"k": data}


def test_a_code_with_a_leading_zero_is_not_octal():
    script = '{"gtin": 0123456701234, "more": [007, 0, 0.5, 1.05]}'
    more = ["007", 0, Decimal("0.5"), Decimal("1.05")]
    assert parse_script(script) == {"gtin": "0123456701234", "more": more}
