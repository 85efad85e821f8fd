"""Changes as JSON Lines, with values spelt as in an export."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.changes import ChangeBatch, key_name
from pipeline.deliver import texts


def as_lines(batch: ChangeBatch) -> str:
    """One object a line."""
    nothing = texts.constant("")

    def member(name: str, values: pa.Array, is_wanted: pa.Array | None = None) -> pa.Array:
        start = f",{json.dumps(name, ensure_ascii=False)}:"
        text = texts.join(start, texts.as_json(values), null="null")
        return text if is_wanted is None else pc.if_else(is_wanted, text, nothing)

    def row(name: str, columns: dict[str, pa.Array], absent_from: str) -> pa.Array:
        members = [member(field, columns[field], batch.differs[field]) for field in columns]
        inside = pc.ascii_ltrim(texts.join(pa.repeat(nothing, len(batch.change)), *members), ",")
        is_absent = pc.equal(batch.change, texts.constant(absent_from))
        value = pc.if_else(is_absent, texts.constant("null"), texts.join("{", inside, "}"))
        return texts.join(f',"{name}":', value)

    lines = texts.join(
        '{"change":',
        texts.as_json(batch.change),
        *(member(key_name(name), values) for name, values in batch.key.items()),
        row("old", batch.old, "added"),
        row("new", batch.new, "removed"),
        member("_at", batch.at, batch.at.is_valid()),
        member("_cause", batch.cause, pc.not_equal(batch.cause, texts.constant("site"))),
        "}\n",
    )
    return "".join(lines.to_pylist())
