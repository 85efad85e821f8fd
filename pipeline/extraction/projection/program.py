"""Anchors in the form that the scan reads, and the call that projects one page."""

import ctypes
import re
from collections.abc import Callable, Sequence

from pipeline.extraction.projection.anchors import Anchor
from pipeline.extraction.projection.scan import layout

SCAN = "pipeline.extraction.projection.scan"
Function = Callable[[int, bytes, int, int, int], int]
"""`scan.build.entry`: the addresses and lengths of a `Scan`, a page and a buffer."""
_ADDRESS, _SIZE = ctypes.c_void_p, ctypes.c_ssize_t
PROTOTYPE = ctypes.CFUNCTYPE(_SIZE, _ADDRESS, ctypes.c_char_p, _SIZE, _ADDRESS, _SIZE)
# Markup can make these without their start tags: `</p>` makes a paragraph, `<image>` an `<img>`.
_IMPLIED = ("br", "colgroup", "p", "tbody", "tr")
# A search for one of these stops less often than one for an attribute's name.
_FEW_TAGS = ("form", "h1", "link", "meta", "script", "table", "time")
# Only a numeric reference can stand for any of these. `&fjlig;` is "fj".
_NO_NAMED_REFERENCE = re.compile(r"[a-ik-z0-9-]{2,}[a-eg-ik-z0-9-]", re.I)
_ENDS_OF_CELLS = "/table /tbody /td /tfoot /th /thead /tr"
_NAME_ENDS, _ANY = b" \t\n\f\r/>", bytes(range(16))
_OPENINGS = {"img": "<im"}


class Program:
    """The scan for one spec. It has one buffer, so one thread at a time may use it."""

    def __init__(
        self, anchors: Sequence[Anchor], attributes: set[str] | None, function: Function
    ) -> None:
        self.scan = _scan_for(anchors)
        self.scan.trims = attributes is not None and all(map(str.isascii, attributes))
        named = [n for a in anchors for n in (a.settles_with, *(test.name for test in a.tests))]
        # The parser itself looks at the `type` of an `<input>`.
        for name in filter(
            None, [*named, *([*(attributes or ()), "type"] if self.scan.trims else ())]
        ):
            self.scan.hints[layout.ASKED_FOR + (ord(name[0]) | 32)] |= 1 << len(name) % 8
        self._function, self._address = function, ctypes.addressof(self.scan)
        self._grow(2**16)
        self.followed_all = False
        """Whether the last short page holds only markup that the scan has followed."""

    def __call__(self, page: bytes) -> bytes:
        """The short page, or `page` itself."""
        length = len(page)
        if length > len(self._buffer):
            self._grow(2 * length)
        size = self._function(self._address, page, length, self._start, length)
        is_whole = size == layout.WHOLE_PAGE
        self.followed_all = not (is_whole or self.scan.unfollowed)
        return page if is_whole else self._buffer[:size].tobytes()

    def _grow(self, size: int) -> None:
        buffer = ctypes.create_string_buffer(size)
        self._buffer, self._start = memoryview(buffer), ctypes.addressof(buffer)


def _scan_for(anchors: Sequence[Anchor]) -> layout.Scan:
    scan = layout.Scan(anchor_count=len(anchors), reaches_up=any(a.up for a in anchors))
    bare = {anchor.tag for anchor in anchors if not anchor.tests}
    scan.wants_br, scan.wants_p, scan.wants_tbody = (tag in bare for tag in ("br", "p", "tbody"))
    eager = {_probe_word(a) for a in anchors if _is_eager(a)}
    # A list is likely to call for the longest walk, and `class` is slow to search for.
    ordered = sorted(anchors, key=lambda a: (a.settles, _probe_word(a) == "class"))
    words = sorted(dict.fromkeys(map(_probe_word, ordered)), key=lambda word: word not in eager)
    scan.probe_count = len(words)
    for number, (probe, word) in enumerate(zip(scan.probes, words, strict=False)):
        probe.word, probe.is_attribute = _word(word), not word.startswith("<")
        probe.is_lazy = word not in eager
        for table, letters in _hints(word) if probe.is_lazy else ():
            for letter in (letters + letters.upper()).encode():
                scan.hints[table + letter] |= 1 << number % 8
    if all(words) and all(anchor.is_alone and not anchor.up for anchor in anchors):
        _prepare_skipping(scan, anchors)
    for slot, anchor in zip(scan.anchors, anchors, strict=False):
        slot.up, slot.settles, slot.is_alone = anchor.up, anchor.settles, anchor.is_alone
        slot.is_shallow, slot.needs_leaf = anchor.is_shallow and not anchor.up, anchor.needs_leaf
        slot.tag, slot.probe = _word(anchor.tag), words.index(_probe_word(anchor))
        slot.settles_with.name = _word(anchor.settles_with)
        slot.test_count = len(anchor.tests)
        for index, test in enumerate(anchor.tests):
            slot.tests[index] = layout.PackedTest(
                test.operator, _word(test.name), _word(test.value)
            )
    return scan


def _prepare_skipping(scan: layout.Scan, anchors: Sequence[Anchor]) -> None:
    """Fill the sieves. A group's texts mix, so short names and long ones are kept apart."""
    scan.may_skip = True
    for group, names in enumerate(groups := (*layout.NEVER_SKIPPED, _ENDS_OF_CELLS)):
        for name in names.split():
            _add(scan.tag_sieve, group, name, _NAME_ENDS)
    _add(scan.tag_sieve, len(groups) - 1, "!--")
    for number, anchor in enumerate(anchors):
        if (word := _probe_word(anchor)).startswith("<"):
            _add(scan.tag_sieve, len(groups) + (len(anchor.tag) > 3), anchor.tag, _NAME_ENDS)
        elif not _is_eager(anchor):
            runs = _NO_NAMED_REFERENCE.findall(anchor.tests[0].value)
            _add(scan.clue_sieve, number % 8, max(runs, key=len, default=word))
            scan.anchors[number].clue_bit = 1 << number % 8


def _add(sieve: ctypes.Array[ctypes.c_uint8], group: int, text: str, ends: bytes = _ANY) -> None:
    """Let a text through, in either case, where one of `ends` follows it."""
    places = [*([letter] for letter in text.encode()), ends, _ANY, _ANY]
    for index, letters in enumerate(places[:4]):
        for letter in letters:
            sieve[16 * index + letter % 16] |= 1 << group


def _probe_word(anchor: Anchor) -> str:
    """Text that the anchor's elements cannot do without, or none."""
    if anchor.tests and anchor.tag not in _FEW_TAGS:
        return anchor.tests[0].name
    return "" if anchor.tag in _IMPLIED else _OPENINGS.get(anchor.tag, f"<{anchor.tag}")


def _is_eager(anchor: Anchor) -> bool:
    """The walk sees only the names of tags, and of attributes that have a value."""
    word = _probe_word(anchor)
    return len(word) < 2 or not (word[0] == "<" or anchor.tests[0].value)


def _hints(word: str) -> list[tuple[int, str]]:
    if word[0] != "<":
        return [(layout.NAME_END, word[-1]), (layout.BEFORE_NAME_END, word[-2])]
    return [(layout.TAG_START, word[1]), (layout.TAG_END, "g" if word == "<im" else word[-1])]


def _word(text: str) -> layout.Word:
    return layout.Word(len(text), tuple(text.encode()))
