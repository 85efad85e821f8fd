"""Blocks as plain text, or as CommonMark with GitHub's tables. Without a page, it is plain text."""

import re
import unicodedata
from itertools import groupby
from operator import is_, itemgetter
from typing import Any
from urllib.parse import quote

from pipeline.extraction.context import Context
from pipeline.extraction.parsers.text import collapse
from pipeline.extraction.prose.blocks import LINE_BREAK, MAX_COLUMNS, Block, Run
from pipeline.values.urls import to_url

_SPECIAL = re.compile(r"[\\`*\[\]~<_](?!(?<=<) )(?!(?<=[^\W_]_)[^\W_])")
_LINE_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[#>|=]|[-+](?: |$)|[-:][-:| ]*$|--))")
_ENTITY = re.compile(r"&(?=#?\w+;)")
# In TeX a space means nothing, and it keeps these from being read as a tag, an entity or a link.
_TEX_HAZARD = re.compile(r"<(?! )|&(?=#?\w+;)|\](?=\()")
_IN_ADDRESS = re.compile(r"[\s<>`()\\]")
_TEXT_OF, _MARKS_OF = itemgetter(0), itemgetter(1)
_EDGES = f" {LINE_BREAK}"
_BREAK = re.compile(f" ?{LINE_BREAK}[{_EDGES}]*")
# A noncharacter, which stands for "&" in code until the entities around it are escaped.
_CODE_AMPERSAND = "\ufdd0"
_MAY_NEED_CARE = re.compile(rf"[\\`*\[\]~<_&{LINE_BREAK}{_CODE_AMPERSAND}]")

Written = list[tuple[Block, str]]


def written(blocks: list[Block], page: Context | None) -> Written:
    """Each block that is not empty, with its own text."""
    return [(block, body) for block in blocks if (body := _body(block, page))]


def joined(blocks: Written, page: Context | None) -> str:
    """The whole text."""
    pieces, previous = [], None
    for block, body in blocks:
        pieces.append(_placed(body, block, previous, page))
        previous = block
    return "".join(pieces)


def sections(blocks: Written, page: Context, max_length: int | None) -> list[dict[str, Any]]:
    """A record for each heading, and another wherever the next block would pass `max_length`."""
    found: list[tuple[list[str], str | None, list[str]]] = []
    path: dict[int, str] = {}
    url, length, previous = page.url, 0, None
    bodies = (
        (block, body) for block, whole in blocks for body in _bodies(block, whole, max_length)
    )
    for block, body in bodies:
        if block.level:
            path = {level: title for level, title in path.items() if level < block.level}
            path[block.level] = plain(block.content)
            anchor = "#" + quote(block.label, "/?:@!$&'()*+,;=%") if block.label else ""
            url = (page.url or "").partition("#")[0] + anchor or None
        piece = _placed(body, block, previous, page)
        if block.level or not found or (max_length and length + len(piece) > max_length):
            piece, length = _placed(body, block, None, page), 0
            found.append((list(filter(None, path.values())), url, []))
        found[-1][2].append(piece)
        length, previous = length + len(piece), block
    return [{"headings": names, "url": at, "markdown": "".join(all_)} for names, at, all_ in found]


def _bodies(block: Block, body: str, max_length: int | None) -> list[str]:
    """The block's Markdown. A long table comes in pieces, each with the header."""
    if block.kind != "table" or not max_length or len(body) <= max_length or block.indents:
        return [body]
    header, rule, *rows = body.split("\n")
    pieces = [head := f"{header}\n{rule}"]
    for row in rows:
        if pieces[-1] != head and len(pieces[-1]) + len(row) >= max_length > 2 * len(head):
            pieces.append(head)
        pieces[-1] += f"\n{row}"
    return pieces


def plain(runs: list[Run]) -> str:
    """The text of a line."""
    text = collapse("".join(map(_TEXT_OF, runs))).strip(_EDGES)
    return _BREAK.sub("\n", text) if LINE_BREAK in text else text


def _placed(body: str, block: Block, previous: Block | None, page: Context | None) -> str:
    """The body with its list markers and indents, after what parts it from the block before."""
    if not block.indents:
        return f"\n\n{body}" if previous else body
    before, item = previous.indents if previous else (), block.indents[0]
    if len(block.indents) == 1 and item.list_id and item not in before and "\n" not in body:
        # Most are a line of a plain list.
        gap = "\n" if before and before[0].list_id == item.list_id else "\n\n"
        return (gap if previous else "") + item.marker + body
    shared = sum(map(is_, block.indents, before))
    markers = [each.marker if page or each.list_id else "" for each in block.indents]
    margins = [marker if marker == "> " else " " * len(marker) for marker in markers]
    margin, new = "".join(margins), block.indents[shared : shared + 1]
    first, *others = body.split("\n")
    lines = [margin + line if line else margin.rstrip() for line in others]
    text = "\n".join(["".join(margins[:shared] + markers[shared:]) + first, *lines])
    if new and len(before) > shared:
        is_tight = 0 != new[0].list_id == before[shared].list_id
    else:  # Only a list that starts so can follow its item's text with no empty line.
        is_tight = bool(new and shared and before[-1].list_id) and new[0].marker in ("- ", "1. ")
    gap = "\n" if is_tight else f"\n{''.join(margins[:shared]).rstrip()}\n"
    return gap + text if previous else text


def _body(block: Block, page: Context | None) -> str:
    if block.kind == "rule":
        return "---" if page else ""
    if block.kind == "table":
        return _table(block.content, page)
    if block.kind == "code":
        fence = _fence(block.content, 3) if page else ""
        return f"{fence}{block.label}\n{block.content}\n{fence}" if page else str(block.content)
    if not page:
        return plain(block.content)
    text = _line(block.content, page)
    if block.level and text:
        return "#" * block.level + " " + re.sub(r"(?<!\S)#+$", r"\\\g<0>", text)
    if "\n" not in text and not _LINE_START.match(text):
        return text
    return "  \n".join(_LINE_START.sub(r"\g<0>\\", line) for line in text.split("\n"))


def _table(rows: list[list[list[Run]]], page: Context | None) -> str:
    if not page:
        lines = ("\t".join(plain(cell).replace("\n", " ") for cell in row) for row in rows)
        return "\n".join(line.rstrip() for line in lines if line.strip())
    width = max(map(len, rows))
    grid = [[_line(c, page).replace("\n", " ").replace("|", r"\|") for c in row] for row in rows]
    grid[:1] = [grid[0] + [""] * (width - len(grid[0])), ["---"] * width]
    padded = (row + [""] * (min(width, MAX_COLUMNS) - len(row)) for row in grid)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _line(runs: list[Run], page: Context) -> str:
    if len(runs) > 1 and not runs[-1][1] and runs[-1][0].isspace():
        runs = runs[:-1]
    if len(runs) == 1 and not runs[0][1] and not _MAY_NEED_CARE.search(runs[0][0]):
        return collapse(runs[0][0])
    only = runs[0][1] if len(runs) == 1 or len(set(map(_MARKS_OF, runs))) == 1 else None
    if only == () or (only and len(only) == 1 and only[0][0] == "["):
        # Most lines have no marks, or are one link.
        text = _escaped(_collapsed(runs)).strip(_EDGES)
        text = _wrapped(only[0], text, " ", " ", page, False) if only and text else text
    else:
        text = _marked(runs, 0, page).strip(_EDGES)
    text = " ".join(text.split()) if "  " in text else text
    text = (_ENTITY.sub(r"\\&", text) if "&" in text else text).replace(_CODE_AMPERSAND, "&")
    return _BREAK.sub("\n", text) if LINE_BREAK in text else text


def _marked(runs: list[Run], depth: int, page: Context, in_emphasis: bool = False) -> str:
    """The runs with their marks from `depth` on."""
    parts: list[tuple[str, str]] = []
    if len(runs) == 1 and len(runs[0][1]) == depth:
        return _escaped(_collapsed(runs))
    for marks, group in groupby(runs, lambda run: run[1][depth : depth + 1]):
        mark, inner = marks[0] if marks else "", list(group)
        if not mark:
            text = _escaped(_collapsed(inner))
        elif mark[0] == "!":
            text = "".join(_image(mark[1:], marks[-1], page) for _, marks in inner)
        elif mark in ("`", "$", "$$"):
            text = _collapsed(inner).replace(LINE_BREAK, " ")
        else:
            text = _marked(inner, depth + 1, page, in_emphasis or mark[0] != "[")
        parts.append((mark, text))
    written: list[str] = []
    parts = [part for part in parts if part[1]]
    # The emphasis around these may yet be dropped, and leave them beside any text.
    start, end = (".", "a") if in_emphasis else (" ", " ")
    for (mark, text), (next_mark, following) in zip(parts, [*parts[1:], ("", end)], strict=False):
        if mark[:1] not in "!" and (core := text.strip(_EDGES)):
            lead, _, trail = text.partition(core)
            before = (lead or (written[-1] if written else start))[-1]
            after = (trail or ("a" if next_mark and following[0] != " " else following))[0]
            text = _wrapped(mark, core, before, after, page, in_emphasis)
            if before == "!" and text[0] == "[":
                written[-1] = written[-1][:-1] + r"\!"
            elif before == "`" == text[0]:  # Code spans cannot touch.
                if "``" in f"{written[-1]} {text}" or written[-1].endswith("\\`"):
                    text = f" {text}"
                else:
                    written[-1], text = written[-1][:-1], text[1:]
            text = lead + text + trail
        written.append(text)
    return "".join(written)


def _wrapped(mark: str, text: str, before: str, after: str, page: Context, is_inner: bool) -> str:
    """Emphasis is dropped where CommonMark would not read it back, as in `**Note:**keep`."""
    if mark[0] == "[":  # With "]:" in its code, a link would be read as a definition.
        is_definition = "]:" in text and re.search(r"(?<!\\)\]:", text)
        address = "" if is_definition else _address(mark[1:], page)
        return f"[{text}]({address})" if address else text
    if mark[0] == "$":
        return mark + _TEX_HAZARD.sub(r"\g<0> ", text).replace("`", "‘") + mark
    if mark == "`":
        fence, gap = _fence(text, 1), " " * ("`" in text)
        return fence + gap + text.replace("&", _CODE_AMPERSAND) + gap + fence
    opens = before in _EDGES or (text[0].isalnum() and not (is_inner and before.isalnum()))
    opens = opens or (not is_inner and _is_punctuation(before))
    closes = after in _EDGES or text[-1].isalnum() or _is_punctuation(after)
    return mark + text + mark if opens and closes and before not in "*~" else text


def _collapsed(runs: list[Run]) -> str:
    """Their text with single spaces, also at its ends."""
    text = runs[0][0] if len(runs) == 1 else "".join(map(_TEXT_OF, runs))
    return collapse(f".{text}.".replace(_CODE_AMPERSAND, ""))[1:-1]


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: "\\" + found[0], text)


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P"


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", code))])


def _image(link: str, alt: str, page: Context) -> str:
    text = _escaped(_collapsed([(alt, ())]).strip())
    return f"![{text}]({address})" if link and (address := _address(link, page)) else ""


def _address(link: str, page: Context) -> str:
    """The absolute URL. There is none for a script, or for a link that holds its own data."""
    try:
        link = to_url(link, page)
    except ValueError:  # With no URL for the page, a relative link stays as it is.
        link = link if re.fullmatch(r"[\w./#?%=&~+-]*", link) else ""
    if link.startswith(("data:", "vbscript:")):
        return ""
    return _IN_ADDRESS.sub(lambda m: rf"\{m[0]}" if m[0] in "()\\" else quote(m[0]), link)
