"""A nested field as rows of its own, each with the columns of the row that holds it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.tables import field_paths, is_nested
from pipeline.errors import UsageError
from pipeline.spec.keys import advise

NO_RECORD = -1
"""The position in a row that stands for a parent without records."""
_BATCH_BYTES = 8 << 20


class Unnested:
    """The records of `field`, such as `offers` or `offers.sellers`, with the parent's `kept`.

    The columns `key` keep their names, whatever the records' fields are called.
    """

    def __init__(
        self, schema: pa.Schema, field: str, kept: Sequence[str], key: Sequence[str]
    ) -> None:
        path = _path_to(field, schema)
        self._steps = [each.name for each in path]
        self._kept = list(kept)
        self.are_sections = path[-1].type.value_type.names == ["headings", "url", "markdown"]
        self.positions = tuple(
            f"_{'_'.join(self._steps[: n + 1])}_row" for n in range(len(self._steps))
        )
        """The columns that number the records in their parent, from 0, level by level."""
        # Databases ignore the case of column names.
        taken = {name.lower() for name in (*key, *self.positions)}
        own = [f.with_name(_free(f.name, self._steps[-1], taken)) for f in path[-1].type.value_type]
        parents = [
            schema.field(name).with_name(name if name in key else _free(name, "parent", taken))
            for name in kept
        ]
        self.schema = pa.schema([*parents, *((name, pa.int64()) for name in self.positions), *own])

    def batches(self, batch: pa.RecordBatch, all_parents: bool = False) -> Iterator[pa.RecordBatch]:
        """The records of these rows. With `all_parents`, one that has none gives `NO_RECORD`."""
        owners, records = np.arange(len(batch)), batch
        positions: list[np.ndarray] = []
        for step in self._steps:
            lists = records[step] if records is batch else records.field(step)
            sizes = lists.value_lengths().fill_null(0).to_numpy()
            above = np.repeat(np.arange(len(lists)), sizes)
            starts = np.cumsum(sizes) - sizes
            positions = [
                *(each[above] for each in positions),
                np.arange(len(above)) - starts[above],
            ]
            owners, records = owners[above], lists.flatten()
        if all_parents:
            childless = np.setdiff1d(np.arange(len(batch)), owners)
            owners = np.append(owners, childless)
            positions = [np.append(each, np.full(len(childless), NO_RECORD)) for each in positions]
            records = pa.concat_arrays([records, pa.nulls(len(childless), records.type)])
        parents = batch.select(self._kept)
        # A long text is repeated for each of its row's records, so few of them make a batch.
        size = max(_BATCH_BYTES // _longest_row(parents), 1)
        for start in range(0, len(owners), size):
            part = slice(start, start + size)
            own = pa.concat_arrays([records[part]]).flatten()
            columns = [*parents.take(owners[part]).columns, *(p[part] for p in positions), *own]
            yield pa.record_batch(columns, schema=self.schema)


def _path_to(field: str, schema: pa.Schema) -> list[pa.Field]:
    nested = {name: path for name, path in field_paths(schema).items() if is_nested(path[-1].type)}
    if field not in nested:
        advice = advise(field, nested) if nested else "Give a field `rows` and `fields`."
        raise UsageError(f'The dataset has no nested field "{field}". {advice}')
    return nested[field]


def _free(name: str, prefix: str, taken: set[str]) -> str:
    """The name, or if that is taken the name behind the prefix. It then counts as taken."""
    while name.lower() in taken:
        name = f"{prefix}_{name}"
    taken.add(name.lower())
    return name


def _longest_row(batch: pa.RecordBatch) -> int:
    texts = (column for column in batch.columns if pa.types.is_string(column.type))
    longest = sum(pc.max(pc.binary_length(column)).as_py() or 0 for column in texts)
    return max(longest, int(batch.nbytes) // max(len(batch), 1), 100)
