"""The scripts that people write themselves: `python peers.py KIND SOURCE OUT SPEC.json`.

Each reads every file under SOURCE, takes the fields of one of our specs, and writes Parquet. The
pools are in the fastest form that we found: selectors are prepared once, rows travel as lists, many
files go in a task, and Arrow loads meanwhile, without pandas.
"""

import json
import multiprocessing
import os
import sys
from datetime import UTC, datetime
from urllib.parse import urljoin

KIND, SOURCE, OUT, SPEC = sys.argv[1:]
with open(SPEC) as file:
    spec = json.load(file)
ROWS = spec.get("rows")
KEYS = {
    name: keys if type(keys) is dict else {"css": keys} for name, keys in spec["fields"].items()
}
FIELDS = [
    (name, *keys.get("css", "").rstrip(")").partition("::attr(")[::2], keys.get("many"))
    for name, keys in KEYS.items()
]
JSON_LD = [keys["jsonld"].split(".") for keys in KEYS.values() if "jsonld" in keys]


def read(path):
    with open(path, "rb", buffering=0) as file:
        return file.read()


def clean(text):
    return (text and " ".join(text.split())) or None


def moment(text):
    found = datetime.fromisoformat(text)
    return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)


def link(text):
    return text if text.startswith("http") else urljoin("https://shop.example/", text)


def finisher(keys):
    """The function from what a selector found to the field's value."""
    convert = {"int": int, "float": float, "datetime": moment, "url": link}.get(keys.get("type"))

    def typed(text):
        try:
            return convert(text.strip()) if text else None
        except ValueError:
            return None

    one = typed if convert else clean
    return (lambda texts: list(map(one, texts))) if keys.get("many") else one


FINISHERS = [finisher(keys) for keys in KEYS.values()]


def with_selectolax(path):
    def value(node, attribute):
        return node and clean(node.attrs.get(attribute) if attribute else node.text())

    tree = LexborHTMLParser(read(path))
    return [
        [path]
        + [
            [value(node, attribute) for node in scope.css(f"{css}[{attribute}]")]
            if many
            else value(scope.css_first(css), attribute)
            for _, css, attribute, many in FIELDS
        ]
        for scope in (tree.css(ROWS) if ROWS else [tree])
    ]


def with_parsel(path):
    from parsel import Selector

    tree, row = Selector(body=read(path), type="html"), [path]
    for _, css, attribute, _ in FIELDS:
        row.append(
            clean(tree.css(css)[:1].xpath(f"@{attribute}" if attribute else "string()").get())
        )
    return [row]


def frostwork_schema():
    """It has no tree. An element's whole text takes XPath, or else a group that joins its texts."""
    import frostwork

    schema, texts = frostwork.Page(), spec["frostwork"]
    if JSON_LD:
        return schema.field_all("blocks", 'script[type="application/ld+json"]::text')
    if ROWS:
        inside = {name: texts.get(name) or KEYS[name]["css"] for name in KEYS}
        inside = {name: each if type(each) is str else tuple(each) for name, each in inside.items()}
        return schema.many("rows", ROWS, inside)
    for name, css, attribute, many in FIELDS:
        if attribute or name in texts:
            (schema.field_all if many else schema.field)(name, texts.get(name) or KEYS[name]["css"])
        else:
            schema.one(name, css, {"text": (" ::text", "join", "")})
    return schema


def with_frostwork(path):
    value = schema.extract(read(path)).value
    if JSON_LD:
        return [[path, *from_json_ld(value("blocks"))]]
    if ROWS:
        return [[path, *map(clean, row.values())] for row in value("rows")]
    row = [path]
    for name, finish in zip(KEYS, FINISHERS, strict=False):
        found = value(name)
        row.append(finish(found["text"] if type(found) is dict else found))
    return [row]


def from_json_ld(blocks):
    items = []
    for block in blocks:
        try:
            data = decode_json(block)
        except ValueError:
            continue
        for each in data if type(data) is list else [data]:
            if type(each) is dict:
                items += graph if type(graph := each.get("@graph")) is list else [each]
    for kinds, *steps in JSON_LD:
        wanted = kinds.split("|")
        found = next((i for i in items if type(i) is dict and i.get("@type") in wanted), None)
        for step in steps:
            found = found.get(step) if type(found) is dict else None
            found = found[0] if found and type(found) is list else found
        yield None if found is None or type(found) in (dict, list) else clean(str(found))


if KIND == "frostwork":
    schema = frostwork_schema()
    if JSON_LD:
        from msgspec.json import decode as decode_json
elif KIND != "parsel":
    from selectolax.lexbor import LexborHTMLParser


def rows_of(paths):
    extract = globals()[f"with_{KIND}"]
    return [row for path in paths for row in extract(path)]


def main():
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(SOURCE) for name in names]
    columns = ["_path", *KEYS]
    os.makedirs(OUT)
    if KIND == "dask":
        import dask.bag
        from distributed import Client, LocalCluster

        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(**loopback) as cluster, Client(cluster):
            bag = dask.bag.from_sequence(paths).map(with_selectolax).flatten()
            bag.to_dataframe(meta=dict.fromkeys(columns, "string")).to_parquet(OUT)
        return
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        chunks = pool.imap_unordered(
            rows_of, [paths[n : n + 200] for n in range(0, len(paths), 200)]
        )
        sys.modules["numpy"] = None  # Then Arrow does without pandas too.
        import pyarrow as pa
        import pyarrow.parquet as pq

        tables = [pa.table(list(zip(*rows, strict=True)), columns) for rows in chunks if rows]
    table = pa.concat_tables(tables, promote_options="default")
    pq.write_table(table, os.path.join(OUT, "rows.parquet"))


if __name__ == "__main__":
    main()
