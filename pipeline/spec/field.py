"""One column of a spec."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.spec import code
from pipeline.spec.keys import FIELD_READERS, advise, as_names, known_keys, normalise, stated_keys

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
        normalise(self, _FIELD_READERS)
        sources = [key for key in SOURCE_KEYS if getattr(self, key)]
        if len(sources) > 1:
            raise SpecError(
                f"has both {sources[0]} and {sources[1]}. Keep one, or write a list of fallbacks."
            )
        if self.mentions:
            object.__setattr__(self, "many", True)
        for key in _COLUMN_KEYS:
            stated = {stated_keys(field).get(key) for field in (self, *self._members())} - {None}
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
        keys = known_keys(entry, _FIELD_READERS)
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
        inherited = {key: value for key, value in stated_keys(self).items() if key != "first_of"}
        return [
            alternative
            for member in self._members()
            for alternative in Field(**inherited | stated_keys(member)).alternatives()
        ]

    @property
    def has_source(self) -> bool:
        """False for a column that the spec's `parser` fills."""
        return self.function is not None or self.reads_markup

    @property
    def reads_markup(self) -> bool:
        """Whether the value starts as something selected, and not as what a function returns."""
        return any(getattr(self, key) for key in SOURCE_KEYS)

    def check_keys_apply(self) -> None:
        """Refuse an option that would have no effect."""
        for key in ("format", "timezone"):
            if getattr(self, key) and self.type not in values.TIME_TYPES:
                raise SpecError(f"has a {key}, which needs type date or datetime.", (key,))
        if self.mentions and self.type != "str":
            raise SpecError("has mentions, which gives a list of names. Remove type.", ("type",))
        if self.match_case and not self.mentions:
            raise SpecError("has match_case, which needs mentions.", ("match_case",))

    def _members(self) -> list["Field"]:
        return [Field.of(member) for member in self.first_of]


def _as_fallbacks(members: object) -> tuple[Field, ...]:
    return tuple(map(Field.of, members if isinstance(members, list | tuple) else [members]))


_FIELD_READERS = {"first_of": _as_fallbacks, **FIELD_READERS}
