"""The article preset: the content of pages that have one text, without its captions and bylines."""

from collections import Counter
from typing import Any, ClassVar

from pipeline.extraction.context import Context
from pipeline.presets.content import Content
from pipeline.presets.content.page import ContentPage
from pipeline.presets.preset import once

_LEAST_SIZE, _LEAST_ODDS, _SURE_ODDS = 100, 0.25, 0.9
_OFFERS = (
    ":is(meta[property='og:type'][content*=product i], [itemprop=offers], [class*=add-to-cart i], "
    "[class*=addtocart i], [id*=addtocart i], form[action*='cart/add']):not(aside *)"
)
_TEASER_LINKS = ":is(*:is(h2, h3, h4) a, a:has(h2, h3, h4))[href]:not([href*='#'])"
_TEASERS_OF_A_LIST, _BLOCKS_OF_A_TEASER = 3, 5


class ArticlePage(ContentPage):
    def chosen(self) -> Any:
        kept = (self.main.content if self.kind == "documentation" else self.main.article).copy()
        for at in kept.nonzero()[0][:4]:
            kept[at] = self.main.blocks.texts[at] != self.title
        return kept

    @property
    def offers_a_product(self) -> bool:
        return self._context.document.css_first(_OFFERS) is not None

    @property
    def lists_teasers(self) -> bool:
        """Whether most of the text stands just below headings that lead to pages of one site."""
        links = (
            link.attributes["href"] or "" for link in self._context.document.css(_TEASER_LINKS)
        )
        hosts = Counter(link.partition("//")[2].partition("/")[0] for link in links)
        if max(hosts.values(), default=0) < _TEASERS_OF_A_LIST:
            return False
        blocks, sizes = self.main.blocks, self.main.sizes * self.chosen()
        headings = (blocks.within({"h2", "h3", "h4"}) & blocks.within({"link"})).nonzero()[0]
        below = {at + step for at in headings.tolist() for step in range(_BLOCKS_OF_A_TEASER)}
        return bool(2 * sizes[[at for at in below if at < len(sizes)]].sum() > sizes.sum())


class Article(Content):
    fields: ClassVar = {
        name: keys for name, keys in Content.fields.items() if name not in ("kind", "sections")
    }
    page: ClassVar = staticmethod(once(ArticlePage))

    @staticmethod
    def applies(locale: str | None, context: Context) -> bool:
        page = Article.page(context)
        if page.main.sizes[page.chosen()].sum() < _LEAST_SIZE:
            return False
        odds = page.main.kinds["article"] + page.main.kinds["documentation"]
        if odds > _SURE_ODDS or page.is_stated_article:
            return True
        return bool(odds > _LEAST_ODDS and not (page.offers_a_product or page.lists_teasers))
