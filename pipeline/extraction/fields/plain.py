"""The commonest fields on turbohtml in one call each, where the general way takes five."""

from typing import Any

from pipeline.extraction.context import Getter
from pipeline.extraction.parsers.turbo import text
from pipeline.extraction.selectors.css import CssQuery


def shortened(general: Getter, query: CssQuery, scoped: bool, many: bool) -> Getter:
    """The same values as from `general`, the getter of a text that is taken as it stands."""
    css, name = query.css, query.attribute

    def first_text(row: Any, context: Any) -> str | None:
        return None if (found := row.select_one(css)) is None else text(found) or None

    def first_attribute(row: Any, context: Any) -> Any:
        if (found := row.select_one(css)) is None:
            return None
        if (value := found.attr(name)) is None:
            return general(row, context)
        return " ".join(value.split()) or None

    def all_attributes(row: Any, context: Any) -> list[str | None]:
        return [
            " ".join(value.split()) or None
            for found in row.select(css)
            if (value := found.attr(name)) is not None
        ]

    if not query.is_native(scoped) or query.text or query.deep or (many and not name):
        return general
    return all_attributes if many else first_attribute if name else first_text
