"""A folder with a Markdown file for each row."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import yaml

from pipeline.deliver import texts
from pipeline.errors import UsageError

# JSON on one line is YAML, once these are escaped too.
_NOT_IN_YAML = re.compile("[\x7f-\x9f\ufeff\ufffe\uffff]")


def body_of(fields: Sequence[pa.Field]) -> str:
    """The column called `markdown`, or else the first of type markdown, or else of type text."""
    single = [field for field in fields if pa.types.is_string(field.type)]
    found = [field.name for field in single if field.name == "markdown"]
    found += [f.name for kind in ("markdown", "text") for f in single if texts.spec_type(f) == kind]
    if not found:
        raise UsageError("No column holds Markdown. Export a field that has `type: markdown`.")
    return str(found[0])


def write_markdown(
    folder: Path, fields: Sequence[pa.Field], batches: Iterable[pa.RecordBatch], key: Sequence[str]
) -> None:
    """A name is some words of the row's `key` and a hash of it, so a page never chooses a path."""
    body = body_of(fields)
    fields = [field for field in fields if field.name != body]
    labels = [yaml.safe_dump({f.name: 0}, allow_unicode=True).removesuffix("0\n") for f in fields]
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".pipeline-export-{os.getpid()}"
    for batch in batches:
        pieces: list[pa.Array | str] = ["---\n"]
        for label, field in zip(labels, fields, strict=True):
            pieces += (label, texts.as_json(batch[field.name], texts.is_json(field)), "\n")
        fronts = texts.join(*pieces, pa.repeat(texts.constant("---\n\n"), len(batch)), null="null")
        columns = (column.to_pylist() for column in (fronts, *batch.select([body, *key]).columns))
        for front, text, *place in zip(*columns, strict=True):
            words = "-".join(re.findall(r"[^\W_]+", re.sub(r"\.\w+$", "", str(place[0]))))
            digest = hashlib.sha256(json.dumps(place).encode()).hexdigest()[:16]
            front = _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", front)
            draft.write_bytes(f"{front}{text or ''}\n".encode())
            draft.replace(folder / f"{words[-55:].strip('-') or 'page'}-{digest}.md")
