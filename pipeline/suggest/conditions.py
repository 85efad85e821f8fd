"""The `require` or `include` that selects some pages of a sample, and not the others."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from pipeline.evidence.elements import is_name, lineage, matches
from pipeline.extraction.node import Node
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.suggest.css_steps import mark_cost, names_of
from pipeline.suggest.guarded import Visit
from pipeline.suggest.kinds import page_marks
from pipeline.suggest.trial import Entry

_MAX_TRIES = 12
_MAX_TERMS = 3
# Where no selector excludes all other pages, this many may pass for each wanted one.
_MAX_WRONG_SHARE = 0.03


class Conditions:
    """Finds what tells some of `pages` from the rest."""

    def __init__(self, pages: Sequence[Page], visit: Visit) -> None:
        self.pages, self.visit = pages, visit
        self.node = cache(Node)
        self._marks = page_marks(pages)

    def require(
        self, wanted: Sequence[Page], others: Iterable[Page], near: Node | None = None
    ) -> str | None:
        """A short selector that all `wanted` pages match, and no `others`, or else next to none.

        Names around `near`, or around the first page's heading, are likeliest to be on every page.
        """
        self.visit(wanted[0])
        inner = near or next(iter(self.node(wanted[0]).select("h1")), None)
        around = names_of(lineage(inner)[:-2] if inner else ())
        left, terms = set(others), list[tuple[str, bool]]()
        while left and len(terms) < _MAX_TERMS:
            # Marks are read from the bytes, and some stand only in a script or a comment.
            tried = self._terms(wanted, left, around)[:_MAX_TRIES]
            usual = (term for term in tried if all(self._agrees(page, *term) for page in wanted))
            telling = (
                term for term in usual if not all(self._agrees(page, *term) for page in left)
            )
            if not (term := next(telling, None)):
                break
            left = {page for page in left if self._agrees(page, *term)}
            terms.append(term)
        if not terms or len(left) > _MAX_WRONG_SHARE * len(wanted):
            return None
        if len(terms) == 1 and terms[0][1]:
            return terms[0][0]
        return "html" + "".join(f":has({c})" if has else f":not(:has({c}))" for c, has in terms)

    def settings(
        self, wanted: Sequence[Page], others: Sequence[Page], near: Node | None = None
    ) -> Entry:
        """The `require`, or else the `include`, as keys of a spec. Empty if there is neither."""
        require = self.require(wanted, others, near)
        globs = [] if require else include(wanted, others)
        return {key: each for key, each in (("require", require), ("include", globs)) if each}

    def _terms(
        self, wanted: Sequence[Page], others: set[Page], around: list[str]
    ) -> list[tuple[str, bool]]:
        """Marks that the wanted pages have (True) or lack, those that exclude most others first."""
        own = [self._marks[page] for page in wanted]
        counts = Counter(mark for page in others for mark in self._marks[page])
        gains = {(mark, True): len(others) - counts[mark] + 0.0 for mark in set.intersection(*own)}
        # What a page has says more than what it lacks.
        gains |= {(mark, False): 0.9 * counts[mark] for mark in counts.keys() - set().union(*own)}
        best = max(gains.values(), default=0)
        ranked = sorted(
            (-gain, mark_cost(css) - 2 * (css in around), len(css) < 6, len(css), css, is_present)
            for (css, is_present), gain in gains.items()
            if gain > best / 2 and is_name(css.lstrip(".#"))
        )
        return [term[-2:] for term in ranked]

    def meets(self, page: Page, selector: str) -> bool:
        self.visit(page)
        return bool(matches(self.node(page), selector))

    def _agrees(self, page: Page, mark: str, is_present: bool) -> bool:
        may_have = mark[0] not in ".#" or mark[1:].encode() in page.body
        return (may_have and self.meets(page, mark)) == is_present


def include(wanted: Sequence[Page], others: Iterable[Page]) -> list[str]:
    """The widest glob that takes all `wanted` pages and no `others`, if there is one."""
    start = os.path.commonprefix([page.path for page in wanted])  # noqa: RUF071
    ends = re.finditer(r"[/?=_-]", start)
    globs = [as_glob(start[: end.end()]) + ("**" if end[0] == "/" else "*") for end in ends]
    globs += [as_glob(start)] if len(wanted) == 1 else []
    paths = [page.path for page in others]
    return next(([glob] for glob in globs if not any(map(PathFilter([glob]).keeps, paths))), [])


def as_glob(path: str) -> str:
    """A glob that matches at least this path."""
    return re.sub(r"\\x[0-9a-f]{2}|[\[\]*?\\]", "?", path)
