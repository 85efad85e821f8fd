"""The product preset against labelled shop pages, and its speed beside extruct's.

The labels are those of scrapinghub/product-extraction-benchmark (Zyte, MIT). The rules were
written while looking at the misses of all its shops. The shops of WCXB (Murrough Foley, 2026,
CC BY 4.0) are scored against their own structured data, which the preset does not get to see.
"""

from decimal import Decimal

from labelled import measure
from pipeline import Page, Spec
from pipeline.extraction.rows import Extractor
from stated_answers import answers, is_set_aside, labelled_pages, without_statements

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
    scores = ", ".join(f"{name} {f1(name, truth, rows):.3f}" for name in SCORED)
    print(f"\nF1 on Zyte's pages: {scores}")
    print(f"Shop pages skipped: {len(truth.keys() - rows.keys())} of {len(truth)}.")
    print(f"Articles taken for products: {len(rows.keys() - truth.keys())} of {articles}.")
    pages = [each for each in labelled_pages() if each[0]["kind"] in ("product", "collection")]
    for title, side in (("tuning", False), ("set aside", True)):
        print(f"\nWCXB, {title}:")
        print_without_statements([each for each in pages if is_set_aside(each[0]["url"]) == side])


def print_without_statements(pages: list[tuple[dict, str]]) -> None:
    spec = Spec(preset="product")
    extractor, truth, rows = Extractor(spec), {}, {}
    for labels, html in pages:
        path = labels["path"]
        if labels["kind"] == "product":
            truth[path], html = answers(html), without_statements(html)
        for row in extractor(Page(html.encode(), path, labels["url"], "utf-8")).rows:
            rows[path] = dict(zip(spec.fields, row, strict=False))
    for name in ("price", "sku"):
        known = {path: stated for path, stated in truth.items() if stated[name]}
        print(f"F1 of {name}: {f1(name, known, rows):.3f} on {len(known)} pages")
    lists = len(pages) - len(truth)
    print(f"Category pages taken for products: {len(rows.keys() - truth.keys())} of {lists}.")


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
