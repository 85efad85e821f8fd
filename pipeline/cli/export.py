"""`pipeline export`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared
from pipeline.cli.answers import print_notes


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    parser.add_argument(
        "file", metavar="FILE", help="a .csv, .jsonl, .xlsx or .parquet file, or - for stdout"
    )
    parser.add_argument(
        "--format",
        choices=["csv", "jsonl", "xlsx", "parquet", "markdown"],
        help="default: by FILE's ending, or else csv. With markdown, FILE is a folder",
    )
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME",
        help="a column to export; repeat it for more (default: all)",
    )
    parser.add_argument(
        "--verbatim",
        action="store_true",
        help="CSV for programs: no byte order mark, and no apostrophe before text such as =1+1",
    )
    parser.add_argument(
        "--unnest", metavar="FIELD", help="one row for each record of this nested field"
    )
    parser.add_argument(
        "--dedupe", metavar="FIELD", help="leave out rows whose FIELD nearly repeats an earlier one"
    )
    shared.add_json(parser)


def main(options: Namespace) -> int:
    from pipeline.deliver.export import export

    is_stdout = options.file == "-"
    report = export(
        options.out,
        options.file,
        columns=options.column,
        unnest=options.unnest,
        dedupe=options.dedupe,
        verbatim=options.verbatim,
        format=options.format or ("jsonl" if is_stdout and options.json else None),
    )
    if is_stdout:
        print_notes([*[report.summary()] * bool(options.dedupe), *report.alerts()])
        return report.exit_status
    return shared.print_report(report, options.json)
