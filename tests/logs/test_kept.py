"""A request stays in the dataset when its log has left the source."""

import gzip
import os
import random
import shutil
from contextlib import suppress

import pytest

import pipeline
from made_logs import numbered
from pipeline import UsageError
from pipeline.dataset.writer import Writer
from pipeline.logs import listing, run
from support import write_files

OLD, NEW = numbered(0, 200, day=1) + numbered(200, 300, day=2), numbered(300, 310, day=2)


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "RANGE_BYTES", 4096)
    return tmp_path / "logs"


@pytest.fixture
def convert(logs, out):
    return lambda **options: pipeline.convert_logs(logs, out, workers=1, progress=False, **options)


@pytest.fixture
def upgrade(monkeypatch):
    versions = iter(range(100))

    def upgrade():
        rules = {"log rules": f"html-pipeline {next(versions)}"}
        monkeypatch.setattr(type(run.LOGS), "fingerprint", lambda _: rules)

    return upgrade


def held(out):
    targets = pipeline.open_dataset(out).to_arrow()["target"].to_pylist()
    return sorted(int(target[1:]) for target in targets)


def rotate_away(logs, convert, **options):
    write_files(logs, {"access.log.1": OLD, "access.log": NEW})
    convert(**options)
    (logs / "access.log").replace(logs / "access.log.1")


def test_requests_outlast_their_log_and_upgrades(logs, out, convert, upgrade):
    rotate_away(logs, convert)
    report = convert(allow_shrink=True)
    assert (report.rows, report.removed, report.bytes_read) == (310, 0, 0)
    assert "keeps 300 requests" in report.alerts()[0]
    upgrade()
    assert convert().bytes_read == len(NEW)
    assert held(out) == list(range(310))


@pytest.mark.parametrize("options", [{}, {"partition_by": "day"}])
def test_overwrite_asks_before_it_deletes_them(logs, out, convert, options):
    rotate_away(logs, convert)
    with pytest.raises(UsageError, match=r"keeps 300 requests.*overwrite=True.*allow_shrink=True"):
        convert(overwrite=True, **options)
    assert pipeline.open_dataset(out).report.state == "complete"
    assert held(out) == list(range(310))
    convert(overwrite=True, allow_shrink=True, **options)
    assert convert(**options).rows == 10


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_backup_neither_doubles_nor_shortens_them(logs, out, convert, pack):
    rotate_away(logs, convert)
    for text, bytes_read in ((OLD[: len(OLD) // 2], 0), (OLD, len(pack(OLD)))):
        write_files(logs, {"backup/old": pack(text)})
        assert convert().bytes_read == bytes_read
        assert held(out) == list(range(310))


def test_a_log_that_is_cut_short_in_place_keeps_them(logs, out, convert):
    write_files(logs, {"access.log": OLD})
    convert()
    os.truncate(logs / "access.log", len(OLD) // 2)
    assert "Left out: access.log" in convert().alerts()[1]
    assert held(out) == list(range(300))


def test_a_shorter_log_that_starts_alike_does_not_replace_them(logs, out, convert):
    write_files(logs, {"a/access.log": numbered(0, 2) + numbered(1000, 1001)})
    convert()
    shutil.rmtree(logs)
    for text, more in ((numbered(0, 3), []), (numbered(0, 4), [0, 1, 2, 3])):
        write_files(logs, {"b/access.log": text})
        convert()
        assert held(out) == sorted([0, 1, 1000, *more])


def test_a_copy_that_an_earlier_release_read_too_is_taken_out(logs, out, convert, monkeypatch):
    write_files(logs, {"access.log": OLD, "backup/access.log": OLD})
    with monkeypatch.context() as earlier:
        earlier.setattr(listing, "leave_out_copies", lambda logs: None)
        earlier.setattr(listing, "refuse_repeats", lambda logs, edges: None)
        assert convert().rows == 600
    assert convert().rows == 300
    shutil.rmtree(logs / "backup")
    convert()
    assert held(out) == list(range(300))


def test_deleting_one_day_leaves_the_others(logs, out, convert):
    rotate_away(logs, convert, partition_by="day")
    shutil.rmtree(out / "data/day_part=2023-10-01")
    convert(partition_by="day", allow_shrink=True)
    assert held(out) == list(range(200, 310))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("ROTATION_SEEDS", 2))))
def test_each_request_is_held_once_whatever_happens(logs, out, convert, upgrade, monkeypatch, seed):
    chance, texts, commit = random.Random(seed), {}, Writer.commit
    serial = iter(range(0, 10**6, 100))

    def stopping(writer, *arguments):
        commit(writer, *arguments)
        if chance.random() < 0.5:
            raise KeyboardInterrupt

    def write(log):
        start = next(serial)
        texts[log] = texts.get(log, b"") + numbered(start, start + chance.randint(1, 99))

    for log in range(6):
        present = set(range(max(log - chance.randint(0, 2), 0), log + 1))
        write(log)
        write(chance.choice(sorted(present)))
        shutil.rmtree(logs, ignore_errors=True)
        for n in present:
            names = chance.sample([f"access.log.{log - n}", f"backup/{n}"], chance.randint(1, 2))
            write_files(logs, {x: chance.choice([bytes, gzip.compress])(texts[n]) for x in names})
        if chance.random() < 0.4:
            upgrade()
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Writer, "commit", stopping)
            convert()
        convert()
        written = [
            int(line.split()[6][1:]) for text in texts.values() for line in text.splitlines()
        ]
        assert held(out) == sorted(written)


@pytest.mark.parametrize(
    "files",
    [
        {"access.log.1": numbered(200, 300, day=2), "access.log": NEW},
        {"all.log": OLD + NEW},
        {"all.gz": gzip.compress(NEW + numbered(310, 320) + OLD)},
        {"access.log.1": OLD + NEW, "access.log": b""},
        {"access.log.1": OLD + NEW, "access.log": NEW + numbered(310, 320)},
        {"masked.log": OLD.replace(b"192.0.2.1", b"x"), "access.log": NEW},
    ],
)
def test_lines_that_moved_to_another_log_are_not_stored_twice(logs, out, convert, files):
    write_files(logs, {"access.log.1": OLD, "access.log": NEW})
    convert()
    shutil.rmtree(logs)
    write_files(logs, files)
    for _ in range(2):
        with pytest.raises(UsageError, match="twice"):
            convert()
    assert held(out) == list(range(310))
    if "all.log" in files:
        convert(overwrite=True, allow_shrink=True)
        assert convert().rows == 310


@pytest.mark.parametrize(
    ("address", "name"), [(b"x", "access.log"), (b"f" * 64, "access.log.1.gz")]
)
def test_a_log_whose_addresses_were_masked_replaces_its_rows(logs, out, convert, address, name):
    write_files(logs, {"access.log": OLD})
    convert()
    (logs / "access.log").unlink()
    masked = (OLD + NEW).replace(b"192.0.2.1", address)
    write_files(logs, {name: gzip.compress(masked) if name.endswith("gz") else masked})
    convert()
    assert held(out) == list(range(310))
    assert "192.0.2.1" not in pipeline.open_dataset(out).to_arrow()["client"].to_pylist()


def test_an_edit_that_was_refused_once_is_no_shorter_copy(logs, out, convert):
    write_files(logs, {"access.log": OLD})
    convert()
    write_files(logs, {"access.log": OLD.replace(b"192.0.2.1", b"-")})
    with pytest.raises(UsageError, match='values of "client"'):
        convert()
    assert convert(allow_shrink=True).rows == 300
    assert pipeline.open_dataset(out).to_arrow()["client"].null_count == 300


def test_servers_that_log_the_same_health_checks_are_both_read(logs, out, convert):
    one, two, checks = numbered(1, 50), numbered(50, 99), numbered(0, 1) * 80
    for end in (b"", checks):
        write_files(logs, {"a/access.log": checks + one + end, "b/access.log": checks + two + end})
        convert()
    assert held(out) == [0] * 320 + list(range(1, 99))


def test_logs_that_had_one_name_are_not_interleaved(logs, out, convert):
    for text in (OLD, NEW):
        write_files(logs, {"access.log": text})
        convert()
    targets = pipeline.open_dataset(out).to_arrow()["target"].to_pylist()
    old, new = ([f"/{n}" for n in range(*ends)] for ends in ((0, 300), (300, 310)))
    assert targets in (old + new, new + old)
