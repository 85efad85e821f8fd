"""Adding, replacing, renaming and removing a field in a spec's text. The user's comments stay."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from pipeline.errors import SpecError, UsageError
from pipeline.spec.document import as_texts, json_as_yaml, parse_yaml
from pipeline.spec.field import find_preset
from pipeline.spec.model import SELECTOR_KEYS
from pipeline.suggest.draft import Draft
from pipeline.suggest.yaml_text import NOTE, entry_lines, flow, scalar, setting_lines, short_form
from pipeline.values import TIME_TYPES

_NAMING_FIELDS = ("key", "partition_by")
# These say what a value is and not where it stands, so a field that is picked again keeps them.
_KEPT_KEYS = ("type", "format", "locale", "timezone", "many", "required", "min_fill")
_FLAGS = ("many", "page", "raw", "required")
_UNTICKED = re.compile(r"^( *)#off (.*\n?)", re.M)
_COUNTS = re.compile(r"^ *# ([\d.]+% filled |.* on [\d,]+ pages?\.$|Another kind ).*\n", re.M)


def without_counts(text: str) -> str:
    """A suggested spec without the comments that the next edit or sample would make untrue."""
    return _COUNTS.sub("", text)


def add_field(text: str, draft: Draft) -> str:
    """`text` with the draft's fields at the end, and its `rows` and the like if it has none."""
    if "#off rows:" in text:  # The unticked fields are for rows that are gone.
        text = _UNTICKED.sub("", text)
    for name in draft.fields:
        text = _with_field(_without_unticked(text, name), draft, name)
    return text


def replace_field(
    text: str, draft: Draft, as_fallback: bool = False, keeps_regex: bool = True
) -> str:
    """`text` with the draft's one field in the place of the field of that name, or after it."""
    ((name, new),) = draft.fields.items()
    old = _entry(text, name)
    if "fields" in old or "fields" in new:  # Records share no keys with a value.
        return _rewritten(text, name, new)
    kept = {key: old.pop(key) for key in _KEPT_KEYS if key in old}
    new = {key: old[key] for key in ["regex"] * keeps_regex if key in old} | new | kept
    if as_fallback:
        own = {key: each for key, each in new.items() if key not in kept and key != "type"}
        new = {"first_of": [*(old["first_of"] if list(old) == ["first_of"] else [old]), own]} | kept
    return _rewritten(text, name, new)


def retype_field(text: str, name: str, kind: str, format: str = "", regex: str = "") -> str:
    """`text` with another type for a field, and without the keys that only the old one takes."""
    preset = data_of(text).get("preset")
    is_built_in = preset and name in find_preset(preset).fields
    if is_built_in and name not in (data_of(text).get("fields") or ()):
        text = add_field(text, Draft("", fields={name: {"type": kind}}))
    stated = (is_built_in or kind != "str") and kind
    old = _entry(text, name) | {"type": stated, "format": format, "max_length": ""}
    old["timezone"] = kind in TIME_TYPES and old.get("timezone")
    return _rewritten(text, name, _without_empty(old | {"regex": old.get("regex", regex)}))


def field_names(text: str) -> list[str]:
    """The names of the text's own fields, with those that are unticked."""
    with suppress(SpecError):
        return list(data_of(_UNTICKED.sub(r"\1\2", text)).get("fields") or ())
    return list(data_of(text).get("fields") or ())


def tick_field(text: str, name: str, ticked: bool) -> str:
    """`text` with a field brought back, or turned into comments with the keys that need it."""
    on = {*(data_of(text).get("fields") or ()), name} - ({name} if not ticked else set())
    data, mapping, *_ = _find(text := _UNTICKED.sub(r"\1\2", text), name)
    if mapping.is_flow:  # Braces have no lines to turn into comments.
        return remove_field(text, name)
    off = data["fields"].keys() - on
    needless = [k for k in _NAMING_FIELDS if k in data and off.intersection(as_texts(data[k]))]
    needless += ["history"] * ("key" in needless)
    needless += ["rows"] * all(_entry(text, each).get("page") for each in on)
    spans = [mapping.entries()[each] for each in off]
    spans += [entry for key, entry in _root(text).entries().items() if key in needless]
    for key, value in sorted(spans, key=lambda entry: -entry[0].start):
        start, indent = key.start - _column(text, key.start), " " * _column(text, key.start)
        hidden = re.sub(rf"(?m)^{indent}", f"{indent}#off ", text[start : value.end])
        text = text[:start] + hidden + text[value.end :]
    return _checked(
        text, data | dict.fromkeys(needless) | {"fields": {k: data["fields"][k] for k in on}}
    )


def rename_field(text: str, name: str, new_name: str) -> str:
    """`text` with another name for a field, in `key` and `partition_by` too."""
    data, _, key, _ = _find(text := _without_unticked(text, new_name), name)
    _check_free(new_name, data["fields"].keys() - {name})
    data["fields"] = {new_name if k == name else k: v for k, v in data["fields"].items()}
    spans, entries = [key], _root(text).entries()
    for setting in (each for each in _NAMING_FIELDS if each in entries):
        names = entries[setting][1]
        spans += [each for each in names.members or [names] if each.text == name]
        if isinstance(old := data.get(setting), list):
            data[setting] = [new_name if each == name else each for each in old]
        elif old == name:
            data[setting] = new_name
    for span in sorted(spans, key=lambda each: -each.start):
        written = _json(new_name) if text[span.start] == '"' else scalar(new_name)
        text = text[: span.start] + written + text[span.end :]
    return _checked(text, data)


def remove_field(text: str, name: str) -> str:
    """`text` without a field, and without what `suggest` noted above it."""
    data, mapping, key, value = _find(text, name)
    for setting in _NAMING_FIELDS:
        if name in (names if isinstance(names := data.get(setting), list) else [names]):
            raise UsageError(f'The spec\'s `{setting}` names "{name}". Take it out there first.')
    del data["fields"][name]
    if not mapping.is_flow:
        text = _without_lines(text, key, value, [])
        return _checked(text, data)
    place = mapping.members.index(key)
    if place + 2 < len(mapping.members):
        start, end = key.start, mapping.members[place + 2].start
    else:
        start = mapping.members[place - 1].end if place else key.start
        end = value.end if place else mapping.end - 1
    return _checked(_cut(text, key, value, start, end, ""), data)


def with_setting(text: str, name: str, value: str | list[str] | bool | None) -> str:
    """`text` with this value for one of the spec's own keys, or without the key for None."""
    data, root = data_of(text := _without_unticked(text, name, indent="")), _root(text)
    lines = [f"{name}: {flow(value)}"] if value else []
    if not (entry := root.entries().get(name)):
        text = _appended(text, root, name, value, lines) if value else text
    elif root.is_flow:
        text = _cut(text, *entry, entry[0].start, entry[1].end, _json_entry(name, value))
    else:
        text = _without_lines(text, *entry, lines)
    return _checked(text, data | {name: None} | data_of("".join(lines)))


@dataclass(eq=False)
class _Span:
    """Where a value is written. PyYAML's own nodes put an alias at its anchor."""

    start: int
    end: int
    text: str | None = None
    is_flow: bool = False
    members: list["_Span"] = field(default_factory=list)

    def entries(self) -> dict[str | None, tuple["_Span", "_Span"]]:
        pairs = zip(self.members[::2], self.members[1::2], strict=False)
        return {key.text: (key, value) for key, value in pairs}

    def scalars(self) -> Iterator["_Span"]:
        yield from (each for member in self.members for each in member.scalars())
        if self.text is not None:
            yield self


def _root(text: str) -> _Span:
    pending = [_Span(0, 0)]
    for event in yaml.parse(json_as_yaml(text), yaml.BaseLoader):
        assert event.start_mark
        assert event.end_mark
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.CollectionEndEvent):
            closed = pending.pop()
            closed.end = end if closed.is_flow else closed.members[-1].end
        elif isinstance(event, yaml.CollectionStartEvent):
            pending[-1].members.append(opened := _Span(start, end, None, bool(event.flow_style)))
            pending.append(opened)
        elif isinstance(event, yaml.NodeEvent):
            end = start + len(text[start:end].rstrip())
            pending[-1].members.append(_Span(start, end, getattr(event, "value", "")))
    return next(iter(pending[0].members), _Span(len(text), len(text)))


def _with_field(text: str, draft: Draft, name: str) -> str:
    data = data_of(text)
    fields = data.get("fields") or {}
    _check_free(name, fields)
    added = {key: value for key, value in draft.data().items() if key not in (*data, "fields")}
    for key, value in added.items():
        text = _appended(text, _root(text), key, value, setting_lines(draft, key))
    root, lines = _root(text), entry_lines(name, draft.fields[name])
    inside = root.entries().get("fields")
    if inside and inside[1].text is None:
        text = _appended(text, inside[1], name, short_form(draft.fields[name]), lines)
    elif inside and not root.is_flow:
        heading, empty = inside
        text = text[: empty.start].rstrip(" ") + text[empty.end :] if empty.text else text
        text = _with_lines(text, heading.end, _column(text, heading.start) + 2, lines)
    else:
        lines = ["fields:", *(f"  {line}" for line in lines)]
        text = _appended(text, root, "fields", {name: short_form(draft.fields[name])}, lines)
    return _checked(
        text,
        data
        | data_of(flow(added))
        | {"fields": fields | data_of(flow({name: short_form(draft.fields[name])}))},
    )


def _entry(text: str, name: str) -> dict[str, Any]:
    """A field's keys, in whichever form it is written."""
    entry = _find(text, name)[0]["fields"][name]
    if not isinstance(entry, dict):
        return {"first_of" if isinstance(entry, list) else "selector": entry}
    return {k: (v == "true" or v) if k in _FLAGS else v for k, v in entry.items()}


def _rewritten(text: str, name: str, entry: dict[str, Any]) -> str:
    data, mapping, key, value = _find(text, name)
    if mapping.is_flow:
        text = _cut(text, key, value, key.start, value.end, _json_entry(name, short_form(entry)))
    else:
        text = _without_lines(text, key, value, entry_lines(name, entry))
    return _checked(
        text, data | {"fields": data["fields"] | data_of(flow({name: short_form(entry)}))}
    )


def _without_unticked(text: str, name: str, indent: str = " +") -> str:
    """An unticked entry gives up its name to a new one."""
    return re.sub(rf"(?m)^({indent}#off ){re.escape(scalar(name))}:.*\n?(\1[ -].*\n?)*", "", text)


def _find(text: str, name: str) -> tuple[dict[str, Any], _Span, _Span, _Span]:
    """The spec's data, and where its fields, this field's name and its value are written."""
    data = data_of(text)
    fields = _root(text).entries().get("fields")
    if not fields or name not in fields[1].entries():
        raise UsageError(f'The spec has no field "{name}" of its own. Check the spec\'s text.')
    return data, fields[1], *fields[1].entries()[name]


def _appended(text: str, mapping: _Span, key: str, value: object, lines: list[str]) -> str:
    if not mapping.is_flow:
        indent = _column(text, mapping.members[0].start) if mapping.members else 0
        return _with_lines(text, mapping.end, indent, lines)
    at = mapping.members[-1].end if mapping.members else mapping.end - 1
    return text[:at] + ", " * bool(mapping.members) + _json_entry(key, value) + text[at:]


def _with_lines(text: str, after: int, indent: int, lines: list[str]) -> str:
    """`text` with `lines` below the line that holds the position `after`."""
    ending = _line_ending(text)
    text += ending * (bool(text) and not text.endswith("\n"))
    at = text.find("\n", after) + 1 or len(text)
    return text[:at] + "".join(" " * indent + line + ending for line in lines) + text[at:]


def _without_lines(text: str, key: _Span, value: _Span, lines: list[str]) -> str:
    """`text` with `lines` in the place of an entry's, and of the notes right above it."""
    indent = _column(text, key.start)
    start, end = key.start - indent, text.find("\n", value.end) + 1 or len(text)
    lines = [*_comments(text, key, value, start, end), *lines]
    above = text[:start].split("\n")[:-1]
    comments: list[str] = []
    while above and above[-1].lstrip().startswith("#"):
        comments.insert(0, above.pop())
    above += [line for line in comments if not NOTE.match(line.strip())]
    written = "".join(" " * indent + line + _line_ending(text) for line in lines)
    return "".join(f"{line}\n" for line in above) + written + text[end:]


def _cut(text: str, key: _Span, value: _Span, start: int, end: int, new: str) -> str:
    """`text` with `new` from `start` to `end`, inside braces."""
    gap = _line_ending(text) + " " * max(2, _column(text, key.start))
    comments = "".join(f" {each}{gap}" for each in _comments(text, key, value, start, end))
    return text[:start] + comments + new + text[end:]


def _comments(text: str, key: _Span, value: _Span, start: int, end: int) -> list[str]:
    edges = [edge for each in (key, *value.scalars()) for edge in (each.start, each.end)]
    gaps = zip([start, *edges[1::2]], [*edges[::2], end], strict=True)
    return [found for left, right in gaps for found in re.findall(r"#[^\r\n]*", text[left:right])]


def _column(text: str, at: int) -> int:
    return len(text[:at].rpartition("\n")[2].removeprefix("\ufeff"))


def _line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _json_entry(key: str, value: object) -> str:
    """Inside braces, JSON is YAML too, and a spec that is JSON stays so."""
    return f"{_json(key)}: {_json(value)}"


def _json(value: object) -> str:
    readable = json.dumps(value, ensure_ascii=False)
    return readable if readable.isprintable() else json.dumps(value)


def data_of(text: str) -> dict[str, Any]:
    """The spec as a mapping, in which every value is text."""
    data = parse_yaml(text, "spec", ".", SELECTOR_KEYS)[0] or {}
    if not isinstance(data, dict) or not isinstance(data.get("fields") or {}, dict):
        raise UsageError("The spec must have `fields`, with a name and a selector on each line.")
    return data


def _check_free(name: str, taken: Any) -> None:
    if name.lower() in map(str.lower, taken):
        raise UsageError(f'The spec has a field "{name}" already. Choose another name.')


def _checked(text: str, wanted: dict[str, Any]) -> str:
    with suppress(SpecError):
        if _without_empty(data_of(text)) == _without_empty(wanted):
            return text
    raise UsageError(
        "This edit would change more of the spec than the field, as with a YAML anchor that "
        "others use. Make it in the spec's text."
    )


def _without_empty(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value}
