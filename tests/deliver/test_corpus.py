"""Sections as rows, Markdown files, near-duplicates, and a query's rows in a file."""

import json
import random

import duckdb
import pyarrow as pa
import pytest
import yaml

import pipeline
from made_datasets import write_dataset
from pipeline import UsageError, export
from pipeline.deliver.dedupe import repeats
from support import cli, cli_json, write_files

TITLE = '../x"\n---\nevil: \x85\x9f\u2028😀'
FIELDS = {
    "no": {"css": "title", "raw": True},
    "body": {"css": "main", "type": "markdown"},
    "parts": {"css": "main", "type": "sections"},
}


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    page = f"<meta charset=utf-8><title>{TITLE}</title><main><h1>Oak</h1>"
    pages = {"a/b.html": f"{page}<h2>Care</h2>Oil it.", "a-b.html": page, "c.html": "<p>"}
    write_files(folder / "site", pages)
    pipeline.run(folder / "site", folder / "out", {"fields": FIELDS}, workers=1, progress=False)
    return folder / "out"


def json_rows(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def test_sections_are_unnested_without_the_pages_whole_text(manual, tmp_path):
    report = export(manual, file := tmp_path / "a.jsonl", unnest="parts", dedupe="markdown")
    assert (report.rows, report.duplicates) == (2, 1)
    assert [(row["markdown"], "body" in row) for row in json_rows(file)] == [
        ("# Oak", False), ("## Care\n\nOil it.", False)
    ]  # fmt: skip
    export(manual, file, unnest="parts", columns=["body"])
    assert json_rows(file)[0] == {"body": "# Oak"}


def test_each_row_is_a_markdown_file_with_its_front_matter(manual, tmp_path):
    for _ in range(2):
        assert not export(manual, tmp_path / "md", format="markdown").notes
    files = [path.read_text("utf-8").split("\n---\n\n") for path in (tmp_path / "md").iterdir()]
    found = {yaml.safe_load(front)["_path"]: (yaml.safe_load(front)["no"], b) for front, b in files}
    assert found["a/b.html"] == (TITLE, "# Oak\n\n## Care\n\nOil it.\n") and len(found) == 3
    assert (
        "remain: 3" in export(manual, tmp_path / "md", format="markdown", unnest="parts").notes[0]
    )
    with pytest.raises(UsageError, match="type: markdown"):
        export(manual, tmp_path / "md", format="markdown", columns=["no"])


def test_a_path_cannot_leave_the_folder(out, tmp_path):
    paths = ["../../x", "/etc/x", "..\\x", "NUL", "𠮷" * 300, "..", "a", "A"]
    write_dataset(out, pa.table({"markdown": paths, "_path": paths}))
    export(out, tmp_path / "a" / "md", format="markdown")
    assert [path.parent.name for path in tmp_path.rglob("*.md")] == ["md"] * len(paths)


def test_texts_go_if_they_share_most_of_their_runs():
    rng, texts = random.Random(1), []
    for number in range(200):
        words = [chr(0x4E00 + rng.randrange(5000)) for _ in range(200)]
        spell = "".join if number % 2 else lambda some: " ".join(f"w{ord(w)}" for w in some)
        texts += [spell(words), spell(words[:190]).upper(), spell(words[:125])]
    texts += [None, None, "", "", "Oak, ash", "oak ash!", "oak elm"]
    found = repeats(pa.array(texts[n : n + 2], pa.string()) for n in range(0, len(texts), 2))
    assert found.tolist() == [False, True, False] * 200 + [False] * 5 + [True, False]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_a_query_goes_to_a_file(manual, tmp_path, suffix):
    query = """SELECT count(*) AS n, sum(_row) AS s, {'a': [1.5]} AS r, '=1'::ENUM('=1') AS e,
        TIME '10:30' AS t, NULL AS z, true AS b FROM data JOIN old USING (_path, _row)"""
    export(manual, file := tmp_path / f"a.{suffix}", query=query, others={"old": manual})
    if suffix == "xlsx":
        row = list(pytest.importorskip("openpyxl").load_workbook(file).active.values)[1]
    else:
        row = duckdb.sql(f"FROM '{file}'").fetchall()[0]
    assert row[:2] + row[5:] == (3, 0, None, True) and "1.5" in str(row[2])
    assert row[3] == ("'=1" if suffix == "csv" else "=1") and str(row[4]).startswith("10:30")


@pytest.mark.slow
def test_the_commands(manual, tmp_path):
    query, file = "SELECT count(*) AS n FROM data, old", tmp_path / "n.jsonl"
    assert cli_json("sql", manual, query, "--with", f"old={manual}", "--output", file)["rows"] == 1
    assert json_rows(file) == [{"n": 9}]
    assert "--with old=" in cli("sql", manual, query, "--with", manual).stderr
    assert "1 near-duplicates left out" in cli("export", manual, file, "--dedupe", "no").stdout


def test_what_cannot_be_written_is_refused(manual, tmp_path):
    for keys, message in [
        ({"query": "FROM data", "others": {"Data": manual}}, "is taken"),
        ({"query": "SELECT INTERVAL 1 DAY AS d"}, "::VARCHAR"),
        ({"query": "FROM data JOIN History USING (_path)"}, "history: true"),
        ({"dedupe": "_row"}, "not a column of text"),
    ]:
        with pytest.raises(UsageError, match=message):
            export(manual, tmp_path / "a.csv", **keys)
    assert not list(tmp_path.iterdir())
