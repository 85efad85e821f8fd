import json
import os
import random
import shutil
import subprocess
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import pipeline
from made_datasets import every_type, write_dataset
from pipeline.cli import main
from pipeline.demo import write_demo
from support import COMMAND, cli, posix_only, write_files

HOSTILE = "'); DROP VIEW data; --\x1b[2J\x9b\u202e"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    mirror, spec = write_demo(folder)
    pipeline.run(mirror, folder / "out", spec, workers=1, progress=False)
    return folder / "out"


@pytest.fixture
def printed(capsys):
    def command(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()

    return command


def lines(output):
    return [json.loads(line, parse_float=Decimal) for line in output.out.splitlines()]


def test_other_libraries_take_a_dataset_as_it_is(shop):
    dataset = pipeline.open_dataset(shop)
    assert duckdb.sql("SELECT count(*) FROM dataset JOIN dataset b USING (sku)").fetchall() == [
        (240,)
    ]
    assert len(duckdb.sql("FROM dataset LIMIT 1").fetchall()) == 1
    assert pl.DataFrame(dataset)["price"].sum() == dataset.to_pandas(exact=True)["price"].sum()
    assert pa.table(dataset).schema == dataset.schema
    assert dataset.head(70).equals(dataset.to_pandas().head(70))
    assert list(dataset.head(0)) == dataset.schema.names


def test_sql_answers_over_rows_and_problems(shop, printed):
    dataset = pipeline.open_dataset(shop)
    answer = dataset.sql("SELECT sum(price) AS total, sum(_row + 1) AS n, 1 AS n FROM data")
    total = dataset.to_pandas(exact=True)["price"].sum()
    assert answer.values.tolist() == [[float(total), 240, 1]]
    assert list(dataset.sql("FROM data LIMIT 0")) == dataset.schema.names
    assert len(dataset.sql("PIVOT data ON in_stock GROUP BY category")) == 4
    assert dataset.sql("SHOW TABLES")["name"].tolist() == ["data", "history", "problems"]
    found = printed("sql", shop, "SELECT path, kind, 1 AS a, 2 AS a FROM problems;", "--json")
    assert [list(row.values()) for row in lines(found)] == [
        ["shop.example/index.html", "skipped", 1, 2]
    ]
    assert printed("sql", shop, "SELECT count(*) AS n FROM data").out == "n\n240\n"
    assert dataset.sql("SELECT 'üü;' -- a;\n; -- b;").values.tolist() == [["üü;"]]
    assert "price" in printed("sql", shop, "SELECT prise FROM data", status=2).err


def test_sql_prints_every_type_as_export_does(tmp_path, printed):
    out = write_dataset(tmp_path / "out", every_type().drop_columns(["json", "jsons"]))
    ours, theirs = printed("sql", out, "FROM data", "--json"), printed("export", out, "-", "--json")
    assert ours.out.replace(".250000", ".25") == theirs.out
    odd = "SELECT INTERVAL 1 DAY, MAP {1: 2}, 'a'::BLOB, TIME '10:00', 'nan'::DOUBLE, uuid(), NULL"
    assert len(lines(printed("sql", out, odd, "--json"))[0]) == 7


@pytest.mark.parametrize(
    "query",
    [
        "",
        "COPY (SELECT 1) TO '{part}'",
        "SELECT 1; COPY (SELECT 1) TO '{part}'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{part}' (USE_TMP_FILE false)",
        "WITH x AS (COPY (SELECT 1) TO '{part}' (USE_TMP_FILE false)) FROM x",
        "FROM enable_profiling(save_location = '{part}')",
        "FROM enable_logging(storage = 'file', storage_path = '{part}')",
        "FROM read_text('{other}')",
        "SET enable_external_access = true",
        "DELETE FROM data",
    ],
)
def test_sql_only_reads_and_only_the_dataset(tmp_path, query):
    out = write_dataset(tmp_path / "out", {"a": [1]})
    other = write_files(tmp_path, {"other.txt": "private"}) / "other.txt"
    (part,) = out.rglob("*.parquet")
    before = part.read_bytes()
    with pytest.raises(pipeline.UsageError):
        pipeline.open_dataset(out).sql(query.format(part=part, other=other))
    assert part.read_bytes() == before


def test_text_from_pages_stays_text(tmp_path, printed):
    old = write_dataset(tmp_path / "o'[ld]", {'k"': [HOSTILE], "it's": ["a"]}, key=['k"'])
    new = write_dataset(tmp_path / "new", {'k"': [HOSTILE], "it's": [HOSTILE]})
    outputs = [
        printed("sql", new, "FROM data"),
        printed("sql", new, 'SELECT "it\'s"::INT FROM data', status=2),
        printed("changes", old, new),
        printed("changes", old, new, "--json"),
    ]
    for output in outputs:
        assert "DROP VIEW" in "".join(output)
        assert not {*"\x1b\x9b\u202e"} & {*"".join(output)}
    assert lines(outputs[-1])[0]["new"] == {"it's": HOSTILE}


@posix_only
def test_an_export_to_stdout_is_exact_in_a_pipe_and_harmless_in_a_terminal(tmp_path):
    out = write_dataset(tmp_path / "out", {"a": [HOSTILE]})
    assert cli("export", out, "-", "--column", "a").stdout == f'"a"\n"{HOSTILE}"\n'
    screen, terminal = os.openpty()
    subprocess.run([*COMMAND, "export", out, "-"], stdout=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 1000)
    os.close(screen)
    assert b"DROP VIEW data; --\\u001b[2J" in shown
    with pytest.raises(pipeline.UsageError, match="cannot go to stdout"):
        pipeline.export(out, "-", format="xlsx")


@pytest.mark.parametrize("seed", range(4))
def test_changes_between_datasets_are_those_of_two_dicts(tmp_path, printed, seed):
    chance, kept = random.Random(seed), []
    values = [None, [], [{"a": None}], [{"a": 1}], [{"a": 1}, {"a": 2}]]
    for side in ("old", "new"):
        keys = chance.choices([*range(25), None], k=40) if seed else chance.sample(range(50), 40)
        rows = [
            {"id": key, "n": chance.choice([None, 1]), "records": chance.choice(values)}
            for key in keys
        ]
        paths = ["a.html", *(f"a.html#{n}" for n in range(2, 41))]
        table = pa.Table.from_pylist(rows).append_column("_path", [paths])
        write_dataset(tmp_path / side, table, part_rows=15)
        kept.append({row.pop("id"): row for row in rows if row["id"] is not None})
    expected = []
    for key in sorted({*kept[0], *kept[1]}):
        old, new = (rows.get(key) for rows in kept)
        if old and new:
            old, new = ({f: row[f] for f in row if old[f] != new[f]} for row in (old, new))
        if old or new:
            change = "added" if not old else "removed" if not new else "changed"
            expected.append({"change": change, "id": key, "old": old, "new": new})
    found = printed("changes", tmp_path / "old", tmp_path / "new", "--key", "id", "--json")
    assert lines(found) == expected
    assert ("left out" in found.err) == bool(seed)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ([1, 2], [1, 2, 2], ["changed"]),
        ([1, 2, 2], [1, 2], ["changed"]),
        ([1], [1, 2, 2], ["added"]),
        ([1, 2, 2], [1], ["removed"]),
        ([1, None], [1], []),
        ([1], [1, None], []),
        ([1] * 200_000, [1] * 200_001, ["changed"]),
    ],
)
def test_a_bad_key_is_noticed_wherever_it_is(tmp_path, old, new, changes):
    old, new = (
        pipeline.open_dataset(write_dataset(tmp_path / side, {"id": ids, "n": range(len(ids))}))
        for side, ids in (("old", old), ("new", new))
    )
    assert new.changes(old, key="id")["change"].tolist() == changes


def test_datasets_with_other_columns_and_types_are_compared_in_what_they_share(tmp_path, printed):
    old = write_dataset(tmp_path / "old", {"new": [1, 2], "p": [1.5, 2.0], "gone": [1, 1]})
    new = write_dataset(tmp_path / "new", {"new": ["1", "2"], "p": [Decimal("1.50"), Decimal(3)]})
    found = printed("changes", old, new, "--key", "new", "--json")
    assert lines(found) == [{"change": "changed", "key.new": "2", "old": {"p": 2}, "new": {"p": 3}}]
    assert "only one dataset has them: gone" in found.err
    assert 'Did you mean "new"' in printed("changes", old, new, "--key", "nw", status=2).err
    assert "paired by _path and _row" in printed("changes", old, new).err
    assert "has no history" in printed("changes", old, status=2).err
    only_keys = write_dataset(tmp_path / "keys", {"new": [2]}, key=["new"])
    assert lines(printed("changes", old, only_keys, "--json")) == [
        {"change": "removed", "key.new": 1, "old": {}, "new": None}
    ]
    assert pipeline.open_dataset(old).changes(pipeline.open_dataset(old)).empty


def test_the_pages_without_a_value_are_grouped_by_folder_and_kind(tmp_path, printed):
    product = "<div class='product box'><h1 class=name>A</h1><ul class=tags></ul>{}</div>"
    pages = {f"shop/{n}/index.html": product.format("<b>1</b>" * (n >= 25)) for n in range(60)}
    story = "<article class=post><h2 class=head>B</h2><p class=by>C</p></article>"
    pages |= {f"{folder}/s{n}.html": story for n in range(4) for folder in ("shop", "blog")}
    mirror, out = write_files(tmp_path / "m", pages), tmp_path / "out"
    pipeline.run(mirror, out, {"fields": {"n": {"css": "b", "many": True}}}, progress=False)
    assert "--empty n" in printed("problems", out).err
    text = printed("problems", out, "--empty", "n").out
    assert [" ".join(line.split()) for line in text.splitlines()[1:-2] if line[0] != " "] == [
        "shop 25 of 64 1: like pages that have it shop/0/index.html",
        "shop 4 of 64 2: another template shop/s0.html",
        "blog 4 of 4 2: another template blog/s0.html",
    ]
    assert text.endswith("lacks a value on 33 of 68 pages.\n")
    listed = json.loads(printed("problems", out, "--empty", "n", "--json").out)
    assert [page["path"] for page in listed] == sorted(p for p in pages if "<b>" not in pages[p])
    shutil.rmtree(mirror)
    assert "29 of 64  unknown" in printed("problems", out, "--empty", "n").out
    assert "all 68 pages" in printed("problems", out, "--empty", "_path").out
    assert "no field" in printed("problems", out, "--empty", "m", status=2).err
