"""Jobs as detached `pipeline run` processes. All that is known of one is in its dataset."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import psutil

from pipeline.cluster import config
from pipeline.dataset import layout
from pipeline.dataset.heartbeat import read_heartbeat
from pipeline.dataset.state import Definition, load_state
from pipeline.dataset.writer import open_writer
from pipeline.errors import RunError, UsageError
from pipeline.globs import PathFilter
from pipeline.job.options import count_workers
from pipeline.sources.listing import start_listing
from pipeline.sources.opening import open_source
from pipeline.spec.document import read_text
from pipeline.storage.store import open_store
from pipeline.web.folder import Folder
from pipeline.web.specs import SpecText

ARGUMENTS = f"{layout.STATE}/job.json"
SPEC = f"{layout.STATE}/job-spec.yaml"
LOG = f"{layout.STATE}/job.log"
_START_SECONDS = 60
_STOP_SECONDS = 10
_LOG_TAIL_BYTES = 8000


class JobArguments(msgspec.Struct, frozen=True):
    """What it takes to run a job again. Paths are relative to its dataset."""

    source: str
    workers: int | None = None
    cluster: str | None = None


class Jobs:
    """Starts, stops and resumes jobs inside the folder."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._starting = threading.Lock()

    def start(
        self,
        source: str,
        out: str,
        spec: str,
        spec_file: str = "",
        workers: int | None = None,
        cluster: str = "",
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Start a job, and wait until it runs or is refused."""
        folder = self._folder
        text = SpecText(folder, spec, spec_file)
        checked, dataset = text.spec(), folder.tree(out, "output")
        pages = folder.tree(source, "source")
        nodes = folder.tree(cluster, "cluster folder") if cluster.strip() else None
        if nodes and workers is not None:
            raise UsageError("A cluster has its own workers. Give the cluster or the number.")
        if pages == dataset:
            raise UsageError("The source and the output are the same folder. Name another output.")
        # What can be refused here leaves no empty dataset behind.
        count_workers(workers)
        if nodes:
            config.load(nodes)
        wanted = PathFilter(checked.include, checked.exclude)
        start_listing(open_source(pages, wanted, avoid=str(dataset)), Counter())
        saved = JobArguments(
            os.path.relpath(pages, dataset),
            workers,
            os.path.relpath(nodes, dataset) if nodes else None,
        )
        files = {
            ARGUMENTS: msgspec.json.encode(saved),
            SPEC: text.copy_for(dataset / layout.STATE).encode(),
        }
        options = ["--overwrite"] * overwrite
        options += [f"--cluster={nodes}"] if nodes else [f"--workers={workers}"] * bool(workers)
        with self._starting:
            _launch(dataset, files, [*options, "--", str(pages), str(dataset)])
        return {"out": folder.name(dataset)}

    def resume(self, out: str) -> dict[str, Any]:
        """Run a job that this page started once more. It reads only what is left, or new."""
        dataset = self._folder.tree(out, "output")
        if (saved := read_arguments(dataset)) is None:
            raise UsageError(f"{out} was not started here. Run its command again in a terminal.")
        cluster = str(dataset / saved.cluster) if saved.cluster else ""
        spec = dataset / SPEC
        return self.start(
            str(dataset / saved.source), out, read_text(spec), str(spec), saved.workers, cluster
        )

    def stop(self, out: str) -> dict[str, Any]:
        """End a job's process. What it committed stays."""
        if (process := running_process(self._folder.tree(out, "output"))) is None:
            raise UsageError(
                f"No `pipeline` command on this machine is writing to {out}. "
                "Stop the job where it was started."
            )
        with suppress(psutil.NoSuchProcess):
            try:
                process.terminate()
            except psutil.AccessDenied:
                raise UsageError(f"Another user is writing to {out}. Ask them to stop.") from None
            deadline = time.monotonic() + _STOP_SECONDS
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.05)
        return {}


def read_arguments(dataset: Path) -> JobArguments | None:
    """How the page started the dataset's job, if it did."""
    try:
        return msgspec.json.decode((dataset / ARGUMENTS).read_bytes(), type=JobArguments)
    except (OSError, msgspec.DecodeError):
        return None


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


def last_error(dataset: Path, since: float = 0) -> str | None:
    """What ended the job that the page last started, if an error did so after `since`."""
    with suppress(OSError), (dataset / LOG).open("rb") as log:
        status = os.fstat(log.fileno())
        log.seek(max(status.st_size - _LOG_TAIL_BYTES, 0))
        _, found, message = f"\n{log.read().decode(errors='replace')}".rpartition("\nerror: ")
        if found and status.st_mtime >= since:
            return message.strip()
    return None


def _launch(dataset: Path, files: dict[str, bytes], arguments: list[str]) -> None:
    store = open_store(dataset)
    if load_state(store) is None:
        # Create an empty dataset to hold the job's files. The run then writes into it.
        with open_writer(store, Definition({}), overwrite=False):
            pass
    with store.lock():  # Refuses while another run is writing.
        kept = [name for name in files if (dataset / name).exists()]
        previous = {name: (dataset / name).read_bytes() for name in kept}
        for name, content in files.items():
            store.replace(name, content)
    began = time.time()
    process = _detached(["run", f"--spec={dataset / SPEC}", *arguments], dataset / LOG)
    while (status := process.poll()) is None and time.time() - began < _START_SECONDS:
        if (
            (heartbeat := read_heartbeat(store))
            and heartbeat.written > began
            and heartbeat.is_alive
        ):
            break
        time.sleep(0.05)
    threading.Thread(target=process.wait, daemon=True).start()
    if status in (None, 0, 3):
        return
    message = last_error(dataset) or f"The job ended with status {status}. See {dataset / LOG}."
    if status != UsageError.exit_status:
        raise RunError(message)
    # A refused job must not take the place of the one that made the rows.
    store.remove([*files, LOG])
    for name, content in previous.items():
        store.replace(name, content)
    raise UsageError(message)


def _detached(arguments: list[str], log: Path) -> "subprocess.Popen[bytes]":
    """A process that outlives the server, and that Ctrl-C in its terminal does not reach."""
    options: dict[str, Any]
    if sys.platform == "win32":
        options = {
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        }
    else:
        options = {"start_new_session": True}
    with log.open("wb") as errors:
        # -P keeps Python from importing a file of the folder, which a mirror may have brought.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "pipeline", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            **options,
        )
