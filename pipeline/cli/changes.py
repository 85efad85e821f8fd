"""`pipeline changes`."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pipeline.display import printable
from pipeline.report import Changes

if TYPE_CHECKING:
    from pipeline.dataset.changes import Comparison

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
    from pipeline.cli.answers import print_lines, print_notes
    from pipeline.dataset.read import open_dataset
    from pipeline.deliver.change_lines import as_lines
    from pipeline.errors import UsageError

    if options.new and options.since:
        raise UsageError("--since is for one dataset's history. Leave out either it or NEW.")
    dataset = open_dataset(options.new or options.out)
    since = open_dataset(options.out) if options.new else options.since
    with dataset.comparing(since, key=options.key, all=options.all) as comparison:
        if options.json:
            for batch in comparison.batches:
                print_lines(as_lines(batch))
        else:
            _print_table(comparison)
    print_notes(comparison.notes)
    return 0


def _print_table(comparison: "Comparison") -> None:
    from pipeline.cli.answers import print_table
    from pipeline.dataset.change_cells import CELL_WIDTH, cells_of

    kinds, fields = Counter[str](), Counter[str]()

    def rows() -> Iterator[list[object]]:
        for change in comparison.changes():
            kinds[change.change if change.cause != "rules" else "reread"] += 1
            kinds["unsure"] += change.cause == "unsure"
            if change.change == "changed" and change.cause != "rules":
                fields.update(list(change.new or ()))
            at = [f"{change.at.astimezone():%Y-%m-%d %H:%M}"] if change.at else []
            for cells in cells_of(change):
                yield [*at, change.change + _CAUSES[change.cause], *change.key.values(), *cells]

    header = [*["when"] * comparison.has_times, "change", *comparison.key, "field", "old", "new"]
    if not print_table(header, rows(), CELL_WIDTH):
        print("No changes.", file=sys.stderr)
        return
    counts = Changes(fields=dict(fields.most_common()), **kinds)
    print("", printable(counts), sep="\n")
