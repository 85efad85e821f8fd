"""What a listing page says: its links, its page count, and whether it was seen before."""

import pickle
import re
from collections.abc import Sequence
from functools import cached_property

from w3lib.encoding import html_encoding

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.selectors import gives_elements
from pipeline.extraction.node import Node
from pipeline.guard.tracker import Tracker
from pipeline.page import Page
from pipeline.sources.base import digest

# "of 1,204" is one number, and the pager "1 2 3 100" is four.
_NUMBER = re.compile(r"(?<!\d )\d{1,3}(?:[,.' ]\d{3}){1,2}(?!\d)|\d{1,9}")
_DIGITS = re.compile(r"\d+")
# The parser's time grows with the square of the depth.
MAX_DEPTH = 20_000
_BLOCK_TAG = re.compile(
    rb"<(?:div|ul|ol|dl|section|article|blockquote|center)[\s>]"
    # An entry's end also ends what was left open inside it. JSON writes a slash as `\/`.
    rb"|<\\?(/)(?:div|ul|ol|dl|section|article|blockquote|center|li|dd|td|tr)\b",
    re.I,
)


def is_too_deep(page: Page) -> bool:
    """Whether its blocks are nested over `MAX_DEPTH` deep, as far as the tags alone tell."""
    if page.body.count(b"<") <= MAX_DEPTH:
        return False
    depth = 0
    for tag in _BLOCK_TAG.finditer(page.body):
        if (depth := max(depth - 1, 0) if tag[1] else depth + 1) > MAX_DEPTH:
            return True
    return False


def may_be_slow(page: Page) -> bool:
    """Whether it is large enough that odd markup could hold up the parser for seconds."""
    return len(page.body) > 2**20 or page.body.count(b"<") > MAX_DEPTH // 2


def try_parsing(pickled_page: bytes, tracker: Tracker) -> bool:
    """In a guarded process: whether the page is parsed within the limits."""
    if any(tracker.suspects.values()):
        return False
    tracker.enter(0)
    Node(pickle.loads(pickled_page)).get("title")
    tracker.leave()
    return True


class ListingPage:
    """One page of a listing, parsed once."""

    def __init__(self, page: Page) -> None:
        assert page.url
        self.url = page.url
        self._node = Node(page)
        self._encoding = html_encoding(page.content_type, page.body, url=page.url)

    def links(self, selectors: Sequence[str]) -> list[str]:
        """Where the matches lead, each once. A match is a link, or is in or around one."""
        found: list[str | None] = []
        for selector in selectors:
            if gives_elements(selector):
                found += map(_link_of, self._node.select(selector))
            else:
                found += map(str, self._node.getall(selector, raw=True))
        # A disabled button links to `#`, which is no way to anywhere.
        wanted = (link for link in dict.fromkeys(found) if link and link.strip()[:1] not in "#")
        resolved = (urls.resolve(link, self._base, self._encoding) for link in wanted)
        return list(dict.fromkeys(filter(None, resolved)))

    def texts(self, selector: str) -> list[str]:
        """What each match shows: its text, links and images."""
        if not gives_elements(selector):
            return list(map(str, self._node.getall(selector)))
        return [
            " ".join([each.text, *each.getall("descendant-or-self::*/@href | .//img/@src")])
            for each in self._node.select(selector)
        ]

    def page_count(self, selector: str) -> int:
        """The largest number in the matches, which reads "Page 1 of 12" and "1 2 3 ... 12"."""
        numbers = [
            int(value) if isinstance(value, float) else int(re.sub(r"\D", "", number))
            for value in self._node.getall(selector)
            for number in _NUMBER.findall(str(value))
        ]
        return max([0, *numbers])

    def is_unlike(self, other: "ListingPage") -> bool:
        """Whether it shares neither its title nor a link with `other`, as an error page would."""
        if self._title == other._title:
            return False
        return set(self.links(["a[href]"])).isdisjoint(other.links(["a[href]"]))

    def fingerprint(self) -> int:
        """Equal for pages that differ at most in hidden fields and in the pager's numbers."""
        own_shape = _DIGITS.sub("", self.url)
        links = [link for link in self.links(["a[href]"]) if _DIGITS.sub("", link) != own_shape]
        # Scripts count, since a page's content may be in them alone.
        return digest([self._node.text, links, self._node.getall("//img/@src | //script/text()")])

    @cached_property
    def _title(self) -> str:
        return _DIGITS.sub("", self._node.get("title") or self._node.get("h1") or "")

    @cached_property
    def _base(self) -> str:
        return urls.resolve(self._node.get("base[href]::attr(href)") or "", self.url) or self.url


def _link_of(element: Node) -> str | None:
    link: str | None = element.attr("href") or element.get("a[href]::attr(href)", raw=True)
    return link or element.get("ancestor::a/@href", raw=True)
