"""A dataset's rows, problems and changes, a screenful from `offset` on, or as a download."""

import secrets
from collections.abc import Iterable
from decimal import Decimal
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from pipeline.dataset.change_cells import cells_of
from pipeline.dataset.database import literal, name
from pipeline.dataset.read import Dataset, open_dataset
from pipeline.dataset.sql import answer
from pipeline.dataset.state import State, existing_state
from pipeline.deliver.export import export as export_file
from pipeline.report import Counts, add_counts
from pipeline.storage.store import open_store
from pipeline.suggest.empty_pages import list_empty
from pipeline.web import tables
from pipeline.web.folder import Folder

Offset = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Item = TypeVar("Item")
_SHOWN = 50


def rows(folder: Folder, out: str, offset: Offset = 0) -> dict[str, Any]:
    """The rows, in the order of a download."""
    state = existing_state(open_store(folder.tree(out, "output")))
    total, key = stored_counts(state).rows, state.manifest.definition.key
    records: list[dict[str, Any]] = []
    for batch in _open(folder, out).ordered_batches() if total else ():
        records += batch.slice(min(offset, len(batch)), _SHOWN - len(records)).to_pylist()
        offset = max(offset - len(batch), 0)
        if len(records) == _SHOWN:
            break
    return tables.table(records, total) | {"keys": [[str(r[k]) for k in key] for r in records]}


def problems(
    folder: Folder, out: str, kind: str = "", text: str = "", offset: Offset = 0
) -> dict[str, Any]:
    """The problems of one `kind`, or all but skipped pages, that mention `text`."""
    store = open_store(folder.tree(out, "output"))
    state = existing_state(store)

    def ask(query: str) -> list[dict[str, Any]]:
        """Of the latest run, so that a refusal's causes show."""
        batches = answer(store, state, state.working.values(), {}, query)
        return [row for batch in batches for row in batch.to_pylist()]

    order = f"list_position([{', '.join(map(literal, tables.KINDS))}], kind)"
    chosen = f"kind = {literal(kind)}" if kind else "kind <> 'skipped'"
    words = "lower(concat_ws(' ', path, field, message, raw))"
    wanted = f"{chosen} AND contains({words}, lower({literal(text.strip())}))"
    counts = ask(
        f"""SELECT kind, count(*) AS count, count(*) FILTER ({wanted}) AS wanted
        FROM problems GROUP BY kind ORDER BY {order}""",
    )
    found = ask(
        f"""FROM problems WHERE {wanted} ORDER BY {order}, path, row, field, message
        LIMIT {_SHOWN} OFFSET {offset}""",
    )
    kinds = [
        (each["kind"], f"{tables.KINDS.get(each['kind'], each['kind'])}s", each["count"])
        for each in counts
    ]
    return tables.problems(found, sum(each["wanted"] for each in counts)) | {"kinds": kinds}


def empty(
    folder: Folder, out: str, field: str, text: str = "", offset: Offset = 0
) -> dict[str, Any]:
    """The pages on which `field` has no value, and whose path holds `text`."""
    found, text = list_empty(_open(folder, out), field), text.strip().lower()
    return tables.problems(*_cut((one for one in found if text in one["path"].lower()), offset))


def changes(folder: Folder, out: str, run: str = "", offset: Offset = 0) -> dict[str, Any]:
    """What one of the `runs` changed, one field a line. By default it is the latest of them."""
    dataset = _open(folder, out)
    times = "SELECT DISTINCT unnest([_from, _to]) AS at FROM history"
    runs = sorted(filter(None, (each["at"] for each in _answer(dataset, times))), reverse=True)
    at = next((each for each in runs if each.isoformat() == run), runs[0] if runs else None)
    with dataset.comparing(at) as comparison:
        changes = takewhile(lambda change: change.at == at, comparison.changes())
        lines, total = _cut(((one, cells) for one in changes for cells in cells_of(one)), offset)
    header = ("change", "key", "field", "old", "new")
    cells = ([one.change, list(one.key.values()), *cells] for one, cells in lines)
    table = tables.table((dict(zip(header, each, strict=True)) for each in cells), total)
    keys = [list(map(str, one.key.values())) for one, _ in lines]
    names = [each.isoformat() for each in runs]
    return table | {"keys": keys, "notes": comparison.notes, "runs": names}


def versions(folder: Folder, out: str, key: list[str]) -> dict[str, Any]:
    """The latest versions of the row with this key, and which of their columns are numbers."""
    dataset = _open(folder, out)
    pairs = zip(dataset.definition.key, key, strict=False)
    is_row = " AND ".join(f"{name(column)} = {literal(text)}" for column, text in pairs)
    latest = f"FROM history WHERE {is_row or 'false'} ORDER BY _from DESC LIMIT 500"
    found = _answer(dataset, latest)
    numbers = {n for row in found for n in row if type(row[n]) in (int, float, Decimal)}
    return tables.table(found) | {"numbers": list(numbers - {*dataset.definition.key})}


def export(
    folder: Folder,
    downloads: str,
    out: str,
    format: Literal["xlsx", "csv", "jsonl"],
    unnest: str = "",
    columns: list[str] | None = None,
) -> dict[str, Any]:
    """Make the file `ticket` in `downloads` first, so that a refusal can be shown in the page."""
    dataset, ticket = folder.tree(out, "output"), f"{secrets.token_hex(12)}.{format}"
    report = export_file(dataset, Path(downloads, ticket), columns=columns or (), unnest=unnest)
    return {"ticket": ticket, "name": f"{dataset.name}.{format}", "alerts": report.alerts()}


def _open(folder: Folder, out: str) -> Dataset:
    return open_dataset(folder.tree(out, "output"))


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
