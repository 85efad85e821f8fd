"""The article preset: a page's main text, and who wrote it when."""

from importlib.util import find_spec
from typing import Any, ClassVar

from pipeline.errors import import_extra
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers.engine import Engine
from pipeline.presets.article.page import ArticlePage
from pipeline.presets.preset import Preset, on_lexbor


class Article(Preset):
    fields: ClassVar = {
        "title": {},
        "author": {},
        "published": {"type": "date"},
        "language": {},
        "text": {"type": "text"},
        "markdown": {"type": "markdown"},
    }
    libraries = ("trafilatura", "htmldate", "lxml")

    def every(self, engine: Engine) -> Getter:
        if not find_spec("trafilatura"):  # Only the processes that read pages need to load it.
            import_extra("trafilatura", "article")
        name = str(self.field.article)
        if name in ("text", "markdown"):
            markup = "titled_html" if name == "markdown" else "main_html"
            name = markup if self.field.type in ("text", "markdown", "html") else "main_text"

        def values(row: Any, context: Context) -> list[Any]:
            return [value] if (value := getattr(_page(context), name)) else []

        return values

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        return _page(context).is_article


def _page(context: Context) -> ArticlePage:
    if ArticlePage not in context.memo:
        context.memo[ArticlePage] = ArticlePage(on_lexbor(context))
    return context.memo[ArticlePage]  # type: ignore[no-any-return]
