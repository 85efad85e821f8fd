"""Shop pages whose structured data is taken out and kept as the answer."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser

from harness import REAL_DATA
from pipeline import Page
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.structured.graph import graph_of

_OFFERS = ("", "offers.", "offers.offers.", "hasVariant.", "hasVariant.offers.")
_KEYS = {"price": ("price", "lowPrice", "priceSpecification.price"), "sku": ("sku",)}
_PRICE_METAS = "meta[property$='price:amount'], meta[name$='price:amount']"
_STATEMENTS = (
    "script[type*='ld+json' i], meta[itemprop], link[itemprop], meta[property^='product:'], "
    f"meta[property='og:type'], meta[property='og:availability'], {_PRICE_METAS}"
)


def labelled_pages() -> Iterator[tuple[dict, str]]:
    """Each page of WCXB with its labels."""
    with gzip.open(REAL_DATA / "main-text/truth.jsonl.gz") as lines:
        for labels in map(json.loads, lines):
            body = gzip.decompress((REAL_DATA / "main-text" / labels["path"]).read_bytes())
            yield labels, body.decode(errors="replace")


def is_set_aside(url: str) -> bool:
    """True for half of the hosts, which are scored apart from the others."""
    host = (urlsplit(url).hostname or url).removeprefix("www.")
    return zlib.crc32(f"shop {host}".encode()) % 2 == 0


def answers(html: str) -> dict[str, list[str]]:
    """The prices and SKUs that the page states for its first product, in any variant."""
    context = Context(Page(html.encode(), "page.html"), lexbor.parse(html), lexbor)
    found = {"price": [m.attributes.get("content") for m in context.document.css(_PRICE_METAS)]}
    for syntax in ("jsonld", "microdata"):
        graph = graph_of(syntax, context)
        items = graph.same_as_first(next(iter(graph.of_type("product", "productgroup")), []))
        for name, keys in _KEYS.items():
            paths = ((at + key).split(".") for at in _OFFERS for key in keys)
            values = (value for path in paths for value in graph.follow(items, path))
            found.setdefault(name, []).extend(str(graph.scalar(value, name)) for value in values)
    prices = []
    for text in filter(None, found["price"]):
        with suppress(ArithmeticError):
            prices.append(Decimal(re.sub(r"[^\d.]", "", re.sub(r",(?=\d\d$)", ".", text))))
    return {"price": [str(p) for p in prices if p], "sku": list(filter(None, found["sku"]))}


def without_statements(html: str) -> str:
    """The page with no JSON-LD, microdata, RDFa or OpenGraph about its product."""
    document = LexborHTMLParser(html)
    for node in document.css(_STATEMENTS):
        node.decompose()
    for node in document.css("[itemprop], [itemscope], [itemtype], [property]:not(meta)"):
        for name in {"itemprop", "itemscope", "itemtype", "property", "content"} & {*node.attrs}:
            del node.attrs[name]
    return document.html
