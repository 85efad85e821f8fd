"""Jobs started from the page."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from pipeline import ShrinkError, Spec, open_dataset, run
from pipeline.dataset.layout import MANIFEST
from pipeline.report import Report
from pipeline.web.job_files import ARGUMENTS, LOG, JobArguments, share_done
from pipeline.web.processes import writing
from support import (
    cli,
    free_port,
    posix_only,
    start,
    stored_rows,
    wait_until,
    write_files,
    write_shop,
)

SPEC = "fields:\n  title: h1\n  n: {css: .n, type: int}\n"


def last_launch(out):
    return msgspec.json.decode((out / ARGUMENTS).read_bytes(), type=JobArguments)


def finished(server, out):
    return wait_until(lambda: (job := server.call("job", out=out))["state"] != "running" and job)


def test_a_job_outlives_the_server_and_is_stopped_and_resumed_after_a_restart(server):
    mirror = write_shop(server.root / "slow", 12)
    write_files(mirror, {"deep.html": "<div>" * 1_000_000})  # Holds its parser for minutes.
    server.call("start", source="slow", out="long", spec=SPEC, workers=1)
    server.stop()
    assert open_dataset(server.root / "long").report.state == "running"
    server.start()
    assert {"out": "long", "state": "running"}.items() <= server.call("overview")["jobs"][0].items()
    assert "Another run" in server.refusal("resume", out="long")
    wait_until(lambda: server.call("workers", out="long")["rows"])
    server.call("stop", out="long")
    job = server.call("job", out="long")
    assert (job["state"], job["can_stop"], job["can_resume"]) == ("stopped", False, True)
    (mirror / "deep.html").unlink()
    server.call("resume", out="long")
    assert finished(server, "long")["state"] == "complete"
    assert sorted(row["n"] for row in stored_rows(server.root / "long")) == list(range(12))


def test_a_refusal_reaches_the_page_and_leaves_the_earlier_job_resumable(server):
    mirror = write_shop(server.root / "shop", 4)
    write_files(server.root, {"specs/names.txt": "Item", "shop/odd.html": "<p class=n>many"})
    spec = SPEC + "  names: {css: h1, mentions: names.txt}"
    server.call("start", source="shop", out="rows", spec=spec, spec_file="specs/a.yaml", workers=1)
    job = finished(server, "rows")
    assert server.call("problems", out="rows")["rows"][0][:2] == ["odd.html", "n"]
    assert [(field["name"], field["percent"]) for field in job["fill"]][2] == ("names", "80.0%")
    assert "made with another spec" in server.refusal("start", source="shop", out="rows", spec=SPEC)
    write_files(mirror, {"new.html": "<h1>Item 9</h1>"})
    server.call("resume", out="rows")
    assert finished(server, "rows")["error"] is None
    assert len(stored_rows(server.root / "rows")) == 6


def test_an_error_after_the_start_reaches_the_page(server):
    write_shop(server.root / "unique", 2001)
    arguments = {"source": "unique", "out": "parts", "spec": SPEC + "partition_by: [title]"}
    try:
        server.call("start", **arguments, workers=1)
    except AssertionError as refusal:  # The job may end before the server sees it run.
        message = str(refusal)
    else:
        message = wait_until(lambda: server.call("job", out="parts")["error"])
    assert "over 2,000 values" in message
    job = finished(server, "parts")
    assert job["outcome"] == "error"
    assert "--overwrite" in job["error"]


def test_a_job_that_was_killed_is_not_shown_as_stopped(server):
    write_files(server.root / "doomed", {"deep.html": "<div>" * 1_000_000})
    server.call("start", source="doomed", out="killed", spec=SPEC, workers=1)
    writing(server.root / "killed").kill()
    assert finished(server, "killed")["outcome"] == "unfinished"
    server.call("resume", out="killed")
    server.call("stop", out="killed")
    assert finished(server, "killed")["outcome"] == "stopped"


def test_a_refusal_that_comes_after_the_start_leaves_the_earlier_job_resumable(server):
    write_shop(server.root / "right", 12)
    wrong = write_files(server.root / "amiss", {"a.html": "<h1>Other"})
    out = server.root / "late"
    server.call("start", source="right", out="late", spec=SPEC, workers=1)
    finished(server, "late")
    # What a start leaves behind if the server has gone by the time of its refusal.
    earlier = last_launch(out)
    later = replace(earlier, source="../amiss", launched=time.time(), earlier=earlier)
    (out / ARGUMENTS).write_bytes(msgspec.json.encode(later))
    (out / LOG).write_text(cli("run", wrong, out, "--spec", out / "_state/job-spec.yaml").stderr)
    job = server.call("job", out="late")
    assert (job["outcome"], job["form"]["source"]) == ("refused", "right")
    server.call("resume", out="late")
    assert finished(server, "late")["outcome"] == "complete"
    assert len(stored_rows(out)) == 12


def test_a_job_that_the_release_started_resumes(server):
    mirror = write_shop(server.root / "former", 3)
    run(mirror, out := server.root / "old", yaml.safe_load(SPEC), workers=1)
    manifest = msgspec.json.decode((out / MANIFEST).read_bytes())
    del manifest["report"]["invocation"]
    (out / MANIFEST).write_bytes(msgspec.json.encode(manifest))
    saved = {"job.json": '{"source":"../former","workers":1,"cluster":null}', "job-spec.yaml": SPEC}
    write_files(server.root / "old" / "_state", saved)
    write_files(mirror, {"new.html": "<h1>New"})
    server.call("resume", out="old")
    assert finished(server, "old")["stored"] == 4


def test_nested_fields_may_be_named_like_keys(server):
    write_files(server.root, {"staff/a.html": "<li><b>Cook</b><i>3</i>"})
    spec = "fields: {people: {rows: li, fields: {function: b, mentions: i}}}"
    server.call("start", source="staff", out="people", spec=spec, workers=1)
    finished(server, "people")
    [row] = stored_rows(server.root / "people")
    assert row["people"] == [{"function": "Cook", "mentions": "3"}]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["first", "first/d*/*.html", "first.zip", "first/d1/p1.html"])
def test_update_does_not_undo_a_later_run_of_another_source(server, source):
    first = write_shop(server.root / "first", 3)
    shutil.make_archive(first, "zip", first)
    server.call("start", source=source, out="shared", spec=SPEC, workers=1, overwrite=True)
    assert finished(server, "shared")["can_resume"]
    second = write_shop(server.root / "second", 4)
    spec = Spec({"title": lambda page: page.get("h1")})  # No dataset can keep this.
    run(second, server.root / "shared", spec, workers=1, overwrite=True)
    job = server.call("job", out="shared")
    assert (job["can_resume"], job["form"]["source"]) == (False, "second")
    assert "holds no spec" in server.refusal("resume", out="shared")


def test_a_later_command_with_another_spec_becomes_the_job_and_keeps_its_limits(server):
    mirror, out = write_shop(server.root / "handed", 3), server.root / "over"
    server.call("start", source="handed", out="over", spec=SPEC, workers=1)
    finished(server, "over")
    options = ["--workers=1", "--page-timeout=77", "--memory-limit=1GiB", "--overwrite", "--json"]
    assert "invocation" not in cli("run", mirror, out, "-f", "name=h1, #x", *options).stdout
    assert server.call("job", out="over")["form"]["spec"] == "fields:\n  name: 'h1, #x'\n"
    write_files(mirror, {"new.html": "<h1>New"})
    server.call("resume", out="over")
    assert finished(server, "over")["can_resume"]
    assert "New" in [row["name"] for row in stored_rows(out)]
    again = open_dataset(out).report.invocation
    assert (again.workers, again.page_timeout, again.memory_limit) == (1, 77, 2**30)


def test_a_command_that_used_code_or_an_outside_source_is_shown_but_not_resumed(server, tmp_path):
    spec = "fields: {title: {css: h1, function: 'shouting:shout'}}"
    code = "def shout(text):\n    return text.upper()\n"
    write_files(server.root, {"coded.yaml": spec, "shouting.py": code})
    inside = write_shop(server.root / "near", 1)
    cli("run", inside, server.root / "coded", "--spec", server.root / "coded.yaml", "--workers=1")
    run(write_shop(tmp_path / "far", 1), server.root / "afar", yaml.safe_load(SPEC), workers=1)
    for out, reason in {"coded": "function is Python code", "afar": "is outside"}.items():
        job = server.call("job", out=out)
        assert "title" in job["form"]["spec"] and not job["can_resume"]
        assert reason in job["obstacle"] and reason in server.refusal("resume", out=out)


def test_a_dataset_keeps_no_comment_or_password_of_its_spec_file(server):
    text = f"# login: SECRET\nbase_url: https://bob:SECRET@a.example/\n{SPEC}"
    write_files(server.root, {"private.yaml": text})
    mirror, out = write_shop(server.root / "guarded", 2), server.root / "public"
    run(mirror, out, server.root / "private.yaml", workers=1)
    for is_file_there in (True, True, False, False):
        if not is_file_there:
            (server.root / "private.yaml").unlink(missing_ok=True)
        assert (server.call("job", out="public")["form"]["spec"] == text) == is_file_there
        assert not [f for f in out.rglob("*") if f.is_file() and b"SECRET" in f.read_bytes()]
        server.call("resume", out="public")
        assert not finished(server, "public")["alerts"]
        assert open_dataset(out).report.reused == 2


def test_resume_does_not_connect_to_a_cluster_that_came_with_the_dataset(server):
    write_shop(server.root / "gift", 1)
    server.call("start", source="gift", out="given", spec=SPEC, workers=1)
    finished(server, "given")
    job = replace(last_launch(out := server.root / "given"), workers=None, cluster="_state")
    write_files(
        out, {ARGUMENTS: msgspec.json.encode(job), "_state/cluster.yaml": "host: localhost"}
    )
    assert "came with a dataset" in server.refusal("resume", out="given")


def test_progress_counts_what_earlier_runs_did():
    resumed = JobArguments("mirror", share_before=0.6)
    assert share_done(Report(listing=True), resumed) == 0.6
    halfway = Report(extracted=80, reused=60, bytes_read=5, bytes_found=10)
    assert share_done(halfway, resumed) == share_done(halfway, None) == pytest.approx(0.8)


def test_the_problems_of_a_dataset_without_rows_are_listed(server):
    spec = {"fields": {"gone": {"css": ".none", "required": True}}}
    run(write_shop(server.root / "lacking", 2), server.root / "rowless", spec, workers=1)
    assert server.call("rows", out="rowless")["total"] == 0
    assert server.call("problems", out="rowless", kind="failed")["total"] == 2


def test_the_problems_of_a_refused_run_are_listed(server):
    source, spec = write_shop(server.root / "emptying", 1), {"fields": {"title": "h1"}}
    run(source, server.root / "unemptied", spec, workers=1)
    next(source.rglob("*.html")).write_text("")
    with pytest.raises(ShrinkError):
        run(source, server.root / "unemptied", spec, workers=1)
    assert server.call("problems", out="unemptied", kind="skipped")["total"] == 1


def test_a_job_that_cannot_start_leaves_nothing(server):
    write_files(server.root, {"assets/a.css": "", "taken/notes.txt": "mine", "one/a.html": "<p>"})
    assert "has no pages" in server.refusal("start", source="assets", out="none", spec=SPEC)
    assert "at least 1" in server.refusal("start", source="one", out="none", spec=SPEC, workers=0)
    assert "not a dataset" in server.refusal("start", source="one", out="taken", spec=SPEC)
    assert "cluster" in server.refusal("start", source="one", out="none", spec=SPEC, cluster="one")
    assert not (server.root / "none").exists()
    assert [path.name for path in (server.root / "taken").iterdir()] == ["notes.txt"]


def test_a_cluster_job_shows_its_nodes(server):
    mirror = write_shop(server.root / "far", 2)
    write_files(mirror, {"deep.html": "<div>" * 1_000_000})
    port = free_port()
    nodes = server.root / "nodes"
    assert cli("cluster", "init", nodes, "--host", "127.0.0.1", "--port", port).returncode == 0
    processes = [
        start("cluster", "scheduler", nodes),
        start("cluster", "worker", nodes, "--workers", 1),
    ]
    try:
        wait_until(lambda: cli("cluster", "status", nodes).returncode == 0)
        server.call("start", source="far", out="spread", spec=SPEC, cluster="nodes")
        table = wait_until(
            lambda: (found := server.call("workers", out="spread"))["rows"] and found
        )
        assert table["header"][:6] == ["node", "workers", "tasks", "cores", "load", "memory"]
        assert [row[1] for row in table["rows"]] == ["1"]
        server.call("stop", out="spread")
    finally:
        for process in reversed(processes):
            process.terminate()
            process.communicate(timeout=60)


@posix_only
def test_ctrl_c_does_not_wait_for_a_request_that_is_stuck(server):
    os.mkfifo(stuck := server.root / "stuck.yaml")
    with ThreadPoolExecutor() as pool:
        pool.submit(server.call, "load", file=stuck.name)
        with stuck.open("wb"):  # Opens once the server reads, and then sends nothing.
            server.stop()
    assert server.process.returncode == 0
    server.start()
