"""What a preset consists of."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pipeline.extraction.context import Context
from pipeline.extraction.fields.source import Source


class Preset(Source):
    """A source that comes with a set of fields. `{product: price}` gives one of them."""

    ignores_rows = True
    fields: ClassVar[Mapping[str, Mapping[str, Any]]]
    """Each field's name and its keys, such as `type`."""

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        """Whether the page is of the preset's kind. Other pages are skipped."""
        raise NotImplementedError
