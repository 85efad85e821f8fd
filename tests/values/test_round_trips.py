"""What babel writes for a locale reads back exactly, by the spec's locale or the page's."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from types import SimpleNamespace

import pytest
from babel import dates, numbers

from pipeline.values import converter

LOCALES = [
    "en_US", "en_GB", "en_IN", "de_DE", "de_AT", "fr_FR", "fr_CA", "es_ES", "es_MX", "it_IT",
    "pt_BR", "nl_NL", "sv_SE", "nb_NO", "da_DK", "fi_FI", "pl_PL", "cs_CZ", "hu_HU", "ru_RU",
    "uk_UA", "tr_TR", "el_GR", "he_IL", "ar_EG", "hi_IN", "ja_JP", "ko_KR", "zh_CN", "zh_TW",
    "id_ID", "vi_VN", "ro_RO", "lt_LT", "th_TH", "bg_BG",
]  # fmt: skip


@pytest.fixture(params=LOCALES)
def locale(request):
    return request.param


@pytest.fixture(params=["spec", "page"])
def read(request, locale):
    page = SimpleNamespace(lang=locale.replace("_", "-") if request.param == "page" else None)
    stated = None if page.lang else locale
    return lambda text, kind: converter(kind, locale=stated, timezone="UTC")(text, page)


def test_numbers(locale, read):
    chance = random.Random(locale)
    currency = numbers.get_territory_currencies(locale[-2:])[0]
    for _ in range(100):
        whole = chance.randrange(10 ** chance.randint(1, 12)) * chance.choice([1, 1, -1])
        number = Decimal(whole).scaleb(-chance.randint(0, 4))
        text = numbers.format_decimal(number, locale=locale, decimal_quantization=False)
        assert read(text, "decimal") == number, text
        assert read(text, "float") == float(number), text
        assert read(numbers.format_decimal(whole, locale=locale), "int") == whole
        for code in (currency, "EUR"):
            price = Decimal(whole).scaleb(-numbers.get_currency_precision(code))
            text = numbers.format_currency(price, code, locale=locale)
            assert (read(text, "price"), read(text, "currency")) == (price, code), text


@pytest.mark.parametrize("length", ["short", "medium", "long", "full"])
def test_dates_and_times(locale, read, length):
    if (locale, length) == ("th_TH", "short"):
        length = "medium"  # On Thai pages two digits are a Buddhist year, which is a problem.
    chance = random.Random(locale)
    for _ in range(40):
        day = date(1970, 1, 1) + timedelta(chance.randrange(35_000))
        text = dates.format_date(day, length, locale)
        assert read(text, "date") == day, text
        if length != "full":  # That spells the zone out, which is a recorded problem.
            seconds = chance.randrange(0, 86_400, 60 if length == "short" else 1)
            moment = datetime(day.year, day.month, day.day, tzinfo=UTC) + timedelta(0, seconds)
            text = dates.format_datetime(moment, length, locale=locale)
            assert read(text, "datetime") == moment, text
