"""The shared guesses, which must agree on both parsers' trees."""

import pytest

from pipeline.evidence.appearance import Appearance
from pipeline.evidence.repeats import Repeats
from pipeline.evidence.split_prices import joined
from pipeline.extraction.parsers import lexbor, turbo

both_parsers = pytest.mark.parametrize("engine", [lexbor, turbo], ids=["lexbor", "turbohtml"])


def card(n):
    return f"<div class='card post-{n}'><h3><a href=/{n}>{n}</a></h3><b class=price></b></div>"


def select(engine, document, css):
    return engine.all_finder(css, False)(document)


@both_parsers
def test_a_grid_cut_into_rows_is_one_list_without_its_advert(engine):
    advert = "<div><iframe></iframe><small>Ad</small></div>"
    rows = (f"<div class=row>{card(n)}{advert}{card(n + 1)}</div>" for n in (1, 3))
    document = engine.parse(f"<main>{''.join(rows)}</main><aside>{card(9)}</aside>")
    repeats, (first, *_, alone) = Repeats(engine), select(engine, document, ".card")
    assert [engine.text(each) for each in repeats.peers(first)] == ["1", "2", "3", "4"]
    assert [engine.text(each) for each in repeats.peers(alone)] == ["9"]


@both_parsers
def test_a_part_of_an_item_leads_to_all_of_it(engine):
    document = engine.parse(f"<main>{card(1)}{card(2)}</main>")
    item = Repeats(engine).whole_item(select(engine, document, "h3")[0])
    assert engine.attribute(item, "class") == "card post-1"


@both_parsers
def test_any_element_can_be_asked_for_its_peers(engine):
    document = engine.parse("<title>A</title><p>1<p>2")
    counts = [len(Repeats(engine).peers(each)) for each in select(engine, document, "*")]
    assert counts == [0, 0, 1, 0, 2, 2]


@both_parsers
def test_a_page_s_style_sheet_strikes_and_hides_what_its_selectors_match(engine):
    document = engine.parse(
        "<style>h1 .a, ?? .a{text-decoration:line-through} .b{clip:rect(0 0 0 0)}</style>"
        "<h1><u class=b>Product:</u> Oak <i class=a>1</i></h1><i class=a>2</i>"
        "<i style='text-decoration:LINE-THROUGH'>3</i>"
    )
    appearance = Appearance(engine, document)
    assert list(map(appearance.is_struck, select(engine, document, "i"))) == [True, False, True]
    assert appearance.shown_text(select(engine, document, "h1")[0]) == "Oak 1"


@pytest.mark.parametrize(
    ("pieces", "text", "count"),
    [
        (["£3", "50", "each"], "£3.50", 2),
        (["1.299", ",", "50 €"], "1299.50 €", 3),
        (["$1", ",299", "00"], "$1299.00", 3),
        (["149", "€99"], "149.99€", 2),
        (["$19.99", "15"], "$19.99", 1),
        (["499", "399"], "499", 1),
        (["$20", "15 sold"], "$20", 1),
        (["$20", "15%"], "$20", 1),
    ],
)
def test_only_cents_and_thousands_carry_a_number_on(pieces, text, count):
    assert joined(pieces) == (text, count)
