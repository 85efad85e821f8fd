"""`pipeline load` and `pipeline export` against pandas, as whole processes.

    python benchmarks/load.py [--rows 1000000] [--only load|unnest|memory|export]

It starts its own PostgreSQL server on loopback, and needs the `bench` and `test` extras.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import openpyxl
import psutil
import pyarrow as pa

from harness import PIPELINE, Program, print_race, race, scratch, time_once

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "kit"))
from databases import query, running_postgres
from made_datasets import write_dataset

PRODUCTS = """
    SELECT 'SKU-' || md5(n::text)[:14] AS sku,
        'Oak table "' || n || '", ' || md5((-n)::text) AS title,
        (hash(n) % 200000 / 100)::decimal(18, 2) AS price,
        CASE WHEN n % 7 > 0 THEN n % 500 END AS stock,
        n % 3 > 0 AS available,
        DATE '2020-01-01' + (n % 2000)::int AS added,
        'catalogue/page-' || n // 20 || '.html' AS _path,
        'https://shop.example/' || _path AS _url,
        n % 20 AS _row
    FROM range({rows}) AS numbers(n)
"""
READ = "import sys, pandas as pd; frame = pd.read_parquet(sys.argv[1] + '/data')\n"
# One statement for all rows would pass the limit of 65,535 parameters.
TO_SQL = "frame.to_sql('theirs', sys.argv[2], index=False, method='multi', chunksize=1000)"
TO_FILE = {
    "csv": "frame.to_csv(sys.argv[2], index=False)",
    "jsonl": "frame.to_json(sys.argv[2], orient='records', lines=True, date_format='iso')",
    "xlsx": "frame.to_excel(sys.argv[2], index=False, engine='xlsxwriter')",
}
COMPARED = "sku, title, price::decimal(18, 2), stock::bigint, available, added::date, _url, _row"
# Workbooks are slow to write, and slower to check.
XLSX_SHARE = 20


def products(folder: Path, rows: int) -> Path:
    """A dataset of `rows` products, keyed by `sku`."""
    out = folder / f"products-{rows}"
    if not out.exists():
        write_dataset(out, pa.table(duckdb.sql(PRODUCTS.format(rows=rows))), key=["sku"])
    return out


def with_pandas(statement: str, out: Path, target: object, output: Path | None = None) -> Program:
    return Program([sys.executable, "-c", READ + statement, out, target], output)


def differences(ours: str, theirs: str) -> str:
    """A query for the number of rows that only one of two tables has."""
    a, b = (f"SELECT {COMPARED} FROM {table}" for table in (ours, theirs))
    return f"SELECT count(*) FROM (({a} EXCEPT ALL {b}) UNION ALL ({b} EXCEPT ALL {a})) AS rows"


def time_load(folder: Path, rows: int) -> None:
    out = products(folder, rows)
    with running_postgres(durable=True) as url:
        ours = Program([*PIPELINE, "load", out, url, "--table", "ours"])
        theirs = with_pandas(TO_SQL, out, url.replace("postgresql:", "postgresql+psycopg:"))
        seconds = {"pipeline load, new table": time_once(ours)}
        seconds["pipeline load, nothing changed"] = time_once(ours)
        query(url, "UPDATE ours SET price = price + 1 WHERE _row < 2")
        seconds["pipeline load, a tenth changed"] = time_once(ours)
        seconds['pandas to_sql(method="multi"), new table with no key'] = time_once(theirs)
        assert query(url, "SELECT count(*) FROM ours") == [(rows,)]
        assert query(url, differences("ours", "theirs")) == [(0,)]
    print_race(f"{rows:,} rows into PostgreSQL, one run each", seconds)


def time_unnest(folder: Path, rows: int) -> None:
    """The second load follows at once, so the server has no statistics of the table yet."""
    offers = "[{'seller': 'Shop ' || n, 'price': price + n} FOR n IN range(4)] AS offers"
    parents = pa.table(duckdb.sql(f"SELECT *, {offers} FROM ({PRODUCTS.format(rows=rows // 4)})"))
    seconds = {}
    with running_postgres(durable=True) as url:
        for name, key in {"keyed": ["sku"], "keyless": []}.items():
            out = write_dataset(folder / name, parents, key)
            ours = Program([*PIPELINE, "load", out, url, "--table", name, "--unnest", "offers"])
            seconds[f"{name}, new table"] = time_once(ours)
            seconds[f"{name}, again"] = time_once(ours)
            assert query(url, f"SELECT count(*) FROM {name}") == [(4 * len(parents),)]
    print_race(f"{rows:,} nested records into PostgreSQL, one run each", seconds)


def time_export(folder: Path, rows: int) -> None:
    for suffix, statement in TO_FILE.items():
        count = rows // XLSX_SHARE if suffix == "xlsx" else rows
        out = products(folder, count)
        ours, theirs = folder / f"ours.{suffix}", folder / f"theirs.{suffix}"
        programs = {
            "pipeline export": Program([*PIPELINE, "export", out, ours], ours),
            "pandas": with_pandas(statement, out, theirs, theirs),
        }
        seconds = race(programs, rounds=1)
        if suffix == "xlsx":
            assert sheet_rows(ours) == sheet_rows(theirs)
        else:
            assert duckdb.sql(differences(f"'{ours}'", f"'{theirs}'")).fetchall() == [(0,)]
        print_race(f"{count:,} rows to .{suffix}, one run each", seconds)


def sheet_rows(file: Path) -> set[tuple[object, ...]]:
    """pandas writes prices as text, and null as an empty text."""
    sheet = openpyxl.load_workbook(file, read_only=True).active
    rows = sheet.iter_rows(min_row=2, values_only=True)
    return {(a, b, float(price), stock or 0, *rest) for a, b, price, stock, *rest in rows}


def measure_memory(folder: Path, rows: int) -> None:
    print("\nPeak memory, MB\n\n| Rows | load | export .csv | export .jsonl |\n|---|---|---|---|")
    with running_postgres() as url:
        for count in (rows // 2, rows, rows * 2):
            out = products(folder, count)
            commands = [
                ["load", out, url, "--table", f"rows_{count}"],
                *(["export", out, folder / f"memory.{suffix}"] for suffix in ("csv", "jsonl")),
            ]
            peaks = " | ".join(f"{peak_memory(command) / 1e6:.0f}" for command in commands)
            print(f"| {count:,} | {peaks} |", flush=True)


def peak_memory(arguments: list[object]) -> int:
    process, peak = psutil.Popen([*PIPELINE, *map(str, arguments)], stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0
    return peak


if __name__ == "__main__":
    parts = {
        "load": time_load,
        "unnest": time_unnest,
        "export": time_export,
        "memory": measure_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with scratch() as temporary:
        for name in [options.only] if options.only else parts:
            parts[name](temporary, options.rows)
