"""The text of a page in reading order, with the element that holds each piece."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from pipeline.extraction.engine import Engine, RawNode
from pipeline.extraction.product import words
from pipeline.extraction.text import UNSEEN

_NOT_SHOWN = UNSEEN | {"head", "noscript", "svg", "iframe", "textarea", "select"}
_HEADINGS = {"h1", "h2", "h3"}
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[-_]+")
_HIDING_STYLE = re.compile(r"display: *none|visibility: *hidden")
_UNPRINTED = re.compile("[\u200b\u200e\u200f\u202a-\u202e\ufeff]")
_TITLE_BREAK = re.compile(r" [-–—:·»/]+ |[|｜]")
# How far up from a piece its surroundings are looked at, which bounds the work on any page.
_MAX_CLIMB = 40
# The most pieces in the box that a list gives one product.
_MAX_CARD = 40
# How many pieces from the top a logo can be.
_MASTHEAD = 30
# How far into a page an element that is only called the name is looked for.
_MAX_LEAD = 2000
_MONEY = re.compile("[$£¥\u20a0-\u20bf円元원]")


class Box:
    """An element, which holds the pieces from `start` up to `end`."""

    def __init__(self, engine: Engine, node: RawNode, tag: str, parent: "Box | None", start: int):
        self.engine = engine
        self.node = node
        self.tag = tag
        self.parent = parent
        self.start = self.end = start

    def attribute(self, name: str) -> str:
        """The attribute's value, or an empty text."""
        return (self.parent and self.engine.attribute(self.node, name)) or ""

    def holds(self, position: int) -> bool:
        """Whether the piece at `position` is inside."""
        return self.start <= position < self.end

    def lineage(self, count: int = _MAX_CLIMB) -> list["Box"]:
        """This element and those around it, innermost first."""
        found = [self]
        while len(found) < count and (parent := found[-1].parent):
            found.append(parent)
        return found

    @cached_property
    def hints(self) -> str:
        """What the page's author calls the element, as words in lower case."""
        return _as_words(" ".join(map(self.attribute, ("class", "id", "itemprop", "data-testid"))))

    @cached_property
    def is_hidden(self) -> bool:
        """Whether its own attributes hide it. Style sheets are not known."""
        if self.parent and self.engine.attribute(self.node, "hidden") is not None:
            return True
        classes = self.attribute("class")
        is_responsive = re.search(r"\bd-\w\w-|\w:", classes)
        return bool(
            _HIDING_STYLE.search(self.attribute("style"))
            or (words.HIDDEN_CLASS.search(classes) and not is_responsive)
        )

    @cached_property
    def is_aside(self) -> bool:
        """Whether it says that it is about the site, or about other products."""
        return self.tag in ("nav", "footer") or _names_an_aside(self.hints)

    @cached_property
    def leads_away(self) -> bool:
        """Whether it is a link to another page."""
        href = self.attribute("href") if self.tag == "a" else ""
        return bool(href) and not href.startswith(("#", "javascript:"))


# A site uses the same few names on every page.
@lru_cache(maxsize=4096)
def _as_words(names: str) -> str:
    return _WORD_BREAK.sub(" ", names[:500]).lower()


@lru_cache(maxsize=4096)
def _names_an_aside(hints: str) -> bool:
    return bool(words.ASIDE_CLASS.search(hints))


class Piece(NamedTuple):
    """One text node, with its white space collapsed."""

    text: str
    box: Box


class Outline:
    """A page's pieces of text, and its headings."""

    def __init__(self, engine: Engine, document: RawNode) -> None:
        self.pieces: list[Piece] = []
        self.headings: list[Box] = []
        pieces, children = self.pieces, engine.children
        box = Box(engine, document, "", None, 0)
        pending: list[RawNode | str | None] = [None, *children(document)]
        while pending:
            item = pending.pop()
            if type(item) is str:
                if not item.isascii():
                    item = _UNPRINTED.sub("", item)
                if item and not item.isspace():
                    pieces.append(Piece(" ".join(item.split()), box))
            elif item is None:
                box.end = len(pieces)
                box = box.parent or box
            elif (tag := item.tag) not in _NOT_SHOWN and (inside := children(item)):  # type: ignore[union-attr]
                box = Box(engine, item, tag, box, len(pieces))
                if tag in _HEADINGS:
                    self.headings.append(box)
                pending.append(None)
                pending += inside[::-1]

    def text(self, position: int) -> str:
        """The piece at `position`, or nothing if that is off the page."""
        return self.pieces[position].text if 0 <= position < len(self.pieces) else ""

    def text_of(self, box: Box) -> str:
        """The start of the element's text."""
        return " ".join(
            piece.text for piece in self.pieces[box.start : min(box.end, box.start + 30)]
        )

    def are_close(self, one: int, other: int, pieces: int = 8) -> bool:
        """Whether two pieces are in one small element."""
        for box in self.pieces[one].box.lineage(5):
            if box.holds(other):
                return box.end - box.start <= pieces
        return False

    def apart_from(self, position: int, heading: int) -> list[Box]:
        """The elements around a piece that do not hold the heading too."""
        return [box for box in self.pieces[position].box.lineage() if not box.holds(heading)]

    def in_cards(self, positions: list[int], heading: int) -> set[int]:
        """Those of `positions` that are spread over like boxes, each linking to another page."""
        runs: dict[tuple[Box | None, str], dict[Box, list[int]]] = {}
        for position in positions:
            for box in self.apart_from(position, heading)[:10]:
                if box.end - box.start <= _MAX_CARD:
                    runs.setdefault((box.parent, box.tag), {}).setdefault(box, []).append(position)
        found: set[int] = set()
        for run in runs.values():
            cards = [box for box in run if len(run) > 1 and self._has_link(box.start, box.end)]
            # Two rows of a price table may each end in a link to details, but start with none.
            if len(cards) == 2:
                cards = [box for box in cards if self._has_link(box.start, min(run[box]) + 1)]
            kinds = Counter(box.attribute("class").strip().partition(" ")[0] for box in cards)
            if max(kinds.values(), default=0) > 1:
                found.update(position for box in cards for position in run[box])
        return found

    def _has_link(self, start: int, end: int) -> bool:
        pieces = self.pieces[start:end]
        return any(box.leads_away for piece in pieces for box in piece.box.lineage(6))

    def is_main(self, position: int, heading: int, may_be_folded: bool = False) -> bool:
        """Whether nothing marks the piece as hidden, or as being about something else."""
        apart = self.apart_from(position, heading)
        return not any(box.is_aside or (box.is_hidden and not may_be_folded) for box in apart)


def likeness(text: str, title: str) -> float:
    """From 0 to 1: how much of `text` is in `title`, and to a lesser degree the reverse."""
    ours, theirs = _pairs(text), _pairs(title)
    if not ours or not theirs:
        return 0
    shared = len(ours & theirs)
    return shared / len(ours) * min(1, 0.3 + 1.4 * shared / len(theirs))


@lru_cache(maxsize=64)
def _pairs(text: str) -> set[tuple[str, str]]:
    """Pairs of letters, since not every script has words."""
    letters = re.sub(r"\W+", "", text[:300].lower())
    return set(pairwise(letters))


def find_heading(outline: Outline, titles: list[str]) -> Box | None:
    """The element that names the page's subject: an `<h1>`, or what reads like its title."""
    folded = [title.lower() for title in titles]
    echoes = [
        box
        for text, box in outline.pieces
        if 3 < len(text) < 300 and any(text.lower() in title for title in folded)
    ]

    # A title ends with the site's name, which a logo repeats.
    endings = {parts[-1].strip() for parts in map(_TITLE_BREAK.split, folded) if len(parts) > 1}
    endings = {end for end in endings if all(len(end) < len(t) / 2 for t in folded if end in t)}

    def merit(box: Box) -> float:
        text, around = outline.text_of(box), box.lineage()
        score = 4 * max((likeness(text, title) for title in titles), default=0)
        score += {"h1": 2.5, "h2": 0.7, "h3": 0.3}.get(box.tag, 0)
        score += any(words.NAME_CLASS.search(each.hints) for each in around[:2]) * 1.5
        score += any(map(_looks_priced, outline.pieces[box.end : box.end + 25])) * 1.2
        may_be_logo = box.start < _MASTHEAD or box.tag not in _HEADINGS
        score -= (may_be_logo and text.lower() in endings) * 3
        score -= any(each.is_hidden for each in around) * 1.5
        score -= any("logo" in each.hints for each in around[:2]) * 2
        score -= any(each.is_aside for each in around[:4]) * 2
        score -= any(each.leads_away for each in outline.pieces[box.start].box.lineage(4)) * 1.5
        return score - box.start / len(outline.pieces)

    first_rank = [box for box in outline.headings if box.tag == "h1"]
    named = (box for _, box in outline.pieces[:_MAX_LEAD] if words.NAME_CLASS.search(box.hints))
    boxes = [*first_rank[:20], *outline.headings[:40], *echoes[:40]]
    if not echoes:
        boxes += islice(named, 20)
    best = max(
        (box for box in dict.fromkeys(boxes) if box.end > box.start), key=merit, default=None
    )
    return best if best and (best.tag == "h1" or merit(best) > 0.5) else None


def _looks_priced(piece: Piece) -> bool:
    is_short = len(piece.text) < 30
    return is_short and bool(_MONEY.search(piece.text) or words.PRICE_CLASS.search(piece.box.hints))
