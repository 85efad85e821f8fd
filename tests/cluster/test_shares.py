"""Nodes that see other files than the client, each in a mount namespace of its own."""

import shlex
import shutil
import subprocess

import pytest

from support import cli_json, product, stored_rows, wait_until, write_files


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
