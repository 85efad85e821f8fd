"""Which elements are the items of a page's main list."""

from itertools import pairwise

import numpy as np

from pipeline.evidence.main_text import MainText
from pipeline.evidence.outline import Outline
from pipeline.evidence.repeats import Repeats, spread
from pipeline.evidence.shapes import MONEY
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.presets.items.item import LINKS, Item, Post
from pipeline.presets.preset import main_text_of

_MAX_INSIDE = 1500
# A block must have more characters than this to be worth having in a post's body.
_LABEL = 20
_IN_PROSE = {"p", "li", "ul", "ol", "pre", "code", "blockquote", "a", "b", "i", "em", "strong"}


def items_of(context: Context, locale: str | None) -> list[Item]:
    """The posts of a thread, or the cards of a listing. Other pages have none."""
    main, outline = main_text_of(context), Outline(context.document)
    repeats = Repeats(lexbor, _MAX_INSIDE)
    if main.kind == "forum" and (bodies := _bodies(main, repeats)):
        posts = zip(spread(bodies, lexbor), bodies, strict=True)
        return [Post(node, context, locale, outline, body) for node, body in posts]
    cards = repeats.main_list(main.blocks.root, lambda node: _weight(node, main))
    listing = sum(main.kinds[kind] for kind in ("collection", "listing", "forum"))
    is_main = listing + sum(map(main.share, cards)) > 0.6
    return [Item(node, context, locale, outline) for node in cards if is_main]


def _weight(node: RawNode, main: MainText) -> float:
    """How much an element is like a card of the main list. A menu's entry is only a link."""
    if node.css_first(LINKS) is None:
        return 0
    text = lexbor.text(node)
    parts = 0.3 + (node.css_first("img") is not None) + 2 * bool(MONEY.search(text))
    return (0.05 + main.score(node)) ** 0.5 * parts * min(len(text), 100) ** 0.5


def _bodies(main: MainText, repeats: Repeats) -> list[RawNode]:
    """The like-named elements that hold the most prose and the fewest labels and links."""
    blocks = main.blocks
    worths = main.sizes * (1 - blocks.linked) * (1.2 * main.scores - 0.2) - _LABEL
    before = np.append(0, worths.cumsum())
    spans = zip(blocks.starts.tolist(), blocks.ends.tolist(), strict=True)
    span = dict(zip((each.mem_id for each in blocks.elements), spans, strict=True))

    def worth(node: RawNode) -> float:
        start, end = span[node.mem_id]
        return float(before[end] - before[start])

    def merit(group: list[RawNode]) -> float:
        each = sorted(map(worth, group))
        return sum(each) - max(0, each[-1] - 10 * max(each[-2], 0)) / 2

    holders = [each for each in blocks.elements if each.tag not in _IN_PROSE]
    apart = (
        group
        for group in repeats.namesakes(holders)
        if all(span[a.mem_id][1] <= span[b.mem_id][0] for a, b in pairwise(group))
    )
    bodies = max(apart, key=merit, default=[])
    # A first post often has markup of its own.
    start = span[bodies[0].mem_id][0] if bodies else len(worths)
    first = max((e for e in blocks.elements if span[e.mem_id][1] <= start), key=worth, default=None)
    return [first, *bodies] if first is not None and worth(first) > 4 * _LABEL else bodies
