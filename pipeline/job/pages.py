"""The batch-to-table function for pages, which `run`, `extract` and `preview` share."""

import itertools
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pipeline.extraction.rows import Extracted, Extractor
from pipeline.globs import PathFilter
from pipeline.guard.pool import Death
from pipeline.guard.tracker import Tracker
from pipeline.job.batch import RETRY_ALWAYS, Batch, Done
from pipeline.job.paused import Paused
from pipeline.page import Page
from pipeline.reasons import Reason
from pipeline.sources.base import Input, Item, Source, Unreadable
from pipeline.sources.sampling import SAMPLE_BYTES, sample_items
from pipeline.sources.urls import under_base_url
from pipeline.spec.model import Spec

if TYPE_CHECKING:
    import pyarrow as pa

Extract = Callable[[Page], Extracted]
_VERDICTS = {
    "timeout": "took longer than the page timeout of {}; raise that to try it again",
    "memory": "needed more than the memory limit of {}; raise that to try it again",
    "crash": "crashed the process that read it ({})",
    "killed": "got the process that read it killed ({}), perhaps for lack of memory",
}
# A batch that had to find its place in a stream again runs this many times as long as that took.
_WORK_PER_SEEK = 4


@dataclass
class SourceWork(ABC):
    """Reads a batch's pages and turns each into rows. Its result is `Tables`."""

    _: KW_ONLY
    quotas: Mapping[int, int] | None = None
    """For a sample: how many pages to take from each input, by its key."""
    wanted: PathFilter | None = None
    """For a source that was listed without the spec's `include` and `exclude`."""
    limits: str = ""
    """Stored with a page that passes a limit, which is tried again only under other limits."""
    _paused: Paused[tuple[int, Iterator[Item]]] = field(default_factory=Paused, repr=False)

    @abstractmethod
    def _prepare(self) -> tuple[Extract, "pa.Schema"]:
        """What makes a page's rows, and their columns."""

    def __call__(self, source: Source, batch: Batch, tracker: Tracker) -> Done:
        from pipeline.job.results import Results  # The client never loads Arrow.

        extract, schema = self._prepare()
        results, suspects = Results(schema, batch.inputs), tracker.suspects
        deadline = time.monotonic() + batch.seconds
        has_begun, is_partial = False, bool(self.quotas or self.wanted)
        with closing(source.read(batch.inputs)) as contents:
            for index, (file, items) in enumerate(zip(batch.inputs, contents, strict=True)):
                results.index, number = index, file.cursor
                if (number or is_partial) and not file.held:
                    start = time.monotonic()
                    items = self._remaining(file, items)
                    now = time.monotonic()
                    deadline = max(deadline, now + _WORK_PER_SEEK * (now - start))
                for item in (items := iter(items)):
                    is_due, death = results.is_full or time.monotonic() > deadline, None
                    if suspects and (index, number) in suspects:
                        death = suspects[index, number]
                        # Stopping here commits the work that the page's next crash would lose.
                        is_due = is_due or not death
                    if (is_due and has_begun) or number == batch.until:
                        if number and not file.held:
                            self._paused.keep(file.key, (number, itertools.chain([item], items)))
                        resume_at = number if number > file.cursor else None
                        return Done(results.tables(index, resume_at), index, number)
                    has_begun = True
                    if not isinstance(item, Page):
                        results.add_non_page(item)
                    elif death:
                        results.add_failure(item.path, *self._failure(death))
                    else:
                        if item.url_at:
                            if item.url_origin == "httrack" and self._reads_links:
                                # Loaded now, an archive's index is not on the page's time.
                                getattr(item.url_at, "index", None)
                            item = replace(item, url_at=partial(results.url_at, item))
                        tracker.enter(index, number)
                        try:
                            extracted = extract(item)
                        except BaseException as error:  # Even a function's sys.exit().
                            tracker.leave()
                            is_passing = isinstance(error, OSError | MemoryError)
                            retry = RETRY_ALWAYS if is_passing else None
                            results.add_failure(item.path, _describe(error), _reason(error), retry)
                        else:
                            tracker.leave()
                            results.add_page(item, extracted)
                    number += 1
        return Done(results.tables(len(batch.inputs)), len(batch.inputs))

    @cached_property
    def _reads_links(self) -> bool:
        return False

    def _failure(self, death: Death) -> tuple[str, Reason, str | None]:
        """The problem of a page that kills its process, and when to try the page again."""
        retry = {"crash": None, "killed": RETRY_ALWAYS}.get(death.cause, self.limits)
        return _VERDICTS[death.cause].format(death.detail), death.cause, retry

    def _remaining(self, file: Input, content: Iterable[Item]) -> Iterator[Item]:
        if wanted := self.wanted:
            # A damaged archive goes by its own name, and may hide wanted pages.
            content = (i for i in content if isinstance(i, Unreadable) or wanted.keeps(i.path))
        if self.quotas:
            content = sample_items(content, self.quotas[file.key], SAMPLE_BYTES // len(self.quotas))
        done, items = self._paused.take(file.key) or (0, iter(content))
        if done > file.cursor:
            done, items = 0, iter(content)
        return skipping(items, file.cursor - done)


def skipping(items: Iterator[Item], count: int) -> Iterator[Item]:
    """`items`, less the first `count`, which earlier batches have done."""
    for item in itertools.islice(items, count):
        # After a read error the input ends early, and must be recorded for another try.
        if isinstance(item, Unreadable) and item.passing:
            return iter([item])
    return items


@dataclass
class PageWork(SourceWork):
    """Extracts a spec."""

    spec: Spec

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self.spec)

    def __call__(self, source: Source, batch: Batch, tracker: Tracker) -> Done:
        if projector := self._extractor.project:
            projector.bytes_ahead = batch.bytes_ahead
        return super().__call__(source, batch, tracker)

    @cached_property
    def _reads_links(self) -> bool:
        return "links" in self.spec.uses

    def _prepare(self) -> tuple[Extract, "pa.Schema"]:
        extract, base = self._extractor.__call__, self.spec.base_url
        if not base:
            return extract, self.spec.schema
        return lambda page: extract(under_base_url(base, page)), self.spec.schema


def _reason(error: BaseException) -> Reason:
    if isinstance(error, ImportError):
        return "missing_module"
    return "unreadable" if isinstance(error, FileNotFoundError | PermissionError) else "error"


def _describe(error: BaseException) -> str:
    """The exception, and where the user's code raised it."""
    package = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not Path(frame.filename).is_relative_to(package)]
    # On a cluster the file is a copy, whose folder would mean nothing to its author.
    places = [f" (in {at.name}, {Path(at.filename).name}:{at.lineno})" for at in outside[:1]]
    return f"{type(error).__name__}: {error}{''.join(places)}"
