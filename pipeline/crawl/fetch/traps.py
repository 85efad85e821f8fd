"""A trap is a run of pages that show nothing new, and yet link to ever new addresses.

The links of a page that shows something new are always followed. Those of the other pages share an
allowance: each page that they lead to in vain uses some up, and each new one gives some back.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from urllib.parse import unquote

import msgspec

from pipeline.crawl.capture.index import Index
from pipeline.crawl.fetch.frontier import Link
from pipeline.crawl.fetch.links import Outline

_ALLOWANCE = 600
# What each trail may still waste once the crawl's allowance is used up.
_LEAST_ALLOWANCE = 30
_REFUND = 3
# So much text is new even if each of its words is known. Less may only repeat the chosen filters.
_PASSAGE_WORDS = 20
# A tree of a million numbered pages is no deeper. A calendar is.
_NUMBERED_DEPTH = 20
# Servers refuse a path that has grown much longer, which would end its trap unnamed.
_LONGEST_URL = 2000
_JUDGED_LINES = 300
# Forgetting only makes pages look new.
_REMEMBERED_HASHES = 1_000_000
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[^\W_]+(?:[.,]\d+)?")
# Dates, clocks and request ids differ on every page of a trap.
_PASSING = re.compile(
    r"\b(?=[\da-f])(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}t?|\d+:\d[\d:.]*|1\d{9}\.\d+|[\da-f-]{16,})"
)


def shape_of(url: str) -> str:
    """The address without its query, and with `*` for each number in its path."""
    start = url.index("/", 8)
    return url[:start] + _DIGITS.sub("*", url[start:].partition("?")[0])


class Traps:
    """Remembers what the pages of this run showed, and what each trail has wasted."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._waste = Counter[str](msgspec.json.decode(index.recall("waste") or "{}"))
        self._total = self._waste.total()
        self._seen: defaultdict[str, set[int]] = defaultdict(set)
        self._remembered = 0

    def holds(self, link: Link) -> bool:
        """Whether the link leads further into a trap."""
        if not link.trail or link.version:
            return False
        is_spent = self._total >= _ALLOWANCE and self._waste[link.trail] >= _LEAST_ALLOWANCE
        return is_spent or len(link.key) > _LONGEST_URL

    def judge(self, link: Link, outline: Outline, is_leaf: bool) -> tuple[int, str]:
        """The `idle` and `trail` for the page's own links. A leaf links to no new address."""
        shape = shape_of(link.key)
        # A listing may show only what its entries' pages have shown, so it is compared with itself.
        seen = self._seen[shape if link.is_sibling else ""]
        lines = islice(self._unseen(seen, outline.lines), _JUDGED_LINES)
        texts = [_WORD.findall(_PASSING.sub(" ", line.lower())) for line in lines]
        # What only repeats its own address, or a pager's, is not what a page has to say.
        siblings = (url for url in outline.links if shape_of(url) == shape)
        address = set(_WORD.findall(unquote(" ".join([link.key, *siblings])).lower()))
        words = self._unseen(seen, {f"\0{word}" for text in texts for word in text})
        passages = {"\0 " + " ".join(w for w in text if w not in address) for text in texts}
        length = sum(passage.count(" ") for passage in self._unseen(seen, passages))
        says_more = length >= _PASSAGE_WORDS or any(word[1:] not in address for word in words)
        has_new_number = any(word[1:].isdigit() and len(word) <= 8 for word in words)
        is_an_end = link.idle < _NUMBERED_DEPTH or (is_leaf and not link.is_sibling)
        is_new = says_more or (has_new_number and is_an_end)
        if link.trail and not link.version and not self.holds(link):
            change = -min(_REFUND, self._waste[link.trail]) if is_new else 1
            self._waste[link.trail] += change
            self._total += change
        trail = "" if is_new else link.trail or shape + "?*" * ("?" in link.key)
        return 0 if says_more else link.idle + 1, trail

    def save(self) -> None:
        """Keep the waste for later runs, so that they do not enter a trap anew."""
        self._index.remember("waste", msgspec.json.encode(dict(+self._waste)))

    def _unseen(self, seen: set[int], texts: Iterable[str]) -> list[str]:
        if self._remembered > _REMEMBERED_HASHES:
            self._seen.clear()
            self._remembered = 0
        unseen = [text for text in texts if hash(text) not in seen]
        seen.update(map(hash, unseen))
        self._remembered += len(unseen)
        return unseen
