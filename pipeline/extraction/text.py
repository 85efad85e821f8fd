"""The text that a reader sees, over either parser's tree."""

import re
from collections.abc import Callable

from pipeline.extraction.engine import Engine, RawNode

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
_THREE_DIGITS = re.compile(r"\d{3}")
_RAISED_CENTS = re.compile(r"(\d[\d.,]*)(?<=\d)\0+(?=\d\d(?!\0*[\d.,]))")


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


def price_text(engine: Engine, node: RawNode) -> str:
    """The text of a price. `19<sup>99</sup>` is 19.99, where the plain text would be 1999."""
    text = engine.text(node)
    if not _THREE_DIGITS.search(text):
        return text

    def marked(parent: RawNode) -> list[RawNode | str]:
        # A parser leaves no NUL in text, so one can mark where an element starts.
        return engine.children(parent) if parent is node else ["\0", *engine.children(parent)]

    def with_mark(whole: re.Match[str]) -> str:
        return whole[1] + ("," if "." in whole[1] else ".")

    joined, count = _RAISED_CENTS.subn(with_mark, visible_text(node, marked))
    return collapse(joined.replace("\0", "")) if count else text
