"""The CSS engine: selectolax's lexbor parser."""

from collections.abc import Callable
from operator import attrgetter, methodcaller

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, SelectolaxError

from pipeline.extraction.engine import RawNode
from pipeline.extraction.text import visible_text

# Mutation events make a long <select> quadratic.
_OPTIONS = LexborDocumentOptions.WO_EVENTS
_BLANK = LexborHTMLParser("")

answers_xpath = False
identity = attrgetter("mem_id")
text_content = methodcaller("text")
html = attrgetter("html")


def supports(css: str) -> bool:
    """Whether lexbor can parse the selector."""
    try:
        _BLANK.css_first(css)
    except SelectolaxError:
        return False
    return True


def parse(markup: bytes | str) -> RawNode:
    return LexborHTMLParser(markup, options=_OPTIONS)


def first_finder(css: str, scoped: bool) -> Callable[[RawNode], RawNode | None]:
    if not scoped:
        return methodcaller("css_first", css)
    find_all = all_finder(css, scoped)

    def first(node: RawNode) -> RawNode | None:
        found = node.css_first(css)
        if found is not None and found.mem_id == node.mem_id:
            return next(iter(find_all(node)), None)
        return found

    return first


def all_finder(css: str, scoped: bool) -> Callable[[RawNode], list[RawNode]]:
    if not scoped and "," not in css:
        return methodcaller("css", css)

    def find_all(node: RawNode) -> list[RawNode]:
        # lexbor reports a node once per member of a comma list, and tries the scope itself.
        found = {match.mem_id: match for match in node.css(css)}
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


def text(node: RawNode) -> str:
    child = node.first_child
    if child is None:
        if node.tag != "template":
            return ""
        return " ".join(visible_text(inner, children) for inner in node.template_fragments()[:1])
    if child.next is None and (alone := child.text_content) is not None:
        return " ".join(alone.split())
    return visible_text(node, children)
