"""The product preset: a page's main product, from its structured data and what it shows."""

from typing import Any, ClassVar

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers.engine import Engine
from pipeline.presets.preset import Preset, once
from pipeline.presets.product.page import ProductPage

_page = once(ProductPage)


class Product(Preset):
    fields: ClassVar = {
        "name": {},
        "description": {},
        "price": {"type": "price"},
        "currency": {"type": "currency"},
        "sku": {},
        "gtin": {},
        "brand": {},
        "availability": {},
        "images": {"type": "url", "many": True},
        "offers": {
            "fields": {
                "name": {},
                "sku": {},
                "price": {"type": "price"},
                "currency": {},
                "availability": {},
            }
        },
        "facts": {"fields": {"name": {}, "value": {}}},
        "rating": {"type": "float"},
        "breadcrumbs": {"many": True},
    }
    # A page shows these in many forms, such as "4 of 5 stars".
    replaced_whole = ("rating", "breadcrumbs")

    def every(self, engine: Engine) -> Getter:
        name, locale = str(self.field.product), self.field.locale or self.spec.locale

        def values(row: Any, context: Context) -> list[Any]:
            page = _page(context, locale)
            value = getattr(page, name) if page.has_product else None
            return value if isinstance(value, list) else [] if value is None else [value]

        return values

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        return _page(context, locale).has_product
