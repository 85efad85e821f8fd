"""Workers, the scheduler and the client each go away in the middle of a run."""

import asyncio
import signal

import psutil
import pytest

import pipeline
from pipeline.cluster import config, in_worker, watch
from pipeline.cluster.workers import list_workers
from support import SHOP_SPEC, cli_json, free_port, is_gone, stored_rows, wait_until


def numbers(out):
    return sorted(row["n"] for row in stored_rows(out))


def test_the_run_waits_for_workers_and_outlives_one_that_is_killed(
    plain, processes, paced, shop, out
):
    paced.hold("first")
    run = processes.pipeline(*paced.arguments(shop, out), "--scheduler", plain.address)
    wait_until(lambda: "the run waits" in run.said())
    first = plain.worker("first")
    child = psutil.Process(*wait_until(lambda: paced.pids("first")))
    wait_until(lambda: cli_json("status", out)["workers"] == 1)
    first.kill()
    wait_until(lambda: run.said().count("the run waits") == 2 and is_gone(child))
    plain.worker("second")
    assert (run.wait(60), numbers(out)) == (0, list(range(24)))
    assert not any("waits" in note for note in run.report()["notes"])


def test_a_silent_worker_loses_its_batches_to_another(plain, shop, out, monkeypatch):
    monkeypatch.setattr(watch, "_SILENT_SECONDS", 2)
    frozen = plain.worker("frozen").pid
    plain.worker("awake")

    def freeze(_):
        if psutil.Process().ppid() == frozen:
            psutil.Process(frozen).suspend()

    spec = pipeline.Spec.of(SHOP_SPEC).fields | {"x": pipeline.Field(function=freeze)}
    report = pipeline.run(shop, out, pipeline.Spec(spec), client=plain.address)
    assert numbers(out) == list(range(24))
    assert any("frozen (127.0.0.1) left or fell silent" in note for note in report.notes)


def test_a_result_that_is_lost_with_its_worker_is_not_waited_for(plain):
    process = plain.worker("only")

    async def compute(client):
        (worker,) = (await list_workers(client))[1]
        await worker.install()
        await asyncio.wait_for(worker.compute(process.kill, in_worker.versions, []), 60)

    with pipeline.connect(plain.address) as client, pytest.raises(ConnectionError):
        client.sync(compute, client)


def test_ctrl_c_ends_the_processes_on_the_workers(plain, processes, paced, shop, out):
    paced.hold("only")
    worker = plain.worker("only")
    run = processes.pipeline(*paced.arguments(shop, out), "--scheduler", plain.address)
    child = psutil.Process(*wait_until(lambda: paced.pids("only")))
    run.send_signal(signal.SIGINT)
    assert (run.wait(60), "Traceback" in run.said()) == (1, False)
    wait_until(lambda: is_gone(child))
    assert worker.poll() is None


def test_workers_outlast_their_scheduler_and_the_run_resumes(processes, paced, tmp_path, shop, out):
    folder = config.create(tmp_path / "office", "127.0.0.1", free_port()).folder
    worker = processes.pipeline("cluster", "worker", folder, "--workers", 1, NODE="pc")
    wait_until(lambda: "Waiting for the scheduler" in worker.said())
    scheduler = processes.pipeline("cluster", "scheduler", folder)
    wait_until(lambda: "Working for" in worker.said())
    paced.hold("pc")
    run = processes.pipeline(*paced.arguments(shop, out), "--cluster", folder)
    wait_until(lambda: paced.pids("pc"))
    (node,) = cli_json("cluster", "status", folder)["nodes"]
    assert (node["workers"], node["cores"], node["problem"]) == (1, psutil.cpu_count(), None)

    scheduler.kill()
    assert (run.wait(60), "Traceback" in run.said()) == (1, False)
    assert "The scheduler was lost" in run.said()
    paced.release("pc")
    scheduler = processes.pipeline("cluster", "scheduler", folder)
    wait_until(lambda: "Scheduler at" in scheduler.said())
    report = cli_json(*paced.arguments(shop, out)[:-1], "--cluster", folder)
    assert (numbers(out), report["notes"]) == (list(range(24)), [])

    family = psutil.Process(worker.pid).children(recursive=True)
    worker.terminate()
    worker.wait(60)
    wait_until(lambda: all(map(is_gone, family)))


def test_ctrl_c_stops_a_busy_worker_in_silence(processes, paced, tmp_path, shop, out):
    folder = config.create(tmp_path / "office", "127.0.0.1", free_port()).folder
    scheduler = processes.pipeline("cluster", "scheduler", folder)
    wait_until(lambda: "Scheduler at" in scheduler.said())
    worker = processes.pipeline("cluster", "worker", folder, "--workers", 1, NODE="pc")
    paced.hold("pc")
    processes.pipeline(*paced.arguments(shop, out), "--cluster", folder)
    busy = psutil.Process(*wait_until(lambda: paced.pids("pc")))
    for process in (busy.parent(), worker):  # A terminal signals both.
        process.send_signal(signal.SIGINT)
    assert worker.wait(60) == 0
    assert worker.said().splitlines()[1:] == []
    wait_until(lambda: is_gone(busy))
