"""Jobs as detached `pipeline run` processes. All that is known of one is in its dataset."""

import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pipeline.cluster import config
from pipeline.credentials import hidden
from pipeline.dataset import layout
from pipeline.dataset.heartbeat import read_heartbeat
from pipeline.dataset.read import open_dataset
from pipeline.dataset.state import Definition, load_state
from pipeline.dataset.writer import open_writer
from pipeline.errors import RunError, UsageError
from pipeline.globs import PathFilter
from pipeline.job.options import count_workers
from pipeline.sources.listing import start_listing
from pipeline.sources.opening import open_source
from pipeline.storage.store import open_store
from pipeline.web import job_files, processes
from pipeline.web.folder import Folder
from pipeline.web.job_files import ARGUMENTS, LOG, SPEC, JobArguments, last_error, last_job
from pipeline.web.sites import site_in
from pipeline.web.specs import SpecText, load_file, without_comments

_START_SECONDS = 60
_starting = threading.Lock()


def start(
    folder: Folder,
    source: str,
    out: str,
    spec: str = "",
    spec_file: str = "",
    workers: int | None = None,
    cluster: str = "",
    overwrite: bool = False,
    allow_shrink: bool = False,
) -> dict[str, Any]:
    """Start a job, and wait until it runs or is refused. With no `spec`, its file is read."""
    dataset, is_from_file = folder.tree(out, "output"), bool(spec_file.strip()) and not spec
    job = JobArguments(
        str(folder.path(source, "source")),
        workers,
        str(folder.path(cluster, "cluster folder")) if cluster.strip() else None,
        load_file(folder, spec_file) if is_from_file else spec,
        str(folder.path(spec_file.strip() or "spec.yaml", "spec file")),
        is_from_file,
    )
    return _run(
        folder, dataset, job, ["--overwrite"] * overwrite + ["--allow-shrink"] * allow_shrink
    )


def resume(folder: Folder, out: str, refresh: bool = False) -> dict[str, Any]:
    """Run a job once more, on what is left or new. With `refresh`, crawl its site first."""
    dataset = folder.tree(out, "output")
    if (job := last_job(folder, dataset, report := open_dataset(dataset).report)) is None:
        raise UsageError(f"{out} holds no spec to run. Run its command again in a terminal.")
    if reason := why_not_resumable(folder, job):
        raise UsageError(reason)
    done = job_files.share_done(report, job) if report.state == "stopped" else 0
    return _run(folder, dataset, replace(job, share_before=done or 0), [], refresh)


def stop(folder: Folder, out: str) -> dict[str, Any]:
    """End a job's process, or the crawl that its update starts with. What it committed stays."""
    dataset = folder.tree(out, "output")
    job = last_job(folder, dataset, open_dataset(dataset).report)
    site = job and site_in(pages := Path(job.source))
    if not (process := processes.writing(dataset) or (site and site.process(pages))):
        raise UsageError(
            f"No `pipeline` command on this machine is writing to {out}. "
            "Stop the job where it was started."
        )
    processes.end(process)
    with (dataset / LOG).open("a", encoding="utf-8") as log:
        print(job_files.STOP_LINE, file=log)
    return {}


def why_not_resumable(folder: Folder, job: JobArguments) -> str | None:
    """A job from a terminal may use what the page cannot reach."""
    if job.cluster == "":
        return "The job ran on a Dask scheduler. Run its command again in a terminal."
    try:
        folder.path(job.source, "source")
        nodes = job.cluster and folder.path(job.cluster, "cluster folder")
        if nodes and any((each / layout.MANIFEST).exists() for each in (nodes, *nodes.parents)):
            return (
                "Its cluster folder came with a dataset, and a cluster can run code on this "
                "machine. Choose Edit, and name a cluster of your own or none."
            )
        SpecText(folder, job.spec, job.spec_file).check_confined()
    except UsageError as error:
        return str(error)
    return None


def _run(
    folder: Folder, dataset: Path, job: JobArguments, options: list[str], refresh: bool = False
) -> dict[str, Any]:
    text = SpecText(folder, job.spec, job.spec_file)
    checked, pages = text.spec(), folder.tree(job.source, "source")
    if job.cluster and job.workers is not None:
        raise UsageError("A cluster has its own workers. Give the cluster or the number.")
    if pages == dataset:
        raise UsageError("The source and the output are the same folder. Name another output.")
    # What can be refused here leaves no empty dataset behind.
    count_workers(job.workers)
    if job.cluster:
        config.load(folder.tree(job.cluster, "cluster folder"))
    wanted = PathFilter(checked.include, checked.exclude)
    start_listing(open_source(pages, wanted, avoid=str(dataset)), Counter())
    if job.is_from_file:
        job = replace(job, spec=without_comments(job.spec))
    elif base := checked.base_url:
        for url in [base] if isinstance(base, str) else base.values():
            job = replace(job, spec=job.spec.replace(url, hidden(url)))
    settings = {n: getattr(job, n) for n in ("cluster", "workers", "page_timeout", "memory_limit")}
    given = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if value]
    command = ["run", f"--spec={dataset / SPEC}", *options, *given, "--", str(pages), str(dataset)]
    with _starting:
        _store(folder, dataset, job, text.for_the_run())
        if refresh and (site := site_in(pages)):
            site.launch(pages, [[*site.command(pages), "--refetch"], command], dataset / LOG)
        else:
            _launch(command, dataset)
    return {"out": folder.name(dataset)}


def _store(folder: Folder, dataset: Path, job: JobArguments, spec: str) -> None:
    if load_state(store := open_store(dataset)) is None:
        # Create an empty dataset to hold the job's files. The run then writes into it.
        with open_writer(store, Definition({}), overwrite=False):
            pass
    folder.remember(dataset)
    earlier = last_job(folder, dataset, open_dataset(dataset).report)
    job = replace(job, launched=time.time(), earlier=earlier)
    with store.lock():  # Refuses while another run is writing.
        store.replace(ARGUMENTS, msgspec.json.encode(job))
        store.replace(SPEC, spec.encode())


def _launch(command: list[str], dataset: Path) -> None:
    """Wait for the run's first second. Most refusals come sooner, and so reach the form."""
    began, process = time.time(), processes.detached([command], dataset / LOG)
    while (status := process.poll()) is None and time.time() - began < _START_SECONDS:
        beat = read_heartbeat(open_store(dataset))
        if beat and beat.written > began and beat.is_alive and beat.report.seconds >= 1:
            return
        time.sleep(0.05)
    if status not in (None, 0, 3):
        error = UsageError if status == UsageError.exit_status else RunError
        fallback = f"The job ended with status {status}. See {dataset / LOG}."
        raise error(last_error(dataset / LOG) or fallback)
