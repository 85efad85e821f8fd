"""A lexbor tree as a flat list of paragraphs, headings, code and tables."""

import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Any, Literal

import msgspec

from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.links import link_text
from pipeline.extraction.parsers.text import BLOCKS, UNSEEN
from pipeline.extraction.prose import notation

# Text with its marks, outermost first. A mark is its Markdown sign, or "[" or "!" and an address.
Run = tuple[str, tuple[str, ...]]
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
_INLINE = {"a", *_MARKS, *_SEAMS}
_STRUCTURES = BLOCKS - {"div", "p", "section", "dl", "dt", "dd"}
_UNUSUAL = {"math", *_NOT_PROSE}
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
    """One walk. `_block` yields once, where the element's children are read."""

    def __init__(self, left_out: Container[int], images: bool) -> None:
        self._left_out, self._images = left_out, images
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

    def read(self, root: RawNode | None) -> list[Block]:
        # A stack, since pages nest deeper than Python recurses.
        stack: list[tuple[Iterator[RawNode], Ending]] = [(filter(None, [root]), _NO_ENDING)]
        left_out, enter, self._root = self._left_out, self._enter, root
        while stack:
            for node in stack[-1][0]:
                if left_out and node.mem_id in left_out:
                    self._leave_out(node.tag)
                elif (text := node.text_content) is None:
                    if ending := enter(node):
                        stack.append((node.iter(True), ending))
                        break
                elif self._seam:
                    self._add(text)
                elif self._runs or not text.isspace() or self._in_code:
                    self._runs.append((text, self._marks))
            else:
                stack.pop()[1]()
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
        for text, marks in self._runs:
            if text.strip() not in LINE_BREAK or _is_image(marks):
                self._blocks.append(block)
                break
        self._runs = []

    def _enter(self, node: RawNode) -> Ending | None:
        """Start an element. If its children are to be read, give what ends it."""
        tag, stated = node.tag, node.attributes
        classes = stated.get("class")
        is_unusual = tag in _UNUSUAL or (classes and notation.is_named_in(classes))
        if is_unusual and self._is_passed(node, tag, stated):
            return None
        if anchor := stated.get("id") or (tag == "a" and stated.get("name")):
            if anchor.startswith("MathJax-Element"):  # Its source is in the script that follows.
                return None
            self._anchor = anchor
        if tag in BLOCKS:
            if tag == "br":
                self._break()
                return None
            if self._runs:
                self._end_line()
            if tag not in _STRUCTURES or self._in_code or self._level:
                return self._end_line
            if tag in ("td", "th") and self._rows:
                return partial(self._end_cell, tag, stated, len(self._blocks))
            if tag == "blockquote" or (tag == "li" and self._lists):
                outer = self._indents
                indent = self._item(stated) if tag == "li" else Indent("> ")
                self._indents = (*outer[: _MAX_INDENTS - 1], indent)
                return partial(self._outdent, outer)
            next(steps := self._block(node, tag, stated))
            return partial(next, steps, None)
        if tag in _INLINE:
            return self._inline(tag, (stated.get("href") or "") if tag == "a" else "")
        if tag == "img" and self._images and not self._in_code:
            self._add("", f"!{link_text(lexbor, node)}", stated.get("alt") or "")
        return _NO_ENDING

    def _is_passed(self, node: RawNode, tag: str, stated: dict[str, str]) -> bool:
        """Whether the element is no prose, or a formula, which is then added whole."""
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
        return notation.is_decoration(node, classes, self._in_code or tag == "td")

    def _outdent(self, outer: tuple[Indent, ...]) -> None:
        self._end_line()
        self._indents = outer

    def _end_cell(self, tag: str, stated: dict[str, str], start: int) -> None:
        self._end_line()
        assert self._rows
        self._rows[-1].append(_Cell(tag, stated, start, len(self._blocks)))

    def _break(self) -> None:
        """Two in a row end a paragraph."""
        if self._in_code or self._level:
            self._add("\n")
        elif next((text for text, _ in reversed(self._runs) if text.strip()), "") == LINE_BREAK:
            self._end_line()
        else:
            self._add(LINE_BREAK)

    def _inline(self, tag: str, href: str) -> Ending:
        outer = self._marks
        is_in_link = outer and any(each[0] == "[" for each in outer)
        if href and not (self._level and href[0] == "#") and not is_in_link:
            # A code span can hold no link, so the link goes around it.
            self._marks = (*outer[:-1], f"[{href}", "`") if "`" in outer else (*outer, f"[{href}")
        elif tag in _MARKS and _MARKS[tag] not in outer and "`" not in outer:
            self._marks += (_MARKS[tag],)
        if tag in _SEAMS:
            self._seam = _SEAMS[tag]
        elif "#" not in href:
            return partial(setattr, self, "_marks", outer)
        return partial(self._end_inline, outer, href, self._runs, len(self._runs))

    def _end_inline(self, outer: tuple[str, ...], href: str, runs: list[Run], start: int) -> None:
        """End what may part two numbers, or a link that may be only a permalink's sign."""
        self._marks, self._seam = outer, self._seam if href else " "
        inside = runs[start:] if href and not self._in_code else []
        if inside and not any(text.strip(_PERMALINK_SIGNS) or _is_image(m) for text, m in inside):
            runs[start:] = [run for run in inside if run[0].isspace()]
            self._anchor = href[1:] if href[0] == "#" and self._level else self._anchor

    def _block(self, node: RawNode, tag: str, stated: dict[str, str]) -> Iterator[bool]:
        start, outer = len(self._blocks), self._indents
        if tag in _LEVELS:
            self._level = _LEVELS[tag]
            yield True
            anchor = stated.get("id") or self._anchor
            self._close(Block("line", self._runs, outer, self._level, anchor))
            self._last_structure = len(self._blocks) if self._level < 4 else self._last_structure
            self._level = 0
        elif tag in ("pre", "listing", "xmp", "plaintext"):
            self._in_code = True
            yield True
            code = re.sub(r"\A\s*\n", "", "".join(text for text, _ in self._runs)).rstrip()
            code = re.sub(r"\r\n?", "\n", code).replace("\xa0", " ")
            self._close(Block("code", code, outer, label=notation.language(node, self._root)))
            self._in_code, self._last_structure = False, len(self._blocks)
        elif tag in ("ul", "ol", "menu", "dir"):
            step = 0 if tag != "ol" else -1 if "reversed" in stated else 1
            first = sum(child.tag == "li" for child in node.iter()) if step < 0 else 1
            self._lists.append((node.mem_id, _number(stated, "start", first), step))
            if node.parent and node.parent.tag in ("ul", "ol") and self._blocks:
                self._indents = self._blocks[-1].indents[: len(outer) + 1]  # Of the item before.
            yield True
            self._end_line()
            self._lists.pop()
        elif tag == "table":
            outer_rows, self._rows = self._rows, []
            yield True
            self._end_line()
            if self._last_structure <= start and stated.get("role") != "presentation":
                self._tabulate(start, self._rows)
            self._rows, self._last_structure = outer_rows, len(self._blocks)
        else:
            if tag == "tr" and self._rows is not None:
                self._rows.append([])
            elif tag == "hr" and not outer and self._rows is None:
                self._blocks += [] if self._blocks[-1:] in ([], [_RULE]) else [_RULE]
            yield True
            self._end_line()
        self._indents = outer

    def _item(self, stated: dict[str, str]) -> Indent:
        list_id, number, step = self._lists[-1]
        if not step:
            return Indent("- ", list_id)
        number = _number(stated, "value", number)
        self._lists[-1] = list_id, max(number + step, 0), step
        return Indent(f"{number}. ", list_id)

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
                line.append(runs)
                if "colspan" in cell.stated or "rowspan" in cell.stated:
                    last = min(column + (_number(cell.stated, "colspan", 1) or 1), MAX_COLUMNS)
                    line += [[]] * (last - len(line))
                    until = number + _number(cell.stated, "rowspan", 1)
                    covered_until.update(dict.fromkeys(range(column, last), until))
            grid += [line] * any(line)
        in_cells = {n for cell in cells for n in range(cell.start, cell.end)}
        captions = [blocks[n] for n in range(start, len(blocks)) if n not in in_cells]
        blocks[start:] = [*captions, Block("table", grid, self._indents)]


def _is_image(marks: tuple[str, ...]) -> bool:
    return len(marks) > 1 and marks[-2][:1] == "!"


def _number(stated: dict[str, str], name: str, default: int) -> int:
    return int(found[1]) if (found := _NUMBER.match(stated.get(name) or "")) else default
