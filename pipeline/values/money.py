"""The one amount in a text, and its currency."""

import functools
import html
import re
from collections.abc import Container
from decimal import Decimal

from pipeline.values import money_words as words
from pipeline.values.locales import MaybeLocale
from pipeline.values.notation import ASK_FOR_LOCALE, MachineText, Surroundings, locale_for, plain
from pipeline.values.numbers import (
    PRICE_DIGITS,
    exact,
    read_digits,
    read_number,
    trim_float,
)

_MAX_LENGTH = 1000
_MAX_SIGN = 7
# Signs and words that mean one currency on any page. The CLDR has each only under its own locale.
_SIGNS = {
    sign: code
    for code, signs in {
        "EUR": "€ euro euros", "GBP": "£ gb£ uk£",
        "USD": "us$ u$s $us", "CAD": "ca$ c$ can$ cdn$ $ca",
        "AUD": "a$ au$ $au", "NZD": "nz$", "HKD": "hk$", "SGD": "s$ sg$", "MXN": "mx$ mex$",
        "BRL": "r$", "DOP": "rd$", "ARS": "ar$", "COP": "col$", "TTD": "tt$", "JMD": "j$",
        "TWD": "nt$", "JPY": "円 jp¥", "CNY": "cn¥ rmb", "KRW": "₩ 원", "INR": "₹",
        "VND": "₫ đ vnđ", "THB": "฿ บาท", "PHP": "₱", "NGN": "₦", "UAH": "₴ грн", "KZT": "₸ тг тнг",
        "RUB": "₽ рублей рубля", "TRY": "₺ tl", "PLN": "zł", "CZK": "kč", "HUF": "ft", "BGN": "лв",
        "IDR": "rp", "MYR": "rm", "GEL": "₾", "AZN": "₼", "BDT": "৳", "EGP": "e£", "CHF": "sfr",
        "AED": "د.إ", "SAR": "ر.س", "RSD": "дин", "PEN": "s/", "KES": "ksh", "HRK": "kn",
        "KWD": "kd د.ك", "BYN": "б.р", "ILS": '₪ ש"ח ש״ח',
    }.items()
    for sign in signs.split()
}  # fmt: skip
# Those that several currencies share, and the ones that they can mean.
_SHARED = {
    "$": "", "¥": "JPY CNY", "元": "CNY TWD", "kr": "SEK NOK DKK ISK", "lei": "RON MDL",
    "rs": "INR PKR LKR NPR MUR", "₨": "INR PKR LKR NPR MUR", "руб": "RUB BYN", "р": "RUB BYN",
    "fr": "CHF", "r": "ZAR", "dh": "MAD AED",
}  # fmt: skip
# Nobody writes these with three decimals.
_WITHOUT_CENTS = {"IDR", "VND", "KRW", "JPY", "HUF", "CLP", "COP", "ISK", "PYG", "IRR", "KZT"}
# And these have three.
DINARS = {"KWD", "BHD", "OMR", "JOD", "TND", "LYD", "KD", "BD", "JD", "DT", "د.ك"}
# Ten rials, with no code of its own.
_TOMAN = "تومان"
_LETTER = r"[^\W\d_]"
# Signs in these scripts count only as whole words.
_WORD = r"[A-Za-zÀ-ÖØ-öø-žА-я]{1,6}"


@functools.cache
def sign_pattern() -> str:
    """A regular expression for a currency's sign, or for a short word. `is_sign` tells which."""
    signs = sorted([*_SIGNS, *_SHARED], key=len, reverse=True)
    signs = [sign for sign in signs if not re.fullmatch(_WORD, sign)]
    lettered = "|".join(re.escape(sign) for sign in signs if re.match(_WORD, sign))
    others = "|".join(re.escape(sign) for sign in signs if not re.match(_WORD, sign))
    # With a space, only capitals name a country: `Call us $5` and `Vitamin C $5` do not.
    country_first, country_last = r"(?:US|CA|AU|NZ|HK|SG|MX|NT|CDN|^C) \$", r"\$ ?(?:US|CA|AU)\b"
    from_a_letter = f"{country_first}|(?i:{lettered})|{_WORD}(?!{_LETTER})"
    return f"(?:(?<!{_LETTER})(?:{from_a_letter})|{country_last}|{others})"


@functools.cache
def _sign_finder() -> re.Pattern[str]:
    return re.compile(sign_pattern())


# Most prices: digits that have one reading, with at most one sign.
_COMMON = re.compile(
    r"(?P<before>[^\d .,]{0,3}) ?"
    r"(?P<whole>\d{1,9}|[1-9]\d{0,2}(?:,\d{3}(?=\.\d)|\.\d{3}(?=,\d)))(?:[.,](?P<cents>\d\d))?"
    r" ?(?P<after>[^\d .,]{0,3})"
)
# Feet and knots, or forints and kunas.
_ALSO_UNITS = {"ft", "kn"}
_KNOWN_OR_NONE = {"", *_SIGNS, *_SHARED} - _ALSO_UNITS
_CENTS = re.compile(r"[.,]\d\d$")
# How much of the goods a price is for, as in `/ 100 g`.
_PER_QUANTITY = re.compile(r"(?<=\D)(/|\b(?:per|pro|za|за)) ?\d[\d.,]{0,5} ?(?=[^\W\d]+\.?\)?$)")
# A mark starts an amount only where it does not end an abbreviation, as in `Rs.500`.
_AMOUNT = re.compile(r"(?:(?<![^\W\d])[.,])?\d+(?:[.,'٫]\d+| \d{3}(?!\d))*(?P<no_cents>[.,:]-+)?")
# `19€99`, but not two prices run together, as in `$20$15`.
_SIGN_AS_MARK = re.compile(r"([^€$£,]*\d) ?([€$£]) ?(\d\d)((?: [^\d€$£]*)?)")
# As in `N$` and `£E`, which are not the dollar and the pound.
_MARKED_SIGN = re.compile(r"\b[A-Z]{1,2}[$£]|[$£][A-Z]{1,2}(?![A-Za-z])")
_SPACED_CENTS = re.compile(r"(?<=\d)(?: ([.,]) ?|([.,]) )(?=\d\d(?![\d.,]))")
# `199:90 kr`, `19,€99` and `1 299, -`, each with its usual form.
_ODD_MARKS = [
    (re.compile(r"(?<=\d):(?=\d\d ?(?:kr|SEK)\b)"), ","),
    (re.compile(r"(?<=\d)[.,](?=€\d\d$)"), ""),
    (re.compile(r"(?<=\d) ?([.,]) ?-(?! ?\d)"), r"\1-"),
    (re.compile(r"(?<=\d) ?(руб|р|грн|zł)\.? (\d\d) ?(?:коп|к|gr)\b\.?"), r",\2 \1"),
    (re.compile(r"(/ ?(?:m|м|ft))[23]\b"), r"\1"),
    (re.compile(r"(?<=\d)'(?=\d{3}([.,])\d{3}\b)"), r"\1"),  # Colombia's `1'299.900`.
    (re.compile(r"\bF CFA\b"), "FCFA"),
    # A currency's sign that a wrong encoding has spoilt.
    (re.compile("(?<=[.,]\\d\\d) ?(?:\ufffd+|â‚¬)$"), ""),
]
THOUSANDS = re.compile(r"(?!0)\d{1,3}[.,]\d{3}")
_PERCENTAGE = re.compile(r"(?:(?<!\d)[-+] ?)?(?<![\d.,])\d[\d.,]* ?%")
# What makes the number before it thousands, millions or cents. `c/u` and `w/` are other words.
SCALED = re.compile(
    r" ?(?:[万萬億亿千百만억천¢¼½¾]|(?:[kmbl]|t(?!-)|[cpw](?!/)|mm|bn|mn|mio|mrd|mln|mld"
    r"|mil+[aeij]?|mil+(?:[hijy]+[aáãoóõu]|[oó]n)\w*"
    r"|(?:b|tr)il+[ij]\w+|thousand|grand|tsd|tis|tys|bin|lakhs?|lacs?|cr|crores?|тыс|тис|млн|млрд|juta|jt"
    rf"|rb|ribu|triệu|tr|tỷ|cents?|ct|rp(?=\.)|hundred)(?!{_LETTER}))",
    re.I,
)


def to_price(value: object, around: Surroundings, locale: str | None = None) -> Decimal:
    """The one amount in a text, which may also hold a currency and words."""
    if not isinstance(value, str):
        return exact(read_number(trim_float(value), locale, around), PRICE_DIGITS, "decimal")
    if common := _COMMON.fullmatch(value):
        before, whole, cents, after = common.groups()
        if not (before and after) and (before or after).lower() in _KNOWN_OR_NONE:
            whole = whole.replace(",", "").replace(".", "")
            return Decimal(f"{whole}.{cents}" if cents else whole)
    if len(value) > _MAX_LENGTH:
        raise ValueError("too long for a price; select less, or pick it out with `regex`")
    text = _SPACED_CENTS.sub(r"\1\2", _PERCENTAGE.sub("", plain(html.unescape(value))))
    for odd, usual in _ODD_MARKS:
        text = odd.sub(usual, text)
    amounts = list(_AMOUNT.finditer(text))
    if len(amounts) == 2 and (parts := _SIGN_AS_MARK.fullmatch(text)):
        text = parts.expand(r"\1,\3 \2\4")
        amounts = list(_AMOUNT.finditer(text))
    if len(amounts) == 2 and (shorter := _without_repetition(text)) != text:
        text, amounts = shorter, list(_AMOUNT.finditer(shorter))
    if len(amounts) != 1:
        raise ValueError("has several numbers; pick one with `regex`" if amounts else "no amount")
    amount = amounts[0]
    before, after = text[: amount.start()], text[amount.end() :]
    digits = amount[0].replace(":", ",").rstrip("-") + "00" * bool(amount["no_cents"])
    sign = _currency_beside(before, digits, after, locale, around)
    if sign and sign in before and digits[-4:-3] == " " and words.may_be_counted(after):
        raise ValueError("may be two numbers; pick one with `regex`")
    if sign in (_TOMAN, "ریال") and not locale and re.fullmatch(r"\d{1,3}(?:٫\d{3})+", digits):
        digits = digits.replace("٫", "")  # Iran's shops set thousands apart with the decimal mark.
    try:
        number = read_digits(digits, type(value), locale, around)
    except ValueError:
        if type(value) is not str or not _groups_thousands(digits, sign, before):
            raise
        number = re.sub("[.,]", "", digits)
    # Shops' `lang` is often their template's, so `Rp 150.000` stands on pages that say `en`.
    is_by_page = not locale and type(value) is not MachineText and THOUSANDS.fullmatch(digits)
    if is_by_page and "." in number and _SIGNS.get(_key(sign), sign) in _WITHOUT_CENTS:
        raise ValueError(f"ambiguous: {sign} has no thousandths; {ASK_FOR_LOCALE}")
    minus = "-" if _is_negative(before, digits, after, sign) else ""
    return exact(minus + number, PRICE_DIGITS, "decimal")


def _without_repetition(text: str) -> str:
    """The text less a second number that is no second price: `$5 $5`, or `$5 / 100 g`."""
    half = text[: len(text) // 2].strip()
    if text in (half * 2, f"{half} {half}") and _signs(half):
        return half
    quantity = _PER_QUANTITY.search(text)
    if not quantity or _signs(rest := text[quantity.end() :]):
        return text
    unit = words.first_word(rest)
    is_price = words.is_currency(unit) and not words.is_unit(unit)
    return text if is_price else f"{text[: quantity.start()]}/{rest}"


def _currency_beside(
    before: str, digits: str, after: str, stated: str | None, around: Surroundings
) -> str:
    """The currency that touches an amount, if any. Words that may change the amount are refused."""
    ahead, behind = before.strip(" -+."), after.strip(" *.")
    leading = next((sign[0] for sign in _signs(ahead) if sign.end() == len(ahead)), "")
    trailing = next((sign[0] for sign in _signs(behind) if sign.start() == 0), "")
    word = "" if trailing else words.first_word(behind)
    if SCALED.match(after) or (word and words.is_multiple(word, stated or around.lang)):
        raise ValueError("is in thousands, millions or cents; convert it with a `function`")
    if trailing.lower() in _ALSO_UNITS:
        word, trailing = trailing, ""
    if leading or trailing or not (ahead or behind):
        return leading or trailing
    if word and words.is_unit(word) and not _is_money(word, digits, stated, around):
        raise ValueError(f'"{word}" is a unit, not a currency; pick the amount with `regex`')
    if words.is_currency(word):
        return word
    last = words.last_word(ahead)
    leading = last if not words.is_unit(last) and words.is_currency(last) else ""
    is_announced = not ahead or leading or words.is_label(ahead) or _CENTS.search(digits)
    is_price = is_announced and (not behind or words.is_qualified(behind))
    if not is_price and {ahead.lower(), behind.lower()}.isdisjoint(_own(stated, around)):
        raise ValueError("has words but no currency; pick the amount with `regex`")
    return leading


def _is_money(unit: str, digits: str, stated: str | None, around: Surroundings) -> bool:
    """Whether a word that is also a unit stands for a currency here."""
    if unit in ("KM", "kn") and "," in digits:
        return True
    if unit == "Ft":  # Next to nothing costs under 100 forints.
        is_small = re.match(r"\d\d?(\.\d\d?)?(?![\d.,]| \d)", digits)
        return not (is_small and (stated or around.lang or "").startswith("en"))
    return words.as_key(unit) in _own(stated, around)


def _groups_thousands(digits: str, sign: str, before: str) -> bool:
    """Whether the currency shows that the mark in `1,299` is not a decimal mark."""
    if not sign or sign.upper() in DINARS or not THOUSANDS.fullmatch(digits):
        return False
    if sign == _TOMAN:
        return True
    # Only what costs under ten, such as fuel, is priced in thousandths. Shares are too, as in
    # `$25.125`, but that point is seldom written with euros.
    is_euro = _SIGNS.get(_key(sign), sign) == "EUR"
    if len(digits) > 5 and is_sign(sign) and ("," in digits or is_euro):
        return True
    if _key(sign) in ("$", "rs", "₨"):
        # Those who write a decimal comma and three decimals put the sign last.
        return "," in digits and sign in before
    codes = [code] if (code := _SIGNS.get(_key(sign))) else words.currencies_called(sign)
    codes = _SHARED.get(_key(sign), "").split() or codes
    return bool(codes) and all(
        code in _WITHOUT_CENTS or digits[-4] not in words.decimal_marks(code) for code in codes
    )


def _own(stated: str | None, around: Surroundings) -> dict[str, str]:
    return _own_signs(locale_for(stated, around))


def _is_negative(before: str, digits: str, after: str, sign: str) -> bool:
    lead = before.rstrip(" -+.").removesuffix(sign) if sign else before
    if (
        after.rstrip() == "-"
        or (before.startswith("(") and after.endswith(")"))
        or lead.endswith(":-")  # `Price:-500` is common in India,
        or (before.endswith("-") and digits[0] in ",.")  # and `-,99` or `-.99` for 0.99 in Europe.
    ):
        raise ValueError("may or may not be negative; pick the amount with `regex`")
    # In `Shirt - $5` the dash only separates.
    label = lead.strip(" -")
    starts_with_dash = before.lstrip().startswith("-") and (not label or is_sign(label))
    return starts_with_dash or before.endswith("-") or bool(re.search(r"(?<![\w-])-$", lead))


def _signs(text: str) -> list[re.Match[str]]:
    found = _sign_finder().finditer(text) if text else ()
    return [sign for sign in found if is_sign(sign[0])]


def is_sign(match: str) -> bool:
    """Whether a match of `sign_pattern` is a currency, and not just a word."""
    key = _key(match)
    return key in _SIGNS or key in _SHARED or (len(match) == 3 and _is_code(match))


def _key(sign: str) -> str:
    return sign.lower().replace(" ", "")


def _is_code(word: str) -> bool:
    return word.isupper() and word in _codes()


@functools.cache
def _codes() -> Container[str]:
    from babel.core import get_global

    return set(get_global("all_currencies"))


def to_currency(value: object, around: Surroundings, locale: str | None = None) -> str:
    """The ISO 4217 code of the one currency that a text names."""
    text = plain(value)
    if len(text) > _MAX_LENGTH:
        raise ValueError("too long for a currency; select less, or pick it out with `regex`")
    alone = text.strip("0123456789., ")
    if alone.lower() in _ALSO_UNITS and not _is_money(alone, text, locale, around):
        raise ValueError(f'"{alone}" is a unit, not a currency')
    if code := _SIGNS.get(alone.lower()):
        return code
    if len(text) == 3 and _is_code(text.upper()):
        return text.upper()
    if (marked := _MARKED_SIGN.search(text)) and not is_sign(marked[0]):
        if code := _own(locale, around).get(marked[0].lower()):
            return code
        raise ValueError(f'ambiguous: "{marked[0]}" is a local sign; {ASK_FOR_LOCALE}')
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
    if 0 < len(sign) <= _MAX_SIGN and (code := _own(locale, around).get(sign)):
        # A language alone settles `kr` or `¥` where that is its own money, but never `$`.
        own = locale_for(locale, around)
        is_settled = locale or sign not in _SHARED or (own and own.territory)
        if is_settled or (sign != "$" and code in _at_home(own)):
            return code
    named = [] if sign in _SHARED or words.is_unit(sign) else _named_in(sign)
    if len(named) > 1:
        named = [code for code in named if code in _at_home(locale_for(locale, around))] or named
    if len(named) == 1:
        return named[0]
    if named or sign in _SHARED:
        raise ValueError(f'ambiguous: several currencies are written "{sign}"; {ASK_FOR_LOCALE}')
    raise ValueError("names no currency")


def _named_in(text: str) -> list[str]:
    """The currencies that the text may mean, which is a name and perhaps `inc. VAT` or the like."""
    word = words.first_word(text)
    rest = text[len(word) :].strip(" .*")
    return words.currencies_called(word if not rest or words.is_qualified(rest) else text)


@functools.cache
def _at_home(locale: MaybeLocale) -> list[str]:
    """The currencies of the locale's country."""
    if locale is None:
        return []
    from babel.core import get_global, parse_locale
    from babel.numbers import get_territory_currencies

    likely = get_global("likely_subtags").get(locale.language, locale.language)
    return get_territory_currencies(locale.territory or parse_locale(likely)[1] or "ZZ")


@functools.cache
def _own_signs(locale: MaybeLocale) -> dict[str, str]:
    """What signs mean to a locale's readers: `$` is CAD in en_CA."""
    if locale is None:
        return {}
    symbols = locale.currency_symbols.items()
    signs = {plain(sign).strip(".").lower(): code for code, sign in symbols if sign != code}
    for code in _at_home(locale):
        signs |= {sign: code for sign, codes in _SHARED.items() if code in codes}
        signs[plain(locale.currency_symbols.get(code, code)).strip(".").lower()] = code
    return signs
