"""`pipeline suggest`."""

import io
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from pipeline.cli import options as shared
from pipeline.display import printable
from pipeline.errors import UsageError


def configure(parser: ArgumentParser) -> None:
    # After --example, argparse takes it for one more example.
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="the saved site")
    parser.add_argument(
        "--page", metavar="PATH", help="the page of the examples, or one of the kind to read"
    )
    parser.add_argument(
        "-e",
        "--example",
        default=[],
        action="extend",
        nargs="+",
        metavar="NAME=VALUE",
        help="a field, and its value on that page; give a name twice for a list",
    )
    parser.add_argument(
        "--repair", metavar="OUT", help="mend this dataset's spec for a site that has changed"
    )
    shared.add_sample_size(parser, 50)
    parser.add_argument(
        "--rows",
        action=BooleanOptionalAction,
        help="one row for each repeated item, or one a page (default: as the page suggests)",
    )
    parser.add_argument(
        "--types", action="store_true", help="add each type to which all sampled values convert"
    )


def main(options: Namespace) -> int:
    from pipeline.suggest.run import suggest_spec

    if options.source is None:
        if len(options.example) < 2 or "=" in options.example[-1]:
            raise UsageError("Name the saved site: pipeline suggest SOURCE")
        options.source = options.example.pop()
    examples: dict[str, list[str]] = {}
    for entry in options.example:
        # In an ASCII locale, Python hands over the bytes of other letters undecoded.
        typed = entry.encode(errors="surrogateescape").decode(errors="replace")
        name, equals, value = typed.partition("=")
        if not name.strip() or not equals:
            raise UsageError(
                f"--example {entry} is not NAME=VALUE. Write it like --example 'title=Oak table'."
            )
        examples.setdefault(name.strip(), []).append(value)
    suggestion = suggest_spec(
        options.source,
        options.page,
        examples or None,
        pages=options.pages,
        rows=options.rows,
        types=options.types,
        repair=options.repair,
    )
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # A spec is UTF-8, whatever the locale's is.
    print(suggestion.text, end="")
    for name, reason in suggestion.missing.items():
        fate = "not mended" if options.repair else "left out"
        print(printable(f"warning: {name} is {fate}: {reason}"), file=sys.stderr)
    for name, advice in suggestion.doubts.items():
        print(printable(f"warning: {name}: {advice}"), file=sys.stderr)
    return 3 if suggestion.missing else 0
