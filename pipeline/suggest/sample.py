"""The example page, and other pages to try candidates on."""

import os
import random
import re
import time
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import accumulate, islice, zip_longest
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from pipeline.errors import UsageError
from pipeline.globs import PathFilter
from pipeline.job.sample import across_folders, list_some, sample_inputs
from pipeline.page import Page
from pipeline.sources.base import Input, Source
from pipeline.sources.kinds import ignore_reason
from pipeline.sources.opening import open_source
from pipeline.sources.sampling import SAMPLE_BYTES, sample_items
from pipeline.suggest.conditions import as_glob

DEFAULT_PAGES = 50
# The trees of all sampled pages are in memory at once, and `around` joins two such samples.
_MAX_BYTES = 32 * 2**20
# A listing for a sample reads this many of a folder's entries.
_LISTED_ENTRIES = 1000
_COUNTING_SECONDS = 1.2
_Item = TypeVar("_Item")


class Sampler:
    """Reads a few pages of a source. Inputs that `allows` refuses are never read."""

    def __init__(
        self, source: str | os.PathLike[str], allows: Callable[[Input], bool] = lambda _: True
    ) -> None:
        self._source, self._allows = source, allows

    def page(self, path: str | os.PathLike[str]) -> Page:
        """The page at `path` inside the source. Its file or its address will do as well."""
        typed = os.fspath(path)
        spellings = [typed.removeprefix("./"), typed.replace("\\", "/").removeprefix("./")]
        if address := re.fullmatch(r"https?://([^#]*)(#.*)?", typed):
            saved = re.sub(r"/$", "/index.html", unquote(address[1]))
            spellings += [saved, saved.partition("/")[2]]
        with suppress(ValueError):
            inside = Path(os.path.abspath(typed)).relative_to(os.path.abspath(self._source))
            spellings.append(inside.as_posix() if inside.name else Path(typed).name)
        for spelling in dict.fromkeys(spellings):
            source = open_source(self._source, PathFilter([as_glob(spelling)]))
            for inputs in source.list(Counter()):
                for page in self._read(source, inputs, None):
                    if page.path == spelling:
                        return page
        raise UsageError(
            f"The source {os.fspath(self._source)} has no page {typed}. "
            f"Give a page's path inside the source, such as {self.spread(1)[0].path}."
        )

    def spread(self, count: int, wanted: PathFilter | None = None) -> list[Page]:
        """Up to `count` pages from across the source."""
        source = open_source(self._source, wanted)
        # Some inputs turn out not to be pages.
        inputs = sample_inputs(source, count) if count > 2 else sample_inputs(source, 8)
        pages, size = [], 0
        # Heavy pages end the sample early, which must not leave it with the first folders only.
        for page in islice(
            self._read(source, _interleaved(inputs), -(-count // len(inputs))), count
        ):
            pages.append(page)
            if (size := size + len(page.body)) > _MAX_BYTES:
                break
        if not pages:
            raise self._nothing_readable()
        return sorted(pages, key=lambda page: page.path)

    def with_shares(self, count: int) -> dict[Page, float]:
        """About `count` pages, each with the share of the source that it stands for."""
        source = open_source(self._source)
        listed, is_cut = list_some(source, count)
        drawn = _drawn(listed, _weights(listed, source.root, is_cut), count)
        each, size = -(-count // len(drawn)), 0
        shares: dict[Page, float] = {}
        for file, weight in drawn:
            pages = list(self._read(source, [file], each, len(drawn)))
            shares |= {page: weight / len(pages) for page in pages}
            if (size := size + sum(len(page.body) for page in pages)) > _MAX_BYTES:
                break
        if not shares:
            raise self._nothing_readable()
        total = sum(shares.values())
        return {page: weight / total for page, weight in shares.items()}

    def around(self, page: Page, count: int) -> list[Page]:
        """`page`, then others up to `count` in all. Its neighbours likelier share its template."""
        folder = page.path.rpartition("/")[0]
        near = self.spread(count, PathFilter([as_glob(folder)])) if folder else []
        far = self.spread(count)
        turns = zip_longest(_interleaved(near), _interleaved(far))
        pages = {page.path: page} | {one.path: one for turn in turns for one in turn if one}
        return list(pages.values())[:count]

    def _nothing_readable(self) -> UsageError:
        return UsageError(
            f"The files sampled from {os.fspath(self._source)} hold no readable page. "
            "Check the path."
        )

    def _read(
        self, source: Source, inputs: list[Input], each: int | None, among: int = 0
    ) -> Iterator[Page]:
        budget = SAMPLE_BYTES // (among or len(inputs) or 1)
        with closing(source.read(list(filter(self._allows, inputs)))) as contents:
            for items in contents:
                taken = sample_items(items, each, budget) if each else items
                yield from (item for item in taken if isinstance(item, Page))


def _weights(listed: list[Input], root: str | None, is_cut: bool) -> dict[str, float]:
    """By path, how many inputs a listed one stands for. Only part of a large folder is listed."""
    children: dict[str, set[str]] = defaultdict(set)
    for file in listed:
        path = file.path
        while path and path not in children[folder := path.rpartition("/")[0]]:
            children[folder].add(path)
            path = folder
    weights, deadline = {"": 1.0}, time.monotonic() + _COUNTING_SECONDS
    is_below_a_fork = False  # The size of a folder that holds everything changes no share.
    for folder, seen in sorted(children.items()):
        scale = 1.0
        if root and is_below_a_fork and len(seen) > 8:
            with suppress(OSError), os.scandir(os.path.join(root, folder)) as entries:
                first = list(islice(entries, _LISTED_ENTRIES))
                count = len(first)
                while time.monotonic() < deadline and (more := list(islice(entries, 500))):
                    count += len(more)
                if first and (is_cut or count > len(first)):
                    pages = sum(not ignore_reason(entry.name) for entry in first) / len(first)
                    scale = max(1.0, pages * count / len(seen))
        weights |= dict.fromkeys(seen, weights[folder] * scale)
        is_below_a_fork |= len(seen) > 1
    return weights


def _drawn(listed: list[Input], weights: dict[str, float], count: int) -> list[tuple[Input, float]]:
    """Inputs in random order, each with how many it stands for.

    Most are drawn evenly along the paths. The rest find small folders, and stand for themselves.
    """
    if len(listed) <= count:
        return [(file, weights[file.path]) for file in listed]
    drawn = {file: weights[file.path] for file in islice(across_folders(listed), count // 3)}
    rest = sorted((file for file in listed if file not in drawn), key=lambda file: file.path)
    ends = list(accumulate(weights[file.path] for file in rest))
    chance, even = random.Random(0), count - len(drawn)
    step = ends[-1] / even
    hits = Counter(rest[bisect(ends, (n + chance.random()) * step)] for n in range(even))
    drawn |= {file: times * step for file, times in hits.items()}
    return chance.sample(list(drawn.items()), len(drawn))


def _interleaved(items: list[_Item]) -> list[_Item]:
    """Out of the order of their paths, so that the first few stand for all."""
    return [item for start in range(7) for item in items[start::7]]
