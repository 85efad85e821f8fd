"""A `<table>` as a browser lays it out: which cell stands in each column of each row."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from pipeline.extraction.context import Context
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.hidden import audience

# What a page's spans may repeat: a cell counts 1, and 1 more for each 50 characters.
MAX_REPEATED = 2_000_000
_CHARACTERS_PER_CELL = 50
# The HTML standard's limits.
_MAX_COLSPAN, _MAX_ROWSPAN = 1000, 65534
_SECTIONS = ("thead", "tbody", "tfoot")
# Footnote marks and sort arrows, at the end of a header's key.
_TRAILING = re.compile(r"(?:\[\w{1,8}\]|[*†‡↑↓↕⇅▲△▴▼▽▾]){1,4}$")
# Classes of a label that only narrow screens show.
_NARROW = re.compile(r"cell-label|\bd-(?:sm|md|lg)-none|\b(?:sm|md|lg):hidden|visible-xs")
_SPAN = re.compile(r"[ \t\n\f\r]*\+?0*([0-9]{1,6})")


class Line(NamedTuple):
    """One `<tr>`. A cell that spans is the same object in each of its places."""

    node: RawNode
    section: str
    own: list[RawNode]
    cells: list[RawNode | None]
    """By column. None is a gap that a `rowspan` further right leaves."""


class Header:
    """The names of a table's columns. A column has a text for each level of the header."""

    def __init__(self, lines: list[Line], width: int, context: Context) -> None:
        self.levels: list[list[str]] = [[] for _ in range(max(width, _width(lines)))]
        self._lines: list[Iterable[str]] = []
        above: list[RawNode | None] = []
        for line in lines:
            texts = {id(cell): context.engine.text(cell) for cell in line.own}
            self._lines.append(texts.values())
            for column, cell in enumerate(line.cells):
                is_new = column >= len(above) or cell is not above[column]
                if is_new and (text := texts.get(id(cell))) and [text] != self.levels[column][-1:]:
                    self.levels[column].append(text)
            above = line.cells
        self.cells = above
        """Those of its lowest line."""
        self.shown: list[int] | None = None
        """The columns whose cells are not hidden, once a row has needed them."""
        self.names = [" ".join(texts) or str(n) for n, texts in enumerate(self.levels, 1)]
        """A column without a header goes by its number, from 1."""

    @cached_property
    def texts(self) -> set[tuple[str, ...]]:
        """The header's rows, to know them where they are repeated."""
        return {tuple(map(label_key, texts)) for texts in self._lines}

    def columns(self, key: str) -> list[int]:
        """Those whose whole name has this `label_key`, or else a part of it."""
        whole, in_part = self._by_key
        return whole.get(key) or in_part.get(key, [])

    def over(self, columns: list[int]) -> list[RawNode | None]:
        """The header's lowest cells in these columns."""
        return [self.cells[column] for column in columns if column < len(self.cells)]

    @cached_property
    def _by_key(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        whole: dict[str, list[int]] = {}
        in_part: dict[str, list[int]] = {}
        for column, texts in enumerate(self.levels):
            keys = list(map(label_key, texts)) or [str(column + 1)]
            for key in {sign.join(keys) for sign in ("", "/", ">")}:
                whole.setdefault(key, []).append(column)
            tails = (sign.join(keys[-n:]) for n in (2, 3) for sign in ("", "/", ">"))
            parts = [*keys, *tails] if len(keys) > 1 else keys
            for key in {*parts, *(_TRAILING.sub("", part) for part in parts)}:
                in_part.setdefault(key, []).append(column)
        return whole, in_part


class Row(NamedTuple):
    """A row of data, and the header that it stands under."""

    line: Line
    header: Header
    values: list[RawNode | None]
    """The line's cells, with a copy for each that had a label to take out."""


class Tables:
    """The tables of one page, each laid out once."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._repeated = 0
        self._find_spans = context.engine.all_finder(":is([rowspan], [colspan])", True)
        self._read: dict[tuple[Hashable, Collection[str]], list[Row]] = {}
        self._by_node: dict[Hashable, Row] = {}
        self.headers: list[Header] = []
        """Those of the tables that have been read so far."""

    @staticmethod
    def of(context: Context) -> "Tables":
        """The page's one instance."""
        if (found := context.memo.get(Tables)) is None:
            found = context.memo[Tables] = Tables(context)
        return found

    def rows(self, table: RawNode, wanted: frozenset[str] = frozenset()) -> list[Row]:
        """The rows of data, footers included.

        Where nothing marks a header, a first row that has one of the keys `wanted` is taken as one.
        """
        identity = self._context.engine.identity
        if (key := (identity(table), wanted)) not in self._read:
            self._read[key] = list(self._under_headers(self.lines(table), wanted))
        return self._read[key]

    def enter(self, rows: list[Row]) -> list[RawNode]:
        """The rows' elements, by which `row` then finds them."""
        identity = self._context.engine.identity
        self._by_node.update((identity(row.line.node), row) for row in rows)
        return [row.line.node for row in rows]

    def row(self, node: RawNode, wanted: frozenset[str] = frozenset()) -> Row | None:
        """The row of data that this element is, if it is one."""
        identity = self._context.engine.identity
        if (found := self._by_node.get(identity(node))) is not None or node.tag != "tr":
            return found
        table = node.parent if node.parent.tag == "table" else node.parent.parent
        if (identity(table), wanted) not in self._read:
            self.enter(self.rows(table, wanted))
        return self._by_node.get(identity(node))

    def lines(self, table: RawNode) -> list[Line]:
        """The table's own `<tr>`s that have a cell: head, bodies and foot, in that order."""
        sections: list[tuple[str, list[RawNode]]] = []
        has_head = False
        for tag, children in groupby(self._context.engine.elements(table), attrgetter("tag")):
            if tag == "tr":  # XHTML adds no `<tbody>`.
                sections.append(("tbody", list(children)))
            for each in children if tag in _SECTIONS else ():
                name = "tbody" if tag == "thead" and has_head else tag
                sections.append((name, self._children(each, ("tr",))))
                has_head |= tag == "thead"
        sections.sort(key=lambda section: _SECTIONS.index(section[0]))
        # One search spares most cells the look at their attributes.
        spanning = {self._context.engine.identity(cell.parent) for cell in self._find_spans(table)}
        return [line for section in sections for line in self._laid_out(*section, spanning)]

    def count_repeats(self, node: RawNode, times: int) -> None:
        """Fail the page before a few bytes of markup become gigabytes of rows."""
        size = len(self._context.engine.text_content(node)) // _CHARACTERS_PER_CELL
        self._repeated += times * (1 + size)
        if self._repeated > MAX_REPEATED:
            raise ValueError(
                f"its tables' spans repeat more than {MAX_REPEATED:,} cells; "
                "select a narrower table, or exclude the page"
            )

    def _children(self, node: RawNode, tags: tuple[str, ...]) -> list[RawNode]:
        return [each for each in self._context.engine.elements(node) if each.tag in tags]

    def _laid_out(self, name: str, nodes: list[RawNode], spanning: set[Hashable]) -> Iterator[Line]:
        """A `rowspan` ends with its section."""
        identity = self._context.engine.identity
        # For each column, the cell that reaches down into it, and the row before which it ends.
        hanging: dict[int, tuple[RawNode, int]] = {}
        for number, node in enumerate(nodes):
            own = self._children(node, ("td", "th"))
            cells: list[RawNode | None] = own
            if hanging:
                hanging = {column: each for column, each in hanging.items() if each[1] > number}
            if hanging or identity(node) in spanning:
                cells = self._placed(own, hanging, number, len(nodes))
            if own:
                yield Line(node, name, own, cells)

    def _placed(
        self, own: list[RawNode], hanging: dict[int, tuple[RawNode, int]], number: int, count: int
    ) -> list[RawNode | None]:
        attribute = self._context.engine.attribute
        cells: list[RawNode | None] = []
        for cell in own:
            while len(cells) in hanging:
                cells.append(hanging[len(cells)][0])
            across, down = attribute(cell, "colspan"), attribute(cell, "rowspan")
            if across is None and down is None:
                cells.append(cell)
                continue
            width = min(_span(across) or 1, _MAX_COLSPAN)
            height = min(min(_span(down), _MAX_ROWSPAN) or count, count - number)
            if width * height > 1:
                # The gaps to the left of a hanging cell take room too.
                self.count_repeats(cell, width * height - 1 + len(cells) * (height - 1) // 50)
            for column in range(len(cells), len(cells) + width) if height > 1 else ():
                hanging[column] = cell, number + height
            cells += [cell] * width
        for column in range(len(cells), max(hanging, default=-1) + 1):
            cells.append(hanging[column][0] if column in hanging else None)
        return cells

    def _under_headers(self, lines: list[Line], wanted: frozenset[str]) -> Iterator[Row]:
        lines = self._without_title(lines)
        depth = self._header_depth(lines, wanted)
        text, width = self._context.engine.text, _width(lines)
        header = Header(lines[:depth], width, self._context)
        self.headers.append(header)
        # Most rows are told from a header by their first cell, whose raw text is quick to get.
        content = self._context.engine.text_content
        starts = {_gist(content(cell)) for line in lines[:depth] for cell in line.own}
        has_data = any(line.own[-1].tag == "td" for line in lines[depth:])
        labels = self.labels_in_cells(lines[:depth], lines[depth:])
        for line in lines[depth:]:
            is_marked = has_data and line.own[-1].tag == "th" and self._is_heading(line)
            if (first := _gist(content(line.own[0]))) in starts or is_marked:
                texts = tuple(label_key(text(cell)) for cell in line.own)
                if texts in header.texts:
                    continue
                # A further header has the same names in another order, or is marked and has some.
                if depth == 1 and len(texts) > 1:
                    known, names = set[str](*header.texts) - {""}, set(texts) - {""}
                    if known & names and (is_marked or known == names):
                        self.count_repeats(line.own[0], width)
                        header = Header([line], width, self._context)
                        self.headers.append(header)
                        starts.update(_gist(content(cell)) for cell in line.own)
                        continue
            is_alone = len(line.own) == 1 < width and _is_one_cell(line)
            is_across = len(line.cells) == width and line.section != "tfoot"
            if is_alone and (is_across or line.own[0].tag == "th"):
                continue  # It heads a group of rows.
            if first or not all(map(self._is_blank, line.own)):
                is_even = not header.cells or len(line.cells) == len(header.cells)
                shown = line if is_even else self._as_shown(line, header)
                yield Row(shown, header, self.unlabelled(shown.cells, labels))

    def labels_in_cells(self, head: list[Line], body: list[Line]) -> set[str] | None:
        """The headers' keys, if the table has labels inside its cells for narrow screens."""
        text = self._context.engine.text
        keys = {label_key(text(cell)) for line in head for cell in line.own} - {""}
        found = [(cell, self._label(cell, keys)) for line in body[:3] for cell in line.own]
        labels = [(c, text(at)) for c, at in found if at is not None and text(at) != text(c)]
        # One cell may start with a header's word by chance, but not with a colon or a class too.
        is_marked = any(at.endswith(":") or self._label(c, set()) is not None for c, at in labels)
        return keys if is_marked or len(labels) > 1 else None

    def unlabelled(self, cells: list[RawNode | None], keys: set[str] | None) -> list[RawNode]:
        """The cells without those labels. The page stays as it is, for other fields."""
        if keys is None:
            return cells
        engine = self._context.engine
        copies = {
            id(c): engine.copy(c) for c in distinct(cells) if self._label(c, keys) is not None
        }
        for copy in copies.values():
            engine.elements(copy)[0].decompose()
        return [copies.get(id(cell), cell) for cell in cells]

    def _label(self, cell: RawNode, keys: set[str]) -> RawNode | None:
        engine = self._context.engine
        first = next((c for c in engine.children(cell) if type(c) is not str or c.strip()), "")
        if isinstance(first, str):
            return None
        is_marked = _NARROW.search(engine.attribute(first, "class") or "")  # It may be shortened.
        return first if is_marked or label_key(engine.text(first)) in keys else None

    def _as_shown(self, line: Line, header: Header) -> Line:
        """A hidden cell takes no column. That matters if only the row or the header has it."""
        if header.shown is None:
            header.shown = [n for n, cell in enumerate(header.cells) if self.is_shown(cell)]
        if len(line.cells) < len(header.shown):
            return line
        cells = list(filter(self.is_shown, line.cells))
        if len(cells) != len(header.shown):
            return line
        self.count_repeats(line.own[0], (len(header.cells) - len(cells)) // 50)  # Gaps take room.
        by_column = dict(zip(header.shown, cells, strict=True))
        return line._replace(cells=list(map(by_column.get, range(len(header.cells)))))

    def is_shown(self, node: RawNode | None) -> bool:
        """Whether a cell, row or section takes room. So does a gap."""
        return node is None or audience(partial(self._context.engine.attribute, node)) != "nobody"

    def _without_title(self, lines: list[Line]) -> list[Line]:
        """From the row of `<th>`s on, if only blank rows and lone `<td>`s precede it."""
        for number, line in enumerate(lines[:-1]):
            if len(line.own) > 1 and self._is_heading(line):
                return lines[number:]
            is_title = len(line.own) == 1 and line.own[0].tag == "td"
            if line.section == "thead" or not (is_title or all(map(self._is_blank, line.own))):
                break
        return lines

    def _header_depth(self, lines: list[Line], wanted: frozenset[str]) -> int:
        """How many lines the header has."""
        depth = sum(line.section == "thead" for line in lines)
        # A `<thead>` that is never closed holds the data too.
        if depth and (depth < len(lines) or not self._is_heading(lines[0])):
            return depth
        depth = next((n for n, line in enumerate(lines) if not self._is_heading(line)), len(lines))
        if depth == len(lines):  # All cells are `<th>`, which then marks nothing.
            return min(depth, 1)
        if not depth:  # The column of buttons or pictures may have an empty `<td>` above it.
            named = [cell.tag for cell in lines[0].own if not self._is_blank(cell)]
            if len(named) > 1 and set(named) == {"th"}:
                return 1
        # A heading across the table, below the header, names a group of rows and no column.
        while depth > 1 and _is_one_cell(lines[depth - 1]) and not _is_one_cell(lines[depth - 2]):
            depth -= 1
        if wanted and all(map(_is_one_cell, lines[:depth])):
            first = next((n for n, line in enumerate(lines) if not _is_one_cell(line)), depth)
            texts = map(self._context.engine.text, lines[first].own)
            if not wanted.isdisjoint(map(label_key, texts)):
                return first + 1
        return depth

    def _is_heading(self, line: Line) -> bool:
        """Whether its cells are `<th>`. A corner may be an empty `<td>`."""
        first, *others = line.own
        has_corner = first.tag == "td" and bool(others) and self._is_blank(first)
        return (has_corner or first.tag == "th") and all(cell.tag == "th" for cell in others)

    def _is_blank(self, cell: RawNode) -> bool:
        engine = self._context.engine
        return not engine.text(cell) and all(each.tag == "br" for each in engine.elements(cell))


def label_key(text: str) -> str:
    """A header or label without what may differ: case, spacing, and a colon at its end."""
    return _short_key(text) if len(text) < 100 else _short_key.__wrapped__(text)


@lru_cache(maxsize=4096)
def _short_key(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s\xad\u200b-\u200f\u2060\ufeff]+", "", text).rstrip(":")


def distinct(cells: list[RawNode | None]) -> list[RawNode]:
    """The cells, each once however many columns it spans."""
    return list({id(cell): cell for cell in cells if cell is not None}.values())


def _gist(text: str) -> str:
    return "".join(text.lstrip()[:200].split())[:8].lower().rstrip(":")


def _is_one_cell(line: Line) -> bool:
    return len(distinct(line.cells)) == 1


def _width(lines: list[Line]) -> int:
    return max((len(line.cells) for line in lines), default=0)


def _span(value: str | None) -> int:
    return int(found[1]) if value and (found := _SPAN.match(value)) else 1
