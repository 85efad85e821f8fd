"""Paths into the JSON that a page holds in scripts and attributes."""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from pipeline.evidence.elements import is_name
from pipeline.evidence.shapes import comparable, has_shape_of
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import collapse
from pipeline.page import Page
from pipeline.suggest.guarded import Visit
from pipeline.suggest.jsonld import stated_column
from pipeline.suggest.trial import Entry, read_each
from pipeline.values.frameworks import NEXT_CHUNK, next_values
from pipeline.values.json_text import dump_json
from pipeline.values.scripts import script_values

_MAX_PATHS = 12
_Steps = tuple[str | int, ...]


def data_field(name: str, values: Sequence[str], pages: list[Page], visit: Visit) -> Entry | None:
    """The field that gives `values` from the first page's JSON, and their like elsewhere."""
    path, stated = stated_column(values[0], pages, visit) if len(values) == 1 else ("", {})
    if stated.get(pages[0].path) == values[0]:
        return {"jsonld": path}
    visit(pages[0])
    is_list = len(values) > 1
    proposed: list[Entry] = [
        {"css": selector, "json": path} | ({"many": True} if is_list else {})
        for selector, steps in islice(_places(Node(pages[0]), values[0]), _MAX_PATHS)
        for path in _paths(steps, is_list)
    ]
    merits = []
    for entry, read in zip(proposed, read_each(proposed, pages, visit), strict=True):
        own, *_ = lists = [each if is_list else [each] * bool(each) for each in read]
        alike = [each[0] for each in lists if each and has_shape_of(each[0], values[0])]
        if set(map(comparable, values)) <= set(map(comparable, own or ())):
            # A list of other products may hold the value too, and so may the site's settings.
            is_named, is_single = name.lower() in entry["json"].lower(), "[" not in entry["json"]
            is_exact = set(values) <= set(own)
            merits.append(((is_exact, len(set(alike)) > 1, len(alike), is_named, is_single), entry))
    return max(merits, key=lambda each: each[0])[1] if merits else None


def _places(page: Node, value: str) -> Iterator[tuple[str, _Steps]]:
    """Selectors of what holds the value, with the way to it. The shortest come first."""
    piece = max(re.findall(r"[A-Za-z\d]+", value), key=len, default="")
    for selector, text in _holders(page):
        pending: deque[tuple[_Steps, Any]] = deque()
        read = next_values if NEXT_CHUNK.search(text) else script_values
        with suppress(ValueError):
            pending += (((), each) for each in read(text)) if piece in text else ()
        while pending:
            steps, item = pending.popleft()
            if isinstance(item, dict | list):
                members = item.items() if isinstance(item, dict) else enumerate(item)
                pending += [((*steps, key), each) for key, each in members]
            elif steps and item is not None:
                found = collapse(item) if isinstance(item, str) else dump_json(item)
                # A number may lack its unit, but a text may not have other words.
                is_other = re.search(r"[^\W\d]", found) and found.casefold() != value.casefold()
                if comparable(found) == comparable(value) and not is_other:
                    yield selector, steps


def _holders(page: Node) -> Iterator[tuple[str, str]]:
    """A selector for each script and attribute that may hold data, and its text."""
    chunks = []
    for script in page.select('script:not([src], [type*="ld+json" i])'):
        text, identity = script.get("./text()", raw=True) or "", script.attr("id") or ""
        if NEXT_CHUNK.search(text):
            chunks.append(text)
        elif is_name(identity) and not re.search(r"\d\d", identity):
            yield f"script#{identity}", text
        elif variable := re.match(r"[^{[]{0,200}?([A-Za-z_$][\w$]{2,})\s*=\s*[{[J]", text, re.A):
            yield f'script:contains("{variable[1]}")', text
        else:
            is_json = script.attr("type") == "application/json"
            yield 'script[type="application/json"]' if is_json else "script", text
    yield "script", "\n".join(chunks)
    for node in page.select("//*[@*[starts-with(., '{') or starts-with(., '[')]]"):
        for name, text in node.attrs.items():
            if text.startswith(("{", "[")) and is_name(name):
                yield f"[{name}]::attr({name})", text


def as_records(entries: Mapping[str, Entry]) -> Entry | None:
    """`rows` and `fields` for these fields, if all read one member of a list in a script."""
    places, fields = set(), {}
    for name, entry in entries.items():
        found = re.fullmatch(r"(.*)(\[\d*\])\.(.+)", entry.get("json", ""))
        if not found or "many" in entry:
            return None
        places.add((entry["css"], found[1], found[2]))
        fields[name] = {"json": found[3]}
    if len(places) != 1:
        return None
    ((selector, path, _),) = places
    path += "" if re.fullmatch(r"[\w.]+", path) else "[]"
    return {"rows": {"css": selector, "json": path}, "fields": fields}


def _paths(steps: _Steps, is_list: bool) -> Iterator[str]:
    """JMESPaths. A key with digits may be this page's own id, and a position may differ."""
    last_position = max((n for n, step in enumerate(steps) if isinstance(step, int)), default=-1)
    spellings = []
    for any_key, any_position in ((False, False), (True, False), (True, True)):
        path = ""
        for number, step in enumerate(steps):
            if isinstance(step, int):
                is_open = any_position or (is_list and number == last_position)
                path += "[]" if is_open else f"[{step}]"
            elif any_key and re.search(r"\d", step):
                path += ".*"
            else:
                path += "." + (step if step.isascii() and step.isidentifier() else json.dumps(step))
        spellings.append(path.removeprefix("."))
    yield from dict.fromkeys(spellings)
