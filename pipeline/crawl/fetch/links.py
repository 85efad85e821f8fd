"""What a page says: its links, its page count, and whether it was seen before."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from w3lib.encoding import html_encoding

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.selectors import gives_elements
from pipeline.extraction.node import Node
from pipeline.page import Page
from pipeline.sources.base import digest

# "of 1,204" is one number, and the pager "1 2 3 100" is four.
_NUMBER = re.compile(r"(?<!\d )\d{1,3}(?:[,.' ]\d{3}){1,2}(?!\d)|\d{1,9}")
_DIGITS = re.compile(r"\d+")
_LINKS = (
    "//a/@href | //area/@href | //frame/@src | //iframe/@src"
    " | //link[@rel='next' or @rel='prev' or @rel='canonical' or @hreflang]/@href"
)
_SHOWN = "//text()[not(parent::script or parent::style)]"
_META_REFRESH = (
    "//meta[translate(@http-equiv, 'REFSH', 'refsh') = 'refresh'][not(ancestor::noscript)]/@content"
)
_MAY_REFRESH = re.compile(rb"=\s*[\"']?refresh\b", re.I)
_REFRESH = re.compile(
    r"""\s*([\d.]{1,9})[\s;,]+(?:url\s*=\s*)?(["']?)(.+?)(?:\2|(?=\s*$))\s*$""", re.I
)
_HEAD_BYTES = 2**14


class Outline(NamedTuple):
    """What a crawl needs of a page."""

    links: list[str]
    lines: set[str]
    """Its pieces of text, and a word for each image."""


def refresh_of(page: Page, header: str) -> tuple[int, str] | None:
    """After how many seconds a browser leaves the page, and for where."""
    head = Page(page.body[:_HEAD_BYTES], "", page.url, page.charset)
    if not header and not _MAY_REFRESH.search(head.body):
        return None
    parsed = ParsedPage(head)
    parts = _REFRESH.match(header or parsed.node.get(_META_REFRESH) or "")
    targets = parsed.resolved([parts[3]]) if parts else []
    return (int("0" + parts[1].partition(".")[0]), targets[0]) if parts and targets else None


class ParsedPage:
    """One page, parsed once."""

    def __init__(self, page: Page) -> None:
        assert page.url
        self.url = page.url
        self.node = Node(page)
        self._encoding = html_encoding(page.content_type, page.body, url=page.url)

    def links(self, selectors: Sequence[str]) -> list[str]:
        """Where the matches lead, each once. A match is a link, or is in or around one."""
        found: list[str | None] = []
        for selector in selectors:
            if gives_elements(selector):
                found += map(_link_of, self.node.select(selector))
            else:
                found += map(str, self.node.getall(selector, raw=True))
        return self.resolved(found)

    def resolved(self, links: Iterable[str | None]) -> list[str]:
        """Each URL once. A disabled button links to `#`, which is no way to anywhere."""
        wanted = dict.fromkeys(link.partition("#")[0].strip() for link in links if link)
        return urls.resolve_all(filter(None, wanted), self._base, self._encoding)

    def outline(self) -> Outline:
        """All its links to other pages, and what it shows."""
        images = (src.partition("?")[0] for src in self.node.getall("//img/@src", raw=True))
        lines = {*self.node.getall(_SHOWN, raw=True), *(f"image{digest(src)}" for src in images)}
        return Outline(self.resolved(self.node.getall(_LINKS, raw=True)), lines)

    def texts(self, selector: str) -> list[str]:
        """What each match shows: its text, links and images."""
        if not gives_elements(selector):
            return list(map(str, self.node.getall(selector)))
        return [
            " ".join([each.text, *each.getall("descendant-or-self::*/@href | .//img/@src")])
            for each in self.node.select(selector)
        ]

    def page_count(self, selector: str) -> int:
        """The largest number in the matches, which reads "Page 1 of 12" and "1 2 3 ... 12"."""
        numbers = [
            int(value) if isinstance(value, float) else int(re.sub(r"\D", "", number))
            for value in self.node.getall(selector)
            for number in _NUMBER.findall(str(value))
        ]
        return max([0, *numbers])

    def is_unlike(self, other: "ParsedPage") -> bool:
        """Whether it shares neither its title nor a link with `other`, as an error page would."""
        if self._title == other._title:
            return False
        return set(self.links(["a[href]"])).isdisjoint(other.links(["a[href]"]))

    def fingerprint(self) -> int:
        """Equal for pages that differ at most in hidden fields and in the pager's numbers."""
        own_shape = _DIGITS.sub("", self.url)
        links = [link for link in self.links(["a[href]"]) if _DIGITS.sub("", link) != own_shape]
        # Scripts count, since a page's content may be in them alone.
        return digest([self.node.text, links, self.node.getall("//img/@src | //script/text()")])

    @cached_property
    def _title(self) -> str:
        return _DIGITS.sub("", self.node.get("title") or self.node.get("h1") or "")

    @cached_property
    def _base(self) -> str:
        return urls.resolve(self.node.get("base[href]::attr(href)") or "", self.url) or self.url


def _link_of(element: Node) -> str | None:
    link: str | None = element.attr("href") or element.get("a[href]::attr(href)", raw=True)
    return link or element.get("ancestor::a/@href", raw=True)
