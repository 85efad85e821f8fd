"""The element that names a page's subject."""

import re
from functools import lru_cache
from itertools import pairwise

from pipeline.evidence.outline import HEADINGS, Box, Outline
from pipeline.evidence.shapes import MONEY

_TITLE_BREAK = re.compile(r" [-–—:·»/]+ |[|｜]")
# How many pieces from the top a logo can be.
_MASTHEAD = 30


def find_heading(outline: Outline, titles: list[str]) -> Box | None:
    """An `<h1>`, or what reads like one of the page's `titles`."""
    folded = [title.lower() for title in titles]
    # A title ends with the site's name, which a logo repeats.
    endings = {parts[-1].strip() for parts in map(_TITLE_BREAK.split, folded) if len(parts) > 1}
    endings = {end for end in endings if all(len(end) < len(t) / 2 for t in folded if end in t)}

    def merit(box: Box) -> float:
        text, lead = outline.text_of(box), outline.pieces[box.start]
        score = 4 * max((likeness(text, title) for title in titles), default=0)
        score += {"h1": 2.5, "h2": 0.7, "h3": 0.3}.get(box.tag, 0)
        # A title starts with the subject, at most after the site's name, and goes on about it.
        score += any(f": {lead.lower()}" in f": {t}" for t in folded) * 1.5
        score += any(MONEY.search(each[:30]) for each in outline.pieces[box.end : box.end + 25])
        may_be_logo = box.start < _MASTHEAD or box.tag not in HEADINGS
        score -= (may_be_logo and text.lower() in endings) * 3
        score -= any(each.leads_away for each in outline.box_at(box.start).lineage(4)) * 1.5
        return score - box.start / len(outline.pieces)

    merits = {box: merit(box) for box in _candidates(outline, folded) if box.end > box.start}
    best = max(merits, key=merits.__getitem__, default=None)
    return best if best and (best.tag == "h1" or merits[best] > 0.5) else None


def _candidates(outline: Outline, titles: list[str]) -> list[Box]:
    all_titles = "\n".join(titles)
    longest = min(max(map(len, titles), default=0), 299)
    short = ((at, text) for at, text in enumerate(outline.pieces) if 3 < len(text) <= longest)
    echoes = [at for at, text in short if text.lower() in all_titles]
    first_rank = [node for node in outline.headings if node.tag == "h1"]
    headings = map(outline.box_of, [*first_rank[:20], *outline.headings[:40]])
    return list(dict.fromkeys([*headings, *map(outline.box_at, echoes[:40])]))


def likeness(text: str, title: str) -> float:
    """From 0 to 1: how much of `text` is in `title`, and to a lesser degree the reverse."""
    ours, theirs = _pairs(text), _pairs(title)
    if not ours or not theirs:
        return 0
    shared = len(ours & theirs)
    return shared / len(ours) * min(1, 0.3 + 1.4 * shared / len(theirs))


@lru_cache(maxsize=64)
def _pairs(text: str) -> set[tuple[str, str]]:
    """Pairs of letters, since not every script has words."""
    letters = re.sub(r"\W+", "", text[:300].lower())
    return set(pairwise(letters))
