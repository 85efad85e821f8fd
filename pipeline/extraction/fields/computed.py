"""Values from the user's Python code."""

from typing import Any

from pipeline import values
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.source import Source, as_list
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.engine import Engine


class Computed(Source):
    """What the field's `function` makes of the row, or else the entry in the `parser`'s record."""

    def notation(self) -> type[str]:
        return values.UnsureText

    def getter(self, engine: Engine) -> Getter:
        name, function, wants_html = self.name, self.field.function, self.field.type == "html"

        def first(row: Any, context: Context) -> Any:
            return plain(function(Node(context.page, row)) if function else row.get(name))

        def plain(value: Any) -> Any:
            if not isinstance(value, Node):
                return value
            return value.html if wants_html else value.text

        return self.finishing(first, lambda *at: list(map(plain, as_list(first(*at)))))
