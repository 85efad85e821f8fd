"""Comparing a listing with what a dataset already holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, compress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from pipeline.dataset.files import read_ledger
from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import Commit
from pipeline.errors import UsageError
from pipeline.job.batch import RETRY_ON_CHANGE
from pipeline.sources.base import Input, Listable
from pipeline.sources.neighbours import Zipped
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.tree import Tree
from pipeline.storage.store import Store

_Keys = np.ndarray[Any, np.dtype[np.uint64]]


@dataclass
class Plan:
    """What must leave the dataset. What must be read is in the backlog."""

    rewrites: list[Rewrite] = field(default_factory=list)
    discards: list[Commit] = field(default_factory=list)
    last: Rewrite | None = None
    """Drops an input that others link to. Until then, a resumed run sees that they are stale."""


class Inventory:
    """The inputs of some commits, at nine bytes each, to be ticked off against a listing."""

    def __init__(
        self,
        store: Store,
        commits: Iterable[Commit],
        incomplete: list[Commit],
        limits: str,
        follows_renames: bool,
        source: Listable,
    ) -> None:
        self._store = store
        self._commits = list(commits)
        self._incomplete = {commit.id for commit in incomplete}
        self._cursors: dict[int, int] = {}
        stored, again, finished, linking = ([_keys([])] for _ in range(4))
        for commit, inputs in self._ledgers():
            keys = as_array(inputs, "_owner")
            resume_at, retry = inputs["resume_at"], inputs["retry"]
            stored.append(keys)
            finished.append(keys[as_array(resume_at.is_null())])
            for key, cursor in zip(
                keys[as_array(resume_at.is_valid())], resume_at.drop_null(), strict=True
            ):
                self._cursors[int(key)] = max(cursor.as_py(), self._cursors.get(int(key), 0))
            retried = keys[as_array(retry.is_valid())]
            conditions = np.array(retry.drop_null().to_pylist(), object)
            again.append(_keys(_with_stale_links(inputs, source)))
            is_linking = conditions == RETRY_ON_CHANGE
            linking.append(retried[is_linking])
            is_due = ~is_linking & (conditions != limits)
            again.append(keys if commit.id in self._incomplete else retried[is_due])
        paused = _keys(self._cursors)
        for key in paused[_find(paused, _sorted(finished))[1]].tolist():
            del self._cursors[key]
        self._linking = _sorted(linking)
        # Half of an input must not be queued if all of it may have to follow.
        again.append(np.intersect1d(_keys(self._cursors), self._linking))
        # Sorted. An input that several batches shared is in it several times, and found at one.
        self._keys = _sorted(stored)
        self._targets = np.unique(self._keys) if len(self._linking) else _keys([])
        """The inputs that links may have taken their URLs from."""
        self._is_target_listed = np.zeros(len(self._targets), bool)
        self._keys = self._keys[~_find(self._keys, _sorted(again))[1]]
        self._listed = np.zeros(len(self._keys), bool)
        self.faults: dict[str, str] = {}
        """What could not be listed, with the cause."""
        self._places: dict[int, str] | None = {} if follows_renames else None
        """The paths that stored inputs have now, if they keep their key when renamed."""

    def tick_off(self, inputs: list[Input]) -> list[Input]:
        """Note that `inputs` are in the source, and return those that need reading."""
        keys = _keys(file.key for file in inputs)
        places, known = _find(keys, self._keys)
        self._listed[places[known]] = True
        if len(self._targets):
            targets, is_target = _find(keys, self._targets)
            self._is_target_listed[targets[is_target]] = True
        unread = [inputs[n] for n in np.flatnonzero(~known).tolist()]
        self.faults |= {file.path.rstrip("/"): file.fault for file in unread if file.fault}
        if self._places is not None:
            self._places |= {inputs[n].key: inputs[n].path for n in np.flatnonzero(known).tolist()}
        if self._cursors:
            unread += [
                msgspec.structs.replace(inputs[n], cursor=self._cursors[key])
                for n, key in enumerate(keys.tolist())
                if known[n] and key in self._cursors
            ]
        return unread

    @property
    def has_stale_links(self) -> bool:
        """Once the listing is complete: whether a page that links may lead to changed or went."""
        return not self._is_target_listed.all()

    def take_linking(self, inputs: list[Input]) -> list[Input]:
        """From a second listing, the unchanged inputs with such links, which now need reading."""
        keys = _keys(file.key for file in inputs)
        places, is_due = _find(keys, self._keys)
        is_due &= _find(keys, self._linking)[1]
        is_due[is_due] = self._listed[places[is_due]]
        self._listed[places[is_due]] = False
        return [inputs[n] for n in np.flatnonzero(is_due).tolist()]

    def plan(self) -> Plan:
        """Once the listing is complete: what has to go."""
        plan, kept = Plan(), self._keys[self._listed]
        gone_targets = self._targets[~self._is_target_listed]
        for commit, inputs in self._ledgers():
            keys = as_array(inputs, "_owner")
            stale = ~_find(keys, kept)[1]
            moved = self._moved(keys, inputs["path"])
            if not stale.any() and not moved:
                continue
            if not plan.last and _find(keys, gone_targets)[1].any():
                plan.last = Rewrite([commit], keys[stale].tolist())
            elif stale.all():
                plan.discards.append(commit)
            else:
                plan.rewrites.append(Rewrite([commit], keys[stale].tolist(), moved=moved))
        return plan

    def _moved(self, keys: _Keys, paths: pa.ChunkedArray) -> dict[int, str]:
        """The new paths of the stored inputs that have one."""
        if not (places := self._places):
            return {}
        stored = zip(keys.tolist(), paths.to_pylist(), strict=True)
        return {key: places[key] for key, old in stored if places.get(key, old) != old}

    def _ledgers(self) -> Iterator[tuple[Commit, pa.Table]]:
        for commit in self._commits:
            yield commit, read_ledger(self._store, commit, "inputs")[0]


def refuse_unlisted(
    store: Store, commits: Iterable[Commit], faults: dict[str, str], source: str
) -> None:
    """Refuse if the listing missed a place that gave rows."""
    for commit in commits:
        try:
            (inputs,) = read_ledger(store, commit, "inputs")
        except UsageError:  # Rebuilding is the remedy for a damaged ledger.
            continue
        for path in compress(inputs["path"].to_pylist(), inputs["extracted"].to_pylist()):
            for place in faults.keys() & (".", *accumulate(path.split("/"), "{}/{}".format)):
                raise UsageError(
                    f"Part of {source} could not be listed, at {place}: {faults[place]}. "
                    f"The dataset has rows from there, such as {path}. No rows were deleted. "
                    "Make it readable again, or remove it, and run again."
                )


def _with_stale_links(inputs: pa.Table, source: Listable) -> Iterator[int]:
    """The inputs whose links took URLs from unlisted pages, which give others now."""
    groups: defaultdict[Zipped, list[dict[str, Any]]] = defaultdict(list)
    for one in inputs.filter(inputs["links"].is_valid()).to_pylist():
        groups[one["zipped"] and tuple(one["zipped"])].append(one)
    for zipped, group in groups.items():
        paths, now = list({path for one in group for path, _ in one["links"]}), set()
        with suppress(OSError):  # Reading the page again reports it.
            if isinstance(source, Tree) and (url_at := source.url_at(zipped)):
                now = set(zip(paths, map_ahead(url_at, paths), strict=True))
        yield from (one["_owner"] for one in group if not now.issuperset(one["links"]))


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


def as_array(data: Any, name: str | None = None) -> Any:
    """A column without nulls as an array. Arrow's own `to_numpy` would import pandas."""
    column = data[name] if name else data
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_boolean(column.type):
        return np.from_dlpack(column.cast(pa.uint8())).astype(bool)
    return np.from_dlpack(column)
