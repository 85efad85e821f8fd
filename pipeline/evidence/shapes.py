"""Values as text: where one begins and ends, and what sort of thing it is."""

import re

from pipeline.evidence import words

NUMBER = r"\d+(?:[.,'’]\d+| \d{3}\b)*"
SEPARATORS = " :：|,;·•¶›»>–—-"
MONEY = re.compile(r"[$£¥฿\u20a0-\u20bf円元원]|\b(USD|EUR|GBP|CHF|PLN|SEK|kr|zł|Kč|руб)\b")
CODE = re.compile(
    r"#? ?((?=[\w./-]*\d|[A-Z]{1,5} \d\d+\b|[A-Z_-]{4,}$)"
    r"[A-Za-zА-Я0-9](?:[\w./-]| (?=\d{2,}\b))*[A-Za-z0-9])(?![\w%])"
)


def find(text: str, value: str) -> tuple[int, int] | None:
    """Where `value` stands in `text` as a whole, and not as a piece of a word or number."""
    # Compiling a pattern is slow, and most calls need none.
    if not value or value not in text:
        return None
    if value == text:
        return 0, len(text)
    match = re.search(bounded(re.escape(value), value), text)
    return match.span() if match else None


def bounded(pattern: str, value: str) -> str:
    """`pattern`, which matches `value`, kept from matching inside a longer word or number."""
    # Scripts from U+2E80 on are written without spaces.
    letter = r"[^\W\d_\u2e80-\U0010ffff]"
    if value[0].isdigit():
        pattern = rf"(?<!\d)(?<!\d[.,]){pattern}"
    elif re.match(letter, value):
        pattern = f"(?<!{letter}){pattern}"
    if value[-1].isdigit():
        return rf"{pattern}(?![.,]?\d)"
    return f"{pattern}(?!{letter})" if re.match(letter, value[-1]) else pattern


def is_set_apart(text: str, value: str) -> bool:
    """Whether punctuation or a short label marks the value off, as opposed to running text."""
    start, end = find(text, value) or (0, len(text))
    before, after = text[:start].rstrip(), text[end:].lstrip()
    is_number = any(map(str.isdigit, value))
    # A heading may end on its date or number, after more words than a label has.
    label_words = 6 if is_number and not after else 2 if is_number or not after else 0
    opens = not before[-1:].isalnum() or len(before.split()) <= label_words
    closes = not after[:1].isalnum() or (is_number and len(after.split()) <= 3)
    return opens and (closes or before.endswith(":"))


def is_amount(value: str) -> bool:
    """Whether the value is one number, with at most a sign, currency or unit.

    A price may have a word or two beside it, as in "From €70.50".
    """
    if re.fullmatch(rf"\D{{0,4}}{NUMBER}\D{{0,8}}", value):
        return True
    return bool(MONEY.search(value) and re.fullmatch(rf"\D{{0,12}}{NUMBER}\D{{0,16}}", value))


def is_price(value: str) -> bool:
    """Whether the value is one amount with its currency."""
    return bool(MONEY.search(value)) and is_amount(value)


def names_price(name: str) -> bool:
    """Whether a field's name, or a class, says that its value is a price."""
    return bool(words.PRICE_CLASS.search(words.in_names(name)))


def has_shape_of(value: str, example: str) -> bool:
    """Whether `value` is the same sort of thing as `example`: an amount, a code, or words."""
    if re.fullmatch(rf"\W{{0,3}}{NUMBER}(\W{{0,3}}| \w{{1,4}}\.?)", example):
        return is_amount(value) or bool(re.fullmatch(r"[\w./-]*\d[\w./-]*", value))
    if " " not in example and re.search(r"\d", example) and len(example) > 4:
        return value.count(" ") <= 1 and len(value) < 4 * len(example) + 20
    if re.search(r"[^\W\d_]", example) and not re.search(r"\w", value):
        return False
    return len(example) / 25 < len(value) < 8 * len(example) + 60


def comparable(value: str) -> str:
    """Equal for one value as people and as machines write it: `1.299,50 €` and `1299.5`."""
    if not is_amount(value) or not (number := re.search(NUMBER, value)):
        return value.casefold()
    units, cents = re.split(r"[.,](?=\d\d?$)|$", number[0], maxsplit=1)
    return re.sub(r"\D", "", units) + f".{cents}".rstrip("0").rstrip(".")
