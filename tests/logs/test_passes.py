"""The compiled passes give what NumPy's give."""

import os
import random
import subprocess
import sys

import pytest

import pipeline
from made_logs import HEAD, LINE, odd_log, read_log
from pipeline.logs import loading
from pipeline.native import machine_code
from support import REAL_DATA, needs_real_data

pytest.importorskip("numba")
FORMATS = {
    None: [LINE, f"a.example:80 {LINE} 1", f'{HEAD} "- - -" 400 -', f'{HEAD} "A-b / HTTP/2" 1 2'],
    '%h "%u" %t "%r" %s %b "%{Referer}i" "%{a}i"': [LINE.replace("- -", '"-"')],
    "%h - %u %t %r": [f"{HEAD} GET /a HTTP/1.1"],
    "<$time_iso8601> $upstream_addr :: $http_a || $status ;;": [
        "<2023-10-10T20:55:36+00:00> a:1, b : c :: d | e || 200 ;;"
    ],
    "$msec $host$request_uri $request $status": ["1696971336.25 a.example/b GET / HTTP/1.1 200"],
}
SPLICES = [
    b"",
    b" : ",
    b" HTTP/2",
    b"\xef\xbb\xbf",
    b" " * 9,
    *(b"%c" % n for n in b'"\\ ,:[-9\r\0\xff'),
]


@pytest.fixture
def read_both_ways(monkeypatch):
    machine_code.build(loading.SCAN)
    assert machine_code.load(loading.SCAN, loading.PROTOTYPE)

    def read(*arguments):
        for threshold in (2**60, 0):
            monkeypatch.setattr(loading, "BYTES_BEFORE_LOADING", threshold)
            yield read_log(*arguments)

    return read


@pytest.mark.parametrize("seed", range(int(os.environ.get("PASSES_SEEDS", 2))))
@pytest.mark.parametrize("format", FORMATS)
def test_mangled_lines_are_read_alike(tmp_path, read_both_ways, format, seed):
    chance, lines = random.Random(seed), [FORMATS[format][0].encode()]
    for _ in range(1500):
        line = bytearray(chance.choice(FORMATS[format]).encode())
        for _ in range(chance.randint(0, 3)):
            at = chance.choice([0, len(line), *chance.choices(range(len(line) + 1), k=8)])
            line[at : at + chance.choice([0, 0, 1, 5, 99])] = chance.choice(SPLICES)
        lines.append(bytes(line))
    (path := tmp_path / "access.log").write_bytes(b"\n".join(lines) + b"\n" + odd_log(seed, 99)[0])
    plain, compiled = read_both_ways(path, format, chance.choice([2000, 2**20]))
    assert len(plain[0]) > 300
    assert compiled == plain


@needs_real_data
def test_a_real_log_is_read_alike(read_both_ways):
    plain, compiled = read_both_ways(REAL_DATA / "access.log")
    assert compiled == plain


def test_workers_use_them_for_a_large_log(tmp_path, read_both_ways, monkeypatch):
    text, rows, _ = odd_log(0, 300)
    (tmp_path / "access.log").write_bytes(text)
    monkeypatch.setattr(loading, "BYTES_BEFORE_LOADING", 0)
    assert pipeline.count_logs(tmp_path, "status", workers=1).total == len(rows)


def test_a_small_log_loads_no_compiler(tmp_path):
    (tmp_path / "access.log").write_text(LINE)
    code = (
        "import sys, made_logs; assert made_logs.read_log(sys.argv[1])[0];"
        "assert not {'numba', 'llvmlite'} & set(sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code, tmp_path], env=environment, check=True)
