"""Adding rows and fields to a draft, each in the form that holds best on the sample."""

import copy
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from pipeline.errors import UsageError
from pipeline.evidence.elements import child_elements, enclosing_items, lineage, matches, path_from
from pipeline.evidence.labels import label_of
from pipeline.evidence.repeats import Repeats
from pipeline.evidence.shapes import comparable
from pipeline.evidence.split_prices import SplitPrice
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.syntax import is_xpath
from pipeline.extraction.tabular.grid import label_key
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest import tables
from pipeline.suggest.column_types import try_with_types, type_at
from pipeline.suggest.conditions import Conditions
from pipeline.suggest.draft import Draft
from pipeline.suggest.guarded import Visit
from pipeline.suggest.jsonld import JsonLd
from pipeline.suggest.occurrences import Occurrence
from pipeline.suggest.propose.candidates import Candidate, as_xpath
from pipeline.suggest.propose.costs import POSITION_COST
from pipeline.suggest.rank.choice import Chooser
from pipeline.suggest.rank.similarity import Scope, weighted
from pipeline.suggest.repeated_items import find_item, item_selectors, pages_with_its_like
from pipeline.suggest.scripts import Scripts
from pipeline.suggest.table import Table
from pipeline.suggest.trial import Entry, try_on_element

_MAX_ROWS, _ALIGNED_PAGES = 80, 16


class Drafter:
    """Adds fields to a draft. The first of `pages` is the example."""

    def __init__(self, pages: list[Page], visit: Visit) -> None:
        visit(pages[0])
        self.page = Node(pages[0])
        self.jsonld, self.scripts = JsonLd(pages, visit), Scripts(self.page, pages, visit)
        self._pages, self._visit = pages, visit
        # Where rows are looked for: the pages, or for a list inside each row, those rows.
        self._scopes = [Scope(self.page, 1.0), *weighted(pages[0], pages[1:])]
        self._on_page = Chooser(self.page, self._scopes[1:], visit)
        self.text = self._on_page.text
        self._is_nested = False
        self._start()

    def _start(self) -> None:
        self.draft = Draft(self.page.path)
        self.row: Node | None = None
        """The row that holds the examples."""
        self._other_rows: list[Scope] = []
        self._types: dict[str, str | None] = {}

    def inner(self, inside: Node) -> "Drafter":
        """A drafter for the nested list that holds `inside`."""
        inner = copy.copy(self)
        inner._start()
        inner._is_nested = True
        if self.row and self.row in lineage(inside)[1:]:
            inner._scopes = [Scope(self.row, 1.0), *self._other_rows]
        return inner

    def find_rows(
        self,
        occurrences: dict[str, list[Occurrence]],
        insist: bool = True,
        more_fields: bool = False,
    ) -> bool:
        """Whether the values lie in a repeated item. With `more_fields`, all of it is taken."""
        scope = self._scopes[0].node
        alike = [each.node for each in self._scopes if each.weight > 0.5]
        item = find_item(occurrences, alike, insist, self._visit)
        if not item or (scope.tag and scope not in lineage(item.node)[1:]):
            return False
        if more_fields:
            whole = Repeats(turbo).whole_item(tree_of(item.node))
            item = item._replace(node=Node(scope.page, whole))
        table = tables.table_of(item.node)
        # A row that spans the table is a note, and only a selector can leave it out.
        notes = table and table.select("> tbody > tr > td[colspan]:only-child")
        if table and not notes and tables.headers_of(item.node, self._visit):
            scopes = [each.node for each in self._scopes]
            self.use_rows({"table": tables.table_selector(table, scopes, self._visit)}, item.node)
        else:
            selectors = item_selectors(
                item.node, item.first.node, scope, self._scopes[1:], self._visit
            )
            best = selectors[0] if self._is_nested else self._without_menus(selectors, item.node)
            self.use_rows(best, item.node)
        return True

    def use_rows(self, rows: str | dict[str, Any], inside: Node) -> None:
        """Rank fields within these `rows`, one of which may hold `inside`."""
        self.draft.rows = rows
        own = set(rows_in(self._scopes[0].node, rows))
        self.row = next((each for each in enclosing_items(inside) if each in own), None)
        scopes: list[tuple[float, Scope]] = []
        for number, scope in enumerate(self._scopes if self.row else ()):
            self._visit(scope.node.page)
            found = [each for each in rows_in(scope.node, rows) if each != self.row]
            found = found[:: len(found) // 20 + 1]
            # Rows of the first pages come first, but not all of one page before the next.
            scopes += [(number + n, Scope(each, scope.weight)) for n, each in enumerate(found)]
        scopes.sort(key=lambda pair: pair[0])
        self._other_rows = [scope for _, scope in scopes[:_MAX_ROWS]]

    def add(self, name: str, occurrences: list[Occurrence], more: list[str]) -> None:
        """Choose the field's selectors. `more` are further values of it on the same page."""
        chooser, extras = self._on_page, dict[str, Any]({"page": True} if self.draft.rows else {})
        if inside := [each for each in occurrences if self.row in enclosing_items(each.node)]:
            occurrences, chooser, extras = self._in_row(name, inside)
            # Further values are those of further rows, unless this row has them too.
            more = [each for each in more if chooser.text.occurrences(each)]
        value, price = occurrences[0].value, occurrences[0].price
        stated = {} if inside else self.jsonld.on_each_page(price.amount if price else value)
        chosen = chooser.choose(name, occurrences, [value, *more] if more else [], stated)
        path = self.jsonld.path(value) if stated and not more else None
        if path and (not chosen or _misses_stated_values(value, chooser.values(chosen[0]), stated)):
            self.draft.fields[name] = {"jsonld": path} | extras
            return
        if not chosen:
            self.draft.missing[name] = _why_unreadable(occurrences[0], is_list=bool(more))
            return
        entries = [candidate.entry() for candidate in chosen]
        entry = entries[0] if len(entries) == 1 else {"first_of": entries}
        if "column" in extras:
            own = {key: each for key, each in entries[0].items() if each != ":scope"}
            entry = {"column": extras.pop("column")} | own
        if chosen[0].occurrence.price:
            entry = self._as_price(entry, chosen[0])
        elif not inside and not more:
            entry = self._as_list(name, chosen[0].occurrence) or self._by_label(entry, chosen[0])
        self.draft.fields[name] = entry | ({"many": True} if more else {}) | extras
        self._types[name] = type_at(name, chosen[0].occurrence)

    def add_all(self) -> None:
        """Add every field that the rows have."""
        assert self.row
        rows = [self.row, *(each.node for each in self._other_rows if each.weight > 0.5)]
        for name, found in Table(rows, self._visit).fields().items():
            self.draft.fields[name] = found.entry
            self._types[name] = type_at(name, found.occurrence) if found.occurrence else None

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

    def _as_list(self, name: str, occurrence: Occurrence) -> Entry | None:
        """The field as a list, if the value is a link after a label that may have several."""
        if occurrence.node.tag != "a" or occurrence.part or not label_of(occurrence.node):
            return None
        alike = [each.node for each in self._scopes[:_ALIGNED_PAGES] if each.weight > 0.5]
        return Table(alike, self._visit).list_at(name, occurrence)

    def _without_menus(self, selectors: list[str], item: Node) -> str:
        """The best of `selectors`. If it finds other lists too, the draft gets a condition."""
        found = pages_with_its_like(item, selectors[0], [each.node for each in self._scopes])
        alike, others = (
            [page for page in found if found[page] == is_like] for is_like in (True, False)
        )
        if not others or not alike:
            return selectors[0]
        wanted, unwanted = [each.page for each in alike], [each.page for each in others]
        self.draft.settings = Conditions(self._pages, self._visit).settings(wanted, unwanted, item)
        meant = [matches(page, selectors[0]) for page in alike]
        for selector in selectors[1:]:
            self._visit(self.page.page)
            is_apart = not any(matches(page, selector) for page in others)
            if is_apart and [matches(page, selector) for page in alike] == meant:
                # What the pages have also keeps out menus that the sample does not show.
                if ":not(" in self.draft.settings.get("require", ":not("):
                    self.draft.settings = {}
                return selector
        return selectors[0]

    def _in_row(
        self, name: str, inside: list[Occurrence]
    ) -> tuple[list[Occurrence], Chooser, Entry]:
        """The occurrences and a chooser for them, in their row or cell; and the cell's column."""
        assert self.row
        headers = tables.headers_of(self.row, self._visit)
        # Where cells have the same value, the one under the field's name is meant.
        named = {
            cell for cell in headers if label_key(headers[cell]) == label_key(name.replace("_", ""))
        }
        first = next((each for each in inside if named & {*lineage(each.node)}), inside[0])
        for cell, header in headers.items():
            if cell in lineage(first.node):
                place = child_elements(self.row).index(cell)
                cells = [
                    Scope(each, row.weight)
                    for row in self._other_rows
                    for each in child_elements(row.node)[place : place + 1]
                ]
                inside = [each for each in inside if cell in lineage(each.node)]
                # Markup inside a cell differs from row to row.
                whole = [Occurrence(cell, None, cell.text, cell.text)]
                is_whole = inside[0].value == cell.text and not inside[0].price
                chooser = Chooser(cell, [] if is_whole else cells, self._visit)
                return whole if is_whole else inside, chooser, {"column": header}
        return inside, Chooser(self.row, self._other_rows, self._visit), {}

    def _as_price(self, entry: Entry, chosen: Candidate) -> Entry:
        """The entry as a price. Its pieces are joined by XPath if `type: price` misreads them."""
        price = chosen.occurrence.price
        assert price
        spec = Spec({"price": {"css": "body", "type": "price"}})
        read = try_on_element(spec, price.node, self._visit).values("price")
        if " " in price.written and read != [Decimal(price.amount)] and "column" not in entry:
            entry = _joining_field(price, chosen)
        return entry | {"type": "price"}

    def _by_label(self, entry: Entry, chosen: Candidate) -> Entry:
        """The same values by their label, unless the selector goes by a lasting name."""
        fields = {"": entry}
        if "css" not in entry or "regex" in entry or chosen.cost >= POSITION_COST:
            tables.use_labels(fields, {"": chosen.occurrence}, self._pages, self._visit)
        return fields[""]


def _joining_field(price: SplitPrice, chosen: Candidate) -> Entry:
    """A field that joins the price's pieces, for where white space keeps them apart."""
    if not is_xpath(selector := chosen.selector):
        selector = as_xpath(selector, chosen.is_in_row)
    paths = (path_from(chosen.occurrence.node, each, numbered=True)[1:] for each in price.holders)
    texts = (f"({selector})[1]{path}/text()[normalize-space()]" for path in paths)
    pieces = (f'translate(normalize-space({text}), ".,’ \xa0", "")' for text in texts)
    return {"xpath": 'concat({}, ".", {})'.format(*pieces), "regex": r"\d+(?:\.\d\d)?"}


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


def _misses_stated_values(
    example: str, read: Mapping[str, str | None], stated: Mapping[str, str]
) -> bool:
    """Whether a selector gives the example or nothing on most pages that state another value."""
    differing = [path for path in read if stated.get(path) not in (None, comparable(example))]
    return 2 * sum(read[path] in (None, example) for path in differing) > len(differing)
