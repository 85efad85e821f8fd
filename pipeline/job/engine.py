"""The course of a run, for any source and any batch-to-table function."""

import errno
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from pipeline.dataset import layout
from pipeline.dataset.heartbeat import write_heartbeat
from pipeline.dataset.history.keeping import record_earlier_run, record_run
from pipeline.dataset.rewrite import Rewrite, plan_merges
from pipeline.dataset.state import Commit, State, has_state
from pipeline.dataset.writer import Writer, open_writer
from pipeline.errors import PipelineError, RunError, ShrinkError, UsageError
from pipeline.guard.pool import Pool
from pipeline.job import shrinking
from pipeline.job.backlog import Backlog
from pipeline.job.batch import Job
from pipeline.job.dispatch import dispatch
from pipeline.job.options import Options
from pipeline.job.progress import showing_progress
from pipeline.job.rewriting import stage_rewrites
from pipeline.job.stalls import StallWatch
from pipeline.job.tally import Tally
from pipeline.report import Changes, Report
from pipeline.sources.base import Input
from pipeline.sources.listing import start_listing
from pipeline.storage.patience import briefly
from pipeline.storage.store import LocalStore, Store

# A run that reads less would gain nothing from a compiled scan.
_LONG_RUN_BYTES = 20 * 2**20
# Once all is read: corrections of the rows that depend on other inputs than their own.
Finisher = Callable[[Store, State], list[Rewrite]]
# Once the dataset is locked: given its writer, the listing and the report's notes, a new listing.
Prepare = Callable[[Writer, Iterator[list[Input]], list[str]], Iterator[list[Input]]]


def execute(
    job: Job,
    options: Options,
    blank: Report,
    finisher: Finisher = lambda *_: [],
    prepare: Prepare | None = None,
    last_notes: Callable[[Report, Pool], list[str]] = lambda *_: [],
) -> Report:
    """Bring the job's output to what a clean run would give.

    `blank` has the report's fixed facts: the fields, their `min_fill`, and the unit that it counts.
    `last_notes` is asked while the run's processes are still there. What it says is not stored.
    """
    assert job.output
    _ = job.pickled  # Pickled now, the functions are still what the definition describes.
    store, definition = job.output.store, job.output.definition
    if job.source.location == store.location:
        raise UsageError("The source and the output are the same folder. Name another output.")
    blank = msgspec.structs.replace(blank, source=job.source.location, out=store.location)
    ignored: Counter[str] = Counter()
    try:
        with StallWatch(job.source, store, options.progress) as watch:
            listing = start_listing(job.source, ignored)
            with (
                # A re-run may find nothing to read.
                options.open_pool(job, warm=not has_state(store)) as pool,
                open_writer(store, definition, options.overwrite) as writer,
                closing(Backlog()) as backlog,
            ):
                watch.tally = tally = Tally(blank, backlog, ignored)
                run = _Run(job, options, pool, writer, backlog, tally, watch)
                listing = prepare(writer, listing, tally.notes) if prepare else listing
                report = run.complete(listing, finisher)
                report.notes.extend(last_notes(report, pool))
                return report
    except OSError as error:
        raise RunError(_explain(error, store)) from error


def _explain(error: OSError, store: Store) -> str:
    """The output is blamed only if the error names it."""
    place, cause = str(error.filename or ""), error.strerror or str(error)
    remedy = {
        errno.ENOSPC: "Free some space",
        errno.EDQUOT: "Free some space",
        errno.EMFILE: "Raise the limit on open files, or use fewer workers",
        errno.ENOMEM: "Free some memory, or use fewer workers",
        errno.EAGAIN: "Raise the limit on processes, or use fewer workers",
        errno.EACCES: "Fix the access, or close what has the file open",
    }.get(error.errno or 0, "Remove the cause")
    if place == store.location or place.startswith((f"{store.location}/", f"{store.location}\\")):
        what = f"Could not use the output {store.location}"
    else:
        what = "The run stopped"
    at = f" ({place})" if place and place != store.location else ""
    return f"{what}: {cause}{at}. {remedy}, then run the same command to resume."


@dataclass
class _Run:
    job: Job
    options: Options
    pool: Pool
    writer: Writer
    backlog: Backlog
    tally: Tally
    watch: StallWatch

    def complete(self, listing: Iterator[list[Input]], finisher: Finisher) -> Report:
        store, is_resuming = self.writer.store, bool(self.writer.state.steps)
        if why := self.writer.why_rereading:
            self.tally.notes.append(why)
        heartbeat = partial(write_heartbeat, store)
        try:
            with showing_progress(self.tally.report, self.options.progress, heartbeat):
                record_earlier_run(self.writer)
                is_first = not self.writer.state.working and not self.writer.state.published
                before = dict(self.writer.state.published)
                if not is_first:
                    self._drop_stale(listing)
                if is_first or self.backlog.weight:
                    self._read(listing if is_first else None)
                deleted = 0
                if not self.writer.state.is_settled:
                    self.tally.removed, deleted = shrinking.judge(
                        self.writer, before, self.tally.report(), self.options.allow_shrink
                    )
                    self._rewrite(finisher(store, self.writer.state))
                    self._rewrite(list(plan_merges(self.writer.state.working.values())))
                started = self.tally.report().started
                changes = record_run(self.writer, started, self.options.allow_shrink)
            self._note_failed_builds()
            self._note_losses(deleted, changes)  # Only now, or the progress view would print it.
            report = self.tally.report(state="complete", changes=changes)
            self.writer.finish(report)
        except BaseException as error:
            if isinstance(error, UsageError) or isinstance(store, LocalStore):
                with suppress(OSError):
                    self._leave(error, is_resuming)
            else:
                briefly(partial(self._leave, error, is_resuming))
            raise
        store.remove([layout.PROGRESS])
        return report

    def _leave(self, error: BaseException, is_resuming: bool) -> None:
        """Record how a run ended early. One that got nowhere leaves the dataset as it was."""
        writer, state = self.writer, self.writer.state
        got_nowhere = isinstance(error, PipelineError) and not self.tally.has_read
        is_undone = got_nowhere and not is_resuming and bool(state.published)
        if isinstance(error, layout.TooManyPartitions) or (is_undone and not state.is_settled):
            writer.drop_held()
        if isinstance(error, ShrinkError):
            writer.note_refusal(error.emptied)
        is_untouched = got_nowhere and (state.manifest.report or isinstance(error, UsageError))
        if is_untouched or isinstance(error, ShrinkError):
            writer.store.remove([layout.PROGRESS])
        else:
            write_heartbeat(writer.store, self.tally.report(state="stopped"))

    def _drop_stale(self, listing: Iterator[list[Input]]) -> None:
        """Queue what is new or changed, and take out the rows of what changed or went."""
        from pipeline.job.plan import Inventory, refuse_unlisted

        writer, state, location = self.writer, self.writer.state, self.job.source.location
        follows_renames = bool(self.job.output and self.job.output.follows_renames)
        inventory = Inventory(writer, self.job.source, str(self.options.limits), follows_renames)
        self.tally.is_comparing = True
        for inputs in listing:
            if unread := inventory.tick_off(inputs):
                if not self.backlog.weight:
                    self.pool.warm(self.options.local_workers)
                self.backlog.add(unread)
        self.tally.is_comparing = False
        if inventory.faults and not follows_renames:
            refuse_unlisted(writer.store, state.published.values(), inventory.faults, location)
        discards, rewrites = inventory.plan()
        if rewrites or discards:
            writer.hold()
        if discards:
            writer.commit(None, [commit.id for commit in discards])
        self._rewrite(rewrites)
        self.tally.start_from(state.working.values())

    def _read(self, listing: Iterator[list[Input]] | None) -> None:
        """Run the backlog, while `listing` goes on filling it, and commit each batch."""
        folders = _folders(self.writer.state.working.values())
        self.tally.is_comparing = listing is not None
        with self.options.open_runner(self.job, self.pool) as runner:
            self.tally.runner = runner
            if listing:
                self.backlog.fill_in_background(listing)
                self.tally.is_comparing = False
            for commit, size in dispatch(self.backlog, runner, self.watch):
                folders |= _folders([commit])
                layout.check_partitions(self.writer.definition.partition_by, len(folders))
                self.writer.commit(commit)
                self.tally.add(commit.counts, size)

    def _note_losses(self, rows: int, changes: Changes | None) -> None:
        # The history knows each row by its key, so its count is the better one.
        if self.writer.is_overwriting or not (rows := changes.removed if changes else rows):
            return
        remedy = "If that is not meant, restore the files and run again."
        if count := self.tally.report().skip_codes.get("not_served"):
            remedy = (
                f"The crawl met errors ({count:,}). If they are the cause, crawl and run again."
            )
        self.tally.notes.append(
            f"Rows deleted: {rows:,}, which the source no longer gives. {remedy}"
        )

    def _note_failed_builds(self) -> None:
        if self.tally.report().bytes_read > _LONG_RUN_BYTES and not self.options.cluster:
            from pipeline.native import machine_code

            self.tally.notes.extend(machine_code.failures())

    def _rewrite(self, rewrites: list[Rewrite]) -> None:
        workers = self.options.workers
        for rewrite, commit in stage_rewrites(rewrites, self.writer, self.pool, workers):
            self.writer.commit(commit, [old.id for old in rewrite.commits])


def _folders(commits: Iterable[Commit]) -> set[str]:
    return {part.path.rpartition("/")[0] for commit in commits for part in commit.parts}
