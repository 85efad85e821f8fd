"""`pipeline serve`."""

import os
import sys
from argparse import ArgumentParser, Namespace

from pipeline.errors import UsageError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, metavar="N", help="on 127.0.0.1 (default: 8765, or else a free one)"
    )


def main(options: Namespace) -> int:
    from pipeline.web.server import serve

    if not 0 <= (options.port or 0) < 2**16:
        raise UsageError(f"--port {options.port} is not a port. Give a number up to 65535.")
    folder = os.getcwd()

    def announce(address: str) -> None:
        print(f"Serving {folder}. Ctrl-C stops the server; jobs go on. Open:", file=sys.stderr)
        print(address, flush=True)

    try:
        serve(folder, options.port, announce)
    except KeyboardInterrupt:
        print("The server has stopped. Jobs that were running go on.", file=sys.stderr)
    return 0
