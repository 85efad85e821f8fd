"""The course of a run, for any source and any batch-to-table function."""

import errno
import re
from collections import Counter
from collections.abc import Iterable, Iterator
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
from pipeline.errors import RunError, UsageError
from pipeline.guard.pool import Pool
from pipeline.job.backlog import Backlog
from pipeline.job.batch import Job
from pipeline.job.dispatch import dispatch
from pipeline.job.options import Options
from pipeline.job.progress import each_second, progress_view, ticking
from pipeline.job.rewriting import stage_rewrites
from pipeline.job.tally import Tally
from pipeline.page import NOT_SERVED
from pipeline.report import Report
from pipeline.sources.base import Input
from pipeline.sources.listing import start_listing
from pipeline.storage.store import Store

# Among fewer pages than this, half of them going empty is an ordinary edit.
_FEW_PAGES = 10
# A run that reads less would gain nothing from a compiled scan.
_LONG_RUN_BYTES = 20 * 2**20


class Finisher(Protocol):
    """Corrects rows that depend on other inputs than their own, once all have been read."""

    def watch(self, listing: Iterable[list[Input]]) -> Iterator[list[Input]]:
        """The same listing."""

    def rewrites(self, store: Store, state: State) -> list[Rewrite]:
        """The corrections."""


def execute(job: Job, options: Options, blank: Report, finisher: Finisher | None = None) -> Report:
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
        store = self.writer.store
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
                if not is_first:
                    self._drop_stale(listing)
                if is_first or self.backlog.weight:
                    self._read(listing if is_first else None)
                losses = []
                if not self.writer.state.is_settled:
                    self._check_result()
                    losses = self._check_losses(before)
                    self._rewrite(finisher.rewrites(store, self.writer.state) if finisher else [])
                    self._rewrite(list(plan_merges(self.writer.state.working.values())))
                changes = record_run(self.writer, self.tally.report().started)
            self._note_failed_builds()
            self.tally.notes += losses  # Only now, or the progress view would print them too.
            report = self.tally.report(state="complete", changes=changes)
            self.writer.finish(report)
        except BaseException as error:
            with suppress(OSError):
                if isinstance(error, layout.TooManyPartitions):
                    self.writer.drop_held()
                if isinstance(error, UsageError) and not self.writer.changed:
                    self.writer.withdraw()
                    store.remove([layout.PROGRESS])
                else:
                    write_heartbeat(store, self.tally.report(state="stopped"))
            raise
        store.remove([layout.PROGRESS])
        return report

    def _drop_stale(self, listing: Iterator[list[Input]]) -> None:
        """Queue what is new or changed, and take out the rows of what changed or went."""
        from pipeline.job.plan import Inventory

        writer, state, location = self.writer, self.writer.state, self.job.source.location
        limits = str(self.options.limits)
        follows_renames = bool(self.job.output and self.job.output.follows_renames)
        take_stock = partial(
            Inventory, writer.store, limits=limits, follows_renames=follows_renames
        )
        inventory = take_stock(state.working.values(), writer.incomplete, source=self.job.source)
        # A rebuild must not replace a whole dataset by what an unmounted share leaves.
        old = None
        if state.manifest.rebuild:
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
        # The few pages of a first run that was stopped at once say nothing about the source.
        pages = sum(commit.counts.pages for commit in state.published.values())
        has_barely_begun = state.manifest.report is None and pages < _FEW_PAGES
        may_shrink = writer.may_shrink or self.options.allow_shrink or has_barely_begun
        removed = old.plan(location, may_shrink).removed if old else None
        # A rebuild is judged by what it replaces, not by how far it had come.
        plan = inventory.plan(location, may_shrink or bool(old and state.published))
        if plan.rewrites or plan.last or self.backlog.weight:
            prepare_to_record(writer)
        if plan.replaces_rows:
            writer.hold()
        if plan.discards:
            writer.commit(None, [commit.id for commit in plan.discards])
        self._rewrite(plan.rewrites)
        self._rewrite([plan.last] if plan.last else [])
        self.tally.start_from(state.working.values(), plan.removed if removed is None else removed)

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

    def _check_result(self) -> None:
        """The last refusals, while what this run replaces is still what readers see."""
        state = self.writer.state
        folders, rows = self._partitions()
        layout.check_partitions(
            self.writer.definition.partition_by, len(folders), rows, is_final=True
        )
        before, after = (
            sum(commit.counts.extracted for commit in commits.values())
            for commits in (state.published, state.working)
        )
        is_meant = self.writer.may_shrink or self.options.allow_shrink
        if before >= _FEW_PAGES and after * 2 < before and not is_meant:
            raise UsageError(
                f"Most of the source's content has vanished: {before:,} {self.tally.report().unit} "
                f"gave rows, and now only {after:,} do. No rows were deleted. Check that "
                f"{self.job.source.location} is completely copied. If the rows are meant to go, "
                "run with --allow-shrink."
            )

    def _check_losses(self, before: dict[str, Commit]) -> list[str]:
        """Say how many rows went. A pack may hold a page's only copy, so it asks first."""
        writer, state, report = self.writer, self.writer.state, self.tally.report()
        if writer.may_shrink or before.keys() <= state.working.keys():
            return []
        pages = rows = report.removed
        if self.job.output and not self.job.output.follows_renames:
            from pipeline.job.losses import find_losses

            try:
                losses = find_losses(writer.store, before, state.working)
            except UsageError:  # A damaged ledger, which this run has replaced.
                return []
            pages, rows = losses.pages, losses.rows
            at_risk = losses.still_listed if state.manifest.rebuild else losses.unreadable
            if writer.definition.bulky and at_risk and not self.options.allow_shrink:
                if not state.manifest.rebuild:
                    writer.drop_held()  # Or the pack would count as unfinished.
                raise UsageError(
                    f"The pack holds pages ({at_risk:,}) that their files in {report.source} no "
                    "longer give. They are still in it. Make the files readable and whole, or "
                    "run with --allow-shrink to let the pages go."
                )
        if not pages:
            return []
        remedy = "If that is not meant, restore the files and run again."
        errors = (f"{n:,} {r}" for r, n in report.skip_reasons.items() if re.match(NOT_SERVED, r))
        if listed := ", ".join(errors):
            remedy = f"The crawl met errors ({listed}). If they are the cause, crawl and run again."
        return [
            f"Rows deleted: {rows:,}, of {report.unit} ({pages:,}) that are gone from the source "
            f"or now give none. {remedy}"
        ]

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
