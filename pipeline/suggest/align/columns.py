"""The columns of pages or items: the places and labels at which their pieces line up."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, count, pairwise, takewhile
from operator import attrgetter
from statistics import mean

from pipeline.evidence.labels import header_above
from pipeline.evidence.repeats import Repeats, overlap
from pipeline.evidence.shapes import is_price
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import RawNode
from pipeline.suggest.align.pieces import HEADINGS, PROSE, Path, Piece, cut_up
from pipeline.suggest.guarded import Visit

MAX_INSIDE = 1500
"""An element with more tags than this is no item."""
_SEARCHED_PIECES = 4000
_MAX_SLOTS, _MAX_VALUES = 6, 60


@dataclass(eq=False)
class Column:
    """Pieces that stand for one another."""

    label: str = ""
    is_marked: bool = False
    """Whether the label has a colon or a label's markup, and is not merely the text before."""
    is_headed: bool = False
    """Whether the label is a heading, or bold."""
    is_positional: bool = False
    is_prose: bool = False
    is_heading: bool = False
    cells: dict[int, list[Piece]] = field(default_factory=dict)
    """By the number of their page or item."""

    @cached_property
    def values(self) -> dict[int, list[str]]:
        read = attrgetter("text" if self.is_prose else "value")
        return {n: list(map(read, pieces)) for n, pieces in self.cells.items()}

    @cached_property
    def firsts(self) -> list[Piece]:
        return [pieces[0] for pieces in self.cells.values()]

    @property
    def is_constant(self) -> bool:
        return len(set(map(tuple, self.values.values()))) == 1

    @property
    def is_list(self) -> bool:
        return any(len(set(values)) > 1 for values in self.values.values())


class Alignment:
    """Lines up `scopes`, which are pages of one kind or items of one list."""

    def __init__(self, scopes: Sequence[Node], visit: Visit) -> None:
        self.scopes, self._visit = scopes, visit
        self.pieces = cut_up(scopes, visit)
        self.headings = list(map(_heading, scopes, self.pieces))
        self._claimed: set[Piece] = set()
        # A label that stands before several values on one page belongs to a list's items.
        pairs = ({((a.text, a.path), b.text) for a, b in pairwise(each)} for each in self.pieces)
        counts = [Counter(label for label, _ in each) for each in pairs]
        several = Counter(text for each in counts for text in each if each[text] > 1)
        self._repeated = {text for text, times in several.items() if 5 * times > len(scopes)}

    @cached_property
    def columns(self) -> list[Column]:
        """Every way to line pieces up. Many columns repeat others, or hold the template's text."""
        columns: dict[Hashable, Column] = {}
        for number, pieces in enumerate(self.pieces):
            self._visit(self.scopes[number].page)
            labelled = [*self._by_header(self.scopes[number], pieces), *self._by_label(pieces)]
            for key, blank, cell in [*labelled, *self._by_place(pieces)]:
                columns.setdefault(key, blank).cells.setdefault(number, cell[:_MAX_VALUES])
        # The heading that a page picks alone may be wrong, so the place that most pick goes first.
        headings = {n: [piece] for n, piece in enumerate(self.headings) if piece}
        for cells in (column.cells for column in columns.values() if not column.is_list):
            if 2 * sum(cells.get(n) == cell for n, cell in headings.items()) > len(headings):
                headings |= cells
                break
        heading = Column(
            is_heading=True, cells=headings if 2 * len(headings) > len(self.scopes) else {}
        )
        found = heading, *columns.values(), self._summary(heading), self._prose()
        return [each for each in found if each.cells]

    @cached_property
    def lists(self) -> dict[Path, dict[int, dict[RawNode, list[Piece]]]]:
        """By their place, the repeated items of each scope, with their pieces."""
        places: set[Path] = set()
        searched = 1 + sum(size < _SEARCHED_PIECES for size in accumulate(map(len, self.pieces)))
        for scope, pieces in list(zip(self.scopes, self.pieces, strict=True))[:searched]:
            self._visit(scope.page)
            paths = {n: (p, depth + 1) for p in pieces for depth, n in enumerate(p.around)}
            # The first items of a long list are enough to find it.
            seen = defaultdict[Path, Iterator[int]](count)
            early = (p for p in pieces if next(seen[p.path]) < _MAX_VALUES)
            among = {turbo.identity(node) for piece in early for node in piece.around}
            repeats = Repeats(turbo, MAX_INSIDE)
            for group in repeats.lists(pieces[0].around[0], among) if pieces else ():
                places.update(p.path[:depth] for p, depth in filter(None, map(paths.get, group)))
        found: dict[Path, dict[int, dict[RawNode, list[Piece]]]] = {each: {} for each in places}
        depths = sorted(set(map(len, places)))
        for number, pieces in enumerate(self.pieces):
            for piece in pieces:
                for depth in takewhile(len(piece.path).__ge__, depths):
                    if (items := found.get(piece.path[:depth])) is not None:
                        items.setdefault(number, {}).setdefault(piece.around[depth - 1], []).append(
                            piece
                        )
        return {place: found[place] for place in sorted(places) if self._is_list(found[place])}

    def list_around(self, piece: Piece) -> Path | None:
        """The place of the outermost repeated item that holds the piece."""
        starts = (piece.path[:depth] for depth in range(2, len(piece.path) + 1))
        return next((start for start in starts if start in self.lists), None)

    def _is_list(self, found: dict[int, dict[RawNode, list[Piece]]]) -> bool:
        """Not if its items are the parts of a layout, or facts that each have their own label."""
        own, layout, linked, shapes = [], [], [], set()
        for number, items in found.items():
            inside = [piece for pieces in items.values() for piece in pieces]
            once = Counter(piece.text for piece in inside)
            heading = self.headings[number]
            peers = {p.node for p in inside if heading and p.path == heading.path}
            layout.append(heading in inside and len(peers) == 1 < len(items))
            for pieces in items.values():
                first = next((piece for piece in pieces if not piece.attribute), pieces[0])
                fixed = (p for p in pieces if p.is_label or (p.is_template and not p.is_linked))
                is_own = len(pieces) > 1 and any(
                    once[p.text] == 1 and p.text.lstrip('"“')[:1].isalpha() for p in fixed
                )
                own += [is_own] * (len(items) > 1 and pieces[-1].node.tag != "th")
                linked.append(any(piece.is_linked for piece in pieces))
                shapes.add(bool(re.search(r"\d", first.text)) + 2 * first.is_linked)
        size, times = Counter(map(len, found.values())).most_common(1)[0]
        are_slots = size <= _MAX_SLOTS and times > max(4, 0.8 * len(found)) and mean(linked) < 0.9
        are_tags = shapes == {0} and first.node.tag == "li"
        return bool(own) and mean(own) < 0.35 and mean(layout) < 0.5 and (are_tags or not are_slots)

    def _by_header(
        self, scope: Node, pieces: list[Piece]
    ) -> Iterator[tuple[Hashable, Column, list[Piece]]]:
        """In a table with one row of values, each has its label above it."""
        tables = (
            each for each in scope.select("table:has(th + th)") if len(each.select("tr")) == 2
        )
        cells: dict[str, RawNode] = {}
        for cell in (cell for table in tables for cell in table.select("td")[:_MAX_VALUES]):
            if (header := header_above(cell)) and header.text:
                cells.setdefault(header.text, tree_of(cell))  # A repeated one goes by its place.
        labels = {cell: text for text, cell in cells.items()}
        for piece in (each for each in pieces if labels and not each.attribute):
            if (own := next((each for each in piece.around if each in labels), None)) is not None:
                self._claimed.add(piece)
                label, whole = labels.pop(own), piece.widened(piece.around.index(own) + 1)
                yield (label, "th"), Column(label, is_marked=True), [whole]

    def _by_label(self, pieces: list[Piece]) -> Iterator[tuple[Hashable, Column, list[Piece]]]:
        texts = [piece for piece in pieces if not piece.attribute]
        for at, label in enumerate(texts[:-1]):
            is_plain = label.is_template and not label.is_linked and len(label.text) < 40
            if label in self._claimed or not (label.is_label or is_plain):
                continue
            if (label.text, label.path) in self._repeated and self.list_around(label):
                continue
            if cell := _after(label, texts[at + 1 : at + _MAX_VALUES]):
                self._claimed.update(cell if label.is_label else ())
                key = re.sub(r"\(s\)|s\b|\W", "", label.text.casefold()), label.path[-1]
                is_headed = bool(re.match(r"(h\d|b|strong)\b", label.path[-1]))
                yield key, Column(label.value, label.is_label, is_headed), _as_one(label, cell)

    def _by_place(self, pieces: list[Piece]) -> Iterator[tuple[Hashable, Column, list[Piece]]]:
        places: dict[tuple[Path, str], list[Piece]] = defaultdict(list)
        for piece in pieces:
            if not piece.is_label and not (piece.attribute and piece.is_template):
                # The end of a path outlasts a wrapper that only some pages have.
                for path in {piece.path, piece.path[-3:]}:
                    places[path, piece.attribute].append(piece)
        for key, found in places.items():
            if len({piece.text for piece in found}) == 1:
                yield (key, 0), Column(), found[:1]
            if key[0] != found[0].path:
                continue
            if place := self.list_around(found[0]):
                if listed := [piece for piece in found if piece not in self._claimed]:
                    yield (key, place), Column(), listed
            elif len(found) > 1:
                free = [piece for piece in found if piece not in self._claimed]
                for slot, piece in enumerate(free[:_MAX_SLOTS]):
                    yield (key, slot), Column(is_positional=slot > 0), [piece]

    def _summary(self, heading: Column) -> Column:
        """The first paragraph close below each page's heading. A named one goes by its place."""
        column = Column("summary", is_headed=True)
        for number, (top, *_) in heading.cells.items() if not self.scopes[0].tag else ():
            below = self.pieces[number][top.position + 1 :][:_MAX_SLOTS]
            for piece in (p for p in below if not p.is_template and p.path[-1] == "p"):
                if (whole := piece.widened(len(piece.path))).text.count(" ") > 3:
                    column.cells.setdefault(number, [whole])
        return column

    def _prose(self) -> Column:
        """The element, one to a scope, with the most running text and the least of all else."""
        weights, holders = Counter[Path](), defaultdict[Path, dict[int, list[Piece]]](dict)
        for number, pieces in enumerate(self.pieces):
            gains = {piece: self._as_prose(number, piece) for piece in pieces}
            total = sum(gain for gain in gains.values() if gain > 0)
            for piece, gain in gains.items() if total > PROSE else ():
                for depth in range(1, len(piece.path) + 1) if gain else ():
                    weights[place := piece.path[:depth]] += gain * 1000 // total
                    found = holders[place].setdefault(number, [])
                    if not found or found[-1].around[depth - 1] != piece.around[depth - 1]:
                        found.append(piece)
        column = Column(is_prose=True)
        for place in sorted(weights, key=lambda each: -weights[each] * 1.05 ** len(each))[:40]:
            cells = holders[place]
            # Pages with another layout may have their text at another place.
            is_new = cells.keys().isdisjoint(column.cells) and weights[place] > 0
            if is_new and mean(len(one) == 1 for one in cells.values()) > 0.85:
                for number, (piece, *_) in cells.items():
                    column.cells[number] = [piece.widened(len(place))]
        return column

    def _as_prose(self, number: int, piece: Piece) -> int:
        """How many characters of running text the piece is. Menus and facts count against it."""
        if piece.attribute or piece.node.tag == "pre":
            return 0
        if piece.is_template or piece.is_label or self.is_aside(number, piece):
            return -len(piece.text) - 10
        is_sentence = piece.text.endswith((".", "!", "?")) and piece.path[-1] == "p"
        if (len(piece.text) > PROSE / 2 or is_sentence) and not piece.is_linked:
            return len(piece.text)
        return -len(piece.text) * piece.is_linked // 2

    def is_aside(self, number: int, piece: Piece) -> bool:
        """Whether the piece is in a menu or the like. A wrapper of the whole page is none."""
        heading = self.headings[number]
        return piece.aside is not None and not (heading and piece.aside in heading.around)


def _heading(scope: Node, pieces: list[Piece]) -> Piece | None:
    """The piece that names a page, and is much of its `<title>`; or an item's heading or link."""
    title = (scope.get("title") or "").casefold()

    def merit(piece: Piece) -> float:
        level = min((each.tag for each in piece.around[-3:] if each.tag in HEADINGS), default="")
        if scope.tag:
            return bool(level) + 0.5 * (piece.is_linked and len(piece.text.split()) > 2)
        text = piece.value.casefold()
        share = overlap(*(set(re.findall(r"\w+", each)) for each in (title, text)))
        named = 0.6 * ("title" in piece.path[-1].split())
        tagged = {"h1": 1.2, "h2": 0.5, "": named}.get(level, 0.3) + 0.6 * title.startswith(text)
        return tagged + 3 * share - 0.6 * piece.is_linked - 0.6 * (piece.aside is not None)

    own = [piece for piece in pieces if not piece.attribute and not piece.is_template]
    best = max((piece for piece in own if not is_price(piece.text)), key=merit, default=None)
    return best if best and merit(best) > 0.4 else None


def _after(label: Piece, following: list[Piece]) -> list[Piece]:
    """The pieces that a label stands for: the rest of the next line, or the element beside it."""
    first, depth = following[0], label.shares(following[0])
    is_in_list = label.path[depth : depth + 1] == first.path[depth : depth + 1] and (
        depth < len(label.path) and label.around[depth].tag == "li"
    )
    is_deep = len(first.around) - depth > 3 and label.node.tag not in HEADINGS
    is_far = len(label.around) - depth > 2 or is_deep
    if len(label.around) - depth > 3 or ((is_in_list or is_far) and not label.is_label):
        return []

    def belongs(piece: Piece) -> bool:
        if piece.is_label or label.shares(piece) < depth:
            return False
        is_next_definition = piece.path[: depth + 1] == first.path[: depth + 1] and any(
            step.startswith("dd") for step in piece.path[depth : depth + 1]
        )
        return piece.line == first.line or piece.shares(first) > depth or is_next_definition

    return list(takewhile(belongs, following))


def _as_one(label: Piece, cell: list[Piece]) -> list[Piece]:
    """The section under a heading, a list of like elements, the label's neighbour, or its start."""
    first, depth = cell[0], label.shares(cell[0]) + 1
    is_section = label.node.tag in HEADINGS and not label.is_label and not first.is_linked
    if is_section and len(first.around) > depth and first.around[depth - 1].tag == "div":
        return [first.widened(depth)]
    alike = {piece.node: piece for piece in reversed(cell) if piece.path == first.path}
    if len(alike) > 1 and (first.is_linked or len(alike) == len(cell)):
        return list(reversed(alike.values()))
    is_whole = label.is_label and len(cell) > 1 and first.shares(cell[-1]) >= depth
    if is_whole and not first.is_linked and not any(piece.is_template for piece in cell):
        return [first.widened(depth)]
    return [first]
