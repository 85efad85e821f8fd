"""What listing and reading cost for each small file, before any parsing.

python benchmarks/small_files.py [PAGES]
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from pipeline.sources.opening import open_source

PAGE = b"<!DOCTYPE html><html><head><title>Oak</title></head>" + b"<p>An oak table.</p>" * 100


def main(count: int) -> None:
    for top in ("shop.example", "pages"):
        with tempfile.TemporaryDirectory() as root:
            for number in range(count):
                folder = Path(root, top, f"d{number // 1000}")
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"p{number}.html").write_bytes(PAGE)
            source, listing, reading = open_source(root), [], []
            for _ in range(5):
                start = time.process_time()
                chunks = list(source.list(Counter()))
                listing.append(time.process_time() - start)
                start = time.process_time()
                pages = sum(1 for chunk in chunks for items in source.read(chunk) for _ in items)
                reading.append(time.process_time() - start)
            each = 1e6 / pages
            print(f"{top}/: list {min(listing) * each:.1f} µs, read {min(reading) * each:.1f} µs")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
