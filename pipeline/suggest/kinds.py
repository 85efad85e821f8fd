"""Sorting pages into kinds by their templates. It parses nothing, so it needs no guard."""

import re
from collections import Counter
from collections.abc import Iterable

from pipeline.page import Page
from pipeline.suggest.align.pieces import NAMES

# A mark is part of a group's template if this share of its pages has it, and is foreign to a group
# in which at most this share has it.
_USUAL, _RARE = 0.85, 0.05
# Two groups differ if this share of one's template is foreign to the other, or this share of each.
# An optional section, such as reviews, is foreign in one direction only.
_ONE_WAY, _BOTH_WAYS = 0.55, 0.06


def sort_into_kinds(pages: Iterable[Page]) -> list[list[Page]]:
    """The pages by template, the largest kind first. In each, the most typical page is first.

    Time grows with pages times kinds, so give it a sample of up to a few thousand.
    """
    marks = page_marks(pages)
    groups = [_Group(page, own) for page, own in marks.items()]
    # A group's template gets clearer as it grows, and may then take in what it refused before.
    count = 0
    while count != len(groups):
        count, waiting, groups = len(groups), sorted(groups, key=lambda g: -len(g.pages)), []
        for group in waiting:
            nearest = min(groups, key=group.distance, default=None)
            if nearest and group.distance(nearest) < 1:
                nearest.take_in(group)
            else:
                groups.append(group)
    return [group.by_likeness(marks) for group in groups]


def page_marks(pages: Iterable[Page]) -> dict[Page, set[str]]:
    """For each page its tags and classes, and the ids that other pages have too, as CSS."""
    ids = {page: _names("#", rb""" id=["']?([\w-]+)""", page.body) for page in pages}
    counts = Counter(name for names in ids.values() for name in names)
    return {p: tags_and_classes(p.body) | {n for n in ids[p] if counts[n] > 1} for p in ids}


def tags_and_classes(markup: bytes) -> set[str]:
    """The names that a page uses, as CSS."""
    return _names("", rb"</(\w+)", markup) | _names(".", rb""" class=["']?([^"'>]*)""", markup)


def _names(start: str, pattern: bytes, markup: bytes) -> set[str]:
    """Of those that the pattern finds, the ones that an alignment takes for a template's."""
    written = b" ".join(set(re.findall(pattern, markup))).decode("latin-1")
    return {start + name for name in (NAMES.findall(written) if start else written.split())}


class _Group:
    def __init__(self, page: Page, marks: set[str]) -> None:
        self.pages, self.counts = [page], Counter(marks)
        self.template = self.known = marks

    def take_in(self, other: "_Group") -> None:
        """`template` has the marks of most pages, and `known` those of more than a few."""
        self.pages += other.pages
        self.counts += other.counts
        size = len(self.pages)
        self.template = {mark for mark, count in self.counts.items() if count >= _USUAL * size}
        self.known = {mark for mark, count in self.counts.items() if count > _RARE * size}

    def by_likeness(self, marks: dict[Page, set[str]]) -> list[Page]:
        """The pages, those first whose marks differ least from what most of them have."""
        usual = {mark for mark, count in self.counts.items() if 2 * count > len(self.pages)}
        return sorted(self.pages, key=lambda page: (len(marks[page] ^ usual), page.path))

    def distance(self, other: "_Group") -> float:
        """Under 1 for groups of one kind."""
        foreign = ours, theirs = self.template - other.known, other.template - self.known
        shares = len(ours) / (len(self.template) or 1), len(theirs) / (len(other.template) or 1)
        # Tags vary with the text, and one class for another is a state, such as sold out.
        names = min(sum(mark[0] in ".#" for mark in marks) for marks in foreign)
        both = min(shares) / _BOTH_WAYS if names > 1 else 0
        return max(max(shares) / _ONE_WAY, both)
