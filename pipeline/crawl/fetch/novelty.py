"""Whether a page shows anything that the pages before it did not."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal
from urllib.parse import unquote

from pipeline.crawl.fetch.links import Outline

# So much text is new even if each of its words is known. Less may only repeat the chosen filters.
_PASSAGE_WORDS = 20
# Most real pages prove new by the start of their longest lines, which saves reading the others.
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 3, 250
_JUDGED_LINES = 300
# More new text than this is no counter or advert.
_THIN_CHARACTERS = 1000
# Forgetting only makes pages look new.
_REMEMBERED_HASHES = 1_000_000
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[^\W_]+(?:[.,]\d+)?")
_MOMENT = re.compile(r"\d(?:\d{0,3}[-/.]\d\d?[-/.]\d{1,4}T?|\d?:\d[\d:.]*|\d{9}\.\d+)")
_CODE = re.compile(r"\b[\da-f-]{16,}\b")
Verdict = Literal["text", "number", None]


@lru_cache(maxsize=4096)
def shape_of(url: str) -> str:
    """The address without its query, and with `*` for each number in its path."""
    start = url.index("/", 8)
    return url[:start] + _DIGITS.sub("*", url[start:].partition("?")[0])


def lasting(lines: Iterable[str]) -> str:
    """The text less its dates and times, and less a lone long code, which is a request's id."""
    text = _MOMENT.sub(" ", "\0".join(lines)).lower()
    return text.replace(codes.pop(), " ") if len(codes := set(_CODE.findall(text))) == 1 else text


def is_restless(outline: Outline, again: Outline) -> bool:
    """Whether two answers differ in more than the time, and a session id that the links carry."""
    first, second = (set(_WORD.findall(lasting(each.lines))) for each in (outline, again))
    links = " ".join(outline.links).lower()
    return any(len(word) < 6 or word not in links for word in first - second)


def steady(outline: Outline, again: Outline) -> Outline:
    """The page less the words that were others when it was asked for again."""
    kept = set(_WORD.findall(" ".join(again.lines - outline.lines)))
    changed = (_MOMENT.sub(" ", line) for line in outline.lines - again.lines)
    rest = {" ".join(word for word in _WORD.findall(line) if word in kept) for line in changed}
    return outline._replace(lines=outline.lines & again.lines | rest)


class Novelty:
    """Remembers hashes of the lines and words that the pages of this run showed."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, set[int]] = defaultdict(set)
        self._remembered = 0

    def is_thin(self, url: str, outline: Outline, is_sibling: bool) -> bool:
        """Whether so little is new that it may change with each request. Remembers nothing."""
        seen = self._seen[shape_of(url) if is_sibling else ""]
        return sum(len(line) for line in outline.lines if hash(line) not in seen) < _THIN_CHARACTERS

    def of(self, url: str, outline: Outline, is_sibling: bool) -> Verdict:
        """What is new: something that the page says, or only the number that it is known by."""
        if self._remembered > _REMEMBERED_HASHES:
            self._seen, self._remembered = defaultdict(set), 0
        shape = shape_of(url)
        # A listing may show only what its entries' pages have shown, so it is compared with itself.
        seen = self._seen[shape if is_sibling else ""]
        lines = sorted(self._unseen(seen, outline.lines), key=len, reverse=True)
        siblings = [url, *(link for link in outline.links if shape_of(link) == shape)]
        # A word that is cut in two would look new.
        sample = [line[:_SAMPLE_CHARACTERS].rpartition(" ")[0] for line in lines[:_SAMPLE_LINES]]
        is_long = sum(map(len, lines)) > 2 * _SAMPLE_LINES * _SAMPLE_CHARACTERS
        first = self._judge(seen, sample, siblings, outline) if is_long else None
        if first == "text":
            return first
        return self._judge(seen, lines[:_JUDGED_LINES], siblings, outline) or first

    def _judge(
        self, seen: set[int], lines: list[str], siblings: list[str], outline: Outline
    ) -> Verdict:
        texts = list(map(_WORD.findall, lasting(lines).split("\0")))
        # What only repeats its own address, or a pager's, is not what a page has to say.
        address = set(_WORD.findall(unquote(" ".join(siblings)).lower()))
        # The prefixes keep words and passages apart from lines.
        words = {word[1:] for word in self._unseen(seen, {f"\0{w}" for t in texts for w in t})}
        passages = {" ".join(["\0", *(w for w in text if w not in address)]) for text in texts}
        length = sum(passage.count(" ") for passage in self._unseen(seen, passages))
        # Nor is a session id, which most of its links carry.
        links, most = " ".join(outline.links).lower(), max(len(outline.links) // 2, 1)
        if length >= _PASSAGE_WORDS or any(
            len(word) < 6 or links.count(word) <= most for word in words - address
        ):
            return "text"
        numbers = (number for link in siblings for number in _DIGITS.findall(link)[-1:])
        return "number" if any(len(n) < 8 and n in words for n in numbers) else None

    def _unseen(self, seen: set[int], texts: set[str]) -> list[str]:
        by_hash = dict(zip(map(hash, texts), texts, strict=True))
        seen |= (unseen := set(by_hash) - seen)
        self._remembered += len(unseen)
        return list(map(by_hash.__getitem__, unseen))
