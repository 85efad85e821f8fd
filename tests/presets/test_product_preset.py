import json
from decimal import Decimal

import pytest

import pipeline
from pipeline import Page, Spec
from pipeline.presets.product import Product
from support import cli_json, extract, needs_real_data, real_pages, stored_rows, write_files

CARDS = "".join(
    f'<li class="tile"><a href="/p/{n}">Stool {n}</a><b class="price">${n}9.00</b>'
    f"<i>SKU: S-{n}00</i><button>Add to cart</button></li>"
    for n in range(1, 6)
)
BUY = "<button>Add to cart</button>"


def page(main, head="", lang="en", heading="<h1>Red oak table</h1>"):
    return (
        f"<html lang={lang}><meta charset=utf-8><title>Red oak table | Wood shop</title>{head}"
        '<header><p>Free shipping over $50<a href=/cart class=minicart><b class="price">$12.00</b>'
        f"</a></header><main>{heading}{main}</main><ul>{CARDS}</ul><footer>© 2021</footer>"
    )


def json_ld(**item):
    item = {"@type": "Product", "name": "Red oak table", **item}
    return f"<script type=application/ld+json>{json.dumps(item)}</script>"


@pytest.fixture(params=[{}, {"x": "//h1"}], ids=["lexbor", "turbohtml"])
def product(request):
    def read(html):
        rows = extract(html, {"preset": "product", "fields": request.param})
        return {name: rows[0][name] for name in list(Product.fields)[:9]} if rows else None

    return read


def test_every_field_from_structured_data(product):
    stated = json_ld(
        description="<p>Solid &amp; oiled</p>",
        sku="00123",
        gtin13="4006381333931",
        brand={"name": "Acme"},
        image=["/1.jpg", {"url": "https://cdn.example/2.jpg"}],
        offers={"price": "1.250", "priceCurrency": "KWD", "availability": "schema:PreOrder"},
    )
    html = page("", stated, lang="de")
    assert product(Page(html.encode(), "t.html", "https://shop.example/t")) == {
        "name": "Red oak table",
        "description": "Solid & oiled",
        "price": Decimal("1.25"),
        "currency": "KWD",
        "sku": "00123",
        "gtin": "4006381333931",
        "brand": "Acme",
        "availability": "PreOrder",
        "images": ["https://shop.example/1.jpg", "https://cdn.example/2.jpg"],
    }


def test_every_field_from_what_the_page_shows(product):
    main = """<img alt="Red oak table" src="https://cdn.example/1.jpg"><p class=preis>1.299,00 €
    <p>Nicht lieferbar<div id=description>Ein Tisch aus massiver Roteiche, geölt und gewachst.</div>
    <table><tr><th>Art.-Nr.<td>T-0042<tr><th>Marke<td>Acme<tr><th>EAN<td>4006381333931</table>"""
    assert product(page(main, lang="de")) == {
        "name": "Red oak table",
        "description": "Ein Tisch aus massiver Roteiche, geölt und gewachst.",
        "price": 1299,
        "currency": "EUR",
        "sku": "T-0042",
        "gtin": "4006381333931",
        "brand": "Acme",
        "availability": "OutOfStock",
        "images": ["https://cdn.example/1.jpg"],
    }


@pytest.mark.parametrize(
    "main",
    [
        "<p class=price><del>$200.00</del> <ins>$149.99</ins>",
        "<p>Was $200, now $149.99",
        "<div><b class=priceOld>$200</b><b class='price font-bold'>$149.99</b></div>",
        "<div><i class=x1>$200.00</i><i class=x2>$149.99</i><i>-25%</i></div>",
        "<table><tr><td>List Price:<td>$200.00<tr><td>Price:<td><b>$149.99</b> &amp; FREE Shipping"
        "<tr><td>You Save:<td>$50.01 (25%)</table>",
        "<p class=price><i>$</i><b>149</b><sup>99</sup>",
        "<p><b>149</b><i>,</i><b>99</b><i>€</i>",
        "<p class=price>149<sup>€99</sup>",
        "<p>4 payments of $37.50<p>$12.50/mo<p class=price>US $149.99<p>Shipping: $5.00",
        "<p class=price style='display:none'>$99.00<p class=price>$149.99",
        "<p class=price>149,99 - 189,99 €",
        "<p class=product-price>149.99",
        "<p class=price>149,99 € inkl. MwSt., zzgl. Versand<p class=price>(3,00 € / kg)",
    ],
)
def test_the_price_is_told_from_other_amounts(product, main):
    assert product(page(main + BUY))["price"] == Decimal("149.99")


def test_three_digits_after_a_mark_are_thousands_whatever_the_template_s_language(product):
    found = product(page(f"<p class=price>Rp 150.000{BUY}"))
    assert (found["price"], found["currency"]) == (150_000, "IDR")


def test_the_price_shown_overrules_a_stated_one_that_is_struck_out(product):
    stated = json_ld(offers={"price": 200})
    assert product(page("<p class=price><s>$200</s> $150", stated))["price"] == 150
    assert product(page("<p><s>$200</s> <b>$150</b>", stated))["price"] == 150
    assert product(page("<p>$2.00", stated))["price"] == 2
    assert product(page("<p>Gift wrap for $3", stated))["price"] == 200


def test_of_several_offers_the_one_shown_counts(product):
    offers = [{"price": 10, "sku": "A1"}, {"price": 20, "sku": "A2"}]
    found = product(page("<p>$20.00", json_ld(offers=offers)))
    assert found["price"] == 20
    assert found["sku"] == "A2"


def test_other_products_data_is_not_the_page_s(product):
    others = json_ld(name="Ash stool", sku="S1", offers={"price": 5})
    found = product(page("", others + json_ld(offers={"price": 7})))
    assert (found["price"], found["sku"]) == (7, None)


@pytest.mark.parametrize(
    "evidence",
    [
        "<p>SKU: 774411",
        "<p>Colour red | Item #774411",
        "<dl><dt>Артикул<dd>774411</dl>",
        "<p><b>商品番号</b>：<i>774411</i>",
        "<input type=hidden name=product_id value=774411><p>Αριθμός 774411",
        "<link rel=canonical href=/red-oak-table-774411.html><p data-ref='774411'>",
        '<script>track({"sku": 774411})</script>',
    ],
)
def test_the_sku(product, evidence):
    assert product(page(f"<p class=price>$5</p>{BUY}{evidence}"))["sku"] == "774411"


def test_what_the_page_does_not_say_is_null(product):
    main = f"<p class=price>5 kr{BUY}<p>Brand new<p>EAN: 4006381333932"
    found = product(
        page(main, "<link rel=canonical href=/table-2016101.html><i data-product-id=774411></i>")
    )
    assert [found[name] for name in ("currency", "sku", "gtin", "brand")] == [None] * 4


def test_a_heading_that_is_no_h1(product):
    heading = "<h1 class=logo>Wood shop</h1><div class=t>Red oak table</div>"
    found = product(page(f"<p class=price>$5{BUY}", heading=heading))
    assert (found["name"], found["price"]) == ("Red oak table", 5)


@pytest.mark.parametrize(
    "html",
    [
        "",
        page("", heading="<h1>Stools</h1>"),
        page("", json_ld(name="Ash stool", sku="1") + json_ld(name="Elm stool", sku="2")),
        page("<p>The table sold at auction for $4,000, a record for a piece of its age and size."),
        "<h1>Deep</h1>" + "<div>" * 3000 + "$5",
    ],
    ids=["empty", "list", "stated list", "article", "deep"],
)
def test_a_page_with_no_product_is_skipped(product, html):
    assert product(html) is None


@needs_real_data
def test_real_articles_are_skipped_and_the_parsers_agree_on_real_shops():
    for real in list(real_pages())[::3]:
        rows = extract(real, {"preset": "product"})
        assert bool(rows) == real.path.startswith("product"), real
        by_turbo = extract(real, {"preset": "product", "fields": {"x": "//nothing"}})
        assert by_turbo == [row | {"x": None} for row in rows], real


def test_a_spec_adds_to_the_preset_and_overrides_it():
    fields = {
        "wood": ".wood",
        "price": ".net",
        "sku": {"required": True},
        "brand": [{"product": "brand"}, ".wood"],
    }
    spec = Spec(fields, preset="product")
    assert list(spec.fields) == [*Product.fields, "wood"]
    main = f"<p class=price>$5<p class=net>$4<p class=wood>Oak</p>{BUY}"
    (row,) = extract(page(f"{main}<p>SKU: 123"), spec)
    assert (row["price"], row["sku"], row["brand"], row["wood"]) == (4, "123", "Oak", "Oak")
    assert extract(page(main), spec) == []


def test_its_rules_count_only_where_it_is_used():
    specs = [Spec(preset="product"), Spec({"a": {"product": "sku"}}), Spec({"a": "h1"})]
    assert [spec.presets for spec in specs] == [["product"], ["product"], []]


def test_the_command(tmp_path):
    pages = {"a.html": page(f"<p class=price>€5.50{BUY}"), "about.html": "<h1>About us</h1>"}
    site, out = write_files(tmp_path / "site", pages), tmp_path / "out"
    report = cli_json("run", site, out, "--preset", "product", "--workers", 1)
    assert (report["extracted"], report["skipped"]) == (1, 1)
    (row,) = stored_rows(out)
    assert (row["price"], row["currency"]) == (Decimal("5.5"), "EUR")
    assert pipeline.preview(site, {"preset": "product"}).rows[0]["availability"] == "InStock"
