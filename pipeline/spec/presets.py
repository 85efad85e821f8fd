"""Built-in fields that a spec can start from."""

import hashlib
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
    """Changes with the code of the product rules, so that no dataset mixes two versions' rows."""
    from importlib.resources import files

    rules = files("pipeline") / "extraction" / "product"
    modules = sorted((m for m in rules.iterdir() if m.name.endswith(".py")), key=lambda m: m.name)
    code = "\0".join(module.read_text(encoding="utf-8") for module in modules)
    return hashlib.sha256(code.encode()).hexdigest()[:12]
