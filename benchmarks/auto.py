"""How well `suggest` finds a site's labelled fields with no examples, and with one page's.

The sites are from SWDE, or those of references.py. A field's score is the F1, over pages, of the
column that fits it best. A value is right if it equals one of the labelled ones, apart from case,
punctuation and its type.
"""

import argparse
import datetime
import gzip
import html
import json
import re
import statistics
import time
from decimal import Decimal
from pathlib import Path

import references
from harness import REAL_DATA, scratch
from pipeline import Page, suggest_spec, values
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.suggest.trial import try_spec


def plain(text):
    return re.sub(r"[\W_]", "", html.unescape(text).casefold())


def is_right(value, labelled):
    if isinstance(value, str):
        return plain(value) == plain(labelled)
    kind = {Decimal: "price", datetime.date: "date"}.get(type(value), "float")
    try:
        convert = values.converter(kind, locale="en_US")
        return convert(labelled.strip(": "), Context(Page(b"", ""), None, lexbor)) == value
    except ValueError:
        return False


def f1(rows, column, truths):
    found = [(row["_path"], row[column]) for row in rows if row[column] not in (None, [])]
    firsts = [(path, one[0] if isinstance(one, list) else one) for path, one in found]
    right = {path for path, value in firsts if any(is_right(value, each) for each in truths[path])}
    # A page has one record, so a further row is a wrong one even if it is empty.
    extra = len(rows) - len({row["_path"] for row in rows})
    return 2 * len(right) / (len(dict(found)) + extra + sum(map(bool, truths.values())))


def score(source, truth, with_examples, verbose):
    first = next(iter(truth))
    examples = {name: html.unescape(v[0]).strip(": |") for name, v in truth[first].items() if v}
    started = time.perf_counter()
    suggestion = suggest_spec(source, first, examples) if with_examples else suggest_spec(source)
    seconds = time.perf_counter() - started
    pages = [Page((source / path).read_bytes(), path) for path in truth]
    rows, scores = try_spec(suggestion.spec, pages, lambda _: None).rows, {}
    for name in examples if with_examples else truth[first]:
        truths = {path: each[name] for path, each in truth.items()}
        if any(truths.values()):
            scores[name] = max((f1(rows, each, truths), each) for each in suggestion.spec.fields)
    print(suggestion if verbose else "", end="")
    shown = ", ".join(f"{name} {best:.2f} ({column})" for name, (best, column) in scores.items())
    print(f"| {source.name} | {len(suggestion.spec.fields)} | {seconds:.1f} | {shown} |")
    return [best for best, _ in scores.values()]


def swde_sites(truths):
    for site, truth in truths.items():
        packed = {path: (REAL_DATA / "sites" / site / f"{path}.gz").read_bytes() for path in truth}
        yield site, {path: gzip.decompress(each) for path, each in packed.items()}, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the sites")
    parser.add_argument("--examples", action="store_true", help="give the first page's values")
    parser.add_argument("--verbose", action="store_true", help="print the specs")
    parser.add_argument("--references", type=Path, metavar="SHARE", help="such as /usr/share")
    options = parser.parse_args()
    scores = []
    print("| Site | Columns | Seconds | F1 of each field (its column) |\n|---|---|---|---|")
    truths = json.loads((REAL_DATA / "sites-truth.json").read_bytes())
    sites = references.sites(options.references) if options.references else swde_sites(truths)
    for site, pages, fields in sites:
        if pages and re.search(options.only, site):
            with scratch() as folder:
                (source := folder / site).mkdir()
                for path, body in pages.items():
                    (source / path).write_bytes(body)
                truth = references.truth_of(source, fields) if fields else truths[site]
                scores += score(source, truth, options.examples, options.verbose)
    print(f"Mean F1: {statistics.mean(scores):.3f}")


if __name__ == "__main__":
    main()
