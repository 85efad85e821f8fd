"""From examples on the first page to fields that hold on the others. Runs in a guarded process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.errors import UsageError
from pipeline.extraction.node import Node
from pipeline.extraction.text import collapse
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.guarded import Visit
from pipeline.suggest.hooks import lineage
from pipeline.suggest.items import Items
from pipeline.suggest.kinds import likely_type
from pipeline.suggest.likeness import page_features
from pipeline.suggest.places import PageText, Place, clicked_places
from pipeline.suggest.ranking import Ranking, Scope
from pipeline.suggest.stated import Stated
from pipeline.suggest.trial import Trial, try_spec

_MAX_ROWS = 80
# Pages that share this much of the example's tags and classes count in full, and this little, not.
_SAME_TEMPLATE, _OTHER_TEMPLATE = 0.7, 0.35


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
    inference = _Inference(pages, visit)
    text, draft = PageText(inference.home), inference.draft
    places, converted, stated = {}, {}, {}
    for name, typed in examples.items():
        found = []
        for value in typed:
            found.append(text.places(value))
            if not found[-1] and (other := text.converted(value)):
                found[-1], converted[name] = text.places(other[0]), other[1]
        if all(found):
            places[name] = found
        elif len(typed) == 1 and (path := inference.stated.path(typed[0])):
            stated[name] = path
        else:
            value = typed[[bool(each) for each in found].index(False)]
            reason = f'"{value}" is not on the page {draft.page}. {text.why_absent(value)}'
            draft.missing[name] = reason
    is_listed = sum(len(found) > 1 for found in places.values()) > 1
    if rows is not False and places:
        inference.find_rows({name: found[0] for name, found in places.items()}, rows, is_listed)
    for name in examples:
        if name in stated:
            draft.fields[name] = {"jsonld": stated[name]} | ({"page": True} if draft.rows else {})
        elif name in places:
            first, *more = places[name]
            inference.add(name, first, [each[0].value for each in more])
    return inference.finish(types, converted)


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
    inference = _Inference(pages, visit)
    everything = inference.home.select("*")
    if not 0 <= element < len(everything):
        raise UsageError("The page has changed since it was shown. Open it again.")
    if not (places := clicked_places(everything[element], collapse(text), link)):
        raise UsageError("That element holds no text, link or image. Click a value.")
    if rows is True:
        inference.find_rows({name: places}, rows, is_listed=True)
    elif rows:
        inference.use_rows(rows, places[0].node)
    inference.add(name, places, [])
    return inference.finish(True, {})


class _Inference:
    def __init__(self, pages: list[Page], visit: Visit) -> None:
        self.draft = Draft(pages[0].path)
        self.home = Node(pages[0])
        self.stated = Stated(pages, visit)
        self._pages, self._visit_page = pages, visit
        self._others = _by_likeness(pages)
        self._on_page = Ranking(self.home, self._others, self._visit)
        self._in_row: tuple[Node, Ranking] | None = None
        self._places: dict[str, Place] = {}
        visit(pages[0])

    def find_rows(self, places: dict[str, list[Place]], rows: bool | None, is_listed: bool) -> None:
        items = Items(self.home, self._visit)
        if item := items.find(places, insist=bool(rows or is_listed)):
            self.use_rows(items.selector(item, self._others), item.node)
        elif rows:
            raise UsageError(
                f"Nothing around these values repeats on {self.draft.page}. "
                "Choose values from one item of a list, or make one row a page."
            )

    def use_rows(self, selector: str, inside: Node) -> None:
        """Rank fields within the rows that `selector` gives, one of which may hold `inside`."""
        self.draft.rows = selector
        own = set(self.home.select(selector))
        if (row := next((each for each in lineage(inside) if each in own), None)) is None:
            return
        scopes: list[tuple[float, Scope]] = []
        for number, page in enumerate([Scope(self.home, 1.0), *self._others]):
            self._visit(page.node)
            rows = [each for each in page.node.select(selector) if each != row]
            rows = rows[:: len(rows) // 20 + 1]
            # Rows of the first pages come first, but not all of one page before the next.
            scopes += [(number + n, Scope(each, page.weight)) for n, each in enumerate(rows)]
        scopes.sort(key=lambda pair: pair[0])
        self._in_row = row, Ranking(row, [scope for _, scope in scopes[:_MAX_ROWS]], self._visit)

    def add(self, name: str, places: list[Place], more: list[str]) -> None:
        """Choose the field's selectors. `more` are further values of it on the same page."""
        ranking, extras = self._on_page, {"page": True} if self.draft.rows else {}
        if self._in_row and (inside := [p for p in places if self._in_row[0] in lineage(p.node)]):
            places, ranking, extras = inside, self._in_row[1], {}
            # Further values are those of further rows, unless this row has them too.
            more = [value for value in more if PageText(self._in_row[0]).places(value)]
        stated = self.stated.elsewhere(places[0].value) if ranking is self._on_page else {}
        chosen = ranking.best(name, places, [places[0].value, *more] if more else [], stated)
        if not chosen:
            what = "all its values at once" if more else f'"{places[0].value}" by itself'
            self.draft.missing[name] = (
                f"No selector gives {what}. Give the whole text of one element as the example."
            )
            return
        entries = [candidate.entry() for candidate in chosen]
        entry = entries[0] if len(entries) == 1 else {"first_of": entries}
        self.draft.fields[name] = entry | ({"many": True} if more else {}) | extras
        self._places[name] = chosen[0].place

    def finish(self, types: bool, converted: dict[str, str]) -> Draft:
        """Try the spec for real, with the `converted` types, and with `types` all that fit."""
        draft = self.draft
        if not draft.fields:
            raise UsageError("\n".join(f"{name}: {why}" for name, why in draft.missing.items()))
        # One pass tries each field both as text and as its likely type.
        columns = {str(number): entry for number, entry in enumerate(draft.fields.values())}
        likely = {name: likely_type(name, place) for name, place in self._places.items()}
        likely |= converted
        for number, (name, entry) in enumerate(draft.fields.items()):
            if likely.get(name):
                columns[f"{number} typed"] = entry | {"type": likely[name]}
        trial = try_spec(Spec(columns, rows=draft.rows), self._pages, self._visit_page)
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

    def _visit(self, node: Node) -> None:
        self._visit_page(node.page)


def _by_likeness(pages: list[Page]) -> list[Scope]:
    """The pages after the first, those of its template first."""
    example, scopes = page_features(pages[0].body), []
    for page in pages[1:]:
        features = page_features(page.body)
        shared = 2 * len(example & features) / (len(example) + len(features) or 1)
        weight = (shared - _OTHER_TEMPLATE) / (_SAME_TEMPLATE - _OTHER_TEMPLATE)
        scopes.append(Scope(Node(page), min(max(weight, 0.15), 1.0) ** 2))
    return sorted(scopes, key=lambda scope: -scope.weight)
