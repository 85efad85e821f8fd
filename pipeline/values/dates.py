"""Dates and times, in figures or with named months. Nothing that is missing is filled in."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice

from pipeline.values import zones
from pipeline.values.clock import time_of_day
from pipeline.values.locales import (
    MaybeLocale,
    calendar_names,
    date_marks,
    date_order,
    date_words,
    fold,
    has_both_orders,
    month_called,
)
from pipeline.values.notation import ASK_FOR_LOCALE, Surroundings, locale_for, plain

EPOCH_FORMATS = {"unix": 1, "unix_ms": 1000}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_LENGTH = 300
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?|(?:19|20)\d{6}(?:T.*)?", re.A)
# ISO 8601 would read the end of `10:00-11:00` as a zone.
_SPAN = re.compile(r" (\d\d:\d\d)-(\d\d:\d\d)$")
_FIGURES = re.compile(
    r"(?<!\d)(\d{4}|\d\d?) ?(?:([./-]) ?(\d\d?) ?\2|[年년] ?(\d\d?) ?[月월]) ?(\d{4}|\d\d?)(?!\d)"
)
_CLOCK = re.compile(r"(?<![\d+])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?!\d)")
# These could be part of a date, so they are looked for once the date is taken out.
_OTHER_CLOCK = re.compile(
    r"(?<![\d+$€£])(\d\d?)(?:(?:\.(?=\d\d)| ?(?:[h時时点點시]|นาฬิกา) ?)(\d\d?)"
    r"(?:(?:\.| ?(?:min|分|분|นาที) ?)(\d\d?))?(?!\d)"
    r"|(?= ?(?:[ap]\.? ?m|h|uhr)\b|[時时点點시]))()"
)
_LONG_WORD = re.compile(r"[^\s\d!-@\[-`{-~]{3,}")
_TWO_NUMBERS = re.compile(r"\d\D+\d")
_IN_WORDS = [
    (re.compile(r"\b12 (?:[Nn]oon|[Mm]idday)\b"), "12:00"),
    (re.compile(r"(?<=\d[時时点點])半"), "30"),
    (re.compile(r"(?<=:\d\d)([apAP])\b(?!\.)"), r"\1m"),
]
_ERA = re.compile("令和|平成|昭和|民國|民国")
_OTHER_CALENDAR = "not in the Gregorian calendar; convert it with a `function`"
_Reading = tuple[datetime, Callable[[], str | None] | None]
_NOT_A_DATE = "not one date with day, month and year; set `locale` or `format`, or use `regex`"


def to_date(
    value: object,
    around: Surroundings,
    locale: str | None = None,
    format: str | None = None,
    timezone: str | None = None,
) -> date:
    """The day as the page gives it, whatever its time zone."""
    moment = _read(value, around, locale, format, with_time=False)[0]
    if format in EPOCH_FORMATS and timezone:
        moment = moment.astimezone(zones.find_zone(timezone))
    return moment.date()


def to_datetime(
    value: object,
    around: Surroundings,
    locale: str | None = None,
    format: str | None = None,
    timezone: str | None = None,
) -> datetime:
    """An instant, in UTC."""
    moment, written_zone = _read(value, around, locale, format)
    if moment.tzinfo is None:
        moment = zones.in_zone(moment, written_zone and written_zone(), timezone)
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("outside the years 1 to 9999") from None


def to_wall_time(
    value: object, around: Surroundings, locale: str | None = None, format: str | None = None
) -> datetime:
    """The time on the page's clock, for a `format` that has no zone."""
    return _read(value, around, locale, format)[0].replace(tzinfo=None)


def _read(
    value: object,
    around: Surroundings,
    stated: str | None,
    format: str | None,
    with_time: bool = True,
) -> _Reading:
    """The moment, and a function that looks for its zone's name in the text."""
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time()), None
    text = plain(value)
    if len(text) > _MAX_LENGTH:
        raise ValueError("too long for a date; select less, or pick it out with `regex`")
    if format:
        with suppress(ValueError, OverflowError):
            return _by_format(text, format, stated, around), None
    if _ISO.fullmatch(text) and not (format and text.isdigit()):
        if (span := _SPAN.search(text)) and span[1] < span[2]:
            raise ValueError("ambiguous: may be a span of time; pick one with `regex`")
        with suppress(ValueError):
            return datetime.fromisoformat(text), None
    if format:
        raise ValueError(f"does not fit the format {format}")
    if not _TWO_NUMBERS.search(text):
        raise ValueError(_NOT_A_DATE)
    return _by_locale(text, locale_for(stated, around), bool(stated), with_time)


def _by_format(text: str, format: str, stated: str | None, around: Surroundings) -> datetime:
    if format in EPOCH_FORMATS:
        return _EPOCH + timedelta(seconds=float(text) / EPOCH_FORMATS[format])
    # strptime knows names only in the process's own locale, so they become numbers first.
    for directives, kind, number in (("%[aA]", "days", "%w"), ("%[bB]", "months", "%m")):
        if re.search(directives, format):
            for name, meaning in islice(_names_in(fold(text), kind, locale_for(stated, around)), 1):
                figure = f"{meaning:02}" if kind == "months" else str((meaning + 1) % 7)
                rest = text[name.end() :].removeprefix(".")
                text = f"{text[: name.start()]}<{figure}>{rest}"
                format = re.sub(rf"{directives}\.?", f"<{number}>", format)
    moment = datetime.strptime(text, plain(format))
    says_utc = moment.tzinfo is None and re.search(r"(?<![A-Y])(Z|UTC|GMT)\b(?! ?[-+])", format)
    return moment.replace(tzinfo=UTC) if says_utc else moment


def _names_in(text: str, kind: str, locale: MaybeLocale) -> Iterator[tuple[re.Match[str], int]]:
    """The `months` or `days` that a text names, the surest first."""
    names = calendar_names(locale, kind)
    for name in names.regex.finditer(text):
        yield name, int(names.meanings[name[0]])
    for word in _LONG_WORD.finditer(text) if kind == "months" else ():
        if month := month_called(word[0], locale):
            yield word, month


@functools.lru_cache(maxsize=4096)  # A site has few different days.
def _by_locale(text: str, locale: MaybeLocale, is_stated: bool, with_time: bool) -> _Reading:
    for words, in_figures in _IN_WORDS:
        text = words.sub(in_figures, text)
    # Each part that is read is blanked out of `rest`, and no figure may be left over.
    rest, zone = fold(text), None
    if clock := _CLOCK.search(rest):
        rest, zone = _without_time(text, rest, clock, locale)
    found, (year, month, day) = _find_date(rest, locale, is_stated)
    rest = _without(rest.replace("|", "·"), found, filler="|")
    if not clock and (clock := _OTHER_CLOCK.search(rest)):
        rest, zone = _without_time(text, rest, clock, locale)
    if re.search(r"\d", rest):
        raise ValueError(_NOT_A_DATE)
    language = locale.language if locale else None
    has_short_year = str(year) not in found[0] and found[0].isascii()
    if (
        _ERA.search(text)
        or 2400 < year < 2700
        or (language == "ne" and year > 2060)
        or (1300 < year < 1500 and found[0][4] == "/")
        or (language in ("fa", "ar") and year < 1600)
        or (language in ("th", "fa") and has_short_year)
    ):
        raise ValueError(_OTHER_CALENDAR)
    figures = time_of_day(clock, rest, text, locale) if with_time else (0, 0, 0, 0)
    try:
        moment = datetime(year, month, day, *figures)
    except ValueError:
        raise ValueError("no such day or time") from None
    return moment, lambda: zone or zones.named_among(rest, text, locale)


def _without_time(
    text: str, rest: str, clock: re.Match[str], locale: MaybeLocale
) -> tuple[str, str | None]:
    """`rest` less the time and the zone that follows it, and that zone."""
    rest, zone = _without(rest, clock), zones.written_after(text, clock.end())
    if not zone or fold(zone[1]) in calendar_names(locale, "months").meanings:
        return rest, None
    return _without(rest, zone, group=1), zone[1]


def _find_date(
    text: str, locale: MaybeLocale, is_stated: bool
) -> tuple[re.Match[str], tuple[int, int, int]]:
    """Where the date is, and its year, month and day."""
    figures, masked = _FIGURES.search(text), text
    # Without a long year, the figures may be a time: 10.30.00.
    if not figures or 4 not in (len(figures[1]), len(figures[5])):
        months = calendar_names(locale, "months")
        masked, count = months.regex.subn(lambda name: "M" * len(name[0]), text)
        for form in _named_forms(locale) if count else ():
            named = form.search(masked)
            if named and (month := months.meanings.get(text[slice(*named.span("month"))])):
                return named, (_full_year(named["year"]), int(month), int(named["day"]))
    if figures:
        return figures, _in_figures(figures, locale, is_stated)
    for word in _LONG_WORD.finditer(masked):
        tried = _without(masked, word, filler="M")
        named = next(filter(None, (form.search(tried) for form in _named_forms(locale)[:-1])), None)
        if named and (month := month_called(word[0], locale)):
            return named, (int(named["year"]), month, int(named["day"]))
    raise ValueError(_NOT_A_DATE)


def _without(text: str, part: re.Match[str], group: int = 0, filler: str = " ") -> str:
    """Blank out a part. Positions stay the same."""
    return text[: part.start(group)] + filler * len(part[group]) + text[part.end(group) :]


def _in_figures(found: re.Match[str], locale: MaybeLocale, is_stated: bool) -> tuple[int, int, int]:
    first, mark, second, last = found[1], found[2], int(found[3] or found[4]), found[5]
    order = date_order(locale) if locale else None
    # Canadians and Swedes put the year first between dashes, but not between other marks.
    is_year_first = (
        locale
        and order == "ymd"
        and (locale.language in ("ja", "ko", "zh") or str(mark) in date_marks(locale))
    )
    if len(first) == 4 or not mark or (is_year_first and len(first) == 2 and len(last) <= 2):
        return _full_year(first), second, int(last)
    # Nobody who puts the month first writes points, so such a page's language is no guide.
    if order not in ("dmy", "mdy") or (order == "mdy" and mark == "." and not is_stated):
        order = None
    is_open = locale and order and not is_stated and mark != "." and has_both_orders(locale)
    order = None if is_open else order
    if is_open or (len(last) == 4 and not (order and is_stated)):
        if int(first) > 12 or int(first) == second:
            order = "dmy"
        elif second > 12:
            order = "mdy"
    if order is None:
        raise ValueError(f"ambiguous: the day or the month may be first; {ASK_FOR_LOCALE}")
    day, month = (int(first), second) if order == "dmy" else (second, int(first))
    if month > 12:
        raise ValueError(f"has no month where {locale} puts it; check `locale`, or set `format`")
    return _full_year(last), month, day


def _full_year(digits: str) -> int:
    """Two digits are a year from 1969 to 2068, as in POSIX."""
    year = int(digits)
    if len(digits) not in (2, 4):
        raise ValueError(_NOT_A_DATE)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)


@functools.cache
def _named_forms(locale: MaybeLocale) -> list[re.Pattern[str]]:
    """Patterns for a date in lower case, in which each letter of a month's name is an M."""
    month = "(?<!M)(?P<month>M++)"
    day, year = r"(?<!\d)(?P<day>\d\d?)(?!\d)", r"(?<!\d)(?P<year>\d{4})(?!\d)"
    word = "|".join(map(re.escape, date_words(locale)))
    # Between a date's parts, allow `th of`, `de` or a blanked time, but not `5 views May 2021`.
    gap = rf"[^\d\sM]{{0,5}}?[^\w|]*+(?:(?:{word}|[ap]m)[^\w|]*+){{0,2}}"
    forms = [(day, month, year), (month, day, year), (year, month, day), (year, day, month)]
    short = rf"{day}[ -]?{month}[ -]?(?P<year>\d\d)(?![\d.:]| (?!{word})[^\W\d])"
    return [*(re.compile(gap.join(form)) for form in forms), re.compile(short)]
