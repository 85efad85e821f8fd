"""A `LocalCluster` that the user has made, and goes on using."""

import copy
import os
import time
from concurrent.futures import ThreadPoolExecutor

import dask.config
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

import pipeline
from pipeline.storage.store import LocalStore
from support import SHOP_SPEC, stored_rows, wait_until, write_files


@pytest.fixture
def cluster():
    local = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with LocalCluster(
        n_workers=0,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        **local,
    ) as cluster:
        yield cluster


def test_two_runs_share_a_cluster_that_is_given_without_a_client(cluster, shop, tmp_path):
    def run(selector):
        pipeline.run(shop, tmp_path / selector, {"fields": {"v": selector}}, client=cluster)
        return stored_rows(tmp_path / selector)[0]["v"]

    cluster.scale(1)
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(run, ["h1", "p"])) == ["Item 0", "0"]


def test_an_adaptive_cluster_grows_for_a_run_and_shrinks_after_it(cluster, shop, out, tmp_path):
    (present := tmp_path / "present").mkdir()

    def wait_for_a_second_worker(_):
        (present / str(os.getpid())).touch()
        while len(os.listdir(present)) < 2:
            time.sleep(0.02)
        return "done"

    cluster.adapt(minimum=0, maximum=2, interval="100ms")
    with Client(cluster) as client:
        spec = pipeline.Spec({"v": wait_for_a_second_worker})
        assert pipeline.run(shop, out, spec, client=client).rows == 24
        wait_until(lambda: not cluster.workers)


def test_batches_are_named_tasks_that_any_admitted_worker_may_take(cluster, shop, out):
    class Watch(SchedulerPlugin):
        def transition(self, key, start, finish, *args, **kwargs):
            if finish == "processing":
                task = cluster.scheduler.tasks[key]
                seen.append((task.prefix.name, task.worker_restrictions, task.host_restrictions))

    seen = []
    cluster.scale(2)
    cluster.scheduler.add_plugin(Watch())
    assert pipeline.run(shop, out, SHOP_SPEC, client=cluster).rows == 24
    assert set(seen) == {("extract-pages", None, None)}
    assert not [name for name in cluster.scheduler.worker_plugins if "pipeline" in name]


def test_tasks_that_keep_failing_end_the_run(cluster, shop, out):
    cluster.scale(1)
    with Client(cluster) as client:
        client.wait_for_workers(1)
        client.run(lambda dask_worker: dask_worker.executors["default"].shutdown())
        with pytest.raises(pipeline.RunError, match="its Dask task failed with RuntimeError"):
            pipeline.run(shop, out, SHOP_SPEC, client=client)


def test_what_is_no_cluster_is_refused(shop, out):
    with pytest.raises(pipeline.UsageError, match="Pass a Dask client"):
        pipeline.run(shop, out, SHOP_SPEC, client=4)


def test_settings_for_real_clusters_do_not_touch_a_local_run(shop, tmp_path):
    def run(name):
        return pipeline.run(shop, tmp_path / name, SHOP_SPEC, workers=1).rows

    settings = {
        "distributed.comm.require-encryption": True,
        "distributed.worker.preload": ["absent"],
        "distributed.client.preload": ["absent"],
        "distributed.worker.lifetime.duration": "1ms",
        "temporary-directory": str(shop / "d0" / "p0.html"),
    }
    with dask.config.set(settings), ThreadPoolExecutor() as threads:
        before = copy.deepcopy(dask.config.config)
        assert list(threads.map(run, "abc")) == [24] * 3
        assert dask.config.config == before


def test_a_refusal_that_any_machine_would_make_blames_no_worker(cluster, tmp_path, out):
    site = write_files(tmp_path / "site", {"a.html": "".join(f"<p>{n}" for n in range(2500))})
    spec = {"rows": "p", "partition_by": ["n"], "fields": {"n": ":scope"}}
    cluster.scale(1)
    with pytest.raises(pipeline.UsageError, match="partition_by"):
        pipeline.run(site, out, spec, client=cluster)
    assert not any(worker.state.total_resources for worker in cluster.workers.values())


def test_a_workers_files_may_be_slow_to_show_on_the_client(cluster, shop, out, monkeypatch):
    """As on SMB, whose clients remember for some seconds that a name does not exist."""
    first_asked, really_open = {}, LocalStore.open

    def open_late(store, name):
        is_a_workers = name.endswith((".staged", ".ledger"))
        if is_a_workers and time.time() < first_asked.setdefault(name, time.time()) + 0.15:
            raise FileNotFoundError(name)
        return really_open(store, name)

    monkeypatch.setattr(LocalStore, "open", open_late)
    cluster.scale(1)
    report = pipeline.run(shop, out, SHOP_SPEC, client=cluster)
    assert first_asked
    assert not [note for note in report.notes if "pass through the client" in note]
    assert len(stored_rows(out)) == 24
