"""Following a cluster's workers through a run, on the Dask client's event loop."""

import asyncio
import uuid
from collections.abc import AsyncIterator

from distributed import Client, Future
from distributed.scheduler import heartbeat_interval

from pipeline.cluster.workers import Worker, list_workers

# The scheduler takes up to five minutes to give up on a worker that is cut off.
_SILENT_SECONDS = 10
_SCHEDULER_SECONDS = 60
# Dask takes an unknown task to last 0.5 s, and wants a thread for each 5 s of tasks.
_TASKS_PER_THREAD = 10


class WorkerWatch:
    """Yields the workers that answer, by their key, a few times a second.

    Raises OSError once the scheduler is lost or restarted.
    """

    def __init__(self, client: Client) -> None:
        self.scheduler = ""
        """Its address."""
        self._client = client
        self._placeholders: list[Future[int]] = []

    async def __aiter__(self) -> AsyncIterator[dict[str, Worker]]:
        first_id = None
        silences: dict[tuple[str, float], float] = {}
        while True:
            async with asyncio.timeout(_SCHEDULER_SECONDS):
                record, workers = await list_workers(self._client)
            first_id, self.scheduler = first_id or record["id"], record["address"]
            if record["id"] != first_id:
                raise ConnectionError("the scheduler was restarted")
            # Listing costs the scheduler in proportion to its workers.
            pause = max(0.25, len(workers) / 200)
            patience = _SILENT_SECONDS + 2 * heartbeat_interval(len(workers))
            # Adding up pauses, not reading a clock, leaves out the scheduler's own stalls.
            beats = {(worker.key, worker.info["last_seen"]): worker for worker in workers}
            silences = {beat: silences.get(beat, -pause) + pause for beat in beats}
            yield {
                worker.key: worker
                for beat, worker in beats.items()
                if worker.info["status"] == "running" and silences[beat] < patience
            }
            await asyncio.sleep(pause)

    def ask_for_threads(self, count: int) -> None:
        """Have an adaptive cluster start workers, and keep them until `close`.

        It sizes itself by the tasks that wait in the scheduler, and our batches wait in the
        client. So it is given tasks that no worker can run.
        """
        if count and not getattr(self._client.cluster, "_adaptive", None):
            return  # A cluster that adapts out of our sight is only asked for its first worker.
        for _ in range(max(count * _TASKS_PER_THREAD, 1) - len(self._placeholders)):
            key = f"workers-wanted-{uuid.uuid4().hex}"
            self._placeholders.append(self._client.submit(int, key=key, resources={"none": 1}))

    def close(self) -> None:
        """Let an adaptive cluster shrink again."""
        self._placeholders.clear()
