"""Prices whose cents or thousands stand in an element of their own.

`type: price` joins the pieces that touch. The guess here is that pieces with only white space or
a block's edge between them touch too.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.evidence.appearance import marks_old_price
from pipeline.evidence.elements import lineage, text_pieces
from pipeline.evidence.shapes import MONEY, names_price
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import BLOCKS
from pipeline.extraction.parsers.typed_text import touching_price

GOES_ON = re.compile(r"[.,€]|[.,€]? ?\d{2,3}(?:[.,]\d\d)?[^\d%]{0,6}")
"""A piece that can be a further part of a number."""
MAX_PIECES = 4
_LAST_NUMBER = re.compile(r"(?<![\d.,])\d+(?:[.,'’]\d+| \d{3}(?!\d))*[.,]?$")
_AMOUNT = re.compile(r"(\d{1,3}(?:[.,'’ ]\d{3})+|\d+)(?:([.,€]) ?(\d\d))?(?![.,]?\d)([^\d|]*)")
_MAX_LENGTH = 60


class SplitPrice(NamedTuple):
    """The innermost element that holds both pieces."""

    node: Node
    written: str
    """The digits as they stand in the element's text, such as `350`."""
    amount: str
    """Such as `3.50`."""
    holders: tuple[Node, Node]
    """The elements of the whole part and of the cents."""


def joined(pieces: Sequence[str]) -> tuple[str, int]:
    """The first piece with those that carry on its last number, and how many pieces that took."""
    number = _LAST_NUMBER.search(pieces[0]) if len(pieces) > 1 else None
    for count in range(min(len(pieces), MAX_PIECES), 1, -1) if number else ():
        rest = pieces[1:count]
        is_rest = all(map(GOES_ON.fullmatch, rest)) and len(rest[-1]) > 1
        if number and is_rest and (found := _AMOUNT.fullmatch(touching_price([number[0], *rest]))):
            whole, mark, cents, after = found.groups("")
            if mark == "€" and "€" in after + "".join(pieces[count : count + 1]):
                continue  # Two prices, each with its sign.
            amount = re.sub(r"\D", "", whole) + f".{cents}" * bool(cents)
            return pieces[0][: number.start()] + amount + mark.strip(".,") + after, count
    return pieces[0], 1


def split_price(piece: Node, field: str) -> SplitPrice | None:
    """The price of which the element holds the whole part, the cents or both."""
    for node in lineage(piece, levels=3) if re.search(r"\d", piece.text) else ():
        if len(node.text) > _MAX_LENGTH or node.tag in ("tr", "ul", "ol", "dl", "body"):
            return None
        pieces = text_pieces(node)
        for start in range(len(pieces)):
            text, count = joined([text for _, text in pieces[start : start + MAX_PIECES]])
            holders = [holder for holder, _ in pieces[start : start + count]]
            inside = [each for holder in holders for each in lineage(holder, node)]
            amount = re.search(r"(\d+)\.(\d\d)\D*$", text) if count > 1 else None
            written = amount and re.search("[ .,'’€]*".join(amount[1] + amount[2]), node.text)
            is_own = piece in (node, *inside) and not any(map(marks_old_price, inside))
            if amount and written and is_own and _is_money(node, field):
                ends = holders[0], holders[-1]
                return SplitPrice(node, written[0], amount.expand(r"\1.\2"), ends)
            if written and is_own and node.tag in BLOCKS:
                return None  # A currency in another block is another amount's.
    return None


def _is_money(node: Node, field: str) -> bool:
    classes = (each.attr("class") or "" for each in lineage(node, levels=2))
    return bool(MONEY.search(node.text)) or any(map(names_price, [field, *classes]))
