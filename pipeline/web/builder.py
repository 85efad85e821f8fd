"""Building a spec in the page: showing a saved page, making fields by clicks, previewing them."""

from dataclasses import asdict
from functools import partial
from typing import Any

from pipeline.dataset.read import open_dataset
from pipeline.errors import UsageError
from pipeline.extraction.fields.compiled import has_value
from pipeline.extraction.trial import Trial
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.spec.field import find_preset
from pipeline.suggest import yaml_edits
from pipeline.suggest.drafter import align_ahead
from pipeline.suggest.drafting import from_click
from pipeline.suggest.editing import keys_to_try, places, preset_rows, suited_presets
from pipeline.suggest.guarded import Guarded
from pipeline.suggest.run import propose_with, repair_with
from pipeline.suggest.sample import DEFAULT_PAGES, Sampler
from pipeline.suggest.trial import try_spec
from pipeline.web import tables
from pipeline.web.assets import with_assets
from pipeline.web.folder import Folder
from pipeline.web.snapshot import snapshot
from pipeline.web.specs import SpecText, checked_name

_SENT_ROWS = 5000
_COMPARED_PAGES = 4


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

    def propose(self, source: str, page: str = "") -> dict[str, Any]:
        """A spec for the commonest kind of page, or for `page`'s, and the other kinds."""
        found = propose_with(self._sampler(source), self._guarded, page or None)
        kinds = list(map(asdict, found.other_kinds))
        spec, notes = yaml_edits.without_counts(found.text), found.notes[: -len(kinds) or None]
        return {"spec": spec, "page": found.page, "kinds": kinds, "notes": notes}

    def presets(self, source: str, page: str) -> dict[str, Any]:
        """Those that suit the page. It is on show now, so this also gets ready for a click."""
        self._guarded.call(align_ahead, self._sample(source, page))
        return {"presets": self._guarded.call(suited_presets, self._sample(source, page)[:1])}

    def repair(self, source: str, out: str) -> dict[str, Any]:
        """The spec of `out`, mended for a site that has changed, with old and new values."""
        dataset = self._folder.tree(out, "output")
        run = open_dataset(dataset).report.invocation
        base = run.spec_file if run else ""
        if run and run.spec:
            SpecText(self._folder, run.spec, base).check_confined()
        found = repair_with(self._sampler(source), self._guarded, dataset)
        values = tables.table(
            {"field": name, "page": path, "old": old, "new": new}
            for name, pages in found.mended.items()
            for path, old, new in pages[:_COMPARED_PAGES]
        )
        notes = [*found.notes, *(f"{name}: {why}" for name, why in found.missing.items())]
        spec = yaml_edits.without_counts(found.text)
        return {"spec": spec, "base": base, "page": found.page, "values": values, "notes": notes}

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
        checked = SpecText(self._folder, spec, spec_file).outline()
        rows = checked.rows if checked else yaml_edits.data_of(spec).get("rows")
        pages = self._sample(source, page)
        if checked and checked.preset and find_preset(checked.preset).has_rows:
            pages = pages[:1]
            if not (rows := self._guarded.call(partial(preset_rows, checked), pages)):
                raise UsageError("The preset finds no list on this page. Show one that has a list.")
        if repeats and checked and not rows:
            raise UsageError(
                "The spec's fields are for one row a page. Untick them and click a value of the "
                'repeated item first, or tick only "The whole table or list" for a nested field.'
            )
        # The fields of a whole table that makes the rows are named after its columns.
        name = checked_name(name or ("item" if whole and repeats and not rows else ""))
        work = partial(from_click, name, element, text, link, rows or repeats, whole=whole)
        draft = self._guarded.call(work, pages)
        if checked and checked.preset:  # It makes the rows itself.
            draft.rows = None
        if not again:
            return {"spec": yaml_edits.add_field(spec, draft)}
        # A field that is empty only here must go on working on the other pages.
        filled = _filled(self._trial(source, page, spec, spec_file), name)
        as_fallback = bool(filled) and page not in filled
        edited = yaml_edits.replace_field(spec, draft, as_fallback)
        if page not in _filled(self._trial(source, page, edited, spec_file), name):
            edited = yaml_edits.replace_field(spec, draft, as_fallback, keeps_regex=False)
        return {"spec": edited}

    def retype(
        self, source: str, page: str, spec: str, spec_file: str, name: str, type: str, format: str
    ) -> dict[str, Any]:
        """Give a field a type, and the further keys with which most of its values convert."""
        trial = partial(self._trial, source, page, spec_file=spec_file)
        spec = yaml_edits.retype_field(spec, name, type, format)
        plain = trial(spec)
        texts = [each["raw"] or "" for each in plain.problems if each["field"] == name]
        if type != "date" and plain.values(name):  # Beside 950, the "k" of "2k" is no unit.
            return {"spec": spec}
        edits = [yaml_edits.retype_field(spec, name, type, **k) for k in keys_to_try(type, texts)]
        return {"spec": max([spec, *edits], key=lambda each: len(trial(each).values(name)))}

    def preview(
        self, source: str, spec: str, page: str = "", spec_file: str = ""
    ) -> dict[str, Any]:
        """The spec's rows, fill rates and problems on the sample, and its places on `page`."""
        trial = self._trial(source, page, spec, spec_file)
        checked, shown = trial.spec, self._sample(source, page)[:1]
        counts = trial.counts
        skipped = "".join(f"; {n} skipped ({why})" for why, n in counts.skip_reasons.items())
        problems = sorted(trial.problems, key=lambda problem: problem["kind"] != "failed")
        return {
            "size": f"Rows: {counts.rows:,}. Sampled pages: {trial.pages}{skipped}.",
            "fill": tables.fill(counts),
            "empty": {name: _lacking(trial.rows, name) for name in checked.fields},
            "places": self._guarded.call(partial(places, checked), shown),
            "alerts": counts.empty_alerts(checked.preset_fields),
            "sample": tables.table(trial.rows[:_SENT_ROWS], counts.rows),
            "problems": tables.problems(problems[:_SENT_ROWS], len(problems)),
        }

    def _trial(self, source: str, page: str, spec: str, spec_file: str) -> Trial:
        checked = SpecText(self._folder, spec, spec_file).spec()
        wanted = PathFilter(checked.include, checked.exclude)
        pages = [each for each in self._sample(source, page) if wanted.keeps(each.path)]
        pages = pages or self._sampler(source).spread(DEFAULT_PAGES, wanted)
        return self._guarded.call(partial(try_spec, checked), pages)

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


def _filled(trial: Trial, field: str) -> set[str]:
    return {row["_path"] for row in trial.rows if has_value(row[field])}


def _lacking(rows: list[dict[str, Any]], field: str) -> list[str]:
    return sorted({row["_path"] for row in rows if not has_value(row[field])})
