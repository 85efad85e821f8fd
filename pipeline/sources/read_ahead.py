"""Overlapping the calls to storage that is slow to answer."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 32
_BYTES_AHEAD = 64 * 2**20
# A local call takes less than this, plus the time to copy its bytes.
_LOCAL_SECONDS = 200e-6
_LOCAL_BYTES_PER_SECOND = 1e9
_SLOW_CALLS_IN_A_ROW = 3


def map_ahead(
    call: Callable[[T], R], items: Iterable[T], size: Callable[[T], int] = lambda _: 0
) -> Generator[R, None, None]:
    """`map`, with the calls overlapped in threads once several in a row have been slow.

    On a warm local disk threads would only add their own cost.
    """
    remaining, slow, clock = iter(items), 0, time.perf_counter
    for item in remaining:
        start = clock()
        result = call(item)
        waited = clock() - start - _LOCAL_SECONDS
        slow = slow + 1 if waited > 0.0 and waited > size(item) / _LOCAL_BYTES_PER_SECOND else 0
        yield result
        if slow == _SLOW_CALLS_IN_A_ROW:
            yield from map_in_threads(call, remaining, _THREADS, size)


def map_in_threads(
    call: Callable[[T], R], items: Iterator[T], threads: int, size: Callable[[T], int] = lambda _: 0
) -> Iterator[R]:
    """They are daemons, unlike an executor's, so a call that hangs cannot hold up the exit."""
    tasks: queue.SimpleQueue[tuple[Future[R], T] | None] = queue.SimpleQueue()

    def serve() -> None:
        for future, item in iter(tasks.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call(item))
                except BaseException as error:
                    future.set_exception(error)
        tasks.put(None)

    ahead: deque[tuple[Future[R], int]] = deque()
    held = 0
    try:
        for number, item in enumerate(items):
            if number < threads:
                threading.Thread(target=serve, name="pipeline-read", daemon=True).start()
            ahead.append((Future(), size(item)))
            tasks.put((ahead[-1][0], item))
            held += ahead[-1][1]
            while len(ahead) > 2 * threads or held > _BYTES_AHEAD:
                future, weight = ahead.popleft()
                held -= weight
                yield future.result()
        while ahead:
            yield ahead.popleft()[0].result()
    finally:
        for future, _ in ahead:
            future.cancel()
        tasks.put(None)
