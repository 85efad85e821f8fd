"""Edits of a spec's text, line by line, so that the user's comments and other lines stay."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from itertools import pairwise, takewhile
from typing import Any, NamedTuple, Self

import yaml

from pipeline.errors import SpecError, UsageError
from pipeline.spec.document import as_texts, parse_yaml
from pipeline.spec.field import find_preset
from pipeline.spec.model import SELECTOR_KEYS
from pipeline.suggest.draft import Draft
from pipeline.suggest.yaml_text import NOTE, entry_lines, flow, long_form, scalar, setting_lines
from pipeline.values import TIME_TYPES

_NAMING_FIELDS = ("key", "partition_by")
# These say what a value is and not where it stands, so a field that is picked again keeps them.
KEPT_KEYS = ("type", "format", "locale", "timezone", "max_length", "many", "required", "min_fill")
_FLAGS = ("many", "page", "raw", "required")
_UNTICKED = re.compile(r"^( *)#<off> (.*\n?)", re.M)
_COUNTS = re.compile(r"^ *# ([\d.]+% filled |.* on [\d,]+ pages?\.$|Another kind ).*\n", re.M)
_ENTANGLED = (
    "This edit would change more of the spec than the field, as with a YAML anchor that others "
    "use. Make it in the spec's text."
)


def without_counts(text: str) -> str:
    """A suggested spec without the comments that the next edit or sample would make untrue."""
    return _COUNTS.sub("", text)


def add_field(text: str, draft: Draft) -> str:
    """`text` with the draft's fields at the end, and its `rows` and the like if it has none."""
    if "#<off> rows:" in text:  # The unticked fields are for rows that are gone.
        text = _UNTICKED.sub("", text)
    lines = _Lines(reduce(_without_unticked, draft.fields, text))
    for key in draft.data():
        if key not in (*lines.data, "fields"):
            lines.put(key, setting_lines(draft, key), is_field=False)
    for name, entry in draft.fields.items():
        _check_free(name, lines.fields)
        lines.put(name, entry_lines(name, entry))
    return lines.finish()


def replace_field(
    text: str, draft: Draft, as_fallback: bool = False, keeps_regex: bool = True
) -> str:
    """`text` with the draft's one field in the place of the field of that name, or after it."""
    ((name, new),) = draft.fields.items()
    old = (lines := _Lines(text)).entry(name)
    if "fields" not in old | new:  # Records share no keys with a value.
        kept = {key: old.pop(key) for key in KEPT_KEYS if key in old}
        new = {key: old[key] for key in ["regex"] * keeps_regex if key in old} | new | kept
        if as_fallback:
            own = {key: each for key, each in new.items() if key not in kept and key != "type"}
            earlier = old["first_of"] if list(old) == ["first_of"] else [old]
            new = {"first_of": [*earlier, own]} | kept
    return lines.put(name, entry_lines(name, new)).finish()


def retype_field(text: str, name: str, kind: str, format: str = "", regex: str = "") -> str:
    """`text` with another type for a field, and without the keys that only the old one takes."""
    preset = (lines := _Lines(text)).data.get("preset")
    is_built_in = preset and name in find_preset(preset).fields
    old = {} if is_built_in and name not in lines.fields else lines.entry(name)
    old |= {"type": (is_built_in or kind != "str") and kind, "format": format}
    old |= {"timezone": kind in TIME_TYPES and old.get("timezone")}
    old |= {"max_length": kind == "sections" and old.get("max_length")}
    new = {key: each for key, each in (old | {"regex": old.get("regex", regex)}).items() if each}
    return lines.put(name, entry_lines(name, new)).finish()


def field_names(text: str) -> list[str]:
    """The names of the text's own fields, with those that are unticked."""
    with suppress(SpecError):
        return list(data_of(_UNTICKED.sub(r"\1\2", text)).get("fields") or ())
    return list(data_of(text).get("fields") or ())


def tick_field(text: str, name: str, ticked: bool) -> str:
    """`text` with a field brought back, or turned into comments with the keys that need it."""
    on = {*(data_of(text).get("fields") or ()), name} - ({name} if not ticked else set())
    (lines := _Lines(_UNTICKED.sub(r"\1\2", text))).entry(name)
    off = lines.fields.keys() - on
    needless = [key for key in _NAMING_FIELDS if off & {*as_texts(lines.data.get(key, []))}]
    needless += ["history"] * ("key" in needless)
    needless += ["rows"] * all(lines.entry(each).get("page") for each in on)
    for key, is_field in [*((each, True) for each in off), *((each, False) for each in needless)]:
        lines.put(key, [f"#<off> {line}" for line in lines.get(key, is_field)], is_field, keep=True)
    return lines.finish()


def rename_field(text: str, name: str, new_name: str) -> str:
    """`text` with another name for a field, in `key` and `partition_by` too."""
    (lines := _Lines(_without_unticked(text, new_name))).entry(name)
    _check_free(new_name, lines.fields.keys() - {name})
    (first, *rest), span = lines.get(name), (lines.spans() or {})[name]
    lines.put(name, [scalar(new_name) + first[span.key_end :], *rest], keep=True)
    for setting in _NAMING_FIELDS:
        if name in as_texts(old := lines.data.get(setting, [])):
            new = new_name if old == name else [new_name if each == name else each for each in old]
            lines.put(setting, [f"{setting}: {flow(new)}"], is_field=False)
    return lines.finish()


def with_setting(text: str, name: str, value: str | list[str] | bool | None) -> str:
    """`text` with this value for one of the spec's own keys, or without the key for None."""
    lines = _Lines(_without_unticked(text, name, indent=""))
    return lines.put(name, [f"{name}: {flow(value)}"] * bool(value), is_field=False).finish()


def data_of(text: str) -> dict[str, Any]:
    """The spec as a mapping, in which every value is text."""
    data = parse_yaml(text, "spec", ".", SELECTOR_KEYS)[0] or {}
    if not isinstance(data, dict) or not isinstance(data.get("fields") or {}, dict):
        raise UsageError("The spec must have `fields`, with a name and a selector on each line.")
    return data


class _Span(NamedTuple):
    """The lines of an entry, and the columns of its key."""

    start: int
    end: int
    indent: int
    key_end: int = 0


class _Lines:
    """A spec in which each of its own keys and each field starts a line. Braces are opened."""

    def __init__(self, text: str) -> None:
        self.data, self._ending = data_of(text), "\r\n" if "\r\n" in text else "\n"
        self.fields, self._is_json = self.data.get("fields") or {}, False
        self._touched: set[str] = set()
        with suppress(ValueError):
            text, self._is_json = "\n".join(_opened(json.loads(text))), True
        text = text.removeprefix("\ufeff").rstrip("\r\n")
        self._lines = re.split("\r\n?|\n", text) if text else []
        if self.spans(is_field=False) is None:
            self._lines = [*_comments(self._lines), *_opened(self.data)]
        elif self.spans() is None:
            self.put("fields", _opened({"fields": self.fields}), is_field=False)

    def entry(self, name: str) -> dict[str, Any]:
        """A field's keys, in whichever form it is written."""
        if name not in self.fields:
            raise UsageError(f'The spec has no field "{name}" of its own. Check the spec\'s text.')
        entry = long_form(self.fields[name])
        return {k: (v == "true" or v) if k in _FLAGS else v for k, v in entry.items()}

    def spans(self, is_field: bool = True) -> dict[str, _Span] | None:
        """Where each field is written, or each of the spec's own keys. None if it is in braces."""
        try:
            node = yaml.compose("\n".join(self._lines), yaml.BaseLoader)
        except yaml.YAMLError:
            raise UsageError(_ENTANGLED) from None
        if is_field and node:
            node = next((value for key, value in node.value if key.value == "fields"), None)
        if not node or node.value == "":
            return {}
        if not isinstance(node, yaml.MappingNode) or node.flow_style:
            return None
        found = {}
        for key, _ in node.value:
            start, indent = key.start_mark.line, key.start_mark.column
            numbered = list(enumerate(self._lines))[start + 1 :]
            written = (each for each in numbered if re.match(r"\s*[^\s#]", each[1]))
            inside = re.compile(rf" {{{indent}}}(\s|- |[\]}}])")
            own = [start, *(n for n, _ in takewhile(lambda e: inside.match(e[1]), written))]  # noqa: B023
            found[key.value] = _Span(start, own[-1] + 1, indent, key.end_mark.column - indent)
        return found

    def get(self, name: str, is_field: bool = True) -> list[str]:
        """An entry's lines, without its indentation."""
        span = (self.spans(is_field) or {}).get(name, _Span(0, 0, 0))
        return [line.removeprefix(" " * span.indent) for line in self._lines[span.start : span.end]]

    def put(self, name: str, new: list[str], is_field: bool = True, keep: bool = False) -> Self:
        """Replace an entry, or add it last. `keep` says that `new` has its comments already."""
        if is_field and not self.get("fields", is_field=False):
            self.put("fields", ["fields:"], is_field=False)
        spans, outer = self.spans(is_field) or {}, _Span(0, len(self._lines), -2)
        outer = (self.spans(is_field=False) or {})["fields"] if is_field else outer
        last = max(spans.values(), default=_Span(0, outer.end, outer.indent + 2))
        span = spans.get(name, _Span(last.end, last.end, last.indent))
        above, below = self._lines[: span.start], self._lines[span.end :]
        if name in spans and not keep:
            new = [*_comments(self.get(name, is_field)), *new]
            while above and NOTE.match(above[-1].strip()):
                above.pop()
        self._lines = [*above, *(line and " " * span.indent + line for line in new), *below]
        self._touched.add(name if is_field else f" {name}")
        return self

    def finish(self) -> str:
        """The text, in JSON if it was, unless the edit has changed an entry that it left alone."""
        text, now = "".join(line + self._ending for line in self._lines), None
        with suppress(SpecError):
            now = _entries(data_of(text))
        before = {
            key: each for key, each in _entries(self.data).items() if key not in self._touched
        }
        if now is None or any(now.get(key) != each for key, each in before.items()):
            raise UsageError(_ENTANGLED)
        if self._is_json:  # It has no comments, so an unticked field is gone.
            return json.dumps(yaml.safe_load(text), indent=2, ensure_ascii=False) + self._ending
        return text


def _entries(data: dict[str, Any]) -> dict[str, Any]:
    """The fields, and the spec's other keys after a space, with which no field's name starts."""
    others = {f" {key}": each for key, each in data.items() if key != "fields"}
    return others | (data.get("fields") or {})


def _opened(data: dict[str, Any]) -> list[str]:
    lines = [f"{scalar(key)}: {flow(each)}" for key, each in data.items() if key != "fields"]
    fields = (f"  {scalar(key)}: {flow(each)}" for key, each in (data.get("fields") or {}).items())
    return [*lines, "fields:", *fields] if "fields" in data else lines


def _comments(lines: list[str]) -> list[str]:
    """Those between the tokens, since a selector may have a `#` too."""
    text = "\n".join(lines)
    tokens: Iterable[Any] = yaml.scan(text)
    gaps = (text[a.end_mark.index : b.start_mark.index] for a, b in pairwise(tokens))
    return [comment for gap in gaps for comment in re.findall("#.*", gap)]


def _without_unticked(text: str, name: str, indent: str = " +") -> str:
    """An unticked entry gives up its name to a new one."""
    return re.sub(rf"(?m)^({indent}#<off> ){re.escape(scalar(name))}:.*\n?(\1[ -].*\n?)*", "", text)


def _check_free(name: str, taken: Iterable[str]) -> None:
    if name.lower() in map(str.lower, taken):
        raise UsageError(f'The spec has a field "{name}" already. Choose another name.')
