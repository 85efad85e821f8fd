"""Repeated items: like elements side by side, such as the cards of a listing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Set
from functools import lru_cache
from itertools import islice

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.text import UNSEEN

ALIKE = 0.55
"""Two items of one list have at least this `likeness`."""
MAX_PEERS = 200
_MAX_INSIDE = 300
_MAX_GRID_COLUMNS = 6
# Among siblings of one tag, this many unlike ones may come before a list's first item.
_MAX_TRIES = 6
_NO_ITEMS = UNSEEN | {"br", "hr", "svg", "select", "head", "meta", "link", "input"}
_TAG, _NAMES = re.compile(r"<\w+"), re.compile(r' (?:class|id|itemprop)="([^"]*)')


class Repeats:
    """Finds an element's like. It remembers what it has seen, so make one for each task."""

    def __init__(self, engine: Engine, max_inside: int = _MAX_INSIDE) -> None:
        self._engine, self._max_inside = engine, max_inside
        self._outlines: dict[Hashable, set[str]] = {}
        self._children: dict[Hashable, list[RawNode]] = {}

    def peers(self, node: RawNode, among: Container[Hashable] | None = None) -> list[RawNode]:
        """The element and its like among its siblings, and its cousins in a grid cut into rows.

        `among` has the identities of the only elements that are wanted, which saves time.
        """
        if (row := node.parent) is None or row.parent is None or node.tag in ("head", "body"):
            return []
        near = self._elements(row)
        if len(near) <= _MAX_GRID_COLUMNS and row.tag != "html":
            kind = self.kind(row)
            rows = (each for each in self._elements(row.parent) if self.kind(each) == kind)
            near = [each for one in islice(rows, MAX_PEERS) for each in self._elements(one)] or near
        wanted = (each for each in near if among is None or self._engine.identity(each) in among)
        same = islice((each for each in wanted if each.tag == node.tag), MAX_PEERS)
        return [each for each in same if self.likeness(each, node) >= ALIKE]

    def lists(
        self, root: RawNode, among: Container[Hashable] | None = None
    ) -> Iterator[list[RawNode]]:
        """Each group of two or more like elements inside `root`, the outer ones first.

        Only the elements whose identities are `among` are searched, and start a group.
        """
        identity, pending, taken = self._engine.identity, [root], set[Hashable]()
        while pending:
            siblings = [each for each in self._elements(pending.pop()) if each.tag not in _NO_ITEMS]
            children = [each for each in siblings if among is None or identity(each) in among]
            tries = Counter[str]()
            for child in children if len(siblings) > 1 else ():
                if identity(child) not in taken and tries[child.tag] < _MAX_TRIES:
                    tries[child.tag] += 1
                    group = [each for each in self.peers(child) if identity(each) not in taken]
                    if len(group) > 1:
                        taken.update(map(identity, group))
                        yield group
            pending += reversed(children)

    def main_list(
        self, root: RawNode, among: Container[Hashable], weight: Callable[[RawNode], float]
    ) -> list[RawNode]:
        """The one of `lists` with the most weight, with its like in the page's other sections."""
        identity, likeness = self._engine.identity, self.likeness
        ranked = (sorted(group, key=weight) for group in self.lists(root, among))
        # A group's heaviest member is not counted, since it may be a wrapper around the list.
        group = max([[], *ranked], key=lambda each: sum(map(weight, each[:-1])))
        if not group:
            return []
        known, model = set(map(identity, group)), group[len(group) // 2]

        def belongs(node: RawNode) -> bool:
            if identity(node) in known:
                return weight(node) > 0 or likeness(node, model) > (1 + ALIKE) / 2
            if identity(node.parent) == identity(model.parent):
                is_alike = likeness(node, model) > ALIKE / 2
            else:
                is_alike = self.kind(node.parent) == self.kind(model.parent)
                is_alike = is_alike and likeness(node, model) > ALIKE
            return is_alike and weight(node) > weight(model) / 2

        same = (e for e in self._engine.all_finder("*", True)(root) if e.tag == model.tag)
        found = list(filter(belongs, same))
        holders = {identity(above) for node in found for above in _lineage(node)[1:]}
        return [node for node in found if identity(node) not in holders]

    def namesakes(self, nodes: Iterable[RawNode]) -> list[list[RawNode]]:
        """The groups that share a tag and a class. One without a class goes by its parent's."""
        groups = defaultdict(list)
        for node in nodes:
            classes = _lasting(self._engine.attribute(node, "class"))
            for name in dict.fromkeys([*classes, (*classes, *self.kind(node.parent))]):
                groups[node.tag, name].append(node)
        return [group for group in groups.values() if len(group) > 1]

    def spread(self, nodes: list[RawNode]) -> list[RawNode]:
        """For each element, the outermost one around it that holds none of the others."""
        identity, lines = self._engine.identity, list(map(_lineage, nodes))
        held = Counter(identity(each) for line in lines for each in line)
        found = [next(each for each in line[::-1] if held[identity(each)] == 1) for line in lines]
        # A post may hold its replies, though the last post has none.
        for at, node in enumerate(found):
            if self.kind(node) != self.kind(found[-1]) == self.kind(node.parent):
                found[at] = node.parent if held.pop(identity(node.parent), 0) else node
        return found

    def whole_item(self, node: RawNode) -> RawNode:
        """All of the item: the outermost repeated element that holds no second one."""
        identity = self._engine.identity
        while (outer := node.parent) is not None and len(self.peers(outer)) > 1:
            if sum(identity(peer.parent) == identity(outer) for peer in self.peers(node)) > 1:
                break
            node = outer
        return node

    def likeness(self, one: RawNode, other: RawNode) -> float:
        """From 0 to 1: how much of their tags and classes the two elements' contents share."""
        return overlap(self._outline(one), self._outline(other))

    def kind(self, node: RawNode) -> list[str]:
        """The element's tag and first class. Further classes often tell only its state."""
        return [node.tag, *_lasting(self._engine.attribute(node, "class"))[:1]]

    def _outline(self, node: RawNode) -> set[str]:
        """The names found in an element. One too large to be an item has none."""
        if (key := self._engine.identity(node)) not in self._outlines:
            # Two rows of a table differ in their cells, whatever their own names are.
            start, _, inside = self._engine.html(node).partition(">")
            markup = inside if _TAG.search(inside) else start
            tags = _TAG.findall(markup)
            self._outlines[key] = set()
            if len(tags) < self._max_inside:
                self._outlines[key].update(tags, *map(_lasting, set(_NAMES.findall(markup))))
        return self._outlines[key]

    def _elements(self, node: RawNode) -> list[RawNode]:
        if (key := self._engine.identity(node)) not in self._children:
            self._children[key] = self._engine.elements(node)
        return self._children[key]


@lru_cache(maxsize=4096)
def _lasting(names: str | None) -> list[str]:
    """The names that have no number. One such as `post-123` may be an item's own."""
    return re.findall(r"(?<!\S)[^\s\d]+(?!\S)", names or "")


def _lineage(node: RawNode) -> list[RawNode]:
    found = [node]
    while (node := node.parent) is not None and node.tag not in ("body", "html"):
        found.append(node)
    return found


def overlap(one: Set[object], other: Set[object]) -> float:
    """From 0, nothing shared, to 1, equal."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)
