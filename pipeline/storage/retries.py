"""Trying a file operation again after a transient error."""

import errno
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, TypeVarTuple

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

_IS_WINDOWS = sys.platform == "win32"
_FIRST_PAUSE_SECONDS = 0.1
_PERMANENT = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP}


def _is_transient(error: BaseException) -> bool:
    is_permanent = isinstance(error, FileNotFoundError | PermissionError)
    return isinstance(error, OSError) and not is_permanent and error.errno not in _PERMANENT


@contextmanager
def if_readable() -> Iterator[None]:
    """Pass over a file that is missing or forbidden. An error that may pass proves neither."""
    try:
        yield
    except OSError as error:
        if _is_transient(error):
            raise


def _is_in_use(error: BaseException) -> bool:
    return _IS_WINDOWS and isinstance(error, PermissionError)


def with_retries(
    call: Callable[[*Arguments], R],
    *arguments: *Arguments,
    may_pass: Callable[[BaseException], bool] = _is_transient,
    retries: int = 4,
) -> R:
    """`call(*arguments)`, tried again with exponential backoff after errors that may pass."""
    for attempt in range(retries):
        try:
            return call(*arguments)
        except OSError as error:
            if not may_pass(error):
                raise
        time.sleep(_FIRST_PAUSE_SECONDS * 2**attempt)
    return call(*arguments)


def when_free(call: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
    """The same, while Windows refuses a file that a reader or a virus scanner has open."""
    return with_retries(call, *arguments, may_pass=_is_in_use, retries=5)
