from manual import examples, run_examples
from pipeline.demo import write_demo
from support import stored_rows


def test_the_examples_run_on_the_sample_shop(tmp_path):
    write_demo(tmp_path)
    exact = {'{"gross": field}), 3))': '{"gross": field}), 500).rows)'}
    printed = run_examples("docs/python.md", tmp_path, replace=exact)
    rows = stored_rows(tmp_path / "out")
    assert examples("docs/python.md", "text")[0].text in printed
    assert f"'gross': {round(float(rows[0]['price']) * 1.25, 2)}," in printed
    oak = [row["price"] for row in rows if row["category"] == "Tables" and "oak" in row["tags"]]
    assert f"{float(sum(oak) / len(oak)):.2f}"[:-1] in printed.rpartition("Tables")[2]
