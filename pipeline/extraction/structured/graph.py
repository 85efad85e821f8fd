"""The items of a page's JSON-LD or microdata, found by type and followed by property."""

import html
import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from html.entities import html5
from typing import Any

from pipeline.extraction.context import Context
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.text import collapse
from pipeline.extraction.structured import jsonld, microdata
from pipeline.extraction.structured.microdata import Property
from pipeline.extraction.structured.subtypes import with_subtypes
from pipeline.values import MachineText

Item = dict[str, Any]
_ENTITY = re.compile(r"&#?\w{1,32};")
_STATED_TYPE = re.compile(r"@type([^{}\]@]{1,80})")
# What stands for an object where a single value is wanted.
_AS_URL = ("contentUrl", "url", "@id", "@value")
_AS_TEXT = ("@value", "name", "value", "url", "@id")


class Graph:
    """The items that a page states in one syntax."""

    def __init__(self, roots: list[Any], syntax: str = "jsonld", order: Any = None) -> None:
        self.roots, self.syntax = roots, syntax
        self.order: dict[int, int] = order or {}
        """The places of microdata's items in the page, by their `id`."""
        self._by_type: dict[tuple[str, ...], list[list[Item]]] = {}
        self._broken = [block for block in roots if type(block) is jsonld.Broken]

    def of_type(self, *names: str) -> list[list[Item]]:
        """Items of these lower-case types or their subtypes that are not inside another such.

        The outermost come first, and those that the page only lists last. `*` is any type, or none.
        """
        if (known := self._by_type.get(names)) is not None:
            return known
        levels: list[list[Item]] = self._by_type.setdefault(names, [])
        wanted = with_subtypes(names)
        # What an item with no type holds is as good as outermost: it may be only a wrapper.
        wrapped: set[int] = set()
        listed: list[Any] = []
        level, seen, is_any = _objects(self.roots), set(), "*" in names
        while level:
            found: list[Item] = []
            below: list[Any] = []
            for item in level:
                if id(item) in seen:
                    continue
                seen.add(id(item))
                if "@graph" in item:
                    level += _objects([item["@graph"]])
                kinds = types_of(item)
                if (kinds and is_any) or not wanted.isdisjoint(kinds):
                    found.append(item)
                elif is_any and "itemListElement" not in item:
                    if id(item) not in wrapped and "@graph" not in item:
                        found.append(item)
                    inside = _objects(v for key, v in item.items() if key != "@graph")
                    wrapped.update(map(id, inside))
                    level += inside
                elif "itemListElement" in item:
                    listed += _objects(item.values())
                else:
                    below += _objects(item.values())
            if found:
                levels.append(found)
            level, listed = (below, listed) if below else (listed, [])
        return levels

    def every(self, *names: str) -> list[Item]:
        """All items of these lower-case types or their subtypes, in page order."""
        wanted = with_subtypes(names)
        found = (item for item in self._items if not wanted.isdisjoint(types_of(item)))
        return [item for item in found if self._resolved(item) is item]

    def broken(self, *names: str) -> list[jsonld.Broken]:
        """The blocks that cannot be read, and may hold an item of these lower-case types."""
        return self._broken and [
            block
            for block in self._broken
            if "*" in names
            or not (stated := " ".join(_STATED_TYPE.findall(block.text.lower())))
            or not with_subtypes(names).isdisjoint(re.findall(r"\w+", stated))
        ]

    def is_outermost(self, item: Item) -> bool:
        """Whether the item is inside no other."""
        roots = _objects(self.roots)
        in_graphs = _objects(root.get("@graph") for root in roots)
        return any(item is each for each in (*roots, *in_graphs))

    def follow(self, items: Iterable[Any], steps: Sequence[str]) -> list[Any]:
        """The values that property names and list positions lead to."""
        found = list(items)
        for step in steps:
            if step.isdecimal():
                found = found[int(step) : int(step) + 1]
            elif len(found) == 1 and type(found[0]) is dict and type(found[0].get(step)) is str:
                found = [found[0][step]]
            else:
                values = (_get(item, step) for item in found if type(item) is dict)
                found = [self._resolved(value) for value in _flat(values) if value is not None]
        return found

    def same_as_first(self, items: list[Item]) -> list[Item]:
        """The items less those of another name. Pages describe one thing in several items."""
        values = (self.scalar(next(iter(self.follow([item], ["name"])), "")) for item in items)
        names = [str(value).casefold() for value in values]
        first = next(filter(None, names), "")
        return [i for i, name in zip(items, names, strict=True) if name in first or first in name]

    def scalar(self, value: Any, kind: str = "str", raw: bool = False) -> Any:
        """A value for a field of the type `kind`. An object with no name stays an object."""
        for _ in range(2):
            if type(value) is dict:
                keys = _AS_URL if kind == "url" else _AS_TEXT
                value = next((v for key in keys for v in self.follow([value], [key])), value)
        if type(value) is Property:
            return value.value(raw, kind)
        if type(value) is not str:
            return value
        if "&" in value and not raw:
            value = _ENTITY.sub(_decoded, value)
        return MachineText(value if raw else collapse(value))

    def _resolved(self, value: Any) -> Any:
        is_reference = type(value) is dict and "@id" in value and value.keys() <= {"@id", "@type"}
        return self._by_id.get(str(value["@id"]), value) if is_reference else value

    @cached_property
    def _by_id(self) -> dict[str, Item]:
        named = sorted((item for item in self._items if "@id" in item), key=len, reverse=True)
        return {str(item["@id"]): item for item in reversed(named)}

    @cached_property
    def _items(self) -> list[Item]:
        found: dict[int, Item] = {}
        pending = _objects(self.roots)[::-1]
        while pending:
            if id(item := pending.pop()) not in found:
                found[id(item)] = item
                pending += _objects(item.values())[::-1]
        return sorted(found.values(), key=lambda item: self.order.get(id(item), 0))


def graph_of(syntax: str, context: Context, row: RawNode | None = None) -> Graph:
    """The "jsonld" or "microdata" of the page, or of one row. It is read once."""
    key = (syntax, None if row is None else context.engine.identity(row))
    if key not in context.memo:
        scope = context.document if row is None else row
        place = context.engine, scope, row is not None
        is_json = syntax == "jsonld"
        roots, order = (jsonld.read_items(*place), {}) if is_json else microdata.read_items(*place)
        context.memo[key] = Graph(roots, syntax, order)
    return context.memo[key]  # type: ignore[no-any-return]


def types_of(item: Item) -> list[str]:
    """The item's types in lower case, without their vocabulary."""
    if type(stated := item.get("@type")) is str:
        return [_local(stated)]
    return [_local(name) for name in _flat([stated]) if type(name) is str]


def _decoded(entity: re.Match[str]) -> str:
    """`html.unescape` alone would also find `&copy` in `&copyright;`."""
    is_entity = entity[0][1] == "#" or entity[0][1:] in html5
    return html.unescape(entity[0]) if is_entity else entity[0]


def _get(item: Item, name: str) -> Any:
    if name in item:
        return item[name]
    name = name.lower()
    return next((value for key, value in item.items() if _local(key) == name), None)


@lru_cache(maxsize=4096)
def _local(name: str) -> str:
    return name.rstrip("/ ").rpartition("/")[2].rpartition(":")[2].rpartition("#")[2].lower()


def _objects(values: Iterable[Any]) -> list[Item]:
    """The objects among the values, and in their lists."""
    found = []
    for value in values:
        if (kind := type(value)) is dict:
            found.append(value)
        elif kind is list:
            found += _objects(_flat(value))
    return found


def _flat(values: Iterable[Any]) -> list[Any]:
    found = list(values)
    while list in map(type, found):
        found = [each for value in found for each in (value if type(value) is list else (value,))]
    return found
