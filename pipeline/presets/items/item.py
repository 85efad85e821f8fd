"""Each field of one item, worked out when it is first asked for."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from pipeline.evidence.shapes import is_amount
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import RawNode
from pipeline.extraction.parsers.links import link_text
from pipeline.extraction.prose import Prose
from pipeline.presets.content.published import first_date
from pipeline.presets.preset import outline_of
from pipeline.presets.product.prices import Amount, price_in
from pipeline.values.money import to_currency

LINKS = "a[href]:not([href=''], [href^='#'], [href^='javascript:'], [href*='add-to-cart'])"
# Without the star, lexbor finds only the children of an `:is()`, not all that it holds.
_HEADING = "*:is(h1, h2, h3, h4, h5, h6)"
_TITLE_MARKS = (
    _HEADING,
    f"{_HEADING}, {_HEADING} a",
    "[class*=title i], [class*=name i], [class*=headline i], [itemprop=name]",
    f"{LINKS}, {LINKS} *, {_HEADING}:has(a)",
)
_LINES, _NAME = "div, p, li, td", re.compile(r"(?!.{300}).*[^\W\d]{2}")
_AUTHORS = (
    "[itemprop~=author] [itemprop=name], [itemprop~=author] a, a[rel~=author], "
    "[class*=username i], a[class*=author i]",
    "*:is([class*=author i], [class*=byline i]) a",
    "a:is([href*='/user'], [href*='/u/'], [href*=member], [href*=profile], [class*=user i])",
    "[class*=author i], [itemprop~=author], [class*=poster i], [class*=user i][class*=name i]",
)
_DATED = "time, [itemprop^=date], [class*=date i], [class*=time i]"
_ICON = re.compile(r"^data:|\.svg\b|emoji|smilie|emoticon")


@dataclass
class Item:
    """A product or an entry. A field without evidence is None."""

    context: Context
    locale: str | None
    node: RawNode
    texts: Mapping[int, str] = field(default_factory=dict)
    """The text of each of its elements, by their id."""
    labels: Container[str] = ()
    """Texts that most items of the list have, such as `Add to cart`."""

    @cached_property
    def _heading(self) -> RawNode | None:
        """The element with the most marks of a title, and of those the longest, innermost one."""
        marks = Counter(each.mem_id for css in _TITLE_MARKS for each in self._own(css))
        pictured = {each.attributes["alt"] for each in self._own("img[alt]")}

        def merit(node: RawNode) -> tuple[int, int]:
            text = self.texts[node.mem_id]
            if not _NAME.match(text) or len(node.css(_LINES)) > 2:
                return 0, 0
            is_label = text in self.labels or is_amount(text)
            return marks[node.mem_id] + 2 * (text in pictured) - 2 * is_label, len(text)

        best = max(reversed(self._own("*")), key=merit)
        return best if merit(best)[1] else None

    @property
    def title(self) -> str | None:
        if self._heading is not None:
            return outline_of(self.context).appearance.shown_text(self._heading)
        return next(filter(None, (each.attributes["alt"] for each in self._own("img[alt]"))), None)

    @property
    def url(self) -> str | None:
        """The link of the title, or the nearest to it."""
        node = self._heading or self.node
        while not (links := node.css(LINKS)) and node.mem_id != self.node.mem_id:
            node = node.parent
        return links[0].attributes["href"] if links else None

    @property
    def text(self) -> Prose:
        hidden = filter(outline_of(self.context).appearance.is_hidden, self._own("*")[1:])
        return Prose(self.node, self.context, {each.mem_id for each in hidden}, images=False)

    @cached_property
    def _amount(self) -> Amount | None:
        if not (outline := outline_of(self.context)).shows(self.node):
            return None
        return price_in(outline, outline.box_of(self.node), self.context, self.locale)

    @property
    def price(self) -> Decimal | None:
        return self._amount.value if self._amount else None

    @property
    def currency(self) -> str | None:
        sign = self._amount.sign if self._amount else None
        with suppress(ValueError):
            return sign and to_currency(sign, self.context, self.locale or self.context.lang)
        return None

    @property
    def image(self) -> str | None:
        found = (link_text(lexbor, each) for each in self._pictures())
        return next((each for each in found if each and not _ICON.search(each)), None)

    def _pictures(self) -> list[RawNode]:
        return self._own("img")

    @property
    def author(self) -> str | None:
        texts = (lexbor.text(each) for css in _AUTHORS for each in self._own(css))
        return next((text for text in texts if 1 < len(text) < 40), None)

    @property
    def published(self) -> str | None:
        """As the page writes it, so that a field of the type `datetime` keeps the time."""
        return first_date(self._date_texts(), self.context, self.locale)

    def _date_texts(self) -> Iterator[str]:
        for node in self._own(_DATED):
            yield from (node.attributes.get(key) or "" for key in ("datetime", "content", "title"))
        for node in self._own("*"):
            parts = map(str.strip, re.split("[»·•|]", node.text(deep=False)))
            yield from (text for text in parts if len(text) < 50 and not text.isdigit())

    def _own(self, css: str) -> list[RawNode]:
        return list(self.node.css(css))


@dataclass
class Post(Item):
    """An item of a thread. Who wrote it when stands outside its body, which may quote others."""

    body: RawNode = None
    price = currency = title = None

    @cached_property
    def is_signed(self) -> bool:
        return bool(self.author or self.published)

    @property
    def url(self) -> str | None:
        """The link on its date, or else its anchor in the page."""
        if links := self._own("a[href]:has(time)"):
            return str(links[0].attributes["href"])
        return next(
            (f"#{e.id}" for e in self.node.css("[id]") if re.search(r"\d", e.id or "")), None
        )

    @property
    def text(self) -> Prose:
        return Prose(self.body, self.context, (), images=False)

    def _pictures(self) -> list[RawNode]:
        return list(self.body.css("img"))

    def _own(self, css: str) -> list[RawNode]:
        inside = {each.mem_id for each in self.body.css(css)}
        return [each for each in self.node.css(css) if each.mem_id not in inside]
