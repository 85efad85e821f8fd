"""The text of a page in reading order, with the element that holds each piece."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from itertools import islice

from pipeline.evidence import words
from pipeline.evidence.appearance import Appearance
from pipeline.evidence.repeats import Repeats
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.hidden import audience
from pipeline.extraction.parsers.text import UNSEEN

_NOT_SHOWN = UNSEEN | {"head", "svg", "textarea", "select"}
HEADINGS = {"h1", "h2", "h3"}
_UNPRINTED = re.compile("[\u200b\u200e\u200f\u202a-\u202e\ufeff]")
# How far up from a piece its surroundings are looked at, which bounds the work on any page.
_MAX_CLIMB = 40
# A product's card in a list has at most this many pieces of text.
_MAX_CARD = 40


@lru_cache(maxsize=4096)  # A site uses the same few names on every page.
def _called(*names: str | None) -> tuple[str, bool, bool]:
    text = words.in_names(*names)
    return text, bool(words.PRICE_CLASS.search(text)), bool(words.ASIDE_CLASS.search(text))


class Box:
    """An element, which holds the pieces from `start` up to `end`."""

    def __init__(self, node: RawNode, parent: "Box | None", start: int, end: int) -> None:
        self.node = node
        self.tag = tag = node.tag
        self.start = start
        self.end = end
        self.above: tuple[Box, ...] = (parent, *parent.above[: _MAX_CLIMB - 2]) if parent else ()
        """The elements around it, innermost first."""
        get = node.attributes.get
        names = get("class"), get("id"), get("itemprop"), get("data-testid")
        self.names, self.is_price, is_aside = _called(*names)
        """Its class and id as words in lower case, and what those call it."""
        self.style = tag, self.names
        self.is_aside = is_aside or tag in ("nav", "footer")
        """Whether it says that it is about the site, or about other products."""
        self.leads_away = tag == "a" and not (get("href") or "#").startswith(("#", "javascript:"))
        """Whether it is a link to another page."""

    @cached_property
    def is_hidden(self) -> bool:
        """Whether its own attributes hide it from everyone."""
        get = self.node.attributes.get  # lexbor gives None for an attribute that has no value.
        return get("hidden", "") is None or audience(get) == "nobody"

    def lineage(self, count: int = _MAX_CLIMB) -> tuple["Box", ...]:
        """This element and those around it, innermost first."""
        return (self, *self.above[: count - 1])


class Outline:
    """A page's pieces of text: its text nodes, with their white space collapsed.

    The rules look at few of a page's elements, so each becomes a `Box` only when asked for.
    """

    def __init__(self, document: RawNode) -> None:
        self.appearance, self._repeats = Appearance(lexbor, document), Repeats(lexbor)
        self.pieces: list[str] = []
        self.headings: list[RawNode] = []
        self._text_nodes: list[RawNode] = []
        self._starts: dict[int, int] = {}
        """For each node that is shown, by its id, how many pieces come before it."""
        pieces, starts, count = self.pieces, self._starts, 0
        nodes = document.root.traverse(include_text=True, skip_empty=True)
        for node in nodes:
            starts[node.mem_id] = count
            if (text := node.text_content) is not None:
                if text := " ".join((text if text.isascii() else _UNPRINTED.sub("", text)).split()):
                    pieces.append(text)
                    self._text_nodes.append(node)
                    count += 1
            elif (tag := node.tag) in _NOT_SHOWN:
                inside = len(list(node.traverse(include_text=True, skip_empty=True))) - 1
                next(islice(nodes, inside, inside), None)
            elif tag in HEADINGS and node.first_child is not None:
                self.headings.append(node)
        top = document.root.parent
        self._boxes = {top.mem_id: Box(top, None, 0, count)}
        self._holders: list[Box | None] = [None] * count

    def box_of(self, node: RawNode) -> Box:
        """The box of an element that is shown."""
        boxes, starts, unknown = self._boxes, self._starts, []
        while (box := boxes.get(node.mem_id)) is None:
            unknown.append(node)
            node = node.parent
        for node in reversed(unknown):
            following = node.next
            while following is not None and following.mem_id not in starts:
                following = following.next
            end = box.end if following is None else starts[following.mem_id]
            box = boxes[node.mem_id] = Box(node, box, starts[node.mem_id], end)
        return box

    def shows(self, node: RawNode) -> bool:
        """Whether an element is in the part of the page that is shown."""
        return node.mem_id in self._starts and node.tag not in _NOT_SHOWN

    def box_at(self, position: int) -> Box:
        """The element that holds the piece at `position`."""
        if (box := self._holders[position]) is None:
            box = self._holders[position] = self.box_of(self._text_nodes[position].parent)
        return box

    def text(self, position: int) -> str:
        """The piece at `position`, or nothing if that is off the page."""
        return self.pieces[position] if 0 <= position < len(self.pieces) else ""

    def text_of(self, box: Box) -> str:
        """The start of the element's text."""
        return " ".join(self.pieces[box.start : min(box.end, box.start + 30)])

    def are_close(self, one: int, other: int, pieces: int = 8) -> bool:
        """Whether two pieces are in one small element."""
        for box in self.box_at(one).lineage(5):
            if box.start <= other < box.end:
                return box.end - box.start <= pieces
        return False

    def apart_from(self, position: int, heading: int) -> list[Box]:
        """The elements around a piece that do not hold the heading too."""
        return [b for b in self.box_at(position).lineage() if not b.start <= heading < b.end]

    def in_cards(self, positions: list[int], heading: int) -> set[int]:
        """Those of `positions` that are spread over like boxes, each linking to another page."""
        held: dict[Box, list[int]] = {}
        for position in positions if len(positions) > 1 else ():
            for box in self.apart_from(position, heading)[:10]:
                if box.end - box.start <= _MAX_CARD:
                    held.setdefault(box, []).append(position)
        # Peers have one grandparent, and most boxes have none to be compared with.
        kin = Counter((box.above[1:2], box.tag) for box in held)
        related = (box for box in held if kin[box.above[1:2], box.tag] > 1)
        linked = {box.node.mem_id: box for box in related if self.has_link(box.start, box.end)}
        found: set[int] = set()
        for box in (box for box in linked.values() if not found.issuperset(held[box])):
            cards = [linked[peer.mem_id] for peer in self._repeats.peers(box.node, linked)]
            # Two tabs, or two rows of a price table, have no link before their values.
            if len(cards) > 2 or sum(self.has_link(c.start, min(held[c]) + 1) for c in cards) > 1:
                # A linking box among cards is one too, whatever its layout.
                cards += [each for each in linked.values() if each.above[0] is box.above[0]]
                found.update(position for each in cards for position in held[each])
        return found

    def follows_teaser(self, position: int, heading: int) -> bool:
        """Whether a piece stands under a linked picture and name, as in a card that is alone."""
        small = [b for b in self.apart_from(position, heading) if b.end - b.start <= _MAX_CARD]
        before = range(max(small[-1].start, position - 4), position) if small else ()
        names = (at for at in before if len(self.text(at)) > 20)
        linked = (self.text(at) for at in names if self.has_link(at, at + 1))
        is_named = any(name != self.text(heading) for name in linked)
        return is_named and small[-1].node.css_first("a[href] img") is not None

    def has_link(self, start: int, end: int) -> bool:
        """Whether one of these pieces is in a link to another page."""
        return any(box.leads_away for at in range(start, end) for box in self.box_at(at).lineage(6))

    def is_elsewhere(self, node: RawNode, heading: int) -> bool:
        """Whether an element is in a part about other products, or in a link to another page."""
        around = self.box_of(node).lineage() if self.shows(node) else ()
        return any(b.is_aside or b.leads_away for b in around if not b.start <= heading < b.end)

    def is_main(self, position: int, heading: int, may_be_folded: bool = False) -> bool:
        """Whether nothing marks the piece as hidden, or as being about something else."""
        apart = self.apart_from(position, heading)
        return not any(box.is_aside or (not may_be_folded and box.is_hidden) for box in apart)
