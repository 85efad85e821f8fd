"""The columns of pages or items: the places and labels at which their pieces line up."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from statistics import mean

from pipeline.evidence.repeats import Repeats
from pipeline.extraction.node import Node
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import RawNode
from pipeline.suggest.align.pieces import PROSE, Path, Piece, cut_up
from pipeline.suggest.guarded import Visit

_SEARCHED_FOR_LISTS = 6
_MAX_SLOTS, _MAX_VALUES = 6, 60


@dataclass(eq=False)
class Column:
    """Pieces that stand for one another."""

    label: str = ""
    is_marked: bool = False
    """Whether the label has a colon or a label's markup, and is not merely the text before."""
    is_positional: bool = False
    is_prose: bool = False
    cells: dict[int, list[Piece]] = field(default_factory=dict)
    """By the number of their page or item."""

    @cached_property
    def values(self) -> dict[int, list[str]]:
        return {n: [piece.value for piece in pieces] for n, pieces in self.cells.items()}

    @cached_property
    def firsts(self) -> list[Piece]:
        return [pieces[0] for pieces in self.cells.values()]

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

    @cached_property
    def columns(self) -> list[Column]:
        """Every way to line pieces up. Many columns repeat others, or hold the template's text."""
        columns: dict[Hashable, Column] = {}
        for number, pieces in enumerate(self.pieces):
            self._visit(self.scopes[number].page)
            for key, blank, cell in [*self._by_label(pieces), *self._by_place(pieces)]:
                columns.setdefault(key, blank).cells.setdefault(number, cell[:_MAX_VALUES])
        return [*columns.values(), *self._prose()]

    @cached_property
    def lists(self) -> dict[Path, dict[int, dict[RawNode, list[Piece]]]]:
        """By their place, the repeated items of each scope, with their pieces."""
        places: set[Path] = set()
        for scope, pieces in list(zip(self.scopes, self.pieces, strict=True))[:_SEARCHED_FOR_LISTS]:
            self._visit(scope.page)
            paths = {n: p.path[: depth + 1] for p in pieces for depth, n in enumerate(p.around)}
            for group in Repeats(turbo).lists(pieces[0].around[0]) if pieces else ():
                places.update(paths[item] for item in group if item in paths)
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
        own, layout, linked = [], [], []
        for number, items in found.items():
            inside = [piece for pieces in items.values() for piece in pieces]
            once = Counter(piece.text for piece in inside)
            layout.append(self.headings[number] in inside and len(items) > 1)
            for pieces in items.values():
                first = next((piece for piece in pieces if not piece.attribute), pieces[0])
                is_fixed = first.is_label or (first.is_template and not first.is_linked)
                own.append(is_fixed and once[first.text] == 1 and len(pieces) > 1)
                linked.append(any(piece.is_linked for piece in pieces))
        count, times = Counter(map(len, found.values())).most_common(1)[0]
        are_slots = count <= _MAX_SLOTS and times > max(2, 0.8 * len(found)) and mean(linked) < 0.9
        return mean(own) < 0.35 and mean(layout) < 0.5 and not are_slots

    def _by_label(self, pieces: list[Piece]) -> Iterator[tuple[Hashable, Column, list[Piece]]]:
        texts = [piece for piece in pieces if not piece.attribute]
        counts = Counter(piece.text for piece in texts)
        for at, label in enumerate(texts[:-1]):
            is_plain = label.is_template and not label.is_linked and len(label.text) < 30
            if label in self._claimed or not (label.is_label or is_plain):
                continue
            if self.list_around(label) and counts[label.text] > 1:
                continue
            if cell := _after(label, texts[at + 1 : at + _MAX_VALUES]):
                self._claimed.update(cell if label.is_label else ())
                key = re.sub(r"\(s\)|s\b|\W", "", label.text.casefold()), label.path[-1]
                yield key, Column(label.value, label.is_label), _as_one(label, cell)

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

    def _prose(self) -> list[Column]:
        """The innermost element, one to a scope, that holds most of the running text."""
        weights, holders = Counter[Path](), defaultdict[Path, dict[int, list[Piece]]](dict)
        for number, pieces in enumerate(self.pieces):
            long = [
                p for p in pieces if len(p.text) > PROSE / 2 and not (p.attribute or p.is_template)
            ]
            long = [
                piece for piece in long if not piece.is_linked and not self.is_aside(number, piece)
            ]
            total = sum(len(piece.text) for piece in long)
            for piece in long if total > PROSE else ():
                for depth in range(1, len(piece.path) + 1):
                    weights[place := piece.path[:depth]] += len(piece.text) * 1000 // total
                    found = holders[place].setdefault(number, [])
                    if not found or found[-1].node != piece.around[depth - 1]:
                        found.append(replace(piece, around=piece.around[:depth], path=place))
        most = max(weights.values(), default=0)
        for place in sorted(weights, key=len, reverse=True):
            cells = holders[place]
            if weights[place] > 0.6 * most and mean(len(one) == 1 for one in cells.values()) > 0.9:
                whole = {
                    n: [replace(one[0], text=turbo.text(one[0].node))] for n, one in cells.items()
                }
                return [Column(is_prose=True, cells=whole)]
        return []

    def is_aside(self, number: int, piece: Piece) -> bool:
        """Whether the piece is in a menu or the like. A wrapper of the whole page is none."""
        heading = self.headings[number]
        return piece.aside is not None and not (heading and piece.aside in heading.around)


def _heading(scope: Node, pieces: list[Piece]) -> Piece | None:
    """The piece that names a page: a heading, and much of the page's `<title>`."""
    title = (scope.get("title") or "").casefold()

    def merit(piece: Piece) -> float:
        level = min(
            (each.tag for each in piece.around[-3:] if re.fullmatch(r"h\d", each.tag)), default=""
        )
        share = len(piece.value) / len(title) if title and piece.value.casefold() in title else 0
        tagged = {"h1": 1.2, "h2": 0.5, "": 0.0}.get(level, 0.3)
        return tagged + 2 * share**0.5 - 0.6 * piece.is_linked - 0.6 * (piece.aside is not None)

    own = [piece for piece in pieces if not piece.attribute and not piece.is_template]
    best = None if scope.tag else max(own, key=merit, default=None)
    return best if best and merit(best) > 0.4 else None


def _after(label: Piece, following: list[Piece]) -> list[Piece]:
    """The pieces that a label stands for: the rest of the next line, or the element beside it."""
    first, depth = following[0], label.shares(following[0])
    if len(label.around) - depth > 3 or (first.is_template and not label.is_label):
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
    """A list of like elements, or else all of a short element beside the label, or its start."""
    first, depth = cell[0], label.shares(cell[0]) + 1
    alike = {piece.node: piece for piece in reversed(cell) if piece.path == first.path}
    if len(alike) > 1 and (first.is_linked or len(alike) == len(cell)):
        return list(reversed(alike.values()))
    is_whole = label.is_label and len(cell) > 1 and first.shares(cell[-1]) >= depth
    if is_whole and not first.is_linked and not any(piece.is_template for piece in cell):
        text = turbo.text(first.around[depth - 1])
        return [replace(first, text=text, around=first.around[:depth], path=first.path[:depth])]
    return [first]
