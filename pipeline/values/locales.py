"""How a locale writes numbers and dates, from babel's copy of the CLDR. Loaded on first use."""

import functools
import re
import unicodedata
from typing import TYPE_CHECKING, TypeAlias, cast

if TYPE_CHECKING:
    from babel import Locale

MaybeLocale: TypeAlias = "Locale | None"
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4})\b)?(?:[-_]([a-z]{2}|\d{3})\b)?\b", re.I | re.A)
# Countries' domains that say nothing of where a site is, and South Africa's, whose sites seldom
# use the decimal comma that the CLDR gives it.
_NO_GUIDE = {"ai", "cc", "co", "fm", "gg", "im", "io", "ms", "nu", "sh", "to", "tv", "ws", "za"}
_ANY_PAGES_PERIODS = {
    **dict.fromkeys(("am", "a.m", "午前", "上午", "오전"), "am"),
    **dict.fromkeys(("pm", "p.m", "tonight", "午後", "下午", "오후"), "pm"),
    "midday": "noon",
}


@functools.lru_cache(maxsize=512)
def find_locale(tag: str | None) -> MaybeLocale:
    """The locale for `de`, `de-AT`, `de_AT.UTF-8` and the like, if there is data for it."""
    if not tag or not (parts := _TAG.match(tag.strip().replace("_", "-"))):
        return None
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse("_".join(filter(None, parts.groups())))
    except (UnknownLocaleError, ValueError):
        return None
    # babel substitutes en_US for a locale such as en_BR, and would misread its dates.
    if parts[1].lower() in ("und", "mul") or (parts[3] and parts[3].upper() != locale.territory):
        return None
    return locale


@functools.lru_cache(maxsize=512)
def locale_in(language: str, domain: str) -> MaybeLocale:
    """The locale of a language in the country of a top-level domain, if it is official there."""
    from babel.languages import get_official_languages

    country = "GB" if domain == "uk" else domain.upper()
    is_official = language.lower() in get_official_languages(country, de_facto=True)
    is_local = is_official and domain not in _NO_GUIDE
    return find_locale(f"{language}_{country}") if is_local else None


@functools.cache
def number_marks(locale: "Locale") -> tuple[str, str]:
    """The decimal mark and the thousands mark."""
    symbols = locale.number_symbols["latn"]
    return symbols["decimal"], symbols["group"]


@functools.cache
def date_order(locale: "Locale") -> str:
    """The order of a date in figures: "dmy", "mdy" or "ymd"."""
    pattern = re.sub(r"'[^']*'", "", locale.date_formats["short"].pattern).lower()
    return "".join(dict.fromkeys(re.findall("[dmy]", pattern)))


@functools.cache
def has_both_orders(locale: "Locale") -> bool:
    """Whether it is a language alone, whose countries put the day or the month first."""
    from babel.localedata import locale_identifiers

    tags = (tag for tag in locale_identifiers() if tag.startswith(f"{locale.language}_"))
    orders = (date_order(each) for each in map(find_locale, tags) if each)
    return not locale.territory and any({o, date_order(locale)} == {"dmy", "mdy"} for o in orders)


@functools.cache
def date_marks(locale: "Locale") -> str:
    """The marks between the figures of a date."""
    return re.sub(r"[^./-]", "", locale.date_formats["short"].pattern)


@functools.cache
def date_words(locale: MaybeLocale) -> list[str]:
    """The words that may stand between a date's day, month and year, such as `of` and `de`."""
    patterns = [form.pattern for form in locale.date_formats.values()] if locale else []
    literals = " ".join(map(_literals, patterns))
    own = re.findall(r"[^\W\d]+", fold(literals))
    return sorted({"of", "the", "at", "d", "de", "del", "năm", "ค.ศ", *own})


@functools.cache
def time_words(locale: MaybeLocale) -> set[str]:
    """The words that go with a clock's figures, such as `Uhr`, `h` and `hours`."""
    from babel.units import format_unit

    texts = ["o clock o'clock uhr h"]
    for each in filter(None, (find_locale("en"), locale)):
        forms = [*each.time_formats.values(), each.datetime_skeletons["H"]]
        patterns = [*(form.pattern for form in forms), *map(str, each.datetime_formats.values())]
        texts += [_literals(pattern) for pattern in patterns]
        texts += [
            format_unit(count, f"duration-{unit}", length, locale=each)
            for unit in ("hour", "minute")
            for length in ("long", "short")
            for count in (1, 2, 5)
        ]
    return set(re.findall(r"[^\s\d.,:{}]+", fold(" ".join(texts))))


def _literals(pattern: str) -> str:
    return re.sub(r"'([^']*)'|[A-Za-z]", r" \1", pattern)


def month_called(word: str, locale: MaybeLocale) -> int | None:
    """The one month of which a word is a short or inflected form that the CLDR lacks."""
    names = calendar_names(locale, "months").meanings
    months = {int(month) for name, month in names.items() if name.startswith(word)}
    # Capitals and hasty typists leave accents out.
    months = months or {int(m) for name, m in names.items() if _bare(name) == _bare(word)}
    if not months and locale and locale.language != "en":
        return _inflected_months(locale.language).get(word)
    return months.pop() if len(months) == 1 else None


@functools.lru_cache(maxsize=1024)
def _bare(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))


@functools.cache
def _inflected_months(language: str) -> dict[str, int]:
    from dateparser.languages.loader import default_loader

    try:
        known = default_loader.get_locale(language).info
    except ValueError:
        return {}
    english = cast("Locale", find_locale("en")).months["format"]["wide"]
    return {fold(name): month for month, key in english.items() for name in known[key.lower()]}


class Names:
    """Words of a calendar, each with its meaning, and a pattern that finds them in lower case."""

    def __init__(self, meanings: dict[str, int | str]) -> None:
        self.meanings = meanings
        # Words with the same edges share them, which keeps the pattern quick to compile.
        groups: dict[tuple[str, str], list[str]] = {}
        for word in sorted(meanings, key=len, reverse=True):
            groups.setdefault(_edges(word), []).append(re.escape(word))
        choices = (f"{start}(?:{'|'.join(words)}){end}" for (start, end), words in groups.items())
        self.regex = re.compile("|".join(choices))


@functools.cache
def calendar_names(locale: MaybeLocale, kind: str) -> Names:
    """The `months`, `days` or `day_periods` of the locale and of English, which any page uses."""
    meanings: dict[str, int | str] = {"sept": 9} if kind == "months" else {}
    for each in filter(None, (find_locale("en"), locale)):
        for widths in getattr(each, kind).values():
            for width in ("abbreviated", "wide"):
                for meaning, name in widths.get(width, {}).items():
                    word = " ".join(fold(name).replace("’", "'").split()).rstrip(".")
                    if not word.isdigit():
                        meanings[word] = meaning
    if kind == "day_periods":
        meanings = {word.replace(".", ""): period for word, period in meanings.items()} | meanings
        meanings |= _ANY_PAGES_PERIODS
    return Names(meanings)


@functools.cache
def zone_names(locale: MaybeLocale) -> re.Pattern[str]:
    """A pattern for time zones' long names, such as Pacific Standard Time, in lower case."""
    names = {"eastern", "central", "mountain", "pacific"}
    for each in filter(None, (find_locale("en"), locale)):
        for zone in (*each.meta_zones.values(), *each.time_zones.values()):
            names.update(map(fold, zone.get("long", {}).values()))
    return re.compile("|".join(map(re.escape, names)))


def fold(text: str) -> str:
    """Lower case of the same length, in which Turkish's dotted and dotless i are one letter."""
    return text.replace("İ", "i").lower().replace("ı", "i")


def _edges(name: str) -> tuple[str, str]:
    # Scripts from Thai onwards put no space between words, and Hebrew joins "in" to the month.
    has_edges = max(name) < "\u0e00"
    before = r"(?<![^\W\d_\u05d1])" if has_edges else r"(?<!\d)" * name[0].isdigit()
    after = r"(?!\d)" if name[-1].isdigit() else r"(?![^\W\d_])" * has_edges
    return before, after
