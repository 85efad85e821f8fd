"""What the benchmarks of the presets share: a run on the labelled pages, and a race."""

import argparse
import gzip
import json
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq

from corpus import link_tree, real_pages
from harness import PIPELINE, REAL_DATA, Program, print_race, race, scratch, time_once

_IN_A_POOL = """
import multiprocessing, pathlib, sys
{read}
if __name__ == "__main__":
    with multiprocessing.Pool() as pool:
        pool.map(read, list(pathlib.Path(sys.argv[1]).rglob("*.html")), chunksize=4)
"""


def measure(
    preset: str,
    print_accuracy: Callable[[dict, dict, int], None],
    *,
    description: str,
    peer: str,
    peer_code: str,
    pages: int,
    noun: str,
) -> None:
    """A preset's benchmark, from its command line on. `peer_code` defines `read(path)`.

    `print_accuracy` gets the labels and the rows, both by page, and the number of other pages.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--pages", type=int, default=pages, help="pages to time; 0 for none")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    if not REAL_DATA.is_dir():
        sys.exit(f"The labelled pages are not in {REAL_DATA}. Set PIPELINE_DATA.")
    truth = json.loads((REAL_DATA / f"{preset}-truth.json").read_text(encoding="utf-8"))
    with scratch() as folder:
        (site := folder / "labelled").mkdir()
        for path in REAL_DATA.glob("pages/*/*.html.gz"):
            (site / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        time_once(_run(preset, site, folder / "scored"))
        table = pq.read_table(folder / "scored" / "data")
        rows = {row["_path"].removesuffix(".html"): row for row in table.to_pylist()}
        print_accuracy(truth, rows, len(list(site.iterdir())) - len(truth))
        if options.pages:
            race_pool(preset, real_pages(preset), peer, peer_code, options, noun)


def race_pool(
    preset: str, pages: list[bytes], peer: str, code: str, options: argparse.Namespace, noun: str
) -> None:
    """The preset beside a process pool that runs the `read(path)` of `code`."""
    with scratch() as folder:
        site = link_tree(folder / "site", pages, options.pages)
        (script := folder / "peer.py").write_text(_IN_A_POOL.format(read=code))
        programs = {
            f"pipeline run --preset {preset}": _run(preset, site, folder / "out"),
            f"{peer} in a process pool": Program([sys.executable, script, site]),
        }
        print_race(f"{options.pages:,} {noun}", race(programs, options.rounds))


def _run(preset: str, site: Path, out: Path) -> Program:
    return Program([*PIPELINE, "run", site, out, "--preset", preset], out)
