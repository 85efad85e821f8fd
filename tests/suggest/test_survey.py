"""`pipeline survey`, and the sorting of pages into kinds."""

import json
import random
import zipfile

import pytest

import pipeline
from pipeline import Page
from pipeline.demo import write_demo
from pipeline.suggest import sample
from pipeline.suggest.kinds import sort_into_kinds
from support import cli, extract, write_files

FRAME = "".join(f"<div class=frame-{letter}></div>" for letter in "abcdefghijklmnopqrst")


def shop_page(kind, number):
    """All kinds share a frame, and pages of one kind differ in their optional sections."""
    chance = random.Random(number)
    own = {
        "product": "<main class=item><h1 class=name>A</h1><b class=price>1</b><i class=buy></i>"
        '<script type=application/ld+json>{"@type": "Product", "name": "A"}</script>',
        "listing": "<main class=grid><h1>B</h1><a class=tile></a><b class=price>1</b>"
        "<nav class=pager></nav>",
        "post": "<main class=post><h1>C</h1><p class=byline></p><p class=lead></p>"
        "<script>let late = '<p class=\"item\"></p>'</script>",
    }[kind]
    extras = "<div class=reviews><p class=stars></p><p class=author></p></div>" * (number % 3 == 0)
    state = chance.choice(["in-stock", "sold-out"])
    return f"<body class=page-{number:03}>{FRAME}{own}<p class={state}></p>{extras}</main>"


def test_the_demo_has_products_and_a_listing(tmp_path):
    mirror, _ = write_demo(tmp_path)
    products, listing = map(json.loads, cli("survey", mirror, "--json").stdout.splitlines())
    assert (products["pages"], products["require"]) == (240, ".product")
    assert products["share"] == pytest.approx(240 / 241)
    assert listing["examples"] == listing["include"] == ["shop.example/index.html"]
    assert "require: .product" in cli("survey", mirror).stdout


@pytest.mark.parametrize("seed", range(5))
def test_templates_make_kinds_and_optional_sections_do_not(seed):
    kinds = random.Random(seed).choices(["product", "listing", "post"], [8, 2, 1], k=90)
    pages = [Page(shop_page(kind, n).encode(), f"{kind}/{n}") for n, kind in enumerate(kinds)]
    found = [{page.path.split("/")[0] for page in own} for own in sort_into_kinds(pages)]
    assert sorted(map(sorted, found)) == [["listing"], ["post"], ["product"]]


def test_a_require_selects_its_kind_among_pages_outside_the_sample(tmp_path):
    kinds = ["product", "product", "product", "listing", "post"] * 12
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        for n, kind in enumerate(kinds):
            archive.writestr(f"{n}.html", shop_page(kind, n))
    found = pipeline.survey(tmp_path / "site.zip")
    assert [kind.share for kind in found] == pytest.approx([0.6, 0.2, 0.2])
    assert [kind.structured_data for kind in found] == [["JSON-LD Product"], [], []]
    for kind in found:
        meant = kinds[int(kind.examples[0].removesuffix(".html"))]
        for n, other in enumerate(kinds[:10], 500):
            rows = extract(shop_page(other, n), {"require": kind.require, "fields": {"h": "h1"}})
            assert bool(rows) == (other == meant)


def test_shares_allow_for_a_folder_that_is_listed_only_in_part(tmp_path):
    sizes = {"product": 2700, "post": 297, "listing": 3}
    write_files(
        tmp_path,
        {f"{k}/{n}.html": shop_page(k, n % 9) for k, size in sizes.items() for n in range(size)},
    )
    found = pipeline.survey(tmp_path, pages=90)
    assert [kind.include for kind in found] == [[f"{kind}/**"] for kind in sizes]
    assert [kind.share for kind in found] == pytest.approx([0.9, 0.099, 0.001], abs=0.025)


def test_a_sample_that_heavy_pages_cut_short_is_still_spread(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_MAX_BYTES", 7_000)
    pages = {f"{folder}/{n}.html": "<html>".ljust(1000) for folder in "abcd" for n in range(10)}
    found = sample.Sampler(write_files(tmp_path, pages)).spread(40)
    assert (len(found), {page.path[0] for page in found}) == (8, set("abcd"))
