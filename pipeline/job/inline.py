"""Running a few inputs straight into memory, with no cluster and no dataset."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from pipeline.job.backlog import Backlog
from pipeline.job.calls import Call
from pipeline.job.dispatch import dispatch
from pipeline.job.runners import thread_runner
from pipeline.sources.base import Input


def results_of(call: Call, inputs: Sequence[Input]) -> list[Any]:
    """The results of the batches that `inputs` make, run one at a time in a guarded process."""
    with closing(Backlog()) as backlog, thread_runner(call, 1) as runner:
        backlog.add(inputs)
        return [result for result, _ in dispatch(backlog, runner, call.limits)]
