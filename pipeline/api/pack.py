"""A source as a few compressed files that are quick to read again."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from pipeline.cluster import ClientLike, options_of
from pipeline.dataset.state import Definition, load_state
from pipeline.errors import UsageError
from pipeline.extraction.rows import Extracted
from pipeline.guard.calls import UNUSED_MODULES
from pipeline.guard.limits import Limits
from pipeline.job.batch import Job, Output
from pipeline.job.engine import execute
from pipeline.job.pages import Extract, SourceWork
from pipeline.job.rules import PACKING
from pipeline.page import Page
from pipeline.report import Report
from pipeline.sources.archives.renumbering import Renumbering
from pipeline.sources.opening import open_source
from pipeline.sources.packed import COLUMNS, FINGERPRINT, row_of
from pipeline.storage.store import open_store

if TYPE_CHECKING:
    import pyarrow as pa


def pack(
    source: str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    workers: int | None = None,
    client: ClientLike = None,
    overwrite: bool = False,
    allow_shrink: bool = False,
    progress: bool = True,
) -> Report:
    """Store the pages of `source` in `dest`, which is a source with the same `_path` and `_url`.

    Called again, it resumes, and reads only what is new or changed. The options are those of `run`.
    """
    store = open_store(dest)
    state = load_state(store)
    if state and state.manifest.definition.settings != FINGERPRINT and not overwrite:
        raise UsageError(f"{store.location} holds extracted rows, not a pack. Name a new folder.")
    pages = open_source(source, avoid=store.location, uses=["time"])
    fingerprint = FINGERPRINT | PACKING.fingerprint()
    definition = Definition(fingerprint, order=("_path",), bulky=True, source=pages.location)
    output = Output(store, definition)
    work = _Packing(limits=str(Limits()))
    job = Job("pack-pages", pages, work, output, unused_modules=UNUSED_MODULES)
    options = options_of(workers, client, overwrite, allow_shrink, progress)
    copies = Renumbering()
    report = execute(job, options, Report(), copies.rewrites, lambda _, of, __: copies.watch(of))
    return msgspec.structs.replace(report, filled={})


@dataclass
class _Packing(SourceWork):
    def _prepare(self) -> tuple[Extract, "pa.Schema"]:
        import pyarrow as pa

        return _as_row, pa.schema(COLUMNS.items())


def _as_row(page: Page) -> Extracted:
    return Extracted([row_of(page)], [])
