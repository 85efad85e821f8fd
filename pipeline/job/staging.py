"""Turning a batch's tables into staged files, in a guarded process."""

from dataclasses import dataclass

from pipeline.dataset.state import Definition
from pipeline.job.batch import Batch, Crumb, Done, Work
from pipeline.storage.store import Store


@dataclass(frozen=True)
class Staging:
    """On a worker: do the work, and stage its tables as files. The result is their `Commit`."""

    work: Work
    store: Store
    definition: Definition

    def __call__(self, batch: Batch, crumb: Crumb) -> Done:
        done, files = self.encode(self.work(batch, crumb))
        self.store.create(files)
        return done

    def encode(self, done: Done) -> tuple[Done, dict[str, bytes]]:
        """`done` with a `Commit` for its tables, and the files that the store must be given."""
        from pipeline.dataset.files import encode

        commit, files = encode(done.result, self.definition)
        return done._replace(result=commit), files
