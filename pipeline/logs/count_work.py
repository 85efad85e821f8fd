"""On a worker: the counts of a batch."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import islice
from typing import TYPE_CHECKING

from pipeline.guard.tracker import Tracker
from pipeline.job.batch import Batch, Done
from pipeline.logs.counts import Value
from pipeline.logs.formats import Format
from pipeline.logs.listing import LogSource
from pipeline.logs.loading import Loader
from pipeline.logs.reading import blaming_rotation, blocks_of, damage_message
from pipeline.sources.base import Input
from pipeline.sources.streams import DamageError

if TYPE_CHECKING:
    import pyarrow as pa

_PROBLEMS_SHOWN = 5
_BLOCKS_AT_ONCE = 16


@dataclass
class Subtotal:
    """The counts of some lines."""

    counts: Counter[Value] = field(default_factory=Counter)
    failed: int = 0
    problems: list[tuple[str, int, str]] = field(default_factory=list)
    """The first few: path, offset (-1 for a whole file) and message."""

    def note(self, failed: int, problems: list[tuple[str, int, str]]) -> None:
        """Add `failed` failures, which start with `problems`."""
        self.failed += failed
        self.problems = sorted(self.problems + problems)[:_PROBLEMS_SHOWN]


@dataclass(frozen=True)
class CountWork:
    """Counts exactly the lines that conversion makes rows of. Its result is a `Subtotal`."""

    form: Format
    by: str
    zone: tzinfo | None
    block_bytes: int
    _loader: Loader = field(default_factory=Loader, repr=False)

    def __call__(self, logs: LogSource, batch: Batch, tracker: Tracker) -> Done:
        import pyarrow as pa  # The client never loads Arrow.

        total, waiting = Subtotal(), sum(file.size for file in batch.inputs)
        columns = (
            column for file in batch.inputs for column in self._columns(logs, file, total, waiting)
        )
        # Each distinct value passes through Python once for several blocks.
        while chunks := list(islice(columns, _BLOCKS_AT_ONCE)):
            found = pa.chunked_array(chunks).value_counts()
            values, counts = (column.to_pylist() for column in found.flatten())
            total.counts.update(dict(zip(values, counts, strict=True)))
        return Done(total, len(batch.inputs))

    def _columns(
        self, logs: LogSource, source: Input, total: Subtotal, waiting: int
    ) -> Iterator["pa.Array"]:
        """The values to count in each block. What fails is noted in `total`."""
        from pipeline.logs.columns import Columns
        from pipeline.logs.split import Requests

        offset = 0
        try:
            for block in blocks_of(logs.root, source, self.block_bytes):
                with blaming_rotation(logs.root, source):
                    requests = Requests(block, self.form, self._loader(block.size, waiting))
                    columns = Columns(requests, self.form, self.zone)
                    values = columns.hours() if self.by == "hour" else columns[self.by]
                offset = block.next_offset
                for reason, offsets, _ in requests.rejects:
                    first = offsets[:_PROBLEMS_SHOWN].tolist()
                    total.note(len(offsets), [(source.path, at, reason) for at in first])
                yield values
        except DamageError as error:
            total.note(1, [(source.path, offset, damage_message(error))])
        if source.fault:
            total.note(1, [(source.path, -1, source.fault)])
