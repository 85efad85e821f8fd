"""Picking a few pages from an input that holds many."""

import random
from collections.abc import Iterable, Iterator

from pipeline.page import Page
from pipeline.sources.base import Item

# How much a whole sample may read, which takes a fraction of a second.
SAMPLE_BYTES = 64 * 2**20
# A smaller page takes about as long to read as one of this size.
_LEAST_PAGE_BYTES = 10_000
# How many redirects, images and the like a sample passes over for each page that it wants.
_MAX_MISSES_PER_PAGE = 100


def sample_items(items: Iterable[Item], count: int, max_bytes: int) -> Iterator[Item]:
    """`count` pages at random from the first `max_bytes`, the same ones every time.

    Neighbouring pages are alike, so the first ones would be a poor sample. Skipped and unreadable
    items are passed on too, until `count` pages have been seen.
    """
    chance = random.Random(0)
    kept: list[Page] = []
    pages = misses = size = 0
    for item in items:
        if isinstance(item, Page):
            if pages < count:
                kept.append(item)
            elif (place := chance.randrange(pages + 1)) < count:
                kept[place] = item
            pages, size = pages + 1, size + max(len(item.body), _LEAST_PAGE_BYTES)
        else:
            misses += 1
            if pages < count:
                yield item
        if (pages >= count and size > max_bytes) or misses >= count * _MAX_MISSES_PER_PAGE:
            break
    yield from sorted(kept, key=lambda page: page.path)
