"""What changed: in a dataset's history, or between two datasets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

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

    def as_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        key = {_key_name(column): value for column, value in self.key.items()}
        at = {"_at": self.at} if self.at else {}
        cause = {"_cause": self.cause} if self.cause != "site" else {}
        return {"change": self.change, **key, "old": self.old, "new": self.new, **at, **cause}


def _key_name(column: str) -> str:
    """What a column of the key is called in a change."""
    return f"key.{column}" if column in ("change", "old", "new", "_at", "_cause") else column


class Comparison(NamedTuple):
    """Changes in the order of time and key, and what the user should know about them."""

    key: Sequence[str]
    changes: Iterator[Change]
    notes: list[str]
    has_times: bool = False

    def to_pandas(self, exact: bool) -> "pd.DataFrame":
        """A row for each change, with `old` and `new` as dicts. Decimals are floats, or `exact`."""
        import pandas as pd

        rows = [[c.change, *c.key.values(), c.old, c.new, c.at, c.cause] for c in self.changes]
        columns = ["change", *map(_key_name, self.key), "old", "new", "_at", "_cause"]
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
) -> Iterator[Change]:
    identity = (f"{c} := coalesce(new.{c}, old.{c})" for c in map(name, key))
    wanted = f"change, struct_pack({', '.join(identity)}), {at}::TIMESTAMPTZ, {cause}"
    for field in fields:
        differs = f"change <> 'changed' OR list_contains(fields, {literal(field)})"
        wanted += f", if({differs}, {{'old': old.{name(field)}, 'new': new.{name(field)}}}, NULL)"
    for batch in database.batches(f"SELECT {wanted} FROM {found} ORDER BY 3, 2, 1"):
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        for kind, its_key, when, why, *pairs in rows:
            differing = [(field, pair) for field, pair in zip(fields, pairs, strict=True) if pair]
            old = None if kind == "added" else {field: pair["old"] for field, pair in differing}
            new = None if kind == "removed" else {field: pair["new"] for field, pair in differing}
            yield Change(kind, its_key, old, new, when, why)
