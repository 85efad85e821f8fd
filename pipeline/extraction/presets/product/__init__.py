"""The product preset: a page's main product, from its structured data and what it shows."""

from collections.abc import Callable
from typing import Any

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import markup_of
from pipeline.extraction.presets.product.page import ProductPage


def source(name: str, locale: str | None) -> Getter:
    """The function that gives the values of the preset's field `name`."""

    def every(row: Any, context: Context) -> list[Any]:
        page = _page(context, locale)
        value = getattr(page, name) if page.has_product else None
        return value if isinstance(value, list) else [] if value is None else [value]

    return every


def detector(locale: str | None) -> Callable[[Context], bool]:
    """The function that tells whether a page is about one product."""
    return lambda context: _page(context, locale).has_product


def _page(context: Context, locale: str | None) -> ProductPage:
    if (key := (ProductPage, locale)) not in context.memo:
        own = context
        if context.engine is not lexbor:  # A second parse is cheaper than a walk of this tree.
            own = Context(context.page, lexbor.parse(markup_of(context.page)), lexbor)
        context.memo[key] = ProductPage(own, locale)
    return context.memo[key]  # type: ignore[no-any-return]
