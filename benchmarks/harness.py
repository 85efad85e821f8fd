"""Timing whole processes side by side."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PIPELINE = [sys.executable, "-m", "pipeline"]
REAL_DATA = Path(os.environ.get("PIPELINE_DATA", Path(__file__).parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Program:
    """A command, and the folder or file that it writes, which is removed before each round."""

    command: Sequence[object]
    output: Path | None = None
    environment: Mapping[str, str] | None = None


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder."""
    with tempfile.TemporaryDirectory(prefix="pipeline-benchmark-") as folder:
        yield Path(folder)


def cpu_clock() -> float:
    """The CPU seconds of the child processes that have ended. Other load changes them little."""
    return sum(os.times()[2:4])


def time_once(program: Program, clock: Callable[[], float] = time.perf_counter) -> float:
    """Seconds from the start of the process to its end."""
    if program.output and program.output.is_dir():
        shutil.rmtree(program.output)
    elif program.output:
        program.output.unlink(missing_ok=True)
    environment = {**os.environ, **(program.environment or {})}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = list(map(str, program.command))
    start = clock()
    result = subprocess.run(command, capture_output=True, env=environment, check=False)
    seconds = clock() - start
    if result.returncode not in (0, 3):
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr.decode(errors='replace')[-2000:]}")
    return seconds


def settle() -> None:
    """Write back the inputs now, or that would slow whichever program comes first."""
    if hasattr(os, "sync"):
        os.sync()


def race(
    programs: Mapping[str, Program],
    rounds: int = 3,
    earlier: Sequence[Mapping[str, float]] = (),
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Each program's median time. They take turns, so that noise falls on all alike."""
    settle()
    turns = [
        {name: time_once(each, clock) for name, each in programs.items()} for _ in range(rounds)
    ]
    return {name: statistics.median(turn[name] for turn in (*earlier, *turns)) for name in programs}


def print_race(title: str, seconds: Mapping[str, float]) -> None:
    """A Markdown table. The first program is the one that the others are compared with."""
    ours = next(iter(seconds.values()))
    print(f"\n{title}\n\n| Program | Seconds | Against the first |\n|---|---|---|")
    for name, taken in seconds.items():
        print(f"| {name} | {taken:.2f} | {taken / ours:.2f}x |", flush=True)
