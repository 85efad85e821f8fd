"""`pipeline render`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from pipeline.cli import options as shared


def configure(parser: ArgumentParser) -> None:
    shared.add_source(parser)
    parser.add_argument("dest", metavar="DEST", help="the folder for the rendered pages")
    parser.add_argument(
        "--wait-for", metavar="SELECTOR", help="save a page only once this matches and has content"
    )
    for name, verb in (("--include", "render only"), ("--exclude", "leave out")):
        parser.add_argument(
            name, action="append", default=[], metavar="GLOB", help=f"{verb} these paths"
        )
    parser.add_argument("--overwrite", action="store_true", help="render every page again")
    add_browser(parser)
    shared.add_json(parser)


def add_browser(parser: ArgumentParser) -> None:
    """The options that `fetch` has too, for jobs with `render: true`."""
    parser.add_argument(
        "--browser", metavar="PATH", help="Chromium (default: $PIPELINE_BROWSER, or from PATH)"
    )
    parser.add_argument(
        "--tabs", type=int, default=4, metavar="N", help="pages rendered at once (default: 4)"
    )
    shared.add_page_timeout(parser)
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run Chromium without its own protection"
    )


def read_browser(options: Namespace) -> dict[str, Any]:
    """The options of `add_browser`, as keyword arguments."""
    return {
        "browser": options.browser,
        "tabs": options.tabs,
        "page_timeout": options.page_timeout,
        "sandbox": not options.no_sandbox,
    }


def main(options: Namespace) -> int:
    from pipeline.crawl.render.run import render_pages

    report = render_pages(
        options.source,
        options.dest,
        wait_for=options.wait_for,
        include=options.include,
        exclude=options.exclude,
        overwrite=options.overwrite,
        **read_browser(options),
    )
    return shared.print_report(report, options.json)
