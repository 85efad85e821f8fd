"""What the page shows of datasets, whoever is writing them."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline import display
from pipeline.dataset.read import Dataset, open_dataset
from pipeline.errors import PipelineError, UsageError
from pipeline.report import Report
from pipeline.web import tables
from pipeline.web.folder import Folder
from pipeline.web.jobs import last_error, read_arguments, running_process
from pipeline.web.workers import workers_of

_SAMPLE_ROWS = 20


class Monitor:
    """Reads dataset folders, and changes nothing."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def overview(self) -> dict[str, Any]:
        """The folder's datasets, and the paths that forms offer."""
        choices, jobs = self._folder.choices(), []
        for out in choices.datasets:
            try:
                jobs.append(_summary(out, open_dataset(self._folder.tree(out, "output")).report))
            except (PipelineError, OSError) as error:
                jobs.append({"out": out, "state": "unreadable", "status": str(error)})
        root = str(self._folder.root)
        return {"root": root, "folders": choices.folders, "specs": choices.specs, "jobs": jobs}

    def job(self, out: str) -> dict[str, Any]:
        """One dataset's progress, fill rates, rows and problems."""
        path = self._folder.tree(out, "output")
        dataset = open_dataset(path)
        report, process = dataset.report, running_process(path)
        began = datetime.fromisoformat(report.started).timestamp() if report.started else 0
        # The page has a button and a table in place of the commands that some alerts name.
        alerts = [
            alert.partition(" List them with:")[0]
            for alert in report.alerts()
            if not alert.startswith("The run did not finish")
        ]
        source = Path(report.source)
        facts = {
            "Source": self._folder.name(source)
            if source.is_relative_to(self._folder.root)
            else report.source,
            "Started": began and f"{datetime.fromisoformat(report.started):%Y-%m-%d %H:%M:%S}",
            "Duration": display.duration(report.seconds),
            report.unit.capitalize(): report.outcome(),
            "Reused": report.reused and f"{report.reused:,} {report.unit}",
            "Rows": f"{report.rows:,}",
            "Workers": report.state == "running" and f"{report.workers:,}",
        }
        return _summary(out, report) | {
            "facts": [(name, text) for name, text in facts.items() if text],
            "error": last_error(path, since=began - 1),
            "alerts": alerts,
            "can_stop": process is not None,
            "can_resume": report.state != "running" and read_arguments(path) is not None,
            "fill": tables.fill(report),
            **_contents(dataset),
        }

    def workers(self, out: str) -> dict[str, Any]:
        """A running job's processes or nodes. A cluster may take seconds to answer."""
        job = running_process(self._folder.tree(out, "output"))
        return tables.table(workers_of(job, self._folder) if job else [])


def _summary(out: str, report: Report) -> dict[str, Any]:
    share = report.share_done()
    done = f"{report.pages:,} {report.unit}, {report.rows:,} rows"
    return {
        "out": out,
        "state": report.state,
        "share": {"running": share, "stopped": share or 0, "complete": 1}[report.state],
        "status": report.progress() if report.state == "running" else done,
    }


def _contents(dataset: Dataset) -> dict[str, Any]:
    """A table is None while it cannot be read: a running job replaces files as it merges them."""
    contents: dict[str, Any] = {"sample": None, "problems": None}
    with suppress(UsageError):
        contents["problems"] = tables.problems(dataset.iter_problems())
    with suppress(UsageError):
        batch = next(dataset.batches(_SAMPLE_ROWS), None)
        contents["sample"] = tables.table(batch.to_pylist() if batch else [])
    return contents
