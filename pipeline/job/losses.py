"""What a run takes out of a dataset and does not put back."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.files import read_ledger, read_part
from pipeline.dataset.state import Commit
from pipeline.dataset.tables import field_paths, rows_with_value
from pipeline.dataset.unread import pages_at
from pipeline.job.plan import as_array
from pipeline.report import Counts
from pipeline.storage.store import Store


def find_losses(
    store: Store, gone: list[Commit], come: list[Commit], fields: Iterable[str], may_move: bool
) -> tuple[int, Counts]:
    """The pages, and the rows and values of `fields`, that `gone` has and `come` lacks.

    They are counted page by page, so that new pages hide no loss. With `may_move`, new pages
    make up for the rows and values of those that went.
    """
    signed = [(one, 1) for one in gone] + [(one, -1) for one in come]
    signed = [(commit, sign) for commit, sign in signed if commit.counts.rows]
    if not signed:
        return 0, Counts()
    keys, pages = zip(*(_pages(store, commit) for commit, _ in signed), strict=True)
    signs = np.repeat([sign for _, sign in signed], [len(each) for each in keys])
    _, group = np.unique(np.concatenate(keys), return_inverse=True)
    removed = int(np.bincount(group, signs).clip(0).sum())
    if may_move:
        stays = np.bincount(group, signs > 0) * np.bincount(group, signs < 0) > 0
        group = np.where(stays[group], group, len(stays))

    def lost(rows: Iterable[Any]) -> int:
        each = zip(pages, rows, keys, strict=True)
        counts = np.concatenate([np.bincount(page[r], minlength=len(k)) for page, r, k in each])
        return int(np.bincount(group, signs * counts).clip(0).sum())

    filled = {name: lost(_holders(store, one, name) for one, _ in signed) for name in fields}
    return removed, Counts(rows=lost(slice(None) for _ in signed), filled=filled)


def pages_at_risk(store: Store, gone: list[Commit], come: list[Commit], is_rebuild: bool) -> int:
    """The pages lost from files that fail, or in a rebuild from any that is listed."""
    pages: Counter[str] = Counter()
    suspects = set()
    for commits, sign in (gone, 1), (come, -1):
        for commit in commits:
            inputs, problems = read_ledger(store, commit, "inputs", "problems")
            failures = problems.filter(pc.match_like(problems["kind"], "failed"))
            failed = set(failures["_owner"].to_pylist())
            for one in inputs.select(["_owner", "path", "extracted"]).to_pylist():
                pages[one["path"]] += sign * one["extracted"]
                if sign < 0 and (is_rebuild or one["_owner"] in failed):
                    suspects.add(one["path"])
    return sum(max(pages[path], 0) for path in suspects)


def _pages(store: Store, commit: Commit) -> tuple[Any, Any]:
    """A hash for each of the commit's pages, and for each row its page's place among those."""
    paths = pc.dictionary_encode(_column(store, commit, "_path")).combine_chunks()
    keys = np.fromiter(map(hash, pages_at(paths.dictionary).to_pylist()), np.int64)
    return keys, as_array(paths.indices)


def _holders(store: Store, commit: Commit, field: str) -> Any:
    """For each value of the field, the number of its row."""
    if field not in commit.counts.records and commit.counts.filled.get(field) == commit.counts.rows:
        return slice(None)
    outer, *inner = field_paths(read_ledger(store, commit, "schema")[0].schema)[field]
    column, rows = _column(store, commit, outer.name), np.arange(commit.counts.rows)
    for each in inner:
        rows = rows[as_array(pc.list_parent_indices(column))]
        column = pc.struct_field(pc.list_flatten(column), each.name)
    return rows[as_array(rows_with_value(column))]


def _column(store: Store, commit: Commit, name: str) -> pa.ChunkedArray:
    return pa.concat_tables(read_part(store, part, [name]) for part in commit.parts)[0]
