"""A trap is a run of pages that show nothing new, and yet link to ever new addresses.

A link is suspect if its page showed nothing new, if it adds a known filter to its page's, or if it
is a known address under another session id. Suspects share an allowance: each page that they lead
to in vain uses some of it, and each new page gives some back. All other links are always followed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from functools import lru_cache
from urllib.parse import unquote

from pipeline.crawl.capture.urls import origin_of, pairs_of
from pipeline.crawl.fetch.frontier import Link
from pipeline.crawl.fetch.links import Outline

_ALLOWANCE = 500
# What each trap may still waste once the crawl's allowance is used up.
_LEAST_ALLOWANCE = 30
_REFUND = 3
# So many words in new passages are new text even if each word is known.
_PASSAGE_WORDS = 20
# More than this is no counter or advert. Only a second request tells those from a short entry.
_THIN_WORDS = 150
# Thin pages may lead to so many new addresses before one is asked for twice.
_UNCHECKED_LINKS = 300
# After a page that was new only by its changing text, so many more are asked for twice.
_CHECKS = 20
# A tree of a million pages that differ only in their number is no deeper. A calendar is.
_NUMBERED_DEPTH = 20
# Servers refuse a path that has grown much longer, which would end its trap unnamed.
_LONGEST_PATH = 2000
# Forgetting only makes pages look new.
_REMEMBERED_HASHES = 1_000_000
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[^\W_]+(?:[.,]\d+)?")
_DATE_OR_TIME = re.compile(r"\d(?:\d{0,3}[-/.]\d\d?[-/.]\d{1,4}T?|\d?:\d[\d:.]*|\d{9}\.\d+)")
# What may be a session id: a parameter, or a long code as a folder.
_PART = re.compile(r"(?<=[?&;])[\w.-]+=[^&;? ]+|(?<=/)(?=[a-zA-Z(]*\d)[\w()-]{8,}(?=/)")
# A session id is in more of a page's links than this, or in most of them.
_SHARING_LINKS = 4
_News = tuple[list[set[str]], set[str]]


class Traps:
    """Judges each page, and knows how many pages each pattern of addresses has wasted."""

    def __init__(self, waste: dict[str, int]) -> None:
        self.waste = Counter(waste)
        self._total = self.waste.total()
        self._seen: defaultdict[str, set[int]] = defaultdict(set)
        self._remembered = self._unchecked = self._checks_due = 0

    def holds(self, link: Link) -> str:
        """The pattern of the trap that the link leads further into, if it does."""
        if len(link.key.partition("?")[0]) > _LONGEST_PATH and link.depth > _NUMBERED_DEPTH:
            return link.suspicion or _branch_of(link.key)
        is_spent = self._total >= _ALLOWANCE and self.waste[link.suspicion] >= _LEAST_ALLOWANCE
        return link.suspicion if is_spent else ""

    async def judge(
        self,
        link: Link,
        outline: Outline,
        new_links: int,
        ask_again: Callable[[], Awaitable[Outline | None]],
    ) -> str:
        """The pattern under which the page's links are suspect. Empty if it shows something new."""
        if self._remembered > _REMEMBERED_HASHES:
            self._seen, self._remembered = defaultdict(set), 0
        is_endless = link.depth > _NUMBERED_DEPTH and bool(link.is_sibling or new_links)
        passages, words = self._news(link, outline, numbers_count=not is_endless)
        is_thin, cost = sum(map(len, passages)) < _THIN_WORDS, 1
        is_due = self._checks_due or (new_links and self._unchecked >= _UNCHECKED_LINKS)
        if is_thin and is_due and _is_new(passages, words) and (new_links or link.suspicion):
            self._unchecked, self._checks_due = 0, max(self._checks_due - 1, 0)
            steady = set(_words(" ".join((await ask_again() or outline).lines)))
            passages, words = [each for each in passages if each <= steady], words & steady
            if not _is_new(passages, words):
                self._checks_due, cost = _CHECKS, 2
        # A refetch meets each counter anew, and must not go further into a trap for that.
        is_new = _is_new(passages, words) and not (is_thin and link.version and self.holds(link))
        self._unchecked += new_links if is_thin and is_new else 0
        if link.suspicion and not link.version and not self.holds(link):
            change = -min(_REFUND, self.waste[link.suspicion]) if is_new else cost
            self.waste[link.suspicion] += change
            self._total += change
        # Changing text hides a trap until it has spread, so its whole branch shares one pattern.
        place = (_branch_of if cost > 1 else _shape_of)(link.key) + "?*" * ("?" in link.key)
        return "" if is_new else link.suspicion or place

    def links(self, page: Link, outline: Outline, keys: list[str], verdict: str) -> Iterator[Link]:
        """The page's links to `keys`, each with its suspicion. `verdict` is that of `judge`."""
        name, is_parameter, _ = (session := _session_of(page, outline)).partition("=")
        sessions = origin_of(page.key) + (f"/*?{name}=*" if is_parameter else "/*/*")
        shape, own = _shape_of(page.key), set(pairs_of(page.key))
        for key in keys:
            suspicion = verdict or (self._known_filter(own, key) if "?" in key else "")
            if session and session in key and not suspicion:
                suspicion = "" if self._unseen("address", {key.replace(session, "")}) else sessions
            yield Link(key, page.depth + 1, suspicion, _shape_of(key) == shape)

    def _known_filter(self, own: set[str], key: str) -> str:
        """The pattern of `key`, if it only adds filters that were met before to the `own` ones."""
        added = (pairs := set(pairs_of(key))) - own
        # A number may turn a page.
        if any(pair.partition("=")[2].isdigit() for pair in added) or self._unseen("filter", added):
            return ""
        return _shape_of(key) + "?*" if own and own < pairs else ""

    def _news(self, link: Link, outline: Outline, numbers_count: bool) -> _News:
        """The passages and the words that no page has shown, up to where the page is not thin."""
        shape = _shape_of(link.key)
        # A listing may show only what its entries' pages have shown, so it is compared with itself.
        among = shape if link.is_sibling else ""
        # What only repeats its own address, or a pager's, is not what it has to say.
        addresses = [link.key, *(url for url in outline.links if _shape_of(url) == shape)]
        echo = set(_WORD.findall(unquote(" ".join(addresses)).lower()))
        if numbers_count:  # Some real pages differ only in the number that they are known by.
            echo -= {number for url in addresses for number in _DIGITS.findall(url)[-1:]}
        passages, length = [], 0
        for line in sorted(self._unseen(among, outline.lines), key=len, reverse=True):
            words = [word for word in _words(line) if word not in echo]
            if words and self._unseen(f"passage{among}", {" ".join(words)}):
                passages.append(set(words))
                if (length := length + len(passages[-1])) >= _THIN_WORDS:
                    break
        return passages, self._unseen(f"word{among}", set().union(*passages))

    def _unseen(self, kind: str, texts: set[str]) -> set[str]:
        """Those of the texts that are met for the first time."""
        seen = self._seen[kind]
        unseen = {text for text in texts if hash(text) not in seen}
        seen.update(map(hash, unseen))
        self._remembered += len(unseen)
        return unseen


def _is_new(passages: list[set[str]], words: set[str]) -> bool:
    return bool(words) or sum(map(len, passages)) >= _PASSAGE_WORDS


def _words(text: str) -> list[str]:
    return _WORD.findall(_DATE_OR_TIME.sub(" ", text).lower())


def _session_of(page: Link, outline: Outline) -> str:
    """The part that many of the page's links carry, and that its own address lacks."""
    parts = Counter(part for part in _PART.findall(" ".join(outline.links)) if part not in page.key)
    few = min(_SHARING_LINKS, len(outline.links) // 2 or 1)
    return next((part for part, links in parts.most_common(1) if links > few), "")


@lru_cache(maxsize=4096)
def _shape_of(url: str) -> str:
    """The address without its query, and with `*` for each number in its path."""
    origin = origin_of(url)
    return origin + _DIGITS.sub("*", url[len(origin) :].partition("?")[0])


def _branch_of(url: str) -> str:
    """The pattern of the address's first folder."""
    origin = origin_of(url)
    first, slash, _ = _shape_of(url)[len(origin) + 1 :].partition("/")
    return f"{origin}/{'*' if '*' in first else first}{slash and '/*'}"
