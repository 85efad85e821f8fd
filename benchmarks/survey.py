"""How long `pipeline survey` takes on three manuals mixed in one folder, and whether it parts them.

The folder is filled with hard links to the manuals' pages, under names that tell nothing.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

from harness import PIPELINE, scratch
from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor

MANUALS = ["postgresql-doc-15/html", "python3.11/html", "sqlite3"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1_000_000)
    options = parser.parse_args()
    with scratch() as folder:
        (mixed := folder / "mixed").mkdir()
        pages = [
            (manual, shutil.copy(path, folder / f"{number}-{n}"))
            for number, manual in enumerate(MANUALS)
            for n, path in enumerate(sorted(Path("/usr/share/doc", manual).rglob("*.html")))
        ]
        random.Random(0).shuffle(pages)
        for number in range(options.files):
            os.link(pages[number % len(pages)][1], f"{mixed}/{number}.html")
        for _ in range(3):
            start, used = time.perf_counter(), sum(os.times()[2:4])
            printed = subprocess.check_output([*PIPELINE, "survey", mixed, "--json"], text=True)
            seconds, used = time.perf_counter() - start, sum(os.times()[2:4]) - used
            print(f"{options.files:,} files: {seconds:.2f} s, {used:.2f} s of CPU")
        print("\n| Share | require | Selects, of all pages |\n|---|---|---|")
        for kind in map(json.loads, printed.splitlines()):
            extract = Extractor(Spec({"title": "title"}, require=kind["require"] or "nothing"))
            taken = Counter(
                manual for manual, path in pages if extract(Page(path.read_bytes(), "")).rows
            )
            print(f"| {kind['share']:.1%} | {kind['require']} | {dict(taken)} |")


if __name__ == "__main__":
    main()
