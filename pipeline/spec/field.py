"""One column of a spec. Each key, field source and preset is registered by one line of `Field`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pkgutil import resolve_name
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.spec import keys
from pipeline.spec.document import as_bool, as_count, as_list, as_number, as_text, as_texts
from pipeline.spec.keys import advise, key, keys_with, known_keys, normalise, one_of, stated_keys
from pipeline.spec.rows import Rows, as_rows

# These describe the column, so the members of a fallback list must agree on them.
_COLUMN_KEYS = ("type", "many", "required", "min_fill")
_FINISHING_KEYS = ("type", "regex", "raw", "mentions", "format", "function")
_VALUE_KEYS = ("type", "mentions", "format", "timezone")
_SELECTORS = ("selector", "css", "xpath")


def source(reader: str, read: Callable[[Any], Any] = as_text, **traits: Any) -> Any:
    """A key that says where values come from. `reader` is its `FieldSource` in extraction/fields.

    A field has one such key, except that the trait `over` names those that it takes as input.
    """
    return key(read, source=f"pipeline.extraction.fields.{reader}", **traits)


def preset(rules: str) -> Any:
    """A key that picks one field of a preset. `rules` is its `Preset` in presets."""
    name = f"pipeline.presets.{rules}"
    return key(lambda value: one_of(resolve_name(name).fields, value), source=name, preset=name)


def _as_fallbacks(members: object, folder: str | None = None) -> tuple["Field", ...]:
    return tuple(Field.of(member, folder) for member in as_list(members))


def _as_fields(entries: object, folder: str | None = None) -> dict[str, "Field"]:
    if not isinstance(entries, Mapping) or not entries:
        raise SpecError("must map names to selectors, such as `title: h1`.")
    fields = {}
    for name, entry in entries.items():
        with keys.within(name):
            fields[name] = Field.of(entry, folder)
    return fields


def _as_pairs(selector: object) -> str:
    return ":scope" if selector in (True, "true") else as_text(selector)


@dataclass(frozen=True)
class Field:
    """One column: where its value comes from, and its type. docs/spec.md has every key."""

    selector: str | None = source("selected:Selected", is_selector=True)
    """CSS or XPath, told apart by syntax."""
    _: KW_ONLY
    css: str | None = source("selected:Selected", is_selector=True)
    xpath: str | None = source("selected:Selected")
    jsonld: str | None = source("structured:Structured", keys.as_path)
    """A path such as `Product.offers.price`."""
    microdata: str | None = source("structured:Structured", keys.as_path)
    meta: str | None = source("selected:Meta", lambda name: as_text(name).strip())
    """The `name` or `property` of a `<meta>`, such as `og:title`."""
    json: str | None = source("json_data:Json", over=_SELECTORS)
    """A JMESPath into the selected script or attribute, or else into the row."""
    column: str | None = source("columns:Column", keys.as_header, over=_SELECTORS)
    """The header of a table's column."""
    pairs: str | None = source("pairs:Pairs", _as_pairs, is_selector=True)
    """Selects elements that hold labels and values."""
    rows: str | Rows | None = source("compiled:row_source", as_rows, needs="fields")
    """Makes the column a list of records, one for each of these rows."""
    product: str | None = preset("product:Product")
    """A field of the product preset."""
    article: str | None = preset("article:Article")
    """A field of the article preset."""
    content: str | None = preset("content:Content")
    """A field of the content preset."""
    items: str | None = preset("items:Items")
    """A field of the items preset."""
    fields: Mapping[str, Any] | None = key(_as_fields, names_files=True)
    """What each record of a nested field holds."""
    first_of: Sequence["Field | str"] = key(_as_fallbacks, (), names_files=True)
    """Fallbacks: the first that yields a value wins. They inherit this field's other keys."""
    function: Callable[[Any], Any] | None = key(keys.as_function, names_files=True)
    """Given the row's `Node`, or the selected text if there is a selector."""
    type: str = key(keys.as_type, "str")
    without: str | None = key(lambda given: ", ".join(as_texts(given)), is_selector=True)
    """Selects elements inside the match that are left out of its value."""
    max_length: int | None = key(as_count, types=("sections",))
    """The characters after which a section is cut."""
    many: bool = key(as_bool, False)
    regex: str | None = key(keys.as_regex)
    raw: bool = key(as_bool, False)
    page: bool = key(as_bool, False)
    required: bool = key(as_bool, False)
    min_fill: float | None = key(as_number)
    locale: str | None = key(keys.as_locale)
    format: str | None = key(keys.as_format, types=values.TIME_TYPES)
    """How a date is written, in `strptime`'s notation."""
    timezone: str | None = key(keys.as_timezone, types=values.TIME_TYPES)
    mentions: Any = key(keys.as_names, (), names_files=True)
    """Names, or names with aliases. The column lists those that the selected text mentions."""
    match_case: bool = key(as_bool, False, needs="mentions")
    label: Sequence[str] = key(keys.as_labels, (), needs="pairs")
    """Picks the value of one of the `pairs`. Several are tried in turn."""
    include: Sequence[str] = key(as_texts, ())
    """Globs for the pages on which this field or fallback applies."""
    exclude: Sequence[str] = key(keys.as_page_globs, ())

    def __post_init__(self) -> None:
        normalise(self)
        if len(sources := self._sources()) > 1:
            raise SpecError(
                f"has both {sources[0]} and {sources[1]}. Keep one, or write a list of fallbacks."
            )
        self._settle_records()
        if self.mentions:
            object.__setattr__(self, "many", True)
        for name in _COLUMN_KEYS:
            stated = {stated_keys(field).get(name) for field in (self, *self._members())} - {None}
            if len(stated) > 1:
                raise SpecError(f"has fallbacks that disagree on {name}. State it once.")
            if stated:
                object.__setattr__(self, name, stated.pop())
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
        given = known_keys(entry, keys_with("read", cls))
        for kind in SOURCES:
            if isinstance(members := given.get(kind), list | tuple):
                if "first_of" in given:
                    raise SpecError("has two lists of fallbacks. Write one, under first_of.")
                given["first_of"] = [{kind: member} for member in members]
                del given[kind]
        for name in keys_with("names_files", cls):
            if given.get(name):
                with keys.within(*[name] * (name != "first_of")):
                    given[name] = keys_with("read", cls)[name](given[name], folder)
        return cls(**given)

    def alternatives(self) -> list["Field"]:
        """This field as plain fields with one source each, in the order to try them."""
        if not self.first_of:
            return [self]
        inherited: dict[str, Any] = stated_keys(self) | {"first_of": ()}
        return [
            alternative
            for member in self._members()
            for alternative in Field(**inherited | stated_keys(member)).alternatives()
        ]

    @property
    def source(self) -> str | None:
        """The key that says where the value comes from. None if the user's code gives it."""
        return next(iter(self._sources()), None)

    @property
    def has_source(self) -> bool:
        """False for a column that the spec's `parser` fills."""
        return self.function is not None or self.source is not None

    @property
    def record(self) -> Mapping[str, "Field"]:
        """The fields of each record, if this column is a list of records."""
        first = self.alternatives()[0]
        if first.pairs and not first.label:
            stated = stated_keys(first)
            value = {name: stated[name] for name in _VALUE_KEYS if name in stated}
            return {"name": Field(), "value": Field(**value)}
        if first.type == "sections":
            return {"headings": Field(many=True), "url": Field(), "markdown": Field()}
        return first.fields or {}

    def check_keys_apply(self) -> None:
        """Refuse an option that would have no effect."""
        if self.fields and self.source not in (None, "rows", *PRESETS):
            raise SpecError("has fields, which needs rows. Write its source under rows.")
        for name in _FINISHING_KEYS if self.fields else ():
            if name in stated_keys(self) and (name != "function" or self.source):
                raise SpecError(f"has {name} beside fields. Move it to one of them.", (name,))
        for name, types in keys_with("types", self).items():
            if getattr(self, name) and self.type not in types:
                raise SpecError(f"has {name}, which needs type {' or '.join(types)}.", (name,))
        if self.type == "sections" and (self.regex or (self.function and self.source)):
            raise SpecError("has sections, which are records. Remove regex and function.")
        if self.without and self.source not in (*_SELECTORS, "column"):
            raise SpecError("has without, which needs css, xpath or column.", ("without",))
        if self.mentions and self.type != "str":
            raise SpecError("has mentions, which gives a list of names. Remove type.", ("type",))
        for name, needed in keys_with("needs", self).items():
            if getattr(self, name) and not getattr(self, needed):
                raise SpecError(f"has {name}, which needs {needed}.", (name,))

    def _sources(self) -> list[str]:
        stated = [name for name in (*SOURCES, "first_of") if getattr(self, name)]
        inputs = {each for name in stated for each in _INPUTS.get(name, ())}
        if self.first_of:  # The members may share a script, or a path into their scripts.
            theirs = [one.source for member in self._members() for one in member.alternatives()]
            inputs |= {name for name in stated if all(_combine(name, one) for one in theirs)}
        return [name for name in stated if name not in inputs]

    def _settle_records(self) -> None:
        """A preset declares its own records. Those from Python code need only their types."""
        if self.source in PRESETS and not self.fields:
            declared = find_preset(str(self.source)).fields[getattr(self, str(self.source))]
            if "fields" in declared:
                object.__setattr__(self, "fields", _as_fields(declared["fields"]))
            if declared.get("type") == "sections" and self.type == "str":
                object.__setattr__(self, "type", "sections")
        if self.fields and not self.rows and not self.first_of:
            typed = {name: _as_typed(field) for name, field in self.fields.items()}
            object.__setattr__(self, "fields", typed)

    def _members(self) -> list["Field"]:
        return [Field.of(member) for member in self.first_of]


def _combine(one: str | None, other: str | None) -> bool:
    return one in _INPUTS.get(str(other), ()) or other in _INPUTS.get(str(one), ())


def _as_typed(field: Field) -> Field:
    """`count: int`, where no selector can be meant."""
    word = getattr(field.function, "__name__", None) or field.selector
    return Field(type=word) if word in values.TYPES and len(stated_keys(field)) == 1 else field


SOURCES: dict[str, str] = keys_with("source", Field)
PRESETS: dict[str, str] = keys_with("preset", Field)
_INPUTS: dict[str, Sequence[str]] = keys_with("over", Field)


def find_preset(name: str) -> Any:
    """The `Preset` class that is registered as `name`."""
    return resolve_name(PRESETS[name])
