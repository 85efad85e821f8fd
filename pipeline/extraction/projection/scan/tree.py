"""Which open elements a tag closes, as the depth that the stack is left with.

The bottom of the stack stands for `<html>` and for `<head>` or `<body>`. The answer is `UNSURE`
wherever the parser would do more than close elements and open one.
"""

from pipeline.extraction.projection.scan import tags
from pipeline.extraction.projection.scan.layout import Element, Scan
from pipeline.extraction.projection.scan.tokens import UNSURE
from pipeline.native.blocks import same_letters
from pipeline.native.compiling import Bytes, compiled, out_of_line

_NEVER_NESTED = tags.A | tags.BUTTON | tags.FORM | tags.NOBR
_CLOSES_SOMETHING = tags.CLOSES_P | tags.OPTION | tags.OPTGROUP | tags.RUBY_PART | tags.UNFOLLOWED


@compiled
def is_named(element: Element, page: Bytes, tag: Element) -> bool:
    """Whether an open element has the name of an end tag."""
    if element.key != tag.key or element.length != tag.length:
        return False
    is_short = tag.length <= tags.KEY_BYTES
    return is_short or same_letters(page, element.start + 1, page, tag.start + 2, tag.length)


@compiled
def _nearest(scan: Scan, depth: int, kinds: int) -> int:
    """The level of the innermost element of any of `kinds`, or 0."""
    level = depth - 1
    while level and not scan.stack[level].kind & kinds:
        level -= 1
    return level


@out_of_line
def _without_trace(scan: Scan, depth: int, unasked: int) -> int:
    """`depth`, if the elements from level `unasked` up can close without their end tags."""
    in_cell = False
    for level in range(depth, scan.depth):
        kind = scan.stack[level].kind
        in_cell |= kind & (tags.CELL | tags.CAPTION) != 0
        # The parser would open a formatting element again, unless its cell closes too.
        if level >= unasked and (
            kind & tags.LEAVES_A_TRACE or (kind & tags.FORMATTING and not in_cell)
        ):
            return UNSURE
    return depth


@out_of_line
def _for_table_part(scan: Scan, kind: int) -> int:
    table = _nearest(scan, scan.depth, tags.TABLE | tags.TEMPLATE)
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
        level = _nearest(scan, depth, tags.SPECIAL)
        while scan.stack[level].kind & tags.LETS_ITEMS_CLOSE:
            level = _nearest(scan, level, tags.SPECIAL)
        if scan.stack[level].kind & item:
            depth = level
    if scan.stack[depth - 1].inside & tags.P:
        level = _nearest(scan, depth, tags.P | tags.SCOPE | tags.BUTTON)
        if scan.stack[level].kind & tags.P:
            if kind & tags.TABLE:  # That depends on quirks mode.
                return UNSURE
            depth = level
    if kind & scan.stack[depth - 1].kind & tags.HEADING:
        depth -= 1
    return depth


@out_of_line
def _is_fourth_alike(scan: Scan, tag: Element) -> bool:
    """Of four equal formatting elements, the parser forgets the first."""
    count = 0
    for level in range(1, scan.depth):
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
        return UNSURE if depth == UNSURE else _without_trace(scan, depth, depth)
    if top.kind & tags.TABLE_FRAME:
        stays = kind & (tags.SCRIPT | tags.STYLE) and not top.kind & tags.COLGROUP
        return depth if stays else UNSURE
    if kind & top.inside & (_NEVER_NESTED | tags.FORMATTING):
        if kind & top.kind & tags.A:
            return depth - 1
        if kind & top.inside & _NEVER_NESTED or _is_fourth_alike(scan, tag):
            return UNSURE
    if not kind & _CLOSES_SOMETHING:
        return depth
    if kind & tags.UNFOLLOWED or (kind & tags.FORM and top.inside & tags.TEMPLATE):
        return UNSURE
    if kind & tags.RUBY_PART:
        return depth if top.kind & tags.RUBY else UNSURE
    if not kind & tags.CLOSES_P:
        return _for_option(scan, kind)
    depth = _for_block(scan, depth, kind)
    if depth == scan.depth or depth == UNSURE:
        return depth
    # The short page has the tag on the smaller stack, where it must close nothing more.
    return _without_trace(scan, depth, depth) if _for_block(scan, depth, kind) == depth else UNSURE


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
        kind & (tags.BR | tags.TEMPLATE | tags.UNFOLLOWED)
        or kind & top.inside & tags.FORM
        or (top.kind & tags.COLGROUP and not kind & tags.TABLE)
        or (top.inside & tags.SELECT and not kind & (tags.SELECT | tags.OPTGROUP))
    ):
        return UNSURE
    boundary, passed = _boundary(kind), 0
    while level:
        element = scan.stack[level]
        if is_named(element, page, tag) or kind & element.kind & tags.HEADING:
            if kind & tags.FORMATTING and passed & tags.SPECIAL:  # The adoption agency's case.
                return UNSURE
            return _without_trace(scan, level, level + 1)
        if element.kind & boundary:
            break
        passed |= element.kind
        level -= 1
    # The tag is ignored, except that `</p>` makes an empty paragraph.
    return UNSURE if kind & tags.P and scan.wants_p else depth
