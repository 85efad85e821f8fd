"""Stopping the parse once every first match is settled.

Why it is exact. After any prefix, the HTML standard's tree construction changes what it has
already built in only these ways:

1. It appends to open elements. A comment put at the cut lands in the innermost one. It must come
   out as the body's last node, and then the open elements are among its ancestors. `settle`
   returns those, and none of them is read as a whole.
2. It moves nodes that are inside an open formatting element (the adoption agency), and it
   inserts into and just before an open table (foster parenting). `settle` removes the outermost
   such element, so that nothing there can match.
3. It adds attributes to `html` and `body` on a second such tag, and replaces the body on
   `<frameset>`. A page with any of these after the cut is not cut.
4. It adds to the head until the body starts. The prefix must reach into the body.

So every node that is left keeps its attributes, its ancestors and all that precedes it, and
every later node follows it in page order. A selector that looks only at those things, as the ones
allowed here do, has the same first match in the prefix as in the page, if it has one there.
"""

import functools
import re
from collections.abc import Callable

from pipeline.extraction.parsers import syntax
from pipeline.extraction.parsers.engine import RawNode

# The comment also shows that the cut was not inside a tag, which the parser would drop unseen.
_END = "end of the prefix"
_REOPENING = re.compile(rb"<[bBhHfF][oOtTrR][dDmMaA][yYlLmM](?i:eset|[\s/]+[^\s>])")
_UNSTABLE = frozenset({
    "table", "a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong",
    "tt", "u",
})  # fmt: skip
_LOOKING_BACK = {
    "not", "is", "where", "root", "first-child", "first-of-type", "nth-child", "nth-of-type",
}  # fmt: skip
# Elements that the parser can make without a start tag of their name.
_IMPLIED = {"html", "head", "body", "colgroup", "tbody", "tr", "p", "br", "img"}
_LARGEST_SHARE = 0.75
# Failed tries may waste this share of the bytes, beyond what other tries have saved.
_ALLOWANCE = 0.004
# A preview or a tiny run would only pay for the learning.
_WARM_UP = 24
_FIRST_FAILURES = 3
_MAX_CREDIT = 8 * 2**20


class Cutter:
    """Learns how far into a site's pages the fields lie. A wrong guess only costs time."""

    def __init__(self) -> None:
        self.is_allowed = True
        self.length = 0.0
        self.credit = 0.0
        self._pages = 0
        self._shrink = 0.85

    def add_selector(self, css: str) -> None:
        """A selector that looks ahead, such as `:last-child`, rules the shortcut out."""
        names = re.findall(r":([\w-]*)", syntax.unquoted(css, css=True))
        self.is_allowed &= set(names) <= _LOOKING_BACK

    def choose(self, markup: bytes, shorten: Callable[[int], int]) -> int | None:
        """Where to cut this page, if at all. `shorten` maps the page's own offsets to `markup`."""
        self.credit = min(self.credit + _ALLOWANCE * len(markup), _MAX_CREDIT)
        self._pages += 1
        if self.credit < 0 or not self.is_allowed or (self._pages < _WARM_UP and not self.length):
            return None
        if not self.length:
            self.length = _LARGEST_SHARE * len(markup)
            self.credit += _FIRST_FAILURES * len(markup)
        length = shorten(int(self.length))
        if length > _LARGEST_SHARE * len(markup):
            self.length *= 0.998
            return None
        cut = markup.find(b"<", length)
        if cut <= 0 or _REOPENING.search(markup, cut):
            self.credit -= len(markup) / 8  # The search is not free either.
            return None
        return cut

    def succeeded(self, cut: int, size: int) -> None:
        """The first `cut` of `size` bytes were enough."""
        self.credit += 0.7 * (size - cut)
        self.length *= self._shrink

    def failed(self, cut: int, could_grow: bool) -> None:
        """They were not. If the page lacks the field altogether, a longer cut would not help."""
        self.credit -= 1.3 * cut
        if could_grow:
            # The first failure ends a quick descent. After it, about one try in forty fails.
            self.length *= 1.1 if self._shrink > 0.99 else 1.25
            self._shrink = 0.9975


@functools.lru_cache(maxsize=256)
def needed_tag(css: str) -> re.Pattern[bytes] | None:
    """For a selector such as `base[href]`, a start tag without which a page has no match."""
    simple = re.fullmatch(r"([a-z][a-z0-9]*)(\[[\w-]+\])?", css)
    if not simple or simple[1] in _IMPLIED:
        return None
    return re.compile(rb"<(?i:%b)[\s/>]" % simple[1].encode())


def head(markup: bytes, cut: int) -> bytes:
    """The prefix to parse."""
    return b"".join((memoryview(markup)[:cut], b"<!--", _END.encode(), b"-->"))


def settle(document: RawNode) -> set[int] | None:
    """Remove what the rest of the page may move, and return the ids of the open elements.

    None if the prefix settles nothing.
    """
    node = document.body
    if node is None or node.first_child is None:
        return None
    still_open, unstable = {document.root.mem_id}, None
    while (child := node.last_child) is not None:
        still_open.add(node.mem_id)
        if unstable is None and node.tag in _UNSTABLE:
            unstable = node
        node = child
    if node.is_comment_node:
        is_between_tags = node.comment_content == _END
    else:  # The text of a script or style holds no tags.
        is_between_tags = node.is_text_node and node.parent.tag in ("script", "style")
        is_between_tags = is_between_tags and node.text_content.endswith(f"<!--{_END}-->")
    if not is_between_tags:
        return None
    if unstable is not None:
        unstable.decompose(recursive=False)
    return still_open
