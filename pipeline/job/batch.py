"""A job, and the batches in which guarded processes do it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from pipeline.dataset.state import Definition
from pipeline.guard.calls import pickled
from pipeline.guard.tracker import Tracker
from pipeline.sources.base import Input, Locatable
from pipeline.storage.store import Store

RETRY_ALWAYS = "always"


class Batch(msgspec.Struct, frozen=True):
    """The unit of scheduling, retry and commit."""

    inputs: list[Input]
    seconds: float = 5
    """After this long the batch ends early, which bounds the work at risk."""
    bytes_ahead: int = 0
    """The work that waits after it."""
    until: int | None = None
    """The number of a page before which it ends."""

    def rest(self, done: "Done") -> list[Input]:
        """The inputs that `done` did not finish."""
        if not (rest := self.inputs[done.finished :]):
            return []
        return [msgspec.structs.replace(rest[0], cursor=done.cursor), *rest[1:]]


class Done(NamedTuple):
    """A batch's result, and how far it got."""

    result: Any
    finished: int
    """How many inputs are done to their end. The rest go back in the queue."""
    cursor: int = 0
    """How many pages are done of the input after those."""


# Given the source as this machine sees it.
Work = Callable[[Any, Batch, Tracker], Done]


class Output(NamedTuple):
    """The dataset that a job makes."""

    store: Store
    definition: Definition
    follows_renames: bool = False
    """Whether an input keeps its key when its file is renamed. Its rows then get the new path."""


@dataclass(frozen=True)
class Job:
    """All that a guarded process needs in order to do a batch. It is pickled to get there."""

    name: str
    """What its tasks are called on Dask's dashboard."""
    source: Locatable
    work: Work
    output: Output | None = None
    """If there is one, `work` gives `Tables`, which are staged there. The result is a `Commit`."""
    convert: Callable[[Any], Any] | None = None
    """With no output: makes the result from what `work` gives."""
    unused_modules: tuple[str, ...] = ()
    """Modules that `work` does without, so that its processes start sooner."""

    @cached_property
    def pickled(self) -> bytes:
        """It holds the user's functions with their values as of the first time that it is asked."""
        return pickled(self)

    def at(self, root: str) -> "Job":
        """The same job, for a machine that has the source's files under `root`."""
        return replace(self, source=self.source.at(root))

    def __call__(self, encoded: bytes, tracker: Tracker) -> Done:
        batch = msgspec.msgpack.decode(encoded, type=Batch)
        done, files = self.finish(self.work(self.source, batch, tracker))
        if self.output:
            self.output.store.create(files)
        return done

    def finish(self, done: Done) -> tuple[Done, dict[str, bytes]]:
        """The work's result as the client gets it, and the files that the output must be given."""
        if not self.output:
            return done._replace(
                result=self.convert(done.result) if self.convert else done.result
            ), {}
        from pipeline.dataset.files import encode

        commit, files = encode(done.result, self.output.definition)
        return done._replace(result=commit), files
