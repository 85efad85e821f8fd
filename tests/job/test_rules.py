"""The version of the reading rules follows the code, with nobody's help."""

import ast
import shutil
import sys
from pathlib import Path

import pytest

import pipeline
from pipeline.job import rules
from support import SHOP_SPEC, cli_json, stored_rows, upgraded, write_files

CODE = '"""Words."""\nimport re\nA = "a b"\ndef f(x):\n    """Why."""\n    return x  # As it is.\n'


@pytest.fixture
def version(tmp_path, monkeypatch):
    monkeypatch.setattr(rules, "_PACKAGE", tmp_path)

    def of(files):
        shutil.rmtree(tmp_path / "part", ignore_errors=True)
        write_files(tmp_path / "part", files)
        return rules.Rules("tested", ("part",), ("a_parser",), ("part/fast",)).fingerprint()

    return of


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": CODE.replace("\n", "\r\n")},
        {"deep/b.py": CODE},
        {"a.py": CODE, "fast/__init__.py": "B = 1"},
    ],
)
def test_what_cannot_change_a_value_does_not_count(version, files):
    assert version({"a.py": CODE}) == version(files)


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": CODE.replace("a b", "a  b")},
        {"a.py": CODE.replace("return x", "return -x")},
        {"a.py": CODE, "new/b.py": "B = 1"},
        {"a.py": CODE, "words.txt": "yes"},
    ],
)
def test_any_other_change_counts(version, files):
    assert version({"a.py": CODE}) != version(files)


def test_a_librarys_version_counts(version, tmp_path, monkeypatch):
    for number in ("1.0", "1.1"):
        (tmp_path / number / f"A_Parser-{number}.dist-info").mkdir(parents=True)
        monkeypatch.syspath_prepend(tmp_path / number)
        assert version({"a.py": CODE})["tested rules"].endswith(f", a_parser {number}")


def test_the_rules_cover_all_that_their_code_imports():
    """A module that is split off must join the rules, or be known to decide no value."""
    neutral = ("errors", "display", "report", "dataset", "storage", "guard", "job/batch")
    neutral += ("job/paused", "extraction/projection", "credentials")
    covered = set(map(Path, rules.PAGES.files()))
    imported = {
        node.module.removeprefix("pipeline.").replace(".", "/")
        for file in covered
        if file.suffix == ".py"
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("pipeline.")
    }
    assert not {name for name in imported if not name.startswith((*rules.PAGES.code, *neutral))}


@pytest.mark.parametrize("kind", [rules.PACKING, rules.PAGES, rules.LOGS])
def test_the_rules_name_every_library_that_their_code_imports(kind):
    plumbing = {"pipeline", "msgspec", "numpy", "pandas", "pyarrow", "zlib_ng", "cloudpickle"}
    plumbing |= {"stringzilla", *sys.stdlib_module_names}
    plumbing |= {"yaml", "ruamel", "dask"}  # A spec counts as it was read.
    imported = {
        str(getattr(node, "module", node.names[0].name)).partition(".")[0]
        for file in map(Path, kind.files())
        if file.suffix == ".py"
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    assert imported - plumbing <= set(kind.libraries)


@pytest.mark.slow
def test_after_an_upgrade_the_same_command_reads_again_and_says_why(shop, out, tmp_path):
    command = ["run", shop, out, "-f", "t=h1", "--workers", 1]
    cli_json(*command)
    write_files(shop, {"new.html": "<h1>Item 99"})
    report = cli_json(*command, **upgraded(tmp_path, "v2 "))
    assert (report["reused"], report["removed"]) == (0, 0)
    assert "because an upgrade changed how it is read" in report["notes"][0]
    assert [row["t"][:7] for row in stored_rows(out)] == ["v2 Item"] * 25
    report = cli_json(*command, **upgraded(tmp_path, "v2 "))
    assert (report["reused"], report["notes"]) == (25, [])


def test_a_changed_spec_is_still_refused_after_an_upgrade(shop, out, monkeypatch):
    pipeline.run(shop, out, SHOP_SPEC, workers=1)
    monkeypatch.setattr(rules.Rules, "_digest", lambda _: "new")
    with pytest.raises(pipeline.UsageError, match="another spec") as refusal:
        pipeline.run(shop, out, {"fields": {"title": "h2"}})
    assert "rules" not in str(refusal.value).partition("\n")[2]


def test_a_cluster_must_have_the_clients_version_of_what_decides_values(shop, out):
    from types import SimpleNamespace

    from pipeline.cluster.shipping import _needs_of

    pipeline.run(shop, out, SHOP_SPEC, workers=1)
    needs = _needs_of(SimpleNamespace(output=pipeline.open_dataset(out)))
    assert needs.problem() is None
    for library in rules.installed(["selectolax", "ada_url"]):
        assert library.replace(" ", "==").replace("_", "-") in needs.pins
