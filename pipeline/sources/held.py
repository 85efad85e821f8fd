"""Sources for pages that a user's bag has already chosen."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass

from pipeline.errors import UsageError
from pipeline.page import Page
from pipeline.sources.base import Input, Item, Readable, Unreadable
from pipeline.sources.globs import PathFilter


def as_input(page: object, number: int) -> Input:
    """An input for `HeldPages` that carries the page itself."""
    if not isinstance(page, Page):
        raise UsageError(f"extract needs a bag of pipeline.Page, not of {type(page).__name__}.")
    if isinstance(page.body, str):
        raise UsageError(
            'The body of a Page is bytes. Write Page(text.encode(), path, charset="utf-8").'
        )
    where = (page.body, page.url, page.charset)
    return Input(page.path, len(page.body), 0, where, identity=f"page {number}")


class HeldPages:
    """Reads the inputs that `as_input` makes."""

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        for file in inputs:
            body, url, charset = file.where
            yield (Page(body, file.path, url, charset),)


@dataclass(frozen=True)
class Wanted:
    """Applies a spec's `include` and `exclude` to a source that was listed without them."""

    source: Readable
    wanted: PathFilter

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        with closing(self.source.read(inputs)) as contents:
            for items in contents:
                # A damaged archive goes by its own name, and may hide wanted pages.
                yield (i for i in items if isinstance(i, Unreadable) or self.wanted.keeps(i.path))
