"""What a run takes out of a dataset and does not put back."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from pipeline.dataset.files import read_ledger
from pipeline.dataset.state import Commit
from pipeline.job.plan import as_array
from pipeline.sources.base import digest
from pipeline.storage.store import Store


class Losses(NamedTuple):
    """Counted file by file, so that new pages do not hide them."""

    pages: int
    rows: int
    still_listed: int
    """Of `pages`, those whose file is still in the source."""
    unreadable: int
    """Of those, the ones whose file could not be read."""


def find_losses(store: Store, before: Mapping[str, Commit], after: Mapping[str, Commit]) -> Losses:
    """The pages and rows that the commits `before` have, and those `after` lack."""
    gone = [_inputs(store, before[name], sign=1) for name in before.keys() - after.keys()]
    come = [_inputs(store, after[name], sign=-1) for name in after.keys() - before.keys()]
    paths, *columns = map(np.concatenate, zip(*gone, *come, strict=True))
    _, file = np.unique(paths, return_inverse=True)
    pages, rows, listed, unreadable = (np.bincount(file, column).clip(0) for column in columns)
    lost = pages, rows, pages[listed > 0], pages[unreadable > 0]
    return Losses(*(int(each.sum()) for each in lost))


def crawl_errors(store: Store, commits: Iterable[Commit]) -> Counter[str]:
    """How often the crawler got each answer in place of a page."""
    errors: Counter[str] = Counter()
    for commit in (commit for commit in commits if commit.counts.skipped):
        (problems,) = read_ledger(store, commit, "problems")
        not_served = pc.match_like(problems["reason"], "not_served")
        errors.update(problems["message"].filter(not_served).to_pylist())
    return errors


def _inputs(store: Store, commit: Commit, sign: int) -> tuple[Any, ...]:
    """For each input: its path's hash, its signed pages and rows, and how it is doing now."""
    inputs, owners = read_ledger(store, commit, "inputs", "owners")
    keys, first = np.unique(as_array(inputs, "_owner"), return_index=True)
    input_of_row = first[np.searchsorted(keys, as_array(owners, "_owner") if len(owners) else [])]
    is_new = np.full(len(inputs), sign < 0)
    return (
        np.fromiter(map(digest, inputs["path"].to_pylist()), np.uint64),
        sign * as_array(inputs, "extracted"),
        sign * np.bincount(input_of_row, minlength=len(inputs)),
        is_new,
        is_new & as_array(inputs["retry"].is_valid()),
    )
