"""Parsing less than the whole page, with exactly the answers of a full parse.

`boilerplate` leaves out markup that a site's pages share, and `prefix` stops early. Each says why
it is exact. Both yield a tree with some nodes marked incomplete. The engine here raises
`Unsure` on any question whose answer could depend on what was left out, and then asks again of
more of the page. So the row logic above it needs to know nothing of either.
"""

from collections.abc import Callable
from typing import TypeVar

from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.shortcuts import prefix
from pipeline.extraction.shortcuts.boilerplate import Boilerplate, Hollowed

T = TypeVar("T")
# On smaller pages the checks cost as much as they save.
MIN_PAGE_BYTES = 12_000


class Unsure(Exception):
    """The part of the page that was parsed does not settle the question."""


class ShortcutEngine:
    """lexbor with shortcuts. It learns from page to page, so one thread at a time may use it."""

    answers_xpath = False

    def __init__(self) -> None:
        self.boilerplate = Boilerplate()
        self.cutter = prefix.Cutter()
        self._selectors: set[str] = set()
        self._is_cut = self._is_hollow = False
        self._markup = b""
        self._incomplete: set[int] = set()
        self._unanswered: Callable[[RawNode], RawNode | None] | None = None
        self.parse = lexbor.parse
        self.attribute = lexbor.attribute
        self.identity = lexbor.identity
        self.children = self._on_complete(lexbor.children)
        self.text_content = self._on_complete(lexbor.text_content)
        self.text = self._on_complete(lexbor.text)
        self.html = self._on_complete(lexbor.html)

    def read(self, markup: bytes | str, use: Callable[[RawNode], T]) -> T:
        """`use(document)`, which may be called more than once and so must have no effects."""
        if len(markup) < MIN_PAGE_BYTES:
            return use(lexbor.parse(markup))
        markup = markup.encode() if isinstance(markup, str) else markup
        page = self.boilerplate.hollow(markup)
        if cut := self.cutter.choose(page.markup, page.shorten):
            try:
                result = self._use_part(page, cut, use)
            except Unsure:
                pass
            else:
                self.cutter.succeeded(cut, len(page.markup))
                return result

        def use_whole(document: RawNode) -> T:
            nonlocal cut
            if cut:
                find, self._unanswered = self._unanswered, None
                self.cutter.failed(cut, could_grow=find is None or find(document) is not None)
                cut = None
            return use(document)

        if page.holes:
            try:
                return self._use_part(page, None, use_whole)
            except Unsure:
                self.boilerplate.failed(page)
        return use_whole(lexbor.parse(markup))

    def first_finder(self, css: str, scoped: bool) -> Callable[[RawNode], RawNode | None]:
        find = lexbor.first_finder(css, scoped)
        self._note(css, scoped)
        if scoped:
            return self._on_complete(find)
        start_tag = prefix.needed_tag(css)

        def first(document: RawNode) -> RawNode | None:
            found = find(document)
            if found is None and self._is_cut and (not start_tag or start_tag.search(self._markup)):
                self._unanswered = find
                raise Unsure
            return found

        return first

    def all_finder(self, css: str, scoped: bool) -> Callable[[RawNode], list[RawNode]]:
        find = lexbor.all_finder(css, scoped)
        self._note(css, scoped)
        if scoped:
            return self._on_complete(find)

        def every(document: RawNode) -> list[RawNode]:
            if self._is_cut:
                self._unanswered = lambda _: None
                raise Unsure
            return find(document)

        return every

    def _use_part(self, page: Hollowed, cut: int | None, use: Callable[[RawNode], T]) -> T:
        document = lexbor.parse(prefix.head(page.markup, cut) if cut else page.markup)
        holders = self.boilerplate.holders(document, page, cut)
        if holders is None:
            raise Unsure
        still_open = prefix.settle(document) if cut else set()
        if still_open is None:
            raise Unsure
        self._is_cut, self._is_hollow = bool(cut), bool(holders)
        self._markup, self._incomplete = page.markup, holders | still_open
        try:
            return use(document)
        finally:
            self._is_cut = self._is_hollow = False
            self._incomplete = set()

    def _note(self, css: str, scoped: bool) -> None:
        """Tell the shortcuts of a selector. One that comes in mid-page finds them unprepared."""
        if (key := f"{scoped} {css}") not in self._selectors:
            self._selectors.add(key)
            self.cutter.add_selector(css)
            self.boilerplate.add_selector(css, scoped)
            if self._is_cut or self._is_hollow:
                raise Unsure

    def _on_complete(self, read: Callable[[RawNode], T]) -> Callable[[RawNode], T]:
        def checked(node: RawNode) -> T:
            if self._incomplete and node.mem_id in self._incomplete:
                raise Unsure
            return read(node)

        return checked
