"""What a batch's pages give, gathered into Arrow tables."""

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
from pipeline.extraction.rows import Flaw, why_no_row
from pipeline.job.batch import RETRY_ALWAYS, RETRY_ON_CHANGE
from pipeline.page import Page
from pipeline.reasons import REASON_OF_KIND, Reason
from pipeline.sources.base import Input, Skipped, Unreadable
from pipeline.sources.neighbours import Zipped

# Python objects take several times the room of Arrow's, so rows are packed at intervals.
_PACK_ROWS = 20_000
_PACK_PAGE_BYTES = 64 * 2**20
_MAX_TABLE_BYTES = 128 * 2**20
_MAX_RAW_CHARACTERS = 2000


class Results:
    """Collects what a batch's pages give, input by input."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._rows: list[list[Any]] = []
        self._origins: list[tuple[int, int | None]] = []
        self._inputs: list[tuple[Any, ...]] = []
        self._problems: list[tuple[Any, ...]] = []
        self._packed: list[BatchTables] = []
        self._page_bytes = 0
        self.is_full = False

    def open(self, file: Input) -> None:
        self._path, self._owner = file.path, file.key
        self._extracted = 0
        self._retry: str | None = None
        self._unlisted: dict[str, str | None] = {}
        self._zipped: Zipped = None

    def close(self, resume_at: int | None = None) -> None:
        retry = self._retry, self._unlisted or None, self._zipped
        self._inputs.append((self._owner, self._path, self._extracted, resume_at, *retry))

    def add_page(
        self,
        page: Page,
        rows: list[list[Any]],
        flaws: list[Flaw],
        skipped: tuple[str, Reason] | None,
    ) -> None:
        for kind, row, name, message, raw in flaws:
            self._add_problem(page.path, kind, message, REASON_OF_KIND[kind], name, row, raw)
        if skipped:
            self._add_problem(page.path, "skipped", *skipped)
        elif not rows:
            self.add_failure(page.path, why_no_row(flaws), "required", None)
        else:
            self._extracted += 1
            self._rows += rows
            captured = int(page.time.timestamp() * 1e6) if page.time else None
            self._origins += [(self._owner, captured)] * len(rows)
        self._page_bytes += len(page.body)
        if (
            len(self._rows) + len(self._problems) > _PACK_ROWS
            or self._page_bytes > _PACK_PAGE_BYTES
        ):
            self._pack()

    def add_non_page(self, item: Skipped | Unreadable) -> None:
        if isinstance(item, Skipped):
            self._add_problem(item.path, "skipped", item.message, item.reason)
        elif item.passing:
            self.add_failure(item.path, item.message, "unreadable", RETRY_ALWAYS)
        else:
            self.add_failure(item.path, item.message, item.reason, None)

    def add_failure(self, path: str, message: str, reason: Reason, retry: str | None) -> None:
        self._add_problem(path, "failed", message, reason)
        if retry:
            self._retry_on(retry)

    def note_link(self, is_found: bool) -> None:
        """The open input's rows depend on another page, which may be yet to come."""
        self._retry_on(RETRY_ON_CHANGE if is_found else RETRY_ALWAYS)

    def note_unlisted(self, zipped: Zipped, path: str, url: str | None) -> None:
        """They depend on the URL of a page that no listing shows."""
        self._zipped = zipped
        self._unlisted[path] = url

    def tables(self) -> BatchTables:
        self._pack()
        return BatchTables.join(self._packed)

    def _retry_on(self, condition: str) -> None:
        """The ledger has room for one condition, so two give way to the one that covers both."""
        self._retry = condition if self._retry in (None, condition) else RETRY_ALWAYS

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
        self._problems.append(
            (self._owner, path, kind, _storable(message), name, row, raw and _storable(raw), reason)
        )

    def _pack(self) -> None:
        rows = table_of(self._rows, self._schema)
        origins = table_of(self._origins, pa.schema([OWNER, CAPTURED]))
        rows = rows.append_column(OWNER, origins[0]).append_column(CAPTURED, origins[1])
        self._packed.append(
            BatchTables(rows, table_of(self._inputs, INPUTS), table_of(self._problems, PROBLEMS))
        )
        self._rows, self._origins, self._inputs, self._problems = [], [], [], []
        self._page_bytes = 0
        self.is_full = sum(t.nbytes for tables in self._packed for t in tables) > _MAX_TABLE_BYTES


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
