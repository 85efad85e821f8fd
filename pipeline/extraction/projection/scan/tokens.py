"""Where the HTML standard's tokenizer ends a name, a tag, a comment or raw text."""

from pipeline.extraction.projection.scan.layout import BEFORE_NAME_END, NAME_END
from pipeline.native.blocks import (
    WIDTH,
    byte,
    constant,
    equal,
    find,
    find_pair,
    first,
    load,
    repeat,
    same_letters,
    unprintable,
)
from pipeline.native.compiling import Bytes, compiled, out_of_line

UNSURE = -1
"""In place of a position or a depth: the scan does not follow the parser through this markup."""
LESS, GREATER, SLASH, EQUALS_SIGN, QUOTE, APOSTROPHE = b"<>/=\"'"
BANG, QUESTION_MARK, DASH, AMPERSAND, COLON, BRACKET = b"!?-&:["
CASE_BIT = 32
# Sets of bytes as bits, since a branch on them would often be mispredicted.
_SPACES = sum(1 << value for value in b" \t\n\f\r")
_NAME_ENDS = _SPACES | 1 << SLASH | 1 << GREATER
SEVERAL = -1
NO_HINTS = constant("")
_SCRIPT = constant("script")


@compiled
def is_space(value: int) -> bool:
    return _SPACES >> min(value, 63) & 1 != 0


@compiled
def is_letter(value: int) -> bool:
    return 97 <= value | CASE_BIT <= 122


@compiled
def ends_name(value: int) -> bool:
    return _NAME_ENDS >> min(value, 63) & 1 != 0


@compiled
def after_spaces(page: Bytes, at: int) -> int:
    while is_space(byte(page, at)):
        at += 1
    return at


@compiled
def name_end(page: Bytes, at: int) -> int:
    """The end of a tag's name. Outside printable ASCII, different bytes may be the same name."""
    index = WIDTH
    while index == WIDTH:
        block = load(page, at)
        stops = equal(block, repeat(GREATER)) | equal(block, repeat(SLASH)) | unprintable(block)
        index = first(stops)
        at += index
    return at if ends_name(byte(page, at)) else UNSURE


@compiled
def value_after(page: Bytes, equals_sign: int, limit: int) -> tuple[int, int, int]:
    """An attribute value's start and end, and where the tag goes on.

    A value without quotes is followed no further than `limit`.
    """
    start = equals_sign + 1
    if byte(page, start) != QUOTE:
        start = after_spaces(page, start)
    quote = byte(page, start)
    if (quote == QUOTE) | (quote == APOSTROPHE):
        end = find(page, start + 1, quote, quote)
        return start + 1, end, end + 1
    end = start
    while end < limit and byte(page, end) != GREATER and not is_space(byte(page, end)):
        end += 1
    return start, end, end


@compiled
def tag_end(page: Bytes, at: int, hints: Bytes) -> tuple[int, bool, int]:
    """From the end of a tag's name: the position after its `>`, and whether it closes itself.

    Third is the equals sign of an attribute that fits the `hints`, or `SEVERAL`, or 0.
    """
    hinted = 0
    while byte(page, at) != GREATER:
        mark = find(page, at, EQUALS_SIGN, GREATER)
        if byte(page, mark) == GREATER:
            return mark + 1, byte(page, mark - 1) == SLASH, hinted
        before = mark - 1
        while before >= at and is_space(byte(page, before)):
            before -= 1
        # With no name before it, an equals sign starts one.
        if mark == len(page) or before < at or byte(page, before) == SLASH:
            return UNSURE, False, 0
        last, other = byte(page, before), byte(page, before - 1)
        if byte(hints, NAME_END + last) & byte(hints, BEFORE_NAME_END + other):
            hinted = SEVERAL if hinted else mark
        at = value_after(page, mark, len(page))[2]
    return at + 1, False, hinted


@out_of_line
def next_attribute(page: Bytes, at: int) -> tuple[int, int, int, int, int]:
    """In a tag that `tag_end` followed: a name's start and end, its value's, and where to go on.

    The name is empty at the end of the tag.
    """
    while byte(page, at) == SLASH or is_space(byte(page, at)):
        at += 1
    end = at
    while end < len(page) and byte(page, end) != EQUALS_SIGN and not ends_name(byte(page, end)):
        end += 1
    mark = after_spaces(page, end)
    if byte(page, mark) != EQUALS_SIGN:
        return at, end, end, end, mark
    value, value_end, rest = value_after(page, mark, len(page))
    return at, end, value, value_end, rest


@compiled
def _are_dashes(page: Bytes, at: int) -> bool:
    return byte(page, at) == DASH and byte(page, at + 1) == DASH


@out_of_line
def comment_end(page: Bytes, start: int) -> int:
    """The position after a comment, a doctype, or anything else that starts with `<!` or `<?`."""
    is_proper = byte(page, start + 1) == BANG and _are_dashes(page, start + 2)
    at = find(page, start, GREATER, GREATER)
    while is_proper and at < len(page) and not _are_dashes(page, at - 2):
        if at >= start + 7 and byte(page, at - 1) == BANG and _are_dashes(page, at - 3):
            break
        at = find(page, at + 1, GREATER, GREATER)
    return at + 1 if at < len(page) else UNSURE


@compiled
def _is_script_name(page: Bytes, at: int) -> bool:
    length = len(_SCRIPT)
    return ends_name(byte(page, at + length)) and same_letters(page, at, _SCRIPT, 0, length)


@out_of_line
def _escape_end(page: Bytes, at: int) -> int:
    """After a script's `<!--`: its `-->`, or the `</script` that ends the script sooner."""
    is_nested = False
    while True:
        at = find(page, at, LESS, GREATER)
        if at == len(page):
            break
        if byte(page, at) == GREATER:
            if _are_dashes(page, at - 2):
                break
        elif byte(page, at + 1) == SLASH and _is_script_name(page, at + 2):
            if not is_nested:
                break
            is_nested = False
        elif _is_script_name(page, at + 1):
            is_nested = True
        at += 1
    return at


@out_of_line
def raw_text_end(page: Bytes, at: int, name: int, length: int, is_script: bool) -> int:
    """The position after the end tag of a script, a style, a title or the like."""
    while True:
        at = find_pair(page, at, (0, LESS, 0), (1, SLASH, SLASH ^ BANG))
        if at == len(page):
            break
        after = at + 2 + length
        if byte(page, at + 1) == SLASH:
            if ends_name(byte(page, after)) and same_letters(page, at + 2, page, name, length):
                return tag_end(page, after, NO_HINTS)[0]
        elif is_script and byte(page, at + 1) == BANG and _are_dashes(page, at + 2):
            at = _escape_end(page, at + 4) - 1
        at += 1
    return UNSURE
