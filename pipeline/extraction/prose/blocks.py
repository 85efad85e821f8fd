"""A lexbor tree as a flat list of paragraphs, headings, code and tables."""

import re
from collections.abc import Callable, Container
from functools import partial
from operator import itemgetter
from typing import Any, Literal

import msgspec

from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.links import link_text
from pipeline.extraction.parsers.text import BLOCKS, UNSEEN
from pipeline.extraction.prose import notation

# Text with its marks, outermost first. A mark is its Markdown sign, or "[" or "!" and an address.
Run = tuple[str, tuple[str, ...]]
TEXT_OF = itemgetter(0)
Ending = Callable[[], object]
LINE_BREAK = "\0"  # No parsed text holds it.
MAX_COLUMNS = 50
_MAX_INDENTS = 10
_MARKS = {
    "b": "**", "strong": "**", "i": "*", "em": "*", "s": "~~", "del": "~~", "strike": "~~",
    "code": "`", "kbd": "`", "samp": "`", "tt": "`",
}  # fmt: skip
_SEAMS = {"sup": "^", "sub": "_", "s": " ", "del": " ", "strike": " "}
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_CONTROLS = {"noscript", "title", "select", "textarea", "datalist", "button", "rt", "rp", "svg"}
_NOT_PROSE = {*UNSEEN, *_CONTROLS, "-comment", "audio", "video", "mjx-math"}
_EDGES = BLOCKS - {"br"}
_CODE, _LISTS = {"pre", "listing", "xmp", "plaintext"}, {"ul", "ol", "menu", "dir"}
_STRUCTURES = {*_LEVELS, *_CODE, *_LISTS, "li", "blockquote", "table", "tr", "td", "th", "hr"}
_UNUSUAL = {"math", "td", *_NOT_PROSE}
_NO_ENDING: Ending = tuple  # The cheapest call that does nothing.
_PERMALINK_SIGNS = "¶§#🔗⚓\ufe0e\ufe0f\u200b \n\t"
_NUMBER = re.compile(r"\s*(\d{1,8})")
_FIGURE = re.compile(r"[-−]?\d")


class Indent(msgspec.Struct, eq=False, gc=False):
    """A list's item or a quotation. `list_id` is equal for the items of one list."""

    marker: str
    list_id: int = 0


class Block(msgspec.Struct, gc=False):
    """`content` is runs for a line, rows of cells of runs for a table, and text for code."""

    kind: Literal["line", "code", "table", "rule"]
    content: Any
    indents: tuple[Indent, ...] = ()
    level: int = 0
    """Of a heading."""
    label: str = ""
    """A heading's anchor, or the language of code."""


_RULE = Block("rule", "")


class _Cell(msgspec.Struct, gc=False):
    tag: str
    stated: dict[str, str]
    start: int
    end: int


class BlockReader:
    """One walk over `root`. The marks and indents that an element adds end with it."""

    def __init__(self, root: RawNode, left_out: Container[int], images: bool) -> None:
        self._root, self._left_out, self._images = root, left_out, images
        self._blocks: list[Block] = []
        self._runs: list[Run] = []
        self._marks: tuple[str, ...] = ()
        self._indents: tuple[Indent, ...] = ()
        self._lists: list[tuple[int, int, int]] = []  # Each one's identity, next number and step.
        self._rows: list[list[_Cell]] | None = None
        self._anchor = self._seam = ""
        self._level = 0
        self._last_structure = 0  # The blocks up to the last that no table's cell can hold.
        self._in_code = False
        # One search spares most walks from reading each element's classes.
        self._has_formulas = root.css_first("[class*=math i]") is not None

    def read(self) -> list[Block]:
        # A stack, since pages nest deeper than Python recurses.
        stack: list[tuple[RawNode, Ending, tuple[str, ...], tuple[Indent, ...]]] = []
        node, left_out = self._root, self._left_out
        while True:
            if node is None:
                node, ending, self._marks, indents = stack.pop()
                ending()
                self._indents = indents
            elif left_out and node.mem_id in left_out:
                self._leave_out(node.tag)
            elif (text := node.text_content) is None:
                marks, indents = self._marks, self._indents
                if end := self._enter(node):
                    stack.append((node, end, marks, indents))
                    node = node.first_child
                    continue
            elif self._seam:
                self._add(text)
            elif self._runs or not text.isspace() or self._in_code:
                self._runs.append((text, self._marks))
            if not stack:
                break
            node = node.next
        self._end_line()
        return self._blocks[:-1] if self._blocks[-1:] == [_RULE] else self._blocks

    def _leave_out(self, tag: str) -> None:
        """What is around it neither runs together nor moves to another column."""
        if tag in BLOCKS:
            self._end_line()
        if tag in ("td", "th") and self._rows:
            self._rows[-1].append(_Cell(tag, {}, 0, 0))

    def _add(self, text: str, *mark: str) -> None:
        if self._seam and self._runs and self._runs[-1][0][-1:].isdigit() and _FIGURE.match(text):
            text = self._seam + text  # `10<sup>3</sup>` is not 103, nor `<s>20</s>15` 2015.
        self._seam = ""
        if self._runs or self._in_code or not text.isspace():
            self._runs.append((text, self._marks + mark))

    def _end_line(self) -> None:
        if not self._runs:
            return
        if self._in_code:
            self._add("" if self._runs[-1][0][-1:] in "\n" else "\n")
        elif self._level:
            self._add(" ")
        else:
            self._close(Block("line", self._runs, self._indents))

    def _close(self, block: Block) -> None:
        """Add the block, unless it is only white space. Its last runs of that are dropped."""
        runs, self._runs = self._runs, []
        for text, marks in reversed(runs):
            is_image = len(marks) > 1 and marks[-2][:1] == "!"
            if is_image or text.strip() not in LINE_BREAK:
                self._blocks.append(block)
                break
            runs.pop()

    def _enter(self, node: RawNode) -> Ending | None:
        """Start an element. If its children are to be read, give what ends it."""
        tag = node.tag
        if (tag in _UNUSUAL or self._in_code or self._has_formulas) and self._is_passed(node, tag):
            return None
        self._anchor = node.id or self._anchor
        if tag in _EDGES:
            if self._runs:
                self._end_line()
            if tag not in _STRUCTURES or self._in_code or self._level:
                return self._end_line
            return self._enter_structure(node, tag)
        if tag == "a":
            return self._enter_link(node)
        if tag in _MARKS and _MARKS[tag] not in self._marks and "`" not in self._marks:
            self._marks += (_MARKS[tag],)
        if tag in _SEAMS:
            self._seam = _SEAMS[tag]
            return partial(setattr, self, "_seam", " ")
        if tag == "br":
            self._break()
        elif tag == "img" and self._images and not self._in_code:
            self._add("", f"!{link_text(lexbor, node)}", node.attributes.get("alt") or "")
        return _NO_ENDING

    def _is_passed(self, node: RawNode, tag: str) -> bool:
        """Whether the element is no prose, or a formula, which is then added whole."""
        stated = node.attributes
        classes = stated.get("class") or ""
        may_be_formula = tag in ("math", "script") or "math" in classes
        if may_be_formula and (found := notation.formula(node, tag, stated)):
            self._seam = " "
            self._add(*found)
            return True
        if tag in _NOT_PROSE:
            # A button that folds a section holds its title.
            is_title = tag == "button" and (self._level or "aria-expanded" in stated)
            if self._in_code or not (is_title or (node is self._root and tag in _CONTROLS)):
                return True
        return bool(classes) and notation.is_decoration(node, classes, self._in_code or tag == "td")

    def _break(self) -> None:
        """Two in a row end a paragraph."""
        if self._in_code or self._level:
            self._add("\n")
        elif next((text for text, _ in reversed(self._runs) if text.strip()), "") == LINE_BREAK:
            self._end_line()
        else:
            self._add(LINE_BREAK)

    def _enter_link(self, node: RawNode) -> Ending | None:
        stated, outer = node.attributes, self._marks
        self._anchor = node.id or stated.get("name") or self._anchor
        if not (href := stated.get("href")) or self._in_code:
            return _NO_ENDING
        is_to_heading = self._level and href[0] == "#"
        if "#" in href and (text := node.text().strip()) and not text.strip(_PERMALINK_SIGNS):
            self._add(" ")
            self._anchor = href[1:] if is_to_heading else self._anchor
            return None
        if not is_to_heading and not (outer and any(each[0] == "[" for each in outer)):
            # A code span can hold no link, so the link goes around it.
            self._marks = (*outer[:-1], f"[{href}", "`") if "`" in outer else (*outer, f"[{href}")
        return _NO_ENDING

    def _enter_structure(self, node: RawNode, tag: str) -> Ending:
        if (tag == "li" and self._lists) or tag == "blockquote":
            indent = self._item(node) if tag == "li" else Indent("> ")
            self._indents = (*self._indents[: _MAX_INDENTS - 1], indent)
        elif tag in _LISTS:
            self._start_list(node, tag)
            return self._end_list
        elif tag in ("td", "th") and self._rows:
            return partial(self._end_cell, tag, node.attributes, len(self._blocks))
        elif tag == "tr" and self._rows is not None:
            self._rows.append([])
        elif tag == "table":
            outer_rows, self._rows = self._rows, []
            return partial(self._end_table, node, len(self._blocks), outer_rows)
        elif tag in _LEVELS:
            self._level = _LEVELS[tag]
            return partial(self._end_heading, node.id)
        elif tag in _CODE:
            self._in_code = True
            return partial(self._end_code, node)
        elif tag == "hr" and not self._indents and self._rows is None:
            self._blocks += [] if self._blocks[-1:] in ([], [_RULE]) else [_RULE]
        return self._end_line

    def _end_heading(self, anchor: str | None) -> None:
        self._close(Block("line", self._runs, self._indents, self._level, anchor or self._anchor))
        self._last_structure = len(self._blocks) if self._level < 4 else self._last_structure
        self._level = 0

    def _end_code(self, pre: RawNode) -> None:
        code = re.sub(r"\A\s*\n", "", "".join(map(TEXT_OF, self._runs))).rstrip()
        code = code.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
        self._close(Block("code", code, self._indents, label=notation.language(pre, self._root)))
        self._in_code, self._last_structure = False, len(self._blocks)

    def _start_list(self, node: RawNode, tag: str) -> None:
        step = 0 if tag != "ol" else -1 if "reversed" in node.attributes else 1
        first = sum(child.tag == "li" for child in node.iter()) if step < 0 else 1
        self._lists.append((node.mem_id, step and _number(node.attributes, "start", first), step))
        if node.parent and node.parent.tag in ("ul", "ol") and self._blocks:
            # It belongs to the item before.
            self._indents = self._blocks[-1].indents[: len(self._indents) + 1]

    def _item(self, node: RawNode) -> Indent:
        list_id, number, step = self._lists[-1]
        if not step:
            return Indent("- ", list_id)
        number = _number(node.attributes, "value", number)
        self._lists[-1] = list_id, max(number + step, 0), step
        return Indent(f"{number}. ", list_id)

    def _end_list(self) -> None:
        self._end_line()
        self._lists.pop()

    def _end_cell(self, tag: str, stated: dict[str, str], start: int) -> None:
        self._end_line()
        assert self._rows
        self._rows[-1].append(_Cell(tag, stated, start, len(self._blocks)))

    def _end_table(self, table: RawNode, start: int, outer_rows: list[list[_Cell]] | None) -> None:
        self._end_line()
        if self._last_structure <= start and table.attributes.get("role") != "presentation":
            self._tabulate(start, self._rows or [])
        self._rows, self._last_structure = outer_rows, len(self._blocks)

    def _tabulate(self, start: int, rows: list[list[_Cell]]) -> None:
        """Gather the cells' blocks into a table, unless the table only lays out paragraphs."""
        blocks, cells = self._blocks, [cell for row in rows for cell in row]
        has_header = any(len(row) > 1 and row[0].tag == "th" for row in rows)
        sizes = [cell.end - cell.start for cell in cells if cell.end > cell.start]
        if len(sizes) < 2 or (max(sizes) > 2 and not has_header):
            return
        grid: list[list[list[Run]]] = []
        covered_until: dict[int, int] = {}
        for number, row in enumerate(rows):
            line: list[list[Run]] = []
            for cell in row:
                while covered_until and covered_until.get(len(line), 0) > number:
                    line.append([])
                column = len(line)
                runs: list[Run] = []
                for block in blocks[cell.start : cell.end]:
                    runs += *block.content, (" ", ())
                line.append(runs[:-1])
                if "colspan" in cell.stated or "rowspan" in cell.stated:
                    last = min(column + (_number(cell.stated, "colspan", 1) or 1), MAX_COLUMNS)
                    line += [[]] * (last - len(line))
                    until = number + _number(cell.stated, "rowspan", 1)
                    covered_until.update(dict.fromkeys(range(column, last), until))
            grid += [line] * any(line)
        in_cells = {n for cell in cells for n in range(cell.start, cell.end)}
        captions = [blocks[n] for n in range(start, len(blocks)) if n not in in_cells]
        blocks[start:] = [*captions, Block("table", grid, self._indents)]


def _number(stated: dict[str, str], name: str, default: int) -> int:
    return int(found[1]) if (found := _NUMBER.match(stated.get(name) or "")) else default
