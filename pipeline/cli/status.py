"""`pipeline status`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    shared.add_json(parser)


def main(options: Namespace) -> int:
    from pipeline.dataset.heartbeat import latest_report
    from pipeline.storage.store import open_store

    shared.print_report(latest_report(open_store(options.out)), options.json)
    return 0
