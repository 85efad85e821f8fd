"""Runs the examples of a page of the manual, as a reader who copies them would.

`sh` blocks run in bash and `python` blocks in a new interpreter, in the page's order and in one
folder. A block whose first line is a comment with a file name, such as `# shop.yaml`, is saved
under that name instead. Lines that install something are left out. `text` blocks are only shown.

Each page with examples has its test in `tests/manual/test_<page>.py`, which sets the scene, calls
`run_examples`, and checks what the page says about the result.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "cluster" / "README.md", *sorted(ROOT.glob("docs/*.md"))]

_FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
_FILE_NAME = re.compile(r"# ([\w./-]+\.\w+)\n")
_INSTALL = re.compile(r"^.*\bpip install .*\n", re.M)


class Example(NamedTuple):
    language: str
    text: str


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def examples(page, *languages, replace=None):
    """The page's blocks. `replace` maps its stand-ins, such as a host, to the test's own."""
    text = read(page)
    for shown, real in (replace or {}).items():
        assert shown in text, f"{page} no longer shows {shown}"
        text = text.replace(shown, str(real))
    found = map(Example._make, _FENCE.findall(text))
    return [example for example in found if not languages or example.language in languages]


def environment(**variables):
    """With this interpreter's `pipeline` command first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "MPLBACKEND": "Agg"} | variables


def run_example(example, folder, env=None):
    """Run or save one block, and return what it printed."""
    if named := _FILE_NAME.match(example.text):
        Path(folder, named[1]).write_text(example.text, encoding="utf-8")
        return ""
    if example.language == "python":
        command = [sys.executable, "-c", example.text]
    elif example.language == "sh":
        bash = shutil.which("bash") or pytest.skip("the manual's commands need bash")
        command = [bash, "-eo", "pipefail", "-c", _INSTALL.sub("", example.text)]
    else:
        return ""
    variables = environment(**env or {})
    done = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, encoding="utf-8", timeout=300
    )
    assert done.returncode == 0, f"{example.text}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def run_examples(page, folder, replace=None, env=None):
    """Run all of a page's blocks in `folder`, and return what they printed."""
    found = examples(page, replace=replace)
    assert any(example.language in ("sh", "python") for example in found)
    return "".join(run_example(example, folder, env) for example in found)
