"""Adding rows and fields to a draft, each in the form that holds best on the sample."""

import copy
from collections.abc import Mapping
from decimal import Decimal
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any

from pipeline.errors import UsageError
from pipeline.evidence.elements import child_elements, enclosing_items, lineage, matches, path_from
from pipeline.evidence.repeats import Repeats, overlap
from pipeline.evidence.shapes import comparable, is_amount
from pipeline.evidence.split_prices import split_price
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.extraction.tabular.grid import label_key
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest import tables
from pipeline.suggest.align.named import More, Named, Places
from pipeline.suggest.column_types import likely_type, try_with_types, type_at
from pipeline.suggest.conditions import Conditions
from pipeline.suggest.css_steps import POSITION_COST
from pipeline.suggest.draft import Draft
from pipeline.suggest.fitting import Candidate, Fit, fit
from pipeline.suggest.guarded import Visit
from pipeline.suggest.items import find_item, item_selectors
from pipeline.suggest.jsonld import stated_column
from pipeline.suggest.kinds import sort_into_kinds, tags_and_classes
from pipeline.suggest.occurrences import Occurrence, beside_paragraphs, price_occurrences
from pipeline.suggest.table import Table
from pipeline.suggest.trial import Entry, try_on_element

# The time goes by the bytes that are aligned, so heavy pages make a smaller sample.
_MAX_ROWS, _ALIGNED_BYTES, _MIN_ALIGNED = 60, 2**21, 16
# A page that shares less of the example's tags and classes has another template.
_OTHER_TEMPLATE = 0.35


class _Sample:
    """The pages that are aligned. The last sample is kept, so that the next click is quick."""

    def __init__(self, pages: tuple[Page, ...]) -> None:
        own = tags_and_classes(pages[0].body)
        near = [p for p in pages[1:] if overlap(own, tags_and_classes(p.body)) > _OTHER_TEMPLATE]
        sizes = accumulate(len(page.body) for page in near)
        near = near[: max(_MIN_ALIGNED, sum(size < _ALIGNED_BYTES for size in sizes))]
        self.pages = tuple(map(Node, [pages[0], *near]))
        self.places = cache(Places)


_sample = lru_cache(maxsize=1)(_Sample)


def align_ahead(pages: list[Page], visit: Visit) -> None:
    """Cut up the pages now, so that the first click on them need not."""
    sample = _sample(tuple(pages))
    sample.places(sample.pages).cut_up(visit)


class Drafter:
    """Adds fields to a draft. The first of `pages` is the example."""

    def __init__(self, pages: list[Page], visit: Visit) -> None:
        self._pages, self._visit, self._sample = pages, visit, _sample(tuple(pages))
        visit(pages[0])
        self.page = self._sample.pages[0]
        # Where rows are looked for: the pages, or for a list inside each row, those rows.
        self._scopes = self._sample.pages
        self._is_nested = False
        self._start()

    def _start(self) -> None:
        self.draft, self._types = Draft(self.page.path), dict[str, str | None]()
        self._rows: tuple[Node, ...] = ()
        """The row that holds the examples, and then some others."""

    def inner(self, inside: Node) -> "Drafter":
        """A drafter for the nested list that holds `inside`."""
        inner = copy.copy(self)
        inner._start()
        inner._is_nested = True
        if self._rows and self._rows[0] in lineage(inside)[1:]:
            inner._scopes = self._rows
        return inner

    def find_rows(
        self, found: Mapping[str, list[Occurrence]], insist: bool = True, more_fields: bool = False
    ) -> bool:
        """Whether the values lie in a repeated item. With `more_fields`, all of it is taken."""
        scopes, visit = self._scopes, self._visit
        item, inner = find_item(found, scopes, insist, visit) or (None, None)
        if not item or not inner or (scopes[0].tag and scopes[0] not in lineage(item)[1:]):
            return False
        item = Node(item.page, Repeats(turbo).whole_item(tree_of(item))) if more_fields else item
        table = tables.table_of(item)
        # A row that spans the table is a note, and only a selector can leave it out.
        notes = table and table.select("> tbody > tr > td[colspan]:only-child")
        if table and not notes and tables.headers_of(item, visit):
            self.use_rows({"table": tables.table_selector(table, scopes, visit)}, item)
        else:
            ranked = item_selectors(item, inner, scopes, visit)
            self.use_rows(ranked[0] if self._is_nested else self._keep_out(ranked, item), item)
        return True

    def use_rows(self, rows: str | dict[str, Any], inside: Node) -> None:
        """Find fields within these `rows`, one of which may hold `inside`."""
        self.draft.rows = rows
        found = [row for scope in self._scopes[:8] for row in rows_in(scope, rows)]
        if own := next(filter(set(found).__contains__, enclosing_items(inside)), None):
            self._rows = tuple(dict.fromkeys([own, *found[:: len(found) // _MAX_ROWS + 1]]))

    def add(self, name: str, found: list[Occurrence], more: More = (), kind: str = "") -> None:
        """Add the column of the value that is `found`, with the type `kind` if it needs one.

        `more` are further values of its list.
        """
        scopes, extras = self._sample.pages, Entry({"page": True} if self.draft.rows else {})
        if inside := [o for o in found if {*self._rows[:1]} & {*enclosing_items(o.node)}]:
            found, scopes, extras = self._in_row(name, inside)
            # Further values are those of further rows, unless this row has them too.
            more = [each for each in more if any(scopes[0] in lineage(o.node) for o in each)]
        extras |= {"type": kind} if kind else {}
        if without := beside_paragraphs(found[0], found[0].value):
            found, extras["without"] = [found[0].whole()], without
        value = found[0].price.amount if found[0].price else found[0].value
        path, texts = ("", {}) if inside or more else stated_column(value, self._pages, self._visit)
        # What is equal on all pages describes the site, and one character matches by chance.
        is_telling = len(set(texts.values())) > 1 and len(value) > 1
        stated = {page: comparable(text) for page, text in texts.items() if is_telling}
        places = self._sample.places(scopes)
        column = places.column(name, found, more, stated, self._visit)
        if prices := _split_prices(column, name):
            found, column = prices, places.column(name, prices, more, stated, self._visit)
        known = {scope: list[str]() for scope in scopes if column.is_aligned}
        known |= {scope: [each.value for each in cell] for scope, cell in column.cells.items()}
        is_list = bool(more) or any(len(set(each)) > 1 for each in known.values())
        best = fit(name, known, column.locate, is_list, self._visit, column.home)
        differing = [s for s in known if stated.get(s.path) not in (None, comparable(value))]
        misses = sum(not best or best.read[s] in ([], [value]) for s in differing)
        if texts.get(self.page.path) == value and (not best or 2 * misses > len(differing)):
            self.draft.fields[name] = {"jsonld": path} | extras
        elif not best or any(each[0].value not in best.read[column.home] for each in more):
            self.draft.missing[name] = _why_unreadable(found[0], is_list=bool(more))
        else:
            many = {"many": True} if is_list else {}
            self.draft.fields[name] = self._entry(best, column, extras) | many | extras
            self._types[name] = type_at(name, best.candidates[0].occurrence)

    def _entry(self, best: Fit, column: Named, extras: Entry) -> Entry:
        """The fitted selectors in the form that lasts best: by a header, as a price, by a label."""
        chosen, fields = best.candidates[0], {"": best.entry()}
        if "column" in extras:
            own = {key: each for key, each in chosen.entry().items() if each != ":scope"}
            fields[""] = {"column": extras["column"]} | own
        if column.example.price:
            return self._as_price(fields[""], chosen)
        is_named = fields[""].keys() == {"css"} and chosen.cost < POSITION_COST
        if not (column.home.tag or is_named or any(each[1:] for each in best.read.values())):
            tables.use_labels(fields, {"": chosen.occurrence}, self._pages, self._visit)
        return fields[""]

    def add_all(self) -> None:
        """Add every field that the rows have."""
        for name, found in Table(self._rows, self._visit).fields().items():
            first, at = next(iter(found.values.values()), [""])[0], found.occurrence
            self.draft.fields[name] = found.entry
            self._types[name] = type_at(name, at) if at else likely_type(name, first)

    def add_list(self, name: str, inner: "Drafter", types: bool) -> None:
        """Add what an `inner` drafter has, as a nested field."""
        draft = inner.finish(types)
        is_outside = self.draft.rows and inner._scopes is self._scopes
        extras = {"page": True} if is_outside else {}
        entry: Entry = {"rows": draft.rows, "fields": draft.fields}
        first, *others = draft.fields.values()
        if not others and first.get("css") == ":scope" and isinstance(draft.rows, str):
            entry = first | {"css": draft.rows, "many": True}
        self.draft.fields[name] = entry | extras
        self.draft.missing |= {f"{name}.{key}": why for key, why in draft.missing.items()}

    def finish(self, types: bool) -> Draft:
        """Try the spec for real. With `types`, it gets all types that fit."""
        draft = self.draft
        if not draft.fields:
            raise UsageError("\n".join(f"{name}: {why}" for name, why in draft.missing.items()))
        try_with_types(draft, self._types, types, self._pages, self._visit)
        return draft

    def _keep_out(self, selectors: list[str], item: Node) -> str:
        """The best of `selectors`. If it finds other lists too, the draft gets a condition."""
        kind = next(each for each in sort_into_kinds(self._pages) if item.page in each)
        likeness, alike, others = Repeats(turbo).likeness, list[Node](), list[Node]()
        for page in map(Node, self._pages):
            self._visit(page.page)
            if rows := matches(page, selectors[0])[:10]:
                placed = (row for row in rows if _tags(row) == _tags(item))
                is_like = any(likeness(tree_of(item), tree_of(row)) > 0.7 for row in placed)
                (alike if page.page in kind and is_like else others).append(page)
        if not others or not alike:
            return selectors[0]
        wanted, unwanted = [each.page for each in alike], [each.page for each in others]
        self.draft.settings = Conditions(self._pages, self._visit).settings(wanted, unwanted, item)
        meant = [matches(page, selectors[0]) for page in alike]
        # A `:has()` for the field comes first, since it also keeps out lists outside the sample.
        for selector in sorted(selectors[1:], key=lambda each: ":has(." not in each):
            self._visit(self.page.page)
            is_apart = not any(matches(page, selector) for page in others)
            if is_apart and [matches(page, selector) for page in alike] == meant:
                # A `require` for what the pages have is still useful, but one with `:not` is not.
                if ":not(" in self.draft.settings.get("require", ":not("):
                    self.draft.settings = {}
                return selector
        return selectors[0]

    def _in_row(
        self, name: str, inside: list[Occurrence]
    ) -> tuple[list[Occurrence], tuple[Node, ...], Entry]:
        """The occurrences in their row or cell, its like, and the cell's column."""
        headers = tables.headers_of(self._rows[0], self._visit)
        held = {cell: [o for o in inside if cell in lineage(o.node)] for cell in headers}
        if not (cells := [cell for cell in headers if held[cell]]):
            return inside, self._rows, {}
        # Where cells have the same value, the one under the field's name is meant.
        cell = min(cells, key=lambda c: label_key(headers[c]) != label_key(name.replace("_", "")))
        column = {"column": headers[cell]}
        if held[cell][0].value == cell.text and not held[cell][0].price:
            return [Occurrence(cell, None, cell.text, cell.text)], (cell,), column
        at = child_elements(self._rows[0]).index(cell)
        return held[cell], tuple(c for r in self._rows for c in child_elements(r)[at:][:1]), column

    def _as_price(self, entry: Entry, chosen: Candidate) -> Entry:
        """The entry as a price. Its pieces are joined by XPath if `type: price` misreads them."""
        node = chosen.occurrence.node
        price = chosen.occurrence.price or split_price(node, "price")
        spec = Spec({"price": {"css": "body", "type": "price"}})
        if price and " " in price.written and "column" not in entry:
            read = try_on_element(spec, price.node, self._visit).values("price")
            paths = [path_from(node, each, numbered=True)[1:] for each in price.holders]
            texts = (f"({chosen.xpath()})[1]{path}/text()[normalize-space()]" for path in paths)
            pieces = (f'translate(normalize-space({text}), ".,’ \xa0", "")' for text in texts)
            joined = {"xpath": 'concat({}, ".", {})'.format(*pieces), "regex": r"\d+(?:\.\d\d)?"}
            entry = entry if read == [Decimal(price.amount)] else joined
        return entry | {"type": "price"}


def _split_prices(column: Named, name: str) -> list[Occurrence]:
    """If the column holds a part of prices whose cents stand apart, all of one such price."""
    firsts = [cell[0] for cell in column.cells.values() if cell[0].is_visible]
    is_part = not column.example.price and is_amount(column.example.value)
    prices = ((each, split_price(each.node, name)) for each in firsts if is_part)
    own = (p for each, p in prices if p and comparable(each.value) in p.amount.replace(".", " "))
    return price_occurrences(price) if (price := next(own, None)) else []


def _tags(node: Node) -> list[str | None]:
    return [each.tag for each in lineage(node)]


def rows_in(scope: Node, rows: str | Mapping[str, Any]) -> list[Node]:
    """The elements that a spec's `rows` are."""
    if isinstance(rows, str):
        return scope.select(rows)
    if "table" in rows:
        return [
            row for table in scope.select(rows["table"]) for row in table.select("tr:has(> td)")
        ]
    selector = rows.get("selector") or rows.get("css") or rows.get("xpath")
    return scope.select(selector) if selector and "json" not in rows else []


def _why_unreadable(occurrence: Occurrence, is_list: bool) -> str:
    if is_list:
        return "No selector gives all its values at once. Take them from one list."
    if occurrence.text == occurrence.value:
        return f'No selector reaches "{occurrence.value}". Try another page.'
    return (
        f'No rule cuts "{occurrence.value}" out of "{occurrence.text}". '
        "Give that whole text as the example, and add a `regex` to the field."
    )
