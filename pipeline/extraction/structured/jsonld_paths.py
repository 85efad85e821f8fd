"""The other way round from a `jsonld` field: from a page to the paths that it offers."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import markup_of
from pipeline.extraction.parsers.text import collapse
from pipeline.extraction.structured import jsonld
from pipeline.page import Page


def stated_values(page: Page) -> Iterator[tuple[str, str]]:
    """Each path, such as `Product.offers.price`, with a value at it. The shortest come first."""
    blocks = jsonld.read_items(turbo, turbo.parse(markup_of(page)), scoped=False)
    pending: deque[tuple[str, Any]] = deque([("", blocks)])
    while pending:
        path, item = pending.popleft()
        if isinstance(item, list):
            pending += [(path, each) for each in item]
        elif isinstance(item, dict):
            kind = re.search(r"([A-Z]\w*)\W*$", str(item.get("@type", "")))
            start = path or (kind and kind[1])
            pending += [
                (f"{start}.{key}" if start and key != "@graph" else "", each)
                for key, each in item.items()
                if re.fullmatch(r"[@\w:-]+", key)
            ]
        elif path and item is not None:
            yield path, collapse(str(item))
