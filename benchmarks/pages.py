"""The main job against hand-written scripts: `python benchmarks/pages.py [WORKLOAD ...]`."""

import argparse
import shutil
import sys
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

import corpus
from contest import Workload
from harness import PIPELINE, REAL_DATA, Program, print_race, race, scratch, time_once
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
FROSTWORK = {
    "title": "title::text",
    **{name: f"normalize-space({XPATH[name]})" for name in ("name", "price", "sku")},
}
SLOW_SHARE = REAL_DATA.parent / "tools" / "slow-share"


def mixed(folder: Path, count: int, rounds: int) -> None:
    work = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), count), CSS, FROSTWORK)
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
    work = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), 5 * count), CSS, FROSTWORK)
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
    work = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), count), CSS, FROSTWORK)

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
        Workload(mirror, css, FROSTWORK).contest(title, ["selectolax", "frostwork"], rounds)
        shutil.rmtree(folder / host)


def docs(folder: Path, count: int, rounds: int) -> None:
    if not (pages := corpus.manual_pages()):
        print("No Python docs: install python3.11-doc.")
        return
    css = {name: CSS[name] for name in ("title", "name", "canonical")}
    work = Workload(corpus.link_tree(folder / "m", pages, count), css, FROSTWORK)
    work.contest(f"{count:,} pages of Python's docs", ["selectolax", "frostwork"], rounds)


def first(folder: Path, count: int, rounds: int) -> None:
    """A machine's first run, which finds no compiled scan."""
    work = Workload(corpus.link_tree(folder / "m", corpus.real_pages(), count), CSS)
    (cache := folder / "cache").mkdir()
    run = work.ours()
    programs = {
        "html-pipeline, empty cache": Program(
            run.command, run.output, {"XDG_CACHE_HOME": str(cache)}
        ),
        "multiprocessing + selectolax": work.peer("selectolax"),
    }
    turns = []
    for _ in range(rounds):
        # The peer goes first, so that it never shares the cores with the compiler.
        turns.append(race(dict(reversed(programs.items())), 1))
        wait_until_compiled(cache)
        shutil.rmtree(cache)
    work.agreement(*programs.values())
    print_race(f"{count:,} mixed pages", race(programs, 0, turns))


def wait_until_compiled(cache: Path) -> None:
    build = f"from pipeline.native.machine_code import build; build({SCAN!r})"
    time_once(Program([sys.executable, "-c", build], None, {"XDG_CACHE_HOME": str(cache)}))


WORKLOADS = {each.__name__: each for each in (mixed, large, hundred, share, shops, docs, first)}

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
