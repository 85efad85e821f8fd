"""Every table of a site, against pandas.read_html: the same cells, and the time for them.

    python benchmarks/tables.py /usr/share/doc/postgresql-doc-15/html [--copies 16] [--differences]

Needs lxml. Both sides write Parquet, with one process a core.
"""

import argparse
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SPEC = 'rows: {table: table, footer: true}\nfields: {cells: {pairs: ":scope"}}\n'


def read_html(path):
    import pandas as pd

    if b"<table" not in path.read_bytes():
        return []
    return pd.read_html(path, flavor="lxml", keep_default_na=False, thousands=None)


def records(path):
    return [
        {"path": str(path), "cells": [{"name": str(k), "value": str(v)} for k, v in row]}
        for frame in read_html(path)
        for row in (zip(frame.columns, values, strict=True) for values in frame.to_numpy())
    ]


def with_pandas(site, out):
    import pandas as pd

    with ProcessPoolExecutor() as pool:
        pages = pool.map(records, sorted(Path(site).rglob("*.html")), chunksize=16)
        pd.DataFrame([row for rows in pages for row in rows]).to_parquet(out)


def differences(site):
    """For each table, whether headers and cells are equal but for white space."""
    import lxml.html
    import pandas as pd

    from pipeline import Page, Spec
    from pipeline.extraction.rows import Extractor

    def squeezed(text):
        return "".join(str(text or "").split())

    tables = {"rows": {"table": ":scope", "footer": True}, "fields": {"cells": {"pairs": True}}}
    extract = Extractor(Spec({"rows": tables}, rows="table"))
    tally, examples = Counter(), {}
    for path in sorted(Path(site).rglob("*.html")):
        content = path.read_bytes()
        found = extract(Page(content, path.name)).rows
        elements = lxml.html.fromstring(content).iter("table")
        for (rows, *_), element in zip(found, elements, strict=True):
            markup = lxml.html.tostring(element, encoding="unicode", with_tail=False)
            options = {"flavor": "lxml", "keep_default_na": False, "thousands": None}
            width = pd.read_html(io.StringIO(markup), **options)[0].shape[1]
            options["converters"] = dict.fromkeys(range(width), str)
            frame = pd.read_html(io.StringIO(markup), **options)[0]
            theirs = [[squeezed(cell) for cell in row] for row in frame.to_numpy()]
            ours = [[squeezed(cell["value"]) for cell in row["cells"]] for row in rows]
            ours = [row + [""] * (width - len(row)) for row in ours]
            names = [squeezed(_name(frame.columns, number)) for number in range(width)]
            if ours != theirs:
                verdict = "other cells"
                if ours == [row for row in theirs if any(row)]:
                    verdict = "pandas keeps blank rows"
            elif any(
                squeezed(cell["name"]) != name
                for row in rows
                for cell, name in zip(row["cells"], names, strict=False)
            ):
                verdict = "other headers"
            else:
                verdict = "equal"
            tally[verdict] += 1
            examples.setdefault(verdict, []).append(path.name)
    for verdict, count in tally.most_common():
        print(f"{count:6,} tables: {verdict}, as in {', '.join(examples[verdict][:5])}")


def _name(columns, number):
    """pandas' name for a column, without the marks that it adds to keep names apart."""
    column = columns[number]
    if isinstance(column, str) and (plain := re.sub(r"\.\d$", "", column)) in list(columns):
        column = plain
    levels = column if isinstance(column, tuple) else [column]
    texts = [text for text in levels if isinstance(text, str) and "Unnamed: " not in text]
    return " ".join(dict.fromkeys(filter(str.strip, texts))) or number + 1


def timed(*command):
    before, start = os.times(), time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site")
    parser.add_argument("--copies", type=int, default=16)
    parser.add_argument("--differences", action="store_true")
    parser.add_argument("--pandas-to", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.differences:
        differences(options.site)
    elif options.pandas_to:
        with_pandas(options.site, options.pandas_to)
    else:
        race(options.site, options.copies)


def race(source, copies):
    with tempfile.TemporaryDirectory() as name:
        site, out, spec = (Path(name, each) for each in ("site", "out", "spec.yaml"))
        for copy in range(copies):
            shutil.copytree(source, site / str(copy))
        spec.write_text(SPEC)
        ours = timed("-m", "pipeline", "run", site, out, "--spec", spec)
        theirs = timed(__file__, site, "--pandas-to", Path(name, "pandas.parquet"))
    for clock, one, other in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"{clock}: pipeline {one:.2f} s, read_html {other:.2f} s, {other / one:.1f}x")


if __name__ == "__main__":
    main()
