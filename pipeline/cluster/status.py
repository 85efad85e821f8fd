"""What each node of a cluster has and does."""

import asyncio
from collections import defaultdict
from typing import Any

from distributed import Client

from pipeline.cluster.in_worker.admission import UNREACHABLE
from pipeline.cluster.roster import WorkerInfo, node_of, scheduler_info
from pipeline.cluster.shipping import needs

_PATIENCE_SECONDS = 5
_ASKED = ("cores", "load", "memory", "python", "dask", "pipeline")


def cluster_status(client: Client) -> list[dict[str, Any]]:
    """One record for each node. `problem` says why it could not work for this client."""
    nodes: defaultdict[str, dict[str, WorkerInfo]] = defaultdict(dict)
    for address, worker in scheduler_info(client)["workers"].items():
        nodes[node_of(worker)][address] = worker

    async def ask_all() -> list[dict[str, Any]]:
        return await asyncio.gather(*(_node(client, name, nodes[name]) for name in sorted(nodes)))

    return list(client.sync(ask_all))


def as_shown(node: dict[str, Any]) -> dict[str, object]:
    """A node's record as a line of a table."""
    shown = {name: node[name] for name in ("node", "workers", "tasks")}
    facts: list[object] = ["?"] * len(_ASKED)
    if "cores" in node:  # It has answered.
        memory = f"{node['memory_used'] / 1e9:.1f} of {node['memory_total'] / 1e9:.1f} GB"
        versions = (node["packages"][name] or "-" for name in ("dask", "html-pipeline"))
        facts = [node["cores"], f"{node['load']:.0%}", memory, node["python"], *versions]
    return shown | dict(zip(_ASKED, facts, strict=True))


async def _node(client: Client, name: str, workers: dict[str, WorkerInfo]) -> dict[str, Any]:
    tasks = sum(each["metrics"]["task_counts"].get("executing", 0) for each in workers.values())
    record, first = {"node": name, "workers": len(workers), "tasks": tasks}, next(iter(workers))
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            answers = await client.run(asyncio.to_thread, needs(), workers=[first])
            return record | dict(answers[first])
    except (OSError, KeyError):  # KeyError: it has just left.
        return record | {"problem": UNREACHABLE}
