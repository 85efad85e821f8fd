"""Values that a selector finds: the keys `selector`, `css`, `xpath` and `meta`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.fields.without import reading_without, without_queries
from pipeline.extraction.parsers import lexbor, syntax
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.parsers.links import link_text, loaded_src, srcset_addresses
from pipeline.extraction.parsers.text import typed_text
from pipeline.extraction.selectors.compiling import compile_selector, ignores_row
from pipeline.extraction.selectors.css import CssQuery
from pipeline.extraction.selectors.query import MatchReading, Query, Reader, text_reading
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows

_MACHINE_ATTRIBUTE = re.compile(r"""(::attr\(\s*["']?|@)content\W*$""")
_SRC = re.compile(r"""::attr\(\s*["']?src\W*$""", re.I)
_XPATH_SRC = re.compile(r"((?:[^|]*/)?)@src\s*")
_LINK = re.compile(r"([^,|]*[\s>/])?(a|link)([.#:\[][^\s>+~/,|]*)?")
_SRCSET = re.compile(r"""(::attr\(\s*["']?|@)[\w-]*(src|bg)-?set\W*$""", re.I)
_CONTAINERS = {"body", "main", "article", "section", "div", "p"}
# A script, or any attribute but those that hold text for people.
_UNSURE_PLACE = re.compile(
    r"""(::attr\(\s*["']?|@)(?!(content|title|alt|aria-label)\W*$)[\w-]+["'\s)]*$"""
    r"|(?<![\w.#-])script\b"
)


class Selected(FieldSource):
    """CSS or XPath."""

    keeps_places = True

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        super().__init__(name, field, spec)
        self.selector, language = self._selector()
        self.query = checked_query(self.selector, language, self.scoped)
        self._without = without_queries(field.without, self.query) if field.without else []
        self.reads_only_first = not (field.many or field.regex or _SRCSET.search(self.selector))
        if field.type == "url" and self._is_untouched and self._may_read_an_image:
            self.looks_up = 1  # A lazy image may have its address in a sibling.

    def sees(self) -> Sequence[Query] | None:
        return [self.query, *self._without]

    def notation(self) -> type[str] | None:
        if _UNSURE_PLACE.search(self.selector):
            return values.UnsureText
        if _MACHINE_ATTRIBUTE.search(self.selector):
            return super().notation() or values.MachineText
        return None

    def every(self, engine: Engine) -> Getter:
        """Each match or its markup, for the types that render it."""
        first, every = self.query.reader(engine, self._reading(engine), self.scoped)
        if self.field.many or self.field.regex:
            return lambda row, _: every(row)
        return lambda row, _: [first(row)]

    def getter(self, engine: Engine) -> Getter:
        field = self.field
        if field.type in values.PROSE_TYPES:
            return super().getter(engine)
        first, every = self.query.reader(engine, self._reading(engine), self.scoped)
        if field.type == "url" and self._is_untouched:
            if _SRCSET.search(self.selector):
                first, every = _by_address(every)
            elif path := _XPATH_SRC.fullmatch(self.selector):
                holders = compile_selector(f"{path[1]}self::*[@src]", "xpath")
                loaded = MatchReading(partial(loaded_src, engine))
                first, every = holders.reader(engine, loaded, self.scoped)
        if self.is_plain_text:
            return self._plain_text(engine, first, every)
        if self._is_untouched and not field.many:  # What `finishing` would do, in fewer calls.
            convert = self.converter()
            return lambda row, context: (
                None if (value := first(row)) is None or value == "" else convert(value, context)
            )
        if not field.regex or field.many:
            return self.finishing(lambda row, _: first(row), lambda row, _: every(row))
        search = re.compile(field.regex).search

        def first_that_fits(row: Any, context: Context) -> Any:
            value = first(row)
            if value is None or search(values.to_str(value)):
                return value
            return next((each for each in every(row) if search(values.to_str(each))), None)

        return self.finishing(first_that_fits, first_that_fits)

    @property
    def is_plain_text(self) -> bool:
        is_text = self.field.type == "str" and self._is_untouched and not self.field.mentions
        return is_text and type(self) in (Selected, Meta)

    @property
    def _is_untouched(self) -> bool:
        return not (self.field.raw or self.field.regex or self.field.function)

    @property
    def _may_read_an_image(self) -> bool:
        if self.query.gives_elements:
            return not _LINK.fullmatch(syntax.top_level(self.selector).strip())
        return bool(_SRC.search(self.selector) or _XPATH_SRC.fullmatch(self.selector))

    def _plain_text(self, engine: Engine, first: Callable[[Any], Any], every: Any) -> Getter:
        def get_one(row: Any, context: Context) -> str | None:
            return (value or None) if type(value := first(row)) is str else _spelt(value)

        def get_list(row: Any, context: Context) -> list[str | None]:
            return [(v or None) if type(v) is str else _spelt(v) for v in every(row)]

        get: Getter = get_list if self.field.many else get_one
        if engine.answers_xpath and type(self.query) is CssQuery and not self._without:
            from pipeline.extraction.fields.plain import shortened

            return shortened(get, self.query, self.scoped, self.field.many)
        return get

    def _selector(self) -> tuple[str, str | None]:
        """The selector and its language. None lets the syntax decide."""
        field = self.field
        return str(field.selector or field.css or field.xpath), language_of(field)

    def _reading(self, engine: Engine) -> MatchReading:
        reading = self._whole_reading(engine)
        if not self._without:
            return reading
        is_text = self.field.type != "html" and not self.field.raw
        read = reading_without(self._without[0], engine, reading.element, is_text)
        return reading._replace(element=read)

    def _whole_reading(self, engine: Engine) -> MatchReading:
        field = self.field
        if field.type in values.PROSE_TYPES and engine is lexbor and not field.pairs:
            # These need not be written out and parsed again to be read on their own.
            return MatchReading(lambda n: n if n.tag in _CONTAINERS else engine.html(n), True)
        if field.type in ("html", *values.PROSE_TYPES):
            return MatchReading(engine.html, field.raw or field.type != "html")
        if field.type in values.READ_TYPES and not field.raw:
            fits = re.compile(field.regex).search if field.regex else bool
            return MatchReading(partial(typed_text, engine, field.type, fits))
        if field.type == "url" and self._is_untouched:
            if self.query.gives_elements:
                return MatchReading(partial(link_text, engine))
            # White space inside a link is part of it.
            attribute = partial(loaded_src, engine) if _SRC.search(self.selector) else None
            return MatchReading(engine.text, attribute=attribute, tidy=str.strip)
        # Collapsing white space would change the strings inside JSON.
        return text_reading(engine, field.raw or field.type == "json")


class Meta(Selected):
    """The content of a `<meta>`."""

    ignores_rows = True

    def notation(self) -> type[str]:
        return values.UnsureText if self.field.regex else values.MachineText

    def _selector(self) -> tuple[str, str]:
        name = re.sub(r'["\\]', r"\\\g<0>", str(self.field.meta))
        keys = ", ".join(f'[{key}="{name}" i]' for key in ("property", "name", "itemprop"))
        filled = "" if self.field.raw else ':not([content=""])'
        return f"meta:is({keys}){filled}::attr(content)", "css"


def _by_address(srcsets: Callable[[Any], list[Any]]) -> Reader:
    def every(row: Any) -> list[str]:
        return [address for each in srcsets(row) for address in srcset_addresses(str(each))]

    return Reader(lambda row: next(iter(every(row)), None), every)


def language_of(keys: Field | Rows) -> str | None:
    """The language of the selector among these keys. None lets the syntax decide."""
    return "css" if keys.css else "xpath" if keys.xpath else None


def query_of(keys: Field | Rows, scoped: bool) -> Query:
    """The selector among these keys, compiled."""
    return checked_query(str(keys.selector or keys.css or keys.xpath), language_of(keys), scoped)


def checked_query(selector: str, language: str | None, scoped: bool) -> Query:
    """The compiled selector. A `scoped` one must depend on its row."""
    query = compile_selector(selector, language)
    if scoped and ignores_row(selector, language):
        relative = re.sub(r"(?<![\w.\])*/])(?=/)", ".", selector)
        raise SpecError(
            f"has `{selector}`, which searches the whole page and would repeat one value "
            f"on every row. Write `{relative}` to search the row, or add `page: true`."
        )
    return query


def _spelt(value: object) -> str | None:
    return None if value is None else values.to_str(value)
