"""Labels and their values: in tables, definition lists and "Label: value" items."""

import re
from collections.abc import Hashable, Iterable, Iterator

from pipeline.extraction.context import Context
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.text import BLOCKS, UNSEEN, collapse
from pipeline.extraction.tabular.grid import Header, Line, Row, Tables, distinct

# A label, and its value: an element, or text that is only a part of one.
Pair = tuple[str, RawNode | str]
Parts = list[RawNode | str]
# The dots that lead the eye from a label to its value. An ellipsis is too short.
_LEADER = r"(?:[._·]{4,}+|…[….]++|(?:[.·] ){3,}+(?:[.·](?!\d))?+)"
# Not the colon of a time, a ratio or a URL.
_SEPARATOR = rf"(?:(?<![._·]){_LEADER}(?!\)) ?:?|(?:：|:(?!//)(?!(?<=\d:)\d))(?: ?{_LEADER})?)"
_LABELLED = re.compile(rf"(.{{1,100}}?)\s*{_SEPARATOR}\s*(.*)", re.S)
_LEADER_AT_END = re.compile(rf"(?<![._·…])(?<![.·] ){_LEADER}$")
_FIGURE = re.compile(r"\W{0,2}\d")
_STRESSED = ("b", "strong", "label")
_LABEL_CLASS = re.compile("label|key|name|term|title", re.I)
# Shops set marks of the writing direction around a label's colon.
_PADDING = " \u200e\u200f"
_ENDS = f":：{_PADDING}"


class PairReader:
    """Reads the pairs in some elements of a page."""

    def __init__(self, context: Context) -> None:
        self._engine, self._tables = context.engine, Tables.of(context)
        self._context, self._memo = context, context.memo
        self._seen: set[Hashable] = set()
        self.unsettled: list[list[str]] = []
        """The texts of rows that gave no pairs, since they may hold one label or several."""

    def pairs(self, nodes: Iterable[RawNode]) -> Iterator[Pair]:
        """In page order, and once each though the elements may nest."""
        # A stack, since pages nest deeper than Python recurses.
        pending: list[Pair | RawNode] = list(nodes)[::-1]
        while pending:
            item = pending.pop()
            if type(item) is tuple:
                label, value = item
                if label := _LEADER_AT_END.sub("", label.rstrip(_ENDS)).rstrip(_ENDS):
                    yield label, value.strip(_PADDING) if type(value) is str else value
            elif self._is_new(item):
                pending += list(self._inside(item))[::-1]

    def _is_new(self, node: RawNode) -> bool:
        size = len(self._seen)
        self._seen.add(self._engine.identity(node))
        return len(self._seen) > size

    def _inside(self, node: RawNode) -> Iterable[Pair | RawNode]:
        """The element's own pairs, and the elements in it that may have more."""
        if node.tag == "table":
            return self._in_table(node)
        if node.tag in ("thead", "tbody", "tfoot"):
            return self._engine.elements(node)
        if node.tag == "tr":
            cells = [each for each in self._engine.elements(node) if each.tag in ("td", "th")]
            table = node.parent if node.parent.tag == "table" else node.parent.parent
            return self._in_line(Line(node, node.parent.tag, cells, list(cells)), table)
        if node.tag == "dt":
            return self._of_term(node)
        inside = self._engine.elements(node)
        if any(each.tag == "dt" for each in inside):
            return [each for each in inside if each.tag != "dd" and each.tag not in UNSEEN]
        if len(inside) > 3 and self._is_grid(inside):
            steps = zip(inside[::2], inside[1::2], strict=True)
            return [self._taken([label], [value]) for label, value in steps]
        return self._in_block(node)

    def _is_grid(self, inside: list[RawNode]) -> bool:
        """Whether labels, known by their class, take turns with their values."""
        classes = (self._engine.attribute(each, "class") or "" for each in inside)
        elements = self._engine.elements
        marks = (bool(_LABEL_CLASS.search(each)) for each in classes)
        return (
            len(inside) % 2 == 0
            and all(mark == (number % 2 == 0) for number, mark in enumerate(marks))
            and all(each.tag not in ("ul", "dl", "table") for each in inside)
            and not any(each.tag[0] == "h" or elements(each)[1:] for each in inside[::2])
        )

    def _in_table(self, table: RawNode) -> Iterator[Pair | RawNode]:
        lines = self._tables.lines(table)
        body = lines[len(head := list(filter(_is_header, lines[:1]))) :]
        labels, bare = self._tables.labels_in_cells(head, body), self._tables.unlabelled
        lines = head + [line._replace(cells=bare(line.cells, labels)) for line in body]
        bands = list(zip(lines[::2], lines[1::2], strict=False))
        is_banded = len(lines) == 2 or not (len(lines) % 2 or any(map(_is_header, lines[1::2])))
        if is_banded and all(_is_header(top) and self._are_values(below) for top, below in bands):
            for top, below in bands:  # Labels above their values.
                header = Header([top], len(below.cells), self._context)
                yield from headed(Row(below, header, below.cells))
            return
        # Some tables put every cell in a `<th>`.
        has_data = not all(map(_is_header, lines))
        starts = (bool(self._engine.text(line.cells[0])) for line in lines)
        if len(lines) > 1 and len(lines[0].own) > 2 and not next(starts) and all(starts):
            self._is_new(lines[0].node)  # An empty corner above labels marks a header.
        for line in lines:
            if self._is_new(line.node) and not (has_data and _is_header(line)):
                yield from self._in_line(line, table)

    def _are_values(self, line: Line) -> bool:
        """Two cells under a header may be a label and its value, but a number is no label."""
        first = line.own[0]
        is_number = first.tag == "td" and bool(_FIGURE.match(self._engine.text(first)))
        return len(line.cells) > 2 or is_number

    def _without_fillers(self, line: Line) -> list[RawNode]:
        """Its cells, less those that only part a label from its value, or one pair from another."""
        text, cells = self._engine.text, distinct(line.cells)
        if len(cells) > 2:
            cells = [cell for cell in cells if not re.fullmatch(_SEPARATOR, text(cell))]
        if len(cells) > 4 and len(cells) % 3 == 2 and not any(map(text, cells[2::3])):
            del cells[2::3]
        return cells

    def _in_line(self, line: Line, table: RawNode) -> Iterator[Pair | RawNode]:
        text, cells = self._engine.text, self._without_fillers(line)
        if len(cells) > 2 and (not text(cells[0]) or self._is_group(cells)):
            del cells[0]
        if len(cells) == 1 or all(map(self._is_pair, cells)):
            yield from cells
        elif (alternate := self._alternate(cells, table)) is None:
            self.unsettled.append(list(map(text, cells)))
        elif alternate:
            yield from zip(map(text, cells[::2]), cells[1::2], strict=True)
        elif cells:
            filled = [cell for cell in cells[1:] if len(cells) == 2 or text(cell)]
            yield from self._each(text(cells[0]), cells[0], filled or cells[1:2])

    def _is_pair(self, cell: RawNode) -> bool:
        """Whether a cell has both a label and its value."""
        return cell.tag == "td" and bool(re.match(r"[^:(]{1,40}: .", self._engine.text(cell)))

    def _is_group(self, cells: list[RawNode]) -> bool:
        """Whether the first cell names several rows that have labels of their own."""
        spans = self._engine.attribute(cells[0], "rowspan") not in (None, "1")
        return len(cells) == 3 and (spans or cells[0].tag == cells[1].tag == "th")

    def _alternate(self, cells: list[RawNode], table: RawNode) -> bool | None:
        """Whether a row is label, value, label, value. None if nothing tells."""
        if len(cells) < 4 or len(cells) % 2:
            return False
        labels = cells[::2]
        is_marked = all(map(self._is_stressed, labels)) and not self._is_stressed(cells[1])
        if is_marked or all(self._engine.text(cell).endswith((":", "：")) for cell in labels):
            return True
        if (key := (Line, self._engine.identity(table))) not in self._memo:
            self._memo[key] = self._columns_alternate(table)
        return self._memo[key]  # type: ignore[no-any-return]

    def _columns_alternate(self, table: RawNode) -> bool | None:
        """No under a header or beside a lone label. Else only numbers tell, which are no labels."""
        takes_turns = True
        for line in self._tables.lines(table):
            cells = self._without_fillers(line)
            texts = list(map(self._engine.text, cells))
            if len(texts) < 3 or (_is_header(line) and texts[:2] == texts[2:4]):
                continue
            figures = {n: bool(_FIGURE.match(text)) for n, text in enumerate(texts) if n and text}
            first, third = (self._is_stressed(cells[n]) or texts[n][-1:] == ":" for n in (0, 2))
            is_headed = _is_header(line) or (first and texts[2] and not third)
            if len(texts) % 2 or is_headed or (2 in figures and all(figures.values())):
                return False
            takes_turns &= all(is_figure == n % 2 for n, is_figure in figures.items())
        return takes_turns or None

    def _is_stressed(self, cell: RawNode) -> bool:
        parts = [part for part in self._engine.children(cell) if not self._is_blank(part)]
        is_bold = len(parts) == 1 and getattr(parts[0], "tag", "") in _STRESSED
        classes = self._engine.attribute(cell, "class") or ""
        return is_bold or cell.tag == "th" or "label" in classes

    def _each(self, label: str, node: RawNode, found: list[RawNode]) -> Iterator[Pair]:
        if len(found) > 1:
            self._tables.count_repeats(node, len(found) - 1)
        return ((label, value) for value in found)

    def _definitions(self, parent: RawNode) -> dict[Hashable, list[RawNode | str]]:
        """For each `<dt>` among the children, its `<dd>`s. Terms in a row share them."""
        if (key := (PairReader, self._engine.identity(parent))) not in self._memo:
            self._memo[key] = found = {}
            shared: list[RawNode] | None = None
            for child in self._engine.elements(parent):
                if child.tag == "dt":
                    shared = shared if shared == [] else []
                    found[self._engine.identity(child)] = shared
                elif child.tag == "dd" and shared is not None:
                    shared.append(child)
        return self._memo[key]  # type: ignore[no-any-return]

    def _of_term(self, term: RawNode) -> Iterator[Pair]:
        found = self._definitions(term.parent)[self._engine.identity(term)]
        for value in found:
            if not self._is_new(value):
                self._tables.count_repeats(value, 1)
        return self._each(self._engine.text(term), term, found or [""])

    def _in_block(self, node: RawNode) -> Iterator[Pair | RawNode]:
        lines = self._lines(node)
        is_list = node.tag in ("ul", "ol")
        position = 0
        while position < len(lines):
            line, rest = lines[position], lines[position + 1 : position + 2]
            position += 1
            if not self._is_flat(line):
                yield from line
                continue
            text = self._text(line)
            labelled = _LABELLED.fullmatch(text)
            has_value = bool(rest) and not is_list and self._is_value(rest[0])
            if labelled and not labelled[2] and has_value:
                yield self._taken(line, rest[0])
                position += 1
            elif len(lines) == 2 and has_value and not labelled and self._is_label(line, rest[0]):
                yield self._taken(line, rest[0])
                return
            elif len(line) == 1 and type(line[0]) is not str:
                yield line[0]
            elif self._is_marked(line, bool(labelled)):
                yield self._taken(line[:1], line[1:])
            elif labelled:
                yield labelled[1], labelled[2]

    def _taken(self, label: Parts, value: Parts) -> Pair:
        """The pair, whose elements then give no other."""
        self._seen.update(self._engine.identity(p) for p in label + value if not isinstance(p, str))
        return self._text(label), self._value(value)

    def _starts_pair(self, parts: Parts) -> bool:
        """Whether the first is a label, as in `<b>Weight:</b>` or `<b>Weight</b>:`, or has one."""
        part, *rest = parts
        if isinstance(part, str):
            return False
        after = rest[0] if rest and type(rest[0]) is str else ""
        if part.tag in _STRESSED and after.lstrip().startswith((":", "：")):
            return True
        ends = (self._engine.text(each)[-1:] for each in (part, *self._engine.elements(part)[:1]))
        return any(end in (":", "：") for end in ends)

    def _lines(self, node: RawNode) -> list[Parts]:
        """The children, cut at each `<br>` and further label. A block is a line of its own."""
        lines: list[Parts] = [[]]
        children = self._engine.children(node)
        for number, child in enumerate(children):
            tag = "" if isinstance(child, str) else child.tag
            if tag in BLOCKS:
                lines += [[]] if tag in ("br", "hr") else [[child], []]
            elif (
                lines[-1]
                and self._starts_pair(children[number : number + 2])
                and self._starts_pair(lines[-1][:2])
            ):
                if type(last := lines[-1][-1]) is str:  # What sets two pairs apart is no value.
                    lines[-1][-1] = last.rstrip().rstrip(",;|·•")
                lines.append([child])
            elif tag not in UNSEEN and (lines[-1] or not self._is_blank(child)):
                lines[-1].append(child)
        for line in lines:
            while len(line) > 1 and self._is_blank(line[-1]):
                line.pop()
        return [line for line in lines if line]

    def _is_blank(self, part: RawNode | str) -> bool:
        return not part.strip() if isinstance(part, str) else not self._engine.children(part)

    def _is_flat(self, line: Parts) -> bool:
        """False for one element that has lines of its own."""
        if len(line) > 1 or isinstance(line[0], str):
            return True
        return all(each.tag not in BLOCKS for each in self._engine.elements(line[0]))

    def _is_value(self, line: Parts) -> bool:
        """Whether a line can be the value of the one before it."""
        if getattr(line[0], "tag", "") in ("table", "dl", "li"):
            return False
        return not self._is_flat(line) or not _LABELLED.fullmatch(self._text(line))

    def _is_label(self, line: Parts, following: Parts) -> bool:
        """Whether the first of an element's two lines names the second, though it has no colon."""
        if len(line) > 1 or isinstance(line[0], str) or line[0].tag == "li":
            return False
        is_item = len(self._engine.elements(line[0])) > 1
        is_prose = line[0].tag == getattr(following[0], "tag", "") == "p"
        return not is_item and not is_prose and self._is_flat(following)

    def _is_marked(self, line: Parts, has_colon: bool) -> bool:
        """Whether the line's first element is its label."""
        if isinstance(line[0], str) or len(line) < 2 or not (label := self._text(line[:1])):
            return False
        if label.endswith((":", "：")):
            return True
        rest = [part for part in line[1:] if not self._is_blank(part)]
        is_pair = len(rest) == 1 and not isinstance(rest[0], str)
        return not has_colon and (is_pair or line[0].tag in _STRESSED)

    def _value(self, parts: Parts) -> RawNode | str:
        filled = [part for part in parts if not isinstance(part, str) or part.strip()]
        is_element = len(filled) == 1 and not isinstance(filled[0], str)
        return filled[0] if is_element else self._text(parts)

    def _text(self, parts: Parts) -> str:
        return collapse("".join(map(self._spaced, parts)))

    def _spaced(self, part: RawNode | str) -> str:
        """An element's text, with the spaces at its ends that set it off from its neighbours."""
        if isinstance(part, str):
            return part
        whole = self._engine.text_content(part)
        return " " * whole[:1].isspace() + self._engine.text(part) + " " * whole[-1:].isspace()


def headed(row: Row) -> Iterator[Pair]:
    """A row's cells under their headers."""
    pairs = zip(row.header.names, row.values, strict=False)
    return (pair for pair in pairs if pair[1] is not None)


def _is_header(line: Line) -> bool:
    all_headings = len(line.own) > 1 and all(cell.tag == "th" for cell in line.own)
    return line.section == "thead" or all_headings
