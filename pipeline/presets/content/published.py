"""The date that a page states or labels as its own."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pipeline.extraction.context import Context
from pipeline.presets.preset import main_text_of, metas_of
from pipeline.values.dates import to_date

_META = re.compile(
    r"publi\w*[_.-]?(?:date|time|at)|pubdate|(?:^|[.:])date(?:\W?issued|\W?created|\W?published)?$"
)
_IN_JSON = re.compile(r'"datePublished"\s*:\s*"([^"]+)')
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_IN_FIGURES = re.compile(r"(?<![\d./-])(\d\d?)([./-])(\d\d?)\2((?:19|20)\d\d)(?!\d)", re.ASCII)
_PARTS = re.compile(r" [|·•–—/-] |[|·•]| (?=by |\d+ (?:min|comment))", re.IGNORECASE)
_LONGEST_LINE, _STEPS = 100, (*range(0, -9, -1), 1, 2)


def first_date(texts: Iterable[str], context: Context, locale: str | None) -> str | None:
    """The first text that is a date. One such as 03/04/2021 gets its likelier order."""
    # A version such as 2.5.31 has no year, and templates write 0001 for no date.
    for text in (text for text in texts if _YEAR.search(text[:4] if text.isdigit() else text)):
        with suppress(ValueError):
            return text if to_date(text, context, locale) else None
        if not locale and (found := _IN_FIGURES.search(text)):
            month, day = (found[1], found[3])[:: 1 if _is_month_first(found[2], context) else -1]
            text = text.replace(found[0], f"{found[4]}-{month:0>2}-{day:0>2}")
            with suppress(ValueError):
                return text if to_date(text, context) else None
    return None


def _is_month_first(mark: str, context: Context) -> bool:
    """As in the page's other dates, or else as most pages in English have it."""
    if (key := (_is_month_first, mark)) not in context.memo:
        dates = _IN_FIGURES.findall(context.page.body.decode("latin-1"))
        lead = sum((int(b) > 12) - (int(a) > 12) for a, own, b, _ in dates if own == mark)
        context.memo[key] = lead > 0 if lead else mark != "." and context.lang == "en"
    return bool(context.memo[key])


def dates_of_page(context: Context) -> Iterator[str]:
    """The texts that may be the page's own date, the likeliest first."""
    yield from (texts[0] for name, texts in metas_of(context).items() if _META.search(name))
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
