"""Which rows a crawl removes, and which row a key stands for."""

import os
import random

import pytest

import pipeline
from made_crawls import QUIET, SPEC, record, save
from pipeline.dataset.keys import RANK
from pipeline.deliver.reports import LoadReport
from pipeline.deliver.rows import keyed_batches
from support import write_files

NOT_SERVED = (202, 206, 304, 400, 403, 429, 503)
# They never change, so that no crawl loses half of the rows.
STEADY = {f"steady.example/{n}.html": (200, f"<h1>s{n}</h1><b>0</b>") for n in range(30)}


def random_crawl(chance, form):
    """The answers of two hosts, and the price on each page that has one."""
    answers, prices = {}, {}
    for host in chance.sample(["a.example", "b.example"], chance.choice([1, 2, 2, 2])):
        fates = ["price"] * 3 + ["absent", "sold", "gone"] + ["failed"] * chance.randrange(2)
        for path in (f"{host}/{n}.html" for n in range(8)):
            fate = chance.choice(fates)
            if fate == "price":
                prices[path] = chance.randrange(2)
                answers[path] = 200, f"<h1>{path}</h1><b>{prices[path]}</b>"
            elif fate == "sold":
                answers[path] = 200, "<p>Sold out"
            elif fate == "failed":
                answers[path] = chance.choice(NOT_SERVED), ""
            elif fate == "gone" and form != "folder":
                answers[path] = chance.choice([301, 404, 410]), ""
    return answers, prices


def is_removed(path, answers):
    if path in answers:
        return answers[path][0] not in NOT_SERVED
    of_host = [status for other, (status, _) in answers.items() if other[0] == path[0]]
    return bool(of_host) and set(of_host).isdisjoint(NOT_SERVED)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["folder", "warc", "pack"])
def test_random_crawls_give_the_history_of_a_plain_model(tmp_path, out, form):
    chance = random.Random(f"{form}{os.environ.get('SEED', '')}")
    present, versions, totals = {}, [], [0] * 4
    for number in range(8):
        answers, prices = random_crawl(chance, form)
        accepts = number == 6
        missing = present.keys() - prices.keys()
        removed = {path for path in missing if accepts or is_removed(path, answers)}
        new = {path: price for path, price in prices.items() if present.get(path) != price}
        added = new.keys() - present.keys()
        expected = [len(added), len(removed), len(new) - len(added), len(missing - removed)]
        present = {path: price for path, price in present.items() if path not in removed} | new
        versions += new.items()

        source = save(tmp_path, answers | STEADY, form, number)
        changes = pipeline.run(source, out, SPEC, allow_shrink=accepts, **QUIET).changes
        found = [
            changes.added - 30 * (not number),
            changes.removed,
            changes.changed,
            changes.unseen,
        ]
        assert found == expected
        history = pipeline.open_dataset(out).history().query("sku < 's'")
        assert list(zip(history.sku, history.price, strict=True)) == sorted(
            versions, key=lambda version: version[0]
        )
        assert dict(history[history["_to"].isna()][["sku", "price"]].values) == present
        totals = [a + b for a, b in zip(totals, expected, strict=True)]
    assert all(totals)


def test_allow_shrink_removes_unseen_rows_without_a_new_crawl(tmp_path, out):
    pipeline.run(save(tmp_path, STEADY, "warc"), out, SPEC, **QUIET)
    answers = dict(list(STEADY.items())[2:]) | {"steady.example/0.html": (503, "")}
    source = save(tmp_path, answers, "warc", 1)
    for _ in range(2):
        assert pipeline.run(source, out, SPEC, **QUIET).changes == pipeline.report.Changes(unseen=2)
    changes = pipeline.run(source, out, SPEC, allow_shrink=True, **QUIET).changes
    assert changes == pipeline.report.Changes(removed=2)


def test_every_record_gives_a_row_or_a_reason(tmp_path, out):
    records = [
        record("s.example/a", 200, "<h1>a</h1>", "Response"),
        record("s.example/b", 200, "", "revisit"),
        record("s.example/c", 404, "", "revisit"),
        record("s.example/d", 304, ""),
        record("s.example/e", 200, "<p>e"),
        record("s.example/f", 200, "<h1>f</h1><b>?</b>"),
    ]
    write_files(tmp_path, {"s.warc.gz": b"".join(records)})
    assert pipeline.run(tmp_path / "s.warc.gz", out, SPEC, **QUIET).rows == 2
    found = pipeline.open_dataset(out).sql("SELECT reason FROM problems ORDER BY path")
    assert found["reason"].tolist() == ["revisit", "gone", "not_served", "no_match", "bad_value"]


@pytest.mark.parametrize("form", ["folder", "warc"])
def test_of_two_pages_with_one_key_the_later_capture_holds(tmp_path, out, form):
    pages = {"a": (2, 2020), "m": (2, 2010), "z": (1, 2001)}
    for name, (price, year) in pages.items():
        body = f"<h1>x</h1><b>{price}</b>"
        warc = record(f"s.example/{name}", 200, body, date=f"{year}-01-01")
        file = {f"{name}.html": body} if form == "folder" else {f"{name}.warc.gz": warc}
        write_files(tmp_path / "m", file)
        if form == "folder":
            os.utime(tmp_path / "m" / f"{name}.html", ((year - 1970) * 31_557_600,) * 2)
    changes = pipeline.run(tmp_path / "m", out, SPEC, **QUIET).changes
    assert (changes.left_out, changes.disagreeing) == (2, 1)
    assert pipeline.open_dataset(out).history()["price"].tolist() == [2]
    report = LoadReport(table="", key=("sku",))
    (loaded,) = keyed_batches(pipeline.open_dataset(out), None, report, None)
    assert loaded.sort_by(RANK)["price"].to_pylist() == [1, 2, 2]


def test_the_order_of_keys_in_json_is_no_change(tmp_path, out):
    data = {"css": "script", "type": "json"}
    inner = {"rows": "head", "fields": {"data": data}}
    fields = {"sku": "h1", "data": data, "list": data | {"many": True}, "inner": inner}
    changed = []
    for text in '{"a":[{"x":1,"y":2}],"b":1}', '{"b":1, "a":[{"y":2,"x":1}]}', '{"b":2}':
        write_files(tmp_path / "m", {"a.html": f"<script>{text}</script><h1>a</h1>"})
        report = pipeline.run(tmp_path / "m", out, SPEC | {"fields": fields}, **QUIET)
        changed.append(sorted(report.changes.fields))
    assert changed == [[], [], ["data", "inner", "list"]]
