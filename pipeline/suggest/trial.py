"""A spec run on the sample, by the same extractor as in a job."""

from pipeline.extraction.rows import Extractor, Flaw, why_no_row
from pipeline.extraction.trial import Trial
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.guarded import Visit


def try_spec(spec: Spec, pages: list[Page], visit: Visit) -> Trial:
    """Extract `pages`, which are in memory. `preview` reads its own from a source."""
    extract, trial = Extractor(spec), Trial(spec, len(pages), [], [])
    for page in pages:
        visit(page)
        rows, flaws, skipped = extract(page)
        if not rows:
            kind = "skipped" if skipped else "failed"
            flaws.append(Flaw(kind, None, None, skipped or why_no_row(flaws)))
        trial.rows.extend(dict(zip([*spec.fields, "_path"], row, strict=False)) for row in rows)
        trial.events.extend({"path": page.path, **flaw._asdict()} for flaw in flaws)
    return trial
