"""The CPU time of a re-run that finds nothing to do, against another checkout's.

python benchmarks/reruns.py OTHER_CHECKOUT
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def seconds(checkout: Path, folder: Path, out: str) -> float:
    command = [sys.executable, "-m", "pipeline", "run", "site", out, "-f", "title=h1"]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    before = sum(os.times()[2:4])
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return sum(os.times()[2:4]) - before


def main() -> None:
    checkouts = {"ours": Path(__file__).resolve().parents[1], "other": Path(sys.argv[1]).resolve()}
    for pages in (100, 50_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for number in range(pages):
                page = folder / f"site/{number // 500}/{number}.html"
                page.parent.mkdir(parents=True, exist_ok=True)
                page.write_text(f"<h1>Item {number}")
            rounds = [[seconds(at, folder, out) for out, at in checkouts.items()] for _ in range(8)]
        ours, other = map(min, zip(*rounds[1:], strict=True))
        print(f"{pages:,} pages: {ours:.2f} s against {other:.2f} s, {ours / other - 1:+.0%}")


if __name__ == "__main__":
    main()
