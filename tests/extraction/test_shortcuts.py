"""Whatever a shortcut has learnt, a page gives the rows of a full parse.

Set SHORTCUT_ROUNDS for a longer search.
"""

import os
import random
import re
from collections import Counter

import pytest

from messy import SELECTORS, TAGS, messy_html
from pipeline import Page, Spec
from pipeline.extraction import shortcuts
from pipeline.extraction.rows import Extractor
from pipeline.extraction.shortcuts import ShortcutEngine, boilerplate, prefix
from support import needs_real_data, real_pages

ROUNDS = int(os.environ.get("SHORTCUT_ROUNDS", "1500"))
SIX = [
    "title",
    "h1",
    "[class*=price]",
    "[itemprop=sku]",
    "meta[property='og:title']::attr(content)",
    "p a",
]
TRAPS = [
    "<table>", "</table>", "<b>", "</b>", "<a href=t>", "</a>", "<!--", "-->", "<script>", "<svg>",
    "</script>", "<p title='", "'>", "<body class='a price'>", "<html id=x>", "<frameset>", "<",
    "<form>", "</form>", "<template>", "<select>", "</body>", "<td>", "<h1>trap</h1>", "<li>",
    "</div>",
]  # fmt: skip


@pytest.fixture
def used(monkeypatch):
    """Lets the shortcuts loose on tiny pages, and counts the answers that they gave."""
    monkeypatch.setattr(shortcuts, "MIN_PAGE_BYTES", 0)
    monkeypatch.setattr(boilerplate, "_MIN_SAVING", 1)
    monkeypatch.setattr(boilerplate, "_MIN_SHARE", 0)
    monkeypatch.setattr(prefix, "_LARGEST_SHARE", 1)
    counts, use_part = Counter(), ShortcutEngine._use_part

    def counting(self, page, cut, use):
        result = use_part(self, page, cut, use)
        counts.update(cut=bool(cut), hollow=bool(page.holes))
        return result

    monkeypatch.setattr(ShortcutEngine, "_use_part", counting)
    return counts


def assert_exact(spec, taught, pages, chance):
    hurried, full = Extractor(spec), Extractor(spec, shortcuts=False)
    for body in pages:
        hurried.shortcuts.boilerplate.learn(taught, [taught])
        cutter = hurried.shortcuts.cutter
        cutter.credit, cutter.length = 1e9, chance.uniform(0.05, 1) * len(body)
        page = Page(body, "a.html")
        assert hurried(page) == full(page), (spec, taught[:5000], body[:5000])


def mutated(body, chance, count):
    for _ in range(count):
        at = chance.choice([found.start() for found in re.finditer(b"<", body)])
        body = body[:at] + chance.choice(TRAPS).encode() + body[at:]
    return body


def test_mutated_messy_pages(used):
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        parts = []
        for _ in range(6):
            tag = chance.choice(["div", "div", "nav", "ul", "span", "script", "style"])
            attribute = chance.choice(["", "", " class=a", " id=x"])
            parts.append(f"<{tag}{attribute}>{messy_html(chance, chance.randint(1, 7))}</{tag}>")
            parts.append(
                chance.choice(["", "<div>", "<div class=a>", "<h1>t</h1>", "<p class=a>w</p>"])
            )
        taught = (chance.choice(["", "<!doctype html>"]) + "".join(parts)).encode()
        fields = {
            str(n): {"css": css, "raw": chance.random() < 0.5, "many": chance.random() < 0.1}
            for n, css in enumerate(chance.sample([*SELECTORS, "#x span", ".a > *", "script"], 2))
        }
        fields["1"]["type"] = chance.choice(
            ["str", "str", "html"] if "::" not in fields["1"]["css"] else ["str"]
        )
        spec = Spec(dict(list(fields.items())[seed % 2 :]), rows=chance.choice([None] * 5 + [".a"]))
        assert_exact(spec, taught, [mutated(taught, chance, n % 4) for n in range(8)], chance)
    assert used["hollow"] > ROUNDS


def test_every_cut_of_messy_pages(used):
    selectors = [
        *SELECTORS,
        "b > *",
        "a p",
        "i div",
        "body > *",
        "div > *",
        "* + *",
        "#x *",
        ".a *",
    ]
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        tags = chance.choice(
            [TAGS, ["div", "p", "b", "a", "i", "table", "td", "span", "li", "form"]]
        )
        page = Page(mutated(f"<p>{messy_html(chance, 25, tags)}".encode(), chance, 1), "a.html")
        spec = Spec({"a": {"css": chance.choice(selectors), "raw": True}})
        hurried, expected = Extractor(spec), Extractor(spec, shortcuts=False)(page)
        for tag in re.finditer(b"<", page.body):
            hurried.shortcuts.cutter.credit, hurried.shortcuts.cutter.length = 1e9, tag.start()
            assert hurried(page) == expected, (spec, page.body, tag.start())
    assert used["cut"] > ROUNDS / 2


@pytest.mark.parametrize(
    ("taught", "page", "css"),
    [
        ("<div>a<td>b</div><h1>t", "<table><div>a<td>b</div><h1>t", "td"),
        ("<div><nav><i>menu</i></nav>", "<div id=x><nav><i>menu</i></nav>", "#x i"),
        ("<p>", "<table><div>one<span>two</span>three</div></table>", "div"),
    ],
    ids=["block inside a table", "block under a new ancestor", "open element before a table"],
)
def test_a_changed_context_is_noticed(used, taught, page, css):
    assert_exact(Spec({"a": css}), taught.encode(), [page.encode()] * 50, random.Random(0))


@needs_real_data
def test_real_pages_as_they_are_and_mutated(used, monkeypatch):
    monkeypatch.setattr(boilerplate, "_MIN_SAVING", 4000)
    chance = random.Random(ROUNDS)
    for page in real_pages():
        spec = Spec({str(n): css for n, css in enumerate(chance.sample(SIX, 2))})
        assert_exact(spec, page.body, [page.body, mutated(page.body, chance, 3)], chance)
    assert min(used["cut"], used["hollow"]) > 40


def test_a_shop_is_learnt_without_being_told(used):
    menu = "<nav><ul>" + "<li><a href=/c>Category</a></li>" * 300 + "</ul></nav>"
    extractor = Extractor(Spec({"name": "h1", "price": {"css": ".price", "type": "float"}}))
    for n in range(1000):
        reviews = f"<p>Review of {n}" * 500
        html = f"<html lang=en>{menu}<h1>Item {n}</h1><b class=price>{n}.5</b><div>{reviews}</div>"
        assert extractor(Page(html.encode(), "a.html")).rows[0][:2] == [f"Item {n}", n + 0.5]
    assert min(used["cut"], used["hollow"]) > 700
