"""The main job less resume and isolation: `python unguarded.py SOURCE OUT SPEC`.

It has the same extraction and Dask start-up, but no guard, ledger, flush or commit.
"""

import multiprocessing
import os
import sys
from pathlib import Path

from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor

SOURCE, OUT, SPEC = sys.argv[1:]
spec = Spec.load(SPEC)
extract = Extractor(spec)


def write_part(paths):
    import pyarrow.parquet as pq

    from pipeline.dataset.tables import table_of

    rows = [row for path in paths for row in extract(Page(Path(path).read_bytes(), path)).rows]
    pq.write_table(table_of(rows, spec.schema), f"{OUT}/{os.urandom(8).hex()}.parquet")


def without_pandas():
    sys.modules["pandas"] = sys.modules["numpy"] = None


if __name__ == "__main__":
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(SOURCE) for name in names]
    os.makedirs(OUT)
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.Pool(cores, without_pandas) as pool:
        import dask.bag  # noqa: F401

        pool.map(write_part, [paths[n : n + 200] for n in range(0, len(paths), 200)], 1)
