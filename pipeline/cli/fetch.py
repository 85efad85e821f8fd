"""`pipeline fetch`."""

from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared
from pipeline.cli import render


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="URL|JOB.yaml", help="a site to crawl, or a job file")
    parser.add_argument("dest", metavar="DEST", help="the folder for the pages")
    again = parser.add_mutually_exclusive_group()
    again.add_argument(
        "--refetch", action="store_true", help="download what has changed on the site"
    )
    again.add_argument(
        "--refetch-listings",
        action="store_true",
        help="fetch the listings again, and from them only the new pages",
    )
    parser.add_argument(
        "--rate", metavar="N", help="requests a second to each host, or unlimited (default: 2)"
    )
    parser.add_argument(
        "--concurrency", type=int, metavar="N", help="requests at once to each host (default: 4)"
    )
    parser.add_argument("--max-pages", type=int, metavar="N", help="stop after this many pages")
    render.add_browser(parser)
    shared.add_json(parser)


def main(options: Namespace) -> int:
    from pipeline.crawl.fetch.run import fetch_pages

    report = fetch_pages(
        options.job,
        options.dest,
        refetch="listings" if options.refetch_listings else options.refetch,
        rate=options.rate,
        concurrency=options.concurrency,
        max_pages=options.max_pages,
        **render.read_browser(options),
    )
    return shared.print_report(report, options.json)
