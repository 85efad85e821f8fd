"""A message names an option as its reader would write it."""

import ast
import pickle
import re

import pytest

from pipeline import Report, ShrinkError
from pipeline.option_names import for_python
from support import ROOT

# These speak only to a terminal, or of a command that Python has no function for.
FOR_TERMINALS = re.compile(
    r"(cli|web)/|option_names|cluster/(?!connect|runner)|dataset/changes|suggest/empty_pages"
)


def test_python_is_told_of_no_option_that_only_the_command_has():
    left = []
    for file in (ROOT / "pipeline").rglob("*.py"):
        if FOR_TERMINALS.match(file.relative_to(ROOT / "pipeline").as_posix()):
            continue
        for node in ast.walk(ast.parse(file.read_bytes())):
            text = node.value if isinstance(node, ast.Constant) else None
            # --skipped ends a whole command, which anyone may run.
            if isinstance(text, str):
                told = for_python(text).removeprefix(text)
                left += [
                    o for o in re.findall(r" --(?!skipped)[a-z][a-z-]*", text) if o not in told
                ]
    assert left == []


@pytest.mark.parametrize("text", ["a/b--overwrite", "--overwrite-all", ".btn--format"])
def test_a_name_that_only_holds_an_option_stays(text):
    assert for_python(text) == text


def test_a_quoted_path_or_value_is_never_rewritten():
    text = 'The file "tar --exclude explained.html" has the value "ls --format long".'
    assert for_python(text).startswith(text)


def test_errors_and_reports_have_both_wordings():
    error = pickle.loads(pickle.dumps(ShrinkError("Use --allow-shrink.", ("price",))))
    assert error.for_terminal == "Use --allow-shrink."
    assert str(error) == "Use --allow-shrink. In Python, --allow-shrink is allow_shrink=True."
    assert error.emptied == ("price",)
    report = Report(notes=["Pass --verbatim."])
    assert "verbatim=True" in str(report)
    assert "verbatim=True" in report._repr_html_()
    assert "--verbatim" in report.text(report.alerts())
