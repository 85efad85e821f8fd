"""Values at a path such as `Product.offers.price`: the keys `jsonld` and `microdata`."""

import re
from collections.abc import Sequence
from typing import Any

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.source import Source
from pipeline.extraction.parsers.engine import Engine
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.extraction.selectors.query import Query
from pipeline.extraction.structured import jsonld, microdata
from pipeline.extraction.structured.graph import graph_of, types_of
from pipeline.extraction.structured.microdata import Property
from pipeline.values.json_text import dump_json

_MAX_NESTING = 100
_SHOWN_OF_BROKEN = 200
_IS_OBJECT = "an object; add one of its properties to the path, or use type json"


class Structured(Source):
    """The page's JSON-LD or microdata."""

    def sees(self) -> Sequence[Query]:
        # `itemref` finds a property by the id of an element around it.
        css = jsonld.SCRIPTS if self.field.jsonld else f"{microdata.ELEMENTS}, [id] [itemprop]"
        return [compile_selector(css, "css")]

    def every(self, engine: Engine) -> Getter:
        name, field, scoped = self.name, self.field, self.scoped
        syntax = "jsonld" if field.jsonld else "microdata"
        kind, *steps = re.findall(r"[^.\[\]\s]+", str(field.jsonld or field.microdata))
        kinds = kind.lower().split("|")

        def every(row: Any, context: Context) -> list[Any]:
            graph = graph_of(syntax, context, row if scoped else None)
            levels = graph.of_type(*kinds)
            if field.many or "*" in kinds:
                items = [item for level in (levels if field.many else levels[:1]) for item in level]
            else:  # What the page's own product lacks must not come from one that it only lists.
                items = graph.same_as_first(_exact_first(levels[0], kinds)) if levels else []
            found = graph.follow(items, steps)
            if (broken := graph.broken(*kinds)) and (
                field.many or not (found and graph.is_outermost(items[0]))
            ):
                text, reason = broken[0]
                raw = text.strip()[:_SHOWN_OF_BROKEN]
                context.unconverted.append((name, f"in a JSON-LD block that is {reason}", raw))
                if not field.many:  # The block may hold the page's own item.
                    return []
            if field.type == "json":
                found = [_as_data(each, _MAX_NESTING, set()) for each in found]
                return list(map(dump_json, found if field.many or len(found) < 2 else [found]))
            values = []
            for each in found:
                value = graph.scalar(each, field.type, field.raw)
                if type(value) is dict:
                    raw = dump_json(_as_data(value, 3, set()))
                    context.unconverted.append((name, _IS_OBJECT, raw))
                elif value != "" or field.raw:
                    values.append(value)
                    if not (field.many or field.regex):
                        break
            return values

        return every


def _exact_first(items: list[Any], kinds: list[str]) -> list[Any]:
    return sorted(items, key=lambda item: set(kinds).isdisjoint(types_of(item)))


def _as_data(value: Any, depth: int, seen: set[int]) -> Any:
    """Plain data. Through `itemref`, microdata can hold itself, which is cut short."""
    if type(value) is Property:
        return str(value.value())
    if type(value) not in (dict, list):
        return value
    if not depth or id(value) in seen:
        return None
    seen.add(id(value))
    if type(value) is list:
        return [_as_data(each, depth - 1, seen) for each in value]
    return {key: _as_data(each, depth - 1, seen) for key, each in value.items()}
