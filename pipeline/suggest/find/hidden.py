"""Text that a page holds for screen readers, or does not show at all."""

import re

from pipeline.extraction.node import Node
from pipeline.extraction.parsers.hidden import audience
from pipeline.page import Page

_CLIPPED = re.compile(rb"clip(: ?rect\( ?[01](px)?[ ,]|-path: ?inset\((50|100)%)")
_MAX_INSIDE = 40


class HiddenTextFinder:
    """Knows the usual ways to hide text, and the classes that the `example` page clips."""

    def __init__(self, example: Page) -> None:
        self._clipped: set[str] = set()
        for found in _CLIPPED.finditer(markup := example.body):
            rule = markup[max(0, found.start() - 1000) : found.start()].rpartition(b"}")[2]
            selectors = rule.rpartition(b"{")[0].decode("latin-1")
            self._clipped.update(re.findall(r"(?:^|[,>])\s*\.([\w-]+)\s*(?=,|$)", selectors))

    def shown(self, node: Node) -> str:
        """The element's text, less what is hidden at its start and its end."""
        text = node.text
        hidden = [each.text for each in node.select("*")[:_MAX_INSIDE] if self._hides(each)]
        for piece in hidden:
            text = text.removeprefix(piece).strip() or text
        for piece in reversed(hidden):
            text = text.removesuffix(piece).strip() or text
        return text

    def _hides(self, node: Node) -> bool:
        names = (node.attr("class") or "").split()
        return (
            node.tag in ("title", "desc")  # Of an icon.
            or audience(node.attr) != "everyone"
            or not self._clipped.isdisjoint(names)
        )
