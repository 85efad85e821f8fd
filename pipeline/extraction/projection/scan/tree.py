"""Which open elements a tag closes, as the depth that the stack is left with.

The bottom of the stack stands for `<html>` and for `<head>` or `<body>`. Where the markup is
misnested, `scan.survivors` is set to the kinds of element that stay, though one below them goes.
The answer is `UNSURE` wherever the parser would do more than that and open one element.
"""

from pipeline.extraction.projection.scan import tags
from pipeline.extraction.projection.scan.layout import NO_QUIRKS, QUIRKS, Element, Scan
from pipeline.extraction.projection.scan.tokens import UNSURE
from pipeline.native.blocks import same_letters
from pipeline.native.compiling import Bytes, compiled, out_of_line

NO_KIND, ALL_KINDS = tags.HTML, -1
# The parser's adoption agency treats an element differently past these counts.
_MAX_ADOPTED_BLOCKS, _MAX_ADOPTED_INLINE = 7, 3
_ITEM_OR_P = tags.P | tags.LI | tags.DEFINITION
_NEVER_NESTED = tags.BUTTON | tags.NOBR
_CLOSES_SOMETHING = tags.CLOSES_P | tags.OPTION | tags.OPTGROUP | tags.RUBY_PART


@compiled
def is_named(element: Element, page: Bytes, tag: Element) -> bool:
    """Whether an open element has the name of an end tag."""
    if element.key != tag.key or element.length != tag.length:
        return False
    is_short = tag.length <= tags.KEY_BYTES
    return is_short or same_letters(page, element.start + 1, page, tag.start + 2, tag.length)


@compiled
def nearest(scan: Scan, depth: int, kinds: int) -> int:
    """The level of the innermost element of any of `kinds`, or 0."""
    level = depth - 1
    while level and not scan.stack[level].kind & kinds:
        level -= 1
    return level


@out_of_line
def _closing(scan: Scan, depth: int, unasked: int) -> int:
    """`depth`, where the elements from level `unasked` up close without their end tags."""
    kinds = 0
    for level in range(unasked, scan.depth):
        kinds |= scan.stack[level].kind
    # The parser opens a formatting element again, unless its cell closes too.
    if kinds & tags.FORMATTING and not (kinds | scan.stack[depth].kind) & (
        tags.CELL | tags.CAPTION
    ):
        if scan.stack[depth].kind & tags.LEAVES_A_TRACE:  # As a cell does, an object ends them.
            return UNSURE
        scan.survivors = tags.FORMATTING
    elif kinds & (tags.FORM | tags.LOST_FORM):
        scan.survivors = NO_KIND
    return UNSURE if kinds & tags.LEAVES_A_TRACE else depth


@out_of_line
def _adopting(scan: Scan, depth: int) -> int:
    """`depth`, where the formatting element at that level closes, and the blocks in it stay."""
    blocks = inline = 0
    for level in range(depth + 1, scan.depth):
        kind = scan.stack[level].kind
        blocks += kind & tags.SPECIAL != 0
        inline += kind & tags.SPECIAL == 0
    if not blocks:
        return _closing(scan, depth, depth + 1)
    scan.survivors = tags.FORMATTING | tags.SPECIAL
    return UNSURE if blocks > _MAX_ADOPTED_BLOCKS or inline > _MAX_ADOPTED_INLINE else depth


@out_of_line
def untangle(scan: Scan, depth: int) -> None:
    """Drop the elements from level `depth` up, but for the survivors.

    A formatting element stays where the parser may open it again: under all that follows.
    """
    for level in range(depth + 1, scan.depth):
        old, new = scan.stack[level], scan.stack[depth]
        if scan.survivors == ALL_KINDS or old.kind & scan.survivors:
            new.key, new.length, new.start, new.end = old.key, old.length, old.start, old.end
            new.kind = old.kind | (tags.LOOSE if old.kind & tags.FORMATTING else 0)
            new.inside = new.kind | scan.stack[depth - 1].inside
            depth += 1
    scan.depth, scan.survivors = depth, 0


@out_of_line
def _for_table_part(scan: Scan, kind: int) -> int:
    table = nearest(scan, scan.depth, tags.TABLE | tags.TEMPLATE)
    if not scan.stack[table].kind & tags.TABLE:
        return UNSURE
    child = scan.stack[table + 1].kind if table + 1 < scan.depth else 0
    if kind & tags.CELL:
        return table + 3 if child & tags.SECTION and table + 2 < scan.depth else UNSURE
    if kind & tags.COL:
        return table + 2 if child & tags.COLGROUP else UNSURE
    return table + 2 if kind & tags.TR and child & tags.SECTION else table + 1


@out_of_line
def _for_option(scan: Scan, kind: int) -> int:
    depth: int = scan.depth
    if scan.stack[depth - 1].kind & tags.OPTION:
        depth -= 1
    if kind & tags.OPTGROUP and scan.stack[depth - 1].kind & tags.OPTGROUP:
        depth -= 1
    parent = scan.stack[depth - 1]
    is_plain = parent.inside & tags.SELECT or not (
        kind & tags.OPTGROUP or parent.kind & tags.OPTION
    )
    return depth if is_plain else UNSURE


@compiled
def _for_block(scan: Scan, depth: int, kind: int) -> int:
    if kind & (tags.LI | tags.DEFINITION):
        item = kind & (tags.LI | tags.DEFINITION)
        level = nearest(scan, depth, tags.SPECIAL)
        while scan.stack[level].kind & tags.LETS_ITEMS_CLOSE:
            level = nearest(scan, level, tags.SPECIAL)
        if scan.stack[level].kind & item:
            depth = level
    if scan.stack[depth - 1].inside & tags.P:
        level = nearest(scan, depth, tags.P | tags.SCOPE | tags.BUTTON)
        if scan.stack[level].kind & tags.P and not (kind & tags.TABLE and scan.quirks == QUIRKS):
            if kind & tags.TABLE and scan.quirks != NO_QUIRKS:
                return UNSURE
            depth = level
    if kind & scan.stack[depth - 1].kind & tags.HEADING:
        depth -= 1
    return depth


@out_of_line
def _is_fourth_alike(scan: Scan, tag: Element) -> bool:
    """Of four equal formatting elements, the parser forgets the first."""
    count = 0
    for level in range(nearest(scan, scan.depth, tags.CELL) + 1, scan.depth):
        count += scan.stack[level].key == tag.key
    return count >= 3


@compiled
def after_start_tag(scan: Scan, tag: Element) -> int:
    """The depth at which the tag's element is opened."""
    depth: int = scan.depth
    top, kind = scan.stack[depth - 1], tag.kind
    if top.kind & tags.FOREIGN:
        return UNSURE if top.kind & tags.INTEGRATION_POINT or kind & tags.LEAVES_FOREIGN else depth
    if top.inside & tags.SELECT:
        return _for_option(scan, kind) if kind & (tags.OPTION | tags.OPTGROUP) else UNSURE
    if kind & tags.TABLE_PART:
        depth = _for_table_part(scan, kind)
        return UNSURE if depth == UNSURE else _closing(scan, depth, depth)
    if top.kind & tags.TABLE_FRAME:
        if top.kind & tags.COLGROUP:
            return UNSURE
        if kind & (tags.VOID | tags.FORM) and not top.inside & tags.LOOSE:
            scan.survivors = NO_KIND  # It may go before the table, and leaves nothing open.
        return depth if scan.survivors or kind & (tags.SCRIPT | tags.STYLE) else UNSURE
    if top.inside & tags.LOOSE and kind & (tags.NEEDS_ORDER | top.inside & tags.HEADING):
        return UNSURE
    if kind & top.inside & (_NEVER_NESTED | tags.FORMATTING):
        if kind & top.inside & tags.A:
            level = nearest(scan, depth, tags.A | tags.SCOPE)
            if scan.stack[level].kind & tags.A:
                return _adopting(scan, level)
        if kind & top.inside & _NEVER_NESTED or _is_fourth_alike(scan, tag):
            return UNSURE
    if not kind & _CLOSES_SOMETHING:
        return depth
    if kind & tags.RUBY_PART:
        return depth if top.kind & tags.RUBY else UNSURE
    if not kind & tags.CLOSES_P:
        return _for_option(scan, kind)
    depth = _for_block(scan, depth, kind)
    if depth == scan.depth or depth == UNSURE:
        return depth
    if kind & tags.NEEDS_ORDER and top.inside & tags.FORMATTING:
        return UNSURE  # Closing the paragraph may leave a loose element under this one.
    # The short page has the tag on the smaller stack, where it must close nothing more.
    return _closing(scan, depth, depth) if _for_block(scan, depth, kind) == depth else UNSURE


@compiled
def _boundary(kind: int) -> int:
    """The kinds of element that an end tag does not reach through."""
    if kind & (tags.TABLE | tags.TABLE_PART):
        return tags.TABLE | tags.TEMPLATE
    if kind & tags.LI:
        return tags.SCOPE | tags.LIST
    if kind & tags.P:
        return tags.SCOPE | tags.BUTTON
    return tags.SCOPE if kind & (tags.ENDS_IN_SCOPE | tags.FORMATTING) else tags.SPECIAL


@out_of_line
def _after_form(scan: Scan) -> int:
    """`</form>` takes the parser's one form off the stack, if it can reach it, and forgets it."""
    depth: int = scan.depth
    top, level = scan.stack[depth - 1], nearest(scan, depth, tags.FORM)
    if top.inside & tags.TEMPLATE:
        return UNSURE
    if not scan.has_form:
        return depth
    scan.has_form, scan.survivors = False, NO_KIND
    if nearest(scan, depth, tags.SCOPE) >= level:
        if level:
            form = scan.stack[level]
            form.kind, form.key = form.kind ^ tags.FORM | tags.LOST_FORM, 0
        return depth
    if top.inside & tags.LOOSE or top.kind & (tags.OPTION | tags.OPTGROUP | tags.RUBY_PART):
        return UNSURE
    if top.kind & _ITEM_OR_P:
        return level if level == depth - 2 else UNSURE
    scan.survivors = ALL_KINDS
    return level


@out_of_line
def after_end_tag(scan: Scan, page: Bytes, tag: Element) -> int:
    """For an end tag that does not name the current element."""
    depth: int = scan.depth
    top, kind = scan.stack[depth - 1], tag.kind
    level = depth - 1
    if top.kind & tags.FOREIGN:
        while scan.stack[level].kind & tags.FOREIGN:
            if is_named(scan.stack[level], page, tag):
                return level
            level -= 1
        return UNSURE
    if (
        kind & (tags.TEMPLATE | tags.UNFOLLOWED)
        or (kind & tags.BR and (scan.wants_br or top.inside & tags.TEMPLATE))
        or (top.kind & tags.COLGROUP and not kind & tags.TABLE)
        or (top.inside & tags.SELECT and not kind & (tags.SELECT | tags.OPTGROUP))
    ):
        return UNSURE
    if kind & tags.FORM:
        return _after_form(scan)
    boundary = _boundary(kind)
    while level:
        element = scan.stack[level]
        if is_named(element, page, tag) or kind & element.kind & tags.HEADING:
            if kind & tags.FORMATTING:
                return _adopting(scan, level)
            return _closing(scan, level, level + 1)
        if element.kind & boundary:
            if kind & tags.FORMATTING and element.kind & tags.TABLE and element.inside & tags.LOOSE:
                return UNSURE
            break
        level -= 1
    # The tag is ignored, except that `</p>` makes an empty paragraph.
    return UNSURE if kind & tags.P and scan.wants_p else depth
