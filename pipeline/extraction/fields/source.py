"""What every field source has in common: how `regex`, `function` and `type` finish its values."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from pipeline import values
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.selectors.query import Query
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows
from pipeline.values.mentions import Mentions

_IS_HIDDEN = "hidden from readers; to read it all the same, select the hidden element itself"


class FieldSource:
    """Where a field, or one of its fallbacks, finds its values.

    A new source subclasses this, implements `every`, and is named by one key of `Field`. It is
    made once for a spec, and raises `SpecError` for a mistake in it.
    """

    ignores_rows = False
    """Whether it reads the page once, as `page: true` does, and repeats that on every row."""
    keeps_places = False
    """Whether an empty text is a null in a list, so that what follows it does not move up."""

    sees: Sequence[Query] | None = None
    """Selectors whose matches hold all that it reads, or None if it may read anything.

    The rest of a page may then go unparsed. A match keeps its content and its ancestors'
    attributes, but not its siblings. One of `::attr()` or `@name` keeps only attributes.
    """
    reads_attributes: Sequence[str] | None = None
    """The attributes that it reads besides those that its selectors name. None is any."""
    reads_only_first = False
    """Whether of each query that it `sees`, it never reads a match after the first."""
    looks_up = 0
    """How many levels above its matches, or above its row, it reads."""
    takes_data = False
    """Whether it can read a row that is data, such as JSON, and not an element."""
    is_plain_text = False
    """Whether its values are texts as they stand, which can have no flaw."""

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        self.name, self.field, self.spec = name, field, spec
        self.scoped = spec.rows is not None and not (field.page or self.ignores_rows)
        """Whether its getters are given a row's element, and not the document."""
        self.keys = Rows.of(field.rows) if field.rows else field
        """What says where to look: the field's `rows` if it has them, or else the field."""

    def every(self, engine: Engine) -> Getter:
        """The function that lists the values for a row, in `engine`'s trees."""
        raise NotImplementedError

    def notation(self) -> type[str] | None:
        """The class that says whom its numbers were written for. None leaves them as they are."""
        return values.UnsureText if self.field.regex else None  # It may search a description.

    def getter(self, engine: Engine) -> Getter:
        """The function that gives the finished value: None or an empty list if there is none."""
        return self.finishing(self.every(engine))

    def finishing(self, every: Getter) -> Getter:
        """Apply `regex`, `function` and `type`. A single value is the first that fits the regex."""
        field = self.field
        if field.type in values.PROSE_TYPES:
            from pipeline.extraction.prose import rendering

            every = rendering(every, field.type, field.max_length)
        if field.type == "sections":
            limit = None if field.many else 1
            return lambda *at: [each for found in islice(every(*at), limit) for each in found]
        raw, converted = field.raw, self.converter()
        pattern = re.compile(field.regex) if field.regex else None
        function = field.function if field.source else None
        mentioned = Mentions(field.mentions, field.match_case) if field.mentions else None
        keeps_places = self.keeps_places and not (pattern or mentioned)

        def get_list(row: Any, context: Context) -> list[Any]:
            given, found = every(row, context), list[Any]()
            if pattern:
                texts = (values.to_str(each) for each in given if each is not None)
                given = [_group(m, raw) for text in texts for m in pattern.finditer(text)]
            for value in given:
                if _is_missing(value, raw):
                    found += [None] * keeps_places
                elif function:
                    found += (v for v in as_list(function(value)) if not _is_missing(v, raw))
                else:
                    found.append(value)
            if mentioned:
                return mentioned(map(values.to_str, found))
            return [None if each is None else converted(each, context) for each in found]

        def get_one(row: Any, context: Context) -> Any:
            for value in every(row, context):
                if pattern:
                    if value is None or not pattern.search(text := values.to_str(value)):
                        continue
                    groups = (_group(match, raw) for match in pattern.finditer(text))
                    value = next((each for each in groups if not _is_missing(each, raw)), None)
                if function and not _is_missing(value, raw):
                    value = function(value)
                return None if _is_missing(value, raw) else converted(value, context)
            return None

        return get_list if field.many else get_one

    def converter(self) -> Callable[[Any, Context], Any]:
        """Text to the field's type. What does not convert is recorded, and gives None."""
        field = self.field
        convert = values.converter(
            self.spec.column_type(self.name),
            locale=field.locale or self.spec.locale,
            format=field.format,
            timezone=field.timezone or self.spec.timezone,
        )
        name, mark = self.name, None
        if field.type in values.NUMBER_TYPES:
            mark = str if field.locale else values.UnsureText if field.function else self.notation()

        def converted(value: Any, context: Context) -> Any:
            try:
                if type(value) is values.HiddenText:
                    raise ValueError(_IS_HIDDEN)
                return convert(mark(value) if mark and isinstance(value, str) else value, context)
            except ValueError as error:
                context.unconverted.append((name, str(error), values.to_str(value)))
                return None

        return converted


def _is_missing(value: object, raw: bool) -> bool:
    return value is None or (not raw and type(value) is str and not value)


def _group(match: re.Match[str], raw: bool) -> str | None:
    """The first group that took part in the match, or the whole match if there are no groups."""
    text = next((g for g in match.groups() if g is not None), None) if match.re.groups else match[0]
    return text if raw or text is None else text.strip()


def as_list(result: Any) -> list[Any]:
    """What a function returned, as a list of values."""
    is_collection = isinstance(result, Iterable) and not isinstance(result, str | bytes | dict)
    return list(result) if is_collection else [result]
