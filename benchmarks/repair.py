"""How many rows `suggest --repair` restores after classes, labels and nesting all change.

Each site of SWDE gets a spec from its first page's labelled values. A row is restored if the mended
spec gives on the redesigned page exactly what the dataset had.
"""

import argparse
import gzip
import html
import json
import re
import time

from harness import REAL_DATA, scratch
from pipeline import Page, open_dataset, run, suggest_spec
from pipeline.suggest.trial import try_spec


def redesigned(markup, values):
    def renamed(found):
        return f' {found[1]}="{" ".join("x" + name[::-1] for name in found[3].split())}"'

    def relabelled(found):
        is_value = any(found[1] in value for value in values)
        return found[0] if is_value else f">Our {found[1].lower()}{found[2] or ''}:"

    markup = re.sub(r""" (class|id|itemprop)=(["'])(.*?)\2""", renamed, markup)
    markup = re.sub(r">\s*([A-Z][\w .-]{2,25})(</\w+>)?:", relabelled, markup)
    markup = re.sub(r"<(h[1-4]|ul)\b", r"<section><\1", markup)
    markup = re.sub(r"</(h[1-4]|ul)>", r"</\1></section>", markup)
    return re.sub(r"<(/?)span\b", r"<\1em", re.sub(r"<(/?)h1\b", r"<\1h2", markup))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the sites")
    options, shares = parser.parse_args(), []
    print("| Site | Rows restored | Seconds |\n|---|---|---|")
    for site, truth in json.loads((REAL_DATA / "sites-truth.json").read_bytes()).items():
        if not re.search(options.only, site):
            continue
        first = min(truth)
        examples = {k: html.unescape(v[0]).strip(": |") for k, v in truth[first].items() if v}
        with scratch() as folder:
            (source := folder / site).mkdir()
            for path in truth:
                packed = (REAL_DATA / "sites" / site / f"{path}.gz").read_bytes()
                (source / path).write_bytes(gzip.decompress(packed))
            spec = suggest_spec(source, first, examples, types=True).spec
            run(source, folder / "out", spec, workers=1, progress=False)
            old = open_dataset(folder / "out").to_arrow().to_pylist()
            for path, row in {row["_path"]: row for row in old}.items():
                markup = (source / path).read_text("latin-1")
                values = [str(row[name]) for name in spec.fields]
                (source / path).write_text(redesigned(markup, values), "latin-1")
            started = time.perf_counter()
            mended = suggest_spec(source, repair=folder / "out")
            seconds = time.perf_counter() - started
            pages = [Page((source / path).read_bytes(), path) for path in truth]
            rows = try_spec(mended.spec, pages, lambda _: None).rows
        names = [*spec.fields, "_path"]
        kept = [{name: row[name] for name in names} for row in old]
        shares.append(sum(row in rows for row in kept) / max(len(kept), len(rows)))
        print(f"| {site} | {shares[-1]:.0%} | {seconds:.1f} |", flush=True)
    print(f"Mean: {sum(shares) / len(shares):.1%}")


if __name__ == "__main__":
    main()
