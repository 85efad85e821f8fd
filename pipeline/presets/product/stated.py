"""What a page states about its product for programs: JSON-LD, microdata and `<meta>`."""

import html
import re
from functools import cached_property
from itertools import chain, islice, product
from typing import Any

from pipeline.evidence.outline import Outline
from pipeline.extraction.context import Context
from pipeline.extraction.structured.graph import Graph, Item, graph_of
from pipeline.extraction.structured.microdata import Property
from pipeline.presets.preset import metas_of
from pipeline.presets.product.heading import likeness
from pipeline.values import to_str

_PRODUCT_TYPES = (
    "product", "productgroup", "productmodel", "individualproduct", "someproducts", "book",
    "vehicle", "car",
)  # fmt: skip
_SAME_NAME = 0.55
_MAX_ITEMS = 200


class Stated:
    """A page's metadata, and among its items those that describe the main product."""

    def __init__(self, context: Context, outline: Outline) -> None:
        self.context, self._outline, self._heading = context, outline, 0
        self.items: list[tuple[Graph, Item]] = []

    def choose_items(self, names: list[str], heading: int) -> None:
        """Keep the products that are called by one of `names`, or that are alone on the page."""
        self._heading = heading
        for syntax in ("jsonld", "microdata"):
            graph = graph_of(syntax, self.context)
            found = list(islice(chain(*graph.of_type(*_PRODUCT_TYPES)), _MAX_ITEMS))
            called = [to_str([*_values(graph, item, "name", "str"), ""][0]) for item in found]
            fits = {
                own: max((likeness(own, name) + likeness(name, own) for name in names), default=0)
                for own in called
            }
            least = max(*fits.values(), 2 * _SAME_NAME) if len(fits.keys() - {""}) > 1 else 0
            for item, own in zip(found, called, strict=True):
                is_named = any(own.lower() in name.lower() for name in names)
                if fits[own] >= least and (is_named or not self._is_teaser(graph, item, own)):
                    self.items.append((graph, item))

    def _is_teaser(self, graph: Graph, item: Item, name: str) -> bool:
        """Whether the page shows a product's name, but only in links and among other products."""
        outline = self._outline
        shown = [each.node for each in graph.follow([item], ["name"]) if type(each) is Property]
        boxes = (outline.box_at(at) for at, text in enumerate(outline.pieces) if name[:30] in text)
        # A trail of breadcrumbs ends with the page's own product.
        shown = shown or [
            b.node for b in boxes if all("crumb" not in a.names for a in b.lineage(5))
        ]
        return bool(shown) and all(outline.is_elsewhere(node, self._heading) for node in shown)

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
        url = self.first("url", "offers.url")
        has_sku = any(step.endswith(f"={sku}") for sku in self.all("sku") for step in steps)
        return has_sku or bool(url and steps >= set(re.split("[/?&#]", url.split("//")[-1])[1:]))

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
        engine = self.context.engine
        css = f"[itemprop={name}], [property={name}], [property$=':{name}']"
        nodes = engine.all_finder(css, False)(self.context.document)
        found = {Property(engine, node).value(kind=kind) for node in nodes[:20]}
        is_elsewhere = (self._outline.is_elsewhere(node, self._heading) for node in nodes[:20])
        return list(found - {""}) if len(found) == 1 and not all(is_elsewhere) else []

    def metas(self, *names: str) -> list[str]:
        """The content of each `<meta>` with one of these names."""
        return [content for name in names for content in self._metas.get(name, ())]

    def meta(self, *names: str) -> str | None:
        """The first of `metas`."""
        return next(iter(self.metas(*names)), None)

    @cached_property
    def titles(self) -> list[str]:
        """What the page calls itself."""
        engine = self.context.engine
        title = engine.first_finder("title", False)(self.context.document)
        found = [self.meta("og:title", "twitter:title"), title is not None and engine.text(title)]
        return [html.unescape(text[:500]) for text in found if text]

    @cached_property
    def _metas(self) -> dict[str, list[str]]:
        return metas_of(self.context)


def _values(graph: Graph, item: Item, path: str, kind: str) -> list[Any]:
    found = (
        graph.scalar(each, kind) for each in graph.follow([item], path.split("."))[:_MAX_ITEMS]
    )
    return [value for value in found if value != "" and not isinstance(value, dict | bool)]
