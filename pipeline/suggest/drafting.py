"""From examples on the first page to fields that hold on the others. Runs in a guarded process."""

from collections.abc import Mapping, Sequence

from pipeline.errors import UsageError
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import collapse
from pipeline.page import Page
from pipeline.suggest.column_types import likely_type, try_with_types
from pipeline.suggest.draft import Draft
from pipeline.suggest.find.elements import enclosing_items
from pipeline.suggest.find.occurrences import Occurrence, clicked_occurrences
from pipeline.suggest.find.shapes import comparable
from pipeline.suggest.guarded import Visit
from pipeline.suggest.jsonld import JsonLd
from pipeline.suggest.rank.choice import Chooser
from pipeline.suggest.rank.similarity import Scope, weighted
from pipeline.suggest.repeated_items import RepeatedItems

_MAX_ROWS = 80


def from_examples(
    examples: Mapping[str, Sequence[str]],
    rows: bool | None,
    types: bool,
    pages: list[Page],
    visit: Visit,
) -> Draft:
    """The fields that give the `examples` on the first page."""
    drafter = _Drafter(pages, visit)
    text, draft = drafter.text, drafter.draft
    occurrences, converted, stated = {}, {}, {}
    for name, typed in examples.items():
        found = []
        for value in typed:
            found.append(text.occurrences(value))
            if not found[-1] and (other := text.converted(value)):
                found[-1], converted[name] = text.occurrences(other[0]), other[1]
        if all(found):
            occurrences[name] = found
        elif len(typed) == 1 and (path := drafter.jsonld.path(typed[0])):
            stated[name] = path
        else:
            value = typed[[bool(each) for each in found].index(False)]
            reason = f'"{value}" is not on the page {draft.page}. {text.why_absent(value)}'
            draft.missing[name] = reason
    is_listed = sum(len(found) > 1 for found in occurrences.values()) > 1
    if rows is not False and occurrences:
        drafter.find_rows({name: found[0] for name, found in occurrences.items()}, rows, is_listed)
    for name in examples:
        if name in stated:
            draft.fields[name] = {"jsonld": stated[name]} | ({"page": True} if draft.rows else {})
        elif name in occurrences:
            first, *more = occurrences[name]
            drafter.add(name, first, [each[0].value for each in more])
        if name in converted and name in draft.fields:
            draft.fields[name]["type"] = converted[name]
    return drafter.finish(types)


def from_click(
    name: str,
    element: int,
    text: str,
    link: bool,
    rows: str | bool,
    pages: list[Page],
    visit: Visit,
) -> Draft:
    """The field for the first page's element number `element`, or for `text` inside it.

    With `link` it is the address of the link around the element.
    `rows` is the selector that the spec has, or whether to look for one.
    """
    drafter = _Drafter(pages, visit)
    everything = drafter.page.select("*")
    if not 0 <= element < len(everything):
        raise UsageError("The page has changed since it was shown. Open it again.")
    if not (occurrences := clicked_occurrences(everything[element], collapse(text), link)):
        raise UsageError("That element holds no text, link or image. Click a value.")
    if rows is True:
        drafter.find_rows({name: occurrences}, rows, is_listed=True)
    elif rows:
        drafter.use_rows(rows, occurrences[0].node)
    drafter.add(name, occurrences, [])
    return drafter.finish(types=True)


class _Drafter:
    """Adds fields to a draft. The first of `pages` is the example."""

    def __init__(self, pages: list[Page], visit: Visit) -> None:
        visit(pages[0])
        self.draft = Draft(pages[0].path)
        self.page = Node(pages[0])
        self.jsonld = JsonLd(pages, visit)
        self._pages, self._visit = pages, visit
        self._others = weighted(pages[0], pages[1:])
        self._on_page = Chooser(self.page, self._others, self._visit)
        self._in_row: tuple[Node, Chooser] | None = None
        self._occurrences: dict[str, Occurrence] = {}
        self.text = self._on_page.text

    def find_rows(
        self, occurrences: dict[str, list[Occurrence]], rows: bool | None, is_listed: bool
    ) -> None:
        items = RepeatedItems(self.page, self._visit)
        if item := items.find(occurrences, insist=bool(rows or is_listed)):
            self.use_rows(items.selector(item, self._others), item.node)
        elif rows:
            raise UsageError(
                f"Nothing around these values repeats on {self.draft.page}. "
                "Choose values from one item of a list, or make one row a page."
            )

    def use_rows(self, selector: str, inside: Node) -> None:
        """Rank fields within the rows that `selector` gives, one of which may hold `inside`."""
        self.draft.rows = selector
        own = set(self.page.select(selector))
        if (row := next((each for each in enclosing_items(inside) if each in own), None)) is None:
            return
        scopes: list[tuple[float, Scope]] = []
        for number, page in enumerate([Scope(self.page, 1.0), *self._others]):
            self._visit(page.node.page)
            rows = [each for each in page.node.select(selector) if each != row]
            rows = rows[:: len(rows) // 20 + 1]
            # Rows of the first pages come first, but not all of one page before the next.
            scopes += [(number + n, Scope(each, page.weight)) for n, each in enumerate(rows)]
        scopes.sort(key=lambda pair: pair[0])
        self._in_row = row, Chooser(row, [scope for _, scope in scopes[:_MAX_ROWS]], self._visit)

    def add(self, name: str, occurrences: list[Occurrence], more: list[str]) -> None:
        """Choose the field's selectors. `more` are further values of it on the same page."""
        chooser, extras = self._on_page, {"page": True} if self.draft.rows else {}
        if self._in_row and (
            inside := [p for p in occurrences if self._in_row[0] in enclosing_items(p.node)]
        ):
            occurrences, chooser, extras = inside, self._in_row[1], {}
            # Further values are those of further rows, unless this row has them too.
            more = [each for each in more if chooser.text.occurrences(each)]
        value = occurrences[0].value
        stated = self.jsonld.elsewhere(value) if chooser is self._on_page else {}
        chosen = chooser.choose(name, occurrences, [value, *more] if more else [], stated)
        path = self.jsonld.path(value) if stated and not more else None
        if path and (not chosen or _is_stuck(value, chooser.values(chosen[0]), stated)):
            self.draft.fields[name] = {"jsonld": path} | extras
            return
        if not chosen:
            self.draft.missing[name] = _why_unreadable(occurrences[0], is_list=bool(more))
            return
        entries = [candidate.entry() for candidate in chosen]
        entry = entries[0] if len(entries) == 1 else {"first_of": entries}
        self.draft.fields[name] = entry | ({"many": True} if more else {}) | extras
        self._occurrences[name] = chosen[0].occurrence

    def finish(self, types: bool) -> Draft:
        """Try the spec for real. With `types`, it gets all types that fit."""
        draft = self.draft
        if not draft.fields:
            raise UsageError("\n".join(f"{name}: {why}" for name, why in draft.missing.items()))
        likely = {name: likely_type(name, each) for name, each in self._occurrences.items()}
        try_with_types(draft, likely, types, self._pages, self._visit)
        return draft


def _why_unreadable(occurrence: Occurrence, is_list: bool) -> str:
    if is_list:
        return "No selector gives all its values at once. Take them from one list."
    if occurrence.text == occurrence.value:
        return f'No selector reaches "{occurrence.value}". Try another page.'
    return (
        f'No rule cuts "{occurrence.value}" out of "{occurrence.text}". '
        "Give that whole text as the example, and add a `regex` to the field."
    )


def _is_stuck(example: str, read: Mapping[str, str | None], stated: Mapping[str, str]) -> bool:
    """Whether a selector gives the example or nothing on most pages that state another value."""
    differing = [path for path in read if stated.get(path) not in (None, comparable(example))]
    return 2 * sum(read[path] in (None, example) for path in differing) > len(differing)
