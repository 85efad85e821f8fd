"""Which parts of a page are its main text, and what kind of page it is."""

import math
from functools import cached_property

import numpy as np

from pipeline.evidence.blocks import Array, blocks_of
from pipeline.evidence.features import features_of
from pipeline.evidence.network import KINDS, Network, trained
from pipeline.extraction.parsers.engine import RawNode

_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_CELLS = {"td", "th"}


class MainText:
    """The network's answers for one page in lexbor's tree. The tree is not changed."""

    def __init__(self, document: RawNode, network: Network | None = None) -> None:
        self.blocks = blocks_of(document)
        features, network = features_of(self.blocks, document), network or trained()
        odds, kinds = network(features)
        self.sizes = features.sizes[:, 0]
        self.scores, self._article_scores = network.liking(odds).T
        """For each block, how likely it is main text, and the narrower text of a news article."""
        # Nearly `exp`, whose last digit differs between machines.
        odds = [math.prod([1 + each / 64] * 64) for each in (kinds[0] - kinds.max()).tolist()]
        self.kinds = {kind: each / math.fsum(odds) for kind, each in zip(KINDS, odds, strict=True)}
        self.kind: str = KINDS[kinds.argmax()]

    def score(self, node: RawNode) -> float:
        """How much of the text in an element is main text, from 0 to 1."""
        main, size = self._amounts(node)
        return main / (size or 1)

    def share(self, node: RawNode) -> float:
        """How much of the page's main text is in an element, from 0 to 1."""
        return self._amounts(node)[0] / (self._before[-1][0] or 1)

    @cached_property
    def content(self) -> Array:
        """Whether each block is main text."""
        return self._chosen(self.scores, likely=0.35, reach=3)

    @cached_property
    def article(self) -> Array:
        """Whether each block is an article's own text, and no byline, caption or the like."""
        # The news that it learned from has few tables, so their cells count as in any main text.
        is_cell = self.blocks.within({*_CELLS, "dl"}) & (self.sizes < 80)
        scores = np.where(is_cell, self.scores > 0.35, self._article_scores)
        kept = self._chosen(scores, likely=0.7, reach=1)
        kept[: (self._article_scores > 0.1).argmax()] = False
        return kept

    def _chosen(self, scores: Array, likely: float, reach: int) -> Array:
        """Code goes with the text before it, and a heading with any of the next `reach` blocks."""
        kept = np.append(scores > likely * scores.max(), False)
        for at in np.flatnonzero(self.blocks.within({"pre"})):
            kept[at] |= kept[at - 1]
        tables = self.blocks.are({"table"})
        for cells in map(slice, self.blocks.starts[tables], self.blocks.ends[tables]):
            # A table of short cells holds data, which is of no use in part.
            kept[cells] |= kept[cells].mean() >= 0.25 and self.sizes[cells].max() < 300
        before = kept.copy()
        for at in np.flatnonzero(self.blocks.within(_HEADINGS) & ~kept[:-1])[::-1]:
            kept[at] = kept[at + 1] or before[at : at + 1 + reach].any()
        return kept[:-1]

    def left_out(self, chosen: Array) -> set[int]:
        """The ids of the nodes that hold nothing chosen. A cell stays, to keep its column."""
        blocks, before = self.blocks, np.append(0, np.cumsum(chosen))
        is_out = (before[blocks.ends] == before[blocks.starts]) & ~blocks.are(_CELLS)
        pieces = np.flatnonzero(np.repeat(~chosen, np.diff(blocks.cuts)))
        found = {blocks.elements[at].mem_id for at in np.flatnonzero(is_out).tolist()}
        return found | {blocks.pieces[at].mem_id for at in pieces.tolist()}

    def _amounts(self, node: RawNode) -> tuple[float, float]:
        start, end = (self._before[at] for at in self.blocks.spans.get(node.mem_id, (0, 0)))
        return end[0] - start[0], end[1] - start[1]

    @cached_property
    def _before(self) -> list[list[float]]:
        """The size of the main text, and of all text, before each block."""
        amounts = np.column_stack([self.scores * self.sizes, self.sizes])
        return [[0, 0], *amounts.cumsum(0, float).tolist()]
