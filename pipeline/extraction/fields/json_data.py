"""Values at a JMESPath, in a script, an attribute or a row of data: the key `json`."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.selected import checked_query, selector_of
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.fields.structured import DataRow, as_data, finished, steps_of
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.parsers.text import collapse
from pipeline.extraction.selectors.json_query import compile_json_query
from pipeline.extraction.selectors.query import text_reading
from pipeline.spec.model import Field, Spec
from pipeline.values.frameworks import NEXT_CHUNK, next_values
from pipeline.values.json_text import dump_json
from pipeline.values.scripts import script_values

_PROPERTIES = re.compile(r"@|@?[^\W\d]\w*(\.@?[^\W\d]\w*|\[\d+\])*")
_ENCODED = re.compile(r"""JSON\.parse\([\w.(]*atob\(["'`]""")
_IS_CODE = r"""["']?\s*:\s*+(?!null\b|undefined\b|void\b)[A-Za-z_$(`]"""


class Json(FieldSource):
    """A path into JSON, or into a JavaScript object, and the selector beside it if there is one."""

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        super().__init__(name, field, spec)
        path, (self.selector, language) = str(self.keys.json).strip(), selector_of(self.keys)
        self.query = checked_query(self.selector, language, self.scoped) if self.selector else None
        self.sees = [self.query] if self.query else []
        self.takes_data = not self.query
        if not self.query and not (self.scoped and spec.has_data_rows):
            raise SpecError(
                "has json, but nothing to look in. Add the selector of a script or an attribute, "
                'as in {css: "#data", json: item.name}.'
            )
        self._names = re.findall(r"[^\W\d]\w*\b(?!\()", path) or [""]
        self.steps = steps_of(path) if _PROPERTIES.fullmatch(path) else None
        """The path as names and positions, if it is no more than that."""
        if self.steps is not None:  # JMESPath wants quotes around `@type` and `größe`.
            path = re.sub(r"(?<![\w\[])@?[^\W\d]\w*", r'"\g<0>"', path)
        self.search = compile_json_query(path)
        # A path such as `stock == 0` or `{a: a}` must not be answered by an unrelated object.
        self._own_keys: set[str] = set()
        with suppress(ValueError):
            if self.search({}) is not None:
                self._own_keys = set(re.findall(r'(?<=")[^"]+(?=")|\w+', path))

    def _finder(self, engine: Engine) -> Callable[[Any, Context], list[Any]]:
        """The function that lists what the path leads to, in each value that it has to look in."""
        name, search, keys = self.name, self.search, self._own_keys
        inputs: Getter = (
            self._scripts(engine) if self.query else lambda row, _: [("", [as_data(row)], "")]
        )

        def find(row: Any, context: Context) -> list[Any]:
            found, trouble, scripts = [], None, inputs(row, context)
            data = [each for script in scripts for each in script[1]]
            own = (
                [each for each in data if type(each) is dict and keys & each.keys()] if keys else ()
            )
            for each in own or data:
                try:
                    if (value := search(each)) is not None:
                        found.append(value)
                except ValueError as error:
                    trouble = trouble or (str(error), f"{each!s:.200}")
            # A projection leaves out nulls, so its empty list may stand for variables.
            has_value = any(each != [] or self.steps is not None for each in found)
            for text, read, error_text in () if has_value or trouble else scripts:
                if reason := self._why_unread(text, read, error_text, len(scripts) == 1):
                    trouble = trouble or (reason, text[:200])
            if trouble and not has_value:
                context.unconverted.append((name, *trouble))
                return []
            return found

        return find

    def _why_unread(self, text: str, data: list[Any], reason: str, is_alone: bool) -> str | None:
        """Why the path found nothing in a text, if that seems to hold its value all the same."""
        # Most of a page's scripts are code. One that has the path's first name is meant.
        is_named = reason and re.search(rf"""\b{self._names[0]}\\?["']?\s*:""", text)
        if reason and (is_named or (is_alone and not data) or _ENCODED.search(text)):
            return reason
        is_inside = (f'\\"{name}\\"' in text or f"%22{name}%22" in text for name in self._names)
        if all(is_inside) and not NEXT_CHUNK.search(text):
            return "the data is packed inside a string; unpack it with a `function`"
        # Positions are passed over: any member of a list may be the one that is meant.
        for step in self._names:
            data = [each[step] for each in spread(data) if type(each) is dict and step in each]
            if None in data and re.search(rf"\b{step}{_IS_CODE}", text):
                return f'"{step}" is a variable or a call, and no script is run; use `regex`'
        return None

    def _scripts(self, engine: Engine) -> Getter:
        """Each selected text, with its data and why some of it could not be read."""
        assert self.query
        texts = self.query.reader(engine, text_reading(engine, True), self.scoped).all
        key = (Json, self.selector, self.scoped)

        return lambda row, context: context.of_row(key, row, lambda: _parsed(texts(row)))

    def every(self, engine: Engine) -> Getter:
        name, field, find, steps = self.name, self.field, self._finder(engine), self.steps

        def every(row: Any, context: Context) -> list[Any]:
            if type(row) is DataRow and row.graph:
                if steps is not None:
                    found = row.graph.follow([row.value], steps)
                    return finished(name, field, row.graph, found, context)
                return finished(name, field, row.graph, spread(find(row, context)), context)
            found = find(row, context)
            if field.type == "json":
                return list(map(dump_json, spread(found) if field.many else found))
            scalars = []
            for each in spread(found):
                if isinstance(each, dict | list):
                    reason = "an object or a list of lists; lengthen the path, or use type json"
                    context.unconverted.append((name, reason, dump_json(each)))
                else:
                    scalars.append(_text(each, field) if isinstance(each, str) else each)
                if not (field.many or field.regex):
                    break
            return scalars

        return every


class JsonRows(Json):
    """The same keys under `rows`."""

    def every(self, engine: Engine) -> Getter:
        find, steps = self._finder(engine), self.steps

        def every(row: Any, context: Context) -> list[DataRow]:
            above = row if type(row) is DataRow else None
            graph = above and above.graph
            if above and graph and steps is not None:
                return above.follow(steps)
            return [DataRow(each, graph, above) for each in spread(find(row, context))]

        return every


def spread(found: list[Any]) -> list[Any]:
    """The values, with each list's members in its place."""
    members = (each for value in found for each in (value if type(value) is list else [value]))
    return [each for each in members if each is not None]


def _text(text: str, field: Field) -> str:
    text = text if field.raw else collapse(text)
    # A script may hold "1.299" for a program or for a German reader.
    return values.UnsureText(text) if text and field.type in values.NUMBER_TYPES else text


def _parsed(found: list[Any]) -> list[tuple[str, list[Any], str]]:
    texts = list(filter(str.strip, map(values.to_str, found)))
    # Next.js cuts one stream into many scripts, at any point.
    stream = "\n".join(filter(NEXT_CHUNK.search, texts))
    readers = [(text, script_values) for text in texts if not NEXT_CHUNK.search(text)]
    scripts = []
    for text, read in [*readers, (stream, next_values)] if stream else readers:
        data, reason = list[Any](), ""
        try:
            data.extend(read(text))
        except ValueError as error:
            reason = str(error)
        scripts.append((text, data, reason))
    return scripts
