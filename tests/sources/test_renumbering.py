"""Captures of one URL that lie in different pieces of a WARC file."""

import random

import pytest

import pipeline
from made_archives import Contents, gzipped, response
from pipeline.dataset.writer import Writer
from pipeline.sources.archives import archive
from support import SHOP_SPEC, product, stored_rows

pytest.importorskip("fastwarc")
SPEC = SHOP_SPEC | {"partition_by": ["group"]}


@pytest.fixture
def crawl(tmp_path, monkeypatch):
    """A folder with one WARC file of many pieces, and the path that each capture should get."""
    monkeypatch.setattr(archive, "PIECE_BYTES", 10_000)
    chance, records, names, paths = random.Random(0), [], [], []
    for number in range(300):
        names.append(name := chance.randrange(120))
        body = f"{product(number)}<p>{chance.randbytes(2000).hex()}"
        records.append(response(f"http://h/{name}", body))
        paths.append(f"a.warc.gz/h/{name}#{names.count(name)}".removesuffix("#1"))
    (tmp_path / "crawl").mkdir()
    (tmp_path / "crawl" / "a.warc.gz").write_bytes(gzipped(records))
    assert len(Contents(tmp_path / "crawl").inputs) > 5
    return tmp_path / "crawl", paths


def paths_in_order(out):
    return [row["_path"] for row in sorted(stored_rows(out), key=lambda row: row["n"])]


def test_captures_are_numbered_in_the_order_of_the_file(crawl, tmp_path, out):
    source, paths = crawl
    pipeline.run(source, out, SPEC, workers=2)
    assert paths_in_order(out) == paths
    (source / "b.warc").write_bytes(response("http://h/1", product(300)))
    assert pipeline.run(source, out, SPEC, workers=1).reused == 300
    assert paths_in_order(out) == [*paths, "b.warc/h/1"]
    pipeline.pack(source, tmp_path / "pack", workers=1)
    assert Contents(tmp_path / "pack").paths == sorted(paths_in_order(out))


def test_a_run_that_stops_while_numbering_ends_with_the_same_paths(crawl, out, monkeypatch):
    (source, paths), real_commit = crawl, Writer.commit

    def commit(writer, new, replaces=()):
        real_commit(writer, new, replaces)
        if replaces:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "commit", commit)
        pipeline.run(source, out, SPEC, workers=2)
    assert paths_in_order(out) != paths
    pipeline.run(source, out, SPEC, workers=1)
    assert paths_in_order(out) == paths
