"""The page being read, and what is worked out once for all of its fields."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from w3lib.encoding import html_encoding

from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import Engine, RawNode, markup_of
from pipeline.extraction.parsers.style_sheets import PAGE
from pipeline.page import Page

# What values need to know of their page, as a selector and an attribute. Projection keeps these.
DECLARATIONS = {
    "lang": ("html", "lang"),
    "xml:lang": ("html", "xml:lang"),
    "base": ("base[href]", "href"),
    "canonical": ('link[rel="canonical" i]', "href"),
    "og:url": ('meta[property="og:url"]', "content"),
}
_T = TypeVar("_T")


class Context:
    """One page on its way to rows. It is the `Surroundings` of the page's values."""

    def __init__(self, page: Page, document: RawNode, engine: Engine) -> None:
        self.page = page
        self.url, self.path = page.url, page.path
        self.url_origin: str | None = page.url_origin
        PAGE.set(page)
        self.document = document
        self.engine = engine
        self.on_whole_parse: Callable[[], None] | None = None
        """Set where `document` lacks `<base>` and the like. It is called if those are needed."""
        self.memo: dict[object, Any] = {}
        """What has been worked out once for the whole page."""
        self.unconverted: list[tuple[Any, ...]] = []
        """Field, reason and raw text of the values that did not convert, in the current row.

        A problem of another kind has that kind as a fourth member.
        """

    def url_at(self, path: str) -> str | None:
        return self.page.url_at(path) if self.page.url_at else None

    def of_row(self, key: object, row: object, work_out: Callable[[], _T]) -> _T:
        """What fields share of a row, worked out once. Only the latest row's is kept."""
        if key not in self.memo or self.memo[key][0] is not row:
            self.memo[key] = row, work_out()
        return self.memo[key][1]  # type: ignore[no-any-return]

    @cached_property
    def encoding(self) -> str:
        return html_encoding(self.page.content_type, self.page.body, url=self.url)

    @cached_property
    def lang(self) -> str | None:
        return self._declared("lang") or self._declared("xml:lang")

    @cached_property
    def base(self) -> str | None:
        return self._declared("base")

    @cached_property
    def canonical(self) -> str | None:
        return self._declared("canonical") or self._declared("og:url")

    def _declared(self, name: str) -> str | None:
        key = css, attribute = DECLARATIONS[name]
        if key not in self.memo and self.on_whole_parse and css != "html":
            self.on_whole_parse()
            # lexbor, since a second parse by turbohtml would forget the first one's templates.
            whole = Context(self.page, lexbor.parse(markup_of(self.page)), lexbor)
            self.memo |= {each: whole._declared(other) for other, each in DECLARATIONS.items()}
        if key not in self.memo:
            if self.document is None:  # The user's parser has not needed a tree.
                self.document = self.engine.parse(markup_of(self.page))
            node = self.engine.first_finder(css, False)(self.document)
            found = None if node is None else self.engine.attribute(node, attribute)
            self.memo[key] = found and found.strip()
        return self.memo[key]  # type: ignore[no-any-return]


# Takes the row: a parser's node, or a record from the user's parser.
Getter = Callable[[Any, Context], Any]
