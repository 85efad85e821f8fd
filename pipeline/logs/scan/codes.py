"""The numbers by which the caller and the compiled code name things."""

LINES, WALK, STAMPS, REQUESTS, CUT, INTEGERS = range(6)
WORD, LIST, PHRASE, QUOTED, TIME = range(5)
STEP_SIZE = 4
"""A step in a plan: its kind, whether the line may end there, and where its literal is and ends."""
MAX_HOPS = 64
MAX_TRAILING_BLANKS = 8
