"""The pages that benchmarks read."""

import gzip
import json
import os
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from harness import REAL_DATA

# Text between tags, and the attribute values that describe or link to a product.
_CONTENT = re.compile(rb'(?<=>)\s*[^<>\s][^<>]*(?=<)|(?:href|src|alt|title|content)="[^"<>]+(?=")')
_PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
_WORDS = ["oak", "ash", "table", "chair", "solid", "oiled", "small", "wide", "drawer", "shelf"]


def real_pages(kind: str = "*") -> list[bytes]:
    """The real `product` or `article` pages, or generated ones where those are absent."""
    paths = sorted(REAL_DATA.glob(f"pages/{kind}/*.html.gz"))
    if paths:
        return [gzip.decompress(path.read_bytes()) for path in paths]
    print(f"No real pages in {REAL_DATA}: using generated ones.")
    return [listing_page(number, rows=1000) for number in range(145)]


def modern_pages(*kinds: str) -> list[bytes]:
    """Every third of WCXB's pages, or all of some kinds."""
    if not (truth := REAL_DATA / "main-text" / "truth.jsonl.gz").exists():
        return []
    labels = list(map(json.loads, gzip.decompress(truth.read_bytes()).splitlines()))
    chosen = [each for each in labels if each["kind"] in kinds] if kinds else labels[::3]
    return [gzip.decompress((truth.parent / each["path"]).read_bytes()) for each in chosen]


def old_pages() -> list[bytes]:
    """SWDE's pages from 2010."""
    return [gzip.decompress(path.read_bytes()) for path in sorted(REAL_DATA.glob("sites/*/*.gz"))]


def manual_pages() -> list[bytes]:
    """Python's manual, from Debian's python3.11-doc."""
    return [path.read_bytes() for path in sorted(_PYTHON_DOCS.rglob("*.html"))]


def link_tree(folder: Path, pages: Sequence[bytes], count: int, per_folder: int = 500) -> Path:
    """A mirror of `count` files that are hard links to `pages`, in turn."""
    originals: list[Path] = []
    # A file system allows a file only so many links.
    cycle = len(pages) * 50_000
    for number in range(count):
        path = folder / f"d{number // per_folder:04}" / f"p{number:07}.html"
        if number % per_folder == 0:
            path.parent.mkdir(parents=True)
        if number % cycle == 0:
            originals = []
        if len(originals) < len(pages):
            path.write_bytes(pages[number % len(pages)])
            originals.append(path)
        else:
            os.link(originals[number % len(pages)], path)
    return folder


def words(chance: random.Random, count: int) -> str:
    """Filler text."""
    return " ".join(chance.choices(_WORDS, k=count))


def listing_page(number: int, rows: int) -> bytes:
    """A category page with `rows` offers."""
    chance = random.Random(number)
    offers = "".join(
        f'<li class="offer" data-id="{number}-{row}">\n<a href="/p/{number}/{row}">'
        f'<img src="/i/{row}.jpg" alt=""><h2>{words(chance, 4)}</h2></a>\n'
        f'<span class="price">{chance.randrange(5, 900)}.95</span>\n'
        f'<span class="brand">{words(chance, 1)}</span>'
        f'<p class="note">{words(chance, 12)}</p></li>\n'
        for row in range(rows)
    )
    return _page(number, f"<h1>{words(chance, 2)}</h1><ul>{offers}</ul>")


def small_page(number: int) -> bytes:
    """A product page of about 2 kB."""
    chance = random.Random(number)
    menu = "".join(f'<li><a href="/c/{n}">{words(chance, 2)}</a></li>' for n in range(16))
    return _page(
        number,
        f"<nav><ul>{menu}</ul></nav><h1>{words(chance, 4)}</h1>"
        f'<img src="/logo.png" alt=""><img src="/i/{number}.jpg" alt="">'
        f'<span class="brand">b{number % 50}</span>'
        f'<span class="price">{chance.randrange(5, 900)}.95</span>'
        f'<span itemprop="sku">{number:08}</span><p>{words(chance, 150)}</p>',
    )


def _page(number: int, body: str) -> bytes:
    return (
        f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Page {number}</title>'
        f'<meta property="og:title" content="Page {number}">'
        f'<link rel="canonical" href="https://shop.example/{number}"></head><body>{body}</body></html>'
    ).encode()


def real_shops() -> dict[str, list[bytes]]:
    """The real product pages of each shop that has several."""
    truth = REAL_DATA / "product-truth.json"
    shops = defaultdict(list)
    for name, facts in json.loads(truth.read_bytes()).items() if truth.exists() else ():
        page = gzip.decompress((REAL_DATA / "pages" / "product" / f"{name}.html.gz").read_bytes())
        shops[urlsplit(facts["url"]).netloc].append(page)
    return {host: pages for host, pages in sorted(shops.items()) if len(pages) > 1}


def vary(pages: Sequence[bytes], count: int) -> list[bytes]:
    """More pages of one shop. What its real pages do not all share differs on every new one."""
    shared = set.intersection(*(set(_CONTENT.findall(page)) for page in pages))
    chance = random.Random(0)

    def change(found: re.Match[bytes]) -> bytes:
        if found[0] in shared:
            return found[0]
        return found[0] + b" " + words(chance, chance.randint(1, 3)).encode()

    return [_CONTENT.sub(change, chance.choice(pages)) for _ in range(count)]
