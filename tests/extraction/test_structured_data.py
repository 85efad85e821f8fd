import json
from decimal import Decimal

import pytest

from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor
from support import extract
from typed import is_problem, outcome

PRODUCT = '{"@type": "Product", "sku": "00123", "url": "https://a.example//b"}'


@pytest.fixture(params=[None, "//html"], ids=["lexbor", "turbohtml"])
def value(request):
    return lambda html, **field: outcome(html, field, require=request.param)


def blocks(*texts):
    texts = [text if isinstance(text, str) else json.dumps(text) for text in texts]
    return "".join(f'<script type="application/ld+json">{text}</script>' for text in texts)


@pytest.mark.parametrize(
    "page",
    [
        blocks(PRODUCT),
        blocks(f'{{"@graph": [{{"@type": "WebSite"}}, {PRODUCT}]}}'),
        blocks(f"[1, null, [{PRODUCT}]]"),
        blocks(f"//<![CDATA[\n{PRODUCT}\n//]]>"),
        blocks(f"/*<![CDATA[*/{PRODUCT}/*]]>*/"),
        blocks(f"<!-- {PRODUCT}; -->"),
        blocks('{"@type": "Product", "sku": ', "", "[" * 50_000, PRODUCT),
        blocks('{"@type": "Product", // ours\n "name": "a\nb", "sku": "00123",}'),
        blocks(f'{{"@type": "WebPage", "mainEntity": {PRODUCT}}}'),
        blocks({"@type": ["Thing", "http://schema.org/Product"], "SKU": ["", "00123"]}),
        blocks(f'{{"@type": "WebSite"}}\n{PRODUCT}'),
        blocks('{"@type": "Product", "name": "Kid\\\'s \\\\", "sku": "00123"}'),
        blocks(
            {"@type": "ItemList", "itemListElement": [{"@type": "Product", "sku": "listed"}]},
            f'{{"@type": "WebPage", "mainEntity": {PRODUCT}}}',
        ),
        blocks(
            {"@type": "Product", "name": "Table"},
            {"@type": "Product", "name": "Chair", "sku": "related"},
            {"@type": "Product", "name": "Oak table", "sku": "00123"},
        ),
    ],
    ids=range(14),
)
def test_the_good_json_ld_is_found(value, page):
    assert value(page, jsonld="Product.sku") == "00123"


def test_paths_go_through_lists_objects_and_references(value):
    page = blocks(
        {"@type": "Brand", "@id": "#b", "name": "Oak &amp; Ash"},
        {
            "@type": "Product",
            "brand": {"@id": "#b"},
            "image": {"name": "Front", "url": "https://a.example/1.jpg"},
            "offers": [{"price": "5.50"}, {"price": 7}],
            "isRelatedTo": {"@type": "Product", "sku": "other"},
        },
        {"@type": "ItemList", "itemListElement": [{"@type": "Product", "sku": "listed"}]},
    )
    assert value(page, jsonld="Product.brand") == "Oak & Ash"
    assert value(page, jsonld="Book|Product.image", type="url") == "https://a.example/1.jpg"
    assert value(page, jsonld="Product.offers.price", type="price") == Decimal("5.5")
    assert value(page, jsonld="*.offers[1].price") == "7"
    assert value(page, jsonld="Product.offers.price", type="float", many=True) == [5.5, 7]
    assert value(page, jsonld="Product.offers", type="json") == '[{"price":"5.50"},{"price":7}]'
    assert value(page, jsonld="Product.sku") is None
    assert value(page, jsonld="Product.sku", many=True) == ["listed"]
    assert is_problem(value(page, jsonld="Product.offers"), "object")


MICRODATA = """<div itemscope itemtype="https://schema.org/Product" itemref="more">
<p itemprop=brand itemscope itemtype=https://schema.org/Brand><b itemprop=name>Acme</b></p>
<div><h1 itemprop="name title">Red <b>oak</b></h1></div><img itemprop=image src=/1.jpg>
<div itemprop=offers itemscope><meta itemprop=price content=5.50>
<time itemprop=until datetime=2021-03-04>soon</time></div></div>
<div id=more><i itemprop=sku>00123</i></div><i itemprop=color>stray</i>"""


def test_microdata(value):
    expected = {
        "name": "Red oak", "title": "Red oak", "brand": "Acme", "image": "/1.jpg", "sku": "00123",
        "offers.price": "5.50", "offers.until": "2021-03-04", "color": None, "price": None,
    }  # fmt: skip
    assert {path: value(MICRODATA, microdata=f"Product.{path}") for path in expected} == expected


def test_microdata_that_refers_to_itself_ends(value):
    page = "<p itemscope itemtype=A itemref=b><p id=b itemprop=x itemscope itemref=b>"
    assert json.loads(value(page, microdata="A", type="json"))["@type"] == ["A"]


def test_meta(value):
    page = (
        "<meta property=og:image content=1><meta name=OG:Image content=2>"
        "<meta name=description content=' a  b '><meta property=product:price:amount content=5>"
    )
    assert value(page, meta="og:image", many=True) == ["1", "2"]
    assert value(page, meta="description") == "a b"
    assert value(page, meta="product:price:amount", type="int") == 5
    assert value(page, meta='a"]\\') is None


@pytest.mark.parametrize("rows", ["li", "//li"])
def test_under_rows_each_row_has_its_own_items(rows):
    page = "<meta name=shop content=s>" + blocks({"@type": "Store", "name": "t"})
    for n in "12":
        page += f"<li itemscope itemtype=Offer><b itemprop=sku>{n}</b>"
        page += blocks({"@type": "Offer", "sku": n})
    fields = {
        "a": {"microdata": "Offer.sku"},
        "b": {"jsonld": "Offer.sku"},
        "c": {"meta": "shop"},
        "d": {"jsonld": "Store.name", "page": True},
    }
    assert extract(page, {"rows": rows, "fields": fields}) == [
        {"a": n, "b": n, "c": "s", "d": "t"} for n in "12"
    ]


def test_a_css_spec_with_structured_sources_keeps_the_css_parser():
    fields = {"a": [{"jsonld": "A.b"}, {"microdata": "A.b"}, {"meta": "b"}, "h1"]}
    assert not Extractor(Spec(fields)).engine.answers_xpath
    assert extract("<h1>x", {"fields": fields}) == [{"a": "x"}]


@pytest.mark.parametrize(
    ("written", "expected"),
    [("0.0000001", "0.0000001"), ('"?a&copyright;&amp;b"', "?a&copyright;&b"), ('"]]>",', "]]>")],
)
def test_a_value_stays_as_it_is_written(value, written, expected):
    assert value(blocks(f'{{"@type": "A", "b": {written}}}'), jsonld="A.b") == expected


def test_an_empty_meta_does_not_hide_a_filled_one(value):
    assert value("<meta name=a content=''><meta property=a content=b>", meta="a") == "b"


def test_a_broken_block_is_a_problem_beside_rows_that_read_only_plain_texts():
    blocks = ('{"@type": "A"}', '{"@type": "A", "b": "cut')
    body = "<h1>x</h1>" + "".join(f"<script type=application/ld+json>{b}</script>" for b in blocks)
    spec = Spec({"title": {"css": "h1", "page": True}}, rows={"jsonld": "A"})
    rows, (flaw,), _ = Extractor(spec)(Page(body.encode(), "a.html"))
    assert rows[0][0] == "x"
    assert "JSON-LD block" in flaw.message
