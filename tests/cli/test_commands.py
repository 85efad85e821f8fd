import os
import re
import subprocess
import sys

import pytest

from support import COMMAND, cli, cli_json, posix_only, stored_rows, write_files


def test_the_demo_runs_and_runs_again(tmp_path):
    for _ in range(2):
        result = cli("demo", cwd=tmp_path)
        assert result.returncode == 0
    rows = stored_rows(tmp_path / "pipeline-demo/out")
    assert len(rows) == 240
    assert {"Oiled oak table", "00001"} <= {
        value for row in rows for value in (row["name"], row["sku"])
    }


def test_run_prints_a_summary_and_plain_progress(shop, out):
    result = cli(
        "run", shop, out, "-f", "title=h1", "-f", "group=//p[@class='group']", "-f", "typo=h9"
    )
    assert result.returncode == 0
    for expected in (
        "started",
        "duration",
        "24 extracted",
        r"group +#+ +100%",
        '! Field "typo" has no',
    ):
        assert re.search(expected, result.stdout)
    assert re.fullmatch(r"(\[.*\] .* pages, .* MB/s.*\n)+", result.stderr)
    assert cli("status", out).stdout == result.stdout


@posix_only
def test_a_terminal_gets_a_bar(shop, out):
    ours, theirs = os.openpty()
    command = [*COMMAND, "run", shop, out, "-f", "t=h1"]
    subprocess.run(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    shown = os.read(ours, 100_000).decode()
    assert "━" in shown
    assert "MB/s" in shown


def test_problems_lists_values_and_on_request_skipped_pages(tmp_path, out):
    files = {
        "m/a.html": "<b>Call us</b>",
        "m/b.html": "",
        "s.yaml": "fields:\n n: {css: b, type: int, min_fill: 1}",
    }
    write_files(tmp_path, files)
    report = cli_json("run", tmp_path / "m", out, "--spec", tmp_path / "s.yaml", status=3)
    assert (report["missed_fill"], report["unconverted"]) == (["n"], 1)
    assert "a.html, row 0: value: n = 'Call us'" in cli("problems", out).stdout
    assert [p["raw"] for p in cli_json("problems", out)] == ["Call us"]
    assert {p["path"] for p in cli_json("problems", out, "--skipped")} == {"a.html", "b.html"}


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("run nowhere out -f t=h1", "Check the path"),
        ("run empty out -f t=h1", "has no pages"),
        ("run mirror mirror -f t=h1", "another output"),
        ("run mirror out -f h1", "NAME=SELECTOR"),
        ("run mirror out -f t=h1[", "invalid CSS"),
        ("run mirror out -f t=h1 -f t=h2", "twice"),
        ("run mirror out --spec nothing.yaml", "Check the path"),
        ("run mirror out -f t=h1 --workers 0", "at least 1"),
        ("run mirror out -f t=h1 --memory-limit lots", "2GB"),
        ("preview mirror -f t=h1 -n 0", "at least 1"),
        ("status mirror", "not a dataset"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(shop, tmp_path, arguments, remedy):
    (tmp_path / "empty").mkdir()
    result = cli(*arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert remedy in result.stderr
    assert not (tmp_path / "out").exists()


def test_help_and_preview_load_neither_dask_nor_arrow(shop):
    script = f"""
import sys
from pipeline.cli import COMMANDS, build_parser, main
build_parser(list(COMMANDS))
assert main(["preview", {str(shop)!r}, "-f", "t=h1"]) == 0
assert not {{"dask", "distributed", "pandas", "pyarrow"}} & set(sys.modules)
"""
    assert "Item " in subprocess.check_output([sys.executable, "-c", script], text=True)
