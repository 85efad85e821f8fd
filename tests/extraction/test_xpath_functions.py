"""XPath's functions give lxml's answers, and the standard's where lxml departs from it."""

import math
import random

import lxml.html
import pytest

from pipeline.extraction.parsers import turbo
from pipeline.extraction.selectors.xpath import XPathQuery
from support import extract

PAGE = (
    "<html><body><h1 id=a n=2>Oak é😀 table</h1><p id=b class='x y'> 1.5 </p><p>-3</p>"
    "<i>\xa0a\t b</i></body></html>"
)
# Each letter is an argument or a result: text, number, truth value or nodes.
FORMS = {
    "t": ["string({t})", "concat({t}, {t})", "substring({t}, {n})", "substring({t}, {n}, {n})",
          "substring({t}, {e})", "substring-before({t}, {t})", "substring-after({t}, {t})",
          "normalize-space({t})", "translate({t}, {t}, {t})", "name({e})", "local-name({e})",
          "string({b})", "string(string-length({t}))", "{e}"],
    "n": ["number({t})", "floor({n})", "ceiling({n})", "round({n})", "sum({e})", "count({e})",
          "string-length({t})", "({n} + {n})", "({n} div {n})", "({n} mod {n})", "-({n})"],
    "b": ["contains({t}, {t})", "starts-with({t}, {t})", "not({n})", "boolean({t})",
          "({t} = {t})", "({e} != {n})", "({t} < {n})", "({e} >= {e})", "({b} = {e})"],
    "e": ["//p[{b}]", "//p[{n}]", "id({t})", "({e} | {e})"],
}  # fmt: skip
LEAVES = {
    "t": ['""', '"a"', '"b a"', '" 12 "', '"é😀,)"', '"-.5"', "//h1"],
    "n": ["0", "1", "2", "-1", "1.5", "-2.5", "(0 div 0)", "(1 div 0)", "(-1 div 0)"],
    "b": ["true()", "false()"],
    "e": ["//h1", "//p", "//i", "//u", "//h1/@n"],
}


def made(kind, depth, chance):
    form = chance.choice((FORMS if depth else LEAVES)[kind])
    first, *parts = form.split("{")
    return first + "".join(made(p[0], chance.randrange(depth), chance) + p[2:] for p in parts)


def comparable(result):
    if type(result) is list:
        return [getattr(each, "tag", each) for each in result]
    return "no number" if type(result) is float and math.isnan(result) else result


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_agree_with_lxml(seed):
    chance, ours, theirs = random.Random(seed), turbo.parse(PAGE), lxml.html.fromstring(PAGE)
    for _ in range(400):
        expression = made(chance.choice("ttnbe"), 3, chance)
        found = XPathQuery(expression).evaluate(ours)
        assert comparable(found) == comparable(theirs.xpath(expression)), expression


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("string(1 div 3)", "0.3333333333333333"),
        ("string(12345678901)", "12345678901"),
        ("string(0.0000001)", "0.0000001"),
        ('string(number("1e3"))', "NaN"),
        ("name(1)", ""),
    ],
)
def test_the_standard_wins_where_lxml_departs_from_it(expression, expected):
    assert XPathQuery(expression).evaluate(turbo.parse(PAGE)) == expected


def test_operators_bind_and_compare_as_in_lxml():
    operators = ["or", "and", "=", "!=", "<", "<=", ">", ">=", "+", "-", "*", "div", "mod"]
    operands = ["1", "2.", ".5", "- 3", "--1", "//p[2]", "-//p|//h1/@n", "true()", "//div", "//*/*"]
    chance, ours, theirs = random.Random(0), turbo.parse(PAGE), lxml.html.fromstring(PAGE)
    for _ in range(400):
        rest = (f" {chance.choice(operators)} {chance.choice(operands)}" for _ in range(3))
        expression = chance.choice(operands) + "".join(rest)
        found = XPathQuery(expression).evaluate(ours)
        assert comparable(found) == comparable(theirs.xpath(expression)), expression


@pytest.mark.parametrize("test", ['has-class("y")', "not(substring(., @none))"])
def test_a_call_on_a_sibling_axis(test):
    assert extract(PAGE, {"fields": {"v": f"//h1/following-sibling::p[{test}]"}}) == [{"v": "1.5"}]
