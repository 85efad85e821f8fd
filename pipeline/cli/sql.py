"""`pipeline sql`."""

import sys
from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared
from pipeline.errors import UsageError

_TERMINAL_CELL_WIDTH = 100


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    parser.add_argument("query", metavar="QUERY", help="over the views data, problems and history")
    parser.add_argument(
        "--with",
        dest="others",
        action="append",
        default=[],
        metavar="NAME=OTHER",
        help="the rows of the dataset OTHER as the view NAME; repeat it for more",
    )
    parser.add_argument("--output", metavar="FILE", help="write a .csv, .jsonl, .xlsx or .parquet")
    parser.add_argument("--json", action="store_true", help="print one JSON object a row")


def main(options: Namespace) -> int:
    from contextlib import closing
    from itertools import chain

    from pipeline.cli.answers import print_json_lines, print_notes, print_table
    from pipeline.dataset.read import open_dataset, opened

    others = dict(each.partition("=")[::2] for each in options.others)
    if len(others) < len(options.others) or not all(others.values()):
        raise UsageError("Give each --with its own name and a dataset, as in --with old=out-2025.")
    if options.output and options.output != "-":
        from pipeline.deliver.export import export

        report = export(options.out, options.output, query=options.query, others=others)
        return shared.print_report(report, options.json)
    dataset = open_dataset(options.out)
    with closing(dataset.sql_batches(options.query, others=others)) as batches:
        first = next(batches)
        rows = (row for batch in chain([first], batches) for row in batch.to_pylist())
        width = _TERMINAL_CELL_WIDTH if sys.stdout.isatty() else sys.maxsize
        if options.json:
            print_json_lines(rows)
        elif not print_table(first.schema.names, (list(row.values()) for row in rows), width):
            print("No rows.", file=sys.stderr)
    if any(each.report.state != "complete" for each in (dataset, *opened(others).values())):
        print_notes(["The dataset's run has not finished, so rows may be missing or out of date."])
    return 0
