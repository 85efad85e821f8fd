"""A draft as YAML that loads as it is, whatever the pages' text holds."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pipeline.display import Share, printable
from pipeline.extraction.trial import Trial
from pipeline.suggest.draft import Draft

NOTE = re.compile(
    r"# ([\d.]+% filled (\(\d|within )|It finds little beyond|The value is the same on every"
    r'|".*" does not convert: |All of them convert with `)'
)
"""The start of each comment that `field_lines` writes."""
_SHOWN_VALUES = 3
_VALUE_WIDTH = 40
_PLAIN = re.compile(r"[A-Za-z_.][\w.-]*( (> )?[\w.-]+)*", re.A)
# Words and numbers that other YAML readers would not take as text.
_SPECIAL = re.compile(r"y|n|yes|no|on|off|true|false|null|\.(inf|nan|[\d_]+)", re.I)


def spec_text(draft: Draft) -> str:
    """The whole spec, with the evidence as comments."""
    trial = draft.trial
    lines = [comment(f"From {draft.page}, tried on {_count(trial.pages, 'page')}.")]
    if draft.rows:
        pages = _count(len({row["_path"] for row in trial.rows}), "page")
        lines.append(comment(f"{_count(len(trial.rows), 'row')} on {pages}."))
    lines += map(comment, draft.notes)
    lines += [line for key in draft.data() if key != "fields" for line in setting_lines(draft, key)]
    lines += ["fields:"] * bool(draft.fields)
    fate = "not mended" if draft.missing.keys() & draft.fields.keys() else "left out"
    lines += [f"  {line}" for name in draft.fields for line in field_lines(draft, name)]
    lines += [f"  {comment(f'{name} is {fate}: {why}')}" for name, why in draft.missing.items()]
    return "\n".join(lines) + "\n"


def setting_lines(draft: Draft, key: str) -> list[str]:
    """One of the spec's own keys."""
    is_for_lists = key in ("require", "include") and not draft.notes and not draft.mended
    notes = [comment("Other pages have menus or other lists in like markup.")] * is_for_lists
    return [*notes, f"{key}: {flow(draft.data()[key])}"]


def field_lines(draft: Draft, name: str) -> list[str]:
    """One field, under its fill rate and a few of its values."""
    trial, entry = draft.trial, draft.fields[name]
    found, total = trial.values(name), len(trial.rows)
    distinct = list(dict.fromkeys(map(_shown, found)))
    unit = "row" if draft.rows else "page"
    notes = [
        f"{_percent(trial, name)} filled ({len(found):,} of {_count(total, unit)}): "
        + ", ".join(distinct[:_SHOWN_VALUES])
    ]
    folder, near = draft.trial_nearby()
    if len(near.rows) > 2 and near.counts.fill_rate(name) > trial.counts.fill_rate(name) + 0.1:
        notes.append(f"{_percent(near, name)} filled within {folder}.")
    if doubt := draft.doubts().get(name):
        notes.append(doubt)
    if len(found) > 2 and all(value == found[0] for value in found):
        notes.append(f"The value is the same on every {unit}. Check that it is the one you meant.")
    if problem := next((each for each in trial.problems if each["field"] == name), None):
        notes.append(f"{_shown(problem['raw'])} does not convert: {problem['message']}")
    if kind := draft.fitting_types.get(name):
        notes.append(f"All of them convert with `type: {kind}`.")
    return [*map(comment, notes), *entry_lines(name, entry)]


def entry_lines(name: str, entry: Mapping[str, Any]) -> list[str]:
    """One field, with no comment."""
    key = scalar(name)
    keys = [f"  {k}: {flow(v)}" for k, v in entry.items() if k not in ("fields", "first_of")]
    if "fields" in entry:
        inner = (f"    {scalar(k)}: {flow(short_form(v))}" for k, v in entry["fields"].items())
        return [f"{key}:", *keys, "  fields:", *inner]
    if "first_of" not in entry:
        return [f"{key}: {flow(short_form(entry))}"]
    members = (f"    - {flow(one)}" for one in entry["first_of"])
    return [f"{key}:", "  first_of:", *members, *keys]


def long_form(entry: Any) -> dict[str, Any]:
    """A field as a mapping, even if it is written as a selector or a list of them."""
    key = "first_of" if isinstance(entry, list) else "selector"
    return entry if isinstance(entry, dict) else {key: entry}


def short_form(entry: Any) -> object:
    """A field that is only a selector is written as that."""
    if not isinstance(entry, Mapping):
        return entry
    if "fields" in entry:
        return {**entry, "fields": {k: short_form(each) for k, each in entry["fields"].items()}}
    return (
        next(iter(entry.values())) if list(entry) in (["css"], ["xpath"], ["selector"]) else entry
    )


def comment(text: str) -> str:
    """One line of comment. YAML refuses unprintable characters even there."""
    return f"# {_escaped(text)}".rstrip()


def scalar(value: str | float) -> str:
    """The value in the most readable form that every YAML reader takes for the same."""
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and not _SPECIAL.fullmatch(value):
        return value
    if _is_printable(value):
        return "'" + value.replace("'", "''") + "'"
    return '"' + _escaped(re.sub(r'["\\]', r"\\\g<0>", value)) + '"'


def flow(value: Any) -> str:
    """Mappings, lists and scalars on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{scalar(key)}: {flow(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(flow, value))}]" if isinstance(value, list) else scalar(value)


def _percent(trial: Trial, name: str) -> str:
    return Share(trial.counts.fill_rate(name)).percent()


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{printable(value, _VALUE_WIDTH)}]"
    text = printable(value, _VALUE_WIDTH)
    return f'"{text}"' if isinstance(value, str) else text


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _escaped(text: str) -> str:
    """With escapes such as `\\xa0` for what cannot be seen. YAML has the same ones as Python."""
    return "".join(each if _is_printable(each) else ascii(each)[1:-1] for each in text)


def _is_printable(text: str) -> bool:
    # A spec that holds U+FFFD is refused, as the sign of a file saved in another encoding.
    return text.isprintable() and "\ufffd" not in text
