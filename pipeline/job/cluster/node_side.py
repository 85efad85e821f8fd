"""A job in a guarded process on another machine, which may lack what the client has."""

import dataclasses
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from pipeline.cluster import mounts
from pipeline.errors import RunError, UsageError
from pipeline.job.batch import Batch, Crumb, Work
from pipeline.job.calls import Call
from pipeline.job.cluster import relocation, spot_check
from pipeline.job.cluster.messages import NodeProblem, Reply, Request, explain
from pipeline.job.staging import Staging
from pipeline.sources.base import Listable
from pipeline.storage.store import Store, read_bytes

# Failures of a page that may be the machine's doing.
_DOUBTFUL = re.compile(r"(ModuleNotFound|Import|FileNotFound|Permission)Error: |.* cannot be read")
_MAX_DOUBTFUL = 20
_MOUNT_ADVICE = (
    "Mount the share there. If its path differs, start the workers with --mount THERE=HERE, "
    f"or set {mounts.VARIABLE}=THERE=HERE for a plain `dask worker`."
)


@dataclass
class NodeSide:
    """The job that a node's guarded processes are given. It takes an encoded `Request`."""

    call: Call
    root: str | None
    """Where the client has the source's files, if they are behind a path."""
    url_source: Listable | None
    """The source, if it is behind a URL."""
    marker: str
    """A file that the client has put in the output. A folder without it is another folder."""
    _work_by_place: dict[str | None, Work] = field(default_factory=dict)

    def __call__(self, request: bytes, crumb: Crumb) -> Reply:
        try:
            return self._reply(msgspec.msgpack.decode(request, type=Request), crumb)
        except NodeProblem as problem:
            return Reply(problem=str(problem))
        except (ImportError, OSError, RunError, UsageError) as error:
            cause = error.__cause__ if isinstance(error, UsageError) else error
            if isinstance(error, UsageError) and not isinstance(cause, ImportError):
                raise
            return Reply(problem=explain(f"{type(cause).__name__}: {cause}"), error=str(error))

    def _reply(self, request: Request, crumb: Crumb) -> Reply:
        place = self._find_source(request.checksums)
        work, batch = self._work_at(place), request.batch
        if request.test_file and self._store:
            with suppress(OSError, RunError, UsageError):
                self._store.create({request.test_file: b""})
        if not batch.inputs:
            return Reply()
        if place and self.root:
            batch = relocation.relocated_batch(batch, self.root, place)
        done = _reader(work)(batch, crumb)
        doubtful = _doubtful_failures(batch, done.result)
        if request.is_trial:
            return Reply(doubtful=doubtful)
        if not isinstance(work, Staging):
            return Reply(done, doubtful=doubtful)
        done, files = work.encode(done)
        if request.may_write and self._store:
            with suppress(OSError, RunError):
                self._store.create(files)
                files = {}
        return Reply(done, files, doubtful)

    def _find_source(self, checksums: spot_check.Checksums) -> str | None:
        """The first place that proves to be the client's root."""
        if self.root is None:
            if self.url_source and not self._work_by_place:
                _check_listing(self.url_source)
            return None
        faults = []
        for place in mounts.candidates(self.root):
            if place not in self._work_by_place and not relocation.is_present(place):
                continue
            if (different := spot_check.first_difference(place, checksums)) is None:
                return place
            faults.append(f"its {different} is missing, unreadable or not the client's.")
        fault = faults[0] if faults else f"it cannot see the source {self.root}."
        raise NodeProblem(f"{fault} {_MOUNT_ADVICE}")

    def _work_at(self, place: str | None) -> Work:
        if place not in self._work_by_place:
            try:
                work = self.call.work()
            except Exception as error:  # The user's modules run here.
                raise NodeProblem(explain(f"{type(error).__name__}: {error}")) from None
            if place and self.root:
                relocation.relocate(_reader(work), self.root, place)
            self._work_by_place[place] = work
        return self._work_by_place[place]

    @cached_property
    def _store(self) -> Store | None:
        """The client's output, if this node sees it."""
        staging: Any = self.call.work()
        for place in mounts.candidates(staging.store.location):
            with suppress(OSError, ImportError, RunError, UsageError):
                store: Store = staging.store
                if place != store.location:
                    store = dataclasses.replace(staging.store, location=place)
                read_bytes(store, self.marker)
                return store
        return None


def _check_listing(source: Listable) -> None:
    try:
        if any(not file.fault for inputs in source.list(Counter()) for file in inputs):
            return
    except UsageError as error:
        if isinstance(error.__cause__, ImportError):
            raise
    raise NodeProblem(
        f"it cannot see the source {source.location}. Give its workers the client's credentials."
    )


def _reader(work: Work) -> Work:
    """The part of the work that reads the source."""
    return work.work if isinstance(work, Staging) else work


def _doubtful_failures(batch: Batch, result: Any) -> tuple[tuple[int, str], ...]:
    from pipeline.dataset.tables import Tables  # The client never loads Arrow.

    if not isinstance(result, Tables) or not len(result.problems):
        return ()
    columns = (result.problems[name].to_pylist() for name in ("_owner", "kind", "message"))
    failures = {
        owner: message
        for owner, kind, message in zip(*columns, strict=True)
        if kind == "failed" and _DOUBTFUL.match(message)
    }
    inputs = enumerate(batch.inputs) if failures else ()
    found = [
        (n, failures[file.key]) for n, file in inputs if not file.fault and file.key in failures
    ]
    return tuple(found[:: len(found) // _MAX_DOUBTFUL + 1])
