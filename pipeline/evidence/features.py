"""A page's blocks as numbers. They are the same on every machine, so no `log` or `exp` is used."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from pipeline.evidence.blocks import Array, Blocks
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.text import collapse

_WORDS_READ, _NAMES_READ, _LONGEST_PROSE = 80, 80, 1500
_ABOUT = (
    "title, link[rel=canonical], script[type*='ld+json'], meta[property^='og:'], "
    "meta[name=description], meta[name=generator], meta[property^='article:'], [itemtype]"
)
_TYPE = re.compile(r'"@type"\s*:[\s\[]*"(\w+)')
_LEVELS = {f"h{level}": f"h{letter}" for level, letter in enumerate("abcdef", 1)}
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_SIGNS = ("0123456789", ",，、،;", ".!?。！？؟।۔…", ":：", "$€£¥₹₽₩", "|/·•»›>©")
_SIGN_OF = np.zeros(0x10000, np.uint8)
_SIGN_OF[0x3040:0xD7B0] = len(_SIGNS) + 1  # Chinese, Japanese and Korean.
for _number, _members in enumerate(_SIGNS, 1):
    _SIGN_OF[list(map(ord, _members))] = _number


class Words(NamedTuple):
    """The words of some texts. Those of the nth text start at the nth of `cuts`."""

    keys: Array
    cuts: Array


class Features(NamedTuple):
    """A group is a run of blocks that some element holds. The first is the whole page."""

    blocks: Array
    sizes: Array
    words: Words
    tags: Words
    names: Words
    about: Words
    block_styles: Words
    group_styles: Words
    groups: Array
    starts: Array
    ends: Array
    parents: Array
    """The smallest group around each group."""
    holders: Array
    """The smallest group around each block."""
    peers: Words
    """The blocks, sorted into sets that are marked up alike."""
    peers_of: Array
    tops: Array
    """The first group of each page. Only training joins several pages."""
    page_of: Array


def log2(values: Array, most: int = 9) -> Array:
    """Nearly the logarithm of one more than each value, up to what training pages reach."""
    fraction, exponent = np.frexp(np.minimum(values + 1.0, 2**most))
    return exponent + 2 * fraction - 2


def words_of(texts: list[str]) -> Words:
    """Runs of ASCII letters, in lower case and cut at a capital. A key is the first eight."""
    data = ("\0".join(["", *texts]) + "\0" + " " * 8).encode("ascii", "replace")
    codes = np.frombuffer(data, np.uint8)
    is_letter, is_lower = (codes | 32) - 97 < 26, codes - 97 < 26
    joined = is_letter[:-1] & is_letter[1:] & (is_lower[1:] | ~is_lower[:-1])
    starts, ends = np.flatnonzero(is_letter[1:] & ~joined), np.flatnonzero(is_letter[:-1] & ~joined)
    eights = np.ndarray(len(data) - 8, "<u8", data.lower(), 1, (1,))
    keys = eights[starts] & _MASKS[np.minimum(ends - starts, 8)]
    return Words(keys, np.searchsorted(starts, np.flatnonzero(codes == 0)))


def features_of(page: Blocks, document: RawNode) -> Features:
    """Each number is scaled to lie near 1. Any change here needs the network trained anew."""
    texts, count = page.texts, len(page.texts)
    title, summary, about = _about(document)
    sizes, signs = _signs(texts)
    prose = np.minimum(sizes, _LONGEST_PROSE) * (1 - page.linked) * (sizes > 80)
    is_title = np.array([5 < len(text) < 200 and text in title for text in texts])
    starts, ends, parents, holders, group_of = _groups(page, count)
    is_inner = (group_of < 0) & (page.ends - page.starts == 1)
    block_styles = _sorted_by(page.starts[is_inner], page.styles[is_inner], count)
    group_styles = _sorted_by(group_of[group_of >= 0], page.styles[group_of >= 0], len(starts))

    # Ids differ between elements that are otherwise alike, so only tags and first classes count.
    looks = [(tag, classes and classes.partition(" ")[0]) for tag, _, classes, _ in page.names]
    numbers = {look: number for number, look in enumerate(dict.fromkeys(looks), 1)}
    look = np.array([numbers[each] for each in looks])[page.styles]
    own, outer = np.zeros(count, np.intp), np.zeros(len(starts), np.intp)
    np.maximum.at(own, page.starts[is_inner & page.is_block], look[is_inner & page.is_block])
    np.maximum.at(outer, group_of[group_of >= 0], look[group_of >= 0])
    peers_of = np.unique(own * (len(numbers) + 1) + outer[holders], return_inverse=True)[1]
    _, alike, alikes = np.unique(outer * len(starts) + parents, False, True, True)

    is_h1 = np.bincount(page.starts[page.are({"h1"})], minlength=count) > 0
    top = np.argmax(is_h1 * 1.0 + is_title * np.minimum(sizes, 60) / 50)
    amounts = np.column_stack([sizes, prose, sizes * page.linked, is_h1, page.marks])
    before = np.cumsum(np.vstack([np.zeros(7), amounts]), axis=0)
    whole, inside = before[-1] + 1, before[ends] - before[starts]
    repeats, firsts = Counter(texts), dict(zip(texts[::-1], range(count - 1, -1, -1), strict=True))
    words, hints = words_of([text[:_WORDS_READ] for text in texts]), words_of(about)
    topic = hints.keys[hints.cuts[-2] :][:20]
    on_topic = np.append(0, (words.keys == topic[topic >> 24 > 0, None]).any(0).cumsum())
    away = np.arange(count) - top
    blocks = [
        log2(sizes, 11) / 4 - 1, np.minimum(sizes, 40) / 20 - 1, np.minimum(sizes, 240) / 120,
        page.linked * 2, page.linked > 0, log2(np.diff(page.cuts) - 1) / 2, signs,
        np.minimum(page.marks, 2), is_title, log2(np.diff(on_topic[words.cuts])) / 2,
        [len(text) > 30 and text[:40] in summary for text in texts],
        log2(np.array([repeats[text] - 1 for text in texts])) / 2,
        np.array([firsts[text] for text in texts]) < np.arange(count),
        before[:-1, :2] / whole[:2] * 2 - 1, away < 0, away == 0, log2(abs(away)) / 4,
        np.bincount(peers_of, prose)[peers_of] / whole[1] * 2,
        log2(np.bincount(peers_of)[peers_of]) / 3,
    ]  # fmt: skip
    groups = [
        inside[:, :2] / whole[:2] * 2, inside[:, 1:3] / inside[:, :1] * 2,
        log2(inside[:, :2], 15) / 6 - 1, log2(inside[:, 3:], 6) / 2, log2(ends - starts) / 3 - 1,
        (starts <= top) & (top < ends), log2(alikes[alike] - 1) / 2,
        inside[:, 1] / (inside[parents, 1] + 1),
        np.bincount(holders, prose, len(starts)) / whole[1] * 2,
    ]  # fmt: skip
    tags = [f"{_LEVELS.get(tag, tag)} x{role or ''}" for tag, role, _, _ in page.names]
    names = [f"{(classes or '')[:_NAMES_READ]} {key or ''}" for _, _, classes, key in page.names]
    return Features(
        np.column_stack(blocks).astype(np.float32), sizes[:, None].astype(np.float32),
        words, words_of(tags), words_of(names), hints,
        block_styles, group_styles, np.column_stack(groups).astype(np.float32),
        starts, ends, parents, holders,
        _sorted_by(peers_of, np.arange(count), peers_of.max() + 1), peers_of,
        np.zeros(1, np.intp), np.zeros(count, np.intp),
    )  # fmt: skip


def _sorted_by(owners: Array, keys: Array, count: int) -> Words:
    order = np.argsort(owners, kind="stable")
    return Words(keys[order], np.searchsorted(owners[order], np.arange(count + 1)))


def _signs(texts: list[str]) -> tuple[Array, Array]:
    """Each text's size, in which a Chinese character counts as three, and its punctuation."""
    lengths = np.array([len(text) + 1 for text in texts])
    codes = np.frombuffer(" ".join([*texts, ""]).encode("utf-32-le"), "<u4")
    signs = _SIGN_OF.take(codes, mode="clip")
    at, ends = np.flatnonzero(signs), np.cumsum(lengths)
    cells = np.searchsorted(ends, at, "right") * 8 + signs[at]
    counts = np.bincount(cells, minlength=8 * len(texts)).reshape(-1, 8)
    sizes = lengths + 2 * counts[:, 7]
    last = signs[ends - 2, None] == (1, 3, 4)
    return sizes, np.column_stack([log2(counts[:, 1:7]) / 2, counts[:, 1] / sizes * 3, last])


def _groups(page: Blocks, count: int) -> tuple[Array, Array, Array, Array, Array]:
    """The groups' starts, ends and parents, each block's group, and each element's or else -1."""
    is_group = page.ends - page.starts > 1
    is_group[-1] = True
    keys = (page.starts * (count + 1) + count - page.ends)[is_group]
    keys, numbers = np.unique(keys, return_inverse=True)
    starts, ends = keys // (count + 1), count - keys % (count + 1)
    group_of = np.full(len(is_group), -1)
    group_of[is_group] = numbers
    # Outer groups come first, so inner ones take their blocks over.
    parents, holders = np.zeros(len(starts), np.intp), np.zeros(count, np.intp)
    for group, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        parents[group], holders[start:end] = holders[start], group
    return starts, ends, parents, holders, group_of


def _about(document: RawNode) -> tuple[str, str, list[str]]:
    """The page's titles, its summaries, and its types, path and title as hints of its kind."""
    said: dict[str, str] = {}
    types: dict[str, None] = {}
    scripts: list[str] = []
    for node in document.css(_ABOUT):
        get = node.attributes.get
        if node.tag == "script":
            scripts.append(node.text())
            types |= dict.fromkeys(_TYPE.findall(scripts[-1]))
        elif itemtype := get("itemtype"):
            types[itemtype.rpartition("/")[2]] = None
        else:
            text = get("content") or get("href") or node.text()
            said.setdefault(get("property") or get("name") or node.tag, collapse(text[:500]))
    title, path = said.get("title", ""), said.get("link") or said.get("og:url", "")
    of_article = (f"ar{key[8:]}" for key in said if key.startswith("article:"))
    stated = " ".join([*types, f"og{said.get('og:type')}", *of_article]).lower()
    host, _, path = path.split("//")[-1].partition("/")
    # The shape of the path is told in made-up words, since the network reads only words.
    depth, dashes = len(re.findall("[^/]+", path)), path.count("-") // 2
    shape = f"zdepth{'abcde'[min(depth, 4)]} zdash{'abcd'[min(dashes, 3)]}"
    address = f"{host.partition('.')[0]} {path} {shape * bool(host)}"
    hints = [f"{stated} {said.get('generator', '')}", address, title]
    summary = f"{said.get('description')} {said.get('og:description')} {''.join(scripts)[:8000]}"
    return f"{title} {said.get('og:title', '')}", summary, hints
