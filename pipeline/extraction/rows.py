"""A spec as a function from a page to its rows."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import count, repeat
from typing import Any, NamedTuple

import msgspec

from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.compiled import CompiledField, has_value, row_source
from pipeline.extraction.fields.source import FieldSource
from pipeline.extraction.parsers import lexbor
from pipeline.extraction.parsers.engine import Engine, RawNode, markup_of
from pipeline.extraction.projection.projector import Projector
from pipeline.extraction.selectors.compiling import compile_selector
from pipeline.extraction.selectors.query import NODES, Query
from pipeline.page import Page
from pipeline.reasons import Reason
from pipeline.spec.field import find_preset
from pipeline.spec.model import Field, Spec
from pipeline.values import PROSE_TYPES


class Flaw(NamedTuple):
    """A value that did not convert (kind "value"), a dropped "row", or a missing "header"."""

    kind: str
    row: int | None
    field: str | None
    message: str
    raw: str | None = None


class Extracted(NamedTuple):
    """What a page gave. Each row is in the order of the spec's schema."""

    rows: list[list[Any]]
    flaws: list[Flaw]
    skipped: tuple[str, Reason] | None = None


class Extractor:
    """Compiles a spec once, refusing wrong selectors, and then reads pages with it."""

    def __init__(self, spec: Spec, engine: Engine | None = None) -> None:
        self.spec = spec
        fields = []
        preset: Any = spec.preset and find_preset(spec.preset)
        preset_rows = preset and preset.has_rows and preset.rows
        # Fields search a preset's rows as they do the elements that `rows` selects.
        read_by = spec.varied(rows="*") if preset_rows else spec
        for name in spec.fields:
            with spec.origin.locating("fields", name):
                fields.append(CompiledField(name, read_by))
        required = None
        if spec.require:
            with spec.origin.locating("require"):
                required = compile_selector(spec.require)
        sources = [source for compiled in fields for source in compiled.sources]
        self.required = [(n, f.name) for n, f in enumerate(fields) if f.field.required]
        is_plain = bool(sources) and all(source.is_plain_text for source in sources)
        self._is_flawless = is_plain and not self.required
        if spec.rows:
            with spec.origin.locating("rows"):
                rows = row_source("", Field(rows=spec.rows, fields=spec.fields, page=True), spec)
            sources.append(rows)
        self._reads_markup = any(source.field.type in ("html", *PROSE_TYPES) for source in sources)
        self.engine = engine or self._engine_for(sources, required)
        self.project: Projector | None = None
        if not (spec.parser or spec.preset):
            self.project = Projector(sources, required)
        self.getters = []
        for compiled in fields:
            with spec.origin.locating("fields", compiled.name):
                self.getters.append(compiled.getter(self.engine))
        self.find_rows: Getter | None = None
        self.find_required: Callable[[RawNode], Any] | None = None
        if spec.rows:
            with spec.origin.locating("rows"):
                self.find_rows = rows.every(self.engine)
        if preset_rows:
            self.find_rows = lambda _, context: preset_rows(spec.locale, context)
        if required:
            with spec.origin.locating("require"):
                self.find_required = required.reader(self.engine, NODES, False).first
        self.needs_tree = not spec.parser or bool(required)
        self.has_subject: Callable[[Context], bool] | None = None
        if spec.preset and not spec.require:
            self.has_subject = partial(preset.applies, spec.locale)

    def __call__(self, page: Page) -> Extracted:
        """The page's rows. An exception from the user's functions passes through."""
        if self.spec.encoding:
            page = msgspec.structs.replace(page, charset=self.spec.encoding)
        markup = markup_of(page)
        project = self.project
        short, is_followed = project(markup) if project else (markup, False)
        reader = self._of_short_pages if is_followed else self
        document = reader.engine.parse(short, is_followed) if self.needs_tree else None
        context = Context(page, document, reader.engine)
        if project and project.drops_base:
            context.on_whole_parse = project.note_whole_parse
        extracted = reader._extract(page, document, context)
        if type(markup) is not bytes and (guess := page.guessed_encoding):
            message = f"none is declared, so it was read as {guess}; if wrong, set `encoding`"
            extracted.flaws.append(Flaw("encoding", None, None, message))
        return extracted

    def _engine_for(self, sources: list[FieldSource], required: Query | None) -> Engine:
        """turbohtml answers any selector, and each in a tenth of the time, but is slow to import.

        lexbor's is the tree that prose and presets read.
        """
        queries = [required, *(query for source in sources for query in source.sees or ())]
        passes_nodes = any(
            not source.field.source and not (source.scoped and source.spec.has_data_rows)
            for source in sources
        )
        has_rows = any(source.scoped for source in sources)
        is_busy = has_rows and not (self._reads_markup or self.spec.preset)
        if not (passes_nodes or is_busy or any(query and query.needs_turbo for query in queries)):
            return lexbor
        from pipeline.extraction.parsers import turbo

        return turbo

    @cached_property
    def _of_short_pages(self) -> "Extractor":
        """On turbohtml, unless the spec reads markup: the parsers write a `<pre>` differently."""
        from pipeline.extraction.parsers import turbo

        return self if self._reads_markup or self.engine is turbo else Extractor(self.spec, turbo)

    def _extract(self, page: Page, document: RawNode | None, context: Context) -> Extracted:
        if self.find_required and _is_absent(self.find_required(document)):
            return Extracted([], [], ("no match for require", "no_match"))
        if self.has_subject and not self.has_subject(context):
            return Extracted([], [], (f"no {self.spec.preset}", "no_match"))
        if self.spec.parser:
            scopes = self._records(page, document)
        elif self.find_rows:
            scopes = self.find_rows(document, context)
        elif self._is_flawless:
            row = [get(document, context) for get in self.getters]
            row += page.path, page.url, 0
            return Extracted([row], [])
        else:
            scopes = [document]
        if not scopes:
            flaws = [_flaw(None, *each) for each in context.unconverted]
            message = "no records" if self.spec.parser else "no match for rows"
            return Extracted([], flaws, (message, "no_rows"))
        return self._read(scopes, context)

    def _read(self, scopes: list[Any], context: Context) -> Extracted:
        rows, flaws = [], []
        getters, unconverted = self.getters, context.unconverted
        path, url = context.path, context.url
        if self._is_flawless and not unconverted:  # A column takes fewer calls than its rows.
            columns = [[get(scope, context) for scope in scopes] for get in getters]
            return Extracted(list(map(list, zip(*columns, repeat(path), repeat(url), count()))), [])
        for number, scope in enumerate(scopes):
            row = [get(scope, context) for get in getters]
            if unconverted:
                flaws += [_flaw(number, *each) for each in unconverted]
                unconverted.clear()
            for column, name in self.required:
                if not has_value(row[column]):
                    flaws.append(Flaw("row", number, name, f'required field "{name}" has no value'))
                    break
            else:
                row += (path, url, number)
                rows.append(row)
        return Extracted(rows, flaws)

    def _records(self, page: Page, document: RawNode | None) -> list[Any]:
        from pipeline.extraction.fields.computed import checked_record
        from pipeline.extraction.node import Node

        assert self.spec.parser
        result = self.spec.parser(Node(page, document))
        records = [result] if isinstance(result, Mapping) else list(result or ())
        return [checked_record(record, self.spec.fields, "the parser") for record in records]


def _flaw(row: int | None, name: str, reason: str, raw: str | None, kind: str = "value") -> Flaw:
    return Flaw(kind, row, name or None, reason, raw)


def why_no_row(flaws: list[Flaw]) -> str:
    """The failure of a page all of whose rows were dropped."""
    causes = dict.fromkeys(flaw.message for flaw in flaws if flaw.kind == "row")
    return f"no row is left: {'; '.join(causes)}"


def _is_absent(match: object) -> bool:
    """No match, or an XPath expression that came out false."""
    return match is None or (isinstance(match, float | bool) and not match)
