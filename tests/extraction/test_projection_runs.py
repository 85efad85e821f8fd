"""Whole runs, with the machine code present, absent, damaged or out of reach."""

import os
import shutil
import subprocess
import sys
import time

import pytest

import projecting
from pipeline.extraction.projection.program import SCAN
from pipeline.native import machine_code
from support import ROOT, wait_until, write_files

pytest.importorskip("numba")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG's rules")

# Prints each value, whether the last page was shortened, and which libraries it took.
READER = """
import sys
from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor

extract = Extractor(Spec({"title": "h1"}))
body = b"<h1>Lamp</h1><script>" + b"x" * 2**20 + b"</script>"
page = Page(body, "a.html", charset="utf-8")
values = {extract(page).rows[0][0] for _ in range(int(sys.argv[1]))}
print(*values, extract.project(body)[1], *sorted({"llvmlite", "numba"} & sys.modules.keys()))
"""


def start(tmp_path, megabytes, prelude="", **environment):
    places = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", prelude + READER, str(megabytes)]
    environment = os.environ | places | environment
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)


def read(*arguments, **environment):
    return start(*arguments, **environment).communicate()[0].strip()


def with_code(folder):
    projecting.compiled_scan()
    folder.mkdir(0o700, parents=True)
    return shutil.copy(machine_code._file(SCAN), folder)


def test_a_small_run_loads_nothing_and_a_long_one_never_loads_numba(tmp_path):
    with_code(tmp_path / "cache" / "html-pipeline" / "compiled")
    assert read(tmp_path, 5) == "Lamp False"
    assert read(tmp_path, 30) == "Lamp True llvmlite"


def test_without_the_libraries_pages_are_parsed_whole(tmp_path):
    hidden = "from pipeline.guard.child import _hide; _hide({'llvmlite', 'numba'})"
    assert read(tmp_path, 100, hidden) == "Lamp False"


def test_damaged_code_is_not_run(tmp_path):
    os.truncate(with_code(tmp_path / "cache" / "html-pipeline" / "compiled"), 5000)
    assert read(tmp_path, 30) == "Lamp False llvmlite"


def test_code_of_another_user_is_not_run(tmp_path):
    file = with_code(tmp_path / "cache" / "html-pipeline" / "compiled")
    try:
        os.chown(file, os.getuid() + 1, -1)
    except OSError:
        pytest.skip("only root can give a file away")
    assert read(tmp_path, 30) == "Lamp False llvmlite"


def test_a_scan_without_its_sources_has_no_code_that_could_be_stale():
    assert machine_code._file(SCAN)
    assert machine_code._file("pipeline.scan_in_an_archive") is None


def test_with_no_home_the_code_is_in_a_temporary_folder_that_must_be_private(tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    with_code(folder := tmp_path / f"html-pipeline-compiled-{os.getuid()}")
    assert read(tmp_path, 30) == "Lamp True llvmlite"
    folder.chmod(0o777)
    assert read(tmp_path, 30) == "Lamp False llvmlite"


@pytest.mark.slow
def test_first_runs_do_not_wait_and_leave_the_code_for_the_next(tmp_path):
    eager = "import pipeline.extraction.projection.projector as p; p._BYTES_BEFORE_COMPILING = 0"
    eager += "; p._BYTES_THAT_REPAY_COMPILING = -1"  # Or a busy machine gives the build no time.
    readers = [start(tmp_path, 30, eager) for _ in range(3)]
    assert {each.communicate()[0].strip() for each in readers} == {"Lamp False llvmlite"}
    wait_until(lambda: any((tmp_path / "cache").rglob("*.o")), 200)
    assert read(tmp_path, 30) == "Lamp True llvmlite"


def python(tmp_path, code, *arguments):
    """A process with its own cache, and with the modules in `tmp_path/libraries` first."""
    path = os.pathsep.join([str(tmp_path / "libraries"), str(ROOT)])
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": path}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def build_with(tmp_path, numba):
    """Build the scan with a Numba that is broken in this way, and return the errors."""
    write_files(tmp_path, {"libraries/numba.py": numba})
    return python(
        tmp_path, f"from pipeline.native.machine_code import build; build({SCAN!r})"
    ).stderr


def make_older(file, days):
    os.utime(file, (time.time() - days * 86400,) * 2)


@pytest.mark.parametrize(
    ("numba", "cause"),
    [("raise ImportError('needs another NumPy')", "NumPy"), ("import os; os.abort()", "Aborted")],
)
def test_a_failed_build_is_reported_and_not_soon_tried_again(tmp_path, numba, cause):
    assert "did not compile" in build_with(tmp_path, numba)
    [log] = (tmp_path / "cache").rglob("*.log")
    page = "<h1>Lamp</h1><script>" + "x" * 2**20
    site = write_files(tmp_path / "site", {f"{n}.html": page for n in range(21)})
    run = "import pipeline, sys; print(pipeline.run(*sys.argv[1:], {'fields': {'a': 'h1'}}).notes)"
    assert str(log) in python(tmp_path, run, site, tmp_path / "out").stdout

    build_with(tmp_path, "raise ImportError('second try')")
    assert cause in log.read_text()
    make_older(log, days=8)
    build_with(tmp_path, "raise ImportError('third try')")
    assert "third try" in log.read_text()


def test_a_build_that_was_killed_is_tried_again(tmp_path):
    assert build_with(tmp_path, "import os; os.kill(os.getpid(), 9)") == ""
    assert "did not compile" in build_with(tmp_path, "raise ImportError('second try')")


def test_a_build_removes_old_code_but_not_what_another_version_still_loads(tmp_path):
    used = with_code(folder := tmp_path / "cache" / "html-pipeline" / "compiled")
    unused = shutil.copy(used, folder / f"{SCAN}-0123.o")
    for file in (used, unused):
        make_older(file, days=100)
    assert read(tmp_path, 30) == "Lamp True llvmlite"
    write_files(tmp_path, {"libraries/numba.py": "raise ImportError"})  # The build is soon over.
    python(tmp_path, "from pipeline.native.machine_code import build; build('pipeline.logs.scan')")
    assert list(map(str, folder.glob("*.o"))) == [used]
