"""Reading a dataset for a load or an export."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.keys import ranked
from pipeline.dataset.read import Dataset
from pipeline.deliver.pages import Pages
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.unnest import NO_RECORD, Unnested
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
    """The columns that name a row's place in a message."""
    batches: Iterable[pa.RecordBatch]
    """The columns of `schema`, and then `RANK`."""
    pages: Pages | None
    """Set if the rows have no key but their place in a page."""
    parent_key: tuple[str, ...] = ()
    """For a nested field's records: the start of `key`. They replace their parent's records."""
    are_requests: bool = False
    """Whether they come from logs, under the key that the dataset gave them."""

    @property
    def identity(self) -> tuple[str, ...]:
        """Of the rows that are equal in these columns, those of the highest rank are loaded."""
        return self.parent_key or self.key

    @property
    def group(self) -> tuple[str, ...]:
        """The rows that are equal in these columns, if any, replace all such rows of the table."""
        return ("_path",) if self.pages else self.parent_key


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


def keyed_batches(
    dataset: Dataset, pages: Pages | None, report: LoadReport, unnested: Unnested | None
) -> Iterator[pa.RecordBatch]:
    """The rows that have a whole key. The report gets the count of all, and the others' places."""
    order = list(dataset.definition.order)

    def batches() -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
        for whole, times in dataset._timed_batches():
            pieces = small_batches([whole])
            if unnested:
                pieces = small_batches(b for rows in pieces for b in unnested.batches(rows, True))
            for piece in pieces:
                yield piece, times.take(pc.index_in(piece[order[0]], whole[order[0]]))

    def real(rows: pa.RecordBatch) -> pa.RecordBatch:
        return rows.filter(pc.not_equal(rows[report.key[-1]], NO_RECORD)) if unnested else rows

    for batch, times in batches():
        report.rows += len(real(batch))
        rows, null_keys = ranked(batch, report.key, order, times)
        null_keys = real(null_keys)
        report.null_keys += len(null_keys)
        room = _NULL_KEYS_LISTED - len(report.null_key_rows)
        report.null_key_rows += null_keys.select(order)[:room].to_pylist()
        if pages:
            pages.note(rows)
        if len(rows):
            yield rows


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
