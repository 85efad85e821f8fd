"""The content preset, and the network behind it."""

import random
import re
from datetime import date

import numpy as np
import pytest

from page_kinds import FRAME, PAGES, WOODS
from pipeline.evidence.blocks import blocks_of
from pipeline.evidence.features import features_of
from pipeline.evidence.main_text import MainText
from pipeline.evidence.network import LARGEST_INPUT, STEPS, trained
from pipeline.extraction.parsers import lexbor
from support import cli_json, extract, stored_rows, write_files

STORY = "<p>On day {} the river rose through the night, and the town carried its beds upstairs."


def content(html):
    [row] = extract(html, {"preset": "content"})
    return row


def story(before="", head=""):
    body = before + "".join(map(STORY.format, range(6)))
    return FRAME.format(title="The flood", path="news/flood", head=head, body=body)


@pytest.mark.parametrize("kind", PAGES)
def test_a_page_has_its_kind_and_none_of_its_frame(kind):
    row = content(PAGES[kind])
    assert row["kind"].replace("listing", "collection") == kind  # Both are lists.
    assert not re.search("About us|Privacy", row["text"])


def test_a_manual_with_no_class_names_keeps_its_headings_and_code():
    row = content(re.sub(r" class=\w+", "", PAGES["documentation"]))
    assert [each["headings"][1:] for each in row["sections"]] == [
        [],
        *([f"cut_{w}"] for w in WOODS),
    ]
    assert row["markdown"].count("```\ncut_") == len(WOODS)


@pytest.mark.parametrize(
    ("sentence", "menu"),
    [
        ("На {} день река поднялась за ночь, и жители города унесли мебель наверх.", "Главная"),
        ("第{}天河水上涨，镇上的居民把家具搬到楼上，他们见过这样的场面。", "首页"),
        ("في اليوم {} ارتفع النهر خلال الليل، وحمل سكان البلدة أثاثهم إلى الأعلى.", "الرئيسية"),
        ("วันที่ {} แม่น้ำเอ่อขึ้นตลอดคืน และชาวเมืองขนเครื่องเรือนขึ้นชั้นบน", "หน้าแรก"),
    ],
    ids=["ru", "zh", "ar", "th"],
)
def test_other_scripts_in_plain_divs(sentence, menu):
    links = "".join(f"<div><a href=/{n}>{menu} {n}</a></div>" for n in range(6))
    lines = [sentence.format(n) * 2 for n in range(6)]
    text = "".join(f"<div>{line}</div>" for line in lines)
    row = content(f"<meta charset=utf-8><div>{links}</div><div>{text}</div><div>{links}</div>")
    assert row["text"].split("\n\n") == lines


def test_a_page_that_scripts_would_fill_is_read_from_its_noscript():
    row = content(f"<body><div id=app></div><noscript>{STORY * 5}</p></noscript>")
    assert row["text"].count("the river rose") == 5


@pytest.mark.parametrize(
    ("html", "day"),
    [
        (story("<p>Published <time datetime=2021-03-04>last week</time>"), date(2021, 3, 4)),
        (story("<p>By Ann Lee | March 4, 2021"), date(2021, 3, 4)),
        (story(head="<meta name=DC.date.issued content=2021-03-04>"), date(2021, 3, 4)),
        (story(head="<meta name=date content=0001-01-01>"), None),
        (story("<p>The dam was opened on March 4, 2021."), None),
        (story("<p>Version 2.5.31"), None),
        (story("<pre>2018-03-11 02:30:00</pre>"), None),
    ],
    ids=["time", "byline", "meta", "no year", "prose", "version", "code"],
)
def test_a_date_is_stated_or_stands_in_a_line_of_its_own(html, day):
    assert content(html)["published"] == day


@pytest.mark.parametrize(
    ("lang", "more", "keys", "month"),
    [
        ("en", "", {}, 3),
        ("", "", {}, 4),
        ("en", "<footer>Updated 25/04/2021</footer>", {}, 4),
        ("en", "", {"locale": "en_GB"}, 4),
        ("", "", {"locale": "en_US"}, 3),
    ],
)
def test_a_date_with_two_readings_gets_the_likelier(lang, more, keys, month):
    html = f"<html lang='{lang}'><meta name=date content=03/04/2021>{more}"
    [row] = extract(html, {"preset": "content", **keys})
    assert (row["published"].month, row["published"].day) == (month, 7 - month)


def test_the_main_text_can_be_had_as_markup():
    [row] = extract(story(), {"fields": {"main": {"content": "text", "type": "html"}}})
    assert row["main"].count("<p>On day") == 6 and "<nav" not in row["main"]


def test_every_page_gives_a_row(tmp_path, out):
    pages = {"empty": "<html>", "frames": "<frameset><frame src=a>", "deep": "<div>a" * 3000}
    pages = {f"{name}.html": html for name, html in (pages | PAGES).items()}
    report = cli_json("run", write_files(tmp_path / "m", pages), out, "--preset", "content")
    assert report["rows"] == len(pages)
    assert all(row["kind"] for row in stored_rows(out))


def test_an_element_has_a_score_and_a_share():
    main = MainText(document := lexbor.parse(PAGES["article"]))
    text, menu = document.css_first("main"), document.css_first("nav")
    assert min(main.score(text), main.share(text)) > 0.9 > 0.1 > main.score(menu)
    assert main.share(document.body) == pytest.approx(1) == sum(main.kinds.values())


@pytest.mark.parametrize("seed", range(20))
def test_in_any_markup_a_block_is_held_by_the_smallest_group_around_it(seed):
    parts = ["<div>", "</div>", "<p>", "<a href=x>", "</a>", "<br>", "<pre>", "</pre>", "<img>"]
    parts += ["<b class>", "<table><td>", "</table>", " ", "é", "word ", "\0"]
    document = lexbor.parse("".join(random.Random(seed).choices(parts, k=seed * 6)))
    page = features_of(blocks_of(document), document)
    spans = list(zip(page.starts, page.ends, strict=True))
    for at, holder in enumerate(page.holders):
        assert holder == max(n for n, (start, end) in enumerate(spans) if start <= at < end)
    assert np.isfinite(MainText(document).scores).all()


def test_every_sum_in_a_layer_is_exact_so_that_machines_agree():
    weights = trained().weights
    layers = [weights[name] for name in weights if f"{name} bias" in weights]
    assert layers and all((layer == layer.round()).all() for layer in layers)
    assert max(abs(layer).sum(0).max() for layer in layers) * STEPS * LARGEST_INPUT < 2**24
