"""A product's codes and brand: after a label, in a form field, or in the page's address."""

import re
from collections import Counter
from urllib.parse import unquote

from pipeline.evidence import words
from pipeline.evidence.labels import labelled
from pipeline.evidence.outline import Outline
from pipeline.evidence.shapes import CODE
from pipeline.extraction.context import Context

_SPACED_CODE = re.compile(r"([A-Z]{1,5} \d\d+(?: [A-Z\d]{1,5})+)")
_IN_SOURCE = [
    re.compile(rb"""%b\\?["']?\s?[:=]\s?\\?["']?((?=[\w-]{0,40}\d)[\w-]{3,40})["'\\,;}]""" % key)
    for key in (rb"sku", rb"roduct[_-]?id", rb"prodid", rb"item[_-]?id")
]
_FIELDS = (
    "input[name*=sku i], input[name*=product i], input[name*=item i], input[name*=goods i], "
    "input[name*=article i], input[name*=listing i], input[name=pid i], "
    "input[name=asin i], input[name=add-to-cart], button[name=add-to-cart]"
)
_ID_NAME = (
    r"(?:sku|asin|pid|add-to-cart"
    r"|(?:id[_-])?(?:products?|item|goods|sku|prod|article|listing)(?:[_-]?(?:id|no|code|sku))?)"
)
_ID_PARAMETER = re.compile(rf"[?&/](?:id|{_ID_NAME})=([\w-]*\d[\w-]*)", re.I)
_PATH_ID = re.compile(
    r"(?<![A-Za-z0-9])(?:[a-z]{0,2}(\d{5,})|((?=[A-Z]*\d)[A-Z0-9]{7,}))(?![A-Za-z0-9])"
)


def classed_code(outline: Outline, heading: int) -> str | None:
    """A code close after the heading, in an element that is called the SKU."""
    for position, text in enumerate(outline.pieces[heading : heading + 20], heading):
        if 3 < len(text) <= 40 and (code := CODE.fullmatch(text)):
            own = (box for box in outline.box_at(position).lineage(2) if box.end - box.start < 3)
            is_called_so = any(words.SKU_CLASS.search(box.hints.text) for box in own)
            if is_called_so and outline.is_main(position, heading):
                return code[1]
    return None


def labelled_code(outline: Outline, heading: int, labels: str) -> str | None:
    """The first value of `labelled` that starts with a code, and not a count like `10 left`."""
    values = (v for v in labelled(outline, heading, labels) if not re.match(r"\d{1,3} [a-z]", v))
    codes = (_SPACED_CODE.fullmatch(value) or CODE.match(value) for value in values)
    return next((code[1] for code in codes if code and 3 <= len(code[1]) <= 40), None)


def labelled_gtin(outline: Outline, heading: int) -> str | None:
    """The first GTIN after a label. Few pieces end in a long number, so only those are tried."""
    ends = (n for n, text in enumerate(outline.pieces) if text[-1].isdigit() and len(text) >= 8)
    among = {max(0, end - back) for end in ends for back in range(3)}
    shown = labelled(outline, heading, words.GTIN_LABELS, among)
    return next(filter(None, map(as_gtin, shown)), None)


def as_gtin(text: str) -> str | None:
    """The digits of an EAN, UPC or ISBN-13, if its check digit is right."""
    digits = re.sub(r"[ -]", "", text)
    if not re.fullmatch(r"\d{8}|\d{12,14}", digits, re.A) or not int(digits):
        return None
    total = sum(int(digit) * (3 if n % 2 else 1) for n, digit in enumerate(reversed(digits)))
    return None if total % 10 else digits


def form_code(context: Context) -> str | None:
    """The product's id in the page's forms, if they name only one."""
    engine, found = context.engine, dict[str, set[str]]()
    for node in engine.all_finder(_FIELDS, False)(context.document):
        name, value = (engine.attribute(node, key) or "" for key in ("name", "value"))
        if re.fullmatch(_ID_NAME, name, re.I) and len(value) > 2 and CODE.fullmatch(value):
            found.setdefault(name.lower(), set()).add(value)
    sku_first = sorted(found, key=lambda name: "sku" not in name)
    return next((found[name].pop() for name in sku_first if len(found[name]) == 1), None)


def source_code(context: Context) -> str | None:
    """A SKU or product id that the page's scripts and attributes name far more than any other."""
    body = context.page.body
    folded = body.lower()
    for pattern in _IN_SOURCE:
        found = Counter(body[slice(*each.span(1))] for each in pattern.finditer(folded))
        (code, most), (_, next_most) = [*found.most_common(2), (b"", 0), (b"", 0)][:2]
        if code and most >= 2 * next_most:
            return code.decode()
    return None


def as_in_address(sku: str, context: Context) -> str:
    """A stated SKU, less the suffix of a first variant if the page's address names the rest."""
    stem, address = re.sub(r"[-_]\d{1,3}$", "", sku), context.canonical or context.url or ""
    is_named = re.search(rf"(?<![A-Za-z0-9]){re.escape(stem)}(?![A-Za-z0-9])", address)
    return stem if len(stem) > 5 and is_named and sku not in address else sku


def address_code(context: Context) -> str | None:
    """An id in the page's address that the page also uses on its own, outside of links."""
    for address in filter(None, (context.canonical, context.url)):
        address = unquote(re.sub(r"^\w*:?//[^/]*|#.*", "", address[:2000]))
        in_path = [digits or code for digits, code in _PATH_ID.findall(address.partition("?")[0])]
        for code in [*_ID_PARAMETER.findall(address), *reversed(in_path)][:5]:
            alone = rb"%b(?<=[\"'>:=\s\[(]%b)[\"'<,;\s\])}&]" % ((re.escape(code.encode()),) * 2)
            if len(code) > 2 and re.search(alone, context.page.body):
                return str(code)
    return None
