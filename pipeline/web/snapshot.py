"""A saved page, rewritten so that a browser can show it and it can do nothing.

Only listed tags and attributes are written, and none of them runs code or names a resource. The
frame's sandbox and its content security policy stand behind that, but do not stop everything:
a browser still connects ahead to the hosts that links and frames name.
"""

import html
import re
from collections.abc import Iterator

from pipeline.extraction.node import Node
from pipeline.page import Page
from pipeline.suggest.guarded import Visit

POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'; sandbox allow-same-origin"
)
_VOID = frozenset({"br", "col", "hr", "img", "input", "wbr"})
_TAGS = _VOID | frozenset({
    "a", "abbr", "address", "article", "aside", "b", "big", "blockquote", "body", "button",
    "caption", "center", "cite", "code", "colgroup", "dd", "del", "details", "dfn", "div", "dl",
    "dt", "em", "fieldset", "figcaption", "figure", "font", "footer", "form", "h1", "h2", "h3",
    "h4", "h5", "h6", "head", "header", "html", "i", "ins", "kbd", "label", "legend", "li", "main",
    "mark", "nav", "ol", "optgroup", "option", "p", "picture", "pre", "q", "s", "samp", "section",
    "select", "small", "span", "strike", "strong", "sub", "summary", "sup", "table", "tbody", "td",
    "textarea", "tfoot", "th", "thead", "time", "tr", "tt", "u", "ul", "var",
})  # fmt: skip
_LEFT_OUT = frozenset({
    "audio", "base", "embed", "frame", "frameset", "iframe", "link", "meta", "noembed", "noframes",
    "noscript", "object", "script", "source", "svg", "template", "title", "video",
})  # fmt: skip
_ATTRIBUTES = frozenset({
    "align", "alt", "border", "class", "colspan", "dir", "height", "id", "lang", "placeholder",
    "rowspan", "selected", "title", "type", "valign", "value", "width",
})  # fmt: skip
_FETCHING_CSS = re.compile(
    r"""url\((?!\s*["']?data:image/)|(?:-webkit-)?image-set\(|@import""", re.I
)
# Style sheets in files are not loaded, so a page gets this much to be readable by.
_BASE_STYLE = """<style>
html { font: 15px/1.45 system-ui, sans-serif; background: #fff; color: #222 }
a { color: #2456a6 }
img { display: inline-block; min-width: 24px; min-height: 24px; max-width: 240px;
      max-height: 160px; overflow: hidden; background: #e8eaed; font-size: 11px }
* { cursor: crosshair !important }
[data-hover] { outline: 2px solid #7aa7e8 !important }
[data-picked] { outline: 2px solid #1f5fbf !important; background: #1f5fbf22 !important }
</style>"""


def snapshot(styled: bool, pages: list[Page], visit: Visit) -> str:
    """The first page. `data-n` holds each element's number, by which a click names it."""
    visit(pages[0])
    page = Node(pages[0])
    numbers = {element: number for number, element in enumerate(page.select("*"))}
    pieces = ['<!doctype html><meta charset="utf-8">', _BASE_STYLE]
    pending: list[Node | str] = page.children
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif item.tag == "style":
            sheet = "".join(item.getall("./text()", raw=True)) if styled else ""
            pieces.append(f"<style>{_inert(sheet)}</style>")
        elif item.tag not in _LEFT_OUT:
            tag = item.tag if item.tag in _TAGS else "span"
            attributes = "".join(
                f' {name}="{html.escape(value)}"' for name, value in _kept(item, styled)
            )
            pieces.append(f'<{tag} data-n="{numbers[item]}"{attributes}>')
            pending += [f"</{tag}>"] * (tag not in _VOID)
            pending += [html.escape(c) if isinstance(c, str) else c for c in item.children[::-1]]
    return "".join(pieces)


def _kept(element: Node, styled: bool) -> Iterator[tuple[str, str]]:
    for name, value in element.attrs.items():
        if (name, value.lower()) == ("type", "password"):
            continue  # Or the browser would offer to fill it in.
        if name in _ATTRIBUTES or (name == "hidden" and styled):
            yield name, value
        elif name == "style" and styled:
            yield name, _inert(value)
        elif (element.tag, name) == ("img", "src") and value.startswith("data:image/"):
            yield name, value
    if element.tag == "details":
        yield "open", ""


def _inert(css: str) -> str:
    """CSS that cannot end its element, with unknown words in place of those that fetch."""
    css = _FETCHING_CSS.sub(lambda found: "@none" if found[0][0] == "@" else "none(", css)
    # No script will ever close a cookie banner, so it must not cover the page.
    css = re.sub(r"(?i)position\s*:\s*fixed", "position: static", css)
    return css.replace("<", "\\3c ")
