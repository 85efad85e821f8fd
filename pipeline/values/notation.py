"""What decides how a text is read: who it was written for, the spec, and the page."""

import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal, Inexact, InvalidOperation
from typing import Protocol

from pipeline.values.locales import MaybeLocale, find_locale, locale_in

ASK_FOR_LOCALE = "set `locale`, such as en_US or de_DE"
# The process's own decimal context is the user's, and may round, trap or print otherwise.
EXACT = Context(MAX_PREC, None, MIN_EMIN, MAX_EMAX, 1, 0, [], [Inexact, InvalidOperation])
_LOOKALIKES = {
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\u061c\u202a\u202b\u202c\u2060\ufeff\xad")),
    **dict.fromkeys(range(0x2066, 0x206A)),
    **dict.fromkeys(map(ord, "\u2212\u2010\u2011\u2012\u2013\u2014"), "-"),
    **dict.fromkeys(map(ord, "’ʼ´\u066c"), "'"),
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
    0xFFE5: "¥",
}
_COUNTRY_DOMAIN = re.compile(r"\w+://[^/?#]*\.([a-z]{2})(?::\d+)?(?:[/?#]|$)")
_SURROGATE = re.compile("[\ud800-\udfff]")


class MachineText(str):
    """Text from a format whose decimal mark is always the point, such as JSON-LD."""

    __slots__ = ()


class UnsureText(str):
    """Text that may be for people or for programs, such as a `data-` attribute."""

    __slots__ = ()


class HiddenText(str):
    """An element's text, where the value is in a part that a reader does not see."""

    __slots__ = ()


class Surroundings(Protocol):
    """What a value's page says about it. The properties are asked only when a value needs them."""

    url: str | None
    """The page's address, where known."""
    path: str
    """The page's path inside the source."""
    url_origin: str | None
    """What `url` was taken from, as `Page` has it."""

    @property
    def encoding(self) -> str:
        """The encoding that the page is read in."""

    @property
    def lang(self) -> str | None:
        """The `lang` of `<html>`."""

    @property
    def base(self) -> str | None:
        """The `href` of `<base>`."""

    @property
    def canonical(self) -> str | None:
        """The address that the page gives for itself."""

    def url_at(self, path: str) -> str | None:
        """The address of another page of the source, where known."""


def locale_for(stated: str | None, around: Surroundings) -> MaybeLocale:
    """The spec's locale, else the page's. Its domain gives the country where `lang` has none."""
    if stated or not (lang := around.lang) or len(lang) > 3:
        return find_locale(stated or around.lang)
    country = _COUNTRY_DOMAIN.match(around.url or "")
    return (country and locale_in(lang, country[1])) or find_locale(lang)


def to_str(value: object) -> str:
    """Text. Numbers and truth values are spelt as XPath spells them."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        is_short = value.is_finite() and abs(value.adjusted()) < 50
        return f"{value:f}" if is_short else EXACT.to_sci_string(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def storable(text: str) -> str:
    """A plain `str` that Arrow takes: half of a surrogate pair becomes U+FFFD, as in a browser."""
    return str(text) if text.isascii() else _SURROGATE.sub("\ufffd", str(text))


def plain(value: object) -> str:
    """The value's text with ordinary spaces, dashes and apostrophes, and no invisible marks."""
    text = to_str(value)
    return " ".join((text if text.isascii() else text.translate(_LOOKALIKES)).split())
