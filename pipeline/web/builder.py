"""Building a spec in the page: showing a saved page, making fields by clicks, previewing them."""

from dataclasses import asdict
from functools import partial
from typing import Any

from pipeline.display import Share
from pipeline.errors import UsageError
from pipeline.extraction.fields.compiled import has_value
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.suggest.drafting import from_click
from pipeline.suggest.guarded import Guarded
from pipeline.suggest.sample import DEFAULT_PAGES, Sampler
from pipeline.suggest.survey import survey_with
from pipeline.suggest.trial import try_spec
from pipeline.suggest.yaml_edits import add_field, replace_field
from pipeline.web import tables
from pipeline.web.assets import with_assets
from pipeline.web.folder import Folder
from pipeline.web.snapshot import snapshot
from pipeline.web.specs import SpecText, checked_name

_SENT_ROWS = 5000


class Builder:
    """Keeps only the sample of the page last opened, so that a click need not read it again."""

    def __init__(self, folder: Folder, guarded: Guarded) -> None:
        self._folder, self._guarded = folder, guarded
        self._last: tuple[str, list[Page]] | None = None

    def open(self, source: str, page: str = "") -> dict[str, Any]:
        """Read `page`, or a typical one, and its sample afresh."""
        self._last = None
        sample = self._sample(source, page)
        return {"page": sample[0].path, "pages": sorted(each.path for each in sample)}

    def kinds(self, source: str) -> dict[str, Any]:
        """The source's kinds of page, the commonest first."""
        found = survey_with(self._sampler(source), self._guarded)
        return {"kinds": [asdict(kind) | {"share": Share(kind.share).percent()} for kind in found]}

    def show(self, source: str, page: str, styled: bool) -> str:
        """The page's markup, made harmless."""
        shown = self._sample(source, page)[0]
        made = self._guarded.call(partial(snapshot, styled), [shown])
        return with_assets(made, shown, self._folder.path(source, "source"), self._folder)

    def pick(
        self,
        source: str,
        page: str,
        element: int,
        name: str,
        spec: str = "",
        spec_file: str = "",
        text: str = "",
        link: bool = False,
        repeats: bool = False,
        whole: bool = False,
        again: bool = False,
    ) -> dict[str, Any]:
        """Add a field for the clicked element, or for the `text` selected in it.

        With `whole` it is the table or list around that. With `again` it replaces the field `name`.
        """
        rows, names = SpecText(self._folder, spec, spec_file).outline()
        if repeats and names and not rows:
            raise UsageError(
                "The spec's fields are for one row a page. Remove them and click a value of the "
                'repeated item first, or tick only "The whole table or list" for a nested field.'
            )
        # The fields of a whole table that makes the rows are named after its columns.
        name = checked_name(name or ("item" if whole and repeats and not rows else ""))
        work = partial(from_click, name, element, text, link, rows or repeats, whole=whole)
        draft = self._guarded.call(work, self._sample(source, page))
        return {"spec": (replace_field if again else add_field)(spec, draft)}

    def preview(
        self, source: str, spec: str, page: str = "", spec_file: str = ""
    ) -> dict[str, Any]:
        """The spec's rows, fill rates and problems on the sample."""
        checked = SpecText(self._folder, spec, spec_file).spec()
        wanted = PathFilter(checked.include, checked.exclude)
        pages = [each for each in self._sample(source, page) if wanted.keeps(each.path)]
        pages = pages or self._sampler(source).spread(DEFAULT_PAGES, wanted)
        trial = self._guarded.call(partial(try_spec, checked), pages)
        counts = trial.counts
        skipped = "".join(f"; {n} skipped ({why})" for why, n in counts.skip_reasons.items())
        problems = sorted(trial.problems, key=lambda problem: problem["kind"] != "failed")
        return {
            "size": f"{counts.rows:,} rows from {trial.pages} sampled pages{skipped}",
            "fill": tables.fill(counts),
            "empty": {name: _lacking(trial.rows, name) for name in checked.fields},
            "alerts": counts.empty_alerts(checked.preset_fields),
            "sample": tables.table(trial.rows[:_SENT_ROWS], counts.rows),
            "problems": tables.problems(problems[:_SENT_ROWS], len(problems)),
        }

    def _sample(self, source: str, page: str) -> list[Page]:
        last = self._last
        if last and last[0] == source and page in ("", last[1][0].path):
            return last[1]
        sampler = self._sampler(source)
        if page:
            first = sampler.page(page)
        else:
            # A page of middling size is likelier to be of the site's main kind than an index is.
            some = sorted(sampler.spread(15), key=lambda each: len(each.body))
            first = some[len(some) // 2]
        sample = sampler.around(first, DEFAULT_PAGES)
        self._last = source, sample
        return sample

    def _sampler(self, source: str) -> Sampler:
        path = self._folder.path(source, "source")
        return Sampler(path, self._folder.input_check(path))


def _lacking(rows: list[dict[str, Any]], field: str) -> list[str]:
    return sorted({row["_path"] for row in rows if not has_value(row[field])})
