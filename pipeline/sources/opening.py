"""From what the user typed to a source."""

import os
import re

from pipeline.errors import UsageError
from pipeline.sources.base import Source
from pipeline.sources.globs import PathFilter
from pipeline.sources.place import LocalPlace
from pipeline.sources.tree import OneFile, Tree


def open_source(
    location: str | os.PathLike[str], wanted: PathFilter | None = None, avoid: str | None = None
) -> Source:
    """The source at `location`, less the folder `avoid`. A relative path is the client's."""
    wanted = wanted or PathFilter()
    path = os.path.abspath(os.path.expanduser(location))
    if os.path.isdir(path):
        return Tree(path, LocalPlace(path, avoid), wanted)
    folder, name = os.path.split(path)
    if os.path.isfile(path):
        return OneFile(path, LocalPlace(folder), wanted, name=name)
    while not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder, parent = os.path.split(folder)
        name = f"{parent}/{name}"
    if re.search(r"[*?[]", name.partition("/")[0]):
        return Tree(path, LocalPlace(folder, avoid), wanted, glob=name)
    raise UsageError(
        f"The source {os.fspath(location)} is not a folder or a file. "
        "Check the path, and that its share is mounted."
    )
