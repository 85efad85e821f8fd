"""How alike two pages are, and two elements."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from pipeline.evidence.repeats import overlap
from pipeline.extraction.node import Node
from pipeline.page import Page
from pipeline.suggest.kinds import tags_and_classes
from pipeline.suggest.propose.css_steps import traits

# A page's weight falls from 1 to 0 as its share of the example's tags and classes falls from the
# first of these to the second.
_SAME_TEMPLATE, _OTHER_TEMPLATE = 0.7, 0.35


class Scope(NamedTuple):
    """A page or a row to try candidates on."""

    node: Node
    weight: float
    """From 0 to 1: how much its page is like the example's."""


def weighted(example: Page, others: Sequence[Page]) -> list[Scope]:
    """The other pages, those of the example's template first."""
    own, scopes = tags_and_classes(example.body), []
    for page in others:
        shared = overlap(own, tags_and_classes(page.body))
        weight = (shared - _OTHER_TEMPLATE) / (_SAME_TEMPLATE - _OTHER_TEMPLATE)
        scopes.append(Scope(Node(page), min(max(weight, 0.15), 1.0) ** 2))
    return sorted(scopes, key=lambda scope: -scope.weight)


class Similarity:
    """Compares elements by their traits, and those of the elements around them."""

    def __init__(self) -> None:
        self._surroundings: dict[Node, dict[str, float]] = {}
        self.of = cache(self._compare)
        """From 0 to 1: whether two elements stand in the same part of their templates."""

    def surroundings(self, node: Node) -> dict[str, float]:
        """The traits of the element and of those around it, which weigh less the farther out."""
        unknown = []
        current: Node | None = node
        while current is not None and current not in self._surroundings:
            unknown.append(current)
            current = current.parent
        outer = {} if current is None else self._surroundings[current]
        for each in reversed(unknown):
            outer = {trait: max(0.7 * weight, 0.1) for trait, weight in outer.items()}
            # The classes of <body> describe the page, not the way to the element.
            if each.tag not in (None, "html", "body"):
                own = traits(each)
                outer |= dict.fromkeys(own, min(1.0, 3 / len(own)))
            self._surroundings[each] = outer
        return self._surroundings[node]

    def _compare(self, one: Node, other: Node) -> float:
        first, second = self.surroundings(one), self.surroundings(other)
        # One extra wrapper element shifts every weight, though the place is much the same.
        shared = sum(first[trait] + second[trait] for trait in first.keys() & second.keys())
        return shared / (sum(first.values()) + sum(second.values()) or 1)
