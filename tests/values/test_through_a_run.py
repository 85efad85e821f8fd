"""Every type survives the whole way: a run, its partitions, and each way of reading rows."""

from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pytest

import pipeline
from support import cli, stored_rows, write_files

TYPES = {
    "int": ("9.007.199.254.740.993", 2**53 + 1),
    "float": ("1.250,5", 1250.5),
    "decimal": ("0,000000000001", Decimal("1e-12")),
    "price": ("1.299,00 €", Decimal("1299")),
    "currency": ("1.299,00 €", "EUR"),
    "date": ("4. März 2021", date(2021, 3, 4)),
    "datetime": ("4.3.2021, 16:30 MEZ", datetime(2021, 3, 4, 15, 30, tzinfo=UTC)),
    "url": ("https://shop.example/a b", "https://shop.example/a%20b"),
    "html": ("x", '<p id="html">x</p>'),
    "json": ('{"a": 1}', '{"a":1}'),
}
FIELDS = {kind: {"css": f"#{kind}", "type": kind} for kind in TYPES}
SPEC = {
    "fields": FIELDS
    | {f"{kind}s": field | {"many": True} for kind, field in FIELDS.items()}
    | {"wall": {"css": "#datetime", "type": "datetime", "format": "%d.%m.%Y, %H:%M MEZ"}},
}
FULL = (
    {kind: value for kind, (_, value) in TYPES.items()}
    | {f"{kind}s": [value] for kind, (_, value) in TYPES.items()}
    | {"wall": datetime(2021, 3, 4, 16, 30)}
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    page = "".join(f"<p id={kind}>{text}</p>" for kind, (text, _) in TYPES.items())
    pages = {"a.html": f"<html lang=de><meta charset=utf-8>{page}", "b.html": "<p id=price>Call us"}
    return write_files(tmp_path_factory.mktemp("site"), pages)


def assert_frame(frame):
    full, empty = frame.sort_values("_path").to_dict("records")
    assert {name: full[name] for name in FULL} == FULL
    assert all(pd.isna(empty[kind]) for kind in TYPES)


@pytest.mark.parametrize("partition_by", [[], ["price", "date", "datetime", "decimal", "url"]])
def test_a_run(site, tmp_path, partition_by):
    pipeline.run(site, tmp_path, SPEC | {"partition_by": partition_by}, workers=1, progress=False)
    assert stored_rows(tmp_path)[0].items() >= FULL.items()
    dataset = pipeline.open_dataset(tmp_path)
    assert_frame(dataset.to_pandas())
    lazy = dataset.to_dask()
    assert_frame(computed := lazy.compute())
    assert computed.dtypes.equals(lazy.dtypes)
    assert "Call us" in cli("problems", tmp_path).stdout
    data = tmp_path / "data"
    assert pl.read_parquet(data)["price"].max() == 1299
    assert pd.read_parquet(data)["price"].dropna().tolist() == [1299]
    assert duckdb.sql(f"select max(price) from '{data}/**/*.parquet'").fetchall() == [(1299,)]


def test_a_preview_and_a_lazy_frame(site):
    preview = pipeline.preview(site, SPEC)
    assert_frame(preview.to_pandas())
    assert "2021-03-04" in repr(preview)
    assert_frame(pipeline.extract(site, SPEC).compute(scheduler="sync"))
