"""What passes between the client and a guarded process on a node."""

from typing import TypedDict

import msgspec

from pipeline.cluster.spot_check import Samples
from pipeline.job.batch import Batch


class BatchRequest(msgspec.Struct, frozen=True):
    """What the client asks. A batch with no inputs only asks whether the node is ready."""

    batch: Batch
    samples: Samples = {}
    is_trial: bool = False
    """Only the doubts are wanted, and nothing is written."""
    may_write: bool = True

    def encoded(self) -> bytes:
        return msgspec.msgpack.encode(self)


class BatchReply(TypedDict, total=False):
    """What the node answers. A worker without the package can read its built-in types."""

    done: bytes
    """The pickled fields of a `Done`."""
    rest: bytes
    """For a job without an output: the request for what the batch did not get to."""
    files: dict[str, bytes]
    """What the client must write to the output, because the node cannot."""
    kept: str
    """In place of `files`: the token for which the worker hands them over."""
    doubts: dict[int, str]
    """What may be wrong with the node, by the index of each input whose failure suggests it."""
    unconfirmed: dict[int, tuple[int, float, int, int]]
    """The `Sample` of each file that may not be the client's, by the index of its input."""
    problem: str
    """Why the node cannot do the work, with the remedy."""
    error: bytes
    """The pickled error behind the problem, for when the client meets it too."""
