"""What the page's `<style>` elements hide. A projected tree lacks them, so its bytes are read."""

import re
from collections.abc import Hashable
from contextvars import ContextVar
from functools import lru_cache

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.hidden import RESPONSIVE_CLASS

# The page that this thread is reading.
PAGE_BYTES = ContextVar("page_bytes", default=b"")
_PIECE = re.compile(r"([^{}]*+)(?:\{([^{}]*+)\}|(\{)|\}|$)")
_SEEN = re.compile(r"(?<![\w-])(?:display|visibility)\s*:\s*(\w+)", re.I)
# Tags, classes, ids and ancestors, which the projection keeps. The group is the last name.
_PLAIN = re.compile(r"(?:[a-z]\w*+)?+(?:(?:[.#]|\b(?: ?> ?| )[.#]?)(-?[A-Za-z_][\w-]*+))++", re.A)


def hidden_inside(engine: Engine, node: RawNode) -> dict[Hashable, bool]:
    """The elements in `node` that a rule hides. False where that depends on more."""
    rules, verdicts = _rules(PAGE_BYTES.get()), dict[Hashable, set[bool | None]]()
    named: set[tuple[str, bool | None]] = set()
    for element in engine.all_finder(":is([class], [id])", True)(node) if rules else ():
        names = " ".join(engine.attribute(element, key) or "" for key in ("class", "id"))
        if not RESPONSIVE_CLASS.search(names):  # Such classes have settled it already.
            named.update(rule for name in names.split() for rule in rules.get(name, ()))
    for css, hides in named:
        for match in engine.all_finder(css, True)(node):
            verdicts.setdefault(engine.identity(match), set()).add(hides)
    return {key: each == {True} for key, each in verdicts.items() if each != {False}}


@lru_cache(maxsize=1)
def _rules(page: bytes) -> dict[str, set[tuple[str, bool | None]]]:
    from stringzilla import find  # It is many times faster over a page than `re`.

    sheets = []
    for tag in (b"<style", b"<STYLE"):
        start = -1
        while (start := find(page, tag, start + 1)) >= 0:
            opened, closed = find(page, b">", start), find(page, b"</" + tag[1:], start)
            sheets.append((page[start:opened], page[opened + 1 : closed]))
            start = closed % len(page)  # One that is never closed ends the page.
    return _of_sheets(tuple(sheets))


@lru_cache(maxsize=4)  # A site's pages have the same sheets.
def _of_sheets(sheets: tuple[tuple[bytes, bytes], ...]) -> dict[str, set[tuple[str, bool | None]]]:
    """By a selector's last name, the selector and whether it hides. None is "on some screens"."""
    rules: dict[str, set[tuple[str, bool | None]]] = {}
    for attributes, sheet in sheets:
        depth = len(re.findall(rb"""\bmedia=["']?+(?!(?:all|screen)(?:["']|$))""", attributes))
        for piece in _PIECE.finditer(re.sub(r"(?s)/\*.*?(\*/|$)", "", sheet.decode("latin1"))):
            depth += 0 if piece[2] is not None else 1 if piece[3] else -1
            for value in _SEEN.findall(piece[2] or ""):
                hides = value.lower() in ("none", "hidden", "collapse") and (depth < 1 or None)
                for css in piece[1].rpartition(";")[2].split(","):
                    if plain := _PLAIN.fullmatch(" ".join(css.split())):
                        rules.setdefault(plain[1], set()).add((plain[0], hides))
    return rules
