"""A product's name and brand, without the words that a shop puts around them."""

import re

from pipeline.extraction.parsers.hidden import audience
from pipeline.presets.product.heading import likeness
from pipeline.presets.product.outline import Box, Outline

_AROUND_BRAND = re.compile(
    r"^(?:(?:(?:see|view|shop|show|browse|discover) )?(?:more|all)(?: \w+)? (?:from|by)"
    r"|(?:see|view|shop|browse) all|by|from|visit the"
    r"|(?:mehr|alles|alle \w+) von|besuchen? (?:sie )?den"
    r"|(?:voir )?(?:plus|tous les \w+) de|(?:ver )?(?:más|mais|todo) de|(?:altro|altri \w+) di"
    r"|meer van|(?:все|другие) товары(?: бренда)?"
    r"|(?:brand|manufacturer|marke|hersteller|marque|marca|merk|marka|бренд|品牌) ?[:：])"
    r"(?: |$|(?<=[:：]))",
    re.IGNORECASE,
)
_ON_BOTH_SIDES = re.compile(
    r"(?i)^(?:visit the|besuchen? (?:sie )?den|(?:(?:see|view|shop|browse) )?(?:more|all|other))"
    r" (?!from |by )(.+?)[ -](?:store|products|items)$"
)


def shown_name(outline: Outline, heading: Box, whole: str, titles: list[str]) -> str:
    """The heading's text `whole`, less what only a screen reader or a template adds at its ends."""
    places = range(heading.start, min(heading.end, heading.start + 30))

    def is_added(position: int) -> bool:
        inside = [box for box in outline.box_at(position).lineage() if heading in box.above]
        if any(box.is_hidden or audience(box.attributes.get) != "everyone" for box in inside):
            return True
        # The style sheet that hides it is not known, but the page's titles have only the rest.
        text = outline.pieces[position]
        is_foreign = titles and all(likeness(text, title) < 0.15 for title in titles)
        rest = whole.replace(text, "")
        return bool(inside and is_foreign and any(likeness(rest, t) > 0.7 for t in titles))

    name = whole
    for ordered, cut in ((places, str.removeprefix), (reversed(places), str.removesuffix)):
        for position in ordered:
            if len(places) < 2 or not is_added(position):
                break
            name = cut(name, outline.pieces[position]).strip()
    return name or whole


def bare_brand(text: str | None) -> str | None:
    """`Acme`, of `See more from Acme`, `Visit the Acme Store` and `Acme | The Shop`."""
    if text and (store := _ON_BOTH_SIDES.match(text)):
        return store[1]
    if text and (label := _AROUND_BRAND.match(text)):
        # `By Terry` and `From Future` are brands, and `by Acme` is a label.
        is_name = label[0].strip() in ("By", "BY", "From", "FROM")
        text = text if is_name else text[label.end() :]
    return (text or "").partition(" | ")[0].strip(" :") or None
