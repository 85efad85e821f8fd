"""Anchors in the form that the scan reads, and the call that projects one page."""

import ctypes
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
    for slot, anchor in zip(scan.anchors, anchors, strict=False):
        slot.up, slot.settles, slot.is_alone = anchor.up, anchor.settles, anchor.is_alone
        slot.is_shallow = anchor.is_shallow and not anchor.up
        slot.tag, slot.probe = _word(anchor.tag), words.index(_probe_word(anchor))
        slot.settles_with.name = _word(anchor.settles_with)
        slot.test_count = len(anchor.tests)
        for index, test in enumerate(anchor.tests):
            slot.tests[index] = layout.PackedTest(
                test.operator, _word(test.name), _word(test.value)
            )
    return scan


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
