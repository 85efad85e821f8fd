"""The content preset's speed on pages of all kinds, beside trafilatura's, and on one large page.

The network is trained on these pages, so `tools/train_main_text.py --fold` measures its accuracy.
"""

import argparse
import gzip
import sys
import time

from article import TRAFILATURA
from harness import REAL_DATA
from labelled import race_pool
from pipeline import Page
from pipeline.extraction.rows import Extractor
from pipeline.spec.model import Spec

SECTION = (
    "<div class=part><h2>Day {0}</h2><p>On day {0} the river rose through the night, and the "
    "town carried its <a href=/{0}>furniture</a> upstairs, as it had in other years.</p></div>"
)


def print_growth() -> None:
    extractor = Extractor(Spec.of({"preset": "content"}))
    for megabytes in (3, 30):
        markup = "".join(map(SECTION.format, range(megabytes * 5300))).encode()
        start = time.process_time()
        extractor(Page(markup, "large.html"))
        print(f"One page of {len(markup) / 1e6:.1f} MB: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1000, help="pages to time; 0 for none")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--large", action="store_true", help="also time pages of up to 30 MB")
    parser.add_argument("--text-only", action="store_true", help="trafilatura reads no metadata")
    options = parser.parse_args()
    if options.large:
        print_growth()
    if options.pages:
        if not (paths := sorted(REAL_DATA.glob("main-text/pages/*.html.gz"))):
            sys.exit(f"The labelled pages are not in {REAL_DATA}. Set PIPELINE_DATA.")
        chosen = paths[:: max(len(paths) // options.pages, 1)]
        pages = [gzip.decompress(path.read_bytes()) for path in chosen]
        code = TRAFILATURA.replace("=True", f"={not options.text_only}")
        race_pool("content", pages, "trafilatura", code, options, "pages of all kinds")
