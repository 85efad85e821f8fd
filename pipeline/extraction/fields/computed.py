"""Values from the user's Python code."""

from collections.abc import Mapping
from typing import Any

from pipeline import values
from pipeline.extraction.context import Getter
from pipeline.extraction.fields.source import FieldSource, as_list
from pipeline.extraction.fields.structured import as_data
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.engine import Engine
from pipeline.spec.model import Field


class Computed(FieldSource):
    """What the field's `function` makes of the row, or else the entry in the `parser`'s record."""

    takes_data = True

    def notation(self) -> type[str]:
        return values.UnsureText

    def every(self, engine: Engine) -> Getter:
        """The records of a nested field."""
        given, fields = self._given(), self.field.record
        giver = f'the code for "{self.name}"'
        return lambda *at: [
            checked_record(each, fields, giver) for each in as_list(given(*at)) if each is not None
        ]

    def getter(self, engine: Engine) -> Getter:
        given, wants_html = self._given(), self.field.type == "html"

        if self.field.type in values.PROSE_TYPES:
            return self.finishing(
                lambda *at: [getattr(each, "html", each) for each in as_list(given(*at))]
            )

        def plain(value: Any) -> Any:
            if not isinstance(value, Node):
                return value
            return value.html if wants_html else value.text

        if self.field.many:
            return self.finishing(lambda *at: list(map(plain, as_list(given(*at)))))
        return self.finishing(lambda row, context: [plain(given(row, context))])

    def _given(self) -> Getter:
        name, function = self.name, self.field.function
        if not function:
            return lambda row, _: row.get(name)
        if self.scoped and self.spec.has_data_rows:
            return lambda row, _: function(as_data(row))
        return lambda row, context: function(Node(context.page, row))


def checked_record(record: object, fields: Mapping[str, Field], giver: str) -> Any:
    """A record from the user's code, which must be a dict of declared columns."""
    if not isinstance(record, Mapping):
        raise TypeError(f"{giver} must give dicts, not {type(record).__name__}")
    if undeclared := record.keys() - fields.keys():
        names = ", ".join(sorted(map(repr, undeclared)))
        raise ValueError(f"{giver} gave {names}; declare every column under fields")
    return record
