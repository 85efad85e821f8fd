"""The numbers by which the caller and the compiled code name things."""

from enum import IntEnum, auto

LINES, WALK, REQUESTS, STAMPS, INTEGERS, CUT = range(6)
FIRST_TIME_BYTES = 48
"""A bracket in this much of a line usually ends its time, and never ends a second one."""
STEP_SIZE = 4
"""A step in a plan: its kind, whether the line may end there, and where its literal is and ends."""


class FieldKind(IntEnum):
    """Where a field ends."""

    WORD = auto()
    """At the first space."""
    LIST = auto()
    """Likewise, but it goes on past `, ` and ` : `, which join the hops of a request."""
    PHRASE = auto()
    """At the whole text that follows it."""
    QUOTED = auto()
    """At a quote that is not escaped."""
    TIME = auto()
    """After the clock's width."""
