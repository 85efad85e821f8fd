"""The batch-to-table function for pages, which `run`, `extract` and `preview` share."""

import itertools
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pipeline.extraction.rows import Extractor
from pipeline.job.batch import RETRY_ALWAYS, Batch, Crumb, Done
from pipeline.page import Page
from pipeline.sources.base import Input, Item, Readable
from pipeline.spec.model import Spec


@dataclass
class PageWork:
    """Reads a batch's pages and extracts them. Its result is `Tables`."""

    source: Readable
    spec: Spec
    pages_per_input: int | None = None
    _paused: tuple[int, int, Iterator[Item]] | None = field(default=None, repr=False)
    """An input's key, cursor and remaining items, so that a stream need not be read again."""

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self.spec)

    def __call__(self, batch: Batch, crumb: Crumb) -> Done:
        from pipeline.job.results import Results  # The client never loads Arrow.

        results = Results(self.spec)
        extract = self._extractor
        marks = {(mark.index, mark.number): mark for mark in batch.marks}
        deadline = time.monotonic() + batch.seconds
        has_begun = False
        with closing(self.source.read(batch.inputs)) as contents:
            for index, (file, content) in enumerate(zip(batch.inputs, contents, strict=True)):
                results.open(file)
                items = self._remaining(file, content)
                for number, item in enumerate(items, file.cursor):
                    mark = marks.get((index, number)) if marks else None
                    # Stopping before a marked page commits the work that its crash would lose.
                    if has_begun and (mark or results.is_full or time.monotonic() > deadline):
                        if number > file.cursor:
                            results.close(resume_at=number)
                        if number:
                            self._paused = (file.key, number, itertools.chain([item], items))
                        return Done(results.tables(), index, number)
                    has_begun = True
                    if not isinstance(item, Page):
                        results.add_non_page(item)
                    elif mark and mark.verdict:
                        results.add_failure(item.path, mark.verdict, mark.retry)
                    else:
                        crumb.drop(index, number)
                        try:
                            extracted = extract(item)
                        except BaseException as error:  # Even a function's sys.exit().
                            crumb.clear()
                            is_passing = isinstance(error, OSError | MemoryError)
                            retry = RETRY_ALWAYS if is_passing else None
                            results.add_failure(item.path, _describe(error), retry)
                        else:
                            crumb.clear()
                            results.add_page(item, *extracted)
                results.close()
        return Done(results.tables(), len(batch.inputs))

    def _remaining(self, file: Input, content: Iterable[Item]) -> Iterator[Item]:
        if self.pages_per_input:
            content = itertools.islice(content, self.pages_per_input)
        if not file.cursor:
            return iter(content)
        paused, self._paused = self._paused, None
        if paused and paused[0] == file.key and paused[1] <= file.cursor:
            items, done = paused[2], paused[1]
        else:
            items, done = iter(content), 0
        next(itertools.islice(items, file.cursor - done, file.cursor - done), None)
        return items


def _describe(error: BaseException) -> str:
    """The exception, and where the user's code raised it."""
    package = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not Path(frame.filename).is_relative_to(package)]
    place = f" (in {outside[0].name}, {outside[0].filename}:{outside[0].lineno})" if outside else ""
    return f"{type(error).__name__}: {error}{place}"
