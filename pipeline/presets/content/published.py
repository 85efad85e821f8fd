"""The date that a page states or labels as its own."""

import re
from collections.abc import Iterator
from contextlib import suppress

from pipeline.extraction.context import Context
from pipeline.presets.preset import main_text_of
from pipeline.values.dates import to_date

_META = re.compile(
    r"publi\w*[_.-]?(?:date|time|at)|pubdate|(?:^|[.:])date(?:\W?issued|\W?created|\W?published)?$"
)
_IN_JSON = re.compile(r'"datePublished"\s*:\s*"([^"]+)')
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_PARTS = re.compile(r" [|·•–—/-] |[|·•]| (?=by |\d+ (?:min|comment))", re.IGNORECASE)
_LONGEST_LINE, _STEPS = 100, (*range(0, -9, -1), 1, 2)


def published(context: Context, stated: list[str], metas: dict[str, list[str]]) -> str | None:
    """As the page writes it, so that a field of the type `datetime` keeps the time."""
    for text in _candidates(context, stated, metas):
        with suppress(ValueError):
            # A version such as 2.5.31 has no year, and templates write 0001 for no date.
            if _YEAR.search(text[:4] if text.isdigit() else text) and to_date(text, context):
                return text
    return None


def _candidates(context: Context, stated: list[str], metas: dict[str, list[str]]) -> Iterator[str]:
    yield from stated
    yield from (texts[0] for name, texts in metas.items() if _META.search(name))
    for script in context.document.css("script[type*='ld+json']"):
        if (
            len(found := set(_IN_JSON.findall(script.text()))) == 1
            and '"Review' not in script.text()
        ):
            yield from found
    yield from _dateline(context)


def _dateline(context: Context) -> Iterator[str]:
    """The short lines, other than sentences, around the start of the main text."""
    if (main := main_text_of(context)).kind in ("listing", "collection", "product"):
        return
    blocks = main.blocks
    is_prose = (main.sizes > _LONGEST_LINE) | [text[-1:] in ".!?。" for text in blocks.texts]
    start = int((is_prose & (main.scores > 0.5) & (main.sizes > 40)).argmax())
    is_line = ~is_prose & ~blocks.within({"pre", "nav", "aside", "h1"})
    for at in (start + step for step in _STEPS):
        if 0 <= at < len(is_line) and is_line[at]:
            pieces = blocks.pieces[blocks.cuts[at] : blocks.cuts[at + 1]]
            holders = (node for piece in pieces for node in (piece.parent, piece.parent.parent))
            yield from (n.attributes.get("datetime") or "" for n in holders if n.tag == "time")
            yield from _PARTS.split(blocks.texts[at])
            yield from (piece.text().strip() for piece in pieces)
