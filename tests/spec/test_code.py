import importlib
import os
import subprocess
import sys

import cloudpickle
import pytest

import pipeline
from pipeline.spec import code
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
    ("lines", "matters"),
    [
        (
            "import pandas\nT = pandas.Series([*range(99), VALUE, *range(99)])\nf = lambda p: T[5]",
            True,
        ),
        ("f = {'a': VALUE}.get", True),
        ("class F:\n _rate = VALUE\n def __call__(self, p): return self._rate\nf = F()", True),
        ("class F:\n __slots__ = ['a']\n def __call__(self, p): pass\nf = F()\nf.a = VALUE", True),
        ("W = list('abc')\nT = [W[:VALUE], W[VALUE:]]\nf = lambda p: T", True),
        ("A = [[], ['x'], ['y']]\nT = [*A, A[VALUE]]\nf = lambda p: T", True),
        ("path = VALUE\nf = lambda page: page.path", False),
    ],
)
def test_the_values_that_a_script_s_function_uses_are_part_of_it(tmp_path, lines, matters):
    script = f"{lines}\nimport pipeline\nprint(pipeline.Spec({{'a': f}}).fingerprint())"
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


RATES = """
import sqlite3, time
from decimal import Decimal

BASE = 1.0
RATE = Decimal(str(BASE))
NAMES = {}
STARTED = time.time()
_unit = "kg"
_db = None
HISTORY = []

def set_unit(unit):
    global _unit
    _unit = unit

def unit():
    return _unit

def label(page):
    global _db
    _db = _db or sqlite3.connect(":memory:")
    return f"{RATE} {NAMES} {unit()} {globals().get('EXTRA')}"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes a module and imports it, as a notebook would."""
    names = []
    monkeypatch.syspath_prepend(tmp_path)

    def load(name, text):
        write_files(tmp_path, {f"{name}.py": text})
        names.append(name)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield load
    for name in names:
        del sys.modules[name]


def value_of(function, shop):
    return pipeline.preview(shop, pipeline.Spec({"v": function}), 1).rows[0]["v"]


def test_values_assigned_to_a_module_reach_the_workers(load, shop, out):
    rates = load("rates", RATES)
    alias = load("alias", "from rates import NAMES\ndef names(page): return str(NAMES)")
    rates.RATE, rates.EXTRA = rates.Decimal("2.5"), 7
    rates.NAMES["a"] = 1
    rates.set_unit("lb")
    assert rates.label(None) == value_of(rates.label, shop) == "2.5 {'a': 1} lb 7"
    assert value_of(alias.names, shop) == "{'a': 1}"

    pipeline.run(shop, out, pipeline.Spec({"v": rates.label}), workers=1, progress=False)
    rates.RATE = rates.Decimal(3)
    with pytest.raises(pipeline.UsageError, match="--overwrite"):
        pipeline.run(shop, out, pipeline.Spec({"v": rates.label}), workers=1, progress=False)


def test_what_a_module_computes_for_itself_is_no_change(load, tmp_path):
    rates = load("rates", RATES)
    before = code.describe(rates.label)
    importlib.reload(rates).label(None)
    rates.HISTORY.append("of no use to label")
    assert code.describe(rates.label) == before

    timed = "import time\nSEEN = []\nSEEN.append(time.time())\ndef f(page): return 1"
    script = "import pipeline; print(pipeline.Spec.load(__file__[:-2] + 'yaml').fingerprint())"
    files = {"timed.py": timed, "job.yaml": "fields: {v: {function: 'timed:f'}}", "job.py": script}
    assert fingerprint(tmp_path, files) == fingerprint(tmp_path, files)


KEEPERS = {
    "cache": "C = {}\ndef f(p):\n C[p is None] = 1\n return ANSWER",
    "nested": "C = {'seen': []}\ndef f(p):\n C['seen'].append(1)\n return ANSWER",
    "counter": "N = 0\ndef count():\n global N\n N += 1\ndef f(p): return count() or ANSWER",
    "model": "M = None\ndef f(p):\n global M\n M = M or {'w': ANSWER}\n return M['w']",
    "lock": "import threading\nC = {}\ndef f(p): C.setdefault(1, threading.Lock())",
    "lookup": "from collections import *\nC = defaultdict(int)\ndef f(p): return C[1] + ANSWER",
    "default": "def f(p, cache={}): return cache.setdefault(1, ANSWER)",
    "closure": (
        "import functools\ndef memo(g):\n c = {}\n"
        " return functools.wraps(g)(lambda p: c.setdefault(1, g(p)))\n"
        "@memo\ndef f(p): return ANSWER"
    ),
    "logger": "import logging\nL = logging.getLogger('x')\ndef f(p): return L.info('') or ANSWER",
}  # fmt: skip


@pytest.mark.parametrize("text", KEEPERS.values(), ids=KEEPERS)
def test_trying_a_function_out_is_no_change(load, text):
    keeper = load("keeper", text.replace("ANSWER", "1"))
    before = code.describe(keeper.f)
    keeper.f(None)
    assert code.describe(keeper.f) == before
    assert cloudpickle.dumps(code.module_state([keeper.f]))


def test_a_lazy_value_reaches_the_workers_until_its_module_is_edited(load, tmp_path, shop):
    keeper = load("keeper", KEEPERS["model"].replace("ANSWER", "1"))
    keeper.M = {"w": 5}
    assert value_of(keeper.f, shop) == "5"
    write_files(tmp_path, {"keeper.py": KEEPERS["model"].replace("ANSWER", "22")})
    assert value_of(keeper.f, shop) == "22"


@pytest.mark.parametrize("fill", ["T['a'] = 1", "def fill(): T.update(a=1)\ndone = fill()"])
def test_a_script_resumes_what_the_command_began(tmp_path, fill):
    script = "import pipeline; print(pipeline.Spec.load(__file__[:-2] + 'yaml').fingerprint())"
    files = {
        "table.py": f"T = {{}}\n{fill}\ndef f(page): return T",
        "job.yaml": "fields: {v: {function: 'table:f'}}",
    }
    by_name = fingerprint(tmp_path, files | {"job.py": script})
    assert fingerprint(tmp_path, {"job.py": f"import table; {script}"}) == by_name


def test_a_module_s_side_effects_are_not_repeated_in_this_process(load, tmp_path):
    log = tmp_path / "log"
    text = f"from pathlib import Path\nN = Path({str(log)!r}).write_text('')\ndef f(p): return N"
    module = load("logging_rules", text)
    log.write_text("kept")
    code.describe(module.f)
    assert log.read_text() == "kept"


def test_an_edit_needs_no_reload_unless_values_were_also_assigned(load, tmp_path, shop):
    rates = load("rates", RATES)
    code.describe(rates.label)
    write_files(tmp_path, {"rates.py": RATES.replace('"kg"', '"tons"')})
    assert value_of(rates.label, shop) == "1.0 {} tons None"
    rates.RATE = 2
    with pytest.raises(pipeline.SpecError, match=r"rates\.RATE .* importlib\.reload\(rates\)"):
        value_of(rates.label, shop)


def test_a_constant_edited_before_the_first_use_is_not_taken_for_assigned(
    load, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    rates = load("rates", RATES)
    os.utime(rates.__spec__.cached, (0, 0))
    write_files(tmp_path, {"rates.py": RATES.replace('"kg"', '"tons"')})
    with pytest.raises(pipeline.SpecError, match=r"rates\._unit now has two values"):
        code.describe(rates.label)
    assert code.describe(importlib.reload(rates).label)


def test_a_function_added_to_an_imported_module_is_found(load, tmp_path):
    load("growing", "def old(page): return 1")
    write_files(tmp_path, {"growing.py": "def old(page): return 1\ndef new(page): return 2"})
    assert code.import_function("growing:new", str(tmp_path))(None) == 2
