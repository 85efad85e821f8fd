"""What a word beside an amount means. tools/money_words.py takes the names from the CLDR."""

import functools
import re
import unicodedata
from pathlib import Path
from typing import Any

import msgspec

from pipeline.values.locales import fold
from pipeline.values.notation import plain

# Vowel signs are not letters to `re`, so a word is whatever stands between these.
_WORD = re.compile(r"[^\s\d,;:!?*/|+()\[\]~=-]+")
# Words after an amount that say what it is for, or which tax it holds.
_QUALIFIER = re.compile(
    r"[(\[]?(?:/ ?(?:[^\W\d]|-?$)|(?:"
    r"each|ea|apiece|only|per(?! ?cent)|pro|par|por|za|за|je|cada|c/u|cad"
    r"|l'unité|la pièce|a month|monthly"
    r"|(?:(?:\+|inc|in[ck]l?\w*|ex|ex[ck]l\w*|zzgl|plus|with|sin|con|com|sem|bez|s|z|без|с)\.? ?)?"
    r"(?:vat|gst|hst|tax|taxes|iva|tva|btw|mwst|ust|moms|mva|alv|dph|kdv|áfa|pdv|ddv|pvm|ндс|пдв)"
    r"|ttc|ht|tvac|htva|netto|brutto|net|nett)(?![^\W\d])|\(?税[込抜別]|起)"
)
# Words before an amount that call it a price.
_LABEL = re.compile(
    r"(?<![^\W\d])(?:price|cost|now|from|starting at|as low as"
    r"|mrp|rrp|\w*preis|ab|nur|prix|dès|partir de|precio|desde"
    r"|preço|prezzo|\w*prijs|vanaf|\w*pris|fra|från|hinta|cena|od|ár|ára|preț|pret|cijena|kaina"
    r"|fiyati?|harga|giá|цена|ціна|стоимость|от|від|τιμή|מחיר|السعر|قیمت|ราคา|価格|价格|가격)$"
    r"|[價价]$"
)
# In lower case these are English before they are currencies.
_ALSO_WORDS = {
    "all", "bob", "gel", "gold", "kgs", "mad", "mark", "marks", "mop", "pen", "real", "top", "try",
    "won",
}  # fmt: skip


def as_key(text: str) -> str:
    """The form in which words are looked up."""
    return fold(plain(text)).strip(". ")


def first_word(text: str) -> str:
    """The word that `text` starts with, if any."""
    return word[0].rstrip(".") if (word := _WORD.match(text)) else ""


def last_word(text: str) -> str:
    """The word that `text` ends with, if any."""
    return first_word(text[::-1])[::-1]


def currencies_called(name: str) -> list[str]:
    """The codes of the currencies that have this name, sign or code in some language."""
    key = as_key(name)
    return [] if key in _ALSO_WORDS else str(_tables()["currencies"].get(key, "")).split()


def is_currency(word: str) -> bool:
    """Whether it stands for any currency, with or without a code: a toman has none."""
    if (len(word) < 2 and word.isascii()) or as_key(word) in _ALSO_WORDS:
        return False
    if currencies_called(word) or (len(word) == 1 and unicodedata.category(word) == "Sc"):
        return True
    from price_parser import Price

    forms = (word, word.lower(), f"{word}.")
    return any(Price.fromstring(form).currency == form for form in forms)


def is_unit(word: str) -> bool:
    """Whether it is a unit of measure that could be taken for a currency, such as `ft`."""
    return as_key(word) in _tables()["units"]


def is_qualified(after: str) -> bool:
    """Whether the words after an amount leave it as it is, as `/each` and `inc. VAT` do."""
    return bool(_QUALIFIER.match(fold(after)))


def may_be_counted(after: str) -> bool:
    """Whether the digits before this text may count something, as in `$20 100 sold`."""
    word = first_word(after[1:]) if re.match(r" [^\W\d]", after) else ""
    return bool(word) and not is_qualified(after[1:]) and not is_currency(word)


def is_label(before: str) -> bool:
    """Whether the words before an amount announce it."""
    return before.endswith(":") or bool(_LABEL.search(fold(before)))


def is_multiple(word: str, lang: str | None) -> bool:
    """Whether it means thousands, millions or the like in `lang`, or plainly in any language."""
    key, (anywhere, unspaced) = as_key(word), _multiples()
    own = _tables()["multiples"].get(re.split("[-_]", lang or "")[0].lower(), "")
    if key in anywhere or key.startswith(unspaced) or key in own.split():
        return True
    return len(key) > 3 and not key.isascii() and any(each.startswith(key) for each in anywhere)


def decimal_marks(code: str) -> str:
    """The decimal marks of the countries that use the currency."""
    return str(_tables()["decimal_marks"].get(code, ".,"))


@functools.cache
def _multiples() -> tuple[set[str], tuple[str, ...]]:
    """Those too long to be another language's word, and those of scripts without spaces."""
    words = {word for some in _tables()["multiples"].values() for word in some.split()}
    unspaced = (w for w in words if len(w) > 1 and ("\u0e00" <= w < "\u10a0" or w >= "\u3000"))
    return {word for word in words if len(word) > 2 + 2 * word.isascii()}, tuple(unspaced)


@functools.cache
def _tables() -> Any:
    return msgspec.json.decode(Path(__file__).with_suffix(".json").read_bytes())
