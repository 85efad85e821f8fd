"""The engine for plain CSS, prose and presets: selectolax's lexbor parser."""

import threading
from collections.abc import Callable
from operator import attrgetter, methodcaller
from typing import Any

from selectolax.lexbor import LexborCSSSelector, LexborDocumentOptions, LexborHTMLParser

from pipeline.extraction.parsers.engine import Markup, RawNode
from pipeline.extraction.parsers.text import UNSEEN, visible_text

# Mutation events make a long <select> quadratic.
_OPTIONS = int(LexborDocumentOptions.WO_EVENTS)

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


_matcher = _Matcher()


def parse(markup: Markup, is_followed: bool = False) -> RawNode:
    if isinstance(markup, bytes | str):
        return LexborHTMLParser(markup, options=_OPTIONS)
    from pipeline.extraction.parsers.xhtml import to_lexbor

    return to_lexbor(markup, parse("<!DOCTYPE html>"))


def first_finder(css: str, scoped: bool) -> Callable[[RawNode], RawNode | None]:
    def find(node: RawNode) -> RawNode | None:
        found = _matcher.first(css, node if scoped else node.root)
        if scoped and found and found[0].mem_id == node.mem_id:
            found = all_finder(css, True)(node)
        return found[0] if found else None

    return find


def all_finder(css: str, scoped: bool) -> Callable[[RawNode], list[RawNode]]:
    if not scoped and "," not in css:
        return lambda document: _matcher.all(css, document.root)

    def find_all(node: RawNode) -> list[RawNode]:
        # lexbor reports a node once per member of a comma list, and tries the scope itself.
        found = {match.mem_id: match for match in _matcher.all(css, node if scoped else node.root)}
        if scoped:
            found.pop(node.mem_id, None)
        return list(found.values())

    return find_all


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
