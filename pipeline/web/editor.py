"""What the page's editor does to a spec's text, besides adding fields."""

from typing import Any, Literal

from pipeline.suggest import yaml_edits
from pipeline.web.folder import Folder
from pipeline.web.specs import SpecText, checked_name, load_file, save_file


class Editor:
    """Holds no text: each call is given the spec, and an edit gives it back with its comments."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def load(self, file: str) -> dict[str, Any]:
        """The text of a spec file."""
        return {"spec": load_file(self._folder, file)}

    def save(self, file: str, spec: str, replace: bool = False) -> dict[str, Any]:
        """Write a spec file, unless it holds other text and may not be replaced."""
        return {"saved": save_file(self._folder, file, spec, replace)}

    def check(self, spec: str, spec_file: str = "") -> dict[str, Any]:
        """The spec's preset and its own fields. A wrong spec is refused, with the line."""
        preset, fields = SpecText(self._folder, spec, spec_file).own_entries()
        return {"preset": preset, "fields": fields}

    def rename(self, spec: str, name: str, new_name: str) -> dict[str, Any]:
        """Give a field another name."""
        return {"spec": yaml_edits.rename_field(spec, name, checked_name(new_name))}

    def remove(self, spec: str, name: str) -> dict[str, Any]:
        """Take a field out."""
        return {"spec": yaml_edits.remove_field(spec, name)}

    def settle(
        self,
        spec: str,
        settings: dict[Literal["preset", "require", "include"], str | list[str] | None],
    ) -> dict[str, Any]:
        """Set some of the spec's own keys. An empty value takes its key out."""
        for key, value in settings.items():
            spec = yaml_edits.with_setting(spec, key, value or None)
        return {"spec": spec}
