"""`pipeline changes`."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING, Any

from pipeline.display import printable
from pipeline.report import Changes

if TYPE_CHECKING:
    from pipeline.dataset.changes import Change, Comparison

_WIDTH = 70
_CONTEXT = 20
_CAUSES = {"site": "", "rules": " by rules", "unsure": "?"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="a dataset with history, or the older of two")
    parser.add_argument("new", metavar="NEW", nargs="?", help="the newer of two datasets")
    parser.add_argument(
        "--since", metavar="DATE", help="every run's changes from then on (default: the last run's)"
    )
    parser.add_argument(
        "--all", action="store_true", help="also what changed only in how, or whether, it is read"
    )
    parser.add_argument(
        "--key",
        action="append",
        default=[],
        metavar="COLUMN",
        help="what pairs the rows of two datasets; repeat it for more (default: the spec's key)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a change")


def main(options: Namespace) -> int:
    from pipeline.cli.answers import print_json_lines, print_notes
    from pipeline.dataset.read import open_dataset
    from pipeline.errors import UsageError

    if options.new and options.since:
        raise UsageError("--since is for one dataset's history. Leave out either it or NEW.")
    dataset = open_dataset(options.new or options.out)
    since = open_dataset(options.out) if options.new else options.since
    with dataset.comparing(since, key=options.key, all=options.all) as comparison:
        if options.json:
            print_json_lines(change.as_json() for change in comparison.changes)
        else:
            _print_table(comparison)
    print_notes(comparison.notes)
    return 0


def _print_table(comparison: "Comparison") -> None:
    from pipeline.cli.answers import print_table

    kinds, fields = Counter[str](), Counter[str]()

    def rows() -> Iterator[list[object]]:
        for change in comparison.changes:
            kinds[change.change if change.cause != "rules" else "reread"] += 1
            kinds["unsure"] += change.cause == "unsure"
            if change.change == "changed" and change.cause != "rules":
                fields.update(list(change.new or ()))
            at = [f"{change.at.astimezone():%Y-%m-%d %H:%M}"] if change.at else []
            for cells in _cells(change):
                yield [*at, change.change + _CAUSES[change.cause], *change.key.values(), *cells]

    header = [*["when"] * comparison.has_times, "change", *comparison.key, "field", "old", "new"]
    if not print_table(header, rows(), _WIDTH):
        print("No changes.", file=sys.stderr)
        return
    counts = Changes(fields=dict(fields.most_common()), **kinds)
    print("", printable(counts), sep="\n")


def _cells(change: "Change") -> Iterator[list[str]]:
    """The field, its old value and its new one: a line for each, or one for a whole row."""
    if change.old is None or change.new is None or not change.new:
        rows = ((row or {}).values() for row in (change.old, change.new))
        yield ["", *(" | ".join(filter(None, map(printable, row))) for row in rows)]
        return
    for field in change.new:
        for place, *values in _differing(field, change.old[field], change.new[field]):
            old, new = map(printable, values)
            # Two long texts are shown from where they begin to differ.
            start = sum(takewhile(bool, map(eq, old, new))) - _CONTEXT
            if max(len(old), len(new)) > _WIDTH and start > 0:
                old, new = f"...{old[start:]}", f"...{new[start:]}"
            yield [place, old, new]


def _differing(place: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    """The innermost parts in which two values differ, with names such as `offers[2].price`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for field in (field for field in new if old[field] != new[field]):
            yield from _differing(f"{place}.{field}", old[field], new[field])
    elif isinstance(old, list) and isinstance(new, list):
        for was, now in _unequal_items(old, new):
            before, after = (None if n is None else it[n] for it, n in ((old, was), (new, now)))
            yield from _differing(f"{place}[{was if now is None else now}]", before, after)
    else:
        yield place, old, new


def _unequal_items(old: list[Any], new: list[Any]) -> Iterator[tuple[int | None, int | None]]:
    """Their positions in each list. One that comes or goes does not shift all that follow."""
    matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)))
    for tag, *ends in matcher.get_opcodes():
        was, now = range(*ends[:2]), range(*ends[2:])
        if tag != "equal" and len(was) == len(now):
            yield from zip(was, now, strict=True)
        elif tag != "equal":
            yield from [*((n, None) for n in was), *((None, n) for n in now)]
