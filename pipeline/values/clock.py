"""The time of day, from a clock's figures and the words around them.

Texts here are in lower case, with bars in place of the date and spaces in place of the clock.
"""

import functools
import re

from pipeline.values import zones
from pipeline.values.locales import MaybeLocale, calendar_names, date_words, find_locale, time_words

# Vowel signs are not letters to `re`, so a word is whatever stands between these.
_LETTER = r"[^\s\d!-@\[-`{-~·•»«、。،]"
_NEXT_WORD = re.compile(rf"[ ,.)]*({_LETTER}+)")
_LAST_WORD = re.compile(rf"(?<!{_LETTER})({_LETTER}+)[ .]*$")
_WORD = re.compile(f"{_LETTER}+")
# What follows these is about something else, such as the author.
_BYLINES = {
    "by", "via", "under", "from", "updated", "posted", "published", "von", "par", "dans", "por",
    "door", "av", "af", "przez", "автор", "发布", "來源", "来源", "作者", "更新", "配信", "公開",
    "投稿", "입력", "수정",
}  # fmt: skip
_BEFORE_A_TIME = {
    "at", "about", "around", "um", "ab", "gegen", "à", "vers", "a", "las", "às", "alle", "ore",
    "om", "kl", "klo", "o", "godz", "saat", "pukul", "lúc", "в", "о", "เวลา", "الساعة", "ساعت",
}  # fmt: skip
_FILLERS = {"in", "on", "en", "em", "di", "da", "hrs", "hs", "t", "z", "року", "頃", "बजे", "को"}
# A page's `lang` is often missing or its template's. Other scripts' words are refused anyway.
_IN_LATIN_SCRIPT = ("de", "fr", "es", "it", "pt", "nl", "pl", "tr", "id", "sv")
_UNSPACED = "\u0e00"


def time_of_day(
    clock: re.Match[str] | None, rest: str, text: str, locale: MaybeLocale
) -> tuple[int, int, int, int]:
    """Hour, minute, second and microsecond. `rest` is what was not read of `text`."""
    if not clock:
        return _hour_in_words(rest, text, locale), 0, 0, 0
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    start, end = clock.span()
    end += _unit_length(rest[end:], locale)
    period = None
    if hour <= 12 and (beside := _period_beside(rest, start, end, locale)):
        period, start, end = beside
        hour = _in_period(hour, period)
    # A word may add to a whole hour, as in `19h et demie`. Other times it can only move to pm.
    if clock[2] is None or (hour <= 12 and not period):
        _check_before(rest[:start], text, clock[2] is None, locale)
        _check_after(rest, end, text, locale)
    for name, elsewhere in _periods_in(rest, locale) if hour <= 12 and not period else ():
        if _in_period(hour, elsewhere) != hour:
            raise _not_understood(name[0])
    if hour <= 12 and not period and (not locale or locale.language == "en"):
        for word in _WORD.findall(rest):
            is_unknown = len(word) > 3 and not _is_known(word, locale)
            if is_unknown and _in_period(hour, _foreign_periods().get(word, "am")) > 12:
                raise _not_understood(word)
    return hour, minute, second, int((clock[4] or "").ljust(6, "0")[:6])


def _hour_in_words(rest: str, text: str, locale: MaybeLocale) -> int:
    """Noon, or else the start of the day, unless the words tell of some other time."""
    hour = 0
    for name, period in _periods_in(rest, locale):
        if period not in ("noon", "midnight"):
            raise _not_understood(name[0])
        _check_before(rest[: name.start()], text, True, locale)
        rest = rest[: name.start()] + " " * len(name[0]) + rest[name.end() :]
        _check_after(rest, name.end(), text, locale)
        hour = 12 * (period == "noon")
    _check_after(rest, rest.rfind("|") + 1, text, locale)
    return hour


def _unit_length(after: str, locale: MaybeLocale) -> int:
    """How much of the text after a clock is only `Uhr`, `o'clock` or the like."""
    word = _NEXT_WORD.match(after)
    if not word:
        return 0
    if word[1] in time_words(locale) and word[1] not in _periods(locale):
        return word.end()
    return word.start(1) + 1 if word[1][0] in "時时点點分秒시분초" else 0


def _period_beside(
    rest: str, start: int, end: int, locale: MaybeLocale
) -> tuple[str, int, int] | None:
    """The part of the day that a word touching the clock names, and the span of the two."""
    periods = calendar_names(locale, "day_periods")
    following = len(rest) - len(rest[end:].lstrip(" ,)"))
    name = periods.regex.match(rest, following)
    # German has `am` before any date.
    if name and rest.startswith("am |", following) and locale and locale.language == "de":
        name = None
    name = name or next(
        (
            w
            for w in periods.regex.finditer(rest, 0, start)
            if not rest[w.end() : start].strip(" .")
        ),
        None,
    )
    if name:
        return str(periods.meanings[name[0]]), min(start, name.start()), max(end, name.end())
    for word in filter(None, (_WORD.match(rest, following), _LAST_WORD.search(rest, 0, start))):
        if period := _period_like(word[0].strip(" ."), locale):
            return period, min(start, word.start()), max(end, word.end())
    return None


def _period_like(word: str, locale: MaybeLocale) -> str | None:
    """The one part of the day whose name the word shortens or inflects: 晚 for 晚上."""
    word = word.lstrip("日号號일")
    if (len(word) < 5 and word < "\u3000") or _is_known(word, locale):
        return None
    found = {
        period.rstrip("12")
        for name, period in _periods(locale).items()
        if (word >= "\u3000" and name.startswith(word))
        or (4 < len(name) > len(word) - 3 and word.startswith(name[: max(5, len(name) - 1)]))
    }
    return found.pop() if len(found) == 1 else None


def _periods_in(rest: str, locale: MaybeLocale) -> list[tuple[re.Match[str], str]]:
    """Each word for a part of the day, with its meaning. `am` is a word of its own in German."""
    names = calendar_names(locale, "day_periods")
    found = [(name, str(names.meanings[name[0]])) for name in names.regex.finditer(rest)]
    if not found:
        like = ((word, _period_like(word[0], locale)) for word in _WORD.finditer(rest))
        found = [(word, period) for word, period in like if period]
    return [(name, period) for name, period in found if period != "am"]


def _check_before(before: str, text: str, is_whole_hour: bool, locale: MaybeLocale) -> None:
    """Refuse an unknown word before a time, where it may be part of it, as in `halb 8`."""
    if (word := _LAST_WORD.search(before)) and not _is_known(word[1], locale):
        # Many languages put the part of the day first, and the page's may not be the text's.
        is_foreign = not word[1].isascii() and (not locale or locale.language == "en")
        may_count = is_whole_hour or is_foreign or word[1] >= _UNSPACED
        if may_count and not text[word.start()].isupper():
            raise _not_understood(word[1])


def _check_after(rest: str, position: int, text: str, locale: MaybeLocale) -> None:
    """Refuse unknown words that go on from there. A capital starts something new, like a name."""
    previous = ""
    while (word := _NEXT_WORD.match(rest, position)) and word[1] not in _BYLINES:
        is_capital = text[word.start(1)].isupper() and previous not in _BEFORE_A_TIME
        if is_capital or zones.is_name(word[1]):
            return
        if not _is_known(word[1], locale):
            raise _not_understood(word[1])
        previous, position = word[1], word.end()


def _in_period(hour: int, period: str) -> int:
    if hour == 12 and period.startswith("evening"):
        raise ValueError("ambiguous: 12 in the evening may be on the next day")
    is_pm = (
        period.startswith(("pm", "evening"))
        or (period.startswith(("noon", "afternoon")) and hour not in (10, 11))
        or (period.startswith("night") and 6 <= hour < 12)
    )
    return hour % 12 + 12 * is_pm


def _is_known(word: str, locale: MaybeLocale) -> bool:
    """Whether the word is one that leaves a time as it is."""
    other = calendar_names(locale, "days").regex.sub("", word).lstrip("日号號일")
    return not other or not _known(locale).isdisjoint((word, other)) or zones.is_name(word)


@functools.cache
def _known(locale: MaybeLocale) -> set[str]:
    return {*_BYLINES, *_BEFORE_A_TIME, *_FILLERS, *date_words(locale), *time_words(locale)}


@functools.cache
def _foreign_periods() -> dict[str, str]:
    each = (_periods(find_locale(language)).items() for language in _IN_LATIN_SCRIPT)
    return {name: period for periods in each for name, period in periods}


def _periods(locale: MaybeLocale) -> dict[str, str]:
    return calendar_names(locale, "day_periods").meanings  # type: ignore[return-value]


def _not_understood(word: str) -> ValueError:
    return ValueError(
        f'"{word}" may change the time; set `locale`, leave it out with `regex`, or use type date'
    )
