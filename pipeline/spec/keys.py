"""The value that each key of a spec takes, checked and brought to its one stored form."""

import dataclasses
import difflib
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from w3lib.encoding import resolve_encoding

from pipeline.errors import SpecError
from pipeline.spec import code
from pipeline.spec.document import as_list, as_text, as_texts, read_text
from pipeline.values.locales import find_locale


def advise(word: str, choices: Iterable[str]) -> str:
    """The remedy for a misspelt word: the nearest choice, or else all of them."""
    choices = list(choices)
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{near[0]}"?'
    return f"Choose from: {', '.join(choices)}."


def key(read: Callable[[Any], Any], default: Any = None, **traits: Any) -> Any:
    """Declare a dataclass's attribute as a key of a document. `read` checks and converts its value.

    With the trait `is_selector`, YAML that would misread the value is refused. With `names_files`,
    `read` also takes the folder in which to find them. `needs` is another key without which this
    one has no effect, and `types` are the only types on which it has one.
    """
    return dataclasses.field(default=default, metadata={"read": read, **traits})


def keys_with(trait: str, model: Any) -> dict[str, Any]:
    """The keys of the dataclass `model` that have `trait`, each with its value."""
    return {f.name: f.metadata[trait] for f in dataclasses.fields(model) if trait in f.metadata}


def known_keys(entry: Mapping[Any, Any], known: Collection[str]) -> dict[str, Any]:
    """The entry as a dict. A misspelt key is refused."""
    for name in entry:
        if name in ("attr", "attribute") and "css" in known:
            raise SpecError("is not a known key. Write the selector like a::attr(href).", (name,))
        if name not in known:
            raise SpecError(f"is not a known key. {advise(str(name), known)}", (name,))
    return dict(entry)


@contextmanager
def within(*at: str) -> Iterator[None]:
    """Note on a SpecError that it arose under the keys `at`."""
    try:
        yield
    except SpecError as error:
        raise SpecError(str(error), (*at, *error.at)) from None


def stated_keys(model: Any) -> dict[str, Any]:
    """The keys that differ from their defaults. So a new key changes no old fingerprint."""
    return {
        field.name: value
        for field in dataclasses.fields(model)
        if (value := getattr(model, field.name)) != field.default
    }


def normalise(model: Any) -> None:
    """Check each key's value, and bring it to its one stored form."""
    for field in dataclasses.fields(model):
        value = getattr(model, field.name)
        if "read" in field.metadata and value is not field.default:
            with within(field.name):
                object.__setattr__(model, field.name, field.metadata["read"](value))


def as_regex(value: object) -> str:
    if "\b" in as_text(value):
        raise SpecError(
            "holds a backspace, which is what \\b means in double quotes. "
            "Write it in 'single quotes', or in Python as a raw string."
        )
    try:
        return re.compile(as_text(value)).pattern
    except (re.error, OverflowError) as error:
        raise SpecError(
            f"is not a valid regular expression: {error}. Escape a literal ( [ * + ? with \\."
        ) from None


def as_function(value: object, folder: str | None = None) -> Callable[..., Any]:
    return value if callable(value) else code.import_function(as_text(value), folder)


def as_base_url(value: object) -> str | dict[str, str]:
    """One URL for the whole source, or one for each of some folders."""
    if not isinstance(value, Mapping):
        return _as_full_url(value)
    folders = (as_header(name).replace("\\", "/").removeprefix("./").strip("/") for name in value)
    return dict(sorted(zip(folders, map(_as_full_url, value.values()), strict=True)))


def _as_full_url(value: object) -> str:
    if not re.match(r"https?://[^/\s]+", url := as_text(value)):
        raise SpecError(f'"{url}" is not a full URL. Write it like https://shop.example/.')
    return url


def as_page_globs(value: object) -> tuple[str, ...]:
    """A field's `exclude`, which is easily taken for a list of elements."""
    for glob in (globs := as_texts(value)):
        if "/" not in glob and re.search(r"(?:^|[\s,>])[.#][\w-]", glob):
            raise SpecError(
                f'names pages by their paths, and "{glob}" is a selector. To leave elements out '
                f'of a value, use `without`. For a folder of that name, write "{glob}/".'
            )
    return globs


def as_encoding(value: object) -> str:
    if resolve_encoding(label := as_text(value)) is None:
        raise SpecError(f'"{label}" is unknown. Use a label such as utf-8 or windows-1251.')
    return label


def one_of(choices: Collection[str], value: object) -> str:
    if (word := as_text(value)) not in choices:
        raise SpecError(f'"{word}" is unknown. {advise(word, choices)}')
    return word


def as_type(value: object) -> str:
    return value.__name__ if isinstance(value, type) else as_text(value)


def as_path(value: object) -> str:
    if not re.fullmatch(r"(\*|\w+(\|\w+)*)(\.[@\w:-]+|\[\d+\])*", path := as_text(value).strip()):
        raise SpecError(f'"{path}" is not a path. Write it like Product.offers.price.')
    if path[0].islower() and "." not in path:
        raise SpecError(f'"{path}" names no type. Start with one, as in Product.{path}.')
    return path


def as_header(value: object) -> str:
    return str(value) if type(value) is int else as_text(value)


def as_labels(value: object) -> tuple[str, ...]:
    return tuple(map(as_header, as_list(value)))


def as_locale(value: object) -> str:
    if (locale := find_locale(tag := as_text(value))) is None:
        raise SpecError(f'"{tag}" is unknown. Write it like de, de_DE or pt-BR.')
    return str(locale)


def as_timezone(value: object) -> str:
    from pipeline.values.zones import find_zone

    if find_zone(name := as_text(value).strip()) is None:
        raise SpecError(f'"{name}" is unknown. Write it like Europe/Berlin, UTC or "+01:00".')
    return name


def as_format(value: object) -> str:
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
        try:
            lines = read_text(Path(folder or "", value)).splitlines()
        except SpecError as error:
            raise SpecError(f"must be a [list] or a file. {error}") from None
        value = [tuple(filter(str.strip, line.split("|"))) for line in lines if line.strip(" \t|")]
    names: list[tuple[str, ...]] = []
    for entry in as_list(value):
        if isinstance(entry, Mapping):
            names += [(as_text(name), *as_texts(aliases or ())) for name, aliases in entry.items()]
        else:
            names.append(as_texts(entry))
    if not names or not all(names):
        raise SpecError("is empty. List the names to look for, such as [PayPal, Stripe].")
    return tuple(tuple(spelling.strip() for spelling in name) for name in names)
