from manual import run_examples
from pipeline import run
from pipeline.demo import write_demo


def test_the_examples_of_history_and_sql_run_on_the_sample_shop(tmp_path):
    mirror, spec = write_demo(tmp_path)
    run(mirror, tmp_path / "out", spec)
    printed = run_examples("docs/history.md", tmp_path, replace={"2026-03-01": "2020-03-01"})
    assert printed.count("240 added, 0 removed, 0 changed") == 2
    assert printed.count('{"change":"added","sku":') == 240
    assert run_examples("docs/sql.md", tmp_path).endswith("240\n[(240,)]\n")
