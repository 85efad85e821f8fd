"""Reading a dataset for a load or an export."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.read import Dataset
from pipeline.deliver.reports import LoadReport
from pipeline.errors import UsageError
from pipeline.spec.keys import advise

_BATCH_BYTES = 8 << 20
# A null takes a bit in a batch, and dozens of bytes once it is written out.
_BATCH_CELLS = 500_000
_NULL_KEYS_LISTED = 100


class KeyedRows(NamedTuple):
    """What a database is to hold. No batch has a null key."""

    schema: pa.Schema
    key: tuple[str, ...]
    order: tuple[str, ...]
    """Of rows with one key, the last by these columns wins."""
    batches: Iterable[pa.RecordBatch]


def small_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The rows in batches of a few MB, even where a column holds whole pages. None is empty."""
    for batch in batches:
        fitting = len(batch) * _BATCH_BYTES // max(batch.nbytes, 1)
        step = max(min(fitting, _BATCH_CELLS // batch.num_columns), 1)
        for start in range(0, len(batch), step):
            # A copy, because a slice's buffers would still be those of the whole batch.
            yield pa.concat_batches([batch.slice(start, step)]) if step < len(batch) else batch


def check_columns(names: Sequence[str], schema: pa.Schema) -> None:
    """Refuse a choice of columns that the dataset cannot give."""
    for name in names:
        if name not in schema.names:
            raise UsageError(f'The dataset has no column "{name}". {advise(name, schema.names)}')
        if names.count(name) > 1:
            raise UsageError(f'The column "{name}" is named twice. Remove one.')


def keyed_batches(dataset: Dataset, report: LoadReport) -> Iterator[pa.RecordBatch]:
    """The rows that have a whole key. The report gets the count of all, and the others' places."""
    order = list(dataset.definition.order)
    for batch in small_batches(dataset.batches()):
        report.rows += len(batch)
        lacks_key = reduce(pc.or_, (batch[name].is_null() for name in report.key))
        if lacking := lacks_key.true_count:
            report.null_keys += lacking
            room = _NULL_KEYS_LISTED - len(report.null_key_rows)
            report.null_key_rows += batch.select(order).filter(lacks_key)[:room].to_pylist()
            batch = batch.filter(pc.invert(lacks_key))
        if len(batch):
            yield batch


def fit_names(schema: pa.Schema, fit: Callable[[str], str], report: LoadReport) -> dict[str, str]:
    """Each column's name in a database, which stores `name` as `fit(name)`."""
    owners: dict[str, str] = {}
    for name in schema.names:
        if (other := owners.setdefault(fitted := fit(name), name)) != name:
            raise UsageError(
                f'The columns "{other}" and "{name}" would both be "{fitted}" in this database. '
                "Rename one in the spec."
            )
        if fitted != name:
            report.notes.append(f'The database cannot name a column "{name}". It is "{fitted}".')
    return {name: fitted for fitted, name in owners.items()}
