"""The type and the locale that values suggest, and whether the sample bears them out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from pipeline import values
from pipeline.evidence.shapes import MONEY, is_amount, names_price
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.align.naming import free_name
from pipeline.suggest.draft import Draft
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import LINKS, Occurrence
from pipeline.suggest.regexes import without
from pipeline.suggest.trial import Entry, try_spec

IDENTIFIER = re.compile(r"sku|gtin|isbn|(\b|_)(ean|upc|mpn|asin|id)(?![a-z])")
_CODE = re.compile(rf"{IDENTIFIER.pattern}|code|number|model|ref|phone|zip|version")
_MEASURE = re.compile(r"-?\d[\d.,]* ([^\W\d_]{1,3})")
# A text with no letter or digit, such as a dash, stands for a missing value.
WORDED = r"^.*\w.*"
_NO_PLAIN_TEXT = {"type", "regex", "many", "fields", "first_of"}
# Structured data and attributes are written for programs, and so in no locale.
_FOR_PROGRAMS = re.compile(r"'(jsonld|meta)':|::attr")
# One for each way to write numbers and dates, and the commonest names of months.
_LOCALES = ("en_US", "en_GB", "de_DE", "fr_FR", "es_ES")


def type_at(name: str, occurrence: Occurrence) -> str | None:
    """A type worth trying for the value that stands there."""
    is_link = (occurrence.part or "")[1:] in LINKS and occurrence.value == occurrence.text
    return "url" if is_link else likely_type(name, occurrence.value, occurrence.text)


def likely_type(name: str, value: str, context: str = "") -> str | None:
    """A type worth trying on the sample."""
    if is_amount(value) and (names_price(name) or MONEY.search(context or value)):
        return "price"
    if re.fullmatch(r"\d{4}-\d\d-\d\d[T ]\d.+", value):
        return "datetime"
    if re.search(r"\b(19|20)\d\d\b", value) and 3 <= len(re.findall(r"\w+", value)) <= 5:
        return "date"
    # A code made of digits is text: its leading zeros matter, and nobody adds two up.
    if _CODE.search(name.lower()):
        return None
    if re.fullmatch(r"\d\d?([./])\d\d?\1\d\d", value):
        return "date"
    if re.fullmatch(r"-?(0|[1-9]\d{0,3}|[1-9]\d{0,2}([,. ]\d{3})+)", value):
        return "int"
    return "float" if re.fullmatch(r"-?\d+[.,]\d+", value) else None


def _settled_locale(typed: Sequence[tuple[str, str]], page: Page) -> str | None:
    """The locale in which these types and texts are written, unless the page says so itself."""
    around = Context(page, None, lexbor)
    numbers = " ".join(text for kind, text in typed if kind in values.NUMBER_TYPES)
    decimal = re.findall(r"\d([.,])\d\d?(?![\d.,])", numbers)
    marks = {mark for mark in ".," if decimal.count(mark) > max(2, 0.8 * len(decimal))}

    def read(kind: str, text: str, locale: str) -> object:
        with suppress(ValueError):
            return values.converter(kind, locale=locale)(text, around)
        return None

    locales = (each for each in (around.lang, *_LOCALES) if each and typed)
    fitting = (one for one in locales if all(read("int", f"1{m}500", one) is None for m in marks))
    readings = {locale: [read(kind, text, locale) for kind, text in typed] for locale in fitting}
    fewest = min((found.count(None) for found in readings.values()), default=0)
    best = [locale for locale, found in readings.items() if found.count(None) == fewest]
    agree = 0 < len(best) < len(_LOCALES) and all(readings[b] == readings[best[0]] for b in best)
    return best[0] if agree and best[0] != around.lang else None


def try_with_types(
    draft: Draft, likely: Mapping[str, str | None], add: bool, pages: list[Page], visit: Visit
) -> None:
    """Run the draft's trial. A `likely` type that fits is noted, or with `add` put in the spec."""
    entries = {name: entry for name, entry, _ in _entries(draft.fields)}
    types = {name: kind for name, kind in likely.items() if kind and "type" not in entries[name]}
    wanted = PathFilter(draft.settings.get("include", ()))
    pages = [page for page in pages if wanted.keeps(page.path)]
    for name, kind in types.items():
        entries[name]["type"] = kind
    draft.trial = try_spec(Spec.from_dict(draft.data()), pages, visit)
    troubled = {problem["field"] for problem in draft.trial.problems}
    if not add:
        draft.fitting_types = {name: kind for name, kind in types.items() if name not in troubled}
    if unwanted := [name for name in types if name in troubled or not add]:
        for name in unwanted:
            del entries[name]["type"]
        draft.trial = try_spec(Spec.from_dict(draft.data()), pages, visit)


def add_types(draft: Draft, pages: list[Page], visit: Visit) -> None:
    """Give the draft the types and the locale that all values of its trial bear out."""
    try_with_types(draft, {}, True, pages, visit)
    texts = {name: found for name, _, found in _entries(draft.fields, draft.trial.rows)}
    for name, entry in list(draft.fields.items()):
        is_plain = len(texts[name]) > 3 and not entry.keys() & _NO_PLAIN_TEXT
        worded = [text for text in texts[name] if re.search(WORDED, text)]
        units = {found and found[1] for found in map(_MEASURE.fullmatch, texts[name])}
        if is_plain and 0 < len(worded) < len(texts[name]):
            entry["regex"], texts[name] = WORDED, worded
        if is_plain and len(units) == 1 and (unit := units.pop()):
            new = free_name(f"{name} {unit.lower()}", draft.fields)
            # A text with another unit stays whole, and so is a recorded problem.
            entry["regex"] = without("", f" {unit}")
            texts[new] = [text.rpartition(" ")[0] for text in texts[name]]
            draft.fields = {new if key == name else key: f for key, f in draft.fields.items()}
    entries = {name: each for name, each, _ in _entries(draft.fields)}
    likely = {name: _type_of(name, texts[name]) for name in entries}
    shown = (name for name, entry in entries.items() if not _FOR_PROGRAMS.search(str(entry)))
    typed = [(kind, text) for name in shown if (kind := likely[name]) for text in texts[name][:50]]
    if locale := _settled_locale(list(dict.fromkeys(typed)), pages[0]):
        draft.settings["locale"] = locale
    try_with_types(draft, likely, True, pages, visit)


def _type_of(name: str, texts: list[str]) -> str | None:
    """The one type that all texts suggest. Whole numbers may stand among fractions."""
    name = name.rpartition(".")[2]
    kinds = {"url" if name in ("url", "image") else likely_type(name, text) for text in set(texts)}
    if "price" in kinds or kinds == {"int", "float"}:
        return "price" if "price" in kinds else "float"
    return kinds.pop() if len(kinds) == 1 else None


def _entries(
    fields: Mapping[str, Entry], rows: Sequence[Entry] = (), prefix: str = ""
) -> Iterator[tuple[str, Entry, list[str]]]:
    """Each field and nested field, with its texts in the rows."""
    for name, entry in fields.items():
        cells = (row[name] if isinstance(row[name], list) else [row[name]] for row in rows)
        found = [each for cell in cells for each in cell if each]
        yield prefix + name, entry, [each for each in found if isinstance(each, str)]
        yield from _entries(entry.get("fields", {}), found, f"{prefix}{name}.")
