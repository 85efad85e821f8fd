"""Numbers as any locale writes them. Only a form such as `3.350` needs to know which."""

import math
import re
from decimal import Decimal

from pipeline.values.locales import number_marks
from pipeline.values.notation import (
    ASK_FOR_LOCALE,
    EXACT,
    MachineText,
    Surroundings,
    UnsureText,
    locale_for,
    plain,
)

# Digits in all, and digits after the point.
DECIMAL_DIGITS = (38, 12)
PRICE_DIGITS = (18, 4)
_MAX_LENGTH = 400
_SIGNED = re.compile(r"([-+]?) ?(.*?)([eE][-+]?\d{1,4})?")
_ONE_MARK = re.compile(r"(\d*)([.,٫])(\d*)")
_GROUPED = re.compile(
    r"(?P<whole>(?!0)\d{1,3}(?P<group>[ .,'])(?:\d{3}(?P=group))*\d{3}|(?!0)\d\d?(?:,\d\d)+,\d{3})"
    r"(?:(?P<mark>[.,٫])(?P<fraction>\d*))?"
)
_NOT_A_NUMBER = "not a number; `regex` can pick one out of a text"


def read_digits(digits: str, kind: type, locale: str | None, around: Surroundings) -> str:
    """Digits and marks in Python's notation. `kind` is the class of the text that they are from."""
    if digits.isdecimal():
        return digits
    if (parts := _ONE_MARK.fullmatch(digits)) and len(digits) > 1:
        whole, mark, fraction = parts.groups()
        could_group = len(fraction) == 3 and 0 < len(whole) <= 3 and int(whole[0]) and mark != "٫"
        if could_group and not _is_decimal_mark(mark, kind, locale, around):
            return whole + fraction
        return f"{whole}.{fraction}"
    parts = _GROUPED.fullmatch(digits)
    if not parts or parts["mark"] == (group := parts["group"] or ","):
        raise ValueError(_NOT_A_NUMBER)
    whole = parts["whole"].replace(group, "")
    return f"{whole}.{parts['fraction']}" if parts["fraction"] else whole


def _is_decimal_mark(mark: str, kind: type, stated: str | None, around: Surroundings) -> bool:
    if kind is MachineText and mark == ".":
        return True
    locale = locale_for(stated, around)
    decimal, group = number_marks(locale) if locale else ("", "")
    # A program may have written the point, whatever language the page is in.
    if mark == decimal or (mark == group and (stated or mark == "," or kind is not UnsureText)):
        return mark == decimal
    raise ValueError(f'ambiguous: "{mark}" may mark decimals or thousands; {ASK_FOR_LOCALE}')


def read_number(value: object, locale: str | None, around: Surroundings) -> str:
    """A value that is one number and nothing else, in Python's notation."""
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        if not Decimal(str(value)).is_finite():
            raise ValueError(_NOT_A_NUMBER)
        return str(value)
    text = plain(value)
    if text.isdecimal():
        return text
    if len(text) > _MAX_LENGTH or not (parts := _SIGNED.fullmatch(text)):
        raise ValueError(_NOT_A_NUMBER)
    sign, digits, exponent = parts.groups("")
    kind = MachineText if exponent else type(value)
    return sign + read_digits(digits, kind, locale, around) + exponent


def to_int(value: object, around: Surroundings, locale: str | None = None) -> int:
    """A whole number of 64 bits."""
    if type(value) is str and value.isdecimal() and len(value) < 19:
        return int(value)
    number = Decimal(read_number(value, locale, around))
    if not -(2**63) <= number < 2**63:
        raise ValueError("too large for a 64-bit integer; use type str")
    if number != (whole := int(number)):
        raise ValueError("not a whole number")
    return whole


def to_float(value: object, around: Surroundings, locale: str | None = None) -> float:
    """A finite floating-point number."""
    if not math.isfinite(number := float(read_number(value, locale, around))):
        raise ValueError("too large for a float; use type str")
    return number


def to_decimal(value: object, around: Surroundings, locale: str | None = None) -> Decimal:
    """An exact number."""
    return exact(read_number(trim_float(value), locale, around), DECIMAL_DIGITS, "float or str")


def trim_float(value: object) -> object:
    """A float without the noise of binary arithmetic, so that 0.1 + 0.2 is 0.3."""
    return Decimal(f"{value:.15g}") if isinstance(value, float) and value % 1 else value


def exact(text: str, digits: tuple[int, int], roomier_type: str) -> Decimal:
    """The number, if a decimal column of these `digits` holds it without rounding."""
    precision, scale = digits
    is_short = len(text) <= precision - scale and len(text.partition(".")[2]) <= scale
    if is_short and "E" not in text.upper():
        return Decimal(text)
    try:
        context = EXACT.copy()
        context.prec = precision
        return context.quantize(Decimal(text), Decimal(f"1e-{scale}"))
    except ArithmeticError:
        raise ValueError(
            f"has over {precision - scale} digits before the point or {scale} after it; "
            f"use type {roomier_type}"
        ) from None
