"""The pass itself, token by token.

Each step returns the position to go on from, or `UNSURE` before it has changed anything that the
parser would not also have changed by then.
"""

from pipeline.extraction.projection.scan import matching, output, skipping, tags, tokens, tree
from pipeline.extraction.projection.scan.layout import (
    MAX_DEPTH,
    NO_QUIRKS,
    QUIRKS,
    UNKNOWN_QUIRKS,
    WHOLE_PAGE,
    Element,
    Scan,
)
from pipeline.extraction.projection.scan.output import NOTHING_KEPT
from pipeline.extraction.projection.scan.tokens import LESS, UNSURE
from pipeline.native.blocks import byte, constant, find, same_letters
from pipeline.native.compiling import Buffer, Bytes, compiled, out_of_line

_BEFORE_HEAD, _IN_HEAD, _AFTER_HEAD, _IN_BODY = range(4)
_NEEDS_WHOLE_PAGE = -2
_SHORT_TAG = 32
_ALONE, _IN_PLACE = 1, 2
# A site's pages are alike. After this many in a row that could not be skipped, few are tried.
_FAILED_SKIPS, _PAGES_BETWEEN_TRIES = 4, 32
_HEAD_TAG, _BODY_TAG = constant("<head>"), constant("<body>")
_DOCTYPE, _DOCTYPE_WORD = constant("<!doctype html>"), len("<!doctype")
# The stack's last place holds the tag that is being read.
_TAG = MAX_DEPTH + 1


@compiled
def _is_before_body(scan: Scan) -> bool:
    """Whether the head's rules apply. Inside a template they never do."""
    return scan.phase != _IN_BODY and not scan.stack[scan.depth - 1].inside & tags.TEMPLATE


@compiled
def _text_matters(scan: Scan) -> bool:
    return _is_before_body(scan) or scan.stack[scan.depth - 1].kind & tags.COLGROUP != 0


@compiled
def _is_between_anchors(scan: Scan) -> bool:
    """Whether tags may be skipped here, and so unknown elements be open."""
    if not scan.skips or scan.phase != _IN_BODY or scan.kept != NOTHING_KEPT:
        return False
    is_cell = scan.stack[scan.depth - 1].kind & tags.CELL and not skipping.is_self_contained(scan)
    return scan.depth == 1 or bool(is_cell)


@compiled
def _start_body(scan: Scan, page: Bytes, out: Buffer, at: int) -> None:
    output.close(scan, page, out, 1, at)
    output.write(scan, out, _BODY_TAG)
    scan.phase = _IN_BODY


@out_of_line
def _text_outside_body(scan: Scan, page: Bytes, out: Buffer, at: int) -> int:
    """Text ends a head or a column group, unless it is white space."""
    at = tokens.after_spaces(page, at)
    value = byte(page, at)
    if value == LESS or at == len(page):
        return at
    # A reference may be white space, and the first bytes may be a byte order mark.
    if scan.depth > 1 or value == tokens.AMPERSAND or value == 0 or at == 0:
        return UNSURE
    _start_body(scan, page, out, at)
    return at


@compiled
def _comment(scan: Scan, page: Bytes, out: Buffer, at: int) -> int:
    if scan.stack[scan.depth - 1].kind & tags.FOREIGN and byte(page, at + 2) == tokens.BRACKET:
        return UNSURE
    end = tokens.comment_end(page, at)
    if scan.phase == _BEFORE_HEAD and end != UNSURE:  # A doctype decides on quirks mode.
        output.copy(scan, out, page, at, end)
        if same_letters(page, at, _DOCTYPE, 0, _DOCTYPE_WORD):
            is_plain = tokens.after_spaces(page, 0) == at and same_letters(
                page, at, _DOCTYPE, 0, len(_DOCTYPE)
            )
            scan.quirks = NO_QUIRKS if is_plain else UNKNOWN_QUIRKS
    return end


@out_of_line
def _take_anchors(scan: Scan, page: Bytes, out: Buffer, level: int) -> bool:
    """Keep what anchors need of the new element at `level`. False if that cannot be done."""
    element, shown = scan.stack[level], 0
    for index in range(scan.anchor_count):
        anchor = scan.anchors[index]
        if anchor.is_settled or scan.probes[anchor.probe].next >= element.end:
            continue
        verdict = matching.matches(anchor, page, element, anchor.test_count)
        if verdict == matching.NO:
            continue
        if level - anchor.up < 1:
            return False
        if scan.skips and not skipping.can_take(anchor, page, element):
            return False
        is_open = level < scan.depth
        is_alone = anchor.is_alone and anchor.is_shallow and not scan.reaches_up
        if is_alone and element.kind & tags.STANDS_ANYWHERE:
            shown = max(shown, _ALONE)
        else:
            shown = _IN_PLACE
        if element.inside & tags.ATOMIC or not (anchor.is_shallow and (is_open or shown == _ALONE)):
            output.keep(scan, page, out, level - anchor.up)
        elif is_open and not output.is_copying(scan):
            output.write_start_tags(scan, page, out, level + 1)
        anchor.is_settled = verdict == matching.YES and matching.is_settled_by(
            anchor, page, element
        )
    if shown == _ALONE and not output.is_copying(scan):
        # It stays in its cell, since later markup can be put before a table. Such markup ends
        # skipping, which needs the cell only so that the element itself is not put there.
        if not scan.skips or scan.stack[scan.written - 1].kind & tags.TABLE_FRAME:
            output.write_start_tags(scan, page, out, tree.nearest(scan, level, tags.SCOPE) + 1)
        output.write_trimmed(scan, page, out, element, False)
    matching.advance_probes(scan, page, element.end)
    return True


@out_of_line
def _root_tag(scan: Scan, page: Bytes, out: Buffer) -> int:
    """`<html>`, `<head>` and `<body>` open nothing on our stack, and are always written."""
    tag, top = scan.stack[_TAG], scan.stack[scan.depth - 1]
    if top.inside & (tags.ATOMIC | tags.FOREIGN) or top.kind & tags.TABLE_FRAME:
        return UNSURE
    for index in range(scan.anchor_count):
        anchor = scan.anchors[index]
        # Two such tags pool their attributes, so each need pass only some of the tests.
        if not anchor.is_shallow and matching.matches(anchor, page, tag, min(anchor.test_count, 1)):
            return _NEEDS_WHOLE_PAGE
    if tag.kind & tags.BODY:
        if scan.phase != _IN_BODY:
            output.close(scan, page, out, 1, tag.start)
        scan.phase, scan.has_body_tag = _IN_BODY, True
    elif tag.kind & tags.HEAD:
        scan.phase = max(scan.phase, _IN_HEAD)
    if not output.is_copying(scan):
        output.copy(scan, out, page, tag.start, tag.end)
    matching.advance_probes(scan, page, tag.end)
    return tag.end  # type: ignore[no-any-return]


@out_of_line
def _follows_head(scan: Scan, page: Bytes, out: Buffer) -> bool:
    """Open or close what a start tag before the body implies. False if that is not certain."""
    tag = scan.stack[_TAG]
    if scan.depth > 1 and not tag.kind & tags.IN_HEAD_NOSCRIPT:  # A <noscript> is open.
        if tag.kind & tags.NOSCRIPT:
            return False
        output.close(scan, page, out, 1, tag.start)
    if not tag.kind & tags.IN_HEAD or (tag.kind & tags.NOSCRIPT and scan.phase == _AFTER_HEAD):
        _start_body(scan, page, out, tag.start)
    elif scan.phase == _BEFORE_HEAD:
        output.write(scan, out, _HEAD_TAG)
        scan.phase = _IN_HEAD
    return True


@compiled
def _place(scan: Scan, kind: int, start: int, end: int) -> None:
    """Put an element just above the stack, under the name of the tag that is being read."""
    element, tag = scan.stack[scan.depth], scan.stack[_TAG]
    element.key, element.length, element.start, element.end = tag.key, tag.length, start, end
    element.kind, element.inside = kind, kind | scan.stack[scan.depth - 1].inside


@compiled
def _close(scan: Scan, page: Bytes, out: Buffer, depth: int) -> bool:
    """Close what the tag closes. False if it is misnested where that cannot be followed."""
    at = scan.stack[_TAG].start
    if not scan.survivors:
        output.close(scan, page, out, depth, at)
    elif scan.reaches_up or scan.skips or scan.stack[scan.depth - 1].inside & tags.ATOMIC:
        return False
    else:
        output.tangle(scan, page, out, at)
        if scan.kept != NOTHING_KEPT:  # What is in it may move down the stack.
            scan.kept = min(scan.kept, depth)
        tree.untangle(scan, depth)
    return True


@compiled
def _is_worth_trimming(scan: Scan, element: Element) -> bool:
    """The parser compares the attributes of formatting elements, and obeys those of a few more."""
    is_compared = element.kind & tags.FORMATTING and not element.kind & tags.A
    if is_compared or scan.is_tangled or element.inside & (tags.ATOMIC | tags.INTEGRATION_POINT):
        return False
    return element.end - element.start > _SHORT_TAG  # type: ignore[no-any-return]


@compiled
def _start_tag(scan: Scan, page: Bytes, out: Buffer, closes_itself: bool, hinted: int) -> int:
    tag = scan.stack[_TAG]
    kind, end = tag.kind, tag.end
    if kind & tags.ROOT:
        return _root_tag(scan, page, out)
    top = scan.stack[scan.depth - 1]
    if kind & (tags.UNFOLLOWED | tags.FORM) and not top.kind & tags.FOREIGN:
        if kind & tags.UNFOLLOWED or top.inside & tags.ATOMIC or top.kind & tags.COLGROUP:
            return UNSURE
        if scan.has_form:  # The parser ignores a second one.
            return end  # type: ignore[no-any-return]
        scan.has_form = not scan.skips
    if _is_before_body(scan) and not _follows_head(scan, page, out):
        return UNSURE
    depth = tree.after_start_tag(scan, tag)
    if depth == UNSURE or depth >= MAX_DEPTH - 1:
        return UNSURE
    is_between = _is_between_anchors(scan)
    if scan.skips and not (is_between or skipping.opens_anywhere(scan, kind, depth)):
        return UNSURE
    parent = scan.stack[depth - 1].kind
    if parent & tags.FOREIGN:
        kind = tags.FOREIGN | kind & tags.INTEGRATION_POINT
    if kind & tags.RAW_TEXT:
        end = tokens.raw_text_end(page, end, tag.start + 1, tag.length, kind & tags.SCRIPT != 0)
    implies_tbody = kind & tags.TR and parent & tags.TABLE
    if end == UNSURE or (implies_tbody and scan.wants_tbody) or not _close(scan, page, out, depth):
        return UNSURE
    depth = scan.depth
    if kind & tags.FORM and parent & tags.TABLE_FRAME:
        kind |= tags.VOID
    if implies_tbody:
        _place(scan, tags.TBODY_KIND, tag.start, tag.start)
        scan.stack[depth].key, scan.stack[depth].length = tags.TBODY_KEY, len("tbody")
        scan.depth = depth = depth + 1
    _place(scan, kind, tag.start, tag.end)
    if not (kind & (tags.VOID | tags.RAW_TEXT) or (kind & tags.FOREIGN and closes_itself)):
        scan.depth = depth + 1
    if scan.nearest < tag.end or matching.fits_a_lazy_probe(scan, page, tag, hinted):
        if not _take_anchors(scan, page, out, depth):
            return _NEEDS_WHOLE_PAGE
        if scan.kept == scan.depth and not scan.is_tangled:  # The element is complete already.
            output.write_kept(scan, page, out, end)
    # The parser repeats a formatting element that is left open, so one that matched is followed.
    is_followed = kind & (tags.NEVER_SKIPPED | (tags.FORMATTING if scan.written > depth else 0))
    if is_between and scan.kept == NOTHING_KEPT and not is_followed:
        output.close(scan, page, out, depth, end)
    if scan.kept != NOTHING_KEPT and scan.trims and _is_worth_trimming(scan, scan.stack[depth]):
        output.copy(scan, out, page, scan.copy_from, tag.start)
        output.write_trimmed(scan, page, out, tag, closes_itself)
        scan.copy_from = tag.end
    return end  # type: ignore[no-any-return]


@compiled
def _closes_only_skipped(scan: Scan) -> bool:
    """Whether a stray end tag here can be passed over. Between a table's cells it does nothing."""
    is_between_cells = scan.stack[scan.depth - 1].kind & (tags.TABLE | tags.SECTION | tags.TR)
    return _is_between_anchors(scan) or (is_between_cells != 0 and scan.kept == NOTHING_KEPT)


@compiled
def _end_tag(scan: Scan, page: Bytes, out: Buffer) -> int:
    tag = scan.stack[_TAG]
    if tree.is_named(scan.stack[scan.depth - 1], page, tag):
        depth = scan.depth - 1
        if scan.stack[depth].kind & tags.FORM:
            scan.has_form = False
    else:
        tag.kind = tags.kind_of(page, tag.start + 2, tag.length, tag.key)
        if not _is_before_body(scan):
            is_followed = tag.kind & (tags.TABLE | tags.TABLE_PART)
            if scan.skips and not (is_followed or skipping.is_self_contained(scan)):
                return tag.end if _closes_only_skipped(scan) else UNSURE
            depth = tree.after_end_tag(scan, page, tag)
            if scan.skips and depth == scan.depth == scan.kept + 1:  # It was taken to end a leaf.
                return UNSURE
        elif tag.kind & tags.HEAD and scan.depth == 1:
            output.copy(scan, out, page, tag.start, tag.end)
            depth, scan.phase = 1, _AFTER_HEAD
        else:  # Others are ignored. Before the head, one would make a doctype void.
            depth = UNSURE if tag.kind & (tags.ROOT | tags.BR) or not scan.phase else scan.depth
    if depth == UNSURE or not _close(scan, page, out, depth):
        return UNSURE
    return tag.end  # type: ignore[no-any-return]


@compiled
def _markup(scan: Scan, page: Bytes, out: Buffer, at: int) -> int:
    """Whatever starts with the `<` at `at`."""
    second = byte(page, at + 1)
    is_end_tag = second == tokens.SLASH
    name = at + 1 + is_end_tag
    if not tokens.is_letter(byte(page, name)):
        if second == tokens.BANG or second == tokens.QUESTION_MARK:
            return _comment(scan, page, out, at)
        return UNSURE if is_end_tag or _text_matters(scan) else at + 1
    name_end = tokens.name_end(page, name)
    if name_end == UNSURE:
        return UNSURE
    end, closes_itself, hinted = tokens.tag_end(page, name_end, scan.hints)
    if end == UNSURE:
        return UNSURE
    tag = scan.stack[_TAG]
    tag.start, tag.end, tag.length = at, end, name_end - name
    tag.key = tags.key_of(page, name, tag.length)
    if is_end_tag:
        return _end_tag(scan, page, out)
    tag.kind = tags.kind_of(page, name, tag.length, tag.key)
    return _start_tag(scan, page, out, closes_itself, hinted)


@compiled
def _can_stop(scan: Scan, page: Bytes, at: int) -> bool:
    """With no anchor left to find: whether the rest leaves what was written as it is."""
    # Later markup can be put before an open table, or pulled out of a formatting element.
    around = scan.stack[(scan.depth if scan.skips else scan.written) - 1].inside
    is_movable = around & (tags.TABLE | tags.FORMATTING)
    if is_movable or output.is_copying(scan):
        return False
    if scan.root_tag < at:
        scan.root_tag = matching.next_root_tag(scan, page, at)
    return scan.root_tag == len(page)  # type: ignore[no-any-return]


@out_of_line
def _copy_rest(scan: Scan, page: Bytes, out: Buffer, at: int) -> bool:
    """Leave the page from `at` to the parser. False if it would then need what was left out."""
    if scan.reaches_up or matching.next_root_tag(scan, page, at) < len(page):
        return False
    scan.stack[scan.depth].start = at
    output.keep(scan, page, out, scan.depth)
    return True


@compiled
def _begin(scan: Scan, page: Bytes, skips: bool) -> None:
    scan.skips, scan.next_stop = skips, -1
    scan.depth = scan.written = 1
    scan.phase, scan.has_body_tag, scan.size, scan.kept = _BEFORE_HEAD, False, 0, NOTHING_KEPT
    scan.has_form = scan.is_tangled = False
    scan.quirks, scan.survivors, scan.root_tag, scan.unfollowed = QUIRKS, 0, -1, 0
    for index in range(scan.anchor_count):
        scan.anchors[index].is_settled = False
    for index in range(scan.probe_count):
        scan.probes[index].next = -1
    matching.advance_probes(scan, page, 0)


@compiled
def project(scan: Scan, page: Bytes, out: Buffer) -> int:
    """Write the short page to `out`. Returns its length, or `WHOLE_PAGE`."""
    walked = scan.pages_walked
    _begin(
        scan, page, scan.may_skip and (walked < _FAILED_SKIPS or not walked % _PAGES_BETWEEN_TRIES)
    )
    at = 0
    while at < len(page) and not (scan.nearest == len(page) and _can_stop(scan, page, at)):
        if _is_between_anchors(scan) and at > scan.next_stop:
            after = skipping.skip(scan, page, at)
        elif byte(page, at) != LESS and _text_matters(scan):
            after = _text_outside_body(scan, page, out, at)
        else:
            if byte(page, at) != LESS:
                at = find(page, at, LESS, LESS)
            after = _markup(scan, page, out, at) if at < len(page) else at
        if after < 0 and scan.skips:
            _begin(scan, page, False)
            after = 0
        elif after < 0:
            scan.unfollowed = len(page) - at
            if after == _NEEDS_WHOLE_PAGE or not _copy_rest(scan, page, out, at):
                return WHOLE_PAGE
            break
        at = after
        if scan.is_tangled and scan.kept >= scan.depth:
            scan.kept = NOTHING_KEPT
            if not scan.stack[scan.depth - 1].inside & tags.LOOSE:
                output.write_kept(scan, page, out, at)
    scan.pages_walked = 0 if scan.skips else walked + 1
    output.write_kept(scan, page, out, len(page))
    return scan.size if scan.size <= len(out) else WHOLE_PAGE
