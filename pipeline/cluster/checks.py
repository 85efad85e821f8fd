"""Whether a node has the right Python and libraries, and what a plain Dask cluster lacks."""

import functools
import importlib.metadata
import platform
import re
from collections.abc import Iterable
from typing import Any

from packaging.requirements import Requirement

from pipeline.cluster.workers import Worker

UNREACHABLE = (
    "the scheduler cannot reach it. Check its network, and that its firewall admits the "
    "workers' ports (worker_ports in cluster.yaml)."
)
_PRIVATE = re.compile(r"(tls|wss|inproc)://|\w+://(127\.|\[::1\]|localhost:)")


@functools.cache
def requirements() -> dict[str, Requirement]:
    """The package's dependencies by name, less the optional ones."""
    try:
        declared = map(Requirement, importlib.metadata.requires("html-pipeline") or ())
    except importlib.metadata.PackageNotFoundError:  # Run from a checkout.
        return {}
    return {r.name: r for r in declared if not r.marker or r.marker.evaluate({"extra": ""})}


def version_problem(versions: dict[str, Any]) -> str | None:
    """Why a node with these `in_worker.versions` cannot work for this client, with the remedy."""
    theirs, ours = versions["python"], platform.python_version().rpartition(".")[0]
    if not theirs.startswith(f"{ours}."):
        return f"it runs Python {theirs} and the client {ours}. Start its workers under {ours}."
    found = versions["packages"]
    wanting = {
        name: needed
        for name, needed in requirements().items()
        if not found[name] or not needed.specifier.contains(found[name], prereleases=True)
    }
    if not wanting:
        return None
    faults = (f"has {name} {found[name]}" if found[name] else f"lacks {name}" for name in wanting)
    wanted = " ".join(f'"{needed}"' for needed in wanting.values())
    return f"it {', '.join(faults)}. There, run: pip install {wanted}"


def cluster_notes(scheduler: str, workers: Iterable[Worker]) -> list[str]:
    """What a cluster that someone else started lacks beside one of ours."""
    notes = []
    if not _PRIVATE.match(scheduler):
        notes.append(
            f"The scheduler at {scheduler} uses no TLS: whoever reaches it can read the rows and "
            "run code on its workers. `pipeline cluster init` makes a cluster that is closed."
        )
    workers = list(workers)
    if nodes := _named(worker for worker in workers if not worker.info["nanny"]):
        notes.append(
            f"Workers on {nodes} have no nanny. Pages are guarded as ever, but a worker that "
            "dies is not restarted, and the run goes on without it."
        )
    if nodes := _named(worker for worker in workers if worker.threads > 1):
        notes.append(
            f"Workers on {nodes} have several threads. Each thread drives its own process, so "
            "no speed is lost, but they share one memory limit, and all their batches are done "
            "again if the worker dies."
        )
    return notes


def _named(workers: Iterable[Worker]) -> str:
    nodes = sorted({worker.node for worker in workers})
    return ", ".join(nodes[:3]) + (" and others" if nodes[3:] else "")
