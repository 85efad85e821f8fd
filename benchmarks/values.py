"""What typed conversion adds to a run on real pages, and what more names add to `mentions`."""

import argparse
import json
import random
import string
from pathlib import Path

import pyarrow.parquet as pq

from corpus import link_tree, real_pages
from harness import PIPELINE, Program, print_race, race, scratch

TYPED = {
    "title": {"css": "h1"},
    "price": {"css": "[class*=price]", "type": "price"},
    "currency": {"css": "[class*=price]", "type": "currency"},
    "link": {"css": "a[href^='/']::attr(href)", "type": "url"},
    "width": {"css": "img[width]::attr(width)", "type": "int"},
    "day": {"css": "time, [class*=date]", "type": "date"},
    "published": {"meta": "article:published_time", "type": "datetime"},
}
AS_TEXT = {name: field | {"type": "str"} for name, field in TYPED.items()}
NAMES = ["PayPal", "Visa", "Mastercard", "Apple Pay", "Klarna", "Google", "Facebook", "Amazon"]


def mentions(count: int) -> dict:
    """Real names, filled up with ones that no page mentions."""
    chance = random.Random(0)
    made_up = ["".join(chance.choices(string.ascii_lowercase, k=12)) for _ in range(count)]
    return {"names": {"css": "body", "mentions": [*NAMES, *made_up][:count]}}


def run(site: Path, name: str, fields: dict) -> Program:
    spec, out = site.with_name(f"{name}.json"), site.with_name(name)
    spec.write_text(json.dumps({"base_url": "https://shop.example/", "fields": fields}))
    return Program([*PIPELINE, "run", site, out, "--spec", spec], out)


def column(program: Program, name: str) -> list:
    return pq.read_table(program.output / "data").sort_by("_path")[name].to_pylist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with scratch() as folder:
        site = link_tree(folder / "site", real_pages(), options.pages)
        text, typed = run(site, "text", AS_TEXT), run(site, "typed", TYPED)
        seconds = race({"every field as text": text, "six fields typed": typed}, options.rounds)
        print_race(f"{options.pages:,} pages", seconds)
        assert column(text, "title") == column(typed, "title")
        widths = zip(column(text, "width"), column(typed, "width"), strict=True)
        assert all(int(raw) == width for raw, width in widths if raw and raw.isdecimal())

        site = link_tree(folder / "fewer", real_pages(), options.pages // 4)
        few, many = run(site, "few", mentions(10)), run(site, "many", mentions(10_000))
        seconds = race({"10 names": few, "10,000 names": many}, options.rounds)
        print_race(f"Mentions in the whole text of {options.pages // 4:,} pages", seconds)
        assert column(few, "names") == column(many, "names")


if __name__ == "__main__":
    main()
