"""Pages or items cut into pieces of text, each with its place in the template and its label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise, takewhile

from pipeline.evidence import words
from pipeline.evidence.labels import COLONS
from pipeline.evidence.shapes import MONEY, SEPARATORS, is_price
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.hidden import audience
from pipeline.extraction.parsers.text import BLOCKS, UNSEEN, collapse
from pipeline.suggest.guarded import Visit

PROSE = 120
"""A text of this many characters is running text, and no single fact."""
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
Path = tuple[str, ...]
_SKIPPED = UNSEEN | {"svg", "select", "button", "textarea", "head", "nav"}
_NO_VALUES = frozenset({"script", "style", "template", "noscript", "svg"})
_FORMATTING = frozenset({"b", "i", "em", "strong", "code", "sup", "sub", "mark", "abbr", "u"})
_WORD, _LETTER = re.compile(r"[^\W_]"), re.compile(r"[^\W\d_]")
_LABELLED = re.compile(r"([^\W\d][^:：]{1,30}?(?:：|:(?= |(?<!\d:)[^/:]))) ?(.*\w.*)")
# Class names and ids, less those with a number (`post-17`) or for a state (`active`).
NAMES = re.compile(r"(?<!\S)(?!\S*\d(?:\d|\s|$)|\S*\b(?:odd|even|first|last|active|alt)\b)\S+")
# The ends of `<b>` and the sign of `-5` belong to the value.
_EDGES = re.compile(rf"^(?:(?!-\S)[{SEPARATORS}])+|(?:(?!(?<=\S)[>-])[{SEPARATORS}]){{1,9}}$")
_MAX_DEPTH, _MAX_PIECES, _MAX_LABEL = 150, 5000, 40
# Text or a class name belongs to the template if this share of the pages has it.
_USUAL = 0.75


@dataclass(eq=False, slots=True)
class Piece:
    """A text node, an element that is read whole, or an attribute."""

    text: str
    around: tuple[RawNode, ...]
    """The elements from the scope down to the one that holds it."""
    path: Path
    """Their tags and names, which its counterparts on other pages have too."""
    line: int
    aside: RawNode | None
    """The nearest element around it that is a menu, a footer or the like."""
    is_hidden: bool
    attribute: str = ""
    before: str = ""
    """The text that comes last before it, which may be its label."""
    position: int = 0
    is_template: bool = False
    is_label: bool = False

    @property
    def node(self) -> RawNode:
        return self.around[-1]

    @property
    def value(self) -> str:
        """A fact's text without the separators at its ends."""
        return self.text if self.attribute or len(self.text) > PROSE else _EDGES.sub("", self.text)

    @property
    def is_linked(self) -> bool:
        return any(each.tag == "a" for each in self.around[-4:])

    def widened(self, depth: int) -> "Piece":
        """All the text of one of the elements around it."""
        text = turbo.text(self.around[depth - 1])
        return replace(self, text=text, around=self.around[:depth], path=self.path[:depth])

    def shares(self, other: "Piece") -> int:
        """How many elements stand around both."""
        both = zip(self.around, other.around, strict=False)
        return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], both))


def cut_up(
    scopes: Sequence[Node], visit: Visit, elements: list[list[Piece]] | None = None
) -> list[list[Piece]]:
    """The pieces of each page or item, in order.

    `elements` is filled with each one's elements, as pieces with no text. Then the head, menus and
    controls are cut up too, and no text nodes are joined, since any may be an example.
    """
    names = Counter[str]()
    for scope in scopes:
        visit(scope.page)
        written = scope.getall("descendant-or-self::*/@class | descendant-or-self::*/@id")
        names.update({name for each in set(written) for name in NAMES.findall(each)})
    cutter, found = _Cutter(names, len(scopes), elements is not None), []
    for scope in scopes:
        visit(scope.page)
        found.append(cutter.cut(scope))
        if elements is not None:
            elements.append(cutter.elements)
    shared = Counter(text for pieces in found for text in {piece.text for piece in pieces})
    for pieces in found:
        for position, piece in enumerate(pieces):
            piece.position = position
            piece.is_template = shared[piece.text] >= max(2, _USUAL * len(scopes))
        texts = [piece for piece in pieces if not piece.attribute]
        for piece, following in pairwise(texts):
            singular = piece.text.replace("s:", ":")
            recurs = shared[piece.text] > 1 or shared[singular] > 1 or len(scopes) < 4
            piece.is_label = recurs and _is_marked_label(piece, following)
    return found


def _is_marked_label(piece: Piece, following: Piece) -> bool:
    if len(piece.text) > _MAX_LABEL or not _LETTER.search(piece.text):
        return False
    if piece.text.endswith(COLONS) or following.text.startswith(COLONS):
        return True
    depth = piece.shares(following)
    pair = "\n".join(piece.path[depth : depth + 1] + following.path[depth : depth + 1])
    if re.match(r"td\b.*\ntd\b", pair) and piece.is_template and not piece.is_linked:
        cells = [cell for cell in turbo.elements(piece.around[depth - 1]) if turbo.text(cell)]
        return cells == [piece.around[depth], following.around[depth]]
    return bool(re.match(r"th\b.*\ntd\b|dt\b.*\ndd\b|.*label.*\n(?!.*label)", pair, re.I))


class _Cutter:
    def __init__(self, names: Counter[str], scopes: int, takes_all: bool) -> None:
        self._names, self._usual = names, _USUAL * scopes
        self._top, self._skipped = ("html", _NO_VALUES) if takes_all else ("body", _SKIPPED)
        self._most = _MAX_PIECES * (4 if takes_all else 1)
        self._step = cache(self._step_of)
        self._line = 0

    def cut(self, scope: Node) -> list[Piece]:
        self._pieces, self.elements, self._last = list[Piece](), list[Piece](), ""
        tops = [scope] if scope.tag else scope.select(self._top)
        tops += scope.select("./following-sibling::*[1][self::dd]") if scope.tag == "dt" else []
        for top in tops:
            self._walk(Piece("", (tree_of(top),), (str(top.tag),), 0, None, False))
        return self._pieces

    def _step_of(self, tag: str, written: str, least: float) -> str:
        """The tag with the names that `least` scopes have, or else with one that any two have."""
        names = [name for name in NAMES.findall(written) if self._names[name] >= least]
        others = (name for name in NAMES.findall(written) if self._names[name] > 1)
        return " ".join([tag, *(names or list(others)[:1])])

    def _walk(self, at: Piece) -> None:
        node, start = at.node, len(self._pieces)
        at.line, at.before = self._line, self._last
        self.elements.append(at)
        icon = ""
        for child in turbo.children(node) if len(at.path) < _MAX_DEPTH else ():
            if isinstance(child, str):
                self._add_text(at, collapse(child))
            elif (tag := child.tag) in ("svg", "i") and not turbo.text(child):
                # An icon is a label without words: it tells the next element from its like.
                icon = self._step(" +", child.attr("class") or "", 1)
            elif tag not in self._skipped and len(self._pieces) < self._most:
                written = f"{child.attr('class') or ''} {child.attr('id') or ''}"
                # An article's footer has its author and date, and only the page's is an aside.
                is_footer = tag == "footer" and all(each.tag != "article" for each in at.around)
                is_aside = is_footer or _is_aside(written, child.attr("role"))
                inner = Piece(
                    "",
                    (*at.around, child),
                    (*at.path, self._step(tag, written, self._usual) + icon),
                    0,
                    child if is_aside else at.aside,
                    at.is_hidden or audience(child.attr) != "everyone",
                )
                self._line += tag in BLOCKS
                self._walk(inner)
                icon = ""
                self._line += tag in BLOCKS
        inside = [piece for piece in self._pieces[start : start + 80] if not piece.attribute]
        may_join = len(inside) > 1 and self._top == "body"
        if may_join and _is_one_value(at, inside, inside[0].line == self._line):
            del self._pieces[start:]
            self._add(at, turbo.text(node))
        if name := _telling_attribute(node):
            self._add(at, collapse(node.attr(name)), name)

    def _add(self, at: Piece, text: str, attribute: str = "") -> None:
        place = at.around, at.path, self._line, at.aside, at.is_hidden
        self._pieces.append(Piece(text, *place, attribute, self._last))
        self._last = self._last if attribute else text

    def _add_text(self, at: Piece, text: str) -> None:
        if text in COLONS and self._pieces and not self._pieces[-1].attribute:
            self._last = self._pieces[-1].text = self._pieces[-1].text + text
        elif _WORD.search(text) or MONEY.search(text):
            found = len(text) < 4 * PROSE and _LABELLED.match(text)
            # Headings and links have colons of their own.
            is_fact = not re.match(r"(h\d|a)\b", at.path[-1])
            for part in (found[1], found[2]) if found and is_fact else (text,):
                self._add(at, part)


def _is_one_value(at: Piece, inside: list[Piece], is_one_line: bool) -> bool:
    """Whether the pieces of an element are a heading, a price or sentences, and no facts."""
    own, tag = [piece for piece in inside if piece.node == at.node], at.node.tag
    size = sum(len(piece.text) for piece in inside)
    has_label = any(p.text.endswith(COLONS) or p.text.startswith(COLONS) for p in inside[:3])
    if tag == "pre" or (not is_one_line and own == inside and not has_label):
        return tag == "pre" or size > 2 * PROSE or own[0].text.endswith((".", "!", "?"))
    if not is_one_line or has_label:
        return False
    if size < 16 and is_price(text := turbo.text(at.node)):
        return not re.search(r"[^\W\d]{4}", text)
    if own and tag in HEADINGS and (own[0] != inside[0] or tag > "h3"):
        return True
    is_styled = all(piece in own or piece.path[-1] in _FORMATTING for piece in inside)
    is_sentence = size > PROSE or (inside[0] in own and (is_styled or len(own) > 1))
    return is_sentence and 2 * sum(len(piece.text) for piece in own) > size


def _telling_attribute(node: RawNode) -> str | None:
    names = {"img": ("data-src", "src"), "a": ("href",), "time": ("datetime",)}.get(node.tag, ())
    for name in (*names, "content") if node.attr("itemprop") else names:
        if (text := (node.attr(name) or "").strip()) and not text.startswith(
            ("data:", "#", "java")
        ):
            return name
    return None


@lru_cache(maxsize=4096)
def _is_aside(written: str, role: str | None) -> bool:
    if role in ("navigation", "contentinfo"):
        return True
    names = words.in_names(written)
    return bool(
        words.ASIDE_CLASS.search(names) or re.search(r"\b(nav|toc\b|pagina|crumb|ads?\b)", names)
    )
