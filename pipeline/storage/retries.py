"""Trying a file operation again after a transient error."""

import errno
import sys
import time
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

_IS_WINDOWS = sys.platform == "win32"
_FIRST_PAUSE_SECONDS = 0.1
_PERMANENT = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP}


def with_retries(call: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
    """`call(*arguments)`, tried again for 1.5 s after errors that a share or a server gets over."""
    try:
        return call(*arguments)
    except OSError as error:
        return _retry(error, _is_transient, 4, call, *arguments)


def when_free(call: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
    """The same for 3 s while Windows refuses a file that a reader or a virus scanner has open."""
    try:
        return call(*arguments)
    except OSError as error:
        return _retry(error, _is_in_use, 5, call, *arguments)


def _is_transient(error: BaseException) -> bool:
    is_permanent = isinstance(error, FileNotFoundError | PermissionError)
    return isinstance(error, OSError) and not is_permanent and error.errno not in _PERMANENT


def _is_in_use(error: BaseException) -> bool:
    return _IS_WINDOWS and isinstance(error, PermissionError)


def _retry(
    error: OSError,
    may_pass: Callable[[BaseException], bool],
    attempts: int,
    call: Callable[[*Arguments], R],
    *arguments: *Arguments,
) -> R:
    if not may_pass(error):
        raise error
    # Only after a failure: entering tenacity takes longer than reading a page from a local disk.
    import tenacity

    time.sleep(_FIRST_PAUSE_SECONDS)
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_pass),
        stop=tenacity.stop_after_attempt(attempts),
        wait=tenacity.wait_exponential(2 * _FIRST_PAUSE_SECONDS),
        reraise=True,
    )(call, *arguments)
