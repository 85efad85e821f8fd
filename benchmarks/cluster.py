"""How a cluster scales: two workers against one, and what client and scheduler spend.

python benchmarks/cluster.py [--pages N] [--only scaling|costs|busy]

Every process runs on this machine, over TLS on loopback.
"""

import argparse
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil
import pyarrow.parquet as pq
from distributed import Client, LocalCluster
from distributed.scheduler import heartbeat_interval

import pipeline
from corpus import link_tree, real_pages, small_page
from harness import PIPELINE, Program, race, scratch
from pipeline.cluster import cluster_of, config
from pipeline.guard.calls import UNUSED_MODULES
from pipeline.job import dispatch
from pipeline.job.backlog import Backlog
from pipeline.job.batch import Batch, Done, Job
from pipeline.job.options import Options
from pipeline.sources.base import Input
from pipeline.sources.held import HeldPages

FIELDS = {"title": "title", "heading": "h1", "link": "a::attr(href)", "image": "img::attr(src)"}
AIM = 1000


class Cluster(NamedTuple):
    folder: Path
    client: Client
    scheduler: psutil.Process


class Cost(NamedTuple):
    """One run's batches, and the CPU seconds of the client and of the scheduler."""

    batches: int
    client: float
    scheduler: float


@contextmanager
def cluster(folder: Path, workers: int) -> Iterator[Cluster]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        config.create(folder, "127.0.0.1", server.getsockname()[1])
    commands = [["scheduler", folder], ["worker", folder, "--workers", str(workers)]]
    nodes = [
        subprocess.Popen([*PIPELINE, "cluster", *command], stderr=subprocess.DEVNULL)
        for command in commands
    ]
    try:
        with pipeline.connect(folder) as client:
            client.wait_for_workers(workers, 60)
            yield Cluster(folder, client, psutil.Process(nodes[0].pid))
    finally:
        for node in reversed(nodes):
            node.terminate()
            node.wait()


def scaling(folder: Path, count: int, rounds: int) -> float:
    """The steady rate is that of the pages by which a long run exceeds a short one."""
    pages = real_pages()
    counts = {"short": count // 10, "long": count}
    mirrors = {name: link_tree(folder / name, pages, n) for name, n in counts.items()}
    fields = [f"--field={name}={selector}" for name, selector in FIELDS.items()]
    rates, tables = {}, []
    print(f"\n{count:,} pages of {sum(map(len, pages)) / len(pages) / 1e3:.0f} kB\n")
    print("| Workers | Seconds | Steady pages a second | Against one |\n|---|---|---|---|")
    for workers in (1, 2):
        with cluster(folder / f"cluster-{workers}", workers) as running:
            programs = {}
            for name, mirror in mirrors.items():
                out = folder / f"out-{name}"
                command = [*PIPELINE, "run", mirror, out, *fields, "--cluster", running.folder]
                programs[name] = Program(command, out)
            seconds = race(programs, rounds)
        tables.append(pq.read_table(folder / "out-long" / "data").sort_by("_path"))
        rates[workers] = (count - counts["short"]) / (seconds["long"] - seconds["short"])
        rate, gain = rates[workers], rates[workers] / rates[1]
        print(f"| {workers} | {seconds['long']:.2f} | {rate:,.0f} | {gain:.2f}x |", flush=True)
    if len(tables[0]) != count or not tables[0].equals(tables[1]):
        sys.exit("One worker and two gave different rows.")
    return rates[1]


def cost_of(running: Cluster, mirror: Path, out: Path, batch_bytes: int) -> Cost:
    def clocks() -> Cost:
        tasks = running.client.run(lambda dask_worker: dask_worker.state.executed_count)
        scheduler = sum(running.scheduler.cpu_times()[:2])
        return Cost(sum(tasks.values()), time.process_time(), scheduler)

    before = clocks()
    with mock.patch.object(dispatch, "_BATCH_BYTES", batch_bytes):
        pipeline.run(mirror, out, {"fields": FIELDS}, client=running.client, progress=False)
    return Cost(*(after - start for start, after in zip(before, clocks(), strict=True)))


def costs(folder: Path, count: int, worker_rate: float) -> None:
    """The cost of a batch comes from cutting one job finer, that of a page from a longer job."""
    pages = [small_page(number) for number in range(100)]
    few, many = count // 10, count * 5
    short, long = (link_tree(folder / f"small-{n}", pages, n) for n in (few, many))
    with cluster(folder / "cluster", 2) as running:
        cost_of(running, short, folder / "warm", 2**28)
        base = cost_of(running, short, folder / "base", 2**28)
        fine = cost_of(running, short, folder / "fine", 1)
        large = cost_of(running, long, folder / "large", 2**28)
        start = sum(running.scheduler.cpu_times()[:2])
        time.sleep(3)
        idle = (sum(running.scheduler.cpu_times()[:2]) - start) / 3
    # Counting all of an idle scheduler's work as heartbeats errs on the high side.
    heartbeats = idle * heartbeat_interval(2) / 2 * AIM / heartbeat_interval(AIM)
    batch_seconds = dispatch._BATCH_SECONDS[1]
    print(f"\nCPU time. Estimates assume {batch_seconds} s a batch, as on large clusters, and")
    print(
        f"{worker_rate:,.0f} files a second a worker; heartbeats take {heartbeats:.0%} of a core.\n"
    )
    print(
        "| Process | ms a batch | µs a file | Workers that saturate it: by batches | with files |"
    )
    print("|---|---|---|---|---|")
    for name, spare in (("client", 1), ("scheduler", 1 - heartbeats)):
        spent = [getattr(run, name) - getattr(base, name) for run in (fine, large)]
        per_batch = spent[0] / (fine.batches - base.batches)
        per_file = max(spent[1] - per_batch * (large.batches - base.batches), 0) / (many - few)
        loads = (per_batch / batch_seconds, per_batch / batch_seconds + per_file * worker_rate)
        limits = " | ".join(f"{spare / load:,.0f}" for load in loads)
        print(f"| {name} | {per_batch * 1e3:.1f} | {per_file * 1e6:.1f} | {limits} |")


def busy(workers: int = 100, batches: int = 3000, seconds: float = 2) -> None:
    """How well a stock scheduler is kept supplied, with batches that only sleep."""
    chance = random.Random(0)
    pauses = [seconds * chance.uniform(0.5, 1.5) for _ in range(batches)]

    def sleep(source: object, batch: Batch, tracker: object) -> Done:
        time.sleep(pause := sum(pauses[int(file.path)] for file in batch.inputs))
        return Done(pause, len(batch.inputs))

    job, options = Job("sleep", HeldPages(), sleep, unused_modules=UNUSED_MODULES), {}
    options |= dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    options |= {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "memory_limit": 0}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **options) as local:
        remote = Options(cluster=cluster_of(local))
        with remote.open_pool(job) as pool, remote.open_runner(job, pool) as runner:
            while runner.slots < workers:
                runner.collect(0.2)
            backlog = Backlog()
            backlog.add([Input(str(number), 2**40, 0) for number in range(batches)])
            start = time.perf_counter()
            slept = sum(pause for pause, _ in dispatch.dispatch(backlog, runner))
            share = slept / workers / (time.perf_counter() - start)
    print(f"\n{workers} workers, {batches:,} batches of about {seconds} s: {share:.1%} busy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=15_000)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--only", choices=["scaling", "costs", "busy"])
    parser.add_argument("--rate", type=float, default=1000, help="a worker's, with --only costs")
    options = parser.parse_args()
    with scratch() as folder:
        rate = options.rate
        if options.only in (None, "scaling"):
            rate = scaling(folder, options.pages, options.rounds)
        if options.only in (None, "costs"):
            costs(folder, options.pages, rate)
        if options.only in (None, "busy"):
            busy()


if __name__ == "__main__":
    main()
