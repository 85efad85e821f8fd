from decimal import Decimal

import yaml

from manual import examples
from pipeline import Page
from support import extract

PAGE = """<html lang=en><h1>Shirt</h1><p class=a-price>$1<p class=b-price>1.299 €</p>
<ul><li class=variant><b>S</b><li class=variant><b>M</b><i>$10</i><li class=variant></ul>
<script type=application/ld+json>
{"@type": "Product", "name": "Top", "offers": [{"sku": "S", "price": "9.50"}]}</script>
<script id=__NEXT_DATA__>{"props": {"item": {"stock": 3},
"sizes": [{"name": "S", "stock": 0}, {"name": "M", "stock": 3}]}}</script>
<script>track({productId: 7});</script><div data-product='{"colour": "red"}'></div>
<table class=sales><tr><th rowspan=2>Area<th rowspan=2>Name<th>2024<tr><th>Q1
<tr><td>North<td><a href=/oak>Oak</a> <small>new</small><td>1,200</table>
<table class=specs><tr><th>Net weight<td>0.2 kg</table><dl><dt>Made in<dd>Peru</dl>"""


def test_each_spec_gives_what_the_page_says():
    page = Page(PAGE.encode(), "b.example/s.html", "https://b.example/s.html")
    specs = [yaml.safe_load(example.text) for example in examples("docs/structure.md", "yaml")]
    facts = [{"name": "Net weight", "value": "0.2 kg"}, {"name": "Made in", "value": "Peru"}]
    cells = {"Area": "North", "Name": "Oak new", "2024 Q1": "1,200"}
    assert [extract(page, spec)[0] for spec in specs] == [
        {"name": "Shirt", "variants": [{"size": "S", "price": None}, {"size": "M", "price": 10}]},
        {"product": "Top", "sku": "S", "price": Decimal("9.5"), "title": "Shirt"},
        {"stock": 3, "in_stock": ["M"], "id": "7", "colour": "red"},
        {"area": "North", "sales": 1200, "link": "https://b.example/oak", "note": "new"},
        {"cells": [{"name": name, "value": value} for name, value in cells.items()]},
        {"facts": facts, "weight": 0.2},
        {"price": 1299},
    ]
