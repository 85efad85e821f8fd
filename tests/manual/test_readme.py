from manual import run_examples
from pipeline.demo import write_demo
from support import stored_rows


def test_the_examples_run_on_the_sample_shop(tmp_path):
    write_demo(tmp_path)
    (tmp_path / "shop.yaml").unlink()  # The page gives its own.
    assert "240 extracted" in run_examples("README.md", tmp_path)
    rows = stored_rows(tmp_path / "out")
    assert all(row["price"] and row["tags"] for row in rows)
    assert any(row["weight_kg"] for row in rows)
