"""The key `without`: a match is read less some of the elements inside it."""

import re
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from pipeline.errors import SpecError
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.selectors.compiling import compile_selector, ignores_row
from pipeline.extraction.selectors.query import NODES, Query


def without_queries(selector: str, of: Query) -> list[Query]:
    """The compiled selector, and what else of a page it needs to see."""
    query = compile_selector(selector)
    if not (of.gives_elements and query.gives_elements):
        raise SpecError(
            "leaves elements out of an element. Remove ::text, ::attr() or the like.", ("without",)
        )
    if ignores_row(selector):
        raise SpecError("searches inside the match. Start its XPath with `.//`.", ("without",))
    # Names, classes and ids need only the match and its ancestors. Others may look anywhere.
    return [query] if re.fullmatch(r"[\w\s.#,>-]+", selector) else [query, compile_selector("*")]


def reading_without(query: Query, engine: Engine, read: Callable[[RawNode], Any]) -> Any:
    """`read`, given a copy, since other fields still see the whole element."""
    find, below = query.reader(engine, NODES, True).all, engine.all_finder("*", True)

    def read_without(node: RawNode) -> Any:
        if not hasattr(node, "tag") or not (unwanted := set(map(engine.identity, find(node)))):
            return read(node)
        copy = deepcopy(node) if engine.answers_xpath else node.clone()
        for original, copied in reversed(list(zip(below(node), below(copy), strict=True))):
            if engine.identity(original) in unwanted:
                copied.decompose()
        return read(copy)

    return read_without
