"""Values that a selector finds: the keys `selector`, `css`, `xpath` and `meta`."""

import re
from collections.abc import Callable, Iterator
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
from pipeline.extraction.parsers.text import BLOCKS
from pipeline.extraction.parsers.typed_text import typed_text
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.extraction.selectors.css import CssQuery
from pipeline.extraction.selectors.query import NODES, MatchReading, Query, Reader, text_reading
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows

_MACHINE_ATTRIBUTE = re.compile(r"""(::attr\(\s*["']?|@)content\W*$""")
_SRC = re.compile(r"""::attr\(\s*["']?src\W*$""", re.I)
_XPATH_SRC = re.compile(r"((?:[^|]*/)?)@src\s*")
_LINK = re.compile(r"([^,|]*[\s>/])?(a|link)([.#:\[][^\s>+~/,|]*)?")
_SRCSET = re.compile(r"""(::attr\(\s*["']?|@)[\w-]*(src|bg)-?set\W*$""", re.I)
# A script, or any attribute but those that hold text for people.
_UNSURE_PLACE = re.compile(
    r"""(::attr\(\s*["']?|@)(?!(content|title|alt|aria-label)\W*$)[\w-]+["'\s)]*$"""
    r"|(?<![\w.#-])script\b"
)
# By type. A number leaves out hidden text, and a link is resolved against `<base>` or the like.
_ATTRIBUTES_READ = {
    "str": (),
    "url": ("href", "rel", "property", "content"),
    **dict.fromkeys(values.READ_TYPES, ("class", "id", "hidden", "style")),
}


class Selected(FieldSource):
    """CSS or XPath."""

    keeps_places = True

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        super().__init__(name, field, spec)
        self.selector, language = self._selector()
        self.query = checked_query(self.selector, language, self.scoped)
        self._without = without_queries(field.without, self.query) if field.without else []
        self.sees = [self.query, *self._without]
        self.reads_only_first = not (field.many or field.regex or _SRCSET.search(self.selector))
        is_text = field.type == "str" and self._is_untouched and not field.mentions
        self.is_plain_text = is_text and type(self) in (Selected, Meta)
        if field.type == "url" and self._is_untouched and self._may_read_an_image:
            self.looks_up = 1  # A lazy image may have its address in a sibling.
        elif type(self) in (Selected, Meta) and not field.without:
            self.reads_attributes = _ATTRIBUTES_READ.get(field.type)

    def notation(self) -> type[str] | None:
        if _UNSURE_PLACE.search(self.selector):
            return values.UnsureText
        if _MACHINE_ATTRIBUTE.search(self.selector):
            return super().notation() or values.MachineText
        return None

    def every(self, engine: Engine) -> Getter:
        first, every = self._reader(engine)
        if self.field.many:
            return lambda row, _: every(row)

        def as_needed(row: Any, context: Context) -> Iterator[Any]:
            if (value := first(row)) is not None:
                yield value
                yield from every(row)[1:]

        return as_needed

    def getter(self, engine: Engine) -> Getter:
        field = self.field
        if field.type in values.PROSE_TYPES or not self._is_untouched or field.mentions:
            return super().getter(engine)
        # What `finishing` would do, in fewer calls.
        first, every = self._reader(engine)
        convert, is_text, many = self.converter(), self.is_plain_text, field.many

        def finished(value: Any, context: Context) -> Any:
            if is_text and type(value) is str:
                return value or None
            return None if value is None or value == "" else convert(value, context)

        def get(row: Any, context: Context) -> Any:
            if many:
                return [finished(each, context) for each in every(row)]
            return finished(first(row), context)

        if is_text and engine.answers_xpath and type(self.query) is CssQuery and not self._without:
            from pipeline.extraction.fields.plain import shortened

            return shortened(get, self.query, self.scoped, many)
        return get

    def _reader(self, engine: Engine) -> Reader:
        reader = self.query.reader(engine, self._reading(engine), self.scoped)
        if self.field.type == "url" and self._is_untouched:
            if _SRCSET.search(self.selector):
                return _by_address(reader.all)
            if path := _XPATH_SRC.fullmatch(self.selector):
                holders = compile_selector(f"{path[1]}self::*[@src]", "xpath")
                loaded = MatchReading(partial(loaded_src, engine))
                return holders.reader(engine, loaded, self.scoped)
        return reader

    @property
    def _is_untouched(self) -> bool:
        return not (self.field.raw or self.field.regex or self.field.function)

    @property
    def _may_read_an_image(self) -> bool:
        if self.query.gives_elements:
            return not _LINK.fullmatch(syntax.top_level(self.selector).strip())
        return bool(_SRC.search(self.selector) or _XPATH_SRC.fullmatch(self.selector))

    def _selector(self) -> tuple[str, str | None]:
        """The selector and its language. None lets the syntax decide."""
        return selector_of(self.field)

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
            return MatchReading(lambda n: n if n.tag in BLOCKS else engine.html(n), True)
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


class ElementRows(FieldSource):
    """The elements that `rows` selects."""

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        super().__init__(name, field, spec)
        selector, language = selector_of(self.keys)
        table = getattr(self.keys, "table", None)
        self.query = checked_query(table or selector, language, self.scoped)
        self.sees, self._wanted = [self.query], "tables" if table else "elements"
        self.reads_attributes = None if table else ()

    def every(self, engine: Engine) -> Getter:
        find = self.query.reader(engine, NODES, self.scoped).all
        if not self.query.gives_elements:
            raise SpecError(f"must select {self._wanted}, not text or attributes. Shorten it.")
        return lambda row, _: find(row)


def _by_address(srcsets: Callable[[Any], list[Any]]) -> Reader:
    def every(row: Any) -> list[str]:
        return [address for each in srcsets(row) for address in srcset_addresses(str(each))]

    return Reader(lambda row: next(iter(every(row)), None), every)


def selector_of(keys: Field | Rows) -> tuple[str, str | None]:
    """The selector among these keys, or "", and its language. None lets the syntax decide."""
    language = "css" if keys.css else "xpath" if keys.xpath else None
    return keys.selector or keys.css or keys.xpath or "", language


def checked_query(selector: str, language: str | None, scoped: bool) -> Query:
    """The compiled selector. A `scoped` one must depend on its row."""
    query = compile_selector(selector, language)
    if scoped and query.ignores_row:
        relative = re.sub(r"(?<![\w.\])*/])(?=/)", ".", selector)
        raise SpecError(
            f"has `{selector}`, which searches the whole page and would repeat one value "
            f"on every row. Write `{relative}` to search the row, or add `page: true`."
        )
    return query
