"""What changed: in a dataset's history, or between two datasets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain, compress
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from pipeline.dataset import compare
from pipeline.dataset.database import Database, literal, name
from pipeline.dataset.files import captures
from pipeline.dataset.history.log import HistoryLog, history_of
from pipeline.dataset.state import State
from pipeline.dataset.unread import PageFates
from pipeline.errors import UsageError
from pipeline.spec.keys import advise
from pipeline.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("BIGINT", "INTEGER", "SMALLINT", "DOUBLE", "DECIMAL")


class Change(NamedTuple):
    """One row that was added, removed or changed. A change has only the fields that differ."""

    change: str
    key: dict[str, Any]
    old: dict[str, Any] | None
    new: dict[str, Any] | None
    at: datetime | None
    cause: str


class ChangeBatch(NamedTuple):
    """Some changes, column by column."""

    change: pa.Array
    at: pa.Array
    cause: pa.Array
    key: dict[str, pa.Array]
    differs: dict[str, pa.Array]
    old: dict[str, pa.Array]
    new: dict[str, pa.Array]

    def rows(self) -> Iterator[Change]:
        """The same, one at a time."""
        kinds = self.change.to_pylist()
        olds: list[Any] = [None if kind == "added" else {} for kind in kinds]
        news: list[Any] = [None if kind == "removed" else {} for kind in kinds]
        for field, differs in self.differs.items():
            for rows, column in ((olds, self.old[field]), (news, self.new[field])):
                values = column.filter(differs).to_pylist()
                for row, value in zip(compress(rows, differs.to_pylist()), values, strict=True):
                    if row is not None:
                        row[field] = value
        keys = pa.table(self.key).to_pylist()
        return map(Change, kinds, keys, olds, news, self.at.to_pylist(), self.cause.to_pylist())


def key_name(column: str) -> str:
    """What a column of the key is called in a change."""
    return f"key.{column}" if column in ("change", "old", "new", "_at", "_cause") else column


class Comparison(NamedTuple):
    """Changes in the order of time and key, and what the user should know about them."""

    key: Sequence[str]
    batches: Iterator[ChangeBatch]
    notes: list[str]
    has_times: bool = False

    def changes(self) -> Iterator[Change]:
        """The changes, one at a time."""
        return (change for batch in self.batches for change in batch.rows())

    def to_pandas(self, exact: bool) -> "pd.DataFrame":
        """A row for each change, with `old` and `new` as dicts. Decimals are floats, or `exact`."""
        import pandas as pd

        rows = [[c.change, *c.key.values(), c.old, c.new, c.at, c.cause] for c in self.changes()]
        columns = ["change", *map(key_name, self.key), "old", "new", "_at", "_cause"]
        frame = pd.DataFrame(rows if exact else _as_floats(rows), columns=columns)
        return frame if self.has_times else frame.drop(columns="_at")


def _as_floats(value: Any) -> Any:
    if isinstance(value, dict):
        return {field: _as_floats(item) for field, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_floats, value))
    return float(value) if isinstance(value, Decimal) else value


@contextmanager
def in_history(
    store: Store, state: State, since: str | date | None, reread: bool
) -> Iterator[Comparison]:
    """What the last run found, or all runs `since`. With `reread`, changes of the rules too."""
    history, notes = history_of(store, state), []
    when = f"{'>=' if since else '='} {literal(_moment(since) if since else history.checked)}"
    if not state.manifest.definition.history:
        notes.append(f"The spec no longer has `history: true`. It ends at {history.checked[:19]}.")
    elif not state.is_whole:
        notes.append("A run has not finished. Its changes are recorded when it does.")
    if not since and history.changed and history.changed != history.checked:
        latest = datetime.fromisoformat(history.changed).isoformat(timespec="seconds")
        notes.append(f"For the latest changes, pass --since {latest}")
    with compare.open_for_comparing() as database:
        log = HistoryLog(database, store, history)
        # A change is named by the key of its time, whose columns the present key may lack.
        found, keys = log.changes(when, reread), log.keys(when)
        key = list(dict.fromkeys(chain(*keys)))
        always = set(key).intersection(*keys)
        fields = compare.compared_fields(log.columns, always, state.manifest.definition)
        changes = _read(database, found, key, fields, "time" if since else "NULL", "cause")
        yield Comparison(key, changes, notes, has_times=bool(since))


def _moment(since: str | date) -> str:
    """In ISO 8601 with an offset. Without one, a time is this machine's."""
    try:
        day = datetime.fromisoformat(since) if isinstance(since, str) else since
        moment = day if isinstance(day, datetime) else datetime.combine(day, time())
        return moment.astimezone().isoformat()
    except (ValueError, OverflowError, OSError, TypeError):
        raise UsageError(
            f'"{since}" is not a date. Write it like 2026-03-01, or 2026-03-01T08:00+01:00.'
        ) from None


@contextmanager
def between(
    old: tuple[Store, State], new: tuple[Store, State], key: Sequence[str], unseen: bool
) -> Iterator[Comparison]:
    """What differs between two datasets, in the columns that both have.

    With `unseen`, the rows of pages that only one of them could read count as added or removed.
    """
    definitions = [state.manifest.definition for _, state in (old, new)]
    key = list(dict.fromkeys(key or definitions[1].key or definitions[0].key))
    notes = []
    if not key:
        key = list(definitions[1].order)
        notes.append(f"With no key, rows are paired by {' and '.join(key)}. Pass --key COLUMN.")
    if definitions[0].fingerprint != definitions[1].fingerprint:
        notes.append("The datasets were made by different specs or versions, which may show here.")
    with compare.open_for_comparing() as database:
        tables = [database.rows_of(store, state.published.values()) for store, state in (old, new)]
        before, after = kinds = [database.columns(table) for table in tables]
        for (store, state), columns in zip((old, new), kinds, strict=True):
            for column in (column for column in key if column not in columns):
                raise UsageError(
                    f'{store.location} has no column "{column}". {advise(column, columns)}'
                )
            if not state.is_whole:
                notes.append(f"The run of {store.location} is unfinished: rows may be missing.")
        if unshared := sorted(before.keys() ^ after.keys()):
            notes.append(f"Not compared, because only one dataset has them: {', '.join(unshared)}.")
        fields = compare.compared_fields([c for c in after if c in before], key, *definitions)
        shared = ", ".join(_comparable(c, before[c], after[c]) for c in (*key, *fields))
        finds_unseen = not unseen and all("_path" in one.order for one in definitions)
        kept = [*key, *fields, *["_path"] * (finds_unseen and "_path" not in key)]
        stored = [(store, state.published.values()) for store, state in (old, new)]
        sides = []
        for table, definition, one in zip(tables, definitions, stored, strict=True):
            places = "".join(f", {name(c)}" for c in definition.order if c not in key)
            typed = f"(SELECT {shared}{places} FROM {table})"
            sides.append(
                compare.Side(typed, kept, definition.order, captures(*one, definition.order[0]))
            )
        as_json = compare.json_fields(*stored[0]) & compare.json_fields(*stored[1])
        differs = compare.difference_tests(database, sides[1].table, fields, as_json, *definitions)
        left_out = compare.by_key(database, sides[0], sides[1], key, differs)
        lacking = [("new._path", "old._path", "added"), ("old._path", "new._path", "removed")]
        for n, (store, commits) in enumerate(stored if finds_unseen else ()):
            is_unseen = PageFates(database, store, commits, tables[n]).hides(*lacking[n])
            if count := database.run(f"DELETE FROM differences WHERE {is_unseen}")[0][0]:
                notes.append(
                    f"Rows that are not shown, because their page could not be read for "
                    f"{store.location}: {count:,}. Pass --all to see them."
                )
        notes += [
            f"Rows of {store.location} that are left out, because their key is null or a later "
            f"row has it too: {left.rows:,}. Of those, {left.disagreeing:,} have other values."
            for (store, _), left in zip(stored, left_out, strict=True)
            if left.rows
        ]
        yield Comparison(key, _read(database, "differences", key, fields, "NULL", "'site'"), notes)


def _comparable(column: str, *kinds: str) -> str:
    """SQL for a column that may have another type in each dataset."""
    if len(set(kinds)) == 1:
        return name(column)
    are_numbers = all(kind.partition("(")[0] in _NUMBERS and "[" not in kind for kind in kinds)
    common = ("DOUBLE" if "DOUBLE" in kinds else "DECIMAL(38, 9)") if are_numbers else "VARCHAR"
    return f"{name(column)}::{common} AS {name(column)}"


def _read(
    database: Database, found: str, key: Sequence[str], fields: Sequence[str], at: str, cause: str
) -> Iterator[ChangeBatch]:
    wanted = ["change", f"{at}::TIMESTAMPTZ", cause]
    wanted += [f"coalesce(new.{name(column)}, old.{name(column)})" for column in key]
    for field in fields:
        differs = f"change <> 'changed' OR list_contains(fields, {literal(field)})"
        wanted += [
            differs,
            *(f"if({differs}, {row}.{name(field)}, NULL)" for row in ("old", "new")),
        ]
    selected = ", ".join(f"{term} AS c{n}" for n, term in enumerate(wanted))
    order = ", ".join(f"c{n}" for n in (1, *range(3, 3 + len(key)), 0))
    for batch in database.batches(f"SELECT {selected} FROM {found} ORDER BY {order}"):
        change, times, causes, *rest = batch.columns
        keys, values = dict(zip(key, rest, strict=False)), rest[len(key) :]
        by_field = (dict(zip(fields, values[n::3], strict=True)) for n in range(3))
        yield ChangeBatch(change, times, causes, keys, *by_field)
