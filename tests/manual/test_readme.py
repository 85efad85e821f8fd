from manual import examples, run_examples
from pipeline.demo import write_demo
from support import cli, stored_rows


def test_the_examples_run_on_the_sample_shop(tmp_path):
    write_demo(tmp_path)
    (tmp_path / "shop.yaml").unlink()  # The page gives its own.
    assert "240 extracted" in run_examples("README.md", tmp_path)
    rows = stored_rows(tmp_path / "out")
    assert all(row["price"] and row["tags"] for row in rows)
    assert any(row["weight_kg"] for row in rows)


def test_the_first_screen_shows_rows_of_the_demo(tmp_path):
    printed = [line.split() for line in cli("demo", cwd=tmp_path).stdout.splitlines()]
    for line in examples("README.md", "text")[1].text.splitlines():
        assert any(set(line.split()) <= set(words) for words in printed), line
