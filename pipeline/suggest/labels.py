"""The words that stand before a value and say what it is."""

import re
from typing import NamedTuple

from pipeline.extraction.node import Node
from pipeline.extraction.text import UNSEEN, collapse
from pipeline.suggest.hooks import LABEL_COST, TAG_COST, elements, lineage

_MAX_LENGTH = 40
_LEVELS = 4
# One of two siblings may be a label, but a class of the value's own says more.
_PAIR_COST = 1.1
_LABEL_TAGS = frozenset({"th", "dt", "td", "label"})
_LABEL_CLASS = re.compile("label|key|term|caption", re.I)
_WORD = re.compile(r"[^\W_]")


class Label(NamedTuple):
    """The nearest text before an element."""

    text: str
    holder: Node | str
    """The element or text node that holds it."""
    beside: Node
    """The holder's sibling, which is the element or encloses it."""
    cost: float

    @property
    def is_explicit(self) -> bool:
        """Whether it is marked up or punctuated as a label, and does not merely come before."""
        return self.cost < TAG_COST


def label_of(node: Node, scope: Node | None = None) -> Label | None:
    """The short text right before `node` inside `scope`, if there is any."""
    for beside in lineage(node, scope, _LEVELS):
        assert beside.parent
        if heading_of(beside):
            return None
        siblings = beside.parent.children
        for holder in reversed(siblings[: siblings.index(beside)]):
            text = _text(holder)
            if not _WORD.search(text):
                continue
            if len(text) > _MAX_LENGTH or not re.search(r"[^\W\d_]", text):
                return None
            is_pair = sum(isinstance(each, Node) or bool(each.strip()) for each in siblings) == 2
            return Label(text, holder, beside, _cost(text, holder, is_pair))
    return None


def heading_of(cell: Node) -> Node | None:
    """The heading above a cell, in a table of one row of headings and one row of values."""
    around = lineage(cell, levels=4)
    if cell.tag != "td" or len(around) < 4 or len(rows := around[3].select("tr")) != 2:
        return None
    headings, column = elements(rows[0]), elements(around[1]).index(cell)
    is_headed = column < len(headings) and all(each.tag == "th" for each in headings)
    return headings[column] if is_headed else None


def _text(holder: Node | str) -> str:
    if isinstance(holder, str):
        return collapse(holder)
    return "" if holder.tag in UNSEEN else holder.text


def _cost(text: str, holder: Node | str, is_pair: bool) -> float:
    if text.endswith((":", "：")):
        return LABEL_COST
    if isinstance(holder, Node):
        if holder.tag in ("h1", "h2", "a", "nav") or re.search(r"\d", text):
            return TAG_COST
        if holder.tag in _LABEL_TAGS or _LABEL_CLASS.search(holder.attr("class") or ""):
            return LABEL_COST
    return _PAIR_COST if is_pair else TAG_COST
