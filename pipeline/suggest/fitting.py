"""The selector that gives values which are known on many pages: aligned ones, or a dataset's."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pipeline.extraction.node import Node
from pipeline.extraction.parsers.syntax import is_xpath
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import Occurrence
from pipeline.suggest.propose.candidates import Candidate, Candidates
from pipeline.suggest.propose.costs import POSITION_COST
from pipeline.suggest.trial import Entry

Known = Mapping[Node, list[str]]
"""The values in each page or item. An empty list says that it has none."""
_EXAMPLES, _OCCURRENCES, _SELECTORS = 3, 5, 10
# What a unit of a selector's cost is worth, as a share of the values read right.
_COST_WEIGHT = 0.02


class Fit(NamedTuple):
    """Selectors to try in turn, and how they do."""

    candidates: list[Candidate]
    read: dict[Node, list[str]]
    share: float
    """Of the known values that they give, less what they give wrongly."""

    def entry(self) -> Entry:
        """The field's keys in a spec."""
        entries = [candidate.entry() for candidate in self.candidates]
        return entries[0] if len(entries) == 1 else {"first_of": entries}


def fit(
    name: str,
    known: Known,
    locate: Callable[[Node], Sequence[Occurrence]],
    is_list: bool,
    visit: Visit,
) -> Fit | None:
    """The most lasting selector that gives the `known` values, with a fallback for other layouts.

    `locate` says where a scope's first value stands.
    """
    filled = sorted(filter(known.get, known), key=lambda scope: -min(len(known[scope]), 3))
    best: Fit | None = None
    merit, tried = 0.0, list[Node]()
    for _ in range(_EXAMPLES):
        missed = (one for one in filled if not best or best.read[one] != known[one])
        if not (example := next((one for one in missed if one not in tried), None)):
            break
        tried.append(example)
        reader, before = Candidates(example), best
        visit(example.page)
        for occurrence in locate(example)[:_OCCURRENCES]:
            listed = known[example] if is_list else []
            for candidate in reader.for_occurrence(name, occurrence, listed, _SELECTORS):
                cost = _COST_WEIGHT * (candidate.cost + 0.5 * is_xpath(candidate.selector))
                if 1.02 - cost < merit:
                    break
                # A fallback by position would read other values on other layouts.
                for earlier in (
                    (None, before) if before and candidate.cost < POSITION_COST else (None,)
                ):
                    risk = cost + 2 * _COST_WEIGHT * len(earlier.candidates if earlier else ())
                    found = _try(candidate, earlier, reader, known, is_list, merit + risk)
                    if found:
                        best, merit = found, found.share - risk
    return best


def _try(
    candidate: Candidate,
    earlier: Fit | None,
    reader: Candidates,
    known: Known,
    is_list: bool,
    bar: float,
) -> Fit | None:
    """The candidate alone or after `earlier`, unless its share falls to `bar`."""
    share, each, read = 1.0, 1 / sum(map(bool, known.values())), {}
    for scope, wanted in known.items():
        if share <= bar:
            return None
        if not (values := earlier.read[scope] if earlier else []):
            found = reader.read(candidate, scope, None if is_list else 1)
            values = [value for _, value in found[: None if is_list else 1]]
        if values != wanted:
            # A wrong value is worse than none, and one where none is known may yet be right.
            is_near = values and wanted and (wanted[0] in values[0] or values[0] in wanted)
            wrong = 0.6 if is_near or not wanted else 1.5 if values else 1
            share -= each * (0.2 if values[:1] == wanted[:1] else wrong)
        read[scope] = values
    chain = [*earlier.candidates, candidate] if earlier else [candidate]
    return Fit(chain, read, share) if share > bar else None
