"""A job in a guarded process on another machine, which may lack what the client has."""

import dataclasses
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from pipeline.cluster import mounts
from pipeline.dataset.store import Store, read_bytes
from pipeline.errors import RunError, UsageError
from pipeline.job import whereabouts
from pipeline.job.batch import Batch, Crumb, Done, Work
from pipeline.job.calls import Call
from pipeline.job.staging import Staging

# Failures of a page that may be the machine's doing.
_SUSPICIOUS = re.compile(
    r"(ModuleNotFound|Import|FileNotFound|Permission)Error: |.* cannot be read"
)
_MAX_SUSPECTS = 20
_MOUNT_ADVICE = (
    "Mount the share there. If its path differs, start the workers with --mount THERE=HERE, "
    f"or set {mounts.VARIABLE}=THERE=HERE for a plain `dask worker`."
)


class Order(msgspec.Struct, frozen=True):
    """What the client asks. With no batch, it only asks whether the node is ready."""

    batch: Batch | None = None
    glimpses: whereabouts.Glimpses = {}
    is_trial: bool = False
    """Only the suspects are wanted, and nothing is written."""
    may_write: bool = False
    echo: str | None = None
    """A file to write in the output, to show the client that this node can."""


class Answer(NamedTuple):
    """What the node says."""

    objection: str | None = None
    """Why it cannot do the work, with the remedy."""
    done: Done | None = None
    files: dict[str, bytes] | None = None
    """What the client must write to the output in its place."""
    suspects: tuple[tuple[int, str], ...] = ()
    """Inputs, by index in the batch, that failed in a way that may be the node's fault."""


class _Unfit(Exception):
    pass


@dataclass
class Visit:
    """The job that remote guarded processes are given. It takes an encoded `Order`."""

    call: Call
    location: str | None
    """The source, as the client knows it."""
    is_path: bool
    token: str
    """A file that the client has put in the output. A folder without it is another folder."""
    _works: dict[str | None, Work] = field(default_factory=dict)

    def __call__(self, request: bytes, crumb: Crumb) -> Answer:
        try:
            return self._carry_out(msgspec.msgpack.decode(request, type=Order), crumb)
        except _Unfit as error:
            return Answer(str(error))
        except (ImportError, OSError, RunError, UsageError) as error:
            if isinstance(error, UsageError) and not isinstance(error.__cause__, ImportError):
                raise
            cause = error.__cause__ if isinstance(error, UsageError) else error
            return Answer(objection_to(f"{type(cause).__name__}: {cause}"))

    def _carry_out(self, order: Order, crumb: Crumb) -> Answer:
        work = self._work_for(order.glimpses)
        if order.echo and self._store:
            with suppress(OSError, RunError, UsageError):
                self._store.create({order.echo: b""})
        if order.batch is None:
            return Answer()
        done = reader_of(work)(order.batch, crumb)
        suspects = _suspects(order.batch, done.result)
        if order.is_trial:
            return Answer(suspects=suspects)
        if not isinstance(work, Staging):
            return Answer(None, done, None, suspects)
        done, files = work.encode(done)
        if order.may_write and self._store:
            with suppress(OSError, RunError):
                self._store.create(files)
                files = {}
        return Answer(None, done, files, suspects)

    def _work_for(self, glimpses: whereabouts.Glimpses) -> Work:
        """The work, reading from the first place that proves to be the client's source."""
        if self.location is None:
            return self._work_at(None)
        faults = []
        for place in mounts.candidates(self.location):
            if place not in self._works and not self._is_present(place):
                continue
            if (different := whereabouts.first_difference(place, glimpses)) is None:
                return self._work_at(place)
            faults.append(f"its {different} is missing, unreadable or not the client's.")
        fault = faults[0] if faults else f"it cannot see the source {self.location}."
        raise _Unfit(f"{fault} {_MOUNT_ADVICE if self.is_path else 'Give it access.'}")

    def _is_present(self, place: str) -> bool:
        if self.is_path:
            return whereabouts.is_present(place)
        work = self._load(place)
        try:
            listing = whereabouts.source_of(reader_of(work)).list(Counter())
            return any(not file.fault for inputs in listing for file in inputs)
        except UsageError as error:
            if isinstance(error.__cause__, ImportError):
                raise
            return False

    def _work_at(self, place: str | None) -> Work:
        if place not in self._works:
            self._works[place] = self._load(place)
        return self._works[place]

    def _load(self, place: str | None) -> Work:
        try:
            work = self.call.work()
        except Exception as error:  # The user's modules run here.
            raise _Unfit(objection_to(f"{type(error).__name__}: {error}")) from None
        if place and self.location:
            whereabouts.relocate(reader_of(work), self.location, place)
        return work

    @cached_property
    def _store(self) -> Store | None:
        staging: Any = self.call.work()
        for place in mounts.candidates(staging.store.location):
            with suppress(OSError, ImportError, RunError, UsageError):
                store: Store = staging.store
                if place != store.location:
                    store = dataclasses.replace(staging.store, location=place)
                read_bytes(store, self.token)
                return store
        return None


def objection_to(failure: str) -> str:
    """The words for an error that a node meets and the client does not."""
    if missing := re.match(r"ModuleNotFoundError: No module named '([^'.]+)", failure):
        return f"it lacks the module {missing[1]}. Install that in its workers' environment."
    return (
        f"it meets an error that the client does not ({failure.rstrip('.')}). "
        "Give it the client's packages and files, and the right to read them."
    )


def reader_of(work: Work) -> Work:
    """The part of the work that reads the source."""
    return work.work if isinstance(work, Staging) else work


def _suspects(batch: Batch, result: Any) -> tuple[tuple[int, str], ...]:
    if not hasattr(result, "problems") or not len(result.problems):
        return ()
    columns = (result.problems[name].to_pylist() for name in ("_owner", "kind", "message"))
    failures = {
        owner: message
        for owner, kind, message in zip(*columns, strict=True)
        if kind == "failed" and _SUSPICIOUS.match(message)
    }
    inputs = enumerate(batch.inputs) if failures else ()
    found = [
        (n, failures[file.key]) for n, file in inputs if not file.fault and file.key in failures
    ]
    return tuple(found[:: len(found) // _MAX_SUSPECTS + 1])
