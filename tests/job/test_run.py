import functools
import http.server
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import pipeline
from pipeline import Field, Spec
from support import (
    ROOT,
    SHOP_SPEC,
    cli,
    cli_json,
    posix_only,
    product,
    stored_rows,
    write_files,
    write_shop,
)

POSTGRES_DOCS = Path("/usr/share/doc/postgresql-doc-15/html")


def test_every_page_is_accounted_for(tmp_path, out):
    pages = {
        "good.html": "<div><h1>A</h1><b>1</b></div>",
        "odd.html": "<div><h1>B</h1><b>many</b></div>",
        "half.html": "<div><b>3</b></div><div><h1>C</h1></div>",
        "nameless.html": "<div><b>4</b></div>",
        "other.html": "<p>About us",
        "raises.html": "<div><h1>boom</h1></div>",
        "it/excluded.html": "<div><h1>D</h1></div>",
    }
    fields = {
        "name": Field("h1", required=True, function=lambda text: 1 / 0 if text == "boom" else text),
        "n": Field("b", type="int"),
    }
    spec = Spec(fields, rows="div", exclude=["it/**"])
    report = pipeline.run(write_files(tmp_path / "m", pages), out, spec)
    assert (report.pages, report.extracted, report.skipped, report.failed) == (6, 3, 1, 2)
    assert (report.filled, report.exit_status) == ({"name": 3, "n": 1}, 3)
    assert [(r["_path"], r["_row"], r["name"], r["n"]) for r in stored_rows(out)] == [
        ("good.html", 0, "A", 1),
        ("half.html", 1, "C", None),
        ("odd.html", 0, "B", None),
    ]
    problems = pipeline.open_dataset(out).problems()
    assert list(zip(problems["path"], problems["kind"], strict=True)) == [
        ("half.html", "row"),
        ("nameless.html", "row"),
        ("nameless.html", "failed"),
        ("odd.html", "value"),
        ("raises.html", "failed"),
    ]
    assert problems["raw"].dropna().tolist() == ["many"]
    assert "ZeroDivisionError" in problems["message"].iloc[-1]
    assert pipeline.open_dataset(out).report == report


def test_extract_gives_the_rows_of_run(shop, out):
    fields = SHOP_SPEC["fields"] | {"all": {"css": "p", "many": True}}
    spec = {"exclude": ["d1/**"], "fields": fields}
    pipeline.run(shop, out, spec)
    expected = pipeline.open_dataset(out).to_dask().compute()
    expected = expected.sort_values("_path", ignore_index=True)
    bag = pipeline.read_pages(shop)
    assert bag.count().compute() == 24
    for pages in (bag, bag.filter(lambda page: page.body), shop):
        lazy = pipeline.extract(pages, spec)
        assert lazy.dtypes.to_dict() == expected.dtypes.to_dict()
        assert lazy.compute().sort_values("_path", ignore_index=True).equals(expected)


def test_a_script_needs_no_main_guard(shop, out, tmp_path):
    script = f"""
import pipeline
spec = pipeline.Spec({{"title": lambda page: page.get("h1").upper()}})
print(pipeline.run({str(shop)!r}, {str(out)!r}, spec).rows)
bag = pipeline.read_pages({str(shop)!r})
assert len(bag.take(2)) == 2
assert len(bag.map(lambda page: {{"path": page.path}}).to_dataframe().compute()) == 24
print(bag.map(lambda page: 1).sum().compute(), len(pipeline.extract(bag, spec).compute()))
"""
    write_files(tmp_path, {"job.py": script})
    assert subprocess.check_output([sys.executable, tmp_path / "job.py"]).split() == [b"24"] * 3
    assert stored_rows(out)[0]["title"] == "ITEM 0"


@posix_only
def test_a_process_forked_after_a_run_can_run(shop, tmp_path):
    script = f"""
import multiprocessing, pipeline
def run(out):
    return pipeline.run({str(shop)!r}, out, {SHOP_SPEC!r}).rows
print(run("first"))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*pool.map_async(run, "ab").get(120))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert printed.split() == [b"24"] * 3


def test_a_given_client_or_scheduler_does_the_work(shop, tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        Client(cluster) as client,
    ):
        (worker,) = client.run(lambda: psutil.Process().pid).values()
        spec = Spec({"parent": Field(function=lambda _: psutil.Process().ppid(), type="int")})
        pipeline.run(shop, tmp_path / "a", spec, client=client)
        assert [row["parent"] for row in stored_rows(tmp_path / "a")] == [worker] * 24
        address = cluster.scheduler_address
        assert (
            cli_json("run", shop, tmp_path / "b", "-f", "t=h1", "--scheduler", address)["rows"]
            == 24
        )
        assert len(pipeline.extract(shop, SHOP_SPEC).compute()) == 24


def test_the_local_cluster_listens_on_loopback_only(shop, out):
    def addresses(_):
        sockets = psutil.Process().parent().net_connections()
        return [each.laddr.ip for each in sockets if each.status == "LISTEN"]

    pipeline.run(shop, out, Spec({"ips": Field(function=addresses, many=True)}), workers=1)
    assert {ip for row in stored_rows(out) for ip in row["ips"]} <= {"127.0.0.1"}


def test_preview_samples_every_part_of_the_tree(tmp_path):
    mirror = write_files(
        write_shop(tmp_path / "m" / "a", 400).parent, {"z/deep/x.html": product(1)}
    )
    sample = pipeline.preview(mirror, {"fields": {"title": "h1", "typo": "h9"}}, 10)
    folders = {row["_path"].rpartition("/")[0] for row in sample.rows}
    assert len(sample.to_pandas()) == 10
    assert folders == {"a/d0", "a/d1", "a/d2", "a/d3", "z/deep"}
    assert 'Field "typo" has no value' in str(sample)


def test_preview_samples_all_through_a_pack(tmp_path):
    pages = {f"{n:03}.html": product(n, "late" if n >= 100 else "early") for n in range(400)}
    pipeline.pack(write_files(tmp_path / "m", pages), tmp_path / "pack")
    sample = pipeline.preview(tmp_path / "pack", SHOP_SPEC, 60).to_pandas()
    assert sample["_path"].nunique() == 60
    assert 35 <= (sample["title"] == "late").sum() <= 55


def test_a_glob_that_misses_the_host_folder_is_explained(shop):
    with pytest.raises(pipeline.UsageError, match=r"start one with \*\*/"):
        pipeline.preview(shop, SHOP_SPEC | {"include": ["p1*.html"]})


@pytest.mark.parametrize("title", ["h1", "//h1"])
def test_the_path_and_url_can_give_columns(tmp_path, out, title):
    mirror = write_files(tmp_path / "m", {"shop.example/de/p7.html": product(1) + " " * 20_000})
    fields = {
        "title": Field(title, page=True),
        "language": {"selector": "_path", "regex": "/(..)/"},
        "id": {"selector": "_url", "regex": r"https://shop.example/de/p(\d+)", "type": "int"},
    }
    pipeline.run(mirror, out, {"rows": "p", "fields": fields})
    rows = [(row["title"], row["language"], row["id"]) for row in stored_rows(out)]
    assert rows == [("Item 1", "de", 7)] * 2


def test_page_text_stays_text_in_terminal_and_notebook(tmp_path):
    mirror = write_files(tmp_path / "m", {"a.html": "<h1>&lt;script>\x1b[2J</h1>"})
    sample = pipeline.preview(mirror, {"fields": {"title": "h1"}})
    assert "<script>\\x1b[2J" in str(sample)
    assert "&lt;script&gt;" in sample._repr_html_()


@pytest.mark.skipif(
    not (POSTGRES_DOCS.is_dir() and shutil.which("wget")), reason="needs wget and postgresql-doc-15"
)
def test_a_wget_mirror_of_the_postgresql_manual_gives_its_sql_commands(tmp_path, out):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=POSTGRES_DOCS)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/index.html"
        subprocess.run(
            ["wget", "-q", "--no-proxy", "--mirror", "-P", tmp_path / "m", url], check=False
        )
        server.shutdown()
    result = cli("run", tmp_path / "m", out, "--spec", ROOT / "examples" / "postgresql.yaml")
    assert result.returncode == 0
    # The manual's own table of contents is the independent answer.
    contents = (POSTGRES_DOCS / "sql-commands.html").read_text(encoding="utf-8")
    listed = re.findall(
        r'\.html">([^<]+)</a></span><span class="refpurpose"> — (.*?)</span></dt>', contents, re.S
    )
    expected = {name: " ".join(re.sub("<[^>]+>", "", purpose).split()) for name, purpose in listed}
    rows = stored_rows(out)
    assert len(rows) == len(expected) > 180
    assert {row["name"]: row["purpose"] for row in rows} == expected
    synopses = {row["name"]: row["synopsis"] for row in rows}
    assert synopses["ABORT"] == "ABORT [ WORK | TRANSACTION ] [ AND [ NO ] CHAIN ]"
    assert all(name.split()[0] in synopsis for name, synopsis in synopses.items())
