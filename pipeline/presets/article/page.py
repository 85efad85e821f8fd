"""Each field of the article preset, worked out when it is first asked for."""

import html
import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Any

from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.structured.graph import graph_of
from pipeline.presets.preset import metas_of
from pipeline.values import to_str
from pipeline.values.dates import to_date

_TYPES = (
    "article", "newsarticle", "blogposting", "reportagenewsarticle", "techarticle", "report",
    "scholarlyarticle", "opinionnewsarticle", "analysisnewsarticle", "liveblogposting",
)  # fmt: skip
_TITLE_BREAK = re.compile(r" [-–—|·»:]+ ")
_BY = re.compile(r"^(?:written |posted )?(?:by|von|par|por):? ", re.IGNORECASE)
_BYLINES = (
    "a[rel~=author], [itemprop~=author] [itemprop=name], [class*=author i][class*=name i]",
    "[class*=byline i] a, [class*=author i] a, .author, .byline, [itemprop~=author]",
)
_COMMENTS = "[class*=comment-list], #comments, .comments, .comment, .commentlist"
_ELSEWHERE = f":is(nav, aside, {_COMMENTS}, [class*=related i]) *"
_AFTER_A_NAME = re.compile(r" [|·•–—-] .*")
_SHOP_CONTROLS = (
    "[itemprop=offers], [class*=add-to-cart i], [class*=addtocart i], [id*=addtocart i], "
    "form[action*='cart/add']"
)
_TEASER_LINKS = ":is(h1, h2, h3, h4) a[href], a[href]:has(h1, h2, h3, h4)"
# In characters. A page that does not call itself an article needs some paragraphs of prose.
_LEAST_STATED, _LEAST_PROSE, _PARAGRAPH = 100, 250, 80
_TEASERS_OF_A_LIST, _MOST_EXCERPTS = 3, 3


class ArticlePage:
    """One page. A field without evidence is None."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._metas = metas_of(context)

    @cached_property
    def is_article(self) -> bool:
        """Whether the page has one text of its own, and is no product, index or list of teasers."""
        kind = (self._meta("og:type") or "").lower()
        if self._items or (kind == "article" and self._meta("article:published_time")):
            return _size(self.main_text or "") >= _LEAST_STATED
        if "product" in kind or self._offers_a_product or not self.main_html:
            return False
        prose = lexbor.parse(self.main_html)
        prose.strip_tags(["a"], recursive=True)
        texts = [lexbor.text(each) for each in prose.css("p, pre, dd")] or [lexbor.text(prose.root)]
        amount = sum(size for size in map(_size, texts) if size >= _PARAGRAPH)
        return amount >= _LEAST_PROSE and self._teasers() < _TEASERS_OF_A_LIST

    @cached_property
    def main_html(self) -> str | None:
        from pipeline.presets.article import body

        return body.main_html(self._context.document, self.title)

    @property
    def titled_html(self) -> str | None:
        """The main text below its top heading."""
        if not (main := self.main_html) or not self.title or main.startswith("<div><h1>"):
            return main
        return f"<h1>{html.escape(self.title)}</h1>{main}"

    @cached_property
    def main_text(self) -> str | None:
        return self.main_html and lexbor.text(lexbor.parse(self.main_html).root)

    @cached_property
    def title(self) -> str | None:
        document = self._context.document
        site = (self._meta("og:site_name") or "").lower()
        headings = [
            text for n in document.css("h1")[:10] if (text := lexbor.text(n)).lower() != site
        ]
        headings = list(filter(None, headings))
        titles = [*self._stated("headline"), *self._metas.get("og:title", ())]
        titles += [text for node in document.css("title")[:1] if (text := lexbor.text(node))]
        # A title often has the site's name beside the heading, and the first heading may be a logo.
        within = [h for h in headings if any(h in t and 3 * len(h) > len(t) for t in titles)]
        if within or not titles:
            return max(within, key=len, default=next(iter(headings), None))
        *start, last = _TITLE_BREAK.split(titles[0])
        is_site = start and (last.lower() in site if site else len(last.split()) <= 3)
        return titles[0].rpartition(last)[0].rstrip(" -–—|·»:") if is_site else titles[0]

    @property
    def author(self) -> str | None:
        named = self._stated("author") or [
            self._meta("author", "article:author", "dc.creator") or ""
        ]
        names = [_BY.sub("", name) for name in named if name and not re.match(r"\w*:?/|#", name)]
        return "; ".join(dict.fromkeys(names)) or self._byline()

    @property
    def published(self) -> str | None:
        """As the page states it, so that a field of the type `datetime` keeps the time."""
        stated = [
            *self._stated("datePublished"),
            *(self._meta(name) for name in ("article:published_time", "date", "dc.date.issued")),
        ]
        for text in filter(None, stated):
            with suppress(ValueError):
                if to_date(text, self._context).year > 1:  # Templates write 0001 for no date.
                    return text
        from pipeline.presets.article import body

        return body.guessed_date(self._context.document, _COMMENTS)

    @property
    def language(self) -> str | None:
        stated = self._context.lang or self._meta("content-language", "og:locale")
        found = re.match(r"[a-z]{2,3}\b", (stated or "").lower().replace("_", "-"))
        return found[0] if found else None

    def _meta(self, *names: str) -> str | None:
        return next((text for name in names for text in self._metas.get(name, ())), None)

    @cached_property
    def _items(self) -> list[tuple[Any, Any]]:
        """The page's own article in its structured data. A list has one for each teaser."""
        for syntax in ("jsonld", "microdata"):
            graph = graph_of(syntax, self._context)
            if (levels := graph.of_type(*_TYPES)) and len(levels[0]) < _TEASERS_OF_A_LIST:
                return [(graph, item) for item in levels[0][:1]]
        return []

    def _stated(self, key: str) -> list[str]:
        found = (g.scalar(value) for g, item in self._items for value in g.follow([item], [key]))
        return [to_str(value) for value in found if value and not isinstance(value, dict)]

    @property
    def _offers_a_product(self) -> bool:
        if self._context.document.css_first(f":is({_SHOP_CONTROLS}):not(aside *)"):
            return True
        graphs = (graph_of(syntax, self._context) for syntax in ("jsonld", "microdata"))
        return any(g.follow(level, ["offers"]) for g in graphs for level in g.of_type("product"))

    def _teasers(self) -> int:
        """How many headings lead to pages of one site from above a piece of the main text."""
        text, sites = self.main_text or "", Counter[str]()
        for link in self._context.document.css(_TEASER_LINKS)[:100]:
            if "#" not in (href := link.attributes["href"] or "#"):
                starts = (lexbor.text(each)[:_PARAGRAPH] for each in _excerpts(link))
                is_teaser = any(len(start) > _PARAGRAPH / 2 and start in text for start in starts)
                sites["".join(href.split("//")[1:2]).partition("/")[0]] += is_teaser
        return max(sites.values(), default=0)

    def _byline(self) -> str | None:
        """The first short text that the page calls the author, outside its comments."""
        for css in _BYLINES:
            for node in self._context.document.css(f":is({css}):not({_ELSEWHERE})")[:5]:
                text = _AFTER_A_NAME.sub("", _BY.sub("", lexbor.text(node)))
                if 2 < len(text) < 60 and not re.search(r"\d\d", text):
                    return text
        return None


def _excerpts(link: RawNode) -> list[RawNode]:
    """The few blocks that go with a heading's link. More would be a section of an article."""
    found, node = link.css("p"), link
    for _ in range(3):
        while len(found) <= _MOST_EXCERPTS and (after := lexbor.beside(node, True)) is not None:
            if (node := after).css_first("h1, h2, h3, h4"):
                return list(found)
            found += node.css("p") or [node]
        node = node.parent or node
    return list(found) if len(found) <= _MOST_EXCERPTS else []


def _size(text: str) -> int:
    """Its length, where a Chinese, Japanese or Korean character says as much as three letters."""
    return len(text) + (0 if text.isascii() else 2 * len(re.findall("[\u3040-\ud7af]", text)))
