"""The key `rows`, of a spec or of a nested field: what each row or record is read from."""

from collections.abc import Mapping
from typing import Any

from pipeline.extraction.fields.selected import ElementRows
from pipeline.extraction.fields.source import FieldSource
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows


def row_source(name: str, field: Field, spec: Spec) -> FieldSource:
    """The source for this form of `rows`. Its values are what the inner fields are given."""
    rows = Rows.of(field.rows or "")
    if rows.are_elements and not rows.table:
        return ElementRows(name, field, spec)
    if rows.table:
        from pipeline.extraction.fields.columns import TableRows

        return TableRows(name, field, spec)
    if rows.json:
        from pipeline.extraction.fields.json_data import JsonRows

        return JsonRows(name, field, spec)
    from pipeline.extraction.fields.structured import ItemRows

    return ItemRows(name, field, spec)


def checked_record(record: object, fields: Mapping[str, Field], giver: str) -> Any:
    """A record from the user's code, which must be a dict of declared columns."""
    if not isinstance(record, Mapping):
        raise TypeError(f"{giver} must give dicts, not {type(record).__name__}")
    if undeclared := record.keys() - fields.keys():
        names = ", ".join(sorted(map(repr, undeclared)))
        raise ValueError(f"{giver} gave {names}; declare every column under fields")
    return record
