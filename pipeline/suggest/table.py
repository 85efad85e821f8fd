"""The fields of pages or items that nobody gave examples for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from statistics import mean
from typing import NamedTuple

from pipeline.evidence.shapes import MONEY, names_price
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import BLOCKS
from pipeline.suggest import tables
from pipeline.suggest.align.columns import Alignment, Column
from pipeline.suggest.align.naming import UNNAMED, free_name, list_name, names_for
from pipeline.suggest.align.pieces import PROSE, Path, Piece
from pipeline.suggest.align.ranking import Values, is_record, list_of, ranked, repeats
from pipeline.suggest.fitting import fit
from pipeline.suggest.guarded import Visit
from pipeline.suggest.items import item_selectors
from pipeline.suggest.jsonld import own_values
from pipeline.suggest.occurrences import Occurrence, PageText
from pipeline.suggest.trial import Entry

MAX_FIELDS = 30
_MAX_ITEMS, _MAX_LISTS, _MAX_OFFERS = 60, 3, 150
_STATED_NAMES = {"name": "title", "headline": "title", "tag": "tags"}
_PLAIN_KEYS = ("name", "url", "value")
# A second column with one of these names describes something other than the page or item.
_SINGLE = ("title", "name", "url", "image", "text")
# The merit of structured data, a breadcrumb and nested records, on the scale of `ranking`.
_STATED, _CATEGORY, _RECORDS = 3.6, 2.5, 2.2
# A column for which the page has no name needs this merit.
_NAMELESS = 1.8
_TRAIL = ":is([class*=crumb i], [id*=crumb i], [aria-label*=crumb i]):not(html, body, :has(h1))"


class Found(NamedTuple):
    """A field, and what it gives."""

    name: str
    entry: Entry
    values: Values
    occurrence: Occurrence | None = None


class Table:
    """Finds the fields of `scopes`, which are pages of one kind or items of one list."""

    def __init__(self, scopes: Sequence[Node], visit: Visit) -> None:
        self.alignment, self._scopes, self._visit = Alignment(scopes, visit), scopes, visit
        self._is_page, self.replies = not scopes[0].tag, Path()

    def set_replies_apart(self, place: Path) -> None:
        """Keep a list out of the main text if it follows that on most pages, as answers do."""
        alignment, depth, opened = self.alignment, len(place) - 1, 0
        for number, items in alignment.lists[place].items():
            before = alignment.pieces[number][: next(iter(items.values()))[0].position]
            own = (p for p in before if not (p.is_template or p.attribute or p.is_linked))
            opened += any(len(p.text) > PROSE and not alignment.is_aside(number, p) for p in own)
        self.replies = place if 2 * opened > len(alignment.lists[place]) else ()
        for piece in chain.from_iterable(alignment.pieces) if self.replies else ():
            # An accepted answer has a further class.
            names = "".join(piece.path[depth : depth + 1]).split()
            if piece.path[:depth] == place[:depth] and names[:2] == place[depth].split()[:2]:
                piece.aside = piece.around[depth]

    @cached_property
    def columns(self) -> list[tuple[float, Column]]:
        return ranked(self.alignment)

    def fields(self) -> dict[str, Found]:
        """By name, the best first, and none twice."""
        if cells := self._cells():
            return cells
        stated = list(self._stated()) if self._is_page else []
        nested = dict(islice(self._nested(), _MAX_LISTS)) if self._is_page else {}
        offers: list[tuple[float, Column | Found]] = [
            *(each for each in self.columns if list_of(each[1], self.alignment) not in nested),
            *((_STATED, each) for each in stated),
            *((_RECORDS, each) for each in nested.values()),
            *((_CATEGORY, each) for each in (self._category() if self._is_page else ())),
        ]
        kept: dict[str, Found] = {}
        for merit, offer in sorted(offers, key=lambda each: -each[0])[:_MAX_OFFERS]:
            known = [each.values for each in kept.values()]
            # Two labels are two facts, even if they often agree.
            share = 0.99 if isinstance(offer, Column) and offer.label else 0.8
            if len(kept) == MAX_FIELDS or repeats(offer.values, known, share):
                continue
            found = self._field(offer, stated, kept) if isinstance(offer, Column) else offer
            if found and "fields" in found.entry:
                kept.pop(free_name(found.name, ()), None)  # It is the list's caption or first item.
            is_restated = found and not found.occurrence and found.name in kept
            is_vague = found and found.name == UNNAMED and merit < _NAMELESS
            if found and not (is_restated or is_vague) and not repeats(found.values, known, share):
                kept[free_name(found.name, kept)] = found
        return kept

    def _field(self, column: Column, stated: list[Found], kept: dict[str, Found]) -> Found | None:
        """The column's field, or None if it only restates one that is `kept`."""
        labelled = (c for _, c in self.columns if c.label and not column.is_heading)
        better = (c for c in labelled if c.is_marked or not column.is_prose)
        same = (c for c in better if repeats(column.values, [c.values], 1))
        column = max([*same, column], key=lambda each: each.is_marked)
        # Structured data names the value, and outlasts a redesign.
        if found := next((s for s in stated if repeats(column.values, [s.values], 1)), None):
            return found._replace(name="title") if column.is_heading else found
        names = names_for(column, self.alignment)
        name = next((each for each in names if free_name(each, ()) not in kept), names[0])
        is_second = free_name(name, ()) in kept and (
            (not column.is_marked and (name in _SINGLE or names_price(name)))
            or len({piece.text for piece in column.firsts}) < 3
            # A value that is often another field's is that field, as shown in another place.
            or repeats(column.values, (each.values for each in kept.values()), 0.5)
        )
        return None if is_second else self.fitted(column, name)

    def records(self, place: Path) -> tuple[str | Entry, dict[str, Found]]:
        """The `rows` of a list, and the fields of some of its items from across the pages."""
        items = [
            Node(self._scopes[number].page, item)
            for number, found in self.alignment.lists[place].items()
            for item, pieces in found.items()
            if not all(piece.is_template for piece in pieces)
        ]
        items = items[:: len(items) // _MAX_ITEMS + 1]
        if not (fields := Table(items, self._visit).fields() if items else {}):
            return "", {}
        inner = next((f.occurrence.node for f in fields.values() if f.occurrence), items[0])
        item = next(each for each in items if each.page == inner.page)
        pages = sorted(self._scopes, key=lambda scope: scope.page != item.page)
        if any("column" in f.entry for f in fields.values()) and (table := tables.table_of(item)):
            return {"table": tables.table_selector(table, pages, self._visit)}, fields
        return next(iter(item_selectors(item, inner, pages[:3], self._visit)), ""), fields

    def _cells(self) -> dict[str, Found]:
        """A field for each header, if the items are the rows of a table that has some."""
        kept: dict[str, Found] = {}
        first, rows = self._scopes[0], [each.select("> *") for each in self._scopes]
        for cell, header in list(tables.headers_of(first, self._visit).items())[:MAX_FIELDS]:
            at = rows[0].index(cell)
            values = {n: [row[at].text] for n, row in enumerate(rows) if row[at:] and row[at].text}
            kept[free_name(header, kept)] = Found(header, {"column": header}, values)
        return kept

    def fitted(self, column: Column, name: str) -> Found | None:
        """The field that gives the column's values, if a selector does."""
        size = None if column.is_list else 1
        known = {scope: column.values.get(n, [])[:size] for n, scope in enumerate(self._scopes)}
        found = fit(name, known, partial(self._locate, column), column.is_list, self._visit)
        is_usual = found and found.share >= 0.75 and len(column.cells) >= 0.8 * len(known)
        if column.is_heading and self._is_page and not is_usual:
            titles = {n: scope.getall("title")[:1] for n, scope in enumerate(self._scopes)}
            return Found(name, {"css": "title"}, titles) if all(titles.values()) else None
        if not found or found.share < (0.5 if column.is_prose else 0.75):
            return None
        values = {n: found.read[scope] for n, scope in enumerate(self._scopes) if found.read[scope]}
        entry = found.entry() | ({"many": True} if any(v[1:] for v in values.values()) else {})
        occurrence = found.candidates[0].occurrence
        if column.is_prose and occurrence.node.tag == "body":
            entry = {"content": "text"}  # No element holds the text without the menus.
        elif column.is_prose and occurrence.node.select(", ".join(BLOCKS)):
            # These say who wrote the text and when, and are no part of it.
            frame = [tag for tag in ("header", "footer") if occurrence.node.select(f"> {tag}")]
            entry |= {"type": "text"} | ({"without": ", ".join(frame)} if frame else {})
        return Found(name, entry, values, occurrence)

    def _locate(self, column: Column, scope: Node) -> list[Occurrence]:
        piece = column.cells[self._scopes.index(scope)][0]
        node = Node(scope.page, piece.node)
        if piece.attribute or column.is_prose:
            part = f"@{piece.attribute}" if piece.attribute else None
            return [Occurrence(node, part, piece.text, piece.text)]
        return [each for each in PageText(node).occurrences(piece.value) if each.is_visible]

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
        places = {one: [Occurrence(at, None, at.text, at.text)] for one, at in steps.items()}
        # A step that no two pages share is the page's own name, in other words.
        if 1 < len({step.text for step in steps.values()}) < len(steps) >= len(self._scopes) / 2:
            found = fit("category", known, places.__getitem__, False, self._visit)
            values = {n: known[scope] for n, scope in enumerate(self._scopes) if scope in known}
            if found and found.share > 0.9:
                yield Found("category", found.entry(), values)

    def _nested(self) -> Iterator[tuple[Path, Found]]:
        """Lists of records that belong to the page, as reviews and sizes do, with their places."""
        alignment = self.alignment
        prose = next((column.cells for _, column in self.columns if column.is_prose), {})
        for place, by_page in alignment.lists.items():
            items = [(n, pieces) for n, found in by_page.items() for pieces in found.values()]
            own = sum(
                is_record(pieces)
                and not (alignment.is_aside(n, pieces[0]) and place != self.replies)
                and not all(piece.is_template for piece in pieces)
                and not (_is_card(pieces) or pieces[0].is_hidden)
                and not (n in prose and prose[n][0].node in pieces[0].around)
                for n, pieces in items
            )
            number, (piece, *_) = items[0]
            is_usual = 3 * len(by_page) > len(self._scopes) and own > 1.5 * len(by_page)
            if not is_usual or own <= 0.6 * len(items) or alignment.list_around(piece) != place:
                continue
            rows, fields = self.records(place)
            usual = sum(2 * len(each.values) > min(own, _MAX_ITEMS / 2) for each in fields.values())
            # A selector made from one page's items may be that page's own.
            filled = (isinstance(rows, dict) or self._scopes[n].select(rows) for n in by_page)
            if usual > 1 and rows and mean(map(bool, filled)) >= 0.8:
                entry = {"rows": rows, "fields": {name: f.entry for name, f in fields.items()}}
                first = Node(self._scopes[number].page, piece.around[len(place) - 1])
                before = alignment.pieces[number][: piece.position][-8:]
                yield place, Found(list_name(first, before), entry, {-1: [str(rows)]})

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
                name = _STATED_NAMES.get(name) or free_name(name, ())
                yield Found(name, entry, values)


def _is_card(pieces: Sequence[Piece]) -> bool:
    """Whether the item stands for another page: it is a link, with at most a price or a blurb."""
    texts = [piece for piece in pieces if not piece.attribute and not piece.is_template]
    is_offer = any(MONEY.search(piece.text) for piece in texts if len(piece.text) < 30)
    is_link = sum(len(piece.text) * (4 * piece.is_linked - 1) for piece in texts) > 0
    return any(piece.attribute == "href" for piece in pieces) and (is_offer or is_link)
