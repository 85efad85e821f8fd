"""Which columns are a page's own facts, and in what order."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from statistics import mean, median

from pipeline.evidence import words
from pipeline.evidence.shapes import comparable, is_price
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import RawNode
from pipeline.suggest.align.columns import Alignment, Column
from pipeline.suggest.align.naming import lead_of
from pipeline.suggest.align.pieces import PROSE

Values = Mapping[int, list[str]]
MainScore = Callable[[RawNode], float | None]
"""How likely an element is to be main text, on the few pages for which that is worked out."""
_MIN_FILL, _MIN_MERIT, _MAX_CELLS = 0.25, 1.2, 5
# Fewer pages than this cannot show that a labelled fact never changes.
FEW = 12


def ranked(alignment: Alignment, main: MainScore) -> list[tuple[float, Column]]:
    """The columns that are worth a field, each with its merit, the best first."""
    prose = next((column for column in alignment.columns if column.is_prose), None)
    stated = [
        "" if scope.tag else " ".join(scope.getall(_STATEMENTS)).casefold()
        for scope in alignment.scopes
    ]
    merits = [
        (_merit(column, alignment, stated, main), column)
        for column in alignment.columns
        if _is_data(column, alignment) and not (prose and _is_part_of(column, prose, alignment))
    ]
    return sorted((each for each in merits if each[0] > _MIN_MERIT), key=lambda each: -each[0])


_STATEMENTS = "//title | //meta[@name='description' or @property='og:title']/@content"


def repeats(values: Values, others: Iterable[Values], share: float = 0.8) -> bool:
    """Whether one of the `others` has these values already, however they are spelt or worded."""

    def agrees(own: list[str], other: list[str]) -> bool:
        return set(map(_spelt_alike, own)) <= set(map(_spelt_alike, other))

    def wraps(other: Values) -> bool:
        rest = {own[0].replace(other[n][0], "") if n in other else n for n, own in values.items()}
        return share < 1 and len(rest) == 1 and len(set(map(tuple, values.values()))) > 2

    return any(
        wraps(other)
        or sum(agrees(own, other.get(n, [])) for n, own in values.items()) >= share * len(values)
        for other in others
    )


def _spelt_alike(value: str) -> str:
    """`/p/17` and `/i/17.jpg` are no two spellings of 17."""
    return value if value.startswith(("/", "../")) else comparable(value)


def is_constant_fact(column: Column, alignment: Alignment) -> bool:
    """Whether it has one value and a label, and stands among facts that vary."""
    path = column.firsts[0].path
    facts = (each for each in alignment.columns if each.is_marked and each.firsts[0].path == path)
    return column.is_marked and column.is_constant and not all(each.is_constant for each in facts)


def _is_data(column: Column, alignment: Alignment) -> bool:
    count, first = len(alignment.scopes), column.firsts[0]
    is_page = not alignment.scopes[0].tag
    if len(column.cells) < max(_MIN_FILL * count, min(count, 2)):
        return False
    if mean(alignment.is_aside(n, cell[0]) for n, cell in column.cells.items()) > 0.5:
        return False
    if count > 1 and column.is_constant:
        return is_page and count < FEW and is_constant_fact(column, alignment)
    if words.ASIDE_CLASS.search(column.label.lower()):
        return False
    if (
        column.is_marked
        or column.is_prose
        or column.is_heading
        or (column.is_headed and not first.is_linked)
    ):
        return True
    rows = (each for each in first.around[-4:] if each.tag == "tr")
    if is_page and any(len(turbo.elements(row)) > _MAX_CELLS for row in rows):
        return False  # One cell of a table of figures says nothing by itself.
    place = alignment.list_around(first)
    if place and any(
        len({p.path for p in item if not p.attribute}) > 1
        for items in alignment.lists[place].values()
        for item in items.values()
    ):
        return False  # It is a part of a record.
    pieces = [piece for cell in column.cells.values() for piece in cell]
    is_control = first.is_linked or re.fullmatch(r"h\d", first.node.tag) or column.is_list
    if is_control and not column.is_headed and count > 4 and not first.attribute:
        # Tabs, buttons and captions come in a few wordings.
        is_few = len({piece.text for piece in pieces}) < 3 and len(first.text.split()) > 1
        if is_few or (column.is_list and mean(piece.is_template for piece in pieces) > 0.6):
            return False
    if first.attribute and is_page:
        return first.attribute != "href" and not column.is_list
    if column.is_list and is_page and first.is_linked:
        # Tags and names are few and short. Links to other pages are many, or have long titles.
        is_short = mean(len(piece.text.split()) for piece in pieces) <= 3
        return is_short and len(pieces) < 6 * len(column.cells)
    return not column.is_list or 2 <= mean(len(piece.text) for piece in pieces) < PROSE


def _is_part_of(column: Column, prose: Column, alignment: Alignment) -> bool:
    """Whether it lies in the running text, and is no regular part of that."""
    both = [(cell[0], prose.cells[n][0]) for n, cell in column.cells.items() if n in prose.cells]
    inside = [piece.position >= text.position for piece, text in both if text.node in piece.around]
    if column.is_prose or column.is_heading or 2 * len(inside) <= len(column.cells):
        return False
    if column.is_marked:
        return 2 * len(column.cells) < len(alignment.scopes)
    first = column.firsts[0]
    is_regular = len(column.cells) > 0.85 * len(alignment.scopes) and not column.is_positional
    is_named = bool(column.label) or " " in first.path[-1] or not any(inside)
    is_short = median(len(piece.text) for piece in column.firsts) < PROSE / 2
    return not (is_regular and is_named and is_short) or bool(alignment.list_around(first))


def _merit(column: Column, alignment: Alignment, stated: list[str], main: MainScore) -> float:
    first, cells = column.firsts[0], column.cells
    headings = {n: heading for n in cells if (heading := alignment.headings[n])}
    if column.is_heading:
        return 100
    steps = [cells[n][0].position - heading.position for n, heading in headings.items()]
    distance = median(steps) if steps else 0
    scores = [score for piece in column.firsts if (score := main(piece.node)) is not None]
    texts = [piece.value for piece in column.firsts]
    is_stated = mean(
        len(v[0]) > 2 and v[0].casefold() in stated[n] for n, v in column.values.items()
    )
    # "Find more Hyundai models" is the template's sentence around a fact that stands elsewhere.
    is_wording = not (column.label or column.is_prose or lead_of(texts)) and len(set(texts)) > 1
    is_wording &= bool(re.match(r"[^\W\d]{3,} ", os.path.commonprefix(texts)))  # noqa: RUF071
    return (
        2.5 * len(cells) / len(alignment.scopes)
        + (1.5 if column.is_marked else 0.2 * bool(column.label) + 0.8 * column.is_headed)
        + 1.5 * (column.is_prose or bool(first.node.attr("itemprop")))
        + is_stated
        + mean(map(is_price, texts))
        + 0.3 * column.is_list
        + (mean(scores) if scores else 0)
        + min(len(set(texts)) / min(len(texts), 3), 1) * 1.5
        - 1.5
        - min(distance / 80 if distance >= 0 else -distance / 20, 2)
        - 0.5 * column.is_positional
        - 1.5 * is_wording
        - 0.5 * bool(headings) * (first.is_linked and not column.is_marked)
        - 0.7 * bool(headings) * (first.attribute in ("src", "data-src"))
        - 1.5 * mean(piece.is_hidden and not piece.attribute for piece in column.firsts)
        - 2 * mean(not re.search(r"\w", text) for text in texts)
    )
