"""JSON-LD, to confirm a value or to supply one that the page does not show."""

import re
from collections import deque
from collections.abc import Iterator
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
_META = ("og:image", "article:published_time", "article:tag", "product:price:amount")
# The site, its menus, other things, and the parts of an image or a rating that are no facts.
_NOT_OWN = re.compile(
    r"^(WebSite|BreadcrumbList|ItemList|ImageObject|FAQPage|SiteNav)|@|(?<!image)\.url$|\.(itemListElement"
    r"|reviews?|comment|isRelatedTo|isSimilarTo|hasVariant|isPartOf|mainEntityOfPage|potentialAction"
    r"|breadcrumb|logo|sameAs|width|height|bestRating|worstRating|priceValidUntil)\b"
)


def stated_column(value: str, pages: list[Page], visit: Visit) -> tuple[str, dict[str, str]]:
    """The path at which the first page states `value`, and what each page states there."""
    visit(pages[0])
    stated, wanted = stated_values(Node(pages[0])), comparable(value)
    # Breadcrumbs and lists state a value by its position, which differs between pages.
    found = [(t != value, p) for p, t in stated if comparable(t) == wanted and "ListEl" not in p]
    paths = [path for _, path in sorted(found, key=lambda each: each[0])[:_MAX_PATHS]]
    read = read_each([{"jsonld": path} for path in paths], pages, visit)
    for path, texts in zip(paths, read, strict=True):
        if texts[0] and comparable(texts[0]) == wanted:
            return path, {page.path: t for page, t in zip(pages, texts, strict=True) if t}
    return "", {}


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
        if texts := list(filter(None, page.getall(f'meta[property="{name}"]::attr(content)'))):
            found["meta", name] = texts if name == "article:tag" else texts[:1]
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
