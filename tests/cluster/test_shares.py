"""Nodes that see other files than the client, each in a mount namespace of its own."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

import pipeline
from made_archives import tar_of
from support import SHOP_SPEC, cli_json, product, stored_rows, wait_until, write_files, write_shop


@pytest.fixture(autouse=True)
def _can_mount():
    if not shutil.which("unshare") or subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("needs root, to make mount namespaces")


def seeing(*views):
    """A command prefix under which each `(folder, place)` shows that folder at that place."""
    mounts = [shlex.join(["mount", "--bind", str(folder), str(place)]) for folder, place in views]
    return ["unshare", "-m", "sh", "-ec", "; ".join([*mounts, 'exec "$@"']), "sh"]


def test_a_node_reads_its_own_mount_point_and_leaves_its_same_named_output(
    plain, tmp_path, shop, out
):
    mount, empty, own_out = (tmp_path / name for name in ("mnt", "empty", "own"))
    for folder in (mount, empty, out, own_out / "_state/staged", own_out / "_state/ledgers"):
        folder.mkdir(parents=True)
    views = seeing((shop, mount), (empty, shop), (own_out, out))
    plain.worker("far", inside=views, PIPELINE_MOUNTS=f"{shop}={mount}")
    report = cli_json("run", shop, out, "-f", "t=h1", "--scheduler", plain.address)
    assert "tables pass through the client" in report["notes"][-1]
    assert not [file for file in own_out.rglob("*") if file.is_file()]
    cli_json("run", shop, tmp_path / "local", "-f", "t=h1")
    assert stored_rows(out) == stored_rows(tmp_path / "local")


def test_nodes_with_no_source_or_another_one_fail_no_page(plain, processes, tmp_path, shop, out):
    (empty := tmp_path / "empty").mkdir()
    stale = shutil.copytree(shop, tmp_path / "stale")
    write_files(stale, {f"d{n % 4}/p{n}.html": product(n, f"Past {n}") for n in range(24)})
    partial = shutil.copytree(shop, tmp_path / "partial")
    for folder in partial.iterdir():  # No batch can do without one of these.
        for file in sorted(folder.iterdir())[1:-1]:
            file.unlink()
    for view in (empty, stale, partial):
        plain.worker(view.name, inside=seeing((view, shop)))
    run = processes.pipeline("run", shop, out, "-f", "t=h1", "--json", "--scheduler", plain.address)
    names = ("empty", "stale", "partial")
    wait_until(lambda: all(f"{name} (127.0.0.1) takes no work" in run.said() for name in names))
    assert f"it cannot see the source {shop}. Mount the share" in run.said()
    plain.worker("good")
    assert (run.wait(60), run.report()["failed"]) == (0, 0)
    assert {row["t"] for row in stored_rows(out)} == {f"Item {n}" for n in range(24)}


def test_a_copy_that_differs_in_one_page_gives_no_row_for_it(plain, processes, tmp_path, out):
    shop = write_files(tmp_path / "flat", {f"{n}.html": product(n) for n in range(300)})
    copy, middle = shutil.copytree(shop, tmp_path / "copy"), os.listdir(shop)[150]
    (copy / middle).write_text((shop / middle).read_text().replace("Item", "Past"))
    plain.worker("copy", inside=seeing((copy, shop)))
    run = processes.pipeline("run", shop, out, "-f", "t=h1", "--json", "--scheduler", plain.address)
    wait_until(lambda: f"{middle} is" in run.said())
    with pipeline.connect(plain.address), pytest.raises(RuntimeError, match="not a copy"):
        pipeline.extract(shop, SHOP_SPEC).compute()
    plain.worker("good")
    assert run.wait(60) == 0
    assert {row["t"] for row in stored_rows(out)} == {f"Item {n}" for n in range(300)}


@pytest.mark.parametrize("by_url", [False, True])
def test_a_stale_archive_gives_no_row_and_an_equal_copy_does(
    plain, processes, tmp_path, out, by_url
):
    pages = {f"{n}.html": f"<!--{'x' * 9000}-->{product(n)}".encode() for n in range(40)}
    shop = write_files(tmp_path / "now", {"a.tar": tar_of(pages)})
    stale = (shop / "a.tar").read_bytes().replace(b"Item 39", b"Past 39")
    os.utime(write_files(tmp_path / "old", {"a.tar": stale}) / "a.tar", (1e9, 1e9))
    plain.worker("stale", inside=seeing((tmp_path / "old", shop)))
    source = f"local://{shop}/a.tar" if by_url else shop / "a.tar"
    run = processes.pipeline("run", source, out, "-f", "t=h1", "--scheduler", plain.address)
    wait_until(lambda: "stale (127.0.0.1) takes no work" in run.said() or run.poll() is not None)
    equal = shutil.copytree(shop, tmp_path / "equal", copy_function=shutil.copy)
    plain.worker("good", inside=() if by_url else seeing((equal, shop)))
    assert run.wait(60) == 0
    assert {row["t"] for row in stored_rows(out)} == {f"Item {n}" for n in range(40)}


@pytest.fixture
def share(plain, tmp_path):
    """A folder that the cluster's one worker has under another name, and not under this one."""
    share, mount, empty = (tmp_path / name for name in ("shop.example.com", "mnt", "empty"))
    for folder in (share, mount, empty):
        folder.mkdir()
    views = seeing((share, mount), (empty, share))
    plain.worker("far", inside=views, PIPELINE_MOUNTS=f"{share}={mount}")
    return share


def test_archives_and_globs_are_read_through_a_mount(plain, share, shop):
    for kind in ("zip", "gztar"):
        shutil.make_archive(share / "saved" / "shop", kind, shop)
    for number, name in enumerate(("shop.zip", "*.tar.gz")):
        source, out = share / "saved" / name, share / f"out-{number}"
        report = pipeline.run(source, out, SHOP_SPEC, client=plain.address)
        assert sorted(row["n"] for row in stored_rows(out)) == list(range(24))
        assert not any("through the client" in note for note in report.notes)


def test_rows_do_not_depend_on_the_name_of_the_mount(plain, share, tmp_path, out):
    write_shop(share, 4)
    pipeline.run(share, tmp_path / "local", SHOP_SPEC, workers=1)
    pipeline.run(share, out, SHOP_SPEC, client=plain.address)
    assert stored_rows(out) == stored_rows(tmp_path / "local")
    with pipeline.connect(plain.address):
        assert sorted(pipeline.extract(share, SHOP_SPEC).compute()["n"]) == [0, 1, 2, 3]


def test_logs_are_read_through_a_mount(plain, share, out):
    line = '10.0.0.1 - - [02/Jan/2020:10:00:00 +0000] "GET / HTTP/1.1" 200 5\n'
    write_files(share, {"access.log": line * 7})
    assert pipeline.convert_logs(share, out, client=plain.address).rows == 7
    assert pipeline.count_logs(share / "access.log", client=plain.address).counts[10] == 7


def test_pages_packed_to_an_unshared_output_go_round_the_scheduler(plain, tmp_path, out):
    noise = random.Random(0).randbytes
    site = write_files(tmp_path / "s", {f"{n}.html": f"<p>{noise(2**19).hex()}" for n in range(16)})
    for folder in (own := tmp_path / "own", out):
        folder.mkdir()
    plain.worker("far", inside=seeing((own, out)))

    def count_results(dask_scheduler):
        gather, dask_scheduler.gathered = dask_scheduler.handlers["gather"], 0

        async def counting(keys, serializers=None):
            dask_scheduler.gathered += len(str(answer := await gather(keys)))
            return answer

        dask_scheduler.handlers["gather"] = counting

    with pipeline.connect(plain.address) as client:
        client.run_on_scheduler(count_results)
        report = pipeline.pack(site, out, client=client)
        assert 0 < client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.gathered) < 2**16
    assert "pass through the client" in report.notes[-1]
    assert pipeline.read_pages(out).count().compute() == 16
