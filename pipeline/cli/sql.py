"""`pipeline sql`."""

import sys
from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared

_TERMINAL_CELL_WIDTH = 100


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    parser.add_argument("query", metavar="QUERY", help="over the views data, problems and history")
    parser.add_argument("--json", action="store_true", help="print one JSON object a row")


def main(options: Namespace) -> int:
    from contextlib import closing
    from itertools import chain

    from pipeline.cli.answers import print_json_lines, print_notes, print_table
    from pipeline.dataset.read import open_dataset

    dataset = open_dataset(options.out)
    with closing(dataset.sql_batches(options.query)) as batches:
        first = next(batches)
        rows = (row for batch in chain([first], batches) for row in batch.to_pylist())
        width = _TERMINAL_CELL_WIDTH if sys.stdout.isatty() else sys.maxsize
        if options.json:
            print_json_lines(rows)
        elif not print_table(first.schema.names, (list(row.values()) for row in rows), width):
            print("No rows.", file=sys.stderr)
    if dataset.report.state != "complete":
        print_notes(["The dataset's run has not finished, so rows may be missing or out of date."])
    return 0
