"""Texts that nearly repeat an earlier one, by MinHash. The signatures wait in temporary files."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
from rensa import RMinHash

_RUN, _SHARE = 5, 0.8
# A signature is the last byte of each hash. Texts are compared if they agree in a band of eight.
_HASHES = 128
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# In scripts that are written without spaces, each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^{_UNSPACED}\s!-/:-@\[-`{{-~\u2010-\u206f\u3000-\u303f]+")


def repeats(columns: Iterable[pa.Array]) -> np.ndarray:
    """For each text, whether it shares about 80% of its five-word runs with an earlier one."""
    with ExitStack() as files:
        signatures, *bands = (files.enter_context(TemporaryFile()) for _ in range(_HASHES // 8 + 1))
        count = 0
        for column in columns:
            runs = {row: _runs(text) for row, text in enumerate(column.to_pylist()) if text}
            rows = np.array([row for row, each in runs.items() if each], np.uint64)
            made = np.zeros((len(column), _HASHES), np.uint8)
            hashes = RMinHash.digests_from_token_sets(list(filter(None, runs.values())), _HASHES, 0)
            made[rows] = np.array(hashes, np.uint32).reshape(-1, _HASHES).astype(np.uint8)
            signatures.write(made.tobytes())
            # The row goes in a key's lower half, so that equal keys sort by row.
            for band, keys in zip(bands, made[rows].view(np.uint64).T, strict=True):
                band.write((((keys * _MIXER) >> 32 << 32) | (rows + count)).tobytes())
            count += len(column)

        def signature(row: int) -> np.ndarray:
            signatures.seek(int(row) * _HASHES)
            return np.frombuffer(signatures.read(_HASHES), np.uint8)

        found = np.zeros(count, bool)
        for band in bands:
            band.seek(0)
            (keys := np.fromfile(band, np.uint64)).sort()
            places, buckets = keys.view(np.uint32).reshape(-1, 2).T
            for at in np.flatnonzero((buckets[1:] == buckets[:-1]) & ~found[places[1:]]):
                agreed = np.count_nonzero(signature(places[at]) == signature(places[at + 1]))
                found[places[at + 1]] = agreed >= _SHARE * _HASHES
        return found


def _runs(text: str) -> list[str]:
    """A text of under five words is one run."""
    words = _WORD.findall(text.casefold())
    runs = zip(*(words[start:] for start in range(min(_RUN, len(words)))), strict=False)
    return list(map(" ".join, runs))
