import os
import random
import time

import pytest

import pipeline
from made_archives import tar_of
from pipeline import Spec
from pipeline.dataset.writer import Writer
from support import product, stored_rows


def pages(count):
    chance = random.Random(0)
    return {f"p{n:03}.html": product(n) + chance.randbytes(2000).hex() for n in range(count)}


def outcome(out):
    problems = pipeline.open_dataset(out).problems()
    rows = sorted((row["_path"], row["t"]) for row in stored_rows(out))
    return rows, sorted(zip(problems["path"], problems["message"], strict=True))


@pytest.mark.slow
def test_a_compressed_tar_feeds_every_worker_and_a_crash_costs_only_its_page(tmp_path, out):
    files = pages(120)
    (archive := tmp_path / "site.tar.gz").write_bytes(tar_of(files, "gz"))

    def once_two_are_at_work(page):
        (tmp_path / f"worker{os.getpid()}").touch()
        while len(list(tmp_path.glob("worker*"))) < 2:
            time.sleep(0.01)
        return os.abort() if page.path == "p070.html" else "x"

    spec = Spec({"t": once_two_are_at_work})
    report = pipeline.run(archive, out, spec, workers=2)
    rows, problems = outcome(out)
    assert (report.extracted, report.failed) == (119, 1)
    assert sorted([path for path, _ in rows + problems]) == sorted(files)
    assert pipeline.run(archive, out, spec, workers=2).reused == 120


@pytest.mark.slow
def test_a_shared_stream_resumes_to_what_one_worker_gives(tmp_path, out, monkeypatch):
    whole = tar_of(pages(120) | {"empty.html": "", "z.html": "<p>cut" * 9999}, "gz")
    (archive := tmp_path / "site.tar.gz").write_bytes(whole[:-100])
    spec, commit = {"fields": {"t": "h1"}}, Writer.commit

    def commit_and_stop(*arguments):
        commit(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "commit", commit_and_stop)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                pipeline.run(archive, out, spec, workers=2)
    report = pipeline.run(archive, out, spec, workers=2)
    pipeline.run(archive, tmp_path / "alone", spec, workers=1)
    assert 0 < report.reused < 60
    assert (report.extracted, report.skipped, report.failed) == (120, 1, 1)
    assert outcome(out) == outcome(tmp_path / "alone")
