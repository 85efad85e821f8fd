"""The article preset against labelled pages, and its speed beside trafilatura's.

The labels are those of scrapinghub/article-extraction-benchmark (MIT), and so is the measure.
"""

import argparse
import gzip
import json
import re
import sys
from collections import Counter
from pathlib import Path
from statistics import harmonic_mean, mean

import pyarrow.parquet as pq

from corpus import link_tree, real_pages
from harness import PIPELINE, REAL_DATA, Program, print_race, race, scratch, time_once

TRAFILATURA = """
import multiprocessing, pathlib, sys
import trafilatura

def read(path):
    return trafilatura.extract(path.read_bytes(), with_metadata=True)

if __name__ == "__main__":
    with multiprocessing.Pool() as pool:
        pool.map(read, list(pathlib.Path(sys.argv[1]).rglob("*.html")), chunksize=4)
"""


def preset(site: Path, out: Path) -> Program:
    return Program([*PIPELINE, "run", site, out, "--preset", "article"], out)


def runs_of_four(text: str) -> Counter:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[n : n + 4]) for n in range(max(len(words) - 3, bool(words))))


def print_accuracy(folder: Path) -> None:
    truth = json.loads((REAL_DATA / "article-truth.json").read_text(encoding="utf-8"))
    (site := folder / "labelled").mkdir()
    for path in REAL_DATA.glob("pages/*/*.html.gz"):
        (site / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    time_once(preset(site, folder / "scored"))
    table = pq.read_table(folder / "scored" / "data")
    rows = {row["_path"].removesuffix(".html"): row for row in table.to_pylist()}
    precisions, recalls = [], []
    for page, labels in truth.items():
        ours = runs_of_four(rows.get(page, {}).get("text") or "")
        shared = (ours & (right := runs_of_four(labels["articleBody"]))).total()
        precisions += [shared / ours.total()] if ours else []
        recalls.append(shared / right.total())
    scores = mean(precisions), mean(recalls)
    print("F1 {:.3f}, precision {:.3f}, recall {:.3f}".format(harmonic_mean(scores), *scores))
    print(f"Articles skipped: {len(truth.keys() - rows.keys())} of {len(truth)}.")
    shops = len(list(site.iterdir())) - len(truth)
    print(f"Shop pages taken for articles: {len(rows.keys() - truth.keys())} of {shops}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1800, help="pages to time; 0 for none")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    if not REAL_DATA.is_dir():
        sys.exit(f"The labelled pages are not in {REAL_DATA}. Set PIPELINE_DATA.")
    with scratch() as folder:
        print_accuracy(folder)
        if options.pages:
            site = link_tree(folder / "site", real_pages("article"), options.pages)
            (script := folder / "with_trafilatura.py").write_text(TRAFILATURA)
            programs = {
                "pipeline run --preset article": preset(site, folder / "out"),
                "trafilatura in a process pool": Program([sys.executable, script, site]),
            }
            print_race(f"{options.pages:,} articles", race(programs, options.rounds))


if __name__ == "__main__":
    main()
