"""One field of a spec as a function from a row's node to a typed value."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.parsers.text import link_text, number_text
from pipeline.extraction.selectors.compiling import compile_selector, ignores_row
from pipeline.extraction.selectors.query import Query, Reader, Reading, text_reading
from pipeline.spec.field import Field
from pipeline.spec.model import Spec
from pipeline.values.mentions import Mentions

# No element can have these names, so as selectors they stand for the built-in columns.
_PAGE_FACTS = {"_path": "path", "_url": "url"}
_MACHINE_ATTRIBUTE = re.compile(r"""(::attr\(\s*["']?|@)content\W*$""")
# A script, or any attribute but those that hold text for people.
_UNSURE_PLACE = re.compile(
    r"""(::attr\(\s*["']?|@)(?!(content|title|alt|aria-label)\W*$)[\w-]+["'\s)]*$"""
    r"|(?<![\w.#-])script\b"
)


class CompiledField:
    """A field whose selectors are checked, ready to be tied to a parser."""

    def __init__(self, name: str, spec: Spec) -> None:
        self.name = name
        self.spec = spec
        self.field = field = spec.fields[name]
        self.has_rows = spec.rows is not None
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
        if field.meta:
            name = re.sub(r'["\\]', r"\\\g<0>", field.meta)
            keys = ", ".join(f'[{key}="{name}" i]' for key in ("property", "name", "itemprop"))
            filled = "" if field.raw else ':not([content=""])'
            return compile_selector(f"meta:is({keys}){filled}::attr(content)", "css")
        selector = field.selector or field.css or field.xpath
        if not selector or field.selector in _PAGE_FACTS:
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
        scoped = self.has_rows and not (field.page or field.meta or field.product)
        if query is not None:
            reading = _reading(field, query, engine)
            get = self._selecting(field, query.reader(engine, reading, scoped))
        elif field.reads_markup:
            every = _stated_source(self.name, field, self.spec, scoped)
            get = self._finishing(field, _first_of(every, field.regex), every)
        else:
            get = self._finishing(field, *_python_source(self.name, field))
        return _once_a_page(get) if self.has_rows and not scoped else get

    def _selecting(self, field: Field, reader: Reader) -> Getter:
        first, every = reader
        if not (field.regex or field.many or field.function or field.raw):
            return self._plain(field, first)
        if not field.regex or field.many:
            return self._finishing(field, lambda row, _: first(row), lambda row, _: every(row))
        search = re.compile(field.regex).search

        def first_that_fits(row: Any, context: Context) -> Any:
            value = first(row)
            if value is None or search(values.to_str(value)):
                return value
            return next((each for each in every(row) if search(values.to_str(each))), None)

        return self._finishing(field, first_that_fits, first_that_fits)

    def _plain(self, field: Field, first: Callable[[Any], Any]) -> Getter:
        """What `_finishing` does for the commonest fields, in fewer calls."""
        if field.type == "str":
            return lambda row, _: (
                (value or None) if type(value := first(row)) is str else _spelt(value)
            )
        convert = self._converter(field)
        return lambda row, context: (
            None if (value := first(row)) is None or value == "" else convert(value, context)
        )

    def _finishing(self, field: Field, first: Getter, every: Getter) -> Getter:
        """Apply `regex`, `function` and `type` to what the source gives."""
        raw, converted = field.raw, self._converter(field)
        pattern = re.compile(field.regex) if field.regex else None
        function = field.function if field.reads_markup else None
        mentioned = Mentions(field.mentions, field.match_case) if field.mentions else None

        def picked(found: Iterable[Any]) -> list[Any]:
            if pattern:
                texts = (values.to_str(each) for each in found if each is not None)
                found = [_group(m, raw) for text in texts for m in pattern.finditer(text)]
            return [each for each in found if not _is_missing(each, raw)]

        def get_list(row: Any, context: Context) -> list[Any]:
            found = every(row, context)
            if pattern or function:
                found = picked(found)
            if function:
                found = [result for each in found for result in _as_list(function(each))]
            if mentioned:
                return mentioned([values.to_str(each) for each in found if each is not None])
            return [converted(each, context) for each in found if not _is_missing(each, raw)]

        def get_one(row: Any, context: Context) -> Any:
            value = first(row, context)
            if pattern:
                value = next(iter(picked([value])), None)
            if function and not _is_missing(value, raw):
                value = function(value)
            return None if _is_missing(value, raw) else converted(value, context)

        return get_list if field.many else get_one

    def _converter(self, field: Field) -> Callable[[Any, Context], Any]:
        """Text to the field's type. What does not convert is recorded, and gives None."""
        convert = values.converter(
            self.spec.column_type(self.name),
            locale=field.locale or self.spec.locale,
            format=field.format,
            timezone=field.timezone or self.spec.timezone,
        )
        name, mark = self.name, _notation(field) if field.type in values.NUMBER_TYPES else None

        def converted(value: Any, context: Context) -> Any:
            try:
                return convert(mark(value) if mark and isinstance(value, str) else value, context)
            except ValueError as error:
                context.unconverted.append((name, str(error), values.to_str(value)))
                return None

        return converted


def _spelt(value: object) -> str | None:
    return None if value is None else values.to_str(value)


def _notation(field: Field) -> type[str] | None:
    """The class that says whom the field's numbers were written for. None leaves them as is."""
    if field.locale:
        return str
    selector = field.selector or field.css or field.xpath or ""
    is_for_machines = field.meta or _MACHINE_ATTRIBUTE.search(selector)
    if field.function or not field.reads_markup or _UNSURE_PLACE.search(selector):
        return values.UnsureText
    if field.regex and (is_for_machines or not selector):
        return values.UnsureText  # It may be picked out of a description.
    return values.MachineText if is_for_machines else None


def _reading(field: Field, query: Query, engine: Engine) -> Reading:
    if field.type == "html":
        return Reading(engine.html, field.raw)
    if field.type in values.NUMBER_TYPES and not field.raw:
        return Reading(partial(number_text, engine, field.type == "price"))
    is_untouched = not (field.raw or field.regex or field.function)
    if field.type == "url" and query.gives_elements and is_untouched:
        return Reading(partial(link_text, engine))
    # Collapsing white space would change the strings inside JSON.
    return text_reading(engine, field.raw or field.type == "json")


def _stated_source(name: str, field: Field, spec: Spec, scoped: bool) -> Getter:
    """Every value that the page's structured data, the product rules, or its name give."""
    if fact := _PAGE_FACTS.get(field.selector or ""):
        return lambda _, context: [value] if (value := getattr(context.page, fact)) else []
    if field.product:
        from pipeline.extraction.presets import product

        return product.source(field.product, field.locale or spec.locale)
    from pipeline.extraction.structured import paths as structured

    return structured.source(name, field, scoped)


def _first_of(every: Getter, regex: str | None) -> Getter:
    fits = re.compile(regex or "").search
    return lambda row, context: next(
        (each for each in every(row, context) if fits(values.to_str(each))), None
    )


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
        return plain(function(Node(context.page, row)) if function else row.get(name))

    def plain(value: Any) -> Any:
        if not isinstance(value, Node):
            return value
        return value.html if field.type == "html" else value.text

    return first, lambda row, context: list(map(plain, _as_list(first(row, context))))


def _once_a_page(get: Getter) -> Getter:
    """Read a `page: true` field from the document, and only once however many rows there are."""

    def remembered(row: Any, context: Context) -> Any:
        if get not in context.memo:
            context.memo[get] = get(context.document, context)
        return context.memo[get]

    return remembered
