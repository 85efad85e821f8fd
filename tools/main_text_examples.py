"""Labelled pages as examples for the main-text network: features, and a label for each block."""

import gzip
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import numpy as np

from pipeline.evidence.blocks import Blocks, blocks_of
from pipeline.evidence.features import Features, features_of
from pipeline.extraction.parsers import lexbor

# Each manual's folder, its main text, and what is navigation within that.
# SQLite's manual is kept out, for benchmarks/content.py.
MANUALS = {
    "postgresql-doc-15/html": ("body", ".navheader, .navfooter, .toc"),
    "python3.11/html": ("[role=main]", ".toctree-wrapper, nav"),
}
PAGES_OF_A_MANUAL, LARGEST_MANUAL_PAGE = 30, 120_000
WORD = re.compile(r"\w+")


class View(NamedTuple):
    """A page in one form. Each block has its text, its number of words and its label."""

    features: Features
    texts: list[str]
    counts: np.ndarray
    labels: np.ndarray


class Example(NamedTuple):
    source: str
    """`pages` of all kinds, `news`, whose labels are stricter, or `manuals`."""
    path: Path
    host: str
    kind: str
    truth: str
    whole: View
    bare: View
    """With no classes or ids."""
    plain: View
    """As if written by hand: also short, with no metadata and few menus."""


def examples(data: Path, manuals: Path) -> Iterator[Example]:
    for source, path, url, kind, truth in labelled(data, manuals):
        document = parsed(path)
        blocks = blocks_of(document)
        words = [WORD.findall(text.lower()) for text in blocks.texts]
        if source == "manuals":
            labels = within(blocks, *MANUALS[url])
            truth = "\n".join(t for t, label in zip(blocks.texts, labels, strict=True) if label)
        else:
            labels = aligned(words, truth)
        host = ".".join((urlsplit(url).hostname or url).removeprefix("www.").split(".")[-3:])
        by_piece = np.repeat(labels, np.diff(blocks.cuts))
        label_of = dict(zip((piece.mem_id for piece in blocks.pieces), by_piece, strict=True))
        whole = view(document, label_of)
        for name in ("class", "id"):
            for node in document.css(f"[{name}]"):
                del node.attrs[name]
        bare = view(document, label_of)
        make_plain(document, blocks, labels, random.Random(path.name))
        yield Example(source, path, host, kind, truth, whole, bare, view(document, label_of))


def parsed(path: Path):
    markup = path.read_bytes()
    return lexbor.parse(gzip.decompress(markup) if path.suffix == ".gz" else markup)


def view(document, label_of: dict[int, float]) -> View:
    blocks = blocks_of(document)
    counts = [len(WORD.findall(text)) for text in blocks.texts]
    labels = [label_of.get(blocks.pieces[at].mem_id, 0) for at in blocks.cuts[:-1]]
    return View(features_of(blocks, document), blocks.texts, np.float32(counts), np.float32(labels))


def make_plain(document, blocks: Blocks, labels: np.ndarray, chance: random.Random) -> None:
    is_main = labels > 0.5
    is_main &= is_main.cumsum() <= chance.choice((4, 8, 16, 32, 64))
    is_late = (labels > 0.5) & ~is_main
    kept, late = (
        np.append(0, each.cumsum()) for each in (is_main | blocks.within({"h1"}), is_late)
    )
    spared = chance.choice((0, 0.3, 0.6))
    for node, start, end in zip(blocks.elements[:-1], blocks.starts, blocks.ends, strict=False):
        odds = spared ** (1 / 4) if late[end] == late[start] else 0
        if kept[end] == kept[start] and chance.random() >= odds:
            node.decompose(recursive=False)
    for node in document.css("meta, link, script" + chance.choice(("", ", title"))):
        node.decompose(recursive=False)


def labelled(data: Path, manuals: Path) -> Iterator[tuple[str, Path, str, str, str]]:
    with gzip.open(data / "main-text/truth.jsonl.gz") as lines:
        for row in map(json.loads, lines):
            yield "pages", data / "main-text" / row["path"], row["url"], row["kind"], row["text"]
    for name, row in json.loads((data / "article-truth.json").read_bytes()).items():
        path = data / f"pages/article/{name}.html.gz"
        yield "news", path, row["url"], "article", row["articleBody"]
    for folder in MANUALS:
        paths = sorted((manuals / folder).rglob("*.html"))
        paths = [
            p for p in paths if p.stat().st_size < LARGEST_MANUAL_PAGE and "index" not in p.name
        ]
        for path in random.Random(0).sample(paths, PAGES_OF_A_MANUAL):
            yield "manuals", path, folder, "documentation", ""


def within(blocks: Blocks, main: str, navigation: str) -> np.ndarray:
    labels = np.zeros(len(blocks.texts), np.float32)
    for label, css in ((1, main), (0, navigation)):
        found = {node.mem_id for node in blocks.root.css(css)}
        for node, start, end in zip(blocks.elements, blocks.starts, blocks.ends, strict=True):
            if node.mem_id in found:
                labels[start:end] = label
    return labels


def aligned(blocks: list[list[str]], truth: str) -> np.ndarray:
    """The share of each block's words that the true text has. No true word counts twice."""
    words = [word for block in blocks for word in block]
    ends = np.cumsum(list(map(len, blocks))).tolist()
    lines = [WORD.findall(line.lower()) for line in truth.splitlines()]
    wanted = [word for line in lines for word in line]
    places, wholes = defaultdict(list), defaultdict(list)
    for at in range(len(words)):
        places[tuple(words[at : at + 4])].append(at)
    for block, end in zip(blocks, ends, strict=True):
        wholes[tuple(block)].append(end - len(block))
    taken, found = [False] * len(words), [-1] * len(wanted)

    def run(at: int, start: int) -> int:
        length = 0
        most = min(len(words) - at, len(wanted) - start)
        while (
            length < most
            and not taken[at + length]
            and words[at + length] == wanted[start + length]
        ):
            length += 1
        return length

    def take(at: int, start: int, length: int) -> None:
        taken[at : at + length] = [True] * length
        found[start : start + length] = range(at, at + length)

    start = last = 0
    while start < len(wanted):
        choices = places.get(tuple(wanted[start : start + 4]), ())[:200]
        runs = ((run(at, start), -abs(at - last), at) for at in choices)
        length, _, at = max(runs, default=(0, 0, 0))
        if length >= 4:
            take(at, start, length)
            last = at + length
        start += length if length >= 4 else 1
    # A short line is the block of the same words that is nearest to the line before it.
    start, last = 0, next((at for at in found if at >= 0), 0)
    for line in filter(None, lines):
        if (there := max(found[start : start + len(line)])) >= 0:
            last = there
        elif free := [at for at in wholes.get(tuple(line), ()) if not taken[at]]:
            take(last := min(free, key=lambda at: abs(at - last)), start, len(line))
        start += len(line)
    shares = [
        sum(taken[e - len(b) : e]) / max(len(b), 1) for b, e in zip(blocks, ends, strict=True)
    ]
    return np.array(shares, np.float32)


def word_f1(found: str, truth: str) -> float:
    ours, right = (Counter(WORD.findall(text.lower())) for text in (found, truth))
    return 2 * (ours & right).total() / (ours.total() + right.total()) if right else float(not ours)


def runs_of_four(text: str) -> Counter:
    words = WORD.findall(text)
    return Counter(zip(words, words[1:], words[2:], words[3:], strict=False))
