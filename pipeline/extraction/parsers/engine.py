"""What the row logic needs from an HTML5 parser. `lexbor` and `turbo` are the two modules."""

import codecs
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from w3lib.encoding import html_encoding

from pipeline.page import Page

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# A parser's own document, element or comment object.
RawNode = Any
# UTF-8, a text, or the root of a well-formed XHTML page.
Markup: TypeAlias = "bytes | str | Element"


class Engine(Protocol):
    """A parser's tree, behind the few operations that differ between parsers."""

    @property
    def answers_xpath(self) -> bool:
        """Whether its trees are turbohtml's."""

    def parse(self, markup: Markup, is_followed: bool = False) -> RawNode:
        """The document. Markup that the projection has followed is not deep."""

    def first_finder(self, css: str, scoped: bool) -> Callable[[RawNode], RawNode | None]:
        """`querySelector`. If `scoped`, it is called on elements, otherwise on the document."""

    def all_finder(self, css: str, scoped: bool) -> Callable[[RawNode], list[RawNode]]:
        """`querySelectorAll`."""

    def attribute(self, node: RawNode, name: str, /) -> str | None:
        """`getAttribute`."""

    def children(self, node: RawNode, /) -> list[RawNode | str]:
        """The child elements, and the child text nodes as `str`."""

    def elements(self, node: RawNode, /) -> list[RawNode]:
        """The child elements of an element."""

    def beside(self, node: RawNode, is_forward: bool, /) -> RawNode | None:
        """`nextElementSibling`, or `previousElementSibling`."""

    def copy(self, node: RawNode, /) -> RawNode:
        """`cloneNode(true)`."""

    def text_node(self, text: str, /) -> Any:
        """What `insert_after` takes for a text."""

    def identity(self, node: RawNode, /) -> Hashable:
        """Equal for two objects that stand for one node."""

    def text_content(self, node: RawNode, /) -> str:
        """`textContent`."""

    def text(self, node: RawNode, /) -> str:
        """The text that a reader sees."""

    def html(self, node: RawNode, /) -> str:
        """`outerHTML`."""


def markup_of(page: Page) -> Markup:
    """The page for a parser. UTF-8 goes in undecoded, which is faster."""
    if page.is_xhtml:
        from pipeline.extraction.parsers import xhtml

        if (root := xhtml.read(page.text)) is not None:
            return root
    if html_encoding(page.content_type, page.body, url=page.url) == "utf-8":
        # `removeprefix` would copy a page that has none.
        return page.body[3:] if page.body.startswith(codecs.BOM_UTF8) else page.body
    return page.text
