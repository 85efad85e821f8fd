import itertools
import os
import shutil
import signal
import subprocess
import sys
from unittest.mock import Mock

import psutil
import pytest

import pipeline
from support import (
    SHOP_SPEC,
    cli,
    cli_json,
    is_gone,
    posix_only,
    product,
    start,
    stored_rows,
    wait_until,
    write_files,
    write_shop,
)

pytestmark = posix_only

# Stalls on the last folder's pages until the test removes the file `gate`.
GATED = """
import os, time

def title(page):
    while page.path.startswith("slow/") and os.path.exists(os.path.dirname(__file__) + "/gate"):
        time.sleep(0.05)
    return page.get("h1")
"""
CRASH_AT_STEP = """
import os, sys, threading, pipeline

source, out, steps, overwrite, spec = *sys.argv[1:3], *map(eval, sys.argv[3:])

def crash(event, arguments):
    global steps
    is_step = event in ("os.rename", "os.remove") and str(arguments[0]).startswith(out)
    if is_step and threading.current_thread() is threading.main_thread():
        steps -= 1
        if steps < 0:
            os.kill(os.getpid(), 9)

sys.addaudithook(crash)
pipeline.run(source, out, spec, workers=1, overwrite=overwrite, progress=False)
"""


@pytest.fixture
def gated(tmp_path, out):
    """The arguments of a run that commits some batches and then waits."""
    files = {f"m/p{n}.html": product(n) for n in range(30)} | {"m/slow/p.html": product(99)}
    spec = "fields:\n  title: {function: 'gated:title'}"
    write_files(tmp_path, files | {"gated.py": GATED, "gate": "", "s.yaml": spec})
    return ["run", tmp_path / "m", out, "--spec", tmp_path / "s.yaml", "--workers", 2]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill -9"])
def test_a_stopped_run_leaves_no_process_and_resumes(gated, out, tmp_path, stop):
    process = start(*gated)
    wait_until(lambda: list(out.rglob("*.parquet")))
    assert cli_json("status", out)["state"] == "running"
    second = cli(*gated)
    assert (second.returncode, "Another run" in second.stderr) == (2, True)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(stop)
    _, errors = process.communicate(timeout=30)
    if stop == signal.SIGINT:
        assert process.returncode == 1
        assert "run the same command again" in errors
        assert "Traceback" not in errors
    assert children
    wait_until(lambda: all(map(is_gone, children)))
    status = cli_json("status", out)
    assert status["state"] == "stopped"
    (tmp_path / "gate").unlink()
    report = cli_json(*gated[:-1], 3)
    assert report["reused"] == status["pages"] > 0
    assert len({row["_path"] for row in stored_rows(out)}) == len(stored_rows(out)) == 31


def test_old_rows_stay_readable_until_a_rebuild_is_complete(gated, out, tmp_path):
    pipeline.run(tmp_path / "m", out, SHOP_SPEC)
    old = stored_rows(out)
    process = start(*gated, "--overwrite")
    wait_until(lambda: list((out / "_state/journal").iterdir()))
    process.kill()
    process.communicate()
    assert stored_rows(out) == pipeline.open_dataset(out).to_arrow().to_pylist() == old
    (tmp_path / "gate").unlink()
    assert cli_json(*gated, "--overwrite")["reused"] > 0
    assert [list(row) for row in stored_rows(out)] == [["title", "_path", "_url", "_row"]] * 31


@pytest.mark.parametrize("change", ["first run", "deletion", "edit", "overwrite"])
def test_a_crash_at_any_step_recovers(tmp_path, change):
    spec = {"partition_by": ["group"], "fields": {"title": "h1", "group": "h9"}}
    mirror, before = write_shop(tmp_path / "m", 2), tmp_path / "before"
    before.mkdir()
    if change != "first run":
        pipeline.run(mirror, before, SHOP_SPEC if change == "overwrite" else spec, workers=1)
    if change == "deletion":
        (mirror / "d0/p0.html").unlink()
    if change == "edit":
        write_files(mirror, {"d0/p0.html": product(0, "Edited")})
    pipeline.run(mirror, tmp_path / "clean", spec, workers=1)
    overwrite = change == "overwrite"
    for steps in itertools.count():
        out = shutil.copytree(before, tmp_path / f"out{steps}")
        arguments = map(str, [mirror, out, steps, overwrite, spec])
        status = subprocess.call([sys.executable, "-c", CRASH_AT_STEP, *arguments])
        if status == 0:
            break
        assert status == -9
        paths = [row["_path"] for row in stored_rows(out)]
        assert len(paths) == len(set(paths))
        if change != "first run":
            assert "d1/p1.html" in pipeline.open_dataset(out).to_arrow()["_path"].to_pylist()
        pipeline.run(mirror, out, spec, workers=1, overwrite=overwrite, progress=False)
        assert stored_rows(out) == stored_rows(tmp_path / "clean"), steps
        assert not list((out / "_state/staged").iterdir())
    assert steps >= 6


def test_a_full_disk_stops_the_run_and_loses_nothing(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.call(mount, stderr=subprocess.DEVNULL):
        pytest.skip("needs the right to mount a small file system")
    try:
        pages = {f"p{n}.html": product(n, os.urandom(20_000).hex()) for n in range(100)}
        command = [
            "run",
            write_files(tmp_path / "m", pages),
            disk / "out",
            "-f",
            "t=h1",
            "--workers",
            1,
        ]
        result = cli(*command)
        assert (result.returncode, "No space left" in result.stderr) == (1, True)
        subprocess.check_call(["mount", "-o", "remount,size=20m", disk])
        assert cli_json(*command)["rows"] == 100
        assert [row["_path"] for row in stored_rows(disk / "out")] == sorted(pages)
    finally:
        subprocess.check_call(["umount", "-l", disk])


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere such an orphan takes minutes to end")
def test_a_process_that_hangs_in_c_dies_with_its_client(tmp_path, out):
    spec = "fields: {t: {css: h1, regex: '^(a+)+$'}}"
    write_files(tmp_path, {"m/a.html": f"<h1>{'a' * 99}!", "s.yaml": spec})
    process = start("run", tmp_path / "m", out, "--spec", tmp_path / "s.yaml", "--workers", 1)
    (child,) = wait_until(psutil.Process(process.pid).children)
    wait_until(lambda: child.cpu_times().user > 1.5)
    process.kill()
    wait_until(lambda: is_gone(child))
    process.communicate()


def test_a_run_that_had_barely_begun_goes_on_without_its_first_page(tmp_path, out, monkeypatch):
    mirror = write_shop(tmp_path / "m", 1)
    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        stopping.setattr(
            "pipeline.dataset.writer.Writer.finish", Mock(side_effect=KeyboardInterrupt)
        )
        pipeline.run(mirror, out, {"fields": {"t": "h1"}})
    write_shop(mirror, 3)
    (mirror / "d0" / "p0.html").unlink()
    assert pipeline.run(mirror, out, {"fields": {"t": "h1"}}).rows == 2
