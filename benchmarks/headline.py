"""Five kinds of spec on seven sets of pages, against the frostwork pool: `python headline.py`.

It prints each cell's ratio, their geometric mean and the worst. A spec runs on the sets that hold
what it asks for. Name cells as `list/old`, or many of them as `list` or `old`.
"""

import argparse
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import corpus
from contest import Workload
from harness import cpu_clock, race, scratch
from pages import CSS, FROSTWORK
from pipeline.extraction.projection.program import SCAN
from pipeline.native import machine_code

# Each set's pages, and how many of them it takes for each of `--pages`.
SETS = {
    "shops": (corpus.real_pages, 1),
    "modern": (corpus.modern_pages, 1),
    "old": (corpus.old_pages, 0.8),
    "manual": (corpus.manual_pages, 1),
    "small": (lambda: [corpus.small_page(number) for number in range(5000)], 4),
    "listings": (lambda: corpus.modern_pages("listing", "collection"), 0.2),
    "offers": (lambda: [corpus.listing_page(number, rows=100) for number in range(500)], 0.2),
}
LIST = {
    "title": "title",
    "name": "h1",
    "cost": ".price",
    "about": "meta[name=description]::attr(content)",
    "amount": "[itemprop=price]::attr(content)",
    "images": {"css": "img::attr(src)", "many": True},
}
TYPED = {
    "title": "title",
    "amount": {"css": "[itemprop=price]::attr(content)", "type": "float"},
    "width": {"css": 'meta[property="og:image:width"]::attr(content)', "type": "int"},
    "published": {
        "css": 'meta[property="article:published_time"]::attr(content)',
        "type": "datetime",
    },
    "canonical": {"css": "link[rel=canonical]::attr(href)", "type": "url"},
}
JSON_LD = {
    "name": {"jsonld": "Product.name"},
    "sku": {"jsonld": "Product.sku"},
    "currency": {"jsonld": "Product.offers.priceCurrency"},
    "headline": {"jsonld": "Article|NewsArticle|BlogPosting.headline"},
}
ITEM = {"link": "a::attr(href)", "image": "img::attr(src)", "text": ":scope"}
OFFER = {"name": "h2", "price": ".price", "brand": ".brand", "note": ".note"}
_GENERAL = ("shops", "modern", "old", "manual", "small")
# Fields, frostwork's selectors for their texts, and rows.
CELLS = {
    **{f"first/{pages}": (CSS, FROSTWORK, None) for pages in _GENERAL},
    **{f"list/{pages}": (LIST, FROSTWORK, None) for pages in _GENERAL},
    **{f"typed/{pages}": (TYPED, FROSTWORK, None) for pages in ("shops", "modern")},
    **{f"jsonld/{pages}": (JSON_LD, {}, None) for pages in ("shops", "modern")},
    "rows/listings": (ITEM, {"text": (" ::text", "join", "")}, "li"),
    "rows/offers": (
        OFFER | {"link": "a::attr(href)"},
        {name: f"{css}::text" for name, css in OFFER.items()},
        "li.offer",
    ),
}


def ratio(cell: str, mirror: Path, rounds: int, clock: Callable[[], float]) -> float:
    """The peer's time over ours, which is printed as a row too."""
    work = Workload(mirror, *CELLS[cell])
    programs = {"ours": work.ours(), "peer": work.peer("frostwork")}
    ours, peer = race(programs, rounds, clock=clock).values()
    share = work.agreement(*programs.values())
    print(f"| {cell} | {ours:.2f} | {peer:.2f} | {peer / ours:.2f} | {share:.1%} |", flush=True)
    return peer / ours


def main(names: list[str], count: int, rounds: int, clock: Callable[[], float]) -> None:
    machine_code.build(SCAN)  # As on any machine after its first long run.
    cells = [cell for cell in CELLS if not names or {cell, *cell.split("/")} & {*names}]
    ratios = {}
    print("| Cell | Seconds | frostwork | Ratio | Values that agree |\n|---|---|---|---|---|")
    with scratch() as folder:
        for name, (load, scale) in SETS.items():
            if not (wanted := [cell for cell in cells if cell.endswith(f"/{name}")]):
                continue
            if not (pages := load()):
                print(f"The set {name} is absent, so the mean leaves it out.")
                continue
            mirror = corpus.link_tree(folder / "m", pages, int(count * scale))
            ratios |= {cell: ratio(cell, mirror, rounds, clock) for cell in wanted}
            shutil.rmtree(mirror)
    worst = min(ratios, key=ratios.get)
    mean = statistics.geometric_mean(ratios.values())
    print(f"\nGeometric mean {mean:.2f}. Worst: {worst}, {ratios[worst]:.2f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", help=f"from: {', '.join(CELLS)} (default: all)")
    parser.add_argument("--pages", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    options = parser.parse_args()
    main(
        options.cells,
        options.pages,
        options.rounds,
        cpu_clock if options.cpu else time.perf_counter,
    )
