"""An XPath expression's results as values."""

import math
import re
from typing import Any

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.selectors import xpath
from pipeline.extraction.selectors.neighbours import for_first_match
from pipeline.extraction.selectors.query import MatchReading, Reader

_ENDS_IN_TEXT = re.compile(r"text\(\s*\)\s*(\[[^]]*\]\s*)*$")


class XPathQuery:
    """An XPath expression, which only turbohtml can answer."""

    needs_turbo = True

    def __init__(self, expression: str, html_names: bool = True) -> None:
        self.expression = expression
        self.evaluate = xpath.compile_xpath(expression, html_names)
        self.evaluate_first = self.evaluate
        """Gives the first match, and perhaps no more."""
        standard = xpath.for_turbohtml(expression)
        if (shorter := for_first_match(standard)) != standard:
            self.evaluate_first = xpath.compile_xpath(shorter, html_names)
        self.selects_text = bool(_ENDS_IN_TEXT.search(expression))
        self.gives_elements = xpath.selects_elements(expression)

    def reader(self, engine: Engine, reading: MatchReading, scoped: bool) -> Reader:
        every, first = self.evaluate, self.evaluate_first
        read, clean = reading.element, reading.string
        # The indentation between tags is made of text nodes too, and is never the one meant.
        skips_blank = self.selects_text and not reading.raw

        def matches(found: Any) -> list[Any]:
            if type(found) is not list:
                is_nan = type(found) is float and math.isnan(found)
                return [] if is_nan or (found == "" and not reading.raw) else [found]
            if skips_blank:
                return [each for each in found if type(each) is not str or not each.isspace()]
            return found

        def value(match: Any) -> Any:
            if type(match) is str:
                return clean(match)
            return match if type(match) in (float, bool) else read(match)

        def first_value(node: RawNode) -> Any:
            found = matches(some := first(node))
            if some and not found and first is not every:  # All of those were blank.
                found = matches(every(node))
            return value(found[0]) if found else None

        return Reader(first_value, lambda node: list(map(value, matches(every(node)))))
