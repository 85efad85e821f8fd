"""The spec: frozen data that says which rows and columns a site gives."""

import copyreg
import dataclasses
import hashlib
import os
import pickle
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Self

from pipeline import values
from pipeline.errors import SpecError
from pipeline.spec import code, keys
from pipeline.spec.document import Origin, as_text, as_texts, read_yaml
from pipeline.spec.field import PRESETS, SOURCES, find_preset
from pipeline.spec.field import Field as Field
from pipeline.spec.keys import advise, keys_with, known_keys, normalise, stated_keys

if TYPE_CHECKING:
    import pyarrow as pa

BUILT_IN_COLUMNS = ("_path", "_url", "_row")


@dataclass(frozen=True)
class Spec:
    """Which pages to read, and the rows and columns that they give. See docs/spec.md."""

    fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Column name to `Field`. Selectors, lists, mappings and functions become `Field`s."""
    _: KW_ONLY
    preset: str | None = keys.key(lambda name: keys.one_of(PRESETS, name))
    """Built-in fields, which `fields` adds to or overrides."""
    rows: str | None = keys.key(as_text, is_selector=True)
    require: str | None = keys.key(as_text, is_selector=True)
    include: Sequence[str] = keys.key(as_texts, ())
    exclude: Sequence[str] = keys.key(as_texts, ())
    encoding: str | None = keys.key(keys.as_encoding)
    base_url: str | None = keys.key(keys.as_base_url)
    locale: str | None = keys.key(keys.as_locale)
    timezone: str | None = keys.key(keys.as_timezone)
    key: Sequence[str] = keys.key(as_texts, ())
    partition_by: Sequence[str] = keys.key(as_texts, ())
    parser: Callable[[Any], Iterable[Mapping[str, Any]] | Mapping[str, Any] | None] | None = None
    """Given the page as a `Node`, it returns records. `fields` declares their columns."""
    origin: Origin = dataclasses.field(default_factory=Origin, compare=False, repr=False)

    def __post_init__(self) -> None:
        with self.origin.locating():
            normalise(self)
            if isinstance(self.parser, str):
                parser = code.import_function(self.parser, self.origin.folder, at=("parser",))
                object.__setattr__(self, "parser", parser)
            if self.preset and (self.rows or self.parser):
                raise SpecError("gives one row a page. Remove rows and parser.", ("preset",))
            object.__setattr__(self, "fields", self._read_fields())
            self._check_columns()
            if self.parser and self.rows:
                raise SpecError("has no effect beside parser, which makes the rows.", ("rows",))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a spec from a YAML or JSON file."""
        return cls.from_dict(*read_yaml(path, SELECTOR_KEYS))

    @classmethod
    def from_dict(cls, data: object, origin: Origin | None = None) -> Self:
        """Make a spec from the mapping that its YAML would give."""
        origin = origin or Origin()
        with origin.locating():
            if not isinstance(data, Mapping):
                raise SpecError("must be a mapping with a `fields:` key. See docs/spec.md.")
            known = ["fields", "parser", *keys_with("read", cls)]
            if data and not any(key in known or get_close_matches(str(key), known) for key in data):
                raise SpecError("has no `fields:` key. Put the columns under one.")
            given = known_keys(data, known)
        return cls(**given, origin=origin)

    @classmethod
    def of(cls, spec: "Spec | Mapping[str, Any] | str | os.PathLike[str]") -> "Spec":
        """A spec from a `Spec`, a mapping, or the path of a YAML file."""
        if isinstance(spec, Spec):
            return spec
        return cls.load(spec) if isinstance(spec, str | os.PathLike) else cls.from_dict(spec)

    @property
    def schema(self) -> "pa.Schema":
        """The Arrow schema of the rows. It never depends on the data."""
        import pyarrow as pa

        columns = []
        for name, field in self.fields.items():
            kind = values.arrow_type(self.column_type(name))
            # JSON is stored as text. The mark lets a database load keep it as JSON.
            marks = {"type": "json"} if field.type == "json" else None
            columns.append(pa.field(name, pa.list_(kind) if field.many else kind, metadata=marks))
        built_in = zip(BUILT_IN_COLUMNS, (pa.string(), pa.string(), pa.int64()), strict=True)
        return pa.schema([*columns, *built_in])

    def column_type(self, name: str) -> str:
        """The field's type, but `WALL_TIME` for a datetime whose zone nothing can tell."""
        field: Field = self.fields[name]
        is_wall_time = field.type == "datetime" and all(
            "%" in (one.format or "") and "%z" not in str(one.format) and not one.timezone
            for one in field.alternatives()
        )
        return values.WALL_TIME if is_wall_time and not self.timezone else field.type

    @property
    def functions(self) -> list[Callable[..., Any]]:
        """The user's functions that this spec calls."""
        found = [one.function for one in self._alternatives()]
        return [function for function in (self.parser, *found) if function is not None]

    @property
    def presets(self) -> list[str]:
        """Each preset that gives a field, or decides which pages to skip."""
        used = {self.preset, *(one.source for one in self._alternatives())}
        return [name for name in PRESETS if name in used]

    def fingerprint(self) -> dict[str, str]:
        """Everything in the spec that decides a page's rows, by name."""

        def describe(value: object) -> str:
            if isinstance(value, tuple) and len(text := repr(value)) > 1000:
                return f"{len(value):,} entries ({hashlib.sha256(text.encode()).hexdigest()[:12]})"
            return code.describe(value) if callable(value) else repr(value)

        def describe_field(field: Field) -> str:
            keys = stated_keys(field)
            return ", ".join(f"{key}: {describe(keys[key])}" for key in keys if key != "min_fill")

        entries = {"field order": ", ".join(self.fields)}
        for key, value in stated_keys(self).items():
            if key not in ("fields", "key", "origin"):
                entries[key] = describe(value)
        for name, field in self.fields.items():
            entries[f'field "{name}"'] = " or ".join(map(describe_field, field.alternatives()))
        return entries

    def __reduce__(self) -> tuple[Any, ...]:
        """Any pickler sends the user's functions by value, as `fingerprint` sees them."""
        return (pickle.loads, (code.dumps(self),)) if self.functions else self.__plain_reduce__()

    def __plain_reduce__(self) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), vars(self)  # type: ignore[attr-defined]

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        """A spec is frozen, and a copy must go on calling the user's own functions."""
        return self

    def _alternatives(self) -> list[Field]:
        return [one for field in self.fields.values() for one in field.alternatives()]

    def _read_fields(self) -> dict[str, Field]:
        entries = self.fields or {}
        if not isinstance(entries, Mapping) or not (entries or self.preset):
            raise SpecError("must map names to selectors, such as `title: h1`.", ("fields",))
        built_in = find_preset(self.preset).fields if self.preset else {}
        fields = {}
        for name, entry in {**dict.fromkeys(built_in), **entries}.items():
            with keys.within("fields", name):
                if not isinstance(name, str) or not name:
                    raise SpecError("needs a name that is text. Put it in quotes.")
                field = self._read_field(entry)
                if name in built_in and (entry or name not in entries):
                    # It keeps the preset's type, and its source unless it has its own.
                    source = {} if field.has_source else {str(self.preset): name}
                    field = Field(**source | built_in[name] | stated_keys(field))
                fields[name] = field
                for one in field.alternatives():
                    one.check_keys_apply()
                if self.parser and field.has_source:
                    raise SpecError("has a selector, but parser fills it. Give only its type.")
                if not self.parser and not all(one.has_source for one in field.alternatives()):
                    advice = self.origin.comment_advice("fields", name)
                    sources = ", ".join(key for key in SOURCES if key not in ("selector", *PRESETS))
                    advice = advice or f"Give it {sources} or function."
                    raise SpecError(f"has no selector. {advice}")
        return fields

    def _read_field(self, entry: object) -> Field:
        if self.parser and isinstance(entry, type | str) and entry:
            return Field(type=keys.as_type(entry))
        return Field.of(entry, self.origin.folder)

    def _check_columns(self) -> None:
        # Databases and DuckDB ignore the case of column names.
        folders = (f"{name}_part".lower() for name in self.partition_by)
        taken = {*BUILT_IN_COLUMNS, "_owner", *folders}
        for name in self.fields:
            if name.lower() in taken:
                raise SpecError("has the name of another column. Rename it.", ("fields", name))
            taken.add(name.lower())
        for key, columns in (
            ("key", [*self.fields, *BUILT_IN_COLUMNS]),
            ("partition_by", self.fields),
        ):
            names = getattr(self, key)
            for name in names:
                if name not in columns:
                    advice = advise(name, columns)
                    raise SpecError(f'names "{name}", which is not a field. {advice}', (key,))
                if name in self.fields and self.fields[name].many:
                    raise SpecError(f'names "{name}", a list. Use a single-valued field.', (key,))
                if names.count(name) > 1:
                    raise SpecError(f'names "{name}" twice. Remove one.', (key,))
        for name in self.partition_by:
            if not re.fullmatch(r"[^\W_][\w-]*", name):
                raise SpecError(
                    f'names "{name}", which readers would not take as a folder name. Start the '
                    "field's name with a letter, and use only letters, digits, - and _.",
                    ("partition_by",),
                )


SELECTOR_KEYS = {*keys_with("is_selector", Spec), *keys_with("is_selector", Field)}
