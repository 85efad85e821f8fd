"""Markup whose plain reading is not what a reader gets: hidden parts, lazy images, XHTML."""

import json
from datetime import date

import pytest

import pipeline
from pipeline import Page, Spec
from pipeline.extraction.projection import projector
from pipeline.extraction.rows import Extractor
from projecting import compiled_scan
from typed import is_problem, outcome

SITE = "https://shop.example/"


@pytest.fixture(params=[None, "//html"], ids=["lexbor", "turbohtml"])
def require(request):
    return request.param


@pytest.fixture
def value(require):
    return lambda html, **field: outcome(html, field, SITE, require=require)


@pytest.mark.parametrize(
    "hiding",
    ["hidden", "style='DISPLAY : none!important'", "style=visibility:hidden", "class='a sortkey'"],
)
def test_a_hidden_part_is_not_in_a_typed_value(value, hiding):
    page = f"<html lang=en-US><p><span {hiding}>0<b>3</b></span>28</p><i><b {hiding}>€9</b>$28</i>"
    page += f"<u><b {hiding}>000002020-01-02</b>May 6, 2020</u><q><b {hiding}>n. 9</b></q>"
    assert value(page, css="p", type="int") == value(page, css="i", type="price") == 28
    assert value(page, css="p", type="int", regex=r"\d+") == 28
    assert value(page, css="i", type="currency") == "USD"
    assert value(page, css="u", type="date") == date(2020, 5, 6)
    assert value(page, css="p") == "0328"
    assert value(page, css="p span", type="int") == 3
    assert is_problem(value(page, css="q", type="int"), "hidden")
    assert value(page, css="body", type="int", regex=r"n\. (\d)") == 9


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("<style>.k{display:none}", 15),
        ("<STYLE media=all>/* } */@media print{a{b:c}} i, p > b.k { visibility: hidden }", 15),
        ("<style>@import 'a.css'; body #n{color:red;display:none!important}", 15),
        ("<style>.other .k, .k:empty, .kk{display:none} .k{display:inline}", 195),
        ("<style>@media (max-width:9em){.k{display:none}}", None),
        ("<style>p{> .k{display:none}}", 195),
        ("<style media=print>.k{display:none}", None),
        ("<style>.k{display:none} p .k{display:inline}", None),
        ("<!--[if IE]><style>.k{display:none}</style><![endif]--><style>", 195),
        ("<script>write('<style>.k{display:none}</style>')</script><style>", 195),
        ("<template><style>.k{display:none}</style></template><style>", 195),
        ("<i title='<style>.k{display:none}</style>'></i><style>", 195),
        ("<style type=text/less>.k{display:none}", 195),
        ("<style>a:after{content:'} .k{display:none}'}", 195),
        ("<noscript><style>.k{display:none}</style></noscript><style>", None),
        ("<script>a = '<style>{'</script><Style type=text/CSS><!-- .k{display:none} -->", 15),
        ("<style>a{background:url(//a/*.png);content:'{'} .k{display:none}", 15),
    ],
)
def test_the_pages_own_style_sheet_hides_digits(value, sheet, expected):
    found = value(f"{sheet}</style><p>1<b class=k id=n>9</b>5", css="p", type="price")
    assert found == expected if expected else is_problem(found)


def test_a_style_sheet_is_read_in_the_pages_encoding():
    page = Page("<style>.k{display:none}</style><p>1<b class=k>9</b>5".encode("utf-16"), "a.html")
    assert Extractor(Spec({"v": {"css": "p", "type": "int"}}))(page).rows[0][0] == 15


def test_digits_that_wide_screens_show_are_kept(value):
    page = "<style>.hidden{display:none}</style><p>19<b class='hidden md:inline'>.5</b>"
    assert value(page, css="p", type="float") == 19.5


def test_a_style_sheet_counts_though_the_projection_drops_it():
    page = Page(b"<style>.k{display:none}</style><p>1<b class=k>9</b>5", "a.html")
    extractor = Extractor(Spec({"n": {"css": "p", "type": "int"}}))
    extractor.project.program = lambda markup: markup[markup.index(b"<p>") :]
    extractor.project.program.followed_all = True
    assert extractor(page).rows[0][0] == 15


def test_digits_that_a_style_sheet_may_hide_are_not_run_together(value):
    assert is_problem(value("<p><span class=k>7</span>15", css="p", type="int"))
    assert value("<p><b class='hidden md:inline'>15</b>", css="p", type="int") == 15


def test_noscript_is_read_only_where_selected(value):
    page = "<div>Oak<noscript><b>Enable scripts</b></noscript></div>"
    assert value(page, css="div") == "Oak"
    assert value(page, css="div ::text", many=True) == ["Oak"]
    assert value(page, css="noscript") == value(page, css="b") == "Enable scripts"


def test_an_empty_element_keeps_its_place(value):
    page = "<li title=a>1<li title=''> <li>3</li><i></i>"
    assert value(page, css="li", many=True, type="int") == [1, None, 3]
    assert value(page, css="li::attr(title)", many=True) == ["a", None]
    assert value(page, css="li", many=True, function=lambda text: text * 2) == ["11", None, "33"]
    assert value(page, css="li", many=True, regex=r"\d") == ["1", "3"]
    assert value(page, css=["i", "li"], many=True) == ["1", None, "3"]


def test_a_list_of_nulls_is_not_filled(tmp_path):
    (tmp_path / "site").mkdir()
    for name, markup in {"a": "<li><li>", "b": "<li><li>x", "c": "<p>"}.items():
        (tmp_path / "site" / f"{name}.html").write_text(f"<html>{markup}")
    spec = {"fields": {"items": {"css": "li", "many": True}}}
    report = pipeline.run(tmp_path / "site", tmp_path / "out", spec, workers=1, progress=False)
    assert report.filled == {"items": 1}


@pytest.mark.parametrize(
    "image",
    [
        "<img src=/blank.gif data-src=/a.jpg>",
        "<img data-lazy-src=' /a.jpg'>",
        "<img src=about:blank data-original=/a.jpg>",
        "<img src='data:image/svg+xml,%3Csvg' data-srcset='/s.jpg 90w,/a.jpg 800w'>",
        "<img srcset='/a.jpg 2x, /s.jpg'>",
        "<img src=Spinner.gif data-url=/p.html data-hover-src=/h.jpg nitro-lazy-src=/a.jpg>",
        "<img src=/placeholder-300x200.png data-flickity-lazyload=/a.jpg>",
        "<img src=/a.jpg srcset='/l.jpg 2x' data-src='/a_{width}.jpg' data-lazy=true>",
    ],
)
def test_an_image_gives_the_address_that_it_loads(value, image):
    assert value(image, css="img", type="url") == SITE + "a.jpg"
    assert value(f"<picture><source>{image}", css="picture", type="url") == SITE + "a.jpg"
    item = "<p itemscope itemtype=A>" + image.replace("<img", "<img itemprop=image")
    assert value(item, microdata="A.image", type="url") == SITE + "a.jpg"


def test_src_and_srcset_as_attributes(value):
    page = "<img src='data:,' data-src=a.jpg srcset='w_4,h_3/s.jpg 4w,\n m.jpg, l.jpg 1.5x'>"
    assert value(page, css="img::attr(src)", type="url") == SITE + "a.jpg"
    assert value(page, css="img::attr(src)") == "data:,"
    every = [SITE + name for name in ("w_4,h_3/s.jpg", "m.jpg", "l.jpg")]
    assert value(page, xpath="//img/@srcset", type="url", many=True) == every
    assert value(page, css="img::attr(srcset)", type="url") == every[0]
    assert value("<img src='data:,x'>", css="img", type="url") == "data:,x"


XHTML = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Strict//EN" "xhtml1-strict.dtd">
<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="de"><head><title/><script src="a.js"/>
<script type="application/ld+json"><![CDATA[{"@type": "A", "b": "1 < 2"}]]></script></head>
<body><a id="top"/><h1 title="&eacute;">Caf\xe9&nbsp;<![CDATA[&amp;]]><br/>1</h1>
<p>a<div>b</div></p><table><tr><td/><td>1.250</td></tr></table>
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 1"><title>t</title></svg>
<template><u>in</u></template></body></html>"""


def read_xhtml(markup, fields, require, is_xhtml=True):
    page = Page(markup.encode("latin-1"), "a", is_xhtml=is_xhtml)
    return Extractor(Spec(fields, require=require))(page).rows[0][:-3]


@pytest.mark.parametrize("padding", [0, 50_000])
def test_xhtml_has_the_tree_of_its_xml(require, padding):
    expected = {
        "h1": "Café &amp; 1", "h1::attr(title)": "é", "a": None, "p": "a b", "tbody": None,
        "svg::attr(viewBox)": "0 1", "u": None, "template": "in", "body > h1 + p > div": "b",
    }  # fmt: skip
    markup = XHTML.replace("<body>", "<body>" + " " * padding)
    fields = {f"f{number}": css for number, css in enumerate(expected)}
    assert read_xhtml(markup, fields, require) == list(expected.values())
    fields = {"a": {"css": "table > tr > td", "many": True, "type": "int"}, "b": {"jsonld": "A.b"}}
    assert read_xhtml(markup, fields, require) == [[None, 1250], "1 < 2"]


def test_what_is_not_well_formed_or_not_declared_is_html(require):
    assert read_xhtml("<html><p>a<br>b & c", {"v": "p"}, require) == ["a b & c"]
    assert read_xhtml(XHTML, {"v": "title"}, require, is_xhtml=False)[0].startswith("<script")


def test_xhtml_loads_no_file_and_expands_no_bomb(tmp_path, require):
    (secret := tmp_path / "secret").write_text("secret")
    bomb = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (f'<!ENTITY e9 SYSTEM "{secret.as_uri()}">', f'<!ENTITY e0 "x">{bomb}'):
        markup = f"<!DOCTYPE html [{entities}]><html><p>&e9;</p></html>"
        assert read_xhtml(markup, {"v": "p"}, require) == ["&e9;"]


def test_deep_xhtml(require):
    markup = f"<html><body>{'<div>' * 3000}<b/>x{'</div>' * 3000}</body></html>"
    assert read_xhtml(markup, {"a": "b", "b": "div"}, require) == [None, "x"]


def ld(*texts):
    return "".join(f"<script type=application/ld+json>{text}</script>" for text in texts)


LAMP = '{"@type": "Product", "name": "Lamp"}'


@pytest.mark.parametrize(
    "block",
    [
        f"/* it's [1] */ {LAMP}",
        LAMP.replace('"', "&#34;"),
        LAMP.replace('"', '\\"'),
        json.dumps(LAMP),
        "{'@type': 'Product', name: 'Lamp'}",
        '{"@context": {"name": "x"}, "name": "Lamp", "brand": {"name": "Acme"}}',
        f'{{"product": {LAMP}}}',
        '{"@graph": [{"name": "Lamp"}]}',
    ],
)
def test_json_ld_as_templates_write_it(value, block):
    assert value(ld(block), jsonld="*.name") == "Lamp"


def test_broken_json_ld_is_a_problem_for_the_fields_that_may_need_it(value):
    broken = ld('{"@type": "Product", "name": "12" lamp", "brand": {"@type": "Brand"}}')
    listed = ld(f'{{"@type": "ItemList", "itemListElement": [{LAMP}]}}')
    assert is_problem(value(broken, jsonld="Product.name"), "JSON-LD")
    assert is_problem(value(broken + listed, jsonld="Product.name"), "JSON-LD")
    assert is_problem(value(ld('{"name": "La'), jsonld="Product.name"), "JSON-LD")
    assert value(broken, jsonld="Article.name") is None
    assert value(broken + "<h1>Lamp", first_of=[{"jsonld": "Product.name"}, "h1"]) == "Lamp"


def test_a_subtype_counts_after_the_type_itself(value):
    page = ld('{"@type": "Bakery", "name": "a"}', '{"@type": "LocalBusiness", "name": "b"}')
    assert value(page, jsonld="Organization.name") == value(page, jsonld="Place.name") == "a"
    assert value(page, jsonld="LocalBusiness.name") == "b"
    assert value(page, jsonld="LocalBusiness.name", many=True) == ["a", "b"]
    assert value(page, jsonld="Store.name") is None
    post = "<p itemscope itemtype=https://schema.org/BlogPosting><b itemprop=headline>c"
    assert value(post, microdata="Article.headline") == "c"


def test_a_relative_link_finds_the_base_that_projection_had_left_out(require, monkeypatch):
    monkeypatch.setattr(projector, "_BYTES_BEFORE_LOADING", 5 * 2**20)
    compiled_scan()
    extract = Extractor(Spec({"v": {"css": "a", "type": "url"}}, require=require and "//a"))

    def link(href):
        markup = f"<html><a href={href}></a>{'<p>' + 'text ' * 200_000}<base href=/b/>"
        return extract(Page(markup.encode(), "a", SITE, "utf-8")).rows[0][0]

    assert {link(SITE + "x") for _ in range(15)} == {SITE + "x"}
    assert extract.project.drops_base
    assert [link("x") for _ in range(9)] == [SITE + "b/x"] * 9
    assert not extract.project.drops_base


@pytest.mark.parametrize(
    "hiding",
    ["class=sr-only", "class=js-hidden", "style=opacity:0", "style='left: -9999px'"],
)
def test_digits_kept_from_the_eye_do_not_join_a_number(value, hiding):
    assert value(f"<p><i {hiding}>7</i>15", css="p", type="price") == 15


def test_a_number_for_screen_readers_counts_where_no_other_is_shown(value):
    assert value("<p><i class=sr-only>4</i><img src=stars.png>", css="p", type="int") == 4
    assert value("<p><i class=overflow-hidden>4</i>", css="p", type="int") == 4


def test_a_price_struck_by_its_style_does_not_join_the_next(value):
    page = "<p><i style='text-decoration: line-through'>20</i>15"
    assert is_problem(value(page, css="p", type="price"), "several")


@pytest.mark.parametrize("selector", ["img", "img::attr(src)", "//img/@src", "(//img)[1]/@src"])
@pytest.mark.parametrize(
    "image",
    [
        "src=/i/blank.gif data-src=a.jpg",
        "src='data:,' data-image=a.jpg",
        "src=1x1.png srcset='a.jpg 400w'",
        "src=a.jpg data-url=/p/lamp",
    ],
)
def test_a_placeholder_gives_way_in_either_language(value, selector, image):
    assert value(f"<img {image}>", selector=selector, type="url") == SITE + "a.jpg"


LAZY = "<img class=z itemprop=image src=blank.gif>"


@pytest.mark.parametrize(
    ("markup", "address"),
    [
        (LAZY + " <!-- --><noscript><img src=a.jpg></noscript>", "a.jpg"),
        ("<noscript><img src=a.jpg></noscript>" + LAZY, "a.jpg"),
        (f"<img><noscript><img src=b></noscript>{LAZY}<noscript><img src=a></noscript>", "a"),
        (f"<noscript><img src=b></noscript><img><noscript><img src=a></noscript>{LAZY}", "a"),
        (f"<picture><source media=print srcset=b><source srcset='s 1x, a 2x'>{LAZY}", "a"),
        (f"<picture><source data-srcset=a.webp>{LAZY}", "a.webp"),
        ("<img src=b.jpg><noscript><img src=b.jpg></noscript>" + LAZY, "blank.gif"),
        (LAZY + "<noscript><img width=1 src=counter></noscript>", "blank.gif"),
        (LAZY + "<b></b><noscript><img src=b.jpg></noscript>", "blank.gif"),
        (LAZY.replace(">", " alt=A>") + "<noscript><img alt=B src=b></noscript>", "blank.gif"),
    ],
)
@pytest.mark.parametrize(
    "field",
    [
        {"css": ".z"},
        {"css": "img.z::attr(src)"},
        {"xpath": "//img[@class='z']/@src"},
        {"microdata": "A.image"},
    ],
    ids=str,
)
def test_a_lazy_image_finds_its_address_beside_it(monkeypatch, markup, address, field):
    compiled_scan()
    html = f"<html><body><div itemscope itemtype=A>{markup}</div><p>{'text ' * 400}"
    page = Page(html.encode(), "a", SITE, "utf-8")
    extract = Extractor(Spec({"v": field | {"type": "url"}}))
    assert extract(page).rows[0][0] == SITE + address
    monkeypatch.setattr(projector, "_BYTES_BEFORE_LOADING", 0)
    assert [extract(page).rows[0][0] for _ in range(2)] == [SITE + address] * 2
    assert len(extract.project(page.body)[0]) < 1000


def test_markdown_has_a_lazy_image_once(value):
    page = f"<main>{LAZY}<noscript><img src=a.jpg></noscript></main>"
    assert value(page, css="main", type="markdown") == f"![]({SITE}a.jpg)"
