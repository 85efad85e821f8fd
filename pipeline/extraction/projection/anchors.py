"""The elements that a selector could match, as far as their start tags tell.

CSS and XPath both come down to a path of steps. One step is chosen as the anchor. The steps before
it may only test ancestors' start tags, and the steps after it only look inside what is kept.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pipeline.extraction.projection.scan.layout import (
    CONTAINS,
    HAS_WORD,
    MAX_TESTS,
    MAX_WORD,
    PRESENT,
)

_NAME = re.compile(rf"[a-z_][a-z0-9_-]{{0,{MAX_WORD - 2}}}")
# Printable ASCII, less the ampersand.
_LITERAL = re.compile(rf"[ -%'-~]{{1,{MAX_WORD}}}")
_ROOT_TAGS = ("html", "head", "body")
_COMMON_TAGS = ("a", "div", "img", "li", "p", "span", "tbody", "td", "tr", "ul")


class Unbounded(Exception):
    """A selector may look anywhere, as far as can be told."""


class Test(NamedTuple):
    """A condition on one attribute. The operators are those of `layout`."""

    name: str
    operator: int = PRESENT
    value: str = ""


class Anchor(NamedTuple):
    """The elements with this tag, or with any if it is empty, that pass all these tests."""

    tag: str = ""
    tests: tuple[Test, ...] = ()
    settles: bool = False
    """Whether an element that passes is sure to match, and later ones are of no interest."""
    up: int = 0
    """How many levels above the element the subtree that must be kept starts."""
    is_shallow: bool = False
    """Whether its start tag is enough."""
    settles_with: str = ""
    """An attribute without which an element, though it is kept, settles nothing."""
    is_alone: bool = False
    """Whether its ancestors are not needed, nor any attribute of its own that it does not name."""
    needs_leaf: bool = False
    """Whether more than its text is read, so that any element inside it would count."""

    def loosened(self) -> "Anchor":
        """For a selector that asks more than the anchor tests."""
        return self._replace(settles=False)

    def reading(self, attribute: str) -> "Anchor":
        """For a selector that gives an attribute of the first match that has it."""
        if _NAME.fullmatch(attribute):
            return self._replace(settles_with=attribute)
        return self._replace(settles=False, is_alone=False)

    def named(self, tag: str) -> "Anchor":
        """With a tag's name too, if the scan can test it."""
        if self.tag or not _NAME.fullmatch(tag.lower()):
            return self.loosened()
        return self._replace(tag=tag.lower(), settles=self.settles and tag.islower())

    def testing(self, name: str, operator: int = PRESENT, value: str = "") -> "Anchor":
        """With one more test, or with as much of it as the scan can make."""
        if len(self.tests) == MAX_TESTS or not _NAME.fullmatch(name.lower()):
            return self.loosened()
        test, anchor = Test(name.lower(), operator, value), self
        if operator != PRESENT and not _LITERAL.fullmatch(value):
            if not value:  # In XPath, even a missing attribute contains the empty string.
                return self.loosened()
            part = _LITERAL.search(value)
            test = Test(test.name, CONTAINS, part[0]) if part else Test(test.name)
            anchor = self.loosened()
        if not name.islower() or (operator == HAS_WORD and " " in value):
            anchor = self.loosened()
        # The first test is the one that is searched for, so it should be the rarest.
        tests = sorted((*self.tests, test), key=lambda t: (not t.value, t.name == "class"))
        return anchor._replace(tests=tuple(tests))


ANY = Anchor(settles=True)


class Sight(NamedTuple):
    """What a selector can see: its anchors, and how many levels above its row it looks."""

    anchors: Sequence[Anchor] = ()
    above_row: int = 0


def best(choices: Sequence[Sequence[Anchor]]) -> Sequence[Anchor]:
    """Of steps that could each be the anchor, the last that is likely to match little.

    A step is one anchor, or several if it has alternatives.
    """

    def rarity(anchor: Anchor) -> int:
        if anchor.tag in _ROOT_TAGS:
            return int(anchor.is_shallow)
        if any(test.value for test in anchor.tests):
            return 2
        return bool(anchor.tag or anchor.tests) + (anchor.tag not in ("", *_COMMON_TAGS))

    chosen = max(reversed(choices), key=lambda step: min(map(rarity, step)), default=())
    if not chosen or not all(map(rarity, chosen)):
        raise Unbounded
    return chosen
