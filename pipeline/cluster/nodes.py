"""The processes of a cluster: stock Dask, with settings that are safe on a LAN."""

import asyncio
import ipaddress
import logging
import signal
import socket
import sys
import uuid
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, Security
from distributed.comm.addressing import get_address_host
from distributed.comm.core import connect
from distributed.config import get_loop_factory
from distributed.core import Status
from distributed.system import MEMORY_LIMIT

from pipeline.cluster import mounts, tls
from pipeline.cluster.config import FILE, Config, bracketed
from pipeline.cluster.connect import LOOPBACK, why_unreachable
from pipeline.errors import UsageError

_RETRY_SECONDS = 1
_SETTINGS = {
    # Without the proxy route, which would forward to the workers.
    "distributed.scheduler.http.routes": [
        f"distributed.http.{name}"
        for name in ("scheduler.prometheus", "scheduler.info", "health", "statics")
    ],
    "distributed.worker.http.routes": [],
    # Workers never parse, so a silent one is gone and not busy. It is dropped within twice this.
    "distributed.scheduler.worker-ttl": "10s",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
# Runs in each worker's process.
_PRELOAD = """
import logging, signal

# Ctrl-C reaches every process in the terminal. The nanny stops its worker in good order.
signal.signal(signal.SIGINT, lambda *_: None)

# Stopping in mid-batch and losing the scheduler are routine here, and need no traceback.
logging.getLogger("distributed").setLevel(logging.WARNING)
for name, words in (
    ("worker", "during heartbeat"),
    ("worker.state_machine", "ended with CancelledError"),
    ("nanny", "died unexpectedly"),
):
    logging.getLogger(f"distributed.{name}").addFilter(lambda r, w=words: w not in str(r.msg))
"""


def run_scheduler(config: Config) -> None:
    """Serve until stopped."""
    _until_stopped(_schedule(config, tls.security(config.folder)))


def run_workers(config: Config) -> None:
    """Keep this machine's workers in the cluster until stopped."""
    count = config.workers or CPU_COUNT
    if config.worker_ports and len(config.worker_ports) < 2 * count:
        raise UsageError(
            f"{count} workers need {2 * count} ports. Widen worker_ports in {config.folder / FILE}."
        )
    _until_stopped(_work(config, tls.security(config.folder), count))


def _until_stopped(main: Coroutine[Any, Any, None]) -> None:
    async def stoppable() -> None:
        task = asyncio.ensure_future(main)
        if sys.platform != "win32":
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await task

    logging.getLogger("distributed").setLevel(logging.WARNING)
    with (
        dask.config.set(_SETTINGS),
        suppress(KeyboardInterrupt, asyncio.CancelledError),
        asyncio.Runner(loop_factory=get_loop_factory()) as runner,  # Not Windows' default loop.
    ):
        runner.run(stoppable())


async def _schedule(config: Config, security: Security) -> None:
    dashboard = f"{LOOPBACK}:{config.dashboard_port}"
    # Any web page that the user opens could otherwise reach the dashboard through the browser.
    origins = [dashboard, f"localhost:{config.dashboard_port}"]
    dask.config.set(
        {"distributed.scheduler.dashboard.bokeh-application.allow_websocket_origin": origins}
    )
    try:
        scheduler = await Scheduler(
            host=bracketed(_listening_address(config.host)),
            port=config.port,
            protocol="tls",
            security=security,
            dashboard_address=dashboard,
        )
    except (OSError, RuntimeError) as error:
        raise UsageError(
            f"Cannot listen at {config.address} ({error.__cause__ or error}). Start one scheduler, "
            f"on the machine that {config.folder / FILE} names as host."
        ) from None
    async with scheduler:
        port = scheduler.http_server.port
        _say(f"Scheduler at {config.address}, dashboard at http://{LOOPBACK}:{port}")
        await scheduler.finished()


def _listening_address(host: str) -> str:
    with suppress(ValueError):
        return str(ipaddress.ip_address(host))
    address = socket.gethostbyname(host)
    # Debian resolves a machine's own name to loopback, where no other machine would find it.
    return "0.0.0.0" if address.startswith("127.") and host != "localhost" else address


async def _work(config: Config, security: Security, count: int) -> None:
    told = ""

    def tell(news: str) -> None:
        nonlocal told
        if news != told:
            _say(told := news)

    async def keep_one() -> None:
        # A Dask worker ends for good when it loses its scheduler, and takes its nanny along.
        while True:
            try:
                host = await _own_address(config, security)
            except OSError as error:
                tell(f"Waiting for the scheduler. {why_unreachable(config.address, error)}")
            else:
                try:
                    async with _nanny(config, security, host, count) as nanny:
                        tell(f"Working for {config.address} with {count} of {CPU_COUNT} cores.")
                        await _serve(nanny)
                except (OSError, RuntimeError) as error:
                    tell(f"A worker could not start ({error.__cause__ or error}). Trying again.")
            await asyncio.sleep(_RETRY_SECONDS)

    async with asyncio.TaskGroup() as group:
        for _ in range(count):
            group.create_task(keep_one())


async def _own_address(config: Config, security: Security) -> str:
    """That of the interface which leads to the scheduler. DHCP may change it at any time."""
    connection = await connect(config.address, timeout=3, **security.get_connection_args("worker"))
    try:
        return get_address_host(connection.local_address)
    finally:
        await connection.close()


async def _serve(nanny: Nanny) -> None:
    try:
        await nanny.finished()
    except asyncio.CancelledError:
        # A closing nanny stops listening first, and a worker that is also closing waits for it.
        if nanny.status in (Status.running, Status.closing_gracefully) and nanny.process:
            nanny.close_gracefully()
            await nanny.process.kill(executor_wait=False)
        raise


def _nanny(config: Config, security: Security, host: str, count: int) -> Nanny:
    ports = list(config.worker_ports or ()) or None
    return Nanny(
        config.address,
        security=security,
        # Unique, since the scheduler may still list the worker that this one replaces.
        name=f"{socket.gethostname()}#{uuid.uuid4().hex[:6]}",
        host=bracketed(host),
        nthreads=1,
        memory_limit=config.memory_limit or MEMORY_LIMIT // count,
        port=ports,
        worker_port=ports,
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
        env={mounts.VARIABLE: mounts.unparse(config.mounts)},
        preload=[_PRELOAD],
        silence_logs=logging.WARNING,
    )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
