"""The key `without`: a match is read less some of the elements inside it."""

import re
from collections.abc import Callable
from typing import Any

from pipeline.errors import SpecError
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.text import BLOCKS
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.extraction.selectors.query import NODES, Query

# These leave a gap, so that the texts around them do not run together.
_BETWEEN_WORDS = BLOCKS - {"td", "th", "tr", "li"}


def without_queries(selector: str, of: Query) -> list[Query]:
    """The compiled selector, and what else of a page it needs to see."""
    query = compile_selector(selector)
    if not (of.gives_elements and query.gives_elements):
        raise SpecError(
            "leaves elements out of an element. Remove ::text, ::attr() or the like.", ("without",)
        )
    if query.ignores_row:
        raise SpecError("searches inside the match. Start its XPath with `.//`.", ("without",))
    # Names, classes and ids need only the match and its ancestors. Others may look anywhere.
    return [query] if re.fullmatch(r"[\w\s.#,>-]+", selector) else [query, compile_selector("*")]


def reading_without(
    query: Query, engine: Engine, read: Callable[[RawNode], Any], is_text: bool
) -> Any:
    """`read`, given a copy, since other fields still see the whole element."""
    find, below = query.reader(engine, NODES, True).all, engine.all_finder("*", True)

    def read_without(node: RawNode) -> Any:
        if not hasattr(node, "tag") or not (unwanted := set(map(engine.identity, find(node)))):
            return read(node)
        copy = engine.copy(node)
        for original, copied in reversed(list(zip(below(node), below(copy), strict=True))):
            if engine.identity(original) not in unwanted:
                continue
            if not is_text or copied.tag not in _BETWEEN_WORDS:
                copied.decompose()
            elif copied.tag in ("br", "hr"):
                copied.insert_after(engine.text_node(" "))
                copied.decompose()
            else:
                for child in list(copied.children if engine.answers_xpath else copied.iter(True)):
                    child.decompose()
        return read(copy)

    return read_without
