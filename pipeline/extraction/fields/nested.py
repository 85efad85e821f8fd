"""The key `rows`, of a spec or of a nested field: what each row or record is read from."""

from collections.abc import Mapping, Sequence
from typing import Any

from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.selected import query_of
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.selectors.query import NODES, Query
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows


def row_source(name: str, field: Field, spec: Spec) -> FieldSource:
    """The source for this form of `rows`. Its values are what the inner fields are given."""
    rows = Rows.of(field.rows or "")
    if rows.are_elements and not rows.table:
        return _Elements(name, field, spec)
    if rows.table:
        from pipeline.extraction.fields.columns import TableRows

        return TableRows(name, field, spec)
    return (_JsonRows if rows.json else _Items)(name, field, spec)


class _Elements(FieldSource):
    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        super().__init__(name, field, spec)
        self.query = query_of(Rows.of(field.rows or ""), self.scoped)

    def sees(self) -> Sequence[Query]:
        return [self.query]

    def every(self, engine: Engine) -> Getter:
        find = self.query.reader(engine, NODES, self.scoped).all
        if not self.query.gives_elements:
            raise SpecError("must select elements, not text or attributes. Shorten it.")
        return lambda row, _: find(row)


class _Items(FieldSource):
    takes_data = True

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        from pipeline.extraction.fields.structured import ItemPath

        super().__init__(name, field, spec)
        self.path = ItemPath(name, Rows.of(field.rows or ""), self.scoped)

    def sees(self) -> Sequence[Query]:
        return self.path.sees()

    def every(self, engine: Engine) -> Getter:
        return self.path.rows


class _JsonRows(FieldSource):
    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        from pipeline.extraction.fields.json_data import JsonPath

        super().__init__(name, field, spec)
        self.path = JsonPath(name, Rows.of(field.rows or ""), spec, self.scoped)
        self.takes_data = not self.path.query

    def sees(self) -> Sequence[Query]:
        return self.path.sees()

    def every(self, engine: Engine) -> Getter:
        from pipeline.extraction.fields.json_data import spread
        from pipeline.extraction.fields.structured import DataRow

        find, steps = self.path.finder(engine), self.path.steps

        def every(row: Any, context: Context) -> list[DataRow]:
            above = row if type(row) is DataRow else None
            if above and above.graph and steps is not None:
                return above.follow(steps)
            graph = above and above.graph
            return [DataRow(each, graph, above) for each in spread(find(row, context))]

        return every


def checked_record(record: object, fields: Mapping[str, Field], giver: str) -> Any:
    """A record from the user's code, which must be a dict of declared columns."""
    if not isinstance(record, Mapping):
        raise TypeError(f"{giver} must give dicts, not {type(record).__name__}")
    if undeclared := record.keys() - fields.keys():
        names = ", ".join(sorted(map(repr, undeclared)))
        raise ValueError(f"{giver} gave {names}; declare every column under fields")
    return record
