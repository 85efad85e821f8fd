"""Deciding whether a run adds to the history. An unchanged re-run does not load DuckDB."""

import hashlib
from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from pipeline.dataset import layout
from pipeline.dataset.state import Commit, Definition, History
from pipeline.dataset.writer import Writer
from pipeline.errors import UsageError
from pipeline.report import Changes


def record_earlier_run(writer: Writer) -> None:
    """Keep the rows that a run without history left, before this one replaces them."""
    manifest, wanted = writer.state.manifest, writer.definition
    if writer.history and writer.history.files and not writer.store.children(layout.HISTORY):
        writer.history = None  # Deleting its folder is the way to be rid of it.
    is_intact = manifest.commits == list(writer.state.published.values())
    is_recorded = manifest.definition.history and writer.history
    if not wanted.history or is_recorded or not manifest.report or not is_intact:
        return
    definition = replace(manifest.definition, key=wanted.key, incidental=wanted.incidental)
    # Those rows may lack the key, or a part. The history then starts with this run.
    columns = {*definition.order, "_url", *definition.fingerprint}
    if writer.incomplete or not all({key, f'field "{key}"'} & columns for key in wanted.key):
        return
    with suppress(UsageError):
        _update(writer, definition, manifest.commits, manifest.report.started)
        writer.save_history()


def record_run(writer: Writer, started: str, allow_shrink: bool) -> Changes | None:
    """Add this run's changes to the writer's history, with which it is about to finish."""
    if not writer.definition.history:
        return None
    return _update(writer, writer.definition, writer.state.working.values(), started, allow_shrink)


def _update(
    writer: Writer,
    definition: Definition,
    commits: Collection[Commit],
    time: str,
    allow_shrink: bool = False,
) -> Changes:
    history, digest = writer.history or History(), _digest(definition, commits)
    changes, is_due = history.unchanged, history.compared != digest
    has_rows = history.eras or any(commit.parts for commit in commits)
    if has_rows and (is_due or (allow_shrink and history.unseen)):
        from pipeline.dataset.compare import open_for_comparing
        from pipeline.dataset.history.log import HistoryLog
        from pipeline.dataset.history.recording import Recording

        earlier = writer.state.manifest.commits
        earlier = earlier if history.compared == _digest(definition, earlier) else []
        with open_for_comparing() as database:
            log = HistoryLog(database, writer.store, history)
            recording = Recording(log, definition, commits, allow_shrink)
            history, changes = recording.write(earlier, time)
    unchanged = Changes(
        unseen=changes.unseen, left_out=changes.left_out, disagreeing=changes.disagreeing
    )
    writer.history = replace(history, compared=digest, checked=time, unchanged=unchanged)
    return changes


def _digest(definition: Definition, commits: Collection[Commit]) -> str:
    names = definition.key, sorted(commit.id for commit in commits)
    return hashlib.sha256(repr(names).encode()).hexdigest()[:16]
