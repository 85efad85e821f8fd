from manual import examples, run_example
from support import stored_rows

PAGE = "docs/suggest.md"


def test_the_command_prints_the_spec_shown_and_python_runs_one(tmp_path):
    command, shown, _examples, _survey, python = examples(PAGE)
    run_example(command, tmp_path)
    # The order of fields of like merit depends on the trained model of the main text.
    printed = (tmp_path / "shop.yaml").read_text(encoding="utf-8")
    assert sorted(printed.splitlines()) == sorted(shown.text.splitlines())
    assert len(stored_rows(tmp_path / "out")) == 240
    run_example(python, tmp_path)
    rows = {row["name"]: row["tags"] for row in stored_rows(tmp_path / "some")}
    assert rows["Limed ash desk"] == ["ash", "Limed"]
