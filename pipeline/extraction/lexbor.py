"""The CSS engine: selectolax's lexbor parser."""

from collections.abc import Callable
from operator import attrgetter, methodcaller

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, SelectolaxError

from pipeline.extraction.engine import RawNode
from pipeline.extraction.text import visible_text

# Mutation events make a long <select> quadratic.
_OPTIONS = LexborDocumentOptions.WO_EVENTS
# One call costs as much as searching this many bytes of a page.
_BYTES_PER_CALL = 2000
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
    return _FirstInRow(css).find if scoped else methodcaller("css_first", css)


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
        found = row.css_first(self._css)
        if found is not None and found.mem_id == row.mem_id:  # lexbor tries the row itself too.
            return next(iter(all_finder(self._css, True)(row)), None)
        return found

    def _turn_to(self, document: RawNode) -> None:
        is_listing = self._calls * _BYTES_PER_CALL > len(document.raw_html)
        self._document, self._calls, self._first_below = document, 0, None
        if is_listing:
            self._first_below = first_below = {}
            for match in document.css(self._css):
                above = match.parent
                while above is not None and (key := above.mem_id) not in first_below:
                    first_below[key] = match
                    above = above.parent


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
