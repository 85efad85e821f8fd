"""Suggestions from made-up sites. A layout gives the markup of the page with a number."""

from pipeline import Node, Page
from pipeline.suggest.drafting import from_click, from_examples
from support import extract

NAMES = ["Oak table", "Ash desk, wide", "Linen lamp", "Birch stool", "Elm tray", "Pine shelf"]


def pages_of(layout, count=12):
    return [Page(f"<html lang=en>{layout(n)}".encode(), f"{n}.html") for n in range(count)]


def click(layout, selector, name="value", *, link=False, rows=False, whole=False):
    pages = pages_of(layout)
    page = Node(pages[0])
    element = page.select("*").index(page.select(selector)[0])
    return from_click(name, element, "", link, rows, pages, lambda _: None, whole=whole)


def typed(layout, **examples):
    examples = {k: v if isinstance(v, list) else [v] for k, v in examples.items()}
    return from_examples(examples, None, False, pages_of(layout), lambda _: None)


def read(layout, draft, numbers=range(20, 26)):
    (name,) = draft.fields
    rows = (extract(f"<html lang=en>{layout(n)}", draft.data()) for n in numbers)
    return [row[name] for found in rows for row in found]
