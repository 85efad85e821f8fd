"""Picking a few inputs that stand for a whole source."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from pipeline.sources.base import Input, Listable
from pipeline.sources.listing import start_listing

_LISTING_SECONDS = 0.3
_MAX_LISTED = 50_000


def sample_inputs(source: Listable, count: int) -> list[Input]:
    """Up to `count` inputs: half from as many folders as possible, and half at random.

    The first half finds a small section, and the second gives a large one its weight.
    """
    listed, _ = list_some(source, count)
    picked = {id(file): file for file in islice(across_folders(listed), (count + 1) // 2)}
    for file in listed:
        if len(picked) < count:
            picked[id(file)] = file
    return sorted(picked.values(), key=lambda file: file.path)


def list_some(source: Listable, count: int) -> tuple[list[Input], bool]:
    """The start of a listing, with `count` inputs or more, shuffled; and whether it was cut."""
    deadline = time.monotonic() + _LISTING_SECONDS
    listed: list[Input] = []
    is_cut = False
    for inputs in start_listing(source, Counter(), spread=True):
        listed += inputs
        if len(listed) >= count and (len(listed) > _MAX_LISTED or time.monotonic() > deadline):
            is_cut = True
            break
    listed.sort(key=lambda file: (file.path, repr(file.where)))
    random.Random(0).shuffle(listed)
    return listed, is_cut


def across_folders(inputs: list[Input], depth: int = 0) -> Iterator[Input]:
    """All inputs, taking turns among the folders at `depth`, and likewise inside each."""
    folders = defaultdict(list)
    for file in inputs:
        names = file.path.split("/", depth + 1)
        folders[names[depth] if len(names) > depth + 1 else ""].append(file)
    turns = [
        across_folders(files, depth + 1) if name else iter(files) for name, files in folders.items()
    ]
    while turns:
        remaining = []
        for turn in turns:
            if (taken := next(turn, None)) is not None:
                remaining.append(turn)
                yield taken
        turns = remaining
