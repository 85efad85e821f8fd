"""The items preset on labelled forum and category pages, in two halves by host.

The right items come from the markup of well-known forum engines and shop platforms, which the
preset does not know. The pages and their kinds are those of WCXB (Murrough Foley, CC BY 4.0).
"""

import argparse
import gzip
import json
import re
import time
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser

from harness import REAL_DATA
from pipeline.extraction.parsers.lexbor import text
from pipeline.extraction.rows import Extractor
from pipeline.page import Page
from pipeline.spec.model import Spec

POST_BODIES = (
    "article.message--post .message-body",
    "li.message .messageText",
    ".crawler-post .post",
    ".topic-post .cooked",
    ".postbody .content",
    "[data-role=commentContent]",
    "[id^=post_message_]",
    ".js-post-body",
    ".post_wrapper .inner",
    ".post_body",
    ".Post-body",
    ".Item-Body .Message",
    ".lia-message-body-content",
    ".bbp-reply-content",
    ".commtext, .toptext:not(:empty)",
    ".entry .usertext-body",
)
CARDS = (
    "ul.products > li.product, .productGrid > li.product",
    ".product-card-wrapper",
    ".product-item-info",
    ".product-miniature",
    ".product-tile",
    ".product-card",
    ".product-block",
    ".plp-fragment-wrapper",
)
SHOWN_PRICE = re.compile(r"[$£€] ?\d|\d ?€")


def word_f1(ours: str, right: str) -> float:
    one, other = (Counter(re.findall(r"\w+", each.lower())) for each in (ours, right))
    return 2 * (one & other).total() / (one.total() + other.total() or 1)


def filled(rows: list[dict], *names: str) -> bool:
    """Whether four rows in five have all these fields."""
    return bool(rows) and mean(all(row[name] for name in names) for row in rows) >= 0.8


def stated_count(document: LexborHTMLParser) -> int:
    """The length of a list in JSON-LD, which may have more or fewer items than the page shows."""
    scripts = (each.text() for each in document.css("script[type*='ld+json']"))
    lists = (each for each in scripts if '"ItemList"' in each and "BreadcrumbList" not in each)
    return max((each.count('"ListItem"') for each in lists), default=0)


def measures(label: dict, body: bytes, rows: list[dict]) -> dict[str, float]:
    kind = label["kind"]
    if kind not in ("forum", "collection"):
        return {f"{kind}: has rows": bool(rows)}
    document, found = LexborHTMLParser(body), {}
    known = map(document.css, POST_BODIES if kind == "forum" else CARDS)
    if right := next((nodes for nodes in known if len(nodes) > (kind != "forum") * 2), None):
        found[f"{kind}: right count"] = len(rows) == len(right)
    elif kind == "collection" and (listed := stated_count(document)) > 2:
        found["collection: the count of its ItemList"] = len(rows) == listed
    if kind == "forum":
        texts = [row["text"] or "" for row in rows]
        found["forum: F1 with the labelled text"] = score = word_f1(" ".join(texts), label["text"])
        # Some pages were labelled after their scripts ran, and were saved with no posts.
        if len(document.body.text().split()) > len(label["text"].split()) / 2 > 0:
            found["forum: the same, where the saved page has it"] = score
        found["forum: author"] = filled(rows, "author")
        found["forum: date"] = filled(rows, "published")
        if right:
            scores = map(word_f1, texts, map(text, right))
            found["forum: F1 post by post"] = sum(scores) / max(len(rows), len(right))
    else:
        found["collection: title, link and price"] = is_whole = filled(
            rows, "title", "url", "price"
        )
        if len(SHOWN_PRICE.findall(text(document.body))) > 2:
            found["collection that shows prices: title, link and price"] = is_whole
    return found


def print_pages_without_a_list(extract: Extractor, manuals: Path) -> None:
    groups = {kind: sorted(REAL_DATA.glob(f"pages/{kind}/*.gz")) for kind in ("article", "product")}
    for name in ("postgresql-doc-15", "python3.11/html", "sqlite3"):
        groups[name] = sorted((manuals / name).rglob("*.html"))[5::20]
    for name, paths in groups.items():
        bodies = ((gzip.decompress if p.suffix == ".gz" else bytes)(p.read_bytes()) for p in paths)
        with_rows = sum(bool(extract(Page(body, "page.html")).rows) for body in bodies)
        print(f"{name}: {with_rows} of {len(paths)} pages get rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", type=int, default=25, help="pages of each other kind")
    parser.add_argument("--misses", action="store_true", help="list those of the first half")
    parser.add_argument("--manuals", type=Path, default="/usr/share/doc")
    options = parser.parse_args()
    spec, folder = Spec(preset="items"), REAL_DATA / "main-text"
    extract, seen, seconds = Extractor(spec), Counter(), 0.0
    results = defaultdict(lambda: ([], []))
    for label in map(
        json.loads, gzip.decompress((folder / "truth.jsonl.gz").read_bytes()).splitlines()
    ):
        if label["kind"] not in ("forum", "collection") and seen[label["kind"]] >= options.others:
            continue
        seen[label["kind"]] += 1
        body = gzip.decompress((folder / label["path"]).read_bytes())
        start = time.process_time()
        found = extract(Page(path=label["path"], body=body, url=label["url"] or "http://a.test/"))
        seconds += time.process_time() - start
        rows = [dict(zip(spec.fields, row, strict=False)) for row in found.rows]
        half = zlib.crc32((urlsplit(label["url"]).hostname or "").encode()) % 2
        scores = measures(label, body, rows)
        for name, score in scores.items():
            results[name][half].append(score)
        if (
            options.misses
            and not half
            and (
                low := [
                    n
                    for n in scores
                    if abs(scores[n] - ("has rows" not in n or "listing" in n)) > 0.3
                ]
            )
        ):
            print(label["path"], label["url"][:50], len(rows), low)
    print(f"{'':54}{'tuned on':>14}{'held out':>14}")
    for name, halves in sorted(results.items()):
        print(f"{name:54}", *(f"{mean(each or [0]):6.2f} of {len(each):3}" for each in halves))
    print(f"{1000 * seconds / seen.total():.0f} ms of CPU a page")
    print_pages_without_a_list(extract, options.manuals)


if __name__ == "__main__":
    main()
