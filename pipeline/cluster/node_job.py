"""A job in a guarded process on a node, which may lack what the client has."""

import dataclasses
import pickle
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from pipeline.cluster import mounts, spot_check
from pipeline.cluster.messages import BatchReply, BatchRequest
from pipeline.errors import PipelineError, RunError
from pipeline.guard.tracker import Tracker
from pipeline.job.batch import Batch, Job
from pipeline.sources.place import InPlace, LocalPlace
from pipeline.storage.store import RemoteStore, Store, read_bytes

# Failures of a page that may be the machine's doing.
_DOUBTFUL = ("missing_module", "unreadable")
_MAX_DOUBTS = 20
_URL_ADVICE = "Give its workers the client's credentials, and the same server."
_MOUNT_ADVICE = (
    "Mount the share there. If its path differs, start the workers with --mount THERE=HERE, "
    f"or set {mounts.VARIABLE}=THERE=HERE for a plain `dask worker`."
)


class _Unfit(Exception):
    """This node cannot do the job. The message has the remedy."""


@dataclass
class NodeJob:
    """Answers an encoded `BatchRequest`."""

    pickled_job: bytes
    """Unpickled only inside a request, so that a module which is missing here can be named."""
    marker: str
    """A file that the client has put in the output. A folder without it is another folder."""
    _found_roots: set[str] = field(default_factory=set)

    def __call__(self, request: bytes, tracker: Tracker) -> BatchReply:
        try:
            return self._reply(msgspec.msgpack.decode(request, type=BatchRequest), tracker)
        except _Unfit as problem:
            gone = RunError(
                f"The source {self._job.source.location} is gone or has changed. "
                "Mount or connect it again, then run again to resume."
            )
            return BatchReply(problem=str(problem), error=pickle.dumps(gone))
        except (ImportError, OSError, PipelineError) as error:
            cause = error.__cause__ if isinstance(error.__cause__, ImportError) else error
            ours = error if isinstance(error, PipelineError) else RunError(str(error))
            reason = "missing_module" if isinstance(cause, ImportError) else "error"
            problem_here = _explain(reason, f"{type(cause).__name__}: {cause}")
            return BatchReply(problem=problem_here, error=pickle.dumps(ours))

    @cached_property
    def _job(self) -> Job:
        job: Job = pickle.loads(self.pickled_job)
        return job

    def _reply(self, request: BatchRequest, tracker: Tracker) -> BatchReply:
        job, batch = self._located_job(request), request.batch
        if not batch.inputs:
            return BatchReply()
        done = job.work(job.source, batch, tracker)
        reply = BatchReply(doubts=_doubts(batch, done.result))
        done, files = job.finish(done)
        if request.is_trial:
            return reply
        if job.output or request.samples:
            # The last input may be half read, and have given rows.
            read = batch.inputs[: done.finished + 1]
            found = spot_check.unconfirmed(job.source, read, request.samples)
            reply["unconfirmed"] = {index: (*sample,) for index, sample in found.items()}
        if files and not (request.may_write and self._write(files)):
            reply["files"] = files
        if not job.output and (rest := batch.rest(done)):
            reply["rest"] = msgspec.structs.replace(request, batch=Batch(rest)).encoded()
        reply["done"] = pickle.dumps(tuple(done))
        return reply

    def _located_job(self, request: BatchRequest) -> Job:
        """The job at the first place that proves to hold the client's files."""
        source = self._job.source
        if source.root is None:
            place = source.place if isinstance(source, InPlace) else None
            if spot_check.first_difference(source, request.samples) or (
                place and not request.batch.inputs and not place.is_present()
            ):
                raise _Unfit(f"it cannot see the client's {source.location}. {_URL_ADVICE}")
            return self._job
        fault = f"it cannot see the source {source.root}."
        for root in mounts.candidates(source.root):
            if root in self._found_roots or LocalPlace(root).is_present():
                self._found_roots.add(root)
                job = self._job.at(root)
                if not (different := spot_check.first_difference(job.source, request.samples)):
                    return job
                fault = f"its {different} is missing, unreadable or not the client's."
        raise _Unfit(f"{fault} {_MOUNT_ADVICE}")

    def _write(self, files: dict[str, bytes]) -> bool:
        with suppress(OSError, RunError):
            if self._store:
                self._store.create(files)
                return True
        return False

    @cached_property
    def _store(self) -> Store | None:
        """The client's output, if this node sees it."""
        assert self._job.output
        theirs: Any = self._job.output.store
        for place in mounts.candidates(theirs.location):
            with suppress(OSError, ImportError, PipelineError):
                store: Store = dataclasses.replace(theirs, location=place)
                if isinstance(store, RemoteStore) and not store.remote.is_answering():
                    return None  # Perhaps only the client can reach it.
                read_bytes(store, self.marker)
                return store
        return None


def _doubts(batch: Batch, result: Any) -> dict[int, str]:
    from pipeline.dataset.tables import BatchTables  # The client never loads Arrow.

    if not isinstance(result, BatchTables) or not len(result.problems):
        return {}
    columns = (result.problems[name].to_pylist() for name in ("_owner", "reason", "message"))
    failures = {
        owner: (reason, message)
        for owner, reason, message in zip(*columns, strict=True)
        if reason in _DOUBTFUL
    }
    inputs = enumerate(batch.inputs) if failures else ()
    found = [(n, file.key) for n, file in inputs if not file.fault and file.key in failures]
    return {n: _explain(*failures[key]) for n, key in found[:: len(found) // _MAX_DOUBTS + 1]}


def _explain(reason: str, failure: str) -> str:
    """The problem and remedy, given an error that a node meets and the client does not."""
    if reason == "missing_module":
        return f"it lacks a module ({failure}). Install that in its workers' environment."
    return (
        f"it meets an error that the client does not ({failure.rstrip('.')}). "
        "Give it the client's packages and files, and the right to read them."
    )
