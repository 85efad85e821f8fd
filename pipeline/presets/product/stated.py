"""What a page states about its product for programs: JSON-LD, microdata and `<meta>`."""

import html
import re
from functools import cached_property
from itertools import chain, islice, product
from typing import Any

from pipeline.evidence.outline import Outline
from pipeline.extraction.context import Context
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.structured.graph import Graph, Item, graph_of
from pipeline.extraction.structured.microdata import Property
from pipeline.presets.preset import metas_of
from pipeline.presets.product.heading import likeness
from pipeline.values import to_str

_SAME_NAME = 1.1
_MAX_ITEMS = 200


class Stated:
    """A page's metadata, and among its items those that describe the main product."""

    def __init__(self, context: Context, outline: Outline) -> None:
        self.context, self._outline, self._heading = context, outline, 0
        self.items: list[tuple[Graph, Item]] = []

    def choose_items(self, names: list[str], heading: int) -> None:
        """Keep the products that are called by one of `names`, or that are alone on the page."""
        self._heading, outline = heading, self._outline
        for syntax in ("jsonld", "microdata"):
            graph = graph_of(syntax, self.context)
            found = list(islice(chain(*graph.of_type("product", "book")), _MAX_ITEMS))
            called = [to_str([*_values(graph, item, "name", "str"), ""][0]) for item in found]
            fits = {
                own: max((likeness(own, name) + likeness(name, own) for name in names), default=0)
                for own in called
            }
            least = max(*fits.values(), _SAME_NAME) if len(fits.keys() - {""}) > 1 else 0
            for item, own in zip(found, called, strict=True):
                # Microdata says where its name stands. JSON-LD's is looked for if it is unlike.
                shown = [n.node for n in graph.follow([item], ["name"]) if type(n) is Property]
                if own and not shown and least <= fits[own] < _SAME_NAME:
                    places = (at for at, text in enumerate(outline.pieces) if own[:30] in text)
                    shown = [outline.box_at(at).node for at in islice(places, 20)]
                is_teaser = self._is_elsewhere(shown) and not any(own in name for name in names)
                if fits[own] >= least and not is_teaser:
                    self.items.append((graph, item))

    def _is_elsewhere(self, nodes: list[RawNode]) -> bool:
        """Whether there are some, and all are in links or among other products."""
        return bool(nodes) and all(self._outline.is_elsewhere(n, self._heading) for n in nodes)

    def parts(self, *paths: str) -> list["Stated"]:
        """Each item at these paths in the main product, to be asked on its own."""
        found = []
        for path, (graph, item) in product(paths, self.items):
            for offer in graph.follow([item], path.split("."))[:_MAX_ITEMS]:
                found.append(part := Stated(self.context, self._outline))
                part.items = [(graph, offer)]
        return found

    def is_at(self, address: str) -> bool:
        """Whether an address has all the steps and parameters of this offer's, or has its SKU."""
        steps = set(re.split("[/?&#]", address))
        url = re.sub(r"^\w*:?//[^/]*", "", self.first("url", "offers.url") or "")
        own = set(re.split("[/?&#]", url)) - {""}
        has_sku = any(step.endswith(f"={sku}") for sku in self.all("sku") for step in steps)
        return has_sku or bool(own and own <= steps)

    def all(self, *paths: str, kind: str = "str") -> list[Any]:
        """The values at these paths in the main product, path by path."""
        return [
            value
            for path in paths
            for graph, item in self.items
            for value in _values(graph, item, path, kind)
        ]

    def first(self, *paths: str) -> str | None:
        """The first value at one of the paths, as text."""
        return next((to_str(value) for path in paths for value in self.all(path)), None)

    def only(self, path: str) -> str | None:
        """The value at the path, unless the product's offers or variants differ in it."""
        found = set(map(to_str, self.all(path)))
        return found.pop() if len(found) == 1 else None

    def loose(self, name: str, kind: str = "str") -> list[str]:
        """The page's one microdata or RDFa property of this name, whatever item it is in."""
        css = f"[itemprop={name}], [property={name}], [property$=':{name}']"
        nodes = self.context.document.css(css)[:20]
        found = {Property(self.context.engine, node).value(kind=kind) for node in nodes}
        return list(found - {""}) if len(found) == 1 and not self._is_elsewhere(nodes) else []

    def metas(self, *names: str) -> list[str]:
        """The content of each `<meta>` with one of these names."""
        return [content for name in names for content in metas_of(self.context).get(name, ())]

    def meta(self, *names: str) -> str | None:
        """The first of `metas`."""
        return next(iter(self.metas(*names)), None)

    @cached_property
    def titles(self) -> list[str]:
        """What the page calls itself."""
        title = self.context.document.css_first("title")
        found = [self.meta("og:title", "twitter:title"), title and self.context.engine.text(title)]
        return [html.unescape(text[:500]) for text in found if text]


def _values(graph: Graph, item: Item, path: str, kind: str) -> list[Any]:
    found = (
        graph.scalar(each, kind) for each in graph.follow([item], path.split("."))[:_MAX_ITEMS]
    )
    return [value for value in found if value != "" and not isinstance(value, dict | bool)]
