"""A page's microdata, in the shape of JSON-LD."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.links import LINK_ATTRIBUTES, link_text
from pipeline.extraction.parsers.text import collapse
from pipeline.extraction.parsers.typed_text import typed_text
from pipeline.values import READ_TYPES, MachineText

ELEMENTS = "[itemscope], [itemprop]"
# All that is read of them. An item may be the whole body, of which only the tag counts.
# The last keeps an image's siblings, which may hold its address.
PLACES = ("[itemscope]::attr(itemscope)", "[itemprop]", "img[itemprop] + *")
_VALUE_ATTRIBUTES = {
    **LINK_ATTRIBUTES,
    **dict.fromkeys(("data", "meter", "input"), "value"),
    "time": "datetime",
}


class Property(NamedTuple):
    """An element with `itemprop`. Its text is read only if a field asks for it."""

    engine: Engine
    node: RawNode

    def value(self, raw: bool = False, kind: str = "str") -> str:
        """An attribute's value, which is for programs, or else the text, which is for people."""
        engine, node = self
        found = engine.attribute(node, "content")
        if found is None and not raw and LINK_ATTRIBUTES.get(node.tag) == "src":
            found = link_text(engine, node)
        if found is None and (name := _VALUE_ATTRIBUTES.get(node.tag)):
            found = engine.attribute(node, name)
        if found is not None:
            return MachineText(found if raw else collapse(found))
        if raw:
            return engine.text_content(node)
        if kind in READ_TYPES:
            return str(typed_text(engine, kind, bool, node))
        return engine.text(node)


def read_items(engine: Engine, scope: RawNode, scoped: bool) -> tuple[list[Any], dict[int, int]]:
    """The items at or below `scope` that are not a property of another, and the places of all."""
    attribute, identity = engine.attribute, engine.identity
    nodes = engine.all_finder(ELEMENTS, scoped)(scope)
    if scoped and attribute(scope, "itemscope") is not None:
        nodes = [scope, *nodes]
    items: dict[Hashable, dict[str, Any]] = {}
    # For each element seen so far, the items that properties inside it belong to.
    owners: dict[Hashable, list[dict[str, Any]]] = {}
    referring: dict[str, list[dict[str, Any]]] = {}
    for node in nodes:
        if attribute(node, "itemscope") is not None:
            item = items[identity(node)] = {"@type": (attribute(node, "itemtype") or "").split()}
            owners[identity(node)] = [item]
            for name in (attribute(node, "itemref") or "").split():
                referring.setdefault(name, []).append(item)

    def referrers(node: RawNode) -> list[dict[str, Any]]:
        return referring.get(attribute(node, "id") or "", []) if referring else []

    def owners_of(node: RawNode) -> list[dict[str, Any]]:
        way, above = [], node.parent
        while above is not None and identity(above) not in owners:
            way.append(above)
            above = above.parent
        found = [] if above is None else owners[identity(above)]
        for passed in reversed(way):
            is_element = passed.parent is not None
            found = owners[identity(passed)] = found + referrers(passed) if is_element else found
        return found + referrers(node)

    top = []
    for node in nodes:
        own = items.get(identity(node))
        names = (attribute(node, "itemprop") or "").split()
        holders = owners_of(node) if names else []
        for holder in holders:
            for name in names:
                holder.setdefault(name, []).append(Property(engine, node) if own is None else own)
        if own is not None and not holders:
            top.append(own)
    return top, {id(item): place for place, item in enumerate(items.values())}
