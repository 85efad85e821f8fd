"""Selectors and regexes put together, and kept if they read the example."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import cssselect

from pipeline.evidence.elements import common_ancestor, lineage, matches
from pipeline.evidence.shapes import is_amount
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.syntax import is_xpath
from pipeline.suggest.occurrences import OWN_TEXT, Occurrence, texts_of
from pipeline.suggest.propose.costs import Proposal
from pipeline.suggest.propose.regexes import cut, regexes
from pipeline.suggest.propose.selectors import selectors

_MAX_MATCHES = 40
_MAX_TRIES = 120
_POSITIONAL = re.compile(r"-of-type| \+ ")
# A list that also matches outside its examples' element is a last resort.
_STRAY_COST = 20


@dataclass(eq=False)
class Candidate:
    """One way to read a field."""

    occurrence: Occurrence
    selector: str
    regex: str | None
    cost: float
    is_named: bool
    """Whether it goes by a label, by microdata or by the field's own name."""
    is_in_row: bool
    rivals: list[Node] = field(default_factory=list)
    """What else it matches beside the example, and so is known to be wrong."""

    def entry(self) -> dict[str, Any]:
        """The candidate as a field of a spec."""
        part, selector = self.occurrence.part, self.selector
        if (part or "").startswith(f"{OWN_TEXT}[") and not is_xpath(selector):
            selector = as_xpath(selector, is_in_row=self.is_in_row)
        if is_xpath(selector):
            entry = {"xpath": f"{selector}/{part}" if part else selector}
        else:
            ending = "::text" if part == OWN_TEXT else f"::attr({part[1:]})" if part else ""
            entry = {"css": selector + ending}
        return entry | ({"regex": self.regex} if self.regex else {})


class Candidates:
    """Makes candidates for values in `example`, a page or a row, and reads with them."""

    def __init__(self, example: Node) -> None:
        self._example = example
        # Many candidates share a selector, or arrive at the same element.
        self._matches = cache(lambda scope, selector: matches(scope, selector)[:_MAX_MATCHES])
        self._texts = cache(texts_of)
        self._cut = cache(cut)

    def for_occurrence(
        self, name: str, occurrence: Occurrence, listed: Sequence[str], count: int
    ) -> Iterator[Candidate]:
        """Working candidates from the `count` cheapest selectors, and half as many by position.

        With `listed`, the field is a list that must hold all of those values.
        """
        cuts = _cuts(occurrence, is_list=bool(listed))
        is_in_row = bool(self._example.tag)
        kept, tried = Counter[bool](), Counter[bool]()
        for cost, selector in selectors(occurrence, self._example, name, bool(listed)):
            # Positions come last, and must not be crowded out: a page may offer nothing else.
            by_position = bool(_POSITIONAL.search(selector))
            wanted = count // 2 if by_position else count
            if kept[by_position] >= wanted or tried[by_position] > _MAX_TRIES:
                continue
            tried[by_position] += 1
            is_named = cost < 1 and (
                is_xpath(selector) or "itemprop" in selector or name.lower() in selector.lower()
            )
            cost += _part_cost(occurrence.part)
            found = [
                Candidate(occurrence, selector, regex or None, cost + cut_cost, is_named, is_in_row)
                for cut_cost, regex in cuts
            ]
            found = [each for each in found if self.admit(each, listed)]
            kept[by_position] += bool(found)
            yield from found if kept[by_position] <= 3 else found[:2]

    def admit(self, candidate: Candidate, listed: Sequence[str] = ()) -> bool:
        """Whether the candidate reads the example. It notes what else that finds."""
        wanted = candidate.occurrence
        if wanted.node not in self._matches(self._example, candidate.selector):
            return False
        found = self.read(candidate, self._example, limit=None if listed else 8)
        if not listed:
            candidate.rivals = [node for node, value in found if value != wanted.value][:4]
            return found[:1] == [(wanted.node, wanted.value)]
        nodes = {value: node for node, value in reversed(found)} | {wanted.value: wanted.node}
        if not set(listed) <= nodes.keys():
            return False
        # The list is the innermost element around all of its examples.
        whole = common_ancestor(wanted.node, (nodes[value] for value in listed))
        is_first = found[0][1] != wanted.value or found[0][0] == wanted.node
        if not is_first or any(whole not in lineage(node) for node, _ in found):
            candidate.cost += _STRAY_COST
        # The examples may be a part of their list, but the fewer others, the likelier it is meant.
        candidate.cost += min(len(nodes) - len(listed), _STRAY_COST)
        return True

    def read(self, candidate: Candidate, scope: Node, limit: int | None) -> list[tuple[Node, str]]:
        """The elements and values that the candidate gives in `scope`, as it would in a spec."""
        part, regex = candidate.occurrence.part, candidate.regex
        found: list[tuple[Node, str]] = []
        for node in self._matches(scope, candidate.selector):
            found += [
                (node, v) for text in self._texts(node, part) if (v := self._cut(regex, text))
            ]
            # Without a regex a spec takes the first match, even an empty one.
            if (not found and not part and not regex) or (limit and len(found) >= limit):
                break
        return found


def as_xpath(css: str, is_in_row: bool) -> str:
    """The same selector in XPath."""
    xpath = cssselect.HTMLTranslator().css_to_xpath(css, ".//" if is_in_row else "//")
    return re.sub(r"@class and contains\(.*?' ([\w-]+) '\)", r'has-class("\1")', xpath)


def _cuts(occurrence: Occurrence, is_list: bool) -> list[Proposal]:
    """The regexes to try. The empty one stands for none."""
    text, value = occurrence.text, occurrence.value
    if text != value:
        return regexes(text, value)
    # An amount is alone here, but may stand beside an old price on another page.
    spare = regexes(text, value) if is_amount(value) and not is_list else []
    return [Proposal(0.0, ""), *(Proposal(cost + 1, regex) for cost, regex in spare)]


def _part_cost(part: str | None) -> float:
    """Where a text node ends depends on the markup inside the element, which varies."""
    return 1.2 + part.count("[") if part and part.startswith(OWN_TEXT) else 0.2 * bool(part)
