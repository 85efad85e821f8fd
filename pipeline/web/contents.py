"""A dataset's rows, problems and changes, a screenful at a time."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, TypeVar

import msgspec

from pipeline.dataset.changes import Change
from pipeline.dataset.database import literal
from pipeline.dataset.read import Dataset, open_dataset
from pipeline.dataset.state import State, load_state
from pipeline.report import Counts, add_counts
from pipeline.storage.store import open_store
from pipeline.suggest.empty_pages import list_empty
from pipeline.web import tables
from pipeline.web.folder import Folder

Offset = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Item = TypeVar("Item")
_SHOWN = 50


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
        return tables.table(records, total)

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

    def changes(self, out: str, offset: Offset = 0) -> dict[str, Any]:
        """What the last run changed, one field a line."""
        with self._open(out).comparing() as comparison:
            lines = (line for change in comparison.changes() for line in _lines(change))
            table = tables.table(*_cut(lines, offset))
        return table | {"notes": comparison.notes}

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
