"""Text that a page hides or strikes out, as far as its own markup and style sheets tell."""

import re
from collections.abc import Callable, Hashable
from functools import cache, lru_cache, partial
from itertools import chain, islice

from pipeline.evidence import words
from pipeline.evidence.elements import lineage
from pipeline.extraction.node import Node, tree_of
from pipeline.extraction.parsers import turbo
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.hidden import audience, is_struck
from pipeline.extraction.parsers.style_sheets import rules_of

_STRIKES = re.compile("line-through")
_CLIPS = re.compile(r"clip(?:: ?rect\( ?[01](?:px)?[ ,]|-path: ?inset\((?:50|100)%)")
_MAX_RULES, _MAX_INSIDE = 50, 40


class Appearance:
    """Adds a document's `<style>` elements to what exact reading knows from attributes."""

    def __init__(self, engine: Engine, document: RawNode) -> None:
        self._engine, self._document = engine, document
        self._styled = cache(self._find_styled)

    def is_struck(self, node: RawNode) -> bool:
        """Whether the element's text has a line through it."""
        attribute = partial(self._engine.attribute, node)
        return is_struck(node.tag, attribute) or self._engine.identity(node) in self._styled(
            _STRIKES
        )

    def is_hidden(self, node: RawNode) -> bool:
        """Whether the element is for screen readers or for nobody, as an icon's title is."""
        who = audience(partial(self._engine.attribute, node))
        is_clipped = self._engine.identity(node) in self._styled(_CLIPS)
        return who != "everyone" or node.tag in ("title", "desc") or is_clipped

    def shown_text(self, node: RawNode, is_added: Callable[[str], bool] = lambda _: False) -> str:
        """The element's text, less the elements at its ends that are hidden or `is_added`."""
        text_of, inside = self._engine.text, self._engine.all_finder("*", True)(node)[:_MAX_INSIDE]
        hidden = [text_of(e) for e in inside if self.is_hidden(e) or is_added(text_of(e))]
        text = text_of(node)
        for pieces, cut in ((hidden, str.removeprefix), (hidden[::-1], str.removesuffix)):
            for piece in pieces:
                text = cut(text, piece).strip() or text
        return text

    def _find_styled(self, declaration: re.Pattern[str]) -> set[Hashable]:
        """The elements that a rule with this declaration matches."""
        engine, document = self._engine, self._document
        rules = islice(rules_of(engine, document, declaration), _MAX_RULES)
        found = (engine.all_finder(rule.css, False)(document) for rule in rules)
        return set(map(engine.identity, chain.from_iterable(found)))


def shown_text(node: Node) -> str:
    """The element's text, less what is hidden at its start and its end."""
    return _appearance_around(node).shown_text(tree_of(node))


def marks_old_price(node: Node) -> bool:
    """Whether the element is struck out, or its class says that its text no longer holds."""
    is_called_old = words.FORMER_CLASS.search(words.in_names(node.attr("class")))
    return bool(is_called_old) or _appearance_around(node).is_struck(tree_of(node))


def is_old_price(node: Node, value: str) -> bool:
    """Whether `value`, which is in the element, is marked as an old price is."""
    inside = node.select("*")[:20] if node.text != value and node.text.count(value) == 1 else []
    holders = [*lineage(node, levels=3), *(each for each in inside if value in each.text)]
    return any(map(marks_old_price, holders))


def _appearance_around(node: Node) -> Appearance:
    top = tree_of(node)
    while top.parent is not None:
        top = top.parent
    return _of_document(top)


_of_document = lru_cache(maxsize=64)(partial(Appearance, turbo))
