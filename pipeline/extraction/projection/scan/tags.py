"""What the HTML standard's tree construction says of each tag, as bits of its kind."""

import numpy as np

from pipeline.extraction.projection.scan import layout
from pipeline.native.blocks import leading_bytes, load, lower, same_letters
from pipeline.native.compiling import Bytes, compiled

_KINDS: dict[str, int] = {}
_bits = (1 << n for n in range(63))


def _kind(names: str) -> int:
    bit = next(_bits)
    for name in names.split():
        _KINDS[name] = _KINDS.get(name, 0) | bit
    return bit


_HEADINGS = "h1 h2 h3 h4 h5 h6"
_BLOCKS = """address article aside blockquote center details dir div dl fieldset figcaption figure
    footer header hgroup listing main menu nav ol pre search section summary ul"""
_MARKERS = "applet marquee object template"
_PARTS = "caption col colgroup tbody td tfoot th thead tr"

VOID = _kind(
    "area base basefont bgsound br col embed hr img input link meta param source track wbr"
)
STANDS_ANYWHERE = _kind("img link meta source")
"""Void elements whose tags close nothing."""
RAW_TEXT = _kind("iframe noembed noframes script style textarea title xmp")
SPECIAL = _kind(
    f"{_BLOCKS} {_HEADINGS} {_MARKERS} {_PARTS} button dd dt form li noscript p select table"
)
FORMATTING = _kind("a b big code em font i nobr s small strike strong tt u")
CLOSES_P = _kind(f"{_BLOCKS} {_HEADINGS} dd dialog dt form hr li p table xmp")
ENDS_IN_SCOPE = _kind(f"{_BLOCKS} {_HEADINGS} applet button dd dialog dt li marquee object p")
SCOPE = _kind(f"{_MARKERS} caption select table td th")
HEADING = _kind(_HEADINGS)
LIST = _kind("ol ul")
DEFINITION = _kind("dd dt")
LETS_ITEMS_CLOSE = _kind("address div p")
RUBY_PART = _kind("rb rp rt rtc")
LEAVES_A_TRACE = _kind(f"{_MARKERS} select")
"""Unless its own end tag closes it."""
LOOSE = _kind("")
"""A formatting element that misnesting has closed or moved. The parser may open it again."""
LOST_FORM = _kind("")
"""An open form that `</form>` no longer closes."""
NEEDS_ORDER = _kind("dialog optgroup option textarea xmp")
"""It matters to these whether a loose element has been opened again."""
ATOMIC = _kind("select template")
"""How its later children are read depends on the earlier ones."""
UNFOLLOWED = _kind("command frame frameset image isindex keygen plaintext")
"""These have rules of their own. turbohtml, unlike the standard, has one for `<command>`."""
NEVER_SKIPPED = _kind(" ".join(layout.NEVER_SKIPPED))

TABLE_PART = _kind(_PARTS)
TABLE_FRAME = _kind("colgroup table tbody tfoot thead tr")
SECTION = _kind("tbody tfoot thead")
CELL = _kind("td th")

IN_HEAD = _kind("base basefont bgsound link meta noframes noscript script style template title")
IN_HEAD_NOSCRIPT = _kind("basefont bgsound link meta noframes style")

FOREIGN = _kind("math svg")
"""Also the kind of every element inside these."""
INTEGRATION_POINT = _kind("annotation-xml desc foreignobject mi mn mo ms mtext title")
LEAVES_FOREIGN = _kind(
    f"""{_HEADINGS} b big blockquote body br center code dd div dl dt em embed font head hr html i
    img li listing menu meta nobr ol p pre ruby s small span strike strong sub sup table tt u ul
    var"""
)

A, BODY, BR, BUTTON, CAPTION, COL = map(_kind, ("a", "body", "br", "button", "caption", "col"))
COLGROUP, FORM, HEAD, HTML, LI, P = map(_kind, ("colgroup", "form", "head", "html", "li", "p"))
NOBR, NOSCRIPT, OPTGROUP, OPTION = map(_kind, ("nobr", "noscript", "optgroup", "option"))
RUBY, SCRIPT, SELECT, STYLE = map(_kind, ("ruby", "script", "select", "style"))
TABLE, TEMPLATE, TR = map(_kind, ("table", "template", "tr"))
ROOT = HTML | HEAD | BODY

KEY_BYTES = 8
_SLOT_BITS = 10
_MULTIPLIER = 0x9E3779B97F4A7C15
_NAME_BYTES = 16


def _key(name: str) -> int:
    return int.from_bytes(name.encode()[:KEY_BYTES], "little")


def _hash_table() -> tuple[Bytes, ...]:
    keys, kinds = np.zeros(2 << _SLOT_BITS, np.uint64), np.zeros(2 << _SLOT_BITS, np.int64)
    names, lengths = np.zeros((len(keys), _NAME_BYTES), np.uint8), np.zeros(len(keys), np.uint8)
    for name, kind in _KINDS.items():
        slot = _key(name) * _MULTIPLIER % 2**64 >> (64 - _SLOT_BITS)
        while keys[slot]:
            slot += 1
        keys[slot], kinds[slot], lengths[slot] = _key(name), kind, len(name)
        names[slot, : len(name)] = list(name.encode())
    return keys, kinds, names.ravel(), lengths  # type: ignore[return-value]


_KEYS, _KINDS_BY_SLOT, _NAMES, _LENGTHS = _hash_table()
TBODY_KEY, TBODY_KIND = np.uint64(_key("tbody")), _KINDS["tbody"]


@compiled
def key_of(page: Bytes, name: int, length: int) -> np.uint64:
    """The first bytes of a name, in lower case."""
    unused = np.uint64(8 * (KEY_BYTES - min(length, KEY_BYTES)))
    return leading_bytes(lower(load(page, name))) << unused >> unused  # type: ignore[no-any-return]


@compiled
def kind_of(page: Bytes, name: int, length: int, key: np.uint64) -> int:
    slot = key * np.uint64(_MULTIPLIER) >> np.uint64(64 - _SLOT_BITS)
    while _KEYS[slot] != key and _KEYS[slot]:
        slot += np.uint64(1)
    if length >= KEY_BYTES:
        known = np.int64(slot) * _NAME_BYTES
        if length != _LENGTHS[slot] or not same_letters(page, name, _NAMES, known, length):  # type: ignore[arg-type]
            return 0
    return _KINDS_BY_SLOT[slot]  # type: ignore[no-any-return]
