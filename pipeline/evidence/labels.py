"""The words that stand before a value and say what it is.

`label_of` and `label_before` go from a value to its label, and `labelled` the other way.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from pipeline.evidence.elements import child_elements, lineage
from pipeline.evidence.outline import Outline
from pipeline.evidence.shapes import CODE, find
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import UNSEEN, collapse
from pipeline.values.locales import fold

COLONS = (":", "：")
_MAX_LENGTH, _MAX_PIECE = 40, 150
_CLAUSE_BREAK = re.compile("[|(,;•·:]")
_LEVELS = 4
_LABEL_TAGS = frozenset({"th", "dt", "td", "label"})
_LABEL_CLASS = re.compile("label|key|term|caption", re.I)
_WORD = re.compile(r"[^\W_]")
_LEADING = re.compile(r"[^\d:：]{2,30}[:：](?!//)(?=.)|[^\W\d_]{2,}(?: [^\W\d_]+)?(?= \d)")
_INLINE = re.compile(r"(^[^\d:：]{2,30}[:：]|^[^\W\d_]+(?: [^\W\d_]+)?|[^\s:：]+ ?[:：])\W*$")

# "marked" has a label's markup or punctuation, "paired" is the first of two siblings, and "before"
# is only the preceding text.
LabelKind = Literal["marked", "paired", "before"]


class Label(NamedTuple):
    """The nearest text before an element."""

    text: str
    holder: Node | str
    """The element or text node that holds it."""
    beside: Node
    """The holder's sibling, which is the element or encloses it."""
    kind: LabelKind


def label_of(node: Node, scope: Node | None = None) -> Label | None:
    """The short text right before `node` inside `scope`, if there is any."""
    for beside in lineage(node, scope, _LEVELS):
        assert beside.parent
        if header_above(beside):
            return None
        siblings = beside.parent.children
        for holder in reversed(siblings[: siblings.index(beside)]):
            text = _text(holder)
            if not _WORD.search(text):
                continue
            if len(text) > _MAX_LENGTH or not re.search(r"[^\W\d_]", text):
                return None
            is_pair = sum(isinstance(each, Node) or bool(each.strip()) for each in siblings) == 2
            return Label(text, holder, beside, _kind(text, holder, is_pair))
    return None


def label_before(node: Node, value: str) -> str | None:
    """The label before `value`, inside the element or else beside it."""
    text = node.text
    before = text[: (find(text, value) or (0,))[0]]
    if re.search(r"[^\W\d_]{2}", before):
        inline = _INLINE.search(before[-60:])
        return inline and inline[1]
    if (label := label_of(node)) and label.kind != "before":
        return label.text
    return leading_label(text) if value == text else None


def leading_label(text: str) -> str | None:
    """The label with which a fact starts, as in "Weight: 1.1 kg"."""
    found = _LEADING.match(text)
    return found and found[0]


def header_above(cell: Node) -> Node | None:
    """The heading above a cell, in a table of one row of headings and one row of values."""
    around = lineage(cell, levels=4)
    if cell.tag != "td" or len(around) < 4 or len(rows := around[3].select("tr")) != 2:
        return None
    headings, cells = child_elements(rows[0]), child_elements(around[1])
    is_headed = len(cells) == len(headings) and all(each.tag == "th" for each in headings)
    return headings[cells.index(cell)] if is_headed else None


def _text(holder: Node | str) -> str:
    if isinstance(holder, str):
        return collapse(holder)
    return "" if holder.tag in UNSEEN else holder.text


def _kind(text: str, holder: Node | str, is_pair: bool) -> LabelKind:
    if len(re.findall(r"\d+", text)) > 2:  # A date or a version is this page's own text.
        return "before"
    if text.endswith(COLONS):
        return "marked"
    if isinstance(holder, Node):
        if holder.tag in ("h1", "h2", "a", "nav") or re.search(r"\d", text):
            return "before"
        if holder.tag in _LABEL_TAGS or _LABEL_CLASS.search(holder.attr("class") or ""):
            return "marked"
    return "paired" if is_pair else "before"


@functools.cache
def _label_pattern(labels: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?:^\W?|[|(,;•·]\ ?|\ (?=[^ :]+:\ ?[\w-]*\d))(?:{labels})(?:(?<=\#)|(?![^\W\d]))\.?\ ?"
        # What follows decides between labels that start alike, as `Kod` and `Kod produktu` do.
        r"(?:([:：\#№]+|-\ )\ ?|(?=$|\S*\d|[a-z]{1,3}\ \d))",
        re.X,
    )


def labelled(
    outline: Outline, heading: int, labels: str, among: Iterable[int] | None = None
) -> Iterator[str]:
    """The texts that follow one of `labels` in the page's main part, nearest the heading first."""
    pattern, found = _label_pattern(labels), []
    for position in range(len(outline.pieces)) if among is None else among:
        if len(text := outline.pieces[position]) > _MAX_PIECE:
            continue
        folded = text.lower() if text.isascii() else fold(text)
        if label := pattern.search(folded) if _CLAUSE_BREAK.search(text) else pattern.match(folded):
            rest = text[label.end() :]
            # Without a colon, `Brand new` and `Ref 5 times` are prose.
            if rest and not label[1] and not CODE.fullmatch(rest.strip("()")):
                continue
            following = position + 1 + (outline.text(position + 1) in (*COLONS, "#"))
            if not rest and not _is_value_of(outline, position, following):
                continue
            distance = position - heading
            value = rest or outline.text(following).lstrip(":： ")
            found.append((distance if distance >= 0 else -5 * distance, position, value))
    nearest = sorted(found)[:20]
    # Cards are about different products, so a code counts once however often it is repeated.
    places = {value if CODE.fullmatch(value) else at: at for _, at, value in reversed(nearest)}
    cards = outline.in_cards(list(places.values()), heading)
    for _, position, value in nearest:
        is_in_card = places.get(value, position) in cards
        if not is_in_card and outline.is_main(position, heading, may_be_folded=True):
            yield value


def _is_value_of(outline: Outline, label: int, value: int) -> bool:
    """Not if the label is a tab, a menu's entry or a column's head, or its value is a logo."""
    box = outline.box_at(label)
    if not outline.are_close(label, value, 80):
        return False
    is_head = box.tag in ("a", "button") or box.tag == "th" == outline.box_at(value).tag
    return value < box.end or value > label + 1 or not (is_head or box.node.css_first("a img"))
