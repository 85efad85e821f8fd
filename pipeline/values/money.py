"""The one amount in a text, and its currency."""

import functools
import re
from decimal import Decimal
from typing import TYPE_CHECKING

from pipeline.values.notation import ASK_FOR_LOCALE, Surroundings, locale_for, plain
from pipeline.values.numbers import PRICE_DIGITS, exact, read_digits, read_number, unblurred

if TYPE_CHECKING:
    from babel import Locale

_MAX_LENGTH = 1000
_MAX_SIGN = 7
# Signs and words that mean one currency on any page. The CLDR has each only under its own locale.
_SIGNS = {
    sign: code
    for code, signs in {
        "EUR": "€ euro euros", "GBP": "£", "USD": "us$ u$s", "CAD": "ca$ c$ can$ cdn$",
        "AUD": "a$ au$", "NZD": "nz$", "HKD": "hk$", "SGD": "s$ sg$", "MXN": "mx$", "BRL": "r$",
        "TWD": "nt$", "JPY": "円 jp¥", "CNY": "cn¥ rmb", "KRW": "₩ 원", "INR": "₹", "ILS": "₪",
        "VND": "₫ đ vnđ", "THB": "฿ บาท", "PHP": "₱", "NGN": "₦", "UAH": "₴ грн", "KZT": "₸ тг",
        "RUB": "₽ рублей рубля", "TRY": "₺ tl", "PLN": "zł", "CZK": "kč", "HUF": "ft", "BGN": "лв",
        "IDR": "rp", "MYR": "rm", "GEL": "₾", "AZN": "₼", "BDT": "৳", "EGP": "e£", "CHF": "sfr",
        "AED": "د.إ", "SAR": "ر.س", "RSD": "дин", "PEN": "s/", "KES": "ksh", "HRK": "kn",
    }.items()
    for sign in signs.split()
}  # fmt: skip
# Those that several currencies share, and the ones that they can mean.
_SHARED = {
    "$": "", "¥": "JPY CNY", "元": "CNY TWD", "kr": "SEK NOK DKK ISK", "lei": "RON MDL",
    "rs": "INR PKR LKR NPR MUR", "₨": "INR PKR LKR NPR MUR", "руб": "RUB BYN", "р": "RUB BYN",
    "fr": "CHF", "r": "ZAR",
}  # fmt: skip
_LETTER = r"[^\W\d_]"


def _spelt(sign: str) -> str:
    is_word = [character.isalpha() and character < "\u0e00" for character in (sign[0], sign[-1])]
    body = re.sub(r"(?<=\w\w)\\\$", r" ?\\$", re.escape(sign))
    return f"(?<!{_LETTER})" * is_word[0] + body + f"(?!{_LETTER})" * is_word[1]


@functools.cache
def sign_pattern() -> str:
    """A regular expression for a currency's sign, or for three capitals that may be its code."""
    signs = "|".join(map(_spelt, sorted([*_SIGNS, *_SHARED], key=len, reverse=True)))
    return rf"(?:(?i:{signs})|(?<!{_LETTER})[A-Z]{{3}}(?!{_LETTER}))"


@functools.cache
def _sign_finder() -> re.Pattern[str]:
    return re.compile(sign_pattern())


_COMMON = re.compile(r"[$€£]? ?(\d{1,9})(?:[.,](\d\d))? ?€?")
# A mark starts an amount only where it does not end an abbreviation, as in `Rs.500`.
_AMOUNT = re.compile(r"(?:(?<![^\W\d])[.,])?\d+(?:[.,'٫]\d+| \d{3}(?!\d))*(?P<no_cents>[.,]-+)?")
_SIGN_AS_MARK = re.compile(r"(?<=\d) ?([€$£]) ?(\d\d)$")
_SPACED_CENTS = re.compile(r"(?<=\d)(?: ([.,]) ?|([.,]) )(?=\d\d(?![\d.,]))")
_PERCENTAGE = re.compile(r"(?<![\d.,])\d[\d.,]* ?%")
_SCALED = re.compile(
    r" ?(?:[万萬億亿千百만억천¢]|(?:k|m|b|bn|mn|mio|mrd|mln|mld|mil|[mb]illi\w+|mill[oó]\w+|milh\w+"
    rf"|thousand|lakhs?|lacs?|cr|crores?|тыс|млн|млрд|tys|juta|jt|rb|ribu|triệu|tr|cents?|ct|c|p)"
    rf"(?!{_LETTER}))",
    re.I,
)


def to_price(value: object, around: Surroundings, locale: str | None = None) -> Decimal:
    """The one amount in a text, which may also hold a currency and words."""
    if not isinstance(value, str):
        return exact(read_number(unblurred(value), locale, around), PRICE_DIGITS, "decimal")
    if common := _COMMON.fullmatch(value):
        return Decimal(f"{common[1]}.{common[2]}" if common[2] else common[1])
    if len(value) > _MAX_LENGTH:
        raise ValueError("too long for a price; select less, or pick it out with `regex`")
    text = _SPACED_CENTS.sub(r"\1\2", _PERCENTAGE.sub("", plain(value)))
    amounts = list(_AMOUNT.finditer(text))
    if len(amounts) == 2 and (cents := _SIGN_AS_MARK.search(text)) and "," not in text:
        text = f"{text[: cents.start()]},{cents[2]} {cents[1]}"
        amounts = list(_AMOUNT.finditer(text))
    if len(amounts) != 1:
        raise ValueError("has several numbers; pick one with `regex`" if amounts else "no amount")
    amount = amounts[0]
    before, after = text[: amount.start()], text[amount.end() :]
    digits = amount[0].rstrip("-") + "00" * bool(amount["no_cents"])
    number = read_digits(digits, type(value), locale, around)
    return exact(_sign(before, after, locale, around) + number, PRICE_DIGITS, "decimal")


def _sign(before: str, after: str, stated: str | None, around: Surroundings) -> str:
    """The amount's minus, if any. Raises unless the text around it leaves it a plain price."""
    if _SCALED.match(after):
        raise ValueError("is in thousands, millions or cents; convert it with a `function`")
    ahead, behind = before.strip(" -+."), after.strip(" *.")
    signs = [
        *(s for s in _signs(ahead) if s.end() == len(ahead)),
        *(s for s in _signs(behind) if s.start() == 0),
    ]
    lead = before[: before.index(ahead) + signs[0].start()] if signs and ahead else before
    if not signs and (behind or (ahead and not ahead.endswith(":"))):
        could_be_sign = 0 < len(ahead) <= _MAX_SIGN or 0 < len(behind) <= _MAX_SIGN
        own = _own_signs(locale_for(stated, around)) if could_be_sign else {}
        if ahead.lower() not in own and behind.lower() not in own:
            raise ValueError("has words but no currency; pick the amount with `regex`")
    if after.rstrip() == "-" or (before.startswith("(") and after.endswith(")")):
        raise ValueError("may or may not be negative; pick the amount with `regex`")
    # In `Shirt - $5` the dash only separates.
    is_negative = before.lstrip().startswith("-") and not lead.strip(" -")
    return "-" if is_negative or re.search(r"(?<![\w-])-$", lead) or before.endswith("-") else ""


def _signs(text: str) -> list[re.Match[str]]:
    found = _sign_finder().finditer(text) if text else ()
    return [sign for sign in found if is_sign(sign[0])]


def is_sign(match: str) -> bool:
    """Whether a match of `sign_pattern` is a currency, and not just three capitals."""
    return _key(match) in _SIGNS or _key(match) in _SHARED or _is_code(match)


def _key(sign: str) -> str:
    return sign.lower().replace(" ", "")


def _is_code(word: str) -> bool:
    from babel.core import get_global

    return word in get_global("all_currencies")


def to_currency(value: object, around: Surroundings, locale: str | None = None) -> str:
    """The ISO 4217 code of the one currency that a text names."""
    text = plain(value)
    if len(text) > _MAX_LENGTH:
        raise ValueError("too long for a currency; select less, or pick it out with `regex`")
    if len(text) == 3 and _is_code(text.upper()):
        return text.upper()
    signs = _signs(text)
    # Capitals such as ALL, TOP and TRY are codes only beside an amount or a sign.
    beside = [
        sign[0]
        for sign in signs
        if not sign[0].isalpha()
        or len(sign[0]) >= len(text.rstrip("."))
        or re.search(r"[\d$¥](?:[.,]-+)? ?$", text[: sign.start()])
        or re.match(r"\.?[ -]*[\d$¥]", text[sign.end() :])
    ]
    codes = {_SIGNS.get(_key(sign), sign) for sign in beside if _key(sign) not in _SHARED}
    shared = {_key(sign) for sign in beside} & _SHARED.keys()
    # `$20 CAD` names one currency, `$20 (€18)` two.
    if len(codes) > 1 or len(shared) > 1 or (codes and shared and len(_AMOUNT.findall(text)) > 1):
        raise ValueError("names several currencies; pick one with `regex`")
    if codes:
        return codes.pop()
    sign = shared.pop() if shared else _AMOUNT.sub("", text).strip(" -+.").lower()
    if 0 < len(sign) <= _MAX_SIGN and (code := _own_signs(locale_for(locale, around)).get(sign)):
        return code
    if sign in _SHARED:
        raise ValueError(f'ambiguous: several currencies are written "{sign}"; {ASK_FOR_LOCALE}')
    raise ValueError("names no currency")


@functools.cache
def _own_signs(locale: "Locale | None") -> dict[str, str]:
    """What signs mean to a locale's readers: `$` is CAD in en_CA."""
    if locale is None:
        return {}
    from babel.core import get_global, parse_locale
    from babel.numbers import get_territory_currencies

    signs = {plain(sign).strip(".").lower(): code for code, sign in locale.currency_symbols.items()}
    likely = get_global("likely_subtags").get(locale.language, locale.language)
    for code in get_territory_currencies(locale.territory or parse_locale(likely)[1] or "ZZ"):
        signs |= {sign: code for sign, codes in _SHARED.items() if code in codes}
        signs[plain(locale.currency_symbols.get(code, code)).strip(".").lower()] = code
    return signs
