"""Millions of small pages: time, memory, first progress, re-run and parts."""

import argparse
import contextlib
import json
import subprocess
import threading
import time
from pathlib import Path

import psutil

import corpus
from harness import PIPELINE, scratch
from pages import CSS


def watch(command: list[object], out: Path) -> dict[str, float]:
    """Run to the end, noting the largest process and when progress and rows first show."""
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([*map(str, command), "--json"], text=True, **pipes)
    seen = {"peak": 0.0}

    def read_progress() -> None:
        for _ in process.stderr:
            seen.setdefault("progress", time.perf_counter() - start)

    threading.Thread(target=read_progress, daemon=True).start()
    client = psutil.Process(process.pid)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            sizes = [each.memory_info().rss for each in (client, *client.children())]
            seen["peak"] = max(seen["peak"], *sizes)
            if "rows" not in seen:
                report = json.loads((out / "_state/progress.json").read_bytes())["report"]
                if report["rows"]:
                    seen |= {"rows": time.perf_counter() - start, "listing": report["listing"]}
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    return seen | json.loads(process.stdout.read()) | {"wall": seconds, "first": seen}


def measure(title: str, count: int, per_folder: int, partition_by: list[str]) -> None:
    with scratch() as folder:
        pages = [corpus.small_page(number) for number in range(5000)]
        mirror, out = corpus.link_tree(folder / "m", pages, count, per_folder), folder / "out"
        spec = {"fields": CSS | {"brand": ".brand"}, "partition_by": partition_by}
        (folder / "spec.json").write_text(json.dumps(spec))
        command = [*PIPELINE, "run", mirror, out, "--spec", folder / "spec.json"]
        first, again = watch(command, out), watch(command, out)
        assert first["rows"] == again["reused"] == count
        early = first["first"]
        cells = [
            f"{count:,} {title}",
            f"{first['wall']:.1f} s",
            f"{first['wall'] / count * 1e6:.0f} us",
            f"{max(first['peak'], again['peak']) / 1e6:.0f} MB",
            f"{early['progress']:.1f} s",
            f"{early['rows']:.1f} s{', while listing' * early['listing']}",
            f"{again['wall']:.1f} s ({again['wall'] / first['wall']:.0%})",
            str(len(list(out.rglob("*.parquet")))),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=2_500_000)
    pages = parser.parse_args().pages
    print("| Pages | Run | A page | Largest process | Progress | First rows | Re-run | Parts |")
    print("|---" * 8 + "|")
    measure("nested", pages // 10, 500, [])
    measure("nested", pages, 500, [])
    measure("in one folder, 50 partitions", pages * 2 // 5, pages, ["brand"])
