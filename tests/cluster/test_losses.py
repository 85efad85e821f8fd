"""Workers, the scheduler and the client each go away in the middle of a run."""

import signal

import psutil

import pipeline
from pipeline.cluster import config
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


def freezing(pid):
    """A spec that freezes one worker as soon as it reads a page."""

    def freeze(_):
        if psutil.Process().ppid() == pid:
            psutil.Process(pid).suspend()

    return pipeline.Spec(pipeline.Spec.of(SHOP_SPEC).fields | {"x": freeze})


def test_a_silent_worker_loses_its_batches_to_another(monkeypatch, request, shop, out):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "5s")
    plain = request.getfixturevalue("plain")
    frozen = plain.worker("frozen").pid
    plain.worker("awake")
    report = pipeline.run(shop, out, freezing(frozen), client=plain.address)
    assert numbers(out) == list(range(24))
    assert any("frozen (127.0.0.1) left or fell silent" in note for note in report.notes)


def test_overdue_batches_do_not_wait_for_a_patient_scheduler(plain, shop, out, monkeypatch):
    monkeypatch.setattr("pipeline.job.dispatch._BATCH_SECONDS", (0.5, 45))
    frozen = plain.worker("frozen").pid
    plain.worker("awake")
    pipeline.run(shop, out, freezing(frozen), client=plain.address, page_timeout=1)
    assert numbers(out) == list(range(24))
    assert "failed to heartbeat" not in plain.scheduler.said()


def test_a_killed_client_leaves_nothing_on_the_cluster(plain, processes, paced, shop, out):
    paced.hold("only")
    plain.worker("only")
    run = processes.pipeline(*paced.arguments(shop, out), "--scheduler", plain.address)
    child = psutil.Process(*wait_until(lambda: paced.pids("only")))
    run.kill()
    wait_until(lambda: is_gone(child))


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
