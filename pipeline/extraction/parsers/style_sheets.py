"""The rules of a page's `<style>` elements, and what they hide."""

import re
from collections.abc import Hashable, Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple

from pipeline.extraction.parsers.engine import Engine, RawNode, markup_of
from pipeline.extraction.parsers.hidden import RESPONSIVE_CLASS
from pipeline.page import Page

# The page that this thread is reading. A projected tree lacks its sheets.
PAGE = ContextVar[Page]("page")
# Comments, strings and addresses may hold braces. `<!--` once hid a sheet from old browsers.
_NO_CODE = re.compile(
    r"""/\*.*?(?:\*/|$)|<!--|-->|url\([^"')]*+\)?|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""",
    re.S,
)
_PIECE = re.compile(r"([^{}]*+)(?:\{([^{}]*+)\}|(\{)|\}|$)")
_SEEN = re.compile(r"(?<![\w-])(?:display|visibility)\s*:\s*(\w+)", re.I)
# Tags, classes, ids and ancestors, which the projection keeps. The group is the last name.
_PLAIN = re.compile(r"(?:[a-z]\w*+)?+(?:(?:[.#]|\b(?: ?> ?| )[.#]?)(-?[A-Za-z_][\w-]*+))++", re.A)
_LAST_NAME = re.compile(r"[.#]([\w-]++)\s*+[,{/]")


class Rule(NamedTuple):
    """A plain selector, and what is declared for it."""

    css: str
    last_name: str
    value: str
    is_conditional: bool
    """Whether it holds only for some readers, as under `@media`."""


def rules_of(engine: Engine, document: RawNode, declaration: re.Pattern[str]) -> Iterator[Rule]:
    """The rules that have a declaration. Their `value` is the pattern's group."""
    for sheet in engine.all_finder("style", False)(document):
        kind, media = ((engine.attribute(sheet, key) or "").lower() for key in ("type", "media"))
        if kind in ("", "text/css"):
            is_for_all = media in ("", "all", "screen") and sheet.parent.tag != "noscript"
            yield from _rules_in(engine.text_content(sheet), declaration, is_for_all)


@lru_cache(maxsize=64)  # A site's pages have the same sheets.
def _rules_in(sheet: str, declaration: re.Pattern[str], is_for_all: bool) -> list[Rule]:
    rules, depth = [], 0 if is_for_all else 1
    for piece in _PIECE.finditer(_NO_CODE.sub("", sheet) if declaration.search(sheet) else ""):
        depth += 0 if piece[2] is not None else 1 if piece[3] else -1
        for value in declaration.findall(piece[2] or ""):
            for css in piece[1].rpartition(";")[2].split(","):
                if plain := _PLAIN.fullmatch(" ".join(css.split())):
                    rules.append(Rule(plain[0], plain[1], value.lower(), depth > 0))
    return rules


def hidden_inside(engine: Engine, node: RawNode) -> dict[Hashable, bool]:
    """The elements in `node` that a rule hides. False where that depends on more."""
    page, verdicts, named = PAGE.get(), dict[Hashable, set[bool | None]](), set[Rule]()
    for element in engine.all_finder(":is([class], [id])", True)(node):
        names = " ".join(engine.attribute(element, key) or "" for key in ("class", "id"))
        if not RESPONSIVE_CLASS.search(names):  # Such classes have settled it already.
            for name in (each for each in names.split() if each.lower() in _possible_names(page)):
                named.update(_showing_or_hiding(page).get(name, ()))
    for rule in named:
        hides = rule.value in ("none", "hidden", "collapse") and (not rule.is_conditional or None)
        for match in engine.all_finder(rule.css, True)(node):
            verdicts.setdefault(engine.identity(match), set()).add(hides)
    return {key: each == {True} for key, each in verdicts.items() if each != {False}}


@lru_cache(maxsize=1)
def _possible_names(page: Page) -> set[str]:
    """All that the page's sheets name, and more, in lower case. This spares most pages a parse."""
    from stringzilla import Str  # It is many times faster over a page than `bytes`.

    markup = markup_of(page)
    lowered = Str((markup if type(markup) is bytes else page.text.encode()).lower())
    sheets = (each.partition("</style")[0] for each in lowered.split("<style")[1:])
    return _names_in(b" ".join(map(bytes, sheets)))


@lru_cache(maxsize=4)  # A site's pages have the same sheets.
def _names_in(sheets: bytes) -> set[str]:
    return set(_LAST_NAME.findall(sheets.decode("latin1")))


@lru_cache(maxsize=1)
def _showing_or_hiding(page: Page) -> dict[str, list[Rule]]:
    """By their last name. Only a parser can tell a sheet from one in a comment or a script."""
    from pipeline.extraction.parsers import lexbor

    rules: dict[str, list[Rule]] = {}
    for rule in rules_of(lexbor, lexbor.parse(markup_of(page)), _SEEN):
        rules.setdefault(rule.last_name, []).append(rule)
    return rules
