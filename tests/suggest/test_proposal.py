"""Specs with no examples, and repairs, on made-up sites."""

import datetime
import json
import re
from decimal import Decimal

import pytest

import pipeline
from pipeline import Page, ShrinkError, Spec, UsageError
from pipeline.extraction.node import Node
from pipeline.extraction.rows import Extractor
from pipeline.spec.document import Origin
from pipeline.suggest.proposal import from_sample
from pipeline.suggest.repair import from_dataset
from pipeline.suggest.table import Table
from pipeline.suggest.trial import try_spec
from pipeline.suggest.yaml_text import spec_text
from suggesting import NAMES, pages_of, read, typed
from support import cli, stored_rows, write_files

PEOPLE = ["Ann Lee", "Bo Hall", "Cy Ray", "Di Wu", "Ed Kay"]
MENU = "<div id=menu><a href=/>Home</a> <a href=/sale>Sale</a></div>"


def visit(page):
    pass


def title(n):
    return f"{NAMES[n % 6]} {'ABCDEFG'[n % 7]}"


def makers(n):
    return (PEOPLE * 2)[n % 5 :][: 1 + n % 3]


def card(n):
    price = f"<span class=cost>${n}.50</span>" * (n % 4 != 1)
    return f"<li class=card><h3><a href=/p/{n}>{title(n)}</a></h3>{price}</li>"


def product(n):
    links = ", ".join(f"<a href=/who/{n}>{name}</a>" for name in makers(n))
    reviews = "".join(
        f"<div class=review><b class=author>{PEOPLE[(n + k) % 5]}</b>"
        f"<p class=body>{NAMES[k]} {n}</div>"
        for k in range(2 + n % 3)
    )
    return f"""<title>{title(n)} | Shop</title>{MENU}<div class=product><h1>{title(n)}</h1>
        <p class=price>{n + 1}.299,50 €</p><p class=makers>Made by: {links}</p><table class=facts>
        <tr><th>SKU<td>00{n}{f"<tr><th>Legs<td>{n % 5 + 1}" * (n % 3 > 0)}
        <tr><th>Added<td>{n + 5}/03/2021<tr><th>Returns<td>30 days</table>
        <h2>Reviews</h2><div>{reviews}</div></div>
        <ul class=more>{"".join(card(n + k) for k in (7, 8, 9, 10))}</ul>"""


def redesigned(n):
    links = "".join(f"<li>{name}" for name in makers(n))
    reviews = "".join(
        f"<article><div><q>{NAMES[k]} {n}</q></div><cite>{PEOPLE[(n + k) % 5]}</cite></article>"
        for k in range(2 + n % 3)
    )
    price = f"{n + 1}.{299 if n % 5 else 350},50 €"
    return f"""<title>Shop</title>{MENU}<main class=pdp><header><h2>{title(n)}</h2></header>
        <dl><dt>Listed<dd>{n + 5}/03/2021{f"<dt>Feet<dd>{n % 5 + 1}" * (n % 3 > 0)}
        <dt>Code<dd>00{n}</dl><div><span class=amount>{price}</span></div>
        <ol class=people>{links}</ol><section>{reviews}</section></main>"""


def listing(n):
    cards = "".join(card(10 * n + k) for k in range(5 + n % 3))
    return f"<title>Aisle {n}</title>{MENU}<h1>Aisle {n}</h1><ul class=grid>{cards}</ul>"


def propose(pages, chosen=None):
    shares = dict.fromkeys((page.path for page in pages), 1 / len(pages))
    return from_sample(shares, chosen, 50, None, pages, visit)


def rows_of(data, pages):
    return try_spec(Spec.from_dict(data), pages, visit).rows


def repair(data, old, new):
    before = {page.path: rows for page in old if (rows := rows_of(data, [page]))}
    return from_dataset(json.loads(json.dumps(data)), Origin(), before, new, visit)


def mixed():
    aisles = [Page(page.body, f"aisle/{page.path}") for page in pages_of(listing, 5)]
    return [*pages_of(product, 14), *aisles]


def test_a_title_keeps_its_brackets_and_colons_and_loses_its_anchor():
    def layout(n):
        return f"<h1>Shop::{title(n)}&lt;T&gt;<a href=#top>¶</a></h1>"

    data = propose(pages_of(layout)).data()
    assert rows_of(data, pages_of(layout, 21)[20:])[0]["title"] == f"Shop::{title(20)}<T>"


def test_a_title_among_other_bold_text_is_not_replaced_by_another_column():
    def layout(n):
        other = f"<b>Also</b><a href=/{n}>{title(n + 1)}</a>"
        return f"<title>{title(n)}</title>{other}<b>{title(n)}</b>{'<b>Sold</b>' * (n % 2)}"

    rows = rows_of(propose(pages_of(layout)).data(), pages_of(layout))
    assert [row["title"] for row in rows] == list(map(title, range(12)))


def test_a_manual_gives_its_first_paragraph_and_its_short_sections():
    def layout(n):
        text = f"<p>{f'Part {n} is one of the many things that a workshop needs. ' * 4}" * 3
        usage = f"<div><div><pre><code><b>make</b> {PEOPLE[n % 5]} {n}</code></pre></div></div>"
        lead = f"<p>It is made by {PEOPLE[n % 4]} in hall {n}."
        return f"<main><h1>{title(n)}</h1>{lead}<h2>Usage</h2>{usage}<h2>Notes</h2>{text}"

    (row,) = rows_of(propose(pages_of(layout)).data(), pages_of(layout, 21)[20:])
    assert (row["summary"], row["usage"]) == (
        "It is made by Ann Lee in hall 20.",
        "make Ann Lee 20",
    )


def test_icons_tell_facts_apart_and_a_table_gives_records():
    def layout(n):
        facts = {
            "pin": PEOPLE[n % 5],
            "cash": f"{n + 40}k a year" * (n % 3 > 0),
            "clock": f"{n} days",
        }
        chips = (f"<li><svg class=icon-{k}></svg><span>{v}</span>" for k, v in facts.items() if v)
        rows = "".join(f"<tr><td>{NAMES[k]} {n}<td>{PEOPLE[k]} {n}" for k in range(2 + n % 3))
        return f"<h1>{title(n)}</h1><ul>{''.join(chips)}</ul><table><tr><th>Part<th>By{rows}"

    (row,) = rows_of(propose(pages_of(layout)).data(), pages_of(layout, 22)[21:])
    assert (row["pin"], row["cash"], row["clock"]) == (PEOPLE[1], None, "21 days")
    assert row["items"][1] == {"part": f"{NAMES[1]} 21", "by": f"{PEOPLE[1]} 21"}


def test_a_page_gives_its_own_facts_named_and_typed():
    draft = propose(mixed())
    (row,) = rows_of(draft.data(), pages_of(product, 21)[20:])
    assert row == {
        "title": title(20),
        "price": Decimal("21299.50"),
        "made_by": makers(20),
        "sku": "0020",
        "legs": 1,
        "added": datetime.date(2021, 3, 25),
        "reviews": [{"author": PEOPLE[k], "body": f"{NAMES[k]} 20"} for k in range(4)],
        "_path": "20.html",
    }
    assert next(iter(draft.fields)) == "title"
    assert (draft.settings["locale"], draft.settings["key"]) == ("de_DE", ["sku"])
    assert rows_of(draft.data(), pages_of(listing, 8)) == []
    assert "--page aisle/" in spec_text(draft)
    assert Extractor(draft.trial.spec).project.anchors, "Only what the spec sees is parsed."


def test_a_listing_gives_a_row_for_each_item_and_keeps_values_in_step():
    draft = propose(mixed(), "aisle/0.html")
    rows = rows_of(draft.data(), pages_of(listing, 10)[9:])
    assert [(row["title"], row["cost"], row["page_title"]) for row in rows] == [
        (title(n), None if n % 4 == 1 else n + Decimal("0.5"), "Aisle 9") for n in range(90, 95)
    ]
    assert rows_of(draft.data(), pages_of(product, 3)) == []


def test_one_page_gives_what_it_shows_and_says_so():
    draft = propose(pages_of(product, 1))
    assert {title(0), "000"} <= {str(value) for value in draft.trial.rows[0].values()}
    assert "too few pages" in draft.notes[0]


def test_a_text_keeps_its_short_last_paragraph():
    def job(n):
        long = f"We need {title(n)}. " + "The work is varied and the team is kind. " * 5
        return f"<h1>Job {n}</h1><div class=desc><p>{long}<p>Write to {PEOPLE[n % 5]}.</div>"

    assert propose(pages_of(job)).trial.rows[0]["description"].endswith("Write to Ann Lee.")


def test_a_page_gives_its_category_and_numbers_without_their_shared_unit():
    def layout(n):
        steps = ["Home", *["Sale"] * (n % 2), ("Desks", "Lamps", "Beds")[n % 3], title(n)]
        trail = "".join(f"<li><a href=/{step[0]}>{step}</a>" for step in steps)
        return f"""<nav aria-label=Breadcrumb><ol>{trail}</ol></nav><h1>{title(n)}</h1>
            <dl><dt>Weight<dd>{n}.5 kg<dt>Width<dd>{n + 3} {"cm" if n % 4 else "m"}</dl>"""

    data = propose(pages_of(layout)).data()
    (row,) = rows_of(data, pages_of(layout, 14)[13:])
    assert (row["category"], row["weight_kg"], row["width"]) == ("Lamps", 13.5, "16 cm")
    light = pages_of(lambda n: layout(n).replace("kg", "g"), 1)
    assert [each["field"] for each in try_spec(Spec.from_dict(data), light, visit).problems] == [
        "weight_kg"
    ]


def test_an_image_with_the_number_of_its_link_is_no_repeat():
    def layout(n):
        return re.sub(r"<h3><a href=/p/(\d+)", r"<img src=/i/\1.jpg>\g<0>", listing(n))

    assert propose(pages_of(layout)).trial.rows[0]["image"].endswith("/i/0.jpg")


def test_a_few_pages_keep_the_section_that_their_titles_share():
    def layout(n):
        return f"""<title>{title(n)} - Red Team - League</title><p>League</p>
            <h2 class=team>Red Team</h2><h1>{title(n)}</h1><p>Age: {20 + n}<p>Enjoy the game"""

    few, many = (propose(pages_of(layout, count)).trial.rows[0] for count in (10, 14))
    assert few == {"title": title(0), "age": 20, "team": "Red Team", "_path": "0.html"}
    assert "team" not in many


def test_labelled_facts_that_often_agree_are_two_and_an_echo_is_none():
    def layout(n):
        total = n + 5 * (n == 3)
        return f"""<h1>{title(n)}</h1><p>Price: ${n}.50<p>Total price: ${total}.50</p>
            <div class=seo>Read about {title(n)} {"here" if n % 2 else "now"}</div>"""

    assert set(propose(pages_of(layout)).fields) == {"title", "price", "total_price"}


def test_a_class_that_styles_many_things_names_none():
    def layout(n):
        styled = "".join(f"<span class=green>{word}</span>" for word in ("New", "Top", "Hot"))
        return f"<p>{styled}</p><h1>{title(n)}</h1><div class=maker><i class=green>{makers(n)[0]}"

    assert list(propose(pages_of(layout)).fields) == ["title", "maker"]


def test_a_list_has_no_null_for_an_empty_link():
    def layout(n):
        links = "".join(f"<a href=/who/{n}>{name}</a> " for name in makers(n))
        marker = "<div><a name=top></a></div>" * (n % 2)
        label = f"<p><b>{'Makers' if n % 3 else 'Maker'}:</b> {links}"
        return f"<h1>{title(n)}</h1><p>Age: {n}<p>Size: {9 * n}<div id=by>{marker}{label}</div>"

    rows = rows_of(propose(pages_of(layout)).data(), pages_of(layout, 4))
    assert [row.get("maker") or row["makers"] for row in rows] == [makers(n) for n in range(4)]


def test_the_answers_to_a_question_are_no_part_of_its_text():
    def layout(n):
        words = "and then the rest of it, which takes a good many words to put down in full. " * 2
        answers = "".join(
            f"<div class=answer><b class=who>{PEOPLE[(n + k) % 5]}</b><p>Try {n}{k} {words}</div>"
            for k in range(2 + n % 3)
        )
        return f"<h1>{title(n)}</h1><div class=asked><p>Why {n} {words}</div><div>{answers}</div>"

    table = Table([Node(page) for page in pages_of(layout)], visit)
    table.set_replies_apart(next(iter(table.alignment.lists)))
    fields = {name: found.entry for name, found in table.fields().items()}
    (row,) = rows_of({"fields": fields}, pages_of(layout, 1))
    assert row["text"].startswith("Why 0") and "Try" not in row["text"]
    assert [answer["who"] for answer in row["answers"]] == PEOPLE[:2]


def paragraphs(n):
    return [f"Part {k} of {title(n)} tells at some length how it was made. " * 3 for k in "ab"]


def post(n):
    text = "".join(f"<p>{each}</p>" for each in paragraphs(n))
    return f"""<article><header><h2><a href=/{n}>{title(n)}</a></h2></header>{text}
        <footer>Author: <a href=/who>{PEOPLE[n % 5]}</a></footer></article>"""


def test_a_post_has_the_facts_of_its_footer_and_its_listings_are_another_kind():
    posts = pages_of(lambda n: f"<title>{title(n)}</title><main>{post(n)}</main>")
    indexes = pages_of(lambda n: f"<title>Blog</title><main>{post(n)}{post(n + 1)}</main>", 6)
    draft = propose([*posts, *(Page(page.body, f"tag/{page.path}") for page in indexes)])
    (row,) = rows_of(draft.data(), posts[3:4])
    assert (row["title"], row["author"]) == (title(3), PEOPLE[3])
    assert row["text"].split() == "".join(paragraphs(3)).split()
    assert [kind.pages for kind in draft.other_kinds] == [6]


def test_an_example_of_several_paragraphs_leaves_out_what_stands_beside_them():
    draft = typed(post, text="".join(paragraphs(0)).strip())
    assert read(post, draft, [20]) == ["".join(paragraphs(20)).strip()]


def test_a_repair_finds_a_text_that_now_stands_between_a_header_and_a_footer():
    old = pages_of(lambda n: f"<div class=body><p>{'<p>'.join(paragraphs(n))}</div>")
    data = {"fields": {"text": {"css": ".body", "type": "text"}}}
    mended = repair(data, old, pages_of(post)).data()
    assert rows_of(mended, pages_of(post)) == rows_of(data, old)


def test_a_dash_for_a_missing_value_is_a_null():
    def layout(n):
        return f"<h1>{title(n)}</h1><dl><dt>Owner<dd>{PEOPLE[n % 5] if n % 2 else '-'}</dl>"

    rows = rows_of(propose(pages_of(layout)).data(), pages_of(layout, 2))
    assert [row["owner"] for row in rows] == [None, PEOPLE[1]]


def test_the_first_of_two_plain_cells_is_a_label():
    def layout(n):
        links = "".join(f"<a href=/who>{name} {n}</a> " for name in PEOPLE[n % 3 :][:2])
        return f"<h1>{title(n)}</h1><table><tr><td>author<td>{links}<tr><td>size<td>{n}</table>"

    assert set(propose(pages_of(layout)).fields) == {"title", "author", "size"}


def test_the_headers_over_one_row_of_values_are_labels():
    def layout(n):
        heads = "".join(f"<th>{name}" for name in ("Id", "Maker", "Room", "Legs", "Shelf", "Bay"))
        cells = (n, PEOPLE[n % 5], NAMES[n % 6], n % 4 + 1, f"S{n}", 7 * n)
        return f"<h1>{title(n)}</h1><table><tr>{heads}<tr>{''.join(f'<td>{c}' for c in cells)}"

    row = rows_of(propose(pages_of(layout)).data(), pages_of(layout, 24))[-1]
    assert [row[name] for name in ("maker", "room", "legs")] == [PEOPLE[3], NAMES[5], 4]


def test_a_header_that_spans_cells_shifts_no_name():
    def layout(n):
        cells = "".join(f"<td>{c}" for c in (n, n + 40, PEOPLE[n % 5], NAMES[n % 6]))
        return f"<h1>{title(n)}</h1><table><tr><th colspan=2>Size<th>Maker<th>Room<tr>{cells}"

    row = rows_of(propose(pages_of(layout)).data(), pages_of(layout, 1))[0]
    assert row.get("maker") in (None, PEOPLE[0])


def test_an_article_has_its_stated_tags_and_its_text_once():
    def layout(n):
        tags = "".join(f"<meta property=article:tag content='{name}'>" for name in makers(n))
        text = "".join(
            f"<p>{title(n + k)} is oiled {k + n} times, and then left. " * 4 for k in (1, 2)
        )
        return f"{tags}<h1>{title(n)}</h1><div itemprop='articleBody text'>{text}</div>"

    draft = propose(pages_of(layout))
    assert rows_of(draft.data(), pages_of(layout, 3))[2]["tags"] == makers(2)
    assert [name for name, entry in draft.fields.items() if "text" in entry.values()] == ["text"]


def test_a_number_cut_from_its_unit_is_not_read_beside_another_unit():
    draft = typed(lambda n: f"<h1>{title(n)}</h1><ul><li>Weight: 1{n}.9 kg</ul>", weight="10.9")
    assert read(lambda n: "<h1>Peg</h1><ul><li>Weight: 900 g</ul>", draft, [0]) == [None]


def test_like_boxes_are_no_rows_if_only_one_has_the_fields():
    def layout(n):
        cells = [f"<div><p>{title(n + k)}<p><b>{n}{k}</b>" for k in range(2 + n % 3)]
        return f"{cells[0]}<p><u>6-{n}</u> <q>2{n} lbs</q></div>{'</div>'.join(cells[1:])}"

    assert not typed(layout, height="6-0", weight="20 lbs").rows


def test_a_head_is_no_label():
    text = "<p>" + "This domain is for use in examples, and needs no permission. " * 3
    draft = propose(pages_of(lambda n: f"<title>Ex</title><div><h1>Ex</h1>{text * 2}</div>", 1))
    assert "text" in draft.fields
    assert "head" not in str(draft.fields)


def test_a_spec_for_one_of_many_sites_says_so():
    def site(n):
        return "".join(f"<div class={'abcdefgh'[n % 8]}{k}>{title(n)} {k}</div>" for k in "uvwxyz")

    assert "8 kinds of page" in propose(pages_of(site, 32)).notes[-1]


def test_pages_without_text_are_refused():
    with pytest.raises(UsageError, match="pipeline render"):
        propose(pages_of(lambda n: f"<div id=app></div><script>go({n})</script>"))


def test_one_example_of_a_labelled_line_of_links_gives_a_list():
    draft = typed(product, makers=makers(0))
    assert read(product, draft) == [makers(n) for n in range(20, 26)]


def test_two_values_of_a_list_do_not_bring_the_link_beside_them():
    def layout(n):
        links = "".join(f"<a href=/name/{k}>{PEOPLE[(n + k) % 5]}</a> " for k in range(2))
        return f"<h1>{title(n)}</h1><p><b>Stars:</b> {links}<a href=cast>{n} more</a>"

    assert read(layout, typed(layout, stars=PEOPLE[:2]), [20]) == [PEOPLE[:2]]


def test_like_lists_of_facts_are_not_rows():
    def layout(n):
        facts = [("Street", f"{n} Elm St"), ("Phone", f"555-01{n}"), ("Food", NAMES[n % 6])]
        facts += [("Chef", PEOPLE[n % 5]), ("Seats", 40 + n), ("Tables", 10 + n)]
        items = [f"<li><b>{label}:</b> {value}" for label, value in facts]
        boxes = "".join(f"<div><ul>{items[k]}{items[k + 1]}</ul></div>" for k in (0, 2, 4))
        return f"<h1>{title(n)}</h1><div>{boxes}</div>"

    draft = typed(layout, name=title(0), street="0 Elm St", phone="555-010", chef="Ann Lee")
    assert (draft.rows, len(draft.trial.rows)) == (None, 12)


def test_a_repair_keeps_names_and_types_and_allows_for_changed_values():
    data = propose(mixed()).data()
    data["fields"] |= {"home": "#menu a", "returns": {"pairs": "table", "label": "Returns"}}
    draft = repair(data, pages_of(product, 14), pages_of(redesigned, 14))
    assert list(draft.missing) == ["returns"]
    assert "home" not in draft.mended
    assert draft.mended["price"][0] == ("0.html", Decimal("1299.5"), Decimal("1350.5"))
    old = rows_of(data, pages_of(product, 25)[21:])
    new = rows_of(draft.data(), pages_of(redesigned, 25)[21:])
    assert new == [row | {"returns": None} for row in old]


def test_a_repair_mends_a_require_that_no_longer_keeps_other_pages_out():
    data = {"require": "html:not(:has(.grid))", "fields": {"title": "h1"}}
    tiles = b"<main class=aisle><h1>Aisle</h1><section class=tiles><i></i></section></main>"
    aisles = [Page(tiles, page.path) for page in mixed()[14:]]
    draft = repair(data, mixed(), [*pages_of(product, 14), *aisles])
    assert len(rows_of(draft.data(), [*pages_of(product, 14), *aisles])) == 14
    assert repair(data, mixed(), mixed()).data()["require"] == data["require"]


def test_a_repair_keeps_out_no_new_page_of_the_old_kind():
    data = {"require": ".product", "fields": {"title": "h1"}}
    old = pages_of(product, 8)
    fresh = [Page(p.body + b"<i class=fresh>New</i>", p.path) for p in pages_of(product, 11)[8:]]
    ads = [Page(b"<main class=product><h1>Ad</h1><hr class=ad></main>", f"ad{n}") for n in range(4)]
    assert len(rows_of(repair(data, old, old + fresh + ads).data(), old + fresh)) == 11


def test_a_repair_finds_new_rows_in_another_order():
    def tiles(n):
        numbers = reversed(range(10 * n, 10 * n + 5 + n % 3))
        cells = (
            f"<div class=tile><i>{f'${k}.50' * (k % 4 != 1)}</i><a href=/p/{k}>{title(k)}</a></div>"
            for k in numbers
        )
        return f"{MENU}<h2>Aisle {n}</h2><section>{''.join(cells)}</section>"

    fields = {"name": "h3", "price": {"css": ".cost", "type": "price"}}
    data = {"rows": ".card", "fields": fields | {"aisle": {"css": "h1", "page": True}}}
    draft = repair(data, pages_of(listing, 6), pages_of(tiles, 6))
    old = rows_of(data, pages_of(listing, 9)[8:])
    assert rows_of(draft.data(), pages_of(tiles, 9)[8:]) == old[::-1]


@pytest.mark.slow
def test_a_dataset_keeps_its_auto_spec_and_the_refusal_leads_to_the_repair(tmp_path, out):
    def write(layout):
        write_files(tmp_path / "site", {page.path: page.body for page in pages_of(layout)})

    write(product)
    site = tmp_path / "site"
    assert cli("run", site, out, "--auto", "--workers", 1).returncode == 0
    before = {row["sku"]: row["title"] for row in stored_rows(out)}
    write(redesigned)
    with pytest.raises(ShrinkError, match=r"pipeline suggest \S+ --repair"):
        pipeline.run(site, out, auto=True, workers=1)
    mended = pipeline.suggest_spec(site, repair=out)
    mended.save(tmp_path / "mended.yaml")
    pipeline.run(site, out, tmp_path / "mended.yaml", overwrite=True, workers=1)
    assert {row["sku"]: row["title"] for row in stored_rows(out)} == before
    assert pipeline.run(site, out, auto=True, workers=1).reused == 12
    (tmp_path / "new").mkdir()
    site.rename(tmp_path / "new" / "site")
    with pytest.raises(UsageError, match=r"source has site/\d+.html, and the dataset has \d+.html"):
        pipeline.suggest_spec(tmp_path / "new", repair=out)


def test_a_spec_and_auto_exclude_each_other(tmp_path):
    for spec, auto in ((None, False), ({"fields": {"title": "h1"}}, True)):
        with pytest.raises(UsageError, match="either a spec or auto"):
            pipeline.preview(tmp_path, spec, auto=auto)
