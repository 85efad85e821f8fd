"""A page's main text, as trafilatura finds it."""

import re
import warnings
from itertools import groupby
from typing import Any

from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.text import BLOCKS

with warnings.catch_warnings(action="ignore"):  # Its downloader, never used here, may warn.
    import trafilatura
from htmldate import find_date
from lxml import etree

# trafilatura would drop these too, but only after parsing them and searching them many times.
_NEVER_TEXT = [
    "head", "script", "style", "svg", "noscript", "iframe", "select", "input", "button", "nav",
    "footer", "aside", "picture", "img", "video",
]  # fmt: skip
_PRE = re.compile(r"<pre(?: [^<>]*)?>")
_BLANK_LINE = re.compile(r"(?:<br(?: [^<>]*)?>(?:\s|&nbsp;)*){2,}")
_HOLDS_PARAGRAPHS = {
    "article", "blockquote", "body", "center", "div", "font", "main", "p", "section", "span", "td",
}  # fmt: skip
_CONTENT = "article, main, [role=main], [class*=content i], [id*=content i], [class*=article i]"
_LISTS_WITH_LINKS = (
    "ul:not(ul ul, dl ul):has(> li + li + li a), dl:not(dl dl, ul dl):has(dt ~ dt a)"
)
# trafilatura takes a short paragraph with an anchor, or the box around a table with a link, for a
# menu, and it moves the words that are marked up inside `<code>`.
_MISLEADING = (
    "a:not([href]), div[class^=table]:has(table th), code :is(code, em, i, b, strong, var)"
)
_AS_HTML = {
    "body": "div", "item": "li", "quote": "blockquote", "lb": "br", "row": "tr", "ref": "a",
    "cell": "td", "list": "ul", "head": "h2", "hi": "span",
}  # fmt: skip
_STYLES = {
    "#b": "b", "#i": "i", "#t": "code", "#sub": "sub", "#sup": "sup", "ol": "ol",
    **{f"h{level}": f"h{level}" for level in range(1, 7)},
}  # fmt: skip


def main_html(document: RawNode, title: str | None) -> str | None:
    """The main text with its headings, lists, tables, code and links. The tree is not changed.

    trafilatura keeps the `title` on some pages only, so it is left out on all.
    """
    lean = document.root.clone()
    lean.strip_tags(_NEVER_TEXT, recursive=True)
    _drop_menus(lean)
    # A list would run the cells of a table together, so one that has a table becomes paragraphs.
    for part in lean.css("dl:has(table) > :not(:has(p, table))"):
        part.inner_html = f"<p>{part.inner_html}</p>"
    for node in lean.css(f":is({_MISLEADING}, dl:has(table), dl:has(table) > *)"):
        node.unwrap(delete_empty=True)
    _mark_paragraphs(lean)
    _mark_article(lean)
    # Without a `<code>` inside, a `<pre>` would be taken for a quotation.
    markup = lean.html.replace("</pre>", "</code></pre>")
    markup = _PRE.sub("<pre><code>", markup)
    options: Any = {"include_links": True, "include_formatting": True, "include_comments": False}
    # For any other format than its default, it makes no text of its own.
    found: Any = trafilatura.bare_extraction(markup, fast=True, output_format="xml", **options)
    if found is None:
        return None
    for heading in found.body.xpath("(.//p | .//head)[position() <= 4][self::head]"):
        if " ".join("".join(heading.itertext()).split()).lower() == (title or "").lower():
            heading.tag = "title"
    etree.strip_elements(found.body, "title", with_tail=False)
    for element in found.body.iter("*"):
        _rename(element)
    return str(etree.tostring(found.body, encoding="unicode", method="html"))


def guessed_date(document: RawNode, others: str) -> str | None:
    """For a page that states no date in its metadata. What `others` matches has its own dates."""
    lean = document.root.clone()
    lean.strip_tags(["style", "svg", "nav", "footer", "aside", "select", "img"], recursive=True)
    lean.strip_tags(["pre", "code"], recursive=True)  # Their dates are examples.
    for node in reversed(lean.css(f":is({others}):not(body, article, main):not(:has(h1))")):
        node.decompose()
    # The wider search would take a copyright notice for a date. A fixed last date keeps the
    # answer from depending on the day of the run.
    return find_date(lean.html, extensive_search=False, original_date=True, max_date="2100-01-01")


def _drop_menus(document: RawNode) -> None:
    """Lists that hold only links are most of what is left of a page, and are never its text."""
    for menu in document.css(_LISTS_WITH_LINKS):
        linked = sum(len(link.text(strip=True)) for link in menu.css("a"))
        if linked >= len(menu.text(strip=True)):
            menu.decompose()


def _mark_paragraphs(document: RawNode) -> None:
    """Text between pairs of `<br>` becomes `<p>`s. trafilatura would lose the breaks."""
    # A `<p>` cannot hold others, so it has to be the one that is split.
    for each in document.css("p :is(span, font) > br + br"):
        while each.parent.tag in ("span", "font"):
            each.parent.unwrap()
    holders = {each.parent.mem_id: each.parent for each in document.css("br + br:not(pre *, li *)")}
    # Inner ones first, since new content replaces a holder's nodes.
    for holder in sorted(holders.values(), key=_depth, reverse=True):
        if holder.tag not in _HOLDS_PARAGRAPHS or not _BLANK_LINE.search(holder.html):
            continue
        parts: list[str] = []
        for is_block, nodes in groupby(holder.iter(True), _is_block):
            if is_block:
                parts += (node.html for node in nodes)
                continue
            # Only the holder's own breaks count. Those further in are masked.
            run = "".join(n.html if n.tag == "br" else n.html.replace("<br", "<BR") for n in nodes)
            parts += (f"<p>{each}</p>" for each in _BLANK_LINE.split(run) if each.strip())
        holder.inner_html = "".join(parts)
        if holder.tag == "p":
            holder.unwrap()


def _mark_article(document: RawNode) -> None:
    """Where no element is called the content, trafilatura would lose the headings and lists."""
    if document.css_first(f"body :is({_CONTENT})"):
        return
    holders = document.css("body > :has(p), body > p")
    if len(holders) == 1 and holders[0].tag == "div" and holders[0].css_first("h2, h3, h4"):
        holders[0].inner_html = f"<article>{holders[0].inner_html}</article>"


def _depth(node: RawNode) -> int:
    depth = 0
    while (node := node.parent) is not None:
        depth += 1
    return depth


def _is_block(node: RawNode) -> bool:
    if not node.is_element_node or node.tag == "br":
        return False
    return node.tag in BLOCKS or node.css_first("p, div, table, ul, ol") is not None


def _rename(element: Any) -> None:
    """From trafilatura's own vocabulary to HTML's. Its HTML output sets all code as blocks."""
    tag, link, parent = element.tag, element.get("target"), element.getparent()
    if tag == "code" and parent.tag not in ("pre", "code"):
        stands_alone = parent.tag in ("div", "blockquote") and not (element.tail or "").strip()
        # In a sentence, a line break is only where the author's editor wrapped it.
        is_in_sentence = (element.tail or "").strip() and (parent.text or "").strip()
        has_lines = "\n" in "".join(element.itertext()).strip() and not is_in_sentence
        tag = "pre" if stands_alone or has_lines else tag
    elif tag == "cell" and element.get("role") == "head":
        tag = "th"
    element.tag = _STYLES.get(element.get("rend")) or _AS_HTML.get(tag, tag)
    element.attrib.clear()
    if link:
        element.set("href", link)
