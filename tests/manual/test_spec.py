from decimal import Decimal

import yaml

from manual import examples, run_examples
from pipeline import Page
from support import extract, write_files

PAGE = """<div class=product><p class=crumb>Tables<h1>Oak table</h1><span class=model>T1</span>
<img class=main src=/t.jpg><i class=tag>oak</i><i class=tag>oiled</i><b class=maker>Holz</b>
<table><td>Weight: 1.250,5 kg</table><p class=price>1.299,00 €<p itemprop=sku>00123
<p class=description>Pay by Pay Pal or Stripe.</div>
<li class=offer data-id=7 data-zoom=z.jpg><h2>Stool</h2><b class=price>$20</b>"""


def test_each_spec_gives_what_the_page_says():
    page = Page(PAGE.encode(), "shop.example/tables/t.html", "https://shop.example/t.html")
    specs = [yaml.safe_load(example.text) for example in examples("docs/spec.md", "yaml")]
    assert [extract(page, spec)[0] for spec in specs] == [
        {
            "title": "Oak table",
            "zoom": "z.jpg",
            "image": "https://shop.example/t.jpg",
            "tags": ["oak", "oiled"],
            "weight": 1250.5,
            "price": Decimal(1299),
            "sku": "00123",
            "category": "Tables",
        },
        {"name": "Stool", "id": "7", "category": "Oak table"},
        {"label": "Oak table # T1"},
        {"section": "tables"},
        {"name": "Oak table", "brand": "Holz", "price": Decimal(1299)},
        {"partners": ["PayPal", "Stripe"]},
    ]


def test_the_python_examples_run(tmp_path):
    write_files(tmp_path / "mirror", {"t.html": PAGE})
    assert "Stool" in run_examples("docs/spec.md", tmp_path)
