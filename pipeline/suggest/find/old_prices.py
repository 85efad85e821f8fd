"""Values that a page shows as no longer holding."""

import re

from pipeline.extraction.node import Node
from pipeline.suggest.find.elements import lineage

_STRUCK = re.compile(
    r"^(del|s|strike)$|(?<![a-z])(old|was|strike|struck|crossed|compare|original|rrp|msrp)"
    r"(?![a-z])|line-through|strikethrough|(list|old|was).?price"
)


def is_struck(node: Node, value: str) -> bool:
    """Whether `value`, which is in the element, is marked as an old price is."""
    if any(map(marks_old_price, lineage(node, levels=3))):
        return True
    text = node.text
    if text == value or text.count(value) != 1:
        return False
    return any(marks_old_price(each) and value in each.text for each in node.select("*")[:20])


def marks_old_price(node: Node) -> bool:
    """Whether the element's tag, class or style marks its text as no longer holding."""
    names = f"{node.attr('class') or ''} {node.attr('style') or ''}"
    names = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", names).lower()
    return bool(_STRUCK.search(node.tag or "") or _STRUCK.search(names))
