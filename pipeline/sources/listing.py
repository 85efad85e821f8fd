"""Starting a source's listing, and refusing a source that holds nothing to read."""

import itertools
from collections import Counter
from collections.abc import Iterator

from pipeline.errors import UsageError
from pipeline.sources.base import Input, Listable


def start_listing(
    source: Listable, ignored: Counter[str], spread: bool = False
) -> Iterator[list[Input]]:
    """The source's listing, which is known to hold something readable."""
    listing = source.list(ignored, spread)
    head: list[list[Input]] = []
    for inputs in listing:
        head.append(inputs)
        if any(not file.fault for file in inputs):
            return itertools.chain(head, listing)
    found = [f"{reason}: {count:,}" for reason, count in ignored.items()]
    found += [f"{file.path}: {file.fault}" for inputs in head for file in inputs][:3]
    remedy = "Check the path, and that its share is mounted."
    if ignored["excluded"] or ignored["folders left out"]:
        remedy = (
            "Check the spec's include and exclude. They match from the top of the source, which "
            "is often a host's folder: start one with **/ to match in any folder."
        )
    raise UsageError(
        f"The source {source.location} has no pages"
        + (f" ({'; '.join(found)})" if found else "")
        + f". Nothing was written or deleted. {remedy}"
    )
