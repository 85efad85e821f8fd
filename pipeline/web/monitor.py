"""What the page shows of datasets, whoever is writing them."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline import display
from pipeline.dataset.read import open_dataset
from pipeline.dataset.state import State, load_state
from pipeline.errors import PipelineError
from pipeline.report import UNFINISHED, Report
from pipeline.storage.store import open_store
from pipeline.web import job_files, tables
from pipeline.web.contents import stored_counts
from pipeline.web.folder import Folder
from pipeline.web.job_files import JobArguments
from pipeline.web.jobs import running_process, why_not_resumable
from pipeline.web.sites import SETTINGS, crawl_status
from pipeline.web.specs import load_file
from pipeline.web.workers import workers_of


class Monitor:
    """Reads dataset folders, and changes nothing."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def overview(self) -> dict[str, Any]:
        """The folder's datasets, and the paths that forms offer."""
        choices, jobs = self._folder.choices(), []
        for out in choices.datasets:
            try:
                jobs.append(_summary(out, *self._read(out)))
            except (PipelineError, OSError) as error:
                unreadable = dict.fromkeys(("state", "outcome"), "unreadable")
                jobs.append({"out": out, "status": str(error), **unreadable})
        sites = [file.parents[1].name for file in self._folder.root.glob(f"*/{SETTINGS}")]
        return {"folders": choices.folders, "specs": choices.specs, "jobs": jobs, "sites": sites}

    def job(self, out: str) -> dict[str, Any]:
        """One dataset's progress and fill rates, and the form that would start its job again."""
        path, report, state = self._read(out)
        summary, stored = _summary(out, path, report, state), stored_counts(state)
        saved = job_files.standing_job(self._folder, path, report)
        obstacle = saved and why_not_resumable(self._folder, path, saved)
        can_resume = report.state != "running" and bool(saved) and not obstacle
        # An unfinished run has a button here, and the problems have a table.
        alerts = [each for each in report.alerts(commands=False) if each != UNFINISHED]
        if summary["outcome"] == "unfinished":
            where = "Choose Resume." if can_resume else "Run its command again in a terminal."
            alerts.append(f"The run ended before it was complete, and not by Stop. {where}")
        if _is_replacing(report, state):
            alerts.append(
                "The rows below are the earlier run's. They stay until this one completes."
            )
        if saved and not obstacle and self._has_other_text(path, saved):
            alerts.append(
                f"{self._name(path, saved.spec_file)} has changed since this job started. Resume "
                "and Update keep the job's own spec. To run the file, choose Edit."
            )
        facts = {
            "Source": self._name(path, report.source) if report.source else "",
            "Started": report.started and f"{datetime.fromisoformat(report.started):%Y-%m-%d %X}",
            "Duration": display.duration(report.seconds),
            report.unit.capitalize(): report.outcome(),
            "Reused": report.reused and f"{report.reused:,} {report.unit}",
            "Rows": _rows(report, state),
            "Changes": report.summary(),
            "Workers": report.state == "running" and f"{report.workers:,}",
        }
        return summary | {
            "facts": [(name, text) for name, text in facts.items() if text],
            "alerts": alerts,
            "share": job_files.share_done(report, saved),
            "can_stop": running_process(path) is not None,
            "can_resume": can_resume,
            "obstacle": obstacle or "",
            "can_repair": can_resume and report.refused is not None,
            "site": crawl_status(path / saved.source) if saved and not obstacle else None,
            "has_history": bool(state.manifest.history and state.manifest.history.eras),
            "stored": stored.rows,
            "columns": open_dataset(path).schema.names if stored.rows else [],
            "nested": sorted({name.partition(".")[0] for name in stored.records}),
            "fill": tables.fill(stored if stored.rows else report),
            # The tables are asked for again when this differs.
            "version": f"{state.manifest.journal}-{state.steps}",
            "form": self._form(out, path, report, saved),
        }

    def workers(self, out: str) -> dict[str, Any]:
        """A running job's processes or nodes. A cluster may take seconds to answer."""
        job = running_process(self._folder.tree(out, "output"))
        return tables.table(workers_of(job, self._folder) if job else [])

    def _read(self, out: str) -> tuple[Path, Report, State]:
        path = self._folder.tree(out, "output")
        report, state = open_dataset(path).report, load_state(open_store(path))
        assert state
        return path, report, state

    def _form(
        self, out: str, path: Path, report: Report, saved: JobArguments | None
    ) -> dict[str, Any]:
        if not saved:
            return {"source": self._name(path, report.source), "out": out}
        file = self._name(path, saved.spec_file)
        return {
            "source": self._name(path, saved.source),
            "out": out,
            "spec": saved.spec,
            "spec_file": file if saved.is_from_file else "",
            "base": file,
            "workers": saved.workers or "",
            "cluster": self._name(path, saved.cluster) if saved.cluster else "",
        }

    def _has_other_text(self, path: Path, saved: JobArguments) -> bool:
        with suppress(PipelineError):
            file = self._name(path, saved.spec_file)
            return saved.is_from_file and load_file(self._folder, file) != saved.spec
        return False

    def _name(self, dataset: Path, location: str) -> str:
        path = Path(os.path.normpath(dataset / location))
        is_inside = "://" not in location and path.is_relative_to(self._folder.root)
        return self._folder.name(path) if is_inside else location


def _summary(out: str, path: Path, report: Report, state: State) -> dict[str, Any]:
    since = job_files.started(report) - 1
    error = None if report.state == "running" else job_files.last_error(path, since)
    outcome: str = report.state
    if report.state == "stopped" and not job_files.was_stopped(path, since):
        outcome = "error" if error else "unfinished"
    elif report.state == "complete" and error:
        outcome = "refused"
    elif report.state == "complete" and (report.exit_status or not report.rows):
        outcome = "incomplete"
    failed = f" ({report.failed:,} failed)" if report.failed else ""
    done = f"{report.pages:,} {report.unit}{failed}, {_rows(report, state)}"
    return {
        "out": out,
        "state": report.state,
        "outcome": outcome,
        "error": error,
        "status": report.progress() if report.state == "running" else done,
    }


def _is_replacing(report: Report, state: State) -> bool:
    return report.state != "complete" and state.holding and bool(state.published)


def _rows(report: Report, state: State) -> str:
    if _is_replacing(report, state):
        earlier = stored_counts(state).rows
        return f"{earlier:,} rows of the earlier run, {report.rows:,} of this one so far"
    return f"{report.rows:,} rows"
