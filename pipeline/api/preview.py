"""Trying a spec on a few pages."""

import os
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from pipeline import display
from pipeline.api.run import SpecLike, checked_spec, unused_modules
from pipeline.errors import UsageError
from pipeline.guard.calls import local_pool, unpickled
from pipeline.guard.limits import DEFAULT_PAGE_TIMEOUT, Limits
from pipeline.job.batch import Batch, Job
from pipeline.job.pages import PageWork
from pipeline.job.sample import sample_inputs
from pipeline.report import Counts, add_counts
from pipeline.sources.globs import PathFilter
from pipeline.sources.opening import open_source
from pipeline.spec.model import Spec

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_PAGES = 20
_SHOWN_ROWS = 20
_SHOWN_PROBLEMS = 10


@dataclass(frozen=True, repr=False)
class Preview:
    """The rows, problems and fill rates of a sample of pages."""

    spec: Spec
    rows: list[dict[str, Any]]
    problems: list[dict[str, Any]]
    counts: Counts

    def to_pandas(self, *, exact: bool = False) -> "pd.DataFrame":
        """The sample's rows, typed as `Dataset.to_pandas` types them."""
        import pyarrow as pa

        from pipeline.dataset.frames import to_pandas

        return to_pandas(pa.Table.from_pylist(self.rows, self.spec.schema), exact=exact)

    def _tables(self) -> list[Any]:
        columns = [*self.spec.fields, "_path"]
        count = min(len(self.rows), _SHOWN_ROWS)
        shown = [self.rows[n * len(self.rows) // count] for n in range(count)]
        keys = ["path", "field", "message", "raw"]
        problems = [[problem[key] for key in keys] for problem in self.problems[:_SHOWN_PROBLEMS]]
        tables = [
            (columns, [[row[column] for column in columns] for row in shown]),
            self.counts.fill_table()[:2],
            (["problem in", *keys[1:]], problems),
        ]
        return [table for table in tables if table[1]]

    def _summary(self) -> str:
        return (
            f"Pages in the sample, {self.counts.outcome()}. "
            f"Rows: {len(self.rows):,}. Problems: {len(self.problems):,}."
        )

    def __repr__(self) -> str:
        tables = [
            display.text_table(header, rows, width=200 if header[0] == "problem in" else 48)
            for header, rows in self._tables()
        ]
        alerts = [f"! {alert}" for alert in self.counts.empty_alerts()]
        return "\n\n".join([*tables, "\n".join([self._summary(), *alerts])])

    def _repr_html_(self) -> str:
        tables = "".join(display.html_table(*table) for table in self._tables())
        summary = display.html_table([], [[self._summary()]], width=1000)
        return tables + summary + display.html_alerts(self.counts.empty_alerts())


def preview(
    source: str | os.PathLike[str],
    spec: SpecLike,
    pages: int = DEFAULT_PAGES,
    *,
    page_timeout: float = DEFAULT_PAGE_TIMEOUT,
) -> Preview:
    """Extract a sample of `pages` pages from across `source`. Nothing is written."""
    if pages < 1:
        raise UsageError(f"The number of pages must be at least 1, not {pages}.")
    spec = checked_spec(spec)
    opened = open_source(source, PathFilter(spec.include, spec.exclude))
    inputs = sample_inputs(opened, pages)
    each, extra = divmod(pages, len(inputs))
    quotas = {file.key: each + (number < extra) for number, file in enumerate(inputs)}
    job = Job(
        "preview-pages",
        opened,
        PageWork(spec, quotas=quotas),
        convert=_as_records,
        unused_modules=unused_modules(spec),
    )
    results = []
    with closing(local_pool(Limits(page_timeout), job.unused_modules)) as pool:
        while inputs:
            batch = Batch(inputs)
            done = unpickled(pool.call(job.pickled, msgspec.msgpack.encode(batch)))
            results.append(done.result)
            inputs = batch.rest(done)
    rows, problems, counts = zip(*results, strict=True)
    return Preview(
        spec,
        [row for some in rows for row in some],
        [problem for some in problems for problem in some if problem["kind"] != "skipped"],
        Counts(**add_counts(counts)),
    )


def _as_records(tables: Any) -> tuple[Any, Any, Counts]:
    """Plain records come back, so that a preview does not wait for Arrow to load twice."""
    rows, problems = (t.drop_columns("_owner").to_pylist() for t in (tables.rows, tables.problems))
    return rows, problems, tables.counts()
