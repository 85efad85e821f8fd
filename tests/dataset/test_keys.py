import pyarrow as pa
import pytest

from pipeline.dataset.keys import in_capture_order


@pytest.mark.parametrize("name", ["a.html#{}", "a.html.{}", "crawl-{}/a.html", "c{}.warc/a.html"])
def test_the_twelfth_capture_is_the_last(name):
    ranks = in_capture_order(pa.array([name.format(n) for n in range(1, 13)])).to_pylist()
    assert ranks == sorted(ranks)
