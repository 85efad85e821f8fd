"""Each field of the product preset, from the best evidence that a page has for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, localcontext
from functools import cached_property, partial
from itertools import repeat
from typing import Any

from pipeline.evidence import words
from pipeline.evidence.labels import labelled
from pipeline.evidence.outline import Box, Outline
from pipeline.extraction.context import Context
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.links import link_text
from pipeline.presets.product import codes, details, names
from pipeline.presets.product.heading import find_heading, likeness
from pipeline.presets.product.prices import (
    CERTAIN,
    LIKELY,
    Amount,
    scripted_prices,
    weigh_amounts,
)
from pipeline.presets.product.stated import Stated
from pipeline.values import to_str
from pipeline.values.locales import find_locale
from pipeline.values.money import to_currency, to_price
from pipeline.values.notation import EXACT

_OFFERS = ("offers", "offers.offers", "hasVariant.offers")
_PRICES = [
    f"{offers}.{key}"
    for offers in _OFFERS
    for key in ("price", "lowPrice", "priceSpecification.price")
]
_CURRENCIES = [f"{o}.{key}priceCurrency" for o in _OFFERS for key in ("", "priceSpecification.")]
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


class ProductPage:
    """One page. A field is worked out when it is first asked for, and is None without evidence."""

    def __init__(self, context: Context, locale: str | None) -> None:
        self._context = context
        self._locale = locale
        self._outline = Outline(context.document)
        self._stated = stated = Stated(context)
        self._heading: Box | None = find_heading(self._outline, stated.titles)
        self._anchor = self._heading.start if self._heading else 0
        self._shown_name = context.engine.text(self._heading.node) if self._heading else None
        is_elsewhere = partial(self._outline.is_elsewhere, heading=self._anchor)
        stated.choose_items([*filter(None, [self._shown_name]), *stated.titles], is_elsewhere)

    @cached_property
    def has_product(self) -> bool:
        """Whether the page offers one product, and is not a list of them or an article."""
        stated, kind = self._stated, (self._stated.meta("og:type") or "").lower()
        if stated.first("sku", "offers.price", "offers.availability", "hasVariant.sku"):
            return True
        if self.price is None:
            if stated.items and kind.endswith("product"):
                return True
            # What is sold out often has no price.
            is_described = self._heading and self._labelled_sku
            return bool(is_described and (self.availability == "OutOfStock" or self.brand))
        if stated.items or kind.endswith(("product", "product.item")) or self._stated_prices:
            return True
        is_certain = self._shown_price is not None and self._shown_price.score >= CERTAIN
        has_support = self._can_buy or bool(self._labelled_sku)
        if stated.lists_products or kind == "article":
            return is_certain and has_support
        is_likely = self._shown_price is not None and self._shown_price.score >= 2 * LIKELY
        if is_certain or has_support:
            return True
        return is_likely and bool(
            self._address_code or codes.form_code(self._context) or self._said(words.IN_STOCK)
        )

    @property
    def name(self) -> str | None:
        stated, shown = self._stated.first("name"), self._shown_name
        if self._heading and shown:
            whole, titles = shown, self._stated.titles
            is_added = partial(names.is_added, whole, titles)
            shown = self._outline.appearance.shown_text(self._heading.node, is_added)
            # Microdata takes all of the heading's text, seen or not.
            stated = shown if stated == whole else stated
        # Metadata often holds the page's title, with the shop's name and slogans.
        if stated and shown and stated.lower().startswith(shown.lower()) and len(shown) > 15:
            return shown
        return stated or shown or self._stated.meta("og:title")

    @property
    def description(self) -> str | None:
        engine, text = self._context.engine, self._stated.first("description")
        if not text:
            nodes = engine.all_finder(_DESCRIPTIONS, False)(self._context.document)[:5]
            text = next((text for text in map(engine.text, nodes) if len(text) > 40), None)
        text = text or self._stated.meta("og:description", "description")
        if text and re.search(r"</\w+>|<br", text):
            return lexbor.text(lexbor.parse(str(text)).root)
        return text

    @cached_property
    def price(self) -> Decimal | None:
        shown = self._shown_price
        if shown or self._stated_prices:
            return shown.value if shown else self._stated_prices[0]
        scripted = scripted_prices(self._context) - {0} if self._can_buy else set()
        # A whole number in a script may be in cents.
        return next((p for p in scripted if len(scripted) == 1 and "." in str(p)), None)

    @cached_property
    def currency(self) -> str | None:
        if self.price is None:
            return None
        for text, locale in self._currency_clues():
            if text:
                with suppress(ValueError):
                    return to_currency(text, self._context, locale)
        return None

    def _currency_clues(self) -> Iterator[tuple[Any, str | None]]:
        """Texts that may name the currency, the surest first, each with a locale to read it by."""
        stated, sign = self._stated, self._shown_price and self._shown_price.sign
        # A sign that needs no locale is surer than metadata, which may be in the shop's own money.
        yield sign, _NO_LOCALE
        yield from zip(stated.all(*_CURRENCIES), repeat(_NO_LOCALE))
        yield from zip(stated.loose("priceCurrency"), repeat(_NO_LOCALE))
        for name in stated.metas("product:price:currency", "og:price:currency"):
            yield name, _NO_LOCALE
        yield sign, self._country or self._context.lang

    @cached_property
    def sku(self) -> str | None:
        stated, context = self._stated, self._context
        own = _real(stated.first("sku")) or _real(stated.only("offers.sku"))
        # Some shops state a model's name there, and show the code.
        if own and " " in own:
            return self._labelled_sku or own
        return (
            (own and codes.as_in_address(own, context))
            or self._labelled_sku
            or _real(re.sub(r"^\w+:(?!/)", "", stated.first("productID", "productGroupID") or ""))
            or _real(next(iter(stated.loose("sku")), None))
            or self._variant_sku
            or codes.classed_code(self._outline, self._anchor)
            or self._address_code
            or _real(stated.meta("product:retailer_item_id", "product:sku"))
            or codes.form_code(context)
            or _real(stated.first("mpn"))
            or codes.labelled_code(self._outline, self._anchor, words.MODEL_LABELS)
            or codes.source_code(context)
        )

    @property
    def gtin(self) -> str | None:
        keys = ("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn")
        stated = [
            *filter(None, (self._stated.only(at + key) for at in ("", "offers.") for key in keys)),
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
        shown = (_real(names.bare_brand(text)) for text in texts)
        return next(
            (text for text in shown if text and 1 < len(text) <= 40 and ":" not in text), None
        )

    @cached_property
    def availability(self) -> str | None:
        stated = [
            *self._stated.all(*(f"{offers}.availability" for offers in _OFFERS)),
            *self._stated.loose("availability"),
        ] or self._stated.metas("product:availability", "og:availability")
        if known := _most_available(stated):
            return known
        if self._is_sold_out:
            return "OutOfStock"
        return "InStock" if self._said(words.IN_STOCK) or self._can_buy else None

    @property
    def images(self) -> list[str]:
        found = self._stated.all("image", kind="url") or self._stated.metas("og:image")
        if not found and (name := self.name):
            engine = self._context.engine
            for node in engine.all_finder("img[alt]", False)(self._context.document)[:300]:
                if likeness(name, engine.attribute(node, "alt") or "") > 0.95:
                    found.append(link_text(engine, node))
        urls = (url for url in found if isinstance(url, str))
        return [url for url in dict.fromkeys(urls) if url and not url.startswith("data:")]

    @property
    def offers(self) -> list[dict[str, Any]]:
        """Each stated offer or variant. A page that states none has the one that it shows."""
        stated = self._stated
        variants = stated.parts("hasVariant")
        parts = variants or stated.parts("offers.offers") or stated.parts("offers")
        records = [self._offer(part, "offers." if variants else "") for part in parts]
        records = [dict(each) for each in dict.fromkeys(tuple(one.items()) for one in records)]
        if len(records) > 1:
            return records
        own = {key: getattr(self, key) for key in ("sku", "price", "currency", "availability")}
        return [{"name": None, **own}] if self.price is not None else []

    def _offer(self, part: Stated, at: str) -> dict[str, Any]:
        keys = ("price", "lowPrice", "priceSpecification.price")
        prices = self._as_prices(part.all(*(at + key for key in keys), kind="price"))
        currency = part.first(f"{at}priceCurrency", f"{at}priceSpecification.priceCurrency") or ""
        return {
            "name": part.first("name", "itemOffered.name"),
            "sku": _real(part.first("sku", f"{at}sku", "itemOffered.sku")),
            "price": prices[0] if prices else None,
            "currency": currency.upper()
            if re.fullmatch("[A-Za-z]{3}", currency)
            else self.currency,
            "availability": _most_available(part.all(f"{at}availability")),
        }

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
            amounts = weigh_amounts(
                self._outline, self._anchor, stated, self._context, self._locale
            )
        if not amounts or amounts[0].score < LIKELY:
            return None
        best = amounts[0]
        if best.value in stated:
            return best
        if not stated:
            # What is sold out often has no price, and a distant one is another product's.
            is_distant = best.position - self._anchor > _BUY_BOX / 2 and best.score < CERTAIN
            return None if is_distant and self._is_sold_out else best
        # Metadata may leave out tax or a discount. It stands if the page shows it as a price too.
        standing = (a for a in amounts if a.value in stated and not a.is_former)
        agreeing = next((a for a in standing if a.score >= 2 * LIKELY), None)
        replaces_it = any(
            a.value in stated
            and a.value > best.value
            and a.is_former
            and abs(a.position - best.position) < 8
            for a in amounts
        )
        return agreeing or (best if best.score >= CERTAIN or replaces_it else None)

    @property
    def _variant_sku(self) -> str | None:
        """The SKU of the first offer or variant that has the page's price."""
        for part in self._stated.parts(*_OFFERS, "hasVariant"):
            prices = self._as_prices(part.all("price", "offers.price", kind="price"))
            if self.price in prices and (sku := _real(part.first("sku"))):
                return sku
        return None

    @cached_property
    def _labelled_sku(self) -> str | None:
        return codes.labelled_code(self._outline, self._anchor, words.SKU_LABELS)

    @cached_property
    def _address_code(self) -> str | None:
        return codes.address_code(self._context)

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
        engine = self._context.engine
        buttons = engine.all_finder("input[type=submit], input[type=button]", False)
        labels = (engine.attribute(b, "value") or "" for b in buttons(self._context.document))
        if self._said(words.BUY, _TO_BUY_BUTTON) or any(
            words.BUY.search(t.lower()) for t in labels
        ):
            return True
        # Class names serve in any language. A list has such a control for each product.
        return 0 < len(engine.all_finder(_BUY_CONTROLS, False)(self._context.document)) <= 3

    @property
    def _country(self) -> str | None:
        """The spec's locale, else the page's language in the country of its domain."""
        context = self._context
        domain = re.match(
            r"\w+://[^/]+\.([a-z]{2})(?:[/:]|$)", context.url or context.canonical or ""
        )
        tag = f"{(context.lang or 'en')[:2]}_{domain[1]}" if domain else None
        return self._locale or (tag if find_locale(tag) else None)


def _most_available(stated: list[Any]) -> str | None:
    """The schema.org name for the best of several offers' states."""
    states = {re.sub(r".*[/:]|[\W_]", "", to_str(each)[-80:]).lower() for each in stated}
    return next((name for key, name in _AVAILABILITY.items() if key in states), None)


def _real(text: str | None) -> str | None:
    """The text, unless it is a URL, a template or what one writes for a missing value."""
    return None if not text or text.lower() in _PLACEHOLDERS or re.search("://|{{", text) else text
