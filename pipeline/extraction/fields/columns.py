"""Tables by their headers: `rows: {table: ...}` and the key `column`."""

import re
from collections.abc import Callable
from itertools import groupby
from operator import attrgetter
from typing import Any

from pipeline import values
from pipeline.errors import SpecError
from pipeline.extraction.context import Context, Getter
from pipeline.extraction.fields.selected import ElementRows, Selected, selector_of
from pipeline.extraction.parsers.engine import Engine, RawNode
from pipeline.extraction.parsers.links import LINKS
from pipeline.extraction.tabular.grid import Tables, distinct, label_key
from pipeline.report import MAX_HEADERS
from pipeline.spec.model import Field, Spec
from pipeline.spec.rows import Rows

_MAY_LEAVE_CELL = re.compile(r"[+~]|\.\.|(?:sibling|parent|ancestor|following|preceding)[\w-]*::")


class TableRows(ElementRows):
    """The `<tr>`s that hold data, in the selected tables or in those inside the selection."""

    def every(self, engine: Engine) -> Getter:
        find, inside = super().every(engine), engine.all_finder("table", True)
        footer = Rows.of(self.field.rows or "").footer
        inner = self.spec.inside(self.field)
        wanted = _wanted(inner)
        in_rows = [
            one
            for field in inner.fields.values()
            for one in field.alternatives()
            if not (one.page or one.meta or str(one.selector).startswith("_"))
        ]
        # A table with none of the columns is a menu, a layout or about something else.
        is_choosy = bool(wanted) and all(one.column for one in in_rows)

        def every(row: Any, context: Context) -> list[RawNode]:
            tables, found = Tables.of(context), list[RawNode]()
            shown = tables.is_shown
            chosen = find(row, context)
            nodes = (
                t for each in chosen for t in ([each] if each.tag == "table" else inside(each))
            )
            for table in {engine.identity(each): each for each in nodes}.values():
                for header, rows in groupby(tables.rows(table, wanted), attrgetter("header")):
                    if not is_choosy or any(map(header.columns, wanted)):
                        kept = [row for row in rows if footer or row.line.section != "tfoot"]
                        found += [r for r in tables.enter(kept) if shown(r) and shown(r.parent)]
            for name, field in inner.fields.items() if is_choosy and not found else ():
                _note_absence(f"{self.name}.{name}".removeprefix("."), _headers(field), context)
            return found

        return every


class Column(Selected):
    """The row's cell under a header, or what a selector finds in that cell."""

    def __init__(self, name: str, field: Field, spec: Spec) -> None:
        if spec.rows is None or field.page:
            raise SpecError("has column, which needs the rows of a table: `rows: {table: table}`.")
        super().__init__(name, field, spec)
        self.reads_only_first = False
        self.looks_up = 0 if Rows.of(spec.rows).table else 2  # From a `<tr>` to its table.

    def getter(self, engine: Engine) -> Getter:
        return self.finishing(self.every(engine))

    def every(self, engine: Engine) -> Getter:
        name, header, many = self.name, str(self.field.column), self.field.many
        key, wanted = label_key(header), _wanted(self.spec)
        headers = _headers(self.spec.fields[name])
        read = self.query.reader(engine, self._reading(engine), True).all
        links = engine.all_finder(LINKS, True)
        is_whole = not selector_of(self.field)[0]
        wants_link = self.field.type == "url" and not self.field.regex and is_whole
        is_text = self.field.type in ("str", *values.READ_TYPES) and is_whole
        may_leave = _MAY_LEAVE_CELL.search(self.selector)

        def every(node: Any, context: Context) -> list[Any]:
            if (row := Tables.of(context).row(node, wanted)) is None:
                return []
            if not (columns := row.header.columns(key)):
                _note_absence(name, headers, context)
            elif not many and len(names := {row.header.names[n]: n for n in columns}) > 1:
                reason = f'several columns have the header "{header}"; write one of these in full'
                context.unconverted.append((name, reason, " | ".join(names)))
                return []
            cells = row.line.cells if may_leave else row.values
            cells = distinct([cells[n] for n in columns if n < len(cells)])
            if len(cells) > 1 and not many and len(distinct(row.header.over(columns))) == 1:
                # Under one header that spans them, empty cells are padding.
                cells = [cell for cell in cells if engine.text(cell)] or cells
                if is_text and len(cells) > 1 and (whole := self._joined(cells, read)):
                    return [whole]
            if wants_link:
                cells = [each for cell in cells for each in links(cell) or [cell]]
            return [value for cell in cells for value in read(cell)]

        return every

    def _joined(self, cells: list[RawNode], read: Callable[[RawNode], list[Any]]) -> str | None:
        """One value whose signs have cells of their own, as in accounts: `$`, `(1,200`, `)`."""
        from pipeline.values.money import is_sign

        texts = [str(text) for cell in cells for text in read(cell)]
        # A dash is none, since accounts write it for nothing.
        is_mark = [not (rest := text.strip("()%+\u2212 ")) or is_sign(rest) for text in texts]
        if self.field.type in ("int", "float", "decimal"):  # These take the number alone.
            texts = [text for text in texts if not (is_sign(text) or text == "%")]
        return "".join(texts) if is_mark.count(False) < 2 else None

    def _selector(self) -> tuple[str, str | None]:
        selector, language = selector_of(self.field)
        return selector or ":scope", language


def _wanted(spec: Spec) -> frozenset[str]:
    return frozenset(label_key(each) for field in spec.fields.values() for each in _headers(field))


def _headers(field: Field) -> list[str]:
    return [one.column for one in field.alternatives() if one.column]


def _note_absence(name: str, wanted: list[str], context: Context) -> None:
    """Record, once a page, that no table has any of a field's headers, and which they have."""
    if not wanted or (key := (Column, name, *wanted)) in context.memo:
        return
    context.memo[key] = True
    headers = Tables.of(context).headers
    if headers and not any(each.columns(label_key(one)) for each in headers for one in wanted):
        seen = dict.fromkeys(" ".join(texts)[:60] for each in headers for texts in each.levels)
        shown = " | ".join(list(filter(None, seen))[:MAX_HEADERS])
        reason = "no table has the header " + " or ".join(f'"{one}"' for one in wanted)
        context.unconverted.append((name, reason, shown, "header"))
