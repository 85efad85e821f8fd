"""From examples or a click on the first page to a draft. Runs in a guarded process."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pipeline.errors import UsageError
from pipeline.evidence.appearance import shown_text
from pipeline.evidence.elements import child_elements, closest, lineage
from pipeline.evidence.labels import COLONS, leading_label
from pipeline.evidence.shapes import is_amount, names_price
from pipeline.evidence.split_prices import split_price
from pipeline.extraction.fields.compiled import has_value
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import collapse
from pipeline.page import Page
from pipeline.spec.keys import stated_keys
from pipeline.spec.rows import Rows
from pipeline.suggest.draft import Draft
from pipeline.suggest.drafter import Drafter
from pipeline.suggest.guarded import Visit
from pipeline.suggest.occurrences import (
    LINKS,
    Occurrence,
    PageText,
    occurrences_in,
    price_occurrences,
)
from pipeline.suggest.scripts import as_records, data_field
from pipeline.suggest.tables import pairs_around
from pipeline.suggest.trial import Entry

_Found = dict[str, list[list[Occurrence]]]


def from_examples(
    examples: Mapping[str, Sequence[str]],
    rows: bool | None,
    types: bool,
    pages: list[Page],
    visit: Visit,
) -> Draft:
    """The fields that give the `examples` on the first page.

    Names such as `reviews.author` and `reviews.text` make a nested list, if they lie in one item.
    """
    drafter = Drafter(pages, visit)
    found, converted, stated = _located(examples, drafter, pages, visit)
    lists = _lists(found, examples)
    nested_data = {
        outer: entry
        for outer, each in _lists(stated, examples).items()
        if outer not in lists and (entry := as_records(each))
    }
    plain = {name: each for name, each in found.items() if name.partition(".")[0] not in lists}
    draft, fields = drafter.draft, drafter.draft.fields
    data = {name: each for name, each in stated.items() if name.split(".")[0] not in nested_data}
    records = as_records(data) if rows or (rows is None and len(data) > 1 and not found) else None
    if records:
        draft.rows = records["rows"]
    elif rows is not False and plain:
        drafter.find_rows({name: each[0] for name, each in plain.items()}, bool(rows))
    if rows and not draft.rows and (plain or data):
        raise _nothing_repeats(pages[0])
    on_page = {"page": True} if draft.rows else {}
    for name in examples:
        if (outer := name.partition(".")[0]) in lists and name in found:
            if outer in fields:
                continue
            firsts = {inner: each[0] for inner, each in lists[outer].items()}
            if (nested := drafter.inner(found[name][0][0].node)).find_rows(firsts):
                for inner, each in lists[outer].items():
                    nested.add(inner, each[0], each[1:], converted.get(f"{outer}.{inner}", ""))
                drafter.add_list(outer, nested, types)
                continue
        if name in data:
            fields[name] = records["fields"][name] if records else data[name] | on_page
        elif name in stated:
            fields[outer] = nested_data[outer] | on_page
        elif name in found:
            drafter.add(name, found[name][0], found[name][1:], converted.get(name, ""))
    drafter.finish(types)
    if rows is None and draft.rows and not _has_second_item(draft):
        return from_examples(examples, False, types, pages, visit)
    return draft


def _has_second_item(draft: Draft) -> bool:
    """Whether a page has two rows with most of their fields. If not, they are parts of a layout."""
    names = [name for name, entry in draft.fields.items() if "page" not in entry]
    filled = (r for r in draft.trial.rows if 2 * sum(has_value(r[n]) for n in names) > len(names))
    paths = [row["_path"] for row in filled]
    return len(paths) > len(set(paths))


def from_click(
    name: str,
    element: int,
    text: str,
    link: bool,
    rows: str | Rows | bool,
    pages: list[Page],
    visit: Visit,
    *,
    whole: bool = False,
) -> Draft:
    """The field for the first page's element number `element`, or for `text` inside it.

    With `link` it is the address of the link around the element. `rows` is what the spec has, or
    whether to look for some. With `whole` the table or list around the element is taken, with all
    its values: as the spec's rows and fields if `rows` is True, and otherwise as one nested field.
    """
    drafter = Drafter(pages, visit)
    everything = drafter.page.select("*")
    if not 0 <= element < len(everything):
        raise UsageError("The page has changed since it was shown. Open it again.")
    node = everything[element]
    if node.tag in ("table", "tbody", "dl", "ul", "ol") and not text and not link:
        inside = node.select("td, dd, li")
        node, whole = (inside[0], True) if len(inside) > 1 else (node, whole)
    if not (occurrences := _clicked(node, name, collapse(text), link, pages)):
        raise UsageError("That element holds no text, link or image. Click a value.")
    if not isinstance(rows, bool):
        drafter.use_rows(stated_keys(rows) if isinstance(rows, Rows) else rows, node)
    elif rows and not drafter.find_rows({name: occurrences}, more_fields=True):
        raise _nothing_repeats(pages[0])
    if not whole:
        drafter.add(name, occurrences)
    elif rows is True:
        drafter.add_all()
    elif not rows and (pairs := pairs_around(node, pages, visit)):
        drafter.draft.fields[name] = pairs
    elif (nested := drafter.inner(node)).find_rows({name: occurrences}, more_fields=True):
        nested.add_all()
        drafter.add_list(name, nested, types=True)
    else:
        raise _nothing_repeats(pages[0])
    return drafter.finish(types=True)


def _lists(fields: Mapping[str, Any], taken: Collection[str]) -> dict[str, dict[str, Any]]:
    """The fields that share a prefix with another, under that prefix."""
    lists: dict[str, dict[str, Any]] = {}
    for name, value in fields.items():
        outer, _, inner = name.partition(".")
        if outer and inner and outer not in taken:
            lists.setdefault(outer, {})[inner] = value
    return {outer: inner for outer, inner in lists.items() if len(inner) > 1}


def _located(
    examples: Mapping[str, Sequence[str]], drafter: Drafter, pages: list[Page], visit: Visit
) -> tuple[_Found, dict[str, str], dict[str, Entry]]:
    """Where each value stands, the types of those spelt otherwise, and the fields that are data."""
    text, occurrences, converted, stated = PageText(drafter.page), {}, {}, {}
    for name, typed in examples.items():
        found = []
        for value in typed:
            found.append(text.occurrences(value))
            if not found[-1] and (other := text.converted(value)):
                found[-1], converted[name] = other
            if is_amount(value) and (names_price(name) or not found[-1]):
                found[-1] = text.split_prices(value, name) or found[-1]
        # A value inside an attribute's JSON is better read by its path than cut out.
        is_data = all(not o.is_visible and o.text[0] in "{[" for o in found[0])
        if all(found) and not is_data:
            occurrences[name] = found
        elif entry := data_field(name, typed, pages, visit):
            stated[name] = entry
        elif all(found):
            occurrences[name] = found
        else:
            value = typed[[bool(each) for each in found].index(False)]
            reason = f'"{value}" is not on the page {drafter.draft.page}. {text.why_absent(value)}'
            drafter.draft.missing[name] = reason
    return occurrences, converted, stated


def _clicked(node: Node, name: str, text: str, link: bool, pages: list[Page]) -> list[Occurrence]:
    """What a click means: a link, the selected `text`, all of a price, a fact without its label."""
    if link or not node.text:
        names = ["href"] if link else [*LINKS, "value", "content", "title", "aria-label", "alt"]
        holders = lineage(node) if link else [node]
        found = ((e, f"@{n}", collapse(e.attr(n) or "")) for e in holders for n in names)
        return [Occurrence(e, n, t, t) for e, n, t in found if t and not t.startswith("data:")][:1]
    if not text and (price := split_price(node, name)):
        return price_occurrences(price)
    label = leading_label(node.text) or ""
    # A label has an element of its own, or other pages have it too.
    is_marked = label[:-1].strip() in (e.text.rstrip(" :：") for e in child_elements(node)[:1])
    recurs = sum(label.encode() in page.body for page in pages[1:]) > len(pages) / 4
    is_label = label.endswith(COLONS) and (is_marked or (recurs and node.text.count(":") == 1))
    if not text and is_label and not closest(node, ("h1", "h2", "h3", "a"), levels=3):
        text = node.text.removeprefix(label).strip()
    wanted = text or shown_text(node)
    inside = PageText(node).occurrences(wanted) if wanted != node.text else []
    seen = [each for each in inside if each.is_visible]
    return seen or list(occurrences_in(node, node.text) if text in ("", node.text) else ())


def _nothing_repeats(page: Page) -> UsageError:
    return UsageError(
        f"Nothing around these values repeats on {page.path}. "
        "Choose values from one item of a list, or make one row a page."
    )
