"""The words that stand before a value and say what it is."""

import re
from typing import NamedTuple

from pipeline.extraction.node import Node
from pipeline.extraction.text import UNSEEN, collapse
from pipeline.suggest.hooks import lineage

_MAX_LENGTH = 40
_LEVELS = 4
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
    is_explicit: bool
    """Whether it is marked up or punctuated as a label, and does not merely come before."""


def label_of(node: Node, scope: Node | None = None) -> Label | None:
    """The short text right before `node` inside `scope`, if there is any."""
    for beside in lineage(node, scope, _LEVELS):
        assert beside.parent
        siblings = beside.parent.children
        for holder in reversed(siblings[: siblings.index(beside)]):
            text = _text(holder)
            if not _WORD.search(text):
                continue
            if len(text) > _MAX_LENGTH or not re.search(r"[^\W\d_]", text):
                return None
            is_pair = sum(isinstance(each, Node) or bool(each.strip()) for each in siblings) == 2
            return Label(text, holder, beside, _is_explicit(text, holder, is_pair))
    return None


def _text(holder: Node | str) -> str:
    if isinstance(holder, str):
        return collapse(holder)
    return "" if holder.tag in UNSEEN else holder.text


def _is_explicit(text: str, holder: Node | str, is_pair: bool) -> bool:
    if text.endswith((":", "：")):
        return True
    if isinstance(holder, str):
        return is_pair
    if holder.tag in ("h1", "h2", "a") or re.search(r"\d", text):
        return False
    return (
        is_pair
        or holder.tag in _LABEL_TAGS
        or bool(_LABEL_CLASS.search(holder.attr("class") or ""))
    )
