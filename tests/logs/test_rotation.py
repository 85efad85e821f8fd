"""Every request is counted and loaded once, whatever becomes of its file."""

import gzip
import os
import random
import shutil
import subprocess
from collections import Counter

import pytest

import pipeline
from databases import query
from made_logs import numbered, ranges_of, read_log
from pipeline.job.batch import Batch
from pipeline.logs import listing, split
from pipeline.logs.formats import find_format
from pipeline.logs.work import CountWork, LogWork
from support import posix_only, write_files

HEALTH = numbered(0, 1)


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "RANGE_BYTES", 4096)
    return tmp_path / "logs"


@pytest.fixture
def sync(logs, out, postgres_url):
    """Runs and loads, and returns how often the table has each target."""

    def sync(**options):
        pipeline.convert_logs(logs, out, workers=1, progress=False, **options)
        pipeline.load_table(out, postgres_url, table="t")
        loaded = Counter(target for (target,) in query(postgres_url, "SELECT target FROM t"))
        assert options or loaded == held(out)
        return loaded

    return sync


def held(out):
    return Counter(pipeline.open_dataset(out).to_arrow()["target"].to_pylist())


def targets(*texts):
    return Counter(line.split()[6].decode() for text in texts for line in text.splitlines())


@pytest.mark.parametrize(
    ("sizes", "rows"),
    [
        ({"access.log": 900, "access.log.1": 900}, 900),
        ({"access.log": 950, "access.log-20231010": 900}, 950),
        ({"access.log": 9, "access.log.2023.10.10": 5}, 9),
        ({"access.log": 9, "old/access.log.1": 5}, 9),
        ({"access.log.2": 10, "access.log.2.gz": 20_000}, 20_000),
        ({"access.log.2": 20_001, "access.log.2.gz": 20_000}, 20_001),
        ({"access.log": 9, "access.log.1": 5, "access.log.2.gz": 2}, 9),
        ({"web-1.log": 5, "web-2.log": 5}, 5),
        ({"access.log": 5, "backup/access.log": 5}, 5),
        ({"a/x.gz": 900, "b/y.gz": 900, "c/z.gz": 2000}, 2000),
    ],
)
def test_of_a_log_and_its_copy_the_longer_is_read(logs, sizes, rows):
    for name, size in sizes.items():
        text = numbered(0, size)
        write_files(logs, {name: gzip.compress(text, 1) if name.endswith(".gz") else text})
    assert len(read_log(logs)[0]) == rows
    assert pipeline.count_logs(logs, workers=1, progress=False).total == rows


@pytest.mark.parametrize("name", ["access.log.1", "access.log.gz"])
def test_logs_that_only_start_alike_are_both_read(logs, name):
    other = numbered(0, 1000) + numbered(2000, 2005)
    other = gzip.compress(other) if name.endswith(".gz") else other
    assert (
        len(read_log(write_files(logs, {"access.log": numbered(0, 1010), name: other}))[0]) == 2015
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("block_bytes", [2**16, 2**22])
@pytest.mark.parametrize("hole", [2**20 - 9, 2**20 + 2**16 - 9, 6 * 2**20])
def test_the_first_request_after_a_hole_is_read(logs, pack, block_bytes, hole):
    """A server that does not append goes on writing where it was before copytruncate."""
    write_files(logs, {"access.log": pack(bytes(hole) + numbered(0, 2))})
    rows, problems = read_log(logs, block_bytes=block_bytes)
    found = [(row["target"], row["_offset"]) for row in rows]
    assert (found, problems) == ([("/0", 0), ("/1", hole + len(HEALTH))], [])


@pytest.mark.parametrize("counts", [False, True])
@pytest.mark.parametrize("step", ["__init__", "find"])
def test_a_block_that_turns_into_a_hole_ends_the_run(tmp_path, monkeypatch, counts, step):
    log = write_files(tmp_path, {"access.log": numbered(0, 200)}) / "access.log"
    form, size, original = find_format(None), log.stat().st_size, getattr(split.Text, step)
    batch = Batch(ranges_of(log, form))

    def truncating(*arguments):
        os.truncate(log, 0)
        os.truncate(log, size)
        return original(*arguments)

    monkeypatch.setattr(split.Text, step, truncating)
    # A conversion's batch is full after one block, before the end of the file.
    work = (CountWork if counts else LogWork)(form, ["time"], None, 4096, 2**30 if counts else 1)
    with pytest.raises(pipeline.RunError, match="was rotated"):
        work(listing.LogSource.named(log, form), batch, None)


@pytest.mark.slow
@pytest.mark.parametrize("has_register", [True, False])
def test_servers_that_start_alike_come_and_go(logs, out, sync, has_register):
    one, two, three = (HEALTH + numbered(n, n + 5) for n in (10, 20, 30))
    write_files(logs, {"web1/access.log": one, "web2/access.log": two})
    assert sync() == targets(one, two)
    if not has_register:  # As 0.1.0 left it.
        (out / "_state/logs.json").unlink()
    shutil.rmtree(logs / "web1")
    four = HEALTH + numbered(40, 45)
    write_files(logs, {"web2/access.log.1": two, "web2/access.log": four})
    assert sync() == targets(one, two, four)
    write_files(logs, {"web0/access.log": three})
    assert sync(overwrite=True, allow_shrink=True) == targets(one, two, three, four)


def test_a_first_line_that_was_half_written_is_loaded_once(logs, sync):
    write_files(logs, {"access.log": HEALTH[:-4]})
    sync()
    write_files(logs, {"access.log": numbered(0, 3)})
    assert sync() == targets(numbered(0, 3))


def test_an_edit_in_place_is_read_again_and_is_the_same_log(logs, sync, postgres_url):
    write_files(logs, {"access.log": numbered(0, 400)})
    sync()
    edited = numbered(0, 400).replace(b'/2 HTTP/1.1" 200', b'/2 HTTP/1.1" 500')
    (logs / "access.log").write_bytes(edited)
    assert sync() == targets(edited)
    assert query(postgres_url, "SELECT target FROM t WHERE status = 500") == [("/2",)]


@posix_only
@pytest.mark.parametrize("line", [2, 250, 399])
def test_an_edit_that_restores_size_and_time_is_read_again(logs, out, monkeypatch, line):
    monkeypatch.setattr(listing, "RANGE_BYTES", 2**14)
    log = write_files(logs, {"access.log": numbered(0, 400)}) / "access.log"
    pipeline.convert_logs(logs, out, workers=1, progress=False)
    before, request = log.stat(), b'/%d HTTP/1.1" ' % line
    log.write_bytes(numbered(0, 400).replace(request + b"200", request + b"500"))
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    pipeline.convert_logs(logs, out, workers=1, progress=False)
    rows = pipeline.open_dataset(out).to_arrow().to_pylist()
    assert (len(rows), [r["target"] for r in rows if r["status"] == 500]) == (400, [f"/{line}"])
    log.rename(logs / "access.log.1")
    assert pipeline.convert_logs(logs, out, workers=1, progress=False).bytes_read == 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("ROTATION_SEEDS", 2))))
def test_every_request_is_loaded_once_under_logrotate(tmp_path, logs, sync, seed):
    if not (logrotate := shutil.which("logrotate") or shutil.which("/usr/sbin/logrotate")):
        pytest.skip("logrotate is not installed")
    chance, written, serial = random.Random(seed), [], iter(range(100, 10**6, 100))
    servers = [logs / name / "access.log" for name in ("web1", "web2")]

    def serve(log):
        start = next(serial)
        is_new = not log.exists() or not log.stat().st_size
        written.append(HEALTH * is_new + numbered(start, start + chance.randint(1, 80)))
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as file:
            file.write(written[-1])

    def rotate(log, *directives):
        config = tmp_path / "logrotate.conf"
        config.write_text("\n".join([f'"{log}" {{', "rotate 2", "missingok", *directives, "}\n"]))
        config.chmod(0o644)
        log.parent.chmod(0o755)
        subprocess.run([logrotate, "-f", "-s", tmp_path / "status", config], check=True)

    for log in servers:
        serve(log)
    assert sync() == targets(*written)
    for _ in range(6):
        log, idle = chance.sample(servers, 2)
        serve(log)
        style = chance.choice(["create", "copytruncate", "copy"])
        compress = chance.choice([[], ["compress"], ["compress", "delaycompress"]])
        if style == "copy":  # The moment between copytruncate's two steps.
            rotate(log, "copy")
            assert sync() == targets(*written)
            log.write_bytes(b"")
        else:
            rotate(log, style, *compress)
        for each in chance.sample([log, idle], chance.randint(0, 2)):
            serve(each)
        assert sync() == targets(*written)
