"""Access logs beside DuckDB and Polars: conversion to Parquet, and requests per hour.

    python benchmarks/logs.py [--megabytes 1000] [--rounds 2]

The log is generated. Its clients, targets and referers have a long tail, as a real site's do, so
that no program gains from a short sample repeated.
"""

import argparse
import itertools
import random
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil

from harness import PIPELINE, Program, print_race, race, scratch
from pipeline.logs.loading import SCAN
from pipeline.native import machine_code

# Both peers skip lines that do not parse; the generated log has none.
DUCKDB = """
import sys, duckdb
log = '''read_csv($log, delim=' ', quote='"', escape='\\\\', header=false, auto_detect=false,
    nullstr='-', ignore_errors=true, columns={client: 'TEXT', ident: 'TEXT', "user": 'TEXT',
    stamp: 'TEXT', zone: 'TEXT', request: 'TEXT', status: 'SMALLINT', bytes: 'BIGINT',
    referer: 'TEXT', agent: 'TEXT'})'''.replace("$log", repr(sys.argv[1]))
duckdb.sql("set enable_progress_bar = false")
if len(sys.argv) == 2:
    query = f"select stamp[14:15]::int, count(*) from {log} group by 1 order by 1"
    for row in duckdb.sql(query).fetchall():
        print(*row, sep="\\t")
else:
    duckdb.sql(f'''copy (select client, "user",
        strptime(stamp || zone, '[%d/%b/%Y:%H:%M:%S%z]') as time,
        (zone[1:3]::int * 60 + (zone[1] || zone[4:5])::int)::smallint as utc_offset,
        split_part(request, ' ', 1) as method, split_part(request, ' ', 2) as target,
        split_part(request, ' ', 3) as protocol, status, bytes, referer, agent
        from {log}) to '{sys.argv[2]}' (format parquet, compression zstd)''')
"""
POLARS = """
import sys, polars as pl
names = "client ident user stamp zone request status bytes referer agent".split()
schema = dict.fromkeys(names, pl.String) | {"status": pl.Int16, "bytes": pl.Int64}
log = pl.scan_csv(sys.argv[1], separator=" ", has_header=False, schema=schema, null_values="-")
stamp, zone = pl.col("stamp"), pl.col("zone")
if len(sys.argv) == 2:
    hours = log.group_by(stamp.str.slice(13, 2).cast(pl.Int8)).len().sort("stamp")
    for row in hours.collect(engine="streaming").rows():
        print(*row, sep="\\t")
else:
    parts = pl.col("request").str.split_exact(" ", 2)
    minutes = (zone.str.slice(0, 1) + zone.str.slice(3, 2)).cast(pl.Int16)
    log.select(
        "client", "user", (stamp + zone).str.to_datetime("[%d/%b/%Y:%H:%M:%S%z]").alias("time"),
        (zone.str.slice(0, 3).cast(pl.Int16) * 60 + minutes).alias("utc_offset"),
        parts.struct.rename_fields(["method", "target", "protocol"]).struct.unnest(),
        "status", "bytes", "referer", "agent",
    ).sink_parquet(sys.argv[2], compression="zstd")
"""
PEERS = {"DuckDB": DUCKDB, "Polars": POLARS}
DIGEST = """select count(*), sum(hash(client, "user", epoch(time), utc_offset, method, target,
    protocol, status, bytes, referer, agent)) from read_parquet(?)"""


def write_log(path: Path, megabytes: int) -> Path:
    """A combined log of about 230 bytes a line and eight requests a second."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(3, 9))) for _ in range(3000)]

    def long_tail(values: list[str]) -> list[str]:
        weights = itertools.accumulate(1 / rank for rank in range(1, len(values) + 1))
        return rng.choices(values, cum_weights=list(weights), k=500_000)

    pages = [f"/{'/'.join(rng.choices(words, k=4))}.html" for _ in range(100_000)]
    targets = long_tail(pages)
    referers = long_tail(["-", *(f"https://www.example.com{page}" for page in pages[:20_000])])
    clients = long_tail([".".join(map(str, rng.randbytes(4))) for _ in range(200_000)])
    agents = long_tail([
        f"Mozilla/5.0 (X11; {rng.choice(words)}) AppleWebKit/537.36 Chrome/{n % 140}.0.{n}.0 Safari"
        for n in range(5000)
    ])  # fmt: skip
    starts = [
        f'{rng.choice(["GET"] * 9 + ["POST"])} {target} HTTP/1.1" '
        f"{rng.choice([200] * 12 + [304, 301, 404])} {len(target) * 997 + rng.randrange(50)}"
        for target in targets
    ]
    pools, second = (clients, starts, referers, agents), 1_700_000_000
    with path.open("w", newline="\n") as file:
        while file.tell() < megabytes * 10**6:
            stamps = [
                f"{datetime.fromtimestamp(second + n, UTC):%d/%b/%Y:%H:%M:%S} +0200"
                for n in range(1250)
            ]
            second += len(stamps)
            runs = (pool[(at := rng.randrange(490_000)) : at + 10_000] for pool in pools)
            file.write("".join([
                f'{client} - - [{stamps[n // 8]}] "{start} "{referer}" "{agent}"\n'
                for n, (client, start, referer, agent) in enumerate(zip(*runs, strict=True))
            ]))  # fmt: skip
    return path


def counters(log: Path) -> dict[str, Program]:
    peers = {name: Program([sys.executable, "-c", code, log]) for name, code in PEERS.items()}
    return {"pipeline": Program([*PIPELINE, "logs", log, "--count-by", "hour"]), **peers}


def converters(log: Path) -> dict[str, Program]:
    ours = log.with_name("out")
    programs = {"pipeline": Program([*PIPELINE, "logs", log, ours], ours)}
    for name, code in PEERS.items():
        out = log.with_name(f"{name}.parquet")
        programs[name] = Program([sys.executable, "-c", code, log, out], out)
    return programs


def check_counts(log: Path) -> None:
    answers = set()
    for program in counters(log).values():
        printed = subprocess.run(list(map(str, program.command)), capture_output=True, check=True)
        answers.add(tuple(line for line in printed.stdout.splitlines() if line[-2:] != b"\t0"))
    if len(answers) != 1:
        sys.exit(f"The counts differ: {answers}")


def check_rows(programs: dict[str, Program]) -> None:
    import duckdb

    digests = {}
    duckdb.sql("set enable_progress_bar = false")
    for name, program in programs.items():
        files = program.output / "data" / "*.parquet" if name == "pipeline" else program.output
        digests[name] = duckdb.execute(DIGEST, [str(files)]).fetchone()
    if len(set(digests.values())) != 1:
        sys.exit(f"The rows differ: {digests}")
    print(f"\nAll three wrote the same {digests['pipeline'][0]:,} rows.")


def peak_megabytes(*arguments: object) -> float:
    """The largest sum of the resident memory of the command's processes."""
    command, peak = [*PIPELINE, "logs", *map(str, arguments)], 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    size = options.megabytes
    with scratch() as folder:
        logs = {n: write_log(folder / f"{n}.log", n) for n in sorted({150, 300, size})}
        machine_code.build(SCAN)  # Once for a machine; a first run does not wait for it.
        check_counts(logs[size])
        for n in sorted({150, size}):
            print_race(f"Requests per hour, {n:,} MB", race(counters(logs[n]), options.rounds))
        programs = converters(logs[size])
        print_race(f"Conversion to Parquet, {size:,} MB", race(programs, options.rounds))
        check_rows(programs)
        print("\nPeak memory of all processes\n\n| Log | Count | Conversion |\n|---|---|---|")
        for n in sorted({300, size}):
            count = peak_megabytes(logs[n], "--count-by", "hour")
            conversion = peak_megabytes(logs[n], folder / f"out-{n}")
            print(f"| {n:,} MB | {count:.0f} MB | {conversion:.0f} MB |")


if __name__ == "__main__":
    main()
