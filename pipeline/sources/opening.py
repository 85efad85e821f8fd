"""From what the user typed to a source."""

import os

from pipeline.errors import UsageError
from pipeline.sources.base import Source
from pipeline.sources.globs import PathFilter
from pipeline.sources.tree import Tree


def open_source(
    location: str | os.PathLike[str], wanted: PathFilter | None = None, avoid: str | None = None
) -> Source:
    """The source at `location`, less the folder `avoid`. A relative path is the client's."""
    path = os.path.abspath(os.path.expanduser(location))
    if not os.path.isdir(path):
        raise UsageError(
            f"The source {os.fspath(location)} is not a folder. "
            "Check the path, and that its share is mounted."
        )
    return Tree(path, wanted or PathFilter(), avoid)
