"""Values that a selector finds: the keys `selector`, `css`, `xpath` and `meta`."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.source import Source
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.parsers.text import link_text, number_text
from pipeline.extraction.selectors.compiling import compile_selector, ignores_row
from pipeline.extraction.selectors.query import Query, Reading, text_reading
from pipeline.spec.model import Field, Spec

_MACHINE_ATTRIBUTE = re.compile(r"""(::attr\(\s*["']?|@)content\W*$""")
# A script, or any attribute but those that hold text for people.
_UNSURE_PLACE = re.compile(
    r"""(::attr\(\s*["']?|@)(?!(content|title|alt|aria-label)\W*$)[\w-]+["'\s)]*$"""
    r"|(?<![\w.#-])script\b"
)


class Selected(Source):
    """CSS or XPath."""

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        super().__init__(name, field, spec)
        self.selector, language = self._selector()
        self.query = compile_selector(self.selector, language)
        if self.scoped and ignores_row(self.selector, language):
            relative = re.sub(r"(?<![\w.\])*/])(?=/)", ".", self.selector)
            raise SpecError(
                f"has `{self.selector}`, which searches the whole page and would repeat one value "
                f"on every row. Write `{relative}` to search the row, or add `page: true`."
            )

    def sees(self) -> Sequence[Query]:
        return [self.query]

    def notation(self) -> type[str] | None:
        if _UNSURE_PLACE.search(self.selector):
            return values.UnsureText
        if _MACHINE_ATTRIBUTE.search(self.selector):
            return super().notation() or values.MachineText
        return None

    def getter(self, engine: Engine) -> Getter:
        field = self.field
        first, every = self.query.reader(engine, self._reading(engine), self.scoped)
        if not (field.regex or field.many or field.function or field.raw):
            return self._plain(first)
        if not field.regex or field.many:
            return self.finishing(lambda row, _: first(row), lambda row, _: every(row))
        search = re.compile(field.regex).search

        def first_that_fits(row: Any, context: Context) -> Any:
            value = first(row)
            if value is None or search(values.to_str(value)):
                return value
            return next((each for each in every(row) if search(values.to_str(each))), None)

        return self.finishing(first_that_fits, first_that_fits)

    def _plain(self, first: Callable[[Any], Any]) -> Getter:
        """What `finishing` does for the commonest fields, in fewer calls."""
        if self.field.type == "str":
            return lambda row, _: (
                (value or None) if type(value := first(row)) is str else _spelt(value)
            )
        convert = self.converter()
        return lambda row, context: (
            None if (value := first(row)) is None or value == "" else convert(value, context)
        )

    def _selector(self) -> tuple[str, str | None]:
        """The selector and its language. None lets the syntax decide."""
        field = self.field
        language = "css" if field.css else "xpath" if field.xpath else None
        return str(field.selector or field.css or field.xpath), language

    def _reading(self, engine: Engine) -> Reading:
        field = self.field
        if field.type == "html":
            return Reading(engine.html, field.raw)
        if field.type in values.NUMBER_TYPES and not field.raw:
            return Reading(partial(number_text, engine, field.type == "price"))
        is_untouched = not (field.raw or field.regex or field.function)
        if field.type == "url" and self.query.gives_elements and is_untouched:
            return Reading(partial(link_text, engine))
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


def _spelt(value: object) -> str | None:
    return None if value is None else values.to_str(value)
