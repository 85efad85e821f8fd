"""A column's name: from its label, its markup, or what its values look like."""

import os
import re
from collections.abc import Container, Iterator
from itertools import count
from statistics import mean

from pipeline.evidence import words
from pipeline.evidence.appearance import marks_old_price
from pipeline.evidence.elements import lineage
from pipeline.evidence.shapes import is_price, names_price
from pipeline.extraction.node import Node
from pipeline.suggest.align.columns import Alignment, Column
from pipeline.suggest.align.pieces import Piece
from pipeline.suggest.propose.css_steps import names_of, own_name

UNNAMED = "detail"
_ATTRIBUTES = {"href": "url", "src": "image", "data-src": "image", "datetime": "date"}
_WORDS = re.compile(r"(?=.*[a-z]{3})(?!.*[A-Z]{2}[a-z])[A-Za-z_-]{3,30}")
# These say where an element stands or what uses it, and not what it holds.
_PREFIX = re.compile(r"^((js|plp|pdp|card|tile)[-_]+)+(?=[a-z]{3})")
_SHAPES = {
    "email": r"\S+@\S+\.\w+",
    "website": r"(https?://|www\.)\S+",
    "date": r"(?=.*\b(19|20)\d\d\b)\w+[-./, ]+\w+[-./, ]+\w+",
    "year": r"\(?(19|20)\d\d\)?",
    "phone": r"\+?\(?\d{2,4}[-./) ]+\d{3,4}[-./ ]\d{3,4}",
}


def name_of(column: Column, alignment: Alignment) -> str:
    """The best name, which another column may have too."""
    number, (piece, *_) = next(iter(column.cells.items()))
    scope, texts = alignment.scopes[number], [each.value for each in column.firsts]
    around = lineage(Node(scope.page, piece.node), scope, 3)
    names = list(map(_name_in_markup, around))
    if column.label.lower() == "by":
        return "author"
    if column.is_marked or column.is_heading:
        return column.label or "title"
    if around and (declared := around[0].attr("itemprop")) and declared != "url":
        return declared
    if piece.attribute in _ATTRIBUTES:
        return _ATTRIBUTES[piece.attribute]
    if column.is_prose:
        return "description" if re.search("desc", " ".join(piece.path[-3:]), re.I) else "text"
    if mean(map(is_price, texts)) > 0.8:
        named = next(filter(names_price, filter(None, [column.label, *names[:1]])), "price")
        return "old_price" if any(map(marks_old_price, around)) else named
    shapes = (name for name, shape in _SHAPES.items() if _are(shape, texts))
    is_title = scope.tag and any(re.fullmatch(r"h\d", str(each.tag)) for each in around)
    label = column.label if len(column.label.split()) <= 3 else ""
    if (heading := alignment.headings[number]) and 2 * len(texts[0]) > len(heading.text):
        names[:0] = ["name"] * (texts[0] in heading.text and not scope.tag)
    linked = "title" if scope.tag and piece.is_linked else None
    found = [
        *([column.label] if column.is_headed else shapes),
        *names[:1],
        "title" if is_title else "",
        lead_of(texts),
        label,
        *names,
        linked,
    ]
    return next(filter(None, found), "text" if scope.tag else UNNAMED)


def _name_in_markup(node: Node) -> str | None:
    tested = (text for key, text in node.attrs.items() if re.fullmatch("data-(test.*|qa|ui)", key))
    names = own_name(node), *tested, *(name[1:] for name in names_of([node], "#"))
    stems = (_PREFIX.sub("", name) for name in names if name and _WORDS.fullmatch(name))
    return next((stem for stem in stems if stem != "url"), None)


def _are(shape: str, texts: list[str]) -> bool:
    return sum(bool(re.fullmatch(shape, text)) for text in texts) >= 0.8 * len(texts)


def lead_of(texts: list[str]) -> str:
    """The words with which all the values start, if a number or code follows: `Item 17`."""
    lead = re.match(r"[^\W\d][^\d]{1,30}[ #]", os.path.commonprefix(texts))  # noqa: RUF071
    is_cut = (
        lead
        and len(set(texts)) > 2
        and all(re.fullmatch(r"[\w.-]*\d[\w.-]*", t[lead.end() :]) for t in texts)
    )
    return lead[0] if lead and is_cut else ""


def free_name(name: str, taken: Container[str]) -> str:
    """The name in lower case with underscores, and with a number if it is taken."""
    plain = re.sub(r"\(s\)|['’]", "", name).replace("#", " number")
    parts = dict.fromkeys(re.findall(r"[^\W_]+", words.in_names(plain)))
    stem = "_".join(list(parts)[:5]) or "value"
    names: Iterator[str] = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(each for each in names if each not in taken)


def list_name(item: Node, before: list[Piece]) -> str:
    """A name for the list that holds the item: the heading just `before` it, or its markup's."""
    headings = (p.text for p in before[::-1] if p.is_template and re.fullmatch(r"h\d", p.node.tag))
    own, *around = map(_name_in_markup, lineage(item, levels=4))
    return next(filter(None, [*headings, own and f"{own.removesuffix('s')}s", *around]), "items")
