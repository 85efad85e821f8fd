import yaml

from manual import examples, run_examples
from page_kinds import PAGES
from pipeline import Page
from support import extract, stored_rows, write_files

PAGE = """<title>Oak table</title><ul class=breadcrumb><li>Home<li>Tables</ul><h1>Oak table</h1>
<img src=https://shop.example/t.jpg alt="Oak table"><p class=price>€119.00
<p class=net-price>€100.00 ex VAT<p>SKU: T-100<p>Brand: Holz<p><button>Add to cart</button>"""


def test_the_commands_read_the_product_and_skip_the_rest(tmp_path):
    write_files(tmp_path / "mirror", {"table.html": PAGE, "about.html": "<h1>About us</h1>"})
    write_files(tmp_path / "news", {"a.html": "<article><p>" + "Oil it twice a year. " * 20})
    write_files(tmp_path / "manual", {"a.html": "<h1>Oil</h1><p>" + "Rub it in well. " * 20})
    write_files(tmp_path / "crawl", {"tables.html": PAGES["collection"]})
    assert "Oak table" in run_examples("docs/preset.md", tmp_path)
    (row,) = stored_rows(tmp_path / "out")
    assert (row["price"], row["currency"], row["availability"]) == (119, "EUR", "InStock")
    assert stored_rows(tmp_path / "articles")[0]["text"].startswith("Oil it")


def test_the_specs_add_override_and_pick_fields():
    page = Page(PAGE.encode(), "table.html")
    specs = [yaml.safe_load(example.text) for example in examples("docs/preset.md", "yaml")]
    (changed,), (picked,) = (extract(page, spec) for spec in specs)
    wanted = {"category": "Tables", "price": 100, "sku": "T-100", "brand": "Holz"}
    assert {name: changed[name] for name in wanted} == wanted
    assert picked == {
        "cost": 119,
        "pictures": ["https://shop.example/t.jpg"],
        "headline": "Oak table",
    }
