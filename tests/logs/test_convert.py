import gzip
import os
import shutil
from datetime import date

import duckdb
import msgspec
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster

import pipeline
from databases import query
from made_logs import COMPRESSORS, LINE, numbered, odd_log, ranges_of
from pipeline import RunError, UsageError, convert_logs, count_logs
from pipeline.dataset.writer import Writer
from pipeline.guard.calls import unpickled
from pipeline.job.batch import Batch, Job
from pipeline.job.options import Options
from pipeline.logs import listing, run
from pipeline.logs.formats import find_format
from pipeline.logs.work import blocks_of
from support import cli, cli_json, write_files


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "RANGE_BYTES", 4096)
    return tmp_path / "logs"


def convert(logs, out, **options):
    return convert_logs(logs, out, workers=1, progress=False, **options)


def content(out):
    dataset = pipeline.open_dataset(out)
    problems = sorted(dataset.iter_problems(skipped=True), key=str)
    return dataset.to_arrow().to_pylist(), problems


def assert_same_as_a_clean_run(logs, out):
    convert(logs, clean := out.with_name("clean"))
    assert content(out) == content(clean)
    shutil.rmtree(clean)


def test_the_command_writes_days_that_other_readers_take(logs, out):
    write_files(logs, {"access.log": numbered(0, 3, day=1) + b"junk\n" + numbered(3, 5, day=2)})
    report = cli_json("logs", logs, out, "--partition-by", "day", "--tz", "Asia/Tokyo", status=3)
    assert (report["pages"], report["rows"], report["failed"]) == (6, 5, 1)
    folders = sorted(path.name for path in (out / "data").iterdir())
    assert folders == ["day_part=2023-10-02", "day_part=2023-10-03"]
    query = f"select day, sum(bytes), min(epoch(time)) from '{out}/data/*/*.parquet' group by 1"
    assert min(duckdb.sql(query).fetchall()) == (date(2023, 10, 2), 15, 1696193736)
    assert pl.read_parquet(out / "data")["status"].dtype == pl.Int16
    assert str(pd.read_parquet(out / "data")["time"].dt.tz) == "UTC"
    assert f"access.log, byte {len(numbered(0, 3))}: failed: 'junk'" in cli("problems", out).stdout


def test_a_grown_log_is_read_from_its_last_range(logs, out):
    text = numbered(0, 600)
    cut = len(numbered(0, 500)) + 20
    write_files(logs, {"access.log": text[:cut]})
    assert convert(logs, out).failed == 1
    with (logs / "access.log").open("ab") as file:
        file.write(text[cut:])
    report = convert(logs, out)
    assert (report.rows, report.failed) == (600, 0)
    assert report.bytes_read <= len(text) - cut + 4096 + len(LINE)
    assert_same_as_a_clean_run(logs, out)
    assert convert(logs, out).reused == 600


def test_rotation_counts_no_line_twice_and_renamed_logs_are_not_read_again(logs, out):
    files = {
        "access.log": numbered(300, 400) + b"junk\n",
        "access.log.1": numbered(200, 300),
        "access.log.2.gz": gzip.compress(numbered(0, 200)),
    }
    convert(write_files(logs, files), out)
    (logs / "access.log.2.gz").rename(logs / "access.log.3.gz")
    (logs / "access.log").replace(logs / "access.log.1")
    files = {"access.log.2.gz": gzip.compress(numbered(200, 300)), "access.log": numbered(400, 410)}
    report = convert(write_files(logs, files), out)
    assert (report.rows, report.reused) == (410, 301)
    assert_same_as_a_clean_run(logs, out)


def test_a_log_that_was_copied_and_truncated_is_read_afresh(logs, out):
    convert(write_files(logs, {"access.log": numbered(100, 300)}), out)
    write_files(logs, {"access.log.1": numbered(100, 310), "access.log": numbered(310, 600)})
    assert convert(logs, out).rows == 500
    assert_same_as_a_clean_run(logs, out)


def test_a_log_that_starts_with_a_hole_keeps_its_number(logs, out):
    numbers = set()
    for count, compress in ((200, bytes), (400, bytes), (400, gzip.compress)):
        text = b"\0" * 200_000 + numbered(0, count)
        assert convert(write_files(logs, {"shop.log": compress(text)}), out).rows == count
        numbers |= {row["_log"] for row in content(out)[0]}
    assert len(numbers) == 1


@pytest.mark.parametrize("name", ["access.log.1.gz", "access.log-20231009.gz", "old/yesterday"])
def test_a_log_that_is_compressed_under_any_name_has_not_vanished(logs, out, name):
    convert(write_files(logs, {"access.log": numbered(0, 500)}), out)
    write_files(logs, {name: gzip.compress(numbered(0, 510)), "access.log": b""})
    assert convert(logs, out).rows == 510
    assert_same_as_a_clean_run(logs, out)


def test_a_table_that_is_loaded_after_each_rotation_holds_each_request_once(
    logs, out, postgres_url
):
    days = [numbered(0, 20), numbered(995, 1010), numbered(20, 50)]
    for day, text in enumerate(days):
        for server in ("web1", "web2"):
            own = f"GET /{server}/".encode()
            rotated = gzip.compress(days[day - 1].replace(b"GET /", own)) if day else b""
            write_files(
                logs / server,
                {"access.log": text.replace(b"GET /", own), "access.log.1.gz": rotated},
            )
        convert(logs, out)
        assert pipeline.load_table(out, postgres_url, table="t").inserted == 2 * text.count(b"\n")
    assert query(postgres_url, "SELECT count(*), count(DISTINCT target) FROM t") == [(130, 130)]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_log_of_many_batches_resumes_where_it_was_stopped(logs, out, monkeypatch, suffix):
    text, wanted, failures = odd_log(0, 600)
    write_files(logs, {f"access.log{suffix}": COMPRESSORS[suffix](text)})
    monkeypatch.setattr(run, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(run, "BATCH_BYTES", 5000)
    commit = Writer.commit

    def stop_after_three(writer, *arguments):
        if writer.state.steps == 3:
            raise KeyboardInterrupt
        commit(writer, *arguments)

    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        stopping.setattr(Writer, "commit", stop_after_three)
        convert(logs, out)
    report = convert_logs(logs, out, workers=2)
    assert 0 < report.reused < len(wanted)
    assert report.failed == len(failures)
    assert [{name: row[name] for name in wanted[0]} for row in content(out)[0]] == wanted


def test_a_flood_of_tiny_lines_does_not_swell_a_batch(tmp_path):
    form = find_format(None)
    inputs = ranges_of(write_files(tmp_path, {"access.log": LINE + "\nx\n" * 100_000}), form)
    done = run.LogWork(form, form.columns, None, 2**12, 2**20)(
        listing.LogSource.named(tmp_path, form), Batch(inputs), None
    )
    assert done.cursor > 0
    assert sum(table.nbytes for table in done.result) < 2 * 2**20


def test_a_log_that_is_rotated_after_the_listing_ends_the_run(logs):
    write_files(logs, {"access.log": numbered(0, 10)})
    listed = ranges_of(logs, find_format(None))[-1]
    write_files(logs, {"access.log": numbered(10, 30)})
    with pytest.raises(RunError, match="was rotated"):
        next(blocks_of(logs, listed, 1000))


def truncating(logs, batch, tracker):
    """Work during which the log is cut, as by copytruncate."""
    for block in blocks_of(logs.root, batch.inputs[-1], 2**20):
        os.truncate(logs.location, 0)
        bytes(block.content)


def test_a_log_that_is_truncated_under_a_worker_ends_the_run(logs):
    write_files(logs, {"access.log": numbered(0, 10)})
    source = listing.LogSource.named(logs / "access.log", form := find_format(None))
    job, batch = Job("test", source, truncating), Batch(ranges_of(logs, form))
    with Options(workers=1).open_pool(job) as pool, pytest.raises(RunError, match="was rotated"):
        unpickled(pool.call(job.pickled, msgspec.msgpack.encode(batch)))


def test_another_format_is_not_mixed_in(logs, out):
    convert(write_files(logs, {"access.log": LINE}), out)
    with pytest.raises(UsageError, match="log format changed"):
        convert(logs, out, format="combined")


def test_a_cluster_gives_the_same_rows_and_counts(logs, out):
    write_files(logs, {"access.log": odd_log(1, 200)[0], "b.gz": gzip.compress(numbered(0, 9))})
    settings = {
        "processes": False,
        "protocol": "tcp://",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        report = convert_logs(logs, out, client=client)
        assert count_logs(logs, client=client).total == report.rows
    assert_same_as_a_clean_run(logs, out)
