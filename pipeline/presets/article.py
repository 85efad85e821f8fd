"""The article preset: the content of pages that have one text, without its captions and bylines."""

from typing import Any, ClassVar

from pipeline.extraction.context import Context
from pipeline.presets.content import Content
from pipeline.presets.content.page import ContentPage

_LEAST_SIZE, _LEAST_ODDS = 100, 0.25


class ArticlePage(ContentPage):
    def chosen(self) -> Any:
        kept = (self.main.content if self.kind == "documentation" else self.main.article).copy()
        for at in kept.nonzero()[0][:4]:
            kept[at] = self.main.blocks.texts[at] != self.title
        return kept


class Article(Content):
    fields: ClassVar = {
        name: keys for name, keys in Content.fields.items() if name not in ("kind", "sections")
    }
    page_class: ClassVar = ArticlePage

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        page = Article.page(context)
        if page.main.sizes[page.chosen()].sum() < _LEAST_SIZE:
            return False
        odds = page.main.kinds["article"] + page.main.kinds["documentation"]
        return odds > _LEAST_ODDS or bool(page.is_stated_article)
