"""`pipeline` commands that outlive the server. Run as a program, it gives them one by one."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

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
        return subprocess.Popen(
            [*_PYTHON, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            **options,
        )


def end(process: psutil.Process) -> None:
    """End a command and those that it started, and wait for that."""
    deadline = time.monotonic() + _STOP_SECONDS
    for each in (process, *process.children()) if process.is_running() else ():
        with suppress(psutil.NoSuchProcess):
            each.terminate()
            while each.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.05)


if __name__ == "__main__":
    for command in json.loads(sys.argv[1]):
        if (status := subprocess.call([*_PYTHON, "pipeline", *command])) not in (0, 3):
            sys.exit(status)
