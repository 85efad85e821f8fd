"""From a selector's text to a checked query."""

import re

from pipeline.errors import SpecError
from pipeline.extraction.parsers import syntax
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.selectors.css import CssQuery
from pipeline.extraction.selectors.query import MatchReading, Query, Reader
from pipeline.values import to_str


def compile_selector(selector: str, language: str | None = None) -> Query:
    """`language` is "css", "xpath", or None to tell by syntax."""
    if pasted := re.search("[“”‘’\xa0]", syntax.unquoted(selector)):
        kind = "a no-break space" if pasted[0].isspace() else f"the curly quote {pasted[0]}"
        raise SpecError(f"has {kind} in `{selector}`, as pasted text does. Type a plain one.")
    operands = syntax.split(selector, "||")
    if not all(operands):
        raise SpecError(f"has nothing on one side of || in `{selector}`. Remove it or add a value.")
    if len(operands) > 1:
        return Joined(operands, language)
    if language == "xpath" if language else syntax.is_xpath(operands[0]):
        from pipeline.extraction.selectors.xpath import XPathQuery

        return XPathQuery(operands[0])
    return CssQuery(operands[0])


def _literal(operand: str) -> str | None:
    quote = operand[0]
    is_literal = quote in "\"'" and operand.find(quote, 1) == len(operand) - 1
    return operand[1:-1] if is_literal else None


class Joined:
    """`a || " # " || b`. A missing operand is empty; with all of them missing there is no value."""

    gives_elements = False

    def __init__(self, operands: list[str], language: str | None) -> None:
        self.parts = [
            compile_selector(operand, language) if (text := _literal(operand)) is None else text
            for operand in operands
        ]
        self.queries = [part for part in self.parts if not isinstance(part, str)]
        self.needs_turbo = any(query.needs_turbo for query in self.queries)
        self.ignores_row = bool(self.queries) and all(query.ignores_row for query in self.queries)

    def reader(self, engine: Engine, reading: MatchReading, scoped: bool) -> Reader:
        parts = [
            part if isinstance(part, str) else part.reader(engine, reading, scoped).first
            for part in self.parts
        ]

        def first(node: RawNode) -> str | None:
            found = [part if isinstance(part, str) else part(node) for part in parts]
            if self.queries and found.count(None) == len(self.queries):
                return None
            return reading.string("".join(to_str(each) for each in found if each is not None))

        return Reader(first, lambda node: [] if (value := first(node)) is None else [value])
