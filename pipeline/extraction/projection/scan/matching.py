"""Whether a start tag may be an anchor's, and where in the page the next one could be."""

from pipeline.extraction.projection.scan import tags, tokens
from pipeline.extraction.projection.scan.layout import (
    EQUALS,
    HAS_WORD,
    PRESENT,
    TAG_END,
    TAG_START,
    Element,
    PackedAnchor,
    PackedTest,
    Scan,
    Word,
)
from pipeline.extraction.projection.scan.tokens import CASE_BIT, LESS, NO_HINTS
from pipeline.native.blocks import (
    WIDTH,
    Pattern,
    byte,
    constant,
    equal,
    find_all,
    find_pair,
    first,
    load,
    repeat,
    same_letters,
)
from pipeline.native.compiling import Bytes, compiled, out_of_line

NO, MAYBE, YES = range(3)
_FORM_FEED = 12
# Following each of many overlapping values or tags to its end would take quadratic time.
_MAX_UNQUOTED, _MAX_TAG = 200, 1000
_BODY, _HTML, _FRAMESET = map(constant, ("<body", "<html", "<frameset"))
_B, _H, _F = b"bhf"


@compiled
def _is_at(page: Bytes, at: int, word: Word) -> bool:
    return same_letters(page, at, word.text, 0, word.length)


@compiled
def _occurrence(test: PackedTest, page: Bytes, start: int, end: int, at: int) -> int:
    """Whether the test's text, standing at `at` in a value, makes the test pass."""
    after = at + test.value.length
    if after > end or not _is_at(page, at, test.value):
        return NO
    if test.operator == EQUALS and (at > start or after < end):
        return NO
    if test.operator == HAS_WORD and (
        (at > start and not tokens.is_space(byte(page, at - 1)))
        or (after < end and not tokens.is_space(byte(page, after)))
    ):
        return NO
    if byte(page, at - 1) == _FORM_FEED or byte(page, after) == _FORM_FEED:
        return MAYBE  # It parts words in CSS, but not in XPath.
    # Case matters or not by the attribute, the selector's flag and quirks mode.
    for index in range(test.value.length):
        if byte(page, at + index) != test.value.text[index]:
            return MAYBE
    return YES


@compiled
def _value_passes(test: PackedTest, page: Bytes, start: int, end: int) -> int:
    if test.operator == PRESENT:
        return YES
    last = test.value.length - 1
    head = repeat(test.value.text[0] | CASE_BIT)
    tail = repeat(test.value.text[last] | CASE_BIT)
    verdict, at = NO, start
    while at < end:
        block = load(page, at)
        heads = equal(block | repeat(CASE_BIT), head)
        tails = equal(load(page, at + last) | repeat(CASE_BIT), tail)
        index = first(heads & tails | equal(block, repeat(tokens.AMPERSAND)))
        at += index
        if index < WIDTH and at < end:
            if byte(page, at) == tokens.AMPERSAND:  # A character reference can spell anything.
                return MAYBE
            verdict = max(verdict, _occurrence(test, page, start, end, at))
            if verdict == YES:
                break
            at += 1
    return verdict


@out_of_line
def _tag_passes(test: PackedTest, page: Bytes, at: int) -> int:
    verdict = NO
    while True:
        name, name_end, value, value_end, at = tokens.next_attribute(page, at)
        if name == name_end:
            return verdict
        own = name_end - test.name.length
        if own >= name and _is_at(page, own, test.name):
            if own == name:  # Of two attributes with one name, the first counts.
                return max(verdict, _value_passes(test, page, value, value_end))
            if byte(page, own - 1) == tokens.COLON:  # In SVG, `xlink:href` is an `href`.
                verdict = MAYBE


@out_of_line
def matches(anchor: PackedAnchor, page: Bytes, tag: Element, test_count: int) -> int:
    """Whether a start tag has the anchor's name and passes its first `test_count` tests."""
    name = tag.start + 1
    if anchor.tag.length and not (
        anchor.tag.length == tag.length and _is_at(page, name, anchor.tag)
    ):
        return NO
    verdict = YES
    for index in range(test_count):
        verdict = min(verdict, _tag_passes(anchor.tests[index], page, name + tag.length))
    return verdict


@compiled
def is_settled_by(anchor: PackedAnchor, page: Bytes, element: Element) -> bool:
    """Whether an element that `matches` for sure gives the selector its value."""
    # Selectors do not enter templates, and XPath's names do not match in SVG.
    if not anchor.settles or element.inside & (tags.ATOMIC | tags.FOREIGN):
        return False
    test = anchor.settles_with
    return (
        not test.name.length or _tag_passes(test, page, element.start + 1 + element.length) == YES
    )


@compiled
def _attribute_may_pass(scan: Scan, number: int, page: Bytes, name: int, end: int) -> bool:
    """Whether this text, if it is an attribute, may pass the first test of a probe's anchor."""
    before, after = byte(page, name - 1), byte(page, end)
    if tokens.is_letter(before) or before == tokens.DASH:
        return False
    if after != tokens.EQUALS_SIGN:
        if not tokens.ends_name(after):
            return False
        end = tokens.after_spaces(page, end)
    value = value_end = end
    if byte(page, end) == tokens.EQUALS_SIGN:
        value, value_end, rest = tokens.value_after(page, end, end + _MAX_UNQUOTED)
        if rest == value_end >= end + _MAX_UNQUOTED:
            return True
    for index in range(scan.anchor_count):
        anchor = scan.anchors[index]
        is_sought = anchor.probe == number and not anchor.is_settled
        if is_sought and _value_passes(anchor.tests[0], page, value, value_end) != NO:
            return True
    return False


@compiled
def _tag_may_pass(scan: Scan, number: int, page: Bytes, at: int) -> bool:
    """The same for a tag, from the end of its name."""
    for index in range(scan.anchor_count):
        anchor = scan.anchors[index]
        if anchor.probe == number and not anchor.is_settled:
            if not anchor.test_count or tokens.tag_end(page, at, NO_HINTS)[0] == tokens.UNSURE:
                return True
            if _tag_passes(anchor.tests[0], page, at) != NO:
                return True
    return False


@compiled
def _letter(word: Word, index: int) -> Pattern:
    return index, byte(word.text, index), CASE_BIT


@compiled
def _is_sought(scan: Scan, number: int) -> bool:
    is_sought = False
    for index in range(scan.anchor_count):
        is_sought |= scan.anchors[index].probe == number and not scan.anchors[index].is_settled
    return is_sought


@out_of_line
def _search(scan: Scan, number: int, page: Bytes, at: int) -> int:
    """The next place that could be in the start tag of a probe's anchor, or the page's length."""
    if not _is_sought(scan, number):
        return len(page)
    probe = scan.probes[number]
    word = probe.word
    if not word.length:
        return at
    patterns = _letter(word, 0), _letter(word, word.length // 2), _letter(word, word.length - 1)
    while True:
        if probe.is_attribute:
            at = find_all(page, at, patterns)
        else:
            at = find_pair(page, at, (0, LESS, 0), patterns[2])
        if at == len(page):
            break
        if _is_at(page, at, word) and (
            _attribute_may_pass(scan, number, page, at, at + word.length)
            if probe.is_attribute
            else _tag_may_pass(scan, number, page[: at + _MAX_TAG], at + word.length)
        ):
            break
        at += 1
    return at


@out_of_line
def advance_probes(scan: Scan, page: Bytes, at: int) -> None:
    """Move on the probes that lie before `at`. The walk must reach `scan.nearest`."""
    scan.nearest = len(page)
    for number in range(scan.probe_count):
        probe = scan.probes[number]
        if probe.is_lazy and scan.skips:  # Skipping finds its tags, if it goes on to the end.
            if _is_sought(scan, number):
                scan.nearest = min(scan.nearest, len(page) - 1)
        elif probe.next < at and not (probe.is_lazy and scan.nearest < len(page)):
            probe.next = _search(scan, number, page, at)
        if probe.next >= at:
            scan.nearest = min(scan.nearest, probe.next)


@compiled
def fits_a_lazy_probe(scan: Scan, page: Bytes, tag: Element, equals_sign: int) -> bool:
    """Whether a start tag may be an anchor's. `equals_sign` is from `tag_end`."""
    head, tail = byte(page, tag.start + 1), byte(page, tag.start + tag.length)
    if scan.hints[TAG_START + head] & scan.hints[TAG_END + tail] or equals_sign == tokens.SEVERAL:
        return True
    if equals_sign:
        value, value_end, _ = tokens.value_after(page, equals_sign, len(page))
        for index in range(scan.anchor_count):
            anchor = scan.anchors[index]
            probe = scan.probes[anchor.probe]
            is_sought = probe.is_attribute and probe.next < tag.end and not anchor.is_settled
            if is_sought and _value_passes(anchor.tests[0], page, value, value_end) != NO:
                return True
    return False


@compiled
def _is_tag(page: Bytes, at: int, opening: Bytes) -> bool:
    is_name = tokens.ends_name(byte(page, at + len(opening)))
    return is_name and same_letters(page, at, opening, 0, len(opening))


@out_of_line
def next_root_tag(scan: Scan, page: Bytes, at: int) -> int:
    """The next tag that could give `<html>` or `<body>` attributes, or drop the body."""
    # After a `<body>` tag, a frameset is ignored.
    loose_bits = _B ^ _H | CASE_BIT | (0 if scan.has_body_tag else _B ^ _F)
    while True:
        at = find_pair(page, at, (0, LESS, 0), (1, _B, loose_bits))
        if at == len(page) or _is_tag(page, at, _BODY) or _is_tag(page, at, _HTML):
            return at
        if not scan.has_body_tag and _is_tag(page, at, _FRAMESET):
            return at
        at += 1
