"""Which types of schema.org count as another: a NewsArticle is an Article."""

import functools
from importlib.resources import files


@functools.cache
def with_subtypes(names: tuple[str, ...]) -> frozenset[str]:
    """These lower-case types, and all that descend from them."""
    found = list(names)
    for name in found:
        found += _direct_subtypes().get(name, ())
    return frozenset(found)


@functools.cache
def _direct_subtypes() -> dict[str, list[str]]:
    text = files(__package__).joinpath("subtypes.txt").read_text("utf-8")
    lines = (line.split() for line in text.lower().splitlines() if not line.startswith("#"))
    return {parent: subtypes for parent, *subtypes in lines}
