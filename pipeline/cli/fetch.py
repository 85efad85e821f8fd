"""`pipeline fetch`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared
from pipeline.cli import render


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB.yaml", help="where to start and which links to take")
    parser.add_argument("dest", metavar="DEST", help="the folder for the pages")
    parser.add_argument(
        "--refetch",
        nargs="?",
        const="all",
        default=False,
        choices=["all", "listings"],
        help="fetch saved pages again: all, or only the listings, to find what is new",
    )
    parser.add_argument(
        "--rate", metavar="N", help="requests a second to each host, or unlimited (default: 2)"
    )
    parser.add_argument(
        "--concurrency", type=int, metavar="N", help="requests at once to each host (default: 4)"
    )
    render.add_browser(parser)
    shared.add_json(parser)


def main(options: Namespace) -> int:
    from pipeline.fetch.run import fetch_pages

    report = fetch_pages(
        options.job,
        options.dest,
        refetch=options.refetch,
        rate=options.rate,
        concurrency=options.concurrency,
        **render.read_browser(options),
    )
    return render.print_report(report, options.json)
