"""A cluster's workers as a client sees them, and calls to `in_worker` inside each.

A function pickled by name needs this package on worker and scheduler, and one pickled by value
can crash another version of Python. So every call is the built-in `eval` on a constant
expression, with its arguments as data. The coroutines here run on the client's event loop.
"""

import asyncio
import hashlib
import inspect
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from distributed import Client

from pipeline.cluster import in_worker

_SOURCE = inspect.getsource(in_worker)
_MODULE = f"pipeline_in_worker_{hashlib.sha256(_SOURCE.encode()).hexdigest()[:16]}"
_INSTALL = """
import sys, types
module = types.ModuleType(name)
exec(compile(source, name, "exec"), vars(module))
sys.modules.setdefault(name, module)
"""
_CALL = "getattr(__import__(module), function)(*arguments)"


@dataclass(frozen=True)
class Worker:
    """One worker process."""

    client: Client
    address: str
    info: dict[str, Any]
    """The scheduler's record of it."""

    @property
    def key(self) -> str:
        """Tells it from a later worker, which may take its port but not its folder."""
        return f"{self.address} {self.info['local_directory']}"

    @property
    def node(self) -> str:
        """Its machine, as the user knows it."""
        name, host = str(self.info["name"]).partition("#")[0], str(self.info["host"])
        return host if name == self.address or name.isdigit() else f"{name} ({host})"

    @property
    def threads(self) -> int:
        """How many tasks it runs at once."""
        return int(self.info["nthreads"])

    async def install(self) -> None:
        """Send it `in_worker`. This comes before any other call."""
        await self._beside_tasks(exec, _INSTALL, {"name": _MODULE, "source": _SOURCE})

    async def ask(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a function of `in_worker` now, however busy the worker is."""
        return await self._beside_tasks(eval, _CALL, _scope(function, arguments))

    async def compute(
        self, when_free: Callable[[], None], function: Callable[..., Any], *arguments: object
    ) -> Any:
        """Call it as a Dask task. `when_free` is called before the result is fetched.

        Raises ConnectionError if the result is lost. Cancelling this withdraws the task.
        """
        key, scope = f"batch-{uuid.uuid4().hex}", _scope(function, arguments)
        future = self.client.submit(eval, _CALL, {}, scope, key=key, workers=[self.address])
        try:
            if error := await future.exception():
                raise error
            if future.status != "finished":
                raise ConnectionError("the task was cancelled")
            when_free()
            # Client.gather waits until a lost result is made again, and holds up others with it.
            assert self.client.scheduler
            response = await self.client.scheduler.gather(keys=[key])
            if response["status"] != "OK":
                raise ConnectionError("a result was lost")
            return response["data"][key]
        finally:
            future.release()

    async def _beside_tasks(self, function: Callable[..., Any], *arguments: object) -> Any:
        answers = await self.client.run(
            asyncio.to_thread, function, *arguments, workers=[self.address]
        )
        return answers[self.address]


def _scope(function: Callable[..., Any], arguments: tuple[object, ...]) -> dict[str, object]:
    return {"module": _MODULE, "function": function.__name__, "arguments": arguments}


async def list_workers(client: Client) -> tuple[dict[str, Any], list[Worker]]:
    """The scheduler's record of itself, and its workers."""
    if client.status != "running" or client.scheduler is None:
        raise ConnectionError("the client is not connected")
    record = await client.scheduler.identity(n_workers=-1)
    return record, [Worker(client, address, info) for address, info in record["workers"].items()]
