"""Why a selector finds nothing, where the cause is plain. Asked only of selectors that did."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from pipeline.extraction.fields.page_facts import PAGE_FACTS
from pipeline.page import Page

if TYPE_CHECKING:
    from pipeline.extraction.node import Node

_ROW_IN_TABLE = re.compile(
    r"(?<![\w.#-])(table(?:[.#:][\w()-]+|\[[^\]]*\])*)(?:(?P<css>\s*>\s*)|/)(?=tr\b)", re.I
)
_THROUGH_TEMPLATE = re.compile(r"(?<![\w.#-])template\b[^,|]*?[\s>/]+\w")
# Classes, ids and quoted values, which a script that builds the element must spell out.
_NAMES = re.compile(r"""[.#]([A-Za-z_][\w-]{2,})|["']([\w -]{3,})["']""")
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


def hints_on(selectors: Mapping[str, str], page: "Node") -> Iterator[dict[str, str | None]]:
    """A `parser` for a sample: each key with its selector's hint, or "found" if it matches."""
    for key, selector in selectors.items():
        yield {"key": key, "hint": "found" if _matches(page, selector) else _cause(page, selector)}


def hint_without_a_page(selector: str) -> str | None:
    """The hint for a name such as `_date`."""
    if re.fullmatch(r"_\w+", selector) and selector not in PAGE_FACTS:
        return f"is no element, and none of a page's facts: {', '.join(PAGE_FACTS)}."
    return None


def _cause(page: "Node", selector: str) -> str | None:
    mended = _ROW_IN_TABLE.sub(lambda found: found[1] + (" " if found["css"] else "//"), selector)
    if mended != selector:
        return f"misses the <tbody> that a browser puts around a table's rows. Write `{mended}`."
    scripts = page.getall("script", raw=True)
    places = {
        _IN_TEMPLATE: [each.html.partition(">")[2] for each in page.select("template")],
        _IN_COMMENT: page.getall("//comment()", raw=True),
        _IN_SCRIPT: [re.sub(r"""\\(?=["'/])""", "", script) for script in scripts],
    }
    for hint, texts in places.items():
        markups = (text for text in texts if "<" in text)
        if any(_matches(_as_page(markup), selector) for markup in markups):
            return hint
    if places[_IN_TEMPLATE] and _THROUGH_TEMPLATE.search(selector):
        return _IN_TEMPLATE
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
