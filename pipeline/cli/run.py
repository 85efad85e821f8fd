"""`pipeline run`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_source(parser)
    shared.add_dataset(parser)
    shared.add_spec(parser)
    shared.add_execution(parser)
    shared.add_page_timeout(parser)
    parser.add_argument(
        "--memory-limit",
        metavar="SIZE",
        help="fail a page that takes its process past this (default: its share, at most 4GiB)",
    )


def main(options: Namespace) -> int:
    from pipeline.api.run import run

    report = run(
        options.source,
        options.out,
        shared.read_spec(options),
        auto=options.auto,
        page_timeout=options.page_timeout,
        memory_limit=options.memory_limit,
        **shared.read_execution(options),
    )
    return shared.print_report(report, options.json)
