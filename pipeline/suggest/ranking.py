"""Trying candidate selectors on other pages, and choosing the one that holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pipeline.errors import SpecError
from pipeline.extraction.node import Node
from pipeline.extraction.syntax import is_xpath
from pipeline.suggest import patterns
from pipeline.suggest.hooks import Hook, lineage, tag_of, traits
from pipeline.suggest.likeness import Looks, has_shape_of, is_amount
from pipeline.suggest.places import OWN_TEXT, Place
from pipeline.suggest.selectors import selectors
from pipeline.suggest.stated import essence

_PLACES = 10
_SELECTORS_PER_PLACE = 16
_MATCHES_READ = 40
_TRIES_PER_PLACE = 120
# How many scopes each round reads, and how many candidates go on from it.
_ROUNDS = ((4, 70), (14, 16))
_LABEL_SCOPES = 12
# What a unit of a selector's cost is worth, as a share of the sample read right.
_COST_WEIGHT = 0.02
_CONVINCING = 0.7


class Scope(NamedTuple):
    """A page or a row to try candidates on."""

    node: Node
    weight: float
    """From 0 to 1: how much its page is like the example's."""


class Reading(NamedTuple):
    """What a candidate gives in one scope."""

    node: Node
    value: str
    quality: float
    """From -1, surely something else, to 1, just like the example. No value counts as 0."""
    is_ambiguous: bool


@dataclass
class Candidate:
    """One way to read a field."""

    place: Place
    selector: str
    regex: str | None
    cost: float
    is_named: bool
    """Whether it goes by a label, by microdata or by the field's own name."""
    rivals: list[Node] = field(default_factory=list)
    """What else it matches beside the example, and so is known to be wrong."""
    readings: list[Reading | None] = field(default_factory=list)
    score: float = 0.0

    def entry(self) -> dict[str, Any]:
        """The candidate as a field of a spec."""
        part, selector = self.place.part, self.selector
        if is_xpath(selector):
            entry = {"xpath": f"{selector}/{part}" if part else selector}
        else:
            ending = "::text" if part == OWN_TEXT else f"::attr({part[1:]})" if part else ""
            entry = {"css": selector + ending}
        return entry | ({"regex": self.regex} if self.regex else {})


class Ranking:
    """Chooses selectors that read the example in `home`, and its like in the `others`."""

    def __init__(self, home: Node, others: Sequence[Scope], visit: Callable[[Node], None]) -> None:
        self._home, self._others, self._visit = home, others, visit
        self._looks = Looks()
        self._stated: Mapping[str, str] = {}
        self._matches: dict[tuple[Node, str], list[Node]] = {}
        self._cuts: dict[tuple[Node, str | None, str | None], list[tuple[Node, str]]] = {}
        self._labels: dict[Place, str | None] = {}

    def best(
        self, name: str, places: Sequence[Place], every: Sequence[str], stated: Mapping[str, str]
    ) -> list[Candidate]:
        """The best candidate and its fallbacks; none if no selector reaches a place.

        With `every`, the field is a list that must hold all of those values. `stated` is what
        each page's structured data gives for the field.
        """
        self._visit(self._home)
        places, self._stated = places[:_PLACES], stated
        candidates: list[Candidate] = []
        for number, place in enumerate(places):
            # The less likely places serve mostly to confirm the others.
            is_likely = place.trust == places[0].trust and number < _PLACES - 3
            count = _SELECTORS_PER_PLACE if is_likely else _SELECTORS_PER_PLACE // 5
            candidates += self._candidates(name, place, every, count)
        for scopes, survivors in _ROUNDS:
            ranked = self._rank(candidates, scopes)
            # The best of each place stays in, since the places confirm each other's values.
            leaders = {each.place: each for each in reversed(ranked)}.values()
            candidates = list({id(each): each for each in (*ranked[:survivors], *leaders)}.values())
        ranked = self._rank(candidates, len(self._others))
        if every or not ranked:
            return ranked[:1]
        if repairs := [fixed for each in ranked[:6] for fixed in self._repairs(each)]:
            ranked = self._rank(ranked + repairs, len(self._others))
        return [ranked[0], *self._fallback(ranked[0], ranked[1:])]

    def _candidates(
        self, name: str, place: Place, every: Sequence[str], count: int
    ) -> Iterator[Candidate]:
        cuts: list[tuple[float, str | None]] = [(0.0, None)] if place.text == place.value else []
        if not cuts or (is_amount(place.value) and not every):
            cuts += patterns.patterns(place.text, place.value)
        kept, tries = Counter[bool](), Counter[bool]()
        self._visit(self._home)
        for cost, selector in sorted(_cheapest(selectors(place, self._home, name))):
            # Positions come last, and must not be crowded out: a page may offer nothing else.
            is_positional = bool(re.search(r"-of-type| \+ |following::", selector))
            if (
                kept[is_positional] >= count // (1 + is_positional)
                or tries[is_positional] > _TRIES_PER_PLACE
            ):
                continue
            tries[is_positional] += 1
            is_named = cost < 1 and (
                is_xpath(selector) or "itemprop" in selector or name.lower() in selector.lower()
            )
            found = [
                Candidate(
                    place, selector, regex, cost + cut_cost + 0.2 * bool(place.part), is_named
                )
                for cut_cost, regex in cuts
            ]
            found = [each for each in found if self._reads_example(each, every)]
            kept[is_positional] += bool(found)
            yield from found if kept[is_positional] <= 3 else found[:2]

    def _reads_example(self, candidate: Candidate, every: Sequence[str] = ()) -> bool:
        place = candidate.place
        if place.node not in self._select(self._home, candidate.selector):
            return False
        found = self._values(candidate, self._home, limit=0 if every else 8)
        if every:
            nodes = {value: node for node, value in reversed(found)} | {place.value: place.node}
            if not set(every) <= nodes.keys():
                return False
            # The list is the innermost element around all of its examples.
            shared = set.intersection(*(set(lineage(nodes[value])) for value in every))
            whole = next((each for each in lineage(place.node) if each in shared), None)
            candidate.cost += 20 * any(whole not in lineage(node) for node, _ in found)
            return True
        candidate.rivals = [node for node, value in found if value != place.value][:4]
        return found[:1] == [(place.node, place.value)]

    def _select(self, scope: Node, selector: str) -> list[Node]:
        if (scope, selector) not in self._matches:
            try:
                self._matches[scope, selector] = scope.select(selector)[:_MATCHES_READ]
            except SpecError:  # Pages hold names that no selector can spell.
                self._matches[scope, selector] = []
        return self._matches[scope, selector]

    def _values(self, candidate: Candidate, scope: Node, limit: int = 0) -> list[tuple[Node, str]]:
        part, found = candidate.place.part, []
        for node in self._select(scope, candidate.selector):
            found += self._cut(node, part, candidate.regex)
            # Without a regex a spec takes the first match, even an empty one.
            if (not found and not part and not candidate.regex) or 0 < limit <= len(found):
                break
        return found

    def _cut(self, node: Node, part: str | None, regex: str | None) -> list[tuple[Node, str]]:
        if (found := self._cuts.get(key := (node, part, regex))) is None:
            texts = node.getall(f"./{part}") if part else [self._looks.text(node)]
            values = (patterns.cut(regex, text) for text in texts)
            found = self._cuts[key] = [(node, value) for value in values if value]
        return found

    def _rank(self, candidates: list[Candidate], count: int) -> list[Candidate]:
        scopes = self._others[:count]
        witnesses: list[dict[str, set[Node]]] = [defaultdict(set) for _ in scopes]
        for number, scope in enumerate(scopes):
            self._visit(scope.node)
            for candidate in candidates:
                if len(candidate.readings) == number:
                    candidate.readings.append(self._read(candidate, scope.node))
                if (reading := candidate.readings[number]) and reading.quality > _CONVINCING:
                    witnesses[number][reading.value].add(reading.node)
        for candidate in candidates:
            candidate.score = _score(candidate, scopes, witnesses)
        return sorted(candidates, key=lambda each: (-each.score, len(each.selector)))

    def _read(self, candidate: Candidate, scope: Node) -> Reading | None:
        if not (found := self._values(candidate, scope, limit=2)):
            return None
        node, value = found[0]
        is_ambiguous = any(other != value for _, other in found)
        return Reading(node, value, self._quality(candidate, node, value), is_ambiguous)

    def _quality(self, candidate: Candidate, node: Node, value: str) -> float:
        looks, place = self._looks, candidate.place
        stated = self._stated.get(node.path)
        if stated == essence(value):
            return 1.0
        similarity = looks.similarity(node, place.node)
        if any(looks.similarity(node, rival) > similarity + 0.05 for rival in candidate.rivals):
            return -1.0
        is_price = is_amount(place.value) and place.is_visible
        if is_price and looks.is_struck(node, value) != looks.is_struck(place.node, place.value):
            return -1.0
        label = self._telling_label(place)
        if label and not looks.has_label(node, value, label):
            return -1.0
        quality = max(-1.0, min(1.0, (similarity - 0.5) / 0.3))
        if stated:  # It may be the one that is out of date, so it does not rule a value out.
            quality = min(quality, 0.5)
        # A pattern that lets a separator through has run on into the next fact.
        marks = (mark for mark in "|:" if mark in place.text and mark not in place.value)
        if candidate.regex and any(f"{mark} " in value for mark in marks):
            quality = min(quality, 0.5)
        return quality if has_shape_of(value, place.value) else min(quality, -0.3)

    def _telling_label(self, place: Place) -> str | None:
        """The place's label, if only that tells it from others, as in a table of facts."""
        if place not in self._labels:
            label = self._looks.label(place.node, place.value) if place.is_visible else None
            scopes = [self._home, *(each.node for each in self._others[:_LABEL_SCOPES])]
            # A label is the template's text. What comes before a value may be this page's own.
            is_telling = (
                label
                and (len(scopes) == 1 or any(label in self._looks.text(s) for s in scopes[1:]))
                and any(self._has_twins(scope, place, label) for scope in scopes)
            )
            self._labels[place] = label if is_telling else None
        return self._labels[place]

    def _has_twins(self, scope: Node, place: Place, label: str) -> bool:
        """Whether `scope` has several elements like the place's, with other labels."""
        looks, found = self._looks, self._select(scope, _like(place.node))
        twins = [each for each in found if looks.similarity(each, place.node) > 0.8]
        if looks.text(place.node).count(":") > 1:  # Its twins are the other facts in its text.
            return True
        if label.endswith((":", "：")) or place.text != place.value or place.part:
            return len(twins) > 1
        return len({looks.label(each, looks.text(each)) for each in twins} - {None}) > 1

    def _repairs(self, candidate: Candidate) -> Iterator[Candidate]:
        """The candidate with what it wrongly finds first, such as an old price, ruled out."""
        if is_xpath(candidate.selector):
            return
        known = self._looks.context(candidate.place.node)
        marks: dict[str, float] = defaultdict(float)
        for reading in candidate.readings:
            if reading and reading.quality < _CONVINCING:
                own = traits(reading.node)
                for trait, weight in self._looks.context(reading.node).items():
                    if trait not in known:
                        marks[trait if trait in own else f"{trait} *"] += weight
        likeliest = sorted(marks, key=lambda mark: (-marks[mark], mark))[:4]
        for mark in [*likeliest, ", ".join(likeliest[:2])] if marks else ():
            selector = f"{candidate.selector}:not({mark})"
            repaired = replace(candidate, selector=selector, cost=candidate.cost + 0.5, readings=[])
            if self._reads_example(repaired):
                yield repaired

    def _fallback(self, best: Candidate, others: list[Candidate]) -> list[Candidate]:
        """A candidate that agrees with the best one, and reads pages where that has nothing."""
        for other in others:
            pairs = [pair for pair in zip(best.readings, other.readings, strict=True) if pair[1]]
            gained = [new.quality for old, new in pairs if new and not old]
            agreed = [old.value == new.value for old, new in pairs if old and new]
            # An index page that lacks the field is no reason to look further.
            is_needed = any(
                new and not old and scope.weight > 0.5
                for old, new, scope in zip(best.readings, other.readings, self._others, strict=True)
            )
            if (
                is_needed
                and min(gained) > _CONVINCING
                and other.place.trust > 0.8
                and len(agreed) > 1
            ):
                values = {new.value for _, new in pairs if new}
                if all(agreed) and len(values) > 1:
                    return [other]
        return []


def _score(
    candidate: Candidate, scopes: Sequence[Scope], witnesses: list[dict[str, set[Node]]]
) -> float:
    # The example itself counts as one scope, so that a sample of none still ranks by trust.
    earned, values = 1.0, []
    for scope, reading, seen in zip(scopes, candidate.readings, witnesses, strict=False):
        if reading is None:
            continue
        quality = reading.quality
        if quality > -1 and seen.get(reading.value, set()) - {reading.node}:
            quality = max(quality, _CONVINCING) + 0.03
        earned += scope.weight * (quality - 0.03 * reading.is_ambiguous)
        values.append(reading.value)
    share = earned / (1 + sum(scope.weight for scope in scopes))
    # A menu that happens to hold the value holds it on every page. A value under its own name or
    # label may well be the same on all.
    if values and not candidate.is_named and values.count(candidate.place.value) == len(values):
        share = min(share, share * max(0.3, 0.7 ** len(values)))
    return share * candidate.place.trust - _COST_WEIGHT * candidate.cost


def _like(node: Node) -> str:
    """A selector for elements of the same kind, under parents of the same kind."""
    own = "".join(traits(node))
    return f"{tag_of(node.parent)} > {own}" if node.parent and node.parent.tag else own


def _cheapest(found: list[Hook]) -> list[Hook]:
    return list({hook.selector: hook for hook in sorted(found, reverse=True)}.values())
