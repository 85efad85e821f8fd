"""Who is working on a job: processes of this machine, or the nodes of a cluster."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from pipeline import display
from pipeline.web.folder import Folder


def workers_of(job: psutil.Process, folder: Folder) -> list[dict[str, Any]]:
    """A record for each process or node. A cluster whose folder lies outside is not asked."""
    with suppress(psutil.Error):
        if (cluster := _cluster_of(job)) is None:
            return [_process(child) for child in job.children()]
        if folder.holds(cluster):
            return _nodes(folder.tree(str(cluster), "cluster folder"))
    return []


def _cluster_of(job: psutil.Process) -> Path | None:
    words = [part for word in job.cmdline() for part in _split_option(word)]
    named = (value for option, value in pairwise(words) if option == "--cluster")
    return next((Path(job.cwd(), value) for value in named), None)


def _split_option(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]


def _process(child: psutil.Process) -> dict[str, Any]:
    return {
        "process": child.pid,
        "CPU time": display.duration(sum(child.cpu_times()[:2])),
        "memory": f"{child.memory_info().rss / 1e6:,.0f} MB",
    }


def _nodes(cluster: Path) -> list[dict[str, Any]]:
    from pipeline.cluster.connect import remote_client
    from pipeline.cluster.status import cluster_status

    with remote_client(cluster) as client:
        return [_node(node) for node in cluster_status(client)]


def _node(node: dict[str, Any]) -> dict[str, Any]:
    shown = {name: node[name] for name in ("node", "workers", "tasks")}
    if "load" not in node:  # It did not answer.
        return shown | {"load": "?", "memory": "?"}
    memory = f"{node['memory_used'] / 1e9:.1f} of {node['memory_total'] / 1e9:.1f} GB"
    return shown | {"load": f"{node['load']:.0%}", "memory": memory}
