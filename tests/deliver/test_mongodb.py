"""Loads into a real MongoDB."""

import random
from datetime import datetime
from decimal import Decimal

import pytest
from bson import Decimal128, Int64
from pymongo import MongoClient

from made_datasets import SAMPLES, every_type, json_table, write_dataset
from pipeline import RunError, UsageError, load_table
from support import cli, cli_json, free_port


@pytest.fixture
def url(mongodb_url):
    return mongodb_url


@pytest.fixture
def items(url):
    with MongoClient(url) as client:
        yield client.get_default_database()["items"]


def stored(items, *names):
    documents = sorted(items.find(), key=lambda document: document.get("_row", -1))
    return [tuple(map(one.get, names)) for one in documents] if names else documents


def counts(report):
    return report.inserted, report.updated, report.unchanged


def test_a_load_is_an_upsert_by_a_unique_key(out, url, items):
    write_dataset(out, {"sku": ["a", "a"], "size": [1, 2], "v": ["x", "y"]}, ["sku", "size"])
    assert cli_json("load", out, url, "--table", "items")["inserted"] == 2
    (index,) = (index for index in items.list_indexes() if index.get("unique"))
    assert list(index["key"]) == ["sku", "size"]
    items.update_one({"size": 2}, {"$set": {"note": "kept"}})
    before = stored(items)
    assert counts(load_table(out, url, table="items")) == (0, 0, 2)
    assert stored(items) == before

    write_dataset(
        out, {"sku": ["a"] * 3, "size": [1, 2, 3], "v": ["x", None, "z"]}, ["sku", "size"]
    )
    assert counts(load_table(out, url, table="items")) == (1, 1, 1)
    assert stored(items, "v", "note") == [("x", None), (None, "kept"), ("z", None)]
    write_dataset(out, {"sku": ["a"], "size": [3], "v": ["z"]}, ["sku", "size"])
    assert load_table(out, url, table="items").left_over == 2


def test_every_type_carries_over(out, url, items):
    report = load_table(write_dataset(out, every_type()), url, table="items")
    expected = {name: value for name, (_, value) in SAMPLES.items()} | {
        "price": Decimal128("1299.5"),
        "date": datetime(2021, 3, 4),
        "instant": datetime(2021, 3, 4, 23, 0, 10),
        "json": {"a": [1, "b"]},
    }
    expected |= {f"{name}s": [value, None, value] for name, value in expected.items()}
    full, empty = stored(items)
    assert {name: full[name] for name in expected} == expected
    assert {empty[name] for name in expected} == {None}
    assert type(full["_row"]) is Int64
    assert report.cleaned == 0
    assert counts(load_table(out, url, table="items")) == (0, 0, 2)


def test_what_bson_cannot_hold_is_counted(out, url, items):
    awkward = ['{"a": {"$gt": ""}}', r'{"\u0000": 1}', f"[{2**63}]", "[" * 200 + "]" * 200]
    rows = json_table(*awkward)
    rows = rows.append_column("at", [[datetime(1969, 1, 1, 0, 0, 0, 1999), None, None, None]])
    rows = rows.append_column("n", [[Decimal("1" * 36), Decimal(0), None, None]])
    assert load_table(write_dataset(out, rows), url, table="items").cleaned == 6
    assert [data for (data,) in stored(items, "data")] == awkward
    rounded = Decimal128(Decimal("1" * 34 + "E2"))
    assert stored(items, "at", "n")[0] == (datetime(1969, 1, 1, 0, 0, 0, 1000), rounded)


def test_of_one_key_the_last_row_wins_and_null_keys_are_reported(out, url, items):
    rows = [("a", "B.html", 70), ("a", "a.html", 9), ("a", "a.html", 10), (None, "a.html", 0)]
    for seed in range(3):
        random.Random(seed).shuffle(rows)
        columns = {name: [row[n] for row in rows] for n, name in enumerate(["k", "_path", "_row"])}
        report = load_table(write_dataset(out, columns, ["k"], part_rows=2), url, table="items")
        assert (report.duplicates, report.null_keys, report.updated) == (2, 1, 0)
        assert report.exit_status == 3
        assert stored(items, "k", "_path", "_row") == [("a", "a.html", 10)]


def test_names_and_text_are_never_operators_or_paths(out, url, items):
    rows = {"$where": ["$a"], "net.kg": ["a\0b"], "_id": ["x"]}
    report = load_table(write_dataset(out, rows, ["$where", "net.kg"]), url, table="items")
    assert stored(items, "_where", "net_kg", "_id_") == [("$a", "a\0b", "x")]
    assert 'It is "net_kg"' in str(report)


@pytest.mark.parametrize(
    ("is_indexed", "complaint"), [(False, "no unique index"), (True, "string")]
)
def test_a_mismatched_collection_is_left_alone(out, url, items, is_indexed, complaint):
    items.insert_one({"sku": 7})
    items.create_index("sku", unique=is_indexed)
    before = stored(items), list(items.list_indexes())
    with pytest.raises(UsageError, match=complaint):
        load_table(write_dataset(out, {"sku": ["7"]}, ["sku"]), url, table="items")
    assert (stored(items), list(items.list_indexes())) == before


def test_a_rejected_write_is_an_error(out, url, items):
    items.create_index("title", unique=True)
    result = cli("load", write_dataset(out, {"title": ["a", "a"]}), url, "--table", "items")
    assert result.returncode == 1
    assert "E11000" in result.stderr
    assert "for the key {'_path': 'page.html', '_row': 1}" in result.stderr


@pytest.mark.parametrize("blind", ["collection", "index", "nothing"])
def test_keys_that_differ_in_case_stay_apart_whatever_the_collation(out, mongodb_url, blind):
    write_dataset(out, {"sku": ["a", "A"]}, ["sku"])
    collation = {"locale": "en", "strength": 2}
    with MongoClient(mongodb_url) as client:
        options = {"collation": collation} if blind == "collection" else {}
        items = client.get_default_database().create_collection("items", **options)
        items.create_index("sku", collation=collation if blind == "index" else None)
        assert counts(load_table(out, mongodb_url, table="items")) == (2, 0, 0)
        assert counts(load_table(out, mongodb_url, table="items")) == (0, 0, 2)
        assert stored(items, "sku") == [("a",), ("A",)]


def test_a_unique_index_that_no_upsert_can_use_is_refused_with_one_that_works(out, mongodb_url):
    write_dataset(out, {"sku": ["a"]}, ["sku"])
    with MongoClient(mongodb_url) as client:
        items = client.get_default_database()["items"]
        items.insert_one({"sku": "a"})
        items.create_index("sku", unique=True, collation={"locale": "en"})
        with pytest.raises(UsageError, match=r'name: "unique_key", unique: true.*"simple"'):
            load_table(out, mongodb_url, table="items")
        items.create_index("sku", name="unique_key", unique=True, collation={"locale": "simple"})
        assert counts(load_table(out, mongodb_url, table="items")) == (0, 1, 0)


def test_a_row_past_the_size_limit_is_refused_before_any_write(out, url, items):
    with pytest.raises(UsageError, match=r"page\.html at 1 is over"):
        load_table(write_dataset(out, {"a": ["", "x" * (16 << 20)]}), url, table="items")
    assert stored(items) == []


def test_a_broken_off_load_is_completed_by_the_next(out, url, items):
    write_dataset(out, {"body": ["x" * 500_000] * 12})
    hang_up = {"failCommands": ["update"], "closeConnection": True, "appName": "doomed"}
    admin = items.database.client.admin
    admin.command("configureFailPoint", "failCommand", mode={"skip": 1}, data=hang_up)
    with pytest.raises(RunError, match="run it again"):
        load_table(out, f"{url}?appName=doomed", table="items")
    written = items.count_documents({})
    assert 0 < written < 12
    assert counts(load_table(out, url, table="items")) == (12 - written, 0, written)


@pytest.mark.parametrize(
    ("ending", "table", "error", "complaint"),
    [
        ("/shop?serverSelectionTimeoutMS=50", "items", RunError, "did not finish: 127.0.0.1"),
        ("", "items", UsageError, "names no database"),
        ("/shop?w=0", "items", UsageError, "w=0"),
        ("/shop?tlsCAFile=absent.pem", "items", UsageError, "TLS file"),
        ("/shop?minPoolSize=5&maxPoolSize=1", "items", UsageError, "wrong option"),
        ("/shop", "a$b", UsageError, "must not contain"),
    ],
)
def test_errors_name_the_cause_and_not_the_password(out, ending, table, error, complaint):
    url = f"mongodb://me:hunter2@127.0.0.1:{free_port()}{ending}"
    with pytest.raises(error, match=complaint) as failure:
        load_table(write_dataset(out, {"a": [1]}), url, table=table)
    assert "hunter2" not in str(failure.value)


def test_a_fraction_in_json_keeps_its_digits(out, url, items):
    load_table(
        write_dataset(out, json_table("[19.90, 0.12345678901234567890]")), url, table="items"
    )
    assert stored(items, "data") == [([19.9, Decimal128("0.12345678901234567890")],)]
