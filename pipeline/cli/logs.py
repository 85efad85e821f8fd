"""`pipeline logs`."""

import json
import sys
from argparse import ArgumentParser, Namespace

from pipeline.cli import options as shared
from pipeline.errors import UsageError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a log, or a folder of logs")
    parser.add_argument("out", metavar="OUT", nargs="?", help="the dataset's folder")
    parser.add_argument(
        "--count-by",
        metavar="WHAT",
        help="write no dataset, and count requests by hour, day, status, target, client "
        "or another column",
    )
    parser.add_argument(
        "--format",
        help="common, combined, vhost_combined, caddy, w3c, or the server's own LogFormat or "
        "log_format (default: recognise the named ones)",
    )
    parser.add_argument("--partition-by", choices=["day"], help="give each day its own folder")
    parser.add_argument(
        "--tz",
        metavar="ZONE",
        help="take hours and days in this zone, such as Europe/Paris (default: as logged)",
    )
    shared.add_execution(parser)


def main(options: Namespace) -> int:
    if (options.out is None) == (options.count_by is None):
        raise UsageError(
            "Give either OUT, to write a dataset, or --count-by hour, to count without writing one."
        )
    return _count(options) if options.out is None else _convert(options)


def _convert(options: Namespace) -> int:
    from pipeline.logs.run import convert_logs

    report = convert_logs(
        options.source,
        options.out,
        format=options.format,
        partition_by=options.partition_by,
        tz=options.tz,
        **shared.read_execution(options),
    )
    return shared.print_report(report, options.json)


def _count(options: Namespace) -> int:
    from pipeline.logs.count import count_logs

    execution = shared.read_execution(options)
    if any([execution.pop("overwrite"), execution.pop("allow_shrink"), options.partition_by]):
        raise UsageError(
            "--count-by writes nothing. Leave out --partition-by, --overwrite and --allow-shrink."
        )
    counts = count_logs(
        options.source, options.count_by, format=options.format, tz=options.tz, **execution
    )
    if options.json:
        print(json.dumps(counts.to_dict()))
    else:
        sys.stdout.writelines(f"{line}\n" for line in counts.lines(bars=sys.stdout.isatty()))
    sys.stdout.flush()
    for alert in counts.alerts():
        print(f"! {alert}", file=sys.stderr)
    return 3 if counts.failed else 0
