"""The types `text`, `markdown` and `sections`: one reading of a tree, written in three forms."""

import html
import re
from collections.abc import Container
from functools import cached_property
from operator import methodcaller
from typing import Any

from msgspec.structs import replace
from selectolax.lexbor import LexborNode

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.prose import writing
from pipeline.extraction.prose.blocks import Block, BlockReader
from pipeline.values import to_str

_TAG = re.compile(r"</\w+>|<(?:br|p|li|img|hr)\b[^<>]*>", re.IGNORECASE)
_TABLE_PART = re.compile(r"<(?:t[dhr]|tbody|thead|tfoot|caption)[\s>]")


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
        self._blocks = BlockReader(node, left_out, images).read()

    @classmethod
    def of(cls, value: object, context: Context, images: bool) -> "Prose":
        """From an element, a value that holds markup, or else plain text."""
        if isinstance(value, Prose):
            return value
        if not isinstance(value, LexborNode):
            markup = text if _TAG.search(text := to_str(value)) else html.escape(text)
            table = "<table role=presentation>" if _TABLE_PART.match(markup) else ""
            body = lexbor.parse(f"<!DOCTYPE html><body>{table}{markup}").body
            value = body.first_child if body.first_child and not body.first_child.next else body
        return cls(value, context, images=images)

    def text(self) -> str:
        return writing.joined(writing.written(self._blocks, None), None)

    def markdown(self) -> str:
        return writing.joined(self._markdown, self._context)

    def sections(self, max_length: int | None = None) -> list[dict[str, Any]]:
        return writing.sections(self._markdown, self._context, max_length)

    @cached_property
    def _markdown(self) -> writing.Written:
        return writing.written(self._titled(), self._context)

    def _titled(self) -> list[Block]:
        blocks, title = self._blocks, self._title
        if blocks and blocks[0].level and writing.plain(blocks[0].content) == title:
            return [replace(blocks[0], level=1), *blocks[1:]]
        return [Block("line", [(title, ())], level=1), *blocks] if title else blocks


def rendering(every: Getter, kind: str, max_length: int | None) -> Getter:
    """`every`, with each value rendered as the type `kind` only when it is asked for."""
    render = methodcaller(kind, max_length) if kind == "sections" else methodcaller(kind)
    images = kind != "text"
    return lambda row, page: (
        render(Prose.of(value, page, images)) for value in every(row, page) if value is not None
    )
