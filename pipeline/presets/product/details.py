"""A product's lists and its rating: its offers, its facts and the way to it."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pipeline.evidence.outline import Outline
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.structured.graph import graph_of
from pipeline.extraction.tabular.pairs import PairReader
from pipeline.presets.product.stated import Stated
from pipeline.values import to_str

_FACT_LISTS = (
    "table:not(:has(table, input, form, tr > :nth-child(5))), dl, "
    ":is([class*=spec i], [class*=attribute i], [class*=characteristic i]):not([class*=special i])"
    " > ul"
)
_TRAILS = "[class*=breadcrumb i], [id*=breadcrumb i], [aria-label*=breadcrumb i]"
_MAX_LISTS, _MAX_FACTS = 30, 200
_MAX_LABEL, _MAX_VALUE = 60, 500


def facts(stated: Stated, outline: Outline, heading: int) -> list[dict[str, str]]:
    """The stated properties, then the labels and values of the tables about the product."""
    pairs = [(one.first("name"), one.first("value")) for one in stated.parts("additionalProperty")]
    lists = [
        node
        for node in stated.context.document.css(_FACT_LISTS)[:_MAX_LISTS]
        if outline.shows(node)
        and heading <= (box := outline.box_of(node)).start < box.end
        and outline.is_main(box.start, heading, may_be_folded=True)
        and not _is_menu(node)
    ]
    for label, value in (reader := PairReader(stated.context)).pairs(lists):
        pairs.append((label, value if isinstance(value, str) else lexbor.text(value)))
    # In a table about one product, a row of four cells has two labels.
    pairs += (pair for row in reader.unsettled for pair in zip(row[::2], row[1::2], strict=True))
    # A label that keeps coming back belongs to other products.
    repeats = Counter(name for name, _ in set(pairs))
    found = [
        {"name": name, "value": value}
        for name, value in dict.fromkeys(pairs)
        if name and value and len(name) <= _MAX_LABEL and len(value) <= _MAX_VALUE
        if repeats[name] < 3 and re.search(r"[^\W\d]", name)
    ]
    return found[:_MAX_FACTS]


def _is_menu(node: Any) -> bool:
    return 2 * sum(len(a.text(strip=True)) for a in node.css("a")) > len(node.text(strip=True))


def rating(stated: Stated) -> float | None:
    """The mean of the product's ratings, out of five."""
    for part in stated.parts("aggregateRating"):
        texts = (part.first("ratingValue") or "", part.first("bestRating") or "5")
        with suppress(ValueError):
            value, best = (float(text.replace(",", ".")) for text in texts)
            if 0 < value <= best:  # A shop writes 0 for a product that nobody has rated.
                return round(5 * value / best, 3)
    return None


def breadcrumbs(context: Context) -> list[str]:
    """The names on the way to the page, from the top."""
    return next((trail for trail in _trails(context) if len(trail) > 1), [])


def _trails(context: Context) -> Iterator[list[str]]:
    for syntax in ("jsonld", "microdata"):
        graph = graph_of(syntax, context)
        for trail in (item for level in graph.of_type("breadcrumblist") for item in level):
            steps = []
            for step in graph.follow([trail], ["itemListElement"]):
                names = graph.follow([step], ["name"]) or graph.follow([step], ["item", "name"])
                places = [to_str(graph.scalar(n)) for n in graph.follow([step], ["position"])]
                place = int(places[0]) if places and places[0].isdecimal() else 0
                steps += [(place, to_str(graph.scalar(name))) for name in names[:1]]
            yield _named([name for _, name in sorted(steps, key=lambda step: step[0])])
    for node in context.document.css(_TRAILS)[:3]:
        parts: list[Any] = node.css("li:not(li li)") or node.css("a")
        # A step may hold a menu of its neighbours.
        links = (part.css_first("a") if part.css_first("li li") else part for part in parts)
        yield _named([lexbor.text(part) for part in links if part is not None])


def _named(steps: list[str]) -> list[str]:
    return [name for step in steps if re.search(r"\w", name := step.strip(" >›»/|"))]
