"""The code that a run sends to its workers: this package, and the user's own modules."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pipeline.spec.code import user_modules

_PACKAGE = Path(__file__).parents[1]


def package_archive() -> dict[str, bytes]:
    """This package as a zip, by its digest."""
    files = (f for f in _PACKAGE.rglob("*") if f.is_file() and f.parent.name != "__pycache__")
    return _archive({file.relative_to(_PACKAGE.parent).as_posix(): file for file in files})


def user_archive(functions: Iterable[Callable[..., Any]]) -> dict[str, bytes]:
    """The same for the modules that `functions` need and that are not installed, if any."""
    files = {
        name.replace(".", "/") + ("/__init__.py" if file.name == "__init__.py" else ".py"): file
        for name, file in user_modules(functions).items()
    }
    return _archive(files) if files else {}


def _archive(files: Mapping[str, Path]) -> dict[str, bytes]:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, file in sorted(files.items()):
            # A bare ZipInfo has a fixed date, so the digest depends on the content alone.
            archive.writestr(zipfile.ZipInfo(name), file.read_bytes(), zipfile.ZIP_DEFLATED)
    return {hashlib.sha256(content.getvalue()).hexdigest()[:16]: content.getvalue()}
