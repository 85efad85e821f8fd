"""What the page's editor does to a spec's text, besides adding fields. Comments stay."""

from typing import Any, Literal

from pipeline.spec.field import find_preset
from pipeline.suggest import yaml_edits
from pipeline.web.folder import Folder
from pipeline.web.specs import SpecText, checked_name, load_file, spec_path

_Setting = Literal["preset", "require", "include", "key", "history"]


def load(folder: Folder, file: str) -> dict[str, Any]:
    """The text of a spec file."""
    return {"spec": load_file(folder, file)}


def save(folder: Folder, file: str, spec: str, replace: bool = False) -> dict[str, Any]:
    """Write a spec that loads, unless the file holds other text and may not be replaced."""
    path, content = spec_path(folder, file), spec.encode(errors="replace")
    SpecText(folder, spec, file).spec()
    if may_write := replace or not path.exists() or path.read_bytes() == content:
        path.parent.mkdir(parents=True, exist_ok=True)
        folder.write(path, content)
    return {"saved": may_write}


def check(folder: Folder, spec: str, spec_file: str = "") -> dict[str, Any]:
    """The spec's own keys, and its columns in order. A wrong spec is refused, with the line."""
    checked = SpecText(folder, spec, spec_file).outline()
    data, fields = yaml_edits.data_of(spec), checked.fields if checked else {}
    preset = find_preset(data["preset"]) if data.get("preset") else None
    # A preset's field that the spec gives only a type is still the preset's.
    built_in = preset.fields.keys() & checked.preset_fields if preset and checked else set()
    own = [name for name in yaml_edits.field_names(spec) if name not in built_in]
    columns = [
        {"name": name, "own": name in own, "ticked": name in fields}
        | {key: getattr(fields.get(name), key, None) for key in ("type", "format", "many")}
        | {"nested": name in fields and bool(fields[name].fields)}
        for name in [*(each for each in fields if each not in own), *own]
    ]
    has_rows = bool(data.get("rows") or (preset and preset.has_rows))
    return {"settings": data | {"fields": None}, "columns": columns, "has_rows": has_rows}


def rename(spec: str, name: str, new_name: str) -> dict[str, Any]:
    """Give a field another name."""
    return {"spec": yaml_edits.rename_field(spec, name, checked_name(new_name))}


def tick(spec: str, name: str, ticked: bool) -> dict[str, Any]:
    """Leave a field out, or bring it back."""
    return {"spec": yaml_edits.tick_field(spec, name, ticked)}


def settle(
    spec: str,
    settings: dict[_Setting, str | list[str] | bool | None],
) -> dict[str, Any]:
    """Set some of the spec's own keys. An empty value takes its key out."""
    for key, value in settings.items():
        spec = yaml_edits.with_setting(spec, key, value or None)
    return {"spec": spec}
