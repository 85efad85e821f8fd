"""A cost is the risk that a selector breaks on another page, or after a redesign."""

from typing import NamedTuple

LABEL_COST = 0.6
TAG_COST = 2.0
POSITION_COST = 3.0
GENERATED_COST = 4.5


class Proposal(NamedTuple):
    """A selector, one step of one, or a regex. The cheapest sorts first."""

    cost: float
    text: str
