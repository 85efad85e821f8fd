"""A click on one page gives a field that is right on the others."""

from decimal import Decimal

import pytest

from suggesting import NAMES, click, read, typed


@pytest.mark.parametrize("colon", [":", ""])
@pytest.mark.parametrize(("around", "row"), [("table", "<tr><td>"), ("ul", "<li>"), ("div", "<p>")])
def test_a_fact_that_holds_its_label_is_empty_where_it_is_missing(around, row, colon):
    def layout(n):
        weight = f"{row}Weight{colon} {n}.1 kg" * (n % 3 != 1)
        return f"<h1>A</h1><{around}>{row}Article number{colon} {n:05}{weight}</{around}>"

    clicked = click(layout, '//*[starts-with(text(), "Weight")]')
    for draft in (clicked, typed(layout, weight=f"Weight{colon} 0.1 kg")):
        found = [value and value.split()[-2] for value in read(layout, draft)]
        assert found == ["20.1", "21.1", None, "23.1", "24.1", None]


@pytest.mark.parametrize(
    "price",
    [
        "<span class=a>£{}</span><span class=b>.{}</span>",
        "<i>£</i><span class=a>{}</span><sup class=b>{}</sup>",
        "<span class=a>£{}</span> <sup class=b>{}</sup> each",
        "<span class=a>{}<i>,</i></span><span class=b>{} €</span>",
        "£<span class=a>{}</span><span class=b>{}</span> <small>(£9.99 a kg)</small>",
        "\n<span>£</span>\n<span class=a>{}</span>\n<span class=b>{}</span>\n",
        "\n<span class=a>£{}</span>\n<span class=b>.{}</span>\n",
        "<div class=a>£{}</div><div class=b>{}</div>",
    ],
)
def test_a_price_keeps_cents_that_stand_apart(price):
    def layout(n):
        return f"<h1>A</h1><div class=offer>{price.format(n + 3, n + 50)}</div>"

    drafts = [click(layout, ".a"), click(layout, ".b", "price"), click(layout, ".offer", "price")]
    for draft in [*drafts, typed(layout, price="3.50"), typed(layout, price="3")]:
        assert read(layout, draft, [20, 21]) == [Decimal("23.70"), Decimal("24.71")], draft.fields


def test_two_numbers_side_by_side_are_not_one_price():
    def layout(n):
        return f"<p>£<s>{n + 20}</s><b>{n + 15}</b><p><i>{n}</i><u>{n + 12}</u>"

    assert read(layout, click(layout, "b"), [20]) == [35]
    assert read(layout, click(layout, "i"), [20]) == [20]


def test_a_price_on_sale_is_found_on_pages_that_are_not():
    def layout(n):
        usual = f"<span class='amount plain grey'>€{n + 78}.50</span><span class=tax>VAT</span>"
        sale = f"<span class='amount loud red'>{'From ' * (not n)}€{n + 70}.50</span>"
        offer = f"<div class='box sale'>{sale}<div class=box>{usual}</div></div>"
        return f"<main><h1>A</h1>{f'<div class=box>{usual}</div>' if n % 2 else offer}</main>"

    found = read(layout, click(layout, ".red", "price"), [20, 21])
    assert found == [Decimal("90.50"), Decimal("99.50")]


@pytest.mark.parametrize(
    "heading",
    [
        "{name}<span class=sr-only>, item {n} of the range</span>",
        "<span class=visually-hidden>Product name</span>{name}",
        "<span class=x1>Product:</span> <b>{name}</b>",
        "{name} <svg><title>Star</title></svg>",
        "{name}{sometimes}",
    ],
)
def test_a_name_leaves_out_text_for_screen_readers(heading):
    def layout(n):
        sometimes = "<span class=u-screenReaderOnly> on sale</span>" * (n % 2)
        inside = heading.format(name=NAMES[n % 6], n=n, sometimes=sometimes)
        return f"<style>.x1{{width:1px;clip:rect(0 0 0 0)}}</style><h1>{inside}</h1>"

    for draft in (click(layout, "h1"), typed(layout, name=NAMES[0])):
        assert read(layout, draft, range(6)) == NAMES


@pytest.mark.parametrize(
    "card",
    [
        "<li class=card><h3><a href=/{0}>{1}</a></h3><b>${0}.50</b></li>",
        "<div class=card><div class=top><a href=/{0}><img></a><i>New</i></div><b>${0}.50</b></div>",
        "<div class=card><div><h3><a href=/{0}>{1}</a></h3><i>New</i></div><b>${0}.50</b></div>",
        "<a class=card href=/{0}><i>{1}</i><b>${0}.50</b></a>",
        "<dt><span><a href=/{0}>{1}</a></span><span> — <b>${0}.50</b></span></dt>",
    ],
)
def test_a_list_that_starts_from_its_link_has_whole_items(card):
    def layout(n):
        cards = [card.format(10 * n + k, name) for k, name in enumerate(NAMES)]
        lists = (
            f"<section><h2>Some</h2><div>{''.join(cards[k : k + 3])}</div></section>"
            for k in (0, 3)
        )
        return f"<h1>All</h1><main>{''.join(lists)}</main>"

    links = click(layout, "a", link=True, rows=True)
    assert [link.rpartition("/")[2] for link in read(layout, links, [2])] == [
        str(k) for k in range(20, 26)
    ]
    prices = click(layout, "b", "price", rows=links.rows)
    assert read(layout, prices, [2]) == [Decimal(f"{k}.50") for k in range(20, 26)]
