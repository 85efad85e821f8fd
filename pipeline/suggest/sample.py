"""The example page, and other pages to try candidates on."""

import os
import random
import re
import time
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import accumulate, chain, islice, takewhile, zip_longest
from pathlib import Path
from urllib.parse import unquote

from pipeline.errors import UsageError
from pipeline.globs import PathFilter
from pipeline.job.sample import across_folders, list_some
from pipeline.page import Page
from pipeline.sources.base import Input
from pipeline.sources.kinds import ignore_reason
from pipeline.sources.opening import open_source
from pipeline.sources.sampling import sample_items
from pipeline.suggest.conditions import as_glob

DEFAULT_PAGES = 50
# The trees of all sampled pages are in memory at once, and `around` joins two such samples.
_MAX_BYTES = 32 * 2**20
_COUNTING_SECONDS = 1.2
_Check = Callable[[Input], bool]


class Sampler:
    """Reads a few pages of a source. Inputs that `allows` refuses are never read."""

    def __init__(self, source: str | os.PathLike[str], allows: _Check = lambda _: True) -> None:
        self._source, self._allows = os.fspath(source), allows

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
                for item in chain.from_iterable(source.read(list(filter(self._allows, inputs)))):
                    if isinstance(item, Page) and item.path == spelling:
                        return item
        raise UsageError(
            f"The source {self._source} has no page {typed}. "
            f"Give a page's path inside the source, such as {self.spread(1)[0].path}."
        )

    def spread(self, count: int, wanted: PathFilter | None = None) -> list[Page]:
        """Up to `count` pages from across the source, in random order."""
        # Some inputs turn out not to be pages.
        return list(self.with_shares(max(count, 8), wanted))[:count]

    def with_shares(self, count: int, wanted: PathFilter | None = None) -> dict[Page, float]:
        """About `count` pages, each with the share of the source that it stands for."""
        source = open_source(self._source, wanted)
        listed = list_some(source, count)
        drawn = _drawn(listed, _weights(listed, None if wanted else source.root), count)
        each, size, shares = -(-count // len(drawn)), 0, dict[Page, float]()
        allowed = list(filter(self._allows, drawn))
        with closing(source.read(allowed)) as contents:
            for file, items in zip(allowed, contents, strict=True):
                taken = sample_items(items, each, _MAX_BYTES // len(drawn))
                pages = [item for item in taken if isinstance(item, Page)]
                shares |= {page: drawn[file] / len(pages) for page in pages}
                if (size := size + sum(len(page.body) for page in pages)) > _MAX_BYTES:
                    break
        if not shares:
            raise UsageError(f"A sample of {self._source} has no readable page. Check the path.")
        total, mixed = sum(shares.values()), random.Random(0).sample([*shares], len(shares))
        return {page: shares[page] / total for page in mixed}

    def around(self, page: Page, count: int) -> list[Page]:
        """`page`, then others up to `count` in all. Its neighbours likelier share its template."""
        folder = page.path.rpartition("/")[0]
        near = self.spread(count, PathFilter([as_glob(folder)])) if folder else []
        turns = zip_longest(near, self.spread(count))
        pages = {page.path: page} | {one.path: one for turn in turns for one in turn if one}
        return list(pages.values())[:count]


def _weights(listed: list[Input], root: str | None) -> dict[str, float]:
    """By path, how many inputs a listed one stands for. Only part of a large folder is listed."""
    children: dict[str, set[str]] = defaultdict(set)
    for file in listed:
        path = file.path
        while path and path not in children[folder := path.rpartition("/")[0]]:
            children[folder].add(path)
            path = folder
    weights, deadline = {"": 1.0}, time.monotonic() + _COUNTING_SECONDS
    top = os.path.commonprefix([file.path for file in listed])  # noqa: RUF071
    for folder, seen in sorted(children.items()):
        scale = 1.0
        # The size of a folder that holds everything changes no share.
        if root and folder and not top.startswith(f"{folder}/") and len(seen) > 8:
            with suppress(OSError), os.scandir(os.path.join(root, folder)) as entries:
                # Names are counted without a look at the files, for as long as there is time.
                names = takewhile(lambda _: time.monotonic() < deadline, entries)
                scale = max(1.0, sum(not ignore_reason(each.name) for each in names) / len(seen))
        weights |= dict.fromkeys(seen, weights[folder] * scale)
    return weights


def _drawn(listed: list[Input], weights: dict[str, float], count: int) -> dict[Input, float]:
    """Inputs in random order, each with how many it stands for.

    Most are drawn evenly along the paths. The rest find small folders, and stand for themselves.
    """
    if len(listed) <= count:
        return {file: weights[file.path] for file in listed}
    drawn = {file: weights[file.path] for file in islice(across_folders(listed), count // 3)}
    rest = sorted((file for file in listed if file not in drawn), key=lambda file: file.path)
    ends = list(accumulate(weights[file.path] for file in rest))
    chance, even = random.Random(0), count - len(drawn)
    step = ends[-1] / even
    hits = Counter(rest[bisect(ends, (n + chance.random()) * step)] for n in range(even))
    drawn |= {file: times * step for file, times in hits.items()}
    return dict(chance.sample(list(drawn.items()), len(drawn)))
