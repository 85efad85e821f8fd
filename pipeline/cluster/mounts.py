r"""One shared folder has different names on different machines: `\\PC\temp`, `/mnt/temp`."""

import os
import re
from collections.abc import Iterable

from pipeline.errors import SpecError, UsageError

VARIABLE = "PIPELINE_MOUNTS"
# All the names of one folder.
Names = tuple[str, ...]


def checked(names: Names) -> Names:
    """`names`, if they are two or more absolute paths."""
    if len(names) < 2 or not all(re.fullmatch(r"([/\\]|[A-Za-z]:)[^=;\0-\x1f]*", n) for n in names):
        raise SpecError(
            r"must pair absolute paths, such as '\\PC\temp' and /mnt/temp, in single quotes and "
            f"with no = or ; inside them. It has {' and '.join(map(ascii, names))}."
        )
    return names


def parse(text: str) -> list[Names]:
    """The folders in `THERE=HERE;THERE=HERE`."""
    entries = filter(str.strip, text.split(";"))
    return [checked(tuple(name.strip() for name in entry.split("="))) for entry in entries]


def declared() -> list[Names]:
    """The folders that this process's environment names."""
    try:
        return parse(os.environ.get(VARIABLE, ""))
    except SpecError as error:
        raise UsageError(f"{VARIABLE} {error}") from None


def unparse(folders: Iterable[Names]) -> str:
    """The value for `VARIABLE`."""
    return ";".join(map("=".join, folders))


def candidates(location: str) -> list[str]:
    """Where a client's `location` may be on this node. The caller checks which is right."""
    found = [
        path
        for names in declared()
        for there in names
        for here in names
        if here != there and (path := moved(location, there, here)) and os.path.isabs(path)
    ]
    return list(dict.fromkeys([*found, location]))


def moved(path: str, there: str, here: str) -> str | None:
    """`path` with the folder `there` replaced by `here`; None if it lies outside `there`."""
    parts, start = _parts(path), _parts(there)
    if "://" in path or list(map(str.lower, parts[: len(start)])) != list(map(str.lower, start)):
        return None
    return os.path.join(here + os.sep if here.endswith(":") else here, *parts[len(start) :])


def _parts(path: str) -> list[str]:
    return re.findall(r"[^/]+" if path.startswith("/") else r"[^/\\]+", path)
