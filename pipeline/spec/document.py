"""YAML as people type it: every scalar is text until its key says otherwise, and has a line."""

import json
import os
import re
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.credentials import hidden
from pipeline.errors import SpecError

Keys = tuple[str | int, ...]
_MAX_BYTES = 16 * 2**20
_MAX_ENTRIES = 1_000_000
_QUOTE_ADVICE = "Put a value that holds [ ] { } , : # * @ % or a backslash in 'single quotes'."
# What shows that a # belongs to these keys' values, as in `Item #` and `Order #(\d+)`.
_AFTER_A_HASH = {
    **dict.fromkeys(("column", "label"), r"(?![ \t#])"),
    "regex": r"(?=[(\[\\?.])(?=.*(?:[\[\\|*+]|\(\.))",
}


@dataclass(frozen=True)
class Origin:
    """Where a document came from, so that errors can name a line."""

    name: str | None = None
    folder: str | None = None
    selector_keys: Collection[str] = ()
    lines: dict[Keys, int] = field(default_factory=dict)
    text: str = ""

    @contextmanager
    def locating(self, *under: str) -> Iterator[None]:
        """Start a SpecError's message with the file, line and entry, found `under` these keys."""
        try:
            yield
        except SpecError as error:
            at = whole = (*under, *error.at)
            if at[:1] == ("fields",) and len(at) > 1:
                names, rest = _field_names(at)
                subject = f'field "{names}"'
                # A complaint about the field as a whole carries a key only for the line's sake.
                if rest and not str(error).startswith(("has ", "needs ")):
                    subject += f": {at[-1]}"
            else:
                subject = str(at[-1]) if at else "the spec"
                if at[:-1] == ("rows",):
                    subject = "rows" if str(error).startswith("has ") else f'rows key "{subject}"'
            while at and at not in self.lines:
                at = at[:-1]
            place = f"{self.name}:{self.lines.get(at, 1)}: " if self.name else ""
            raise SpecError(f"{place}{subject} {error}", whole) from None

    def holds_selector(self, at: Keys) -> bool:
        """Whether the entry `at` is a selector."""
        keys = [key for key in at if isinstance(key, str)]
        is_field = len(keys) > 1 and not _field_names(tuple(keys))[1]
        return is_field or (bool(keys) and keys[-1] in self.selector_keys)


def _field_names(at: Keys) -> tuple[str, Keys]:
    """The field that `at` lies in, such as `offers.price`, and the keys that lead on from it."""
    names: list[str] = []
    while len(at) > 1 and at[0] == "fields":
        names, at = [*names, str(at[1])], at[2:]
    return ".".join(names), at


def read_text(path: str | os.PathLike[str]) -> str:
    """A file that the user typed: UTF-8, or what its byte order mark says."""
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise SpecError(f"{name}: cannot read it ({error.strerror}). Check the path.") from None
    if len(content) > _MAX_BYTES:
        raise SpecError(f"{name}: is over {_MAX_BYTES >> 20} MB. Check that it is the right file.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SpecError(f"{name}:{line}: is not UTF-8 text. Save the file as UTF-8.") from None


def read_yaml(
    path: str | os.PathLike[str], selector_keys: Collection[str] = ()
) -> tuple[object, Origin]:
    """A YAML file as dicts, lists and text, with the line of each entry."""
    return parse_yaml(
        read_text(path), os.fspath(path), str(Path(path).resolve().parent), selector_keys
    )


def parse_yaml(
    text: str, name: str, folder: str, selector_keys: Collection[str]
) -> tuple[object, Origin]:
    """The same for text. Errors call it `name`, and the files that it names are in `folder`."""
    import yaml

    with suppress(ValueError, RecursionError):
        json.loads(text)
        text = text.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not.
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        origin = Origin(name, folder, selector_keys, text=text)
        return root and _plain(root, (), origin), origin
    except yaml.MarkedYAMLError as error:
        from pipeline.spec.slips import explain

        line, remedy = explain(text, error)
        remedy = remedy or f"{error.problem}. {_QUOTE_ADVICE}"
        raise SpecError(f"{name}:{line}: not valid YAML: {remedy}") from None
    except (yaml.YAMLError, RecursionError) as error:
        reason = str(error).splitlines()[0]
        raise SpecError(f"{name}: not valid YAML: {reason}. Check the file.") from None


def for_sharing(data: object) -> str:
    """A spec's data as JSON, for a dataset to keep. Comments and logins may hold secrets."""
    if isinstance(data, Mapping) and (base := data.get("base_url")):
        is_one = isinstance(base, str)
        data = {**data, "base_url": hidden(base) if is_one else {k: hidden(base[k]) for k in base}}
    return json.dumps(data)


def _plain(node: Any, at: Keys, origin: Origin) -> object:
    """A node of PyYAML as dicts, lists and text. Its lines are noted in `origin`."""
    origin.lines.setdefault(at, node.start_mark.line + 1)
    if len(origin.lines) > _MAX_ENTRIES:
        raise SpecError(f"{origin.name}: has over {_MAX_ENTRIES:,} entries. Check its aliases.")
    if node.id == "sequence":
        written = origin.text[node.start_mark.index : node.end_mark.index]
        if origin.holds_selector(at) and re.fullmatch(r"\[[\w-]+([~|^$*]?=[^],]*)?\]", written):
            raise SpecError(
                f"{origin.name}:{node.start_mark.line + 1}: YAML reads {written} as a list. "
                f"Put an attribute selector in quotes: '{written}'."
            )
        return [_plain(item, (*at, n), origin) for n, item in enumerate(node.value)]
    if node.id == "scalar":
        return _scalar(node, at, origin)
    mapping: dict[str, object] = {}
    merged: dict[str, object] = {}
    for key, value in node.value:
        name, line = key.value, key.start_mark.line + 1
        if not isinstance(name, str):
            raise SpecError(f"{origin.name}:{line}: has a key that is not text. {_QUOTE_ADVICE}")
        if name in mapping:
            raise SpecError(
                f'{origin.name}:{line}: "{name}" is given twice, first on line '
                f"{origin.lines[(*at, name)]}. Rename or remove one."
            )
        lacks_colon = value.end_mark.index == key.end_mark.index
        if lacks_colon and mapping and "mentions" not in at:  # A name there needs no aliases.
            raise SpecError(
                f'{origin.name}:{line}: YAML reads "{name}" as a key, since it follows a comma. '
                "Put a value that holds a comma in 'single quotes', or write a colon and a space."
            )
        origin.lines[(*at, name)] = line
        entry = _plain(value, (*at, name), origin)
        sources = entry if isinstance(entry, list) else [entry]
        if name == "<<" and all(isinstance(source, dict) for source in sources):
            merged = dict(ChainMap(merged, *sources))
        else:
            # Programs that write specs leave a key of the spec, of rows or of a field unset so.
            has_keys = at in ((), ("rows",)) or (at[0] == "fields" and len(at) > 1)
            is_unset = has_keys and entry == "null" and not value.style
            mapping[name] = None if is_unset else entry
    return {name: entry for name, entry in (merged | mapping).items() if entry is not None}


def _scalar(node: Any, at: Keys, origin: Origin) -> object:
    # `div #price` would silently become `div`. A real comment has a space after its #.
    key = next((each for each in reversed(at) if isinstance(each, str)), "")
    is_selector = origin.holds_selector(at)
    start = "[A-Za-z_]" if is_selector else _AFTER_A_HASH.get(key)
    gap = " " if node.value else r"[ \t]*"
    rest = start and re.compile(rf"{gap}(#{start}.*)").match(origin.text, node.end_mark.index)
    if rest and not node.style:
        whole = f"{node.value} {rest[1]}".strip()
        quoted = f'"{whole}"' if is_selector else f"'{whole}'"
        raise SpecError(
            f"{origin.name}:{node.end_mark.line + 1}: YAML reads {rest[1].strip()} as a comment. "
            f"If it is part of the value, write {quoted}; if not, put a space after the #."
        )
    # JSON escapes an emoji as two halves, which YAML leaves apart.
    return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_text(value: object) -> str:
    """The value of a key that takes text."""
    if isinstance(value, str) and value.strip():
        return value
    if not value or isinstance(value, str):
        raise SpecError("is empty. Give it a value, in quotes if it starts with #.")
    raise SpecError(f"must be text, not {value!r}. {_QUOTE_ADVICE}")


def as_list(value: object) -> Sequence[object]:
    """The value of a key that takes one thing or a list of them."""
    return value if isinstance(value, list | tuple) else [value]


def as_texts(value: object) -> tuple[str, ...]:
    """The value of a key that takes one text or a list of them."""
    return tuple(map(as_text, as_list(value)))


def as_bool(value: object) -> bool:
    """The value of a key that takes true or false."""
    word = str(value).lower()
    if word not in ("true", "yes", "on", "false", "no", "off"):
        raise SpecError(f"must be true or false, not {value!r}.")
    return word in ("true", "yes", "on")


def as_number(value: object) -> float:
    """The value of a key that takes a number. `95%` is 0.95."""
    text = str(value).strip()
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise SpecError(f"must be a number, not {value!r}.") from None


def as_count(value: object, least: int = 1) -> int:
    """The value of a key that takes a whole number."""
    if not re.fullmatch(r"[0-9]{1,12}", str(value).strip()) or int(str(value)) < least:
        raise SpecError(f"must be a whole number in plain digits, {least} or more, not {value!r}.")
    return int(str(value))


def as_size(value: object, least: int, most: float, example: str) -> int:
    """The value of a key that takes bytes, such as `2GB`. `example` tells of the limits."""
    from dask.utils import parse_bytes

    with suppress(ValueError, OverflowError):
        if least <= (size := parse_bytes(str(value))) <= most:
            return size
    raise SpecError(f"must be a size {example}, not {value!r}.")
