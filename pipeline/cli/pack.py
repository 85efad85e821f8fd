"""`pipeline pack`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_source(parser)
    parser.add_argument("dest", metavar="DEST", help="the pack's folder, which is itself a source")
    shared.add_execution(parser)


def main(options: Namespace) -> int:
    from pipeline.api.pack import pack

    report = pack(options.source, options.dest, **shared.read_execution(options))
    return shared.print_report(report, options.json)
