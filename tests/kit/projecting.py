"""Pages and specs on which projection is compared with the full parse."""

import functools
from contextlib import suppress

from pipeline import Page, Spec
from pipeline.errors import SpecError
from pipeline.extraction.projection.program import PROTOTYPE, SCAN, Program
from pipeline.extraction.rows import Extractor
from pipeline.native import machine_code

CSS = [
    "h1", "p", "title", "a", "b", "li", "td", "tr", "tbody", "option", "img", "br", "form", "meta",
    "noscript", "template", "script", "select", "table", "svg", "path", "pre", "my-long-element",
    ".a", ".b", ".a.b", "#x", "p.a", "[class*=a]", "[class=a]", "[class='A' i]", "[class^=a]",
    "[class$=b]", "[href]", "[href*='1']", "[data-v]", "[data-v='é a']", "a[href]", "[class|=a]",
    "div p", "div > span", "b > .a", ".a b", "#x > p", "table .a", "body.b h1", "head > meta",
    "li + li", "h2 ~ p", "dt + dd", ".a + .b", "li:first-child", "td:nth-child(2)", "p:empty",
    "div:has(> p)", "li:has(+ li)", ".a:has(b) i", "p:not(.a)", "li:not(:last-child) a", "b, i, .a",
    ":is(dt, dd):nth-of-type(2)", "table > tbody > tr", "span:contains(w1)", "svg path",
    "a::attr(href)", ".a::attr(href)", "[href]::attr(class)", "img::attr(alt)", "p::text",
    ".a ::text", "body::attr(class)", "html::attr(lang)", "#x ::attr(class)", "h1 || '-' || .a",
    "meta[name=k]::attr(content)", "h1::text, a::attr(href)", "[name=K]", "[type^=APP]",
    "[rel=Canonical]", "[data-v*='É' i]",
    ".A", "#X", "a[href='']", "a[href^='']", "b[id~='']", "svg a::attr(href)", "svg title", "mi",
    ":is(div, li) b", "a:last-child", "b:not(div b)", "p:has(b i)", "[hidden]::attr(hidden)",
    "meta[name=k]", "form.a", "b img",
    "img::attr(class)", "img.a::attr(id)", "p > img::attr(class)", "form img::attr(class)", "a > *",
]  # fmt: skip
XPATH = [
    "//h1", "//title", ".//p", "//a/@href", "//*[@id='x']", "//*[contains(@class, 'a')]",
    "//*[has-class('a')]", "//div[@class='a']//b", "//p/text()", "//li[2]", "(//li)[2]",
    "//li[last()]/a", "//dt/following-sibling::dd[1]", "//b/..", "//b/../../p", "//td[b]",
    "//span[contains(., 'w1')]", "count(//li)", "normalize-space(//h1)", "//h1 | //h2",
    "//p[not(@class)]", "//p[@class='a' or @id]", "//*[@class='a' and @href]/@href",
    "//*[starts-with(@href, '/1')]", "/html/body/div/p", "/html/@lang", "//a[@href != '/1']",
    "//i[preceding-sibling::b]", "//li[count(../li) > 1]", "//h1/comment()", "//*[@id]/@*",
    "//div[@id = 'x' = false()]", "//p[contains(@class, '')]", "boolean(//table//a)",
]  # fmt: skip
# These ask for no ancestors, so the scan skips the tags between their matches.
ALONE = [
    "h1", "title", "a", "b", "li", "td", "tr", "option", "table", "span", "div", "svg", "path",
    "button", "dialog", "dd", "script", "object", "caption", "rt", "input", "my-long-element",
    ".a", ".cost", ".cost", "[class*=cost]", "b.cost", "#x", "[class*=of]", "[href]", "[hidden]",
    "a::attr(href)", ".cost::attr(class)", "img::attr(class)", "meta[name=k]::attr(content)",
    "[id]::attr(id)", ".cost::text", "h1, .cost", "//h1", "//a/@href", "//*[has-class('cost')]",
]  # fmt: skip
ROWS = ["li", ".a", "tr", "div > p", "//dt", "#x", "a"]
IN_ROW = [
    "b", ".a", "a::attr(href)", "::text", ":scope", "> span", "+ li", "div b", "li:first-child b",
    "p + p", ".//b", "@class", "../@class", "following-sibling::*[1]", "../../h1", ".",
]  # fmt: skip
# Fields that read more than a selector's text.
RICH = [
    {"css": "a", "type": "url"}, {"css": "img::attr(src)", "type": "url"},
    {"css": ".a", "type": "int"}, {"css": "div", "type": "markdown"}, {"css": ".a", "type": "text"},
    {"css": "p", "regex": "w1\\d"}, {"css": "a::attr(href)", "type": "url"},
    {"css": "div", "regex": "\\d+", "type": "int"},
    {"css": "div", "without": ".a b"}, {"css": "li", "without": "li + li b", "type": "sections"},
    {"css": ".a", "without": ".//b[../../h1]", "type": "html"}, {"css": "p", "without": "p > i"},
    {"meta": "k"}, {"microdata": "T.n"}, {"microdata": "*.n", "many": True}, {"jsonld": "T.n"},
    {"css": "script", "json": "n"}, {"pairs": "table"}, {"pairs": "dl"}, {"pairs": "dt"},
    {"pairs": "tr"}, {"pairs": ".a"}, {"pairs": "td"}, {"pairs": "li"}, {"pairs": "div, p"},
    {"pairs": "b"}, {"pairs": ":scope"}, {"column": "w"}, {"css": "h1", "page": True},
    {"rows": "li", "fields": {"a": "b", "b": "../@class"}},
    {"rows": "../*", "fields": {"a": "../../@class", "b": "following-sibling::*"}},
    {"rows": {"table": "table"}, "fields": {"a": {"column": "w"}, "b": "td"}},
    {"rows": {"microdata": "T"}, "fields": {"a": {"json": "n"}, "b": {"jsonld": "T.n"}}},
]  # fmt: skip
RICH_ROWS = [{"table": "table"}, {"table": ".a"}, {"jsonld": "T"}, {"microdata": "T"}, *ROWS]
_TAGS = [
    "div", "div", "p", "p", "span", "span", "a", "b", "i", "font", "nobr", "h1", "h2", "ul", "li",
    "li", "dl", "dt", "dd", "form", "button", "pre", "section", "noscript", "template", "object",
    "my-long-element", "my-long-elements", "blockquote", "dialog", "search", "ruby", "rt", "label",
    "table", "tr", "td", "th", "tbody", "caption", "colgroup", "select", "option", "optgroup",
    "thead", "tfoot", "svg", "path", "title", "desc", "math", "mi", "textarea", "img", "script",
    "base", "selectedcontent", "head", "body", "input", "annotation-xml",
]  # fmt: skip
# Few tags, so that they meet in every order. Their misnesting is what the scan follows.
_TANGLES = [
    ["a", "b", "i", "div", "p", "span", "li", "img"],
    ["a", "b", "h1", "h2", "p", "option", "dialog"],
    ["form", "div", "p", "b", "table", "img", "li"], ["font", "a", "table", "p", "img", "form"],
    ["b", "a", "object", "select", "svg", "button", "nobr", "textarea", "template", "div", "meta"],
]  # fmt: skip
_CHILDREN = {
    "table": ["tr", "tbody", "caption", "colgroup", "thead"],
    "tbody": ["tr"], "thead": ["tr"], "tr": ["td", "th"], "colgroup": ["col"], "ul": ["li"],
    "dl": ["dt", "dd"], "select": ["option", "optgroup"], "optgroup": ["option"], "ruby": ["rt"],
    "svg": ["path", "a", "title", "g"], "g": ["path", "style"], "math": ["mi", "mrow"],
    "head": ["meta", "title", "noscript", "link", "script", "template"],
}  # fmt: skip
_OLD_DOCTYPE = '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN">'
_TEXTS = ["\n", "w", "w: 1.500", "w='", 'cost="', "> &#39;"]
_LEAVES = ("option", "title", "mi", "path", "col", "meta", "link", "script", "style", "textarea")
_ATTRIBUTES = [
    " class=a", ' class="a b"', " class='b'", " CLASS=A", ' class = "b\ta"', " class=&#97;",
    " class=cost", ' class="b COST"', " class='c&#111;st'", " class=o&fjlig;", ' title="cost="',
    " title='\"><h1 class=cost>'", " title=\"='\"", " title = '> <script>'",
    ' class="ab"', " id=x", " id=X", " href='/1'", " href=/2/", ' title="a>b<p class=a>"', " href",
    " data-v='é a'", " xlink:href=/1", "/", " class=b class=a", ' class="a\fb"',
    " name=k content=v", " itemscope itemtype=T", " itemprop=n", " itemscope itemref=x", " hidden",
    " data-long='so that its tag is worth trimming'", " data-long=no-quotes-and-worth-trimming",
    " type=hidden", " encoding=text/html", " color=red", " style=display:none", " multiple",
    " src=s.png", " data-src=l.png", " rowspan=2", " rel=canonical href=https://a.example/",
    ' x=y="z', ' ="class=a', ' a/="', " data-class=a", ' class="b&#32;a"', " class='a\0'",
]  # fmt: skip
_ODDITIES = [
    "<!-- <h1>comment</h1> -->", "<!-->", "<!--->", "<!-- --!>", "<!--!>", "<?php <p> ?>", "</>",
    "</ p>", "<script>document.write('<h1 class=a>x</h1></div>')</script>", "<!doctype html>",
    "<script><!-- <script> </script> <p> --></script>", "<script><!--></script>", "<br>", "</br>",
    "<script><!-- </script >", "<script><!--<script>--></script a='>'>", "<style>p > a {}</STYLE>",
    "<img src=a.png alt=''>", "<image alt=i>", "<input type=hidden class=b>", "<hr>", "<col>",
    "<meta name=k content=v>", "<body class=b>", "<body id=x>", "<html lang=en>", "</body>",
    "</html>", "</head>", "<frameset>", "&amp; &nbsp;&eacute &#x41;", "&#32;", "a < b", "\r\n",
    "\0", "<![CDATA[<p>]]>", "<xmp><p></xmp>", "<iframe><p></iframe>", "<plaintext>", "<é>",
    "<aé>", "\n", "<b><b><b><b>", "<keygen>", "<base href=/b/>", "\ufeff",
    "<noframes><p></noframes>", "</link>", "<form>", "</form>", "<img class=a id=x>",
]  # fmt: skip


def damaged_html(chance, tags=None):
    """A page that is sound but for a few faults, so that the scan gets far enough to meet them."""
    damage, tokens = chance.choice([0, 0.01, 0.03, 0.1, 0.3]), []
    if not tags and chance.random() < 0.5:
        damage, tags = chance.choice([0.02, 0.05, 0.15]), chance.choice(_TANGLES)
    tags = tags or chance.sample(_TAGS, chance.choice([4, 10, 30]))

    def element(tag, depth):
        name = tag.upper() if chance.random() < 0.05 else tag
        name += " type=application/ld+json" if tag == "script" else ""
        some = _ATTRIBUTES[: len(_ATTRIBUTES) if damage > 0.02 else -6]
        tokens.append(f"<{name}{''.join(chance.choices(some, k=chance.choice([0, 0, 1, 1, 2])))}>")
        for _ in range(chance.randrange(5 if depth < 2 else 3) if depth < 6 else 0):
            if tag == "script":
                tokens.append(f'{{"@type": "T", "n": {len(tokens)}}}')
            elif tag in _LEAVES or (tag not in _CHILDREN and chance.random() < 0.3):
                tokens.append(chance.choice([f"w{len(tokens)}", f" w{len(tokens)} ", *_TEXTS]))
            else:
                element(chance.choice(_CHILDREN.get(tag, tags)), depth + 1)
        is_optional = tag in ("p", "li", "dt", "dd", "td", "tr", "option", "tbody", "head")
        if tag not in ("col", "meta", "link") and not (is_optional and chance.random() < 0.4):
            tokens.append(f"</{name.split()[0]}>")

    tokens += chance.choice([["<!doctype html>", "<html>"], ["<html lang=de>"], [], [_OLD_DOCTYPE]])
    if chance.random() < 0.6:
        element("head", 1)
    tokens += chance.choice([["<body>"], ["<body>"], []])
    for _ in range(chance.randint(1, 5)):
        element(chance.choice(tags), 0)
    for at in reversed(range(len(tokens))):
        if chance.random() < damage:
            tag = chance.choice(chance.choice([tags, _TAGS]))
            stray = [f"</{tag}>", f"<{tag}{chance.choice(_ATTRIBUTES)}>", chance.choice(_ODDITIES)]
            tokens[at:at] = [chance.choice([*stray, "w"])] if chance.random() < 0.8 else []
            if chance.random() < 0.3:
                del tokens[at]
    html = "".join(tokens)
    return html[: chance.randint(0, len(html))] if chance.random() < 0.05 else html


def random_spec(chance):
    # Only a spec that reads no markup has its short pages read by the other parser.
    ways = chance.choice([[{"type": "html"}], [{"raw": True}, {}]])

    def field(selectors):
        how = chance.choice(ways)
        return {"selector": chance.choice(selectors), "many": chance.random() < 0.4, **how}

    if chance.random() < 0.3:
        ways = [{}] * 6 + [{"raw": True}, {"type": "int"}, {"type": "url"}]
        fields = {f"f{n}": field(ALONE) for n in range(chance.choice([1, 1, 2, 4]))}
        return Spec(fields, require=chance.choice(ALONE) if chance.random() < 0.1 else None)
    while chance.random() < 0.4:
        fields = {f"f{n}": chance.choice(RICH) for n in range(chance.randint(1, 2))}
        rows = chance.choice([None, chance.choice(RICH_ROWS)])
        with suppress(SpecError):  # Not every field suits every kind of row.
            return Extractor(Spec(fields, rows=rows)).spec
    on_page = chance.choice([CSS, CSS + XPATH])
    if chance.random() < 0.25:
        fields = {f"f{n}": field(IN_ROW) for n in range(chance.randint(1, 2))}
        return Spec(fields, rows=chance.choice(ROWS))
    fields = {f"f{n}": field(on_page) for n in range(chance.choice([1, 1, 2, 4]))}
    return Spec(fields, require=chance.choice(on_page) if chance.random() < 0.1 else None)


@functools.cache
def compiled_scan():
    machine_code.build(SCAN)
    scan = machine_code.load(SCAN, PROTOTYPE)
    assert scan, "The scan did not compile. `fuzz_projection.py 1` shows why."
    return scan


class Comparison:
    """One spec, read with projection and without."""

    def __init__(self, spec, scan=None):
        self.spec, self.extract, self._whole = spec, Extractor(spec), Extractor(spec)
        self._whole.project, projector = None, self.extract.project
        self.anchors = projector.anchors
        self.project = self.anchors is not None and Program(
            self.anchors, projector.attributes, scan or compiled_scan()
        )
        projector.program, projector._keeps_base = self.project or None, True

    def check(self, body):
        """Fail unless the values are the same. Returns the short page."""
        self.project.scan.pages_walked = 0  # Or it would soon stop trying to skip.
        page, short = Page(body, "a.html", charset="utf-8"), self.project(body)
        self.project.scan.pages_walked = 0
        assert self.extract(page) == self._whole(page), (self.spec, body[:3000], short[:3000])
        return short
