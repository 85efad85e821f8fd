"""The text that a reader sees, over either parser's tree."""

import re
from collections.abc import Callable

from pipeline.extraction.parsers.engine import Engine, RawNode

UNSEEN = frozenset({"script", "style", "template", "iframe", "noembed", "noframes"})
# Elements that the HTML standard's default style sheet sets apart from the text around them.
_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd",
    "details", "dialog", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer",
    "form", "h1", "h2", "h3", "h4", "h5", "h6", "head", "header", "hgroup", "hr", "html",
    "legend", "li", "listing", "main", "menu", "nav", "ol", "optgroup", "option", "p",
    "plaintext", "pre", "search", "section", "summary", "table", "tbody", "td", "tfoot", "th",
    "thead", "title", "tr", "ul", "xmp",
})  # fmt: skip
LINK_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
# Noncharacters, which mark the edges of elements in a text.
_EDGE, _RAISED, _STRUCK = "\ufdd0", "\ufdd1", "\ufdd2"
_MARKS = {"sup": _RAISED, "sub": _RAISED, "del": _STRUCK, "s": _STRUCK, "strike": _STRUCK}
_ANY_MARK = "[\ufdd0-\ufdd2]"
_TOUCHING_DIGITS = re.compile(r"\d ?\d")
# Digits on both sides of an edge. Only raised ones may stand off by a space.
_SEAM = re.compile(
    rf"(?<![\d.,])(?P<left>[\d.,]++)(?<=\d)"
    rf"(?P<edges>{_ANY_MARK}++|{_EDGE}*+ {_EDGE}*+{_RAISED}{_EDGE}*+)(?=(?P<right>\d[\d.,]*))"
)


def collapse(text: str) -> str:
    """Each run of white space, no-break spaces included, as one space; none at the ends."""
    return " ".join(text.split())


def visible_text(node: RawNode, children: Callable[[RawNode], list[RawNode | str]]) -> str:
    """The text inside `node`, with a space at each `<br>` and block edge."""
    pieces = []
    # A stack, since pages nest deeper than Python recurses.
    pending = children(node)[::-1]
    while pending:
        item = pending.pop()
        if type(item) is str:
            pieces.append(item)
        elif (tag := item.tag) not in UNSEEN:  # type: ignore[union-attr]
            if tag in _BLOCKS:
                pieces.append(" ")
                pending.append(" ")
            pending += children(item)[::-1]
    return collapse("".join(pieces))


def link_text(engine: Engine, node: RawNode) -> str:
    """The address that a link, an image or the like points to. Of other elements, their text."""
    if name := LINK_ATTRIBUTES.get(getattr(node, "tag", "")):
        return collapse(engine.attribute(node, name) or "")
    return engine.text(node)


def number_text(engine: Engine, is_price: bool, node: RawNode) -> str:
    """The text of a number, in which `10<sup>3</sup>` and `<s>20</s>15` are not run together.

    In a price, `19<sup>99</sup>` is 19.99.
    """
    text = engine.text(node)
    if not _TOUCHING_DIGITS.search(text) or len(inside := engine.children(node)) == 0:
        return text
    if len(inside) == 1 and type(inside[0]) is str:
        return text

    def marked(parent: RawNode) -> list[RawNode | str]:
        if parent is node:
            return inside
        mark = _MARKS.get(parent.tag, _EDGE)
        return [mark, *engine.children(parent), mark]

    def joined(seam: re.Match[str]) -> str:
        left, edges, right = seam["left"], seam["edges"], seam["right"].rstrip(".,")
        if is_price and len(right) == 2 and _STRUCK not in edges:
            return left + ("," if "." in left else ".")
        # Some shops give each digit, or each group of three, an element of its own.
        width = len(left.lstrip(".,"))
        is_part = width == len(right) == 1 or (width < 3 and re.match(r"\d{3}\b", right))
        return left if not edges.strip(_EDGE) and (is_part or not is_price) else f"{left} | "

    return collapse(re.sub(_ANY_MARK, "", _SEAM.sub(joined, visible_text(node, marked))))
