"""The types `text`, `markdown` and `sections`, and the key `without`."""

import html
import random
import re

import pytest
from markdown_it import MarkdownIt

from pipeline import Page, SpecError
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.prose import Prose
from support import extract

URL = "https://a.example/docs/care.html"
COMMONMARK = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def value(body, selector="main", **keys):
    page = Page(f"<meta charset=utf-8><main>{body}</main>".encode(), "a.html", URL)
    return extract(page, {"fields": {"v": {"selector": selector, **keys}}})[0]["v"]


@pytest.mark.parametrize(
    ("body", "markdown"),
    [
        ("<b>Hint:</b>sand <i> it </i>well<b></b>.", "Hint:sand *it* well."),
        ("<b>a <a href=/x>b</a></b><b> c</b>", "**a [b](https://a.example/x) c**"),
        ("<code><a href=/f(x)>f`&amp;lt;</a></code>", r"[`` f`&lt; ``](https://a.example/f\(x\))"),
        ("<code>a@</code><i><code>b</code></i>c", "`a@b`c"),
        ("1. snake_case &amp;copy; Q&amp;A<br># b", "1\\. snake_case \\&copy; Q&A  \n\\# b"),
        ("a<br> <br>b<hr>c", "a\n\nb\n\n---\n\nc"),
        ("<h2>1.&nbsp;Oil<a href=#oil>¶</a></h2><h3> </h3>", "## 1. Oil"),
        ("a<a href=#b> § </a>b <a href=#c><img src=/i alt='x\ny'></a>",
         f"a b [![x y](https://a.example/i)]({URL}#c)"),
        ("a<b>\u3000да,\n</b>b <code> c\n d </code>e &lt;\nf", "a **да,** b `c d` e < f"),
        ("<h3><button>Why?</button></h3><button>Copy</button>", "### Why?"),
        ("<ol start=9><li>a<ul><li>b</ul><li><p>c<pre>d</pre></ol>",
         "9. a\n   - b\n10. c\n\n    ```\n    d\n    ```"),
        ("<ul><li>a</li><ul><li>b</ul><li></ul>", "- a\n  - b"),
        ("<blockquote><p>a<p>b</blockquote>", "> a\n>\n> b"),
        ("<div class=highlight-sql><div><pre>```\n</pre></div></div>", "````sql\n```\n````"),
        ("<pre><code class=language-c++><b class=ln>7</b>a<div>  b</div></code></pre>",
         "```c++\na\n  b\n```"),
        ("<table><td class=linenos><pre>1\n2</pre><td><pre>a\nb</pre></table>", "```\na\nb\n```"),
        ("<table><caption>C<tr><th>a|b<tr><td><p>1<p>2<td>3</table>",
         "C\n\n| a\\|b |  |\n| --- | --- |\n| 1 2 | 3 |"),
        ("<math display=block><mfrac><mn>1</mn><msub><mi>x</mi><mn>12</mn></msub></mfrac></math>",
         r"$$\frac{1}{x_{12}}$$"),
        ("<i class=MathJax_Preview>ab</i><script type=math/tex>a<b</script>", "$a< b$"),
        ("<i class=MathJax id=MathJax-Element-1-Frame>a2</i><script type=math/tex>a^2</script>",
         "$a^2$"),
        (r"<span class=math>\(x_1\)</span> <ruby>山<rp>(<rt>やま<rp>)</ruby>", "$x_1$ 山"),
    ],
)  # fmt: skip
def test_markdown(body, markdown):
    assert value(body, type="markdown") == markdown


TEXTS = [*'ab1 .:!#>-+=|*_`~[]()<&;\\"$\xa0é。', "<img src=x>", "&amp;", "amp;", "1. ", "---", " "]
TAGS = ["b", "i", "s", "code", "a href=/x", "span", "p", "h2", "blockquote", "ul><li", "ol><li"]
TAGS += ["pre", "br", "table><tr><td>a<td"]


def soup(rng, depth=0):
    if depth > 3 or rng.random() < 0.4:
        return html.escape("".join(rng.choices(TEXTS, k=rng.randint(1, 3))))
    tag, inside = rng.choice(TAGS), "".join(soup(rng, depth + 1) for _ in range(rng.randint(1, 3)))
    return f"<{tag}>{inside}</{re.split('[ >]', tag)[0]}>"


def read(markup):
    document = lexbor.parse(f"<body>{markup}")
    return document.body, Context(Page(b"", "a.html", URL), document, lexbor)


def test_commonmark_reads_back_the_pages_text_and_no_html():
    rng = random.Random(1)
    for _ in range(600):
        body, context = read(markup := "".join(soup(rng) for _ in range(4)))
        markdown = Prose(body, context).markdown()
        tokens = [each for t in COMMONMARK.parse(markdown) for each in (t, *(t.children or ()))]
        assert not any(token.type.startswith("html") for token in tokens), markup
        back = read(COMMONMARK.render(markdown))[0]
        assert "".join(back.text().split()) == "".join(body.text().split()), markup


def test_parts_can_be_left_out_and_a_title_added():
    body, context = read("<ul><li>menu</ul><p>a <b>b</b><img src=i.png><table><td>x<td>y</table>")
    left_out = {node.first_child.mem_id for node in body.css("li, b, td")}
    assert Prose(body, context, left_out, "Oak", images=False).markdown() == "# Oak\n\na"


def test_what_is_left_out_keeps_its_neighbours_in_place():
    body, context = read("a<p class=x>x</p>b<table><tr><td>1<td class=x>2<td>3</table>")
    left_out = {node.mem_id for node in body.css(".x")}
    assert Prose(body, context, left_out).text() == "a\n\nb\n\n1\t\t3"


@pytest.mark.parametrize("tag", ["div", "b", "blockquote", "ul><li", "table><td", "math"])
def test_deep_nesting_gives_output_in_proportion(tag):
    markdown = value(f"<{tag}>x " * 1500, type="markdown")
    assert markdown.count("x") == 1500 and len(markdown) < 100_000


def test_sections_have_their_path_and_the_nearest_anchor():
    body = "Lead<div id=top><h1>Oak</h1></div><h3><a name='é t'></a>Age</h3>Old"
    body += "<span id=index-1></span><h2>Use<a href=#use>#</a></h2><pre># no</pre>"
    assert [tuple(each.values()) for each in value(body, type="sections")] == [
        ([], URL, "Lead"),
        (["Oak"], f"{URL}#top", "# Oak"),
        (["Oak", "Age"], f"{URL}#%C3%A9%20t", "### Age\n\nOld"),
        (["Oak", "Use"], f"{URL}#use", "## Use\n\n```\n# no\n```"),
    ]
    assert value("", "nav", type="sections") == []


def test_a_long_section_is_cut_between_blocks_and_a_table_between_rows():
    code, rows = "x\n\n" * 20 + "x", "<tr><td>1234567890" * 3
    body = f"<h2>A</h2><p>{'b' * 34}<p>c<pre>{code}</pre><table><tr><th>h{rows}</table>"
    head, row = "| h |\n| --- |", "\n| 1234567890 |"
    found = value(body, type="sections", max_length=43)
    assert [each["markdown"] for each in found] == [
        f"## A\n\n{'b' * 34}\n\nc", f"```\n{code}\n```", head + row * 2, head + row
    ]  # fmt: skip
    assert all(each["headings"] == ["A"] for each in found)


@pytest.mark.parametrize("selector", ["p", "//p"])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"without": "s, i"}, "15"),
        ({"without": ["main s", "i"], "type": "int"}, 15),
        ({"without": "h1 + p > *", "type": "html", "many": True}, ["<p>15</p>"]),
        ({"without": ".//s", "type": "markdown"}, "15 *net*"),
        ({"without": "p, main", "raw": True}, "20 15 net"),
    ],
)
def test_without_leaves_out_elements_inside_the_match(selector, keys, expected):
    assert value("<h1>T</h1><p><s>20 <i></i></s>15<i> net</i></p>", selector, **keys) == expected


@pytest.mark.parametrize(
    "keys",
    [
        {"css": "a::attr(href)", "without": "b"},
        {"css": "a", "without": "b::text"},
        {"css": "a", "without": "//b"},
        {"jsonld": "Product.name", "without": "b"},
        {"css": "a", "max_length": 5},
        {"css": "a", "type": "sections", "max_length": 0},
        {"css": "a", "type": "sections", "regex": "a"},
    ],
)
def test_keys_that_cannot_apply_are_refused(keys):
    with pytest.raises(SpecError, match=r"without|max_length|regex"):
        extract("<a>", {"fields": {"v": keys}})


@pytest.mark.parametrize("selector", ["main", "//main[last()]"])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [("str", "a b cd"), ("text", "a\n\nb cd"), ("html", "<main>abcd</main>")],
)
def test_words_around_a_block_that_is_left_out_stay_apart(selector, kind, expected):
    body = "<main>a<div class=ad>x<p class=ad>y</div>b<hr class=ad>c<b class=ad>z</b>d</main>"
    field = {"selector": selector, "without": ".ad", "type": kind}
    assert extract(body, {"fields": {"v": field}}) == [{"v": expected}]


@pytest.mark.parametrize("tag", ["li", "td", "pre", "ol", "table", "h2", "title"])
def test_a_block_is_read_alike_in_place_and_from_its_markup(tag):
    body = "<title>t</title><ol start=3><li>a<table><td><h2>b</h2><pre>\n\n c</pre><td>d</table>"
    found = [value(body, each, type="markdown", many=True) for each in (tag, f"//{tag}[true()]")]
    assert found[0] and found[0] == found[1]


def test_a_reversed_list_counts_down():
    assert value("<ol reversed><li>a<li>b<li>c</ol>", type="text") == "3. a\n2. b\n1. c"
