"""A folder of saved pages on a local disk or a mounted share."""

import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from operator import attrgetter

from pipeline.errors import RunError
from pipeline.page import MAX_PAGE_BYTES
from pipeline.sources import kinds
from pipeline.sources.base import Input, Item, Unreadable
from pipeline.sources.globs import PathFilter
from pipeline.sources.waiting import map_ahead, with_retries
from pipeline.sources.walk import Walk

_READ = os.O_RDONLY | getattr(os, "O_BINARY", 0)


@dataclass(frozen=True)
class Tree:
    """Each file under `location` is one input, and at most one page."""

    location: str
    wanted: PathFilter
    avoid: str | None = None
    """The run's output folder, which may lie inside the source."""

    def list(self, ignored: Counter[str], spread: bool = False) -> Iterator[list[Input]]:
        return iter(Walk(self.location, self.wanted, self.avoid, ignored, spread))

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        with closing(map_ahead(self._fetch, inputs, attrgetter("size"))) as contents:
            for file, content in zip(inputs, contents, strict=True):
                if isinstance(content, str):
                    self._check_present()
                    yield (Unreadable(file.path, content, passing=True),)
                elif file.size > MAX_PAGE_BYTES:
                    yield (kinds.judge_oversized(content, file.path),)
                else:
                    yield (kinds.judge(content, file.path),)

    def _fetch(self, file: Input) -> bytes | str:
        """The file's bytes, or why they cannot be had."""
        if file.fault:
            return file.fault
        try:
            return with_retries(self._read_file, file)
        except OSError as error:
            return f"the file cannot be read ({error.strerror or error})"

    def _read_file(self, file: Input) -> bytes:
        name = os.fsdecode(file.where[0]) if file.where else file.path
        descriptor = os.open(f"{self.location}/{name}", _READ)
        try:
            if file.size > MAX_PAGE_BYTES:
                return os.read(descriptor, kinds.HEAD_BYTES)
            content = os.read(descriptor, file.size + 1)
            if len(content) != file.size:  # A short read, or the file changed since the listing.
                with open(descriptor, "rb", closefd=False) as rest:
                    content += rest.read(MAX_PAGE_BYTES + 1 - len(content))
            return content
        finally:
            os.close(descriptor)

    def _check_present(self) -> None:
        """A share that goes away must stop the run, not fail every page."""
        try:
            with os.scandir(self.location) as entries:
                next(entries)
        except (OSError, StopIteration):
            raise RunError(
                f"The source {self.location} is gone or empty. "
                "Mount it again, then run the same command to resume."
            ) from None
