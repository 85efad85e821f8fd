"""What a page states about its product for programs: JSON-LD, microdata and `<meta>`."""

import html
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pipeline.extraction.context import Context
from pipeline.extraction.parsers.engine import RawNode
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

    def __init__(self, context: Context) -> None:
        self.context = context
        self.items: list[tuple[Graph, Item]] = []
        self.lists_products = False
        """Whether it has several products, none of which is the page's own."""
        self._is_elsewhere: Callable[[RawNode], bool] = lambda _: False

    def choose_items(self, names: list[str], is_elsewhere: Callable[[RawNode], bool]) -> None:
        """Keep the products that are called by one of `names`, or that are alone on the page."""
        self._is_elsewhere = is_elsewhere
        for syntax in ("jsonld", "microdata"):
            graph = graph_of(syntax, self.context)
            found = [item for level in graph.of_type(*_PRODUCT_TYPES) for item in level][
                :_MAX_ITEMS
            ]
            called = [to_str([*_values(graph, item, "name", "str"), ""][0]) for item in found]
            fits = [
                max((likeness(own, name) + likeness(name, own) for name in names), default=0)
                for own in called
            ]
            if len(set(called) - {""}) > 1:
                best = max(fits)
                found = [
                    i for i, fit in zip(found, fits, strict=True) if fit == best > 2 * _SAME_NAME
                ]
                self.lists_products |= not found
            self.items += [(graph, i) for i in found if not self._is_teaser(graph, i, names)]

    def _is_teaser(self, graph: Graph, item: Item, names: list[str]) -> bool:
        """Whether microdata names the product only among others, and not as the page does."""
        return bool(called := graph.follow([item], ["name"])) and all(
            isinstance(name, Property)
            and self._is_elsewhere(name.node)
            and not any(own.startswith(name.value()) for own in names)
            for name in called
        )

    def parts(self, *paths: str) -> list["Stated"]:
        """Each item at these paths in the main product, to be asked on its own."""
        found = []
        for path in paths:
            for graph, item in self.items:
                for offer in graph.follow([item], path.split("."))[:_MAX_ITEMS]:
                    found.append(part := Stated(self.context))
                    part.items = [(graph, offer)]
        return found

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
        is_own = len(found) == 1 and not all(map(self._is_elsewhere, nodes[:20]))
        return list(found - {""}) if is_own else []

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
