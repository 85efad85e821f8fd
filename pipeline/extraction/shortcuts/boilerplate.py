"""Leaving out the content of elements, such as menus, that a site's pages share byte for byte.

A block is an element's start tag, content and end tag. Where a page has those bytes, the content
is replaced by a probe, and the probe's place in the tree is checked. Why that is exact:

1. The probe shows the parser's state. It is the only child of its parent, and its ancestors are
   plain containers, the same ones as when the block was learnt. An open or pending formatting
   element would be among them, and in a table the `<td>` inside the probe would split it. With
   the same doctype, that is all the state that the content can see. (The form pointer is not
   shown, so content with a form tag is never left out; nor with an html, body or frameset tag.)
2. From that state the content was parsed once, between two probes that came out as the first and
   last child of one element. So it builds nodes only inside that element, and leaves the state
   as it found it. The rest of the tree is therefore the same with and without it.
3. Each selector has an anchor: a part that some element at or above every match must satisfy.
   No anchor matches in the content, and one that is not its selector's last part matches no
   ancestor of the probe. So no match was left out. `:has` and `:empty`, which could see the
   content from outside, rule the shortcut out.
4. The probe's ancestors are incomplete, and reading one falls back to the full page.

A script or style element is simpler. Its text holds no end tag and no `<!--`, so it is one text
node whatever came before. It is emptied, and an attribute on its start tag serves as the probe.
"""

import re
import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.extraction.parsers import lexbor, syntax
from pipeline.extraction.parsers.engine import RawNode

_OUTER, _INNER = (f"x-{secrets.token_hex(6)}" for _ in range(2))
_PROBE = f"<{_OUTER}><td><{_INNER}></{_INNER}></{_OUTER}>".encode()
_PLAIN = frozenset({
    "html", "head", "body", "div", "section", "nav", "header", "footer", "main", "aside", "article",
    "span", "ul", "ol", "li", "dl", "dt", "dd", "center",
})  # fmt: skip
# What decides quirks mode: the doctype, which is empty if a tag comes first.
_DOCTYPE = re.compile(
    rb"(?:\s|<\?[^>]*>|<!--[^>-](?:-?[^-])*+-->)*+(<!doctype[^>]*>|(?=<[a-z]))", re.I
)
_STATEFUL_TAG = re.compile(rb"</?(form|html|body|frameset)", re.I)
_RAW_TEXT = {"script": re.compile(rb"</script|<!--", re.I), "style": re.compile(rb"</style", re.I)}
_PROBES = f"{_OUTER}, script[{_OUTER}], style[{_OUTER}]"
_TAG_COST = 150
_MIN_SAVING = 8000
_MAX_BLOCKS = 40
_MAX_SAMPLE_BYTES = 4 * 2**20
_LEAD_BYTES = 48
_SAMPLE_EVERY = 7
# Finding the blocks and checking the probes costs about this share of a parse.
_MIN_SHARE = 0.2
# Learning costs about ten parses. It is repeated ever more rarely, down to once in this many pages.
_LEARN_EVERY = 2000


@dataclass
class _Block:
    markup: bytes
    stand_in: bytes
    ancestors: tuple[str, ...]
    gap: int = 0
    """How far it lay behind the block before it, on the last page."""
    score: int = 4
    """Rises with each page that has the block, and falls with each that lacks it."""

    def find(self, page: bytes, start: int) -> int:
        at = start + self.gap
        if not page.startswith(self.markup, at):
            at = _find(page, self.markup, start + int(0.9 * self.gap))
            at = _find(page, self.markup, start) if at < 0 else at
        self.score = self.score - 2 if at < 0 else min(self.score + 1, 8)
        self.gap = self.gap if at < 0 else at - start
        return at


class _Span(NamedTuple):
    """An element's place in a page. Its content runs from `start` to `end`."""

    first: int
    start: int
    end: int
    last: int
    tag: str


class Hollowed(NamedTuple):
    """A page's markup with probes, and for each probe its offset and block."""

    markup: bytes
    holes: list[tuple[int, _Block]]

    def shorten(self, offset: int) -> int:
        """Where an offset in the original page lies in `markup`."""
        for at, block in self.holes:
            if offset > at:
                offset = max(offset - len(block.markup), at) + len(block.stand_in)
        return offset


class Boilerplate:
    """Learns a site's shared blocks from the pages that it is shown."""

    def __init__(self) -> None:
        self.is_allowed = True
        self.blocks: list[_Block] = []
        self._doctype = b""
        self._anchors: set[str] = set()
        self._ancestor_anchors: set[str] = set()
        self._samples: deque[bytes] = deque(maxlen=3)
        self._pages, self._learn_at = 0, 4 * _SAMPLE_EVERY

    def add_selector(self, css: str, scoped: bool) -> None:
        """Note a selector. A scoped one is asked only of complete nodes, and needs no anchor."""
        self.is_allowed &= not re.search(
            r":(has|empty|blank|lexbor)", syntax.unquoted(css, True), re.I
        )
        for member in () if scoped else syntax.split(css, ",", css=True):
            anchor, is_last = _anchor(member)
            self._anchors.add(anchor)
            if not is_last:
                self._ancestor_anchors.add(anchor)
        self.blocks = []
        self._learn_at = min(self._learn_at, self._pages + 4 * _SAMPLE_EVERY)

    def hollow(self, markup: bytes) -> Hollowed:
        """The page less the known blocks that it has."""
        self._observe(markup)
        if not self.blocks or _doctype(markup) != self._doctype:
            return Hollowed(markup, [])
        view = memoryview(markup)
        pieces: list[bytes | memoryview] = []
        holes, done, size = [], 0, 0
        for block in self.blocks:
            if (at := block.find(markup, done)) >= 0:
                pieces += (view[done:at], block.stand_in)
                holes.append((size + at - done, block))
                size += at - done + len(block.stand_in)
                done = at + len(block.markup)
        if len(holes) < len(self.blocks):
            self.blocks = [block for block in self.blocks if block.score > 0]
        return Hollowed(b"".join([*pieces, view[done:]]) if holes else markup, holes)

    def holders(self, document: RawNode, page: Hollowed, cut: int | None) -> set[int] | None:
        """The ids of the probes' ancestors, or None if a probe is not where it must be."""
        expected = [block for offset, block in page.holes if cut is None or offset < cut]
        probes = document.css(_PROBES) if expected else []
        if len(probes) != len(expected):
            return None
        holders: set[int] = set()
        for probe, block in zip(probes, expected, strict=True):
            is_alone = probe.tag != _OUTER or (probe.prev is None and probe.next is None)
            if not is_alone or _ancestors(probe, holders) != block.ancestors:
                block.score = -1
                return None
        if probes and self._ancestor_anchors:
            above = document.css(",".join(self._ancestor_anchors))
            if any(node.mem_id in holders for node in above):
                return None
        return holders

    def failed(self, page: Hollowed) -> None:
        """The page had to be parsed again. Blocks that keep causing this are forgotten."""
        for _, block in page.holes:
            block.score -= 3
        self.blocks = [block for block in self.blocks if block.score > 0]

    def learn(self, markup: bytes, others: list[bytes]) -> None:
        """Find the blocks that `markup` shares with all of `others`, and test each."""
        doctype = _doctype(markup)
        if doctype is None or not self.is_allowed or not self._anchors:
            return
        anchors = ",".join(self._anchors)
        spans = list(_shared_spans(markup, others, anchors))
        spans = sorted(sorted(spans, key=lambda span: -_saving(markup, span))[:_MAX_BLOCKS])
        self.blocks = []
        whole_page = _Span(0, 0, len(markup), len(markup), "html")
        if sum(_saving(markup, span) for span in spans) < _MIN_SHARE * _saving(markup, whole_page):
            return
        pieces: list[bytes] = []
        done = 0
        for span in spans:
            content = b"" if span.tag in _RAW_TEXT else markup[span.start : span.end] + _PROBE
            pieces += (markup[done : span.first], _stand_in(markup, span, content))
            done = span.last
        found = lexbor.parse(b"".join([*pieces, markup[done:]])).css(_PROBES)
        if len(found) != sum(1 if span.tag in _RAW_TEXT else 2 for span in spans):
            return
        self._doctype, probes = doctype, iter(found)
        for span in spans:
            before = next(probes)
            ancestors = _ancestors(before, set())
            if (span.tag in _RAW_TEXT or _encloses(before, next(probes), anchors)) and ancestors:
                whole = markup[span.first : span.last]
                self.blocks.append(_Block(whole, _stand_in(markup, span), ancestors))

    def _observe(self, markup: bytes) -> None:
        self._pages += 1
        if self._pages % _SAMPLE_EVERY or len(markup) > _MAX_SAMPLE_BYTES:
            return
        if self._pages >= self._learn_at and self._samples:
            self._learn_at = self._pages + min(4 * self._pages, _LEARN_EVERY)
            if _are_alike(markup, self._samples):
                self.learn(markup, list(self._samples))
        self._samples.append(markup)


def _are_alike(markup: bytes, others: Iterable[bytes]) -> bool:
    """A cheap sign of one template: some of 24 snippets from across the page are in all others."""
    snippets = [markup[len(markup) * n // 24 :][: 2 * _LEAD_BYTES] for n in range(24)]
    return sum(all(snippet in other for other in others) for snippet in snippets) >= 2


def _stand_in(markup: bytes, span: _Span, more: bytes = b"") -> bytes:
    """The element with a probe for its content."""
    opening, closing = markup[span.first : span.start], markup[span.end : span.last]
    if span.tag not in _RAW_TEXT:
        return opening + _PROBE + more + closing
    name = len(span.tag) + 1
    return b"%b %b=1 %b%b" % (opening[:name], _OUTER.encode(), opening[name:], closing)


def _encloses(before: RawNode, after: RawNode, anchors: str) -> bool:
    """Whether the content between two probes kept to its element, and holds no anchor."""
    return (
        before.tag == after.tag == _OUTER
        and after.first_child is not None
        and before.parent.mem_id == after.parent.mem_id
        and before.prev is None
        and after.next is None
        and before.parent.css_first(anchors) is None
    )


def _saving(markup: bytes, span: _Span) -> int:
    """The work of parsing the content, in bytes of plain text."""
    tags = 0 if span.tag in _RAW_TEXT else markup.count(b"<", span.start, span.end)
    return span.end - span.start + _TAG_COST * tags


def _doctype(markup: bytes) -> bytes | None:
    found = _DOCTYPE.match(markup)
    return found[1] if found else None


def _anchor(selector: str) -> tuple[str, bool]:
    """The selector's most telling part less its pseudo-classes, and whether it is the last."""
    masked = syntax.top_level(selector, css=True)
    choices = []
    for part in re.finditer(r"([^\s>+~]+)\s*([+~])?", masked):
        if not part[2]:  # What precedes + or ~ is a sibling of the match, not above it.
            simple = selector[part.start() :][: len(part[1].partition(":")[0])]
            choices.append(simple or ("html" if part[1] == ":root" else "*"))
    telling = [n for n, part in enumerate(choices) if re.search(r"[.#[]|^(h1|title)$", part)]
    # An escape may hold a space, and a comment anything.
    if "\\" in selector or "/*" in masked:
        return "*", True
    chosen = telling[-1] if telling else len(choices) - 1
    return choices[chosen], chosen == len(choices) - 1


def _ancestors(probe: RawNode, seen: set[int]) -> tuple[str, ...]:
    """The tags of an intact probe and of the plain containers above it. `seen` gets their ids."""
    tags = [probe.tag]
    if (probe.first_child is None) == (tags[0] == _OUTER):
        return ()
    seen.add(probe.mem_id)
    node = probe.parent
    while node.is_element_node:
        if (tag := node.tag) not in _PLAIN and "-" not in tag:
            return ()
        tags.append(tag)
        seen.add(node.mem_id)
        node = node.parent
    return tuple(tags)


def _find(markup: bytes, block: bytes, start: int) -> int:
    """`bytes.find` would study the whole of a long block on every call."""
    lead = block[:_LEAD_BYTES]
    for _ in range(50):
        start = markup.find(lead, start)
        if start < 0 or markup.startswith(block, start):
            return start
        start += 1
    return -1


def _shared_spans(markup: bytes, others: list[bytes], anchors: str) -> Iterator[_Span]:
    """Likely blocks. Only `learn`'s test decides."""
    import turbohtml  # lexbor keeps no offsets.

    # One character a byte, and no line ends to normalise, so that offsets are the bytes' own.
    document = turbohtml.parse(markup.replace(b"\r", b" ").decode("latin-1"), source_locations=True)
    try:
        matches = {node for node in document.select(anchors) if node.tag not in ("html", "body")}
    except ValueError:
        return
    above_matches = {ancestor for node in matches for ancestor in node.ancestors}
    pending, done = document.select("head > *, body > *")[::-1], 0
    while pending:
        element = pending.pop()
        tag, place = element.tag, element.source_location
        if element in matches or not (tag in _PLAIN or tag in _RAW_TEXT or "-" in tag):
            continue
        if place and (opening := place.start_tag) and (closing := place.end_tag):
            span = _Span(
                opening.start_offset,
                opening.end_offset,
                closing.start_offset,
                closing.end_offset,
                tag,
            )
            if span.first < done or _saving(markup, span) < _MIN_SAVING:
                continue
            if (
                element not in above_matches
                and all(_find(other, markup[span.first : span.last], 0) >= 0 for other in others)
                and not _RAW_TEXT.get(tag, _STATEFUL_TAG).search(markup, span.start, span.end)
            ):
                done = span.last
                yield span
                continue
        pending += [child for child in element if isinstance(child, turbohtml.Element)][::-1]
