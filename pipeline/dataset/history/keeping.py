"""When a run adds to the history. An unchanged re-run gets no further than this, nor to DuckDB."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from threading import Thread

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
        _bring_up(writer, definition, manifest.commits, manifest.report.started)
        writer.save_history()


def prepare_to_record(writer: Writer) -> None:
    """Load DuckDB while the client only waits for its workers."""
    if writer.definition.history:
        Thread(target=import_module, args=["duckdb"]).start()


def record_run(writer: Writer, started: str, allow_shrink: bool) -> Changes | None:
    """Add this run's changes to the writer's history, with which it is about to finish."""
    if not writer.definition.history:
        return None
    return _bring_up(
        writer, writer.definition, writer.state.working.values(), started, allow_shrink
    )


def _bring_up(
    writer: Writer,
    definition: Definition,
    commits: Collection[Commit],
    time: str,
    allow_shrink: bool = False,
) -> Changes:
    history, covers = writer.history or History(), _digest(definition, commits)
    changes = history.standing
    if history.covers != covers or (allow_shrink and history.unseen):
        from pipeline.dataset.history.recording import record

        earlier = writer.state.manifest.commits
        earlier = earlier if history.covers == _digest(definition, earlier) else []
        history, changes = record(
            writer.store, history, definition, commits, earlier, time, allow_shrink
        )
    standing = Changes(
        unseen=changes.unseen, left_out=changes.left_out, disagreeing=changes.disagreeing
    )
    writer.history = replace(history, covers=covers, checked=time, standing=standing)
    return changes


def _digest(definition: Definition, commits: Collection[Commit]) -> str:
    names = definition.key, sorted(commit.id for commit in commits)
    return hashlib.sha256(repr(names).encode()).hexdigest()[:16]
