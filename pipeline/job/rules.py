"""The version of the rules by which input becomes rows, so that no dataset mixes two.

Nobody keeps it up to date. It is a digest of the code that reads, with the versions of the
libraries that decide values. Files' names and line ends do not count.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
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
        contents = (Path(path).read_bytes().replace(b"\r\n", b"\n") for path in self.files())
        return hashlib.sha256(b"\0".join(sorted(contents))).hexdigest()[:12]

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
