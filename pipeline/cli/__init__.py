"""The `pipeline` command. Each subcommand is a module with `configure` and `main`."""

import argparse
import gc
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from pipeline import __version__
from pipeline.credentials import hidden
from pipeline.errors import PipelineError
from pipeline.storage import patience

COMMANDS = {
    "demo": "run the main job on a bundled sample shop",
    "run": "extract a saved site into a Parquet dataset, or resume doing so",
    "preview": "try a spec on a sample of pages",
    "status": "show the report of a live or finished run",
    "problems": "list failed pages and unconverted values",
    "changes": "show what a run added, removed and changed, or compare two datasets",
    "sql": "query a dataset with SQL",
    "export": "write a dataset as CSV, JSON Lines, xlsx, Parquet or Markdown",
    "pack": "store a mirror as a few compressed files that are quick to read again",
    "survey": "list the kinds of page in a source, and how to select each",
    "suggest": "write a spec from a site or from examples, or repair one",
    "cluster": "set up, start and inspect a cluster across a LAN",
    "fetch": "download a site, or what has changed on it",
    "render": "run saved pages' scripts in Chromium and save the result",
    "load": "upsert a dataset into PostgreSQL or MongoDB",
    "logs": "convert or count web server access logs",
    "serve": "start the local web page for specs and jobs",
}
_EXIT_STATUSES = (
    "exit status: 0 complete; 1 did not finish (run it again to resume); 2 wrong usage or spec; "
    "3 complete, but pages failed or a min_fill was missed"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(hidden(message))


def build_parser(loaded: Sequence[str]) -> argparse.ArgumentParser:
    """The parser, with the options of the commands `loaded`. The others are not imported."""
    parser = _Parser(
        prog="pipeline",
        description="Turn a saved web site into a typed Parquet dataset.",
        epilog=_EXIT_STATUSES,
    )
    parser.add_argument("--version", action="version", version=f"html-pipeline {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name in loaded:
            module = import_module(f"{__name__}.{name}")
            module.configure(command)
            command.set_defaults(main=module.main)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    patience.may_end_process = arguments is None
    arguments = sys.argv[1:] if arguments is None else arguments
    for name in ("stdin", "stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # Closed, as by `>&-`.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        elif name != "stdin" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Not every console has every script.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop as on Ctrl-C.
    if patience.may_end_process and arguments[:1] == ["run"]:
        gc.set_threshold(50_000)  # Or loading Dask would set off a hundred collections.
    options = argparse.Namespace()
    try:
        parser = build_parser(arguments[:1])
        options, strays = parser.parse_known_args(arguments)
        if strays:
            # Beside a database's URL, a stray word may be a password or a piece of one.
            shown = [
                s if arguments[0] != "load" or re.fullmatch(r"--[a-z-]+", s) else "***"
                for s in strays
            ]
            parser.error(f"unrecognized arguments: {' '.join(shown)}")
        status: int = options.main(options)
        sys.stdout.flush()
        return status
    except PipelineError as error:
        print(f"error: {error.for_terminal}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print(_after_stopping(arguments[:1], options), file=sys.stderr)
        return 1
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(hidden(f"error: {error}. Check the path and its permissions."), file=sys.stderr)
        return 1
    finally:
        gc.freeze()  # Or the exit would spend a tenth of a second collecting Dask's modules.


def _after_stopping(command: Sequence[str], options: argparse.Namespace) -> str:
    name = "".join(command)
    if name in ("run", "pack", "fetch", "render") or (name == "logs" and vars(options).get("out")):
        return "Stopped. What was done is kept: run the same command again to resume."
    if name == "load":
        return "Stopped before the end. Run the same command again to load all the rows."
    return "Stopped before the end. No file was changed." if name == "export" else "Stopped."
