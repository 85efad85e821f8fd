"""Plain Dask nodes that have only the dependencies, or not even those."""

import re
import subprocess
import sys

import pytest

import pipeline
from buckets import bucket, s3_endpoint  # noqa: F401
from pipeline.cluster import roster
from support import SHOP_SPEC, cli_json, product, stored_rows, wait_until, write_files

LABEL = "from words.marks import MARK\ndef label(page):\n    return MARK + page.get('h1')\n"
SPEC = "fields:\n  label: {function: 'labels:label'}\n"


@pytest.fixture
def job(tmp_path):
    files = {"spec.yaml": SPEC, "labels.py": LABEL, "words/__init__.py": ""}
    return write_files(tmp_path / "job", files | {"words/marks.py": "MARK = 'old '"})


def test_neighbouring_modules_arrive_and_so_does_an_edit(plain, environments, job, shop, out):
    bare = subprocess.run([environments(), "-Ic", "import pipeline"], capture_output=True)
    assert b"No module named 'pipeline'" in bare.stderr
    plain.worker("bare", "--nthreads", 2, "--no-nanny")
    # The paths are relative to the client's folder, which is not the worker's.
    command = ["run", "../mirror", "../out", "--spec", "spec.yaml", "--scheduler", plain.address]
    report = cli_json(*command, cwd=job)
    assert (report["rows"], stored_rows(out)[0]["label"]) == (24, "old Item 0")
    assert not any((out / "_state" / "staged").iterdir())

    write_files(job, {"words/marks.py": "MARK = 'newer '"})
    cli_json(*command, "--overwrite", cwd=job)
    assert {row["label"][:6] for row in stored_rows(out)} == {"newer "}

    script = (
        f"import pipeline; client = pipeline.connect({plain.address!r})\n"
        "print(pipeline.extract('../mirror', 'spec.yaml').compute().label.min())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=job) == b"newer Item 0\n"


def test_a_node_without_a_dependency_is_named_and_takes_no_work(plain, processes, paced, shop, out):
    plain.worker("good")
    paced.hold("good")
    run = processes.pipeline(*paced.arguments(shop, out), "--scheduler", plain.address)
    wait_until(lambda: paced.pids("good"))
    plain.worker("late", without="turbohtml")
    wait_until(lambda: "takes no work" in run.said())
    paced.release("good")
    assert (run.wait(60), run.report()["rows"], paced.pids("late")) == (0, 24, set())
    note = (
        'late (127.0.0.1) takes no work: it lacks turbohtml. There, run: pip install "turbohtml=='
    )
    assert note in run.report()["notes"][-1]


def test_an_import_inside_a_function_fails_no_good_page(plain, processes, job, shop, out):
    code = "def label(page):\n    import xlsxwriter\n    return 'fine'"
    write_files(job, {"labels.py": code})
    plain.worker("lacking", without="xlsxwriter")
    command = ["run", shop, out, "--spec", job / "spec.yaml", "--json"]
    run = processes.pipeline(*command, "--scheduler", plain.address)
    wait_until(lambda: re.search("takes no work: it lacks a module.*xlsxwriter", run.said()))
    plain.worker("good")
    assert (run.wait(60), run.report()["rows"]) == (0, 24)


def test_a_page_that_fails_everywhere_blames_no_node(plain, shop, out):
    def label(page):
        if page.get("h1") == "Item 7":
            open("/no/such/file")  # noqa: SIM115
        return "fine"

    plain.worker("good")
    spec = pipeline.Spec({"label": pipeline.Field(function=label)})
    report = pipeline.run(shop, out, spec, client=plain.address)
    assert (report.extracted, report.failed) == (23, 1)
    assert not any("takes no work" in note for note in report.notes)


def test_a_run_whose_workers_are_all_unfit_ends_with_the_reasons(plain, shop, out, monkeypatch):
    monkeypatch.setattr(roster, "_ALL_REFUSED_SECONDS", 0)
    plain.worker("small", "--nthreads", 4, "--memory-limit", "600MB", "--no-nanny")
    with pytest.raises(pipeline.RunError, match=r"small .* Raise its --memory-limit"):
        pipeline.run(shop, out, SHOP_SPEC, client=plain.address)


def test_a_bucket_is_packed_by_the_nodes_that_have_its_library(plain, bucket, out):  # noqa: F811
    bucket.put({f"p{n}.html": product(n) for n in range(6)}, "site/")
    plain.worker("lacking", without="s3fs")
    plain.worker("good")
    packed = f"{bucket.url}/pack"
    report = cli_json("pack", f"{bucket.url}/site", packed, "--scheduler", plain.address)
    assert any(
        re.search("lacking .* takes no work: it lacks a module.*s3fs", n) for n in report["notes"]
    )
    assert not any("through the client" in note for note in report["notes"])
    assert pipeline.run(packed, out, SHOP_SPEC, client=plain.address).rows == 6


def test_a_frame_leaves_a_worker_that_fails_its_checks(plain, shop):
    plain.worker("lacking", without="turbohtml")
    with pipeline.connect(plain.address):
        with pytest.raises(RuntimeError, match=r"No worker can do this job.* lacks turbohtml"):
            pipeline.extract(shop, SHOP_SPEC).compute()
        plain.worker("good")
        for _ in range(3):
            assert sorted(pipeline.extract(shop, SHOP_SPEC).compute()["n"]) == list(range(24))
