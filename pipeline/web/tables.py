"""Rows, fill rates and problems as the page's script takes them: plain text in lists."""

from collections.abc import Iterable, Mapping
from typing import Any

from pipeline.display import Share, printable
from pipeline.report import Counts

# The kinds of problem, the gravest first.
KINDS = {
    "failed": "failed page",
    "row": "dropped row",
    "value": "unconverted value",
    "header": "missing column",
    "encoding": "guessed encoding",
    "skipped": "skipped page",
}
_WIDTH = 300


def table(records: Iterable[Mapping[str, Any]], total: int | None = None) -> dict[str, Any]:
    """A header and rows of texts, out of `total`. A null stays null."""
    records = list(records)
    return {
        "header": list(records[0]) if records else [],
        "rows": [list(map(_cell, record.values())) for record in records],
        "total": len(records) if total is None else total,
    }


def fill(counts: Counts) -> list[dict[str, Any]]:
    """Each field's fill rate, and how many rows lack it. Fields of nested records have no count."""
    rates = {name: Share(counts.fill_rate(name)) for name in counts.filled}
    empty = {
        name: counts.rows - n for name, n in counts.filled.items() if name not in counts.records
    }
    return [
        {"name": name, "rate": rate, "percent": rate.percent(), "empty": empty.get(name, 0)}
        for name, rate in rates.items()
    ]


def problems(found: Iterable[Mapping[str, Any]], total: int) -> dict[str, Any]:
    """Problems, out of `total`. `pages` has each one's path uncut, by which to open it."""
    found = list(found)
    records = (
        {
            "page": problem["path"],
            "field": problem["field"],
            "kind": KINDS.get(problem["kind"], problem["kind"]),
            "problem": problem["message"],
            "text": problem["raw"],
            "reason": problem["reason"],
        }
        for problem in found
    )
    return table(records, total) | {"pages": [problem["path"] for problem in found]}


def _cell(value: object) -> str | None:
    return None if value is None or value == [] else printable(value, _WIDTH)
