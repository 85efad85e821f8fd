import dask.dataframe as dd
import duckdb
import pandas as pd
import polars as pl
import psutil
import pyarrow.parquet as pq
import pytest

import pipeline
from support import SHOP_SPEC, write_files, write_shop

KEYS = [
    "01",
    "1",
    "a/b",
    None,
    "",
    "..",
    "Books",
    "books",
    "ü" * 300,
    "__null__",
    "NULL",
    "x.parquet",
]
KEYS += ["__HIVE_DEFAULT_PARTITION__"]
COLUMNS = ["key", "big", "flag", "tags", "never"]
SPEC = {
    "partition_by": ["key"],
    "fields": {
        "key": {"css": "h1", "raw": True},
        "big": {"css": "b", "type": "int"},
        "flag": {"css": "i", "type": "bool"},
        "tags": {"css": "u", "many": True},
        "never": {"css": "s", "type": "float"},
    },
}


def records(frame):
    def plain(value):
        if hasattr(value, "tolist") or isinstance(value, list):
            return value if isinstance(value, list) else value.tolist()
        return None if pd.isna(value) else value

    return [{name: plain(value) for name, value in row.items()} for row in frame.to_dict("records")]


READERS = {
    "pandas": lambda path: records(pd.read_parquet(path)),
    "dask": lambda path: records(dd.read_parquet(path).compute()),
    "pyarrow": lambda path: pq.read_table(path).to_pylist(),
    "duckdb": lambda path: duckdb.read_parquet(f"{path}/**/*.parquet").to_arrow_table().to_pylist(),
    "polars": lambda path: pl.read_parquet(path).to_dicts(),
}


@pytest.fixture(scope="module", params=[KEYS, ["01", "1", None]], ids=["odd keys", "numeric keys"])
def written(request, tmp_path_factory):
    folder, pages, expected = tmp_path_factory.mktemp("readers"), {}, []
    for number, key in enumerate(request.param):
        values = f"<b>{2**53 + number}</b><i>yes</i><u>x</u><u>y</u>" if number % 2 else "<p>"
        pages[f"{number:02}.html"] = ("" if key is None else f"<h1>{key}</h1>") + values
        row = [2**53 + number, True, ["x", "y"]] if number % 2 else [None, None, []]
        expected.append([key, *row, None])
    pipeline.run(write_files(folder / "m", pages), folder / "out", SPEC)
    return folder / "out", expected


def values(rows):
    return [[row[name] for name in COLUMNS] for row in sorted(rows, key=lambda row: row["_path"])]


@pytest.mark.parametrize("reader", READERS)
def test_every_reader_gets_the_same_values(written, reader):
    out, expected = written
    assert values(READERS[reader](str(out / "data"))) == expected
    if reader != "polars":
        assert values(READERS[reader](str(out))) == expected


def test_the_datasets_own_frames_have_the_same_values_and_types(written):
    out, expected = written
    dataset = pipeline.open_dataset(out)
    frame, lazy = dataset.to_pandas(), dataset.to_dask()
    assert values(records(frame)) == values(records(lazy.compute())) == expected
    integers = dict.fromkeys(["big", "_row"], "int64[pyarrow]")
    assert frame.dtypes.to_dict() | integers == lazy.dtypes.to_dict()
    assert lazy.dtypes.to_dict() == lazy.compute().dtypes.to_dict()
    assert frame["big"].dtype == "Int64"
    assert lazy[["big"]].compute()["big"].max() == frame["big"].max()


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("partition_by", [[], ["group"]])
def test_a_dataset_without_rows_can_be_read(shop, out, reader, partition_by):
    pipeline.run(shop, out, SHOP_SPEC | {"require": "h9", "partition_by": partition_by}, workers=1)
    assert READERS[reader](str(out / "data")) == []
    assert list(pipeline.open_dataset(out).to_pandas())[:3] == ["title", "n", "group"]


def test_keys_that_differ_in_case_get_folders_that_differ_in_more(tmp_path, out):
    keys = ["Books", "books", "BOOKS", "bOoks"]
    spec = {"partition_by": ["key"], "fields": {"key": "h1"}}
    for some in (keys[:1], keys):
        pages = {f"{n}.html": f"<h1>{key}</h1>" for n, key in enumerate(some)}
        pipeline.run(write_files(tmp_path / "m", pages), out, spec, workers=1)
    folders = [path.name for path in (out / "data").iterdir()]
    assert len(set(map(str.lower, folders))) == 4
    assert {"key_part=Books", "key_part=%62ooks"} < set(folders)
    for reader in READERS.keys() - {"duckdb"}:
        rows = READERS[reader](str(out / "data"))
        assert sorted((row["key"], row["key_part"]) for row in rows) == sorted((k, k) for k in keys)
    found = duckdb.sql(f"SELECT key FROM '{out}/data/**/*.parquet' WHERE key_part = 'books'")
    assert found.fetchall() == [("books",)]


def test_a_partition_column_with_too_many_values_is_refused(tmp_path, out):
    with pytest.raises(pipeline.UsageError, match=r"partition_by \[title\] has over 2,000 values"):
        pipeline.run(write_shop(tmp_path / "m", 2001), out, SHOP_SPEC | {"partition_by": ["title"]})
    assert len(list((out / "data").iterdir())) <= 2000


def test_small_batches_end_as_one_part_a_partition(tmp_path, out):
    spec = SHOP_SPEC | {"partition_by": ["group"]}
    pipeline.run(write_shop(tmp_path / "m", 3000), out, spec)
    files = [path for path in (out / "data").rglob("*") if path.is_file()]
    assert sorted(path.parent.name for path in files) == [f"group_part=g{n}" for n in range(3)]


def test_dask_reduces_prices_and_dates(tmp_path, out):
    pages = {f"{n}.html": f"<b>${n}.25</b><i>2024-01-0{n}</i>" for n in (1, 2)}
    spec = {"fields": {"price": {"css": "b", "type": "price"}, "day": {"css": "i", "type": "date"}}}
    pipeline.run(write_files(tmp_path / "m", pages), out, spec)
    frame = pipeline.open_dataset(out).to_dask()
    assert (frame["price"].sum().compute(), frame["day"].max().compute().day) == (3.5, 2)


@pytest.mark.skipif(psutil.virtual_memory().available < 12e9, reason="needs 12 GB of free memory")
def test_a_column_of_over_2_gb_comes_back_sorted(tmp_path, out):
    body = pipeline.Field(function=lambda page: "x" * 2**20, raw=True)
    spec = pipeline.Spec({"title": "h1", "body": body})
    pipeline.run(write_shop(tmp_path / "m", 2100), out, spec)
    frame = pipeline.open_dataset(out).to_pandas()
    assert len(frame) == 2100 and frame["_path"].is_monotonic_increasing
    assert frame["body"].iloc[-1] == "x" * 2**20


def test_hidden_and_system_files_leave_an_output_folder_empty(shop, out):
    write_files(out, {".gitkeep": "", "desktop.ini": "", ".ipynb_checkpoints/x": ""})
    assert pipeline.run(shop, out, SHOP_SPEC).rows == 24
    assert (out / ".gitkeep").exists()
