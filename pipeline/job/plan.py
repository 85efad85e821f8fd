"""Comparing a listing with what a dataset already holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, compress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.dataset.files import read_ledger
from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import Commit
from pipeline.dataset.writer import Writer
from pipeline.errors import UsageError
from pipeline.sources.base import Input, Locatable
from pipeline.sources.neighbours import Zipped
from pipeline.sources.packed import Packed
from pipeline.sources.read_ahead import map_ahead
from pipeline.sources.tree import Tree
from pipeline.storage.store import Store

_Keys = np.ndarray[Any, np.dtype[np.uint64]]


class Inventory:
    """The inputs of a dataset, at nine bytes each, to be ticked off against a listing."""

    def __init__(
        self, writer: Writer, source: Locatable, limits: str, follows_renames: bool
    ) -> None:
        self._store, self._commits = writer.store, list(writer.state.working.values())
        incomplete = {commit.id for commit in writer.incomplete}
        url_at = lru_cache(2)(source.url_at) if isinstance(source, Tree | Packed) else None
        cursors: dict[int, int] = {}
        stored, again, finished = ([_keys([])] for _ in range(3))
        for commit, inputs in self._ledgers():
            keys = as_array(inputs, "_owner")
            resume_at, retry = inputs["resume_at"], inputs["retry"]
            is_paused = as_array(resume_at.is_valid())
            stored.append(keys)
            finished.append(keys[~is_paused])
            for key, cursor in zip(keys[is_paused].tolist(), resume_at.drop_null(), strict=True):
                cursors[key] = max(cursor.as_py(), cursors.get(key, 0))
            is_due = np.array(retry.drop_null().to_pylist(), object) != limits
            retried = keys[as_array(retry.is_valid())][is_due]
            again.append(keys if commit.id in incomplete else retried)
            again += _with_stale_links(inputs, url_at) if url_at else ()
        has_ended = _find(_keys(cursors), _sorted(finished))[1]
        self._cursors = dict(compress(cursors.items(), ~has_ended))
        # Sorted. An input that several batches shared is in it several times, and found at one.
        self._keys = _sorted(stored)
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

    def plan(self) -> tuple[list[Commit], list[Rewrite]]:
        """Once the listing is complete: the commits that go whole, and those that go in part."""
        discards, rewrites, kept = [], [], self._keys[self._listed]
        for commit, inputs in self._ledgers():
            keys = as_array(inputs, "_owner")
            stale, moved = keys[~_find(keys, kept)[1]], self._moved(keys, inputs["path"])
            if 0 < len(stale) == len(keys):
                discards.append(commit)
            elif len(stale) or moved:
                rewrites.append(Rewrite([commit], stale.tolist(), moved=moved))
        return discards, rewrites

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


def _with_stale_links(inputs: pa.Table, url_at: Callable[[Zipped], Any]) -> Iterator[_Keys]:
    """The inputs whose links took URLs from other pages, which give others now."""
    linking = inputs.filter(inputs["links"].is_valid())
    rows = defaultdict(list)
    for row, zipped in enumerate(linking["zipped"].to_pylist()):
        rows[zipped and tuple(zipped)].append(row)
    for zipped, some in rows.items():
        links = linking["links"].take(some).combine_chunks()
        owners = np.repeat(as_array(linking, "_owner")[some], np.diff(as_array(links.offsets)))
        paths = links.keys.dictionary_encode()
        names = [name.encode().decode("unicode_escape") for name in paths.dictionary.to_pylist()]
        with suppress(OSError):  # Then all are read again, which reports the error.
            urls = pa.array(map_ahead(url_at(zipped), names), pa.string())
            now, then = (each.fill_null("\0") for each in (urls.take(paths.indices), links.items))
            owners = owners.compress(as_array(pc.not_equal(now, then)))
        yield np.unique(owners)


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
