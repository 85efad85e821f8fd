"""Noticing that the examples come from one of many like items, as on a listing."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

from pipeline.evidence.elements import (
    child_elements,
    closest,
    enclosing_items,
    lineage,
    matches,
    path_from,
    tag_of,
)
from pipeline.evidence.labels import label_of
from pipeline.evidence.repeats import ALIKE, MAX_PEERS, Repeats
from pipeline.evidence.shapes import has_shape_of
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.suggest.align.columns import MAX_INSIDE
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import Occurrence
from pipeline.suggest.propose.costs import Proposal
from pipeline.suggest.propose.css_steps import css_steps, with_id_costs
from pipeline.suggest.propose.selectors import by_name
from pipeline.suggest.rank.similarity import Scope, Similarity

_LEVELS = 8
_MAX_OCCURRENCES = 30
_OTHER_PAGES = 4


class Item(NamedTuple):
    """The repeated element that holds the examples."""

    node: Node
    fields: dict[str, list[Occurrence]]
    """The fields that it holds, and where."""

    @property
    def first(self) -> Occurrence:
        """The likeliest place of its first field."""
        return next(iter(self.fields.values()))[0]


class RepeatedItems:
    """Finds the repeated item on `page`, and a selector for all of its kind."""

    def __init__(self, page: Node, visit: Visit) -> None:
        self._page, self._visit = page, visit
        self._repeats = Repeats(turbo)

    def find(self, fields: Mapping[str, Sequence[Occurrence]], insist: bool) -> Item | None:
        """The innermost repeated element that holds the most fields.

        Unless told to `insist`, it is None where one row a page is the likelier reading.
        """
        held: dict[Node, dict[str, list[Occurrence]]] = {}
        for name, found in fields.items():
            for occurrence in found[:_MAX_OCCURRENCES]:
                if occurrence.trust == found[0].trust:
                    for node in enclosing_items(occurrence.node)[:_LEVELS]:
                        held.setdefault(node, {}).setdefault(name, []).append(occurrence)
        items = [item for item in map(Item._make, held.items()) if not _is_mere_label(item)]
        items.sort(key=lambda item: -len(item.fields))
        for item in items:
            self._visit(self._page.page)
            if len(item.fields) < min(len(fields), 2 if len(fields) > 2 else 1):
                break
            peers = [peer for peer in self._peers(item.node) if self._has_own_values(peer, item)]
            is_record = self._is_compound(item) or (
                insist and (len(item.fields) > 1 or _is_linked_entry(item, peers))
            )
            if len(peers) > 1 and is_record and (insist or self._is_listing(item, peers, fields)):
                return item
        if insist:
            return next((item for item in items if len(self._peers(item.node)) > 1), None)
        return None

    def widened(self, item: Item) -> Item:
        """The item with all that belongs to it."""
        return item._replace(
            node=Node(self._page.page, self._repeats.whole_item(tree_of(item.node)))
        )

    def _peers(self, node: Node) -> list[Node]:
        return [Node(node.page, peer) for peer in self._repeats.peers(tree_of(node))]

    def _has_own_values(self, peer: Node, item: Item) -> bool:
        """Whether the peer has other values of the same sort, for most of the item's fields."""
        filled, is_copy = 0, True
        for occurrence, *_ in item.fields.values():
            path = path_from(item.node, occurrence.node)
            texts = peer.getall(f"{path}/{occurrence.part}" if occurrence.part else path)
            filled += any(has_shape_of(text, occurrence.text) for text in texts)
            is_copy &= occurrence.text in texts or not texts
        # A bar of links that stands above and below the text is a copy, not a second item.
        return peer == item.node or (filled > 0.6 * len(item.fields) and not is_copy)

    def _is_listing(
        self, item: Item, peers: list[Node], fields: Mapping[str, Sequence[Occurrence]]
    ) -> bool:
        # Sections of a text may look alike, but only one of them has the page's heading.
        if sum(bool(peer.select("h1")) for peer in peers) == 1:
            return False
        # A product's name or price may recur among the related products of its own page.
        items = {*peers, item.node}
        elsewhere = [
            [p for p in fields[name] if p.trust == 1 and items.isdisjoint(enclosing_items(p.node))]
            for name in item.fields
        ]
        if any(_is_headline(occurrence) for found in elsewhere for occurrence in found):
            return False
        if all(any(map(self._stands_alone, found[:_MAX_OCCURRENCES])) for found in elsewhere):
            return False
        if len(item.fields) == 1 and any(
            _is_headline(found[0]) for name, found in fields.items() if name not in item.fields
        ):
            return False
        if all(elsewhere) and len(item.fields) < len(fields):
            return False
        labels = [label_of(found[0].node, item.node) for found in item.fields.values()]
        explicit = [label.text for label in labels if label and label.is_explicit]
        # In a table of facts each row has another label; on a listing all items have the same.
        is_facts = len(explicit) == len(labels) and not all(
            sum(text in peer.text for peer in peers[:10]) > 1 for text in explicit
        )
        return not is_facts and len(peers) >= (2 if len(item.fields) > 1 else 3)

    def _stands_alone(self, occurrence: Occurrence) -> bool:
        """Whether nothing near the occurrence repeats, as it would in a list of best sellers."""
        return all(len(self._peers(node)) < 3 for node in lineage(occurrence.node)[1:4])

    def _is_compound(self, item: Item) -> bool:
        """Whether the item is a record, and not one word of a menu or one paragraph of a text."""
        if len({(found[0].node, found[0].part) for found in item.fields.values()}) > 1:
            return True
        occurrence = item.first
        is_prose = any(
            isinstance(child, str) and len(child.split()) > 3 for child in item.node.children
        )
        own = occurrence.text if occurrence.is_visible else occurrence.node.text
        rest = item.node.text.replace(own, "", 1)
        return occurrence.node != item.node and not is_prose and 1 < len(rest.strip()) < 600


def item_selectors(
    item: Node, inner: Node, scope: Node, others: Sequence[Scope], visit: Visit
) -> list[str]:
    """Selectors of the item that holds `inner`, first those that find its like and little else."""
    pages = [scope, *(each.node for each in others[:_OTHER_PAGES] if each.weight > 0.5)]
    found = with_id_costs(by_name(item, scope), [scope, *(each.node for each in others)])[:60]
    # Headings and spacers among the items lack the field, or have fewer children.
    children = child_elements(item)
    marks = [f"> {tag_of(last)}:nth-child({len(children)})" for last in children[-1:]]
    if item in lineage(inner)[1:]:
        marks[:0] = [step for _, step in css_steps(inner) if not step.startswith("#")][:1]
    found += [
        Proposal(cost + 1 + number, f"{selector}:has({mark})")
        for cost, selector in found[:20]
        for number, mark in enumerate(marks)
    ]
    is_like_item = cache(partial(_is_like, item, Similarity(), Repeats(turbo, MAX_INSIDE)))
    gains = dict.fromkeys(found, 0.0)
    for page in pages:
        visit(page.page)
        for each in found:
            nodes = set(matches(page, each.text)[:MAX_PEERS])
            # An item's inner wrapper looks like it, and would double its row.
            gains[each] += sum(
                1 if is_like_item(n) and n.parent not in nodes else -1 for n in nodes
            )
    reaching = [each for each in found if item in matches(scope, each.text)]
    most = max(1.0, *gains.values())
    reaching.sort(key=lambda each: 0.005 * each.cost - gains[each] / most)
    return [each.text for each in reaching]


def _is_like(item: Node, similarity: Similarity, repeats: Repeats, node: Node) -> bool:
    if node.tag != item.tag or not node.parent or not item.parent:
        return False
    if node.select("h1") and not item.select("h1"):
        return False
    # A row that spans the table is a heading or a note.
    if node.tag == "tr" and 2 * len(child_elements(node)) <= len(child_elements(item)):
        return False
    is_beside = similarity.of(node.parent, item.parent) > 0.75 or node.parent.tag == "body"
    return is_beside and repeats.likeness(tree_of(node), tree_of(item)) >= ALIKE - 0.1


def _is_linked_entry(item: Item, peers: list[Node]) -> bool:
    """Whether it is one of a list of links, which needs no more than that to be an item."""
    is_link = any(each.tag == "a" for each in lineage(item.first.node, item.node.parent))
    siblings = [peer for peer in peers if peer.parent == item.node.parent]
    return is_link and item.node.tag in ("li", "dt", "a") and len(siblings) > 2


def _is_mere_label(item: Item) -> bool:
    """Whether it is a `<dt>` all of whose fields are in its `<dd>`, as in a list of facts."""
    return not any(
        item.node in lineage(one.node) for found in item.fields.values() for one in found
    )


def _is_headline(occurrence: Occurrence) -> bool:
    return occurrence.text == occurrence.value and bool(closest(occurrence.node, ("h1",)))
