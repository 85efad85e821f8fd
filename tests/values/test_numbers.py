import random
from contextlib import suppress
from decimal import Decimal

import pytest

from pipeline.values.money import to_price
from typed import is_problem, outcome, read

PRICES = {
    "$1,299.00": "1299", "1.299,00 €": "1299", "1 299,00 ₽": "1299", "1\xa0299,00\xa0₽": "1299",
    "CHF 1'299.50": "1299.5", "₹1,29,999": "129999", ",89 €": "0.89", "-$5.00": "-5",
    "$-5.00": "-5", "−5,00 €": "-5", "- $5": "-5", "Shirt - $5": "5", "Rs.500": "500",
    "Price: 20": "20", "From £7.50 each": "7.5", "1.299,- €": "1299", "Fr. 12.–": "12",
    "19€99": "19.99", "$ 19 .99": "19.99", "19,99 € inkl. 19% MwSt.": "19.99", "$.50": "0.5",
    "USD 12": "12", "12 руб.": "12", "１２８０円": "1280", "١٢٫٥٠": "12.5", "0.350": "0.35",
    "Now only $15.": "15", "19,99 €*": "19.99", "R$ 1.234.567": "1234567", "US $7": "7",
    "-20% $15": "15", "199:-": "199", "12€50 TTC": "12.5", "-CAD $5": "-5", "Price:- Rs. 5": "5",
}  # fmt: skip


@pytest.mark.parametrize("lang", [None, "en", "de", "fr"])
def test_a_price_with_one_reading_is_the_same_in_any_language(lang):
    assert {text: read(text, "price", lang) for text in PRICES} == {
        text: Decimal(amount) for text, amount in PRICES.items()
    }


@pytest.mark.parametrize(
    "text",
    [
        "Was $20 Now $15", "10-20 €", "Call us", "20% off", "Only 3 left", "$1.2M", "1,5 Mio. €",
        "99¢", "12万円", "($5.00)", "5,00-", "$19 99", "1,23,4", "1.2.3", "2 for $5", "$0.00001",
        "9" * 15, "1 " * 2000, "ALL", "$20$15", "MRP:-₹500", "-,99 €", "$5 trillion", "₹1.5 L",
        "€ 1,5 miljoen", "$5MM", "$5½", "Top 10", "Rp 150.000", "€2 milioni", "R$ 2 milhões",
        "$2 millones", "€2 Milliarden", "€20 mila", "₺2 milyon", "€2 milj.",
    ],
)  # fmt: skip
def test_what_is_not_one_price_is_a_problem(text):
    assert is_problem(read(text, "price", "en"))


@pytest.mark.parametrize("word", ["Milk", "mild", "Military", "Milano", "T-shirt"])
def test_a_word_that_only_starts_like_a_multiple_is_none(word):
    assert read(f"$5 {word}", "price") == 5


@pytest.mark.parametrize("text", ["£12", "UK£12", "GB£12"])
def test_the_pound_may_name_its_country(text):
    assert read(text, "currency") == "GBP"


def test_a_label_before_a_price_changes_nothing():
    chance = random.Random(0)
    signs = ["", "", "$", "€", " €", " zł", "kr ", "k", " m", "-", "R$", "US$"]
    digits = ["1", "12", "123", "000", "50", ",", ".", ",299", ".299"]
    for _ in range(3000):
        number = "".join(chance.choices(digits, k=chance.randint(1, 4))).strip(".,")
        text = (chance.choice(signs) + number + chance.choice(signs)).strip()
        if number and not text.startswith("-"):
            assert price_or_none(text) == price_or_none(f"Price: {text}"), text


def price_or_none(text):
    with suppress(ValueError):
        return to_price(text, None, "en_US")


def test_regex_picks_one_of_two_prices():
    assert read("Was $20 Now $15", "price", regex=r"Now (\S+)") == 15


@pytest.mark.parametrize("selector", ["p", "//p"])
@pytest.mark.parametrize(
    ("markup", "amount"),
    [
        ("$19<sup>99</sup>", "19.99"),
        ("<b>1.299</b><span><i>50</i></span> €", "1299.5"),
        ("<i>$</i><b>1999</b>", "1999"),
        ("<b>119</b><b>.</b><b>99</b>", "119.99"),
        ("<b>19</b>99 €", "19.99"),
        ("<b>19</b>99 Euro", "19.99"),
        ("<b>1</b> <b>299</b> ₽", "1299"),
        ("R 1 299 incl. VAT", "1299"),
        ("$19 <sup>99</sup>", "19.99"),
        ("$<i>1</i><i>299</i>", "1299"),
        ("$<i>1</i><i>,299</i><sup>00</sup>", "1299"),
        ("Rs.500<sup>50</sup>", "500.5"),
        ("$<i>1</i><i>2</i><i>9</i>", "129"),
    ],
)
def test_cents_in_an_element_of_their_own_are_cents(selector, markup, amount):
    field = {"selector": selector, "type": "price"}
    assert outcome(f"<meta charset=utf-8><p>{markup}", field) == Decimal(amount)


@pytest.mark.parametrize("selector", ["p", "//p"])
@pytest.mark.parametrize(
    ("markup", "kind"),
    [
        ("<del>$20</del><ins>$15</ins>", "price"),
        ("<s>120</s>99 €", "price"),
        ("<b>499</b><b>399</b>", "price"),
        ("$199<sup>1</sup>", "price"),
        ("$19<b>.99</b><sup>1</sup>", "price"),
        ("<s>Rs.500</s>400", "price"),
        ("$19.99<b>15</b>", "price"),
        ("10<sup>3</sup>", "int"),
        ("<s>200</s> 150 €", "price"),
        ("<b>$20</b><b>15 reviews</b>", "price"),
        ("<b>$20</b><b>100 sold</b>", "price"),
        ("<b>$20</b> <b>100 sold</b>", "price"),
        ("12<br>345", "int"),
        ("19<sup>99</sup>", "decimal"),
    ],
)
def test_numbers_that_only_touch_are_not_run_together(selector, markup, kind):
    field = {"selector": selector, "type": kind}
    assert is_problem(outcome(f"<html lang=en><meta charset=utf-8><p>{markup}", field))


@pytest.mark.parametrize("kind", ["float", "decimal", "price"])
def test_the_field_then_the_spec_then_the_page_decide_an_ambiguous_number(kind):
    page, field = "<html lang=de-AT><p>3.350", {"css": "p", "type": kind}
    assert outcome(page, field) == 3350
    assert float(outcome(page, field, locale="en_US")) == 3.35
    assert outcome(page, field | {"locale": "de"}, locale="en_US") == 3350
    for lang in (None, "klingon", "und", "../x", "fr"):
        assert is_problem(read("3.350", kind, lang), "locale")


def test_whole_numbers_are_exact():
    assert read("9007199254740993", "int") == 2**53 + 1
    assert read("9,007,199,254,740,993", "int") == 2**53 + 1
    assert read("00123", "str") == "00123"
    assert read("12.0", "int") == 12
    assert read("-1.5e3", "float", "de") == -1500
    for text in ("12.5", str(2**63), "9" * 5000, "1e9999", "12 kg", "nan", "1_000", "-", "."):
        assert is_problem(read(text, "int", "en")), text


def test_a_decimal_is_never_rounded():
    assert read("12345678901234567890.123456789012", "decimal") == Decimal(
        "12345678901234567890.123456789012"
    )
    assert is_problem(read("0.1234567890123", "decimal"), "12 after")


GERMAN = """<html lang=de><meta property=weight content=1.250>
<script type="application/ld+json">{"@type": "Product", "text": "1.250", "number": 1.250}</script>
<div itemscope itemtype=https://schema.org/Product data-weight=1.250>
<b itemprop=stated content=1.250 title=1.250 aria-valuenow=1.250>x</b>
<i itemprop=shown>1.250</i></div>"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"meta": "weight"}, 1.25),
        ({"jsonld": "Product.text"}, 1.25),
        ({"jsonld": "Product.number"}, 1.25),
        ({"microdata": "Product.stated"}, 1.25),
        ({"css": "b::attr(content)"}, 1.25),
        ({"xpath": "//b/@content"}, 1.25),
        ({"xpath": "1001 div 8"}, 125.125),
        ({"function": lambda page: 1.125}, 1.125),
        ({"function": lambda page: Decimal("1.250")}, 1.25),
        ({"microdata": "Product.shown"}, 1250),
        ({"css": "b::attr(title)"}, 1250),
        ({"xpath": "//i[@itemprop]"}, 1250),
        ({"jsonld": "Product.text", "locale": "de"}, 1250),
    ],
)
@pytest.mark.parametrize("kind", ["float", "price"])
@pytest.mark.parametrize("spec", [{}, {"locale": "de"}])
def test_numbers_for_programs_are_not_read_by_the_locale(source, expected, kind, spec):
    assert outcome(GERMAN, source | {"type": kind}, **spec) == expected


@pytest.mark.parametrize(
    "source",
    [
        {"css": "div::attr(data-weight)"},
        {"xpath": "//b/@aria-valuenow"},
        {"css": "script", "regex": r'number": ([\d.]+)'},
        {"function": lambda page: "1.250"},
    ],
)
def test_the_language_does_not_decide_text_that_a_program_may_have_written(source):
    assert is_problem(outcome(GERMAN, source | {"type": "float"}), "locale")
    assert outcome(GERMAN, source | {"type": "float", "locale": "en"}) == 1.25


def test_a_parser_that_builds_no_tree_still_has_the_language():
    spec = {"parser": lambda page: {"v": "1,250"}}
    assert outcome(GERMAN, "float", **spec) == 1.25


def test_float_noise_is_no_problem_for_a_price():
    assert outcome("<p>", {"function": lambda _: 0.1 + 0.2, "type": "price"}) == Decimal("0.3")


@pytest.mark.parametrize(
    ("text", "lang", "code"),
    [
        ("1.299,00 €", None, "EUR"), ("£5", None, "GBP"), ("usd", None, "USD"),
        ("CHF 1'299.50", None, "CHF"), ("$20 CAD", "en", "CAD"), ("US $7", None, "USD"),
        ("R$ 5", None, "BRL"), ("12 zł", None, "PLN"), ("$5", "en-US", "USD"),
        ("$5", "en-AU", "AUD"), ("$5", "es-MX", "MXN"), ("5 kr.", "da", "DKK"),
        ("5 kr", "sv", "SEK"), ("¥5", "ja", "JPY"), ("¥5", "zh-CN", "CNY"),
        ("5 руб.", "ru", "RUB"), ("ALL items €5", None, "EUR"), ("₹1,29,999", None, "INR"),
        ("C $5", "en", "CAD"), ("5 $ CA", "en", "CAD"), ("RD$5", "en", "DOP"),
        ("Call us $5", "en-CA", "CAD"), ("Vitamin C $5", "en-US", "USD"),
    ],
)  # fmt: skip
def test_currencies(text, lang, code):
    assert read(text, "currency", lang) == code


def test_a_currency_is_not_guessed():
    assert is_problem(read("$5", "currency"), "locale")
    for text in ("5 kr", "N$5", "£E5"):
        assert is_problem(read(text, "currency", "en"), "locale")
    assert is_problem(read("$20 (€18)", "currency", "en"), "several")
    assert is_problem(read("20", "currency", "en"))
