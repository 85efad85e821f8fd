"""A trap is a run of pages that show nothing new, and yet link to ever new addresses.

The links of such pages share an allowance: each page that they lead to in vain uses some up, and
each new one gives some back. The links of a page that shows something new are always followed,
except to a known page under another value of a part that never made a difference: a session id.

A counter or an advert makes every page look new. Only asking twice tells it from a short entry of a
real listing, so that is done now and then, and for each such page while it proves worthwhile.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice

import msgspec

from pipeline.crawl.capture.index import Index
from pipeline.crawl.capture.urls import origin_of, pairs_of
from pipeline.crawl.fetch.frontier import Link
from pipeline.crawl.fetch.links import Outline
from pipeline.crawl.fetch.novelty import Novelty, is_restless, lasting, shape_of, steady

_ALLOWANCE = 500
# What each trap may still waste once the crawl's allowance is used up.
_LEAST_ALLOWANCE = 30
_REFUND = 3
# Pages with little new text may lead to so many new addresses before one is asked for twice.
_UNCHECKED_LINKS = 300
# After a page that was new only by changing text, so many more are asked for twice.
_CHECKS = 20
# A tree of a million numbered pages is no deeper. A calendar is.
_NUMBERED_DEPTH = 20
# Servers refuse a path that has grown much longer, which would end its trap unnamed.
_LONGEST_URL = 2000
_REMEMBERED_PAGES = 200_000
_CODE_LENGTH = 8
# A parameter, or a long code in the path.
_PART = re.compile(r"(?<=[?&;])([^=&;]+=)([^&;?]+)|(?<=/)(?=[a-zA-Z(]*\d)[\w()-]{8,}(?=/)")


class Traps:
    """What each pattern of addresses has wasted."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._novelty = Novelty()
        self._waste = Counter[str](msgspec.json.decode(index.recall("waste") or "{}"))
        self._total = self._waste.total()
        self._texts: dict[int, int] = {}
        """By an address less one of its parts, what the first page with it showed."""
        self._copied: defaultdict[str, set[int]] = defaultdict(set)
        """By a part's pattern, the pages that came again under another value of it."""
        self._meaningful: set[str] = set()
        self._filters: set[int] = set()
        self._unchecked = self._checks_due = 0

    def holds(self, link: Link) -> str:
        """The pattern of the trap that the link leads further into, if it does."""
        if link.version:
            return ""
        if link.trail and (self._is_spent(link.trail) or len(link.key) > _LONGEST_URL):
            return link.trail
        if link.depth > _NUMBERED_DEPTH and len(link.key.partition("?")[0]) > _LONGEST_URL:
            return _branch_of(link.key)
        for pattern, rest, _ in _parts(link.key) if self._total >= _ALLOWANCE else ():
            if rest in self._texts and len(self._copied.get(pattern, ())) >= _LEAST_ALLOWANCE:
                return pattern
        return ""

    async def judge(
        self,
        link: Link,
        outline: Outline,
        new_links: int,
        ask_again: Callable[[], Awaitable[Outline | None]],
    ) -> tuple[int, str]:
        """The `idle` and `trail` for the page's own links."""
        matters = new_links or link.trail
        is_thin = matters and self._novelty.is_thin(link.key, outline, link.is_sibling)
        shown, cost = outline, 1
        if is_thin and (self._checks_due or (new_links and self._unchecked >= _UNCHECKED_LINKS)):
            self._unchecked, self._checks_due = 0, max(self._checks_due - 1, 0)
            again = await ask_again() or outline
            if is_restless(outline, again):
                shown, cost = steady(outline, again), 2
        novelty = self._novelty.of(link.key, shown, link.is_sibling)
        has_an_end = link.idle < _NUMBERED_DEPTH or not (new_links or link.is_sibling)
        is_new = novelty == "text" or (novelty == "number" and has_an_end)
        if link.version and is_thin and self._is_spent(link.trail):
            is_new = False  # A refresh meets each counter anew, and must not go further in.
        if is_thin and novelty == "text":
            self._unchecked += new_links
        elif cost > 1:
            self._checks_due = _CHECKS
        if link.trail and not link.version and not self.holds(link):
            self._charge(link.trail, -min(_REFUND, self._waste[link.trail]) if is_new else cost)
        self._compare_copies(link, outline)
        # Changing text hides a trap until it has spread, and each shoot would get an allowance.
        place = (_branch_of if cost > 1 else shape_of)(link.key) + "?*" * ("?" in link.key)
        return 0 if novelty == "text" else link.idle + 1, "" if is_new else link.trail or place

    def combination(self, page: str, url: str) -> str:
        """The trail of a link that adds a known filter to the page's. A number may turn a page."""
        if "?" not in url:
            return ""
        if len(self._filters) > _REMEMBERED_PAGES:
            self._filters.clear()
        own, pairs = set(pairs_of(page)), set(pairs_of(url))
        added = {hash(pair) for pair in pairs - own if not pair.partition("=")[2].isdigit()}
        is_known = own and own < pairs and len(added) == len(pairs - own) and added <= self._filters
        self._filters |= added
        return shape_of(url) + "?*" if is_known else ""

    def _is_spent(self, trail: str) -> bool:
        return self._total >= _ALLOWANCE and self._waste[trail] >= _LEAST_ALLOWANCE

    def save(self) -> None:
        """Keep the waste for later runs, so that they do not enter a trap anew."""
        self._index.remember("waste", msgspec.json.encode(dict(+self._waste)))

    def _compare_copies(self, link: Link, outline: Outline) -> None:
        if len(self._texts) > _REMEMBERED_PAGES:
            self._texts.clear()
        for pattern, rest, value in _parts(link.key):
            if pattern in self._meaningful:
                continue
            # A page may show its session id. A short value that it shows may be its whole point.
            echo = value if len(value) >= _CODE_LENGTH else ""
            text = hash(lasting(sorted(line.replace(echo, "") for line in outline.lines)))
            if rest not in self._texts:
                self._texts[rest] = text
            elif self._texts[rest] != text:
                self._meaningful.add(pattern)
                self._copied.pop(pattern, None)
            else:
                self._copied[pattern].add(rest)
                self._charge(pattern, not link.trail)

    def _charge(self, pattern: str, pages: int) -> None:
        self._waste[pattern] += pages
        self._total += pages


def _branch_of(url: str) -> str:
    """The pattern of the address's first folder."""
    origin = origin_of(url)
    first, slash, _ = shape_of(url)[len(origin) + 1 :].partition("/")
    return f"{origin}/{'*' if '*' in first else first}{slash and '/*'}"


def _parts(url: str) -> Iterator[tuple[str, int, str]]:
    """For each part that may be a session id: its pattern, the rest of the address, its value."""
    start = url.index("/", 8)
    for part in islice(_PART.finditer(url, start), 10):
        place = f"/*?{part[1]}*" if part[1] else "/*" * url.count("/", start, part.start())
        rest = url[: part.start()], part[1], url[part.end() :]
        yield url[:start] + place, hash(rest), part[2] or part[0]
