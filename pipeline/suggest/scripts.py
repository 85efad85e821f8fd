"""Paths into the JSON that a page holds in scripts and attributes."""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from pipeline.evidence.elements import is_name
from pipeline.evidence.shapes import comparable, has_shape_of
from pipeline.extraction.node import Node
from pipeline.extraction.parsers.text import collapse
from pipeline.page import Page
from pipeline.suggest.guarded import Visit
from pipeline.suggest.trial import Entry, read_each
from pipeline.values.frameworks import NEXT_CHUNK, next_values
from pipeline.values.json_text import dump_json
from pipeline.values.scripts import script_values

_MAX_PATHS = 12
_Steps = tuple[str | int, ...]


class Scripts:
    """The data of the sample's pages. `example` is the first of them."""

    def __init__(self, example: Node, pages: list[Page], visit: Visit) -> None:
        self._example, self._pages, self._visit = example, pages, visit

    def entry(self, name: str, values: Sequence[str]) -> Entry | None:
        """The field that gives `values` on the example, and the most like them elsewhere."""
        wanted, is_list = set(map(comparable, values)), len(values) > 1
        proposed = [
            {"css": selector, "json": path} | ({"many": True} if is_list else {})
            for selector, steps in islice(self._places(values[0]), _MAX_PATHS)
            for path in _paths(steps, is_list)
        ]
        on_example = read_each(proposed, self._pages[:1], self._visit)
        given = [
            (entry, set(found if is_list else [found]))
            for entry, (found,) in zip(proposed, on_example, strict=True)
            if found
        ]
        # "Ash 1" is comparable to "Oak 1" and to 1, so the same spelling goes first.
        entries = [entry for entry, found in given if found.issuperset(values)] or [
            entry for entry, found in given if wanted <= set(map(comparable, found))
        ]

        def merit(pair: tuple[Entry, list[Any]]) -> tuple[object, ...]:
            firsts = [each[0] if is_list else each for each in pair[1] if each]
            alike = [each for each in firsts if has_shape_of(each, values[0])]
            path = pair[0]["json"].lower()
            # A list of other products may hold the value too, and so may the site's settings.
            return len(set(alike)) > 1, len(alike), name.lower() in path, "[" not in path

        read = zip(entries, read_each(entries, self._pages, self._visit), strict=True)
        return max(read, key=merit)[0] if entries else None

    def _places(self, value: str) -> Iterator[tuple[str, _Steps]]:
        """Selectors of what holds the value, with the way to it. The shortest come first."""
        wanted = comparable(value)
        piece = max(re.findall(r"[A-Za-z\d]+", value), key=len, default="")
        self._visit(self._example.page)
        for selector, text in self._holders:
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
                    if comparable(found) == wanted and not is_other:
                        yield selector, steps

    @cached_property
    def _holders(self) -> list[tuple[str, str]]:
        """A selector for each script and attribute that may hold data, and its text."""
        found, chunks = [], []
        for script in self._example.select('script:not([src], [type*="ld+json" i])'):
            text, identity = script.get("./text()", raw=True) or "", script.attr("id") or ""
            if NEXT_CHUNK.search(text):
                chunks.append(text)
            elif is_name(identity) and not re.search(r"\d\d", identity):
                found.append((f"script#{identity}", text))
            elif variable := re.match(
                r"[^{[]{0,200}?([A-Za-z_$][\w$]{2,})\s*=\s*[{[J]", text, re.A
            ):
                found.append((f'script:contains("{variable[1]}")', text))
            else:
                is_json = script.attr("type") == "application/json"
                found.append(('script[type="application/json"]' if is_json else "script", text))
        found += [("script", "\n".join(chunks))] if chunks else []
        for node in self._example.select("//*[@*[starts-with(., '{') or starts-with(., '[')]]"):
            found += [
                (f"[{name}]::attr({name})", text)
                for name, text in node.attrs.items()
                if text.startswith(("{", "[")) and is_name(name)
            ]
        return found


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
