"""The amounts that a page shows, each weighed as the price of its main product."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal
from itertools import groupby, islice
from math import log2
from typing import NamedTuple

from pipeline.evidence import split_prices, words
from pipeline.evidence.outline import Box, Outline
from pipeline.extraction.context import Context
from pipeline.values.money import DINARS, SCALED, THOUSANDS, is_sign, sign_pattern, to_price
from pipeline.values.money_words import first_word, is_currency
from pipeline.values.notation import MachineText, plain

# An amount that scores LIKELY is taken as the price. One that scores CERTAIN overrules metadata.
LIKELY, CERTAIN = 2.0, 6.0
_MAX_PIECE, _MAX_AMOUNTS = 200, 150
_NUMBER = re.compile(r"(?<![\d.,])\d+(?:[.,']\d+| \d{3}(?!\d))*(?:[.,]-+|[.,]$)?")
_COLON_MARK = re.compile(r"(?<=\d):(?=-|\d\d ?kr\b)")
_EURO_MARK = re.compile(r"(?<![\d.,€])(\d+)€(\d\d)(?![\d.,€])")
_FIGURE = re.compile(r"\d[\d., ]*+(?!%)")
_DIGIT = re.compile(r"\d")
# As in `or 4 payments of`, `10x` and `Buy 5 for`, where the number is a part of the label.
_COUNT = re.compile(r"(\D*)\d\d?( ?[^\W\d]\D*)")
_RANGE_END = re.compile(r" ?[-~] ?\d[\d.,]*(?![\d.,]* ?%)")
# What a script or an attribute calls a price.
_KEYED = re.compile(rb"""rice\\?["']?\s?[:=]\s?\\?["']?(\d{1,9}(?:\.\d{1,4})?)""")
_MYRIADS = re.compile(r"(?<![\d.,])(\d{1,5})[万萬만] ?(\d,?\d{3}|\d{1,3})(?![\d.,千천百])")


class Amount(NamedTuple):
    """An amount of money on the page."""

    value: Decimal
    sign: str | None
    position: int
    last: int
    """The last of its pieces."""
    before: str
    """The words before it, in lower case."""
    after: str
    score: float = 0
    is_former: bool = False
    """Whether it is struck out, or called an old price."""


def weigh_amounts(
    outline: Outline,
    heading: int,
    stated: Collection[Decimal],
    context: Context,
    locale: str | None,
    reach: int,
) -> list[Amount]:
    """The amounts near the heading, the likeliest price first. `stated` are the metadata's."""
    span = range(max(0, heading - reach // 3), heading + reach)
    found = islice(_amounts(outline, span, context, locale), _MAX_AMOUNTS)
    amounts = list(_without_tiers(outline, heading, found))
    cards = outline.in_cards([amount.position for amount in amounts], heading)
    cards.update(a.position for a in amounts if outline.follows_teaser(a.position, heading))
    scored = [_scored(outline, amount, heading, amount.position in cards) for amount in amounts]
    # A page repeats its own price, and sets the higher, former one beside it.
    repeats = Counter(amount.value for amount in scored if amount.score > 0)
    in_source = () if stated else {Decimal(n.decode()) for n in _KEYED.findall(context.page.body)}
    weighed = []
    for amount in scored:
        beside = [other for other in scored if abs(other.position - amount.position) < 8]
        # Beside a price that is reduced already, a lower amount is the saving.
        is_undercut = any(
            _may_reduce(other, amount) and outline.are_close(amount.position, other.position)
            for other in beside
        ) and not any(other.is_former and other.value > amount.value for other in beside)
        bonus = 3 * (amount.value in stated) + 0.5 * (repeats[amount.value] > 1) - 2 * is_undercut
        weighed.append(amount._replace(score=amount.score + bonus + (amount.value in in_source)))
    return sorted(weighed, key=lambda amount: -amount.score)


def _without_tiers(outline: Outline, heading: int, amounts: Iterator[Amount]) -> Iterator[Amount]:
    """Of a table or list with a quantity for each amount, only the highest counts, and for less."""

    def table_of(amount: Amount) -> Box | None:
        apart = outline.apart_from(amount.position, heading)[:6]
        return next((box for box in apart if box.tag in ("table", "ul", "dl")), None)

    for table, group in groupby(amounts, table_of):
        held = list(group)
        is_ladder = len({outline.box_at(amount.position).style for amount in held}) == 1 < len(held)
        if table and is_ladder and table.end - table.start <= 6 * len(held):
            figures = _FIGURE.findall("|".join(outline.pieces[table.start : table.end]))
            if len(figures) >= sum(2 + amount.last - amount.position for amount in held):
                held = [max(held, key=lambda amount: amount.value)._replace(score=-3)]
        yield from held


def price_in(outline: Outline, card: Box, context: Context, locale: str | None) -> Amount | None:
    """What a card of a list costs now. An amount in a sentence is no price."""
    found = islice(_amounts(outline, range(card.start, card.end), context, locale), _MAX_AMOUNTS)
    scored = (_scored(outline, amount, card.start - 1, False) for amount in found)
    kept = [each for each in scored if len(outline.text(each.position)) < 60]
    if (best := max(kept, key=lambda amount: amount.score, default=None)) is None:
        return None
    beside = (each for each in kept if outline.are_close(best.position, each.position))
    return next((each for each in beside if _may_reduce(each, best)), best)


def _scored(outline: Outline, amount: Amount, heading: int, is_in_card: bool) -> Amount:
    apart = outline.apart_from(amount.position, heading)
    near = [box for box in apart[:4] if box.end - box.start <= 12]
    # A box that holds two prices is often named after one of them.
    own = [box for box in near if len(_FIGURE.findall(outline.text_of(box))) == 1] or near[:1]
    called = " ".join(box.names for box in own)
    distance = amount.position - heading
    score = 6 - 0.75 * log2(4 + (distance if distance >= 0 else -3 * distance)) + bool(amount.sign)
    # A box to buy from that stands far below the heading names the product again.
    lead = outline.text(amount.position - 1)
    score += 2 * (distance > 60 and lead.endswith(outline.text(heading)))
    is_classed = any(box.is_price for box in near)
    is_other = bool(words.OTHER_AMOUNT.search(words.FREE_BADGE.sub("", amount.before)))
    # A shop gives every amount the same class, so `Delivery:` says more.
    is_classed &= not (is_other and re.fullmatch(r"(?:\w+ )?\w+ ?: ?", amount.before))
    score += 2.5 * bool(is_classed or words.PRICE_LABEL.search(amount.before)) - 4 * is_other
    score += bool(words.CURRENT_CLASS.search(called) or words.CURRENT_PRICE.search(amount.before))
    former = 6 * any(outline.appearance.is_struck(box.node) for box in near)
    former += 4 * bool(words.FORMER_CLASS.search(called))
    former += 4 * bool(words.FORMER_PRICE.search(amount.before[-25:]))
    score -= 4.5 * bool(words.OTHER_AMOUNT_CLASS.search(called))
    score -= 4 * bool(words.OTHER_AMOUNT_AFTER.match(amount.after))
    # The dash in `Add to cart - $5` is no minus.
    is_on_button = any(words.BUY.search(outline.text(box.start).lower()) for box in near)
    is_factor = not is_on_button and re.fullmatch(r"(?:[-+]| ?[x×](?: de)?) ?", amount.before)
    score -= 4 * bool(is_factor or words.PER_UNIT.match(amount.after))
    score -= min(4, max(0, len(outline.text(amount.position)) - 30) / 12) * bool(apart)
    score -= 6 * any(box.is_aside for box in apart)
    score -= 3 * any(box.is_hidden for box in apart)
    score -= 2 * any(box.leads_away for box in apart) + 7 * is_in_card
    return amount._replace(score=amount.score + score - former, is_former=former > 0)


def _may_reduce(lower: Amount, higher: Amount) -> bool:
    """Whether `lower` can be the reduced price, unlike `Club price $30` and `£90 ex VAT`."""
    before, after = lower.before, lower.after.strip()
    if not higher.value * Decimal("0.2") < lower.value < higher.value:
        return False
    is_converted = lower.sign and higher.sign and lower.sign != higher.sign
    is_qualified = re.search(r"[^\W\d]|/", after) and after != higher.after.strip()
    if is_converted or is_qualified or lower.score < higher.score - 1.5:
        return False
    is_called_price = words.CURRENT_PRICE.search(before) or words.PRICE_LABEL.match(before.strip())
    return bool(is_called_price) or not re.search(r"\w\w|=", before)


@functools.cache
def _sign_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For a currency at the end of a text, and at the start of one."""
    return re.compile(rf"({sign_pattern()})\.? ?$"), re.compile(rf" ?({sign_pattern()})\.?")


def _amounts(
    outline: Outline, span: range, context: Context, locale: str | None
) -> Iterator[Amount]:
    taken = -1
    for position, text in enumerate(outline.pieces[span.start : span.stop], span.start):
        if position <= taken or len(text) > _MAX_PIECE or not _DIGIT.search(text):
            continue
        text, count = split_prices.joined([plain(text), *_further_pieces(outline, position)])
        text = _with_usual_marks(text)
        for number in _NUMBER.finditer(text):
            digits, before, after = number[0], text[: number.start()], text[number.end() :]
            last = position if _DIGIT.search(after) else position + count - 1
            if after.lstrip().startswith("%") or SCALED.match(after):
                continue
            if upper := _RANGE_END.match(after):
                after = after[upper.end() :]
            is_bare = len(before) < 6 and len(after) < 7 and not _DIGIT.search(before + after)
            if not after:
                after = _beside(outline, position, last + 1)
                # A phrase or a label in an element of its own is not about this amount.
                if words.OTHER_AMOUNT_AFTER.match(after.lower()) and re.search("[ :]", after):
                    after = ""
            lead = _beside(outline, position, position - 1) if len(before) < 5 else ""
            sign, before, after = _split_sign(before or lead, after)
            if sign and sign.lower() == "ft" and len(digits) < 3:  # Feet. No price is 99 forints.
                continue
            # `/kg` and `ex VAT` often have an element of their own, after the sign.
            if sign and not after:
                unit = _beside(outline, position, last + 1 + (outline.text(last + 1) == sign))
                after = unit if unit[:1] == "/" or len(unit) < 8 else ""
            if not before and lead:
                before = lead if lead != sign else _beside(outline, position, position - 2)
            is_price = sign or (is_bare and _is_price(outline, position, digits, before, after))
            if is_price and (value := _value(digits, sign, context, locale)):
                taken = last
                yield Amount(value, sign, position, last, _own_words(before), after.lower()[:40])


def _with_usual_marks(text: str) -> str:
    """`199:-` and `19€99` with a comma for their decimal mark, and `1万2800` in figures."""
    text = _MYRIADS.sub(lambda parts: parts[1] + parts[2].replace(",", "").zfill(4), text)
    return _EURO_MARK.sub(r"\1,\2 €", _COLON_MARK.sub(",", text))


def _own_words(before: str) -> str:
    """The words since the last number. In `Was $20, 25% off, now $15` they are `now`."""
    return re.sub(r".*\d(?: ?% ?\w*)?", "", before.lower()[-40:], count=1)


def _beside(outline: Outline, position: int, other: int) -> str:
    """A piece close by, unless its sign and words belong to a number of its own."""
    if not 0 < len(text := outline.text(other)) <= 60:
        return ""
    count = _COUNT.fullmatch(text) if other < position else None
    if _DIGIT.search(text) and (not count or _split_sign(*count.groups())[0]):
        return ""
    return plain(text) if outline.are_close(position, other) else ""


def _further_pieces(outline: Outline, position: int) -> Iterator[str]:
    """The pieces that may hold more of a number. Its groups of thousands are set as it is."""
    for at in range(position + 1, position + split_prices.MAX_PIECES):
        if not split_prices.GOES_ON.fullmatch(text := outline.text(at)):
            return
        other = outline.box_at(at)
        is_apart = text[2:3].isdigit() and other.style != outline.box_at(position).style
        if (text[0].isdigit() and is_apart) or outline.appearance.is_struck(other.node):
            return
        if outline.are_close(position, at, 6):
            yield text


def _split_sign(before: str, after: str) -> tuple[str | None, str, str]:
    """The currency that touches a number, and the texts without it."""
    at_end, at_start = _sign_patterns()
    if before and (found := at_end.search(before, max(0, len(before) - 8))) and is_sign(found[1]):
        return found[1], before[: found.start()], after
    if after and (found := at_start.match(after)) and is_sign(found[1]):
        return found[1], before, after[found.end() :]
    return None, before, after


def _is_price(outline: Outline, position: int, digits: str, before: str, after: str) -> bool:
    """Without a currency, a number must be called a price, and look like money or stand alone."""
    near = (box for box in outline.box_at(position).lineage(3) if box.end - box.start <= 4)
    called = next((box for box in near if box.is_price), None)
    is_labelled = bool(words.PRICE_LABEL.search(before.lower()))
    if not is_labelled and not called:
        return False
    after = after or (outline.text(position + 1) if called and position + 1 < called.end else "")
    if re.search(r"[.,' ]\d\d", digits) or is_currency(word := first_word(after.strip())):
        return True
    return not word and (is_labelled or not before)


def _value(digits: str, sign: str | None, context: Context, locale: str | None) -> Decimal | None:
    # Shops' `lang` is often their template's. Few prices have three decimals, and those few are
    # in a dinar, or are small dollar and pound amounts that do not end in 0.
    is_dinar = sign in DINARS
    is_fine = is_dinar or (sign in ("$", "£") and re.fullmatch(r"\d\.\d\d[1-9]", digits))
    if THOUSANDS.fullmatch(digits) and not locale and not is_fine:
        digits = digits[:-4] + digits[-3:]
    digits = _DIGIT.sub(lambda digit: str(int(digit[0])), digits)
    try:
        return to_price(MachineText(digits) if is_dinar and not locale else digits, context, locale)
    except ValueError:
        return Decimal(digits.replace(".", "")) if is_fine and not is_dinar else None
