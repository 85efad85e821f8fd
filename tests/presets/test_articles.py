"""The types `text` and `markdown`, and the article preset."""

import json
from datetime import date

import pytest

import pipeline
from page_kinds import PAGES
from pipeline import Page
from pipeline.presets.product import Product
from sites import serve  # noqa: F401
from support import cli_json, extract, stored_rows, write_files

SENTENCE = "Oak that has been oiled twice a year, and kept dry, will outlast the house around it."
PROSE = "".join(f"<p>{n}: {SENTENCE} {SENTENCE}</p>" for n in "abc")
MENU = "<nav><a href=/>Home</a></nav><ul>" + "<li><a href=/c>Chairs and stools</a>" * 4 + "</ul>"


AS_MARKDOWN = {"css": "body", "type": "markdown"}


def page(body, url="https://a.example/docs/care.html"):
    return Page(f"<meta charset=utf-8>{body}".encode(), "a.html", url)


@pytest.mark.parametrize("selector", ["main", "//main"])
@pytest.mark.parametrize(
    ("html", "text", "markdown"),
    [
        (
            "<h2>Care</h2><p>Oil <b>it</b>.<p>Dry.",
            "Care\n\nOil it.\n\nDry.",
            "## Care\n\nOil **it**.\n\nDry.",
        ),
        ("<ol><li>a<li>b</ol>", "1. a\n2. b", "1. a\n2. b"),
        ("<pre>a\n  b</pre>", "a\n  b", "```\na\n  b\n```"),
        ("<pre>a<br>b</pre>", "a\nb", "```\na\nb\n```"),
        ("<a href=../x>k</a> <a href=javascript:go()>j</a>", "k j", "[k](https://a.example/x) j"),
        ("&lt;b&gt;*a*<script>s</script><noscript>n</noscript>", "<b>*a*", "\\<b>\\*a\\*"),
        ("<table><tr><th>a<tr><td>1</table>", "a\n1", "| a |\n| --- |\n| 1 |"),
        ("<table><tr><td><h1>T</h1><p>a<p>b</table>", "T\n\na\n\nb", "# T\n\na\n\nb"),
        ("<p> </p>", None, None),
    ],
)
def test_paragraphs_lists_code_and_links_are_kept(selector, html, text, markdown):
    fields = {kind: {"selector": selector, "type": kind} for kind in ("text", "markdown")}
    assert extract(page(f"<main>{html}</main>"), {"fields": fields}) == [
        {"text": text, "markdown": markdown}
    ]


def test_cells_structured_data_and_regexes_take_the_types():
    stated = json.dumps({"@type": "Product", "description": "<p>a</p><p>b &lt; c</p>"})
    html = f"<script type=application/ld+json>{stated}</script>"
    html += "<table><tr><th>Note<tr><td><p>x<p>y</table><dl><dt>Care<dd><p>o<p>d</dl>"
    fields = {
        "stated": {"jsonld": "Product.description", "type": "text"},
        "cells": {"css": "td", "type": "text", "many": True},
        "last": {"css": "td", "type": "text", "regex": r"\n(\w)"},
        "care": {"pairs": "dl", "label": "Care", "type": "markdown"},
        "notes": {"rows": {"table": "table"}, "fields": {"n": {"column": "Note", "type": "text"}}},
    }
    assert list(extract(html, {"fields": fields})[0].values()) == [
        "a\n\nb < c", ["x\n\ny"], "y", "o\n\nd", [{"n": "x\n\ny"}]
    ]  # fmt: skip


def test_an_article_has_its_facts_and_its_text_without_the_menus():
    head = (
        "<html lang=en-GB><title>Caring for oak | Wood notes</title>"
        "<meta name=author content='By Ann'>"
        "<meta property=article:published_time content=2020-05-06T23:30:00-05:00>"
    )
    body = f"<h1>Caring for oak</h1>{PROSE}<h2>Tools</h2>"
    body += f"<p>Use <code>oil</code> <a href=../o>from here</a>, and {SENTENCE}"
    body += "<pre>rub\n  wait</pre>"
    (row,) = extract(
        page(f"{head}{MENU}<article>{body}</article><footer>© 2021</footer>"), {"preset": "article"}
    )
    assert list(row.values())[:4] == ["Caring for oak", "Ann", date(2020, 5, 6), "en"]
    assert f"{SENTENCE}\n\nb: {SENTENCE}" in row["text"]
    assert "Chairs" not in row["text"] and "2021" not in row["text"]
    assert "## Tools\n\nUse `oil` [from here](https://a.example/o)" in row["markdown"]
    assert "```\nrub\n  wait\n```" in row["markdown"]


@pytest.mark.parametrize(
    "body",
    [
        MENU + "<h1>Not found</h1><p>Sorry.",
        f"<h1>Table</h1>{PROSE}<button class=add-to-cart>Buy</button>",
        PAGES["collection"],
        PAGES["product"],
    ],
    ids=range(4),
)
def test_a_page_with_no_article_is_skipped(body):
    assert extract(page(body), {"preset": "article"}) == []


@pytest.mark.parametrize(
    "teaser",
    [
        "<article><header>{link}</header><div><p>{text}</div></article>",
        "<div>{link}<div>{text}</div></div>",
        "{link}<p>{text}</p>",
    ],
)
def test_a_list_of_teasers_is_skipped_unless_it_reviews_other_sites(teaser):
    def read(href):
        link = f"<h2><a href={href}>Oak</a></h2>"
        parts = (teaser.format(link=link.format(n), text=f"{n}: {SENTENCE}") for n in range(5))
        return extract(page(f"<main>{''.join(parts)}</main>"), {"preset": "article"})

    assert read("/post/{}") == []
    assert len(read("https://shop{}.example/")) == 1


def test_a_manual_keeps_its_headings_and_takes_no_date_from_an_example():
    sections = f"<div><h2>Oil</h2>{PROSE}</div><div><h2>Log</h2><pre>2018-03-11 02:30:00</pre>"
    (row,) = extract(page(f"<div><h1>Care</h1>{sections}{PROSE}"), {"preset": "article"})
    assert row["markdown"].startswith("# Care\n\n## Oil\n\n")
    assert row["published"] is None


def test_anchors_and_markup_in_code_lose_no_text_and_contents_are_left_out():
    contents = "<dl>" + "<dt><a href=/c>Chairs</a></dt>" * 3 + "</dl>"
    end = "<p><a id=x></a> The command</p><p>Run <code>oil <em><code>table</code></em> now</code>."
    (row,) = extract(page(f"<article>{contents}{PROSE}{end}</article>"), {"preset": "article"})
    assert row["text"].startswith("a: Oak")
    assert row["text"].endswith("The command\n\nRun oil table now.")


def test_a_small_table_with_a_link_and_wrapped_code_stay_as_they_are():
    table = "<table><tr><th>Wood<th>Care<tr><td><a href=/o>Oak</a><td>Oil twice a year</table>"
    body = f"<article>{PROSE}<p>Run <code>oil\nit</code> now.<div class=table-box>{table}</div>"
    markdown = extract(page(body), {"preset": "article"})[0]["markdown"]
    assert "Run `oil it` now.\n\n| Wood | Care |" in markdown


def test_a_table_in_a_definition_keeps_its_cells():
    table = "<table><tr><th>Wood<th>Care<tr><td>Oak<td>Oil</table>"
    body = f"<article>{PROSE}<dl><dt>Indoors<dd>Dust it.<dt>Outdoors<dd><p>See:</p>{table}</dl>"
    markdown = extract(page(body), {"preset": "article"})[0]["markdown"]
    assert "Indoors\n\nDust it.\n\nOutdoors\n\nSee:\n\n| Wood | Care |" in markdown


def test_blank_lines_in_a_span_part_its_paragraph():
    body = f"<article>{PROSE}<p>One <span>two<br><br>three</span> four</p></article>"
    assert extract(page(body), {"preset": "article"})[0]["text"].endswith("One two\n\nthree four")


def test_only_the_fields_that_are_asked_for_are_computed(monkeypatch):
    monkeypatch.setattr("pipeline.evidence.main_text.MainText", None)
    assert extract("<h1>Oak</h1>", {"fields": {"t": {"article": "title"}}}) == [{"t": "Oak"}]


def test_the_command_asks_no_server_for_anything(serve, tmp_path, out):  # noqa: F811
    site = serve({})
    links = f"<link rel=canonical href={site.url}/a><img src={site.url}/i><a href={site.url}>x</a>"
    html = f'<!DOCTYPE html SYSTEM "{site.url}/d.dtd">{links}<article>{PROSE}</article>'
    mirror = write_files(tmp_path / "m", {"a.html": html, "b.html": MENU})
    report = cli_json("run", mirror, out, "--preset", "article")
    assert (report["rows"], report["skip_reasons"], site.connections) == (1, {"no article": 1}, 0)
    assert stored_rows(out)[0]["text"].count("\n\n") == 2


def test_fields_that_an_upgrade_adds_to_a_preset_need_no_overwrite(tmp_path, out, monkeypatch):
    mirror = write_files(
        tmp_path / "m", {"a.html": "<h1>Oak</h1><p class=price>$5<button>Buy</button>"}
    )
    with monkeypatch.context() as earlier:
        earlier.setattr(Product, "fields", dict(list(Product.fields.items())[:9]))
        pipeline.run(mirror, out, {"preset": "product", "fields": {"h": "h1"}}, progress=False)
    pipeline.run(mirror, out, {"preset": "product", "fields": {"h": "h1"}}, progress=False)
    assert stored_rows(out)[0]["offers"][0]["price"] == 5


def test_a_table_with_spans_is_markdown_and_keeps_its_columns():
    table = "<tr><th colspan=2 onclick=x()>a<th>b<tr><td rowspan=2>1<td>2<td>3<tr><td>4<td>5"
    [row] = extract(page(f"<table>{table}</table>"), {"fields": {"v": AS_MARKDOWN}})
    assert row["v"] == "| a |  | b |\n| --- | --- | --- |\n| 1 | 2 | 3 |\n|  | 4 | 5 |"


def test_markdown_keeps_numbers_apart_and_finds_lazy_images():
    body = "10<sup>3</sup> <s>20</s>15 <img src=data:, data-lazy-src=/a.jpg>"
    [row] = extract(page(body), {"fields": {"v": AS_MARKDOWN}})
    assert row["v"] == "10^3 ~~20~~ 15 ![](https://a.example/a.jpg)"


STORY = "".join(
    f"<p>On day {n} the river rose through the night, and the town carried its furniture upstairs."
    for n in range(6)
)


def article(body):
    return next(iter(extract(f"<meta charset=utf-8>{body}", {"preset": "article"})), None)


def test_a_comment_gives_neither_author_nor_date():
    comment = "<b class=author-name>Troll</b><time datetime=2022-01-01>then</time>"
    row = article(f"<article>{STORY}</article><div class=comment>{comment}</div>")
    assert (row["author"], row["published"]) == (None, None)


def test_a_byline_with_a_date_and_a_shop_in_the_margin():
    story = f"<article><p class=byline>By Ann Lee | March 4, 2021{STORY}</article>"
    assert article(f"{story}<aside><a class=add-to-cart>Buy</a></aside>")["author"] == "Ann Lee"


def test_short_chinese_paragraphs_are_an_article():
    story = "".join(
        f"<p>第{n}天河水上涨，镇上的居民把家具搬到楼上，他们见过这样的场面，并不慌张。"
        for n in range(9)
    )
    assert article(f"<article>{story}</article>")["text"].count("\n\n") == 8


@pytest.mark.parametrize("gap", ["<br><br>", "<br>\n&nbsp;<br class=a />\n<br>"])
@pytest.mark.parametrize(
    "frame",
    [
        "<div>{}</div>",
        "<article><h1>Oak &lt;care></h1>{}</article>",
        "<article><h2>Oak &lt;care></h2><p>{}</p></article>",
        "<h1>Oak &lt;care></h1><div class=post-content><font>{}</font></div>",
        "<table><tr><td><h1>Oak &lt;care></h1>{}</table>",
    ],
)
def test_blank_lines_part_paragraphs_and_only_the_markdown_has_the_title(frame, gap):
    body = frame.format(gap.join(f"{n} &lt;i&gt; <b>is</b> so. {SENTENCE}" for n in "abcd"))
    [row] = extract(page(f"<title>Oak &lt;care> - Site</title>{body}"), {"preset": "article"})
    assert row["text"].split("\n\n") == [f"{n} <i> is so. {SENTENCE}" for n in "abcd"]
    paragraphs = [f"{n} \\<i> **is** so. {SENTENCE}" for n in "abcd"]
    assert row["markdown"].split("\n\n") == ["# Oak \\<care>", *paragraphs]
