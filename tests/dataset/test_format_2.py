"""What format 2 stored must open and go on in every later version.

Release 0.2.0 read a crawl of ten products, and then `SECOND`. `format-2/history` has both runs,
`unfinished` was stopped before the last step of the second, and `pack` holds the second crawl.
Never regenerate them.
"""

import json
import shutil
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import pipeline
from made_crawls import QUIET, SPEC, save

FIRST = {name: (200, f"<h1>{name}</h1><b>1</b>") for name in "abcdefghij"}
SECOND = {name: answer for name, answer in FIRST.items() if name != "d"} | {
    "a": (200, "<h1>a</h1><b>2</b>"),
    "b": (404, ""),
    "c": (503, ""),
    "e": (200, "<h1>e</h1><b>?</b>"),
    "list": (503, ""),
    "about": (200, "<p>Us"),
}


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-2"), tmp_path / "stored")


def run(out, answers):
    source = save(out.parent, {f"s.example/{n}.html": one for n, one in answers.items()}, "warc")
    return pipeline.run(source, out, SPEC, **QUIET).changes


def present(out):
    return "".join(pipeline.open_dataset(out).history().query("_to.isna()")["sku"])


def test_it_opens_whole_and_its_problems_have_reasons(stored):
    dataset = pipeline.open_dataset(stored / "history")
    assert (len(dataset.to_arrow()), len(dataset.history())) == (7, 12)
    assert dataset.changes()["sku"].tolist() == ["a", "b", "e"]
    reasons = dataset.problems(skipped=True)["reason"].tolist()
    assert reasons == ["no_match", "gone", "not_served", "bad_value", "not_served"]


@pytest.mark.parametrize("name", ["history", "unfinished"])
def test_its_history_goes_on(stored, name):
    assert run(stored / name, SECOND).unseen == 2
    assert present(stored / name) == "acdefghij"
    changes = run(stored / name, SECOND | {"c": FIRST["c"], "list": (200, "<p>All")})
    assert (changes.added, changes.removed, changes.unseen) == (0, 1, 0)
    assert len(pipeline.open_dataset(stored / name).history()) == 12
    assert json.loads((stored / name / "_state" / "manifest.json").read_text())["format"] == 3


@pytest.mark.slow
def test_its_pack_passes_on_the_crawls_errors_also_on_a_cluster(stored, out):
    run(out, FIRST)
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GB"}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        changes = pipeline.run(stored / "pack", out, SPEC, client=client, progress=False).changes
    assert (changes.removed, changes.unseen, present(out)) == (1, 2, "acdefghij")
