"""A dataset's rows, problems and changes, a screenful at a time."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import takewhile
from typing import Annotated, Any, TypeVar

import msgspec

from pipeline.dataset.changes import Change
from pipeline.dataset.database import literal, name
from pipeline.dataset.read import Dataset, open_dataset
from pipeline.dataset.state import State, load_state
from pipeline.display import printable
from pipeline.report import Counts, add_counts
from pipeline.storage.store import open_store
from pipeline.suggest.empty_pages import list_empty
from pipeline.web import tables
from pipeline.web.folder import Folder

Offset = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Item = TypeVar("Item")
_SHOWN = 50
_CONTEXT = 60


class Contents:
    """Each call gives the table's rows from `offset` on, and their total."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def rows(self, out: str, offset: Offset = 0) -> dict[str, Any]:
        """The rows, in the order of a download."""
        state = load_state(open_store(self._folder.tree(out, "output")))
        total = stored_counts(state).rows if state else 0
        records: list[dict[str, Any]] = []
        for batch in self._open(out).ordered_batches() if total else ():
            records += batch.slice(min(offset, len(batch)), _SHOWN - len(records)).to_pylist()
            offset = max(offset - len(batch), 0)
            if len(records) == _SHOWN:
                break
        key = state.manifest.definition.key if state else ()
        return tables.table(records, total) | {"keys": [[str(r[k]) for k in key] for r in records]}

    def problems(
        self, out: str, kind: str = "", text: str = "", offset: Offset = 0
    ) -> dict[str, Any]:
        """The problems of one `kind`, or all but skipped pages, that mention `text`."""
        dataset = self._open(out)
        order = f"list_position([{', '.join(map(literal, tables.KINDS))}], kind)"
        chosen = f"kind = {literal(kind)}" if kind else "kind <> 'skipped'"
        words = "lower(concat_ws(' ', path, field, message, raw))"
        wanted = f"{chosen} AND contains({words}, lower({literal(text.strip())}))"
        counts = _answer(
            dataset,
            f"""SELECT kind, count(*) AS count, count(*) FILTER ({wanted}) AS wanted
            FROM problems GROUP BY kind ORDER BY {order}""",
        )
        found = _answer(
            dataset,
            f"""FROM problems WHERE {wanted} ORDER BY {order}, path, row, field, message
            LIMIT {_SHOWN} OFFSET {offset}""",
        )
        kinds = [
            (each["kind"], f"{tables.KINDS.get(each['kind'], each['kind'])}s", each["count"])
            for each in counts
        ]
        return tables.problems(found, sum(each["wanted"] for each in counts)) | {"kinds": kinds}

    def empty(self, out: str, field: str, text: str = "", offset: Offset = 0) -> dict[str, Any]:
        """The pages on which `field` has no value, and whose path holds `text`."""
        found, text = list_empty(self._open(out), field), text.strip().lower()
        return tables.problems(*_cut((one for one in found if text in one["path"].lower()), offset))

    def changes(self, out: str, run: str = "", offset: Offset = 0) -> dict[str, Any]:
        """What one of the `runs` changed, one field a line. By default it is the latest of them."""
        dataset = self._open(out)
        times = "SELECT DISTINCT unnest([_from, _to]) AS at FROM history"
        runs = sorted(filter(None, (each["at"] for each in _answer(dataset, times))), reverse=True)
        at = next((each for each in runs if each.isoformat() == run), runs[0] if runs else None)
        with dataset.comparing(at) as comparison:
            changes = takewhile(lambda change: change.at == at, comparison.changes)
            lines, total = _cut((line for change in changes for line in _lines(change)), offset)
        keys = [list(map(str, line["key"])) for line in lines]
        table = tables.table(map(_around_the_difference, lines), total)
        names = [each.isoformat() for each in runs]
        return table | {"keys": keys, "notes": comparison.notes, "runs": names}

    def versions(self, out: str, key: list[str]) -> dict[str, Any]:
        """The latest versions of the row with this key, and which of their columns are numbers."""
        dataset = self._open(out)
        pairs = zip(dataset.definition.key, key, strict=False)
        is_row = " AND ".join(f"{name(column)} = {literal(text)}" for column, text in pairs)
        latest = f"FROM history WHERE {is_row or 'false'} ORDER BY _from DESC LIMIT 500"
        found = _answer(dataset, latest)
        numbers = {n for row in found for n in row if type(row[n]) in (int, float, Decimal)}
        return tables.table(found) | {"numbers": list(numbers - {*dataset.definition.key})}

    def _open(self, out: str) -> Dataset:
        return open_dataset(self._folder.tree(out, "output"))


def stored_counts(state: State) -> Counts:
    """Of the rows that readers see."""
    return Counts(**add_counts(commit.counts for commit in state.published.values()))


def _answer(dataset: Dataset, query: str) -> list[dict[str, Any]]:
    return [row for batch in dataset.sql_batches(query) for row in batch.to_pylist()]


def _cut(items: Iterable[Item], offset: int) -> tuple[list[Item], int]:
    shown, total = [], 0
    for total, item in enumerate(items, 1):
        if offset < total <= offset + _SHOWN:
            shown.append(item)
    return shown, total


def _lines(change: Change) -> Iterator[dict[str, Any]]:
    start = {"change": change.change, "key": list(change.key.values())}
    if change.old is None or not change.new:
        yield start | {"field": "", "old": change.old or "", "new": change.new or ""}
        return
    for field, new in change.new.items():
        yield start | {"field": field, "old": change.old[field], "new": new}


def _around_the_difference(line: dict[str, Any]) -> dict[str, Any]:
    """A cell is cut short, so two long texts start shortly before they part."""
    old, new = (printable(line[side]) for side in ("old", "new"))
    start = sum(takewhile(bool, map(str.__eq__, old, new))) - _CONTEXT
    return line | {"old": f"...{old[start:]}", "new": f"...{new[start:]}"} if start > 0 else line
