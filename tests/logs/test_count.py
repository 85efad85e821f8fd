import bz2
import gzip
import lzma
import os
import re
import subprocess
import sys
from collections import Counter
from datetime import date
from zoneinfo import ZoneInfo

import pytest

from made_logs import COMPRESSORS, LINE, numbered, odd_log
from pipeline import UsageError, count_logs
from pipeline.logs import count, listing
from support import COMMAND, REAL_DATA, cli, cli_json, needs_real_data, posix_only, write_files


@needs_real_data
@pytest.mark.parametrize(
    ("suffix", "workers", "block_bytes"),
    [("", 1, 2**22), ("", 3, 4099), (".gz", 2, 70_001), (".zst", 1, 9973)],
)
def test_a_real_log_is_counted_as_a_plain_search_counts_it(
    tmp_path, monkeypatch, suffix, workers, block_bytes
):
    text = (REAL_DATA / "access.log").read_bytes()
    hours = Counter(int(hour) for hour in re.findall(rb"\[\d\d/\w+/\d{4}:(\d\d):", text))
    (path := tmp_path / f"log{suffix}").write_bytes(COMPRESSORS[suffix](text))
    monkeypatch.setattr(count, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(listing, "RANGE_BYTES", 10 * block_bytes)
    counts = count_logs(path, workers=workers)
    assert (counts, counts.total, counts.failed) == (hours, 5000, 0)


@pytest.mark.parametrize(
    ("by", "tz", "value_of"),
    [
        ("hour", None, lambda row: row["time"].hour),
        (
            "hour",
            "Asia/Kathmandu",
            lambda row: row["time"].astimezone(ZoneInfo("Asia/Kathmandu")).hour,
        ),
        ("day", None, lambda row: row["time"].date()),
        ("day", "-05:00", lambda row: row["time"].astimezone(ZoneInfo("America/Lima")).date()),
        ("status", None, lambda row: row["status"]),
        ("target", None, lambda row: row["target"]),
        ("client", None, lambda row: row["client"]),
    ],
)
def test_counts_are_those_of_the_requests_that_were_logged(tmp_path, monkeypatch, by, tz, value_of):
    logs = [odd_log(seed, 300) for seed in range(3)]
    for (suffix, compress), (text, _, _) in zip(COMPRESSORS.items(), logs, strict=True):
        (tmp_path / f"access.log.{len(suffix)}{suffix}").write_bytes(compress(text))
    monkeypatch.setattr(listing, "RANGE_BYTES", 5000)
    if tz:  # As for a large log.
        monkeypatch.setattr(count, "_SMALL_BYTES", 0)
    counts = count_logs(tmp_path, by, tz=tz, workers=1 + len(by) % 2)
    assert counts == Counter(value_of(row) for _, rows, _ in logs for row in rows)
    assert counts.failed == sum(len(failures) for _, _, failures in logs)
    assert counts.to_pandas().sum() == counts.total


def test_hours_follow_a_change_to_summer_time(tmp_path):
    stamps = ["26/Mar/2023:00:59:59 +0000", "26/Mar/2023:01:00:00 +0000"]
    text = "\n".join(LINE.replace("10/Oct/2023:13:55:36 -0700", stamp) for stamp in stamps)
    counts = count_logs(write_files(tmp_path, {"a.log": text}), tz="Europe/Paris", workers=1)
    assert [hour for hour, requests in counts.items() if requests] == [1, 3]


@pytest.mark.parametrize(("tz", "hour"), [("GMT+2", 22), ("utc", 20), ("CET", 22), ("-03:30", 17)])
def test_a_zone_is_read_in_its_usual_spellings(tmp_path, tz, hour):
    counts = count_logs(write_files(tmp_path, {"a.log": LINE}), tz=tz, workers=1)
    assert counts[hour] == 1


def test_the_command_prints_all_hours_and_names_what_it_left_out(tmp_path):
    files = {"access.log": f"{LINE}\njunk\n{LINE}\n", "error.log": "2023/10/10 [error] x\n"}
    result = cli("logs", write_files(tmp_path, files), "--count-by", "hour")
    assert result.stdout.splitlines() == [f"{hour}\t{2 * (hour == 13)}" for hour in range(24)]
    assert result.returncode == 3
    assert f"access.log, byte {len(LINE) + 1}: does not fit" in result.stderr
    assert "not access logs (error.log)" in result.stderr
    assert sorted(os.listdir(tmp_path)) == sorted(files)


def test_two_requests_on_one_line_are_reported(tmp_path):
    counts = count_logs(write_files(tmp_path, {"a.log": LINE[:60] + LINE}), workers=1)
    assert (counts.total, counts.failed) == (1, 1)


@pytest.mark.parametrize("first", ["access.log.1", ".hidden"])
def test_logs_beside_a_file_that_joins_them_are_refused(tmp_path, first):
    old, new = numbered(0, 300), numbered(300, 303)
    write_files(tmp_path, {first: old, "access.log": new, "all.log": old + new})
    with pytest.raises(UsageError, match=r"all\.log has lines of access\.log,"):
        count_logs(tmp_path, workers=1)


def test_a_value_cannot_drive_the_terminal_or_break_the_columns(tmp_path):
    write_files(tmp_path, {"a.log": LINE.replace("/a", "/\x1b[2J\t<b>")})
    assert cli("logs", tmp_path, "--count-by", "target").stdout == "/\\x1b[2J\\t<b>\t1\n"
    assert cli_json("logs", tmp_path, "--count-by", "target")["counts"] == {"/\x1b[2J\t<b>": 1}
    assert "<b>" not in count_logs(tmp_path, "target", workers=1)._repr_html_()


@posix_only
def test_a_terminal_gets_bars(tmp_path):
    write_files(tmp_path, {"a.log": numbered(0, 4, day=1) + numbered(0, 2, day=2)})
    ours, theirs = os.openpty()
    subprocess.run([*COMMAND, "logs", tmp_path, "--count-by", "day"], stdout=theirs, check=True)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        lines = terminal.read(1000).decode().splitlines()
    assert lines == [f"2023-10-01\t4  {'#' * 40}", f"2023-10-02\t2  {'#' * 20}"]


@posix_only
def test_each_log_of_a_folder_is_read_once(tmp_path):
    files = {
        "access.log.1": numbered(0, 1, day=1),
        "access.log.1.gz": gzip.compress(numbered(0, 1, day=1))[:-6],
        "other/access.log.1": numbered(0, 1, day=1),
        "localhost_access_log.2023-10-02.txt": numbered(0, 1, day=2),
        "a.bz2": bz2.compress(numbered(0, 1, day=3)),
        "a.xz": lzma.compress(numbered(0, 1, day=4)),
        "pzstd": b"\x50\x2a\x4d\x18\x04\0\0\0size" + COMPRESSORS[".zst"](numbered(0, 1, day=6)),
        "joined": gzip.compress(numbered(0, 1, day=5)) * 2,
        "access.log": b"",
    }
    (write_files(tmp_path, files) / "current").symlink_to("access.log.1")
    counts = count_logs(tmp_path, "day", workers=1)
    assert counts == {date(2023, 10, day): n for day, n in enumerate([1, 1, 1, 1, 2, 1], 1)}
    assert not counts.failed


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "has no access logs"),
        (f"{LINE}\r{LINE}\r", {}, "end in CR alone"),
        ("2023-10-10 13:55:36 GET /a 200", {}, "do not have the format common, combined"),
        (LINE, {"format": "%t|%h"}, "do not have the format"),
        (LINE, {"tz": "Paris"}, "not a time zone"),
        (LINE, {"tz": "+02:75"}, "not a time zone"),
        (LINE, {"by": "colour"}, "cannot be counted by"),
        (LINE, {"format": "%{%F %T}t %h", "tz": "UTC"}, "no UTC offset"),
    ],
)
def test_what_cannot_be_counted_is_refused(tmp_path, content, options, cause):
    with pytest.raises(UsageError, match=cause):
        count_logs(write_files(tmp_path, {"access.log": content}), workers=1, **options)


def test_the_command_needs_an_output_or_a_count(tmp_path):
    result = cli("logs", tmp_path)
    assert (result.returncode, "either OUT" in result.stderr) == (2, True)


def test_a_small_count_does_not_wait_for_dask_to_load(tmp_path):
    (log := tmp_path / "access.log").write_bytes(numbered(0, 3))
    code = "import sys, pipeline; pipeline.count_logs(sys.argv[1]); print('dask' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, log], text=True) == "False\n"
