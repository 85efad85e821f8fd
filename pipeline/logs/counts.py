"""The counts of one batch, and the result of counting."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from typing import TYPE_CHECKING, Any

from pipeline import display
from pipeline.sources.base import Input

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from pipeline.logs.columns import Columns

Value = int | str | date | None
_BAR_WIDTH = 40
_NOTEBOOK_ROWS = 50
_PROBLEMS_SHOWN = 5
_BLOCKS_AT_ONCE = 16


@dataclass
class Subtotal:
    """Counts exactly the lines that `LogRows` makes rows of."""

    by: str
    counts: Counter[Value] = field(default_factory=Counter)
    failed: int = 0
    problems: list[tuple[str, int, str]] = field(default_factory=list)
    """The first few: path, offset (-1 for a whole file) and message."""
    _waiting: "list[pa.Array]" = field(default_factory=list)

    def add(self, source: Input, columns: "Columns") -> None:
        if self.by == "hour":
            self.counts.update(columns.hours())
        else:
            self._waiting.append(columns[self.by])
        for reason, offsets, _ in columns.requests.rejects:
            first = offsets[:_PROBLEMS_SHOWN].tolist()
            self.note(len(offsets), [(source.path, offset, reason) for offset in first])
        # Each distinct value passes through Python once for several blocks.
        if len(self._waiting) == _BLOCKS_AT_ONCE:
            self.result()

    def fail(self, source: Input, message: str, offset: int = -1) -> None:
        self.note(1, [(source.path, offset, message)])

    def note(self, failed: int, problems: list[tuple[str, int, str]]) -> None:
        """Add `failed` failures, which start with `problems`."""
        self.failed += failed
        self.problems = sorted(self.problems + problems)[:_PROBLEMS_SHOWN]

    def close(self, source: Input, resume_at: int | None = None) -> None:
        """A count keeps no record of its inputs."""

    def result(self) -> "Subtotal":
        import pyarrow as pa

        if self._waiting:
            values, counts = pa.chunked_array(self._waiting).value_counts().flatten()
            self.counts.update(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
            self._waiting.clear()
        return self


@dataclass(frozen=True, eq=False)
class LogCounts(Mapping[Value, int], display.Shown):
    """Requests for each value. Hours, days and statuses are in order; others most frequent first.

    Requests that have no value, such as a status of `-`, are under None.
    """

    by: str
    counts: dict[Value, int]
    failed: int = 0
    """Lines that are no request, and files that could not be read to their end."""
    problems: list[str] = field(default_factory=list)
    """The first few of those, each with its file and offset."""
    ignored: dict[str, int] = field(default_factory=dict)
    """Files that were left out, by reason."""

    def __getitem__(self, value: Value) -> int:
        return self.counts[value]

    def __iter__(self) -> Iterator[Value]:
        return iter(self.counts)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def total(self) -> int:
        """All requests."""
        return sum(self.counts.values())

    def to_pandas(self) -> "pd.Series":
        """The counts as a Series, ready for `.plot.bar()`."""
        import pandas as pd

        index = pd.Index(list(self), dtype=object if None in self else None, name=self.by)
        return pd.Series(list(self.counts.values()), index, "int64", name="requests")

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        counts = {_label(value): count for value, count in self.items()}
        return {**vars(self), "requests": self.total, "counts": counts}

    def lines(self, bars: bool = False) -> Iterator[str]:
        """`value<TAB>count` for each value, and then a bar if `bars`."""
        most = max(self.counts.values(), default=0) or 1
        for value, count in self.items():
            label = display.printable(_label(value))
            if bars:
                yield f"{label}\t{count:>{len(str(most))}}  " + "#" * -(-count * _BAR_WIDTH // most)
            else:
                yield f"{label}\t{count}"

    def alerts(self) -> list[str]:
        """What the counts leave out."""
        alerts = [f"Left out: {count:,} {reason}." for reason, count in self.ignored.items()]
        if self.failed:
            alerts.append(
                f"Lines or files that could not be read, and are not counted: {self.failed:,}."
            )
        return alerts + self.problems

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook stores this beside the HTML, so it must not hold a million targets."""
        printer.text("\n".join(islice(self.lines(), _NOTEBOOK_ROWS)))

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def tables(self) -> list[display.Table]:
        total, shown = self.total or 1, list(self.items())[:_NOTEBOOK_ROWS]
        rows = [[_label(value), f"{n:,}", display.Share(n / total)] for value, n in shown]
        if len(self) > len(shown):
            rows.append([f"{len(self) - len(shown):,} more", "", ""])
        return [display.Table([self.by, "requests", "share"], rows)]


def _label(value: Value) -> str:
    return "-" if value is None else str(value)
