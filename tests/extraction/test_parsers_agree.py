import random

import pytest

from messy import KNOWN_DIFFERENCES, SELECTORS, messy_html
from pipeline import Page, Spec
from pipeline.extraction.parsers import lexbor, turbo
from pipeline.extraction.parsers.text import BLOCKS, UNSEEN, visible_text
from pipeline.extraction.rows import Extractor
from pipeline.extraction.selectors.css import CssQuery


@pytest.mark.parametrize("rows", [None, "div, li"])
def test_both_parsers_give_the_same_rows_for_a_css_spec(rows):
    fields = {
        f"{number} {raw} {many}": {"css": selector, "raw": raw, "many": many}
        for number, selector in enumerate(SELECTORS)
        if not CssQuery(selector).needs_turbo
        for raw in (False, True)
        for many in (False, True)
    }
    assert len(fields) > 30
    css_only, mixed = (Extractor(Spec(fields, rows=rows), engine) for engine in (lexbor, turbo))
    pages = [messy_html(random.Random(seed)) for seed in range(2000)]
    pages = [html for html in pages if not KNOWN_DIFFERENCES.search(html)]
    assert len(pages) > 500
    for html in pages:
        page = Page(html.encode(), "a.html")
        ours, theirs = (
            [dict(zip(fields, row, strict=False)) for row in extractor(page).rows]
            for extractor in (css_only, mixed)
        )
        assert ours == theirs, page.body


def test_the_short_ways_to_a_text_give_that_of_the_plain_walk():
    tags = [*sorted(BLOCKS | UNSEEN), *["a", "span", "img", "b", "svg", "use", "x-y", "sup"] * 9]
    texts = ["a", " b", "c ", "d  e", "f g", "\n", "\xa0", "h\x1c", "\u200b", "\u2028i", "<!--j-->"]
    chance, extract = random.Random(0), Extractor(Spec({"v": "*"}, rows="*"), turbo)
    for _ in range(300):
        pieces = (f"<{chance.choice(['', '', '/'])}{tag}>" for tag in chance.choices(tags, k=12))
        html = "".join(piece + "".join(chance.choices(texts, k=2)) for piece in pieces)
        html = html.replace("template", "div")  # Its text is no longer in the tree.
        elements = turbo.parse(html).select("*")
        expected = {each: visible_text(each, turbo.children) for each in elements}
        assert {each: turbo.text(each) for each in elements} == expected, html
        firsts = [expected.get(each.select_one("*")) or None for each in elements]
        assert [row[0] for row in extract(Page(html.encode(), "a.html")).rows] == firsts, html
