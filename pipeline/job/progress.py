"""Showing a run's progress: a bar in a terminal or notebook, plain lines elsewhere."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol, TypeVar

from pipeline import display
from pipeline.errors import RunError
from pipeline.storage.patience import briefly


class Progress(Protocol):
    """As much of a report as a view shows."""

    seconds: float
    notes: list[str]

    def progress(self) -> str:
        """One line on how far the work is."""

    def share_done(self) -> float | None:
        """From 0 to 1, or None while the total is unknown."""


P = TypeVar("P", bound=Progress)
Watcher = Callable[[Progress], None]
_TICK_SECONDS = 0.25
_LONGEST_GAP_SECONDS = 30


@contextmanager
def ticking(snapshot: Callable[[], P], watchers: Sequence[Callable[[P], None]]) -> Iterator[None]:
    """Hand each watcher a fresh report a few times a second, whatever the run is busy with."""
    stop = threading.Event()

    def tick(watcher: Callable[[P], None]) -> None:
        # A closed terminal, a full disk or a silent server is the run's to notice.
        with suppress(OSError, RunError):
            watcher(snapshot())

    def keep_ticking(watcher: Callable[[P], None]) -> None:
        while not stop.wait(_TICK_SECONDS):
            tick(watcher)

    def finish() -> None:
        stop.set()
        for thread in threads:
            thread.join()

    # A thread for each, so that the view goes on while a heartbeat waits for its server.
    threads = []
    try:
        for watcher in watchers:
            tick(watcher)
            thread = threading.Thread(target=keep_ticking, args=(watcher,), daemon=True)
            thread.start()
            threads.append(thread)
        yield
    except BaseException:
        briefly(finish)
        raise
    finish()


def each_second(watcher: Callable[[P], None]) -> Callable[[P], None]:
    """`watcher`, passing over all but one report a second."""
    due = 0.0

    def throttled(report: P) -> None:
        nonlocal due
        if report.seconds >= due:
            due = report.seconds + 1
            watcher(report)

    return throttled


@contextmanager
def progress_view(enabled: bool) -> Iterator[Watcher]:
    """The watcher that suits where this process runs."""
    if not enabled or sys.stderr is None:  # A Windows program may have no console.
        yield lambda report: None
    elif _in_notebook():
        yield from _notebook_bar()
    elif sys.stderr.isatty():
        yield from _terminal_bar()
    else:
        yield _PlainLines()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def _notebook_bar() -> Iterator[Watcher]:
    from IPython import display as notebook

    handle = notebook.display(notebook.HTML(""), display_id=True)

    def show(report: Progress) -> None:
        row = [display.Share(report.share_done() or 0), report.progress()]
        handle.update(
            notebook.HTML(display.html_table([], [row]) + display.html_alerts(report.notes))
        )

    try:
        yield show
    finally:
        handle.update(notebook.HTML(""))


def _terminal_bar() -> Iterator[Watcher]:
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    text = TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    told: set[str] = set()
    with Bar(BarColumn(), text, console=console, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("", total=None)

        def show(report: Progress) -> None:
            for note in _untold(report, told):
                console.print(note, markup=False, highlight=False)
            share = report.share_done()
            bar.update(task, total=None if share is None else 1, completed=share or 0)
            bar.update(task, description=report.progress(), refresh=True)

        yield show


class _PlainLines:
    """Lines come quickly at first and then thin out, so that a long run's log stays short."""

    def __init__(self) -> None:
        self._due = 0.0
        self._told: set[str] = set()

    def __call__(self, report: Progress) -> None:
        for note in _untold(report, self._told):
            print(note, file=sys.stderr, flush=True)
        if report.seconds >= self._due:
            self._due = report.seconds + min(max(report.seconds / 4, 1), _LONGEST_GAP_SECONDS)
            print(
                f"[{display.duration(report.seconds)}] {report.progress()}",
                file=sys.stderr,
                flush=True,
            )


def _untold(report: Progress, told: set[str]) -> list[str]:
    current = list(report.notes)  # Another thread may add to them.
    notes = [display.printable(note) for note in current if note not in told]
    told.intersection_update(current)
    told.update(current)
    return notes
