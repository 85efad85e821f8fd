"""All the fields of a list's item, for a click on the list as a whole."""

import re
from collections.abc import Mapping

from pipeline.evidence.elements import lineage
from pipeline.evidence.split_prices import split_price
from pipeline.extraction.node import Node
from pipeline.suggest.occurrences import Occurrence, clicked_occurrences, price_occurrences
from pipeline.suggest.propose.css_steps import own_name

_MAX_FIELDS = 30
_NAMES = {"a": "title", "img": "image", "time": "date"} | {f"h{n}": "title" for n in range(1, 7)}


def item_fields(item: Node, headers: Mapping[Node, str]) -> dict[str, list[Occurrence]]:
    """By name, the occurrences of each cell of a row, or each text, link and image of an item."""
    fields: dict[str, list[Occurrence]] = {}

    def add(name: str, found: list[Occurrence]) -> None:
        stem = re.sub(r"\W+", "_", name.lower()).strip("_") or "value"
        names = (stem if number == 1 else f"{stem}_{number}" for number in range(1, 100))
        if found and len(fields) < _MAX_FIELDS:
            fields[next(each for each in names if each not in fields)] = found

    if item.tag == "tr":
        for cell in item.select("> *"):
            add(headers.get(cell, "column"), clicked_occurrences(cell, "", False))
        return fields
    parts = (
        [item, *item.select("./following-sibling::*[1][self::dd]")] if item.tag == "dt" else [item]
    )
    taken: set[Node] = set()
    for node in [each for part in parts for each in (part, *part.select("*"))]:
        if node.tag == "a" and "link" not in fields:
            add("link", clicked_occurrences(node, "", True))
        # An element with text of its own is read whole, with the markup inside it.
        is_value = node.tag == "img" or (node.text and node.getall("./text()"))
        if is_value and taken.isdisjoint(lineage(node)):
            price = split_price(node, "")
            taken.add(node := price.node if price else node)
            around = lineage(node, item)[:2]
            names = [*map(own_name, around), *(_NAMES.get(each.tag or "") for each in around)]
            found = price_occurrences(price) if price else clicked_occurrences(node, "", False)
            add(next(filter(None, names), "text"), found)
    return fields
