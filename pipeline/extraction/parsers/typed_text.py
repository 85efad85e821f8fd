"""The text of an element as a number or a date reads it: without what is hidden or set apart."""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import partial

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.hidden import audience, is_struck
from pipeline.extraction.parsers.style_sheets import hidden_inside
from pipeline.extraction.parsers.text import BLOCKS, Children, collapse, visible_text
from pipeline.values import NUMBER_TYPES, HiddenText

_DIGIT = re.compile(r"\d")
_FIGURES = re.compile(r"[\d\s.,-]*\d[.,\s]*")
# Noncharacters, which mark the edges of elements in a text.
_EDGE, _RAISED, _APART = "\ufdd0", "\ufdd1", "\ufdd2"
_MARKS = {"sup": _RAISED, "sub": _RAISED, **dict.fromkeys(BLOCKS, _APART)}
_ANY_MARK = "[\ufdd0-\ufdd2]"
_MAY_JOIN = re.compile(r"\d ?[\ufdd0-\ufdd2][\ufdd0-\ufdd2 ]*\d")
_MARK = re.compile(_ANY_MARK)
# Digits on both sides of an edge. A space at a plain edge only groups thousands.
_SEAM = re.compile(
    rf"(?<![\d.,])(?P<left>[\d.,]++)(?<=\d)"
    rf"(?P<edges>[ {_EDGE}{_RAISED}]*+{_APART}(?: |{_ANY_MARK})*+"
    rf"|{_ANY_MARK}++|{_EDGE}*+ {_EDGE}*+{_RAISED}{_EDGE}*+)(?=(?P<right>\d[\d.,]*))"
)


def typed_text(engine: Engine, kind: str, fits: Callable[[str], object], node: RawNode) -> str:
    """The text for a value of the type `kind`, without hidden parts such as a table's sort key.

    If that is not what `fits` looks for, it is all of the text, as `HiddenText`.
    """
    if not (inside := engine.children(node) if hasattr(node, "tag") else None):
        return engine.text(node)  # A comment or a template has text without children.
    if len(inside) == 1 and type(inside[0]) is str:
        return collapse(inside[0])
    spoken: list[RawNode] = []
    texts: list[str] = []
    by_sheet: dict[Hashable, bool] = {}

    def seen(parent: RawNode, with_spoken: bool = False) -> list[RawNode | str]:
        kept: list[RawNode | str] = []
        for child in inside if parent is node else engine.children(parent):
            who = "everyone" if type(child) is str else audience(partial(engine.attribute, child))
            if type(child) is str:
                texts.append(child)
            elif by_sheet and (is_sure := by_sheet.get(engine.identity(child))) is not None:
                # Digits that only some readers see never join the others.
                kept += () if is_sure or who == "nobody" else (" | ", child, " | ")
                continue
            if who == "screen readers" and not with_spoken and _is_number(engine, child):
                spoken.append(child)
            elif who != "nobody":
                kept.append(child)
        return kept

    shown = _value_text(engine, node, kind, seen)
    # Style sheets take time to read, so they count only where digits stand in several places.
    if sum(map(bool, map(_DIGIT.search, texts))) > 1 and (by_sheet := hidden_inside(engine, node)):
        shown = _value_text(engine, node, kind, seen)
    # A number for screen readers counts where it is the only one, as beside a row of stars.
    if spoken and not (fits(shown) and any(map(str.isdigit, shown))):
        shown = _value_text(engine, node, kind, partial(seen, with_spoken=True))
    if fits(shown) or (whole := _value_text(engine, node, kind, engine.children)) == shown:
        return shown
    return HiddenText(whole)


def _is_number(engine: Engine, node: RawNode) -> bool:
    # A wrapper may have no size or colour, and leave them to the elements inside.
    return not engine.elements(node) and bool(_FIGURES.fullmatch(engine.text(node)[:100]))


def _value_text(engine: Engine, node: RawNode, kind: str, children: Children) -> str:
    """In a number, `10<sup>3</sup>` and `<s>20</s>15` are not run together.

    In a price, `19<sup>99</sup>` is 19.99.
    """
    if kind not in NUMBER_TYPES:
        return visible_text(node, children)

    def marked(parent: RawNode) -> list[RawNode | str]:
        if parent is node:
            return children(node)
        is_apart = is_struck(parent.tag, partial(engine.attribute, parent))
        mark = _APART if is_apart else _MARKS.get(parent.tag, _EDGE)
        return [mark, *children(parent), mark]

    return _across_edges(visible_text(node, marked), kind)


def touching_price(pieces: Iterable[str]) -> str:
    """The text that `type: price` reads in elements that have these texts and touch."""
    return _across_edges(_EDGE.join(pieces), "price")


def _across_edges(text: str, kind: str) -> str:
    def joined(seam: re.Match[str]) -> str:
        from pipeline.values.money_words import may_be_counted

        left, edges, right = seam["left"], seam["edges"], seam["right"].rstrip(".,")
        after = seam.string[seam.end("right") : seam.end("right") + 40]
        if kind == "price" and _RAISED not in edges and may_be_counted(after):
            return f"{left} | "
        if kind == "price" and len(right) == 2 and _APART not in edges:
            return left + ("," if "." in left else ".")
        # Some shops give each digit, or each group of three, an element of its own.
        width = len(left.lstrip(".,"))
        is_part = width == len(right) == 1 or (width < 3 and re.match(r"\d{3}\b", right))
        return left if is_part and not edges.strip(_EDGE) else f"{left} | "

    return collapse(_MARK.sub("", _SEAM.sub(joined, text) if _MAY_JOIN.search(text) else text))
