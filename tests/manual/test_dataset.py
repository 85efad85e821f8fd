from manual import run_examples
from pipeline import run
from pipeline.demo import write_demo


def test_every_reader_finds_the_sample_shops_rows(tmp_path):
    mirror, spec = write_demo(tmp_path)
    run(mirror, tmp_path / "out", spec)
    assert run_examples("docs/dataset.md", tmp_path).split() == ["240"] * 6
