"""Why a selector finds nothing, where the cause is plain. Asked only of selectors that did."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from pipeline.extraction.fields.page_facts import PAGE_FACTS
from pipeline.page import Page

if TYPE_CHECKING:
    from pipeline.extraction.node import Node

_ROW_IN_TABLE = re.compile(
    r"(?<![\w.#-])(table(?:[.#:][\w()-]+|\[[^\]]*\])*)(?:(?P<css>\s*>\s*)|/)(?=tr\b)", re.I
)
_THROUGH_TEMPLATE = re.compile(r"(?<![\w.#-])template\b[^,|]*?[\s>/]+\w")
_THROUGH_FRAME = re.compile(r"(?<![\w.#-])i?frame\b[^,|]*?[\s>/]+[\w.#*]")
# Classes, ids and quoted values, which a script that builds the element must spell out.
_NAMES = re.compile(r"""[.#]([A-Za-z_][\w-]{2,})|["']([\w -]{3,})["']""")
# A page with less text than this is a shell around a frame or a script.
_LITTLE_TEXT = 200
_IN_TEMPLATE = (
    "matches only inside a <template>, where selectors do not look. Select the template, and pick "
    "the value out with `regex`."
)
_IN_COMMENT = (
    "matches only inside a comment. Select `//comment()`, and pick the value with `regex`."
)
_IN_SCRIPT = (
    "may be made by a script, and is not in the saved page. Read the script with `json` or "
    "`regex`, or save the pages with `pipeline render`."
)
_IN_FRAME = "may be in a frame, which is a page of its own. Read the page that its `src` names."
_IN_SRCDOC = "matches only inside a frame's `srcdoc`. Select that attribute, and use `regex`."
_HEADER_APART = (
    "gives no rows, as the header is in one <table> and the data in the next. Select the second, "
    "and give its columns by number, as in `column: 1`."
)
_ARIA_GRID = (
    "gives no rows, as the page draws its table with ARIA roles and no <table>. Write "
    "`rows: '[role=row]:has([role$=cell])'`, and fields such as `'[role$=cell]:nth-child(2)'`."
)


def hints_on(
    selectors: Mapping[str, str], page: "Node", tables: Collection[str] = ()
) -> Iterator[dict[str, str | None]]:
    """A `parser` for a sample: each key with its selector's hint, or "found" if it matches.

    The selectors that are among `tables` may match, and still have given no rows.
    """
    for key, selector in selectors.items():
        is_found = _matches(page, selector)
        if selector in tables:
            hint = _why_no_rows(page, selector) or (None if is_found else _cause(page, selector))
        else:
            hint = "found" if is_found else _cause(page, selector)
        yield {"key": key, "hint": hint}


def hint_without_a_page(selector: str) -> str | None:
    """The hint for a name such as `_date`."""
    if re.fullmatch(r"_\w+", selector) and selector not in PAGE_FACTS:
        return f"is no element, and none of a page's facts: {', '.join(PAGE_FACTS)}."
    return None


def _why_no_rows(page: "Node", selector: str) -> str | None:
    chosen = {t for each in page.select(selector) for t in (each, *each.select("table"))}
    for above, below in pairwise(page.select("table")):
        is_header = len(above.select("tr")) == 1 or not above.select("td")
        width = len(above.select("(.//tr)[last()]/*"))
        is_data = not below.get("th") and len(below.select("(.//tr)[1]/td")) == width > 1
        if is_header and is_data and chosen & {above, below}:
            return _HEADER_APART
    grids = page.select(":is([role=table], [role$=grid]):not(table):has([role=row]:not(tr))")
    return _ARIA_GRID if grids else None


def _cause(page: "Node", selector: str) -> str | None:
    mended = _ROW_IN_TABLE.sub(lambda found: found[1] + (" " if found["css"] else "//"), selector)
    if mended != selector:
        return f"misses the <tbody> that a browser puts around a table's rows. Write `{mended}`."
    scripts = page.getall("script", raw=True)
    places = {
        _IN_TEMPLATE: [each.html.partition(">")[2] for each in page.select("template")],
        _IN_COMMENT: page.getall("//comment()", raw=True),
        _IN_SRCDOC: page.getall("iframe::attr(srcdoc)", raw=True),
        _IN_SCRIPT: [re.sub(r"""\\(?=["'/])""", "", script) for script in scripts],
    }
    for hint, texts in places.items():
        markups = (text for text in texts if "<" in text)
        if any(_matches(_as_page(markup), selector) for markup in markups):
            return hint
    if places[_IN_TEMPLATE] and _THROUGH_TEMPLATE.search(selector):
        return _IN_TEMPLATE
    is_shell = len(page.get("body") or "") < _LITTLE_TEXT
    if page.select("frame, iframe") and (is_shell or _THROUGH_FRAME.search(selector)):
        return _IN_FRAME
    names = [css or quoted for css, quoted in _NAMES.findall(selector)]
    if names and not page.select(f'//*[@*[contains(., "{names[-1]}")]]'):  # It is in no tag.
        word = re.compile(rf"(?<![\w-]){re.escape(names[-1])}(?![\w-])")
        if any(map(word.search, scripts)):
            return _IN_SCRIPT
    return None


def _as_page(markup: str) -> "Node":
    from pipeline.extraction.node import Node  # The client has no other use for its parser.

    # Outside a table, a parser drops the tags of rows and cells.
    start = "<table>" if re.match(r"\s*<t[rdhb]\b", markup) else ""
    return Node(Page((start + markup).encode(), "", charset="utf-8"))


def _matches(page: "Node", selector: str) -> bool:
    with suppress(ValueError):
        return bool(page.select(selector))
    return bool(page.getall(selector))
