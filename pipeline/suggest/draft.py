"""From examples on the first page to fields that hold on the others. Runs in a guarded process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.errors import UsageError
from pipeline.extraction.node import Node
from pipeline.extraction.text import collapse
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.column_types import likely_type
from pipeline.suggest.find.elements import lineage
from pipeline.suggest.find.occurrences import Occurrence, PageText, clicked_occurrences
from pipeline.suggest.guarded import Visit
from pipeline.suggest.jsonld import JsonLd
from pipeline.suggest.rank.choice import Chooser
from pipeline.suggest.rank.similarity import Scope, weighted
from pipeline.suggest.repeated_items import RepeatedItems
from pipeline.suggest.trial import Trial, try_spec

_MAX_ROWS = 80


@dataclass
class Draft:
    """A suggested spec, and the evidence for it."""

    page: str
    rows: str | None = None
    fields: dict[str, dict[str, Any]] = field(default_factory=dict)
    fitting_types: dict[str, str] = field(default_factory=dict)
    """Types to which a field's sampled values convert, and that it does not have."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why a field was left out."""
    trial: Trial = field(default_factory=Trial)

    def data(self) -> dict[str, Any]:
        """The spec as a mapping."""
        return ({"rows": self.rows} if self.rows else {}) | {"fields": self.fields}


def from_examples(
    examples: Mapping[str, Sequence[str]],
    rows: bool | None,
    types: bool,
    pages: list[Page],
    visit: Visit,
) -> Draft:
    """The fields that give the `examples` on the first page."""
    drafter = _Drafter(pages, visit)
    text, draft = PageText(drafter.page), drafter.draft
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
    return drafter.finish(types, converted)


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
    return drafter.finish(True, {})


class _Drafter:
    def __init__(self, pages: list[Page], visit: Visit) -> None:
        self.draft = Draft(pages[0].path)
        self.page = Node(pages[0])
        self.jsonld = JsonLd(pages, visit)
        self._pages, self._visit = pages, visit
        self._others = weighted(pages[0], pages[1:])
        self._on_page = Chooser(self.page, self._others, self._visit)
        self._in_row: tuple[Node, Chooser] | None = None
        self._occurrences: dict[str, Occurrence] = {}
        visit(pages[0])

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
        if (row := next((each for each in lineage(inside) if each in own), None)) is None:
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
            inside := [p for p in occurrences if self._in_row[0] in lineage(p.node)]
        ):
            occurrences, chooser, extras = inside, self._in_row[1], {}
            # Further values are those of further rows, unless this row has them too.
            more = [value for value in more if PageText(self._in_row[0]).occurrences(value)]
        stated = self.jsonld.elsewhere(occurrences[0].value) if chooser is self._on_page else {}
        chosen = chooser.choose(
            name, occurrences, [occurrences[0].value, *more] if more else [], stated
        )
        if not chosen:
            what = "all its values at once" if more else f'"{occurrences[0].value}" by itself'
            self.draft.missing[name] = (
                f"No selector gives {what}. Give the whole text of one element as the example."
            )
            return
        entries = [candidate.entry() for candidate in chosen]
        entry = entries[0] if len(entries) == 1 else {"first_of": entries}
        self.draft.fields[name] = entry | ({"many": True} if more else {}) | extras
        self._occurrences[name] = chosen[0].occurrence

    def finish(self, types: bool, converted: dict[str, str]) -> Draft:
        """Try the spec for real, with the `converted` types, and with `types` all that fit."""
        draft = self.draft
        if not draft.fields:
            raise UsageError("\n".join(f"{name}: {why}" for name, why in draft.missing.items()))
        # One pass tries each field both as text and as its likely type.
        columns = {str(number): entry for number, entry in enumerate(draft.fields.values())}
        likely = {
            name: likely_type(name, occurrence) for name, occurrence in self._occurrences.items()
        }
        likely |= converted
        for number, (name, entry) in enumerate(draft.fields.items()):
            if likely.get(name):
                columns[f"{number} typed"] = entry | {"type": likely[name]}
        trial = try_spec(Spec(columns, rows=draft.rows), self._pages, self._visit)
        kept = {"_path": "_path"}
        for number, name in enumerate(draft.fields):
            kept[name] = str(number)
            kind, typed = likely.get(name), f"{number} typed"
            fits = kind and not any(problem["field"] == typed for problem in trial.problems)
            if name in converted or (fits and types):
                draft.fields[name]["type"], kept[name] = kind, typed
            elif fits and kind:
                draft.fitting_types[name] = kind
        names = {column: name for name, column in kept.items()}
        draft.trial = Trial(
            trial.pages,
            [{name: row[column] for name, column in kept.items()} for row in trial.rows],
            [p | {"field": names[p["field"]]} for p in trial.problems if p["field"] in names],
        )
        return draft
