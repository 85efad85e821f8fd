"""What the guarded process hands back."""

from dataclasses import dataclass, field
from typing import Any

from pipeline.suggest.trial import Trial


@dataclass
class Draft:
    """A suggested spec, and the evidence for it."""

    page: str
    rows: str | None = None
    fields: dict[str, dict[str, Any]] = field(default_factory=dict)
    fitting_types: dict[str, str] = field(default_factory=dict)
    """Types to which a field's sampled values convert, and that it does not have."""
    missing: dict[str, str] = field(default_factory=dict)
    """Why a field was left out."""
    trial: Trial = field(default_factory=Trial)

    def data(self) -> dict[str, Any]:
        """The spec as a mapping."""
        return ({"rows": self.rows} if self.rows else {}) | {"fields": self.fields}
