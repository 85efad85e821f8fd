"""Which columns are a page's own facts, and in what order."""

import re
from collections.abc import Iterable, Mapping, Sequence
from statistics import mean, median

from pipeline.evidence import words
from pipeline.evidence.shapes import comparable, is_price
from pipeline.extraction.parsers import turbo
from pipeline.suggest.align.columns import Alignment, Column
from pipeline.suggest.align.pieces import HEADINGS, PROSE, Path, Piece

Values = Mapping[int, list[str]]
_MIN_MERIT, _MAX_CELLS, _NEARLY_ALL = 0.7, 5, 0.85
# Fewer pages than this cannot show that a labelled fact never changes.
_FEW = 12
_FIGURES = re.compile(r"[\W\dA-Z]+")
_TITLE_PARTS = re.compile(r" [-–—|·»:]+ ")


def ranked(alignment: Alignment) -> list[tuple[float, Column]]:
    """The columns that are worth a field, each with its merit, the best first."""
    prose = next((column for column in alignment.columns if column.is_prose), None)
    titles = ["" if scope.tag else scope.get("title") or "" for scope in alignment.scopes]
    merits = [
        (_merit(column, alignment, titles), column)
        for column in alignment.columns
        if _is_data(column, alignment, titles)
        and not (prose and _is_part_of(column, prose, alignment))
    ]
    return sorted((each for each in merits if each[0] > _MIN_MERIT), key=lambda each: -each[0])


def repeats(values: Values, others: Iterable[Values], share: float = 0.8) -> bool:
    """Whether one of the `others` has this share of the values, however spelt or worded."""

    def count_in(other: Values) -> int:
        rest = {own[0].replace(other[n][0], "") if n in other else n for n, own in values.items()}
        if share < 1 and "" not in rest and 3 * len(rest) <= distinct:
            return len(values)  # They are the other's values, with a few wordings around them.
        return sum(spelt[n] <= set(map(_spelt_alike, other.get(n, []))) for n in values)

    distinct = len({own[0] for own in values.values()})
    spelt = {n: set(map(_spelt_alike, own)) for n, own in values.items()}
    return any(count_in(other) >= share * len(values) for other in others)


def _spelt_alike(value: str) -> str:
    """Amounts compare by their number. Paths do not, since `/p/17` and `/i/17.jpg` differ."""
    return value if value.startswith(("/", "../")) else comparable(value)


def _is_data(column: Column, alignment: Alignment, titles: list[str]) -> bool:
    count, first = len(alignment.scopes), column.firsts[0]
    is_page = not alignment.scopes[0].tag
    pieces = [piece for cell in column.cells.values() for piece in cell]
    wordings = len({piece.text for piece in pieces})
    is_aside = mean(alignment.is_aside(n, cell[0]) for n, cell in column.cells.items()) > 0.5
    least = 0.1 if column.is_marked else 0.2 if column.label else 0.4
    is_rare = len(column.cells) < max(least * count, min(count, 2))
    is_inexact = first.node.attr("datetime") and not (first.attribute or column.is_marked)
    if is_aside or is_rare or is_inexact or words.ASIDE_CLASS.search(column.label.lower()):
        return False
    # A title's parts go from the page's own name, through its sections, to the site's.
    named = (own[0] in _TITLE_PARTS.split(titles[n])[1:-1] for n, own in column.values.items())
    is_section = not first.is_linked and all(named)
    if count > 1 and column.is_constant:
        # A few pages may share a section, or a labelled fact that stands among some that vary.
        facts = (c for c in alignment.columns if c.is_marked and c.firsts[0].path == first.path)
        is_fact = column.is_marked and not all(each.is_constant for each in facts)
        return is_page and count < _FEW and (is_section or is_fact)
    if column.is_marked or column.is_prose or is_section or (column.is_heading and is_page):
        return True
    if is_page and (_is_in_grid(first) or "©" in first.text):
        return False
    if column.is_headed and not first.is_linked:
        # A long section belongs to the main text.
        return first.node.tag != "div" or median(len(p.text) for p in column.firsts) < 4 * PROSE
    items = alignment.lists[place].values() if (place := list_of(column, alignment)) else ()
    if any(is_record(item) for each in items for item in each.values()):
        return False
    if first.attribute:
        return not is_page or (first.attribute != "href" and not column.is_list)
    # Tabs, buttons and captions come in a few wordings.
    is_caption = first.node.tag in HEADINGS or column.is_heading
    is_control = (is_caption or first.is_linked) and " " in first.text and not column.is_headed
    is_few = 3 * wordings <= len(pieces) if column.is_heading else wordings < 3 < count
    if is_control and is_few and first.text not in titles[next(iter(column.cells))]:
        return False
    if not column.is_list:
        return True
    if is_caption or (not column.is_headed and mean(p.is_template for p in pieces) > 0.6):
        return False
    if is_page and first.is_linked:
        # Tags and names are few and short. Links to other pages are many, or have long titles.
        is_short = mean(len(piece.text.split()) for piece in pieces) <= 3
        return is_short and len(pieces) < 6 * len(column.cells)
    return 2 <= mean(len(piece.text) for piece in pieces) < PROSE


def list_of(column: Column, alignment: Alignment) -> Path | None:
    """The list whose items it describes. None if nearly every page has just one value."""
    is_once = len(column.cells) > _NEARLY_ALL * len(alignment.scopes) and not column.is_list
    is_own = column.is_heading or (is_once and not column.is_positional)
    return None if is_own else alignment.list_around(column.firsts[0])


def is_record(item: Sequence[Piece]) -> bool:
    """Whether a list's item has several kinds of text, or several cells."""
    return len({p.node if p.node.tag == "td" else p.path for p in item if not p.attribute}) > 1


def _is_in_grid(piece: Piece) -> bool:
    """Whether it is one cell of a wide table or of a row of figures, and says nothing alone."""
    rows = (turbo.elements(each) for each in piece.around[-4:] if each.tag == "tr")
    filled = (list(filter(None, map(turbo.text, cells))) for cells in rows if cells[2:])
    return any(row[_MAX_CELLS:] or (row[2:] and _FIGURES.fullmatch("".join(row))) for row in filled)


def _is_part_of(column: Column, prose: Column, alignment: Alignment) -> bool:
    """Whether it lies in the running text, and is no regular part of that."""
    texts = {piece.node for piece in prose.firsts}
    inside = sum(not texts.isdisjoint(piece.around) for piece in column.firsts)
    if column.is_prose or column.is_heading or 2 * inside <= len(column.cells):
        return False
    fill = len(column.cells) / len(alignment.scopes)
    is_short = median(len(piece.text) for piece in column.firsts) < PROSE / 2
    is_plain = is_short and not (column.is_positional or list_of(column, alignment))
    is_named = is_plain and " " in column.firsts[0].path[-1]
    if column.is_marked or is_named:
        return fill < 0.5
    return not ((is_plain or (column.is_headed and not column.is_list)) and fill > _NEARLY_ALL)


def _merit(column: Column, alignment: Alignment, titles: list[str]) -> float:
    first, cells = column.firsts[0], column.cells
    if column.is_heading or (column.is_constant and len(cells) > 1):
        return 100 if column.is_heading else _MIN_MERIT + 0.1
    steps = [cells[n][0].position - top.position for n in cells if (top := alignment.headings[n])]
    distance = median(steps or [0])
    texts = [piece.value for piece in column.firsts]
    is_stated = mean(len(v[0]) > 2 and v[0] in titles[n] for n, v in column.values.items())
    return (
        2.5 * len(cells) / len(alignment.scopes)
        + (1.5 if column.is_marked else 0.2 * bool(column.label) + 0.8 * column.is_headed)
        + 1.5 * (column.is_prose or bool(first.node.attr("itemprop")))
        + is_stated
        + mean(map(is_price, texts))
        - 1.5 * max(1 - len(set(texts)) / min(len(texts), 3), 0)
        - min(distance / 80 if distance >= 0 else -distance / 20, 2)
        - 0.5 * column.is_positional
        - 0.6 * (not column.is_marked) * (first.is_linked or "src" in first.attribute)
        - 2.5 * mean(piece.is_hidden and not piece.attribute for piece in column.firsts)
    )
