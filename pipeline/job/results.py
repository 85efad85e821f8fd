"""What a batch's pages give, gathered into Arrow tables."""

import sys
from collections.abc import Sequence
from datetime import datetime
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from pipeline.dataset.frames import with_float_prices
from pipeline.dataset.tables import (
    CAPTURED,
    INPUTS,
    OWNER,
    PROBLEMS,
    BatchTables,
    split_rows,
    table_of,
)
from pipeline.extraction.rows import Extracted, why_no_row
from pipeline.job.batch import RETRY_ALWAYS
from pipeline.page import Page
from pipeline.reasons import REASON_OF_KIND, Reason
from pipeline.sources.base import Input, Skipped, Unreadable
from pipeline.sources.kinds import has_page_name
from pipeline.sources.neighbours import Neighbours, Zipped

# Python objects take several times the room of Arrow's, so rows are packed at intervals.
_PACK_ROWS = 4000
_PACK_PAGE_BYTES = 64 * 2**20
_MAX_TABLE_BYTES = 128 * 2**20
_MAX_RAW_CHARACTERS = 2000


class Results:
    """Collects what the pages of `inputs` give, in columns, since most inputs give only rows."""

    def __init__(self, schema: pa.Schema, inputs: Sequence[Input]) -> None:
        self.index = 0
        """Which input is being read."""
        self.is_full = False
        self._schema, self._inputs = schema, inputs
        self._keys = [file.key for file in inputs]
        self._extracted = [0] * len(inputs)
        self._retries: dict[int, str] = {}
        self._links: dict[int, dict[str, str | None]] = {}
        self._zipped: dict[int, Zipped] = {}
        self._rows: list[list[Any]] = []
        self._pages: list[tuple[int, datetime | None, int]] = []
        """The owner, the time and the number of rows of each."""
        self._problems: list[tuple[Any, ...]] = []
        self._packed: list[BatchTables] = []
        self._page_bytes = self._packed_bytes = 0

    def add_page(self, page: Page, extracted: Extracted) -> None:
        rows, flaws, skipped = extracted
        for kind, row, name, message, raw in flaws:
            self._add_problem(page.path, kind, message, REASON_OF_KIND[kind], name, row, raw)
        if skipped:
            self._add_problem(page.path, "skipped", *skipped)
        elif not rows:
            self.add_failure(page.path, why_no_row(flaws), "required", None)
        else:
            self._extracted[self.index] += 1
            self._rows += rows
            self._pages.append((self._keys[self.index], page.time, len(rows)))
        self._page_bytes += len(page.body)
        records = len(self._rows) + len(self._problems)
        if records > _PACK_ROWS or self._page_bytes > _PACK_PAGE_BYTES:
            self._pack(table_of([], INPUTS))

    def add_non_page(self, item: Skipped | Unreadable) -> None:
        if isinstance(item, Skipped):
            self._add_problem(item.path, "skipped", item.message, item.reason)
        elif item.passing:
            self.add_failure(item.path, item.message, "unreadable", RETRY_ALWAYS)
        else:
            self.add_failure(item.path, item.message, item.reason, None)

    def add_failure(self, path: str, message: str, reason: Reason, retry: str | None) -> None:
        self._add_problem(path, "failed", message, reason)
        # The ledger has room for one condition, so two give way to the one that covers both.
        if retry and self._retries.setdefault(self.index, retry) != retry:
            self._retries[self.index] = RETRY_ALWAYS

    def url_at(self, page: Page, path: str) -> str | None:
        """`page.url_at`. The ledger keeps the answer, so that a re-run sees whether it holds."""
        url = look_up(path) if (look_up := page.url_at) else None
        is_other_page = path != page.path and (url is not None or has_page_name(path))
        if is_other_page and isinstance(look_up, Neighbours) and not look_up.is_one_file:
            self._zipped[self.index] = look_up.zipped
            name = path.encode("unicode_escape").decode()  # Arrow takes no name that is not UTF-8.
            self._links.setdefault(self.index, {})[sys.intern(name)] = url
        return url

    def tables(self, finished: int, resume_at: int | None = None) -> BatchTables:
        """With `resume_at`, so many pages are done of the input after the `finished` ones."""
        count = finished + (resume_at is not None)
        columns = [
            self._keys[:count],
            [file.path for file in self._inputs[:count]],
            self._extracted[:count],
            [*repeat(None, finished), resume_at][:count],
            *(map(few.get, range(count)) for few in (self._retries, self._links, self._zipped)),
        ]
        self._pack(pa.table(columns, schema=INPUTS))
        return BatchTables.join(self._packed)

    def _add_problem(
        self,
        path: str,
        kind: str,
        message: str,
        reason: Reason,
        name: str | None = None,
        row: int | None = None,
        raw: str | None = None,
    ) -> None:
        owner, message, raw = self._keys[self.index], _storable(message), raw and _storable(raw)
        self._problems.append((owner, path, kind, message, name, row, raw, reason))

    def _pack(self, inputs: pa.Table) -> None:
        rows = table_of(self._rows, self._schema)
        owners, times, counts = zip(*self._pages, strict=True) if self._pages else ((), (), ())
        captured = [int(time.timestamp() * 1e6) if time else None for time in times]
        for field, values in ((OWNER, owners), (CAPTURED, captured)):
            each = chain(*map(repeat, values, counts)) if len(values) < len(rows) else values
            rows = rows.append_column(field, pa.array(each, field.type))
        self._packed.append(BatchTables(rows, inputs, table_of(self._problems, PROBLEMS)))
        self._rows, self._pages, self._problems = [], [], []
        self._page_bytes = 0
        self._packed_bytes += sum(table.nbytes for table in self._packed[-1])
        self.is_full = self._packed_bytes > _MAX_TABLE_BYTES


def rows_and_messages(exact: bool, tables: BatchTables) -> tuple[Any, list[str]]:
    """For a frame, which has no dataset to keep problems: its rows, and lines for the log."""
    messages = []
    for problem in tables.problems.to_pylist():
        if problem["kind"] != "skipped":
            field = f" field {problem['field']}, {problem['raw']!r}:" if problem["raw"] else ""
            messages.append(f"{problem['path']!r}:{field} {problem['message']}")
    rows = split_rows(tables.rows)[0]
    return rows if exact else with_float_prices(rows), messages


def _storable(text: str) -> str:
    return text[:_MAX_RAW_CHARACTERS].encode(errors="backslashreplace").decode()
