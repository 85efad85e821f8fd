"""Prices whose cents stand in an element of their own."""

import re
from typing import NamedTuple

import cssselect

from pipeline.extraction.node import Node
from pipeline.extraction.parsers.syntax import is_xpath
from pipeline.suggest.find.elements import child_elements, lineage, path_from
from pipeline.suggest.find.old_prices import marks_old_price
from pipeline.suggest.find.shapes import MONEY, names_price

# It reads what `_tabbed` gives.
_SPLIT = re.compile(
    r"(?<![\d.,])(?P<whole>\d{1,3}(?:[.,'’ ]\d{3})+|\d+)[.,]?\t(?:[.,]\t)?[.,]?(?P<cents>\d\d)"
    r"(?=\t|$| ?[^\s\d.,%]{1,3}(?:\t|$))"
)
_MAX_LENGTH = 60


class SplitPrice(NamedTuple):
    """The innermost element that holds both pieces."""

    node: Node
    written: str
    """The digits as they stand in the element's text, such as `350`."""
    amount: str
    """Such as `3.50`."""


def split_price(piece: Node, field: str) -> SplitPrice | None:
    """The price of which the element holds the whole part, the cents or both."""
    own = re.findall(r"\d+", _tabbed(piece))
    for node in lineage(piece, levels=3) if own else ():
        if len(node.text) > _MAX_LENGTH or node.tag in ("tr", "ul", "ol", "dl"):
            return None
        # "Size 3" beside a price of 3.50 has its digits by chance.
        beside = (each for each in child_elements(node) if each not in lineage(piece))
        if node != piece and any(_SPLIT.search(_tabbed(each)) for each in beside):
            return None
        for found in _SPLIT.finditer(_tabbed(node)):
            whole, cents = found.groups()
            written = re.search(rf"{re.escape(whole)}[ .,]*{cents}", node.text)
            is_old = any(
                marks_old_price(e) and e.text.endswith((whole, cents)) for e in node.select("*")
            )
            is_own = node == piece or set(own) <= {*re.findall(r"\d+", whole), cents}
            if written and is_own and not is_old and _is_money(node, field):
                return SplitPrice(node, written[0], re.sub(r"\D", "", whole) + f".{cents}")
    return None


def joining_field(price: SplitPrice, selector: str, in_row: bool) -> dict[str, str]:
    """A field that joins the pieces inside `selector`, for where white space keeps them apart."""
    whole, _, cents = price.amount.partition(".")
    holders = [
        (re.sub(r"\D", "", "".join(each.getall("./text()"))), each)
        for each in (price.node, *price.node.select("*"))
    ]
    if not is_xpath(selector):
        selector = cssselect.HTMLTranslator().css_to_xpath(selector, ".//" if in_row else "//")
    texts = (
        f"({selector})[1]{path_from(price.node, node, numbered=True)[1:]}/text()[normalize-space()]"
        for node in (
            next((node for digits, node in holders if digits == whole), price.node),
            next((node for digits, node in reversed(holders) if digits == cents), price.node),
        )
    )
    pieces = (f'translate(normalize-space({text}), ".,’ \xa0", "")' for text in texts)
    return {"xpath": 'concat({}, ".", {})'.format(*pieces), "regex": r"\d+(?:\.\d\d)?"}


def _tabbed(node: Node) -> str:
    """The element's text nodes, joined by tabs."""
    return "\t".join(node.getall(".//text()"))


def _is_money(node: Node, field: str) -> bool:
    classes = (each.attr("class") or "" for each in lineage(node, levels=2))
    return bool(MONEY.search(node.text)) or any(map(names_price, [field, *classes]))
