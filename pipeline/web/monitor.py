"""What the page shows of datasets, whoever is writing them. It changes nothing."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from pipeline import display
from pipeline.dataset.read import open_dataset
from pipeline.dataset.state import State, existing_state
from pipeline.errors import PipelineError
from pipeline.report import UNFINISHED, Report
from pipeline.storage.store import open_store
from pipeline.web import job_files, processes, tables
from pipeline.web.contents import stored_counts
from pipeline.web.folder import Folder
from pipeline.web.job_files import JobArguments
from pipeline.web.jobs import why_not_resumable
from pipeline.web.sites import SETTINGS, crawl_status
from pipeline.web.specs import load_file, without_comments


def overview(folder: Folder) -> dict[str, Any]:
    """The folder's datasets, and the paths that forms offer."""
    choices, jobs = folder.choices(), []
    for out in choices.datasets:
        try:
            jobs.append({"out": out} | _summary(*_read(folder, out)))
        except (PipelineError, OSError) as error:
            unreadable = dict.fromkeys(("state", "outcome"), "unreadable")
            jobs.append({"out": out, "status": str(error), **unreadable})
    sites = [file.parents[1].name for file in folder.root.glob(f"*/{SETTINGS}")]
    return {"folders": choices.folders, "specs": choices.specs, "jobs": jobs, "sites": sites}


def job(folder: Folder, out: str) -> dict[str, Any]:
    """One dataset's progress and fill rates, and the form that would start its job again."""
    path, report, state = _read(folder, out)
    summary, stored = _summary(path, report, state), stored_counts(state)
    saved = job_files.last_job(folder, path, report)
    form = _form(folder, saved) if saved else {"source": folder.name(report.source)}
    obstacle = saved and why_not_resumable(folder, saved)
    can_resume = report.state != "running" and bool(saved) and not obstacle
    # An unfinished run has a button here, and the problems have a table.
    alerts = [each for each in report.alerts(commands=False) if each != UNFINISHED]
    if summary["outcome"] == "unfinished":
        where = "Choose Resume." if can_resume else "Run its command again in a terminal."
        alerts.append(f"The run ended before it was complete, and not by Stop. {where}")
    if _is_replacing(report, state):
        alerts.append("The rows below are the earlier run's. They stay until this one completes.")
    with suppress(PipelineError):
        text = form.get("spec_file") and load_file(folder, form["spec_file"])
        if text and without_comments(text) == form["spec"]:
            form["spec"] = text  # Only the file has the comments.
        elif text and not obstacle:
            alerts.append(
                f"{form['spec_file']} has changed since this job started. Resume and Update keep "
                "the job's own spec. To run the file, choose Edit."
            )
    facts = {
        "Source": folder.name(report.source),
        **{name.capitalize(): text for name, text in report.facts().items()},
        "Rows": _rows(report, state),
        "Changes": report.summary(),
        "Workers": report.state == "running" and f"{report.workers:,}",
    }
    return summary | {
        "out": out,
        "facts": [(name, text) for name, text in facts.items() if text],
        "alerts": alerts,
        "share": job_files.share_done(report, saved),
        "can_stop": processes.writing(path) is not None,
        "can_resume": can_resume,
        "obstacle": obstacle or "",
        "can_repair": can_resume and report.refused is not None,
        "site": crawl_status(Path(saved.source)) if saved and not obstacle else None,
        "has_history": bool(state.manifest.history and state.manifest.history.eras),
        "stored": stored.rows,
        "columns": open_dataset(path).schema.names if stored.rows else [],
        "nested": sorted({name.partition(".")[0] for name in stored.records}),
        "fill": tables.fill(stored if stored.rows else report),
        # The tables are asked for again when this differs.
        "version": f"{state.manifest.journal}-{state.steps}",
        "form": form | {"out": out},
    }


def workers(folder: Folder, out: str) -> dict[str, Any]:
    """A running job's processes or nodes. A cluster whose folder lies outside is not asked."""
    path, report, _ = _read(folder, out)
    process, cluster = processes.writing(path), report.invocation and report.invocation.cluster
    if process and cluster and folder.holds(Path(cluster)):
        from pipeline.cluster.connect import remote_client
        from pipeline.cluster.status import as_shown, cluster_status

        with remote_client(folder.tree(cluster, "cluster folder")) as client:
            return tables.table(map(as_shown, cluster_status(client)))
    with suppress(psutil.Error):
        return tables.table(map(_process, process.children() if process and not cluster else ()))
    return tables.table([])


def _read(folder: Folder, out: str) -> tuple[Path, Report, State]:
    path = folder.tree(out, "output")
    return path, open_dataset(path).report, existing_state(open_store(path))


def _form(folder: Folder, saved: JobArguments) -> dict[str, Any]:
    return {
        "source": folder.name(saved.source),
        "spec": saved.spec,
        "spec_file": folder.name(saved.spec_file) if saved.is_from_file else "",
        "base": folder.name(saved.spec_file),
        "workers": saved.workers or "",
        "cluster": folder.name(saved.cluster or ""),
    }


def _summary(path: Path, report: Report, state: State) -> dict[str, Any]:
    log, since = path / job_files.LOG, job_files.started(report) - 1
    error = None if report.state == "running" else job_files.last_error(log, since)
    outcome: str = report.state
    if report.state == "stopped" and job_files.STOP_LINE not in job_files.log_tail(log, since):
        outcome = "error" if error else "unfinished"
    elif report.state == "complete" and error:
        outcome = "refused"
    elif report.state == "complete" and (report.exit_status or not report.rows):
        outcome = "incomplete"
    failed = f" ({report.failed:,} failed)" if report.failed else ""
    done = f"{report.pages:,} {report.unit}{failed}, {_rows(report, state)}"
    status = report.progress() if report.state == "running" else done
    return {"state": report.state, "outcome": outcome, "error": error, "status": status}


def _is_replacing(report: Report, state: State) -> bool:
    return report.state != "complete" and state.holding and bool(state.published)


def _rows(report: Report, state: State) -> str:
    if _is_replacing(report, state):
        earlier = stored_counts(state).rows
        return f"{earlier:,} rows of the earlier run, {report.rows:,} of this one so far"
    return f"{report.rows:,} rows"


def _process(child: psutil.Process) -> dict[str, Any]:
    time, memory = display.duration(sum(child.cpu_times()[:2])), child.memory_info().rss
    return {"process": child.pid, "CPU time": time, "memory": f"{memory / 1e6:,.0f} MB"}
