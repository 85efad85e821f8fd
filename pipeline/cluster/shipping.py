"""The code that a run sends to its workers: this package."""

import functools
import hashlib
import inspect
import io
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cloudpickle

from pipeline.cluster import in_worker

_PACKAGE = Path(__file__).parents[1]


@functools.cache
def package_archive() -> dict[str, bytes]:
    """This package as a zip, by its digest."""
    files = (f for f in _PACKAGE.rglob("*") if f.is_file() and f.parent.name != "__pycache__")
    return _archive({file.relative_to(_PACKAGE.parent).as_posix(): file for file in files})


def portable(task: Callable[[Any, tuple[str, ...]], Any]) -> Callable[[Any], Any]:
    """`task` for a Dask graph whose scheduler and workers may lack this package."""
    packed, source = cloudpickle.dumps(task), inspect.getsource(in_worker)
    package = package_archive()

    # A nested function is pickled by value. It must use no global of this module.
    def run(argument: Any) -> Any:
        import pickle
        import sys
        from importlib.util import find_spec

        try:
            folder = sys.modules["distributed"].get_worker().local_directory
        except (KeyError, ValueError):  # No cluster is involved.
            return pickle.loads(packed)(argument, ())
        unpacker: dict[str, Any] = {}
        exec(source, unpacker)
        # A folder named pipeline in the worker's own folder would pass for the package.
        if not getattr(find_spec("pipeline"), "origin", None):
            sys.path += unpacker["unpack"](package, folder)
        return pickle.loads(packed)(argument, ())

    return run


def _archive(files: Mapping[str, Path]) -> dict[str, bytes]:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, file in sorted(files.items()):
            # A bare ZipInfo has a fixed date, so the digest depends on the content alone.
            archive.writestr(zipfile.ZipInfo(name), file.read_bytes(), zipfile.ZIP_DEFLATED)
    return {hashlib.sha256(content.getvalue()).hexdigest()[:16]: content.getvalue()}
