"""Nested fields in files and databases, whole and as child tables."""

import csv
import json
from decimal import Decimal

import pytest

import pipeline
from databases import query
from support import cli_json, write_files

OFFER = {
    "sku": "b",
    "price": {"css": "i", "type": "price"},
    "sellers": {"rows": "u", "fields": {"name": ":scope"}},
}
FIELDS = {"sku": "h1", "price": "h2", "offers": {"rows": "li", "fields": OFFER}}
SHIRT = '<li><b>S "x"</b><i>$10.10</i><u>Ann</u><u>Bo</u><li><b>M</b><u>Cy</u>'


def run(folder, pages, **keys):
    files = {name: f"<html lang=en><h2>from $10</h2>{markup}" for name, markup in pages.items()}
    spec = {"fields": FIELDS, **keys}
    site = write_files(folder / "site", files)
    pipeline.run(site, folder / "out", spec, workers=1, progress=False)
    return folder / "out"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    pages = {"a.html": f"<h1>A</h1>{SHIRT}", "b.html": "<h1>B</h1>"}
    return run(tmp_path_factory.mktemp("shop"), pages, key="sku")


def lines(file):
    return [json.loads(line, parse_float=Decimal) for line in file.read_text("utf-8").splitlines()]


def test_records_are_exported_as_json(shop, tmp_path):
    offers = [
        {"sku": 'S "x"', "price": Decimal("10.1"), "sellers": [{"name": "Ann"}, {"name": "Bo"}]},
        {"sku": "M", "price": None, "sellers": [{"name": "Cy"}]},
    ]
    pipeline.export(shop, tmp_path / "a.jsonl")
    assert [row["offers"] for row in lines(tmp_path / "a.jsonl")] == [offers, []]
    pipeline.export(shop, tmp_path / "a.csv")
    with open(tmp_path / "a.csv", encoding="utf-8-sig", newline="") as file:
        assert json.loads(next(csv.DictReader(file))["offers"], parse_float=Decimal) == offers


def test_an_unnested_export_has_a_row_for_each_record(shop, tmp_path):
    assert cli_json("export", shop, tmp_path / "a.jsonl", "--unnest", "offers")["rows"] == 2
    names = ("sku", "parent_price", "_offers_row", "offers_sku", "price")
    assert [tuple(map(row.get, names)) for row in lines(tmp_path / "a.jsonl")] == [
        ("A", "from $10", 0, 'S "x"', Decimal("10.1")),
        ("A", "from $10", 1, "M", None),
    ]
    columns = ["_offers_row", "_offers_sellers_row", "name"]
    pipeline.export(shop, tmp_path / "b.jsonl", unnest="offers.sellers", columns=columns)
    found = [tuple(row.values()) for row in lines(tmp_path / "b.jsonl")]
    assert found == [(0, 0, "Ann"), (0, 1, "Bo"), (1, 0, "Cy")]
    with pytest.raises(
        pipeline.UsageError, match=r'no nested field "offer"\. Did you mean "offers"'
    ):
        pipeline.export(shop, tmp_path / "c.csv", unnest="offer")


def test_records_reach_postgres_as_jsonb(shop, postgres_url):
    pipeline.load_table(shop, postgres_url, table="t")
    found = query(postgres_url, "SELECT offers #>> '{0,price}', offers = '[]' FROM t ORDER BY sku")
    assert found == [("10.1", False), (None, True)]
    assert pipeline.load_table(shop, postgres_url, table="t").unchanged == 2


def test_records_reach_mongodb_as_typed_documents(shop, mongodb_url):
    pymongo = pytest.importorskip("pymongo")
    with pymongo.MongoClient(mongodb_url) as client:
        pipeline.load_table(shop, mongodb_url, table="t")
        found = {each["sku"]: each["offers"] for each in client.get_default_database().t.find()}
    assert (found["A"][0]["price"].to_decimal(), found["B"]) == (Decimal("10.1"), [])
    assert found["A"][1] == {"sku": "M", "price": None, "sellers": [{"name": "Cy"}]}


@pytest.fixture(params=["postgres_url", "mongodb_url"])
def database(request):
    """A URL, and the function that lists the offers in its table."""
    url = request.getfixturevalue(request.param)

    def offers():
        if request.param == "postgres_url":
            return sorted(query(url, "SELECT _path, _offers_row, price FROM t"))
        with pytest.importorskip("pymongo").MongoClient(url) as client:
            found = client.get_default_database().t.find()
            return sorted((o["_path"], o["_offers_row"], o["price"].to_decimal()) for o in found)

    return url, offers


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"key": "sku"}, {}])
def test_a_parents_records_replace_its_former_ones(tmp_path, database, keys):
    url, offers = database

    def load(**pages):
        markup = {
            f"{name}.html": f"<h1>{name[0]}</h1>" + "".join(f"<li><i>${n}</i>" for n in prices)
            for name, prices in pages.items()
        }
        return pipeline.load_table(run(tmp_path, markup, **keys), url, table="t", unnest="offers")

    assert load(a=[1, 2, 3], b=[4], c=[]).inserted == 4
    report = load(a=[2, 3], b=[], c=[5])
    assert (report.rows, report.inserted, report.updated, report.removed) == (3, 1, 2, 2)
    assert offers() == [("a.html", 0, 2), ("a.html", 1, 3), ("c.html", 0, 5)]
    if keys:  # The later page of the same product has fewer offers, or none.
        report = load(a2=[7], c2=[])
        assert (report.duplicates, report.unchanged, offers()) == (3, 0, [("a2.html", 0, 7)])
