import openpyxl

from made_datasets import write_dataset
from manual import run_examples


def test_the_examples_write_each_format(tmp_path):
    write_dataset(tmp_path / "out", {"price": [5], "title": ["Oak"]})
    assert run_examples("docs/export.md", tmp_path).endswith("1 []\n")
    assert (tmp_path / "products.csv").read_bytes().endswith(b'5,"Oak","page.html",0\r\n')
    assert (tmp_path / "products.jsonl").read_bytes().startswith(b'{"price":5,"title":"Oak",')
    sheet = openpyxl.load_workbook(tmp_path / "products.xlsx").active
    assert list(sheet.values) == [("title", "price"), ("Oak", 5)]
