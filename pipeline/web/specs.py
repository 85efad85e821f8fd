"""Specs as the page holds them: text, which may name neither code nor files outside the folder."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from pipeline.api.run import checked_spec
from pipeline.errors import SpecError, UsageError
from pipeline.spec.document import Origin, for_sharing, parse_yaml, read_text
from pipeline.spec.keys import within
from pipeline.spec.model import SELECTOR_KEYS, Spec
from pipeline.web.folder import SPEC_SUFFIXES, Folder

_NAME = "spec"
_GIVING_FIELDS = ("fields", "preset", "parser")
_ANY_FIELD = {"fields": {"any": "p"}}


class SpecText:
    """The text in the page's editor. Paths in it are relative to `file`, if it has one."""

    def __init__(self, folder: Folder, text: str, file: str = "") -> None:
        self._folder = folder
        self._base = folder.path(file, "spec file").parent if file.strip() else folder.root
        self._read = partial(parse_yaml, text, _NAME, str(self._base), SELECTOR_KEYS)

    def spec(self) -> Spec:
        """The spec, with its selectors checked."""
        return checked_spec(Spec.from_dict(*self.check_confined()))

    def for_the_run(self) -> str:
        """The same spec for a file in another folder, without its comments and logins."""
        data = json.loads(for_sharing(self.check_confined()[0]))
        return yaml.safe_dump(data, sort_keys=False, default_style='"')

    def outline(self) -> Spec | None:
        """The spec, or None if it has no field yet. Its other keys are checked all the same."""
        data, origin = self._read()
        if isinstance(data := data or {}, dict) and not any(map(data.get, _GIVING_FIELDS)):
            checked_spec(Spec.from_dict(data | _ANY_FIELD, origin))
            return None
        return self.spec()

    def check_confined(self) -> tuple[Any, Origin]:
        """The data. Code and outside files are refused, before a `Spec` imports or opens them."""
        data, origin = self._read()
        if not data:
            raise UsageError("The spec is empty. Click a value on a page, or load a spec file.")
        if isinstance(data, dict):
            with origin.locating():
                _refuse_code(data, "parser")
                self._confine_fields(data.get("fields"))
        return data, origin

    def _confine_fields(self, fields: object) -> None:
        """The keys here are names of columns, which may well be `function` or `mentions`."""
        for name, entry in fields.items() if isinstance(fields, dict) else ():
            with within("fields", name):
                self._confine_field(entry)

    def _confine_field(self, entry: object) -> None:
        if isinstance(entry, dict):
            _refuse_code(entry, "function")
            if isinstance(names := entry.get("mentions"), str):
                path = self._folder.path(str(self._base / names), "file of mentions")
                entry["mentions"] = str(path)
            self._confine_fields(entry.get("fields"))
            entry = [value for key, value in entry.items() if key not in ("fields", "mentions")]
        for member in entry if isinstance(entry, list) else ():
            self._confine_field(member)


def checked_name(typed: str) -> str:
    """A name that a column may have."""
    if not (name := typed.strip()):
        raise UsageError("Give the field a name, such as title.")
    Spec({name: "p"})
    return name


def load_file(folder: Folder, typed: str) -> str:
    """The text of a spec file."""
    return read_text(spec_path(folder, typed))


def without_comments(text: str) -> str:
    """A spec's text as a dataset may keep it."""
    return as_yaml(for_sharing(parse_yaml(text, _NAME, "", ())[0]))


def as_yaml(shared: str) -> str:
    """A spec that was stored as JSON, in the form that the page shows."""
    return yaml.safe_dump(json.loads(shared), sort_keys=False, allow_unicode=True)


def spec_path(folder: Folder, typed: str) -> Path:
    """The path of a spec file inside the folder."""
    path = folder.path(typed, "spec file")
    if path.suffix.lower() not in SPEC_SUFFIXES:
        raise UsageError(f"The spec file {typed} needs a name that ends in .yaml.")
    return path


def _refuse_code(mapping: dict[str, Any], key: str) -> None:
    if key in mapping:
        raise SpecError(
            "is Python code, which could reach anything, so this page does not run it. "
            "Start the job with `pipeline run` in a terminal; it will show here.",
            (key,),
        )
