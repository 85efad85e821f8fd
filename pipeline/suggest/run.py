"""Suggesting a spec."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pipeline import display
from pipeline.dataset.heartbeat import latest_report
from pipeline.dataset.state import has_state
from pipeline.errors import UsageError
from pipeline.extraction.parsers.text import collapse
from pipeline.globs import PathFilter
from pipeline.job.sample import check_sample_size
from pipeline.page import Page
from pipeline.spec.document import Origin
from pipeline.spec.model import Spec
from pipeline.storage.store import open_store
from pipeline.suggest.draft import Draft
from pipeline.suggest.drafting import from_examples
from pipeline.suggest.guarded import Guarded
from pipeline.suggest.proposal import from_sample
from pipeline.suggest.repair import from_dataset
from pipeline.suggest.sample import DEFAULT_PAGES, Sampler
from pipeline.suggest.survey import Kind
from pipeline.suggest.yaml_text import spec_text


@dataclass(frozen=True, repr=False)
class Suggestion:
    """A suggested spec. It prints as its YAML."""

    spec: Spec
    text: str
    """The spec as YAML, with fill rates and sample values as comments."""
    rows: list[dict[str, Any]]
    """What the spec gives on the sample."""
    missing: dict[str, str]
    """The fields that were left out, each with the reason."""
    doubts: dict[str, str]
    """The fields that find so little that they may be wrong, each with advice."""

    data: dict[str, Any]
    """The spec as a mapping."""
    page: str
    """The path of the page that it started from."""
    notes: list[str]
    """What else to know, such as which kinds of page it leaves out."""
    other_kinds: list[Kind]
    mended: dict[str, list[tuple[str, Any, Any]]]
    """After a repair, for each changed field, some pages' paths with the old value and the new."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the YAML to a file."""
        Path(path).write_text(self.text, encoding="utf-8")

    def __repr__(self) -> str:
        return self.text


def suggest_spec(
    source: str | os.PathLike[str],
    page: str | os.PathLike[str] | None = None,
    examples: Mapping[str, object] | None = None,
    *,
    pages: int = DEFAULT_PAGES,
    rows: bool | None = None,
    types: bool = False,
    repair: str | os.PathLike[str] | None = None,
) -> Suggestion:
    """A spec for the largest kind of page in `source`, or for the kind of `page`.

    With `examples`, a value or a list of values for each field, it is the spec that gives those on
    `page`. They stay text, unless `types` adds each type to which all sampled values convert.
    Selectors are chosen by how they do on a sample of `pages` pages. `rows` asks for one row an
    item (True) or a page (False); by default the page decides.

    With `repair`, a dataset's folder, it is that dataset's spec, mended for a changed site.
    """
    check_sample_size(pages)
    if examples is not None and not examples:
        raise UsageError('Give at least one example, such as title="Oak table".')
    if repair is not None and (examples or page):
        raise UsageError("A repair takes its examples from the dataset. Omit --page and --example.")
    Spec(dict.fromkeys(examples or ["any"], "p"))  # Refuses names that no column may have.
    texts = {name: _texts(name, value) for name, value in (examples or {}).items()}
    with closing(Guarded()) as guarded:
        sampler = Sampler(source)
        if repair is not None:
            return repair_with(sampler, guarded, repair, pages)
        if not texts:
            return propose_with(sampler, guarded, page, pages, rows)
        if page is None:
            raise UsageError("Name the page that the examples are from, with --page PATH.")
        sample = sampler.around(sampler.page(page), pages)
        return _suggestion(guarded.call(partial(from_examples, texts, rows, types), sample))


def propose_with(
    sampler: Sampler,
    guarded: Guarded,
    page: str | os.PathLike[str] | None = None,
    pages: int = DEFAULT_PAGES,
    rows: bool | None = None,
) -> Suggestion:
    """A spec with no examples, for a caller that has its own sampler and guarded process."""
    near = [] if page is None else sampler.around(sampler.page(page), pages)
    # Twice as many, since only those of one kind are aligned.
    weighed = sampler.with_shares(2 * pages)
    sample = {each.path: each for each in (*near, *weighed)}
    shares = dict.fromkeys(sample, 0.0) | {each.path: share for each, share in weighed.items()}
    work = partial(from_sample, shares, near[0].path if near else None, pages, rows)
    # A guarded call may leave out any page but its first.
    return _suggestion(guarded.call(work, [*([] if near else [Page(b"", "")]), *sample.values()]))


def repair_with(
    sampler: Sampler, guarded: Guarded, out: str | os.PathLike[str], pages: int = DEFAULT_PAGES
) -> Suggestion:
    """The spec of the dataset `out`, mended, for a caller that has its own sampler and process."""
    from pipeline.dataset.database import literal
    from pipeline.dataset.read import open_dataset

    dataset = open_dataset(out)
    if not (run := dataset.report.invocation) or not run.spec:
        raise UsageError(
            f"The dataset {os.fspath(out)} keeps no spec, as when that held Python functions. "
            "Suggest a new one, or run once from a spec's file."
        )
    data, origin = json.loads(run.spec), Origin(folder=os.path.dirname(run.spec_file) or None)
    spec = Spec.from_dict(data, origin)
    try:
        sample = sampler.spread(2 * pages, PathFilter(spec.include, spec.exclude))
    except UsageError:
        sample = sampler.spread(2 * pages)  # The pages may have moved out of the `include`.
    paths = ", ".join(literal(each.path) for each in sample)
    old = defaultdict(list)
    for batch in dataset.sql_batches(f"FROM data WHERE _path IN ({paths}) ORDER BY _row"):
        for row in batch.to_pylist():
            old[row["_path"]].append(row)
    if not old:
        batches = dataset.sql_batches("SELECT _path FROM data LIMIT 1")
        had = next((row["_path"] for batch in batches for row in batch.to_pylist()), "no row")
        raise UsageError(
            f"A repair finds a row's page by its path, and no sampled path is in {os.fspath(out)}: "
            f"the source has {sample[0].path}, and the dataset has {had}. Give the source at the "
            "level at which it was run, or move its pages back. If the site has new addresses, "
            "omit --repair and give the old columns with --page and --example."
        )
    work = partial(from_dataset, data, origin, dict(old))
    return _suggestion(guarded.call(work, [Page(b"", ""), *sample]))


def auto_spec(
    source: str | os.PathLike[str], out: str | os.PathLike[str] | None = None
) -> tuple[dict[str, Any], list[str]]:
    """The spec that the dataset `out` keeps, or else a suggested one; and what to say of it."""
    if out is not None and has_state(open_store(out)):
        run = latest_report(open_store(out)).invocation
        if run and run.spec:
            return json.loads(run.spec), []
    suggestion = suggest_spec(source)
    note = "To edit the spec, or to choose another kind of page: pipeline suggest "
    return suggestion.data, [*suggestion.notes, note + display.argument(os.fspath(source))]


def _suggestion(draft: Draft) -> Suggestion:
    spec, text = replace(draft.trial.spec, key=draft.settings.get("key", ())), spec_text(draft)
    details = draft.data(), draft.page, draft.notes, draft.other_kinds, draft.mended
    return Suggestion(spec, text, draft.trial.rows, draft.missing, draft.doubts(), *details)


def _texts(name: str, example: object) -> list[str]:
    several = (
        example if isinstance(example, Sequence) and not isinstance(example, str) else [example]
    )
    texts = [collapse(str(each)) for each in several if each is not None]
    if not texts or not all(texts):
        raise UsageError(f'The example for "{name}" is empty. Give the text that the page shows.')
    return list(dict.fromkeys(texts))
