"""`pipeline status`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    shared.add_json(parser)


def main(options: Namespace) -> int:
    from pipeline.dataset.read import open_dataset

    shared.print_report(open_dataset(options.out).report, options.json)
    return 0
