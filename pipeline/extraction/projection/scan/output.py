"""The short page.

Of the open elements, those below level `written` have their start tags in it. The one at level
`kept` is copied whole when it closes. `size` counts on past the buffer's end, where nothing is
written. While `is_tangled`, all from `copy_from` on is copied, and `written` means nothing.
"""

import numpy as np

from pipeline.extraction.projection.scan import tags
from pipeline.extraction.projection.scan.layout import ASKED_FOR, MAX_DEPTH, Element, Scan
from pipeline.extraction.projection.scan.tokens import CASE_BIT, next_attribute
from pipeline.native.blocks import byte, constant
from pipeline.native.compiling import Buffer, Bytes, compiled, out_of_line

NOTHING_KEPT = MAX_DEPTH + 2
_TBODY, _END_TBODY, _OPEN_END_TAG, _CLOSE_TAG = map(constant, ("<tbody>", "</tbody>", "</", ">"))
_SPACE, _END_ELEMENT = constant(" "), constant(" />")


@out_of_line
def copy(scan: Scan, out: Buffer, source: Bytes, start: int, end: int) -> None:
    size = scan.size
    scan.size = size + end - start
    if scan.size <= len(out):
        for index in range(end - start):
            out[np.uintp(size + index)] = source[np.uintp(start + index)]


@compiled
def write(scan: Scan, out: Buffer, text: Bytes) -> None:
    copy(scan, out, text, 0, len(text))


@out_of_line
def write_start_tags(scan: Scan, page: Bytes, out: Buffer, depth: int) -> None:
    """Have the elements below level `depth` written."""
    while scan.written < depth:
        element = scan.stack[scan.written]
        element.offset = scan.size
        if element.start == element.end:
            write(scan, out, _TBODY)
        else:
            copy(scan, out, page, element.start, element.end)
        scan.written += 1


@out_of_line
def write_trimmed(scan: Scan, page: Bytes, out: Buffer, element: Element, ends: bool) -> None:
    """Write a start tag without the attributes that the spec does not name."""
    at = element.start + 1 + element.length
    copy(scan, out, page, element.start, at)
    while True:
        name, name_end, _, _, at = next_attribute(page, at)
        if name == name_end:
            break
        if scan.hints[ASKED_FOR + (byte(page, name) | CASE_BIT)] >> (name_end - name) % 8 & 1:
            write(scan, out, _SPACE)
            copy(scan, out, page, name, at)
    write(scan, out, _END_ELEMENT if ends else _CLOSE_TAG)


@out_of_line
def keep(scan: Scan, page: Bytes, out: Buffer, level: int) -> None:
    """Have the element at `level` copied whole, in place of any parts of it written so far."""
    while scan.stack[level - 1].inside & tags.ATOMIC:
        level -= 1
    if scan.is_tangled:
        scan.kept = min(scan.kept, level)
    elif level < scan.kept:
        write_start_tags(scan, page, out, level)
        if level < scan.written:
            scan.size = scan.stack[level].offset
        scan.kept = scan.written = level
        scan.copy_from = scan.stack[level].start


@compiled
def is_copying(scan: Scan) -> bool:
    return scan.kept != NOTHING_KEPT or scan.is_tangled != 0  # type: ignore[no-any-return]


@compiled
def write_kept(scan: Scan, page: Bytes, out: Buffer, end: int) -> None:
    if is_copying(scan):
        copy(scan, out, page, scan.copy_from, end)
        scan.kept, scan.written, scan.is_tangled = NOTHING_KEPT, scan.depth, False


@out_of_line
def tangle(scan: Scan, page: Bytes, out: Buffer, at: int) -> None:
    """Give the parser the whole stack, and then the page from `at` as it is."""
    if not is_copying(scan):
        write_start_tags(scan, page, out, scan.depth)
        scan.copy_from = at
    scan.is_tangled = True


@out_of_line
def _write_end_tags(scan: Scan, page: Bytes, out: Buffer, depth: int, at: int) -> None:
    write_kept(scan, page, out, at)
    while scan.written > depth:
        scan.written -= 1
        element = scan.stack[scan.written]
        if element.start == element.end:
            write(scan, out, _END_TBODY)
        else:
            write(scan, out, _OPEN_END_TAG)
            copy(scan, out, page, element.start + 1, element.start + 1 + element.length)
            write(scan, out, _CLOSE_TAG)


@compiled
def close(scan: Scan, page: Bytes, out: Buffer, depth: int, at: int) -> None:
    """Close the elements from level `depth` up, whose content ends at `at`."""
    if scan.is_tangled:
        if depth <= scan.kept:
            scan.kept = NOTHING_KEPT
    elif depth < scan.depth and (depth < scan.written or depth == scan.kept):
        _write_end_tags(scan, page, out, depth, at)
    scan.depth = depth
