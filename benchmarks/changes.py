"""`pipeline changes` against a hand-written DuckDB join, and what history adds to a re-run.

python benchmarks/changes.py [--rows 5000000] [--pages 100000]
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa

from harness import PIPELINE, scratch, settle
from load import PRODUCTS, write_dataset

JOIN = """
import duckdb, sys
old, new, target = sys.argv[1:]
fields = "title", "price", "stock", "available", "added"
duckdb.sql(f'''COPY (
    SELECT coalesce(o.sku, n.sku) AS sku, {", ".join(f"o.{f}, n.{f}" for f in fields)}
    FROM '{old}/data/*.parquet' o FULL JOIN '{new}/data/*.parquet' n ON o.sku = n.sku
    WHERE {" OR ".join(f"o.{f} IS DISTINCT FROM n.{f}" for f in fields)} ORDER BY 1
) TO '{target}' (FORMAT json)''')
"""
SPEC = "key: [sku]\nfields: {sku: b, title: h1, price: {css: i, type: price}}\n"
ROUNDS = 3


def measure(command: list[object], output: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and the largest process's peak MB (as Linux counts it)."""
    start = time.perf_counter()
    with output.open("wb") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, command
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def show(title: str, results: dict[str, list[tuple[float, float, float]]]) -> None:
    print(f"\n{title}\n\n| Program | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|")
    for name, rounds in results.items():
        wall, cpu, memory = map(min, zip(*rounds, strict=True))
        print(f"| {name} | {wall:.2f} | {cpu:.2f} | {memory:,.0f} |", flush=True)


def write_datasets(folder: Path, rows: int) -> None:
    products = PRODUCTS.format(rows=rows)
    edited = f"""SELECT * REPLACE (price + (hash(sku) % 100 = 0)::int AS price)
        FROM ({products}) WHERE hash(title) % 1000 > 0"""
    for name, query in (("old", products), ("new", edited)):
        priced = f"SELECT * REPLACE (price::decimal(18, 2) AS price) FROM ({query})"
        write_dataset(folder / name, pa.table(duckdb.sql(priced)), key=["sku"])


def two_datasets(folder: Path, rows: int) -> None:
    # In a process of its own, since a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_datasets, folder, rows).result()
    old, new, ours, theirs = (folder / name for name in ("old", "new", "ours", "theirs"))
    results: dict[str, list[tuple[float, float, float]]] = {"changes": [], "DuckDB": []}
    for _ in range(ROUNDS):
        results["changes"].append(measure([*PIPELINE, "changes", old, new, "--json"], ours))
        results["DuckDB"].append(measure([sys.executable, "-c", JOIN, old, new, theirs], theirs))
    assert ours.read_bytes().count(b"\n") == theirs.read_bytes().count(b"\n") > 0
    show(f"Two datasets of {rows:,} rows, of which 1.1% differ", results)


def reruns(folder: Path, pages: int) -> None:
    specs = {"with history": SPEC + "history: true", "without": SPEC}
    results: dict[str, list[tuple[float, float, float]]] = {name: [] for name in specs}
    for week in range(ROUNDS + 1):
        for n in range(week, pages, 100 if week else 1):
            path = folder / "mirror" / str(n // 1000) / f"{n}.html"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"<!doctype html><b>{n}</b><h1>Oak table {n}</h1><i>{n + week}.50</i>")
        settle()
        for name, text in specs.items():
            (spec := folder / f"{name}.yaml").write_text(text)
            command = [*PIPELINE, "run", folder / "mirror", folder / name, "--spec", spec]
            results[name] += [measure(command, folder / "report")] * bool(week)
    show(f"A re-run on {pages:,} pages, of which 1% changed", results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--pages", type=int, default=100_000)
    options = parser.parse_args()
    with scratch() as folder:
        if options.rows:
            two_datasets(folder, options.rows)
        if options.pages:
            reruns(folder, options.pages)
