import random

import pytest

from messy import KNOWN_DIFFERENCES, SELECTORS, messy_html
from pipeline import Page, Spec
from pipeline.extraction.parsers import lexbor, turbo
from pipeline.extraction.rows import Extractor


@pytest.mark.parametrize("rows", [None, "div, li"])
def test_both_parsers_give_the_same_rows_for_a_css_spec(rows):
    fields = {
        f"{number} {raw} {many}": {"css": selector, "raw": raw, "many": many}
        for number, selector in enumerate(
            [*SELECTORS, ":is(div, li) b", ":not(.a) ~ p", ":has(> p) i"]
        )
        for raw in (False, True)
        for many in (False, True)
    }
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
