"""The version of the rules by which input becomes rows, so that no dataset mixes two.

Nobody keeps it up to date. It is a digest of the code that reads, with the versions of the
libraries that decide values. Comments, docstrings, imports, layout and files' names do not count.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path
from typing import NamedTuple

from pipeline.spec.field import find_preset

_PACKAGE = Path(__file__).parents[1]
_INSTALLED = re.compile(r"(\w+)-([^-]+?)(?:-py.*)?\.(?:dist|egg)-info")


class Rules(NamedTuple):
    """Some files and folders of this package, and the libraries whose answers they pass on."""

    name: str
    code: tuple[str, ...]
    libraries: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    def fingerprint(self) -> dict[str, str]:
        """The entry for a dataset's fingerprint."""
        python = "Python {}.{}".format(*sys.version_info)
        versions = [f"html-pipeline {self._digest()}", python, *installed(self.libraries)]
        return {f"{self.name} rules": ", ".join(versions)}

    def _digest(self) -> str:
        """Parsing takes a fifth of a second, so the answer is kept for the next run."""
        files = {path: Path(path).read_bytes() for path in self.files()}
        content = _hash([Path(__file__).read_bytes(), *files.values()])
        cache = Path(cache_from_source(__file__)).with_suffix(f".{self.name}")
        if not os.access(cache.parent, os.W_OK) and not os.access(_PACKAGE, os.W_OK):
            cache = Path(os.path.expanduser("~/.cache/html-pipeline"), cache.name)
        with suppress(OSError):
            if found := re.fullmatch(rf"{content} (\w{{12}})", cache.read_text("latin1")):
                return found[1]
        digest = _hash(sorted(each for file in files.items() for each in _statements(*file)))
        with suppress(OSError):
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_text(f"{content} {digest}")
        return digest

    def files(self) -> Iterator[str]:
        """The paths of the code. A place is a module or a package, named without `.py`."""
        for place in self.code:
            path = f"{_PACKAGE}/{place}"
            yield from self._files(f"{place}.py" if os.path.exists(f"{path}.py") else place)

    def _files(self, place: str) -> Iterator[str]:
        if place.removesuffix(".py") in self.left_out:
            return
        if not os.path.isdir(path := f"{_PACKAGE}/{place}"):
            yield path
            return
        for name in sorted(os.listdir(path)):
            if not name.startswith((".", "__pycache__")) and not name.endswith("~"):
                yield from self._files(f"{place}/{name}")


# A pack holds pages as the sources give them.
PACKING = Rules(
    "packing",
    ("sources", "page", "reasons", "globs", "values/saved_names", "values/saved_links"),
    ("ada_url", "fastwarc", "publicsuffixlist", "w3lib", "wcmatch"),
)
PAGES = Rules(
    "reading",
    (*PACKING.code, "extraction", "values", "spec", "job/pages", "job/results"),
    (
        *PACKING.libraries,
        "babel",
        "chompjs",
        "cssselect",
        "dateparser",
        "jmespath",
        "price_parser",
        "selectolax",
        "turbohtml",
        "tzdata",
    ),
    # Speed-ups give the same rows.
    left_out=("extraction/projection",),
)
LOGS = Rules(
    "log",
    ("logs", "sources/streams", "values/zones"),
    ("babel", "tzdata"),
    left_out=("logs/loading", "logs/passes", "logs/scan"),
)


def preset_rules(name: str) -> Rules:
    """The rules of one preset."""
    preset = find_preset(name)
    parts = ("preset", "content", *preset.builds_on, name)
    return Rules(name, ("evidence", *(f"presets/{part}" for part in parts)))


def installed(libraries: Iterable[str]) -> list[str]:
    """The name and version of each that is installed. `importlib.metadata` is ten times slower."""
    versions: dict[str, str] = {}
    for folder in sys.path if libraries else ():
        with suppress(OSError):
            for found in filter(None, map(_INSTALLED.fullmatch, os.listdir(folder or "."))):
                versions.setdefault(found[1].lower(), found[2])
    return [f"{name} {versions[name]}" for name in libraries if name in versions]


def _statements(path: str, content: bytes) -> list[bytes]:
    """A module's top-level statements, each of which may move to another. Data counts whole."""
    if not path.endswith(".py"):
        return [content.replace(b"\r\n", b"\n")]
    import ast

    def counts(node: ast.stmt) -> bool:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            return bool(node.orelse)
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return not is_docstring and not isinstance(node, ast.Import | ast.ImportFrom)

    module = ast.parse(content)
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = filter(counts, body)
    return [ast.dump(statement).encode() for statement in module.body]


def _hash(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]
