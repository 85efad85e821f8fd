"""CSS that turbohtml's own matcher cannot answer, as XPath."""

import functools
import re
from collections.abc import Callable

import cssselect
from cssselect.parser import PseudoElement
from cssselect.xpath import XPathExpr

from pipeline.errors import SpecError
from pipeline.extraction.parsers import syntax, turbo
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.selectors.query import Reader
from pipeline.extraction.selectors.xpath import XPathQuery

# cssselect takes an escaped backslash for the start of another escape, so it is given a stand-in.
_ESCAPE = re.compile(r"\\(?:(?P<backslash>\\|0{4}5c\s?|0{0,3}5c(?![0-9a-f])\s?)|.)", re.I)
_BACKSLASH = "\U0010fffd"
_TEST = re.compile(r":empty|\[[^\]]*\]", re.I)


class _Translator(cssselect.HTMLTranslator):
    def __init__(self) -> None:
        super().__init__(xhtml=True)  # Keeps the case of SVG's names.

    def xpath_pseudo_element(self, xpath: XPathExpr, pseudo_element: PseudoElement) -> XPathExpr:
        return xpath

    def xpath_direct_adjacent_combinator(self, left: XPathExpr, right: XPathExpr) -> XPathExpr:
        # cssselect's own form tests every later sibling, which is quadratic on a long list.
        return left.join("/following-sibling::*[1]/self::", right)


def finders(css: str, scoped: bool) -> Reader:
    """`querySelector` and `querySelectorAll`. A selector's first parts may lie outside the row."""
    is_relative = ":scope" in syntax.unquoted(css, css=True)
    query = as_query(css, scoped and is_relative)
    evaluate, first = query.evaluate, query.evaluate_first
    if is_relative or not scoped:
        return Reader(lambda node: next(iter(first(node)), None), evaluate)
    return by_whole_page(evaluate)


def by_marks(css: str, scoped: bool) -> Reader:
    """Finders for which XPath answers only the tests that turbohtml misreads.

    cssselect lacks much of today's CSS, so those tests' matches get an attribute for a moment.
    """
    marks: dict[str, Callable[[RawNode], list[RawNode]]] = {}
    for found in reversed(list(_TEST.finditer(syntax.unquoted(css, css=True)))):
        if turbo.misreads(test := css[found.start() : found.end()]):
            marks[name := f"data-pipeline-mark-{len(marks)}"] = as_query(test, False).evaluate
            css = f"{css[: found.start()]}[{name}]{css[found.end() :]}"

    def evaluate(document: RawNode) -> list[RawNode]:
        marked = [(element, name) for name, find in marks.items() for element in find(document)]
        for element, name in marked:
            element.attrs[name] = ""
        matches: list[RawNode] = document.select(css)
        for element, name in marked:
            del element.attrs[name]
        return matches

    if scoped:
        return by_whole_page(evaluate)
    return Reader(lambda document: next(iter(evaluate(document)), None), evaluate)


def by_whole_page(evaluate: Callable[[RawNode], list[RawNode]]) -> Reader:
    """Finders for rows, which share one search of their page."""
    in_page = functools.lru_cache(maxsize=1)(lambda document: set(evaluate(document)))

    def in_row(row: RawNode) -> list[RawNode]:
        matches = in_page([row, *row.ancestors][-1])
        return [element for element in row.select("*") if element in matches]

    return Reader(lambda row: next(iter(in_row(row)), None), in_row)


def as_query(selector: str, scoped: bool) -> XPathQuery:
    """The selector as a union of XPath expressions."""
    try:
        members = [_member(css, scoped) for css in syntax.split(selector, ",", css=True)]
    except cssselect.SelectorError as error:
        raise SpecError(
            f"has the invalid CSS selector `{selector}`: {error}. "
            'Correct it, with quotes around the text of a :contains("..."), or write it as XPath.'
        ) from None
    return XPathQuery(" | ".join(members), html_names=False)


def _for_cssselect(css: str) -> str:
    css = _ESCAPE.sub(lambda found: _BACKSLASH if found["backslash"] else found[0], css)
    return re.sub(r"(?<=[.\[=])--", r"\\--", css)  # Nor may a name start with two hyphens there.


def _member(css: str, scoped: bool) -> str:
    if css.startswith((">", "+", "~", "::")):
        css = f":scope {css}"
    (parsed,) = cssselect.parse(_for_cssselect(css))
    at_scope = "self::" if scoped else "child::"
    prefix = at_scope if css.startswith(":scope") else "descendant::"
    path = _Translator().selector_to_xpath(parsed, prefix).replace(_BACKSLASH, "\\")
    if parsed.pseudo_element is None:
        return path
    if re.search(r"\s\*?::", syntax.top_level(css, css=True)):
        # As in Scrapy, `div ::text` includes the div's own text.
        path = re.sub(
            r"(?<=/)(descendant-or-self::\*/|descendant::)\*$", "descendant-or-self::*", path
        )
    if parsed.pseudo_element == "text":
        return f"{path}/text()"
    if getattr(parsed.pseudo_element, "name", None) == "attr":
        return f"{path}/@{parsed.pseudo_element.arguments[0].value}"  # type: ignore[union-attr]
    raise cssselect.SelectorError("only the pseudo-elements ::text and ::attr() exist here")
