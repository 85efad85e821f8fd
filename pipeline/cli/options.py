"""Options and output that several commands share."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, Protocol

from pipeline.errors import UsageError
from pipeline.guard.limits import DEFAULT_PAGE_TIMEOUT


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the saved site")


def add_dataset(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the dataset's folder")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_sample_size(parser: ArgumentParser, default: int) -> None:
    summary = f"sample size (default: {default})"
    parser.add_argument("-n", "--pages", type=int, default=default, metavar="PAGES", help=summary)


def add_spec(parser: ArgumentParser) -> None:
    from pipeline.spec.field import PRESETS

    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument("--spec", metavar="FILE", help="a YAML spec")
    group.add_argument("--preset", choices=list(PRESETS), help="a built-in spec")
    group.add_argument("--auto", action="store_true", help="the spec that `suggest` proposes")
    group.add_argument(
        "-f",
        "--field",
        action="append",
        metavar="NAME=SELECTOR",
        help="a text column from a CSS or XPath selector; repeat it for more",
    )


def read_spec(options: Namespace) -> str | dict[str, Any] | None:
    """The spec that the options of `add_spec` give: its file, its keys, or None for `--auto`."""
    if options.auto:
        return None
    if options.spec:
        return str(options.spec)
    if options.preset:
        return {"preset": options.preset}
    fields: dict[str, str] = {}
    for entry in options.field:
        name, _, selector = (part.strip() for part in entry.partition("="))
        if not name or not selector or "[" in name:
            raise UsageError(f"-f {entry} is not NAME=SELECTOR. Write it like -f title=h1.")
        if name in fields:
            raise UsageError(f'The field "{name}" is given twice. Rename or remove one.')
        fields[name] = selector
    return {"fields": fields}


def add_page_timeout(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--page-timeout",
        type=float,
        default=DEFAULT_PAGE_TIMEOUT,
        metavar="SECONDS",
        help="fail a page that takes longer (default: %(default)g)",
    )


def add_execution(parser: ArgumentParser) -> None:
    """The options of every command that writes a dataset."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="local processes (default: one a core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask scheduler's workers")
    where.add_argument(
        "--cluster", type=Path, metavar="DIR", help="use the cluster that this folder describes"
    )
    parser.add_argument("--overwrite", action="store_true", help="rebuild the output from scratch")
    parser.add_argument(
        "--allow-shrink", action="store_true", help="accept the loss of most rows or values"
    )
    add_json(parser)


def read_execution(options: Namespace) -> dict[str, Any]:
    """The options of `add_execution`, as keyword arguments."""
    return {
        "workers": options.workers,
        "client": options.cluster or options.scheduler,
        "overwrite": options.overwrite,
        "allow_shrink": options.allow_shrink,
    }


class Outcome(Protocol):
    """The report of any command."""

    @property
    def exit_status(self) -> int: ...

    def to_dict(self) -> dict[str, Any]: ...

    def alerts(self) -> list[str]: ...

    def text(self, alerts: list[str]) -> str: ...


def print_report(report: Outcome, as_json: bool) -> int:
    """Print the report, and return its exit status."""
    print(json.dumps(report.to_dict()) if as_json else report.text(report.alerts()))
    return report.exit_status
