"""Blocks as plain text, or as CommonMark with GitHub's tables. Without a page, it is plain text."""

import re
from itertools import groupby, pairwise
from typing import Any
from unicodedata import category
from urllib.parse import quote

from pipeline.extraction.context import Context
from pipeline.extraction.parsers.text import collapse
from pipeline.extraction.prose.blocks import LINE_BREAK, MAX_COLUMNS, TEXT_OF, Block, Run
from pipeline.values.urls import to_url

_SPECIAL = re.compile(r"[\\`*\[\]~<_](?!(?<=<)\s)(?!(?<=[^\W_]_)[^\W_])")
_LINE_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[#>|=]|[-+](?: |$)|[-:][-:| ]*$|--))")
_ENTITY = re.compile(r"&(?=#?\w+;)")
# In TeX a space means nothing, and it keeps these from being read as a tag, an entity or a link.
_TEX_HAZARD = re.compile(r"<(?! )|&(?=#?\w+;)|\](?=\()")
_IN_ADDRESS = re.compile(r"[\s<>`()\\]")
_VERBATIM = {"`", "$", "$$"}
_EDGES = LINE_BREAK + "".join(filter(str.isspace, map(chr, range(0x3001))))
_BREAK = re.compile(f" ?{LINE_BREAK}[ {LINE_BREAK}]*")
# A noncharacter, which stands for "&" in code until the entities around it are escaped.
_CODE_AMPERSAND = "\ufdd0"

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
    return _spaced(runs[0][0] if len(runs) == 1 else "".join(map(TEXT_OF, runs)))


def _spaced(text: str) -> str:
    """With single spaces and real line breaks, and neither at its ends."""
    text = collapse(text)
    return _BREAK.sub("\n", text).strip() if LINE_BREAK in text else text


def _placed(body: str, block: Block, previous: Block | None, page: Context | None) -> str:
    """The body with its list markers and indents, after what parts it from the block before."""
    if not block.indents:
        return f"\n\n{body}" if previous else body
    before = previous.indents if previous else ()
    shared, shared_margin, markers, margin = 0, "", "", ""
    for indent in block.indents:
        marker = indent.marker if page or indent.list_id else ""
        margin += " " * len(marker) if indent.list_id else marker
        if indent in before:
            shared, shared_margin = shared + 1, margin
        else:
            markers += marker
    if "\n" in body:
        body = re.sub("\n(.?)", lambda m: f"\n{margin + m[1] if m[1] else margin.rstrip()}", body)
    if (new := block.indents[shared:]) and len(before) > shared:
        is_tight = 0 != new[0].list_id == before[shared].list_id
    else:  # Only a list that starts so can follow its item's text with no empty line.
        is_tight = bool(new and shared and before[-1].list_id) and new[0].marker in ("- ", "1. ")
    gap = "\n" if is_tight else f"\n{shared_margin.rstrip()}\n"
    return (gap if previous else "") + shared_margin + markers + body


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
    text = _marked(runs, 0, page, False)
    text = _ENTITY.sub(r"\\&", text) if "&" in text else text
    return _spaced(text.replace(_CODE_AMPERSAND, "&"))


def _marked(runs: list[Run], depth: int, page: Context, in_emphasis: bool) -> str:
    """The runs with their marks from `depth` on."""
    if len(runs) == 1:  # Most lines are one text or one link.
        text, marks = runs[0]
        if len(marks) == depth:
            return _escaped(text)
        if len(marks) == 1 and marks[0][0] == "[":
            return _link(marks[0][1:], _escaped(text.strip()), page)
    parts: list[tuple[str, str]] = []
    for marks, group in groupby(runs, lambda run: run[1][depth : depth + 1]):
        if not (mark := marks[0] if marks else ""):
            text = _escaped("".join(map(TEXT_OF, group)))
        elif mark in _VERBATIM:
            text = "".join(map(TEXT_OF, group)).replace(LINE_BREAK, " ")
        elif mark[0] == "!":
            text = "".join([_image(mark[1:], marks[-1], page) for _, marks in group])
        else:
            text = _marked(list(group), depth + 1, page, in_emphasis or mark[0] != "[")
        if text:
            parts.append((mark, text))
    written: list[str] = []
    for (mark, text), (next_mark, following) in pairwise([*parts, ("", "")]):
        if mark and mark[0] != "!" and (core := text.strip(_EDGES)):
            lead, _, trail = text.partition(core)
            before = lead[-1:] or (written[-1][-1] if written else "")
            if mark[0] == "[":
                text = _link(mark[1:], core, page)
            elif mark in _VERBATIM:
                text = _verbatim(mark, core)
            else:  # The next mark's sign may yet be dropped, and leave a letter.
                after = (trail or ("a" if next_mark and following[0].strip() else following))[:1]
                text = mark + core + mark if _flanks(core, before, after, in_emphasis) else core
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


def _flanks(text: str, before: str, after: str, is_inner: bool) -> bool:
    """Whether CommonMark would read signs around the text, as it does not in `**Note:**keep`."""
    # The emphasis around an inner one may yet be dropped, and leave it beside any text.
    before, after = before or ("." if is_inner else " "), after or ("a" if is_inner else " ")
    opens = before in _EDGES or (text[0].isalnum() and not (is_inner and before.isalnum()))
    opens = opens or (not is_inner and category(before)[0] == "P")
    closes = after in _EDGES or text[-1].isalnum() or category(after)[0] == "P"
    return opens and closes and before not in "*~"


def _link(href: str, text: str, page: Context) -> str:
    # With "]:" in its code, a link would be read as a definition.
    is_definition = "]:" in text and re.search(r"(?<!\\)\]:", text)
    address = "" if is_definition else _address(href, page)
    return f"[{text}]({address})" if address else text


def _verbatim(mark: str, text: str) -> str:
    """Code or a formula, in which a backslash escapes nothing."""
    if mark != "`":
        return mark + _TEX_HAZARD.sub(r"\g<0> ", text).replace("`", "‘") + mark
    text = text.replace("&", _CODE_AMPERSAND)
    return f"{_fence(text, 1)} {text} {_fence(text, 1)}" if "`" in text else f"`{text}`"


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: "\\" + found[0], text.replace(_CODE_AMPERSAND, ""))


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", code))])


def _image(link: str, alt: str, page: Context) -> str:
    text = _escaped(alt.strip())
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
