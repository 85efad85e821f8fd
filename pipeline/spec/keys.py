"""The value that each key of a spec takes, checked and brought to its one stored form."""

import dataclasses
import difflib
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from w3lib.encoding import resolve_encoding

from pipeline.errors import SpecError
from pipeline.spec import code
from pipeline.spec.document import as_bool, as_number, as_text, as_texts, read_text
from pipeline.spec.presets import PRESETS
from pipeline.values.locales import find_locale


def advise(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt word: the nearest choice, or else all of them."""
    choices = list(choices)
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{near[0]}"?'
    return f"Choose from: {', '.join(choices)}."


def known_keys(entry: Mapping[Any, Any], known: Iterable[str]) -> dict[str, Any]:
    """The entry as a dict. A misspelt key is refused."""
    for key in entry:
        if key in ("attr", "attribute") and "css" in known:
            raise SpecError("is not a known key. Write the selector like a::attr(href).", (key,))
        if key not in known:
            raise SpecError(f"is not a known key. {advise(str(key), known)}", (key,))
    return dict(entry)


def stated_keys(model: Any) -> dict[str, Any]:
    """The keys that differ from their defaults. A key added later so changes no fingerprint."""
    return {
        field.name: value
        for field in dataclasses.fields(model)
        if (value := getattr(model, field.name)) != field.default
    }


def normalise(model: Any, readers: Mapping[str, Callable[[Any], Any]]) -> None:
    """Check each key's value, and bring it to its one stored form."""
    for field in dataclasses.fields(model):
        value = getattr(model, field.name)
        if field.name in readers and value is not field.default:
            try:
                object.__setattr__(model, field.name, readers[field.name](value))
            except SpecError as error:
                raise SpecError(str(error), (field.name, *error.at)) from None


def _as_regex(value: object) -> str:
    try:
        return re.compile(as_text(value)).pattern
    except (re.error, OverflowError) as error:
        raise SpecError(
            f"is not a valid regular expression: {error}. Escape a literal ( [ * + ? with \\."
        ) from None


def _as_function(value: object) -> Callable[..., Any]:
    return value if callable(value) else code.import_function(as_text(value), None)


def _as_base_url(value: object) -> str:
    if not re.match(r"https?://[^/\s]+", url := as_text(value)):
        raise SpecError(f'"{url}" is not a full URL. Write it like https://shop.example/.')
    return url


def _as_encoding(value: object) -> str:
    if resolve_encoding(label := as_text(value)) is None:
        raise SpecError(f'"{label}" is unknown. Use a label such as utf-8 or windows-1251.')
    return label


def _one_of(choices: Collection[str]) -> Callable[[object], str]:
    def read(value: object) -> str:
        if (word := as_text(value)) not in choices:
            raise SpecError(f'"{word}" is unknown. {advise(word, choices)}')
        return word

    return read


def _as_path(value: object) -> str:
    if not re.fullmatch(r"(\*|\w+(\|\w+)*)(\.[@\w:-]+|\[\d+\])*", path := as_text(value).strip()):
        raise SpecError(f'"{path}" is not a path. Write it like Product.offers.price.')
    if path[0].islower() and "." not in path:
        raise SpecError(f'"{path}" names no type. Start with one, as in Product.{path}.')
    return path


def _as_locale(value: object) -> str:
    if (locale := find_locale(tag := as_text(value))) is None:
        raise SpecError(f'"{tag}" is unknown. Write it like de, de_DE or pt-BR.')
    return str(locale)


def _as_timezone(value: object) -> str:
    from pipeline.values.zones import find_zone

    if find_zone(name := as_text(value).strip()) is None:
        raise SpecError(f'"{name}" is unknown. Write it like Europe/Berlin, UTC or "+01:00".')
    return name


def _as_format(value: object) -> str:
    from pipeline.values.dates import EPOCH_FORMATS

    if (format := as_text(value)) in EPOCH_FORMATS:
        return format
    format = format.replace("%-", "%")  # As in %-d. strptime reads unpadded numbers anyway.
    directives = re.findall("%(.?)", format.replace("%%", ""))
    has_year = not {"Y", "y", "G"}.isdisjoint(directives)
    is_known = set(directives) <= set("aAbBdfGHIjmMpSuUVwWyYz")
    if not has_year or not is_known or len(set(directives)) < len(directives):
        raise SpecError(
            f'"{format}" is not a date format with a year. Write it like "%d.%m.%Y %H:%M", '
            "with %z for a UTC offset, or write unix or unix_ms."
        )
    # strptime would pass over these without a word.
    if "p" in directives and "I" not in directives:
        raise SpecError(f'"{format}" has %p, which needs a 12-hour clock. Write %I for the hour.')
    if "I" in directives and "p" not in directives:
        raise SpecError(f'"{format}" has %I without AM or PM. Add %p, or write %H for the hour.')
    if set(directives) & set("UVW") and not set(directives) & set("aAuwdj"):
        raise SpecError(f'"{format}" has a week but no day. Add the weekday, as %a or %u.')
    return format


def as_names(value: object, folder: str | None = None) -> tuple[tuple[str, ...], ...]:
    """Names for `mentions`, each followed by its aliases. Text is the path of a file of them."""
    if isinstance(value, str | os.PathLike):
        lines = read_text(Path(folder or "", value)).splitlines()
        value = [tuple(filter(str.strip, line.split("|"))) for line in lines if line.strip(" \t|")]
    names: list[tuple[str, ...]] = []
    for entry in value if isinstance(value, list | tuple) else [value]:
        if isinstance(entry, Mapping):
            names += [(as_text(name), *as_texts(aliases or ())) for name, aliases in entry.items()]
        else:
            names.append(as_texts(entry))
    if not names or not all(names):
        raise SpecError("is empty. List the names to look for, such as [PayPal, Stripe].")
    return tuple(tuple(spelling.strip() for spelling in name) for name in names)


FIELD_READERS: dict[str, Callable[[Any], Any]] = {
    "selector": as_text,
    "css": as_text,
    "xpath": as_text,
    "jsonld": _as_path,
    "microdata": _as_path,
    "meta": lambda name: as_text(name).strip(),
    "product": _one_of(PRESETS["product"]),
    "function": _as_function,
    "type": lambda kind: kind.__name__ if isinstance(kind, type) else as_text(kind),
    "many": as_bool,
    "regex": _as_regex,
    "raw": as_bool,
    "page": as_bool,
    "required": as_bool,
    "min_fill": as_number,
    "locale": _as_locale,
    "format": _as_format,
    "timezone": _as_timezone,
    "mentions": as_names,
    "match_case": as_bool,
}
SPEC_READERS: dict[str, Callable[[Any], Any]] = {
    "preset": _one_of(PRESETS),
    "locale": _as_locale,
    "timezone": _as_timezone,
    "rows": as_text,
    "require": as_text,
    "include": as_texts,
    "exclude": as_texts,
    "encoding": _as_encoding,
    "base_url": _as_base_url,
    "key": as_texts,
    "partition_by": as_texts,
}
