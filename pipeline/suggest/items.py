"""Noticing that the examples come from one of many like items, as on a listing."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pipeline.errors import SpecError
from pipeline.extraction.node import Node
from pipeline.suggest.hooks import elements, hooks, lineage, tag_of, traits
from pipeline.suggest.labels import label_of
from pipeline.suggest.likeness import Looks, has_shape_of
from pipeline.suggest.places import Place
from pipeline.suggest.ranking import Scope
from pipeline.suggest.selectors import by_name

_LEVELS = 8
_PLACES = 30
_MAX_INSIDE = 300
_MAX_PEERS = 200
_OTHER_PAGES = 4
_ALIKE = 0.55


class Item(NamedTuple):
    """The repeated element that holds the examples."""

    node: Node
    places: dict[str, list[Place]]
    """Of the fields that it holds."""


class Items:
    """Finds the repeated item on `page`, and a selector for all of its kind."""

    def __init__(self, page: Node, visit: Callable[[Node], None]) -> None:
        self._page, self._visit = page, visit
        self._looks = Looks()
        self._outlines: dict[Node, set[str]] = {}

    def find(self, places: Mapping[str, Sequence[Place]], insist: bool) -> Item | None:
        """The innermost repeated element that holds the most fields.

        Unless told to `insist`, it is None where one row a page is the likelier reading.
        """
        held: dict[Node, dict[str, list[Place]]] = {}
        for name, found in places.items():
            for place in found[:_PLACES]:
                if place.trust == found[0].trust:
                    for node in lineage(place.node)[:_LEVELS]:
                        held.setdefault(node, {}).setdefault(name, []).append(place)
        items = sorted((Item(*pair) for pair in held.items()), key=lambda item: -len(item.places))
        for item in items:
            self._visit(self._page)
            if len(item.places) < min(len(places), 2 if len(places) > 2 else 1):
                break
            peers = [peer for peer in self._peers(item.node) if self._fills(peer, item)]
            is_record = self._is_compound(item) or (insist and len(item.places) > 1)
            if len(peers) > 1 and is_record and (insist or self._is_listing(item, peers, places)):
                return item
        if insist:
            return next((item for item in items if len(self._peers(item.node)) > 1), None)
        return None

    def selector(self, item: Item, others: Sequence[Scope]) -> str:
        """The selector that finds the most of the item's kind, and the least else."""
        pages = [self._page, *(scope.node for scope in others[:_OTHER_PAGES] if scope.weight > 0.5)]
        found = sorted(set(by_name(item.node, self._page)))[:60]
        inner = next(iter(item.places.values()))[0].node
        if inner != item.node:
            has = hooks(inner)[0].selector
            found += [
                type(hook)(hook.cost + 1, f"{hook.selector}:has({has})") for hook in found[:20]
            ]
        kinds: dict[Node, bool] = {}
        gains = dict.fromkeys(found, 0.0)
        for page in pages:
            self._visit(page)
            for hook in found:
                for node in _matches(page, hook.selector):
                    if node not in kinds:
                        kinds[node] = self._is_kin(node, item.node)
                    gains[hook] += 1 if kinds[node] else -1
        reaching = [h for h in found if item.node in _matches(self._page, h.selector, None)]
        most = max(1.0, *gains.values())
        return max(reaching, key=lambda hook: gains[hook] / most - 0.005 * hook.cost).selector

    def _peers(self, node: Node) -> list[Node]:
        """The node's like among its siblings, and among its cousins for a grid cut into rows."""
        if node.parent is None or node.tag in ("html", "head", "body") or not self._outline(node):
            return []
        near = elements(node.parent)
        if len(near) <= 6:
            kind = traits(node.parent)
            uncles = [each for each in elements(node.parent.parent) if traits(each) == kind]
            near = [cousin for uncle in uncles[:_MAX_PEERS] for cousin in elements(uncle)] or near
        alike = [each for each in near if each.tag == node.tag][:_MAX_PEERS]
        return [each for each in alike if self._overlap(each, node) >= _ALIKE]

    def _fills(self, peer: Node, item: Item) -> bool:
        """Whether the peer has other values of the same sort, for most of the item's fields."""
        filled, is_copy = 0, True
        for place, *_ in item.places.values():
            path = "".join(f"/{tag_of(each)}" for each in lineage(place.node, item.node)[::-1])
            texts = peer.getall(f".{path}/{place.part}" if place.part else f".{path}")
            filled += any(has_shape_of(text, place.text) for text in texts)
            is_copy &= place.text in texts or not texts
        # A bar of links that stands above and below the text is a copy, not a second item.
        return peer == item.node or (filled > 0.6 * len(item.places) and not is_copy)

    def _is_listing(
        self, item: Item, peers: list[Node], places: Mapping[str, Sequence[Place]]
    ) -> bool:
        # A product's name or price may recur among the related products of its own page.
        kin = {*peers, item.node}
        elsewhere = [
            [p for p in places[name] if p.trust == 1 and kin.isdisjoint(lineage(p.node))]
            for name in item.places
        ]
        if any(_is_headline(place) for found in elsewhere for place in found):
            return False
        if all(any(map(self._stands_alone, found[:_PLACES])) for found in elsewhere):
            return False
        if len(item.places) == 1 and any(
            _is_headline(found[0]) for name, found in places.items() if name not in item.places
        ):
            return False
        if all(elsewhere) and len(item.places) < len(places):
            return False
        labels = [label_of(found[0].node, item.node) for found in item.places.values()]
        explicit = [label.text for label in labels if label and label.is_explicit]
        # In a table of facts each row has another label; on a listing all items have the same.
        is_facts = len(explicit) == len(labels) and not all(
            sum(text in peer.text for peer in peers[:10]) > 1 for text in explicit
        )
        return not is_facts and len(peers) >= (2 if len(item.places) > 1 else 3)

    def _stands_alone(self, place: Place) -> bool:
        """Whether nothing near the place repeats, as it would in a list of best sellers."""
        return all(len(self._peers(node)) < 3 for node in lineage(place.node)[1:4])

    def _is_compound(self, item: Item) -> bool:
        """Whether the item is a record, and not one word of a menu or one paragraph of a text."""
        if len({found[0][:2] for found in item.places.values()}) > 1:
            return True
        place = next(iter(item.places.values()))[0]
        is_prose = any(
            isinstance(child, str) and len(child.split()) > 3 for child in item.node.children
        )
        rest = item.node.text.replace(place.text, "", 1)
        return place.node != item.node and not is_prose and 1 < len(rest.strip()) < 600

    def _is_kin(self, node: Node, item: Node) -> bool:
        if node.tag != item.tag or not node.parent or not item.parent:
            return False
        is_beside = (
            self._looks.similarity(node.parent, item.parent) > 0.75 or node.parent.tag == "body"
        )
        return is_beside and self._overlap(node, item) >= _ALIKE - 0.1

    def _overlap(self, one: Node, other: Node) -> float:
        first, second = self._outline(one), self._outline(other)
        return 2 * len(first & second) / (len(first) + len(second) or 1)

    def _outline(self, node: Node) -> set[str]:
        """The traits found in an element. One too large to be an item has none."""
        if node not in self._outlines:
            is_small = node.get("count(.//*)") < _MAX_INSIDE
            inside = node.select("*") if is_small else []
            # Two rows of a table differ in their cells, whatever their own traits are.
            self._outlines[node] = {t for each in inside or [node] * is_small for t in traits(each)}
        return self._outlines[node]


def _is_headline(place: Place) -> bool:
    return place.text == place.value and any(each.tag == "h1" for each in lineage(place.node))


def _matches(page: Node, selector: str, limit: int | None = _MAX_PEERS) -> list[Node]:
    try:
        return page.select(selector)[:limit]
    except SpecError:  # Pages hold names that no selector can spell.
        return []
