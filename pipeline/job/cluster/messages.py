"""What passes between the client and a guarded process on a node."""

import re
from typing import NamedTuple

import msgspec

from pipeline.job.batch import Batch, Done
from pipeline.job.cluster.spot_check import Checksums


class Request(msgspec.Struct, frozen=True):
    """What the client asks. A batch with no inputs only asks whether the node is ready."""

    batch: Batch
    checksums: Checksums = {}
    is_trial: bool = False
    """Only the doubtful failures are wanted, and nothing is written."""
    may_write: bool = False
    test_file: str | None = None
    """A file to create in the output, to show the client that this node can."""


class Reply(NamedTuple):
    """What the node answers."""

    done: Done | None = None
    files: dict[str, bytes] | None = None
    """What the client must write to the output, because the node cannot."""
    doubtful: tuple[tuple[int, str], ...] = ()
    """Inputs that failed in a way that may be the node's fault: index in the batch, and message."""
    problem: str | None = None
    """Why the node cannot do the work, with the remedy."""
    error: str | None = None
    """The error behind the problem, for when the client meets it too."""


class NodeProblem(Exception):
    """A worker must take no work. It has recovered once it can do the batch `trial`, if any."""

    def __init__(self, problem: str, trial: Batch | None = None) -> None:
        super().__init__(problem)
        self.trial = trial


def explain(failure: str) -> str:
    """The problem and remedy, given an error that a node meets and the client does not."""
    if missing := re.match(r"ModuleNotFoundError: No module named '([^'.]+)", failure):
        return f"it lacks the module {missing[1]}. Install that in its workers' environment."
    return (
        f"it meets an error that the client does not ({failure.rstrip('.')}). "
        "Give it the client's packages and files, and the right to read them."
    )
