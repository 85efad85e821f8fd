"""Going from anchor to anchor without the tags between, for a spec that asks for no ancestors.

Only tables and the elements that change how markup is read are followed. So the stack lacks
whatever else is open in the body or in a cell, and a tag whose effect could depend on that ends
the attempt: the page is then walked in full.

One thing stays unknown. The parser may reopen an earlier formatting element inside a block, which
leaves the block's text as it is. An anchor of which more is read must be an inline leaf.
"""

from pipeline.extraction.projection.scan import tags, tokens, tree
from pipeline.extraction.projection.scan.layout import Element, PackedAnchor, Scan
from pipeline.extraction.projection.scan.tokens import AMPERSAND, GREATER, LESS, SLASH
from pipeline.native.blocks import (
    PREFETCH_BYTES,
    WIDTH,
    Block,
    byte,
    equal,
    find,
    find_last,
    first,
    load_inside,
    look_up,
    nonzero,
    prefetch,
    repeat,
)
from pipeline.native.compiling import Bytes, compiled, out_of_line

_HASH = ord("#")
# These may close an element far below them, or be ignored because of one.
_REACHES_DOWN = (
    tags.A | tags.BUTTON | tags.NOBR | tags.FORM | tags.DEFINITION | tags.RUBY_PART
    | tags.OPTION | tags.OPTGROUP
)  # fmt: skip


@compiled
def _sifted(sieve: Bytes, page: Bytes, at: int) -> Block:
    """For each byte of a block, the groups of texts that may start there."""
    groups = repeat(-1)
    for index in range(4):
        groups = groups & look_up(load_inside(sieve, index * WIDTH), load_inside(page, at + index))
    return groups


@compiled
def _stops(scan: Scan, page: Bytes, at: int, clues: int) -> Block:
    block = load_inside(page, at)
    stops = equal(block, repeat(LESS)) & _sifted(scan.tag_sieve, page, at + 1)
    if clues:  # A numeric reference may spell a clue.
        stops = stops | _sifted(scan.clue_sieve, page, at) & repeat(clues)
        second = load_inside(page, at + 1)
        stops = stops | equal(block, repeat(AMPERSAND)) & equal(second, repeat(_HASH))
    return stops


@compiled
def _next_stop(scan: Scan, page: Bytes, at: int) -> int:
    """The next place that may be in a tag that matters."""
    clues = 0
    for index in range(scan.anchor_count):
        clues |= 0 if scan.anchors[index].is_settled else scan.anchors[index].clue_bit
    while at < min(scan.nearest, len(page) - 3 * WIDTH):
        prefetch(page, at + PREFETCH_BYTES)
        one, two = _stops(scan, page, at, clues), _stops(scan, page, at + WIDTH, clues)
        if first(nonzero(one | two)) < WIDTH:
            index = first(nonzero(one))
            return at + index + index // WIDTH * first(nonzero(two))  # type: ignore[no-any-return]
        at += 2 * WIDTH
    return at


@compiled
def _may_open_a_value(page: Bytes, start: int, quote: int) -> bool:
    before = quote - 1
    while before >= start and tokens.is_space(byte(page, before)):
        before -= 1
    return before >= start and byte(page, before) == tokens.EQUALS_SIGN


@compiled
def _outside_tags(page: Bytes, start: int, at: int) -> int:
    """A position up to `at` that is in no tag. `start` is one, and no raw text lies between.

    Only a quoted value can hide a `>`, and then the last such quote before it follows a `=`.
    """
    double = single = at
    while at > start:
        at = find_last(page, start, at, GREATER)
        if double > at:
            double = find_last(page, start, at, tokens.QUOTE)
        if single > at:
            single = find_last(page, start, at, tokens.APOSTROPHE)
        # The later one goes first, or the spaces before it could be read many times.
        if _may_open_a_value(page, start, max(double, single)):
            at = max(double, single)
        elif _may_open_a_value(page, start, min(double, single)):
            at = min(double, single)
        else:
            return at + 1
    return start


@out_of_line
def skip(scan: Scan, page: Bytes, at: int) -> int:
    """Where to go on, shortly before the next tag that may matter."""
    scan.next_stop = max(at, min(_next_stop(scan, page, at), scan.nearest))
    return _outside_tags(page, at, scan.next_stop)


@compiled
def _is_shielded(scan: Scan, kinds: int) -> bool:
    """Whether an element of these kinds is open above all that may have been skipped."""
    return scan.stack[tree.nearest(scan, scan.depth, kinds | tags.CELL)].kind & kinds != 0  # type: ignore[no-any-return]


@compiled
def is_self_contained(scan: Scan) -> bool:
    """Whether the current element keeps the tags in it from reaching any that was skipped."""
    return scan.stack[scan.depth - 1].inside & (tags.ATOMIC | tags.FOREIGN) != 0  # type: ignore[no-any-return]


@out_of_line
def opens_anywhere(scan: Scan, kind: int, depth: int) -> bool:
    """Whether a start tag inside a followed element opens at `depth`, whatever was skipped."""
    if is_self_contained(scan) or kind & tags.TABLE_PART:
        return True
    parent = scan.stack[depth - 1].kind
    if depth < scan.depth or parent & tags.TABLE_FRAME:
        return False
    if kind & _REACHES_DOWN:
        # A link ends an earlier one, which moves a block but does not close it.
        is_in_block = depth == scan.kept + 1 and parent & tags.SPECIAL and parent & tags.CLOSES_P
        return bool(kind & tags.A and is_in_block)
    return not kind & tags.CLOSES_P or _is_shielded(
        scan, tags.LIST if kind & tags.LI else tags.CLOSES_P
    )


@compiled
def can_take(anchor: PackedAnchor, page: Bytes, element: Element) -> bool:
    """Whether what the anchor needs of the element is the same, whatever was skipped."""
    if element.kind & tags.FORM:  # It is ignored inside another.
        return False
    if not anchor.needs_leaf or element.kind & tags.VOID:
        return True
    if element.kind & tags.RAW_TEXT:  # lexbor reopens formatting elements inside a `<textarea>`.
        return not element.kind & tags.NEEDS_ORDER
    has_no_child = byte(page, find(page, element.end, LESS, LESS) + 1) == SLASH
    return has_no_child and not element.kind & (tags.SPECIAL | tags.CLOSES_P | tags.RUBY_PART)
