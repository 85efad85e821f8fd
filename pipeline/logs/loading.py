"""When a process turns to the compiled passes."""

import ctypes
from collections.abc import Callable

# Loading the passes takes about as long as they save on this much text.
BYTES_BEFORE_LOADING = 16 * 2**20
_BYTES_BEFORE_COMPILING = 128 * 2**20
_ADDRESS, _SIZE = ctypes.c_void_p, ctypes.c_ssize_t
_ARRAY = (_ADDRESS, _SIZE)
SCAN = "pipeline.logs.scan"
PROTOTYPE = ctypes.CFUNCTYPE(_SIZE, _SIZE, *_ARRAY, *_ARRAY, *_ARRAY, _SIZE, *_ARRAY)


class Loader:
    """Gives the compiled function when a run has turned out long, and never waits for it."""

    def __init__(self) -> None:
        self._threshold, self._seen = BYTES_BEFORE_LOADING, 0
        self._function: Callable[..., int] | None = None

    def __call__(self, size: int, waiting: int) -> Callable[..., int] | None:
        """`size` bytes are about to be read, in a batch of `waiting`."""
        self._seen += size
        known = max(self._seen, waiting)
        if self._function or known < self._threshold:
            return self._function
        from pipeline.native import machine_code

        self._function = machine_code.load(SCAN, PROTOTYPE)
        if not self._function and known >= _BYTES_BEFORE_COMPILING:
            machine_code.start_build(SCAN)
        return self._function
