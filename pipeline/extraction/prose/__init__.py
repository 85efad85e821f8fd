"""The types `text`, `markdown` and `sections`: one reading of a tree, written in three forms."""

import html
import re
from collections.abc import Container
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from pipeline.extraction.context import Context
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.prose import writing
from pipeline.extraction.prose.blocks import Block, BlockReader
from pipeline.values import to_str

_TAG = re.compile(r"</\w+>|<(?:br|p|li|img|hr)\b[^<>]*>", re.IGNORECASE)


class Prose:
    """A lexbor element, less the nodes whose `mem_id` is in `left_out`. Markdown gets `title`."""

    def __init__(
        self,
        node: RawNode,
        context: Context,
        left_out: Container[int] = (),
        title: str | None = None,
        images: bool = True,
    ) -> None:
        self._context, self._title = context, " ".join((title or "").split())
        self._blocks = BlockReader(left_out, images).read(node)

    @classmethod
    def of(cls, value: object, context: Context) -> "Prose":
        """From a value that holds markup, or else plain text."""
        if isinstance(value, Prose):
            return value
        markup = text if _TAG.search(text := to_str(value)) else html.escape(text)
        # Only in a template may a fragment start with any element, such as a cell.
        parsed = LexborHTMLParser(markup, is_fragment=True, fragment_tag="template")
        first: RawNode = parsed.root
        is_alone = first is None or (first.next is None and first.is_element_node)
        return cls(first if is_alone else first.parent, context)

    def text(self) -> str:
        return writing.joined(self._blocks, None)

    def markdown(self) -> str:
        return writing.joined(self._titled, self._context)

    def sections(self, max_length: int | None = None) -> list[dict[str, Any]]:
        return writing.sections(self._titled, self._context, max_length)

    @cached_property
    def _titled(self) -> list[Block]:
        blocks, title = self._blocks, self._title
        if blocks and blocks[0].level and writing.plain(blocks[0].content) == title:
            return [blocks[0]._replace(level=1), *blocks[1:]]
        return [Block("line", [(title, ())], level=1), *blocks] if title else blocks
