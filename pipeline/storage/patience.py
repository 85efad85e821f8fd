"""How long to wait for storage that is silent."""

import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from pipeline.errors import PipelineError, RunError, UsageError

PARTING_SECONDS = 2
# The command line sets this, since only ending the process frees a thread from a hanging mount.
may_end_process = False


def stall_seconds() -> float:
    """After this much silence a run stops."""
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get("PIPELINE_STALL_SECONDS") or 180)) < math.inf:
            return seconds
    raise UsageError("PIPELINE_STALL_SECONDS must be a number of seconds above 0, such as 600.")


def answer_seconds() -> float:
    """After this much silence a request is given up, and made again on a new connection."""
    return stall_seconds() / 4


def stalled(place: str) -> RunError:
    """What ends a run that has waited in vain."""
    return RunError(
        f"{place} has not answered for {stall_seconds():g} s. "
        "Check the server and the network, then run the same command to resume."
    )


def briefly(tidy_up: Callable[[], object]) -> None:
    """Give `tidy_up` a moment, in a run that is stopping. The next run does not depend on it."""

    def attempt() -> None:
        with suppress(OSError, PipelineError):
            tidy_up()

    thread = threading.Thread(target=attempt, name="pipeline-parting", daemon=True)
    thread.start()
    thread.join(PARTING_SECONDS)
