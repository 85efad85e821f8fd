"""A compiled selector, whatever its language."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.text import collapse


class MatchReading(NamedTuple):
    """How a match becomes a value."""

    element: Callable[[RawNode], Any]
    raw: bool = False
    """Whether text nodes and attribute values stay untouched."""
    attribute: Callable[[RawNode, str], str | None] | None = None
    """What `::attr()` calls in place of `getAttribute`."""
    tidy: Callable[[str], str] = collapse
    """What is done to their white space otherwise."""

    @property
    def string(self) -> Callable[[str], str]:
        """What gives the value of a text node or attribute."""
        return str if self.raw else self.tidy


class Reader(NamedTuple):
    """A selector's values below one node."""

    first: Callable[[RawNode], Any]
    """The first value, or None."""
    all: Callable[[RawNode], list[Any]]


class Query(Protocol):
    """A checked selector that is not yet tied to a parser."""

    needs_turbo: bool
    """Whether it is more than the plain CSS that lexbor is given."""
    gives_elements: bool
    """Whether its matches are elements, not texts or numbers."""
    ignores_row: bool
    """Whether it gives the same value whichever row it is asked of."""

    def reader(self, engine: Engine, reading: MatchReading, scoped: bool) -> Reader:
        """Its functions for `engine`'s trees. `scoped` ones take a row, others the document."""


def text_reading(engine: Engine, raw: bool) -> MatchReading:
    """Read matches as the text that a reader sees, or if `raw` as the DOM holds it."""
    return MatchReading(engine.text_content if raw else engine.text, raw)


NODES = MatchReading(lambda node: node)
