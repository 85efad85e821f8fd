import csv
import json
import os
import random
import re
import shutil
import subprocess
import sys
from datetime import date, datetime
from decimal import Context, Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pipeline
from made_datasets import SAMPLES, every_type, write_dataset
from pipeline import UsageError, export
from support import SHOP_SPEC, cli, cli_json, posix_only, start, wait_until

openpyxl = pytest.importorskip("openpyxl")
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", "\t=1+1", "＝1+1"]


def csv_rows(file, encoding="utf-8-sig"):
    with file.open(encoding=encoding, newline="") as lines:
        return list(csv.DictReader(lines))


def json_rows(file, **options):
    return [json.loads(line, **options) for line in file.read_text("utf-8").splitlines()]


def sheet_rows(file):
    header, *rows = openpyxl.load_workbook(file).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


READERS = {"csv": csv_rows, "jsonl": json_rows, "xlsx": sheet_rows}


def test_a_run_is_exported_in_the_sources_order(shop, out, tmp_path):
    pipeline.run(shop, out, SHOP_SPEC | {"partition_by": ["group"]}, workers=1, progress=False)
    titles = list(pipeline.open_dataset(out).to_pandas()["title"])
    for suffix, read in READERS.items():
        file = tmp_path / "new folder" / f"shop.{suffix}"
        assert cli_json("export", out, file)["rows"] == 24
        assert [row["title"] for row in read(file)] == titles
    assert len(os.listdir(tmp_path / "new folder")) == 3


def test_every_type_in_json_lines_and_csv(out, tmp_path):
    write_dataset(out, every_type())
    expected = {name: value for name, (_, value) in SAMPLES.items()} | {
        "date": "2021-03-04",
        "local": "2021-03-04T05:06:07.25",
        "instant": "2021-03-04T23:00:10Z",
        "json": {"a": [1, "b"]},
    }
    lists = {f"{name}s": [value, None, value] for name, value in expected.items()}
    export(out, tmp_path / "a.jsonl")
    full, empty = json_rows(tmp_path / "a.jsonl")
    assert full == expected | lists | {"_path": "page.html", "_row": 0}
    assert set(empty.values()) == {None, "page.html", 1}

    export(out, tmp_path / "a.csv")
    full, empty = csv_rows(tmp_path / "a.csv")
    spelt = {name: str(value) for name, value in expected.items()}
    spelt |= {"bool": "false", "json": SAMPLES["json"][1]}
    assert {name: full[name] for name in expected} == spelt
    assert {name: json.loads(full[name]) for name in lists} == lists
    assert set(empty.values()) == {"", "page.html", "1"}


def test_every_type_in_a_workbook(out, tmp_path):
    report = export(write_dataset(out, every_type()), tmp_path / "a.XLSX")
    full, empty = sheet_rows(tmp_path / "a.XLSX")
    assert {name: full[name] for name in SAMPLES} == {n: v for n, (_, v) in SAMPLES.items()} | {
        "text": SAMPLES["text"][1].replace("\r", "_x000D_"),  # The format's own escape.
        "float": pytest.approx(0.3, rel=1e-15),
        "large": "9007199254740993",
        "date": datetime(2021, 3, 4),
        "instant": datetime(2021, 3, 4, 23, 0, 10),
    }
    assert full["prices"] == "[1299.5,null,1299.5]"
    assert set(empty.values()) == {None, "page.html", 1}
    assert report.as_text == 1


def test_what_excel_would_change_is_stored_as_text(out, tmp_path):
    rows = {
        "n": [Decimal("999999999999999"), Decimal("12345678901234.56")],
        "day": [date(1900, 3, 1), date(1850, 1, 2)],
        "float": [1e300, float("inf")],
    }
    export(write_dataset(out, rows), tmp_path / "a.xlsx", columns=list(rows))
    assert [list(row.values()) for row in sheet_rows(tmp_path / "a.xlsx")] == [
        [999999999999999, datetime(1900, 3, 1), 1e300],
        ["12345678901234.56", "1850-01-02", "inf"],
    ]


def test_any_text_comes_back_as_it_went_in(out, tmp_path):
    chance = random.Random(2)
    pieces = [*"\\\"',;= \n\r\t\x01\x1f\x85\u2028é😀", "null"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(2000)]
    lists = [chance.sample(texts, chance.randrange(3)) for _ in texts]
    name = 'a "name",\n{}'
    write_dataset(out, {name: texts, "b": lists}, part_rows=300)
    export(out, tmp_path / "a.jsonl", columns=["b", name])
    export(out, tmp_path / "a.csv", verbatim=True)
    expected = list(zip(lists, texts, strict=True))
    assert [tuple(row.values()) for row in json_rows(tmp_path / "a.jsonl")] == expected
    rows = csv_rows(tmp_path / "a.csv", "utf-8")
    assert [(json.loads(row["b"]), row[name]) for row in rows] == expected


def test_any_text_comes_back_from_a_workbook(out, tmp_path):
    chance = random.Random(3)
    pieces = [*"<>&\"' _\n\r\t\0\x1f\x85\uffffé😀", "_x0041_", "&amp;", "]]>", "</t>"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(1, 6))) for _ in range(2000)]
    write_dataset(out, {"<a&b>": texts}, part_rows=300)
    export(out, tmp_path / "a.xlsx")
    escape = re.compile("_x([0-9a-fA-F]{4})_")  # The format's own, which openpyxl leaves.
    cells = (row["<a&b>"] for row in sheet_rows(tmp_path / "a.xlsx"))
    assert [escape.sub(lambda code: chr(int(code[1], 16)), cell) for cell in cells] == texts


def test_a_wide_sheet_with_gaps_keeps_each_cell_in_its_place(out, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.deliver.rows._BATCH_CELLS", 2000)
    rows = [{f"c{c}": r * c if (r + c) % 3 else None for c in range(710)} for r in range(5)]
    write_dataset(out, pa.Table.from_pylist(rows))
    export(out, tmp_path / "a.xlsx", columns=list(rows[0]))
    assert sheet_rows(tmp_path / "a.xlsx") == rows
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active.auto_filter.ref == "A1:AAH6"
    stated = openpyxl.load_workbook(tmp_path / "a.xlsx", read_only=True)
    assert stated.active.calculate_dimension() == "A1:AAH6"
    stated.close()


@pytest.mark.parametrize("scale", [0, 2, 9, 18])
def test_decimals_are_exact_and_have_no_exponent(out, tmp_path, scale):
    chance = random.Random(scale)
    wholes = [0, 1, -10, 1500, *(chance.randrange(-(10**n), 10**n) for n in range(1, 39))]
    numbers = [None, *(Decimal(whole).scaleb(-scale, Context(38)) for whole in wholes)]
    write_dataset(out, {"n": pa.array(numbers, pa.decimal128(38, scale))})
    export(out, tmp_path / "a.jsonl")
    assert [row["n"] for row in json_rows(tmp_path / "a.jsonl", parse_float=Decimal)] == numbers
    assert "E" not in (tmp_path / "a.jsonl").read_text()


def test_json_has_no_nan(out, tmp_path):
    export(write_dataset(out, {"x": [float("nan"), 1e300]}), tmp_path / "a.ndjson")
    assert [row["x"] for row in json_rows(tmp_path / "a.ndjson")] == [None, 1e300]


def test_data_tools_read_the_csv(out, tmp_path):
    rows = {"é": ["a,\nb", "€"], "n": [-5, 2]}
    export(write_dataset(out, rows), file := tmp_path / "a.csv", columns=list(rows))
    assert pd.read_csv(file).to_dict("list") == rows
    assert pl.read_csv(file).to_dict(as_series=False) == rows
    assert duckdb.read_csv(str(file)).pl().to_dict(as_series=False) == rows


def test_a_lone_null_keeps_its_line(out, tmp_path):
    export(write_dataset(out, {"a": [None, "x"]}), tmp_path / "a.csv", columns=["a"])
    assert csv_rows(tmp_path / "a.csv") == [{"a": ""}, {"a": "x"}]


def test_no_formula_starts_a_cell_where_semicolons_separate(out, tmp_path):
    risky = ["a;=1+1;b", "a\n=A1", "a; -1+SUM(A1);+cmd|x"]
    harmless = ["a; -5", "a\n- [link](b)\n- c (d)", "a;b=c"]
    assert export(write_dataset(out, {"a": risky + harmless}), tmp_path / "a.csv").as_text == 3
    defused = ["a;'=1+1;b", "a\n'=A1", "a; '-1+SUM(A1);'+cmd|x"]
    assert [row["a"] for row in csv_rows(tmp_path / "a.csv")] == defused + harmless


def test_formulas_stay_text_and_numbers_stay_numbers(out, tmp_path):
    texts = [*FORMULAS, "a=b", "007", "{=1}", "http://a.example/", "<r><t>a</t></r>"]
    write_dataset(out, {"=name": texts, "n": [Decimal("-5.5")] * len(texts)})
    assert export(out, tmp_path / "a.csv").as_text == len(FORMULAS) + 1
    assert [(row["'=name"], row["n"]) for row in csv_rows(tmp_path / "a.csv")] == [
        ("'" * (text in FORMULAS) + text, "-5.5") for text in texts
    ]
    export(out, tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]]
    assert cells == [(text, "s", None) for text in ["=name", *texts]]
    assert sheet["B2"].value == -5.5


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_real_spreadsheet_computes_nothing(out, tmp_path):
    write_dataset(out, {"text": FORMULAS, "n": [-5] * len(FORMULAS)})
    files = [tmp_path / name for name in ("guarded.csv", "verbatim.csv", "book.xlsx")]
    for file in files:
        export(out, file, verbatim=file.stem == "verbatim")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "opened"]
    subprocess.run(["soffice", profile, *convert, *files], check=True, capture_output=True)
    for file in files:
        sheet = openpyxl.load_workbook(tmp_path / "opened" / f"{file.stem}.xlsx").active
        assert ("f" in [cell.data_type for cell in sheet["A"]]) == (file.stem == "verbatim")
        assert sheet["B2"].value == -5


def test_a_cell_past_excels_limit_is_refused_and_the_old_file_kept(out, tmp_path):
    file = tmp_path / "exports" / "a.xlsx"
    export(write_dataset(out, {"body": ["x" * 32_767]}), file)
    write_dataset(out, {"body": ["", "😀" * 16_384], "_path": ["a.html", "long.html"]})
    result = cli("export", out, file)
    assert result.returncode == 2
    assert "\"body\" has 32,768 in 'long.html'" in result.stderr
    assert sheet_rows(file)[0]["body"] == "x" * 32_767
    assert os.listdir(file.parent) == ["a.xlsx"]
    assert cli_json("export", out, file, "--column", "_path")["rows"] == 2


def test_rows_past_excels_limit_are_refused(out, tmp_path):
    write_dataset(out, {"a": pa.arange(0, 1_048_576)})
    with pytest.raises(UsageError, match=r"limit of 1,048,575 rows.*1,048,576"):
        export(out, tmp_path / "a.xlsx")
    assert os.listdir(tmp_path) == ["out"]


def test_an_unfinished_run_is_held_to_the_row_limit_too(out, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.deliver.xlsx.MAX_ROWS", 2)
    with pytest.raises(UsageError, match="limit of 2 rows"):
        export(write_dataset(out, {"a": [1, 2, 3]}, finished=False), tmp_path / "a.xlsx")


def test_a_dataset_too_large_to_sort_is_streamed_whole(out, tmp_path):
    texts = [f"{n:04}" * 5000 for n in range(2500)]
    write_dataset(out, {"a": texts, "b": [[text[:4]] for text in texts]}, part_rows=1000)
    export(out, tmp_path / "a.jsonl")
    rows = sorted((row["a"], row["b"]) for row in json_rows(tmp_path / "a.jsonl"))
    assert rows == [(text, [text[:4]]) for text in texts]


def test_no_rows_give_a_header(out, tmp_path):
    write_dataset(out, every_type()[:0])
    for suffix, read in READERS.items():
        assert export(out, tmp_path / f"a.{suffix}").rows == 0
        assert read(tmp_path / f"a.{suffix}") == []
    assert (tmp_path / "a.csv").read_text("utf-8-sig").startswith('"text","texts"')


def test_an_unfinished_run_is_said_to_be_so(out, tmp_path):
    result = cli("export", write_dataset(out, {"a": [1]}, finished=False), tmp_path / "a.csv")
    assert result.returncode == 3
    assert "has not finished" in result.stdout
    assert csv_rows(tmp_path / "a.csv")[0]["a"] == "1"


def test_a_killed_export_leaves_the_old_file(out, tmp_path):
    (file := tmp_path / "a.xlsx").write_text("old")
    process = start("export", write_dataset(out, {"a": pa.arange(0, 1_000_000)}), file)
    wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".pipeline-export-*/*")))
    process.kill()
    process.communicate()
    assert file.read_text() == "old"


@posix_only
@pytest.mark.parametrize("suffix", READERS)
def test_a_full_disk_leaves_the_old_file(out, tmp_path, suffix):
    import resource

    (file := tmp_path / f"a.{suffix}").write_text("old")
    write_dataset(out, {"a": pa.arange(0, 20_000)})
    limit = (resource.RLIMIT_FSIZE, (200_000, 200_000))
    result = cli("export", out, file, preexec_fn=lambda: resource.setrlimit(*limit))
    assert result.returncode == 1
    assert "free space" in result.stderr
    assert file.read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == [file.name, "out"]


def test_a_name_that_the_disk_cannot_hold_is_an_error(out, tmp_path):
    result = cli("export", write_dataset(out, {"a": [1]}), tmp_path / f"{'n' * 300}.csv")
    assert (result.returncode, "Check the path" in result.stderr) == (1, True)
    assert os.listdir(tmp_path) == ["out"]


def test_a_damaged_part_is_named(out, tmp_path):
    write_dataset(out, {"a": [1]})
    next(out.glob("data/*.parquet")).write_bytes(b"PAR1 and no more")
    with pytest.raises(UsageError, match="damaged"):
        export(out, tmp_path / "a.csv")
    assert os.listdir(tmp_path) == ["out"]


@posix_only
def test_a_replaced_file_keeps_its_permissions_and_its_link(out, tmp_path):
    (private := tmp_path / "private").touch(0o600)
    (tmp_path / "a.csv").symlink_to(private)
    export(write_dataset(out, {"a": [1]}), tmp_path / "a.csv")
    assert csv_rows(private)[0]["a"] == "1"
    assert private.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("file", "columns", "complaint"),
    [
        ("a.xls", [], "names no format"),
        ("out/a.csv", [], "inside the dataset"),
        ("s3://bucket/a.csv", [], "not to a URL"),
        ("a.csv", ["titel"], 'Did you mean "title"'),
        ("a.csv", ["title", "title"], "twice"),
    ],
)
def test_a_wrong_request_is_refused(out, tmp_path, monkeypatch, file, columns, complaint):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=complaint):
        export(write_dataset(out, {"title": ["a"]}), file, columns=columns)
    assert os.listdir(tmp_path) == ["out"]


def test_an_export_does_without_pandas(out, tmp_path):
    script = (
        "import sys, pipeline\n"
        "for suffix in 'csv', 'jsonl', 'xlsx': pipeline.export('out', 'a.' + suffix)\n"
        "sys.exit('pandas' in sys.modules)"
    )
    write_dataset(out, every_type())
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
