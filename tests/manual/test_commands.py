from manual import run_examples
from pipeline.demo import write_demo
from support import stored_rows


def test_the_examples_run_on_the_sample_shop(tmp_path):
    write_demo(tmp_path)
    printed = run_examples("docs/commands.md", tmp_path)
    assert '"state": "complete"' in printed
    assert {"title", "sku"} < set(stored_rows(tmp_path / "titles")[0])
    assert any(row["price"] for row in stored_rows(tmp_path / "products"))
