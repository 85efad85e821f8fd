"""The repeated item that holds the examples, and the selector of its like."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from pipeline.evidence.elements import (
    child_elements,
    enclosing_items,
    lineage,
    matches,
    tag_of,
    text_pieces,
)
from pipeline.evidence.repeats import ALIKE, MAX_PEERS, Repeats
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.suggest.align.columns import MAX_INSIDE, Alignment
from pipeline.suggest.css_steps import GENERATED_COST, Proposal, css_steps
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import Occurrence
from pipeline.suggest.selectors import by_name

_LEVELS, _MAX_PLACES, _PAGES = 8, 30, 4


def find_item(
    fields: Mapping[str, Sequence[Occurrence]], pages: Sequence[Node], insist: bool, visit: Visit
) -> tuple[Node, Node] | None:
    """The innermost repeated element that holds the most fields, and the first field's element.

    Unless told to `insist`, it is None where one row a page is the likelier reading.
    """
    likely = {n: [o for o in f[:_MAX_PLACES] if o.trust == f[0].trust] for n, f in fields.items()}
    held: dict[Node, dict[str, Node]] = {}
    for name, found in likely.items():
        for each in found:
            for node in enclosing_items(each.node)[:_LEVELS]:
                held.setdefault(node, {}).setdefault(name, each.node)
    visit(pages[0].page)
    repeats = Repeats(turbo)
    # A `<dt>` that holds none of the fields itself is a label, and no item.
    items = [each for each in held if any(each in lineage(one) for one in held[each].values())]
    items = [each for each in items if len(repeats.peers(tree_of(each))) > 1]
    items.sort(key=lambda each: -len(held[each]))
    records = [each for each in items if _is_record(each, list(held[each].values()), insist)]
    if not insist and records:
        # Only other pages can show that the text beside a single value is its label.
        is_pair = len(held[records[0]]) == 1 and len(text_pieces(records[0])) < 4
        alignment = Alignment(pages[: _PAGES if is_pair else 1], visit)
        lists = [found.get(0, {}) for found in alignment.lists.values()]
        listed = {node for each in lists if len(each) > 1 for node in each}
        # A product's name or price may recur among the related products of its own page.
        alone = {
            name: [o for o in found if listed.isdisjoint(map(tree_of, enclosing_items(o.node)))]
            for name, found in likely.items()
        }
        headings = [*pages[0].getall("h1"), *(p.text for p in alignment.headings[:1] if p)]
        headed = {n for n in alone for o in alone[n] if any(o.value in h for h in headings)}
        records = [
            each
            for each in records
            if tree_of(each) in listed and not all(alone[name] for name in held[each])
            if not (headed & held[each].keys() or 2 * len(held[each]) < len(fields))
            if not (headed and len(held[each]) == 1)
        ]
    item = next(iter(records or (items if insist else ())), None)
    return (item, next(iter(held[item].values()))) if item else None


def _is_record(item: Node, inside: list[Node], may_be_link: bool) -> bool:
    """Whether the item is more than one word of a menu or one paragraph of a text."""
    is_link = any(each.tag == "a" for each in lineage(inside[0], item.parent))
    is_entry = is_link and item.tag in ("li", "dt", "a")
    if len(set(inside)) > 1 or (may_be_link and (is_entry or len(inside) > 1)):
        return True
    is_prose = any(isinstance(child, str) and len(child.split()) > 3 for child in item.children)
    return not is_prose and 1 < len(item.text.replace(inside[0].text, "", 1).strip()) < 600


def item_selectors(item: Node, inner: Node, scopes: Sequence[Node], visit: Visit) -> list[str]:
    """Selectors of the item that holds `inner`, first those that find its like and little else."""
    found = sorted(set(by_name(item, scopes[0])))
    # Headings and spacers among the items lack the field, or have fewer children.
    children = child_elements(item)
    marks = [f"> {tag_of(last)}:nth-child({len(children)})" for last in children[-1:]]
    if item in lineage(inner)[1:]:
        steps = sorted(step for each in lineage(inner, item) for step in css_steps(each))
        marks[:0] = [step for _, step in steps if not step.startswith("#")][:1]
    found += [
        Proposal(cost + 1 + number, f"{selector}:has({mark})")
        for cost, selector in found[:20]
        for number, mark in enumerate(marks)
    ]
    is_like = partial(_is_like, item, repeats=Repeats(turbo, MAX_INSIDE))
    return ranked_selectors(item, found, lambda node: 1 if is_like(node) else -1, scopes, visit)


def ranked_selectors(
    node: Node,
    proposed: Sequence[Proposal],
    gain: Callable[[Node], int],
    scopes: Sequence[Node],
    visit: Visit,
) -> list[str]:
    """Those that reach `node` in the first scope, by the `gain` of all that they match."""
    gain, bodies = cache(gain), [each.page.body for each in scopes if each.page != node.page]
    gains = {each: 0 for each in proposed if node in matches(scopes[0], each.text)}
    for scope in scopes[:_PAGES]:
        visit(scope.page)
        for each in gains:
            found = set(matches(scope, each.text)[:MAX_PEERS])
            # An item's inner wrapper looks like it, and would double its row.
            gains[each] += sum(-1 if one.parent in found else gain(one) for one in found)
    most = max([1, *gains.values()])

    def risk(each: Proposal) -> float:
        # An id of several words that no other page has, such as `#oak-tables`, is this page's own.
        ids = re.findall(r"#(\w+-[\w-]+)", each.text)
        is_own = any(all(one.encode() not in body for body in bodies) for one in ids)
        return 0.005 * (each.cost + GENERATED_COST * is_own) - gains[each] / most

    return [each.text for each in sorted(gains, key=lambda each: (risk(each), each.text))]


def _is_like(item: Node, node: Node, repeats: Repeats) -> bool:
    if node.tag != item.tag:
        return False
    # A row that spans the table is a heading or a note.
    if node.tag == "tr" and 2 * len(child_elements(node)) <= len(child_elements(item)):
        return False
    around = (lineage(each, levels=3)[1:] for each in (item, node))
    own, other = ([repeats.kind(tree_of(one)) for one in each] for each in around)
    # A list with an id stands apart from others on the pages that have it.
    identity, beside = (each.get("../@id") for each in (item, node))
    if identity and beside != identity and f'"{identity}"'.encode() in node.page.body:
        return False
    # In a list of links, an entry that has none is bare text.
    is_unlinked = node.tag == "li" and node.text and not child_elements(node)
    is_unlinked = is_unlinked and node.attrs == item.attrs and item.get("> a") == item.text
    is_alike = is_unlinked or repeats.likeness(tree_of(node), tree_of(item)) >= ALIKE - 0.1
    return own == other and bool(is_alike)
