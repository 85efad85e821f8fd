"""Where on a page a value stands."""

import difflib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice, pairwise, takewhile
from urllib.parse import unquote

from pipeline.evidence.appearance import marks_old_price
from pipeline.evidence.elements import child_elements, is_name, lineage, text_pieces
from pipeline.evidence.shapes import bounded, comparable, find, is_amount, is_set_apart
from pipeline.evidence.split_prices import SplitPrice, split_price
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import UNSEEN, collapse

OWN_TEXT = "text()"
NEXT_TEXT = "following-sibling::text()[1]"
_LINES, _MAX_LINES = "text()[normalize-space()]", 8
_MAX_OCCURRENCES = 100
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

    def whole(self) -> "Occurrence":
        """All the text of its element."""
        return Occurrence(self.node, None, self.node.text, self.node.text)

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
    """Finds a value in a page or an element, whatever case and spacing it is typed in."""

    def __init__(self, page: Node) -> None:
        self._page, self._squeezed = page, cache(lambda node: _squeezed(node.text))

    def occurrences(self, value: str) -> list[Occurrence]:
        """Every occurrence of `value`, the likeliest first."""
        if not _squeezed(value):
            return []
        tops = [self._page] if self._page.tag else self._page.select("head > title, body")
        seen = islice(self._in_text(tops, value), _MAX_OCCURRENCES)
        found = list(dict.fromkeys([*seen, *self._in_attributes(value)]))
        if any(occurrence.value == value and occurrence.trust == 1 for occurrence in found):
            found = [occurrence for occurrence in found if occurrence.value == value]
        found.sort(key=lambda each: (each.value != value, each.text != each.value))
        # Menus hold many values too, but farther from the page's heading.
        main = {each for heading in self._page.select("h1")[:1] for each in lineage(heading)}
        return sorted(found, key=lambda each: (-each.trust, -len(main & {*lineage(each.node)})))

    def converted(self, value: str) -> tuple[list[Occurrence], str] | None:
        """Where a number or link stands that was typed another way, and the type that gives it."""
        if number := re.fullmatch(r"(\d+)(?:[.,](\d{1,2}))?", value):
            digits, cents = "[.,'’ ]?".join(number[1]), (number[2] or "").rstrip("0")
            fraction = rf"[.,]{cents}0?" if cents else r"(?:[.,]00?)?"
            if match := re.search(bounded(digits + fraction, value), self._page.text):
                return self.occurrences(match[0]), "price"
        for _, name, text in self._attributes if "://" in value else ():
            path = unquote(text).lstrip("./")
            if name in LINKS and path and unquote(value).endswith(f"/{path}"):
                return self.occurrences(text), "url"
        return None

    def split_prices(self, value: str, field: str) -> list[Occurrence]:
        """Where the amount `value` stands with its cents apart."""
        cents = comparable(value).partition(".")[2].ljust(2, "0")
        pieces = [node for node, text in text_pieces(self._page) if cents in text and len(text) < 8]
        prices = filter(None, (split_price(node, field) for node in pieces[:_MAX_OCCURRENCES]))
        own = (price for price in prices if comparable(price.amount) == comparable(value))
        return [each for price in own for each in price_occurrences(price)]

    def why_absent(self, value: str) -> str:
        """What to try for a value that does not occur."""
        if any(value in script for script in self._page.getall("script")):
            return "It is only in a script's code: `pipeline render` saves what scripts make."
        texts = [text for _, text in text_pieces(self._page) if len(text) < _MAX_CONTEXT]
        if around := next((text for text in texts if value in text), None):
            return f'It is only a piece of a word or number, as in "{around}". Give all of that.'
        if near := difflib.get_close_matches(value[:_MAX_CONTEXT], texts, n=1):
            return f'The nearest text is "{near[0]}".'
        return "Copy it from the saved page, not from the live site."

    def _in_text(self, tops: list[Node], value: str) -> Iterator[Occurrence]:
        wanted, pending = _squeezed(value), tops[::-1]
        while pending:
            node = pending.pop()
            seen = (each for each in child_elements(node) if each.tag not in UNSEEN)
            inner = [each for each in seen if wanted in self._squeezed(each)]
            own = [collapse(each) for each in node.children if isinstance(each, str)]
            own = [text for text in own if wanted in _squeezed(text)]
            for text in own or ([] if inner else [node.text]):
                if spelt := _spelling(text, value):
                    yield from occurrences_in(node, spelt, text if own else None)
            pending += reversed(inner)

    def _in_attributes(self, value: str) -> Iterator[Occurrence]:
        wanted = _squeezed(value)
        for node, name, text in self._attributes:
            spelt = wanted in _squeezed(text) and _spelling(text := collapse(text), value)
            if spelt and (spelt == text or _is_telling_piece(spelt, text)):
                yield Occurrence(node, f"@{name}", text, spelt)

    @cached_property
    def _attributes(self) -> list[tuple[Node, str, str]]:
        return [
            (node, name, text)
            for node in (self._page, *self._page.select(_SEEN))
            for name, text in node.attrs.items()
            if len(text) < 10 * _MAX_CONTEXT and name not in _NOT_VALUES and is_name(name)
        ]


def price_occurrences(price: SplitPrice) -> list[Occurrence]:
    """The ways to read all of a price."""
    text = price.node.text
    value = text if is_amount(text) or " " in price.written else price.written
    return [replace(each, price=price) for each in occurrences_in(price.node, value)]


def occurrences_in(node: Node, value: str, text_node: str | None = None) -> Iterator[Occurrence]:
    """The ways to read `value` from the innermost element that holds it."""
    if len(text := node.text) < len(value) + _MAX_CONTEXT:
        yield Occurrence(node, None, text, value)
        # A wrapper may have the better name, and outlive a change of the markup inside it.
        for wrapper in lineage(node, levels=3)[1:]:
            around = "" if wrapper.tag in ("body", "head", "html") else wrapper.text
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
    for label, after in pairwise(node.children):
        is_next = isinstance(after, str) and collapse(after) == text_node
        if is_next and isinstance(label, Node) and label.tag != "a":
            yield Occurrence(label, NEXT_TEXT, text_node, value)


def beside_paragraphs(at: Occurrence, value: str) -> str | None:
    """If the value is several paragraphs of the element, a selector for its other children."""
    children = [] if at.part else [each for each in child_elements(at.node) if each.text]
    texts, wanted = {each: _squeezed(each.text) for each in children}, _squeezed(value)
    for start in range(len(children)):
        own = list(takewhile(lambda each: texts[each] in wanted, children[start:]))
        is_text = len(own) > 1 and any(each.tag == "p" for each in own)
        if is_text and "".join(texts[each] for each in own) == wanted:
            tags = {str(each.tag) for each in children if each not in own}
            is_apart = tags.isdisjoint(each.tag for each in own)
            return ", ".join(f":scope > {tag}" for tag in sorted(tags)) if is_apart else None
    return None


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
