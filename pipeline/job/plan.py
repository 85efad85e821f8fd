"""Comparing a listing with what a dataset already holds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from pipeline.dataset.files import read_ledger
from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import Commit
from pipeline.dataset.store import Store
from pipeline.errors import UsageError
from pipeline.sources.base import Input, digest

_Keys = np.ndarray[Any, np.dtype[np.uint64]]


@dataclass
class Plan:
    """What must leave the dataset. What must be read is in the backlog."""

    rewrites: list[Rewrite] = field(default_factory=list)
    discards: list[Commit] = field(default_factory=list)
    replaces_rows: bool = False
    """Whether some rows that go will come back, from a changed file."""
    removed: int = 0
    """The pages whose rows go because their files are gone."""


class Inventory:
    """The inputs of some commits, at nine bytes each, to be ticked off against a listing."""

    def __init__(
        self,
        store: Store,
        commits: Iterable[Commit],
        incomplete: list[Commit],
        limits: str,
        follows_renames: bool,
    ) -> None:
        self._store = store
        self._commits = list(commits)
        self._incomplete = {commit.id for commit in incomplete}
        self._cursors: dict[int, int] = {}
        stored, again, finished = [_keys([])], [_keys([])], [_keys([])]
        for commit, inputs in self._ledgers():
            keys = _column(inputs, "_owner")
            resume_at, retry = inputs["resume_at"], inputs["retry"]
            stored.append(keys)
            finished.append(keys[_column(resume_at.is_null())])
            for key, cursor in zip(
                keys[_column(resume_at.is_valid())], resume_at.drop_null(), strict=True
            ):
                self._cursors[int(key)] = max(cursor.as_py(), self._cursors.get(int(key), 0))
            is_due = np.array([under != limits for under in retry.drop_null().to_pylist()], bool)
            again.append(
                keys if commit.id in self._incomplete else keys[_column(retry.is_valid())][is_due]
            )
        # Sorted. An input that several batches shared is in it several times, and found at one.
        self._keys = _sorted(stored)
        self._keys = self._keys[~_find(self._keys, _sorted(again))[1]]
        paused = _keys(self._cursors)
        for key in paused[_find(paused, _sorted(finished))[1]].tolist():
            del self._cursors[key]
        self._listed = np.zeros(len(self._keys), bool)
        self._unmatched_paths: list[_Keys] = [_keys([])]
        self._faults: dict[str, str] = {}
        self._follows_renames = follows_renames
        self._places: dict[int, str] = {}
        """The paths that stored inputs have now, if renames are followed."""

    def tick_off(self, inputs: list[Input]) -> list[Input]:
        """Note that `inputs` are in the source, and return those that need reading."""
        keys = _keys(file.key for file in inputs)
        places, known = _find(keys, self._keys)
        self._listed[places[known]] = True
        unread = [inputs[n] for n in np.flatnonzero(~known).tolist()]
        self._unmatched_paths.append(_keys(digest(file.path) for file in unread))
        self._faults |= {file.path.rstrip("/"): file.fault for file in unread if file.fault}
        if self._follows_renames:
            self._places |= {int(keys[n]): inputs[n].path for n in np.flatnonzero(known).tolist()}
        if self._cursors:
            unread += [
                msgspec.structs.replace(inputs[n], cursor=self._cursors[key])
                for n, key in enumerate(keys.tolist())
                if known[n] and key in self._cursors
            ]
        return unread

    def plan(self, source: str, allow_shrink: bool) -> Plan:
        """Once the listing is complete: what has to go. Refuses what looks like an accident."""
        plan, kept = Plan(), self._keys[self._listed]
        still_there = _sorted(self._unmatched_paths)
        total = 0
        gone: Counter[str] = Counter()
        # Old and new names. Rows come back from a renamed file, or give way to one.
        renamed: set[str] = set()
        for commit, inputs in self._ledgers():
            keys, pages = _column(inputs, "_owner"), _column(inputs, "extracted")
            total += int(pages.sum())
            stale = ~_find(keys, kept)[1]
            moves = self._moves(keys, inputs)
            renamed.update(*moves.values())
            moved = {key: new for key, (_, new) in moves.items()}
            if not stale.any() and not moved:
                continue
            paths = inputs["path"].filter(_mask(stale & (pages > 0))).to_pylist()
            self._refuse_unlisted(paths, source)
            returns = _find(_keys(map(digest, paths)), still_there)[1]
            plan.replaces_rows |= bool(returns.any())
            for path, count, is_back in zip(
                paths, pages[stale & (pages > 0)], returns, strict=True
            ):
                if not is_back:
                    # Only a rename needs the paths, of which there may be millions.
                    gone[path if self._places else ""] += int(count)
            if stale.all():
                plan.discards.append(commit)
            else:
                plan.rewrites.append(Rewrite([commit], keys[stale].tolist(), moved=moved))
        plan.replaces_rows |= not renamed.isdisjoint(gone)
        plan.removed = sum(count for path, count in gone.items() if path not in renamed)
        if plan.removed * 2 > total and not allow_shrink:
            raise UsageError(
                f"Most of the source has vanished: the files behind {plan.removed / total:.0%} of "
                f"the dataset are not in {source}. No rows were deleted. Check the path and "
                "that the share is mounted. If they are meant to go, run with --allow-shrink."
            )
        return plan

    def _moves(self, keys: _Keys, inputs: pa.Table) -> dict[int, tuple[str, str]]:
        """The old and the new path of each stored input whose file has another name now."""
        if not self._places:
            return {}
        stored = zip(keys.tolist(), inputs["path"].to_pylist(), strict=True)
        return {
            key: (old, new) for key, old in stored if (new := self._places.get(key, old)) != old
        }

    def _refuse_unlisted(self, paths: list[str], source: str) -> None:
        for path in paths if self._faults else ():
            for place in (".", *accumulate(path.split("/"), "{}/{}".format)):
                if place in self._faults:
                    raise UsageError(
                        f"Part of {source} could not be listed, at {place}: {self._faults[place]}. "
                        f"The dataset has rows from there, such as {path}. No rows were deleted. "
                        "Make it readable again, or remove it, and run again."
                    )

    def _ledgers(self) -> Iterator[tuple[Commit, pa.Table]]:
        for commit in self._commits:
            yield commit, read_ledger(self._store, commit, "inputs")[0]


def _keys(values: Iterable[int]) -> _Keys:
    return np.fromiter(values, np.uint64)


def _sorted(pieces: list[_Keys]) -> _Keys:
    return np.sort(np.concatenate(pieces))


def _find(keys: _Keys, among: _Keys) -> tuple[Any, Any]:
    """Where `keys` are in the sorted `among`, and which are there. `np.isin` sorts every time."""
    places = np.searchsorted(among, keys)
    found = places < len(among)
    found[found] = among[places[found]] == keys[found]
    return places, found


def _column(data: Any, name: str | None = None) -> Any:
    """A column without nulls as an array. Arrow's own `to_numpy` would import pandas."""
    column = (data[name] if name else data).combine_chunks()
    if pa.types.is_boolean(column.type):
        return np.from_dlpack(column.cast(pa.uint8())).astype(bool)
    return np.from_dlpack(column)


def _mask(values: Any) -> pa.Array:
    bits = pa.py_buffer(np.packbits(values, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(values), [None, bits])
