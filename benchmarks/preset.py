"""The product preset against labelled shop pages, and its speed beside extruct's.

The labels are those of scrapinghub/product-extraction-benchmark (Zyte, MIT). The rules were
written while looking only at the "tuning" shops.
"""

import hashlib
from decimal import Decimal
from urllib.parse import urlsplit

from labelled import measure

_CAN_BE_HAD = {"InStock", "LimitedAvailability", "OnlineOnly", "InStoreOnly", "PreOrder"}
SCORED = {
    "price": Decimal,
    "sku": str,
    "gtin": str,
    "brand": str.casefold,
    "availability": _CAN_BE_HAD.__contains__,
}
EXTRUCT = """
import extruct

def read(path):
    return len(extruct.extract(path.read_bytes(), errors="ignore"))
"""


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


def print_accuracy(truth: dict, rows: dict, articles: int) -> None:
    print(f"\nF1\n\n| Shops | Pages | {' | '.join(SCORED)} |\n{'|---' * (len(SCORED) + 2)}|")
    held = held_back_shops(truth)
    for title, sides in (("tuning", [False]), ("held back", [True]), ("all", [False, True])):
        part = {
            page: labels for page, labels in truth.items() if (shop_of(labels) in held) in sides
        }
        scores = " | ".join(f"{f1(name, part, rows):.3f}" for name in SCORED)
        print(f"| {title} ({len(set(map(shop_of, part.values())))}) | {len(part)} | {scores} |")
    print(f"\nShop pages skipped: {len(truth.keys() - rows.keys())} of {len(truth)}.")
    print(f"Articles taken for products: {len(rows.keys() - truth.keys())} of {articles}.")


if __name__ == "__main__":
    measure(
        "product",
        print_accuracy,
        description=__doc__,
        peer="extruct.extract",
        peer_code=EXTRUCT,
        pages=660,
        noun="shop pages",
    )
