"""JSON-LD, to confirm a value or to supply one that the page does not show."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from pipeline.evidence.shapes import comparable
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.text import collapse
from pipeline.extraction.structured import jsonld
from pipeline.page import Page
from pipeline.suggest.guarded import Visit
from pipeline.suggest.trial import read_each

_MAX_PATHS = 5
_META = ("og:image", "article:published_time", "product:price:amount")
# The site, its menus, other things, and the parts of an image or a rating that are no facts.
_NOT_OWN = re.compile(
    r"^(WebSite|BreadcrumbList|ItemList|ImageObject|FAQPage|SiteNav)|@|(?<!image)\.url$|\.(itemListElement"
    r"|reviews?|comment|isRelatedTo|isSimilarTo|hasVariant|isPartOf|mainEntityOfPage|potentialAction"
    r"|breadcrumb|logo|sameAs|width|height|bestRating|worstRating|priceValidUntil)\b"
)


class JsonLd:
    """What the sample's pages state. The first page is the example."""

    def __init__(self, pages: list[Page], visit: Visit) -> None:
        self._pages, self._visit = pages, visit

    def path(self, value: str) -> str | None:
        """The path that gives exactly `value` on the example."""
        return self._path(lambda text: text == value)

    def on_each_page(self, value: str) -> Mapping[str, str]:
        """By page, what is stated where the example states `value`, made `comparable`."""
        wanted = comparable(value)
        # A single character, such as 1, would match some value by chance.
        if len(wanted) < 2 or not (path := self._path(lambda text: comparable(text) == wanted)):
            return {}
        found = zip(
            self._pages, *read_each([{"jsonld": path}], self._pages, self._visit), strict=True
        )
        stated = {page.path: comparable(text) for page, text in found if text}
        # A value that is equal on all pages describes the site, and would favour its menus.
        return stated if len(set(stated.values())) > 1 else {}

    def _path(self, is_wanted: Callable[[str], bool]) -> str | None:
        paths = [path for path, text in self._on_example if is_wanted(text)]
        # Breadcrumbs and lists state a value by its position, which differs between pages.
        for path in [path for path in paths if "itemListElement" not in path][:_MAX_PATHS]:
            ((found,),) = read_each([{"jsonld": path}], self._pages[:1], self._visit)
            if found and is_wanted(found):
                return path
        return None

    @cached_property
    def _on_example(self) -> list[tuple[str, str]]:
        self._visit(self._pages[0])
        return list(stated_values(Node(self._pages[0])))


def own_values(page: Node) -> dict[tuple[str, str], list[str]]:
    """By a field's key and path, what the page states of its own subject."""
    found: dict[tuple[str, str], list[str]] = {}
    for path, text in stated_values(page):
        if (
            text
            and not _NOT_OWN.search(path)
            and text not in found.setdefault(("jsonld", path), [])
        ):
            found["jsonld", path].append(text)
    for name in _META:
        if text := page.get(f'meta[property="{name}"]::attr(content)'):
            found["meta", name] = [text]
    return found


def stated_values(page: Node) -> Iterator[tuple[str, str]]:
    """Each path, such as `Product.offers.price`, with a value at it. The shortest come first."""
    blocks = jsonld.read_items(turbo, tree_of(page), scoped=False)
    pending: deque[tuple[str, Any]] = deque([("", blocks)])
    while pending:
        path, item = pending.popleft()
        if isinstance(item, list):
            pending += [(path, each) for each in item]
        elif isinstance(item, dict):
            kind = re.search(r"([A-Z]\w*)\W*$", str(item.get("@type", "")))
            start = path or (kind and kind[1])
            pending += [
                (f"{start}.{key}" if start and key != "@graph" else "", each)
                for key, each in item.items()
                if re.fullmatch(r"[@\w:-]+", key)
            ]
        elif path and item is not None:
            yield path, collapse(str(item))
