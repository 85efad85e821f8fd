"""`pipeline survey`."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_source(parser)
    shared.add_sample_size(parser, 300)
    parser.add_argument("--json", action="store_true", help="print one JSON object for each kind")


def main(options: Namespace) -> int:
    from pipeline.suggest.survey import survey

    kinds = survey(options.source, pages=options.pages)
    print("\n".join(json.dumps(asdict(kind)) for kind in kinds) if options.json else kinds)
    return 0
