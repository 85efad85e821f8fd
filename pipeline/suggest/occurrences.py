"""Where on a page a value stands."""

import difflib
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import accumulate, pairwise
from urllib.parse import unquote

from pipeline.evidence.appearance import marks_old_price, shown_text
from pipeline.evidence.elements import common_ancestor, is_name, lineage, text_pieces
from pipeline.evidence.shapes import bounded, comparable, find, is_amount, is_set_apart
from pipeline.evidence.split_prices import SplitPrice, split_price
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import UNSEEN, collapse

OWN_TEXT = "text()"
NEXT_TEXT = "following-sibling::text()[1]"
_LINES, _MAX_LINES = "text()[normalize-space()]", 8
_MAX_OCCURRENCES = 200
_MAX_CONTEXT = 400
LINKS = ("href", "data-src", "src")
_SEEN = f":not({', '.join(sorted(UNSEEN))}, noscript *)"
_ADDRESS = re.compile(r"\S*/\S*")
_NOT_VALUES = frozenset({"style", "d", "width", "height", "tabindex", "colspan", "rowspan"})
_ALIKE = str.maketrans("‘’‚“”„–—‑−", "'''\"\"\"----", "\u00ad\u200b\u200e\u200f\ufeff")


@dataclass(frozen=True)
class Occurrence:
    """One place where a value stands."""

    node: Node
    part: str | None
    """XPath from `node` to the text, such as `@content`. None is the element's whole text."""
    text: str
    value: str
    """As the page spells it. It is `text` or a piece of it."""
    price: SplitPrice | None = None
    """Set where the value is a price whose cents stand apart."""

    @property
    def is_visible(self) -> bool:
        return not (self.part or "").startswith("@") and self.node.tag != "title"

    @cached_property
    def trust(self) -> float:
        """How likely it is, from 0 to 1, that this is where the user saw the value."""
        if self.text != self.value and not is_set_apart(self.text, self.value):
            return 0.45
        if self.is_visible:
            return 1.0
        is_declared = self.node.tag in ("title", "meta", "link") or self.node.attr("itemprop")
        return 0.9 if is_declared else 0.75


class PageText:
    """A page's text with no white space or case, so that a value is found however it is typed."""

    def __init__(self, page: Node) -> None:
        self._page = page
        self._texts = [(node, text) for node, text in text_pieces(page) if _squeezed(text)]
        pieces = [_squeezed(text) for _, text in self._texts]
        self._all, self._starts = "".join(pieces), [0, *accumulate(map(len, pieces))]
        self._attributes = [
            (node, name, text, _squeezed(text))
            for node in (page, *page.select(_SEEN))
            for name, text in node.attrs.items()
            if len(text) < 10 * _MAX_CONTEXT and name not in _NOT_VALUES and is_name(name)
        ]

    def occurrences(self, value: str) -> list[Occurrence]:
        """Every occurrence of `value`, the likeliest first."""
        if not _squeezed(value):
            return []
        found = list(dict.fromkeys([*self._in_text(value), *self._in_attributes(value)]))
        if any(occurrence.value == value and occurrence.trust == 1 for occurrence in found):
            found = [occurrence for occurrence in found if occurrence.value == value]
        found.sort(key=lambda each: (each.value != value, each.text != each.value))
        # Menus hold many values too, but farther from the page's heading.
        headings = self._page.select("h1")[:1]
        main = set(lineage(headings[0]) if headings else ())
        found.sort(key=lambda each: -len(main.intersection(lineage(each.node))))
        return sorted(found, key=lambda each: -each.trust)

    def holders(self, text: str) -> list[Node]:
        """A few of the elements that have exactly this text node."""
        return [node for node, own in self._texts if own == text][:4]

    def converted(self, value: str) -> tuple[str, str] | None:
        """The page's spelling of a number or link that was typed another way, and its type."""
        if number := re.fullmatch(r"(\d+)(?:[.,](\d{1,2}))?", value):
            digits, cents = "[.,'’ ]?".join(number[1]), (number[2] or "").rstrip("0")
            fraction = rf"[.,]{cents}0?" if cents else r"(?:[.,]00?)?"
            pattern = re.compile(bounded(digits + fraction, value))
            for _, text in self._texts:
                if match := pattern.search(text):
                    return match[0], "price"
        if "://" in value:
            for _, name, text, _ in self._attributes:
                path = unquote(text).lstrip("./")
                if name in LINKS and path and unquote(value).endswith(f"/{path}"):
                    return collapse(text), "url"
        return None

    def split_prices(self, value: str, field: str) -> list[Occurrence]:
        """Where the amount `value` stands with its cents apart."""
        wanted = comparable(value)
        cents = wanted.partition(".")[2].ljust(2, "0")
        pieces = [node for node, text in self._texts if cents in text and len(text) < 8]
        prices = (split_price(node, field) for node in pieces[:_MAX_OCCURRENCES])
        return [
            each
            for price in prices
            if price and comparable(price.amount) == wanted
            for each in price_occurrences(price)
        ]

    def why_absent(self, value: str) -> str:
        """What to try for a value that does not occur."""
        if any(value in script for script in self._page.getall("script")):
            return "It is only in a script's code: `pipeline render` saves what scripts make."
        texts = [text for _, text in self._texts if len(text) < _MAX_CONTEXT]
        if around := next((text for text in texts if value in text), None):
            return f'It is only a piece of a word or number, as in "{around}". Give all of that.'
        if near := difflib.get_close_matches(value[:_MAX_CONTEXT], texts, n=1):
            return f'The nearest text is "{near[0]}".'
        return "Copy it from the saved page, not from the live site."

    def _in_text(self, value: str) -> Iterator[Occurrence]:
        # Many hits may share one large element, whose text is worked out once.
        text_of = cache(_text)
        spelling = cache(partial(_spelling, value=value))
        found: dict[tuple[Node, str | None], str] = {}
        for hit in re.finditer(re.escape(_squeezed(value)), self._all):
            first, last = (
                bisect_right(self._starts, at) - 1 for at in (hit.start(), hit.end() - 1)
            )
            node, text = self._texts[first]
            if first != last:
                node = common_ancestor(node, [self._texts[last][0]]) or node
                text = text_of(node)
            if spelt := spelling(text):
                found[node, text if first == last else None] = spelt
            if len(found) == _MAX_OCCURRENCES:
                break
        for (node, text_node), spelt in found.items():
            yield from _occurrences_in(node, spelt, text_node, text_of)

    def _in_attributes(self, value: str) -> Iterator[Occurrence]:
        wanted = _squeezed(value)
        for node, name, raw, squeezed in self._attributes:
            if wanted not in squeezed or not (spelt := _spelling(text := collapse(raw), value)):
                continue
            if spelt == text or _is_telling_piece(spelt, text):
                yield Occurrence(node, f"@{name}", text, spelt)


def texts_of(node: Node, part: str | None) -> list[str]:
    """What an occurrence's `part` reads in any element."""
    return node.getall(f"./{part}") if part else [node.text]


def clicked_occurrences(node: Node, text: str, link: bool) -> list[Occurrence]:
    """The ways to read what was clicked: the selected `text`, else the element's text or link."""
    if link:
        links = ((each, collapse(each.attr("href") or "")) for each in lineage(node))
        return [Occurrence(each, "@href", url, url) for each, url in links if url][:1]
    if (wanted := text or shown_text(node)) != node.text or text:
        found = PageText(node).occurrences(wanted)
        if found or text:
            return [occurrence for occurrence in found if occurrence.is_visible] or found
    if node.text:
        return list(_occurrences_in(node, node.text, None, _text))
    attributes = {name: collapse(value) for name, value in node.attrs.items()}
    return [
        Occurrence(node, f"@{name}", value, value)
        for name in (*LINKS, "value", "content", "title", "aria-label", "alt")
        if (value := attributes.get(name)) and not value.startswith("data:")
    ][:1]


def price_occurrences(price: SplitPrice) -> list[Occurrence]:
    """The ways to read all of a price."""
    text = price.node.text
    value = text if is_amount(text) or " " in price.written else price.written
    found = _occurrences_in(price.node, value, None, _text)
    return [replace(each, price=price) for each in found]


def _text(node: Node) -> str:
    return node.text


def _occurrences_in(
    node: Node, value: str, text_node: str | None, text_of: Callable[[Node], str]
) -> Iterator[Occurrence]:
    """The ways to read `value` from the innermost element that holds it."""
    text = text_of(node)
    if len(text) < len(value) + _MAX_CONTEXT:
        yield Occurrence(node, None, text, value)
        # A wrapper may have the better name, and outlive a change of the markup inside it.
        for wrapper in lineage(node)[1:3]:
            around = "" if wrapper.tag in ("body", "head", "html") else text_of(wrapper)
            # On a page without an old price beside the new one, the wrapper may be all there is.
            is_offer = is_amount(value) and len(around) < 40 and around.count(value) == 1
            if around == text or (is_offer and any(map(marks_old_price, wrapper.select("*")))):
                yield Occurrence(wrapper, None, around, value)
    if text_node is None or text_node == text:
        return
    yield Occurrence(node, OWN_TEXT, text_node, value)
    lines = list(map(collapse, node.getall(f"./{_LINES}", raw=True)))
    if text_node in lines[1:_MAX_LINES] and node.select("> br"):
        yield Occurrence(node, f"{_LINES}[{lines.index(text_node) + 1}]", text_node, value)
    for label, following in pairwise(node.children):
        if (
            isinstance(label, Node)
            and isinstance(following, str)
            and collapse(following) == text_node
        ):
            yield Occurrence(label, NEXT_TEXT, text_node, value)


def _is_telling_piece(value: str, attribute: str) -> bool:
    """Whether the value is in the attribute by more than chance."""
    if len(attribute) >= len(value) + _MAX_CONTEXT:
        return False
    # An address may hold a code or a folder's name, but its words are not the page's text.
    if _ADDRESS.fullmatch(attribute):
        return f"/{value}/" in attribute or (len(value) > 3 and bool(re.search(r"\d", value)))
    # A short one must follow a label, as in "Chapter 6".
    return len(value) > 3 or bool(re.match(rf"[^\W\d]+:? {re.escape(value)}(?![\w-])", attribute))


def _squeezed(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_ALIKE)
    return "".join(text.casefold().split())


def _spelling(text: str, value: str) -> str | None:
    """The piece of `text` that reads as `value`. Style sheets change case and spacing."""
    if find(text, value):
        return value
    wanted = _squeezed(value)
    if (squeezed := _squeezed(text)) == wanted:
        return text
    if len(text) > len(value) + _MAX_CONTEXT:
        return None
    origins = [at for at, character in enumerate(text) for _ in _squeezed(character)]
    if (start := squeezed.find(wanted)) < 0 or len(origins) != len(squeezed):
        return None
    piece = text[origins[start] : origins[start + len(wanted) - 1] + 1]
    return piece if find(text, piece) else None
