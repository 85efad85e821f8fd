"""Set CHAOS_ROUNDS for a longer run."""

import contextlib
import os
import random
import subprocess
import time

import psutil
import pytest

import pipeline
from support import cli_json, posix_only, product, start, stored_rows, upgraded, write_files

FILES = {
    "slow.py": "import time\ndef same(text):\n    time.sleep(0.004)\n    return text",
    "s.yaml": """
rows: p
partition_by: [group]
fields:
  text: ":scope"
  title: {css: h1, page: true, required: true, function: "slow:same"}
  group: {css: .group, page: true}
""",
}


def change_files(mirror, chance):
    existing = sorted(mirror.rglob("*.html"))
    for path in chance.sample(existing, min(len(existing), chance.choice([0, 5, 15]))):
        path.unlink()
    pages = {}
    for number in chance.sample(range(400), chance.choice([0, 10, 80]) if existing else 250):
        page = chance.choice(
            [product(chance.randrange(10**6))] * 8 + ["<p>No title", "<h1>No rows"]
        )
        pages[f"d{number % 7}/p{number}.html"] = page
    write_files(mirror, pages)
    for path in chance.sample(sorted(mirror.rglob("*.html")), 10):  # Size and time stay.
        before = path.stat()
        path.write_bytes(path.read_bytes().replace(b">g", b">h"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def disturb(process, chance):
    """Kill some workers at random moments, and usually the client after them."""
    for _ in range(chance.randrange(4)):
        time.sleep(chance.uniform(0.1, 0.6))
        with contextlib.suppress(psutil.Error, IndexError):
            chance.choice(psutil.Process(process.pid).children()).kill()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(chance.uniform(0.1, 1.5))
    process.kill()
    _, errors = process.communicate()
    assert process.returncode in (0, 3, -9), errors


def accepting_few(out):
    """A first run that is killed early has so few rows that the next changes may take most."""
    return ["--allow-shrink"] * (0 < len({row["_path"] for row in stored_rows(out)}) < 30)


@posix_only
@pytest.mark.parametrize("seed", range(int(os.environ.get("CHAOS_ROUNDS", "3"))))
def test_killed_runs_over_changing_files_converge_on_a_clean_run(tmp_path, out, seed):
    chance, mirror = random.Random(seed), tmp_path / "shop.example"
    write_files(tmp_path, FILES)
    spec = ["--spec", tmp_path / "s.yaml"]
    release = upgraded(tmp_path, "first ")
    upgrade_at, rename_at = chance.choice([1, 2]), chance.choice([1, 2, None])
    for attempt in range(3):
        if attempt == upgrade_at:
            release = upgraded(tmp_path, "second ")
        if attempt == rename_at:
            mirror = mirror.rename(tmp_path / "renamed.example")
        change_files(mirror, chance)
        overwrite = ["--overwrite"] * (chance.random() < 0.15)
        workers = ["--workers", chance.randint(1, 3)]
        options = [*workers, *overwrite, *accepting_few(out)]
        process = start("run", mirror, out, *spec, *options, **release)
        if not attempt and seed % 2 == 0:  # So that there are old rows, however slow the machine.
            process.wait()
        disturb(process, chance)
        places = [(row["_path"], row["_row"]) for row in stored_rows(out)]
        assert len(places) == len(set(places))
        readings = {(r["title"].split()[0], r["_url"].split("/")[2]) for r in stored_rows(out)}
        assert len(readings) <= 1
    report = cli_json("run", mirror, out, *spec, *accepting_few(out), status=3, **release)
    clean = cli_json("run", mirror, tmp_path / "clean", *spec, status=3, **release)
    assert stored_rows(out) == stored_rows(tmp_path / "clean")
    assert report["extracted"] + report["skipped"] + report["failed"] == len(
        list(mirror.rglob("*.html"))
    )
    counts = ["pages", "extracted", "skipped", "failed", "rows", "filled"]
    assert [report[name] for name in counts] == [clean[name] for name in counts]
    ours, theirs = (
        pipeline.open_dataset(folder).problems() for folder in (out, tmp_path / "clean")
    )
    assert ours.equals(theirs)


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("CHAOS_ROUNDS", "1"))))
def test_killed_runs_leave_the_history_of_undisturbed_ones(tmp_path, out, seed):
    chance, mirror, calm = random.Random(seed), tmp_path / "shop.example", tmp_path / "calm"
    spec = FILES["s.yaml"] + "key: [_path, _row]\nhistory: true\n"
    write_files(tmp_path, FILES | {"s.yaml": spec})
    spec, upgrade_at = ["--spec", tmp_path / "s.yaml"], chance.choice([1, 2])
    for week in range(3):
        release = upgraded(tmp_path, "second " if week >= upgrade_at else "first ")
        change_files(mirror, chance)
        overwrite = ["--overwrite"] * (chance.random() < 0.3)
        disturb(start("run", mirror, out, *spec, *overwrite, **release), chance)
        # Once more, just when the history's file is written and the manifest may not be.
        files = set(out.glob("_state/history/*"))
        process = start("run", mirror, out, *spec, **release)
        while process.poll() is None and set(out.glob("_state/history/*")) <= files:
            time.sleep(0.0005)
        process.kill()
        process.communicate()
        for folder in (out, calm):
            cli_json("run", mirror, folder, *spec, status=3, **release)
    weeks = "(SELECT DISTINCT _from AS time FROM history)"
    query = f"""SELECT * REPLACE (
        (SELECT count(*) FROM {weeks} WHERE time <= _from) AS _from,
        (SELECT count(*) FROM {weeks} WHERE time <= _to) AS _to) FROM history ORDER BY ALL"""
    ours, theirs = (pipeline.open_dataset(folder).sql(query) for folder in (out, calm))
    assert set(theirs["_from"]) == {1, 2, 3}
    assert {"site", "rules"} <= set(theirs["_cause"])
    assert ours.equals(theirs)
