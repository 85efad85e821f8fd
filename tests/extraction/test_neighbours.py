"""Sibling steps come from an index, and must give what the plain evaluation gives."""

import random

import pytest
import turbohtml

from pipeline.extraction.selectors.neighbours import compile_linear, for_first_match
from pipeline.extraction.selectors.xpath_syntax import parse
from support import extract

FORMS = [
    "{}", "./{}", "../{}", "{}/b", "{}/@id", "{}/text()", "string({})", "({})[1]", "({})[2]",
    "count({})", "self::*[{}]", "//dt/{}", "text()/{}", "b | {}", "{}/{}", "../dd[{}/@id > 20]",
    "@id/{}", "(b | text())/{}", "concat(@id, {})", "1 + {}/@id", "{}//b[1]", "../dd[2]", "b/{}",
    ".//{}", ".//{}/b", "b//{}", "({})[last()]", "(./{})[last()]/b", "({})[1][b]", "{}/dl/dd",
    "{}//b", "ancestor::dl/{}", "parent::dl/dd[2]", "ancestor::*[1]/{}/text()", "*/{}/@id",
    "ancestor::node()/dd",
]  # fmt: skip
AXES = ["following-sibling", "preceding-sibling", "following", "preceding"]
TESTS = ["dd", "*", "h2", "text()", "node()", "dd[b]", "*[@id > 30]", "div"]
POSITIONS = [
    "[1]",
    "[1]",
    "[2]",
    "[12]",
    "",
    "",
    "",
    "[last()]",
    "[position() = 1]",
    "[1][b]",
    "[1][2]",
]


def page(chance, size=60):
    def item(number):
        tag = chance.choices(["dt", "dd", "h2", "div"], [10, 10, 1, 1])[0]
        inner = (
            page(chance, 4) if tag == "div" else chance.choice(["", "x", "<b>y</b>", "<b></b>z"])
        )
        return f"<{tag} id={number}>{inner}</{tag}>{chance.choice(['', ' ', 't', '<!--c-->'])}"

    return f"<dl>{''.join(map(item, range(size)))}</dl>"


def test_any_step_gives_what_turbohtml_gives():
    chance = random.Random(0)
    for _ in range(1200):
        steps = (
            f"{chance.choice(AXES)}::{chance.choice(TESTS)}{chance.choice(POSITIONS)}" for _ in "ab"
        )
        expression = chance.choice(FORMS).format(*steps)
        plain, linear = turbohtml.XPath(expression), compile_linear(parse(expression))
        first = compile_linear(for_first_match(parse(expression)))
        rows = turbohtml.parse(page(chance)).select("dt")
        for row in rows[:2] if "//dt" in expression or "../dd[" in expression else rows:
            right, found, leading = plain(row), linear(row), first(row)
            if type(right) is list:
                assert (found, leading[:1]) == (right, right[:1]), expression
            else:
                assert str(found) == str(leading) == str(right), expression


@pytest.mark.parametrize(
    "selector",
    [
        "+ dd",
        "~ dd",
        "following-sibling::dd[1]",
        "following-sibling::dd/text()",
        "following::dd[1]",
    ],
)
def test_each_term_of_a_long_list_gets_its_own_definition(selector):
    markup = "<dl><h2>All</h2>" + "".join(f"<dt>t<dd>{n}" for n in range(2000))
    fields = {"n": selector, "group": "preceding-sibling::h2[1]"}
    rows = extract(markup, {"rows": "dt", "fields": fields})
    assert rows == [{"n": str(n), "group": "All"} for n in range(2000)]


def test_the_first_text_after_several_starts_is_the_earliest_that_is_not_blank():
    markup = "<p><b></b> <br>first<b></b>second"
    assert extract(markup, {"fields": {"v": "//b/following-sibling::text()"}}) == [{"v": "first"}]


@pytest.mark.parametrize(
    "expression",
    [
        "//li[count(preceding-sibling::li) mod 7 = 2]", "//*[count(following-sibling::*) = 3]",
        "//b[count(../*[@class='a']) > 20]", "//li[count(preceding-sibling::node()) = 60]",
        "//text()[count(preceding-sibling::li) = 9]", "//li/@class[count(../b) = 0]",
        "//li[count(preceding-sibling::li[2]) = count(following-sibling::b[@class])]",
        "//li[count(../li | ../b) > 9]", "//b[count(../..) = 1]", "count(../li)",
        "//li[count(preceding-sibling::*[count(../b) > 9]) = 4]",
    ],
)  # fmt: skip
def test_counts_among_siblings_are_those_of_turbohtml(expression):
    items = ["<li>a</li>", "<li class=a>b</li>", "<b class=a></b>", "text", "<!---->"]
    lists = (f"<ul>{''.join(random.Random(n).choices(items, k=n))}</ul>" for n in (5, 60, 200))
    document = turbohtml.parse("".join(lists))
    assert compile_linear(parse(expression))(document) == document.xpath(expression)


@pytest.mark.parametrize(
    "expression",
    [
        "//following-sibling::*[1]", ".//following::*[1]", "//p/preceding::node()[last()]",
        "(.)[1]/*", "(/)[1]/*", "/ | //p", "//नाम/@é", "//p/./self::node()[1]/..",
    ],
)  # fmt: skip
def test_a_path_from_the_document_gives_what_turbohtml_gives(expression):
    document = turbohtml.parse("<!doctype html><p>a<p>b")
    assert compile_linear(parse(expression))(document) == document.xpath(expression)
