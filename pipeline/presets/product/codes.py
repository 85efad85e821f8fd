"""A product's codes: after a label, in the page's source, or in its address."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from pipeline.evidence import words
from pipeline.evidence.labels import labelled
from pipeline.evidence.outline import Outline
from pipeline.evidence.shapes import CODE, find
from pipeline.extraction.context import Context

_SPACED_CODE = re.compile(r"([A-Z]{1,5} \d\d+(?: [A-Z\d]{1,5})+)")
# A key in a script, an attribute, a form's field or an element's class, and the code after it.
_NAMED = (
    rb"""(?! ?: ?\w)\\?["']?\s*([:=>]|value=)\s*\\?["']?"""
    rb"""((?=[\w.-]{0,40}[\d-])\w[\w.-]{2,40})\s*["'\\,;}<>]"""
)
_SKU = re.compile(b'sku(?<!itemprop="sku)' + _NAMED)
_LINKED_DATA = re.compile(rb"ld\+json[^<]*+")
_PRODUCT_ID = re.compile(rb"(?:product|prod|item)[_-]?(?:id|code|number|ref)" + _NAMED)
_ID_PARAMETER = re.compile(r"(?i)[?&/](?:id\w*|sku|product|item|\w+(?:id|no|code))=(\w*\d[\w-]+)")
_PATH_ID = re.compile(
    r"(?<![A-Za-z0-9])(?:[a-z]{0,2}(\d{5,})|((?=[A-Z]*\d)[A-Z0-9]{7,}))(?![A-Za-z0-9])"
)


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


class SourceCodes:
    """What a page's scripts, attributes and address call a product's code."""

    def __init__(self, context: Context) -> None:
        # What structured data says of the page's own product has been read. The rest is another's.
        self._body = _LINKED_DATA.sub(b"", context.page.body).replace(b"&quot;", b'"')
        self._folded = self._body.lower()
        address = f"{context.canonical or ''} {context.url or ''}"[:4000]
        self._address = unquote(re.sub(r"\w*:?//[^/]*|#\S*", "", address))
        self._ids = [code for code in self._named(_PRODUCT_ID) if len(code) > 3]

    def shown_alone(self, pieces: list[str]) -> str | None:
        """A product's id that is one of these pieces of text."""
        return next((code for code in self._ids if code in pieces), None)

    def likeliest_first(self, pieces: list[str]) -> Iterator[str]:
        """The codes, first one that a visitor sees alone among `pieces`."""
        address, skus = self._address, self._named(_SKU)
        yield from filter(None, [self.shown_alone(pieces), *skus])
        in_path = map("".join, _PATH_ID.findall(re.sub(r"\?\S*", "", address)))
        in_address = [*_ID_PARAMETER.findall(address), *reversed(list(in_path))][:10]
        for code in in_address:
            alone = rb"%b(?<=[\"'>:=\s\[(]%b)[\"'<,;\s\])}&]" % ((re.escape(code.encode()),) * 2)
            if re.search(alone, self._body):
                yield code
        yield from (code for code in self._ids if find(" ".join(pieces), code))

    def _named(self, key: re.Pattern[bytes]) -> list[str]:
        """The codes after a key, those in JSON first."""
        matches = key.finditer(self._folded)
        found = [(one[1] == b":", self._body[slice(*one.span(2))].decode()) for one in matches]
        found = [each for each in found if each[1].isupper() or re.search(r"\d", each[1])]
        kept = [code for is_json, code in found if is_json]
        # Where the markup has several, they are those of a list's cards.
        marked = dict.fromkeys(code for is_json, code in found if not is_json)
        kept += (code for code in marked if len(marked) == 1 or code in self._address)
        return list(dict.fromkeys(kept))[:200]
