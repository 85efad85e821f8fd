"""Whatever a page holds, a field gives a value that Arrow takes, or a problem."""

import json
import random

import pytest

from messy import messy_html
from pipeline import Page, Spec
from pipeline.dataset.tables import table_of
from pipeline.extraction.rows import Extractor
from pipeline.values import TYPES

BITS = [
    *"0123456789.,:-+/ '$€%()TZe²½٣٫年月İß\\[@", "2021", "9999", "0001", "12", "000", "March", "pm",
    "UTC", "GMT+99", "kr", "USD", "http://", "../", "%3F", "\ud83d", "2021-03-04", "10:30", "1e400",
]  # fmt: skip
KEYS = ["name", "sku", "offers", "price", "image", "brand", "@id", "@graph", "@type", "url", "gtin"]


def text(chance):
    return "".join(chance.choices(BITS, k=chance.randint(0, 7)))


def data(chance, depth=3):
    if not depth or chance.random() < 0.3:
        return chance.choice([text(chance), None, True, 0, 1.5, 1e300, 10**30, "Product"])
    members = {key: data(chance, depth - 1) for key in chance.sample(KEYS, 5)}
    return list(members.values()) if chance.random() < 0.3 else {"@type": "Product"} | members


@pytest.mark.parametrize("seed", range(3))
def test_no_page_fails(seed):
    chance = random.Random(seed)
    fields = {
        f"{kind}_{n}": source | {"type": kind, "many": True}
        for kind in TYPES
        for n, source in enumerate([{"css": ".v"}, {"jsonld": "*.price"}, {"microdata": "*.price"}])
    }
    fields["epoch"] = {"css": ".v", "type": "date", "format": "unix", "timezone": "Asia/Tokyo"}
    specs = [Spec(fields, timezone="Europe/Berlin"), Spec(preset="product")]
    extractors = list(map(Extractor, specs))
    for _ in range(100):
        html = (
            f"<html lang={chance.choice(['en', 'de', 'ja', 'root', 'x'])}><meta charset=utf-8>"
            f"<link rel=canonical href='{text(chance)}'><base href='{text(chance)}'>"
            f"<script type=application/ld+json>{json.dumps(data(chance))}</script>"
            "<h1>Table</h1><div itemscope itemtype=Product>"
            + "".join(f"<b class='v price' itemprop=price>{text(chance)}</b>" for _ in range(20))
            + messy_html(chance, 20)
        )
        page = Page(html.encode(errors="replace"), "a/p.html", chance.choice([None, "http://a/p"]))
        for spec, extractor in zip(specs, extractors, strict=True):
            rows = extractor(page).rows
            assert len(table_of(rows, spec.schema).to_pylist()) == len(rows)
