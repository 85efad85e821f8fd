"""One field of a spec as a function from a row's node to a typed value."""

from collections.abc import Callable, Iterator, Sequence
from pkgutil import resolve_name
from typing import Any

from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.page_facts import PAGE_FACTS, PageFact
from pipeline.extraction.fields.selected import ElementRows
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers.engine import Engine
from pipeline.spec.field import SOURCES
from pipeline.spec.keys import within
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows


class CompiledField:
    """A field whose sources are checked, ready to be tied to a parser."""

    def __init__(self, name: str, spec: Spec) -> None:
        self.name = name
        self.field = spec.fields[name]
        self._alternatives = [_compiled(name, one, spec) for one in self.field.alternatives()]

    @property
    def sources(self) -> Iterator[FieldSource]:
        """Those of its fallbacks, each followed by those of its records' fields."""
        for source, inner in self._alternatives:
            yield source
            for field in inner:
                yield from field.sources

    def getter(self, engine: Engine) -> Getter:
        """The function that gives this field's value, None or an empty list if it has none."""
        getters = []
        for source, inner in self._alternatives:
            get = _records(source, inner, engine) if inner else source.getter(engine)
            if source.spec.rows is not None and not source.scoped:
                get = _once_a_page(get)
            getters.append(_on_some_pages(get, source.field))
        if not self.field.first_of:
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

        # A fallback's own globs narrow those of its field, and do not replace them.
        return _on_some_pages(first_with_value, self.field)


def _compiled(name: str, field: Field, spec: Spec) -> tuple[FieldSource, list[CompiledField]]:
    """The source of a field or of one of its fallbacks, and the fields of its records."""
    source, inner = _source_class(field)(name, field, spec), []
    if source.scoped and spec.has_data_rows and not source.takes_data:
        raise SpecError(
            "has a selector, but its rows are data and not elements. Write a path, as in "
            "{json: name}, or add `page: true` to search the page."
        )
    for key in field.fields or ():
        with within("fields", key):
            inner.append(CompiledField(key, spec.inside(field)))
    return source, inner


def has_value(value: object) -> bool:
    """Whether a field's value counts as filled. A list of nulls does not."""
    return value.count(None) < len(value) if type(value) is list else value is not None


def _source_class(field: Field) -> Callable[[str, Field, Spec], FieldSource]:
    """Imported only now, so that a spec pays for no source that it does not use."""
    if field.source == "selector" and field.selector in PAGE_FACTS:
        return PageFact
    name = SOURCES[field.source] if field.source else "pipeline.extraction.fields.computed:Computed"
    found: Callable[[str, Field, Spec], FieldSource] = resolve_name(name)
    return found


def row_source(name: str, field: Field, spec: Spec) -> FieldSource:
    """The source for this form of `rows`. Its values are what the inner fields are given."""
    rows = Rows.of(field.rows or "")
    if rows.are_elements and not rows.table:
        return ElementRows(name, field, spec)
    if rows.table:
        from pipeline.extraction.fields.columns import TableRows

        return TableRows(name, field, spec)
    if rows.json:
        from pipeline.extraction.fields.json_data import JsonRows

        return JsonRows(name, field, spec)
    from pipeline.extraction.fields.structured import ItemRows

    return ItemRows(name, field, spec)


def _records(source: FieldSource, fields: Sequence[CompiledField], engine: Engine) -> Getter:
    """A record for each of the source's values."""
    find, getters = source.every(engine), []
    for field in fields:
        with within("fields", field.name):
            getters.append((field.name, field.getter(engine)))
    required = [field.name for field in fields if field.field.required]

    def get_records(row: Any, context: Context) -> list[dict[str, Any]]:
        scopes, records, problems = find(row, context), [], context.unconverted
        before = len(problems)
        for number, scope in enumerate(scopes):
            record = {name: get(scope, context) for name, get in getters}
            for name in required:
                if not has_value(record[name]):
                    reason = f'record {number} of "{source.name}" lacks the required "{name}"'
                    problems.append((name, reason, None, "row"))
                    break
            else:
                records.append(record)
        problems[before:] = [(f"{source.name}.{name}", *rest) for name, *rest in problems[before:]]
        return records

    return get_records


def _on_some_pages(get: Getter, field: Field) -> Getter:
    if not (field.include or field.exclude):
        return get
    from pipeline.globs import PathFilter

    wanted, is_list = PathFilter(field.include, field.exclude), bool(field.many or field.record)

    def if_wanted(row: Any, context: Context) -> Any:
        if wanted not in context.memo:
            context.memo[wanted] = wanted.keeps(context.path)
        return get(row, context) if context.memo[wanted] else [] if is_list else None

    return if_wanted


def _once_a_page(get: Getter) -> Getter:
    return lambda _, context: context.of_row(get, None, lambda: get(context.document, context))
