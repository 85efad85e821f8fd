"""Real schedulers and workers in their own processes, and a job whose pace a test controls."""

import json
import os
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support import COMMAND, free_port, wait_until, write_files

# The function notes which process of which node it runs in, and waits while that node is held.
PACED = """
import os, pathlib, time

def title(page):
    here, node = pathlib.Path({folder!r}), os.environ.get("NODE", "client")
    (here / f"{{node}}.{{os.getpid()}}.busy").touch()
    while (here / f"{{node}}.held").exists():
        time.sleep(0.02)
    return page.get("h1")
"""


class Processes:
    """Starts commands with their output in files, and ends them and their descendants."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *command, **variables):
        log = self.folder / f"{len(self.started)}.log"
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | variables
        with log.open("w") as errors, log.with_suffix(".out").open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                stdout=output,
                stderr=errors,
                env=environment,
                cwd=self.folder,
            )
        process.said = log.read_text
        process.report = lambda: json.loads(log.with_suffix(".out").read_text())
        self.started.append(process)
        return process

    def pipeline(self, *arguments, inside=(), **variables):
        return self.start(*inside, *COMMAND, *arguments, **variables)

    def kill(self, process):
        if process.poll() is None:
            family = psutil.Process(process.pid).children(recursive=True)
            for member in (process, *family):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


class PacedJob:
    def __init__(self, folder):
        self.folder, self.spec = folder, folder / "paced.yaml"
        spec = "fields:\n  title: {function: 'paced:title'}\n  n: {css: .n, type: int}\n"
        write_files(folder, {"paced.py": PACED.format(folder=str(folder)), "paced.yaml": spec})

    def arguments(self, source, out):
        return ["run", source, out, "--spec", self.spec, "--page-timeout", 300, "--json"]

    def hold(self, *nodes):
        for node in nodes:
            (self.folder / f"{node}.held").touch()

    def release(self, *nodes):
        for node in nodes:
            (self.folder / f"{node}.held").unlink()

    def pids(self, node):
        """The processes in which `node` has begun a page."""
        return {int(file.name.split(".")[1]) for file in self.folder.glob(f"{node}.*.busy")}


class PlainCluster:
    """`dask scheduler` and `dask worker` on loopback, in environments without the package."""

    def __init__(self, processes, environments):
        self._processes, self._environments = processes, environments
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._dask("scheduler", "--port", port)
        wait_until(lambda: "Scheduler at" in self.scheduler.said())

    def worker(self, name, *options, **settings):
        options = options or ("--nthreads", 1, "--no-nanny")
        worker = self._dask("worker", self.address, "--name", name, *options, NODE=name, **settings)
        wait_until(lambda: "Registered to" in worker.said())
        return worker

    def _dask(self, *arguments, without=None, inside=(), PYTHONPATH="", **variables):
        command = [self._environments(without), "-m", "dask", *arguments]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        return self._processes.start(*inside, *command, PYTHONPATH=PYTHONPATH, **variables)


@pytest.fixture
def processes(tmp_path):
    (tmp_path / "nodes").mkdir()
    processes = Processes(tmp_path / "nodes")
    yield processes
    for process in reversed(processes.started):
        processes.kill(process)
        print(process.args, process.said()[-3000:], sep="\n")


@pytest.fixture
def paced(tmp_path):
    return PacedJob(tmp_path / "job")


@pytest.fixture(scope="session")
def environments(tmp_path_factory):
    """Gives a Python that has this one's libraries, less the package and less `without`."""
    if sys.platform == "win32":
        pytest.skip("needs symbolic links and POSIX signals")
    root = tmp_path_factory.mktemp("environments")

    def python(without=None):
        folder = root / f"without-{without}"
        if not folder.exists():
            venv.create(folder, symlinks=True)
            (libraries,) = folder.glob("lib/*/site-packages")
            for entry in Path(psutil.__file__).parents[1].iterdir():
                if "pipeline" not in entry.name and not (without and without in entry.name):
                    (libraries / entry.name).symlink_to(entry)
        return folder / "bin" / "python"

    return python


@pytest.fixture
def plain(processes, environments):
    return PlainCluster(processes, environments)
