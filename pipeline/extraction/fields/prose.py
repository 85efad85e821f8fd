"""Markup as the types `text` and `markdown`, which keep its paragraphs and lists."""

import html
import re

import turbohtml
from turbohtml import Element, Markdown, Text

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.hidden import STRUCK_TAGS
from pipeline.extraction.parsers.links import link_text
from pipeline.extraction.parsers.text import UNSEEN
from pipeline.values import to_str
from pipeline.values.urls import to_url

_TAG = re.compile(r"</\w+>|<(?:br|p|li|img|hr)\b[^<>]*>", re.IGNORECASE)
_NOT_PROSE = ", ".join(sorted({*UNSEEN, "title", "svg", "select", "textarea"}))
# A cell's own markup is not kept as HTML, so that nothing from a page reaches a Markdown viewer.
_MARKDOWN = Markdown(tables=Markdown.Tables(cell_blocks="text"))
_TABLE_PARTS = ("table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th")
_MAX_COLUMNS = 50
_LAYOUT_TABLES = "table[role=presentation], table:has(table, h1, h2, h3, pre, p ~ p ~ p)"


def rendering(every: Getter, as_markdown: bool) -> Getter:
    """`every`, with each value rendered only when it is asked for."""
    return lambda row, context: (
        _render(value, context, as_markdown) for value in every(row, context) if value is not None
    )


def _render(value: object, context: Context, as_markdown: bool) -> str:
    """A value that holds markup, or else plain text, in the form that a reader would see."""
    markup = to_str(value)
    if not _TAG.search(markup):
        markup = html.escape(markup)
    root = Element("div")
    root.extend(list(turbohtml.parse_fragment(markup, "template", positions=False)))
    if len(root) == 1 and getattr(root[0], "tag", None) in ("noscript", "title", "textarea"):
        root[0].unwrap()  # It was asked for by name.
    # Before the <noscript>s go, which may hold the addresses of images.
    for element in root.select("a[href], img") if as_markdown else ():
        _resolve(element, "href" if element.tag == "a" else "src", context)
    root.remove(_NOT_PROSE)
    for line_break in root.select("pre br"):  # As text, the library would drop it.
        line_break.replace_with(Text("\n"))
    _open_layout_tables(root)
    _part_numbers(root)
    for table in root.select("table:has([colspan], [rowspan])"):
        _fill_spans(table)
    if not as_markdown:
        return root.to_text().strip("\n")
    return root.to_markdown(_MARKDOWN).strip("\n")


def _open_layout_tables(root: Element) -> None:
    """A cell is rendered as one line, which would lose the paragraphs of a page built on tables."""
    layouts = set(root.select(_LAYOUT_TABLES))
    parts = root.select(", ".join(_TABLE_PARTS))
    for part in [each for each in parts if (t := each.closest("table")) is None or t in layouts]:
        part.wrap(Element("div"))
        part.unwrap()


def _part_numbers(root: Element) -> None:
    """`10<sup>3</sup>` is not 103, nor `<s>20</s>15` 2015."""
    for element in root.select(", ".join(("sup", *STRUCK_TAGS))):
        before, after = (
            getattr(n, "text", "") for n in (element.previous_sibling, element.next_sibling)
        )
        if element.tag != "sup":
            if element.text[-1:].isdigit() and after[:1].isdigit():
                element.insert_after(Text(" "))
        elif before[-1:].isdigit() and element.text.lstrip("-−")[:1].isdigit():
            element.insert_before(Text("^"))


def _fill_spans(table: Element) -> None:
    """Empty cells in place of spans, for which the library would write the table as HTML."""
    covered_until: dict[int, int] = {}
    for number, row in enumerate(table.select("tr")):
        column = 0
        for cell in row.select("td, th"):
            while covered_until.get(column, 0) > number:
                cell.insert_before(Element("td"))
                column += 1
            width, height = _take_span(cell, "colspan"), _take_span(cell, "rowspan")
            for covered in range(column, min(column + width, _MAX_COLUMNS)):
                covered_until[covered] = number + height
                if covered > column:
                    cell.insert_after(Element("td"))
            column += width


def _take_span(cell: Element, name: str) -> int:
    if (stated := cell.attr(name)) is None:
        return 1
    del cell.attrs[name]
    return max(1, int(digits[1])) if (digits := re.match(r"\s*(\d{1,5})", stated)) else 1


def _resolve(element: Element, attribute: str, context: Context) -> None:
    """Make a link absolute. One that is a script, or that holds its own data, is dropped."""
    link = link_text(turbo, element)
    try:
        link = to_url(link, context) if link else link
    except ValueError:  # With no URL for the page, a relative link stays as it is.
        link = link if re.fullmatch(r"[\w./#?%=&~+-]*", link) else ""
    if link and not link.startswith(("data:", "vbscript:")):
        element.attrs[attribute] = link
    else:
        element.unwrap()
