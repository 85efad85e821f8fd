"""Time and memory for each record, as one page grows to 100,000 of them.

    python benchmarks/records.py

Each measurement has a process of its own, and goes from the page's bytes to an Arrow table.
"""

import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from pipeline import Page, Spec
from pipeline.dataset.tables import table_of
from pipeline.extraction.rows import Extractor

SIZES = (25_000, 100_000)
OFFER = {"sku": {"json": "sku"}, "price": {"json": "price", "type": "price"}}
CELLS = {"area": {"column": "Area"}, "n": {"column": "N", "type": "int"}}


def repeated(start, item):
    return lambda size: start + "".join(item.format(n) for n in range(size))


def script(size):
    offers = [{"sku": f"s{n}", "price": f"{n}.50"} for n in range(size)]
    product = json.dumps({"@type": "Product", "name": "A", "offers": offers})
    return f"<script type=application/ld+json>{product}</script>"


def nested(rows, fields):
    return {"fields": {"v": {"rows": rows, "fields": fields}}}


TERMS = repeated("<dl><h2>All</h2>", "<dt>Term {0}<dd>{0}")
TABLE = repeated("<table><tr><th>Area<th>N", "<tr><td rowspan=2>North<td>{0}<tr><td>{0}")
MICRODATA = repeated(
    "<div itemscope itemtype=Product>",
    "<p itemprop=offers itemscope><b itemprop=sku>s{0}</b><meta itemprop=price content={0}>",
)
CASES = {
    "nested": (repeated("<ul>", "<li><b>{0}</b><i>${0}</i>"), nested("li", {"a": "b", "b": "i"})),
    "JSON-LD": (
        script,
        nested({"jsonld": "Product.offers"}, OFFER | {"of": {"jsonld": "Product.name"}}),
    ),
    "microdata": (MICRODATA, nested({"microdata": "Product.offers"}, OFFER)),
    "JSON": (script, nested({"css": "script", "json": "offers"}, OFFER)),
    "table": (lambda size: TABLE(size // 2), {"rows": {"table": "table"}, "fields": CELLS}),
    "pairs": (TERMS, {"fields": {"v": {"pairs": "dl"}}}),
    "+ dd": (TERMS, {"rows": "dt", "fields": {"v": "+ dd"}}),
    "siblings": (
        TERMS,
        {
            "rows": "dt",
            "fields": {"a": "following-sibling::dd[1]", "b": "preceding-sibling::h2[1]"},
        },
    ),
}


def measure(name, size):
    make, spec = CASES[name]
    spec = Spec.of(spec)
    extract, page = Extractor(spec), Page(f"<html lang=en>{make(size)}".encode(), "a.html")
    table_of(extract(Page(make(2).encode(), "a.html")).rows, spec.schema)
    start, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    rows = extract(page).rows
    table_of(rows, spec.schema)
    assert size == (len(rows) if spec.rows else len(rows[0][0]))
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return f"{(time.process_time() - start) / size * 1e6:6.1f} µs {grown / size:4.1f} kB"


if __name__ == "__main__":
    print(" " * 10, *(f"{size:>17,}" for size in SIZES))
    for case in CASES:
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            print(f"{case:10}", *pool.map(measure, [case] * len(SIZES), SIZES), flush=True)
