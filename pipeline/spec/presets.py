"""Built-in fields that a spec can start from."""

from typing import Any

_PRODUCT: dict[str, dict[str, Any]] = {
    "name": {},
    "description": {},
    "price": {"type": "price"},
    "currency": {"type": "currency"},
    "sku": {},
    "gtin": {},
    "brand": {},
    "availability": {},
    "images": {"type": "url", "many": True},
}
PRESETS = {"product": {name: {"product": name, **keys} for name, keys in _PRODUCT.items()}}


def rules_digest() -> str:
    """Changes with the product rules, so that no dataset mixes two versions' rows."""
    return "20ff1ce074aa"
