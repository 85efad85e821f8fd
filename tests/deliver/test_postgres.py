import json
import os
import random
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from unittest import mock

import pyarrow as pa
import pytest

import pipeline
from databases import PASSWORD, query
from made_datasets import SAMPLES, every_type, json_table, write_dataset
from pipeline import RunError, UsageError, load_table
from support import SHOP_SPEC, cli, cli_json, free_port, start, wait_until, write_files

psycopg = pytest.importorskip("psycopg")
LONG_KEY = random.Random(0).randbytes(4000).hex()
PLACE = "_path text, _row bigint"


def counts(report):
    return report.inserted, report.updated, report.unchanged


def tables(url):
    return query(url, "SELECT schemaname, relname FROM pg_stat_user_tables ORDER BY 1, 2")


@pytest.mark.parametrize(
    ("guard", "expected"),
    [
        ("IF NEW.v = 'secret' THEN RETURN NULL; END IF; RETURN NEW;", (1, 1, 1, 2)),
        ("NEW.v := upper(NEW.v); RETURN NEW;", (2, 2, 1, 0)),
    ],
)
def test_a_write_that_a_trigger_drops_is_reported(out, postgres_url, guard, expected):
    load_table(write_dataset(out, {"v": ["a", "b", "c"]}), postgres_url, table="t")
    query(
        postgres_url,
        f"CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {guard} END$$;"
        "CREATE TRIGGER guard BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION guard()",
    )
    write_dataset(out, {"v": ["a", "secret", "new", "secret", "more"]})
    report = load_table(out, postgres_url, table="t")
    assert (*counts(report), report.not_written) == expected
    assert (report.exit_status, report.left_over) == (3 if expected[-1] else 0, 0)


def test_a_write_that_row_security_drops_is_reported(out, postgres_url):
    load_table(write_dataset(out, {"v": ["mine", "theirs"]}), postgres_url, table="t")
    query(
        postgres_url,
        "CREATE ROLE clerk; GRANT ALL ON t TO clerk; ALTER TABLE t ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY reads ON t FOR SELECT USING (true);"
        "CREATE POLICY writes ON t FOR UPDATE USING (_row = 0)",
    )
    write_dataset(out, {"v": ["new", "new"]})
    report = cli_json("load", out, f"{postgres_url}?options=-crole%3Dclerk", "--table=t", status=3)
    assert (report["updated"], report["unchanged"], report["not_written"]) == (1, 0, 1)
    assert "Rows not written: 1" in report["alerts"][0]


def test_a_run_is_loaded_and_then_kept_up_to_date(shop, out, postgres_url):
    spec = SHOP_SPEC | {"key": ["n"], "partition_by": ["group"]}
    pipeline.run(shop, out, spec, workers=1, progress=False)
    assert cli_json("load", out, postgres_url, "--table", "items")["inserted"] == 24
    versions = 'SELECT n, title, "group", xmin::text, xmax::text FROM items ORDER BY n'
    before = query(postgres_url, versions)
    assert before[7][:3] == (7, "Item 7", "g1")

    again = cli("load", out, "--table", "items", postgres_url)
    assert "0 inserted, 0 updated, 24 unchanged" in again.stdout
    assert query(postgres_url, versions) == before

    write_files(shop, {"d0/p0.html": "<h1>Renamed</h1><p class=n>0", "new.html": "<p class=n>99"})
    pipeline.run(shop, out, spec, workers=1, progress=False)
    assert counts(load_table(out, postgres_url, table="items")) == (1, 1, 23)
    after = query(postgres_url, versions)
    assert after[0][:3] == (0, "Renamed", None)
    assert after[1:24] == before[1:]


def test_rows_that_have_left_the_dataset_stay_and_are_counted(out, postgres_url):
    for skus, left_over in (("abc", 0), ("cd", 2)):
        write_dataset(out, {"sku": list(skus)}, ["sku"])
        assert load_table(out, postgres_url, table="items").left_over == left_over
    assert query(postgres_url, "SELECT count(*) FROM items") == [(4,)]


def test_every_type_carries_over_whatever_the_servers_settings(out, postgres_url):
    write_dataset(out, every_type())
    foreign = f"{postgres_url}?options=-cTimeZone%3DAsia/Tokyo%20-cDateStyle%3DISO,DMY"
    load_table(out, foreign, table="t")
    values = [json.loads(v) if name == "json" else v for name, (_, v) in SAMPLES.items()]
    expected = [cell for value in values for cell in (value, [value, None, value])]
    full, empty = query(postgres_url, "SELECT * FROM t ORDER BY _row")
    assert list(full[:-2]) == expected
    assert set(empty[:-2]) == {None}
    kinds = "SELECT pg_typeof(price)::text, price::text, pg_typeof(jsons)::text FROM t LIMIT 1"
    assert query(postgres_url, kinds) == [("numeric", "1299.5", "jsonb[]")]
    assert counts(load_table(out, postgres_url, table="t")) == (0, 0, 2)


def test_any_text_comes_back_as_it_went_in(out, postgres_url):
    chance = random.Random(1)
    pieces = [*"\\\"',{} \n\r\t.%é😀\x01", "NULL", "\\N", "\n\\.\n"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(2000)]
    lists = [chance.sample(texts, chance.randrange(3)) for _ in texts]
    load_table(write_dataset(out, {"a": texts, "b": lists}), postgres_url, table="t")
    stored = query(postgres_url, "SELECT a, b FROM t ORDER BY _row")
    assert stored == list(zip(texts, lists, strict=True))


def test_nul_is_cleaned_and_counted(out, postgres_url):
    rows = json_table(r'["a\u0000b", "\\u0000", "\ud83d\ude00\ud83d"]', r'"\ud83d\ude00"')
    rows = rows.append_column("a", [["x\0y", "z"]]).append_column("b", [[["\0", "c\0"], []]])
    report = load_table(write_dataset(out, rows), postgres_url, table="t")
    assert query(postgres_url, "SELECT data, a, b FROM t ORDER BY _row") == [
        (["ab", r"\u0000", "😀"], "xy", ["", "c"]),
        ("😀", "z", []),
    ]
    assert report.cleaned == 4
    assert "NUL" in str(report)


def test_a_json_number_past_numerics_range_becomes_text(out, postgres_url):
    rows = json_table('[-1.5E+999999, "1e999999", 1e3]', '"1e999999"')
    assert load_table(write_dataset(out, rows), postgres_url, table="t").cleaned == 1
    stored = query(postgres_url, "SELECT data FROM t ORDER BY _row")
    assert stored == [(["-1.5E+999999", "1e999999", 1000],), ("1e999999",)]


@pytest.mark.parametrize(
    ("fits", "too_long"),
    [
        ("0." + "1" * 5_998, "0." + "1" * 16_384),
        ("-" + "9" * 6_000 + "e9999", "-" + "9" * 131_073),
        ("0." + "1" * 5_998 + "e-9999", "0." + "1" * 6_385 + "e-9999"),
    ],
    ids=["decimals", "digits", "exponent"],
)
def test_a_json_number_with_too_many_digits_is_named(out, postgres_url, fits, too_long):
    rows = json_table("1", f"[{fits}]", f"[{too_long}]", "2")
    report = load_table(write_dataset(out, rows), postgres_url, table="t")
    assert report.cleaned == 1
    assert "The first is in page.html at 2." in str(report)
    kinds = "SELECT jsonb_typeof(data -> 0) FROM t WHERE _row IN (1, 2) ORDER BY _row"
    assert query(postgres_url, kinds) == [("number",), ("string",)]
    assert query(postgres_url, "SELECT data ->> 0 FROM t WHERE _row = 2") == [(too_long,)]


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux has the option")
@pytest.mark.parametrize(("option", "limit"), [("", 120_000), ("?tcp_user_timeout=9000", 9000)])
def test_unanswered_data_has_a_time_limit(out, postgres_url, monkeypatch, option, limit):
    connect, limits = psycopg.connect, []

    def watched(**settings):
        connection = connect(**settings)
        with socket.socket(fileno=socket.dup(connection.fileno())) as wire:
            limits.append(wire.getsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT))
        return connection

    monkeypatch.setattr(psycopg, "connect", watched)
    load_table(write_dataset(out, {"a": [1]}), postgres_url + option, table="t")
    assert limits == [limit]


@pytest.mark.parametrize("key", [["sku"], []])
def test_reloading_a_child_table_reads_each_row_a_few_times(out, postgres_url, key):
    parents = 2000
    offers = [[{"price": 1}, {"price": 2}]] * parents
    rows = {"sku": list(map(str, range(parents))), "offers": offers}
    write_dataset(out, rows | {"_path": rows["sku"], "_url": rows["sku"]}, key)
    load_table(out, postgres_url, table="t", unnest="offers")
    # The server sends each statement's plan, with its counts, as a notice.
    settings = "session_preload_libraries=auto_explain auto_explain.log_min_duration=0"
    settings += " auto_explain.log_analyze=on auto_explain.log_level=notice"
    for setting in settings.split():
        query(postgres_url, f"ALTER DATABASE {postgres_url.rpartition('/')[2]} SET {setting}")
    connect, plans = psycopg.connect, []

    def watched(**settings):
        connection = connect(**settings)
        connection.add_notice_handler(lambda notice: plans.append(notice.message_primary))
        return connection

    with mock.patch.object(psycopg, "connect", watched):
        assert load_table(out, postgres_url, table="t", unnest="offers").unchanged == 2 * parents
    steps = re.findall(r"rows=([\d.]+) loops=(\d+)", "".join(plans))
    assert max(float(count) * int(loops) for count, loops in steps) <= 10 * parents


def test_a_specs_types_become_the_columns_types(tmp_path, out, postgres_url):
    page = "<html lang=de><b>1.299,50 €</b><i>4. März 2021</i><code>{&quot;a&quot;: 1}</code>"
    fields = {
        "price": {"css": "b", "type": "price"},
        "price_text": "b",
        "day": {"css": "i", "type": "date"},
        "data": {"css": "code", "type": "json"},
    }
    mirror = write_files(tmp_path / "mirror", {"a.html": page})
    pipeline.run(mirror, out, {"fields": fields}, workers=1, progress=False)
    load_table(out, postgres_url, table="t")
    stored = query(postgres_url, "SELECT price * 2, price_text, day + 1, data -> 'a' FROM t")
    assert stored == [(2599, "1.299,50 €", date(2021, 3, 5), 1)]


def test_of_one_key_the_last_row_wins_however_the_parts_lie(out, postgres_url):
    rows = [("a", "B.html", 7), ("a", "a.html", 9), ("a", "a.html", 10), ("b", "a.html", 0)]
    for seed in range(3):
        random.Random(seed).shuffle(rows)
        columns = dict(
            zip(["sku", "_path", "_row"], map(list, zip(*rows, strict=True)), strict=True)
        )
        write_dataset(out, columns, key=["sku"], part_rows=2)
        report = load_table(out, postgres_url, table="t")
        assert (report.duplicates, report.updated, report.exit_status) == (2, 0, 0)
        stored = query(postgres_url, "SELECT * FROM t ORDER BY sku")
        assert stored == [("a", "a.html", 10), ("b", "a.html", 0)]


def test_null_keys_are_reported_and_the_rest_is_loaded(out, postgres_url):
    write_dataset(out, {"sku": ["a", None, "c", ""], "size": [1, 2, None, 4]}, key=["sku", "size"])
    report = cli_json("load", out, postgres_url, "--table", "t", status=3)
    assert (report["rows"], report["inserted"], report["null_keys"]) == (4, 2, 2)
    assert [row["_row"] for row in report["null_key_rows"]] == [1, 2]
    assert "page.html at 1" in report["alerts"][0]
    assert query(postgres_url, "SELECT sku FROM t ORDER BY sku") == [("",), ("a",)]
    assert load_table(out, postgres_url, table="u", key="_row").inserted == 4


def test_a_log_is_keyed_by_its_own_order(out, postgres_url):
    write_dataset(out, {"_offset": [0, 80]}, order=("_path", "_offset"))
    assert load_table(out, postgres_url, table="t").key == ("_path", "_offset")
    assert counts(load_table(out, postgres_url, table="t")) == (0, 0, 2)


def test_a_dataset_without_rows_makes_an_empty_table(out, postgres_url):
    assert load_table(write_dataset(out, every_type()[:0]), postgres_url, table="t").rows == 0
    assert query(postgres_url, "SELECT price FROM t") == []


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        ("sku text PRIMARY KEY", 'no column "price"'),
        ("sku text PRIMARY KEY, price text", '"price" is text, not numeric'),
        ("sku text PRIMARY KEY, price numeric[]", "not numeric"),
        ("sku text, price numeric", "no primary key or unique index"),
        ("sku text, price numeric, UNIQUE (sku, price)", "no primary key or unique index"),
        ("sku text PRIMARY KEY, price numeric(10, 2)", "would cut or round"),
        ("sku varchar(2) PRIMARY KEY, price numeric", "would cut or round"),
        ("sku text PRIMARY KEY, price numeric CHECK (price < 2)", "check constraint"),
    ],
)
def test_a_mismatched_table_is_reported_and_left_alone(out, postgres_url, definition, complaint):
    query(postgres_url, f"CREATE TABLE t ({definition}, {PLACE}); INSERT INTO t VALUES ('a')")
    before = query(postgres_url, "SELECT * FROM t")
    write_dataset(out, {"sku": ["a", "long"], "price": [Decimal(1), Decimal("2.125")]}, ["sku"])
    with pytest.raises(UsageError, match=complaint):
        load_table(out, postgres_url, table="t")
    assert query(postgres_url, "SELECT * FROM t") == before


def test_an_applications_own_table_keeps_its_columns_and_rows(out, postgres_url):
    columns = f"id serial, note text, price numeric(10, 2), sku varchar(9) UNIQUE, {PLACE}"
    query(postgres_url, f"CREATE SCHEMA app; CREATE TABLE app.t ({columns})")
    query(postgres_url, "INSERT INTO app.t (sku, note) VALUES ('a', 'kept'), ('old', 'too')")
    write_dataset(out, {"sku": ["a", "b"], "price": [Decimal("1.5"), Decimal(2)]}, ["sku"])
    assert counts(load_table(out, postgres_url, table="app.t")) == (1, 1, 0)
    assert counts(load_table(out, postgres_url, table="app.t")) == (0, 0, 2)
    assert query(postgres_url, "SELECT id, sku, note, price FROM app.t ORDER BY id") == [
        (1, "a", "kept", Decimal("1.5")),
        (2, "old", "too", None),
        (3, "b", None, 2),
    ]


@pytest.mark.parametrize("table", ['x"; DROP TABLE y; --', "100%s {0}", "v1.2", "pipeline_staging"])
def test_names_stay_names(out, postgres_url, table):
    names = ['a"b', "%s", "Select", "a.b", "{}", "place", "rank", "s", "held", "xmin", "ц" * 40]
    write_dataset(out, {name: ["v", "v"] for name in names}, key=['a"b', "%s", "ц" * 40])
    assert counts(load_table(out, postgres_url, table=table)) == (1, 0, 0)
    report = load_table(out, postgres_url, table=table)
    assert counts(report) == (0, 0, 1)
    assert 'It is "xmin_"' in str(report)
    assert tables(postgres_url) == [("public", table)]
    columns = "SELECT column_name FROM information_schema.columns WHERE table_name = %s"
    stored = query(postgres_url, f"{columns} ORDER BY ordinal_position", table)
    assert [name for (name,) in stored[:-2]] == [*names[:-2], "xmin_", "ц" * 31]


@pytest.mark.parametrize(
    ("rows", "options", "complaint"),
    [
        ({"a": [1]}, {"table": "t" * 64}, "over 63 bytes"),
        ({"a": [1]}, {"table": ""}, "empty"),
        ({"n" * 63 + "a": [1], "n" * 63 + "b": [1]}, {}, "would both be"),
        ({"sku": [1]}, {"key": "skew"}, 'no column "skew"'),
        ({"a": [[1]]}, {"key": "a"}, "holds lists"),
        ({"a": ["", LONG_KEY]}, {"key": "a"}, "index row.*another --key"),
        ({f"c{n}": [1] for n in range(1601)}, {}, "at most 1600 columns"),
    ],
)
def test_what_cannot_be_loaded_is_refused(out, postgres_url, rows, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        load_table(write_dataset(out, rows), postgres_url, **{"table": "t"} | options)
    assert tables(postgres_url) == []


def test_an_unfinished_run_is_said_to_be_so(out, postgres_url):
    result = cli("load", write_dataset(out, {"a": [1]}, finished=False), postgres_url, "--table=t")
    assert result.returncode == 3
    assert "has not finished" in result.stdout
    assert query(postgres_url, "SELECT a FROM t") == [(1,)]


@pytest.mark.parametrize("victim", ["client", "connection"])
def test_a_load_killed_midway_changes_nothing_and_can_be_repeated(out, postgres_url, victim):
    load_table(write_dataset(out, {"k": [1], "v": ["old"]}, ["k"]), postgres_url, table="t")
    write_dataset(out, {"k": [1, 2], "v": ["new", "new"]}, ["k"])
    waiting = (
        "FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    )
    with psycopg.connect(postgres_url) as rival:
        # The load has updated key 1 when it comes to wait for this row.
        rival.execute("INSERT INTO t (k) VALUES (2)")
        process = start("load", out, postgres_url, "--table", "t")
        wait_until(lambda: query(postgres_url, f"SELECT pid {waiting}"))
        if victim == "client":
            process.kill()
        else:
            query(postgres_url, f"SELECT pg_terminate_backend(pid) {waiting}")
        errors = process.communicate()[1]
        rival.rollback()
    assert victim == "client" or (process.returncode == 1 and "safe to run it again" in errors)
    assert query(postgres_url, "SELECT k, v FROM t") == [(1, "old")]
    assert counts(load_table(out, postgres_url, table="t")) == (1, 1, 0)


def test_loads_at_the_same_time_take_turns(out, postgres_url):
    write_dataset(out, {"a": pa.arange(0, 20_000)})
    with ThreadPoolExecutor(3) as pool:
        reports = pool.map(lambda _: load_table(out, postgres_url, table="t"), range(3))
        assert sorted(map(counts, reports)) == [(0, 0, 20_000), (0, 0, 20_000), (20_000, 0, 0)]


def test_the_url_may_come_from_the_environment_or_a_file(out, postgres_url, tmp_path):
    write_dataset(out, {"a": [1]})
    environment = os.environ | {"PIPELINE_DATABASE_URL": postgres_url}
    assert cli_json("load", out, "--table", "t", env=environment)["inserted"] == 1
    saved = postgres_url.replace("postgresql:", "postgresql+psycopg2:")
    (tmp_path / "url").write_bytes(f"\ufeff{saved} \r\n\r\n".encode())
    result = cli("load", out, "--table", "t", "--url-file", tmp_path / "url", "--json")
    assert json.loads(result.stdout)["unchanged"] == 1
    written = b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())
    assert PASSWORD not in result.stdout + result.stderr + written.decode("latin-1")


def test_a_failed_login_names_the_cause_and_not_the_password(out, postgres_url):
    write_dataset(out, {"a": [1]})
    result = cli("load", out, postgres_url.replace(PASSWORD, "hunter2"), "--table", "t")
    assert result.returncode == 1
    assert "authentication failed" in result.stderr
    assert "hunter2" not in result.stderr
    with pytest.raises(RunError, match="Cannot connect"):
        load_table(out, f"postgres://shop@127.0.0.1:{free_port()}/shop", table="t")
