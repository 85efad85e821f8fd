"""What a dataset keeps of the job that last ran on it, and what that tells."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec

from pipeline.dataset import layout
from pipeline.errors import PipelineError
from pipeline.report import Report
from pipeline.spec.document import read_text
from pipeline.web.folder import SPEC_SUFFIXES, Folder
from pipeline.web.specs import as_yaml, load_file, without_comments

ARGUMENTS = f"{layout.STATE}/job.json"
SPEC = f"{layout.STATE}/job-spec.yaml"
LOG = f"{layout.STATE}/job.log"
STOP_LINE = "Stopped from the page."
_LOG_TAIL_BYTES = 8000


class JobArguments(msgspec.Struct, frozen=True):
    """What it takes to run a job again. Relative paths start from its dataset."""

    source: str
    workers: int | None = None
    cluster: str | None = None
    """Empty if it ran on a cluster that has no folder."""
    spec: str = ""
    """As the user typed it in the page. One from a file is stored without its comments."""
    spec_file: str = SPEC
    """The file that paths in the spec are relative to."""
    is_from_file: bool = False
    page_timeout: float | None = None
    memory_limit: int | None = None
    launched: float = 0
    share_before: float = 0
    """How much was done when this run resumed."""
    earlier: "JobArguments | None" = None
    """The job that this one follows. A refusal may come when no server is there to undo it."""


def last_launch(dataset: Path) -> JobArguments | None:
    """What the page last started on the dataset, even if that was refused."""
    try:
        saved = msgspec.json.decode((dataset / ARGUMENTS).read_bytes(), type=JobArguments)
    except (OSError, msgspec.DecodeError):
        return None
    return saved if saved.spec else msgspec.structs.replace(saved, spec=read_text(dataset / SPEC))


def standing_job(folder: Folder, dataset: Path, report: Report) -> JobArguments | None:
    """The job that Resume runs. One that was refused does not replace the one before it."""
    job = stored_job(folder, dataset, report)
    if job and job.is_from_file:
        with suppress(PipelineError):  # Only the file has the comments.
            text = load_file(folder, os.path.normpath(dataset / job.spec_file))
            if without_comments(text) == job.spec:
                return msgspec.structs.replace(job, spec=text)
    return job


def stored_job(folder: Folder, dataset: Path, report: Report) -> JobArguments | None:
    """The same, as the dataset has it."""
    saved = last_launch(dataset)
    if not saved or _is_superseded(saved, report):
        return _started_elsewhere(folder, report)
    is_refused = started(report) < saved.launched and last_error(dataset)
    return saved.earlier if saved.earlier and is_refused else saved


def _is_superseded(saved: JobArguments, report: Report) -> bool:
    """Whether a later run, from elsewhere, had another source or spec. Update would undo it."""
    source = os.path.normpath(os.path.join(report.out, saved.source))
    has_own_spec = report.invocation and not Path(report.invocation.spec_file).match(SPEC)
    is_other = has_own_spec or source != os.path.normpath(report.source)
    return started(report) > saved.launched and bool(is_other)


def _started_elsewhere(folder: Folder, report: Report) -> JobArguments | None:
    """The report's run, as the page would have started it."""
    if not (run := report.invocation) or not run.spec:
        return None
    text, file = run.spec, Path(run.spec_file)
    with suppress(ValueError):
        text = as_yaml(text)
    is_inside = bool(run.spec_file) and file.is_relative_to(folder.root)
    return JobArguments(
        report.source,
        None if run.cluster else run.workers,
        run.cluster,
        text,
        str(file if is_inside else folder.root / "spec.yaml"),
        is_from_file=is_inside and file.suffix.lower() in SPEC_SUFFIXES,
        page_timeout=run.page_timeout,
        memory_limit=run.memory_limit,
    )


def started(report: Report) -> float:
    """When the report's run began, in seconds since 1970."""
    return datetime.fromisoformat(report.started).timestamp() if report.started else 0


def was_stopped(dataset: Path, since: float) -> bool:
    """Whether the user chose Stop after `since`."""
    return STOP_LINE in _log_tail(dataset / LOG, since)


def last_error(dataset: Path, since: float = 0, log: str = LOG) -> str | None:
    """What ended the job that the page last started, if an error did so after `since`."""
    tail = _log_tail(dataset / log, since)
    if STOP_LINE in tail:
        return None
    _, found, message = f"\n{tail}".rpartition("\nerror: ")
    if not found and "Traceback (most recent call last)" in tail:
        return f"The job crashed. {log} has the details. {tail.strip().splitlines()[-1]}"
    return message.strip() if found else None


def _log_tail(path: Path, since: float) -> str:
    with suppress(OSError), path.open("rb") as log:
        status = os.fstat(log.fileno())
        log.seek(max(status.st_size - _LOG_TAIL_BYTES, 0))
        if status.st_mtime >= since:
            return log.read().decode(errors="replace")
    return ""


def share_done(report: Report, saved: JobArguments | None) -> float | None:
    """From 0 to 1, with what earlier runs did. None while the total is unknown."""
    if report.state == "complete":
        return 1
    share, read = report.share_done(), report.pages - report.reused
    if saved and saved.share_before:
        return saved.share_before + (1 - saved.share_before) * (share or 0)
    if share and read > 0:
        return report.pages / (report.reused + read / share)
    return share if report.state == "running" else 0
