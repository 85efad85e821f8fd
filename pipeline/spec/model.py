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
from pipeline.credentials import hidden
from pipeline.errors import SpecError
from pipeline.spec import code, keys
from pipeline.spec.document import Origin, as_bool, as_text, as_texts, read_yaml
from pipeline.spec.field import PRESETS, SOURCES, find_preset
from pipeline.spec.field import Field as Field
from pipeline.spec.keys import advise, keys_with, known_keys, normalise, stated_keys
from pipeline.spec.rows import Rows, as_rows

if TYPE_CHECKING:
    import pyarrow as pa

BUILT_IN_COLUMNS = ("_path", "_url", "_row")
_MAX_DEPTH = 25


@dataclass(frozen=True)
class Spec:
    """Which pages to read, and the rows and columns that they give. See docs/spec.md."""

    fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Column name to `Field`. Selectors, lists, mappings and functions become `Field`s."""
    _: KW_ONLY
    preset: str | None = keys.key(lambda name: keys.one_of(PRESETS, name))
    """Built-in fields, which `fields` adds to or overrides."""
    rows: Any = keys.key(as_rows, is_selector=True)
    """A selector, or the keys of `Rows`."""
    require: str | None = keys.key(as_text, is_selector=True)
    include: Sequence[str] = keys.key(as_texts, ())
    exclude: Sequence[str] = keys.key(as_texts, ())
    encoding: str | None = keys.key(keys.as_encoding)
    base_url: str | Mapping[str, str] | None = keys.key(keys.as_base_url)
    locale: str | None = keys.key(keys.as_locale)
    timezone: str | None = keys.key(keys.as_timezone)
    key: Sequence[str] = keys.key(as_texts, ())
    history: bool = keys.key(as_bool, False)
    """Keep every version of each row. It needs `key`."""
    partition_by: Sequence[str] = keys.key(as_texts, ())
    parser: Callable[[Any], Iterable[Mapping[str, Any]] | Mapping[str, Any] | None] | None = None
    """Given the page as a `Node`, it returns records. `fields` declares their columns."""
    origin: Origin = dataclasses.field(default_factory=Origin, compare=False, repr=False)

    def __post_init__(self) -> None:
        with self.origin.locating():
            normalise(self)
            if self.parser is not None:
                with keys.within("parser"):
                    parser = keys.as_function(self.parser, self.origin.folder)
                object.__setattr__(self, "parser", parser)
            if self.preset and (self.rows or self.parser):
                raise SpecError("makes the rows itself. Remove rows and parser.", ("preset",))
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

        built_in = zip(BUILT_IN_COLUMNS, (pa.string(), pa.string(), pa.int64()), strict=True)
        return pa.schema([*map(self._column, self.fields), *built_in])

    @property
    def all_fields(self) -> dict[str, Field]:
        """The fields with those inside them, which go by names such as `offers.price`."""
        found: dict[str, Field] = {}
        for name, field in self.fields.items():
            inner = self.inside(field).all_fields if field.record else {}
            found |= {name: field} | {f"{name}.{key}": each for key, each in inner.items()}
        return found

    @property
    def has_data_rows(self) -> bool:
        """Whether the rows are data, such as JSON, and not elements."""
        return self.rows is not None and not Rows.of(self.rows).are_elements

    def inside(self, field: Field) -> "Spec":
        """The spec that the fields of a nested field's records are read by."""
        first = field.alternatives()[0]
        return self.varied(
            fields=field.record,
            rows=first.rows or Rows(),
            parser=None,
            locale=first.locale or self.locale,
            timezone=first.timezone or self.timezone,
        )

    def varied(self, **keys: object) -> "Spec":
        """A copy that a part of this spec is read by. It was checked with the whole."""
        inner = object.__new__(Spec)
        vars(inner).update(vars(self), **keys)
        return inner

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

    @property
    def preset_fields(self) -> list[str]:
        """Those of `all_fields` that only a preset fills."""
        found = []
        for name, field in self.fields.items():
            if all(one.source in PRESETS for one in field.alternatives()):
                found += [name, *(f"{name}.{key}" for key in field.record)]
        return found

    @property
    def incidental_fields(self) -> tuple[str, ...]:
        """Those that only say when a page was saved, or repeat its path or URL."""

        def is_incidental(one: Field) -> bool:
            is_whole = not (one.regex or one.function or one.mentions)
            return one.selector == "_time" or (one.selector in ("_path", "_url") and is_whole)

        fields = self.all_fields.items()
        return tuple(name for name, f in fields if all(map(is_incidental, f.alternatives())))

    @property
    def uses(self) -> list[str]:
        """Which of a page's "time" and "links" its rows may depend on."""
        if self.functions:
            return ["time", "links"]
        fields = self._alternatives()
        uses = ["time"] if any(one.selector == "_time" for one in fields) else []
        has_links = self.presets or {"url", "markdown", "sections"} & {one.type for one in fields}
        return [*uses, "links"] if has_links else uses

    def fingerprint(self) -> dict[str, str]:
        """Everything in the spec that decides a page's rows, by name."""

        unsaid = ("min_fill", "fields")

        def describe(value: object) -> str:
            if isinstance(value, tuple) and len(text := repr(value)) > 1000:
                return f"{len(value):,} entries ({hashlib.sha256(text.encode()).hexdigest()[:12]})"
            return code.describe(value) if callable(value) else repr(value)

        def describe_field(field: Field) -> str:
            keys = stated_keys(field)
            texts = [f"{key}: {describe(keys[key])}" for key in keys if key not in unsaid]
            inner = (f"{name}: ({fallbacks(each)})" for name, each in (field.fields or {}).items())
            return ", ".join([*texts, *inner])

        def fallbacks(field: Field) -> str:
            return " or ".join(map(describe_field, field.alternatives()))

        entries = {"field order": ", ".join(self.fields)}
        for key, value in stated_keys(self).items():
            if key not in ("fields", "key", "history", "origin"):
                # A login does not reach `_url`, and datasets are shared.
                entries[key] = describe(hidden(str(value)) if key == "base_url" else value)
        for name, field in self.fields.items():
            entries[f'field "{name}"'] = fallbacks(field)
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
        found = [one for field in self.fields.values() for one in field.alternatives()]
        for one in found:  # The list grows, and so reaches every depth.
            found += [
                each for inner in (one.fields or {}).values() for each in inner.alternatives()
            ]
        return found

    def _column(self, name: str) -> "pa.Field":
        import pyarrow as pa

        field = self.fields[name]
        if field.record:
            inner = self.inside(field)
            return pa.field(name, pa.list_(pa.struct(map(inner._column, inner.fields))))
        kind = values.arrow_type(self.column_type(name))
        # These are stored as text. The mark tells a load or an export what they are.
        marks = {"type": field.type} if field.type in ("json", "text", "markdown", "html") else None
        return pa.field(name, pa.list_(kind) if field.many else kind, metadata=marks)

    def _shape(self, field: Field) -> dict[str, Any]:
        """The names and types in a field's records."""
        inner = self.inside(field)
        return {
            name: inner._shape(each) or (inner.column_type(name), each.many)
            for name, each in inner.fields.items()
        }

    def _read_fields(self) -> dict[str, Field]:
        entries = self.fields or {}
        if not isinstance(entries, Mapping) or not (entries or self.preset):
            raise SpecError("must map names to selectors, such as `title: h1`.", ("fields",))
        built_in = find_preset(self.preset).fields if self.preset else {}
        loose = find_preset(self.preset).replaced_whole if self.preset else ()
        fields = {}
        for name, entry in {**dict.fromkeys(built_in), **entries}.items():
            with keys.within("fields", name):
                field = self._read_field(entry)
                is_replaced = field.has_source and (
                    name in loose or "fields" in built_in.get(name, ())
                )
                if name in built_in and (entry or name not in entries) and not is_replaced:
                    # It keeps the preset's type, and its source unless it has its own.
                    source = {} if field.has_source else {str(self.preset): name}
                    field = Field(**source | built_in[name] | stated_keys(field))
                fields[name] = field
                if self.parser and field.has_source:
                    raise SpecError("has a selector, but parser fills it. Give only its type.")
                self._check_field(field, ("fields", name), is_supplied=bool(self.parser))
        return fields

    def _check_field(self, field: Field, at: tuple[str, ...], is_supplied: bool) -> None:
        if not isinstance(at[-1], str) or not at[-1]:
            raise SpecError("needs a name that is text. Put it in quotes.")
        if len(at) > 2 * _MAX_DEPTH:
            raise SpecError(f"is over {_MAX_DEPTH} levels deep, past what Parquet's readers take.")
        for one in field.alternatives():
            one.check_keys_apply()
            if not is_supplied and not one.has_source:
                sources = ", ".join(key for key in SOURCES if key not in ("selector", *PRESETS))
                raise SpecError(f"has no selector. Give it {sources} or function.")
            for name, inner in (one.fields or {}).items():
                with keys.within("fields", name):
                    self._check_field(inner, (*at, "fields", name), is_supplied=not one.rows)
            _check_names(one.fields or {}, set(BUILT_IN_COLUMNS))
            if self._shape(one) != self._shape(field):
                raise SpecError(
                    "has fallbacks whose records differ. Give each the same fields and types."
                )

    def _read_field(self, entry: object) -> Field:
        if self.parser and isinstance(entry, type | str) and entry:
            return Field(type=keys.as_type(entry))
        return Field.of(entry, self.origin.folder)

    def _check_columns(self) -> None:
        folders = (f"{name}_part".lower() for name in self.partition_by)
        of_history = ("_from", "_to", "_cause") if self.history else ()
        inner = (
            f"{name}.{key}".lower()
            for name, field in self.fields.items()
            for key in self.inside(field).all_fields
        )
        _check_names(self.fields, {*BUILT_IN_COLUMNS, "_owner", *of_history, *folders, *inner})
        if self.history and not self.key:
            raise SpecError("needs a key that names a row. Add one: `key: [sku]`.", ("history",))
        for key, columns in (
            ("key", [*self.fields, *BUILT_IN_COLUMNS]),
            ("partition_by", self.fields),
        ):
            names = getattr(self, key)
            for name in names:
                if name not in columns:
                    advice = advise(name, columns)
                    raise SpecError(f'names "{name}", which is not a field. {advice}', (key,))
                if name in self.fields and (self.fields[name].many or self.fields[name].record):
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


def _check_names(names: Iterable[str], taken: set[str]) -> None:
    """Databases and DuckDB ignore the case of column names."""
    for name in names:
        if name.lower() in taken:
            raise SpecError("has the name of another column. Rename it.", ("fields", name))
        taken.add(name.lower())


SELECTOR_KEYS = {key for model in (Spec, Field, Rows) for key in keys_with("is_selector", model)}
