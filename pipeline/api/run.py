"""The main job: a saved site to a Parquet dataset."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pipeline.api.hints import hints_for
from pipeline.cluster import ClientLike, options_of
from pipeline.dataset.state import Definition
from pipeline.errors import UsageError
from pipeline.extraction.rows import Extractor
from pipeline.globs import PathFilter
from pipeline.guard.calls import ALL_BUT_NUMPY, UNUSED_MODULES
from pipeline.guard.limits import DEFAULT_PAGE_TIMEOUT, Limits
from pipeline.guard.pool import Pool
from pipeline.job.batch import Job, Output
from pipeline.job.engine import execute
from pipeline.job.options import Options
from pipeline.job.pages import PageWork
from pipeline.job.rules import PAGES, preset_rules
from pipeline.report import Invocation, Report
from pipeline.sources.archives.renumbering import Renumbering
from pipeline.sources.base import Input
from pipeline.sources.listing import noting_http_site, noting_unused_bases
from pipeline.sources.opening import open_source
from pipeline.sources.tree import Tree
from pipeline.spec.document import for_sharing, parse_yaml
from pipeline.spec.keys import stated_keys
from pipeline.spec.model import Spec
from pipeline.storage.store import open_store

SpecLike = Spec | Mapping[str, Any] | str | os.PathLike[str]
# A run's report, which holds the spec, is written every second.
_MAX_SPEC_KEPT = 100_000


def run(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    spec: SpecLike | None = None,
    *,
    auto: bool = False,
    workers: int | None = None,
    client: ClientLike = None,
    overwrite: bool = False,
    allow_shrink: bool = False,
    page_timeout: float = DEFAULT_PAGE_TIMEOUT,
    memory_limit: int | str | None = None,
    progress: bool = True,
) -> Report:
    """Extract the pages of `source` into the dataset `out`.

    Called again, it resumes, and reads only what is new or changed. It uses `workers` processes
    here, unless `client` is a Dask client, a scheduler's address or a cluster's folder. Pages
    that fail are in the report; only a refusal (`UsageError`) or an unfinished run (`RunError`)
    raises. With `auto` the spec is the one that `out` keeps, or else a suggested one.
    """
    given, notes = chosen_spec(spec, auto, source, None if overwrite else out)
    spec = checked_spec(given)
    store = open_store(out)
    pages = open_source(source, PathFilter(spec.include, spec.exclude), store.location, spec.uses)
    limits = Limits.of(page_timeout, memory_limit)
    fingerprint = spec.fingerprint()
    for rules in (PAGES, *map(preset_rules, spec.presets)):
        fingerprint |= rules.fingerprint()
    definition = Definition(
        fingerprint,
        tuple(spec.partition_by),
        tuple(spec.key),
        ("_path", "_row"),
        source=pages.location,
        history=spec.history,
        incidental=spec.incidental_fields,
    )
    job = Job(
        "extract-pages",
        pages,
        PageWork(spec, limits=str(limits)),
        Output(store, definition),
        unused_modules=unused_modules(spec),
    )
    options = options_of(workers, client, overwrite, allow_shrink, progress, limits)
    fields = spec.all_fields
    min_fill = {name: f.min_fill for name, f in fields.items() if f.min_fill is not None}
    inner = {name: 0 for name in fields if name not in spec.fields}
    blank = Report(filled=dict.fromkeys(fields, 0), records=inner, min_fill=min_fill)
    blank.preset_fields = spec.preset_fields
    blank.invocation = _invocation(given, spec, client, options)
    copies = Renumbering()

    def watch(_: object, listing: Iterator[list[Input]], notes: list[str]) -> Iterator[list[Input]]:
        if isinstance(pages, Tree) and isinstance(spec.base_url, Mapping):
            listing = noting_unused_bases(spec.base_url, listing, notes)
        elif isinstance(pages, Tree) and not spec.base_url:
            listing = noting_http_site(pages, listing, notes)
        return copies.watch(listing)

    def last_notes(report: Report, pool: Pool) -> list[str]:
        has_read = report.pages > report.reused
        return [*notes, *(hints_for(pages, spec, report, pool) if has_read else ())]

    return execute(job, options, blank, copies.rewrites, watch, last_notes)


def _invocation(given: SpecLike, spec: Spec, client: ClientLike, options: Options) -> Invocation:
    data: object = given
    text, file = "", ""
    if isinstance(given, str | os.PathLike):
        data, file = parse_yaml(spec.origin.text, "", "", ())[0], os.path.realpath(given)
    with suppress(TypeError, ValueError):
        if isinstance(given, Spec):
            keys = {key: each for key, each in stated_keys(given).items() if key != "origin"}
            data = json.loads(json.dumps(keys, default=stated_keys))
        text = for_sharing(data)
    cluster = None if client is None else ""
    if isinstance(client, str | os.PathLike) and os.path.isdir(os.path.expanduser(client)):
        cluster = os.path.realpath(os.path.expanduser(client))
    return Invocation(
        text if len(text) <= _MAX_SPEC_KEPT else "",
        file.encode(errors="replace").decode(),  # JSON cannot hold a name that is not UTF-8.
        options.workers and int(options.workers),
        cluster,
        float(options.limits.page_timeout),
        options.limits.memory and int(options.limits.memory),
    )


def chosen_spec(
    spec: SpecLike | None,
    auto: bool,
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
) -> tuple[SpecLike, list[str]]:
    """The spec that was given or that `auto` stands for, and what to say of it."""
    if auto == (spec is not None):
        raise UsageError("Give either a spec or auto=True.")
    if spec is not None:
        return spec, []
    from pipeline.suggest.run import auto_spec

    return auto_spec(source, out)


def checked_spec(spec: SpecLike) -> Spec:
    """The spec, with every selector known to compile."""
    return Extractor(Spec.of(spec)).spec


def unused_modules(spec: Spec) -> tuple[str, ...]:
    """What the processes for `spec` can do without. A user's function may need anything."""
    return () if spec.functions else ALL_BUT_NUMPY if spec.presets else UNUSED_MODULES
