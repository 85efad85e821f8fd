"""`pipeline problems`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from pipeline.cli import options as shared
from pipeline.display import argument, printable


def configure(parser: ArgumentParser) -> None:
    shared.add_dataset(parser)
    shared.add_json(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--skipped", action="store_true", help="list skipped pages too")
    choice.add_argument("--empty", metavar="FIELD", help="show the pages on which it has no value")


def main(options: Namespace) -> int:
    from pipeline.dataset.read import open_dataset

    dataset = open_dataset(options.out)
    if options.empty is not None:
        from pipeline.suggest.empty_pages import group_empty, list_empty

        if options.json:
            _print_json(list_empty(dataset, options.empty))
        else:
            print(group_empty(dataset, options.empty))
        return 0
    problems = dataset.iter_problems(options.skipped)
    if options.json:
        _print_json(problems)
    else:
        _print_lines(problems, "byte" if "_offset" in dataset.definition.order else "row")
        report = dataset.report
        if gaps := [name for name in report.filled if report.lacks(name)]:
            command = f"pipeline problems {argument(options.out)} --empty {argument(gaps[0])}"
            advice = f"Some rows have no value for {', '.join(gaps)}. See where with: {command}"
            print(printable(advice), file=sys.stderr)
    return 0


def _print_json(problems: Iterable[dict[str, Any]]) -> None:
    """One array, written as it is read."""
    print("[", end="")
    for number, problem in enumerate(problems):
        print("," * bool(number), json.dumps(problem), sep="\n", end="")
    print("\n]")


def _print_lines(problems: Iterable[dict[str, Any]], position: str) -> None:
    problem = None
    for problem in problems:
        place = "" if problem["row"] is None else f", {position} {problem['row']}"
        value = f"{problem['field']} = " if problem["kind"] == "value" else ""
        value = "the headers are " if problem["kind"] == "header" else value
        raw = f"{value}{problem['raw']!r}: " if problem["raw"] is not None else ""
        what = f"{problem['kind']}: {raw}{problem['message']} [{problem['reason']}]"
        print(printable(f"{problem['path']}{place}: {what}"))
    if problem is None:
        print("No problems.", file=sys.stderr)
