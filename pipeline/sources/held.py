"""A source for pages that a user's bag has already chosen."""

import pickle
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Self

from pipeline.errors import UsageError
from pipeline.page import Page
from pipeline.sources.base import Input, Item
from pipeline.sources.provenance import file_time

# The pages of one source then share one object, and the index that it loads.
_unpickled = lru_cache(maxsize=2)(pickle.loads)


def as_input(page: object, number: int) -> Input:
    """An input for `HeldPages` that carries the page itself."""
    if not isinstance(page, Page):
        raise UsageError(f"extract needs a bag of pipeline.Page, not of {type(page).__name__}.")
    if isinstance(page.body, str):
        raise UsageError(
            'The body of a Page is bytes. Write Page(text.encode(), path, charset="utf-8").'
        )
    url_at = page.url_at and pickle.dumps(page.url_at)
    time = page.time and page.time.timestamp()
    where = (page.body, page.url, page.charset, time, page.is_xhtml, page.url_origin, url_at)
    return Input(page.path, len(page.body), 0, where, identity=f"page {number}")


class HeldPages:
    """Reads the inputs that `as_input` makes. They are in no place, so every machine has them."""

    location, root = "a bag of pages", None

    def list(self, ignored: Counter[str], spread: bool = False) -> Iterator[list[Input]]:
        yield [as_input(Page(b"", ""), 0)]

    def at(self, root: str) -> Self:
        return self

    def file_of(self, file: Input) -> str:
        return file.path

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        for file in inputs:
            body, url, charset, time, is_xhtml, origin, url_at = file.where
            url_at = url_at and _unpickled(url_at)
            yield (Page(body, file.path, url, charset, file_time(time), is_xhtml, origin, url_at),)
