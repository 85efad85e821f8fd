import pytest

from manual import examples, run_examples
from support import stored_rows, write_files

PAGE = """<html lang=en><h1>Tables</h1><a class=next href=2.html>Next</a>
<ul><li class=offer><a href=oak.html><h2>Oak</h2></a><b>$20</b></li></ul>"""


@pytest.mark.slow
def test_the_examples_run(tmp_path):
    pytest.importorskip("scrapy")
    write_files(tmp_path / "mirror", {"tables.html": PAGE})
    printed = run_examples("docs/scrapy.md", tmp_path)
    assert all(shown.text in printed for shown in examples("docs/scrapy.md", "text"))
    for out in ("with-parsel", "with-scrapy"):
        assert [(row["name"], row["price"]) for row in stored_rows(tmp_path / out)] == [("Oak", 20)]
