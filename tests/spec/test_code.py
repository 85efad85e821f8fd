import decimal
import functools
import importlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys

import pytest

import pipeline
from pipeline.spec import code
from support import stored_rows, write_files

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
        ("class A: 'Times VALUE.'\nf = lambda p: A.__doc__", True),
        ("import dataclasses as d\n@d.dataclass\nclass f:\n a: object = lambda: VALUE", True),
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


RULES = """
import abc, collections, dataclasses, enum, functools, logging, socket, sqlite3, string, threading
import typing, xml.dom.minidom
from os import environ
from pathlib import Path
from random import choice

PCT = 20 / 100
TABLE = collections.defaultdict(int, a=1)
TEMPLATE = string.Template("$a!")
TEXT = (Path(__file__).parent / "data.txt").read_text()
WORDS = {"oak", "ash", "elm", "fir"}
LOCK, LOG, DB = threading.Lock(), logging.getLogger("rules"), sqlite3.connect(":memory:")
DB.execute("create table t as select 1 as n")
SOCKET, UNUSED = socket.socket(socket.AF_INET), (n for n in "ab")
SOCKET.close()
MODEL, REGISTRY, T = None, {}, typing.TypeVar("T")

class Config:
    VAT = 0.2

@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: int = 1
    tags: list[str] = dataclasses.field(default_factory=list)

@dataclasses.dataclass
class Settings(typing.Generic[T]):
    rate: float = 1.0
    @functools.cached_property
    def unit(self): return "kg"
SETTINGS = Settings()

class Size(enum.Enum):
    S = (1, "small")
    def __init__(self, n, word): self.word = word

class Pair(typing.NamedTuple):
    a: int

class Base(abc.ABC):
    def __init_subclass__(cls): REGISTRY[cls.__name__] = cls
    def rate(self): return PCT
class Child(Base):
    def rate(self): return super().rate() + 1

@functools.lru_cache(maxsize=9)
def cached(n): return cached(n - 1) if n else PCT

@functools.singledispatch
def show(value): return "other"
@show.register
def _(value: int): return PCT

def locked():
    with LOCK:
        LOG.debug("hello")
        return PCT

def model():
    global MODEL
    MODEL = MODEL or {"w": 1}
    return MODEL

def inner():
    import shop.rates
    from shop.rates import get
    return shop.rates.RATE, get()
"""
MODULES = {
    "rules.py": RULES,
    "data.txt": "old",
    "shop/__init__.py": "",
    "shop/rates.py": "RATE = 1\ndef get():\n from . import deep\n return RATE + deep.K",
    "shop/deep.py": "K = 1",
}
# What a notebook's function returns, and a change in the notebook that alters it.
CASES = {
    "class attribute": ("rules.Config.VAT", "rules.Config.VAT = 0.5"),
    "dataclass": ("rules.SETTINGS, Settings().unit", "rules.SETTINGS.rate = 2"),
    "slots": ("dataclasses.asdict(rules.P)", "rules.P = rules.Point(5)"),
    "computed": ("rules.PCT, sorted(rules.WORDS), rules.Pair(1)", "rules.PCT = 0.5"),
    "defaultdict": ("rules.TABLE['a']", "rules.TABLE['a'] = 2"),
    "template": ("rules.TEMPLATE.substitute(a=1)", "rules.TEMPLATE.template = '$a?'"),
    "file": ("rules.TEXT", "Path('data.txt').write_text('new'); importlib.reload(rules)"),
    "enum": ("rules.Size.S.word, rules.Size((1, 'small'))", "rules.Size.S.word = 'tiny'"),
    "registry": ("rules.REGISTRY['Child']().rate()", "rules.PCT = 3"),
    "subclass": ("rules.Child().rate()", "rules.PCT = 3"),
    "lru_cache": ("rules.cached(2)", "rules.PCT = 3; rules.cached.cache_clear()"),
    "singledispatch": ("rules.show(1), rules.show('')", "rules.PCT = 3"),
    "lock and logger": ("rules.locked()", "rules.PCT = 3"),
    "connection": (
        "rules.DB.execute('select n from t').fetchall()",
        "rules.DB.execute('update t set n = 2'); rules.DB.commit()",
    ),
    "import in the body": ("rules.inner()", "import shop.deep; shop.deep.K = 5"),
    "shared globals": ("rules.model() is rules.MODEL, rules.MODEL", "rules.MODEL = {'w': 2}"),
    "library state": ("rules.choice([rules.PCT]), 'NONE' in rules.environ", "rules.PCT = 3"),
    "submodule": ("rules.xml.dom.minidom.Node.TEXT_NODE + rules.PCT", "rules.PCT = 3"),
    "getattr": ("getattr(shop.rates, 'RA' + str('TE'))", "shop.rates.RATE = 3"),
}  # fmt: skip
NOTEBOOK = """
import dataclasses, importlib, json, sys
from pathlib import Path
import cloudpickle, pipeline, rules, shop.rates
from rules import Settings

def state(function):
    spec = pipeline.Spec({"v": function})
    return [spec.fingerprint(), cloudpickle.dumps(spec).hex(), repr(function(None))]

results = {}
for name, (expression, change) in json.loads(sys.argv[1]).items():
    importlib.reload(rules).P = rules.Point()
    function = eval(f"lambda page: ({expression})")
    before = state(function)
    exec(change)
    results[name] = [before, state(function)]
print(json.dumps(results))
"""
WORKER = """
import json, pickle, sys
specs = (pickle.loads(bytes.fromhex(text)) for text in json.load(sys.stdin))
print(json.dumps([repr(spec.functions[0](None)) for spec in specs]))
"""


def notebook(folder, seed, cases=CASES):
    write_files(folder, MODULES | {"job.py": NOTEBOOK})
    command = [sys.executable, "-B", "job.py", json.dumps(cases)]
    environment = os.environ | {"PYTHONHASHSEED": seed}
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment))


def on_a_worker(*pickles):
    command = [sys.executable, "-c", WORKER]
    return json.loads(subprocess.check_output(command, input=json.dumps(pickles), text=True))


@pytest.fixture(scope="module")
def notebooks(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("notebook") for _ in range(2)]
    results = list(map(notebook, folders, "12"))
    for folder in folders:
        shutil.rmtree(folder)
    return results


@pytest.mark.parametrize("case", CASES)
def test_a_worker_without_the_files_gives_what_a_call_gives(notebooks, case):
    (old_version, old_pickle, old), (new_version, new_pickle, new) = notebooks[0][case]
    assert old != new
    assert on_a_worker(old_pickle, new_pickle) == [old, new]
    assert old_version != new_version
    assert [state[0] for state in notebooks[1][case]] == [old_version, new_version]


def test_what_cannot_be_pickled_is_made_by_import_and_never_counts_as_the_same(tmp_path):
    cases = {"socket": ("int(rules.SOCKET.family) + rules.PCT", "rules.PCT = 1")}
    first, second = (notebook(tmp_path, "1", cases)["socket"][1] for _ in range(2))
    assert on_a_worker(first[1]) == [first[2]]
    assert first[0] != second[0]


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


def run(shop, out, function, **options):
    spec = pipeline.Spec({"v": function})
    pipeline.run(shop, out, spec, workers=1, progress=False, **options)
    return {row["v"] for row in stored_rows(out)}


def test_a_changed_value_has_every_page_read_again(load, shop, out, tmp_path):
    rates = load("rates", "RATE = 1\ndef f(page): return RATE")
    write_files(tmp_path, {"rates.py": "def f(page): return 'edited, but not reloaded'"})
    assert run(shop, out, rates.f) == {"1"}
    parts = set(out.rglob("*.parquet"))
    pipeline.preview(shop, pipeline.Spec({"v": rates.f}))
    assert run(shop, out, rates.f) == {"1"}
    assert set(out.rglob("*.parquet")) == parts
    rates.RATE = 2
    assert run(shop, out, rates.f) == {"2"}

    rates.RATE = 3
    for number in range(3):
        shutil.rmtree(shop / f"d{number}")
    with pytest.raises(pipeline.ShrinkError):
        run(shop, out, rates.f)
    assert [row["v"] for row in stored_rows(out)] == ["2"] * 24
    assert run(shop, out, rates.f, allow_shrink=True) == {"3"}


@pytest.mark.parametrize("rest", ["", " on cpython-311, values 0123456789abcdef"])
def test_a_dataset_with_an_earlier_release_s_hash_is_read_again(load, shop, out, rest):
    rates = load("rates", "RATE = 1\ndef f(page): return RATE")
    run(shop, out, rates.f)
    manifest = out / "_state" / "manifest.json"
    manifest.write_text(re.sub(r"\(code .*?\)", f"(code 0123456789ab{rest})", manifest.read_text()))
    rates.RATE = 2
    assert run(shop, out, rates.f) == {"2"}


KEEPERS = {
    "lru_cache": "import functools\n@functools.cache\ndef f(p): return 1",
    "cached library": "import functools, reprlib\nf = functools.cache(reprlib.repr)",
    "logger": "import logging\nL = logging.getLogger('x')\ndef f(p): L.info('')",
}


@pytest.mark.parametrize("text", KEEPERS.values(), ids=KEEPERS)
def test_a_filled_functools_cache_is_no_change(load, text):
    keeper = load("keeper", text)
    before = code.describe(keeper.f)
    keeper.f(None)
    assert code.describe(keeper.f) == before
    assert pickle.loads(code.dumps(keeper.f))(2) == keeper.f(2)


TABLES = {
    "global": "def f(p): return CACHE.setdefault(p, 1)",
    "default": "def f(p, cache=CACHE): return cache.setdefault(p, 1)",
    "closure": "def make(cache): return lambda p: cache.setdefault(p, 1)\nf = make(CACHE)",
    "attribute": "class F:\n def __call__(s, p): return s.memo.setdefault(p, 1)\n"
    "f = F()\nf.memo = CACHE",
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_dict_counts_whatever_its_name_even_without_source_text(text):
    typed = {"__name__": "__main__"}
    exec(f"CACHE = {{}}\n{text}", typed)
    before = code.describe(typed["f"])
    typed["CACHE"]["EUR"] = 2
    assert code.describe(typed["f"]) != before
    assert pickle.loads(code.dumps(typed["f"]))("EUR") == 2
    typed["CACHE"].clear()
    assert code.describe(typed["f"]) == before


def test_a_value_that_a_worker_would_take_from_the_file_by_name_is_refused(load):
    text = "class One:\n def __reduce__(self): return 'ONE'\nONE = One()\ndef f(p): return ONE"
    with pytest.raises(pipeline.UsageError, match="only by its name"):
        code.describe(load("single", text).f)


def test_a_copy_leaves_the_user_s_module_alone(load):
    text = "K = 1\nclass C:\n def k(self): return K\n"
    rates = load("rates", text + "def f(p):\n import rates\n return C().k() + rates.K")
    copy = pickle.loads(pickle.dumps(pipeline.Spec({"v": rates.f})))
    rates.K = 5
    assert (sys.modules["rates"], rates.f(None), copy.functions[0](None)) == (rates, 10, 2)


def test_a_class_that_cloudpickle_would_empty_keeps_its_fields(load):
    text = "import msgspec\nclass S(msgspec.Struct):\n a: int = 3\ndef f(p): return S()"
    spec = pipeline.Spec({"v": load("structs", text).f})
    assert on_a_worker(pickle.dumps(spec).hex()) == ["S(a=3)"]
    assert spec.fingerprint() != spec.fingerprint()


def test_a_value_that_cannot_be_sent_is_named(load):
    rates = load("rates", "STREAM = {'a': (n for n in 'ab')}\ndef f(p): return STREAM")
    with pytest.raises(pipeline.UsageError, match=r"cannot be sent .*STREAM: .*functools\.cache"):
        code.describe(rates.f)


def test_a_function_added_to_an_imported_module_is_found(load, tmp_path):
    load("growing", "def old(page): return 1")
    write_files(tmp_path, {"growing.py": "def old(page): return 1\ndef new(page): return 2"})
    assert code.import_function("growing:new", str(tmp_path))(None) == 2


def test_the_decimal_context_and_a_cached_functions_attributes_are_sent(shop):
    @functools.cache
    def rounded(_):
        return str(decimal.Decimal(rounded.amount).quantize(decimal.Decimal("0.01")))

    rounded.amount = "2.665"
    fields = {"v": pipeline.Field("h1", function=rounded), "n": pipeline.Field(".n", type="price")}
    before = pipeline.Spec(fields).fingerprint()
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP, prec=3):
        assert pipeline.Spec(fields).fingerprint() != before
        rows = pipeline.preview(shop, pipeline.Spec(fields), 24).rows
    assert {(row["v"], row["n"]) for row in rows} == {("2.67", n) for n in range(24)}


def test_a_library_of_a_borrowed_environment_is_not_sent(tmp_path, monkeypatch):
    folder = write_files(tmp_path / "site-packages", {"lent.py": "def f(p): return 'its text'"})
    monkeypatch.syspath_prepend(folder)
    sent = code.dumps(importlib.import_module("lent").f)
    del sys.modules["lent"]
    assert b"lent" in sent
    assert b"its text" not in sent
