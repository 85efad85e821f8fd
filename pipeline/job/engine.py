"""The course of a run, for any source and any batch-to-table function."""

import errno
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import msgspec

from pipeline.dataset import layout
from pipeline.dataset.heartbeat import write_heartbeat
from pipeline.dataset.history.keeping import prepare_to_record, record_earlier_run, record_run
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
from pipeline.job.progress import each_second, progress_view, ticking
from pipeline.job.rewriting import stage_rewrites
from pipeline.job.tally import Tally
from pipeline.report import Changes, Counts, Report, add_counts
from pipeline.sources.base import Input
from pipeline.sources.listing import start_listing
from pipeline.storage.store import Store

# A first run that was stopped before this many pages says nothing about the source.
_FEW_PAGES = 10
# A run that reads less would gain nothing from a compiled scan.
_LONG_RUN_BYTES = 20 * 2**20


class Finisher(Protocol):
    """Corrects rows that depend on other inputs than their own, once all have been read."""

    def watch(self, listing: Iterable[list[Input]]) -> Iterator[list[Input]]:
        """The same listing."""

    def rewrites(self, store: Store, state: State) -> list[Rewrite]:
        """The corrections."""


# Once the dataset is locked: given its writer, the listing and the report's notes, a new listing.
Prepare = Callable[[Writer, Iterator[list[Input]], list[str]], Iterator[list[Input]]]


def execute(
    job: Job,
    options: Options,
    blank: Report,
    finisher: Finisher | None = None,
    prepare: Prepare | None = None,
) -> Report:
    """Bring the job's output to what a clean run would give.

    `blank` has the report's fixed facts: the fields, their `min_fill`, and the unit that it counts.
    """
    assert job.output
    _ = job.pickled  # Pickled now, the functions are still what the definition describes.
    store, definition = job.output.store, job.output.definition
    if job.source.location == store.location:
        raise UsageError("The source and the output are the same folder. Name another output.")
    blank = msgspec.structs.replace(blank, source=job.source.location, out=store.location)
    ignored: Counter[str] = Counter()
    listing = start_listing(job.source, ignored)
    try:
        with (
            # A re-run may find nothing to read.
            options.open_pool(job, warm=not has_state(store)) as pool,
            open_writer(store, definition, options.overwrite) as writer,
            closing(Backlog()) as backlog,
        ):
            run = _Run(job, options, pool, writer, backlog, Tally(blank, backlog, ignored))
            listing = prepare(writer, listing, run.tally.notes) if prepare else listing
            return run.complete(finisher.watch(listing) if finisher else listing, finisher)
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

    def complete(self, listing: Iterator[list[Input]], finisher: Finisher | None) -> Report:
        store, is_resuming = self.writer.store, bool(self.writer.state.steps)
        if why := self.writer.why_rereading:
            self.tally.notes.append(why)
        try:
            with (
                progress_view(self.options.progress) as view,
                ticking(self.tally.report, [view, each_second(partial(write_heartbeat, store))]),
            ):
                record_earlier_run(self.writer)
                is_first = not self.writer.state.working and not self.writer.state.published
                before = dict(self.writer.state.published)
                guarded = self._guarded_counts()
                if not is_first:
                    self._drop_stale(listing, guarded)
                if is_first or self.backlog.weight:
                    self._read(listing if is_first else None)
                deleted = 0
                if not self.writer.state.is_settled:
                    self._check_result(guarded)
                    deleted = self._count_losses(before)
                    self._rewrite(finisher.rewrites(store, self.writer.state) if finisher else [])
                    self._rewrite(list(plan_merges(self.writer.state.working.values())))
                started = self.tally.report().started
                changes = record_run(self.writer, started, self.options.allow_shrink)
            self._note_failed_builds()
            self._note_losses(deleted, changes)  # Only now, or the progress view would print it.
            report = self.tally.report(state="complete", changes=changes)
            self.writer.finish(report)
        except BaseException as error:
            with suppress(OSError):
                self._leave(error, is_resuming)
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

    def _guarded_counts(self) -> Counts:
        """What this run must not lose most of. Readers keep it until a run is accepted."""
        state = self.writer.state
        counts = Counts(**add_counts(commit.counts for commit in state.published.values()))
        has_barely_begun = state.manifest.report is None and counts.pages < _FEW_PAGES
        if self.writer.definition.bulky:
            counts.filled = {}  # A pack's columns are not the user's fields.
        return Counts() if self.options.allow_shrink or has_barely_begun else counts

    def _drop_stale(self, listing: Iterator[list[Input]], guarded: Counts) -> None:
        """Queue what is new or changed, and take out the rows of what changed or went."""
        from pipeline.job.plan import Inventory

        writer, state, location = self.writer, self.writer.state, self.job.source.location
        limits = str(self.options.limits)
        follows_renames = bool(self.job.output and self.job.output.follows_renames)
        take_stock = partial(
            Inventory, writer.store, limits=limits, follows_renames=follows_renames
        )
        inventory = take_stock(state.working.values(), writer.incomplete, source=self.job.source)
        # A run is judged by what readers see, not by how far an earlier attempt had come.
        old = None
        if state.holding:
            with suppress(UsageError):  # Rebuilding is the remedy for a damaged ledger.
                old = take_stock(state.published.values(), [])
        self.tally.is_comparing = True
        for inputs in listing:
            if unread := inventory.tick_off(inputs):
                if not self.backlog.weight:
                    self.pool.warm(self.options.local_workers)
                self.backlog.add(unread)
            if old:
                old.tick_off(inputs)
        # Listing again is cheaper than holding on to every input that has such links.
        for inputs in self.job.source.list(Counter()) if inventory.has_stale_links else ():
            if linking := inventory.take_linking(inputs):
                self.backlog.add(linking)
        self.tally.is_comparing = False
        plan = inventory.plan(location)
        gone = old.plan(location) if old else plan
        # A history expects a new crawl under new names, and is judged once that is read.
        is_new_crawl = writer.definition.history and self.backlog.weight
        if guarded.rows and not writer.is_overwriting and not is_new_crawl:
            cause = f"Their files are not in {location}. Check the path, and that it is mounted."
            shrinking.check_rows(guarded, gone.vanished, cause)
        if plan.rewrites or plan.last or self.backlog.weight:
            prepare_to_record(writer)
        if plan.rewrites or plan.last or plan.discards:
            writer.hold()
        if plan.discards:
            writer.commit(None, [commit.id for commit in plan.discards])
        self._rewrite(plan.rewrites)
        self._rewrite([plan.last] if plan.last else [])
        self.tally.start_from(state.working.values())

    def _read(self, listing: Iterator[list[Input]] | None) -> None:
        """Run the backlog, while `listing` goes on filling it, and commit each batch."""
        folders, rows = self._partitions()
        self.tally.is_comparing = listing is not None
        with self.options.open_runner(self.job, self.pool) as runner:
            self.tally.runner = runner
            if listing:
                self.backlog.fill_in_background(listing)
                self.tally.is_comparing = False
            for commit, size in dispatch(self.backlog, runner):
                folders |= _folders(commit)
                rows += commit.counts.rows
                layout.check_partitions(self.writer.definition.partition_by, len(folders), rows)
                if layout.is_near_unique(len(folders), rows):
                    self.writer.hold()  # If the run ends by refusing them, readers never saw them.
                self.writer.commit(commit)
                self.tally.add(commit.counts, size)

    def _partitions(self) -> tuple[set[str], int]:
        """The folders and the number of rows that are committed."""
        commits = self.writer.state.working.values()
        return set().union(*map(_folders, commits)), sum(commit.counts.rows for commit in commits)

    def _check_result(self, guarded: Counts) -> None:
        """The last refusals, while what this run replaces is still what readers see."""
        folders, rows = self._partitions()
        layout.check_partitions(
            self.writer.definition.partition_by, len(folders), rows, is_final=True
        )
        shrinking.check_result(guarded, self.tally.report(), self.writer)

    def _count_losses(self, before: dict[str, Commit]) -> int:
        """How many rows go. A pack may hold a page's only copy, so it asks first."""
        writer, state = self.writer, self.writer.state
        if writer.is_overwriting or before.keys() <= state.working.keys():
            return 0
        if self.job.output and self.job.output.follows_renames:
            rows = sum(commit.counts.rows for commit in before.values())
            self.tally.removed = max(rows - self.tally.report().rows, 0)
            return self.tally.removed
        from pipeline.job.losses import find_losses

        try:
            losses = find_losses(writer.store, before, state.working)
        except UsageError:  # A damaged ledger, which this run has replaced.
            return 0
        at_risk = losses.still_listed if state.manifest.rebuild else losses.unreadable
        if writer.definition.bulky and at_risk and not self.options.allow_shrink:
            cause = f"Their files in {self.job.source.location} must be readable and whole."
            raise shrinking.refusal(f"pages ({at_risk:,}) that only the pack may hold", cause)
        self.tally.removed = losses.pages
        return losses.rows

    def _note_losses(self, rows: int, changes: Changes | None) -> None:
        # The history knows each row by its key, so its count is the better one.
        if self.writer.is_overwriting or not (rows := changes.removed if changes else rows):
            return
        from pipeline.job.losses import crawl_errors

        remedy = "If that is not meant, restore the files and run again."
        errors = crawl_errors(self.writer.store, self.writer.state.working.values())
        if listed := ", ".join(f"{n:,} {error}" for error, n in errors.items()):
            remedy = f"The crawl met errors ({listed}). If they are the cause, crawl and run again."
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


def _folders(commit: Commit) -> set[str]:
    return {part.path.rpartition("/")[0] for part in commit.parts}
