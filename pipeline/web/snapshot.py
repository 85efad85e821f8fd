"""A saved page, rewritten so that a browser can show it and it can do nothing.

Only listed tags and attributes are written, and none of them runs code or names a resource. The
frame's sandbox and its content security policy stand behind that, but do not stop everything:
a browser still connects ahead to the hosts that links and frames name.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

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
    "role", "rowspan", "selected", "title", "type", "valign", "value", "width",
})  # fmt: skip
_FETCHING_CSS = re.compile(
    r"""url\((?!\s*["']?data:image/)|(?:-webkit-)?image-set\(|@import""", re.I
)
# Style sheets test these. The page's own marks start with `data-n`.
_STATE_ATTRIBUTE = re.compile(r"(aria-|data-(?!n$|n-))[a-z0-9_-]+")
# A page is readable by this much where its style sheets are missing. The rules of a layer give way
# to the page's own, unless they are important: then they win.
_BASE_STYLE = """<style>@layer picking {
html { font: 15px/1.45 system-ui, sans-serif; background: #fff; color: #222 }
a { color: #2456a6 }
img { max-width: 100% }
img:not([src]) { display: inline-block; min-width: 24px; min-height: 24px; overflow: hidden;
  max-width: 240px !important; max-height: 160px !important; background: #e8eaed; font-size: 11px }
html, body { display: block !important; visibility: visible !important; opacity: 1 !important;
  overflow: visible !important; height: auto !important; scroll-behavior: auto !important }
* { cursor: crosshair !important; pointer-events: auto !important; user-select: text !important;
  transition: none !important; content-visibility: visible !important }
::before, ::after { pointer-events: none !important }
[data-n-hover] { outline: 2px solid #7aa7e8 !important }
[data-n-picked], [data-n-marked] { outline: 2px solid #1f5fbf !important;
  box-shadow: inset 0 0 0 99px #1f5fbf22 !important }
}</style>"""


class Sheet(NamedTuple):
    """A style sheet, written in the page or linked."""

    css: str
    href: str
    media: str


class Image(NamedTuple):
    """The place of an image's `src`, and where the image may be found."""

    addresses: tuple[str, ...]


class Snapshot(NamedTuple):
    """Markup with gaps for the files that it names, and its `<base>`."""

    pieces: list[str | Sheet | Image]
    base: str


def snapshot(styled: bool, pages: list[Page], visit: Visit) -> Snapshot:
    """The first page. `data-n` holds each element's number, by which a click names it."""
    visit(pages[0])
    page = Node(pages[0])
    numbers = {element: number for number, element in enumerate(page.select("*"))}
    pieces: list[str | Sheet | Image] = ['<!doctype html><meta charset="utf-8">', _BASE_STYLE]
    pieces.append(f"<title>{html.escape(page.get('title') or '')}</title>")
    pending: list[Node | str] = page.children
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif item.tag in ("style", "link"):
            pieces += _sheet(item) if styled else []
        elif item.tag not in _LEFT_OUT:
            # A name with a hyphen is the site's own, and means nothing without its script.
            is_known = item.tag in _TAGS or re.fullmatch(r"[a-z]\w*-[\w-]*", item.tag or "", re.A)
            tag = item.tag if is_known else "span"
            kept = dict(_kept(item, styled))
            attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in kept.items())
            pieces.append(f'<{tag} data-n="{numbers[item]}"{attributes}')
            if tag == "img":
                named = filter(None, map(item.attr, ("data-src", "src")))
                pieces.append(Image(tuple(named) if "src" not in kept else ()))
            pieces.append(">")
            pending += [f"</{tag}>"] * (tag not in _VOID)
            pending += [html.escape(c) if isinstance(c, str) else c for c in item.children[::-1]]
    return Snapshot(pieces, page.get("base::attr(href)") or "")


def _sheet(element: Node) -> list[Sheet]:
    # A sheet that a script would switch on once it has loaded is meant for the screen.
    is_deferred = element.attr("onload") is not None
    media = "" if is_deferred else element.attr("media") or ""
    if element.tag == "style":
        return [Sheet("".join(element.getall("./text()", raw=True)), "", media)]
    roles, href = (element.attr("rel") or "").lower().split(), element.attr("href")
    is_sheet = "stylesheet" in roles or (is_deferred and element.attr("as") == "style")
    return [Sheet("", href, media)] if href and is_sheet and "alternate" not in roles else []


def _kept(element: Node, styled: bool) -> Iterator[tuple[str, str]]:
    for name, value in element.attrs.items():
        if (name, value.lower()) == ("type", "password"):
            continue  # Or the browser would offer to fill it in.
        if name in _ATTRIBUTES or (name == "hidden" and styled) or _STATE_ATTRIBUTE.fullmatch(name):
            yield name, value
        elif name == "style" and styled:
            yield name, inert(value)
        elif (element.tag, name) == ("img", "src") and value.startswith("data:image/"):
            yield name, value
    if element.tag == "details":
        yield "open", ""


def inert(css: str) -> str:
    """CSS that cannot end its element, with unknown words in place of those that fetch."""
    css = _FETCHING_CSS.sub(lambda found: "@none" if found[0][0] == "@" else "none(", css)
    return css.replace("<", "\\3c ")
