"""`pipeline preview`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_source(parser)
    shared.add_spec(parser)
    parser.add_argument(
        "-n",
        "--pages",
        type=int,
        default=20,
        metavar="PAGES",
        help="sample size (default: %(default)s)",
    )
    shared.add_page_timeout(parser)


def main(options: Namespace) -> int:
    from pipeline.api.preview import preview

    spec = shared.read_spec(options)
    print(preview(options.source, spec, options.pages, page_timeout=options.page_timeout))
    return 0
