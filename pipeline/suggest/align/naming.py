"""A column's name: from its label, its markup, or what its values look like."""

import re
from collections.abc import Container
from itertools import chain, count
from statistics import mean

from pipeline.evidence import words
from pipeline.evidence.appearance import marks_old_price
from pipeline.evidence.elements import lineage
from pipeline.evidence.shapes import is_price, names_price
from pipeline.extraction.node import Node
from pipeline.suggest.align.columns import Alignment, Column
from pipeline.suggest.align.pieces import HEADINGS, PROSE, Piece
from pipeline.suggest.css_steps import names_of, own_name

UNNAMED = "detail"
_ATTRIBUTES = {"href": "url", "src": "image", "data-src": "image", "datetime": "date"}
_WORDS = re.compile(r"(?=.*[a-z]{3})(?!.*[A-Z]{2}[a-z])[A-Za-z_-]{3,30}")
# These say where an element stands or what uses it, and not what it holds.
_PREFIX = re.compile(
    r"^(([a-z]{1,2}|plp|pdp|card|tile)[-_]+)+(?=[a-z]{3})|^(span|div|lbl|anchor)(?=[A-Z])"
)
_LABEL = re.compile(r"(?=.*[^\W\d]{2})\S+( \S+){0,3}")
_SHAPES = {
    "email": r"\S+@\S+\.\w+",
    "website": r"(https?://|www\.)\S+",
    "date": r"(?=.*\b(19|20)\d\d\b)\w+([-./, ]+\w+){2}(?<=\d)",
    "year": r"\(?(19|20)\d\d\)?",
    "phone": r"\+?\(?\d{2,4}[-./) ]+\d{3,4}[-./ ]\d{3,4}",
}


def names_for(column: Column, alignment: Alignment) -> list[str]:
    """The names that a person might give it, the best first. Another column may have them too."""
    number, (piece, *_) = next(iter(column.cells.items()))
    scope, texts = alignment.scopes[number], [each.value for each in column.firsts]
    around = lineage(Node(scope.page, piece.node), scope, 3)
    if column.is_marked or column.is_heading or column.label.lower() == "by":
        return [{"": "title", "by": "author"}.get(column.label.lower(), column.label)]
    declared, *_ = ((around and around[0].attr("itemprop")) or "").split() or [""]
    if column.is_prose:
        is_described = re.search("desc", " ".join([declared, *piece.path[-3:]]), re.I)
        return ["description" if is_described else "text"]
    if declared not in ("", "url", "value"):
        owner = around[0].get("./ancestor::*[@itemprop][1]/@itemprop")
        return [owner if owner and declared == "name" else declared]
    if piece.attribute in _ATTRIBUTES:
        return [_ATTRIBUTES[piece.attribute]]
    own, *outer = [_name_in_markup(each, scope, column.is_list) for each in around] or [None]
    label = column.label if _LABEL.fullmatch(column.label) else ""
    if mean(map(is_price, texts)) > 0.8:
        named = [name for name in (label, own, *outer) if name and names_price(name)]
        return ["old_price"] if any(map(marks_old_price, around)) else [*named, "price"]
    shapes = {name: mean(bool(re.fullmatch(s, t)) for t in texts) for name, s in _SHAPES.items()}
    shape = next((name for name, share in shapes.items() if share >= 0.8), None)
    heading = alignment.headings[number]
    is_name = heading and texts[0] in heading.text and 2 * len(texts[0]) > len(heading.text)
    icon = re.search(r" \+ .*\b([a-z]{3,})\b", piece.path[-1])
    found = [
        label if column.is_headed else shape,
        *(f"{each} {shape}" for each in (own, *outer) if each and shape),
        "name" if is_name and not scope.tag else own,
        label,
        icon and icon[1],
        *outer,
        "title" if scope.tag and (piece.is_linked or piece.node.tag in HEADINGS) else None,
    ]
    return list(filter(None, found)) or ["text" if len(texts[0]) > PROSE / 2 else UNNAMED]


def _name_in_markup(node: Node, scope: Node, is_list: bool) -> str | None:
    """A name that the page gives to other things too tells a style, and not what this holds."""
    tested = (text for key, text in node.attrs.items() if re.fullmatch("data-(test.*|qa|ui)", key))
    classes = [name for name in names_of([node], ".") if is_list or len(scope.select(name)) < 3]
    own = own_name(node)
    is_own = own and any(name.endswith(own) for name in classes)
    names = own if is_own else None, *tested, *(name[1:] for name in names_of([node], "#"))
    stems = (_PREFIX.sub("", name) for name in names if name and _WORDS.fullmatch(name))
    return next((stem for stem in stems if stem != "url"), None)


def free_name(name: str, taken: Container[str]) -> str:
    """The name in lower case with underscores, and with a number if it is taken."""
    plain = re.sub(r"\(s\)|['’]", "", name).replace("#", " number ")
    spaced = plain.lower() if " " in plain else words.in_names(plain)
    parts = dict.fromkeys(re.findall(r"[^\W_]+", spaced))
    stem = "_".join(list(parts)[:5]) or "value"
    return next(n for n in chain([stem], (f"{stem}_{k}" for k in count(2))) if n not in taken)


def list_name(item: Node, before: list[Piece]) -> str:
    """A name for the list that holds the item: the heading just `before` it, or its markup's."""
    headings = (p.text for p in before[::-1] if p.is_template and p.node.tag in HEADINGS)
    own, *around = (_name_in_markup(each, item, True) for each in lineage(item, levels=4))
    plural = own and re.sub(r"(?<![aeou])ys$", "ies", f"{own.removesuffix('s')}s")
    return next(filter(None, [*headings, plural, *around]), "items")
