"""Time zones, as a spec names them and as pages write them."""

import functools
import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from pipeline.values.locales import MaybeLocale, find_locale, fold, zone_names

_OFFSET = r"(?:UTC|GMT)? ?([-+])(\d\d?)(?::?([0-5]\d))?"
_WRITTEN = re.compile(
    r"(?i: ?(?:[ap]\.? ?m\b\.?|uhr|hrs?\b\.?|h\b))?,? ?[(\[]?(?![AP]M\b)"
    r"(?!(?<!:\d\d:\d\d)(?<! )-\d\d:)"  # 10:00-11:00 is a span of time.
    r"((?:UTC|GMT) ?[-+]\d\d?(?::?\d\d)?|[-+]\d\d:?\d\d|[A-Z][a-z]+/[A-Z][\w/]+|Z|[A-Z]{2,5})(?!\w)"
)
# Abbreviations with one meaning. CST, IST and BST have several.
_ABBREVIATIONS = {
    name: zone
    for zone, names in {
        "+0": "Z UT TU UTC GMT WET", "+1": "CET MEZ WEST", "+2": "CEST MESZ EET SAST",
        "+3": "EEST MSK МСК TSI", "+8": "HKT SGT AWST WITA 北京时间", "+9": "JST KST 日本時間",
        "+10": "AEST", "+11": "AEDT", "+12": "NZST", "+13": "NZDT", "-4": "EDT", "-5": "EST CDT",
        "-6": "MDT", "-7": "MST PDT", "-8": "PST", "America/New_York": "ET",
        "America/Chicago": "CT", "America/Denver": "MT", "America/Los_Angeles": "PT",
    }.items()
    for name in names.split()
}  # fmt: skip
# These are also words. Unless they follow the time, they count as zones only in capitals.
_ALSO_WORDS = {"ET", "CT", "MT", "PT", "WET", "WEST", "EST", "CET"}
_IN_PROSE = re.compile(
    r"\b(?:utc|gmt|(?:[ecmp]|a[ecwk]|nz)[sd]t|[cew]es?t|[bijkh]st|mes?z|msk|мск|hkt|sgt|sast|wib"
    r"|wita|tsi|[ecmp]\.?t|[a-z]+ time)\b|北京时间|日本時間|\w?[东東西]部?[时時][间間]"
)
# A place has a capital, which tells `heure de Paris` from `heure de publication`, and follows the
# clock, which tells it from a label.
_OF_A_PLACE = re.compile(
    r"\d[:h] ?\d\d\D{1,30}?\b(?P<words>(?i:(?:heure|hora|horário|ora) d(?:[eiou] |['’]))"
    r"(?P<city>[A-ZÀ-Ý]\w++(?:[ -][A-ZÀ-Ý]\w++)*+)(?! ?:)|по (?:[А-Я]\w+|\w+скому времени))"
)
# The word for time beside another, after the clock: `deutscher Zeit`, `heure française`.
_BY_ADJECTIVE = re.compile(
    r"\d[:h.] ?\d\d\D{0,12}?\b((?!uhr)[^\W\d]{4,} (?:zeit|tijd|tid|aikaa|času|czasu|часом)"
    r"|(?:heure|hora|horario|horário|ora|czasu|waktu|giờ) (?!local)[^\W\d]{4,}"
    r"|[^\W\d]{2,} ?(?:시간|[时時][间間]))\b"
)
_AFTER_CLOCK = re.compile(
    r"\d(?i:[:h.] ?\d\d(?![./\d])(?: ?(?:[ap]\.? ?m\b\.?|uhr|hrs?\b|h\b))?| ?[ap]\.?m\b\.?)"
    r"[ ,(\[–—-]++(?:in )?([^\W\d]+(?: [^\W\d]+){0,2})"
)


@functools.lru_cache(maxsize=512)
def find_zone(name: str) -> tzinfo | None:
    """The zone as a page means it, where `CET` is +01:00 even in summer."""
    return parse_zone(_ABBREVIATIONS.get(name, name))


def parse_zone(name: str) -> tzinfo | None:
    """The zone for `Europe/Berlin`, `UTC` or `+01:00`."""
    try:
        if offset := re.fullmatch(_OFFSET, name):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(size if offset[1] == "+" else -size)
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def written_after(text: str, position: int) -> re.Match[str] | None:
    """The zone that follows the time that ends at `position`. Its name is group 1."""
    return _WRITTEN.match(text, position)


def named_among(words: str, text: str, locale: MaybeLocale) -> str | None:
    """A zone among the `words` around a date: its `text` in lower case, with the date blanked."""
    for short in _IN_PROSE.finditer(words):
        name = short[0].upper().replace(".", "")
        is_english = name in ("EST", "CET") and not (locale and locale.language == "fr")
        if name not in _ALSO_WORDS or is_english or text[short.start() : short.end()].isupper():
            return name
    if place := _OF_A_PLACE.search(text):
        if fold(place["words"]).startswith("по моск"):
            return "MSK"
        return _zones_by_city(locale).get(fold(place["city"] or ""), place["words"])
    found = zone_names(locale).search(words) if re.search(r"\w{5}", words) else None
    adjective = _BY_ADJECTIVE.search(fold(text))
    return found[0] if found else adjective[1] if adjective else _place_after_clock(text, locale)


def _place_after_clock(text: str, locale: MaybeLocale) -> str | None:
    """The place in `14:30 (London)` or `2:30 pm Atlantic`. It may be a name, so it is no zone."""
    after = _AFTER_CLOCK.search(text)
    words = after[1].split() if after and after[1][0].isupper() else []
    starts = (" ".join(words[:count]) for count in range(len(words), 0, -1))
    return next((f"({start})" for start in starts if fold(start) in _places(locale)), None)


@functools.cache
def _places(locale: MaybeLocale) -> set[str]:
    """Countries, and the cities and regions that zones are named after."""
    names = {name.rpartition("/")[2].replace("_", " ") for name in available_timezones()}
    for each in filter(None, (find_locale("en"), locale)):
        names.update(each.territories.values())
        names.update(zone.get("city", "") for zone in each.time_zones.values())
        spelt = (zone.get("long", {}).get("standard", "") for zone in each.meta_zones.values())
        names.update(re.sub("( Standard)? Time$", "", name) for name in spelt)
    return set(map(fold, names))


@functools.cache
def _zones_by_city(locale: MaybeLocale) -> dict[str, str]:
    """Cities elsewhere, such as Córdoba and Santiago, often share their names with others."""
    names = sorted(name for name in available_timezones() if name.startswith(("Europe/", "Asia/")))
    known = locale.time_zones if locale else {}
    cities = [(name.rpartition("/")[2].replace("_", " "), name) for name in names]
    cities += [(known[name]["city"], name) for name in names if "city" in known.get(name, ())]
    return {fold(city): name for city, name in cities}


def is_name(word: str) -> bool:
    """Whether a word in lower case may be a zone's name, which `named_among` then deals with."""
    return len(word) > 2 and bool(_IN_PROSE.match(word))


def _names_city_of(written: str, zone: str | None) -> bool:
    region, _, city = (zone or "").rpartition("/")
    return bool(region) and fold(city).replace("_", " ") in fold(written)


def in_zone(moment: datetime, written: str | None, stated: str | None) -> datetime:
    """A wall-clock time in the zone `written` beside it, else in the one that the spec states."""
    zone = find_zone(stated) if stated else None
    if written:
        if named := find_zone(written):
            zone = named
        elif not _names_city_of(written, stated):
            for later in (0, 1):
                if zone and (local := moment.replace(tzinfo=zone, fold=later)).tzname() == written:
                    return local
            raise ValueError(
                f'the time zone "{written}" is unknown or ambiguous; '
                "set `timezone`, and if need be leave the zone out with `regex`"
            )
    if zone is None:
        raise ValueError("has no time zone; set `timezone`, such as UTC or Europe/Berlin")
    local = moment.replace(tzinfo=zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise ValueError(f"ambiguous: the clocks change at that time in {zone}")
    return local
