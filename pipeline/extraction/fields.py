"""One field of a spec as a function from a row's node to a typed value."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.extraction.engine import Engine, RawNode
from pipeline.extraction.query import Query, Reader, text_reading
from pipeline.extraction.selector import compile_selector, ignores_row
from pipeline.page import Page
from pipeline.spec.model import Field


class Context:
    """The page being read."""

    __slots__ = ("document", "memo", "page", "unconverted")

    def __init__(self, page: Page, document: RawNode) -> None:
        self.page = page
        self.document = document
        self.memo: dict[object, Any] = {}
        """What has been worked out once for the whole page."""
        self.unconverted: list[tuple[str, str, str]] = []
        """Field, reason and raw text of the values that did not convert, in the current row."""


# Takes the row: a parser's node, or a record from the user's parser.
Getter = Callable[[Any, Context], Any]


class CompiledField:
    """A field whose selectors are checked, ready to be tied to a parser."""

    def __init__(self, name: str, field: Field, has_rows: bool) -> None:
        self.name = name
        self.field = field
        self.has_rows = has_rows
        self.alternatives = [(one, self._query(one)) for one in field.alternatives()]

    def getter(self, engine: Engine) -> Getter:
        """The function that gives this field's value, None or an empty list if it has none."""
        getters = [self._getter(one, query, engine) for one, query in self.alternatives]
        if len(getters) == 1:
            return getters[0]

        def first_with_value(row: Any, context: Context) -> Any:
            before = len(context.unconverted)
            for get in getters:
                until = len(context.unconverted)
                value = get(row, context)
                if has_value(value):
                    del context.unconverted[before:until]
                    break
            return value

        return first_with_value

    def _query(self, field: Field) -> Query | None:
        selector = field.selector or field.css or field.xpath
        if not selector:
            return None
        language = None if field.selector else "css" if field.css else "xpath"
        query = compile_selector(selector, language)
        if self.has_rows and not field.page and ignores_row(selector, language):
            relative = re.sub(r"(?<![\w.\])*/])(?=/)", ".", selector)
            raise SpecError(
                f"has `{selector}`, which searches the whole page and would repeat one value on "
                f"every row. Write `{relative}` to search the row, or add `page: true`."
            )
        return query

    def _getter(self, field: Field, query: Query | None, engine: Engine) -> Getter:
        scoped = self.has_rows and not field.page
        if query is None:
            get = self._finishing(field, *_python_source(self.name, field))
        else:
            reader = query.reader(engine, text_reading(engine, field.raw), scoped)
            get = self._selecting(field, reader)
        return _once_a_page(get) if self.has_rows and field.page else get

    def _selecting(self, field: Field, reader: Reader) -> Getter:
        first, every = reader
        if not field.regex or field.many:
            return self._finishing(field, lambda row, _: first(row), lambda row, _: every(row))
        search = re.compile(field.regex).search

        def first_that_fits(row: Any, context: Context) -> Any:
            value = first(row)
            if value is None or search(values.to_str(value)):
                return value
            return next((each for each in every(row) if search(values.to_str(each))), None)

        return self._finishing(field, first_that_fits, first_that_fits)

    def _finishing(self, field: Field, first: Getter, every: Getter) -> Getter:
        """Apply `regex`, `function` and `type` to what the source gives."""
        name, raw, convert = self.name, field.raw, values.CONVERTERS[field.type]
        pattern = re.compile(field.regex) if field.regex else None
        has_selector = bool(field.selector or field.css or field.xpath)
        function = field.function if has_selector else None

        def picked(found: Iterable[Any]) -> list[Any]:
            if pattern:
                texts = (values.to_str(each) for each in found if each is not None)
                found = [_group(m, raw) for text in texts for m in pattern.finditer(text)]
            return [each for each in found if not _is_missing(each, raw)]

        def converted(value: Any, context: Context) -> Any:
            try:
                return convert(value)
            except ValueError as error:
                context.unconverted.append((name, str(error), values.to_str(value)))
                return None

        def get_list(row: Any, context: Context) -> list[Any]:
            found = picked(every(row, context))
            if function:
                found = [result for each in found for result in _as_list(function(each))]
            return [converted(each, context) for each in found if not _is_missing(each, raw)]

        def get_one(row: Any, context: Context) -> Any:
            value = first(row, context)
            if pattern:
                value = next(iter(picked([value])), None)
            if function and not _is_missing(value, raw):
                value = function(value)
            return None if _is_missing(value, raw) else converted(value, context)

        return get_list if field.many else get_one


def has_value(value: object) -> bool:
    """Whether a field's value counts as filled."""
    return value is not None and value != []


def _is_missing(value: object, raw: bool) -> bool:
    return value is None or (not raw and type(value) is str and not value)


def _group(match: re.Match[str], raw: bool) -> str | None:
    """The first group that took part in the match, or the whole match if there are no groups."""
    text = next((g for g in match.groups() if g is not None), None) if match.re.groups else match[0]
    return text if raw or text is None else text.strip()


def _as_list(result: Any) -> list[Any]:
    is_collection = isinstance(result, Iterable) and not isinstance(result, str | bytes | dict)
    return list(result) if is_collection else [result]


def _python_source(name: str, field: Field) -> tuple[Getter, Getter]:
    """The value from the field's function, or else from the record that the parser made."""
    from pipeline.extraction.node import Node

    function = field.function

    def first(row: Any, context: Context) -> Any:
        return function(Node(context.page, row)) if function else row.get(name)

    return first, lambda row, context: _as_list(first(row, context))


def _once_a_page(get: Getter) -> Getter:
    """Read a `page: true` field from the document, and only once however many rows there are."""

    def remembered(row: Any, context: Context) -> Any:
        if get not in context.memo:
            context.memo[get] = get(context.document, context)
        return context.memo[get]

    return remembered
