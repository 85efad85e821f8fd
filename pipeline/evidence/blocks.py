"""A page cut into blocks of text, such as paragraphs, cells and the entries of a menu."""

import re
from collections import defaultdict
from collections.abc import Container
from functools import cached_property
from itertools import count, pairwise
from typing import Any

import numpy as np

from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.text import BLOCKS, UNSEEN

Array = Any  # NumPy's, or in training PyTorch's.
Style = tuple[str, str | None, str | None, str | None]
"""An element's tag, role, classes and id."""
_HIDES = re.compile(r"display: ?none").search
_MARKS = {"img": 0, "video": 0, "iframe": 0, "svg": 1, "input": 2, "select": 2}
_NO_TEXT = UNSEEN | {*_MARKS, "textarea", "audio", "canvas", "br", "hr", "-comment", None}
_WHOLE = {"pre", "math"}


class Blocks:
    """The text under `root`. A piece is a text node, or a `<pre>` or formula as a whole.

    `elements` are those that hold text, inner ones first. Each holds the blocks from its entry in
    `starts` up to its entry in `ends`.
    """

    def __init__(self, root: RawNode) -> None:
        self.root = root
        self.pieces: list[RawNode] = []
        self.elements: list[RawNode] = []
        texts, tags, spans, breaks, marks = self._walk()
        first, last = np.array(spans, np.intp).reshape(-1, 2).T
        numbers = defaultdict[Style, int](count().__next__)
        self.styles = np.array([numbers[each] for each in map(_style, tags, self.elements)])
        """For each element, the place of its style in `names`."""
        self.names = list(numbers)
        self.is_block = self.are(BLOCKS)
        begins = np.zeros(len(texts) + 1, bool)
        begins[[0, -1, *breaks]] = begins[first[self.is_block]] = begins[last[self.is_block]] = True
        self.cuts = np.flatnonzero(begins)
        """The first piece of each block, and then the number of pieces."""
        block_of = np.cumsum(begins) - 1
        self.starts, self.ends = block_of[first], block_of[last - 1] + 1
        self.texts = [
            " ".join(" ".join(texts[a:b]).split()) for a, b in pairwise(self.cuts.tolist())
        ]
        is_link = self.are({"link", "jump"})
        lengths = np.array([len(text.strip()) for text in texts]) + 0.01
        linked = lengths * _covered(first[is_link], last[is_link], len(texts))
        self.linked = np.bincount(block_of[:-1], linked) / np.bincount(block_of[:-1], lengths)
        """The share of each block that is in links."""
        at, kinds = np.array(marks, np.intp).reshape(-1, 2).T
        self.marks = np.bincount(block_of[at] * 3 + kinds, minlength=3 * len(self.cuts))
        self.marks = self.marks.reshape(-1, 3)[:-1]
        """How many pictures, icons and inputs stand in or just before each block."""

    @cached_property
    def spans(self) -> dict[int, tuple[int, int]]:
        """The start and the end of each element, by its id."""
        ends = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return {node.mem_id: span for node, span in zip(self.elements, ends, strict=True)}

    def are(self, tags: Container[str]) -> Array:
        """Whether each element has one of these tags."""
        return np.array([tag in tags for tag, _, _, _ in self.names])[self.styles]

    def within(self, tags: Container[str]) -> Array:
        """Whether each block is in an element with one of these tags."""
        found = self.are(tags)
        return _covered(self.starts[found], self.ends[found], len(self.texts))

    def _walk(self) -> tuple[list[str], list[str], list[int], list[int], list[int]]:
        pieces, elements = self.pieces, self.elements
        texts: list[str] = []
        tags: list[str] = []
        spans: list[int] = []
        breaks: list[int] = []
        marks: list[int] = []
        # A stack, since pages nest deeper than Python recurses.
        stack = [(self.root, "body", 0, self.root.iter(True, True))]
        while stack:
            for node in stack[-1][3]:
                if (tag := node.tag) == "-text":
                    if not (text := node.text_content).isspace():
                        pieces.append(node)
                        texts.append(text)
                elif tag in _WHOLE:
                    stack.append((node, tag, len(pieces), iter(())))
                    pieces.append(node)
                    texts.append(node.text())
                    break
                elif tag not in _NO_TEXT:
                    stack.append((node, tag, len(pieces), node.iter(True, True)))
                    break
                elif tag in _MARKS:
                    marks += len(pieces), _MARKS[tag]
                elif tag in BLOCKS:
                    breaks.append(len(pieces))
            else:
                node, tag, first, _ = stack.pop()
                if not stack and not pieces:  # Every page has a block, if only an empty one.
                    pieces.append(node)
                    texts.append("")
                if first < len(pieces):
                    elements.append(node)
                    tags.append(tag)
                    spans += first, len(pieces)
        return texts, tags, spans, breaks, marks


def _covered(starts: Array, ends: Array, count: int) -> Array:
    opened, closed = (np.bincount(each, minlength=count + 1) for each in (starts, ends))
    return np.cumsum(opened - closed)[:-1] > 0


def _style(tag: str, element: RawNode) -> Style:
    """An `<a>` that leads to another page has the tag `link`, and within its own page `jump`."""
    get = (found := element.attributes).get
    if tag == "a" and "href" in found:
        tag = "jump" if (found["href"] or "#")[0] == "#" else "link"
    is_hidden = (
        "hidden" in found
        or get("aria-hidden") == "true"
        or ("style" in found and _HIDES(found["style"] or ""))
    )
    return tag, "hidden" if is_hidden else get("role"), get("class"), get("itemprop") or get("id")


def blocks_of(document: RawNode) -> Blocks:
    """The body's blocks, or those of a `<noscript>` that has most of the page's text."""
    blocks = Blocks(document.body or document.root)
    spare = max(blocks.root.css("noscript:has(p, td, li)"), key=_length, default=None)
    if spare is not None and _length(spare) > (shown := 2 * sum(map(len, blocks.texts))):
        return other if sum(map(len, (other := Blocks(spare)).texts)) > shown else blocks
    return blocks


def _length(node: RawNode) -> int:
    return len(node.text())
