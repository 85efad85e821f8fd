"""Building a spec in the page: showing a saved page, making fields by clicks, previewing them."""

from functools import partial
from typing import Any

from pipeline.errors import UsageError
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.drafting import from_click
from pipeline.suggest.guarded import Guarded
from pipeline.suggest.sample import DEFAULT_PAGES, Sampler
from pipeline.suggest.trial import try_spec
from pipeline.web import tables
from pipeline.web.folder import Folder
from pipeline.web.snapshot import snapshot
from pipeline.web.specs import SpecText

_SHOWN_ROWS = 100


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

    def show(self, source: str, page: str, styled: bool) -> str:
        """The page's markup, made harmless."""
        return self._guarded.call(partial(snapshot, styled), self._sample(source, page)[:1])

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
    ) -> dict[str, Any]:
        """Add a field for the clicked element, or for the `text` selected in it."""
        current = SpecText(self._folder, spec, spec_file)
        rows, names = current.outline()
        if not (name := name.strip()):
            raise UsageError("Give the field a name, such as title.")
        if name.lower() in map(str.lower, names):
            raise UsageError(f'The spec has a field "{name}" already. Choose another name.')
        if repeats and names and not rows:
            raise UsageError(
                "The spec's fields are for one row a page. Clear the spec, and click a value "
                "of the repeated item first."
            )
        Spec({name: "p"})  # Refuses names that no column may have.
        work = partial(from_click, name, element, text, link, rows or repeats)
        draft = self._guarded.call(work, self._sample(source, page))
        return {"spec": current.with_field(draft)}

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
        return {
            "size": f"{counts.rows:,} rows from {trial.pages} sampled pages{skipped}",
            "fill": tables.fill(counts),
            "alerts": counts.empty_alerts(),
            "sample": tables.table(trial.rows[:: counts.rows // _SHOWN_ROWS + 1]),
            "problems": tables.problems(trial.problems),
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
