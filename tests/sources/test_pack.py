import shutil

import pytest

import pipeline
from made_archives import Contents, response
from pipeline.dataset.writer import Writer
from pipeline.globs import PathFilter
from support import SHOP_SPEC, cli, cli_json, product, stored_rows, write_files


def test_a_pack_holds_the_same_pages(tmp_path):
    body = "<h1>Стол".encode("cp1251")
    records = [response("http://a/1", body, media_type="text/html; charset=cp1251")]
    records += [response(f"http://a/p/{n}", product(n)) for n in range(5)]
    write_files(tmp_path, {"a.warc": b"".join(records)})
    assert cli_json("pack", tmp_path / "a.warc", tmp_path / "pack")["extracted"] == 6
    assert set(Contents(tmp_path / "pack").pages) == set(Contents(tmp_path / "a.warc").pages)
    assert Contents(tmp_path / "pack", PathFilter(exclude=["a/p"])).paths == ["a/1"]


def test_packing_again_reads_only_changes_and_a_run_follows(shop, tmp_path, out):
    pack = tmp_path / "pack"
    pipeline.pack(shop, pack, workers=1)
    pipeline.run(pack, out, SHOP_SPEC, workers=1)
    assert pipeline.run(pack, out, SHOP_SPEC, workers=1).reused == 24
    write_files(shop, {"d0/p0.html": product(100), "new.html": product(101)})
    (shop / "d1" / "p1.html").unlink()
    assert pipeline.pack(shop, pack, workers=1).reused == 22
    assert set(Contents(pack).pages) == set(Contents(shop).pages)
    shutil.rmtree(shop)
    pipeline.run(pack, out, SHOP_SPEC, workers=1)
    assert sorted(row["n"] for row in stored_rows(out)) == [*range(2, 24), 100, 101]


def test_an_unfinished_pack_is_refused_and_resumes(shop, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "finish", interrupt)
        pipeline.pack(shop, tmp_path / "pack", workers=1)
    with pytest.raises(pipeline.UsageError, match="not finished"):
        pipeline.read_pages(tmp_path / "pack")
    assert pipeline.pack(shop, tmp_path / "pack", workers=1).reused == 24
    assert len(Contents(tmp_path / "pack").pages) == 24


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_damaged_part_is_a_failure(shop, tmp_path, is_lost):
    pipeline.pack(shop, tmp_path / "pack", workers=1)
    part = next((tmp_path / "pack" / "data").iterdir())
    part.unlink() if is_lost else part.write_bytes(part.read_bytes()[:-20])
    assert list(Contents(tmp_path / "pack").failed) == [f"data/{part.name}"]


def test_a_failure_in_packing_counts_unless_the_spec_leaves_it_out(tmp_path):
    files = {"a/good.html": product(1), "b/bad.html": b"\x1f\x8b\x08 cut", "c.zip": "no zip"}
    pipeline.pack(source := write_files(tmp_path / "m", files), tmp_path / "pack", workers=1)
    for wanted, failed in [
        (PathFilter(), ["b/bad.html", "c.zip"]),
        (PathFilter(exclude=["b", "c.zip"]), []),
        (PathFilter(include=["a/*"]), ["c.zip"]),  # The archive may hide wanted pages.
    ]:
        assert sorted(Contents(source, wanted).failed) == failed
        assert sorted(Contents(tmp_path / "pack", wanted).failed) == failed


def test_packing_into_a_dataset_is_refused(shop, out):
    pipeline.run(shop, out, SHOP_SPEC, workers=1)
    result = cli("pack", shop, out)
    assert (result.returncode, len(stored_rows(out))) == (2, 24)
    assert "not a pack" in result.stderr
