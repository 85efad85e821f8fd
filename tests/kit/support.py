"""What many tests need: pages on disk, the installed command, and a dataset's rows."""

import gzip
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor

ROOT = Path(__file__).parents[2]
REAL_DATA = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "pipeline"]
# Each of pytest's workers has ports of its own.
_FIRST_PORT = 20_000 + 200 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 200))

needs_real_data = pytest.mark.skipif(
    not REAL_DATA.is_dir(), reason="the real pages in ../shared/data are absent"
)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or names")


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)


def product(number, title=None):
    title = title or f"Item {number}"
    return f"<!doctype html><h1>{title}</h1><p class=n>{number}<p class=group>g{number % 3}"


def write_shop(folder, count):
    return write_files(folder, {f"d{n % 4}/p{n}.html": product(n) for n in range(count)})


SHOP_SPEC = {"fields": {"title": "h1", "n": {"css": ".n", "type": "int"}, "group": ".group"}}


def real_pages():
    for path in sorted((REAL_DATA / "pages").glob("*/*.html.gz")):
        yield Page(gzip.decompress(path.read_bytes()), f"{path.parent.name}/{path.name}")


def extract(html, spec):
    """A page's rows as dicts of the spec's fields, in this process."""
    spec = Spec.of(spec)
    page = html if isinstance(html, Page) else Page(html.encode(), "page.html")
    return [dict(zip(spec.fields, row, strict=False)) for row in Extractor(spec)(page).rows]


def cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def cli_json(*arguments, status=0, **options):
    result = cli(*arguments, "--json", **options)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def start(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes | options)


def upgraded(folder, mark):
    """Options for `cli` that run a copy of the package, in which "Item" is read with `mark`."""
    home = Path(folder, f"release {mark.strip()}")
    if not home.exists():
        package = shutil.copytree(ROOT / "pipeline", home / "pipeline")
        with open(package / "sources/place.py", "a") as file:
            file.write(
                "\n_read = LocalPlace.read\n"
                f"LocalPlace.read = lambda *a: _read(*a).replace(b'Item', b'{mark}Item')\n"
            )
    return {"cwd": home, "env": os.environ | {"PYTHONPATH": str(home)}}


def stored_rows(out):
    """The rows as any Parquet reader finds them, without the dataset's own state."""
    parts = Path(out, "data").rglob("*.parquet")
    rows = [row for part in parts for row in pq.ParquetFile(part).read().to_pylist()]
    return sorted(rows, key=lambda row: (row["_path"], row["_row"]))


def free_port():
    """One that stays free until a server takes it: the system hands out only higher ones."""
    for port in itertools.islice(_PORTS, 200):
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
