"""Ways around a page's tree."""

import re
from collections.abc import Collection
from itertools import takewhile

from pipeline.errors import SpecError
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import UNSEEN, collapse

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.A)
_MAX_TERMS = 8
_DEFINITION = "./following-sibling::dd[1]"


def lineage(node: Node, scope: Node | None = None, levels: int = 200) -> list[Node]:
    """The element and those around it, innermost first, up to but without `scope`."""
    found: list[Node] = []
    current: Node | None = node
    while current is not None and current.tag and current != scope and len(found) < levels:
        found.append(current)
        current = current.parent
    return found


def closest(node: Node, tags: Collection[str], levels: int = 200) -> Node | None:
    """The innermost of the element and those around it that has one of these tags."""
    return next((each for each in lineage(node, levels=levels) if each.tag in tags), None)


def enclosing_items(node: Node) -> list[Node]:
    """The lineage, in which a `<dd>` is followed by each `<dt>` that makes an item with it."""
    found = []
    for each in lineage(node):
        found.append(each)
        if each.tag == "dd":
            before = each.select(f"./preceding-sibling::*[position() <= {_MAX_TERMS}]")
            found += takewhile(lambda sibling: sibling.tag == "dt", reversed(before))
    return found


def path_from(item: Node, node: Node, numbered: bool = False) -> str:
    """XPath by tags from one of the node's `enclosing_items` to it, if `numbered` to it alone."""
    steps = lineage(node, item)
    if item not in lineage(node):
        definition = next(each for each in steps if each.parent == item.parent)
        return _DEFINITION + path_from(definition, node, numbered)[1:]
    names = (tag_of(each) + (_number(each) if numbered else "") for each in reversed(steps))
    return "/".join([".", *names])


def same_tag_siblings(node: Node) -> list[Node]:
    """The element and its siblings of the same name, in order."""
    return [each for each in child_elements(node.parent) if each.tag == node.tag]


def child_elements(node: Node | None) -> list[Node]:
    """The children that are not text."""
    return [child for child in node.children if isinstance(child, Node)] if node else []


def text_pieces(node: Node) -> list[tuple[Node, str]]:
    """The text nodes that a reader sees in the element, each after the element that holds it."""
    found = []
    pending: list[tuple[Node, Node | str]] = [(node, node)]
    while pending:
        parent, item = pending.pop()
        if isinstance(item, str):
            found += [(parent, collapse(item))] * bool(item.strip())
        elif item.tag not in UNSEEN:
            pending += [(item, child) for child in reversed(item.children)]
    return found


def matches(scope: Node, selector: str) -> list[Node]:
    """What a made-up selector matches. Pages hold names that no selector can spell."""
    try:
        return scope.select(selector)
    except SpecError:
        return []


def tag_of(node: Node) -> str:
    """The element's name if both CSS and XPath can spell it, else `*`."""
    tag = node.tag or ""
    return tag if is_name(tag) and tag.islower() else "*"


def is_name(text: str) -> bool:
    """Whether a selector can hold the name without escapes."""
    return bool(_NAME.fullmatch(text))


def _number(node: Node) -> str:
    alike = same_tag_siblings(node)
    return f"[{alike.index(node) + 1}]" if len(alike) > 1 else ""
