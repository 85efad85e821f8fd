"""Values by their labels and cells by their headers, read as `pairs` and `column` read them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pipeline.evidence.elements import child_elements, closest, lineage, matches
from pipeline.evidence.labels import header_above, label_before
from pipeline.evidence.shapes import is_amount
from pipeline.extraction.node import Node
from pipeline.extraction.tabular.grid import label_key
from pipeline.page import Page
from pipeline.spec.model import Spec
from pipeline.suggest.guarded import Visit
from pipeline.suggest.items import ranked_selectors
from pipeline.suggest.occurrences import NEXT_TEXT, Occurrence
from pipeline.suggest.regexes import regexes
from pipeline.suggest.selectors import by_name
from pipeline.suggest.trial import Entry, read_each, try_on_element

_LISTS = ("table", "dl", "ul", "ol")
_MAX_SELECTORS = 3


def use_labels(
    fields: dict[str, Entry], places: Mapping[str, Occurrence], pages: list[Page], visit: Visit
) -> None:
    """Put `pairs` and `label` in the place of each field for which they give the same values."""
    proposed = [
        (name, each | {"many": True} if "many" in fields[name] else each)
        for name, occurrence in places.items()
        for each in _by_label(occurrence, visit)
    ]
    entries = [fields[name] for name in places] + [each for _, each in proposed]
    read = read_each(entries if proposed else [], pages, visit)
    old = dict(zip(places, read, strict=False))
    for (name, entry), found in reversed(list(zip(proposed, read[len(places) :], strict=True))):
        if found == old[name]:
            fields[name] = entry


def _by_label(occurrence: Occurrence, visit: Visit) -> list[Entry]:
    node, value = occurrence.node, occurrence.value
    heading = header_above(node)
    label = heading.text if heading else label_before(node, value)
    if occurrence.part == NEXT_TEXT:
        label = node.text
    if not label or not occurrence.is_visible or len(label) > 60:
        return []
    holder, label = _list_around(node), label.rstrip(":： ")
    holders = [holder] if holder else lineage(node, levels=3)
    plain = [{"pairs": each, "label": label} for one in holders for each in _selectors_of(one)]
    # Outside a table or list, only a name of the holder's own outlasts a search by the label.
    plain = [each for each in plain if holder or " " not in each["pairs"]]
    proposed = []
    for each, (text,) in zip(plain, read_each(plain, [node.page], visit), strict=True):
        cuts = regexes(text, value)[:3] if text and text != value else []
        proposed += [each] if text == value else [each | {"regex": cut.text} for cut in cuts]
    return proposed


def pairs_around(node: Node, pages: list[Page], visit: Visit) -> Entry | None:
    """The field for all of the facts among which the element stands, if it does."""
    if not (holder := _list_around(node)):
        return None
    rows = holder.select("tr")
    if len(rows) > 2 and (headers_of(rows[-1], visit) or len(child_elements(rows[-1])) > 2):
        return None
    items = holder.getall("> li")
    if 2 * sum(":" in text[:40] for text in items) < len(items):
        return None
    entries = [{"pairs": each} for each in _selectors_of(holder)[:-1] or [str(holder.tag)]]
    read = zip(entries, read_each(entries, pages, visit), strict=True)
    entry, found = max(read, key=lambda pair: sum(map(bool, pair[1])))
    return entry if found[0] else None


def _list_around(node: Node) -> Node | None:
    return closest(node, _LISTS, levels=6)


def _selectors_of(node: Node) -> list[str]:
    """The most lasting selectors whose first match on its page is this element."""
    page = lineage(node)[-1].parent
    assert page
    found = dict.fromkeys(each.text for each in sorted(by_name(node, page)))
    first = [each for each in list(found)[:30] if matches(page, each)[:1] == [node]]
    return [*first[:_MAX_SELECTORS], *([node.tag] if node.tag in _LISTS else [])] or list(found)[:1]


def table_of(row: Node) -> Node | None:
    """The table around a `<tr>`."""
    return closest(row, ("table",), levels=3) if row.tag == "tr" else None


def headers_of(row: Node, visit: Visit) -> dict[Node, str]:
    """The header of each of a row's own cells that has one to itself."""
    if not (table := table_of(row)):
        return {}
    fields = {"text": ":scope", "cells": {"pairs": ":scope"}}
    if not table.select("th, thead"):
        if not (names := _unmarked_header(table)):
            return {}
        fields["first"] = {"column": names[0]}  # This makes that row the header.
    rows = try_on_element(Spec(fields, rows={"table": "body > table"}), table, visit).rows
    pairs: Sequence[Any] = next((each["cells"] for each in rows if each["text"] == row.text), [])
    keys = [label_key(pair["name"]) for pair in pairs]
    found, rest = {}, iter(pairs)
    for cell in child_elements(row):
        # Cells that reach down from the rows above are among the pairs too.
        pair = next((each for each in rest if (each["value"] or "") == cell.text), None)
        if pair and keys.count(label_key(pair["name"])) == 1:
            found[cell] = pair["name"]
    # Columns without a header go by their numbers.
    is_numbered = keys == [str(number) for number in range(1, len(keys) + 1)]
    return {} if is_numbered else found


def table_selector(table: Node, pages: Sequence[Node], visit: Visit) -> str:
    """The selector of the tables with this one's header, and of the fewest others."""
    header = _header(table)

    def gain(node: Node) -> int:
        shared = len(_header(node) & header) if node.tag == "table" else 0
        # `column` itself passes over a table that has none of the headers.
        return 1 if 2 * shared > len(header) else -bool(shared)

    return ranked_selectors(table, list(by_name(table, pages[0])), gain, pages, visit)[0]


def _header(table: Node) -> set[str]:
    names = table.getall("(.//tr[th])[position() < 3]/th") or _unmarked_header(table)
    return set(map(label_key, names))


def _unmarked_header(table: Node) -> list[str]:
    """The words of a first row of `<td>`s that are bold, or stand over a column of numbers."""
    first, *rows = list(map(child_elements, table.select("./tbody[1]/tr[position() < 9]"))) or [[]]
    names = [cell.text for cell in first]
    if len(rows) < 2 or len(names) < 2 or not all(re.fullmatch(r"\D{1,40}", n) for n in names):
        return []
    is_bold = all(cell.get("b, strong") == cell.text for cell in first)
    columns = zip(*rows, strict=False)
    has_numbers = any(all(is_amount(cell.text) for cell in column) for column in columns)
    # Two plain columns may be labels and values.
    return names if is_bold or (has_numbers and len(names) > 2) else []
