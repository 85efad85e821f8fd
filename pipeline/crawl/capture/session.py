"""What `fetch` and `render` do around their work: the event loop, progress and the last report."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import msgspec

from pipeline import display
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.job.progress import showing_progress
from pipeline.sources.kinds import BOOKKEEPING
from pipeline.storage import atomic

Work = Callable[[], Coroutine[Any, Any, None]]


def run_with_progress(work: Work, store: CaptureStore, report: FetchReport, progress: bool) -> None:
    """Run `work` to its end, and complete the report."""
    started = time.monotonic()

    def snapshot() -> FetchReport:
        report.seconds, report.pages = round(time.monotonic() - started, 3), store.pages
        return report

    def publish(report: FetchReport) -> None:
        facts = report.to_dict()
        if report.state == "running":  # These may be long.
            facts |= {"failures": {}, "listings": []}
        path = store.folder / BOOKKEEPING / "report.json"
        with atomic.replacing(path, path.with_suffix(".draft"), durable=False) as draft:
            draft.write_bytes(msgspec.json.encode(facts))

    report.dest = str(store.folder)
    store.save_state()
    store.note_unfinished()
    try:
        with showing_progress(snapshot, progress, publish):
            _run_in_own_loop(work)
            store.merge()
        # Pages that failed in a refetch stay due, and the next run tries them.
        store.state.is_refetching &= report.state == "stopped"
        store.save_state()
        report.state = "complete" if report.state == "running" else report.state
        report.failures = dict(sorted(report.failures.items()))
        lines = ("\t".join(map(display.printable, each)) for each in report.failures.items())
        store.write(path := f"{BOOKKEEPING}/failed.txt", [f"{line}\n".encode() for line in lines])
        report.failure_list = str(store.folder / path) if report.failures else ""
    except BaseException:
        report.state = "stopped"
        raise
    finally:
        with suppress(OSError):
            publish(snapshot())


def _run_in_own_loop(work: Work) -> None:
    """Use a thread: a notebook's loop is already running, and on Windows cannot start a browser."""
    factory = getattr(asyncio, "ProactorEventLoop", asyncio.SelectorEventLoop)
    loop = factory()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_until_complete(task)

    task = loop.create_task(work())
    with ThreadPoolExecutor(1, "pipeline-fetch") as pool:
        outcome = pool.submit(run)
        try:
            while not outcome.done():
                with suppress(TimeoutError):  # On Windows, Ctrl-C needs a timed wait.
                    outcome.exception(0.5)
            outcome.result()
        except KeyboardInterrupt:
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(task.cancel)
            raise
        except ExceptionGroup as group:
            error: Exception = group
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            raise error from None
