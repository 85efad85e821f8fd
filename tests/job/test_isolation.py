import os
import signal
import time
from dataclasses import dataclass

import pipeline
from pipeline import Page, Spec
from pipeline.dataset.state import Definition
from pipeline.job.batch import Job, Output
from pipeline.job.engine import execute
from pipeline.job.options import Options
from pipeline.job.pages import PageWork
from pipeline.sources.base import Input
from pipeline.storage.store import open_store
from support import cli_json, posix_only, product, stored_rows, write_files, write_shop

TROUBLE = """
import ctypes, os, re, sys

def title(text):
    if text == "hang":
        re.match("(a+)+$", "a" * 99 + "b")
    if text == "abort":
        os.abort()
    if text == "segfault":
        ctypes.string_at(0)
    if text == "exit":
        sys.exit(0)
    print("chatter")
    return text
"""


def test_pages_that_hang_bloat_or_abort_are_named_and_the_rest_arrive(tmp_path, out):
    mirror = write_shop(tmp_path / "m", 1000)
    bad = {
        f"d0/{kind}{n}.html": product(n, kind)
        for kind in ("abort", "segfault", "exit")
        for n in range(3)
    }
    bad["d0/hang.html"] = product(0, "hang")
    bad["d1/nested.html"] = "<div>" * 300_000
    bad["d1/bloat.html"] = "".join(f"<p><font id={n}>x</p>" for n in range(5000))
    write_files(mirror, bad)
    write_files(
        tmp_path,
        {"trouble.py": TROUBLE, "s.yaml": "fields:\n t: {css: h1, function: 'trouble:title'}"},
    )
    limits = ["--page-timeout", 4, "--memory-limit", "400MB"]
    report = cli_json("run", mirror, out, "--spec", tmp_path / "s.yaml", *limits, status=3)
    assert (report["pages"], report["extracted"], report["failed"]) == (1012, 1000, 12)
    assert sorted(row["t"] for row in stored_rows(out)) == sorted(f"Item {n}" for n in range(1000))
    messages = {problem["path"]: problem["message"] for problem in cli_json("problems", out)}
    assert messages.keys() == bad.keys()
    assert "page timeout" in messages["d0/hang.html"]
    assert "page timeout" in messages["d1/nested.html"]
    assert "memory limit" in messages["d1/bloat.html"]
    assert "crashed" in messages["d0/abort0.html"]


def test_a_page_that_timed_out_is_tried_again_only_under_another_limit(shop, out):
    spec = Spec({"t": lambda page: time.sleep(2 * (page.path == "d0/p0.html"))})
    assert pipeline.run(shop, out, spec, page_timeout=0.5).failed == 1
    assert pipeline.run(shop, out, spec, page_timeout=0.5).reused == 24
    report = pipeline.run(shop, out, spec)
    assert (report.failed, report.reused, report.rows) == (0, 23, 24)


@posix_only
def test_a_process_killed_for_another_reason_costs_no_page(shop, out, tmp_path):
    def die_twice(page):
        if page.path == "d1/p5.html" and len(deaths := list(tmp_path.glob("death*"))) < 2:
            (tmp_path / f"death{len(deaths)}").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    report = pipeline.run(shop, out, Spec({"t": die_twice}))
    assert (report.extracted, report.failed, len(list(tmp_path.glob("death*")))) == (24, 0, 2)


def test_an_input_of_many_pages_is_committed_in_pieces_and_resumed(tmp_path, out):
    @dataclass
    class Stream:
        location, root = "stream", None

        def list(self, ignored, spread=False):
            yield [Input("stream", 1, 0)]

        def read(self, inputs):
            def pages():
                for number in range(30):
                    if number == 25 and not (tmp_path / "fixed").exists():
                        raise pipeline.RunError("unplugged")
                    yield Page(product(number).encode(), f"{number:02}.html")

            yield pages()

    spec = Spec({"t": lambda page: os.abort() if page.path in ("10.html", "20.html") else "x"})
    job = Job("stream", Stream(), PageWork(spec), Output(open_store(out), Definition({})))
    options = Options(workers=2, progress=False)
    try:
        execute(job, options, pipeline.Report())
    except pipeline.RunError:
        (tmp_path / "fixed").touch()
    report = execute(job, options, pipeline.Report())
    assert (report.extracted, report.failed, report.reused) == (28, 2, 20)
    assert [row["_path"] for row in stored_rows(out)] == [
        f"{number:02}.html" for number in range(30) if number not in (10, 20)
    ]
