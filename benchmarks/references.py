"""Sites for `auto.py --references`, with model-labelled fields: an XPath and a pattern for each.

Nine are Debian's libcommons-lang3-java-doc, git-doc, libjsoncpp-doc, cppreference-doc-en-html,
cmake-doc, libghc-lens-doc, qtbase5-doc-html, libpango1.0-doc and nodejs-doc. The last is the ten
pages of one shop in WCXB.
"""

import gzip
import json
import random

from harness import REAL_DATA
from suggest import reference

PAGES = 40
MANUALS = {
    "Javadoc": ("doc/libcommons-lang3-java/api/org/apache/commons/lang3", "[!ce]*/[A-Z]*.html", {
        "title": ("//h1", ".+"),
        "package": ('//div[@class="sub-title"]/a', ".+"),
        "signature": ('//div[@class="type-signature"]', ".+"),
        "since": ('//*[@id="class-description"]//dt[.="Since:"]/following-sibling::dd', ".+"),
    }),
    "AsciiDoc": ("doc/git-doc", "git-[a-r]*.html", {
        "title": ("//h1", ".+"),
        "purpose": ('//div[@id="header"]//p', ".+"),
        "synopsis": ('//h2[@id="_synopsis"]/following-sibling::div', ".+"),
    }),
    "Doxygen": ("doc/libjsoncpp-doc", "[cs][lt][ar]*_1_1*[!s].html", {
        "title": ('//div[@class="title"]', ".+"),
        "header": ('//div[@class="contents"]/p/code[starts-with(., "#include")]/a', ".+"),
        "brief": ('//div[@class="contents"]/p[a="More..."]', r".+(?= More\.\.\.)"),
    }),
    "MediaWiki": ("cppreference/doc/html/en", "c/[ns]*/*/[a-z]*.html", {
        "title": ("//h1", ".+"),
        "header": ('//tr[@class="t-dsc-header"]//code', ".+"),
        "declaration": ('//tr[starts-with(@class, "t-dcl")]/td[1]', ".+"),
        "section": ('//span[@class="subpages"]/a[last()]', ".+"),
    }),
    "Sphinx": ("doc/cmake-data/html", "policy/*.html", {
        "title": ("//h1", ".+(?=¶)"),
        "added": ('//section/div[@class="versionadded"]', ".+"),
        "summary": ("//section/p", ".+"),
    }),
    "Haddock": ("doc/libghc-lens-doc/html", "[CD]*.html", {
        "module": ('//div[@id="module-header"]/p', ".+"),
        "copyright": ('//th[.="Copyright"]/following-sibling::td', ".+"),
        "stability": ('//th[.="Stability"]/following-sibling::td', ".+"),
        "portability": ('//th[.="Portability"]/following-sibling::td', ".+"),
        "safety": ('//th[.="Safe Haskell"]/following-sibling::td', ".+"),
    }),
    "QDoc": ("qt5/doc/qtwidgets", "q[a-z]*[bgmnotuwxy].html", {
        "title": ("//h1", ".+"),
        "brief": ('//h1/following-sibling::p[a="More..."]', r".+(?= More\.\.\.)"),
        "header": ('//td[normalize-space()="Header:"]/following-sibling::td', ".+"),
        "since": ('//td[normalize-space()="Since:"]/following-sibling::td', ".+"),
        "inherits": ('//td[normalize-space()="Inherits:"]/following-sibling::td/a', ".+"),
    }),
    "gi-docgen": ("doc/libpango1.0-doc/reference/Pango", "method.*.html", {
        "title": ("//h1", ".+"),
        "declaration": ('//div[contains(@class, "c-decl")]', ".+"),
        "description": ('//h4[@id="description"]/following-sibling::div[@class="docblock"]', ".+"),
    }),
    "Node": ("doc/nodejs/api", "[b-z]*.html", {
        "title": ('//div[@id="apicontent"]/h2', ".+(?=#)"),
        "stability": ('//div[@id="apicontent"]/blockquote', "(?<=Stability: ).+"),
        "summary": ('//div[@id="apicontent"]/p', ".+"),
    }),
}  # fmt: skip
SHOP = {
    "name": ('//*[@id="appHubAppName"]', ".+"),
    "developer": ('//*[@id="developers_list"]/a', ".+"),
    "publisher": ('//div[@class="dev_row"][div="Publisher:"]//a', ".+"),
    "released": ('//div[@class="release_date"]/div[@class="date"]', ".+"),
    "summary": ('//div[@class="game_description_snippet"]', ".+"),
}


def sites(share):
    """Each site's name, its pages by file name, and its fields. `share` is like /usr/share."""
    for site, (folder, glob, fields) in MANUALS.items():
        paths = sorted((share / folder).glob(glob))
        paths = random.Random(0).sample(paths, min(PAGES, len(paths)))
        yield site, {f"{n:02}.html": path.read_bytes() for n, path in enumerate(paths)}, fields
    with gzip.open(REAL_DATA / "main-text/truth.jsonl.gz") as lines:
        paths = [p["path"] for p in map(json.loads, lines) if "steampowered.com/app/" in p["url"]]
    packed = [(REAL_DATA / "main-text" / path).read_bytes() for path in paths]
    yield "Shop", {f"{n:02}.html": gzip.decompress(each) for n, each in enumerate(packed)}, SHOP


def truth_of(source, fields):
    """The labelled values of each page in the folder, the page with the most of them first."""
    found = {path.name: reference(path, fields) for path in sorted(source.iterdir())}
    truth = {page: {k: [v] if v else [] for k, v in own.items()} for page, own in found.items()}
    return dict(sorted(truth.items(), key=lambda each: -sum(map(len, each[1].values()))))
