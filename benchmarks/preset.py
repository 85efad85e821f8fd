"""The product preset against labelled shop pages, and its speed beside extruct's.

The labels are those of scrapinghub/product-extraction-benchmark (Zyte, MIT). The rules were
written while looking only at the "tuning" shops.
"""

import argparse
import gzip
import hashlib
import json
import sys
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.parquet as pq

from corpus import link_tree, real_pages
from harness import PIPELINE, REAL_DATA, Program, print_race, race, scratch, time_once

_CAN_BE_HAD = {"InStock", "LimitedAvailability", "OnlineOnly", "InStoreOnly", "PreOrder"}
SCORED = {
    "price": Decimal,
    "sku": str,
    "gtin": str,
    "brand": str.casefold,
    "availability": _CAN_BE_HAD.__contains__,
}
EXTRUCT = """
import multiprocessing, pathlib, sys
import extruct

def read(path):
    return len(extruct.extract(path.read_bytes(), errors="ignore"))

if __name__ == "__main__":
    with multiprocessing.Pool() as pool:
        pool.map(read, list(pathlib.Path(sys.argv[1]).rglob("*.html")), chunksize=4)
"""


def preset(site: Path, out: Path) -> Program:
    return Program([*PIPELINE, "run", site, out, "--preset", "product"], out)


def shop_of(labels: dict) -> str:
    return urlsplit(labels["url"]).hostname.removeprefix("www.")


def held_back_shops(truth: dict) -> set[str]:
    """A third of the shops, drawn by the digests of their names."""
    digests = {
        shop: hashlib.sha256(shop.encode()).digest() for shop in map(shop_of, truth.values())
    }
    drawn = sorted(digests, key=lambda shop: (digests[shop][0] % 3, digests[shop]))
    return set(drawn[: len(drawn) // 3])


def f1(name: str, truth: dict, rows: dict) -> float:
    """A value counts if it is one of the page's labels. A wrong one is a miss and a false hit."""
    same, right, given, wanted = SCORED[name], 0, 0, 0
    for page, labels in truth.items():
        value, accepted = rows.get(page, {}).get(name), labels.get(name, [])
        given += value is not None
        wanted += bool(accepted)
        right += value is not None and same(value) in map(same, accepted)
    return 2 * right / (given + wanted)


def print_accuracy(folder: Path) -> None:
    truth = json.loads((REAL_DATA / "product-truth.json").read_text(encoding="utf-8"))
    (site := folder / "labelled").mkdir()
    for path in REAL_DATA.glob("pages/*/*.html.gz"):
        (site / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    time_once(preset(site, folder / "scored"))
    table = pq.read_table(folder / "scored" / "data")
    rows = {row["_path"].removesuffix(".html"): row for row in table.to_pylist()}
    print(f"\nF1\n\n| Shops | Pages | {' | '.join(SCORED)} |\n{'|---' * (len(SCORED) + 2)}|")
    held = held_back_shops(truth)
    for title, sides in (("tuning", [False]), ("held back", [True]), ("all", [False, True])):
        part = {
            page: labels for page, labels in truth.items() if (shop_of(labels) in held) in sides
        }
        scores = " | ".join(f"{f1(name, part, rows):.3f}" for name in SCORED)
        print(f"| {title} ({len(set(map(shop_of, part.values())))}) | {len(part)} | {scores} |")
    articles = len(list(site.iterdir())) - len(truth)
    print(f"\nShop pages skipped: {len(truth.keys() - rows.keys())} of {len(truth)}.")
    print(f"Articles taken for products: {len(rows.keys() - truth.keys())} of {articles}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=660, help="pages to time; 0 for none")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    if not REAL_DATA.is_dir():
        sys.exit(f"The labelled pages are not in {REAL_DATA}. Set PIPELINE_DATA.")
    with scratch() as folder:
        print_accuracy(folder)
        if options.pages:
            site = link_tree(folder / "site", real_pages("product"), options.pages)
            (script := folder / "with_extruct.py").write_text(EXTRUCT)
            programs = {
                "pipeline run --preset product": preset(site, folder / "out"),
                "extruct.extract in a process pool": Program([sys.executable, script, site]),
            }
            print_race(f"{options.pages:,} shop pages", race(programs, options.rounds))


if __name__ == "__main__":
    main()
