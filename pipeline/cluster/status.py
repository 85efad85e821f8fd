"""What each node of a cluster has and does."""

import asyncio
from collections import defaultdict
from typing import Any

from distributed import Client

from pipeline.cluster import checks, in_worker
from pipeline.cluster.workers import Worker, list_workers

_PATIENCE_SECONDS = 5


def cluster_status(client: Client) -> list[dict[str, Any]]:
    """One record for each node. `problem` says why it could not work for this client."""
    return client.sync(_nodes, client)  # type: ignore[no-any-return]


async def _nodes(client: Client) -> list[dict[str, Any]]:
    nodes = defaultdict(list)
    for worker in (await list_workers(client))[1]:
        nodes[worker.node].append(worker)
    return await asyncio.gather(*(_node(name, nodes[name]) for name in sorted(nodes)))


async def _node(name: str, workers: list[Worker]) -> dict[str, Any]:
    record = {
        "node": name,
        "workers": len(workers),
        "tasks": sum(w.info["metrics"]["task_counts"].get("executing", 0) for w in workers),
    }
    packages = list(dict.fromkeys(["html-pipeline", "dask", *checks.requirements()]))
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await workers[0].install()
            measured: dict[str, Any] = await workers[0].ask(in_worker.measure, packages)
    except (OSError, KeyError):  # KeyError: it has just left.
        return record | {"problem": checks.UNREACHABLE}
    return record | measured | {"problem": checks.version_problem(measured)}
