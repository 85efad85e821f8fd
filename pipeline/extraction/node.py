"""What the user's functions are given."""

import functools
from typing import Any

from pipeline.errors import SpecError
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import RawNode, markup_of
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.extraction.selectors.query import NODES, Reader, text_reading
from pipeline.page import Page


class Node:
    """A page, or one element of it. Selectors are CSS or XPath, and work as they do in a spec."""

    def __init__(self, page: Page, element: RawNode | None = None) -> None:
        self.page = page
        self._element = element

    @property
    def path(self) -> str:
        """The page's path inside the source."""
        return self.page.path

    @property
    def url(self) -> str | None:
        """The page's URL, where known."""
        return self.page.url

    @property
    def tag(self) -> str | None:
        """The element's name; None for the page."""
        return getattr(self._tree, "tag", None)

    @property
    def text(self) -> str:
        """The text that a reader sees."""
        return turbo.text(self._tree)

    @property
    def html(self) -> str:
        """The element as markup."""
        return turbo.html(self._tree)

    @property
    def attrs(self) -> dict[str, str]:
        """All the element's attributes."""
        names = self._tree.attrs if self.tag else ()
        return {name: self.attr(name) or "" for name in names}

    @property
    def parent(self) -> "Node | None":
        """The enclosing element; the page for `<html>`, and None for the page."""
        parent = self._tree.parent
        return None if parent is None else Node(self.page, parent)

    @property
    def children(self) -> list["Node | str"]:
        """The child elements, and the child text nodes untouched, in page order."""
        found = turbo.children(self._tree)
        return [each if isinstance(each, str) else Node(self.page, each) for each in found]

    def attr(self, name: str) -> str | None:
        """The value of one of the element's attributes."""
        return turbo.attribute(self._tree, name)

    def get(self, selector: str, *, raw: bool = False) -> Any:
        """The first match's text, or None."""
        value = _reader(selector, raw, self.tag is not None).first(self._tree)
        return value if raw or value != "" else None

    def getall(self, selector: str, *, raw: bool = False) -> list[Any]:
        """The text of every match."""
        values = _reader(selector, raw, self.tag is not None).all(self._tree)
        return [value for value in values if raw or value != ""]

    def select(self, selector: str) -> list["Node"]:
        """Every matching element."""
        found = _reader(selector, None, self.tag is not None).all(self._tree)
        if any(isinstance(each, str | float | bool) for each in found):
            raise ValueError(f"`{selector}` gives values, not elements; use get or getall")
        return [Node(self.page, element) for element in found]

    @property
    def _tree(self) -> RawNode:
        # Parsed on first use: a function that reads only the bytes pays for no tree.
        if self._element is None:
            self._element = turbo.parse(markup_of(self.page))
        return self._element

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and bool(self._tree == other._tree)

    def __hash__(self) -> int:
        return hash(self._tree)

    def __repr__(self) -> str:
        return f"Node({self.path!r}, tag={self.tag!r})"


def tree_of(node: Node) -> RawNode:
    """turbohtml's own element or document."""
    return node._tree


@functools.lru_cache(maxsize=1024)
def _reader(selector: str, raw: bool | None, scoped: bool) -> Reader:
    try:
        reading = NODES if raw is None else text_reading(turbo, raw)
        return compile_selector(selector).reader(turbo, reading, scoped)
    except SpecError as error:
        raise SpecError(f"the call {error}") from None
