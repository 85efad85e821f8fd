"""The CSS engine: selectolax's lexbor parser."""

import functools
import re
import threading
from collections.abc import Callable
from operator import attrgetter, methodcaller
from typing import Any

from selectolax.lexbor import (
    LexborCSSSelector,
    LexborDocumentOptions,
    LexborHTMLParser,
    SelectolaxError,
)

from pipeline.extraction.parsers import syntax
from pipeline.extraction.parsers.engine import PARSED, RawNode, Xhtml
from pipeline.extraction.parsers.text import UNSEEN, visible_text

# Mutation events make a long <select> quadratic.
_OPTIONS = int(LexborDocumentOptions.WO_EVENTS)
# One call costs as much as searching this many bytes of a page.
_BYTES_PER_CALL = 2000
_LEADING_PSEUDO_CLASS = re.compile(r"(?<![^\s(,>+~]):")
# Attributes that SVG and MathML also have with a prefix, as in `xlink:title`, or escaped names.
_MAY_BE_PREFIXED = re.compile(
    r"\[[\s|]*+(actuate|arcrole|base|href|lang|role|show|space|title|type|xlink"
    r"|(?:[a-z]*+\\(?:[\da-f]{1,6}+ ?|[g-z]))++[a-z]*+)\s*+[\]=~|^$*]",
    re.I,
)

answers_xpath = False
identity = attrgetter("mem_id")
text_content = methodcaller("text")
html = attrgetter("html")
copy, text_node = methodcaller("clone"), str


class _Matcher(threading.local):
    """One selector engine a thread. Making one a document costs as much as parsing a small page."""

    def __init__(self) -> None:
        matcher: Any = LexborCSSSelector()  # type: ignore[no-untyped-call]
        self.first: Callable[[str, RawNode], list[RawNode]] = matcher.find_first
        self.all: Callable[[str, RawNode], list[RawNode]] = matcher.find
        self.document: RawNode = None
        self.told_apart: set[str] = set()


_matcher = _Matcher()


def supports(css: str) -> bool:
    """Whether lexbor can parse the selector."""
    try:
        parse("").css_first(css)
    except SelectolaxError:
        return False
    return True


def parse(markup: bytes | str, is_followed: bool = False) -> RawNode:
    if type(markup) is Xhtml:
        return _from_xml(markup)
    return LexborHTMLParser(markup, options=_OPTIONS)


def _from_xml(markup: Xhtml) -> RawNode:
    """Build the XML's own tree. HTML's rules would move some elements."""
    from pipeline.extraction.parsers.xhtml import as_html, parts

    document = parse("<!DOCTYPE html>")
    root = document.root
    # The document's `head` and `body` go on pointing at these two, so they are used again.
    unused = {"head": document.head, "body": document.body}

    def add_element(parent: RawNode, tag: str) -> RawNode:
        if parent is root and tag in unused:
            return unused.pop(tag)
        parent.insert_child(document.create_node(tag))
        return parent.last_child

    pending = [(markup.root, root)]
    while pending:
        source, target = pending.pop()
        _set_attributes(target, source.attrib)
        for child in parts(source):
            if isinstance(child, str):
                target.insert_child(child)
            elif child.tag in PARSED:
                holder = add_element(target, "div")
                holder.inner_html = as_html(child)
                holder.unwrap()
            else:
                pending.append((child, add_element(target, child.tag)))
    return document


def _set_attributes(element: RawNode, attributes: dict[str, str]) -> None:
    for name, value in attributes.items():
        element.attrs[name] = value


@functools.lru_cache(maxsize=1024)
def _starred(css: str) -> str:
    """`:is(.a) b` as `*:is(.a) b`. Without the star, lexbor tries only the nearest ancestor."""
    for found in reversed(list(_LEADING_PSEUDO_CLASS.finditer(syntax.unquoted(css, css=True)))):
        css = f"{css[: found.start()]}*{css[found.start() :]}"
    return css


def _by_whole_names(css: str, find: Callable[[RawNode], Any]) -> Callable[[RawNode], Any]:
    """lexbor takes a parsed `xlink:title` for a match of `[title]`, but not one that was set."""
    names = set(_MAY_BE_PREFIXED.findall(css))

    def after_setting(node: RawNode) -> Any:
        document: RawNode = getattr(node, "parser", node)
        if document is not _matcher.document:
            _matcher.document, _matcher.told_apart = document, set()
        for name in names - _matcher.told_apart:
            _matcher.told_apart.add(name)
            for element in _matcher.all(f"[{name}]:is(svg, math, svg *, math *)", document.root):
                for key in (stated := element.attributes):  # All, to keep their order.
                    del element.attrs[key]
                _set_attributes(element, stated)
        return find(node)

    return after_setting if names else find


def first_finder(css: str, scoped: bool) -> Callable[[RawNode], RawNode | None]:
    css = _starred(css)

    def in_page(document: RawNode) -> RawNode | None:
        return found[0] if (found := _matcher.first(css, document.root)) else None

    return _by_whole_names(css, _FirstInRow(css).find if scoped else in_page)


class _FirstInRow:
    """lexbor parses a selector anew on every call, which on a listing outweighs the page's parse.

    So where the last page had many rows, one search of the page answers for all of them.
    """

    def __init__(self, css: str) -> None:
        self._css = css
        self._document: RawNode = None
        self._calls = 0
        self._first_below: dict[int, RawNode] | None = None

    def find(self, row: RawNode) -> RawNode | None:
        if row.parser is not self._document:
            self._turn_to(row.parser)
        self._calls += 1
        if self._first_below is not None:
            return self._first_below.get(row.mem_id)
        found = _matcher.first(self._css, row)
        if found and found[0].mem_id == row.mem_id:  # lexbor may match the row itself.
            found = all_finder(self._css, True)(row)
        return found[0] if found else None

    def _turn_to(self, document: RawNode) -> None:
        is_listing = self._calls * _BYTES_PER_CALL > len(document.raw_html)
        self._document, self._calls, self._first_below = document, 0, None
        if is_listing:
            self._first_below = first_below = {}
            for match in _matcher.all(self._css, document.root):
                above = match.parent
                while above is not None and (key := above.mem_id) not in first_below:
                    first_below[key] = match
                    above = above.parent


def all_finder(css: str, scoped: bool) -> Callable[[RawNode], list[RawNode]]:
    css = _starred(css)
    if not scoped and "," not in css:
        return _by_whole_names(css, lambda document: _matcher.all(css, document.root))

    def find_all(node: RawNode) -> list[RawNode]:
        # lexbor reports a node once per member of a comma list, and tries the scope itself.
        found = {match.mem_id: match for match in _matcher.all(css, node if scoped else node.root)}
        if scoped:
            found.pop(node.mem_id, None)
        return list(found.values())

    return _by_whole_names(css, find_all)


def attribute(node: RawNode, name: str) -> str | None:
    return node.attrs.sget(name, None)  # type: ignore[no-any-return]


def children(node: RawNode) -> list[RawNode | str]:
    if type(node) is LexborHTMLParser:
        return [node.root]
    return [
        child.text_content if child.is_text_node else child
        for child in node.iter(True)
        if child.is_text_node or child.is_element_node
    ]


def elements(node: RawNode) -> list[RawNode]:
    return [child for child in node.iter() if child.is_element_node]


def beside(node: RawNode, is_forward: bool) -> RawNode | None:
    while (node := node.next if is_forward else node.prev) is not None:
        if node.is_element_node:
            break
    return node


def text(node: RawNode) -> str:
    child = node.first_child
    if child is None:
        if node.tag != "template":
            return ""
        return " ".join(visible_text(inner, children) for inner in node.template_fragments()[:1])
    # Most texts stand alone, if inside some wrappers.
    while child is not None and child.next is None:
        if (alone := child.text_content) is not None:
            return " ".join(alone.split())
        child = None if child.tag in UNSEEN else child.first_child
    return visible_text(node, children)
