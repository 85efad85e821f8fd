"""Which elements are the items of a page's main list."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import median, mode

import numpy as np

from pipeline.evidence.main_text import MainText
from pipeline.evidence.repeats import Repeats
from pipeline.evidence.shapes import MONEY
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.presets.items.item import LINKS, Item, Post
from pipeline.presets.preset import main_text_of
from pipeline.presets.product import Product

_MAX_INSIDE, _TRIED, _PARAGRAPH, _MAX_RELATED = 1000, 10, 80, 60
# The odds that the network gives to a thread or a listing.
_UNLIKELY, _LIKELY, _SURE = 0.05, 0.75, 0.9
# A block must have more characters than this to be worth having in a post's body.
_LABEL = 20
_IN_PROSE = {"p", "li", "ul", "ol", "pre", "code", "blockquote", "a", "b", "i", "u", "em", "strong"}
_MENUS = "nav, body > header, footer, [role=navigation]"
_BYLINES = "time, [itemprop=author], [class*=author i], [class*=username i], [class*=signature i]"
_HEADLINES = (
    "*:is(h1, h2, h3, h4) a[href]:not([href*='#']), a[href]:not([href^='#']) :is(h2, h3, h4)"
)


def items_of(context: Context, locale: str | None) -> Sequence[Item]:
    """The posts of a thread, or the cards of a listing. Other pages have none."""
    if context.document.body is None:
        return []
    main, repeats = main_text_of(context), Repeats(lexbor, _MAX_INSIDE)
    odds = sum(main.kinds[kind] for kind in ("collection", "listing", "forum"))
    if odds < _UNLIKELY:
        return []
    if posts := _posts(main, repeats, partial(Post, context, locale)):
        return posts
    cards = _cards(main, repeats)
    if not cards or (odds < _SURE and not _is_subject(cards, odds, context, locale)):
        return []
    texts = [{node.mem_id: lexbor.text(node) for node in card.css("*")} for card in cards]
    counts = Counter(text for own in texts for text in set(own.values()))
    labels = {text for text, count in counts.items() if count > max(2, len(cards) / 2)}
    return [Item(context, locale, *each, labels) for each in zip(cards, texts, strict=True)]


def _is_subject(cards: list[RawNode], odds: float, context: Context, locale: str | None) -> bool:
    """Whether the page is about its list, and not about a product or a text beside that list."""
    main = main_text_of(context)
    share = sum(map(main.share, cards))
    is_paragraph = main.sizes * (1 - main.blocks.linked) > _PARAGRAPH
    spans = [slice(*main.blocks.spans.get(card.mem_id, (0, 0))) for card in cards]
    priced = sum(bool(MONEY.search(lexbor.text(card))) for card in cards)
    # A blog's index reads as an article, but each of its parts leads to a page of its own.
    is_headed = 2 * priced < len(cards) and all(card.css(_HEADLINES) for card in cards)
    if is_headed and share > 0.8 and not _are_in_one_article(cards, main):
        return True
    odds += min(priced / 20, 0.3)
    lead = (is_paragraph & main.content)[main.blocks.within({"h1"}).argmax() : spans[0].start]
    # An article may be shorter than the teasers below it, or be all sections.
    if not priced and main.blocks.root.css("article h1"):
        share = min(share, 0.1)
    is_aside = share < 0.5 and (lead.sum() > 1 + priced / 2 or not (priced or share > 0.05))
    are_sections = median(is_paragraph[span].sum() for span in spans) > 2
    odds += min(share, 1) / 2
    if are_sections or odds < (_LIKELY if is_aside else 0.55):
        return False
    # A product has others beside it, but neither so many nor as all of its text.
    return priced > _MAX_RELATED or share > 0.95 or not Product.applies(locale, context)


def _are_in_one_article(cards: list[RawNode], main: MainText) -> bool:
    spans = main.blocks.spans
    first, last = (spans.get(card.mem_id, (0, 0)) for card in (cards[0], cards[-1]))
    around = (spans.get(each.mem_id, (0, 0)) for each in main.blocks.root.css("article"))
    return any(start <= first[0] and last[1] <= end for start, end in around)


def _cards(main: MainText, repeats: Repeats) -> list[RawNode]:
    # A menu whose end tag is missing holds the whole page.
    menus = (each for each in main.blocks.root.css(_MENUS) if each.css_first("h1, main") is None)
    in_menus = {link.mem_id for menu in menus for link in menu.css("a")}
    links = defaultdict[int, set[str]](set)
    for link in main.blocks.root.css(LINKS):
        node, address = link, link.attributes["href"]
        while link.mem_id not in in_menus and node and address not in links[node.mem_id]:
            links[node.mem_id].add(address)
            node = node.parent

    def weight(node: RawNode) -> float:
        """A card has a few links and a line or two of main text, often a picture and a price."""
        if node.mem_id not in links or "p" in (node.tag, node.parent.tag):
            return 0
        text = lexbor.text(node)
        parts = 0.3 + (node.css_first("img") is not None) + 2 * bool(MONEY.search(text))
        size = (0.05 + main.score(node)) * min(len(text), 100)
        return float(parts * size**0.5 / max(1, len(links[node.mem_id]) / 8))

    return repeats.main_list(main.blocks.root, links.keys() & main.blocks.spans, weight)


def _posts(main: MainText, repeats: Repeats, post_at: Callable[..., Post]) -> list[Post]:
    def posts_of(bodies: list[RawNode]) -> list[Post]:
        return [post_at(n, body=b) for n, b in zip(repeats.spread(bodies), bodies, strict=True)]

    def merit(bodies: list[RawNode], worth: float) -> float:
        """The sections of one long post are alike too, but only posts have a byline each."""
        signed = [post.is_signed for post in posts_of(bodies)[1:9]]
        return worth * (1 + sum(signed) / max(len(signed), 1))

    bodies, _ = max(_threads(main, repeats), key=lambda each: merit(*each))
    first, *replies = posts = posts_of(bodies)
    signed, share = sum(p.is_signed for p in posts), sum(main.share(p.body) for p in replies)
    # Teasers are signed too, but each has a headline that leads to its own page.
    headed = sum(bool(post.node.css(_HEADLINES)) for post in posts)
    is_thread = main.kinds["forum"] + (signed > len(posts) / 2 > headed) * share > 0.45
    # A forum's list of topics has little text beside its links.
    if not is_thread or share + main.share(first.body) < 0.25:
        return []
    # A notice or a signature is named otherwise than the posts, and has no byline.
    usual = list(mode(tuple(repeats.kind(body)) for body in bodies))
    kept = (p for p in posts if p.is_signed or not signed or repeats.kind(p.body) == usual)
    return posts_of([post.body for post in kept])


def _threads(main: MainText, repeats: Repeats) -> Iterator[tuple[list[RawNode], float]]:
    """Groups that may be the posts' bodies, each with its worth: its prose less its labels."""
    blocks, spans = main.blocks, main.blocks.spans
    # The scores may favour a thread's first post, so any text that is said once has some worth.
    counts = Counter(blocks.texts)
    own = np.array([counts[text] == 1 for text in blocks.texts]) * (1 - blocks.linked)
    worths = own * np.minimum(main.sizes, 15 * _LABEL) * (0.2 + main.scores)
    worths -= _LABEL * ~blocks.within({"p", "pre", "blockquote"}) * (1.5 - main.scores)
    for start, end in (spans.get(node.mem_id, (0, 0)) for node in blocks.root.css(_BYLINES)):
        worths[start:end] = -_LABEL if end - start < 3 else worths[start:end]
    before = np.append(0, worths.cumsum())
    of_elements = before[blocks.ends] - before[blocks.starts]
    worth = dict(zip(spans, of_elements.tolist(), strict=True))

    def outermost(group: list[RawNode]) -> list[RawNode]:
        kept = group[-1:]
        for node in reversed(group):  # An element is listed after those inside it.
            kept += [node] * (spans[node.mem_id][1] <= spans[kept[-1].mem_id][0])
        return kept[::-1]

    def total(group: list[RawNode]) -> float:
        return float(sum(worth[each.mem_id] for each in group))

    def best_before(start: int) -> list[RawNode]:
        best = np.where(blocks.ends <= start, of_elements, -np.inf).argmax()
        return [blocks.elements[best]] if blocks.ends[best] <= start else []

    yield (single := best_before(len(worths))), total(single)
    named = repeats.namesakes(each for each in blocks.elements if each.tag not in _IN_PROSE)
    groups = {tuple(e.mem_id for e in g): g for g in map(outermost, named) if total(g[1:]) > 0}
    for group in sorted(groups.values(), key=total)[-_TRIED:]:
        # A first post often has markup of its own.
        first = best_before(spans[group[0].mem_id][0])
        bodies = first + group if total(first) > 4 * _LABEL else group
        yield bodies, total(bodies)
