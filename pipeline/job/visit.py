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
from pipeline.sources.base import Listable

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
    error: str | None = None
    """What gave rise to the objection, in case the client meets it too."""


class _Unfit(Exception):
    pass


@dataclass
class Visit:
    """The job that remote guarded processes are given. It takes an encoded `Order`."""

    call: Call
    root: str | None
    """Where the client has the source's files, if they are behind a path."""
    service: Listable | None
    """The source, if it is behind a URL."""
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
            return Answer(objection_to(f"{type(cause).__name__}: {cause}"), error=str(error))

    def _carry_out(self, order: Order, crumb: Crumb) -> Answer:
        place = self._find_source(order.glimpses)
        work = self._work_at(place)
        if order.echo and self._store:
            with suppress(OSError, RunError, UsageError):
                self._store.create({order.echo: b""})
        if (batch := order.batch) is None:
            return Answer()
        if place and self.root:
            batch = whereabouts.relocated(batch, self.root, place)
        done = _reader(work)(batch, crumb)
        suspects = _suspects(batch, done.result)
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

    def _find_source(self, glimpses: whereabouts.Glimpses) -> str | None:
        """The first place that proves to be the client's root."""
        if self.root is None:
            if self.service and not self._works:
                _check_listing(self.service)
            return None
        faults = []
        for place in mounts.candidates(self.root):
            if place not in self._works and not whereabouts.is_present(place):
                continue
            if (different := whereabouts.first_difference(place, glimpses)) is None:
                return place
            faults.append(f"its {different} is missing, unreadable or not the client's.")
        fault = faults[0] if faults else f"it cannot see the source {self.root}."
        raise _Unfit(f"{fault} {_MOUNT_ADVICE}")

    def _work_at(self, place: str | None) -> Work:
        if place not in self._works:
            try:
                work = self.call.work()
            except Exception as error:  # The user's modules run here.
                raise _Unfit(objection_to(f"{type(error).__name__}: {error}")) from None
            if place and self.root:
                whereabouts.relocate(_reader(work), self.root, place)
            self._works[place] = work
        return self._works[place]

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


def _check_listing(source: Listable) -> None:
    try:
        if any(not file.fault for inputs in source.list(Counter()) for file in inputs):
            return
    except UsageError as error:
        if isinstance(error.__cause__, ImportError):
            raise
    raise _Unfit(
        f"it cannot see the source {source.location}. Give its workers the client's credentials."
    )


def _reader(work: Work) -> Work:
    """The part of the work that reads the source."""
    return work.work if isinstance(work, Staging) else work


def _suspects(batch: Batch, result: Any) -> tuple[tuple[int, str], ...]:
    from pipeline.dataset.tables import Tables  # The client never loads Arrow.

    if not isinstance(result, Tables) or not len(result.problems):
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
