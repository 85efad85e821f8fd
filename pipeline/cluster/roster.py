"""What the scheduler says of its workers, as slots and as notes for the user."""

import re
import time
from typing import Any

from distributed import Client

from pipeline.cluster.in_worker.admission import ADMITTED, CHECKING, UNREACHABLE
from pipeline.errors import RunError

_SCHEDULER_SECONDS = 60
_ALL_REFUSED_SECONDS = 30
# A worker that the scheduler cannot reach is never sent the checks.
_UNREACHABLE_SECONDS = 30
# Addresses whose traffic is encrypted, or stays on one machine.
PRIVATE = re.compile(r"(tls|wss|inproc)://|\w+://(127\.|\[::1\]|localhost:)")
_WAITING = "No worker is at hand, so the run waits. Start one, or stop the run and resume later."
_NO_CHECKS = f"its checks never started. Unless its error output says why, {UNREACHABLE}"
WorkerInfo = dict[str, Any]


def scheduler_lost() -> RunError:
    """The error that ends a run without a scheduler."""
    return RunError("The scheduler was lost. Once it is back, run the same command to resume.")


def scheduler_info(client: Client) -> dict[str, Any]:
    """The scheduler's record of itself and its workers. Dask's own hides that it is lost."""
    if client.status != "running" or client.scheduler is None:
        raise scheduler_lost()
    try:
        ask = client.scheduler.identity
        return dict(client.sync(ask, n_workers=-1, callback_timeout=_SCHEDULER_SECONDS))
    except OSError:
        raise scheduler_lost() from None


def node_of(worker: WorkerInfo) -> str:
    """A worker's machine, as the user knows it."""
    name, host = str(worker["name"]).partition("#")[0], str(worker["host"])
    return host if "://" in name or name.isdigit() else f"{name} ({host})"


class Roster:
    """The workers' verdicts on themselves. What runs where is the scheduler's decision."""

    def __init__(self, client: Client, run: str) -> None:
        self.slots = 0
        self.is_checking = True
        """Whether some worker has no verdict yet."""
        self._client, self._run = client, run
        self._scheduler_id = None
        self._workers: dict[str, WorkerInfo] = {}
        self._cluster_notes: list[str] = []
        self._verdicts: dict[str, str] = {}
        self._first_seen: dict[str, float] = {}
        self._node_notes: dict[str, str] = {}
        self._last_usable = time.monotonic()

    def refresh(self) -> None:
        """Ask the scheduler. Raises RunError if it is lost, or if no worker can do the job."""
        info, now = scheduler_info(self._client), time.monotonic()
        self._scheduler_id = self._scheduler_id or info["id"]
        if info["id"] != self._scheduler_id:
            raise scheduler_lost()
        for address in self._workers.keys() - info["workers"].keys():
            del self._first_seen[address]
            if self._verdicts.pop(address) == ADMITTED:
                self.note(address, "left or fell silent; its batches went to others.")
        self._workers = info["workers"]
        for address, worker in self._workers.items():
            is_late = now - self._first_seen.setdefault(address, now) > _UNREACHABLE_SECONDS
            verdict = worker["metrics"].get(self._run, _NO_CHECKS if is_late else CHECKING)
            if verdict not in (ADMITTED, CHECKING):
                self.note(address, f"takes no work: {verdict}")
            elif verdict == ADMITTED and self._verdicts.get(address) != ADMITTED:
                self._node_notes.pop(node_of(worker), None)
            self._verdicts[address] = verdict
        admitted = [address for address, verdict in self._verdicts.items() if verdict == ADMITTED]
        self.slots = sum(self._workers[address]["nthreads"] for address in admitted)
        self.is_checking = CHECKING in self._verdicts.values()
        if admitted or self.is_checking or not self._workers:
            self._last_usable = now
        elif now - self._last_usable > _ALL_REFUSED_SECONDS:
            reasons = "\n".join(self._node_notes.values())
            raise RunError(f"No worker can do this job.\n{reasons}\nThen run again.")
        if self._workers and not PRIVATE.match(info["address"]):
            self._cluster_notes = [
                f"The scheduler at {info['address']} uses no TLS: whoever reaches it can read the "
                "rows and run code on its workers. `pipeline cluster init` makes a closed cluster."
            ]

    def note(self, address: str, text: str) -> None:
        """Say something of a worker, in place of what was said of its node before."""
        if worker := self._workers.get(address):
            self._node_notes[node_of(worker)] = f"A worker on {node_of(worker)} {text}"

    @property
    def notes(self) -> list[str]:
        """What the user should know. Any thread may ask."""
        waiting = [] if self.slots or self.is_checking else [_WAITING]
        return [*self._cluster_notes, *self._node_notes.copy().values(), *waiting]
