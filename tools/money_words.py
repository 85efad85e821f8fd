"""Write pipeline/values/money_words.json from babel's copy of the Unicode CLDR.

A price may be in any language, whatever its page declares, and loading every locale takes seconds.
"""

import json
import re
from collections import defaultdict
from datetime import date
from pathlib import Path

from babel import Locale, localedata, numbers, units
from babel.core import get_global, parse_locale
from babel.languages import get_official_languages

from pipeline.values.money_words import as_key

# Saved sites still show currencies that have since been replaced.
SINCE = date(2015, 1, 1)
COUNTS = (1, 2, 5, 21, 1.5)


def country_of(locale: Locale) -> str:
    likely = get_global("likely_subtags").get(locale.language, locale.language)
    return locale.territory or parse_locale(likely)[1] or "ZZ"


def own_currencies(locale: Locale) -> list[str]:
    return numbers.get_territory_currencies(country_of(locale), SINCE, date.max)


def names_of(code: str, locale: Locale) -> set[str]:
    """The currency's names, and the words of them that can stand alone."""
    names = {as_key(numbers.get_currency_name(code, n, locale)) for n in (None, *COUNTS)}
    if locale.language == "en":
        return names | {name.split()[-1] for name in names}
    words = {word for name in names for word in name.split() if len(word) > 2 + word.isascii()}
    return names | (words if code in own_currencies(locale) else set())


def main() -> None:
    locales = [Locale.parse(name) for name in localedata.locale_identifiers()]
    in_use = {code for locale in locales for code in own_currencies(locale)}
    english = Locale("en")
    currencies, multiples, marks = defaultdict(set), defaultdict(set), defaultdict(set)
    for code in in_use:
        for word in (code.lower(), *names_of(code, english)):
            currencies[word].add(code)
    for locale in locales:
        own = own_currencies(locale)
        for code in own:
            currencies[as_key(numbers.get_currency_symbol(code, locale))].add(code)
            # Prices are written the country's way, which its minorities' locales may not share.
            main_language = get_official_languages(country_of(locale), de_facto=True)[:1]
            if locale.language in [name.partition("_")[0] for name in main_language]:
                marks[code].add(locale.number_symbols["latn"]["decimal"])
        for code in {*own, "EUR", "USD"}:
            for word in names_of(code, locale):
                currencies[word].add(code)
        for counts in locale.compact_decimal_formats.values():
            for pattern in (each for sizes in counts.values() for each in sizes.values()):
                if word := as_key(pattern.suffix[0].replace("'", "")):
                    multiples[locale.language].add(word.split()[0].strip("."))
    measures = {
        as_key(re.sub(r"^[\d.]+", "", units.format_unit(count, unit, length, locale=english)))
        for unit in english.unit_display_names
        for length in ("short", "long")
        for count in (1, 2)
    }
    tables = {
        "currencies": {word: " ".join(sorted(codes)) for word, codes in currencies.items() if word},
        "multiples": {language: " ".join(sorted(words)) for language, words in multiples.items()},
        "units": sorted(measures & currencies.keys() | {u for u in measures if len(u) < 4}),
        "decimal_marks": {code: "".join(sorted(found)) for code, found in marks.items()},
    }
    text = json.dumps(tables, ensure_ascii=False, indent=0, sort_keys=True)
    Path(__file__).parents[1].joinpath("pipeline/values/money_words.json").write_text(text, "utf-8")


if __name__ == "__main__":
    main()
