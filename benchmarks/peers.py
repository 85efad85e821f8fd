"""The scripts that people write themselves: `python peers.py KIND SOURCE OUT SPEC.json`.

Each reads every file under SOURCE, takes the first match of each CSS field, and writes Parquet.
"""

import json
import multiprocessing
import os
import sys

KIND, SOURCE, OUT, SPEC = sys.argv[1:]
with open(SPEC) as file:
    spec = json.load(file)
ROWS = spec.get("rows")
FIELDS = [
    (name, *css.rstrip(")").partition("::attr(")[::2]) for name, css in spec["fields"].items()
]


def read(path):
    with open(path, "rb") as file:
        return file.read()


def clean(text):
    return (text and " ".join(text.split())) or None


def with_selectolax(path):
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(read(path))
    records = []
    for scope in tree.css(ROWS) if ROWS else [tree]:
        record = {"_path": path}
        for name, css, attribute in FIELDS:
            node = scope.css_first(css)
            record[name] = node and clean(node.attrs.get(attribute) if attribute else node.text())
        records.append(record)
    return records


def with_parsel(path):
    from parsel import Selector

    tree = Selector(body=read(path), type="html")
    record = {"_path": path}
    for name, css, attribute in FIELDS:
        found = tree.css(css)[:1]
        record[name] = clean(found.xpath(f"@{attribute}" if attribute else "string()").get())
    return [record]


def with_frostwork(path):
    found = schema.extract(read(path)).to_dict()
    return [{"_path": path} | {name: clean(value) for name, value in found.items()}]


if KIND == "frostwork":
    import frostwork

    schema = frostwork.Page()
    for name, css, attribute in FIELDS:
        # It has no tree, and gives an element's whole text only through XPath.
        text = f"normalize-space({spec['xpath'].get(name)})"
        schema = schema.field(name, f"{css}::attr({attribute})" if attribute else text)


def main():
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(SOURCE) for name in names]
    os.makedirs(OUT)
    if KIND == "dask":
        import dask.bag
        from distributed import Client, LocalCluster

        meta = dict.fromkeys(["_path", *spec["fields"]], "string")
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(**loopback) as cluster, Client(cluster):
            bag = dask.bag.from_sequence(paths).map(with_selectolax).flatten()
            bag.to_dataframe(meta=meta).to_parquet(OUT)
        return
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        pages = pool.imap_unordered(globals()[f"with_{KIND}"], paths, chunksize=64)
        import pyarrow as pa
        import pyarrow.parquet as pq

        records = [record for page in pages for record in page]
    pq.write_table(pa.Table.from_pylist(records), os.path.join(OUT, "rows.parquet"))


if __name__ == "__main__":
    main()
