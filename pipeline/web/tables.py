"""Rows, fill rates and problems as the page's script takes them: plain text in lists."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from pipeline.display import Share, printable
from pipeline.report import Counts

SHOWN_PROBLEMS = 100
_WIDTH = 300


def table(records: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """A header and rows of texts. A null stays null."""
    records = list(records)
    return {
        "header": list(records[0]) if records else [],
        "rows": [list(map(_cell, record.values())) for record in records],
    }


def fill(counts: Counts) -> list[dict[str, Any]]:
    """Each field's fill rate."""
    rates = {name: Share(counts.fill_rate(name)) for name in counts.filled}
    return [{"name": name, "rate": rate, "percent": rate.percent()} for name, rate in rates.items()]


def problems(found: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """The first problems."""
    keys = {"page": "path", "field": "field", "problem": "message", "text": "raw"}
    shown = islice(found, SHOWN_PROBLEMS)
    return table({title: problem[key] for title, key in keys.items()} for problem in shown)


def _cell(value: object) -> str | None:
    return None if value is None or value == [] else printable(value, _WIDTH)
