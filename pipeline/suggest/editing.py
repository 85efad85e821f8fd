"""What an editor of specs asks about a sample of pages."""

import re

from pipeline.evidence.elements import matches
from pipeline.extraction.context import Context
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import lexbor, turbo
from pipeline.extraction.parsers.engine import markup_of
from pipeline.page import Page
from pipeline.spec.field import PRESETS, find_preset
from pipeline.spec.model import Spec
from pipeline.suggest.drafter import rows_in
from pipeline.suggest.guarded import Visit
from pipeline.suggest.regexes import without
from pipeline.values import NUMBER_TYPES

_MONTH_FORMATS = ("%B %Y", "%b %Y", "%m/%Y", "%Y-%m", "%Y")
# The end of a selector that says what to read of its elements.
_READING = re.compile(r"(::|/@|/text\(\)|/following-sibling::text\(\))[^/:]*$")


def keys_to_try(kind: str, unconverted: list[str]) -> list[dict[str, str]]:
    """What may make texts convert: a format for months, or cutting off a unit that all share."""
    if kind == "date":
        return [{"format": each} for each in _MONTH_FORMATS if unconverted]
    units = {tuple(re.split(r"-?\d[\d.,]*", text)) for text in unconverted}
    if kind not in NUMBER_TYPES or len(units) != 1 or len(around := units.pop()) != 2:
        return []
    # A text with another unit stays whole, and so is a recorded problem.
    return [{"regex": without(*around)}]


def suited_presets(pages: list[Page], visit: Visit) -> list[str]:
    """The presets that would not skip the first page."""
    visit(pages[0])
    context = Context(pages[0], lexbor.parse(markup_of(pages[0])), lexbor)
    return [name for name in PRESETS if find_preset(name).applies(None, context)]


def preset_rows(spec: Spec, pages: list[Page], visit: Visit) -> str:
    """A selector for the rows that the spec's preset finds. It holds only on the first page."""
    visit(pages[0])
    page, preset = Node(pages[0]), spec.preset and find_preset(spec.preset)
    if not preset or not preset.has_rows:
        return ""
    found = preset.rows(spec.locale, Context(pages[0], tree_of(page), turbo))
    rows = {Node(pages[0], each) for each in found}
    return " | ".join(f"(//*)[{n}]" for n, one in enumerate(page.select("//*"), 1) if one in rows)


def places(spec: Spec, pages: list[Page], visit: Visit) -> dict[str, list[int]]:
    """The numbers of the first page's elements that each field's selectors reach."""
    visit(pages[0])
    page, found = Node(pages[0]), {}
    numbers = {element: number for number, element in enumerate(page.select("*"))}
    stated = spec.rows if isinstance(spec.rows, str) else preset_rows(spec, pages, visit)
    rows = rows_in(page, stated or {}) or [page]
    for name, field in spec.fields.items():
        for one in reversed(field.alternatives()):
            selector = one.selector or one.css or one.xpath or one.rows
            if isinstance(selector, str) and not one.column:
                selector, limit = _READING.sub("", selector), None if one.many or one.rows else 1
                each = (matches(row, selector)[:limit] for row in ([page] if one.page else rows))
                if reached := [numbers[n] for nodes in each for n in nodes if n in numbers]:
                    found[name] = reached
    return found
