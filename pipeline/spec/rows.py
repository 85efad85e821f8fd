"""What the `rows` of a spec, or of a nested field, are."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.errors import SpecError
from pipeline.spec.document import as_bool, as_text
from pipeline.spec.keys import as_path, key, keys_with, known_keys, normalise, stated_keys

_SELECTORS = ("selector", "css", "xpath")


@dataclass(frozen=True, kw_only=True, repr=False)
class Rows:
    """The long form of `rows`. With no key, it stands for records that Python code supplies."""

    selector: str | None = key(as_text)
    css: str | None = key(as_text)
    xpath: str | None = key(as_text)
    table: str | None = key(as_text, is_selector=True)
    jsonld: str | None = key(as_path)
    microdata: str | None = key(as_path)
    json: str | None = key(as_text)
    footer: bool = key(as_bool, False)

    def __post_init__(self) -> None:
        normalise(self)
        stated = [name for name in stated_keys(self) if name != "footer"]
        if len(stated) > 1 + bool(self.json and stated[0] in _SELECTORS):
            raise SpecError(f"has both {stated[0]} and {stated[1]} under rows. Keep one.")
        if self.footer and not self.table:
            raise SpecError("has footer, which needs table.", ("footer",))

    @classmethod
    def of(cls, rows: "str | Rows") -> "Rows":
        """Either form in the long one."""
        return cls(selector=rows) if isinstance(rows, str) else rows

    @property
    def are_elements(self) -> bool:
        """Whether a selector can look inside a row."""
        return not self.json and bool(self.selector or self.css or self.xpath or self.table)

    def __repr__(self) -> str:
        """Part of a fingerprint, so a new key must not show."""
        return repr(stated_keys(self))


def as_rows(value: object) -> str | Rows:
    """The value of `rows`: a selector, or a mapping of the keys of `Rows`."""
    if isinstance(value, Mapping) and value:
        return Rows(**known_keys(value, keys_with("read", Rows)))
    return value if isinstance(value, Rows) else as_text(value)
