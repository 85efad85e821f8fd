"""How often a spec suggested from one page reads a site's other pages right, and how fast.

A value is right if it equals the reference, and a null is right where the page has no value.
The pages that are scored are not all in the sample, and their values are never shown to `suggest`.
The manuals come from Debian's postgresql-doc-15, python3.11-doc, sqlite3-doc, apache2-doc,
octave-doc, libglib2.0-doc and erlang-doc. One that is not installed is left out.
"""

import argparse
import random
import re
import statistics
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import turbohtml

from harness import PIPELINE, REAL_DATA, Program, scratch, time_once
from pipeline import Page, UsageError, suggest_spec
from pipeline.extraction.rows import Extractor
from shops import real_shops, write_shop

POSTGRESQL = Path("/usr/share/doc/postgresql-doc-15/html")
PYTHON = Path("/usr/share/doc/python3.11/html")
SQLITE = Path("/usr/share/doc/sqlite3")
APACHE = Path("/usr/share/doc/apache2-doc/manual")
OCTAVE = Path("/usr/share/doc/octave/octave.html")
GLIB = Path("/usr/share/gtk-doc/html")
ERLANG = Path("/usr/share/doc/erlang-doc")
# Site: its pages, and for each field the XPath and pattern that define its value.
MANUALS = {
    "PostgreSQL manual, all pages": (POSTGRESQL, "*.html", {
        "title": ('//div[@class="navheader"]//tr[1]/th', ".+"),
        "parent": ('//div[@class="navheader"]//tr[2]/th', ".+"),
        "next": ('//a[@accesskey="n"]/@href', ".+"),
    }),
    "PostgreSQL manual, SQL commands": (POSTGRESQL, "sql-[a-r]*.html", {
        "command": ('//div[@class="refnamediv"]/h2', ".+"),
        "purpose": ('//div[@class="refnamediv"]/p', "(?<= — ).+"),
        "synopsis": ('//div[@class="refsynopsisdiv"]//pre', ".+"),
    }),
    "Python library reference": (PYTHON, "library/*.html", {
        "title": ("//h1", ".+(?=¶)"),
        "source": ('//p[strong[starts-with(., "Source code")]]/a', ".+"),
        "previous": ('//h4[.="Previous topic"]/following-sibling::p', ".+"),
        "next": ('//link[@rel="next"]/@href', ".+"),
    }),
    "SQLite, C interface": (SQLITE, "c3ref/*.html", {
        "title": ('//div[@class="nosearch"]/h2', ".+"),
        "signature": ("//blockquote/pre", ".+"),
    }),
    "SQLite, releases": (SQLITE, "releaselog/*.html", {
        "version": ("//h2", r"(?<=Release )\S+"),
        "date": ("//h2", r"(?<=On )\S+"),
        "first_change": ("//ol/li", ".+"),
    }),
    "Apache modules": (APACHE, "en/mod/m*.html", {
        "module": ("//h1", r"\S+$"),
        "description": ('//table[@class="module"]//tr[th="Description:"]/td', ".+"),
        "status": ('//table[@class="module"]//tr[th="Status:"]/td', ".+"),
        "file": ('//table[@class="module"]//tr[contains(th, "File:")]/td', ".+"),
        "summary": ('//h3[.="Summary"]/following-sibling::p', ".+"),
        "first_directive": ('//ul[@id="toc"]/li', ".+"),
    }),
    "Octave manual": (OCTAVE, "[A-W]*.html", {
        "title": ("//title", r".+(?= \(GNU Octave)"),
        "next": ('//a[@accesskey="n"]', ".+"),
        "up": ('//a[@accesskey="u"]', ".+"),
        "first_function": ('//dl[@class="def"]/dt//strong', ".+"),
    }),
    "GLib reference": (GLIB, "gio/G*.html", {
        "name": ('//span[@class="refentrytitle"]', ".+"),
        "purpose": ('//div[@class="refnamediv"]//p', "(?<= — ).+"),
        "include": ('//h2[.="Includes"]/following-sibling::pre', ".+"),
        "first_function": ('//td[@class="function_name"]/a', ".+"),
        "next": ('//a[@accesskey="n"]/@href', ".+"),
    }),
    "Erlang modules": (ERLANG, "lib/stdlib-*/doc/html/*.html", {
        "module": ("//h1", ".+"),
        "summary": ('//div[contains(@class, "module-summary-body")]', ".+"),
        "description": ('//div[contains(@class, "description-body")]/p[normalize-space()]', ".+"),
        "first_function": ('//article[@class="func"]//span[@class="title-name"]', ".+"),
    }),
}  # fmt: skip


class Tally:
    """Right answers by field, and pages whose every field is right."""

    def __init__(self):
        self.values = defaultdict(list)
        self.pages = []
        self.sites = []

    def add(self, source, example, truths, verbose):
        examples = {name: value for name, value in truths[example].items() if value}
        try:
            suggestion = suggest_spec(source, example, examples)
            extract, names = Extractor(suggestion.spec), list(suggestion.spec.fields)
        except UsageError as error:
            suggestion, extract = error, None
        marks, wrong = [], {}
        for path, truth in truths.items():
            if path == example:
                continue
            rows = extract(Page((source / path).read_bytes(), path)).rows if extract else []
            # Several rows for one page are wrong, whatever the first holds.
            row = dict(zip(names, rows[0], strict=False)) if len(rows) == 1 else {}
            right = {name: bool(row) and row.get(name) == truth[name] for name in examples}
            for name, is_right in right.items():
                self.values[name].append(is_right)
                if not is_right:
                    wrong.setdefault(name, []).append((path, row.get(name), truth[name]))
            marks.append(all(right.values()))
        self.pages += marks
        self.sites.append(statistics.mean(marks))
        if verbose and self.sites[-1] < 0.9:
            print(f"\n{source.name}/{example}: {self.sites[-1]:.0%} {examples}\n{suggestion}")
            for name, cases in wrong.items():
                print(f"  {name} is wrong on {len(cases)}: {str(cases[:2])[:300]}")

    def line(self, title):
        fields = ", ".join(f"{k} {statistics.mean(v):.1%}" for k, v in sorted(self.values.items()))
        good = sum(share >= 0.8 for share in self.sites)
        return (
            f"| {title} | {len(self.pages):,} | {statistics.mean(self.pages):.1%} "
            f"| {good} of {len(self.sites)} | {fields} |"
        )


def reference(path, fields):
    document, values = turbohtml.parse(path.read_text("utf-8", "replace")), {}
    for name, (xpath, pattern) in fields.items():
        match = re.search(pattern, " ".join(document.xpath(f"string({xpath})").split()))
        values[name] = match and match[0]
    return values


def real_siblings(shops, verbose):
    """From each real page to the other real pages of its shop, by their published labels."""
    tally, hosts = Tally(), defaultdict(list)
    for shop in shops:
        hosts[urlsplit(shop.truth["url"]).hostname].append(shop)
    for host, pages in hosts.items():
        with scratch() as folder:
            (source := folder / host).mkdir()
            for shop in pages:
                (source / f"{shop.name}.html").write_text(shop.markup, encoding="utf-8-sig")
            for example in pages if len(pages) > 1 else ():
                shown = {name: text for name, text in example.shown.items() if name != "name"}
                truths = {
                    f"{shop.name}.html": {name: Labelled(name, shop.truth) for name in shown}
                    for shop in pages
                }
                page = f"{example.name}.html"
                tally.add(source, page, truths | {page: shown}, verbose)
    return tally


class Labelled:
    """Equal to any of a field's accepted values, whatever its case or a price's notation."""

    def __init__(self, name, truth):
        self.name, self.accepted = name, truth.get(name, [])

    def __eq__(self, value):
        if value is None or not self.accepted:
            return value is None and not self.accepted
        # The labels give Chile's 24.990 pesos as 24.99.
        is_cut = (
            self.name == "price" and "." in value and value.rstrip("0").rstrip(".") in self.accepted
        )
        return is_cut or self._plain(value) in map(self._plain, self.accepted)

    def __repr__(self):
        return repr(self.accepted)

    def _plain(self, value):
        if self.name != "price":
            return value.casefold()
        whole, cents = re.fullmatch(r"(.*?)(?:[.,](\d\d?))?", value).groups("")
        return re.sub(r"[., ]", "", whole), cents.rstrip("0")


def command(source, page, values):
    examples = [f"{name}={value}" for name, value in values.items() if value]
    return Program([*PIPELINE, "suggest", source, "--page", page, "--example", *examples])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=60, help="scored pages of each site")
    parser.add_argument("--examples", type=int, default=5, help="example pages of each manual")
    parser.add_argument("--shops", type=int, default=10, help="derived shops in each group")
    parser.add_argument("--only", choices=["manuals", "real", "tuned", "held-back"])
    parser.add_argument("--manual", default="", help="a pattern for the titles of manuals")
    parser.add_argument("--verbose", action="store_true", help="print the specs that miss")
    options = parser.parse_args()
    lines, seconds = [], defaultdict(list)
    for title, (source, glob, fields) in MANUALS.items():
        if options.only not in (None, "manuals") or not source.is_dir():
            continue
        if not re.search(options.manual, title):
            continue
        paths = sorted(source.glob(glob))
        random.Random(0).shuffle(paths)
        paths = paths[: options.pages]
        truths = {path.relative_to(source).as_posix(): reference(path, fields) for path in paths}
        examples = [path for path, truth in truths.items() if all(truth.values())]
        if not examples:
            continue
        tally = Tally()
        for example in examples[: options.examples]:
            tally.add(source, example, truths, options.verbose)
        seconds[title].append(time_once(command(source, examples[0], truths[examples[0]])))
        lines.append(tally.line(title))
    shops = list(real_shops()) if REAL_DATA.is_dir() and options.only != "manuals" else []
    if shops and options.only in (None, "real"):
        lines.append(real_siblings(shops, options.verbose).line("Real pages of one shop"))
    for half in ("tuned", "held-back"):
        some = [shop for shop in shops if shop.is_held_back == (half == "held-back")]
        if options.only not in (None, half) or not some:
            continue
        tally, title = Tally(), f"Derived shops, {half}"
        for shop in some[: options.shops]:
            with scratch() as folder:
                truths = write_shop(shop, source := folder / shop.name, options.pages)
                tally.add(source, "p000.html", truths, options.verbose)
                seconds[title].append(time_once(command(source, "p000.html", shop.shown)))
        lines.append(tally.line(title))
    print("\n| Site | Pages scored | Every field right | Specs at 80% or more | By field |")
    print("|---|---|---|---|---|", *lines, sep="\n")
    print("\n| `pipeline suggest`, 50 pages | Runs | Median seconds | Slowest |\n|---|---|---|---|")
    for title, taken in seconds.items():
        print(f"| {title} | {len(taken)} | {statistics.median(taken):.2f} | {max(taken):.2f} |")


if __name__ == "__main__":
    main()
