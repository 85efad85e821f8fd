"""From one page's values to a spec that reads pages it was never shown."""

import html
import json
import random
from decimal import Decimal

import pytest

from pipeline import Page, Spec
from pipeline.suggest.drafting import from_examples
from support import extract

WORDS = ["oak", "ash", "lamp", "desk", "wide", "small", "oiled", "linen", "stool", "tray"]
BRANDS = ["Norda", "Vell & Co", "KESTO", "Umber Works", "O'Rill"]


class Product:
    """Made-up values. Number 0 is the example."""

    def __init__(self, number):
        chance = self.chance = random.Random(number)
        self.number = number
        self.name = " ".join(chance.sample(WORDS, chance.randrange(2, 5))).capitalize()
        self.price, self.other_price = (f"{10 ** chance.uniform(1, 3.5):,.2f}" for _ in range(2))
        self.sku = f"{chance.choice(['AB', 'QX'])}-{chance.randrange(10**5):05}"
        self.brand = chance.choice(BRANDS)
        self.weight = f"{chance.uniform(1, 40):.1f}" if not self.sometimes() else None

    def sometimes(self, markup=True):
        """`markup` on a third of the pages, but not on the example."""
        return markup if self.number and self.chance.random() < 0.35 else ""

    def facts(self, row):
        rows = [("Brand", html.escape(self.brand)), ("SKU", self.sku)]
        rows += [("Weight", f"{self.weight} kg")] * bool(self.weight)
        rows += [("Load", f"{self.number}.5 kg"), ("Batch", f"ZZ-{self.number:05}")][
            : self.number % 3
        ]
        self.chance.shuffle(rows)
        return "".join(row.format(*pair) for pair in rows)

    def related(self):
        others = [Product(self.number * 10 + n + 1000) for n in range(4)]
        return "".join(
            f'<div class=card><a href="/">{p.name}</a><span class=price>${p.price}</span></div>'
            for p in others
        )


def suggest(layout, examples, count=30, rows=None, types=False):
    pages = [Page(layout(Product(n)).encode(), f"{n}.html") for n in range(count)]
    examples = {k: v if isinstance(v, list) else [v] for k, v in examples.items()}
    return from_examples(examples, rows, types, pages, lambda page: None)


def check(layout, names, **options):
    def truth(number):
        return {name: getattr(Product(number), name) for name in names}

    draft = suggest(layout, truth(0), **options)
    spec = Spec.from_dict(draft.data())
    for number in range(100, 140):
        assert extract(layout(Product(number)), spec) == [truth(number)], draft.data()
    return draft


@pytest.mark.parametrize(
    ("around", "row"),
    [
        ("table", "<tr><th>{}</th><td>{}</td></tr>"),
        ("table", "<tr><td><b>{}</b></td><td><span>{}</span></td></tr>"),
        ("dl", "<dt>{}&nbsp;:</dt><dd>{}</dd>"),
        ("ul", "<li>{}: {}</li>"),
        ("ul", "<li class=fact>{} {}</li>"),
        ("ul", "<li><strong>{}</strong> {}</li>"),
        ("div", "<div class=css-1x9fk2a><div>{}</div><div class=sc-bdVaJa>{}</div></div>"),
        ("p", "<b>{}:</b> {}<br>"),
        ("p", "{}: {}<br>"),
        ("p", "{}: <i>{}</i> "),
        ("p", "{}: {} | "),
        ("table", '<tr><td>"{}" it\'s</td><td>{}</td></tr>'),
    ],
)
def test_facts_are_found_by_label_whatever_their_order(around, row):
    def layout(p):
        return f"<h1>{p.name}</h1><{around}>{p.facts(row)}</{around}>"

    for names in (["name", "brand", "sku", "weight"], ["name", "sku"], ["sku"], ["brand", "sku"]):
        check(layout, names)


def test_a_cell_is_found_under_its_heading():
    def layout(p):
        columns = [("SKU", p.sku), ("Batch", f"ZZ-{p.number:05}"), ("Brand", html.escape(p.brand))]
        p.chance.shuffle(columns)
        head, body = ("".join(f"<{t}>{c[n]}" for c in columns) for n, t in enumerate(["th", "td"]))
        return f"<table><tr>{head}<tr>{body}</table>"

    check(layout, ["sku", "brand"])


@pytest.mark.parametrize(
    "sale",
    [
        "<del><span class=price>${old}</span></del> <span class=price>${new}</span>",
        "<span class='price old'>${old}</span> <span class='price sale'>${new}</span>",
        "<span class=price><s>${old}</s> ${new}</span>",
        "<span class=price><del>${old}</del> <ins>${new}</ins></span>",
        "<span class=price-old>${old}</span> <span class=price-new>${new}</span>",
    ],
)
@pytest.mark.parametrize("example_is_on_sale", [False, True])
def test_old_prices_and_other_products_are_passed_over(sale, example_is_on_sale):
    def layout(p):
        is_on_sale = p.sometimes() or (example_is_on_sale and not p.number)
        offer = sale if is_on_sale else "<span class=price>${new}</span>"
        return (
            p.sometimes(f"<aside class=deals>{p.related()}</aside>")
            + f"<div class=product><h1>{p.name}</h1><p class=offer>"
            + offer.format(old=p.other_price, new=p.price)
            + f"</p></div><section class=related>{p.related()}</section>"
        )

    check(layout, ["name", "price"])


def test_class_names_that_change_with_each_build_are_not_used():
    def layout(p):
        mark = f"{p.chance.getrandbits(24):06x}9a1" if p.number > 50 else "3f9c2e9a1"
        return (
            f"<div class=css-{mark}>{p.sometimes('<div><span>Sale</span></div>')}"
            f"<div><h2 class=Title_text__{mark}>{p.name}</h2></div>"
            f"<div><i>from</i><span class=css-a{mark} data-testid=amount>{p.price}</span></div>"
        )

    check(layout, ["name", "price"])


def test_a_menu_or_a_name_that_happens_to_hold_the_value_is_not_taken():
    menu = "".join(f"<li id={b[:2].strip(chr(39))}><a>{html.escape(b)}</a>" for b in BRANDS)

    def layout(p):
        heading = p.name if p.number else f"{p.brand} {p.name}"
        return f"<ul>{menu}</ul><h1>{heading}</h1><div><p><a>{html.escape(p.brand)}</a></div>"

    check(layout, ["brand"])


def test_a_class_that_spells_the_value_is_not_used():
    def layout(p):
        stock = "Sold out" if p.sometimes() else "In stock"
        return f"<p>Free delivery<p class='{stock.replace(' ', '-').lower()} note'>{stock}"

    assert suggest(layout, {"state": "In stock"}).fields == {"state": {"css": ".note"}}


def test_the_text_before_a_heading_is_not_its_label():
    def layout(p):
        return f"<div>{'Seating' if p.sometimes() else 'Tables'}</div><div><h1>{p.name}</h1></div>"

    assert check(layout, ["name"]).fields == {"name": {"css": "h1"}}


def test_with_no_other_page_lasting_hooks_come_first():
    def layout(p):
        return (
            f"<p class='css-1q2w3e mt-2' itemprop=name>{p.name}<p class=x7f3k id=cost>{p.price}</p>"
            f"<table><tr><th>SKU<td class=sc-bdVaJa>{p.sku}</table>"
        )

    assert check(layout, ["name", "price", "sku"], count=1).fields == {
        "name": {"css": "[itemprop=name]"},
        "price": {"css": "#cost"},
        "sku": {"pairs": "table", "label": "SKU"},
    }


@pytest.mark.parametrize(
    "card",
    [
        "<li class='item n{0.number}'><h3><a>{0.name}</a></h3><b>${0.price}</b></li>",
        "<div class=col><article><a title='{0.name}'>More</a><p>{0.price} €</p></article></div>",
        "<tr><td>{0.name}<td>{0.sku}<td>{0.price}",
        "<tr><td id={0.sku}>{0.name}<td>{0.price}<tr><td colspan=2>Made by {0.brand}",
        "<dt><a>{0.name}</a><dd><b>Only</b> <b>{0.price}</b> each",
    ],
)
def test_repeated_items_become_rows(card):
    def products(number):
        return [Product(number * 20 + n) for n in range(6)]

    def layout(p):
        cards = "".join(map(card.format, products(p.number)))
        cards = f"<table><tr><th>Name<th>No.<th>Price{cards}</table>" if "<tr>" in card else cards
        return (
            f"<ul class=menu><li><a>Home</a><li><a>Help</a></ul><h1>Page {p.number}</h1>"
            f"<div class=results>{cards}</div><footer>{p.related()}</footer>"
        )

    draft = suggest(layout, {"name": Product(2).name, "price": Product(2).price, "of": "Page 0"})
    assert extract(layout(Product(77)), draft.data()) == [
        {"name": p.name, "price": p.price, "of": "Page 77"} for p in products(77)
    ]


def test_rows_can_be_refused_and_one_value_is_enough_for_them():
    def layout(p):
        return f"<main>{p.related()}</main>"

    example = {"name": Product(1001).name}
    assert suggest(layout, example).rows == ".card"
    assert suggest(layout, example, rows=False).rows is None


def test_a_name_given_twice_is_a_list():
    def layout(p):
        tags = "".join(f"<li>{word}" for word in p.name.lower().split())
        return f"<ul><li>Home<li>Help</ul><p class=sku>{p.sku}</p><ul class=tags>{tags}</ul>"

    draft = suggest(layout, {"sku": Product(0).sku, "tags": Product(0).name.lower().split()[:2]})
    (row,) = extract(layout(Product(77)), draft.data())
    assert row == {"sku": Product(77).sku, "tags": Product(77).name.lower().split()}


def test_two_values_of_a_list_name_that_list_and_no_neighbouring_link():
    def layout(p):
        links = [f"<a href=/name/{word}>{word}</a>" for word in p.name.lower().split()]
        return (
            f"<div><h4>Maker:</h4>{links[0]}</div>"
            f"<div><h4>Team:</h4>{', '.join(links)} <a href=/credits/{p.sku}>{p.sku}</a></div>"
        )

    draft = suggest(layout, {"team": Product(0).name.lower().split()[:2]})
    for product in (Product(0), Product(77)):
        assert extract(layout(product), draft.data()) == [{"team": product.name.lower().split()}]


def test_a_label_may_be_in_the_plural_on_other_pages():
    def layout(p):
        rows = [(f"Brand{p.sometimes('s')}", html.escape(p.brand)), ("Code", p.sku)]
        p.chance.shuffle(rows)
        return "".join(f"<div><h4>{label}:</h4><a>{value}</a></div>" for label, value in rows)

    check(layout, ["brand"])


def test_a_title_leaves_out_what_other_pages_add_in_an_element_of_its_own():
    def layout(p):
        added = p.sometimes(f" : The story of {p.sku}") + " (Hardcover)"
        return f"<h2>{p.name}<span class=subtitle>{added}</span></h2>"

    check(layout, ["name"])


def test_a_value_is_found_however_it_is_typed():
    def layout(p):
        return (
            "<html lang=de><h1>Oak <b>desk</b>’s&nbsp;leg</h1><p>1.299,50 €</p><img src=../i/a.jpg>"
        )

    examples = {"name": "OAK DESK'S LEG", "price": "1299.5"}
    (row,) = extract(layout(None), suggest(layout, examples).data())
    assert row == {"name": "Oak desk’s leg", "price": Decimal("1299.50")}


def test_a_value_that_is_only_stated_as_json_ld_is_found_there():
    def layout(p):
        graph = {"@graph": [{"@type": "Product", "offers": [{"@type": "Offer", "sku": p.sku}]}]}
        return f"<script type=application/ld+json>{json.dumps(graph)}</script><h1>{p.name}</h1>"

    assert check(layout, ["sku", "name"]).fields["sku"] == {"jsonld": "Product.offers.sku"}


def test_json_ld_tells_the_current_price_where_only_a_style_sheet_strikes_the_old_one():
    def layout(p):
        stated = {"@type": "Product", "offers": {"price": float(p.price.replace(",", ""))}}
        old = p.sometimes(f"<span class=amount>{p.other_price}</span>")
        return (
            f"<script type=application/ld+json>{json.dumps(stated)}</script>"
            f"<div>{old}<span class=amount>{p.price}</span></div>"
        )

    check(layout, ["price"])


def test_types_are_proposed_and_added_on_request():
    def layout(p):
        return f"<html lang=en><p class=a>${p.price}<p class=b>{p.number + 7:05}"

    examples = {"price": f"${Product(0).price}", "code": "00007"}
    assert suggest(layout, examples).fitting_types == {"price": "price"}
    assert suggest(layout, examples, types=True).fields == {
        "price": {"css": ".a", "type": "price"},
        "code": {"css": ".b"},
    }


def test_the_only_one_of_its_kind_stands_for_the_first_of_several():
    def layout(p):
        more = f"<pre>Also {p.brand}</pre>" * bool(p.number)
        first = p.name * (30 if p.number == 7 else 1)  # One odd value must not tip the balance.
        return f"<div><pre>Menu</pre></div><pre>{first}</pre>{more}"

    check(layout, ["name"])


def test_a_heading_counts_for_more_than_mentions_in_the_text():
    def layout(p):
        word = Product(p.number + 500).sku if p.number else p.sku
        text = f"<p>This is one of the many things that <code>{word}</code> does for you." * 15
        return f"<div>{text}</div><div><h1>Part number {p.sku}</h1></div>"

    check(layout, ["sku"])


def test_a_value_at_the_end_of_a_long_heading_beats_one_that_some_pages_lack():
    def layout(p):
        note = "" if p.sometimes() else f"<ul><li>Stamp: {p.sku}</ul>"
        return f"<h2>Notes on our part number {p.sku}</h2>{note}"

    check(layout, ["sku"])


def test_what_takes_the_place_of_a_missing_list_is_not_the_field():
    def layout(p):
        parts = f"<ul id=parts><li><a>{p.weight}</a></ul>" if p.weight else "<p>None."
        return f"<aside><h3>Parts</h3>{parts}<h3>Help</h3><ul class=help><li><a>7</a></ul></aside>"

    check(layout, ["weight"])


def test_sections_of_a_text_are_not_rows():
    def layout(p):
        section = "<div><{0}>Part {1.name}</{0}><p class=a>{1.sku}<p class=b>{1.price}</div>"
        return section.format("h1", p) + section.format("h2", Product(p.number + 500))

    assert check(layout, ["name", "sku", "price"]).rows is None


def test_menus_do_not_crowd_out_the_value_beside_the_heading():
    menu = "".join(f"<li><a>{html.escape(brand)}</a>" for brand in BRANDS)
    menus = "".join(f"<ul class=menu-{word}>{menu}</ul>" for word in WORDS)

    def layout(p):
        return f"{menus}<main><h1>{p.name}</h1><p><b>{html.escape(p.brand)}</b></main>"

    check(layout, ["brand"])


def test_json_ld_is_read_where_only_a_menu_shows_the_value():
    menu = "".join(f"<li>{html.escape(brand)}" for brand in BRANDS)

    def layout(p):
        stated = json.dumps({"@type": "Product", "brand": p.brand})
        return f"<script type=application/ld+json>{stated}</script><ul>{menu}</ul>"

    assert check(layout, ["brand"]).fields == {"brand": {"jsonld": "Product.brand"}}


def test_a_label_counts_even_if_the_first_pages_do_not_need_it():
    def layout(p):
        batch = f"<p class=code>Batch: {p.other_price}" * (p.number > 15)
        return batch + f"<p class=code>Cost: {p.price}" * (p.number not in range(20, 25))

    check(layout, ["price"])


def test_a_list_like_the_one_that_has_the_id_is_not_taken_for_it():
    def layout(p):
        topics = p.sometimes(f"<ul id=topics><li><img><a>{p.other_price}</a></ul>")
        parts = f"<ul id=parts><li><img><a>{p.price}</a></ul>" * (p.number not in range(1, 10))
        return f"<main id=page><div class='side box'><nav class='quick view'>{topics}{parts}</nav>"

    check(layout, ["price"])


def test_a_column_of_prices_is_not_found_as_the_first_cell_with_a_number():
    def table(names):
        return "<table>" + "".join(f"<tr><td>{n}<td>{len(n)}.50<td>Yes" for n in names)

    draft = suggest(lambda p: table(WORDS), {"name": "small", "price": "5.50"}, count=1)
    rows = extract(table(["2 lamps"]), draft.data())
    assert rows == [{"name": "2 lamps", "price": "7.50"}]


def test_the_anchor_of_a_heading_does_not_make_it_unlike_the_others():
    def layout(p):
        word = p.name.split()[0]
        usage = p.sometimes("Not ") + word
        return f"<h2 id={word}><span id={word.upper()}>{word}</span></h2><code>{usage}</code>"

    word = Product(0).name.split()[0]
    assert "code" not in str(suggest(layout, {"word": word}).fields)


def test_the_name_of_the_page_is_not_a_label_though_other_pages_mention_it():
    def layout(p):
        own = "Part" + "".join(WORDS[int(digit)] for digit in str(p.number))
        return f"<main><p>{own} — {p.name}<p>Text</main><footer>See Partoak</footer>"

    check(layout, ["name"])


def test_codes_are_cut_whole_from_headings_labels_and_addresses():
    def values(number):
        chapter = "B" if number % 5 == 4 else str(number + 6)
        return {"section": f"{chapter}.3", "chapter": chapter, "lang": WORDS[number % 10]}

    def layout(p):
        return (
            '<link rel=up title="Chapter {chapter}. Tools"><h2>{section}. Caches</h2>'
            "<link rel=canonical href=https://book.example/read/{lang}/now/{number}.html>"
        ).format(number=p.number, **values(p.number))

    draft = suggest(layout, values(0))
    assert extract(layout(Product(101)), draft.data()) == [values(101)]
    assert extract(layout(Product(104)), draft.data())[0]["section"] == "B.3"


def test_the_name_of_a_field_tells_which_of_two_equal_values_it_is():
    def layout(p):
        maker = p.sku if p.number % 3 else p.name
        return f"<p>Maker: <a>{maker}</a><p>Seller: <a>{p.name}</a>"

    draft = suggest(layout, dict.fromkeys(["maker", "seller"], Product(0).name))
    other = Product(100)
    assert extract(layout(other), draft.data()) == [{"maker": other.sku, "seller": other.name}]


def test_a_heading_that_a_list_mentions_gives_no_rows():
    def layout(p):
        calls = "".join(f"<tr><td class=gives>{p.name}<td class=call>{p.sku}{w}" for w in WORDS)
        return f"<title>{p.name}</title><h2>{p.name}</h2><table>{calls}</table>"

    assert not suggest(layout, {"name": Product(0).name, "call": Product(0).sku + "oak"}).rows


def test_a_note_that_a_list_is_empty_is_not_its_first_item():
    def layout(p):
        parts = f"<ul class=parts><li>{p.name}</ul>" if p.number % 3 < 2 else "<p>None yet</p>"
        return f"<main id=page><div class='side box'><h3>Parts</h3>{parts}</div></main>"

    draft = suggest(layout, {"part": Product(0).name})
    assert extract(layout(Product(101)), draft.data()) == [{"part": None}]


def test_terms_may_share_a_definition():
    def layout(p):
        return "<dl>" + "".join(f"<dt>-{w[:3]}<dt>--{w}<dd>Takes the {w}." for w in WORDS)

    draft = suggest(layout, {"option": "-lam", "text": "Takes the lamp."}, count=3)
    texts = [row["text"] for row in extract(layout(None), draft.data())]
    assert texts == [f"Takes the {word}." for word in WORDS for _ in range(2)]
