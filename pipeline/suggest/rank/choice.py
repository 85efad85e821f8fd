"""Trying candidates on the sample, in rounds, and choosing the one that holds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipeline.extraction.node import Node
from pipeline.extraction.parsers.syntax import is_xpath
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import OWN_TEXT, Occurrence, PageText
from pipeline.suggest.propose.candidates import Candidate, Candidates
from pipeline.suggest.propose.css_steps import traits
from pipeline.suggest.rank.plausibility import CONVINCING, RIGHT, WRONG, Plausibility
from pipeline.suggest.rank.similarity import Scope, Similarity

_MAX_OCCURRENCES = 10
_MAX_LIKELY = 7
# How many selectors to try for a likely occurrence, and for an unlikely one.
_MANY, _FEW = 16, 3
# How many scopes each round reads, and how many candidates go on from it.
_ROUNDS = ((4, 70), (14, 16))
# What a unit of a selector's cost is worth, as a share of the sample read right.
_COST_WEIGHT = 0.02
# Breaks ties between candidates that read the same values.
_NUDGE = 0.03


class _Reading(NamedTuple):
    """What a candidate gives in one scope."""

    node: Node
    value: str
    plausibility: float
    is_ambiguous: bool


class Chooser:
    """Chooses selectors that read a value in `example`, and its counterparts in the `others`."""

    def __init__(self, example: Node, others: Sequence[Scope], visit: Visit) -> None:
        self._example, self._others, self._visit = example, others, visit
        self._candidates, self._similarity = Candidates(example), Similarity()
        self.text = PageText(example)
        self._readings: dict[Candidate, list[_Reading | None]] = defaultdict(list)

    def choose(
        self,
        name: str,
        occurrences: Sequence[Occurrence],
        listed: Sequence[str],
        stated: Mapping[str, str],
    ) -> list[Candidate]:
        """The best candidate, and perhaps a fallback; none if no selector reads the example.

        With `listed`, the field is a list that must hold all of those values. `stated` is what
        each page's JSON-LD gives for the field.
        """
        scopes = [self._example, *(each.node for each in self._others)]
        judge = Plausibility(self.text, scopes, stated, self._similarity)
        candidates: list[Candidate] = []
        for number, occurrence in enumerate(occurrences[:_MAX_OCCURRENCES]):
            self._visit(self._example.page)
            is_likely = occurrence.trust == occurrences[0].trust and number < _MAX_LIKELY
            count = _MANY if is_likely else _FEW
            candidates += self._candidates.for_occurrence(name, occurrence, listed, count)
        for count, survivors in _ROUNDS:
            ranked = self._rank(candidates, self._others[:count], judge)
            # The best of each occurrence stays in, since they confirm each other's values.
            leaders = {each.occurrence: each for each in reversed(ranked)}.values()
            candidates = list(dict.fromkeys([*ranked[:survivors], *leaders]))
        ranked = self._rank(candidates, self._others, judge)
        if listed or not ranked:
            return ranked[:1]
        repaired = [new for each in ranked[:6] for new in self._with_exclusions(each)]
        if repaired := repaired + self._without_hidden(ranked[0], judge):
            ranked = self._rank(ranked + repaired, self._others, judge)
        fallbacks = [each for each in ranked[1:] if self._fills_gaps(each, ranked[0])]
        return [ranked[0], *fallbacks[:1]]

    def values(self, candidate: Candidate) -> dict[str, str | None]:
        """What a chosen candidate gives on each of the other pages."""
        both = zip(self._others, self._readings[candidate], strict=True)
        return {scope.node.path: reading and reading.value for scope, reading in both}

    def _rank(
        self, candidates: list[Candidate], scopes: Sequence[Scope], judge: Plausibility
    ) -> list[Candidate]:
        """The candidates by how they do in `scopes`, the best first."""
        # For each scope and value, the elements in which it was convincingly read.
        witnesses: list[dict[str, set[Node]]] = [defaultdict(set) for _ in scopes]
        for number, scope in enumerate(scopes):
            self._visit(scope.node.page)
            for candidate in candidates:
                if len(readings := self._readings[candidate]) == number:
                    readings.append(self._read(candidate, scope.node, judge))
                if (reading := readings[number]) and reading.plausibility > CONVINCING:
                    witnesses[number][reading.value].add(reading.node)
        scores = {one: _score(one, self._readings[one], scopes, witnesses) for one in candidates}
        return sorted(candidates, key=lambda each: (-scores[each], len(each.selector)))

    def _read(self, candidate: Candidate, scope: Node, judge: Plausibility) -> _Reading | None:
        if not (found := self._candidates.read(candidate, scope, limit=2)):
            return None
        node, value = found[0]
        is_ambiguous = any(other != value for _, other in found)
        return _Reading(node, value, judge.of(candidate, scope, node, value), is_ambiguous)

    def _with_exclusions(self, candidate: Candidate) -> Iterator[Candidate]:
        """The candidate with `:not()` for what it wrongly finds first, such as an old price."""
        if is_xpath(candidate.selector):
            return
        expected = self._similarity.surroundings(candidate.occurrence.node)
        marks: dict[str, float] = defaultdict(float)
        for reading in self._readings[candidate]:
            if reading and reading.plausibility < CONVINCING:
                own = traits(reading.node)
                for trait, weight in self._similarity.surroundings(reading.node).items():
                    if trait not in expected:
                        marks[trait if trait in own else f"{trait} *"] += weight
        likeliest = sorted(marks, key=lambda mark: (-marks[mark], mark))[:4]
        for mark in [*likeliest, ", ".join(likeliest[:2])] if marks else ():
            selector = f"{candidate.selector}:not({mark})"
            narrower = replace(candidate, selector=selector, cost=candidate.cost + 0.5)
            if self._candidates.admit(narrower):
                yield narrower

    def _without_hidden(self, candidate: Candidate, judge: Plausibility) -> list[Candidate]:
        """The candidate for the element's own text, if other pages hide more text in it."""
        nodes = (reading.node for reading in self._readings[candidate] if reading)
        if candidate.occurrence.part or all(judge.shown(node) == node.text for node in nodes):
            return []
        own = replace(candidate, occurrence=replace(candidate.occurrence, part=OWN_TEXT))
        return [own] if self._candidates.admit(own) else []

    def _fills_gaps(self, other: Candidate, best: Candidate) -> bool:
        """Whether `other` agrees with the best candidate, and reads pages that it misses."""
        both = zip(self._readings[best], self._readings[other], self._others, strict=True)
        read = [(old, new, scope) for old, new, scope in both if new]
        gains = [(new, scope) for old, new, scope in read if not old]
        agreements = [old.value == new.value for old, new, _ in read if old]
        return (
            other.occurrence.trust > 0.8
            # An index page that lacks the field is no reason to look further.
            and any(scope.weight > 0.5 for _, scope in gains)
            and all(new.plausibility > CONVINCING for new, _ in gains)
            and len(agreements) > 1
            and all(agreements)
            and len({new.value for _, new, _ in read}) > 1
        )


def _score(
    candidate: Candidate,
    readings: list[_Reading | None],
    scopes: Sequence[Scope],
    witnesses: list[dict[str, set[Node]]],
) -> float:
    """About the share of the sample that the candidate reads right, less its cost."""
    # The example itself counts as one scope, so that a sample of none still ranks by trust.
    earned, values = RIGHT, []
    for scope, reading, seen in zip(scopes, readings, witnesses, strict=False):
        if reading is None:
            continue
        points = reading.plausibility
        if points > WRONG and seen.get(reading.value, set()) - {reading.node}:
            points = max(points, CONVINCING) + _NUDGE
        earned += scope.weight * (points - _NUDGE * reading.is_ambiguous)
        values.append(reading.value)
    share = earned / (1 + sum(scope.weight for scope in scopes))
    # A menu that happens to hold the value holds it on every page. A value under its own name or
    # label may well be the same on all.
    if not candidate.is_named and set(values) == {candidate.occurrence.value}:
        share = min(share, share * max(0.3, 0.7 ** len(values)))
    return share * candidate.occurrence.trust - _COST_WEIGHT * candidate.cost
