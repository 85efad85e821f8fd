"""How many headings and code blocks of Debian's manuals the content preset keeps.

The network is trained on 30 pages each of the first two, and on none of SQLite's.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from pipeline import Page
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.rows import Extractor
from pipeline.spec.model import Spec

# A manual's folder, its main content, the navigation within that, and words of its menus.
MANUALS = [
    ("postgresql-doc-15/html", "body", ".navheader, .navfooter, .toc", r"\[(Prev|Up|Home)\]\("),
    ("python3.11/html", "[role=main]", "nav", r"Previous topic|Show Source|\[modules\]"),
    ("sqlite3", "body", ".nosearch", r"Choose any three\.|\[Purchase\]\(.*prosupport"),
]


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def count(path: Path, main: str, navigation: str, menus: str, extractor: Extractor) -> Counter:
    [row] = extractor(Page(path.read_bytes(), path.name)).rows
    row = dict(zip(extractor.spec.fields, row, strict=False))
    text = letters(f"{row['title']} {row['text']}")
    found = Counter({"pages": 1, "pages with menus": bool(re.search(menus, row["markdown"] or ""))})
    if (content := lexbor.parse(path.read_bytes()).css_first(main)) is not None:
        for name, css in (("headings", "h1, h2, h3, h4, h5, h6"), ("code blocks", "pre")):
            for node in content.css(f":is({css}):not(:is({navigation}) *)"):
                found.update({name: 1, f"kept {name}": letters(node.text()) in text})
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default="/usr/share/doc")
    parser.add_argument("--every", type=int, default=1, help="read every nth page")
    options, extractor = parser.parse_args(), Extractor(Spec.of({"preset": "content"}))
    for folder, *parts in MANUALS:
        paths = sorted((options.folder / folder).rglob("*.html"))[:: options.every]
        total = sum((count(path, *parts, extractor) for path in paths), Counter())
        kept = (f"{total[f'kept {n}']} of {total[n]} {n}" for n in ("headings", "code blocks"))
        print(f"{folder}: {', '.join(kept)}, menus on {total['pages with menus']} of {len(paths)}")
