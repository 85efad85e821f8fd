"""A small made-up shop, laid out as wget would save it."""

import html
import os
import random
from collections.abc import Iterator
from importlib.resources import files
from itertools import product
from pathlib import Path
from string import Template

from pipeline.errors import UsageError

_RANGE = {
    "Tables": (["table", "desk", "side table"], 120, 900),
    "Seating": (["chair", "stool", "bench"], 40, 320),
    "Storage": (["shelf", "chest", "cabinet"], 80, 650),
    "Kitchen & dining": (["tray", "bowl", "cutting board"], 9, 70),
}
_WOODS = ["oak", "ash", "walnut", "birch", "cherry"]
_FINISHES = ["Oiled", "Smoked", "Waxed", "Limed"]


def write_demo(folder: str | os.PathLike[str]) -> tuple[Path, Path]:
    """Write the shop and its spec into `folder`, and return their paths. Edits are kept."""
    mirror, spec = Path(folder, "mirror"), Path(folder, "shop.yaml")
    site = mirror / "shop.example"
    if not site.is_dir() and (mirror.exists() or spec.exists()):
        raise UsageError(f"{folder} has a mirror or shop.yaml of its own. Name another folder.")
    wanted = {site / name: content for name, content in _site()} | {spec: _bundled("shop.yaml")}
    for path, content in wanted.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")
    return mirror, spec


def _bundled(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _site() -> Iterator[tuple[str, str]]:
    chance, template = random.Random(1), Template(_bundled("product.html"))
    links = []
    for category, (things, cheapest, dearest) in _RANGE.items():
        for thing, wood, finish in product(things, _WOODS, _FINISHES):
            path = f"{category.split()[0]}/{finish}-{wood}-{thing}.html".lower().replace(" ", "-")
            links.append(f'<li><a href="{path}">{finish} {wood} {thing}</a>')
            price = chance.randrange(cheapest, dearest)
            weight = f"<tr><td>Weight: {price / chance.uniform(15, 30):.1f} kg"
            page = template.substitute(
                category=html.escape(category),
                finish=finish,
                wood=wood,
                thing=thing,
                sku=f"{len(links):05}",
                price=f"{price}.{chance.choice(['00', '50', '95'])}",
                in_stock="true" if chance.random() < 0.8 else "false",
                weight=weight if chance.random() < 0.9 else "",
            )
            yield path, page
    yield "index.html", f"<!doctype html><title>The wood shop</title><ul>{''.join(links)}</ul>\n"
    yield "style.css", "body { font-family: sans-serif; margin: 2em }\n"
