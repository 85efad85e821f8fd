import subprocess
import sys

import pytest

import pipeline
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


@pytest.mark.parametrize(
    ("code", "matters"),
    [
        (
            "import pandas\nT = pandas.Series([*range(99), VALUE, *range(99)])\nf = lambda p: T[5]",
            True,
        ),
        ("f = {'a': VALUE}.get", True),
        ("class F:\n _rate = VALUE\n def __call__(self, p): return self._rate\nf = F()", True),
        ("class F:\n __slots__ = ['a']\n def __call__(self, p): pass\nf = F()\nf.a = VALUE", True),
        ("path = VALUE\nf = lambda page: page.path", False),
    ],
)
def test_the_values_that_a_script_s_function_uses_are_part_of_it(tmp_path, code, matters):
    script = f"{code}\nimport pipeline\nprint(pipeline.Spec({{'a': f}}).fingerprint())"
    first, same, other = (
        fingerprint(tmp_path, {"job.py": script.replace("VALUE", n)}) for n in "112"
    )
    assert first == same
    assert (first != other) == matters


def test_each_spec_gets_the_module_beside_it(shop, tmp_path):
    for name in "aba":
        files = {
            "s.yaml": "fields: {v: {function: 'twin:f'}}",
            "twin.py": f"def f(_): return {name!r}",
        }
        spec = write_files(tmp_path / name, files) / "s.yaml"
        assert pipeline.preview(shop, spec, 1).rows[0]["v"] == name
