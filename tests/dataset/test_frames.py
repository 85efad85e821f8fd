import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import pipeline
from pipeline.dataset.frames import to_pandas
from support import write_files

SPEC = {
    "fields": {
        "group": "h1",
        "price": {"css": "b", "type": "price"},
        "prices": {"css": "b", "type": "price", "many": True},
        "weight": {"css": "b", "type": "decimal"},
        "stock": {"css": "i", "type": "int"},
        "day": {"css": "u", "type": "date"},
    }
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    pages = {
        "1.html": "<h1>a</h1><b>19.99</b><i>1</i><u>2024-01-02</u>",
        "2.html": "<h1>a</h1><b>39.98</b><i>4</i>",
        "3.html": "<h1>b</h1>",
    }
    pipeline.run(write_files(folder / "site", pages), folder / "out", SPEC, workers=1)
    return folder


FRAMES = {
    "to_pandas": lambda at, **keys: pipeline.open_dataset(at / "out").to_pandas(**keys),
    "to_dask": lambda at, **keys: pipeline.open_dataset(at / "out").to_dask(**keys).compute(),
    "preview": lambda at, **keys: pipeline.preview(at / "site", SPEC).to_pandas(**keys),
    "extract": lambda at, **keys: pipeline.extract(at / "site", SPEC, **keys).compute(),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_prices_are_floats_unless_exact(folder, frame):
    exact = Decimal("19.99")
    for keys, price in ({}, 19.99), ({"exact": True}, exact):
        row = frame(folder, **keys).set_index("_path").loc["1.html"]
        assert row[["price", "prices", "weight"]].tolist() == [price, [price], exact]


def test_a_price_becomes_the_nearest_float():
    chance = random.Random(0)
    texts = [f"{chance.randrange(10 ** chance.randint(1, 14))}.{n:02}" for n in range(100)] * 2
    table = pa.table({"price": pa.array(map(Decimal, texts), pa.decimal128(18, 4))})
    assert to_pandas(table)["price"].tolist() == list(map(float, texts))


def test_pandas_calculates_with_prices(folder):
    frame = pipeline.open_dataset(folder / "out").to_pandas()
    assert frame.describe().loc["max", ["price", "stock"]].tolist() == [39.98, 4]
    assert frame["price"].cumsum()[1] == pytest.approx(59.97)
    assert frame["price"].pct_change()[1] == 1
    bars = frame["price"].plot.hist(ax=Figure().subplots()).patches
    assert sum(bar.get_height() for bar in bars) == 2


def test_dask_calculates_with_prices_and_integers(folder):
    frame = pipeline.open_dataset(folder / "out").to_dask()
    described = frame.describe(include="number").compute()
    assert described.loc["max", ["price", "stock"]].tolist() == [39.98, 4]
    assert frame["stock"].quantile(0.5).compute() == 2.5
    assert frame["price"].cumsum().max().compute() == pytest.approx(59.97)
    means = frame.groupby("group")[["price", "stock"]].mean().compute()
    assert means.loc["a"].tolist() == pytest.approx([29.985, 2.5])
    assert frame["day"].max().compute() == date(2024, 1, 2)
    assert frame["weight"].max().compute() == Decimal("39.98")
