"""Words beside a value are understood, or else they are not dropped. Answers are model-labelled."""

import decimal
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from pipeline import Page
from support import extract
from typed import is_problem, outcome, read

PRICES = {
    "450 تومان": 450, "25,00 pln": 25, "25.00/each": 25, "25.00 Inc GST": 25, "25 eur": 25,
    "25,00 TTC": 25, "25,00 zzgl. MwSt.": 25, "25 (excl. VAT)": 25, "25/-": 25, "25 / мес": 25,
    "Our Price 25": 25, "от 2 500": 2500, "ab 25,00": 25, "Sale 25.00": 25, "25 dollars": 25,
    "25 złotych": 25, "25 гривень": 25, "25 ден.": 25, "25 000 сум": 25000, "25 Lekë": 25,
    "25,00 KM": 25, "25,00 kn": 25, "2 500 Ft": 2500, "25 درهم": 25, "25 ֏": 25, "Gs. 25": 25,
    "25 korun českých": 25, "25,00 б.р.": 25, "$25 $25": 25, "25,00 € / 100 g": 25,
    "25 руб. за 1 шт.": 25, "£1,899": 1899, "$1,899": 1899, "1.899 Kč": 1899, "Rp 150.000": 150000,
    "$25 京东价": 25, "₹25 min. order": 25, "原價250": 250,
    "$1'299.900": 1299900,
}  # fmt: skip


def test_prices_in_any_language_on_a_page_that_names_none():
    assert {text: read(text, "price") for text in PRICES} == PRICES


@pytest.mark.parametrize("lang", [None, "en", "de"])
def test_measures_counts_and_multiples_are_no_prices(lang):
    texts = [
        "12.00 ft", "12 FT", "12.00 kgs", "12.00 lbs", "12 km", "12 kn", "10 pounds", "4.50 stars",
        "1,200 reviews", "12,00 Zoll", "5 cup", "3 top picks", "SKU 5796", "₹5 लाख", "฿5 ล้านบาท",
        "5 ezer Ft", "45 هزار تومان", "Rp 5 miliar", "€5 εκατ.", "$5 grand", "€5 / 4 €",
        "$5 / 4 zł", "12 12", "Compare all (2)", "Limit 2 per order", "5 per cent",
        "12.00 m²", '12.00"', "Fr. -.95", "50 Rp.", "$5 hundred",
    ]  # fmt: skip
    assert [text for text in texts if not is_problem(read(text, "price", lang))] == []


def test_the_language_tells_a_unit_from_a_currency_and_knows_short_multiples():
    assert read("3500 ft", "price", "hu") == 3500
    assert read("3500 ft", "currency", "hu") == "HUF"
    assert is_problem(read("6 Ft", "price", "en"), "unit")
    assert is_problem(read("12.00 ft", "currency", "en"), "unit")
    assert is_problem(read("€5 E", "price", "hu"), "thousands")


def test_a_currency_by_name():
    texts = {"25,00 pln": "PLN", "5 złotych": "PLN", "5 Swiss francs": "CHF", "5 eur ttc": "EUR"}
    assert {text: read(text, "currency") for text in texts} == texts
    assert read("5 dollars", "currency", "en-AU") == "AUD"
    assert is_problem(read("5 dollars", "currency"), "locale")
    assert is_problem(read("5 dollars canadian", "currency", "en"))


@pytest.mark.parametrize(
    ("text", "lang", "month"),
    [
        ("6 чер 2020", "uk", 6), ("6. studenog 2020.", "hr", 11), ("6. studenome 2020", "hr", 11),
        ("6 fév 2020", "fr", 2), ("Febr. 6, 2020", None, 2), ("6 нояб 2020", "ru", 11),
        ("6. Mrz 2020", "de", 3), ("Dodano 6 paźdz. 2020", "pl", 10), ("6 сен 2020 г.", "ru", 9),
    ],
)  # fmt: skip
def test_months_as_sites_shorten_and_inflect_them(text, lang, month):
    assert read(text, "date", lang) == date(2020, month, 6)


def test_a_short_month_must_be_one_month():
    assert is_problem(read("6 jui 2020", "date", "fr"))
    assert is_problem(read("6 marks 2020", "date", "en"))
    assert read("чер 2020", "date", "uk", format="%b %Y") == date(2020, 6, 1)


TIMES = [
    ("2020年5月6日晚7:30", "zh", "19:30"), ("2020年5月6日 星期三 晚上7点30分", "zh", "19:30"),
    ("2020年5月6日 7:30 来源", "zh", "07:30"), ("2020年5月6日(水) 7時30分", "ja", "07:30"),
    ("2020년 5월 6일 저녁 7시", "ko", "19:00"), ("6 mai 2020 à midi", "fr", "12:00"),
    ("May 6, 2020 at midday", "en", "12:00"), ("6 мая 2020, 7:30 вечером", "ru", "19:30"),
    ("6 мая 2020 года в 7:30", "ru", "07:30"), ("6. Mai 2020, 7:30 Uhr abends", "de", "19:30"),
    ("6. Mai 2020 um 7 Uhr", "de", "07:00"), ("Publié le 6 mai 2020 à 7h30 par Kim", "fr", "07:30"),
    ("6 mei 2020 om 7:30 uur", "nl", "07:30"), ("6 maja 2020 r., godz. 7:30", "pl", "07:30"),
    ("Posted on May 6, 2020 by Kim", "en", "00:00"), ("May 6, 2020 7:30 Kim Lee", "en", "07:30"),
    ("Updated 7:30, May 6, 2020", "en", "07:30"),
    ("6 de mayo de 2020 a las 7:30 h", "es", "07:30"),
    ("May 6, 2020 19:30 whatever", "en", "19:30"), ("May 6, 2020 | News", "en", "00:00"),
    ("6 मई 2020, शाम 7:30", "hi", "19:30"), ("6 мая 2020 г.", "ru", "00:00"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "lang", "clock"), TIMES)
def test_words_for_the_time_of_day(text, lang, clock):
    expected = datetime.fromisoformat(f"2020-05-06 {clock}").replace(tzinfo=UTC)
    assert read(text, "datetime", lang, timezone="UTC") == expected


@pytest.mark.parametrize(
    ("text", "lang"),
    [
        ("2020年5月6日傍晚7:30", "zh"), ("2020年5月6日晚7:30", None), ("2020年5月6日七点", "zh"),
        ("2020年5月6日晚上12点", "zh"), ("2020年5月6日7点一刻", "zh"),
        ("May 6, 2020 at dusk", "en"),
        ("May 6, 2020 in the evening", "en"), ("The evening of May 6, 2020 at 7:30", "en"),
        ("May 6, 2020 7:30 de la tarde", "en"), ("6. Mai 2020 um halb 8 Uhr", "de"),
        ("6. Mai 2020 um halb acht", "de"), ("6 mai 2020 à 19h et demie", "fr"),
        ("6 mai 2020 à midi et demi", "fr"), ("half past noon, May 6, 2020", "en"),
        ("May 6, 2020, quarter to 7 pm", "en"), ("6 mai 2020, 7h du soir et demie", "fr"),
    ],
)  # fmt: skip
def test_a_word_that_may_change_the_time_is_not_dropped(text, lang):
    assert is_problem(read(text, "datetime", lang, timezone="UTC"))
    assert read(text, "date", lang) == date(2020, 5, 6)


@pytest.mark.parametrize(
    ("lang", "text", "kind"),
    [
        ("en", "03/04/2021", "date"), ("es", "3-4-21", "date"), ("en", "$5", "currency"),
        ("es", "5 $", "currency"), ("en", "¥5", "currency"),
    ],
)  # fmt: skip
def test_a_language_alone_settles_nothing_on_which_its_countries_differ(lang, text, kind):
    page, field = f"<html lang={lang}><p>{text}", {"css": "p", "type": kind}
    assert is_problem(outcome(page, field, "https://a.io/"), "`locale`")
    assert not is_problem(outcome(page, field, "https://a.io/", locale="en_US"))


@pytest.mark.parametrize(
    "zone",
    ["Uhr deutscher Zeit", "heure française", "hora peninsular", "Nederlandse tijd", "한국시간"],
)
def test_a_zone_that_an_adjective_names_is_a_problem(zone):
    field = {"css": "p", "type": "datetime"}
    assert is_problem(outcome(f"<p>2021/3/4 14:30 {zone}", field, timezone="UTC"), "time zone")


@pytest.mark.parametrize(
    ("charset", "href", "expected"),
    [
        ("windows-1251", "/я?q=я&r=&#26408;#я", "/%D1%8F?q=%FF&r=%26%2326408%3B#%D1%8F"),
        ("shift_jis", "/?q=表", "/?q=%95\\"),
        ("utf-8", "/?q=я", "/?q=%D1%8F"),
    ],
)
def test_only_a_links_query_is_in_the_pages_encoding(charset, href, expected):
    body = f"<meta charset={charset}><a href='{href}'>".encode(charset)
    page = Page(body, "a.html", "https://a.example/")
    found = extract(page, {"fields": {"link": {"css": "a", "type": "url"}}})
    assert found == [{"link": f"https://a.example{expected}"}]


def test_no_value_depends_on_the_decimal_context():
    page = '<p>1234567890123456.5<script type=application/ld+json>{"a":1.25E+60,"b":12.345}'
    fields = [
        {"css": "p", "type": "int"}, {"css": "p", "type": "price"}, {"jsonld": "*.a"},
        {"jsonld": "*", "type": "json"}, {"jsonld": "*.b", "type": "price"},
        {"xpath": "1 div 8", "type": "float"}, {"function": lambda _: "1.25e3", "type": "decimal"},
    ]  # fmt: skip
    expected = [outcome(page, field) for field in fields]
    assert expected[-3:] == [Decimal("12.345"), 0.125, 1250]
    traps = list(decimal.getcontext().traps)
    with decimal.localcontext(decimal.Context(1, Emin=0, Emax=1, capitals=0, traps=traps)):
        found = [outcome(page, field) for field in fields]
    assert found == expected


@pytest.mark.parametrize(
    ("host", "lang", "text", "kind", "expected"),
    [
        ("a.co.uk", "en", "03/04/2021", "date", date(2021, 4, 3)),
        ("a.io", "fr", "03/04/2021", "date", date(2021, 4, 3)),
        ("a.com", "sv", "5 kr", "currency", "SEK"),
        ("a.com", "en", "04/13/21", "date", date(2021, 4, 13)),
        ("a.co.uk", "en-US", "03/04/2021", "date", date(2021, 3, 4)),
        ("a.com.au:8080", "en", "$5", "currency", "AUD"),
        ("a.mx", "es", "$1,299", "price", 1299),
        ("a.de", "en", "1,299", "int", 1299),
        ("a.co.za", "en", "R1,299", "price", 1299),
    ],
)
def test_the_domain_gives_a_language_its_country(host, lang, text, kind, expected):
    field = {"css": "p", "type": kind}
    assert outcome(f"<html lang={lang}><p>{text}", field, f"https://{host}/a.uk") == expected


def test_prices_with_odd_marks_and_thousands_that_the_currency_settles():
    prices = {
        "199:90 kr": "199.9", "19,€99": "19.99", "1 299 ,-": 1299, "1 299, - Kč": 1299,
        "12 руб. 50 коп.": "12.5", "25,00 €/m2": 25, "12 000 F CFA": 12000, "25,00 &euro;": 25,
        "25,00 \ufffd": 25, "R$ 12.990": 12990, "1.299 TL": 1299, "R$1.299": 1299, "1.299 kr": 1299,
        "Rs. 1,299/-": 1299, "۱۲۰٫۰۰۰ تومان": 120000, '1,299 ש"ח': 1299, "Starting at 12": 12,
        "12.990 €": 12990, "€12,990": 12990, "12,990 USD": 12990, "12,990 kr": 12990,
    }  # fmt: skip
    assert {text: read(text, "price") for text in prices} == {
        text: Decimal(price) for text, price in prices.items()
    }
    unsure = ["12,990 KD", "1,799 €", "$3.459", "R$ 5,799", "12 шт", "$25.125", "£12.990"]
    assert [text for text in unsure if not is_problem(read(text, "price"))] == []
    assert read("$ 12.990", "price", locale="es_CL") == 12990


@pytest.mark.parametrize(
    ("lang", "text"), [("fr", "6 AOUT 2020"), ("el", "6 ΑΥΓΟΥΣΤΟΥ 2020"), ("tr", "6 Agustos 2020")]
)
def test_months_without_their_accents(lang, text):
    assert read(text, "date", lang) == date(2020, 8, 6)


def test_an_evening_is_never_taken_for_the_morning():
    at = datetime(2020, 5, 6, 19, 30, tzinfo=UTC)
    assert read("6 ΜΑΪΟΥ 2020 7:30 ΜΜ", "datetime", "el", timezone="UTC") == at
    for lang, text in [(None, "2020-05-06 abends 7:30"), ("en", "2020-05-06 7:30 Nachmittags")]:
        assert is_problem(read(text, "datetime", lang, timezone="UTC"), "may change the time")
