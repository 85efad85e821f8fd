"""The type that a field's example suggests."""

import re

from pipeline.suggest.find.occurrences import LINKS, Occurrence
from pipeline.suggest.find.shapes import is_amount

_MONEY = re.compile(r"[$€£¥₽₹₩₺₪฿₫₴]|\b(USD|EUR|GBP|CHF|PLN|SEK|kr|zł|Kč|руб)\b")
_IDENTIFIER = re.compile(r"sku|gtin|ean|upc|isbn|mpn|id$|code|number|model|ref|phone|zip|version")


def likely_type(name: str, occurrence: Occurrence) -> str | None:
    """A type worth trying on the sample."""
    name, value = name.lower(), occurrence.value
    if (occurrence.part or "").removeprefix("@") in LINKS and value == occurrence.text:
        return "url"
    if is_amount(value) and (re.search("price|cost", name) or _MONEY.search(occurrence.text)):
        return "price"
    if re.fullmatch(r"\d{4}-\d\d-\d\dT.+", value):
        return "datetime"
    if re.search(r"\b(19|20)\d\d\b", value) and 3 <= len(re.findall(r"\w+", value)) <= 5:
        return "date"
    # A code made of digits is text: its leading zeros matter, and nobody adds two up.
    if _IDENTIFIER.search(name):
        return None
    if re.fullmatch(r"-?(0|[1-9]\d{0,3})", value):
        return "int"
    return "float" if re.fullmatch(r"-?\d+[.,]\d+", value) else None
