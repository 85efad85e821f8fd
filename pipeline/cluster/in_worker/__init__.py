"""The only code of ours that runs inside a Dask worker or scheduler.

It imports nothing else of ours and travels as source text, so a node needs only Dask, under
any Python from 3.11, to say what else it lacks. It unpacks the package and hands bytes to a run's
guarded processes. They alone import that code, so no module is ever stale.
"""

import hashlib
from pathlib import Path
from typing import Any

# Each module imports only those before it, and relatively: on a node the package has another name.
_SOURCES: dict[str, str] = globals().get("_SOURCES") or {
    name: Path(__file__).with_name(f"{name}.py").read_text("utf-8")
    for name in ("__init__", "session", "admission", "tasks")
}
_PACKAGE = f"pipeline_in_worker_{hashlib.sha256(repr(_SOURCES).encode()).hexdigest()[:16]}"
_INSTALL = """
import sys, types
for file, source in sources.items():
    if (name := f"{package}.{file}".removesuffix(".__init__")) not in sys.modules:
        module = types.ModuleType(name)
        vars(module).update(__package__=package, _SOURCES=sources)
        exec(compile(source, f"<{name}>", "exec", dont_inherit=True), vars(module))
        sys.modules.setdefault(name, module)
instance = object.__new__(getattr(sys.modules[package + "." + home], kind))
"""


class Portable:
    """Pickles together with this package's source, which is installed where it is unpickled.

    Pickling by name would need the package there, and bytecode can crash another Python.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        names = {"home": self.__module__.rpartition(".")[2], "kind": type(self).__name__}
        scope = {"install": _INSTALL, "package": _PACKAGE, "sources": _SOURCES, **names}
        return eval, ("exec(install) or instance", scope), vars(self)
