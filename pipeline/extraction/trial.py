"""What a spec gives on a sample of pages, for `preview`, `suggest` and the web page."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline import display
from pipeline.extraction.fields.compiled import has_value
from pipeline.report import Counts, headers_seen
from pipeline.spec.model import Field, Spec

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_ROWS = 20
_SHOWN_PROBLEMS = 10


@dataclass(frozen=True, repr=False)
class Trial(display.Shown):
    """The rows, problems and fill rates of a sample of pages."""

    spec: Spec
    pages: int
    rows: list[dict[str, Any]]
    events: list[dict[str, Any]]
    """The problems, and a record of the kind "skipped" for each page that was skipped."""
    hints: Sequence[str] = ()
    """Why selectors found nothing, where that is plain."""

    @property
    def problems(self) -> list[dict[str, Any]]:
        """Failed pages, dropped rows and values that did not convert."""
        return [event for event in self.events if event["kind"] != "skipped"]

    @property
    def counts(self) -> Counts:
        """The tallies that a run on these pages would report."""
        kinds = Counter(event["kind"] for event in self.events)
        skips = [event for event in self.events if event["kind"] == "skipped"]
        columns = dict(_columns(self.spec.fields, self.rows))
        return Counts(
            extracted=self.pages - kinds["skipped"] - kinds["failed"],
            skipped=kinds["skipped"],
            failed=kinds["failed"],
            rows=len(self.rows),
            dropped_rows=kinds["row"],
            unconverted=kinds["value"],
            filled={name: sum(map(has_value, found)) for name, found in columns.items()},
            records={n: len(found) for n, found in columns.items() if n not in self.spec.fields},
            headers_seen=headers_seen(each for each in self.events if each["kind"] == "header"),
            skip_reasons=dict(Counter(event["message"] for event in skips)),
            skip_codes=dict(Counter(event["reason"] for event in skips)),
        )

    def values(self, name: str) -> list[Any]:
        """The field's values, in the rows that have one."""
        return [row[name] for row in self.rows if has_value(row[name])]

    def to_pandas(self, *, exact: bool = False) -> "pd.DataFrame":
        """The sample's rows, typed as `Dataset.to_pandas` types them."""
        import pyarrow as pa

        from pipeline.dataset.frames import to_pandas

        return to_pandas(pa.Table.from_pylist(self.rows, self.spec.schema), exact=exact)

    def tables(self) -> list[display.Table]:
        columns, count = [*self.spec.fields, "_path"], min(len(self.rows), _SHOWN_ROWS)
        shown = [self.rows[n * len(self.rows) // count] for n in range(count)]
        keys = ["path", "field", "message", "raw"]
        problems = [[problem[key] for key in keys] for problem in self.problems[:_SHOWN_PROBLEMS]]
        return [
            display.Table(columns, [[row[column] for column in columns] for row in shown], 48),
            self.counts.fill_table(),
            display.Table(["problem in", *keys[1:]], problems, 200),
        ]

    def summary(self) -> str:
        return (
            f"Pages in the sample, {self.counts.outcome()}. "
            f"Rows: {len(self.rows):,}. Problems: {len(self.problems):,}."
        )

    def alerts(self) -> list[str]:
        return [*self.counts.empty_alerts(self.spec.preset_fields), *self.hints]

    __repr__ = display.Shown.__str__


def _columns(
    fields: Mapping[str, Field], rows: list[dict[str, Any]], prefix: str = ""
) -> Iterator[tuple[str, list[Any]]]:
    """Each field's values, and after a nested field those of its records."""
    for name, field in fields.items():
        yield prefix + name, [row[name] for row in rows]
        if inner := field.record:
            records = [record for row in rows for record in row[name]]
            yield from _columns(inner, records, f"{prefix}{name}.")
