"""Values that a program has put in the user's modules after importing them.

Workers import a module from its file, so after `rules.RATE = 2` they would still use the file's
rate. Only a name that the file sets to a constant, or not at all, can be judged: a computed value,
such as the time or the module's folder, rightly differs from one import to the next.
"""

import ast
import dis
import re
import sys
import types
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from pipeline.errors import SpecError
from pipeline.spec import modules

# All that a constant may be made with, beside earlier constants.
_TYPES = (Decimal, Path, defaultdict, dict, float, frozenset, int, list, set, str, tuple)
_BUILTINS = {"re": re} | {kind.__name__: kind for kind in _TYPES}


@dataclass
class _Source:
    """What a module's file said when this process first met the module."""

    spec: object
    """A reload replaces it."""
    digest: bytes | None
    """None if the file had already been edited since the import."""
    constants: dict[str, object]
    computed: set[str]
    has_star_import: bool


_sources: dict[str, _Source] = {}


def values(name: str, path: Path, keys: Iterable[str]) -> dict[str, object]:
    """Those of the module's values under `keys` that the program has set."""
    changed = _changed(name, path, keys)
    # Merely reading a defaultdict changes it.
    found = {key: value for key, value in changed.items() if not isinstance(value, defaultdict)}
    if found and _is_edited(name, path):
        raise SpecError(
            f"{path} was edited after its import, and {name}.{min(found)} now has two values. "
            f"Call importlib.reload({name}), and assign the values that you need again."
        )
    return found


def working_values(name: str, path: Path, keys: Iterable[str]) -> dict[str, object]:
    """Caches, counters and the like, where workers can use them.

    They are sent because the program may have filled them, as with a model that is otherwise loaded
    on first use. A worker opens its own connections, and has no use for what older code made.
    """
    found = _changed(name, path, keys)
    if found and _is_edited(name, path):
        return {}
    return {key: value for key, value in found.items() if _can_be_sent(value)}


def note_fresh_import(name: str, path: Path) -> None:
    """What a module has done to itself so far, it also does on a worker."""
    for key in _changed(name, path, dir(sys.modules[name])):
        _sources[name].computed.add(key)


def _changed(name: str, path: Path, keys: Iterable[str]) -> dict[str, object]:
    """The values under `keys` that differ from the file's."""
    if (module := sys.modules.get(name)) is None:
        return {}
    source = _sources.get(name)
    if source is None or source.spec is not module.__spec__:
        source = _sources[name] = _read(module, path)
    live = vars(module)
    return {k: live[k] for k in sorted(live.keys() & keys) if _is_assigned(k, live[k], source)}


def _is_edited(name: str, path: Path) -> bool:
    return modules.file_digest(path) != _sources[name].digest


def _is_assigned(key: str, value: object, source: _Source) -> bool:
    if key in source.computed or key.startswith("__") or isinstance(value, types.ModuleType):
        return False
    if key not in source.constants:
        return not source.has_star_import
    with suppress(TypeError, ValueError):  # Arrays have no single truth value.
        return type(value) is not type(source.constants[key]) or value != source.constants[key]
    return True


def _can_be_sent(value: object) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def _was_edited_since_import(module: types.ModuleType, path: Path) -> bool:
    """An import leaves a compiled file that is no older than the source."""
    compiled = module.__spec__ and module.__spec__.cached
    if sys.dont_write_bytecode or not compiled or not Path(compiled).exists():
        return False
    return Path(compiled).stat().st_mtime < path.stat().st_mtime


def _is_harmless(node: ast.AST) -> bool:
    """Whether to evaluate it again. A method may do anything, as in `Path("log").open("w")`."""
    if isinstance(node, ast.Attribute):
        return isinstance(node.value, ast.Name) and node.value.id == "re"
    return not isinstance(node, ast.Lambda | ast.GeneratorExp)


def _read(module: types.ModuleType, path: Path) -> _Source:
    tree = modules.syntax(path)
    stores = {
        (step.argval, step.positions)
        for step in dis.get_instructions(compile(tree, path, "exec"))
        if step.opname in ("STORE_NAME", "STORE_GLOBAL")
    }
    times_set = Counter(name for name, _ in stores)
    constants: dict[str, object] = {}
    for statement in tree.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(name)], value=value)
                | ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value)
            ) if times_set[name] == 1 and all(map(_is_harmless, ast.walk(value))):
                with suppress(Exception):  # It uses some other name.
                    code = compile(ast.Expression(value), path, "eval")
                    constants[name] = eval(code, {"__builtins__": _BUILTINS, **constants})
    return _Source(
        module.__spec__,
        None if _was_edited_since_import(module, path) else modules.file_digest(path),
        constants,
        computed=times_set.keys() - constants.keys(),
        has_star_import=any(isinstance(n, ast.alias) and n.name == "*" for n in ast.walk(tree)),
    )
