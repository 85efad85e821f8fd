"""An archive may hold one path many times. The copies become `a.html`, `a.html#2`, `a.html#3`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pipeline.page import Page
from pipeline.sources.base import Item

_NUMBER = re.compile(r"(?:#\d+)+$")


class Copies:
    """Remembers paths, at eight bytes each, since one archive may have many millions."""

    def __init__(self) -> None:
        self.repeats: Counter[str] = Counter()
        """How often each path came again."""
        self._hashes: defaultdict[bytes, bytearray] = defaultdict(bytearray)

    def unique(self, path: str) -> str:
        """`path`, with a number if it came before."""
        hashed = hash(path).to_bytes(8, signed=True)
        alike = self._hashes[hashed[-2:]]
        if hashed not in alike:
            alike += hashed
            return path
        self.repeats[path] += 1
        return self.unique(f"{path}#{self.repeats[path] + 1}")


def numbered(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, of which no two pages share a path."""
    copies = Copies()
    for item in items:
        if isinstance(item, Page) and (path := copies.unique(item.path)) != item.path:
            item = replace(item, path=path)
        yield item


def unnumbered(path: str) -> str:
    """The path of the first copy."""
    return _NUMBER.sub("", path) if "#" in path else path
