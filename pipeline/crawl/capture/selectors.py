"""The selectors that users give to `fetch` and `render`."""

from functools import lru_cache

from pipeline.errors import SpecError
from pipeline.extraction.node import Node
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.page import Page
from pipeline.spec.document import as_text


def as_selector(value: object) -> str:
    """The value of a key that takes CSS or XPath."""
    selector = as_text(value)
    try:
        Node(Page(b"", "")).getall(selector)
    except SpecError as error:
        raise SpecError(str(error).removeprefix("the call ")) from None
    return selector


def has_content(page: Page, selector: str) -> bool:
    """Whether something matches, and is more than an empty placeholder."""
    node = Node(page)
    if any(value is not False for value in node.getall(selector)):
        return True
    # An element such as <img> or <meta> says something without text.
    return gives_elements(selector) and any(
        each.select("img[src]") or each.attr("src") or each.attr("content") or each.attr("value")
        for each in node.select(selector)
    )


@lru_cache(maxsize=64)
def gives_elements(selector: str) -> bool:
    """Whether its matches are elements, rather than attributes, text or numbers."""
    return compile_selector(selector).gives_elements
