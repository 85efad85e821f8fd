"""The fields of pages or items that nobody gave examples for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from statistics import mean
from typing import NamedTuple

from pipeline.evidence.shapes import MONEY
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers.text import BLOCKS
from pipeline.suggest import tables
from pipeline.suggest.align.columns import Alignment, Column
from pipeline.suggest.align.naming import UNNAMED, free_name, lead_of, list_name, name_of
from pipeline.suggest.align.pieces import Path, Piece
from pipeline.suggest.align.ranking import MainScore, Values, ranked, repeats
from pipeline.suggest.column_types import likely_type, type_at
from pipeline.suggest.fitting import fit
from pipeline.suggest.guarded import Visit
from pipeline.suggest.jsonld import own_values
from pipeline.suggest.occurrences import Occurrence, PageText
from pipeline.suggest.rank.similarity import Scope
from pipeline.suggest.repeated_items import item_selectors
from pipeline.suggest.trial import Entry

MAX_FIELDS = 30
_MAX_ITEMS, _MAX_LISTS, _MAX_FITS = 60, 3, 45
# The merit of structured data, a breadcrumb and nested records, on the scale of `ranking`.
_STATED, _CATEGORY, _RECORDS = 4.0, 3.0, 2.6
_TRAIL = ":is([class*=crumb i], [id*=crumb i], [aria-label*=crumb i]):not(html, body, :has(h1))"


class Found(NamedTuple):
    """A field, and what it gives."""

    name: str
    entry: Entry
    values: Values
    types: dict[str, str | None]
    """The likely type of the field, under "", or of each field inside it, under ".name"."""
    occurrence: Occurrence | None = None

    @property
    def is_for_people(self) -> bool:
        """Whether its values are text on the page, which a locale applies to."""
        return self.occurrence.is_visible if self.occurrence else "column" in self.entry


class Table:
    """Finds the fields of `scopes`, which are pages of one kind or items of one list."""

    def __init__(
        self, scopes: Sequence[Node], visit: Visit, main: MainScore = lambda _: None
    ) -> None:
        self.alignment, self._visit, self._main = Alignment(scopes, visit), visit, main
        self._scopes = scopes

    @cached_property
    def columns(self) -> list[tuple[float, Column]]:
        return ranked(self.alignment, self._main)

    def fields(self) -> dict[str, Found]:
        """By name, the best first, and none twice."""
        if cells := self._cells():
            return cells
        stated = [] if self._scopes[0].tag else list(self._stated())
        offers: list[tuple[float, Column | Found]] = [
            *self.columns,
            *((_STATED, s) for s in stated),
        ]
        if not self._scopes[0].tag:
            offers += [(_RECORDS, each) for each in self._nested()]
            offers += [(_CATEGORY, each) for each in self._category()]
        kept: dict[str, Found] = {}
        fits = 0
        for _, offer in sorted(offers, key=lambda each: -each[0]):
            known = [each.values for each in kept.values()]
            if len(kept) == MAX_FIELDS or repeats(offer.values, known):
                continue
            found: Found | None
            if isinstance(offer, Column):
                labelled = (c for _, c in self.columns if c.is_marked and not offer.is_heading)
                offer = next((c for c in labelled if repeats(offer.values, [c.values], 1)), offer)
                # Structured data names the value, and outlasts a redesign.
                found = next((s for s in stated if repeats(offer.values, [s.values], 1)), None)
                if not found and (fits := fits + 1) <= _MAX_FITS:
                    found = self._fitted(offer, name_of(offer, self.alignment))
            else:
                found = offer
            if found and not repeats(found.values, known) and not _is_second(found, kept):
                kept[free_name(found.name, kept)] = found
        return kept

    def heading(self) -> Found | None:
        """The page's heading, as a field of each of its rows."""
        for _, column in self.columns[:1]:
            if (
                column.is_heading
                and not self._scopes[0].tag
                and (found := self._fitted(column, "title"))
            ):
                return found._replace(entry=found.entry | {"page": True})
        return None

    def list_at(self, name: str, occurrence: Occurrence) -> Entry | None:
        """The field for the labelled line of values that holds this one, on the first page."""
        for column in self.alignment.columns:
            is_line = all(cell[0].line == cell[-1].line for cell in column.cells.values())
            is_there = any(
                piece.node == tree_of(occurrence.node) for piece in column.cells.get(0, ())
            )
            if column.label and is_there and is_line and column.is_list:
                found = self._fitted(column, name)
                return found.entry if found else None
        return None

    def items(self, place: Path) -> list[Node]:
        """Some of a list's items, from across the pages."""
        found = [
            Node(self._scopes[number].page, item)
            for number, items in self.alignment.lists[place].items()
            for item, pieces in items.items()
            if not all(piece.is_template for piece in pieces)
        ]
        return found[:: len(found) // _MAX_ITEMS + 1]

    def records(self, place: Path) -> tuple[str | Entry, dict[str, Found]]:
        """The `rows` of a list, and the fields of its items."""
        items = self.items(place)
        fields = Table(items, self._visit, self._main).fields() if items else {}
        if not fields:
            return "", {}
        item = next((f.occurrence for f in fields.values() if f.occurrence), None)
        own = next(each for each in items if not item or each.page == item.node.page)
        pages = sorted(self._scopes, key=lambda scope: scope.page != own.page)
        if any("column" in each.entry for each in fields.values()):
            table = tables.table_of(items[0])
            assert table
            return {"table": tables.table_selector(table, pages, self._visit)}, fields
        others = [Scope(each, 1.0) for each in pages[1:3]]
        inner = item.node if item else own
        return next(iter(item_selectors(own, inner, pages[0], others, self._visit)), ""), fields

    def _cells(self) -> dict[str, Found]:
        """A field for each header, if the items are the rows of a table that has some."""
        kept: dict[str, Found] = {}
        first = self._scopes[0]
        rows = [each.select("> *") for each in self._scopes if each.parent == first.parent]
        for cell, header in list(tables.headers_of(first, self._visit).items())[:MAX_FIELDS]:
            at = rows[0].index(cell)
            values = {n: [row[at].text] for n, row in enumerate(rows) if row[at:] and row[at].text}
            types = {"": _type_of(header, values)}
            kept[free_name(header, kept)] = Found(header, {"column": header}, values, types)
        return kept

    def _fitted(self, column: Column, name: str) -> Found | None:
        lead = 0 if column.is_heading else len(lead_of([piece.value for piece in column.firsts]))
        known = {
            scope: [
                value[lead:] for value in column.values.get(n, [])[: None if column.is_list else 1]
            ]
            for n, scope in enumerate(self._scopes)
        }
        found = fit(name, known, partial(self._locate, column, lead), column.is_list, self._visit)
        if (
            column.is_heading
            and not self._scopes[0].tag
            and (not found or found.share < 0.75 or len(column.cells) < 0.8 * len(known))
        ):
            titles = {n: scope.getall("title")[:1] for n, scope in enumerate(self._scopes)}
            return (
                Found(name, {"css": "title"}, titles, {"": None}) if all(titles.values()) else None
            )
        if not found or found.share < (0.5 if column.is_prose else 0.75):
            return None
        values = {n: found.read[scope] for n, scope in enumerate(self._scopes) if found.read[scope]}
        entry = found.entry() | ({"many": True} if column.is_list else {})
        occurrence = found.candidates[0].occurrence
        kind = "url" if name == "image" else _type_of(name, values) or type_at(name, occurrence)
        if column.is_prose and occurrence.node.tag == "body":
            entry, kind = {"content": "text"}, None  # No element holds the text without the menus.
        elif column.is_prose and occurrence.node.select(", ".join(BLOCKS)):
            kind = "text"
        return Found(name, entry, values, {"": kind}, occurrence)

    def _locate(self, column: Column, lead: int, scope: Node) -> list[Occurrence]:
        piece = column.cells[self._scopes.index(scope)][0]
        node = Node(scope.page, piece.node)
        if piece.attribute or column.is_prose:
            part = f"@{piece.attribute}" if piece.attribute else None
            return [Occurrence(node, part, piece.text, piece.text[lead:])]
        return [each for each in PageText(node).occurrences(piece.value[lead:]) if each.is_visible]

    def _category(self) -> Iterator[Found]:
        """The last step of the breadcrumbs before the page itself, if pages differ in it."""
        steps: dict[Node, Node] = {}
        for scope, heading in zip(self._scopes, self.alignment.headings, strict=True):
            self._visit(scope.page)
            own = heading.value.casefold()[:20] if heading else "\0"
            for step in scope.select(f"{_TRAIL}:not(:has(*)), {_TRAIL} :not(:has(*))"):
                if re.search(r"\w", step.text) and not step.text.casefold().startswith(own):
                    steps[scope] = step
        known = {scope: [step.text] for scope, step in steps.items()}
        # A step that no two pages share is the page's own name, in other words.
        count = len({step.text for step in steps.values()})
        if not 1 < count < len(steps) or 2 * len(steps) < len(self._scopes):
            return

        def locate(scope: Node) -> list[Occurrence]:
            return [Occurrence(steps[scope], None, steps[scope].text, steps[scope].text)]

        if (found := fit("category", known, locate, False, self._visit)) and found.share > 0.9:
            values = {n: known[scope] for n, scope in enumerate(self._scopes) if scope in known}
            yield Found("category", found.entry(), values, {"": None})

    def _nested(self) -> Iterator[Found]:
        """Lists of records that belong to the page, as reviews and sizes do."""
        alignment, count = self.alignment, 0
        prose = next((column for _, column in self.columns if column.is_prose), None)
        for place, by_page in alignment.lists.items():
            items = [(n, pieces) for n, found in by_page.items() for pieces in found.values()]
            is_own = [
                not alignment.is_aside(n, pieces[0])
                and len({piece.path for piece in pieces if not piece.attribute}) > 1
                and not all(piece.is_template for piece in pieces)
                and not (_is_card(pieces) or pieces[0].is_hidden)
                and not (prose and n in prose.cells and prose.cells[n][0].node in pieces[0].around)
                for n, pieces in items
            ]
            is_usual = 3 * len(by_page) > len(self._scopes) and sum(is_own) > max(
                0.6 * len(items), 1.5 * len(by_page)
            )
            if (
                not is_usual
                or alignment.list_around(items[0][1][0]) != place
                or count == _MAX_LISTS
            ):
                continue
            count += 1
            rows, fields = self.records(place)
            usual = [
                each for each in fields.values() if 2 * len(each.values) > len(self.items(place))
            ]
            # A selector made from one page's items may be that page's own.
            is_own_only = isinstance(rows, str) and (
                not rows or mean(bool(self._scopes[n].select(rows)) for n in by_page) < 0.8
            )
            if len(usual) > 1 and not is_own_only:
                entry = {
                    "rows": rows,
                    "fields": {name: each.entry for name, each in fields.items()},
                }
                types = {f".{name}": each.types[""] for name, each in fields.items()}
                number, (piece, *_) = items[0]
                first = Node(self._scopes[number].page, piece.around[len(place) - 1])
                before = alignment.pieces[number][: piece.position][-8:]
                yield Found(list_name(first, before), entry, {-count: [str(rows)]}, types)

    def _stated(self) -> Iterator[Found]:
        """What the pages' JSON-LD and meta tags say of each page, and not of the whole site."""
        columns: dict[tuple[str, str], dict[int, list[str]]] = defaultdict(dict)
        for number, scope in enumerate(self._scopes):
            self._visit(scope.page)
            for key, found in own_values(scope).items():
                columns[key][number] = found
        for (source, path), values in columns.items():
            varies = len(set(map(tuple, values.values()))) > 1 or len(self._scopes) == 1
            if varies and 3 * len(values) >= len(self._scopes):
                steps = re.split("[.:]", path)[1:]
                name = steps[-2] if len(steps) > 1 and steps[-1] in _PLAIN_KEYS else steps[-1]
                is_list = "offers" not in steps and any(len(each) > 1 for each in values.values())
                values = values if is_list else {n: each[:1] for n, each in values.items()}
                entry = {source: path} | ({"many": True} if is_list else {})
                kind = "url" if name == "image" else _type_of(name, values)
                yield Found(name, entry, values, {"": kind})


_PLAIN_KEYS = ("name", "url", "value")


def _is_second(found: Found, kept: Mapping[str, Found]) -> bool:
    """Whether it is a further link, image or caption, or structured data that restates a field."""
    if found.occurrence:
        wordings = len(set(map(tuple, found.values.values())))
        is_caption = found.name == UNNAMED and wordings < 3 < len(found.values)
        return found.name in kept and (is_caption or found.name in ("url", "image"))
    titles = kept["title"].values if "title" in kept else {}
    is_title = all(titles.get(n, ["\0"])[0] in each[0] for n, each in found.values.items())
    return "fields" not in found.entry and (
        found.name in kept or (found.name == "name" and is_title)
    )


def _type_of(name: str, values: Values) -> str | None:
    """The one type that all values suggest. Whole numbers may stand among fractions."""
    kinds = {likely_type(name, text) for texts in values.values() for text in texts}
    if "price" in kinds or kinds == {"int", "float"}:
        return "price" if "price" in kinds else "float"
    return kinds.pop() if len(kinds) == 1 else None


def _is_card(pieces: Sequence[Piece]) -> bool:
    """Whether the item stands for another page: it is a link, with at most a price or a blurb."""
    texts = [piece for piece in pieces if not piece.attribute and not piece.is_template]
    linked = sum(len(piece.text) for piece in texts if piece.is_linked)
    has_link = any(piece.attribute == "href" for piece in pieces)
    is_offer = any(MONEY.search(piece.text) for piece in texts if len(piece.text) < 30)
    return has_link and (is_offer or 4 * linked > sum(len(piece.text) for piece in texts))
