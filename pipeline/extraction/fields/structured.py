"""Values at a path such as `Product.offers.price`: the keys `jsonld` and `microdata`."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.extraction.structured import jsonld, microdata
from pipeline.extraction.structured.graph import Graph, graph_of, types_of
from pipeline.extraction.structured.microdata import Property
from pipeline.extraction.structured.subtypes import with_subtypes
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows
from pipeline.values.json_text import dump_json

_MAX_NESTING = 100
_SHOWN_OF_BROKEN = 200
_IS_OBJECT = "an object; add one of its properties to the path, or use type json"


class DataRow(NamedTuple):
    """A row that is a piece of JSON, or an item of structured data."""

    value: Any
    graph: Graph | None
    """The structured data that it is a part of."""
    above: "DataRow | None"
    """The row or item through which it was reached."""

    def follow(self, steps: Sequence[str]) -> list["DataRow"]:
        """The rows that a path leads to in structured data."""
        assert self.graph
        rows = [self]
        for step in steps:
            if step.isdecimal():
                rows = rows[int(step) : int(step) + 1]
            else:
                follow = self.graph.follow
                rows = [DataRow(v, self.graph, r) for r in rows for v in follow([r.value], [step])]
        return rows


class Structured(FieldSource):
    """The page's JSON-LD or microdata."""

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        super().__init__(name, field, spec)
        self.takes_data = bool(field.rows) or spec.rows != Rows()
        self.syntax = "jsonld" if self.keys.jsonld else "microdata"
        kind, *self.steps = steps_of(str(self.keys.jsonld or self.keys.microdata))
        self.kinds = tuple(kind.lower().split("|"))
        places = [jsonld.SCRIPTS] if self.syntax == "jsonld" else microdata.PLACES
        self.sees = [compile_selector(css, "css") for css in places]
        self.reads_attributes = () if self.syntax == "jsonld" else None

    def every(self, engine: Engine) -> Getter:
        name, field, find = self.name, self.field, self._values
        return lambda row, context: finished(name, field, *find(row, context, field.many), context)

    def _values(self, row: Any, context: Context, many: bool) -> tuple[Graph, list[Any]]:
        """What the path leads to. Without `many`, only from the page's or the row's own item."""
        if type(row) is DataRow and (holder := self._holder(row)) and holder.graph:
            # Many rows may share the item, and each would walk all of its lists.
            follow = partial(holder.graph.follow, [holder.value], self.steps)
            return holder.graph, context.of_row(self, holder, follow)
        graph, levels = self._levels(row, context)
        if many or "*" in self.kinds:
            items = [item for level in (levels if many else levels[:1]) for item in level]
        else:
            items = self._own(graph, levels)
        found = graph.follow(items, self.steps)
        if (broken := graph.broken(*self.kinds)) and (
            many or not (found and graph.is_outermost(items[0]))
        ):
            self._note(broken[0], context)
            if not many:  # The block may hold the page's own item.
                return graph, []
        return graph, found

    def _own(self, graph: Graph, levels: list[list[Any]]) -> list[Any]:
        """What the page's own product lacks must not come from one that it only lists."""
        if len(items := levels[0] if levels else []) < 2:
            return items
        exact_first = sorted(items, key=lambda item: set(self.kinds).isdisjoint(types_of(item)))
        return graph.same_as_first(exact_first)

    def _holder(self, row: Any) -> DataRow | None:
        """The row, or the nearest item above it, that is of the path's type."""
        wanted = with_subtypes(self.kinds)
        while type(row) is DataRow:
            if type(row.value) is dict and ("*" in self.kinds or wanted & {*types_of(row.value)}):
                return row
            row = row.above
        return None

    def _levels(self, row: Any, context: Context) -> tuple[Graph, list[list[Any]]]:
        if type(row) is DataRow:
            inside = Graph([row.value])
            return row.graph or inside, inside.of_type(*self.kinds)
        graph = graph_of(self.syntax, context, row if self.scoped else None)
        return graph, graph.of_type(*self.kinds)

    def _note(self, block: jsonld.Broken, context: Context) -> None:
        text, reason = block
        raw = text.strip()[:_SHOWN_OF_BROKEN]
        context.unconverted.append((self.name, f"in a JSON-LD block that is {reason}", raw))


class ItemRows(Structured):
    """The same keys under `rows`."""

    def every(self, engine: Engine) -> Getter:
        return self._rows

    def _rows(self, row: Any, context: Context) -> list[DataRow]:
        """A row for each value that the path leads to."""
        if (holder := self._holder(row)) and holder.graph:
            return holder.follow(self.steps)
        graph, levels = self._levels(row, context)
        if all(step.isdecimal() for step in self.steps):
            inside = Graph([row.value], order=graph.order) if type(row) is DataRow else graph
            is_any = "*" in self.kinds
            items = [i for level in levels for i in level] if is_any else inside.every(*self.kinds)
        elif self.name and "*" not in self.kinds:  # A nested field, beside the item's other fields.
            items = self._own(graph, levels)
        else:
            items = levels[0] if levels else []
        for block in graph.broken(*self.kinds)[:1]:
            self._note(block, context)
        above = row if type(row) is DataRow else None
        # The list of items is followed as one property, so that a position counts over them all.
        return DataRow({"items": items}, graph, above).follow(["items", *self.steps])


def finished(
    name: str, field: Field, graph: Graph, found: list[Any], context: Context
) -> list[Any]:
    """Values in structured data, as a field's source gives them."""
    if field.type == "json":
        found = [_as_data(each, _MAX_NESTING, set()) for each in found]
        return list(map(dump_json, found if field.many or len(found) < 2 else [found]))
    values = []
    for each in found:
        value = graph.scalar(each, field.type, field.raw)
        if type(value) is dict:
            raw = dump_json(_as_data(value, 3, set()))
            context.unconverted.append((name, _IS_OBJECT, raw))
        elif value != "" or field.raw:
            values.append(value)
            if not (field.many or field.regex):
                break
    return values


def steps_of(path: str) -> list[str]:
    """The names and positions in a path. `@` alone has none."""
    return [] if path == "@" else re.findall(r"[^.\[\]\s]+", path)


def as_data(row: Any) -> Any:
    """A row of data as plain dicts and lists. In microdata, one value is not a list of one."""
    if type(row) is not DataRow:
        return row
    if row.graph and row.graph.syntax == "microdata":
        return _unwrapped(_as_data(row.value, _MAX_NESTING, set()))
    return row.value


def _unwrapped(value: Any) -> Any:
    if type(value) is list:
        return _unwrapped(value[0]) if len(value) == 1 else list(map(_unwrapped, value))
    return {k: _unwrapped(each) for k, each in value.items()} if type(value) is dict else value


def _as_data(value: Any, depth: int, seen: set[int]) -> Any:
    """Plain data. Through `itemref`, microdata can hold itself, which is cut short."""
    if type(value) is Property:
        return str(value.value())
    if type(value) not in (dict, list):
        return value
    if not depth or id(value) in seen:
        return None
    seen.add(id(value))
    if type(value) is list:
        return [_as_data(each, depth - 1, seen) for each in value]
    return {key: _as_data(each, depth - 1, seen) for key, each in value.items()}
