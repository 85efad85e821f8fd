"""One field of a spec as a function from a row's node to a typed value."""

from pkgutil import resolve_name
from typing import Any

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.page_facts import PAGE_FACTS, PageFact
from pipeline.extraction.fields.source import Source
from pipeline.extraction.parsers.engine import Engine
from pipeline.spec.field import SOURCES
from pipeline.spec.model import Field, Spec


class CompiledField:
    """A field whose sources are checked, ready to be tied to a parser."""

    def __init__(self, name: str, spec: Spec) -> None:
        self.name = name
        self.field = spec.fields[name]
        self.sources = [_source_class(one)(name, one, spec) for one in self.field.alternatives()]

    def getter(self, engine: Engine) -> Getter:
        """The function that gives this field's value, None or an empty list if it has none."""
        getters = [_getter(source, engine) for source in self.sources]
        if len(getters) == 1:
            return getters[0]

        def first_with_value(row: Any, context: Context) -> Any:
            before = len(context.unconverted)
            for get in getters:
                until = len(context.unconverted)
                value = get(row, context)
                if has_value(value):
                    del context.unconverted[before:until]
                    break
            return value

        return first_with_value


def has_value(value: object) -> bool:
    """Whether a field's value counts as filled. A list of nulls does not."""
    return value.count(None) < len(value) if type(value) is list else value is not None


def _source_class(field: Field) -> type[Source]:
    """Imported only now, so that a spec pays for no source that it does not use."""
    if field.source == "selector" and field.selector in PAGE_FACTS:
        return PageFact
    name = SOURCES[field.source] if field.source else "pipeline.extraction.fields.computed:Computed"
    found: type[Source] = resolve_name(name)
    return found


def _getter(source: Source, engine: Engine) -> Getter:
    get = source.getter(engine)
    if source.scoped or source.spec.rows is None:
        return get

    def once_a_page(row: Any, context: Context) -> Any:
        if get not in context.memo:
            context.memo[get] = get(context.document, context)
        return context.memo[get]

    return once_a_page
