"""`pipeline load`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    url = parser.add_argument(
        "url",
        metavar="[URL]",
        help="postgresql://... or mongodb://... (default: $PIPELINE_DATABASE_URL)",
    )
    # With nargs="?", argparse refuses a URL that follows an option, and prints its password.
    url.required = False
    parser.add_argument("--url-file", metavar="FILE", help="read the URL from this file")
    parser.add_argument("--table", required=True, metavar="NAME", help="the table or collection")
    parser.add_argument(
        "--key",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column that identifies a row; repeat it for more (default: the spec's key)",
    )
    parser.add_argument(
        "--unnest", metavar="FIELD", help="one row for each record of this nested field"
    )
    shared.add_json(parser)


def main(options: Namespace) -> int:
    from pipeline.deliver.run import load_table

    report = load_table(
        options.out,
        options.url,
        table=options.table,
        key=options.key,
        unnest=options.unnest,
        url_file=options.url_file,
    )
    return shared.print_report(report, options.json)
