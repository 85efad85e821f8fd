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
    same_tag_siblings,
    tag_of,
    text_pieces,
)
from pipeline.evidence.labels import label_of
from pipeline.evidence.repeats import ALIKE, MAX_PEERS, Repeats
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.suggest.align.columns import MAX_INSIDE, Alignment
from pipeline.suggest.guarded import Visit
from pipeline.suggest.kinds import sort_into_kinds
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


def find_item(
    fields: Mapping[str, Sequence[Occurrence]], pages: Sequence[Node], insist: bool, visit: Visit
) -> Item | None:
    """The innermost repeated element on the first of `pages` that holds the most fields.

    Unless told to `insist`, it is None where one row a page is the likelier reading.
    """
    held: dict[Node, dict[str, list[Occurrence]]] = {}
    for name, found in fields.items():
        for occurrence in found[:_MAX_OCCURRENCES]:
            if occurrence.trust == found[0].trust:
                for node in enclosing_items(occurrence.node)[:_LEVELS]:
                    held.setdefault(node, {}).setdefault(name, []).append(occurrence)
    visit(pages[0].page)
    repeats = Repeats(turbo)
    items = [item for item in map(Item._make, held.items()) if not _is_mere_label(item)]
    items = [item for item in items if len(repeats.peers(tree_of(item.node))) > 1]
    items.sort(key=lambda item: -len(item.fields))
    records = [item for item in items if len(item.fields) >= (2 if len(fields) > 2 else 1)]
    if insist:
        return next((item for item in records if _is_record(item, True)), next(iter(items), None))
    if not (records := [item for item in records if _is_record(item, False)]):
        return None
    # Only other pages can show that the text beside a single value is its label.
    is_pair = len(records[0].fields) == 1 and len(text_pieces(records[0].node)) < 4
    alignment = Alignment(pages[: _OTHER_PAGES if is_pair else 1], visit)
    return next((item for item in records if _is_listing(item, fields, alignment)), None)


def _is_listing(item: Item, fields: Mapping[str, Sequence[Occurrence]], pages: Alignment) -> bool:
    lists = [by_page.get(0, {}) for by_page in pages.lists.values()]
    peers = next((each for each in lists if tree_of(item.node) in each), {})
    texts = {tuple(piece.text for piece in pieces) for pieces in peers.values()}
    if len(texts) < (2 if len(item.fields) > 1 else 3):
        return False
    # Among facts each item has other labels; on a listing all have the same.
    labels = (label_of(found[0].node, item.node) for found in item.fields.values())
    marked = [label.text for label in labels if label and label.is_explicit]
    uses = [sum(text in " ".join(each) for each in texts) for text in marked]
    if len(marked) == len(item.fields) and min(uses) < 2:
        return False
    # A product's name or price may recur among the related products of its own page.
    listed = {node for each in lists if len(each) > 2 for node in each} | peers.keys()
    alone = {
        name: [
            each
            for each in found[:_MAX_OCCURRENCES]
            if each.trust == 1 and listed.isdisjoint(map(tree_of, enclosing_items(each.node)))
        ]
        for name, found in fields.items()
    }
    headed = (name for name in fields if any(map(_is_headline, alone[name])))
    is_own = any(name in item.fields or len(item.fields) == 1 for name in headed)
    return not is_own and not all(alone[name] for name in item.fields)


def _is_record(item: Item, may_be_link: bool) -> bool:
    """Whether the item is more than one word of a menu or one paragraph of a text."""
    occurrence, node = item.first, item.node
    if len({(found[0].node, found[0].part) for found in item.fields.values()}) > 1:
        return True
    is_link = any(each.tag == "a" for each in lineage(occurrence.node, node.parent))
    is_entry = is_link and node.tag in ("li", "dt", "a") and len(same_tag_siblings(node)) > 2
    if may_be_link and (is_entry or len(item.fields) > 1):
        return True
    is_prose = any(isinstance(child, str) and len(child.split()) > 3 for child in node.children)
    rest = node.text.replace(
        occurrence.text if occurrence.is_visible else occurrence.node.text, "", 1
    )
    return occurrence.node != node and not is_prose and 1 < len(rest.strip()) < 600


def pages_with_its_like(item: Node, selector: str, pages: Sequence[Node]) -> dict[Node, bool]:
    """For each page on which `selector` finds anything, whether that is the item's sort of list."""
    kind = next(each for each in sort_into_kinds(p.page for p in pages) if item.page in each)
    likeness = partial(Repeats(turbo, MAX_INSIDE).likeness, tree_of(item))
    found = {page: list(map(tree_of, matches(page, selector)[:10])) for page in pages}
    best = {page: max(map(likeness, rows)) for page, rows in found.items() if rows}
    return {page: page.page in kind and best[page] > 0.7 for page in best}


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
    is_beside = similarity.of(node.parent, item.parent) > 0.75 or (
        node.parent.tag == item.parent.tag == "body"
    )
    # In a list of links, an entry that has none is bare text.
    is_unlinked = node.tag == "li" and node.attr("class") == item.attr("class") and node.text
    if is_unlinked and not child_elements(node) and item.get("> a") == item.text:
        return is_beside
    return is_beside and repeats.likeness(tree_of(node), tree_of(item)) >= ALIKE - 0.1


def _is_mere_label(item: Item) -> bool:
    """Whether it is a `<dt>` all of whose fields are in its `<dd>`, as in a list of facts."""
    return not any(
        item.node in lineage(one.node) for found in item.fields.values() for one in found
    )


def _is_headline(occurrence: Occurrence) -> bool:
    return occurrence.text == occurrence.value and bool(closest(occurrence.node, ("h1",)))
