"""The inputs that wait for a worker."""

import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Sequence

import msgspec

from pipeline.sources.base import Input
from pipeline.storage.store import naming

# Opening, parsing and recording a file costs about as much as this many bytes of it.
_FILE_WEIGHT = 12_000
_SPOOL = "the temporary folder, TMPDIR"
_decode = msgspec.msgpack.Decoder(list[Input]).decode


def _weight(inputs: Sequence[Input]) -> int:
    return sum([file.size for file in inputs]) + _FILE_WEIGHT * len(inputs)


class Backlog:
    """A queue that spills to a temporary file, so that millions of inputs take no memory.

    One thread may add to it while another takes from it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spool = tempfile.SpooledTemporaryFile(16 * 2**20)  # noqa: SIM115
        self._read_at = self._write_at = 0
        self._front: deque[Input] = deque()
        self._error: BaseException | None = None
        self._is_closed = False
        self.is_filling = False
        self.weight = 0
        """The work that waits, in bytes."""
        self.total_weight = 0
        self.total_bytes = 0

    def add(self, inputs: Sequence[Input]) -> None:
        """Queue newly listed inputs."""
        weight, encoded = _weight(inputs), msgspec.msgpack.encode(inputs)
        with self._lock, naming(_SPOOL):
            self._spool.seek(self._write_at)
            pickle.dump(encoded, self._spool)
            self._write_at = self._spool.tell()
            self.weight += weight
            self.total_weight += weight
            self.total_bytes += weight - _FILE_WEIGHT * len(inputs)

    def fill_in_background(self, chunks: Iterable[Sequence[Input]]) -> None:
        """Keep adding `chunks` while the work starts. An error surfaces in `is_exhausted`."""

        def fill() -> None:
            try:
                for chunk in chunks:
                    if self._is_closed:
                        break
                    self.add(chunk)
            except BaseException as error:
                self._error = error
            self.is_filling = False

        self.is_filling = True
        (thread := threading.Thread(target=fill, name="pipeline-list", daemon=True)).start()
        thread.join(0.02)  # Or the first batches would be of one file each.

    def put_back(self, inputs: Sequence[Input]) -> None:
        """Return what a batch did not get to. It goes first."""
        with self._lock:
            self._front.extendleft(reversed(inputs))
            self.weight += _weight(inputs)

    def take(self, weight: int) -> list[Input]:
        """The next inputs, until they reach `weight`."""
        taken, total = [], 0
        with self._lock:
            while total < weight and (self._front or self._refill()):
                taken.append(file := self._front.popleft())
                total += file.size + _FILE_WEIGHT
            self.weight -= total
        return taken

    @property
    def is_exhausted(self) -> bool:
        """Whether nothing waits and nothing more will come. Raises what ended the listing."""
        is_filling = self.is_filling  # Read first: the lister sets it last.
        if self._error:
            raise self._error
        return not is_filling and not self.weight

    def close(self) -> None:
        """Stop the listing and free the file."""
        self._is_closed = True
        with self._lock:
            self._spool.close()

    def _refill(self) -> bool:
        while not self._front and self._read_at < self._write_at:
            self._spool.seek(self._read_at)
            self._front.extend(_decode(pickle.load(self._spool)))
            self._read_at = self._spool.tell()
        return bool(self._front)
