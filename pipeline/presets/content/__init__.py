"""The content preset: any page's kind and main text, and who wrote it when."""

from typing import Any, ClassVar

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers.engine import Engine
from pipeline.presets.content.page import ContentPage
from pipeline.presets.preset import Preset, once


class Content(Preset):
    fields: ClassVar[dict[str, dict[str, Any]]] = {
        "kind": {},
        "title": {},
        "author": {},
        "published": {"type": "date"},
        "language": {},
        "text": {"type": "text"},
        "markdown": {"type": "markdown"},
        "sections": {"type": "sections"},
    }
    page: ClassVar = staticmethod(once(ContentPage))

    def every(self, engine: Engine) -> Getter:
        name = getattr(self.field, str(self.field.source))
        locale = self.field.locale or self.spec.locale
        if name in ("text", "markdown", "sections"):
            is_rendered = self.field.type in ("text", "markdown", "sections")
            name = "prose" if is_rendered else "html" if self.field.type == "html" else "text"

        def values(row: Any, context: Context) -> list[Any]:
            page = self.page(context)
            value = page.published(locale) if name == "published" else getattr(page, name)
            return [value] if value else []

        return values

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        return True
