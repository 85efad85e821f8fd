import gzip
import json
import os
import random
import shutil
import subprocess
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from unittest.mock import patch

import pytest

import pipeline
from buckets import bucket, s3_endpoint  # noqa: F401
from pipeline.dataset.history.keeping import record_run
from pipeline.dataset.writer import Writer
from support import cli, stored_rows, write_files

FIELDS = {
    "sku": {"css": "h1", "required": True},
    "price": {"css": ".price", "type": "price"},
    "tags": {"css": "i", "many": True},
}


def page(sku, price, rest=""):
    return f"<!doctype html><h1>{sku}</h1><p class=price>{price}</p><u>x{sku}</u>{rest}"


class Shop:
    def __init__(self, folder):
        self.mirror, self.out = folder / "mirror", folder / "it's [out]"
        self.save({f"{sku}.html": page(sku, 10) for sku in "abcde"})

    def save(self, pages):
        write_files(self.mirror, {path: text for path, text in pages.items() if text is not None})
        for path in (path for path, text in pages.items() if text is None):
            (self.mirror / path).unlink()

    def run(self, pages=(), overwrite=False, accepts=False, **keys):
        """The guard against loss is passed, but rows count as unseen unless it `accepts`."""
        self.save(dict(pages))
        spec = {"key": ["sku"], "history": True, "fields": FIELDS} | keys
        options = {"workers": 1, "progress": False, "allow_shrink": True, "overwrite": overwrite}
        with patch("pipeline.job.engine.record_run", lambda w, t, _: record_run(w, t, accepts)):
            report = pipeline.run(self.mirror, self.out, spec, **options)
        self.dataset = pipeline.open_dataset(self.out)
        return report

    def changes(self, *arguments, **options):
        return self.dataset.changes(*arguments, **options).values.tolist()

    def versions(self, columns="sku, price", where="true"):
        query = f"SELECT {columns}, _to IS NULL FROM history WHERE {where} ORDER BY sku, _from"
        batches = self.dataset.sql_batches(query)
        return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]

    def files(self):
        return sorted(path.name for path in (self.out / "_state" / "history").iterdir())


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


def test_a_rerun_says_what_changed_and_keeps_the_old_version(shop):
    assert shop.run().summary() == "5 added, 0 removed, 0 changed"
    report = shop.run({"a.html": page("a", 12.5), "b.html": None, "f.html": page("f", 1, "<i>x")})
    assert "1 added, 1 removed, 1 changed (price 1)" in str(report)
    assert list(map(json.loads, cli("changes", shop.out, "--json").stdout.splitlines())) == [
        {"change": "changed", "sku": "a", "old": {"price": 10}, "new": {"price": 12.5}},
        {"change": "removed", "sku": "b", "old": {"price": 10, "tags": []}, "new": None},
        {"change": "added", "sku": "f", "old": None, "new": {"price": 1, "tags": ["x"]}},
    ]
    table = cli("changes", shop.out).stdout.splitlines()
    assert table[1].split() == ["changed", "a", "price", "10.00", "12.50"]
    assert table[-1] == report.summary()
    history = shop.dataset.history()
    assert history["price"].tolist() == [10, 12.5, 10, 10, 10, 10, 1]
    assert history["_to"][0] == history["_from"][1] == history["_to"][2]
    assert [row["sku"] for row in stored_rows(shop.out)] == list("acdef")
    assert all("data" in path.parts for path in shop.out.rglob("*.parquet"))

    files = shop.files()
    assert shop.run().summary() == "0 added, 0 removed, 0 changed"
    assert (shop.changes(), shop.files()) == ([], files)
    assert len(shop.changes(date.today() - timedelta(1))) == 8
    assert shop.changes(str(date.today() + timedelta(2))) == []
    with pytest.raises(pipeline.UsageError, match="is not a date"):
        shop.changes("last week")


def test_a_page_that_is_saved_again_moves_or_fails_makes_no_version(shop):
    fields = FIELDS | {"file": "_path"}
    shop.run(fields=fields)
    before = shop.dataset.history()
    moved = {"a.html": None, "new/a.html": page("a", 10), "b.html": page("b", "10.00")}
    shop.run(moved, fields=fields)
    shop.run({"e.html": None, "new/e.html": page("e", 10)}, fields=fields)
    report = shop.run({"new/a.html": "<p>Try later", "c.html": ""}, fields=fields)
    assert (report.changes.removed, report.changes.unseen) == (0, 2)
    assert shop.run(fields=fields).changes.unseen == 2
    assert shop.dataset.history().equals(before)
    report = shop.run({"new/a.html": page("a", 11), "c.html": None}, fields=fields)
    assert report.summary() == "0 added, 1 removed, 1 changed (price 1)"


def warc(pages):
    records = []
    for name, (status, body) in pages.items():
        http = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\n\r\n{body}"
        head = (
            f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: http://s.example/{name}.html\r\n"
            f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(http)}"
        )
        records.append(gzip.compress(f"{head}\r\n\r\n{http}\r\n\r\n".encode()))
    return b"".join(records)


def test_an_error_page_or_a_damaged_archive_removes_no_product(shop):
    shutil.rmtree(shop.mirror)
    pages = {sku: (200, page(sku, 10)) for sku in "abcde"}
    shop.run({"1.warc.gz": warc(pages)})
    pages |= {"a": (503, "Busy"), "b": (404, "Gone")}
    changes = shop.run({"1.warc.gz": None, "2.warc.gz": warc(pages)}).changes
    assert (changes.removed, changes.unseen, shop.changes()[0][1]) == (1, 1, "b")
    changes = shop.run({"2.warc.gz": None, "3.warc.gz": warc(pages)[:-60]}).changes
    assert (changes.removed, changes.unseen) == (0, 2)


def crawl(shop, pages, **keys):
    """Run on a new WARC, which replaces the last one and has another name."""
    (last,) = shop.mirror.glob("*.gz") if shop.out.exists() else [shutil.rmtree(shop.mirror)]
    files = {last.name: None, f"1{last.name}": warc(pages)} if last else {"1.warc.gz": warc(pages)}
    return shop.run(files, require="h1", **keys)


PRODUCTS = {f"p/{sku}": (200, page(sku, 10)) for sku in "abc"}
LISTING, BUSY = (200, "<a href=p/a.html>a</a>"), (503, "Busy")


@pytest.mark.parametrize("keys", [{}, {"include": ["**/p/*"]}])
def test_a_failed_listing_removes_none_of_the_products_behind_it(shop, keys):
    crawl(shop, {"index": LISTING, "list": LISTING} | PRODUCTS, **keys)
    changes = crawl(shop, {"index": LISTING, "list": BUSY, "p/c": (410, "")}, **keys).changes
    assert (changes.removed, changes.unseen, shop.changes()[0][1]) == (1, 2, "c")
    for pages in {"index": LISTING, "list": BUSY}, {"index": (429, "")}:
        assert crawl(shop, pages, **keys).changes == pipeline.report.Changes(unseen=2)
    report = crawl(shop, {"index": LISTING, "list": LISTING, "p/a": PRODUCTS["p/a"]}, **keys)
    assert report.summary() == "0 added, 1 removed, 0 changed"
    assert shop.versions("sku") == [("a", True), ("b", False), ("c", False)]


@pytest.mark.skipif(not shutil.which("wget"), reason="wget is not installed")
def test_a_listing_that_drops_wgets_connection_removes_no_product(shop):
    pages = {"/": "<a href=list>all</a>", "/list": "<a href=a>a</a>", "/a": page("a", 10)}

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            if body := pages.get(self.path):
                self.wfile.write(
                    f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{body}".encode()
                )

    shop.mirror = shop.mirror.with_name("shop.warc.gz")
    wget = ["wget", "-qr", "-t1", "--no-proxy", "-e", "robots=off", "--warc-file=shop"]
    with HTTPServer(("127.0.0.1", 0), Site) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for listing in pages["/list"], None:
            pages["/list"] = listing
            url = f"http://127.0.0.1:{server.server_port}/"
            subprocess.run([*wget, url], cwd=shop.mirror.parent, check=False)
            report = shop.run(require="h1")
            assert report.skip_reasons.get("no answer") == (None if listing else 1)
        server.shutdown()
    assert (report.changes.removed, report.changes.unseen) == (0, 1)


def test_an_error_that_hid_nothing_holds_back_no_removal(shop):
    always = {"cart": (404, ""), "p/a": PRODUCTS["p/a"]}
    crawl(shop, always | PRODUCTS)
    retried = {"list": BUSY, "list.html#": LISTING}
    assert crawl(shop, always | retried).summary() == "0 added, 2 removed, 0 changed"


def test_where_every_page_is_a_row_any_of_them_may_lead_to_others(shop):
    shutil.rmtree(shop.mirror)
    for pages in {"list": (200, "<h1>All")} | PRODUCTS, {"list": BUSY}:
        changes = shop.run({"shop.warc.gz": warc(pages)}, fields={"sku": "h1"}).changes
    assert (changes.removed, changes.unseen) == (0, 4)


def test_a_failure_in_the_older_dataset_adds_no_product(shop, tmp_path):
    crawl(shop, {"list": BUSY, "p/a": PRODUCTS["p/a"], "p/b": (404, "")})
    old = pipeline.open_dataset(shutil.copytree(shop.out, tmp_path / "old"))
    crawl(shop, {"list": LISTING} | PRODUCTS)
    assert [change[:2] for change in shop.changes(old)] == [["added", "b"]]
    assert old.changes(shop.dataset).values[:, :2].tolist() == [["removed", "b"]]
    assert [change[1] for change in shop.changes(old, all=True)] == ["b", "c"]


def test_deleted_rows_are_told_once_with_the_crawls_errors(tmp_path):
    spec = write_files(tmp_path, {"spec.yaml": "fields: {sku: h1}"}) / "spec.yaml"
    for pages in PRODUCTS, PRODUCTS | {"p/a": BUSY}:
        write_files(tmp_path, {"shop.warc.gz": warc(pages)})
        done = cli("run", tmp_path / "shop.warc.gz", tmp_path / "out", "--spec", spec)
    (line,) = [line for line in (done.stdout + done.stderr).splitlines() if "Rows deleted" in line]
    assert "met errors (1)" in line
    assert "restore" not in line


def test_the_table_shows_which_part_of_a_nested_field_changed(shop):
    fields = FIELDS | {"offers": {"rows": "li", "fields": {"size": "s", "cost": "b"}}}
    offers = [f"<li><s>size {n}</s><b>{n}</b>" for n in range(20)]
    shop.run({"a.html": page("a", 10, "".join(offers))}, fields=fields)
    offers[15] = "<li><s>size 15</s><b>99</b>"
    shop.run({"a.html": page("a", 10, "".join(offers[1:]))}, fields=fields)
    assert [line.split()[2:] for line in cli("changes", shop.out).stdout.splitlines()[1:-2]] == [
        ["offers[0]", "{size:", "size", "0,", "cost:", "0}"],
        ["offers[14].cost", "15", "99"],
    ]


def test_it_can_be_turned_on_and_off_without_a_rebuild_or_a_loss(shop):
    assert shop.run(history=False, key=[]).changes is None
    with pytest.raises(pipeline.UsageError, match="has no history"):
        shop.dataset.sql("FROM history")
    report = shop.run({"a.html": page("a", 11)})
    assert (report.reused, report.summary()) == (4, "0 added, 0 removed, 1 changed (price 1)")
    shop.run({"a.html": page("a", 12)}, history=False, overwrite=True)
    assert shop.versions("price", "sku = 'a'") == [(10, False), (11, True)]
    shop.run({"a.html": page("a", 13)})
    assert [price for price, _ in shop.versions("price", "sku = 'a'")] == [10, 11, 12, 13]
    assert shop.run(overwrite=True).summary() == "0 added, 0 removed, 0 changed"
    shutil.rmtree(shop.out / "_state" / "history")
    shop.run()
    assert len(shop.versions()) == 5


def test_a_change_of_the_spec_is_told_from_one_of_the_site(shop):
    shop.run()
    fields = FIELDS | {"code": "u"}
    report = shop.run({"a.html": page("a", 11)}, fields=fields, overwrite=True)
    assert (report.changes.changed, report.changes.reread) == (1, 4)
    assert shop.changes() == [["changed", "a", {"price": 10}, {"price": 11}, "site"]]
    assert shop.versions("code", "sku = 'b'") == [(None, False), ("xb", True)]

    fields["code"] = {"css": "u", "regex": "x(.)"}
    pages = {"a.html": page("a", 12), "b.html": page("b", 10, " "), "f.html": page("f", 1)}
    shop.run(pages, fields=fields, overwrite=True)
    causes = [change[-1] for change in shop.changes(all=True)]
    assert causes == ["site", "unsure", "rules", "rules", "rules", "site"]

    fields = {"sku": FIELDS["sku"], "code": {"css": ".price", "type": "int"}}
    shop.run(fields=fields, overwrite=True)
    assert shop.changes() == []
    assert shop.versions("price, code, code_as_text", "sku = 'c'") == [
        (10, None, None, False),
        (10, None, "xc", False),
        (10, None, "c", False),
        (None, 10, "10", True),
    ]
    report = shop.run(fields=fields, key=["sku", "code"])
    assert (report.changes.reread, shop.changes()) == (6, [])
    assert len(shop.versions(where="_to IS NULL")) == 6


def test_changes_under_an_earlier_key_still_name_their_row(shop):
    shop.run()
    shop.run({"a.html": page("a", 11)})
    shop.run(fields=FIELDS | {"code": "u"}, overwrite=True)
    assert shop.changes(all=True)[0] == ["changed", "a", {"code": None}, {"code": "xa"}, "rules"]
    shop.run({"b.html": page("b", 12)}, fields=FIELDS | {"code": "u"}, key=["code"])
    shop.run({"c.html": page("c", 13)}, fields=FIELDS | {"code": "u"}, key=["code"])
    found = shop.dataset.changes("2000-01-01").query("change == 'changed'")
    assert found["sku"].tolist() == ["a", "c"]
    assert shop.changes() == [["changed", "xc", {"price": 10}, {"price": 13}, "site"]]


def test_records_inside_a_row_have_versions_too(shop):
    offers = {"rows": "li", "fields": {"cost": {"css": "b", "type": "price"}}}
    fields = FIELDS | {"offers": offers, "seen": {"selector": "_time", "type": "datetime"}}
    shop.run({"a.html": page("a", 10, "<li><b>1</b>")}, fields=fields)
    shop.run({"a.html": page("a", 10, "<li><b>2</b><li>"), "b.html": page("b", 10)}, fields=fields)
    old, new = [{"cost": 1}], [{"cost": 2}, {"cost": None}]
    assert shop.changes() == [["changed", "a", {"offers": old}, {"offers": new}, "site"]]
    assert shop.dataset.history()["offers"].tolist()[:2] == [old, new]
    offers["fields"] = {"text": "b"}
    assert shop.run(fields=fields, overwrite=True).changes.changed == 0
    texts = shop.dataset.history()["offers_as_text"].tolist()
    assert ["cost" in text for text in texts[:3]] == [True, True, False]


def test_a_field_may_have_a_name_that_the_queries_use(shop):
    names = ["old", "new", "change", "fields", "version", "path", "x", "rowid", "ranks", "a.b"]
    fields = dict.fromkeys(names, ".price") | {"sku": "h1"}
    shop.out = f"local://{shop.out.parent}/elsewhere"
    shop.run(fields={"old": "h1"}, key=[], history=False)
    shop.run(fields=fields, overwrite=True)
    shop.run({"a.html": page("a", 11), "z.html": page("b", 10)}, fields=fields)
    old, new = dict.fromkeys(names, "10"), dict.fromkeys(names, "11")
    assert shop.changes() == [["changed", "a", old, new, "site"]]
    assert len(shop.versions("version")) == 6


def test_a_stop_before_the_manifest_adds_no_version(shop, monkeypatch):
    shop.run()
    before = shop.dataset.history()

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "finish", stop)
        shop.run({"a.html": page("a", 11), "b.html": None})
    assert shop.dataset.history().equals(before)
    assert shop.run().summary() == "0 added, 1 removed, 1 changed (price 1)"
    assert (len(shop.versions()), len(shop.files())) == (6, 2)


def test_random_listings_give_the_history_of_a_plain_model(shop):
    shutil.rmtree(shop.mirror)
    chance, expected, present = random.Random(1), [], {}
    fields = {"sku": "b", "price": {"css": "u", "type": "int"}}
    for count in (6, 6, 0, 6, 6):
        pages = [
            [(chance.choice([*"abcdefgh", ""]), chance.randrange(3)) for _ in range(count)]
            for _ in range(2)
        ]
        html = ["".join(f"<li><b>{s}</b><u>{p}</u>" for s, p in rows) for rows in pages]
        files = {f"{n}.html": f"<!doctype html>{text}" for n, text in enumerate(html)}
        report = shop.run(files, rows="li", fields=fields)
        now = {sku: price for rows in pages for sku, price in rows if sku}
        expected += [(sku, price) for sku, price in now.items() if present.get(sku) != price]
        assert report.changes.removed == len(present.keys() - now.keys())
        assert report.changes.left_out == 2 * count - len(now)
        present, versions = now, shop.versions()
        assert [each[:2] for each in versions] == sorted(expected, key=lambda each: each[0])
        assert {sku: price for sku, price, is_present in versions if is_present} == now


def test_it_needs_a_key_and_the_names_of_its_columns():
    with pytest.raises(pipeline.SpecError, match="needs a key"):
        pipeline.Spec({"a": "h1"}, history=True)
    with pytest.raises(pipeline.SpecError, match="name of another column"):
        pipeline.Spec({"a": "h1", "_to": "p"}, history=True, key=["a"])


def test_when_and_where_a_record_was_found_is_no_change(shop, tmp_path):
    seen = {"selector": "_time", "type": "datetime"}
    notes = {"rows": "s", "fields": {"seen": seen}}
    inner = {"cost": "b", "seen": seen, "file": "_path", "notes": notes}
    fields = FIELDS | {"offers": {"rows": "li", "fields": inner}}
    pages = {f"{sku}.html": page(sku, 10, "<li><b>1</b><s></s>") for sku in "abc"}
    shop.run(pages, fields=fields)
    old = pipeline.open_dataset(shutil.copytree(shop.out, tmp_path / "old"))
    (shop.mirror / "a.html").rename(shop.mirror / "z.html")
    os.utime(shop.mirror / "b.html", (1e9, 1e9))
    shop.run({"c.html": page("c", 10, "<li><b>1</b><s></s><s></s>")}, fields=fields)
    assert [change[1] for change in shop.changes()] == ["c"]
    assert [change[1] for change in shop.changes(old)] == ["c"]


def test_between_two_datasets_a_failed_page_is_not_a_removed_product(shop, tmp_path):
    shop.run(history=False)
    old = pipeline.open_dataset(shutil.copytree(shop.out, tmp_path / "old"))
    # A page with such a name is no damaged archive.
    shop.run({"a.html": "<p>Busy", "b.html": None, "x.tar.html": "<p>Busy"}, history=False)
    assert [change[:2] for change in shop.changes(old)] == [["removed", "b"]]
    assert [change[1] for change in shop.changes(old, all=True)] == ["a", "b"]
    with shop.dataset.comparing(old, key=["_path", "_row"]) as comparison:
        assert "could not be read" in comparison.notes[0]


def test_a_page_that_missed_a_change_of_the_rules_is_judged_by_its_own(shop):
    fields = FIELDS | {"code": "u"}
    shop.run(fields=fields)
    shop.run({"a.html": "", "b.html": "", "c.html": ""}, fields=fields)
    fields |= {"code": {"css": "u", "regex": "x(.)"}, "name": "h1"}
    shop.run({"d.html": ""}, fields=fields, overwrite=True)
    shop.run({"a.html": page("a", 10), "d.html": page("d", 11)}, fields=fields)
    assert shop.changes() == [
        ["changed", "a", {"code": "xa"}, {"code": "a"}, "unsure"],
        ["changed", "d", {"price": 10, "code": "xd"}, {"price": 11, "code": "d"}, "site"],
    ]
    shop.run({"a.html": page("a", 10).replace("xa", "xz"), "b.html": page("b", 10)}, fields=fields)
    assert [change[-1] for change in shop.changes()] == ["site", "unsure"]
    shop.run(fields=fields, key=["name"])
    shop.run({"f.html": page("f", 1)}, fields=fields, key=["name"])
    shop.run({"c.html": page("c", 10), "g.html": page("g", 1)}, fields=fields, key=["name"])
    assert [(change[1], change[-1]) for change in shop.changes()] == [
        ("c", "unsure"),
        ("g", "site"),
    ]


def test_mending_the_spec_after_a_redesign_hides_no_new_price(shop):
    fields = {"sku": "h1", "price": {"css": ".price", "type": "price", "required": True}}
    shop.run(fields=fields)
    assert shop.run({"a.html": "<h1>a</h1><p class=cost>12"}, fields=fields).changes.unseen == 1
    fields["price"]["css"] = ".price, .cost"
    shop.run(fields=fields, overwrite=True)
    assert shop.changes() == [["changed", "a", {"price": 10}, {"price": 12}, "unsure"]]


def test_an_old_value_is_not_rounded_to_its_new_type(shop):
    shop.run({"a.html": page("a", 10.75)})
    shop.run(
        {"a.html": page("a", 11)},
        fields=FIELDS | {"price": {"css": "p", "type": "int"}},
        overwrite=True,
    )
    assert shop.versions("price", "sku < 'c'") == [(None, False), (11, True), (10, True)]


def test_a_fault_while_keeping_the_earlier_rows_does_not_lose_them(shop, monkeypatch):
    def fail(*_):
        raise pipeline.RunError("No space")

    shop.run(history=False)
    with monkeypatch.context() as patch, pytest.raises(pipeline.RunError):
        patch.setattr("pipeline.dataset.history.recording.Recording._count", fail)
        shop.run({"a.html": page("a", 11)})
    assert shop.run().summary() == "0 added, 0 removed, 1 changed (price 1)"


def test_the_rows_can_be_queried_once_the_history_is_deleted(shop):
    shop.run()
    shutil.rmtree(shop.out / "_state" / "history")
    assert len(shop.dataset.sql("FROM data")) == 5
    with pytest.raises(pipeline.UsageError, match="start a new history"):
        shop.dataset.sql("FROM history")


@pytest.mark.slow
def test_a_history_on_s3(shop, bucket):  # noqa: F811
    shop.out = f"{bucket.url}/out"
    shop.run()
    shop.run({"a.html": page("a", 11), "b.html": "", "c.html": None, "z.html": page("c", 10)})
    report = shop.run({"b.html": page("b", 12), "z.html": None}, overwrite=True)
    assert report.summary() == "0 added, 1 removed, 1 changed (price 1)"
    assert len(shop.versions()) == 7


def test_a_repeated_key_does_not_change_while_its_last_page_fails(shop):
    shop.run({"z.html": page("a", 12)})
    assert shop.run({"z.html": ""}).changes.unseen == 1
    shop.run({"z.html": page("a", 12)})
    assert shop.versions("price", "sku = 'a'") == [(12, True)]
    shop.run({"z.html": None})
    assert shop.versions("price", "sku = 'a'") == [(12, False), (10, True)]


def test_a_damaged_archive_brings_back_no_older_price(shop):
    shutil.rmtree(shop.mirror)
    old, new = (warc({sku: (200, page(sku, price)) for sku in "abc"}) for price in (1, 2))
    shop.run({"1.warc.gz": old, "2.warc.gz": new})
    changes = shop.run({"2.warc.gz": new[:-60]}).changes
    assert (changes.changed, changes.unseen) == (0, 1)


def test_a_new_type_for_the_key_doubles_no_version_and_hides_no_change(shop):
    shutil.rmtree(shop.mirror)
    shop.run({f"{sku}.html": page(sku, 10) for sku in ("01", "02")})
    fields = FIELDS | {"sku": {"css": "h1", "type": "int"}}
    shop.run({"02.html": page("02", 12)}, fields=fields, overwrite=True)
    assert shop.changes(all=True) == [["changed", 2, {"price": 10}, {"price": 12}, "site"]]
    shop.run({"01.html": page("01", 11)}, fields=fields)
    assert shop.versions() == [(1, 10, False), (1, 11, True), (2, 10, False), (2, 12, True)]
