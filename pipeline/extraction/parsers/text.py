"""The text that a reader sees, over either parser's tree."""

from collections.abc import Callable

from pipeline.extraction.parsers.engine import RawNode

Children = Callable[[RawNode], list[RawNode | str]]
UNSEEN = frozenset({"script", "style", "template", "iframe", "noembed", "noframes", "noscript"})
# Elements that the HTML standard's default style sheet sets apart from the text around them.
BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "body", "br", "caption", "center", "dd",
    "details", "dialog", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer",
    "form", "h1", "h2", "h3", "h4", "h5", "h6", "head", "header", "hgroup", "hr", "html",
    "legend", "li", "listing", "main", "menu", "nav", "ol", "optgroup", "option", "p",
    "plaintext", "pre", "search", "section", "summary", "table", "tbody", "td", "tfoot", "th",
    "thead", "title", "tr", "ul", "xmp",
})  # fmt: skip


def collapse(text: str) -> str:
    """Each run of white space, no-break spaces included, as one space; none at the ends."""
    text = text.strip()  # Of all white space, only the plain space is printable.
    return text if text.isprintable() and "  " not in text else " ".join(text.split())


def visible_text(node: RawNode, children: Children) -> str:
    """The text inside `node`, with a space at each `<br>` and block edge."""
    pieces = []
    # A stack, since pages nest deeper than Python recurses.
    pending = children(node)[::-1]
    while pending:
        item = pending.pop()
        if type(item) is str:
            pieces.append(item)
        elif (tag := item.tag) not in UNSEEN:  # type: ignore[union-attr]
            if tag in BLOCKS:
                pieces.append(" ")
                pending.append(" ")
            pending += children(item)[::-1]
    return collapse("".join(pieces))
