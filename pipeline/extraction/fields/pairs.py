"""Labels and values: the keys `pairs` and `label`."""

import html
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.selected import Selected
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.links import LINKS
from pipeline.extraction.selectors.query import NODES
from pipeline.extraction.tabular.grid import Tables, label_key
from pipeline.extraction.tabular.pairs import Pair, PairReader, headed
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows

_HOLDS_ITS_VALUES = re.compile(r"(^|[\s>/])(table|dl|ul|ol|li|div|p)([.#][\w-]+)*\s*$")
_UNSETTLED = (
    "a row may be one label with several values, or several pairs; select the cell, "
    'as in //td[.="Weight"]/following-sibling::td[1]'
)


class Pairs(Selected):
    """Every label with its value, or the values of one label."""

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        # Without a label the column is a list anyway, and each value stays single.
        super().__init__(name, field if field.label else replace(field, many=False), spec)
        if not self.query.gives_elements:
            raise SpecError("has pairs, which must select elements, such as a table. Shorten it.")
        self.reads_only_first = False
        if self.scoped and not Rows.of(spec.rows).table:
            self.looks_up = 2  # The row may be a `<tr>`, whose table has the headers.
        elif not all(map(_HOLDS_ITS_VALUES.search, re.split("[,|]", self.selector))):
            self.looks_up = 2  # A `<dt>` has its values beside it, and a `<tr>` its table above.

    def getter(self, engine: Engine) -> Getter:
        find, read = self._finder(engine), self._value_reader(engine)
        if self.field.label:
            keys = list(map(label_key, self.field.label))

            def labelled(row: Any, context: Context) -> list[Any]:
                found = [(label_key(label), value) for label, value in find(row, context)]
                return [read(value) for key in keys for label, value in found if label == key]

            return self.finishing(labelled)
        finish = self.finishing(lambda text, _: [text])
        return lambda row, context: [
            {"name": label, "value": finish(read(value), context)}
            for label, value in find(row, context)
        ]

    def _finder(self, engine: Engine) -> Callable[[Any, Context], Iterable[Pair]]:
        select, scoped = self.query.reader(engine, NODES, self.scoped).all, self.scoped
        is_table = scoped and Rows.of(self.spec.rows or "").table
        identity, key = engine.identity, (Pairs, self.selector, scoped)
        wanted = set(map(label_key, self.field.label or ()))

        def in_row(node: RawNode, found: list[RawNode], context: Context) -> Iterable[Pair] | None:
            """The headers and cells, if the selector chose a table's row or some of its cells."""
            row = Tables.of(context).row(node) if node.tag == "tr" else None
            if row is None or not (is_table or any(row.header.levels)):
                return None
            if self.selector == ":scope" or identity(node) in (chosen := set(map(identity, found))):
                return headed(row)
            if chosen.isdisjoint(map(identity, row.line.own)):
                return None
            places = zip(row.line.cells, row.values, strict=True)
            kept = [v if c is not None and identity(c) in chosen else None for c, v in places]
            return headed(row._replace(values=kept))

        def read(row: Any, context: Context) -> tuple[list[Pair], Any]:
            found, reader = select(row), PairReader(context)
            pairs = in_row(row, found, context) if scoped else None
            return list(reader.pairs(found) if pairs is None else pairs), reader.unsettled

        def find(row: Any, context: Context) -> Iterable[Pair]:
            pairs, unsettled = context.of_row(key, row, lambda: read(row, context))
            for texts in unsettled:
                if not wanted or not wanted.isdisjoint(map(label_key, texts)):
                    context.unconverted.append((self.name, _UNSETTLED, " | ".join(texts)))
            return pairs

        return find

    def _value_reader(self, engine: Engine) -> Callable[[RawNode | str], Any]:
        read, links = self._reading(engine).element, engine.all_finder(LINKS, True)
        if self.field.type == "url" and not self.field.regex:
            return lambda value: value if type(value) is str else read([*links(value), value][0])
        if self.field.type in ("html", *values.PROSE_TYPES):
            return lambda value: html.escape(value, False) if type(value) is str else read(value)
        return lambda value: value if type(value) is str else read(value)

    def _selector(self) -> tuple[str, None]:
        return str(self.field.pairs), None
