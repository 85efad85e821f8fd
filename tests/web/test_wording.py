"""The page's rewordings, against the messages that the package has."""

import ast
import re

import pytest

from pipeline.web.wording import REWORDINGS, for_the_page
from support import ROOT

# The parts whose messages reach the page.
SHOWN = ("api", "dataset", "job", "report.py", "deliver/lines.py", "deliver/xlsx.py")


def texts(node):
    """Each string but docstrings, with X for what an f-string fills in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


@pytest.fixture(scope="module")
def messages():
    places = [ROOT / "pipeline" / name for name in SHOWN]
    files = [file for one in places for file in (one.rglob("*.py") if one.is_dir() else [one])]
    return [text for file in files for text in texts(ast.parse(file.read_bytes()))]


@pytest.mark.parametrize("pattern", REWORDINGS)
def test_each_rewording_still_has_its_message(messages, pattern):
    assert any(re.search(pattern, message) for message in messages)


def test_no_message_names_an_option_without_saying_that_it_takes_a_terminal(messages):
    reworded = map(for_the_page, messages)
    # --key and --all are for comparing two datasets, which the page does not do.
    terminal = re.compile(r" --(?!key |all )[a-z]|the same command")
    assert [text for text in reworded if terminal.search(text) and "terminal" not in text] == []
