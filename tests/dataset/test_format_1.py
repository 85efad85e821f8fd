"""What format 1 stored must open and go on in every later version.

`format-1/out` is a finished run on six pages, followed by a run that was killed after committing
two more. `format-1/pack` is a pack of all eight. The release also made `preset`, and was killed
before the last step of `first-run`, `rebuild` and `stopped-pack`. Never regenerate them.
"""

import os
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

import pipeline
from support import stored_rows, write_files

SPEC = {
    "partition_by": ["group"],
    "key": ["name"],
    "fields": {"name": "h1", "group": "i", "price": {"css": "b", "type": "price"}},
}


def write_mirror(folder, count):
    prices = ["Call us", *(f"${n}.50" for n in range(1, count))]
    pages = {
        f"shop.example/{n}.html": f"<h1>n{n}</h1><i>g{n % 2}</i><b>{p}</b>"
        for n, p in enumerate(prices)
    }
    for page in write_files(folder, pages).rglob("*.html"):
        os.utime(page, (1_700_000_000, 1_700_000_000))
    return folder


def values(rows):
    return [(row["name"], row["group"], row["price"], row["_url"]) for row in rows]


def expected(count):
    return [
        (f"n{n}", f"g{n % 2}", Decimal(f"{n}.5") if n else None, f"https://shop.example/{n}.html")
        for n in range(count)
    ]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "stored")


def test_it_opens_whole(stored):
    dataset = pipeline.open_dataset(stored / "out")
    assert values(dataset.to_arrow().to_pylist()) == expected(8)
    assert (dataset.report.state, dataset.report.pages, dataset.definition.key) == (
        "stopped",
        8,
        ("name",),
    )
    assert dataset.problems()["raw"].tolist() == ["Call us"]


def test_it_goes_on_by_reading_its_pages_again(stored, tmp_path):
    report = pipeline.run(write_mirror(tmp_path / "mirror", 9), stored / "out", SPEC)
    assert (report.state, report.pages, report.reused) == ("complete", 9, 0)
    assert (report.removed, len(report.notes)) == (0, 1)
    assert "an upgrade changed how it is read" in report.notes[0]
    assert values(stored_rows(stored / "out")) == expected(9)


def test_its_pack_is_a_source_and_can_be_brought_up_to_date(stored, tmp_path, out):
    pipeline.run(stored / "pack", out, SPEC)
    assert values(stored_rows(out)) == expected(8)
    assert pipeline.pack(write_mirror(tmp_path / "mirror", 9), stored / "pack").rows == 9
    pipeline.run(stored / "pack", out, SPEC)
    assert values(stored_rows(out)) == expected(9)


@pytest.mark.parametrize(("name", "overwrite"), [("first-run", 0), ("rebuild", 0), ("rebuild", 1)])
def test_an_unfinished_run_goes_on(stored, tmp_path, name, overwrite):
    assert len(pipeline.open_dataset(stored / name).to_arrow()) == 8
    pipeline.run(write_mirror(tmp_path / "m", 9), stored / name, SPEC, overwrite=bool(overwrite))
    assert values(stored_rows(stored / name)) == expected(9)


def test_an_unfinished_pack_goes_on(stored, tmp_path, out):
    pipeline.pack(write_mirror(tmp_path / "m", 9), stored / "stopped-pack")
    pipeline.run(stored / "stopped-pack", out, SPEC)
    assert values(stored_rows(out)) == expected(9)


def test_a_preset_needs_no_overwrite(stored, tmp_path):
    spec = {"fields": {"name": "h1", "sku": {"product": "sku"}}}
    report = pipeline.run(write_mirror(tmp_path / "m", 8), stored / "preset", spec)
    assert (report.rows, report.reused, report.removed) == (8, 0, 0)


def test_a_pack_loses_no_page_to_being_read_again(stored, tmp_path, out):
    mirror = write_files(write_mirror(tmp_path / "m", 9), {"shop.example/3.html": ""})
    for _ in range(2):
        with pytest.raises(pipeline.UsageError, match=r"take away pages \(1\)"):
            pipeline.pack(mirror, stored / "pack")
    pipeline.run(stored / "pack", out, SPEC)
    assert values(stored_rows(out)) == expected(8)
    assert pipeline.pack(write_mirror(mirror, 9), stored / "pack").rows == 9
