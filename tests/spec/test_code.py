import subprocess
import sys

import pytest

from support import write_files

SCRIPT = """
import re, pipeline, rules
PATTERN, WORDS = re.compile("a+"), {"x", "y", "z"}
def helper(text): return text.upper()
def field(node): return helper(node.text), PATTERN, WORDS, rules.clean
print(pipeline.Spec({"a": field}).fingerprint())
unrelated = 1
"""
FILES = {
    "job.py": SCRIPT,
    "rules.py": "from deep import K\ndef clean(): return K",
    "deep.py": "K = 1",
}


def fingerprint(folder, files):
    write_files(folder, files)
    return subprocess.check_output([sys.executable, "-B", folder / "job.py"])


@pytest.mark.parametrize(
    ("name", "old", "new", "matters"),
    [
        ("job.py", "upper", "lower", True),
        ("job.py", "a+", "b+", True),
        ("job.py", '"z"', '"q"', True),
        ("deep.py", "1", "2", True),
        ("job.py", "unrelated = 1", "unrelated = 2", False),
        ("job.py", "def helper", "# A comment.\n\ndef helper", False),
        ("deep.py", "K = 1", "K=1  # A comment.", False),
    ],
)
def test_only_code_that_a_function_reaches_changes_the_fingerprint(
    tmp_path, name, old, new, matters
):
    before = fingerprint(tmp_path / "a", FILES)
    after = fingerprint(tmp_path / "b", FILES | {name: FILES[name].replace(old, new)})
    assert (before != after) == matters
