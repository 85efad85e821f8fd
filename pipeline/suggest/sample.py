"""The example page, and other pages to try candidates on."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice, zip_longest
from pathlib import Path
from urllib.parse import unquote

from pipeline.errors import UsageError
from pipeline.job.sample import sample_inputs
from pipeline.page import Page
from pipeline.sources.base import Input, Source
from pipeline.sources.globs import PathFilter
from pipeline.sources.opening import open_source
from pipeline.sources.sampling import SAMPLE_BYTES, sample_items

DEFAULT_PAGES = 50
# The trees of all sampled pages are in memory at once.
_MAX_BYTES = 64 * 2**20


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
            source = open_source(self._source, PathFilter([_as_glob(spelling)]))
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
        for page in islice(self._read(source, inputs, -(-count // len(inputs))), count):
            pages.append(page)
            if (size := size + len(page.body)) > _MAX_BYTES // 2:
                break
        if not pages:
            raise UsageError(
                f"The files sampled from {os.fspath(self._source)} hold no readable page. "
                "Check the path."
            )
        return pages

    def around(self, page: Page, count: int) -> list[Page]:
        """`page`, then others up to `count` in all. Its neighbours likelier share its template."""
        folder = page.path.rpartition("/")[0]
        near = self.spread(count, PathFilter([_as_glob(folder)])) if folder else []
        far = self.spread(count)
        turns = zip_longest(_mixed(near), _mixed(far))
        pages = {page.path: page} | {one.path: one for turn in turns for one in turn if one}
        return list(pages.values())[:count]

    def _read(self, source: Source, inputs: list[Input], each: int | None) -> Iterator[Page]:
        with closing(source.read(list(filter(self._allows, inputs)))) as contents:
            for items in contents:
                taken = sample_items(items, each, SAMPLE_BYTES // len(inputs)) if each else items
                yield from (item for item in taken if isinstance(item, Page))


def _mixed(pages: list[Page]) -> list[Page]:
    """Out of the order of their paths, so that the first few stand for all."""
    return [page for start in range(7) for page in pages[start::7]]


def _as_glob(path: str) -> str:
    """A glob that matches at least this path."""
    return re.sub(r"\\x[0-9a-f]{2}|[\[\]*?\\]", "?", path)
