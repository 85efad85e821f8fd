"""Picking a few inputs that stand for a whole source, and trying a spec on them."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any

import msgspec

from pipeline.errors import UsageError
from pipeline.guard.calls import unpickled
from pipeline.guard.pool import Pool
from pipeline.job.batch import Batch, Job
from pipeline.job.pages import PageWork
from pipeline.sources.base import Input, Source
from pipeline.sources.listing import start_listing
from pipeline.spec.model import Spec

_LISTING_SECONDS = 0.3
_MAX_LISTED = 50_000
_PAGE_BYTES = 250_000


def check_sample_size(pages: int) -> None:
    """Refuse a sample of no pages."""
    if pages < 1:
        raise UsageError(f"The number of pages must be at least 1, not {pages}.")


def sample_records(
    source: Source, spec: Spec, pages: int, pool: Pool, seconds: float = _LISTING_SECONDS
) -> tuple[list[dict[str, Any]], list[dict[str, Any]], int]:
    """The rows and events of up to `pages` pages, read in a guarded process, and their number."""
    pool.warm(1)  # It loads while the source is listed.
    inputs = sample_inputs(source, pages, seconds)
    each, extra = divmod(pages, len(inputs))
    quotas = {file.key: each + (number < extra) for number, file in enumerate(inputs)}
    job = Job("preview-pages", source, PageWork(spec, quotas=quotas), convert=_as_records)
    results = []
    while inputs:
        batch = Batch(inputs)
        done = unpickled(pool.call(job.pickled, msgspec.msgpack.encode(batch)))
        results.append(done.result)
        inputs = batch.rest(done)
    rows, events, read = zip(*results, strict=True)
    return list(chain(*rows)), list(chain(*events)), sum(read)


def _as_records(tables: Any) -> tuple[Any, Any, int]:
    """Plain records come back, so that a preview does not wait for Arrow to load twice."""
    from pipeline.dataset.tables import split_rows

    rows, problems = (split_rows(t)[0].to_pylist() for t in (tables.rows, tables.problems))
    return rows, problems, tables.counts().pages


def sample_inputs(source: Source, count: int, seconds: float = _LISTING_SECONDS) -> list[Input]:
    """Up to `count` inputs: half from as many folders as possible, and half at random.

    The first half finds a small section, and the second gives a large one its weight.
    """
    listed = list_some(source, count, seconds)
    picked = {id(file): file for file in islice(across_folders(listed), (count + 1) // 2)}
    for file in listed:
        if len(picked) < count:
            picked[id(file)] = file
    return sorted(picked.values(), key=lambda file: file.path)


def list_some(source: Source, count: int, seconds: float = _LISTING_SECONDS) -> list[Input]:
    """The start of a listing, with room for `count` pages or more, shuffled."""
    deadline = time.monotonic() + seconds
    listed: list[Input] = []
    room = 0
    for inputs in start_listing(source, Counter(), spread=True):
        listed += inputs
        # An archive has few pieces, and finding them all may take reading all of it.
        room += sum(1 + (len(f.where) > 1) * f.size // _PAGE_BYTES for f in inputs)
        if room >= count and (len(listed) > _MAX_LISTED or time.monotonic() > deadline):
            break
    listed.sort(key=lambda file: (file.path, repr(file.where)))
    random.Random(0).shuffle(listed)
    return listed


def across_folders(inputs: list[Input], depth: int = 0) -> Iterator[Input]:
    """All inputs, taking turns among the folders at `depth`, and likewise inside each."""
    folders = defaultdict(list)
    for file in inputs:
        names = file.path.split("/", depth + 1)
        folders[names[depth] if len(names) > depth + 1 else ""].append(file)
    turns = [
        across_folders(files, depth + 1) if name else iter(files) for name, files in folders.items()
    ]
    return filter(None, chain.from_iterable(zip_longest(*turns)))
