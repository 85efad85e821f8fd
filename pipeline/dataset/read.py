"""Reading a dataset. DuckDB and Dask are imported only by the calls that need them."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import date
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pipeline.dataset import frames
from pipeline.dataset.files import capture_times, open_part, read_ledger, read_part, read_problems
from pipeline.dataset.heartbeat import latest_report
from pipeline.dataset.state import Definition, Part, State, existing_state, has_state
from pipeline.dataset.tables import OWNER, PROBLEMS, sorted_by, split_rows
from pipeline.errors import UsageError
from pipeline.report import Report
from pipeline.storage.store import Store, open_store

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

    from pipeline.dataset.changes import Comparison

_BATCH_ROWS = 32_768
_SORTED_UP_TO_BYTES = 32 << 20
Others = Mapping[str, "str | os.PathLike[str] | Dataset"]


def open_dataset(out: str | os.PathLike[str]) -> "Dataset":
    """The dataset that a run wrote, or is writing, to `out`."""
    return Dataset(open_store(out))


def opened(others: Others | None) -> dict[str, "Dataset"]:
    """The datasets that a query joins, by the names of their views."""
    return {n: o if isinstance(o, Dataset) else open_dataset(o) for n, o in (others or {}).items()}


class Dataset:
    """An output folder. Each call reads what is committed at that moment."""

    def __init__(self, store: Store) -> None:
        self._store = store
        if not has_state(store):
            existing_state(store)  # It raises, unless a run has just begun there.

    @property
    def report(self) -> Report:
        """The report of the run in progress, or else of the latest one."""
        return latest_report(self._store)

    @property
    def definition(self) -> Definition:
        """The row identity, partition columns and fingerprint of the spec behind the rows."""
        return self._state().manifest.definition

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema of the rows."""
        for commit in self._state().published.values():
            (empty,) = read_ledger(self._store, commit, "schema")
            return split_rows(empty)[0].schema
        raise UsageError(
            f"{self._store.location} has no rows yet. Let its run go on, or resume it."
        )

    def batches(self, size: int = _BATCH_ROWS) -> Iterator[pa.RecordBatch]:
        """The rows, at most `size` at a time, in flat memory."""
        return self._batches_of(self._parts(), self.schema, size)

    def ordered_batches(self) -> Iterator[pa.RecordBatch]:
        """The rows sorted by page and row if they are few, and otherwise as they are stored."""
        batches, head, size = self.batches(), [], 0
        for batch in batches:
            head.append(batch)
            if (size := size + batch.nbytes) > _SORTED_UP_TO_BYTES:
                break
        else:
            if head:
                head = sorted_by(pa.Table.from_batches(head), self.definition.order).to_batches()
        return chain(head, batches)

    def _timed_batches(self) -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
        """The same as `batches`, each with the times at which its rows' pages were captured."""
        schema = self.schema
        for commit in self._state().published.values():
            times = capture_times(self._store, commit)
            for batch in self._batches_of(commit.parts, schema, _BATCH_ROWS):
                yield batch, times[: len(batch)]
                times = times[len(batch) :]

    def _batches_of(
        self, parts: list[Part], schema: pa.Schema, size: int
    ) -> Iterator[pa.RecordBatch]:
        for part in parts:
            with open_part(self._store, part) as file:
                yield from (batch.cast(schema) for batch in file.iter_batches(size))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The Arrow protocol, by which DuckDB, Polars and others take the rows."""
        reader = pa.RecordBatchReader.from_batches(self.schema, self.batches())
        return reader.__arrow_c_stream__(requested_schema)

    def head(self, n: int = 5, *, exact: bool = False) -> "pd.DataFrame":
        """The first `n` rows. Of a large dataset only the start is read, in the stored order."""
        if n < 0:
            raise UsageError(f"The number of rows must be 0 or more, not {n}.")
        taken = []
        for batch in self.ordered_batches():
            taken.append(batch[:n])
            if not (n := n - len(taken[-1])):
                break
        return frames.to_pandas(pa.Table.from_batches(taken, self.schema), exact=exact)

    def to_arrow(self) -> pa.Table:
        """All rows, sorted by page and row. Text in a column of over 2 GB is `large_string`."""
        table = pa.Table.from_batches(self.batches(2**20), self.schema)
        return sorted_by(table, self.definition.order)

    def to_pandas(self, *, exact: bool = False) -> "pd.DataFrame":
        """All rows, sorted by page and row. Prices are floats, or with `exact` decimals."""
        return frames.to_pandas(self.to_arrow(), exact=exact)

    def to_dask(self, *, exact: bool = False) -> "dd.DataFrame":
        """The rows as a lazy Dask DataFrame, one partition a part. `exact` keeps decimals."""
        import dask.dataframe as dd

        meta = frames.dask_meta(self.schema, exact=exact)
        parts = self._parts()
        read = partial(_read_frame, self._store, exact)
        frame: dd.DataFrame = dd.from_map(read, parts, meta=meta) if parts else dd.from_pandas(meta)
        return frame

    def sql(
        self, query: str, *, others: Others | None = None, exact: bool = False
    ) -> "pd.DataFrame":
        """The answer to a DuckDB query over `data`, `problems`, `history` and `others`."""
        from pipeline.dataset.sql import with_plain_numbers

        table = pa.Table.from_batches(list(self.sql_batches(query, others=others)))
        return frames.to_pandas(table if exact else with_plain_numbers(table), exact=exact)

    def sql_batches(
        self, query: str, *, others: Others | None = None
    ) -> Generator[pa.RecordBatch, None, None]:
        """The same answer as Arrow record batches, in flat memory."""
        from pipeline.dataset.sql import answer

        joined = {name: (one._store, one._state()) for name, one in opened(others).items()}
        state = self._state()
        return answer(self._store, state, state.published.values(), joined, query)

    def history(self, *, exact: bool = False) -> "pd.DataFrame":
        """Every version of each row, by key and time. `_to` is null for a present one."""
        from pipeline.dataset.database import names
        from pipeline.dataset.history.log import history_of

        key = history_of(self._store, self._state()).eras[-1].key
        return self.sql(f"FROM history ORDER BY {names(key)}, _from", exact=exact)

    def changes(
        self,
        since: "str | date | Dataset | None" = None,
        *,
        key: Sequence[str] = (),
        all: bool = False,
        exact: bool = False,
    ) -> "pd.DataFrame":
        """What the last run changed; or all runs `since` a date; or since an older `Dataset`.

        `key` pairs the rows of two datasets. `all` adds what changed only in how it is read.
        """
        with self.comparing(since, key=key, all=all) as comparison:
            return comparison.to_pandas(exact)

    def comparing(
        self,
        since: "str | date | Dataset | None" = None,
        *,
        key: Sequence[str] = (),
        all: bool = False,
    ) -> AbstractContextManager["Comparison"]:
        """The same changes, in flat memory."""
        from pipeline.dataset import changes

        if isinstance(since, Dataset):
            old, new = ((one._store, one._state()) for one in (since, self))
            return changes.between(old, new, [key] if isinstance(key, str) else key, all)
        if key:
            raise UsageError("A history has its spec's key. Name a key only for two datasets.")
        return changes.in_history(self._store, self._state(), since, all)

    def problems(self, skipped: bool = False) -> "pd.DataFrame":
        """The latest run's failed pages, dropped rows and unconverted values, and `skipped` pages.

        While that run is refused or replaces the rows, they are not those of the rows.
        """
        none = PROBLEMS.empty_table().drop_columns(OWNER.name)
        return frames.to_pandas(
            sorted_by(pa.concat_tables([none, *self._problems(skipped)]), ["path"])
        )

    def iter_problems(self, skipped: bool = False) -> Iterator[dict[str, Any]]:
        """The same as `problems`, one dict at a time."""
        for table in self._problems(skipped):
            for batch in table.to_batches(10_000):
                yield from batch.to_pylist()

    def _problems(self, skipped: bool) -> Iterator[pa.Table]:
        return read_problems(self._store, self._state().working.values(), skipped)

    def _rows_problems(self) -> Iterator[pa.Table]:
        """The problems and skipped pages that go with the rows that readers see."""
        return read_problems(self._store, self._state().published.values(), skipped=True)

    def _parts(self) -> list[Part]:
        return [part for commit in self._state().published.values() for part in commit.parts]

    def _state(self) -> State:
        return existing_state(self._store)

    def __repr__(self) -> str:
        return f"Dataset({self._store.location!r})"


def _read_frame(
    store: Store, exact: bool, part: Part, columns: list[str] | None = None
) -> "pd.DataFrame":
    return frames.to_pandas(read_part(store, part, columns), exact=exact, for_dask=True)
