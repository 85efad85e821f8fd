"""The spec: frozen data that says which rows and columns a site gives."""

import dataclasses
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

from pipeline import values
from pipeline.errors import SpecError
from pipeline.spec import code, presets
from pipeline.spec.document import Origin, read_yaml
from pipeline.spec.keys import FIELD_READERS, SPEC_READERS, as_names
from pipeline.spec.keys import advise as advise

if TYPE_CHECKING:
    import pyarrow as pa

BUILT_IN_COLUMNS = ("_path", "_url", "_row")
# A field names at most one of these.
SOURCE_KEYS = ("selector", "css", "xpath", "jsonld", "microdata", "meta", "product", "first_of")
# These describe the column, so the members of a fallback list must agree on them.
_COLUMN_KEYS = ("type", "many", "required", "min_fill")


@dataclass(frozen=True)
class Field:
    """One column: where its value comes from, and its type. docs/spec.md has every key."""

    selector: str | None = None
    """CSS or XPath, told apart by syntax."""
    _: KW_ONLY
    css: str | None = None
    xpath: str | None = None
    jsonld: str | None = None
    """A path such as `Product.offers.price`."""
    microdata: str | None = None
    meta: str | None = None
    """The `name` or `property` of a `<meta>`, such as `og:title`."""
    product: str | None = None
    """A field of the product preset."""
    first_of: Sequence["Field | str"] = ()
    """Fallbacks: the first that yields a value wins. They inherit this field's other keys."""
    function: Callable[[Any], Any] | None = None
    """Given the row's `Node`, or the selected text if there is a selector."""
    type: str = "str"
    many: bool = False
    regex: str | None = None
    raw: bool = False
    page: bool = False
    required: bool = False
    min_fill: float | None = None
    locale: str | None = None
    format: str | None = None
    """How a date is written, in `strptime`'s notation."""
    timezone: str | None = None
    mentions: Any = ()
    """Names, or names with aliases. The column lists those that the selected text mentions."""
    match_case: bool = False

    def __post_init__(self) -> None:
        _normalise(self, _FIELD_READERS)
        sources = [key for key in SOURCE_KEYS if getattr(self, key)]
        if len(sources) > 1:
            raise SpecError(
                f"has both {sources[0]} and {sources[1]}. Keep one, or write a list of fallbacks."
            )
        if self.mentions:
            object.__setattr__(self, "many", True)
        for key in _COLUMN_KEYS:
            stated = {_stated(field).get(key) for field in (self, *self._members())} - {None}
            if len(stated) > 1:
                raise SpecError(f"has fallbacks that disagree on {key}. State it once.")
            if stated:
                object.__setattr__(self, key, stated.pop())
        if self.type not in values.TYPES:
            advice = advise(self.type, values.TYPES)
            raise SpecError(f'has the unknown type "{self.type}". {advice}', ("type",))
        if self.min_fill is not None and not 0 <= self.min_fill <= 1:
            raise SpecError("needs a min_fill from 0 to 1, such as 0.95.", ("min_fill",))

    @classmethod
    def of(cls, entry: object, folder: str | None = None) -> "Field":
        """A field from any form that a spec allows: text, a list, a mapping or a function."""
        if isinstance(entry, Field):
            return entry
        if entry is None or isinstance(entry, str):
            return cls(entry or None)
        if callable(entry):
            return cls(function=entry)
        if isinstance(entry, list | tuple):
            entry = {"first_of": entry}
        if not isinstance(entry, Mapping):
            raise SpecError(f"is {entry!r}. Write a selector, a mapping or a list of fallbacks.")
        keys = _known_keys(entry, _FIELD_READERS)
        for kind in SOURCE_KEYS:
            if isinstance(members := keys.get(kind), list | tuple):
                del keys[kind]
                keys["first_of"] = [
                    cls.of(member if kind == "first_of" else {kind: member}, folder)
                    for member in members
                ]
        if isinstance(keys.get("function"), str):
            keys["function"] = code.import_function(keys["function"], folder)
        if isinstance(keys.get("mentions"), str):
            try:
                keys["mentions"] = as_names(keys["mentions"], folder)
            except SpecError as error:
                raise SpecError(f"must be a [list] or a file. {error}", ("mentions",)) from None
        return cls(**keys)

    def alternatives(self) -> list["Field"]:
        """This field as plain fields with one source each, in the order to try them."""
        if not self.first_of:
            return [self]
        inherited = {key: value for key, value in _stated(self).items() if key != "first_of"}
        return [
            alternative
            for member in self._members()
            for alternative in Field(**inherited | _stated(member)).alternatives()
        ]

    @property
    def has_source(self) -> bool:
        """False for a column that the spec's `parser` fills."""
        return self.function is not None or self.reads_markup

    @property
    def reads_markup(self) -> bool:
        """Whether the value starts as something selected, and not as what a function returns."""
        return any(getattr(self, key) for key in SOURCE_KEYS)

    def _check_keys_apply(self) -> None:
        for key in ("format", "timezone"):
            if getattr(self, key) and self.type not in values.TIME_TYPES:
                raise SpecError(f"has a {key}, which needs type date or datetime.", (key,))
        if self.mentions and self.type != "str":
            raise SpecError("has mentions, which gives a list of names. Remove type.", ("type",))
        if self.match_case and not self.mentions:
            raise SpecError("has match_case, which needs mentions.", ("match_case",))

    def _members(self) -> list["Field"]:
        return [Field.of(member) for member in self.first_of]


@dataclass(frozen=True)
class Spec:
    """Which pages to read, and the rows and columns that they give. See docs/spec.md."""

    fields: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """Column name to `Field`. Selectors, lists, mappings and functions become `Field`s."""
    _: KW_ONLY
    preset: str | None = None
    """Built-in fields, which `fields` adds to or overrides."""
    rows: str | None = None
    require: str | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    encoding: str | None = None
    base_url: str | None = None
    locale: str | None = None
    timezone: str | None = None
    key: Sequence[str] = ()
    partition_by: Sequence[str] = ()
    parser: Callable[[Any], Iterable[Mapping[str, Any]] | Mapping[str, Any] | None] | None = None
    """Given the page as a `Node`, it returns records. `fields` declares their columns."""
    origin: Origin = dataclasses.field(default_factory=Origin, compare=False, repr=False)

    def __post_init__(self) -> None:
        with self.origin.locating():
            _normalise(self, SPEC_READERS)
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
        return cls.from_dict(*read_yaml(path))

    @classmethod
    def from_dict(cls, data: object, origin: Origin | None = None) -> Self:
        """Make a spec from the mapping that its YAML would give."""
        origin = origin or Origin()
        with origin.locating():
            if not isinstance(data, Mapping):
                raise SpecError("must be a mapping with a `fields:` key. See docs/spec.md.")
            keys = _known_keys(data, ["fields", "parser", *SPEC_READERS])
        return cls(**keys, origin=origin)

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
        found = [one.function for field in self.fields.values() for one in field.alternatives()]
        return [function for function in (self.parser, *found) if function is not None]

    def fingerprint(self) -> dict[str, str]:
        """Everything that decides a page's rows, by name. Runs with equal ones can be mixed."""

        def describe(value: object) -> str:
            if isinstance(value, tuple) and len(text := repr(value)) > 1000:
                return f"{len(value):,} entries ({hashlib.sha256(text.encode()).hexdigest()[:12]})"
            return code.describe(value) if callable(value) else repr(value)

        entries = {"field order": ", ".join(self.fields)}
        for key, value in _stated(self).items():
            if key not in ("fields", "key", "origin"):
                entries[key] = describe(value)
        for name, field in self.fields.items():
            entries[f'field "{name}"'] = " or ".join(
                ", ".join(f"{k}: {describe(v)}" for k, v in _stated(one).items() if k != "min_fill")
                for one in field.alternatives()
            )
        if self.preset or any(
            one.product for field in self.fields.values() for one in field.alternatives()
        ):
            entries["product rules"] = presets.rules_digest()
        return entries

    def _read_fields(self) -> dict[str, Field]:
        entries = self.fields or {}
        if not isinstance(entries, Mapping) or not (entries or self.preset):
            raise SpecError("must map names to selectors, such as `title: h1`.", ("fields",))
        built_in = presets.PRESETS[self.preset] if self.preset else {}
        fields = {}
        for name, entry in {**built_in, **entries}.items():
            try:
                if not isinstance(name, str) or not name:
                    raise SpecError("needs a name that is text. Put it in quotes.")
                field = self._read_field(entry)
                if name in built_in and entry:
                    field = _over_preset(field, built_in[name])
                fields[name] = field
                for one in field.alternatives():
                    one._check_keys_apply()
                if self.parser and field.has_source:
                    raise SpecError("has a selector, but parser fills it. Give only its type.")
                if not self.parser and not all(one.has_source for one in field.alternatives()):
                    raise SpecError(f"has no selector. {self.origin.comment_advice(name)}")
            except SpecError as error:
                raise SpecError(str(error), ("fields", name, *error.at)) from None
        return fields

    def _read_field(self, entry: object) -> Field:
        if self.parser and isinstance(entry, type | str) and entry:
            return Field(type=entry.__name__ if isinstance(entry, type) else entry)
        return Field.of(entry, self.origin.folder)

    def _check_columns(self) -> None:
        # Databases and DuckDB ignore the case of column names.
        taken = {
            *BUILT_IN_COLUMNS,
            "_owner",
            *(f"{name}_part".lower() for name in self.partition_by),
        }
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


def _over_preset(field: Field, preset: Mapping[str, Any]) -> Field:
    """A field that stands for one of a preset's keeps its type, and its source if it has none."""
    kept = {key: value for key, value in preset.items() if key != "product" or not field.has_source}
    return Field(**kept | _stated(field))


def _known_keys(entry: Mapping[Any, Any], known: Iterable[str]) -> dict[str, Any]:
    for key in entry:
        if key not in known:
            raise SpecError(f"is not a known key. {advise(str(key), known)}", (key,))
    return dict(entry)


def _stated(model: Field | Spec) -> dict[str, Any]:
    """The keys that differ from their defaults. A key added later so changes no fingerprint."""
    return {
        field.name: value
        for field in dataclasses.fields(model)
        if (value := getattr(model, field.name)) != field.default
    }


def _normalise(model: Field | Spec, readers: Mapping[str, Callable[[Any], Any]]) -> None:
    """Check each key's value, and bring it to its one stored form."""
    for field in dataclasses.fields(model):
        value = getattr(model, field.name)
        if field.name in readers and value is not field.default:
            try:
                object.__setattr__(model, field.name, readers[field.name](value))
            except SpecError as error:
                raise SpecError(str(error), (field.name, *error.at)) from None


_FIELD_READERS = {"first_of": lambda members: tuple(map(Field.of, members)), **FIELD_READERS}
