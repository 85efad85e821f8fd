"""A product's name and brand, without the words that a shop puts around them."""

import re

from pipeline.presets.product.heading import likeness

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


def is_added(heading: str, titles: list[str], part: str) -> bool:
    """Whether the page's titles have only the rest of the heading. A style sheet may hide it."""
    is_foreign = all(likeness(part, title) < 0.15 for title in titles)
    return is_foreign and any(likeness(heading.replace(part, ""), t) > 0.7 for t in titles)


def bare_brand(text: str | None) -> str | None:
    """`Acme`, of `See more from Acme`, `Visit the Acme Store` and `Acme | The Shop`."""
    if text and (store := _ON_BOTH_SIDES.match(text)):
        return store[1]
    if text and (label := _AROUND_BRAND.match(text)):
        # `By Terry` and `From Future` are brands, and `by Acme` is a label.
        is_name = label[0].strip() in ("By", "BY", "From", "FROM")
        text = text if is_name else text[label.end() :]
    return (text or "").partition(" | ")[0].strip(" :") or None
