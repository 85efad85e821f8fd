"""What the guarded process hands back."""

from dataclasses import dataclass, field, replace
from typing import Any

from pipeline.extraction.trial import Trial

_LOW_FILL = 0.15


@dataclass
class Draft:
    """A suggested spec, and the evidence for it."""

    page: str
    rows: str | dict[str, Any] | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """The spec's other keys, such as the `require` that keeps out other kinds of page."""
    fields: dict[str, dict[str, Any]] = field(default_factory=dict)
    fitting_types: dict[str, str] = field(default_factory=dict)
    """Types to which a field's sampled values convert, and that it does not have."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why a field was left out."""
    notes: list[str] = field(default_factory=list)
    other_kinds: list[Any] = field(default_factory=list)
    """Each `survey.Kind` that the spec is not for."""
    mended: dict[str, list[tuple[str, Any, Any]]] = field(default_factory=dict)
    """For each repaired field, some pages' paths with the old value and the new."""
    trial: Trial = field(init=False)

    def trial_nearby(self) -> tuple[str, Trial]:
        """The example's folder, and the trial there. Others often hold other kinds of page."""
        folder = self.page[: self.page.rfind("/") + 1]
        rows = [row for row in self.trial.rows if row["_path"].startswith(folder)]
        return folder, replace(self.trial, rows=rows)

    def doubts(self) -> dict[str, str]:
        """For each field that finds so little that it is likely wrong, what to do."""
        trials = [one.counts for one in (self.trial, self.trial_nearby()[1]) if len(one.rows) > 4]
        return {
            name: "It finds little beyond the example, so its selector may be wrong. "
            "If most pages have the value, try another example page."
            for name in self.fields
            if trials and all(one.fill_rate(name) < _LOW_FILL for one in trials)
        }

    def data(self) -> dict[str, Any]:
        """The spec as a mapping."""
        return self.settings | ({"rows": self.rows} if self.rows else {}) | {"fields": self.fields}
