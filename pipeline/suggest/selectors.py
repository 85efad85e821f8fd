"""Selectors that may lead to an element: by name, by label, and last by position."""

import re
from collections.abc import Iterator

from pipeline.evidence.elements import child_elements, lineage, path_from, same_tag_siblings, tag_of
from pipeline.evidence.labels import header_above, label_of, leading_label
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.syntax import is_xpath
from pipeline.suggest.css_steps import LABEL_COST, TAG_COST, Proposal, css_steps
from pipeline.suggest.occurrences import NEXT_TEXT, Occurrence

_OWN_STEPS = 6
_ANCHORS = 10
_PATH_STEPS = 5
# One of two siblings may be a label, but a class of the value's own says more.
_LABEL_COSTS = {"marked": LABEL_COST, "paired": 1.1, "before": TAG_COST}


def selectors(occurrence: Occurrence, scope: Node, field: str, is_list: bool) -> list[Proposal]:
    """Selectors for the element within `scope`, the cheapest first. Some match others before it."""
    node, start = occurrence.node, ".//" if scope.tag else "//"
    if node == scope:
        return [] if occurrence.part == NEXT_TEXT else [Proposal(1.0, ":scope")]
    if scope.tag and scope not in lineage(node):
        return [Proposal(LABEL_COST, path_from(scope, node, numbered=True))]
    if occurrence.part == NEXT_TEXT:
        return [Proposal(LABEL_COST, start + _by_text(node))] if node.text else []
    found = [
        *by_name(node, scope, field, occurrence.value),
        *_by_label(occurrence, scope, start, is_list),
        *_by_position(node, scope, field, occurrence.value),
    ]
    # A link to "more" often follows those of a list, and leads to another folder.
    if is_list and (folder := folder_of(node.attr("href"))):
        tests = {True: f'[starts-with(@href, "{folder}")]', False: f'[href^="{folder}"]'}
        found += [Proposal(cost + 0.3, text + tests[is_xpath(text)]) for cost, text in found]
    return sorted({each.text: each for each in sorted(found, reverse=True)}.values())


def folder_of(address: str | None) -> str | None:
    """The start of a link, up to the end of its first folder."""
    found = re.match(r"(https?://[\w.-]+)?/[a-z]+/", address or "")
    return found and found[0]


def by_name(node: Node, scope: Node, field: str = "", value: str = "") -> Iterator[Proposal]:
    """The element's own steps, alone and under those of the elements around it."""
    steps = enumerate(css_steps(node, field, value))
    own = [each for number, each in steps if number < _OWN_STEPS or each.text == tag_of(node)]
    # A tag by itself may be unique by chance, so one inside a named element comes first.
    yield from (Proposal(cost + 0.7 * (cost == TAG_COST), step) for cost, step in own)
    anchors = [
        (anchor.cost + 0.03 * distance, distance, anchor.text)
        for distance, around in enumerate(lineage(node, scope)[1:])
        if around.tag not in ("html", "head")
        for anchor in _distinct(css_steps(around, field, value))
    ]
    nearest = [anchor for anchor in anchors if anchor[1] < 2]
    for anchor_cost, distance, anchor in dict.fromkeys(nearest + sorted(anchors)[:_ANCHORS]):
        for cost, step in own:
            cost = 0.3 + 0.5 * (anchor_cost + cost) + 0.3 * max(anchor_cost, cost)
            yield Proposal(cost, f"{anchor} {step}")
            if distance == 0:
                yield Proposal(cost + 0.15, f"{anchor} > {step}")


def _distinct(found: list[Proposal]) -> list[Proposal]:
    """The best few, less those that only add the tag to a class."""
    return [proposal for proposal in found if not re.match(r"\w+\.", proposal.text)][:3]


def _by_label(occurrence: Occurrence, scope: Node, start: str, is_list: bool) -> Iterator[Proposal]:
    node = occurrence.node
    inline = re.match(
        r"[^\d]{2,40}?(?=\s*\W?$|\s*\d)", occurrence.text.partition(occurrence.value)[0]
    )
    words, cost = inline[0] if inline else None, LABEL_COST + 0.3
    if occurrence.text == occurrence.value:
        words, cost = leading_label(occurrence.text), cost + 0.6  # It may be a name's start.
    if words and occurrence.is_visible:
        words = _quoted(words.strip())
        yield Proposal(cost, f"{start}{tag_of(node)}[starts-with(normalize-space(), {words})]")
        yield Proposal(cost + 0.2, f"{start}{tag_of(node)}[text()[contains(., {words})]]")
    label = label_of(node, scope)
    # Text with a number, such as "154 min", is one page's own unless it is marked as a label.
    is_own = label and label.kind != "marked" and re.search(r"\d", label.text)
    if label and label.beside.tag != "body" and not is_own:
        if isinstance(label.holder, Node):
            holder = _by_text(label.holder)
        else:
            # With its parent named, the rest of the page need not be parsed.
            parent = label.beside.parent
            holder = f"{tag_of(parent)}/" if parent and parent != scope else ""
            normalised = re.sub(r"[ \t\r\n]+", " ", label.holder).strip(" ")
            holder += f"text()[normalize-space()={_quoted(normalised)}]"
        down = path_from(label.beside, node, numbered=True)[1:]
        # Empty elements may stand between the two, as spacer cells do.
        siblings = label.beside.parent.children if label.beside.parent else []
        between = siblings[siblings.index(label.holder) + 1 : siblings.index(label.beside) + 1]
        number = sum(isinstance(each, Node) and each.tag == label.beside.tag for each in between)
        step = f"{start}{holder}/following-sibling::{tag_of(label.beside)}"
        path = f"{step}[{number}]{down}"
        yield Proposal(cost := _LABEL_COSTS[label.kind] + 0.2 * down.count("/"), path)
        if isinstance(label.holder, Node) and label.kind == "marked":
            # "Director:" is "Directors:" on a page that has two.
            stem = _quoted(re.sub(r"s?\W*$", "", label.text))
            either = f"{tag_of(label.holder)}[starts-with(normalize-space(), {stem})]"
            any_one = f"[{number}]{down}" * (not is_list or bool(down))
            yield Proposal(cost + 0.4, step.replace(holder, either) + any_one)
        if is_list:
            down = path_from(label.beside, node)[1:]
            yield Proposal(cost, step + f"[{number}]{down}" * bool(down))
    if not scope.tag and (above := header_above(node)):
        # A cell goes by its heading, wherever that column stands.
        before = f"count(ancestor::table[1]//{_by_text(above)}/preceding-sibling::*)"
        path = f"//table[.//{_by_text(above)}]//tr/*[{before} + 1 = position()][self::td]"
        yield Proposal(LABEL_COST + 0.6, path)


def _by_position(node: Node, scope: Node, field: str, value: str) -> Iterator[Proposal]:
    """Child steps down from each enclosing element, and steps from the sibling before."""
    own, siblings = css_steps(node, field, value)[0].text, child_elements(node.parent)
    if position := siblings.index(node):
        is_icon = (before := siblings[position - 1]).tag in ("svg", "i") and not before.text
        for cost, selector in _distinct(css_steps(before, field, value)):
            yield Proposal((LABEL_COST if is_icon else 1.8) + 0.6 * cost, f"{selector} + {own}")
    paths = [Proposal(1.5, "")]
    for depth, current in enumerate(lineage(node, scope)):
        paths = sorted(
            Proposal(cost + step_cost + 0.2, f" > {step}{path}")
            for step_cost, step in _steps(current, field, value)
            for cost, path in paths
        )[: 6 if depth < _PATH_STEPS else 1]
        assert current.parent
        if current.parent == scope or current.parent.tag == "html":
            anchors = [Proposal(0.5, ":scope" if scope.tag else "html")]
        else:
            anchors = _distinct(css_steps(current.parent, field, value))[:2]
        for anchor_cost, anchor in anchors:
            yield from (Proposal(0.6 * anchor_cost + cost, anchor + path) for cost, path in paths)


def _steps(node: Node, field: str, value: str) -> Iterator[Proposal]:
    """Ways to tell an element from its siblings."""
    tag, alike = tag_of(node), same_tag_siblings(node)
    if len(alike) == 1:
        yield Proposal(0.0, tag)
    else:
        yield Proposal(1.3, f"{tag}:nth-of-type({alike.index(node) + 1})")
    if node == alike[-1]:
        yield Proposal(1.2, f"{tag}:last-of-type")
    cost, name = css_steps(node, field, value)[0]
    if len(alike) > 1 and node.parent and node.parent.select(f":scope > {name}") == [node]:
        yield Proposal(0.4 * cost, name)


def _by_text(node: Node) -> str:
    """An XPath step to the elements with this one's tag and text."""
    return f"{tag_of(node)}[normalize-space()={_quoted(node.get('normalize-space()', raw=True))}]"


def _quoted(text: str) -> str:
    """An XPath 1.0 string, which has no escapes."""
    if '"' not in text:
        return f'"{text}"'
    if "'" not in text:
        return f"'{text}'"
    return "concat(" + ", '\"', ".join(f'"{piece}"' for piece in text.split('"')) + ")"
