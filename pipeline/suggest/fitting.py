"""The selector that gives a column's values. It is how every column becomes a field."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import cssselect

from pipeline.evidence.elements import matches
from pipeline.evidence.shapes import is_amount
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.syntax import is_xpath
from pipeline.suggest.css_steps import POSITION_COST, Proposal
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import OWN_TEXT, Occurrence
from pipeline.suggest.regexes import cut, regexes
from pipeline.suggest.selectors import selectors
from pipeline.suggest.trial import Entry

Known = Mapping[Node, list[str]]
"""The values in each page or item. An empty list says that it has none."""
_EXAMPLES, _OCCURRENCES, _SELECTORS, _MAX_MATCHES = 3, 5, 10, 60
# What a unit of a selector's cost is worth, as a share of the values read right.
_COST_WEIGHT = 0.02


class Candidate(NamedTuple):
    """One way to read a field."""

    occurrence: Occurrence
    selector: str
    regex: str | None
    cost: float
    is_in_row: bool

    def entry(self) -> Entry:
        """The candidate as a field of a spec."""
        part = self.occurrence.part or ""
        if is_xpath(self.selector) or "[" in part:
            entry = {"xpath": self.xpath() + f"/{part}" * bool(part)}
        else:
            ending = "::text" if part == OWN_TEXT else f"::attr({part[1:]})" if part else ""
            entry = {"css": self.selector + ending}
        return entry | ({"regex": self.regex} if self.regex else {})

    def xpath(self) -> str:
        """The selector in XPath."""
        if is_xpath(self.selector) or self.selector == ":scope":
            return self.selector.replace(":scope", ".")
        start = "" if self.selector.startswith(":scope") else ".//" if self.is_in_row else "//"
        xpath = cssselect.HTMLTranslator().css_to_xpath(self.selector, start)
        xpath = re.sub(r"^\*\[(1|position\(\) = 1)\]", ".", xpath)
        return re.sub(r"@class and contains\(.*?' ([\w-]+) '\)", r'has-class("\1")', xpath)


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
    given: Node | None = None,
) -> Fit | None:
    """The most lasting selector that gives the `known` values, with a fallback for other layouts.

    `locate` says where a scope's first value stands. The `given` scope has the user's example.
    """
    filled = sorted(filter(known.get, known), key=lambda scope: -min(len(known[scope]), 3))
    reader, best = _Reader(known, is_list, given), None
    merit, tried = -1.0 if given else 0.0, list[Node]()
    for _ in range(_EXAMPLES):
        missed = (one for one in filled if not best or best.read[one] != known[one])
        first = given if not tried and not is_list else None
        if not (example := first or next((one for one in missed if one not in tried), None)):
            break
        tried.append(example)
        earlier: list[Candidate] = best.candidates if best else []
        visit(example.page)
        for occurrence in locate(example)[:_OCCURRENCES]:
            for new in reader.candidates(name, occurrence, example):
                if 1.04 - _COST_WEIGHT * new.cost < merit:
                    break
                # A fallback by position would read other values on other layouts.
                is_fallback = earlier and new.cost < POSITION_COST
                for chain in ([new], [*earlier, new], [new, *earlier])[: 3 if is_fallback else 1]:
                    cost = new.cost + 0.5 * is_xpath(new.selector) + 2 * (len(chain) - 1)
                    if found := reader.attempt(chain, merit + _COST_WEIGHT * cost):
                        best, merit = found, found.share - _COST_WEIGHT * cost
    return best


class _Reader:
    def __init__(self, known: Known, is_list: bool, given: Node | None) -> None:
        self._known, self._is_list, self._given = known, is_list, given
        # Many candidates share a selector, or arrive at the same element.
        self._matches = cache(lambda scope, selector: matches(scope, selector)[:_MAX_MATCHES])
        self._texts = cache(lambda node, part: node.getall(f"./{part}") if part else [node.text])

    def candidates(self, name: str, at: Occurrence, scope: Node) -> Iterator[Candidate]:
        """Those that read the occurrence, from the cheapest selector on."""
        cuts = [Proposal(0.0, "")] * (at.text == at.value)
        # An amount is alone here, but may stand beside an old price on another page.
        if not cuts or (is_amount(at.value) and not self._is_list):
            cuts += [Proposal(c + len(cuts), regex) for c, regex in regexes(at.text, at.value)]
        # Where a text node ends depends on the markup inside the element, which varies.
        part, kept = at.part or "", Counter[bool]()
        extra = 1.2 + part.count("[") if part.startswith(OWN_TEXT) else 0.2 * bool(part)
        for cost, selector in selectors(at, scope, name, self._is_list):
            # Positions come last, and must not be crowded out: a page may offer nothing else.
            by_position = bool(re.search(r"-of-type| \+ ", selector))
            if kept[by_position] < _SELECTORS and at.node in self._matches(scope, selector):
                plain = Candidate(at, selector, None, cost + extra, bool(scope.tag))
                own = (plain._replace(regex=r or None, cost=plain.cost + c) for c, r in cuts)
                working = [each for each in own if at.value in self._read(each, scope)]
                kept[by_position] += bool(working)
                yield from working

    def attempt(self, chain: list[Candidate], bar: float) -> Fit | None:
        """The candidates in turn, unless their share falls to `bar`."""
        share, each, read = 1.0, 1 / sum(map(bool, self._known.values())), {}
        for scope, wanted in self._known.items():
            if share <= bar:
                return None
            values = read[scope] = next(filter(None, (self._read(c, scope) for c in chain)), [])
            if scope == self._given and not set(wanted) <= set(values):
                return None
            # A dash that stands for a missing value is no wrong one.
            if values != wanted and (wanted or re.search(r"\w", "".join(values))):
                # A wrong value is worse than none, and one where none is known may yet be right.
                is_near = values and wanted and (wanted[0] in values[0] or values[0] in wanted)
                wrong = 0.6 if is_near or not wanted else 1.5 if values else 1
                share -= each * (0.2 if values[:1] == wanted[:1] else wrong)
        # Words that only one page has are that page's own text, and no other layout's label.
        for one in (c for c in chain if chain[1:] and (c.regex or is_xpath(c.selector))):
            share *= sum(bool(self._read(one, scope)) for scope in self._known) > 1
        return Fit(chain, read, share) if share > bar else None

    def _read(self, candidate: Candidate, scope: Node) -> list[str]:
        """What the candidate gives in `scope`, as it would in a spec."""
        part, regex, found = candidate.occurrence.part, candidate.regex, list[str]()
        for node in self._matches(scope, candidate.selector):
            texts = [cut(regex, text) or "" for text in self._texts(node, part)]
            # An empty element is a null in a list.
            found += texts if self._is_list and not (part or regex) else filter(None, texts)
            # Without a regex a spec takes the first match, even an empty one.
            if not self._is_list and (found or not (part or regex)):
                return found[:1]
        return found if any(found) else []
