"""The column that an example names: what stands at its place, after its label, in each scope."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from pipeline.evidence.appearance import is_old_price, shown_text
from pipeline.evidence.elements import lineage, text_pieces
from pipeline.evidence.labels import COLONS, header_above, leading_label
from pipeline.evidence.repeats import ALIKE, overlap
from pipeline.evidence.shapes import comparable, has_shape_of, is_amount
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.tabular.grid import label_key
from pipeline.suggest.align.pieces import Path, Piece, cut_up
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import OWN_TEXT, Occurrence, PageText
from pipeline.suggest.regexes import cut, regexes
from pipeline.suggest.selectors import folder_of

More = Sequence[list[Occurrence]]
"""Where each further example of a list stands."""
Stated = Mapping[str, str]
"""By a page's path, the value that its JSON-LD gives."""
# Elements at one place that differ in these attributes hold different facts.
_KEYS = ("itemprop", "property", "rel", "accesskey", "data-testid", "data-test", "data-label")
_MAX_PLACES, _MAX_PEERS = 8, 60


@dataclass
class Named:
    """An example's column."""

    example: Occurrence
    home: Node
    """The page or item of the example."""
    cells: dict[Node, list[Occurrence]]
    """By their page or item."""
    is_aligned: bool = True
    """False if the example lies past the part that is cut up, so other pages say nothing."""
    is_labelled: bool = False
    label: str = ""

    def locate(self, scope: Node) -> list[Occurrence]:
        """The ways to read a scope's value."""
        cell = self.cells[scope][0]
        inside = PageText(cell.node).occurrences(cell.value)
        own = [o for o in inside if o.part == cell.part or (o.is_visible and cell.is_visible)]
        return [each for each in own if each.trust == own[0].trust]


class Places:
    """Finds an example's column in `scopes`, which are pages or items."""

    def __init__(self, scopes: Sequence[Node]) -> None:
        self.scopes, self._pieces, self._elements = scopes, list[list[Piece]](), list[list[Piece]]()

    def cut_up(self, visit: Visit) -> None:
        """Cut the scopes into pieces, unless that is done."""
        self._pieces = self._pieces or cut_up(self.scopes, visit, self._elements)

    def column(
        self, name: str, found: Sequence[Occurrence], more: More, stated: Stated, visit: Visit
    ) -> Named:
        """The likeliest column of the field `name`, whose value is `found` in several places."""
        self.cut_up(visit)
        own = [each for each in found if each.part in (None, OWN_TEXT) or each.part[0] == "@"]
        columns = [self._at(each, more, stated, visit) for each in (own or found)[:_MAX_PLACES]]
        values = [{s: comparable(c[0].value) for s, c in each.cells.items()} for each in columns]

        def merit(number: int) -> float:
            column, own, example = columns[number], values[number], columns[number].example
            share = sum(
                has_shape_of(cell[0].value, example.value)
                + 0.5 * (stated.get(scope.path) == own[scope])
                for scope, cell in column.cells.items()
            ) / len(self.scopes)
            # A menu that happens to hold the value holds it on every page.
            if len(own) > 1 and len(set(own.values())) == 1:
                share *= 0.3
            is_cut = example.text.strip(":： ") != example.value and not column.is_labelled
            # One firm may be both maker and seller, and the field's name tells which is meant.
            is_meant = label_key(name.replace("_", " ")) == label_key(column.label)
            listed = {each.value for each in column.cells[column.home]}
            risk = 0.15 * is_cut + sum(each[0].value not in listed for each in more)
            return (share + 0.3 * is_meant - risk) * example.trust - 0.015 * number

        best = max(range(len(columns)), key=merit)
        # Another place that always agrees with the best has the value where the best lacks it.
        for column, other in zip(columns, values, strict=True):
            both = [(value, other[s]) for s, value in values[best].items() if s in other]
            if len(set(both)) > 2 and all(a == b for a, b in both) and column.example.trust > 0.8:
                columns[best].cells = column.cells | columns[best].cells
        return columns[best]

    def _at(self, example: Occurrence, more: More, stated: Stated, visit: Visit) -> Named:
        pool, node = self._pieces if example.part == OWN_TEXT else self._elements, example.node
        home = next((n for n, scope in enumerate(self.scopes) if _holds(scope, node)), 0)
        own = (p for p in pool[home] if p.node == tree_of(node) and not p.attribute)
        if not (start := next((p for p in own if not p.text or example.value in p.text), None)):
            return Named(example, self.scopes[home], {self.scopes[home]: [example]}, False)
        aligner = _Aligner(example, start, self.scopes, pool, home)
        # The list is the innermost element around all of its examples.
        around = lineage(node)
        holders = [{e for o in each for e in lineage(o.node)} for each in more]
        up = next((n for n, e in enumerate(around) if n and all(e in one for one in holders)), 1)
        cells = {n: [piece] for n, piece in aligner.firsts(stated, visit).items()}
        # Links after one label are a list, if some page has several.
        is_led = node.parent is not None and node.parent.text.startswith(start.before)
        is_first = is_led and node.tag == "a" and not example.part and aligner.is_label_usual
        if more or (is_first and aligner.run(home, start, up, False)[0] is start):
            cells = {n: aligner.run(n, cell[0], up, bool(more)) for n, cell in cells.items()}
        texts = {self.scopes[n]: [aligner.read(n, p) for p in cell] for n, cell in cells.items()}
        found = _cut(example, aligner.read(home, start).text, aligner.inline, texts)
        found[self.scopes[home]] = found.get(self.scopes[home]) or [example]
        label = aligner.inline or start.before
        return Named(example, self.scopes[home], found, True, aligner.is_marked, label)


class _Aligner:
    """Lines up the pieces or elements of a `pool` with `start`, where the example stands."""

    def __init__(
        self,
        example: Occurrence,
        start: Piece,
        scopes: Sequence[Node],
        pool: list[list[Piece]],
        home: int,
    ) -> None:
        self._example, self._start, self._scopes = example, start, scopes
        self._pool, self._home, self.read = pool, home, cache(self._read)
        self._is_amount = example.is_visible and is_amount(example.value)
        self._is_old = self._is_amount and is_old_price(example.node, example.value)
        self._is_headed = len(start.around) > 2 and bool(header_above(example.node))
        self.keys = _keys(start)
        self.peers = [self._at(n, start.path) for n in range(len(scopes))]
        text = self.read(home, start).text
        lead = text.partition(example.value)[0] if example.value in text else ""
        inline = re.search(r"[^\W\d][^\s:|,;]*(?: ?[:：#])?\s*\W?$", lead)
        self.inline = inline[0].strip() if inline else "" if lead else leading_label(text)
        # "Weight 4 kg" starts with a label if its neighbours do too, and "Chapter 4" does not.
        if not lead and self.inline and not self.inline.endswith(COLONS):
            labels = [leading_label(self.read(home, p).text) for p in self.peers[home][:20]]
            self.inline = self.inline if len(labels) > 1 and all(labels) else None
        if self.inline and not self._recurs():
            self.inline = None
        self.is_label_usual = self._recurs(0.5)
        has_colon = start.before.endswith(COLONS) or start.text.startswith(COLONS)
        is_inline = bool(self.inline) and example.is_visible
        self.is_marked = self._recurs() and (is_inline or self._is_headed or has_colon)
        has_peers = any(len(each) > 1 for each in self.peers)
        self._needs_label = self._recurs() and (has_peers or has_colon)

    def firsts(self, stated: Stated, visit: Visit) -> dict[int, Piece]:
        """The example's counterpart in each scope that has one."""
        found = {self._home: self._start}
        for n, peers in enumerate(self.peers):
            visit(self._scopes[n].page)
            said = stated.get(self._scopes[n].path)
            confirmed = [p for p in peers if said and comparable(self.read(n, p).text) == said]
            if piece := next(iter(confirmed), None) or self._pick(n, peers, self._needs_label):
                found.setdefault(n, piece)
        # A scope with no counterpart may have the value at a similar place. A place that also
        # occurs beside the example's, in any scope, holds another fact and is ruled out.
        own = self.read(self._home, self._start).text
        taken = {p.path for n in found for p in self._pool[n]} - {self._start.path}
        labels = {p.before for n in found for p in self.peers[n]} if self._needs_label else ()
        names = set(self._start.path[-1].split()) - {self._start.node.attr("id")}
        for n in set(range(len(self._scopes))) - found.keys():
            visit(self._scopes[n].page)
            places = {p.path for p in self._pool[n]} - taken
            # Without a label only the same tag and classes will do, unless the value is a price.
            if not (self.is_marked or self._is_amount):
                places = {place for place in places if names <= set(place[-1].split())}
            likeness = {place: overlap(_words(place), _words(self._start.path)) for place in places}
            for place in sorted(places, key=lambda each: (-likeness[each], each))[:6]:
                peers = self._at(n, place) if likeness[place] > ALIKE else []
                piece = self._pick(n, peers, True) if self._needs_label else None
                if not piece and not (self._needs_label and self.is_marked):
                    piece = self._pick(n, peers, False)
                    piece = None if piece and piece.before in labels else piece
                if piece and has_shape_of(self.read(n, piece).text, own):
                    found[n] = piece
                    break
        return found

    def run(self, n: int, piece: Piece, up: int, across_lines: bool = True) -> list[Piece]:
        """The piece's list: its like in the element `up` levels above it, until the next label."""
        whole = piece.around[max(0, len(piece.around) - 1 - up)]
        like = [p for p in self._at(n, piece.path) if whole in p.around]
        folder = folder_of(piece.node.attr("href"))
        like = [p for p in like if folder_of(p.node.attr("href")) == folder]
        like = like if piece in like else [piece]
        runs = [like[:1]]
        for last, each in pairwise(like):
            is_new = each.before.endswith(COLONS) or not (across_lines or each.line == last.line)
            runs += [[]] if is_new else []
            runs[-1].append(each)
        return next(each for each in runs if piece in each)

    def _pick(self, n: int, peers: list[Piece], by_label: bool) -> Piece | None:
        """The peer with the example's position, among all or among those with its label."""
        own = self.peers[self._home]
        if by_label:
            own = [p for p in own if self._has_label(self._home, p)]
            peers = [p for p in peers if self._has_label(n, p)]
        rank = own.index(self._start) if self._start in own else 0
        return peers[rank] if rank < len(peers) else None

    def _at(self, n: int, place: Path) -> list[Piece]:
        found = (p for p in self._pool[n] if p.path == place and not p.attribute)
        alike = [p for p in found if _keys(p) == self.keys and not p.is_label]
        if not self._is_amount:
            return alike
        read = ((p, self.read(n, p)) for p in alike[:_MAX_PEERS])
        return [p for p, at in read if is_old_price(at.node, at.text) == self._is_old]

    def _recurs(self, share: float = 0) -> bool:
        """Whether the example's label is the template's, and not this page's own text."""
        label = self.inline or self._label(self._home, self._start)
        if len(label) > 40 or not re.search(r"[^\W\d_]", label):
            return False
        found = sum(any(self._has_label(n, p) for p in each) for n, each in enumerate(self.peers))
        return found > max(1, share * len(self.peers))

    def _has_label(self, n: int, piece: Piece) -> bool:
        if self.inline:
            return self.inline in self.read(n, piece).text
        own, other = self._label(self._home, self._start), self._label(n, piece)
        return own == other or own.rstrip("s:") == other.rstrip("s:")

    def _label(self, n: int, piece: Piece) -> str:
        above = self._is_headed and header_above(Node(self._scopes[n].page, piece.node))
        return above.text if above else piece.before

    def _read(self, n: int, piece: Piece) -> Occurrence:
        """The text that stands there, less what the example leaves out: hidden text, old prices."""
        node, part = Node(self._scopes[n].page, piece.node), self._example.part
        if part:
            text = piece.text or node.get(f"./{part}") or ""
        elif self._is_amount and len(inside := text_pieces(node)) > 1 and len(node.text) < 60:
            new = [text for holder, text in inside if is_old_price(holder, text) == self._is_old]
            text = node.text if len(new) == len(inside) else " ".join(new)
        else:
            is_shown = self._example.value in shown_text(self._example.node)
            text = shown_text(node) if is_shown and len(node.text) < 400 else node.text
        return Occurrence(node, part, text, text)


def _cut(
    example: Occurrence, text: str, label: str | None, cells: Mapping[Node, list[Occurrence]]
) -> dict[Node, list[Occurrence]]:
    """The cells' values, by the regex that cuts the most like the example's out of them."""

    def misses(pattern: str) -> tuple[bool, int]:
        found = ((cell[0].text, cut(pattern, cell[0].text)) for cell in cells.values())
        count = sum(2 * _is_cut_badly(example, t, value) if value else 1 for t, value in found)
        return (label or "") not in pattern, count

    is_whole = text == example.value
    patterns = [] if is_whole else [each.text for each in regexes(text, example.value)]
    if not (best := min(patterns, key=misses, default=None)) and not is_whole:
        return {}
    found = {
        scope: [Occurrence(o.node, o.part, o.text, v) for o in cell if (v := cut(best, o.text))]
        for scope, cell in cells.items()
    }
    return {scope: cell for scope, cell in found.items() if cell}


def _is_cut_badly(example: Occurrence, text: str, value: str) -> bool:
    """Whether the value is the end of a code, as 3 is of B.3, or runs into the next fact."""
    is_tail = re.search(r"\w[.-]$", text.partition(value)[0])
    runs_on = any(mark in value and mark[0] not in example.value for mark in ("| ", ": "))
    return bool(is_tail) or runs_on or not has_shape_of(value, example.value)


def _holds(scope: Node, node: Node) -> bool:
    after = scope.select("./following-sibling::*[1][self::dd]") if scope.tag == "dt" else []
    return scope.page is node.page and (not scope.tag or bool({scope, *after} & {*lineage(node)}))


def _keys(piece: Piece) -> list[str | None]:
    return [*map(piece.node.attr, _KEYS), piece.node.tag == "meta" and piece.node.attr("name")]


def _words(place: Path) -> set[str]:
    """The words in the tags and names of an element and the few around it."""
    return set(re.findall(r"[^\W_]+", " ".join(place[-4:])))
