"""The main job against hand-written scripts: `python benchmarks/pages.py [WORKLOAD ...]`."""

import argparse
import shutil
import sys
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

import corpus
from contest import Workload
from harness import PIPELINE, REAL_DATA, Program, print_race, race, scratch
from pipeline.extraction.projection.program import SCAN
from pipeline.guard.pool import ENVIRONMENT
from pipeline.native import machine_code

CSS = {
    "title": "title",
    "name": "h1",
    "price": "[class*=price]",
    "sku": "[itemprop=sku]",
    "og_title": 'meta[property="og:title"]::attr(content)',
    "canonical": "link[rel=canonical]::attr(href)",
}
XPATH = {
    "title": "//title",
    "name": "//h1",
    "price": '//*[contains(@class,"price")]',
    "sku": '//*[@itemprop="sku"]',
    "og_title": '//meta[@property="og:title"]/@content',
    "canonical": '//link[@rel="canonical"]/@href',
}
SLOW_SHARE = REAL_DATA.parent / "tools" / "slow-share"
PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")


def mixed(folder: Path, count: int, rounds: int) -> None:
    work = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), count), CSS, XPATH)
    bare = [sys.executable, Path(__file__).with_name("unguarded.py"), work.source, folder / "bare"]
    more = {
        "html-pipeline, XPath": work.ours("xpath", XPATH),
        "html-pipeline less resume and isolation": Program(
            [*bare, work.ours().command[-1]], folder / "bare", ENVIRONMENT
        ),
    }
    work.contest(
        f"{count:,} mixed pages", ["selectolax", "frostwork", "parsel", "dask"], rounds, more
    )


def large(folder: Path, count: int, rounds: int) -> None:
    """Enough pages for start-up not to count."""
    work = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), 5 * count), CSS, XPATH)
    more = {"html-pipeline, XPath": work.ours("xpath", XPATH)}
    work.contest(f"{5 * count:,} mixed pages", ["selectolax", "frostwork"], rounds, more)


def hundred(folder: Path, count: int, rounds: int) -> None:
    run = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), 100), CSS).ours()
    preview = Program([*PIPELINE, "preview", folder / "m", *run.command[-2:]])
    programs = {"run": run, "preview": preview, "--help": Program([*PIPELINE, "--help"])}
    print_race("100 pages", race(programs, rounds))


def share(folder: Path, count: int, rounds: int) -> None:
    if not SLOW_SHARE.exists():
        print(f"No slow share: {SLOW_SHARE} is absent.")
        return
    work = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), count), CSS, XPATH)

    def slowed(program: Program) -> Program:
        return Program([SLOW_SHARE, 5, work.source, *program.command], program.output)

    programs = {
        "html-pipeline, slow share": slowed(work.ours()),
        "html-pipeline, local disk": work.ours(),
        "multiprocessing + frostwork, slow share": slowed(work.peer("frostwork")),
    }
    print_race(f"{count:,} mixed pages, 5 ms an open", race(programs, rounds))


def shops(folder: Path, count: int, rounds: int) -> None:
    """Every third shop, each with those of the six fields that its pages have."""
    for host, real in list(corpus.real_shops().items())[::3]:
        trees = [LexborHTMLParser(page) for page in real]
        css = {
            name: selector
            for name, selector in CSS.items()
            if all(tree.css_first(selector.partition("::")[0]) for tree in trees)
        }
        mirror = corpus.link_tree(folder / host / "m", corpus.vary(real, 200), count)
        title = f"{host}: {count:,} pages of {len(real[0]) // 1000} kB, {len(css)} fields"
        Workload(mirror, css, XPATH).contest(title, ["selectolax", "frostwork"], rounds)
        shutil.rmtree(folder / host)


def docs(folder: Path, count: int, rounds: int) -> None:
    pages = [path.read_bytes() for path in sorted(PYTHON_DOCS.rglob("*.html"))]
    if not pages:
        print("No Python docs: install python3.11-doc.")
        return
    css = {name: CSS[name] for name in ("title", "name", "canonical")}
    work = Workload(corpus.link_tree(folder / "m", pages, count), css, XPATH)
    work.contest(f"{count:,} pages of Python's docs", ["selectolax", "frostwork"], rounds)


def listings(folder: Path, count: int, rounds: int) -> None:
    pages = [corpus.listing_page(number, rows=100) for number in range(500)]
    css = {
        "name": "h2",
        "price": ".price",
        "brand": ".brand",
        "note": ".note",
        "link": "a::attr(href)",
    }
    work = Workload(corpus.link_tree(folder / "m", pages, count), css, rows="li.offer")
    work.contest(f"{count:,} listings of 100 rows", ["selectolax"], rounds)


def small(folder: Path, count: int, rounds: int) -> None:
    pages = [corpus.small_page(number) for number in range(5000)]
    work = Workload(corpus.link_tree(folder / "m", pages, 20 * count), CSS, XPATH)
    work.contest(f"{20 * count:,} pages of 2 kB", ["selectolax", "frostwork"], rounds)


WORKLOADS = {
    each.__name__: each for each in (mixed, large, hundred, share, shops, docs, listings, small)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"from: {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    machine_code.build(SCAN)  # As on any machine after its first long run.
    for name in options.workloads or WORKLOADS:
        with scratch() as folder:
            WORKLOADS[name](folder, options.pages, options.rounds)
