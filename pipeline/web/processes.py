"""`pipeline` commands that outlive the server. Run as a program, it gives them one by one."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from pipeline.dataset.heartbeat import read_heartbeat
from pipeline.errors import UsageError
from pipeline.storage.store import open_store

# -P keeps Python from importing a file of the folder, which a mirror may have brought.
_PYTHON = [sys.executable, "-P", "-m"]
_STOP_SECONDS = 10


def detached(commands: list[list[str]], log: Path) -> "subprocess.Popen[bytes]":
    """Start commands that Ctrl-C at the server does not reach. One that fails ends them."""
    options: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        options = {"creationflags": flags}
    arguments = (
        [__name__, json.dumps(commands, ensure_ascii=False)]
        if commands[1:]
        else ["pipeline", *commands[0]]
    )
    with log.open("wb") as errors:
        process = subprocess.Popen(
            [*_PYTHON, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            **options,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # Or it would stay as a zombie.
    return process


def writing(dataset: Path) -> psutil.Process | None:
    """The command that is writing the dataset. A notebook's kernel is not one, and is spared."""
    heartbeat = read_heartbeat(open_store(dataset))
    if heartbeat and heartbeat.is_alive and heartbeat.host == socket.gethostname():
        with suppress(psutil.Error):
            process = psutil.Process(heartbeat.pid)
            words = [Path(word).stem for word in process.cmdline()[:6] if Path(word).name]
            if {("pipeline", "run"), ("pipeline", "logs")} & set(pairwise(words)):
                return process
    return None


def end(process: psutil.Process) -> None:
    """End a command and those that it started, and wait for that."""
    deadline = time.monotonic() + _STOP_SECONDS
    for each in (process, *process.children()) if process.is_running() else ():
        try:
            each.terminate()
            while each.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.05)
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:
            raise UsageError("Another user started this job. Ask them to stop it.") from None


if __name__ == "__main__":
    for command in json.loads(sys.argv[1]):
        if (status := subprocess.call([*_PYTHON, "pipeline", *command])) not in (0, 3):
            sys.exit(status)
