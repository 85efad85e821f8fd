"""Showing a run's progress: a bar in a terminal or notebook, plain lines elsewhere."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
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
_VIEW_SECONDS, _PUBLISH_SECONDS = 0.25, 1
_LONGEST_GAP_SECONDS = 30


@contextmanager
def showing_progress(
    snapshot: Callable[[], P], is_shown: bool, publish: Callable[[P], None] | None = None
) -> Iterator[None]:
    """Show fresh reports and hand them to `publish`, whatever the run is busy with.

    Each has its own thread, so that the view goes on while a heartbeat waits for its server.
    """
    with ExitStack() as stack:
        if is_shown and sys.stderr is not None:  # A Windows program may have no console.
            show = stack.enter_context(_view())
            stack.enter_context(_repeating(lambda: show(snapshot()), _VIEW_SECONDS))
        if publish:
            stack.enter_context(_repeating(lambda: publish(snapshot()), _PUBLISH_SECONDS))
        yield


@contextmanager
def _repeating(call: Callable[[], None], seconds: float) -> Iterator[None]:
    stop = threading.Event()

    def once() -> None:
        # A closed terminal, a full disk or a silent server is the run's to notice.
        with suppress(OSError, RunError):
            call()

    def repeat() -> None:
        while not stop.wait(seconds):
            once()

    once()
    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    except BaseException:
        stop.set()
        briefly(thread.join)
        raise
    stop.set()
    thread.join()


@contextmanager
def _view() -> Iterator[Watcher]:
    """The one that suits where this process runs."""
    ipython = sys.modules.get("IPython")
    if hasattr(ipython and ipython.get_ipython(), "kernel"):
        yield from _notebook_bar()
    else:
        yield from _terminal_bar() if sys.stderr.isatty() else _plain_lines()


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


def _plain_lines() -> Iterator[Watcher]:
    """Lines come quickly at first and then thin out, so that a long run's log stays short."""
    due, told = 0.0, set[str]()

    def show(report: Progress) -> None:
        nonlocal due
        lines = _untold(report, told)
        if report.seconds >= due:
            due = report.seconds + min(max(report.seconds / 4, 1), _LONGEST_GAP_SECONDS)
            lines.append(f"[{display.duration(report.seconds)}] {report.progress()}")
        for line in lines:
            print(line, file=sys.stderr, flush=True)

    yield show


def _untold(report: Progress, told: set[str]) -> list[str]:
    current = list(report.notes)  # Another thread may add to them.
    notes = [display.printable(note) for note in current if note not in told]
    told.intersection_update(current)
    told.update(current)
    return notes
