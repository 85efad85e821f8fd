"""A made-up German library catalogue, as `features.py` reads it. No other benchmark uses it."""

import json
import random
import shutil
import tarfile
from pathlib import Path

SPEC = {
    "require": "table.copies",
    "rows": "table.copies tbody tr",
    "key": ["barcode"],
    "partition_by": ["branch"],
    "fields": {
        "title": {"css": "h1", "page": True},
        "subjects": {"css": ".subjects a", "many": True, "page": True},
        "barcode": "td:first-child",
        "branch": "td.branch",
        "due": {"css": "td.due", "type": "date"},
        "fee": {"css": "td.fee", "type": "price"},
        "reserve": {"css": "a::attr(href)", "type": "url"},
    },
}
# A spec for each further way to read a record's page.
READINGS = {
    "nested records": {
        "fields": {"copies": {"rows": "table.copies tbody tr", "fields": {"fee": "td.fee"}}}
    },
    "table": {"rows": {"table": "table.copies"}, "fields": {"fee": {"column": "Gebühr"}}},
    "json": {"fields": {"pages": {"css": "#state", "json": "book.pages", "type": "int"}}},
    "pairs": {"fields": {"facts": {"pairs": "dl"}, "year": {"pairs": "dl", "label": "Jahr"}}},
    "text": {"fields": {"body": {"css": "main", "type": "text"}}},
    "markdown": {"fields": {"body": {"css": "main", "type": "markdown"}}},
    "sections": {"fields": {"parts": {"css": "main", "type": "sections", "max_length": 2000}}},
}
COPIES = 10
LOG_LINES_PER_PAGE = 100
_PER_LISTING = 50
_WORDS = "Stadt Fluss Geschichte über Wälder Reise Nacht Küche kleine große Jahre Meer Haus Zeit"
_HEADER = "<thead><tr><th>Barcode<th>Ort<th>Fällig<th>Gebühr<th>Aktion</thead>"
_BRANCHES = ["Mitte", "Nord", "Süd", "Hafen", "Altstadt"]
_MENU = "".join(f'<li class="menu-item"><a href="/thema/{n}">Thema {n}</a>' for n in range(120))


def record_path(number: int) -> str:
    """Where a record's page is in the mirror."""
    return f"titel/{number // 1000}/{number}.html"


def write_library(folder: Path, count: int) -> None:
    """The mirror in three forms and after a redesign, its spec, and its server's log."""
    mirror = folder / "mirror"
    for number in range(count):
        _write(mirror / record_path(number), body := _record(number))
        _write(folder / "redesigned" / record_path(number), body.replace('"fee"', '"charge"'))
    for start in range(0, count, _PER_LISTING):
        _write(mirror / f"liste/{start}.html", _listing(start, count))
    (folder / "spec.yaml").write_text(json.dumps(SPEC))
    (folder / "history.yaml").write_text(json.dumps(SPEC | {"history": True}))
    for name, spec in READINGS.items():
        (folder / f"{name.split()[0]}.yaml").write_text(json.dumps(spec))
    shutil.make_archive(str(mirror), "zip", mirror)
    with tarfile.open(folder / "mirror.tar.gz", "w:gz", compresslevel=1) as archive:
        archive.add(mirror, "mirror")
    with (folder / "access.log").open("w") as log:
        for n in range(count * LOG_LINES_PER_PAGE):
            log.write(
                f"192.0.2.{n % 250} - - [19/May/2024:{n % 24:02}:05:{n % 60:02} +0200] "
                f'"GET /{record_path(n * 7 % count)} HTTP/1.1" 200 {n % 9000} "-" "Browser"\n'
            )


def _write(path: Path, body: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    head = '<meta charset="utf-8"><title>Katalog</title><base href="https://library.example/">'
    page = f'<!doctype html><html lang="de"><head>{head if "<h1" in body else ""}</head>{body}'
    path.write_text(page, encoding="utf-8")


def _record(number: int) -> str:
    chance = random.Random(number)

    def words(count: int) -> str:
        return " ".join(chance.choices(_WORDS.split(), k=count))

    copies = "".join(
        f'<tr><td>{number:07}{copy}<td class="branch">{chance.choice(_BRANCHES)}'
        f'<td class="due">{chance.randint(1, 28)}.{chance.randint(1, 12)}.2024'
        f'<td class="fee">{chance.randint(0, 40)},{chance.randint(10, 99)} €'
        f'<td><a href="vormerken?id={number}&amp;exemplar={copy}">Vormerken</a>'
        for copy in range(COPIES)
    )
    subjects = " ".join(f'<a href="/thema/{n}">{words(1)}</a>' for n in range(3))
    summary = "".join(f"<p>{words(60)} <i>{words(2)}</i>" for _ in range(12))
    return (
        f"<nav><ul>{_MENU}</ul></nav><main><h1>Band {number}</h1>"
        f'<div class="subjects">{subjects}</div>{summary}'
        f"<dl><dt>Jahr<dd>{1900 + number % 120}<dt>Verlag<dd>{words(2)}</dl>"
        f'<script id="state" type="application/json">{{"book": {{"pages": {number}}}}}</script>'
        f'<table class="copies">{_HEADER}{copies}</table>'
    )


def _listing(start: int, count: int) -> str:
    end = min(start + _PER_LISTING, count)
    links = "".join(f'<li><a href="/{record_path(n)}">Band {n}</a>' for n in range(start, end))
    return f"<ol>{links}</ol>" + f'<a rel="next" href="/liste/{end}.html">Weiter</a>' * (
        end < count
    )
