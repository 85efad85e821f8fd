"""The preset on made-up pages in the shapes that shop platforms and marketplaces use."""

import json
from decimal import Decimal, Inexact, localcontext

import pytest

from pipeline import Page
from support import extract

NAME = "Red oak table"
H1, BUY, PRICE = f"<h1>{NAME}</h1>", "<button>Add to cart</button>", "<p class=price>$149.99</p>"
MENU = "<ul>" + "".join(f"<li><a href=/c/{n}>Room {n}</a>" for n in "abcdefghijkl") + "</ul>"
FACTS = "<ul>" + "<li>Oiled by hand" * 40 + "</ul>"
OTHERS = "".join(
    f"<div data-product-id=90{n}><a href=/p/{n}>Stool</a><b class=price>${n}9.00</b></div>"
    for n in range(1, 5)
)


def read(body, head="", title=f"{NAME} | Wood shop"):
    html = f"<meta charset=utf-8><title>{title}</title>{head}<body>{body}<div>{OTHERS}</div>"
    return next(iter(extract(html, {"preset": "product"})), {})


def json_ld(kind="Product", **item):
    item = {"@type": kind, "name": NAME, **item}
    return f"<script type=application/ld+json>{json.dumps(item)}</script>"


@pytest.mark.parametrize(
    "shown",
    [
        "<table><tr><td>List Price:<td><i class=text-strike>$200.00</i> <a href=/h>Details</a>"
        "<tr><td>Price:<td><b id=block_dealprice>$149.99</b> <a href=/s>FREE Returns</a>"
        "<tr><td>You Save:<td>$50.01 (25%)</table>",
        "<p class=price>$149.99<p class=price>or 4 payments of <b>$37.50</b>",
        "<span class=price><i class=offscreen>$149.99</i><i aria-hidden=true><i>$</i>"
        "<i>149<i>.</i></i><i>99</i></i></span>",
        "<div><b>$149.99</b><i>Shipping calculated at checkout</i></div><p>Gift box $8.00",
        "<div><b>149,99 €</b><i>Envío gratis</i></div><p>Montaje 30,00 €",
        "<div><i>Free delivery</i><b>£149.99</b></div><p>Assembly £30",
        "<div class=price><b>£149.99 inc VAT</b><b>£124.99 ex VAT</b></div>",
        "<p class='price js-hidden'>$99.00<p class=price>$149.99",
        "<div class=price><b>£149.99 ex VAT</b><b>£179.99 inc VAT</b></div>",
        json_ld(offers={"price": 149.9917}) + "<p>$149.99",
        "<p>$149.99 Save 25%<p>Assembly $30",
        "<p class=exclusive-price>$149.99<p>Assembly $30",
        "<p>149<!-- -->,<!-- -->99<!-- --> <!-- -->zł",
        "<p class=price>149.99 ريال",
        "<p class=price>Dhs. 149.99",
        "<p class=price>149:99 kr",
        "<p class=price>\u200f149.99\u00a0\u200f₪",
        "<p class=price>$149.99 to $189.99",
        "<p class=price>$149.99 - $189.99",
        "<p class=price>ab 149,99 €*",
        "<p>De: R$ 200,00<p>Por: R$ 149,99<p>ou 10x de R$ 15,00 sem juros",
        "<p class=price>10x R$ 15,00<p class=price>R$ 149,99",
        "<p class=price>3 x <b>50,00 €</b><p class=price>149,99 €",
        "<dl class=price><dt>Regular price<dd>$149.99<dt>Unit price<dd>/ per</dl>",
        "<p class='price regular-price'>$200.00</p><p class='price special-price'>$149.99",
        "<p>Price:<p>US $149.99<p>Approximately EUR 125.10<p>Shipping:<p>US $9.00",
        "<p class=price>$149.99<p class=price>Used from <a href=/used>$90.00</a>",
        "<p class=price>149,99 € TTC<p class=price>dont 1,20 € d'éco-participation",
        "<div class=buy-footer><p class=price>$149.99</div>",
        "<span property=schema:price content=149.99></span>",
        json_ld(offers={"@type": "AggregateOffer", "lowPrice": 149.99, "highPrice": 200}),
        json_ld("ProductGroup", hasVariant=[{"@type": "Product", "offers": {"price": 149.99}}]),
        json_ld(offers={"price": "149,99"}),
        json_ld(offers={"price": "$149.99"}),
        json_ld(offers={"price": 149.99}) + f"<p class=price>$19.00 care plan{FACTS}<p>$149.99",
    ],
)
def test_prices(shown):
    assert read(f"{MENU}<main>{H1}<div>{shown}</div>{BUY}</main>").get("price") == Decimal("149.99")


@pytest.mark.parametrize(
    ("shown", "price"),
    [
        ("<p class=price><b>1</b> <b>299</b> <i>₽</i>", 1299),
        ("<p class=price><b>$99</b><s>149</s>", 99),
        ("<p class=price><b>$49</b><s>59</s>", 49),
        ("<p class=price>1 299:-", 1299),
        ("<p class=price>1.299,- Kč", 1299),
        ("<p>販売価格 1,299円(税込)<p>送料 500円", 1299),
        ("<p class=price>۱۲۹,۰۰۰ تومان", 129_000),
        ("<p>M.R.P.: ₹ 1,50,000.00<p>Price: ₹ 1,29,000.00", 129_000),
    ],
)
def test_whole_prices(shown, price):
    assert read(f"{H1}{shown}</p>{BUY}").get("price") == price


@pytest.mark.parametrize(
    ("top", "title"),
    [
        (f"<h2>{NAME}</h2>", "Wood shop"),
        (f"<h2>{NAME}</h2>", ""),
        (f"<h1>Wood shop</h1><b class=price>$12.00</b>{FACTS}<p>{NAME}</p>", f"{NAME} | Wood shop"),
        (f"<h1><img alt=Logo></h1><b>{NAME}</b>", f"Buy {NAME} online at the best price today"),
    ],
)
def test_pages_whose_name_is_in_no_h1(top, title):
    found = read(f"{MENU}{top}{PRICE}{BUY}", title=title)
    assert (found.get("name"), found.get("price")) == (NAME, Decimal("149.99"))


@pytest.mark.parametrize(
    "offer",
    [
        "<a class=btn-add-to-cart>Bæta í körfu</a>",
        "<form action=/cart/add><input type=image src=b.gif></form>",
        "<p>In stock",
        "<a href=/reply>Contact seller</a>",
    ],
)
def test_signs_that_a_plain_amount_is_an_offer(offer):
    assert read(f"{H1}<p>$149.99</p>{offer}").get("price") == Decimal("149.99")


@pytest.mark.parametrize(
    "evidence",
    [
        "<li><b>ASIN \u200f : \u200e</b><span>B07X774411</span>",
        "<p>Store SKU #B07X774411",
        "<p>Item: B07X774411",
        "<p>Use code: SAVE10<p>Code: B07X774411",
        "<p>Ad ID B07X774411",
        "<p>Numéro d'article : B07X774411",
        "<p>N.º de producto: B07X774411",
        "<p>Shop-Artikelnummer:<p>B07X774411",
        "<p>Kod: B07X774411",
        "<table><tr><th>Item model number<td>B07X774411</table>",
        "<p>Manufacturer Part Number: B07X774411",
        "<span property=schema:sku>B07X774411</span>",
        "<input type=hidden name=sku value=B07X774411>",
        "<link rel=canonical href=/table/dp/B07X774411><i data-x=B07X774411 ></i>",
        "<i data-sku='B07X774411'></i><input type=hidden name=product_id value=900100>",
        '<script>state = {"productSKU": "B07X774411"}</script>',
        '<script>state = {"variants": [{"sku": "B07X774411"}, {"sku": "B07X2"}]}</script>',
        json_ld(sku="inner-7") + "<p>SKU: B07X774411",
        json_ld(offers=[{"price": 99, "sku": "A1"}, {"price": 149.99, "sku": "B07X774411"}]),
    ],
)
def test_skus(evidence):
    assert read(f"{H1}{PRICE}{BUY}{evidence}")["sku"] == "B07X774411"


def test_a_product_that_is_no_longer_sold_keeps_its_code():
    found = read(f"{H1}<p>SKU: 774411<p>Brand: Acme")
    assert (found["sku"], found["price"]) == ("774411", None)


def test_a_sold_out_product_does_not_take_a_distant_price():
    found = read(f"{H1}<p>Currently unavailable.<p>SKU: AB 1234{FACTS * 2}<p class=price>$20")
    assert (found["price"], found["sku"], found["availability"]) == (None, "AB 1234", "OutOfStock")


@pytest.mark.parametrize(
    "body",
    [
        "<h1>Tables</h1><p>In stock",
        "<h2>Tables</h2>",
        "<h1>Delivery</h1><p>Express delivery costs $9.00<p>Free over $50",
        '<h1>News</h1><script>paywall = {"price": "9.99"}</script>',
    ],
)
def test_other_pages_of_a_shop_are_skipped(body):
    assert read(f"<a class=cart href=/cart>Cart</a>{MENU}{body}", title="Wood shop") == {}


def bare_product(body):
    html = f"<meta charset=utf-8><title>Oak table</title><h1>Oak table</h1>{body}"
    (row,) = extract(f"{html}<p>SKU: T-100<p><button>Add to cart</button>", {"preset": "product"})
    return row


@pytest.mark.parametrize(
    ("text", "price"), [("1 299€99", "1299.99"), ("12.500 KD", "12.5"), ("$4 c/u", "4")]
)
def test_local_ways_to_write_a_price(text, price):
    assert bare_product(f"<p class=price>{text}")["price"] == Decimal(price)


def test_the_language_decides_whether_a_small_dollar_amount_has_three_decimals():
    assert bare_product("<html lang=es-AR><p class=price>$2.449")["price"] == 2449
    assert bare_product("<html lang=en-US><p class=price>$2.449")["price"] == Decimal("2.449")


@pytest.mark.parametrize("text", ["$1.2M", "₹5.5 Lakh", "1.5万円"])
def test_an_amount_in_millions_is_not_taken_at_its_face(text):
    assert bare_product(f"<p class=price>{text}<p>Brand: Holz")["price"] is None


def test_a_stated_list_price_yields_to_the_selling_price():
    prices = '[{"price": 120, "priceType": "https://schema.org/ListPrice"}, {"price": 99}]'
    item = f'{{"@type": "Product", "offers": {{"priceSpecification": {prices}}}}}'
    assert bare_product(f"<script type=application/ld+json>{item}</script>")["price"] == 99


@pytest.mark.parametrize("text", ["Out-of-stock", "Není skladem", "Ej i lager", "Pas en stock"])
def test_a_denial_of_stock_is_not_stock(text):
    assert bare_product(f"<p class=price>9 €<p>{text}")["availability"] == "OutOfStock"


@pytest.mark.parametrize(
    "shown",
    [
        "<div class=prix><b>18</b> octobre 2016</div>",
        "<p>Prix: <b>18</b> <i>octobre</i> <i>2016</i>",
        "<p class=price><i>June</i> <b>18</b><i>, 2016</i>",
        "<p class=price><b>2016</b>年<b>10</b>月",
        "<p class=price><b>12</b> <i>reviews</i>",
    ],
)
def test_a_date_or_a_count_is_no_price(shown):
    assert read(H1 + shown + "<p>SKU: AB-123" + BUY).get("price") is None


@pytest.mark.parametrize(
    "shown",
    [
        "<li class=price>優惠價：<b>7</b>折<b class=price01>294</b>元",
        "<p class=price><b>15</b><i>x</i><b>$294</b><p>SKU: 123",
        "<style>@media screen{.box .v2,.z{text-decoration:line-through}}</style>"
        "<div class=box><p class='price v2'>$350</p></div><p>Oak<p>Oiled<p class=price>$294",
        "<p class=price>$294<p class=price>Members $250",
        "<div><p>Online Price: $294<p>Club Price: $265</div>",
    ],
)
def test_a_rebate_and_a_price_that_a_style_sheet_strikes_are_passed_over(shown):
    assert read(H1 + shown + BUY)["price"] == 294


@pytest.mark.parametrize(
    "heading",
    [
        f"<h1 itemprop=name><span class=q>Details about &nbsp;</span>{NAME}</h1>",
        f"<h1>{NAME}<span class=sr-only>, opens a table</span></h1>",
        f"<h1><b hidden>Oak</b> {NAME} <small>Code: 77</small></h1>",
    ],
)
def test_a_name_has_no_text_for_screen_readers(heading):
    body = f"<div itemscope itemtype=https://schema.org/Product>{heading}{PRICE}</div>"
    assert read(body)["name"] == NAME


@pytest.mark.parametrize(
    ("stated", "brand"),
    [
        ("See more from Acme", "Acme"),
        ("Visit the Acme Store", "Acme"),
        ("Marke: Acme", "Acme"),
        ("by Acme | Wood shop", "Acme"),
        ("By Terry", "By Terry"),
        ("See more from", None),
    ],
)
def test_a_brand_has_no_label(stated, brand):
    assert read(H1 + PRICE, json_ld(brand=stated))["brand"] == brand


@pytest.mark.parametrize(
    ("path", "stated", "sku"),
    [
        ("oak-MK12345-1.html", {"sku": "MK12345-1"}, "MK12345-1"),
        ("blog/2016101", {}, None),
    ],
)
def test_the_canonical_url_is_evidence_for_the_sku(path, stated, sku):
    head = f"<link rel=canonical href=https://shop.example/{path}>" + json_ld(**stated)
    html = f"<title>{NAME}</title>{head}{H1}{PRICE}"
    assert extract(html, {"preset": "product"})[0]["sku"] == sku


def test_offers_facts_rating_and_breadcrumbs():
    offer = {"priceCurrency": "usd", "availability": "https://schema.org/InStock"}
    variants = [
        {"name": "Small", "sku": "S-1", "offers": offer | {"price": "149.99"}},
        {"name": "Large", "sku": "L-1", "offers": {"availability": "OutOfStock"}},
    ]
    rated = {"ratingValue": "90", "bestRating": 100}
    wood = {"name": "Wood", "value": "Oak"}
    head = json_ld(
        "ProductGroup", hasVariant=variants, aggregateRating=rated, additionalProperty=wood
    )
    trail = "<ol class=breadcrumb><li><a href=/>Home</a> ›<li><a href=/t>Tables</a></ol>"
    lists = "<table><tr><th>Weight:<td>4 kg</table>"
    lists += "<dl><dt><a href=/a>Stools</a><dd><a href=/b>Low</a></dl>"
    row = read(trail + H1 + PRICE + lists, head)
    assert [list(each.values()) for each in row["offers"]] == [
        ["Small", "S-1", Decimal("149.99"), "USD", "InStock"],
        ["Large", "L-1", None, "USD", "OutOfStock"],
    ]
    assert row["facts"] == [wood, {"name": "Weight", "value": "4 kg"}]
    assert (row["rating"], row["breadcrumbs"]) == (4.5, ["Home", "Tables"])
    assert [each["price"] for each in read(H1 + PRICE + BUY)["offers"]] == [Decimal("149.99")]


@pytest.mark.parametrize(
    "shown",
    [
        "<p>メーカー希望小売価格 42,000円<p>29,400円",
        "<p class=price>300円引き</p><p class=price>2万9400円",
        "<p>적립금 290원<p>29,400원",
        "<p class=price>3,000원 할인<p class=price>29,400원",
        "<p>Giá thị trường: 42.000đ<p>Tiết kiệm: 12.600đ<p>29.400đ",
        "<p>立减 ¥200<p>¥29400",
        "<p>Cicilan Rp2.450/bulan<p>Rp29.400",
        "<p>2 940 ₽ × 10 мес<p>29 400 ₽",
        "<p>Get a $50 gift card<p>$29,400",
    ],
)
def test_a_rebate_or_list_price_that_comes_first(shown):
    assert read(f"{H1}{shown}</p>{BUY}").get("price") == 29_400


@pytest.mark.parametrize("shown", ["18 oct.", "4.5 stars", "2 kg", "Qty 1"])
def test_a_class_does_not_make_a_price_of_a_day_or_a_measure(shown):
    assert read(f"{H1}<p class=price>{shown}</p>{BUY}{FACTS}").get("price") is None


def test_the_decimal_context_of_the_process_changes_no_price():
    with localcontext(prec=2, traps=[Inexact]):
        row = read(H1 + json_ld(offers={"price": 14999}) + PRICE + BUY)
    assert row["price"] == Decimal("149.99")


@pytest.mark.parametrize(
    "beside",
    [
        "<i>(75,00 €/m²)</i>",
        "<i>75,00 €</i><i>/ Stück</i>",
        "<i>1 l = 75,00 €</i>",
        "<i>or 50,00 € a month</i>",
        "<i>ou 3 fois <b>50,00 €</b></i>",
        "<i>Buy 5 for <b>139,99 €</b> each</i>",
        "<i>Lowest price in 30 days: <b>139,99 €</b></i>",
        "<i>123,96 €</i><small>HT</small>",
        "<i>£125.10</i>",
        "<i>60,00 €</i><s>209,99 €</s>",
    ],
)
def test_a_lower_amount_beside_the_price_need_not_be_a_reduction(beside):
    assert read(f"{H1}<div class=price><b>149,99 €</b>{beside}</div>")["price"] == Decimal("149.99")


@pytest.mark.parametrize(
    "shown",
    [
        "<p><b>$149</b><i>Shipping:</i><b>$5.00</b>",
        "<p><i>2 day shipping</i><b>$149</b><p>Assembly $30",
        "<p>Price incl. delivery: <b class=price>$149</b><p>Assembly $30",
        "<p class=price--compare>$199<p>Oak<p class=price>$149",
        "<p>Retail: $199<p>Yours: $149",
        "<p>13ft x 17ft<p>$149",
    ],
)
def test_a_label_counts_only_against_its_own_amount(shown):
    assert read(f"<main>{H1}{shown}</p>{FACTS}{BUY}</main>")["price"] == 149


@pytest.mark.parametrize(
    "other",
    [
        "<p>Delivery: <b class=price>$4.99</b>",
        '<script>shop = {"related": [{"price": "49.00"}]}</script>',
        "<div class=related itemscope itemtype=https://schema.org/Product>"
        "<a href=/p/1 itemprop=name>Red oak table leg</a><meta itemprop=sku content=LEG-1>"
        "<b class=price itemprop=price>$19.00</b><meta itemprop=brand content=Other></div>",
    ],
)
def test_a_product_without_a_price_takes_nothing_of_another_s(other):
    row = bare_product(f"<p>Ask us<p>Brand: Acme</p>{other}")
    assert (row["price"], row["sku"], row["brand"]) == (None, "T-100", "Acme")


@pytest.mark.parametrize(
    ("shown", "sku"),
    [
        ("<p>Kod produktu: TB-44", "TB-44"),
        ("<p>Kód tovaru:<p>TB-44", "TB-44"),
        ("<p>Код на продукта: TB-44", "TB-44"),
        ("<p>Réf. article : TB-44", "TB-44"),
        ("<p>Item #TB-44", "TB-44"),
        ("<p>SKU - TB-44", "TB-44"),
        ("<p>Brand: Acme SKU: TB-44", "TB-44"),
        ("<p class=product-sku>TB-44", "TB-44"),
        ("<p>SKU: TB 44 BL", "TB 44 BL"),
        ("<p>SKU:<p>100 in stock", None),
        ("<p>Kod rabatowy: LATO20", None),
        (json_ld(sku="{{sku}}", productID="https://shop.example/p/1"), None),
    ],
)
def test_the_ways_to_show_a_sku(shown, sku):
    assert read(f"{H1}{PRICE}</p>{shown}</p>{BUY}")["sku"] == sku


@pytest.mark.parametrize(
    ("shown", "brand"),
    [
        ("<p>Výrobca <a href=/b>Acme</a>", "Acme"),
        ("<p>Brand: N/A", None),
        ("<p>Brand: <a href=/b><img src=a.png></a><p>In stock", None),
        ("<a href=#a>Brand</a><a href=#b>Reviews</a>", None),
        ("<table><tr><th>Brand<th>Model</table>", None),
    ],
)
def test_the_ways_to_show_a_brand(shown, brand):
    assert read(f"{H1}{PRICE}</p>{shown}{BUY}")["brand"] == brand


@pytest.mark.parametrize("brand", ["Shop all Acme", "More Acme products"])
def test_names_lose_what_is_said_around_them(brand):
    row = read(f"<h1>{NAME}<i class=show-for-sr>red</i></h1>{PRICE}<p>Brand: <a>{brand}</a>{BUY}")
    assert (row["name"], row["brand"]) == (NAME, "Acme")


def test_a_code_that_two_tabs_repeat_is_the_product_s_own():
    tab = "<div class=tab><ul><li><a href=/press>Press</a><li><b>EAN</b>: 9780385504225</ul></div>"
    assert read(H1 + PRICE + BUY + f"<div>{tab * 2}</div>")["gtin"] == "9780385504225"


def test_an_add_on_among_the_cards_of_bundles_is_another_product():
    card = "<div class=offer><h2><a href=/b>Bundle</a></h2><p class=price>${}.00</p></div>"
    extra = "<div><ul><li><a href=/oil>Oil</a></ul><b class=cost>$10.79</b></div>"
    body = f"<p>Brand: Acme<div>{card.format(19)}{card.format(99)}{extra}</div>"
    assert bare_product(body)["price"] is None


TIERS = [("1-9", "149.99"), ("10-49", "139.99"), ("50+", "129.99")]


@pytest.mark.parametrize(
    "tiers",
    [
        "<table>" + "".join(f"<tr><td>{n}<td class=price>${p}" for n, p in TIERS[1:]) + "</table>",
        "<table><tr><th>10+<th>50+<tr><td class=price>$139.99<td class=price>$129.99</table>",
        "<ul><li>Buy 5 for <b class=price>$139.99</b><li>Buy 9 for <b class=price>$129.99</b></ul>",
    ],
)
@pytest.mark.parametrize("head", ["", json_ld(offers={"lowPrice": 129.99, "highPrice": 149.99})])
def test_bulk_prices_yield_to_the_single_price(tiers, head):
    assert read(H1 + tiers + PRICE + BUY, head)["price"] == Decimal("149.99")


def test_a_table_of_bulk_prices_alone_gives_the_price_of_one():
    rows = "".join(f"<tr><td>{count}<td class=price>${price}" for count, price in TIERS[::-1])
    assert read(f"{H1}<table>{rows}</table>{BUY}")["price"] == Decimal("149.99")


@pytest.mark.parametrize(
    ("address", "sku"),
    [("t?variant=22&ref=a", "L"), ("t?sku=L", "L"), ("t/large", "XL"), ("t?variant=2", "S")],
)
def test_the_address_names_the_variant(address, sku):
    states = {"S": (45, "InStock"), "L": (70, "OutOfStock"), "XL": (90, "InStock")}
    urls = ["/t?variant=21", "https://shop.example/t?variant=22", "/t/large"]
    variants = [
        {"sku": code, "offers": {"url": url, "price": price, "availability": state}}
        for url, (code, (price, state)) in zip(urls, states.items(), strict=True)
    ]
    html = json_ld("ProductGroup", hasVariant=variants) + H1 + "<p class=price>$45"
    page = Page(html.encode(), "t.html", f"https://shop.example/{address}")
    (row,) = extract(page, {"preset": "product"})
    assert (row["sku"], row["price"], row["availability"]) == (sku, *states[sku])


@pytest.mark.parametrize("teaser", ["<a href=/wax>Wax polish</a>", "<p class=related>Wax polish"])
def test_a_lone_stated_product_that_is_shown_as_another_gives_nothing(teaser):
    other = json_ld(name="Wax polish", sku="W-100", offers={"price": 6.5})
    row = read(
        f"{H1}<p>Sold out<div>{other}{teaser}</div>", "<meta property=og:type content=product>"
    )
    assert (row["name"], row["price"], row["sku"]) == (NAME, None, None)


def test_the_skus_of_a_list_s_cards_are_not_the_page_s():
    cards = "".join(f"<a href=/p/{n} data-sku=S-{n}00>Stool</a>" for n in range(3))
    assert read(H1 + PRICE + BUY + cards)["sku"] is None


@pytest.mark.parametrize(
    ("top", "title"),
    [
        ("<h2>Oak</h2><h3>by Ann Lee and Bo Marsh</h3>", "Oak by Ann Lee; Bo Marsh: Wood shop"),
        (f"<h1>Oak</h1>{FACTS}<h1>Summary: Oak</h1>", "Wood shop: Oak"),
    ],
)
def test_the_name_is_what_the_title_starts_with(top, title):
    assert read(top + PRICE + BUY, title=title)["name"] == "Oak"


def test_a_row_of_four_unmarked_cells_holds_two_facts():
    row = read(f"{H1}{PRICE}{BUY}<table><tr><td>Wood<td>Oak<td>Finish<td>Oil</table>")
    assert row["facts"] == [{"name": "Wood", "value": "Oak"}, {"name": "Finish", "value": "Oil"}]


def test_a_price_on_the_buy_button_is_no_deduction():
    button = "<button>Add to cart <i>-</i> <b class=price>$149.99</b></button>"
    assert read(f"{H1}{button}<p>Standard $8.80")["price"] == Decimal("149.99")


def test_a_lone_card_of_another_product_does_not_give_the_price():
    card = (
        "<div><a href=/p/9><img src=a.png></a><a href=/p/9>Beeswax polish for oak tables</a>"
        "<b class='price current'>$9.99</b></div>"
    )
    assert read(f"{H1}{card}{PRICE}{BUY}")["price"] == Decimal("149.99")


@pytest.mark.parametrize(
    "source",
    [
        '<form data-variants="[{&quot;sku&quot;:&quot;OAK-RED&quot;}]"></form>',
        """<script>ad_sku = 5512; product = {"sku": "OAK-RED"}</script>""",
        """<i>OAK-RED</i><script>a = {"sku": "ASH-2", "itemCode": "OAK-RED"}</script>""",
    ],
)
def test_the_sources_code_that_is_shown_or_in_json_comes_first(source):
    assert read(f"{H1}{PRICE}{BUY}{source}")["sku"] == "OAK-RED"
