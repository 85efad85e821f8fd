"""Each field of the product preset, from the best evidence that a page has for it."""

import re
from contextlib import suppress
from decimal import Decimal, localcontext
from functools import cached_property, partial
from typing import Any

from pipeline.evidence import words
from pipeline.evidence.labels import labelled
from pipeline.evidence.outline import Box
from pipeline.evidence.shapes import CODE
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.links import link_text
from pipeline.presets.preset import main_text_of, outline_of
from pipeline.presets.product import codes, details, names
from pipeline.presets.product.heading import find_heading, likeness
from pipeline.presets.product.prices import CERTAIN, LIKELY, Amount, weigh_amounts
from pipeline.presets.product.stated import Stated
from pipeline.values import to_str
from pipeline.values.money import to_currency, to_price
from pipeline.values.notation import EXACT

_OFFERS = ("offers", "offers.offers", "hasVariant.offers")
_PRICE_KEYS = ("price", "lowPrice", "priceSpecification.price")
_CURRENCY_KEYS = ("priceCurrency", "priceSpecification.priceCurrency")
_PRICES = [f"{offers}.{key}" for offers in _OFFERS for key in _PRICE_KEYS]
_CURRENCIES = [f"{offers}.{key}" for offers in _OFFERS for key in _CURRENCY_KEYS]
_FORMER_PRICE_TYPES = ("ListPrice", "StrikethroughPrice", "MSRP", "SRP")
_NO_LOCALE = "und"
_AVAILABILITY = {
    name.lower(): name
    for name in (
        "InStock", "LimitedAvailability", "OnlineOnly", "InStoreOnly", "MadeToOrder", "PreOrder",
        "PreSale", "BackOrder", "Reserved", "OutOfStock", "SoldOut", "Discontinued",
    )
} | {"oos": "OutOfStock", "availablefororder": "InStock"}  # fmt: skip
_PLACEHOLDERS = {"0", "-", "null", "none", "n/a", "undefined", "unknown", "false"}
_DESCRIPTIONS = (
    "[itemprop=description]:not(meta), #description, #tab-description, "
    "[id*=product i][id*=description i], [class*=product i][class*=description i]"
)
_BUY_CONTROLS = (
    "[class*=add-to-cart i], [class*=addtocart i], [class*=add_to_cart i], [id*=add-to-cart i], "
    "[id*=addtocart i], [class*=add-to-basket i], [class*=addtobasket i], form[action*='cart/add']"
)
# Text about buying the product lies within this many pieces after the heading.
_BUY_BOX = 120
_TO_BUY_BUTTON = 400
# With this many points, a page is a product's whatever its kind seems to be.
_PLAIN_OFFER = 9
# The network cannot tell the kind of a page with fewer pieces.
_TOO_LITTLE_TO_TELL = 100


class ProductPage:
    """One page. A field is worked out when it is first asked for, and is None without evidence."""

    def __init__(self, context: Context, locale: str | None) -> None:
        self._context, self._locale = context, locale
        self._outline = outline_of(context)
        self._stated = stated = Stated(context, self._outline)
        self._heading: Box | None = find_heading(self._outline, stated.titles)
        self._anchor = self._heading.start if self._heading else 0
        self._shown_name = context.engine.text(self._heading.node) if self._heading else None
        stated.choose_items([*filter(None, [self._shown_name]), *stated.titles], self._anchor)

    @cached_property
    def has_product(self) -> bool:
        """Whether the page offers one product, and is not a list of them or an article."""
        stated, og_type = self._stated, (self._stated.meta("og:type") or "").lower()
        name = stated.first("name") or self._shown_name or ""
        is_titled = any(likeness(name, title) > 0.5 for title in stated.titles)
        is_small = len(self._outline.pieces) < _TOO_LITTLE_TO_TELL
        if stated.first("sku", "offers.price", "offers.availability", "hasVariant.sku"):
            # A list may state one of its products.
            odds = 0 if is_titled or is_small else main_text_of(self._context).kinds["collection"]
            return is_titled or (odds < 0.8 and og_type != "product.group")
        points = self._shown_price.score if self._shown_price else 4 * (self.price is not None)
        points += 2 * bool(stated.items) + 4 * og_type.endswith("product")
        points += 2 * (points < _PLAIN_OFFER and self.availability is not None)
        if points < _PLAIN_OFFER and self._heading and self._shows_code(points):
            points += 4 + 2 * bool(self.brand)
        if not 2 <= points < _PLAIN_OFFER or is_small:
            return points >= 5.5
        # The surer the network is of another kind, the more the page must show.
        kind, odds = (main := main_text_of(self._context)).kind, max(main.kinds.values())
        if kind == "collection":
            odds = 1.4 * odds if self.price else 1
        return kind == "product" or points >= (4 if is_titled else 7) + 10 * max(0, odds - 0.5)

    def _shows_code(self, points: float) -> bool:
        """A code with no label is looked for only if the page has other signs of a product."""
        below = self._outline.pieces[self._anchor + 1 : self._anchor + 10]
        may_have = points and any(map(CODE.fullmatch, below))
        unlabelled = may_have and codes.SourceCodes(self._context).shown_alone(below)
        return bool(self._labelled_sku or unlabelled)

    @property
    def name(self) -> str | None:
        stated, shown = self._stated.first("name"), self._shown_name
        if self._heading and (whole := shown):
            is_added = partial(names.is_added, whole, self._stated.titles)
            shown = self._outline.appearance.shown_text(self._heading.node, is_added)
            # Microdata takes all of the heading's text, seen or not.
            stated = shown if stated == whole else stated
        # Metadata often holds the page's title, with the shop's name and slogans.
        if stated and shown and stated.lower().startswith(shown.lower()) and len(shown) > 15:
            return shown
        return stated or shown or self._stated.meta("og:title")

    @property
    def description(self) -> str | None:
        if not (text := self._stated.first("description")):
            shown = map(lexbor.text, self._context.document.css(_DESCRIPTIONS)[:5])
            text = next((each for each in shown if len(each) > 40), None)
        text = text or self._stated.meta("og:description", "description")
        if text and re.search(r"</\w+>|<br", text):
            return lexbor.text(lexbor.parse(str(text)).root)
        return text

    @cached_property
    def price(self) -> Decimal | None:
        shown = self._shown_price
        own = self._variant and self._prices_of(self._variant)
        # The markup may show the first variant, for a script to put right.
        if own and (not shown or shown.value in self._stated_prices):
            return own[0]
        return shown.value if shown else next(iter(self._stated_prices), None)

    @cached_property
    def currency(self) -> str | None:
        if self.price is None:
            return None
        stated, sign = self._stated, self._shown_price and self._shown_price.sign
        named = [*stated.all(*_CURRENCIES), *stated.loose("priceCurrency")]
        named += stated.metas("product:price:currency", "og:price:currency")
        # A sign that needs no locale is surer than metadata, which may be in the shop's own money.
        clues = [(text, _NO_LOCALE) for text in (sign, *named)]
        for text, locale in [*clues, (sign, self._locale), (sign, self._context.lang)]:
            with suppress(ValueError):
                return to_currency(text or "", self._context, locale)
        return None

    @cached_property
    def sku(self) -> str | None:
        stated = self._stated
        own = self._offer(self._variant)["sku"] if self._variant else None
        own = own or _real(stated.first("sku")) or _real(stated.only("offers.sku"))
        shown = self._outline.pieces[max(0, self._anchor - 20) : self._anchor + _BUY_BOX]
        # Some shops state a model's name or an inner key there, and show the code.
        if own and (self._variant or (" " not in own and own in " ".join(shown))):
            return own
        offers = map(self._offer, self._variants)
        return (
            self._labelled_sku
            or own
            or _real(re.sub(r"^\w+:(?!/)", "", stated.first("productID", "productGroupID") or ""))
            or _real(next(iter(stated.loose("sku")), None))
            or next((o["sku"] for o in offers if o["price"] == self.price and o["sku"]), None)
            or next(codes.SourceCodes(self._context).likeliest_first(shown), None)
            or _real(stated.meta("product:retailer_item_id") or stated.first("mpn"))
            or codes.labelled_code(self._outline, self._anchor, words.MODEL_LABELS)
        )

    @property
    def gtin(self) -> str | None:
        keys = ("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn")
        own = self._variant or self._stated
        stated = [
            *filter(None, (own.only(at + key) for at in ("", "offers.") for key in keys)),
            *self._stated.metas("product:ean", "product:upc", "product:isbn", "og:upc"),
        ]
        found = next(filter(None, map(codes.as_gtin, stated)), None)
        return found or codes.labelled_gtin(self._outline, self._anchor)

    @property
    def brand(self) -> str | None:
        stated = self._stated
        named = stated.first("brand", "manufacturer") or stated.meta("product:brand", "og:brand")
        if _real(bare := names.bare_brand(named)):
            return bare
        texts = labelled(self._outline, self._anchor, words.BRAND_LABELS)
        shown = filter(None, (_real(names.bare_brand(text)) for text in texts))
        return next((text for text in shown if 1 < len(text) <= 40 and ":" not in text), None)

    @cached_property
    def availability(self) -> str | None:
        stated, paths = self._stated, (f"{offers}.availability" for offers in _OFFERS)
        own = (self._variant or stated).all("availability", *paths) or stated.loose("availability")
        if known := _most_available(own or stated.metas("product:availability", "og:availability")):
            return known
        if self._is_sold_out:
            return "OutOfStock"
        return "InStock" if self._said(words.IN_STOCK) or self._can_buy else None

    @property
    def images(self) -> list[str]:
        found = self._stated.all("image", kind="url") or self._stated.metas("og:image")
        if not found and (name := self.name):
            for node in self._context.document.css("img[alt]")[:300]:
                if likeness(name, node.attributes["alt"] or "") > 0.95:
                    found.append(link_text(lexbor, node))
        urls = (url for url in found if isinstance(url, str))
        return [url for url in dict.fromkeys(urls) if url and not url.startswith("data:")]

    @property
    def offers(self) -> list[dict[str, Any]]:
        """Each stated offer or variant. A page that states none has the one that it shows."""
        distinct = dict.fromkeys(tuple(self._offer(part).items()) for part in self._variants)
        records = list(map(dict, distinct))
        if len(records) > 1:
            return records
        own = {key: getattr(self, key) for key in ("sku", "price", "currency", "availability")}
        return [{"name": None, **own}] if self.price is not None else []

    def _offer(self, part: Stated) -> dict[str, Any]:
        code = part.first(*(at + key for at in ("", "offers.") for key in _CURRENCY_KEYS)) or ""
        return {
            "name": part.first("name", "itemOffered.name"),
            "sku": _real(part.first("sku", "offers.sku", "itemOffered.sku")),
            "price": next(iter(self._prices_of(part)), None),
            "currency": code.upper() if re.fullmatch("[A-Za-z]{3}", code) else self.currency,
            "availability": _most_available(part.all("availability", "offers.availability")),
        }

    @cached_property
    def _variants(self) -> list[Stated]:
        parts = self._stated.parts
        return parts("hasVariant") or parts("offers.offers") or parts("offers")

    @cached_property
    def _variant(self) -> Stated | None:
        """Among several variants, the one that the page's address names."""
        address = self._context.url or self._context.path
        named = [part for part in self._variants if part.is_at(address)]
        # The first variant often has the bare address, which is a part of the others'.
        named = [part for part in named if "?" in (part.first("url", "offers.url") or "")] or named
        has_own = all(part.first("url", "offers.url", "sku") for part in self._variants)
        return named[0] if len(named) == 1 < len(self._variants) and has_own else None

    def _prices_of(self, part: Stated) -> list[Decimal]:
        paths = (at + key for at in ("", "offers.") for key in _PRICE_KEYS)
        return self._as_prices(part.all(*paths, kind="price"))

    @property
    def facts(self) -> list[dict[str, str]]:
        return details.facts(self._stated, self._outline, self._anchor)

    @property
    def rating(self) -> float | None:
        return details.rating(self._stated)

    @property
    def breadcrumbs(self) -> list[str]:
        return details.breadcrumbs(self._context)

    @cached_property
    def _stated_prices(self) -> list[Decimal]:
        stated = self._stated
        keys = ("product:sale_price:amount", "product:price:amount", "og:price:amount")
        marked = stated.all(*_PRICES, "price", kind="price") or stated.loose("price", "price")
        found = self._as_prices([*marked, *stated.metas(*keys)])
        former = [
            price
            for part in stated.parts(*(f"{offers}.priceSpecification" for offers in _OFFERS))
            if (part.first("priceType") or "").endswith(_FORMER_PRICE_TYPES)
            for price in self._as_prices(part.all("price", kind="price"))
        ]
        return sorted(found, key=former.__contains__)

    def _as_prices(self, values: list[Any]) -> list[Decimal]:
        found = []
        for value in values:
            with suppress(ValueError):
                found.append(to_price(value, self._context, self._locale))
        return [price for price in found if price > 0]

    @cached_property
    def _shown_price(self) -> Amount | None:
        """The price that the page shows, unless its metadata is the better evidence."""
        if self._heading is None:
            return None
        with localcontext(EXACT):
            # Metadata is sometimes in cents, or has a point between the thousands.
            stated = {p * n for p in self._stated_prices for n in (1, Decimal("0.01"), 1000)}
            stated |= {Decimal(f"{price:.2f}") for price in self._stated_prices}
            weigh = partial(weigh_amounts, self._outline, self._anchor, stated, self._context)
            # Most pages show a clear price beside the heading, which no distant one outweighs.
            amounts = weigh(self._locale, reach=80)
            if not amounts or amounts[0].score < CERTAIN + 0.5:
                amounts = weigh(self._locale, reach=400)
        if not amounts or amounts[0].score < LIKELY:
            return None
        best = amounts[0]
        if not stated:
            # What is sold out often has no price, and a distant one is another product's.
            is_distant = not -10 < best.position - self._anchor < 60 and best.score < CERTAIN
            lead = self._outline.pieces[max(0, best.position - 4) : best.position]
            is_named = self._outline.text(self._anchor) in lead
            return None if is_distant and not is_named and self._is_sold_out else best
        # Metadata may leave out tax or a discount. It stands if the page shows it as a price too.
        same = [each for each in amounts if each.value in stated]
        standing = (a for a in same if a is best or (a.score >= 2 * LIKELY and not a.is_former))
        is_replaced = any(a.is_former and abs(a.position - best.position) < 8 for a in same)
        return next(standing, best if best.score >= CERTAIN or is_replaced else None)

    @cached_property
    def _labelled_sku(self) -> str | None:
        return codes.labelled_code(self._outline, self._anchor, words.SKU_LABELS)

    def _said(self, phrases: re.Pattern[str], reach: int = _BUY_BOX) -> list[int]:
        """Where short texts after the heading, and about its product, have one of `phrases`."""
        outline, start = self._outline, self._anchor
        found = [
            position
            for position, text in enumerate(outline.pieces[start : start + reach], start)
            if len(text) < 50 and phrases.search(text.lower()) and outline.is_main(position, start)
        ]
        return sorted(set(found) - outline.in_cards(found, start))

    @cached_property
    def _is_sold_out(self) -> bool:
        gone = self._said(words.OUT_OF_STOCK)
        # `Not in stock` is in both lists.
        return bool(gone) and gone[0] <= min(self._said(words.IN_STOCK), default=gone[0])

    @cached_property
    def _can_buy(self) -> bool:
        # Class names serve in any language. A list has such a control for each product.
        controls = self._context.document.css(_BUY_CONTROLS)
        return bool(self._said(words.BUY, _TO_BUY_BUTTON)) or 0 < len(controls) <= 3


def _most_available(stated: list[Any]) -> str | None:
    """The schema.org name for the best of several offers' states."""
    states = {re.sub(r".*[/:]|[\W_]", "", to_str(each)[-80:]).lower() for each in stated}
    return next((name for key, name in _AVAILABILITY.items() if key in states), None)


def _real(text: str | None) -> str | None:
    """The text, unless it is a URL, a template or what one writes for a missing value."""
    return None if not text or text.lower() in _PLACEHOLDERS or re.search("://|{{", text) else text
