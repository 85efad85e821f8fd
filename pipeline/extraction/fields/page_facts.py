"""What is known of a page without parsing it, such as `_url`."""

from pipeline.extraction.context import Getter
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers.engine import Engine

# No element can have these names, so as selectors they stand for attributes of the `Page`.
PAGE_FACTS = {"_path": "path", "_url": "url", "_time": "time"}


class PageFact(FieldSource):
    """One of `PAGE_FACTS`."""

    takes_data = True
    sees = reads_attributes = ()

    def every(self, engine: Engine) -> Getter:
        fact = PAGE_FACTS[str(self.field.selector)]
        return lambda _, context: [value] if (value := getattr(context.page, fact)) else []

    def notation(self) -> None:
        return None
