"""Shops of many pages, each derived from one real product page.

Every page has its own name, price, SKU and brand, and its own shifts of layout: banners, a
promoted product in the same markup as the main one, a struck-out price, extra and missing rows.
"""

import gzip
import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import turbohtml
from turbohtml import Element, Text

from corpus import words
from harness import REAL_DATA

_BRANDS = ["Norda", "Vell & Co", "KESTO", "Umber Works", "Halden", "O'Rill", "Tamsa Home Goods"]
# The shops derived from these pages, and from others of their sites, are not used for tuning.
_HELD_BACK = {
    "137b2fe5", "2fa16d14", "3f5c52ae", "4595f2ae", "9f0c6ced",
    "b1247993", "be99f197", "d1329282", "d932425d", "ed4cb68e",
}  # fmt: skip
_UNSEEN = "script, style, template, noscript, head, textarea"
# Menus and other products stay as they are, even where they have the example's brand or price.
_FURNITURE = "header, footer, select, [id*=menu], " + ", ".join(
    f"[class*={word} i]" for word in ("menu", "related", "recommend", "similar", "tile", "card")
)


@dataclass
class Shop:
    """A real page, and the values that it shows."""

    name: str
    markup: str
    shown: dict[str, str]
    price: str | None
    """As machines write it."""
    is_bare: bool
    """Whether its pages lose their meta tags and microdata, as many shops have none."""
    truth: dict
    """The real page's URL and accepted values, as the benchmark's authors labelled them."""

    @property
    def is_held_back(self) -> bool:
        return self.name in _HELD_BACK


def real_shops() -> Iterator[Shop]:
    """The labelled product pages that show at least two of their values within one text node."""
    truths = json.loads((REAL_DATA / "product-truth.json").read_text(encoding="utf-8"))
    for number, (name, truth) in enumerate(sorted(truths.items())):
        path = REAL_DATA / "pages" / "product" / f"{name}.html.gz"
        markup = gzip.decompress(path.read_bytes()).decode()
        document = turbohtml.parse(markup)
        texts = [" ".join(node.data.split()) for node in _texts(document)]
        price = next(iter(truth.get("price", ())), None)
        heading = next(
            (" ".join(h.text.split()) for h in document.select("h1") if h.text.strip()), ""
        )
        patterns = {
            "name": [re.escape(heading)] if len(heading) > 8 else [],
            "price": [_spellings(price)] if price else [],
            "sku": [re.escape(each) for each in truth.get("sku", ()) if len(each) > 3],
            "brand": [re.escape(each) for each in truth.get("brand", ())],
        }
        shown = {}
        for field, options in patterns.items():
            # A brand that only the product's name mentions is not a field of the page.
            others = [text for text in texts if field != "brand" or len(text) < 40]
            others = [
                text for text in others if field == "name" or heading not in text or not heading
            ]
            matches = (re.search(_whole(one), text) for one in options for text in others)
            if match := next(filter(None, matches), None):
                shown[field] = match[0]
        if len(shown) > 1:
            yield Shop(name[:8], markup, shown, price, is_bare=number % 4 < 2, truth=truth)


def write_shop(shop: Shop, folder: Path, count: int) -> dict[str, dict[str, str | None]]:
    """Write `count` pages, and return each one's values. The first has no shift of layout."""
    folder.mkdir(parents=True)
    truths = {}
    for number in range(count):
        chance = random.Random(f"{shop.name} {number}")
        document = turbohtml.parse(shop.markup)
        if shop.is_bare:
            for element in document.select("meta[content]:not([http-equiv]), script"):
                element.extract()
            for element in document.select("[itemprop]"):
                del element.attrs["itemprop"]
        values = _invent(shop, chance) if number else dict(shop.shown)
        holders = {field: _holder(document, text) for field, text in shop.shown.items()}
        _replace(document, shop, values)
        if number:
            _shift(document, holders, values, shop, chance)
        page = f"p{number:03}.html"
        (folder / page).write_bytes(b"\xef\xbb\xbf" + document.html.encode())
        truths[page] = values
    return truths


def _texts(document):
    for element in document.select(
        f"body, body *:not({_UNSEEN}):not(:is({_UNSEEN}, {_FURNITURE}) *)"
    ):
        yield from (child for child in element if type(child) is Text and child.data.strip())


def _whole(pattern: str) -> str:
    return rf"(?<!\w)(?<!\d[.,]){pattern}(?![.,]?\d)(?![^\W\d_]{{2}})"


def _spellings(price: str) -> str:
    whole, _, cents = price.partition(".")
    cents = cents.rstrip("0")
    return "[., ]?".join(whole) + (f"[.,]{cents}0?" if cents else "(?:[.,]00)?")


def _invent(shop: Shop, chance: random.Random) -> dict[str, str | None]:
    values = {
        "name": words(chance, chance.randrange(2, 9)).title(),
        "brand": chance.choice(_BRANDS),
    }
    values["sku"] = re.sub(r"\d", lambda _: str(chance.randrange(10)), shop.shown.get("sku", ""))
    values["price"] = _price(shop, chance)
    return {field: values[field] for field in shop.shown}


def _price(shop: Shop, chance: random.Random) -> str:
    """Another amount in the shop's own format, up to the thousands."""
    shown = shop.shown.get("price", "1")
    mark = re.search(r"([.,])\d\d?$", shown)
    group = re.search(r"([., ])\d{3}", shown)
    separator = group[1] if group else {".": ",", ",": "."}[mark[1]] if mark else ""
    whole = f"{int(10 ** chance.uniform(0.5, 3.6)):,}".replace(",", separator)
    return whole + (f"{mark[1]}{chance.randrange(100):02}" if mark else "")


def _holder(document, text: str) -> Element | None:
    """The element that shows `text` and comes nearest to the page's heading."""
    order = {element: number for number, element in enumerate(document.select("*"))}
    heading = order.get(document.select_one("h1"), 0)
    pattern = re.compile(_whole(re.escape(text)))
    found = [n.parent for n in _texts(document) if pattern.search(" ".join(n.data.split()))]
    return min(found, key=lambda element: abs(order[element] - heading), default=None)


def _replace(document, shop: Shop, values) -> None:
    swaps = {text: values[field] for field, text in shop.shown.items()}
    if "price" in values and shop.price not in swaps:
        swaps[shop.price] = re.sub(r"[., ](?=\d{3})", "", values["price"]).replace(",", ".")
    options = (
        re.escape(text).replace(r"\ ", r"\s+") for text in sorted(swaps, key=len, reverse=True)
    )
    pattern = re.compile(_whole(f"(?:{'|'.join(options)})"))

    def swapped(text: str) -> str:
        return pattern.sub(lambda match: swaps[" ".join(match[0].split())], text)

    titles = [child for title in document.select("title") for child in title]
    for node in [*_texts(document), *titles]:
        node.data = swapped(node.data)
    for name in ("content", "alt", "title", "value", "id", "data-price", "data-sku", "data-id"):
        for element in document.select(f"[{name}]:not(:is({_FURNITURE}) *)"):
            element.attrs[name] = swapped(element.attr(name))


def _shift(document, holders, values, shop: Shop, chance: random.Random) -> None:
    holders = {field: holder for field, holder in holders.items() if holder is not None}
    for holder in holders.values():
        around = [each for each in holder.ancestors if type(each) is Element][1:-2]
        if around and chance.random() < 0.5:
            banner = f'<div class="notice-bar"><p>{words(chance, 6)}</p><span>-15%</span></div>'
            chance.choice(around).insert_adjacent_html("beforebegin", banner)
    if price := holders.get("price"):
        copy = re.sub(r' (id|itemprop)="[^"]*"', "", price.html)
        if chance.random() < 0.3:
            promoted = copy.replace(values["price"], _price(shop, chance))
            promotion = f'<div class="promoted"><a href="#">{words(chance, 3)}</a>{promoted}</div>'
            document.select_one("body").insert_adjacent_html("afterbegin", promotion)
        if chance.random() < 0.3 and price.tag != "td":
            old = copy.replace(values["price"], _price(shop, chance))
            price.insert_adjacent_html("beforebegin", f"<del>{old}</del> ")
    for field in ("sku", "brand"):
        if (holder := holders.get(field)) is None:
            continue
        row = holder.closest("tr, li, p") or holder
        label = row.text.replace(values[field] or "", "").strip()
        if not 2 < len(label) < 30 or any(values[f] and values[f] in label for f in values):
            continue
        if chance.random() < 0.4:
            other = re.sub(r' (id|itemprop)="[^"]*"', "", row.html)
            other = other.replace(values[field], f"{chance.randrange(10**5)}")
            word = max(re.findall(r"\w+", label), key=len, default="\0")
            row.insert_adjacent_html("beforebegin", other.replace(word, "Batch"))
        if chance.random() < 0.15:
            gone = values[field]
            row.extract()
            if gone not in document.html:
                values[field] = None
