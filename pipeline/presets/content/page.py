"""Each field of the content preset, worked out when it is first asked for."""

import re
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.text import UNSEEN
from pipeline.extraction.prose import Prose
from pipeline.extraction.structured.graph import graph_of
from pipeline.presets.content.published import dates_of_page, first_date
from pipeline.presets.preset import main_text_of, metas_of
from pipeline.values import to_str

if TYPE_CHECKING:
    from pipeline.evidence.main_text import MainText

_TITLE_BREAK = re.compile(r" [-–—|·»:]+ ")
_BY = re.compile(r"^(?:written |posted )?(?:by|von|par|por):? ", re.IGNORECASE)
_BYLINES = (
    "a[rel~=author], [itemprop~=author] [itemprop=name], [class*=author i][class*=name i]",
    "[class*=byline i] a, [class*=author i] a, .author, .byline, [itemprop~=author]",
)
_COMMENTS = "[class*=comment-list], #comments, .comments, .comment, .commentlist"
_ELSEWHERE = f"*:is(nav, aside, {_COMMENTS}, [class*=related i]):not(html, body) *"
_AFTER_A_NAME = re.compile(r" [|·•–—-] .*")
_ITEMS_OF_A_LIST = 3


class ContentPage:
    """One page. A field without evidence is None."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._metas = metas_of(context)

    @property
    def main(self) -> "MainText":
        return main_text_of(self._context)

    @property
    def kind(self) -> str:
        return self.main.kind

    @property
    def is_stated_article(self) -> bool:
        is_dated = self._meta("og:type") == "article" and self._meta("article:published_time")
        return bool(self._items or is_dated)

    def chosen(self) -> Any:
        """Whether each block of the page is kept."""
        return self.main.content

    @cached_property
    def prose(self) -> Prose:
        left_out = self.main.left_out(self.chosen())
        return Prose(self.main.blocks.root, self._context, left_out, self.title, images=False)

    @property
    def text(self) -> str:
        return " ".join(self.prose.text().split())

    @property
    def html(self) -> str:
        """A copy of the page's markup, less what is not its main text."""
        root, left_out = self.main.blocks.root, self.main.left_out(self.chosen())
        copy = root.clone()
        pairs = zip(root.traverse(True), copy.traverse(True), strict=True)
        for node in reversed([twin for each, twin in pairs if each.mem_id in left_out]):
            node.decompose()
        copy.strip_tags(list(UNSEEN), recursive=True)
        return str(copy.inner_html)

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

    def published(self, locale: str | None) -> str | None:
        """As the page states it, so that a field of the type `datetime` keeps the time."""
        texts = chain(self._stated("datePublished"), dates_of_page(self._context))
        return first_date(texts, self._context, locale)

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
            if (levels := graph.of_type("article")) and len(levels[0]) < _ITEMS_OF_A_LIST:
                return [(graph, item) for item in levels[0][:1]]
        return []

    def _stated(self, key: str) -> list[str]:
        found = (g.scalar(value) for g, item in self._items for value in g.follow([item], [key]))
        return [to_str(value) for value in found if value and not isinstance(value, dict)]

    def _byline(self) -> str | None:
        """The first short text that the page calls the author, outside its comments."""
        for css in _BYLINES:
            for node in self._context.document.css(f":is({css}):not({_ELSEWHERE})")[:5]:
                text = _AFTER_A_NAME.sub("", _BY.sub("", lexbor.text(node)))
                if 2 < len(text) < 60 and not re.search(r"\d\d", text):
                    return text
        return None
