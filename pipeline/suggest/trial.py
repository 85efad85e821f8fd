"""A spec run on the sample, by the same extractor as in a job."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from pipeline.extraction.fields.compiled import has_value
from pipeline.extraction.rows import Extractor
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.guarded import Visit


@dataclass
class Trial:
    """What a spec gave."""

    pages: int = 0
    rows: list[dict[str, Any]] = field(default_factory=list)
    problems: list[dict[str, Any]] = field(default_factory=list)
    skip_reasons: Counter[str] = field(default_factory=Counter)

    def values(self, name: str) -> list[Any]:
        """The field's values, in the rows that have one."""
        return [row[name] for row in self.rows if has_value(row[name])]

    def fill_rate(self, name: str) -> float:
        """The share of rows, from 0 to 1, in which the field has a value."""
        return len(self.values(name)) / len(self.rows) if self.rows else 0.0


def try_spec(spec: Spec, pages: list[Page], visit: Visit) -> Trial:
    """Extract `pages`."""
    extract, trial = Extractor(spec), Trial(len(pages))
    for page in pages:
        visit(page)
        rows, flaws, skip_reason = extract(page)
        if skip_reason:
            trial.skip_reasons[skip_reason] += 1
        trial.rows += [dict(zip([*spec.fields, "_path"], row, strict=False)) for row in rows]
        trial.problems += [{"path": page.path, **flaw._asdict()} for flaw in flaws]
    return trial
