"""What a dataset keeps of the job that last ran on it, and what that tells."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pipeline.dataset import layout
from pipeline.report import Report
from pipeline.spec.document import read_text
from pipeline.web.folder import SPEC_SUFFIXES, Folder
from pipeline.web.specs import as_yaml

ARGUMENTS = f"{layout.STATE}/job.json"
SPEC = f"{layout.STATE}/job-spec.yaml"
LOG = f"{layout.STATE}/job.log"
STOP_LINE = "Stopped from the page."
_LOG_TAIL_BYTES = 8000


class JobArguments(msgspec.Struct, frozen=True):
    """What it takes to run a job again. In a file, relative paths start from the dataset."""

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
    """The job that this one follows, which stays the dataset's job if this one is refused."""


def last_job(folder: Folder, dataset: Path, report: Report) -> JobArguments | None:
    """The job that Resume runs, whether the page or a command started it. Its paths are whole."""
    try:
        job = msgspec.json.decode((dataset / ARGUMENTS).read_bytes(), type=JobArguments)
    except (OSError, msgspec.DecodeError):
        return _started_elsewhere(folder, report)
    if started(report) > job.launched:
        # Update must not undo a later run that had another source or spec.
        has_own_spec = report.invocation and not Path(report.invocation.spec_file).match(SPEC)
        if has_own_spec or os.path.normpath(dataset / job.source) != report.source:
            return _started_elsewhere(folder, report)
    elif report.started and last_error(dataset / LOG):
        if not job.earlier:
            return None
        job = job.earlier
    paths = {key: getattr(job, key) or "" for key in ("source", "cluster", "spec_file")}
    whole = {k: os.path.normpath(dataset / p) for k, p in paths.items() if p and "://" not in p}
    return replace(job, spec=job.spec or read_text(dataset / SPEC), earlier=None, **whole)


def _started_elsewhere(folder: Folder, report: Report) -> JobArguments | None:
    """The report's run, as the page would have started it."""
    if not (run := report.invocation) or not run.spec:
        return None
    text, file = run.spec, Path(run.spec_file)
    with suppress(ValueError):
        text = as_yaml(text)
    is_inside = file.is_relative_to(folder.root)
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


def last_error(log: Path, since: float = 0) -> str | None:
    """What ended the command that wrote the log, if an error did so after `since`."""
    if STOP_LINE in (tail := log_tail(log, since)):
        return None
    _, found, message = f"\n{tail}".rpartition("\nerror: ")
    if not found and "Traceback (most recent call last)" in tail:
        return f"The job crashed. {log} has the details. {tail.strip().splitlines()[-1]}"
    return message.strip() if found else None


def log_tail(path: Path, since: float) -> str:
    """The end of a log, or nothing if it was last written before `since`."""
    with suppress(OSError), path.open("rb") as log:
        status = os.fstat(log.fileno())
        log.seek(max(status.st_size - _LOG_TAIL_BYTES, 0))
        if status.st_mtime >= since:
            return log.read().decode(errors="replace")
    return ""
