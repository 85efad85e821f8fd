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
_UNUSUAL = re.compile(r"\|(?!=)|:(?!(scope|is|not)(?![\w-]))")
# With an escape or a comment in it, a name may be one such as `xml:lang`.
_DISGUISED_ATTRIBUTE = re.compile(r"(?<!\\)\[[^\]=]*[\\/]")
_BACKSLASH = "\U0010fffd"


class _Translator(cssselect.HTMLTranslator):
    def __init__(self) -> None:
        super().__init__(xhtml=True)  # Keeps the case of SVG's names.

    def xpath_pseudo_element(self, xpath: XPathExpr, pseudo_element: PseudoElement) -> XPathExpr:
        return xpath

    def xpath_direct_adjacent_combinator(self, left: XPathExpr, right: XPathExpr) -> XPathExpr:
        # cssselect's own form tests every later sibling, which is quadratic on a long list.
        return left.join("/following-sibling::*[1]/self::", right)


def differs_in_turbo(css: str) -> bool:
    """Whether turbohtml's CSS would differ from a browser's.

    It misses attributes such as `viewBox`, and its `:empty` allows white space.
    """
    masked = syntax.unquoted(css, css=True)
    spellings = map(turbo.attribute_spelling, re.findall(r"\[\s*([A-Za-z]+)", masked))
    return ":empty" in masked or not all(name.islower() for name in spellings)


def is_same_in_turbo(css: str, attribute: str | None) -> bool:
    """Whether the selector keeps to what the two parsers are tested to agree on."""
    masked = syntax.unquoted(css, css=True)
    # SVG has names such as `clipPath`, which only lexbor matches in any case.
    names = re.findall(r"(?<![.#:=\w-])[A-Za-z]+", f"{masked} {attribute or ''}")
    spellings = (*map(turbo.tag_spelling, names), *map(turbo.attribute_spelling, names))
    is_plain = not _UNUSUAL.search(masked) and all(map(str.islower, (*names, *spellings)))
    is_prefixed = ":" in (attribute or "") or _DISGUISED_ATTRIBUTE.search(css)
    return is_plain and not is_prefixed and not turbo.css_error(css)


def finders(css: str, scoped: bool) -> Reader:
    """`querySelector` and `querySelectorAll`. A selector's first parts may lie outside the row."""
    is_relative = ":scope" in syntax.unquoted(css, css=True)
    query = as_query(css, scoped and is_relative)
    evaluate, first = query.evaluate, query.evaluate_first
    if is_relative or not scoped:
        return Reader(lambda node: next(iter(first(node)), None), evaluate)
    return by_whole_page(evaluate)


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
