"""The memory that Python fills in and the scan works on."""

from ctypes import Structure, c_int64, c_uint8, c_uint64

MAX_ANCHORS = 64
MAX_TESTS = 4
MAX_WORD = 64
# Well short of the depth at which parsers stop nesting. It also bounds each walk of the stack.
MAX_DEPTH = 250

PRESENT, EQUALS, HAS_WORD, CONTAINS = range(4)
"""What a test asks of an attribute."""
QUIRKS, NO_QUIRKS, UNKNOWN_QUIRKS = range(3)
"""The mode that a page's doctype sets."""
NAME_END, BEFORE_NAME_END, TAG_START, TAG_END, ASKED_FOR = range(0, 5 * 256, 256)
"""Tables in `Scan.hints`: for a byte at that place in an attribute's or tag's name, a bit for each
probe that has it there. Last, for the attributes that a spec names: by the first letter, a bit for
the length."""
NEVER_SKIPPED = (
    "table tbody template textarea tfoot thead title",
    "td th tr",
    "script select style svg",
    "caption col colgroup command html xmp",
    "body frame frameset iframe image isindex keygen math noembed noframes plaintext",
)
"""Tags that change how later markup is read or where it goes, or give the root attributes.

Each line shares a bit of a `Sieve`, so its names should not mix into the start of a common tag's.
"""
WHOLE_PAGE = -1
"""The scan's result where no shorter page will do."""


def _numbers(names: str) -> list[tuple[str, type[c_int64]]]:
    return [(name, c_int64) for name in names.split()]


Sieve = c_uint8 * (4 * 16)
"""Finds many texts in one pass, and a few others too. For each of four bytes in a row, by its low
four bits, it has a bit for each group of texts that may have that byte there."""


class Word(Structure):
    """ASCII text."""

    _fields_ = [*_numbers("length"), ("text", c_uint8 * MAX_WORD)]


class PackedTest(Structure):
    """A condition on one attribute."""

    _fields_ = [*_numbers("operator"), ("name", Word), ("value", Word)]


class PackedAnchor(Structure):
    """See `anchors.Anchor`. `probe` is an index, and `is_settled` belongs to the scan.

    `clue_bit` is its group in `Scan.clue_sieve`: that of a text which its attributes must hold.
    """

    _fields_ = [
        *_numbers("up is_shallow is_alone needs_leaf clue_bit settles probe test_count is_settled"),
        ("tag", Word),
        ("settles_with", PackedTest),
        ("tests", PackedTest * MAX_TESTS),
    ]


class Probe(Structure):
    """Text without which some anchors cannot occur: an attribute's name, or `<` and a tag's.

    A lazy one is searched for only when no other calls for walking on. Until then, the walk knows
    its text by `Scan.hints`. `next` belongs to the scan.
    """

    _fields_ = [*_numbers("is_attribute is_lazy next"), ("word", Word)]


class Element(Structure):
    """An open element.

    Its start tag is `page[start:end]`, and was written at `offset`. `key` holds the first bytes
    of its name, and `inside` the kinds of itself and of all its ancestors.
    """

    _fields_ = [("key", c_uint64), *_numbers("length kind inside start end offset")]


class Scan(Structure):
    """A spec's anchors, and where the scan of one page stands.

    `unfollowed` counts the bytes at the page's end that were left to the parser. `pages_walked`
    counts the pages in a row on which no tags were skipped.
    """

    _fields_ = [
        *_numbers("anchor_count probe_count reaches_up trims wants_br wants_p wants_tbody"),
        *_numbers("depth phase quirks has_body_tag has_form survivors"),  # The parser's state.
        *_numbers("size written kept is_tangled copy_from unfollowed"),  # The output's.
        *_numbers("nearest root_tag"),  # The searches'.
        *_numbers("may_skip skips next_stop pages_walked"),  # See `skipping`.
        ("tag_sieve", Sieve),
        ("clue_sieve", Sieve),
        ("hints", c_uint8 * (5 * 256)),
        ("stack", Element * (MAX_DEPTH + 2)),
        ("probes", Probe * MAX_ANCHORS),
        ("anchors", PackedAnchor * MAX_ANCHORS),
    ]
