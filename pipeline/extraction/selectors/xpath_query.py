"""An XPath expression's results as values."""

import math
from typing import Any

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.selectors import xpath
from pipeline.extraction.selectors.query import Reader, Reading


class XPathQuery:
    """An XPath expression, which only turbohtml can answer."""

    needs_turbo = True

    def __init__(self, expression: str, html_names: bool = True) -> None:
        self.evaluate = xpath.compile_xpath(expression, html_names)
        self.selects_text = xpath.selects_text_nodes(expression)
        self.gives_elements = xpath.selects_elements(expression)

    def reader(self, engine: Engine, reading: Reading, scoped: bool) -> Reader:
        evaluate, read, clean = self.evaluate, reading.element, reading.string
        # The indentation between tags is made of text nodes too, and is never the one meant.
        skips_blank = self.selects_text and not reading.raw

        def matches(node: RawNode) -> list[Any]:
            found = evaluate(node)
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

        return Reader(
            lambda node: value(found[0]) if (found := matches(node)) else None,
            lambda node: list(map(value, matches(node))),
        )
