"""A spec mended for a changed site, with a dataset's values as examples. Runs guarded."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice, starmap
from typing import Any

from pipeline import values
from pipeline.evidence.shapes import NUMBER
from pipeline.extraction.context import Context
from pipeline.extraction.fields.compiled import has_value
from pipeline.extraction.node import Node
from pipeline.extraction.parsers import lexbor
from pipeline.page import Page
from pipeline.spec.document import Origin
from pipeline.spec.model import Field, Spec
from pipeline.suggest import tables
from pipeline.suggest.align.pieces import Piece, cut_up
from pipeline.suggest.column_types import WORDED
from pipeline.suggest.conditions import Conditions
from pipeline.suggest.draft import Draft
from pipeline.suggest.drafter import Drafter, rows_in
from pipeline.suggest.fitting import fit
from pipeline.suggest.guarded import Visit
from pipeline.suggest.kinds import sort_into_kinds
from pipeline.suggest.occurrences import Occurrence, PageText, beside_paragraphs
from pipeline.suggest.scripts import data_field
from pipeline.suggest.trial import Entry, try_spec
from pipeline.suggest.yaml_edits import KEPT_KEYS
from pipeline.suggest.yaml_text import long_form

Row = Mapping[str, Any]
# A field that still gives this share of its old values works. The others have really changed.
_WORKS = 0.8
_MAX_PAGES, _MAX_ROWS = 24, 60
_letters = partial(re.sub, r"\W", "")


def from_dataset(
    data: Entry, origin: Origin, old: Mapping[str, list[Row]], pages: list[Page], visit: Visit
) -> Draft:
    """The spec `data`, with new selectors where it no longer gives the `old` rows of each page."""
    known = [page for page in pages if page.path in old][:_MAX_PAGES]
    settings = {key: each for key, each in data.items() if key not in ("rows", "fields")}
    draft = Draft(known[0].path, data.get("rows"), settings, _entries(data))
    spec, mender = Spec.from_dict(data, origin), _Mender(known, visit)
    scopes = {Node(page): old[page.path] for page in known}
    if spec.require:
        _mend_require(draft, spec.require, [p for p in pages if p.path], old, visit)

    def read(fields: Mapping[str, Entry]) -> list[Row]:
        optional = {name: each | {"required": False} for name, each in fields.items()}
        lenient = Spec.from_dict(draft.data() | {"fields": optional}, origin)
        return list(try_spec(lenient, known, visit).rows)

    before = [row for page in known for row in old[page.path]]
    if draft.rows and 2 * len(read(draft.fields)) < len(before):
        draft.rows = mender.rows(scopes, spec) or draft.rows
    firsts = {scope: rows[0] for scope, rows in scopes.items()}
    now, pairs = read(draft.fields), _paired(scopes, draft.rows) if draft.rows else firsts
    for name, entry in draft.fields.items():
        if (share := _agreement(name, before, now)) >= _WORKS:
            continue
        new = mender.field(name, entry, spec, firsts if spec.fields[name].page else pairs)
        if new and _agreement(name, before, after := read(draft.fields | {name: new})) > share:
            news = {row["_path"]: row[name] for row in reversed(after)}
            draft.mended[name] = [(path, old[path][0][name], news[path]) for path in sorted(news)]
            draft.fields[name] = new
        elif share < 1 - _WORKS:
            draft.missing[name] = "No selector gives its old values. Check it, or give an example."
    draft.trial = try_spec(Spec.from_dict(draft.data(), origin), known, visit)
    changed = [key for key in ("require", "rows") if draft.data().get(key) != data.get(key)]
    draft.notes = [f"Mended: {', '.join([*changed, *draft.mended]) or 'nothing'}."]
    return draft


class _Mender:
    def __init__(self, pages: list[Page], visit: Visit) -> None:
        self._pages, self._visit = pages, visit
        self._text = cache(PageText)
        self._pieces = cache(lambda scope: cut_up([scope], visit)[0])

    def rows(self, old: Mapping[Node, list[Row]], spec: Spec) -> str | Entry | None:
        """The `rows` that hold the old records of each page or row."""
        for scope in sorted(old, key=lambda each: -min(len(old[each]), 3))[:3]:
            for record in sorted(old[scope], key=lambda r: -sum(map(has_value, r.values())))[:2]:
                drafter = Drafter(sorted(self._pages, key=scope.page.__ne__), self._visit)
                found = {
                    name: places
                    for name, field in spec.fields.items()
                    if not field.page and has_value(record[name]) and not field.record
                    if (places := self._find(drafter.page, _listed(record[name])[0], field, None))
                }
                if found and drafter.find_rows(found, more_fields=True):
                    return drafter.draft.rows
        return None

    def field(self, name: str, entry: Entry, spec: Spec, old: Mapping[Node, Row]) -> Entry | None:
        """The field that gives its old values in each page or row."""
        field: Field = spec.fields[name]
        kept = {key: entry[key] for key in (*KEPT_KEYS, "page") if key in entry}
        filled = {scope: _listed(row[name]) for scope, row in old.items() if has_value(row[name])}
        if not filled or field.function or field.mentions:
            return None
        scope, (first, *_) = next(iter(filled.items()))
        if "fields" in entry:
            return self._records(entry, spec.inside(field), filled)
        if isinstance(first, dict):
            places = self._text(scope).occurrences(first["value"] or first["name"])
            found = (tables.pairs_around(at.node, [scope.page], self._visit) for at in places[:3])
            return next((each | kept for each in found if each), None)
        find = partial(self._find, field=field, locale=spec.locale)
        places_of = {one: [at for v in filled[one] if (at := find(one, v))] for one in filled}
        firsts = ((found[0][0], str(filled[one][0])) for one, found in places_of.items() if found)
        if without := next(filter(None, starmap(beside_paragraphs, firsts)), None):
            places_of = {one: [[at[0].whole()] for at in found] for one, found in places_of.items()}
            kept["without"] = without
        # A value that is nowhere on its page has changed, and says nothing of the selector.
        known = {one: [at[0].value for at in found] for one, found in places_of.items() if found}
        if 4 * len(known) < len(filled):
            pages = sorted(self._pages, key=scope.page.__ne__)
            stated = data_field(name, list(map(values.to_str, filled[scope])), pages, self._visit)
            return stated and stated | kept
        known |= {one: [] for one in old if one not in filled}
        if not (best := fit(name, known, lambda one: places_of[one][0], field.many, self._visit)):
            return None
        fields, place = {name: best.entry()}, best.candidates[0].occurrence
        if "xpath" in fields[name] and not scope.tag and not field.many:
            tables.use_labels(fields, {name: place}, self._pages, self._visit)
        no_dashes = {"regex": WORDED} if entry.get("regex") == WORDED else {}
        return no_dashes | fields[name] | kept

    def _records(self, entry: Entry, spec: Spec, old: Mapping[Node, list[Row]]) -> Entry | None:
        works = any(rows_in(scope, entry.get("rows") or {}) for scope in old)
        if not (rows := entry["rows"] if works else self.rows(old, spec)):
            return None
        pairs, fields = _paired(old, rows), _entries(entry)
        mended = {name: self.field(name, f, spec, pairs) or f for name, f in fields.items()}
        return entry | {"rows": rows, "fields": mended}

    def _find(self, scope: Node, value: Any, field: Field, locale: str | None) -> list[Occurrence]:
        """Where a stored value stands, however the page spells it."""
        self._visit(scope.page)
        if field.type == "str":
            return self._text(scope).occurrences(value)
        if field.type in (*values.PROSE_TYPES, "html"):
            return _prose(scope, self._pieces(scope), value)
        keys = {"format": field.format, "timezone": field.timezone}
        convert = values.converter(field.type, locale=field.locale or locale, **keys)
        pieces = [each for each in self._pieces(scope) if len(each.text) < 300]
        texts = [each.value for each in sorted(pieces, key=lambda each: each.aside is not None)]
        if field.type in values.NUMBER_TYPES:
            digits = re.sub(r"\D", "", str(int(value)))[-3:]
            texts = [text for text in texts if digits in text]
            texts += [number for text in texts for number in re.findall(NUMBER, text)]
        for text in dict.fromkeys(texts):
            with suppress(ValueError):
                if convert(text, Context(scope.page, None, lexbor)) == value:
                    return self._text(scope).occurrences(text)
        return []


def _prose(scope: Node, pieces: Sequence[Piece], old: str) -> list[Occurrence]:
    """Of the elements around the longer pieces of an old text, the nearest to it in length."""
    wanted = _letters(old)
    texts = {piece: _letters(piece.text) for piece in pieces if not piece.attribute}
    own = (p for p, text in texts.items() if len(text) >= min(25, len(wanted)) and text in wanted)
    nodes = {Node(scope.page, node): None for p in islice(own, 3) for node in p.around[::-1]}
    node = min(nodes, key=lambda each: abs(len(_letters(each.text)) - len(wanted)), default=None)
    return [Occurrence(node, None, node.text, node.text)] if node else []


def _mend_require(
    draft: Draft, before: str, pages: list[Page], old: Mapping[str, object], visit: Visit
) -> None:
    """Keep out the pages that gave no rows, or if some of those are new, only other kinds."""
    wanted, conditions = [p for p in pages if p.path in old], Conditions(pages, visit)
    foreign = [p for kind in sort_into_kinds(pages) if not set(kind) & set(wanted) for p in kind]
    passing = {page for page in (*wanted, *foreign) if conditions.meets(page, before)}
    if passing == set(wanted):
        return
    find = partial(conditions.require, wanted)
    if passing >= set(wanted):  # New pages of their kind pass too, and must go on doing so.
        require: str | None = find(foreign) or before
    else:
        require = find(set(pages) - set(wanted)) or find(foreign)
    draft.settings = {k: v for k, v in (draft.settings | {"require": require}).items() if v}


def _paired(old: Mapping[Node, list[Row]], rows: str | Entry) -> dict[Node, Row]:
    """Each old record under the item that has most of its texts, since the order may differ."""
    pairs: dict[Node, Row] = {}
    for scope, records in old.items():
        items = {item: item.text for item in rows_in(scope, rows)}
        for record in records[: _MAX_ROWS // len(old) + 2]:
            texts = [str(each).rstrip("0.") for each in record.values() if each is not None]
            if items:
                item = max(items, key=lambda one: sum(len(t) for t in texts if t in items[one]))
                pairs[item] = record
                del items[item]
    return pairs


def _agreement(name: str, before: Sequence[Row], now: Sequence[Row]) -> float:
    """The share of the field's old values that the same pages still give."""
    old, new = ({(r["_path"], v) for r in rows for v in _leaves(r[name])} for rows in (before, now))
    return len(old & new) / len(old) if old else 1.0


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [(key, leaf) for key, each in value.items() for leaf in _leaves(each)]
    if isinstance(value, list):
        return [leaf for each in value for leaf in _leaves(each)]
    return [] if value is None else [value]


def _listed(value: Any) -> list[Any]:
    return [each for each in value if each is not None] if isinstance(value, list) else [value]


def _entries(data: Entry) -> dict[str, Entry]:
    return {name: long_form(each) for name, each in data.get("fields", {}).items()}
