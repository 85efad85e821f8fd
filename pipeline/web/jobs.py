"""Jobs as detached `pipeline run` processes. All that is known of one is in its dataset."""

import os
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import psutil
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
from pipeline.web import processes
from pipeline.web.folder import Folder
from pipeline.web.job_files import (
    ARGUMENTS,
    LOG,
    SPEC,
    STOP_LINE,
    JobArguments,
    last_error,
    last_launch,
    share_done,
    standing_job,
    started,
    stored_job,
)
from pipeline.web.sites import site_in
from pipeline.web.specs import SpecText, load_file, without_comments

_START_SECONDS = 60


class Jobs:
    """Starts, stops and resumes jobs inside the folder."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._starting = threading.Lock()

    def start(
        self,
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
        folder = self._folder
        dataset = folder.tree(out, "output")

        def relative(typed: str, what: str) -> str:
            return os.path.relpath(folder.path(typed, what), dataset)

        is_from_file = bool(spec_file.strip()) and not spec
        job = JobArguments(
            relative(source, "source"),
            workers,
            relative(cluster, "cluster folder") if cluster.strip() else None,
            load_file(folder, spec_file) if is_from_file else spec,
            relative(spec_file.strip() or "spec.yaml", "spec file"),
            is_from_file,
        )
        self._run(dataset, job, ["--overwrite"] * overwrite + ["--allow-shrink"] * allow_shrink)
        return {"out": folder.name(dataset)}

    def resume(self, out: str, refresh: bool = False) -> dict[str, Any]:
        """Run a job once more, on what is left or new. With `refresh`, crawl its site first."""
        dataset = self._folder.tree(out, "output")
        report = open_dataset(dataset).report
        if (job := standing_job(self._folder, dataset, report)) is None:
            raise UsageError(f"{out} holds no spec to run. Run its command again in a terminal.")
        if reason := why_not_resumable(self._folder, dataset, job):
            raise UsageError(reason)
        done = share_done(report, job) if report.state == "stopped" else 0
        self._run(dataset, replace(job, share_before=done or 0), [], refresh)
        return {"out": self._folder.name(dataset)}

    def _run(
        self, dataset: Path, job: JobArguments, options: list[str], refresh: bool = False
    ) -> None:
        folder = self._folder

        def located(path: str) -> str:
            return os.path.normpath(dataset / path)

        text = SpecText(folder, job.spec, located(job.spec_file))
        checked, pages = text.spec(), folder.tree(located(job.source), "source")
        nodes = folder.tree(located(job.cluster), "cluster folder") if job.cluster else None
        if nodes and job.workers is not None:
            raise UsageError("A cluster has its own workers. Give the cluster or the number.")
        if pages == dataset:
            raise UsageError("The source and the output are the same folder. Name another output.")
        # What can be refused here leaves no empty dataset behind.
        count_workers(job.workers)
        if nodes:
            config.load(nodes)
        wanted = PathFilter(checked.include, checked.exclude)
        start_listing(open_source(pages, wanted, avoid=str(dataset)), Counter())
        settings = {
            "cluster": nodes,
            "workers": job.workers,
            "page-timeout": job.page_timeout,
            "memory-limit": job.memory_limit,
        }
        given = [f"--{name}={value}" for name, value in settings.items() if value]
        arguments = [*options, *given, "--", str(pages), str(dataset)]
        if job.is_from_file:
            job = replace(job, spec=without_comments(job.spec))
        elif base := checked.base_url:
            for url in [base] if isinstance(base, str) else base.values():
                job = replace(job, spec=job.spec.replace(url, hidden(url)))
        with self._starting:
            try:
                spec = text.copy_for(dataset / layout.STATE)
                _launch(folder, dataset, job, spec, arguments, pages if refresh else None)
            finally:  # A job that fails at once is listed too.
                folder.remember(dataset)

    def stop(self, out: str) -> dict[str, Any]:
        """End a job's process. What it committed stays."""
        dataset = self._folder.tree(out, "output")
        saved = last_launch(dataset)
        site = saved and site_in(pages := Path(os.path.normpath(dataset / saved.source)))
        if not (process := running_process(dataset) or (site and site.process(pages))):
            raise UsageError(
                f"No `pipeline` command on this machine is writing to {out}. "
                "Stop the job where it was started."
            )
        try:
            processes.end(process)
        except psutil.AccessDenied:
            raise UsageError(f"Another user is writing to {out}. Ask them to stop.") from None
        with (dataset / LOG).open("a", encoding="utf-8") as log:
            print(STOP_LINE, file=log)
        return {}


def why_not_resumable(folder: Folder, dataset: Path, job: JobArguments) -> str | None:
    """A job from a terminal may use what the page cannot reach."""
    if job.cluster == "":
        return "The job ran on a Dask scheduler. Run its command again in a terminal."
    try:
        for what, path in (("source", job.source), ("cluster folder", job.cluster)):
            if path:
                folder.path(path if "://" in path else os.path.normpath(dataset / path), what)
        if job.cluster and _is_in_a_dataset(folder.path(str(dataset / job.cluster), "cluster")):
            return (
                "Its cluster folder came with a dataset, and a cluster can run code on this "
                "machine. Choose Edit, and name a cluster of your own or none."
            )
        SpecText(folder, job.spec, os.path.normpath(dataset / job.spec_file)).check_confined()
    except UsageError as error:
        return str(error)
    return None


def _is_in_a_dataset(path: Path) -> bool:
    return any((folder / layout.MANIFEST).exists() for folder in (path, *path.parents))


def running_process(dataset: Path) -> psutil.Process | None:
    """The command that is writing the dataset. A notebook's kernel is not one, and is spared."""
    heartbeat = read_heartbeat(open_store(dataset))
    if heartbeat and heartbeat.is_alive and heartbeat.host == socket.gethostname():
        with suppress(psutil.Error):
            process = psutil.Process(heartbeat.pid)
            words = [Path(word).stem for word in process.cmdline()[:6] if Path(word).name]
            if {("pipeline", "run"), ("pipeline", "logs")} & set(pairwise(words)):
                return process
    return None


def _launch(
    folder: Folder,
    dataset: Path,
    job: JobArguments,
    spec: str,
    arguments: list[str],
    pages: Path | None,
) -> None:
    store = open_store(dataset)
    if load_state(store) is None:
        # Create an empty dataset to hold the job's files. The run then writes into it.
        with open_writer(store, Definition({}), overwrite=False):
            pass
    earlier = stored_job(folder, dataset, open_dataset(dataset).report)
    job = replace(job, launched=time.time(), earlier=earlier and replace(earlier, earlier=None))
    files = {ARGUMENTS: msgspec.json.encode(job), SPEC: spec.encode()}
    with store.lock():  # Refuses while another run is writing.
        kept = [name for name in (*files, LOG) if (dataset / name).exists()]
        previous = {name: (dataset / name).read_bytes() for name in kept}
        for name, content in files.items():
            store.replace(name, content)
    began, run = time.time(), ["run", f"--spec={dataset / SPEC}", *arguments]
    if pages and (site := site_in(pages)):
        return site.launch(pages, [[*site.command(pages), "--refetch"], run], dataset / LOG)
    process = processes.detached([run], dataset / LOG)
    while (status := process.poll()) is None and time.time() - began < _START_SECONDS:
        if (
            (heartbeat := read_heartbeat(store))
            and heartbeat.written > began
            and heartbeat.is_alive
            and heartbeat.report.seconds >= 1  # Most refusals come sooner, and so reach the form.
        ):
            break
        time.sleep(0.05)
    threading.Thread(target=process.wait, daemon=True).start()
    if status in (None, 0, 3):
        return None
    message = last_error(dataset) or f"The job ended with status {status}. See {dataset / LOG}."
    if status != UsageError.exit_status:
        raise RunError(message)
    if started(open_dataset(dataset).report) < began:  # It has changed nothing.
        store.remove([*files, LOG])
        for name, content in previous.items():
            store.replace(name, content)
    raise UsageError(message)
