"""Which rows a load takes for the same, from real runs into each database."""

import tarfile
from io import BytesIO

import pytest
from pymongo import MongoClient

import pipeline
from databases import query
from made_datasets import write_dataset
from made_logs import numbered
from pipeline import UsageError
from support import write_files

LISTING = {"rows": "li", "fields": {"name": "b"}}


class Table:
    def __init__(self, url):
        self.url, self.is_mongodb = url, url.startswith("mongodb")

    def load(self, out, **options):
        return pipeline.load_table(out, self.url, table="t", **options)

    def names(self):
        if not self.is_mongodb:
            return sorted(name for (name,) in query(self.url, "SELECT name FROM t"))
        with MongoClient(self.url) as client:
            return sorted(one["name"] for one in client.get_default_database()["t"].find())


@pytest.fixture(params=["postgres_url", "mongodb_url"])
def table(request):
    return Table(request.getfixturevalue(request.param))


def listing(names):
    return "<ul>" + "".join(f"<li><b>{name}</b>" for name in names)


def run(site, pages, **spec):
    write_files(site, {path: listing(names) for path, names in pages.items()})
    out = site.with_name(f"{site.name}-out")
    pipeline.run(site, out, LISTING | spec, workers=1, progress=False)
    return out


def test_the_last_of_twelve_captures_is_loaded(tmp_path, out, table):
    with tarfile.open(tmp_path / "site.tar", "w") as archive:
        for number in range(1, 13):
            page = f"<i>sku</i><b>v{number}</b>".encode()
            member = tarfile.TarInfo("a.html")
            member.size = len(page)
            archive.addfile(member, BytesIO(page))
    spec = {"key": ["sku"], "fields": {"sku": "i", "name": "b"}}
    pipeline.run(tmp_path / "site.tar", out, spec, workers=1, progress=False)
    assert table.load(out).duplicates == 11
    assert table.names() == ["v12"]


def test_numbered_archives_follow_their_numbers(out, table):
    paths = ["crawl-10.warc.gz/a.html", "crawl-9.warc.gz/a.html#2", "crawl-9.warc.gz/a.html"]
    table.load(write_dataset(out, {"k": [1] * 3, "name": list("zyx"), "_path": paths}, ["k"]))
    assert table.names() == ["z"]


def test_a_page_that_shrinks_loses_its_surplus_rows(tmp_path, table):
    site = tmp_path / "it's 100%s"
    table.load(run(site, {"a.html": "ABC", "it's.html": "DE", "c.html": "F", "d.html": "GHIJK"}))
    (site / "c.html").unlink()
    out = run(site, {"a.html": "BC", "it's.html": ""})
    report = table.load(out)
    assert table.names() == list("BCFGHIJK")
    assert (report.removed, report.left_over, report.exit_status) == (3, 1, 0)
    again = table.load(out)
    assert (again.removed, again.unchanged) == (0, 7)


def test_a_refused_run_empties_no_page(tmp_path, postgres_url):
    table, site = Table(postgres_url), tmp_path / "site"
    out = run(site, {"a.html": "AB", "b.html": "C"})
    table.load(out)
    with pytest.raises(pipeline.ShrinkError):
        run(site, {"a.html": ""})
    assert (table.load(out).removed, table.names()) == (0, list("ABC"))
    dataset = pipeline.open_dataset(out)
    assert dataset.sql("FROM problems").empty
    assert list(dataset.problems(skipped=True)["path"]) == ["a.html"]


@pytest.mark.parametrize("folders", [("one", "two"), ("a.example.com", "two")])
def test_another_sites_page_is_not_overwritten(tmp_path, table, folders):
    first, second = (tmp_path / name for name in folders)
    table.load(run(first, {"index.html": "AB"}))
    out = run(second, {"index.html": "X"})
    with pytest.raises(UsageError, match=r"rows of index\.html from .*--key _path --key _row"):
        table.load(out)
    assert table.names() == ["A", "B"]
    table.load(out, key=["_path", "_row"])
    assert table.load(out).unchanged == 1
    assert table.names() == ["X"]


def test_another_sites_empty_page_deletes_nothing(tmp_path, table):
    table.load(run(tmp_path / "one", {"index.html": "AB"}))
    table.load(run(tmp_path / "two", {"index.html": "", "other.html": "X"}))
    assert table.names() == ["A", "B", "X"]


def test_a_site_is_known_by_its_urls_wherever_it_is_saved(tmp_path, table):
    table.load(run(tmp_path / "may", {"a.html": "AB", "b.html": "C"}, base_url="http://a.example"))
    table.load(run(tmp_path / "june", {"a.html": "B", "b.html": ""}, base_url="https://a.example"))
    assert table.names() == ["B"]
    with pytest.raises(UsageError, match=r"b\.example"):
        table.load(run(tmp_path / "july", {"a.html": "X"}, base_url="https://b.example"))


def test_another_datasets_log_that_starts_alike_is_not_overwritten(tmp_path, table):
    for name, start in (("one", 10), ("two", 20)):
        logs = write_files(tmp_path / name, {"a.log": numbered(0, 1) + numbered(start, start + 3)})
        pipeline.convert_logs(logs, tmp_path / f"{name}-out", workers=1, progress=False)
    table.load(tmp_path / "one-out")
    with pytest.raises(UsageError, match=r"other requests under the key of a\.log"):
        table.load(tmp_path / "two-out")
    assert table.load(tmp_path / "one-out").unchanged == 4


def test_a_table_of_the_first_release_is_mended_and_not_doubled(tmp_path, postgres_url):
    query(
        postgres_url,
        "CREATE TABLE t (name text, _path text, _url text, _row bigint, PRIMARY KEY (_path, _row));"
        "INSERT INTO t VALUES ('B', 'a.html', NULL, 0), ('C', 'a.html', NULL, 1),"
        "('C', 'a.html', NULL, 2)",
    )
    table = Table(postgres_url)
    report = table.load(run(tmp_path / "site", {"a.html": "BC", "b.html": "D"}))
    assert (report.inserted, report.unchanged, report.removed) == (1, 2, 1)
    assert table.names() == ["B", "C", "D"]


def test_a_key_that_only_resembles_another_leaves_its_row_alone(out, table):
    def load(link, name):
        columns = {"link": [f"https://a.example/{link}"], "name": [name]}
        return table.load(write_dataset(out, columns, ["link"]))

    load("chair.html", "old")
    report = load("chair.php", "new")
    assert (report.inserted, report.updated, report.left_over) == (1, 0, 1)
    assert table.names() == ["new", "old"]


def test_a_write_that_a_trigger_undoes_is_reported(out, postgres_url):
    table = Table(postgres_url)
    table.load(write_dataset(out, {"name": ["old"]}))
    query(
        postgres_url,
        "CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN OLD; END$$;"
        "CREATE TRIGGER veto BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION veto()",
    )
    (alert,) = table.load(write_dataset(out, {"name": ["new"]})).alerts()
    assert "differ from the dataset after their write: 1" in alert
