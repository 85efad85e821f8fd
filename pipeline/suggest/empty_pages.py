"""The pages on which a field has no value, by folder and kind of page."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from pipeline import display
from pipeline.dataset.database import literal, name
from pipeline.dataset.read import Dataset
from pipeline.dataset.tables import field_paths
from pipeline.errors import PipelineError, UsageError
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.sources.opening import open_source
from pipeline.spec.keys import advise
from pipeline.suggest.conditions import as_glob
from pipeline.suggest.kinds import sort_into_kinds

_FOLDERS = 20
_MAX_DEPTH = 12
_EXAMPLES = 3
# Kinds come from this many pages without a value, and this many with one.
_SAMPLE, _CONTROLS = 200, 30
_READING_SECONDS = 5
_READING_BYTES = 64 * 2**20


class Group(NamedTuple):
    """Pages without a value that share a folder and a template."""

    folder: str
    kind: str
    pages: int
    is_estimate: bool
    pages_in_folder: int
    examples: list[str]


@dataclass(frozen=True)
class EmptyPages(display.Shown):
    """It prints as a table."""

    field: str
    pages: int
    of: int
    groups: list[Group]
    notes: list[str]

    def tables(self) -> list[display.Table]:
        rows: list[Sequence[object]] = []
        for group in self.groups:
            count = f"{'about ' * group.is_estimate}{group.pages:,} of {group.pages_in_folder:,}"
            rows.append([group.folder or ".", count, group.kind, group.examples[0]])
            rows += [["", "", "", path] for path in group.examples[1:]]
        return [display.Table(["folder", "pages", "kind", "examples"], rows)]

    def summary(self) -> str:
        if not self.pages:
            return f'Field "{self.field}" has a value on all {self.of:,} pages.'
        return f'Field "{self.field}" lacks a value on {self.pages:,} of {self.of:,} pages.'

    def alerts(self) -> list[str]:
        return self.notes


def list_empty(dataset: Dataset, field: str) -> Iterator[dict[str, Any]]:
    """Each page with a row that lacks a value, in the form of a problem."""
    query = f"""SELECT path, 'empty' AS kind,
        format('no value in {{}} of {{}} rows', empty, rows) AS message,
        {literal(field)} AS field, first AS row, NULL AS raw, NULL AS reason
        FROM {_pages(dataset, field)} WHERE empty > 0 ORDER BY path"""
    for batch in dataset.sql_batches(query):
        yield from batch.to_pylist()


def group_empty(dataset: Dataset, field: str) -> EmptyPages:
    """Counts by folder are exact. Kinds come from a sample, which is read from the source."""
    folders = _by_folder(dataset, field)
    lacking = sorted((f for f in folders if f["pages"]), key=lambda f: (-f["pages"], f["folder"]))
    shown, notes = lacking[:_FOLDERS], []
    if len(lacking) > len(shown):
        notes.append(
            f"{len(lacking) - len(shown):,} more folders have some. --json lists each page."
        )
    samples = {f["folder"]: f["sample"][: _SAMPLE // len(shown)] for f in shown}
    controls = [path for n in range(_CONTROLS) for f in folders for path in f["filled"][n : n + 1]]
    wanted = [path for paths in samples.values() for path in paths]
    source = dataset.report.source
    kinds = _kinds(source, wanted, controls[:_CONTROLS]) if wanted else {}
    if len(kinds) < len(wanted):
        notes.append(f"Not all pages could be read from {source} to tell their kind.")
    groups = []
    for folder in shown:
        sample, by_kind = samples[folder["folder"]], defaultdict(list)
        for path in sorted(sample):
            by_kind[kinds.get(path, "unknown")].append(path)
        is_estimate = len(by_kind) > 1 and len(sample) < folder["pages"]
        for kind, paths in sorted(by_kind.items(), key=lambda item: -len(item[1])):
            pages = round(folder["pages"] * len(paths) / len(sample))
            groups.append(
                Group(
                    folder["folder"], kind, pages, is_estimate, folder["total"], paths[:_EXAMPLES]
                )
            )
    pages, total = (sum(folder[count] for folder in folders) for count in ("pages", "total"))
    return EmptyPages(field, pages, total, groups, notes)


def _pages(dataset: Dataset, field: str) -> str:
    """SQL for each page's rows, and those without a value. These include rows dropped for that."""
    paths = field_paths(dataset.schema)
    if field not in paths:
        raise UsageError(f'The dataset has no field "{field}". {advise(field, paths)}')
    is_empty = _lacks(paths[field])
    return f"""(
        SELECT path, count(*) AS rows, count(*) FILTER (is_empty) AS empty,
            min(row) FILTER (is_empty) AS first
        FROM (
            SELECT _path AS path, {name(dataset.definition.order[-1])} AS row,
                {is_empty} AS is_empty FROM data
            UNION ALL BY NAME
            SELECT path, row, true AS is_empty FROM problems
            WHERE kind = 'row' AND field = {literal(field)}
        ) GROUP BY path
    )"""


def _lacks(path: list[pa.Field], record: str = "") -> str:
    """SQL for whether a row lacks the field, or has a record that does."""
    column, inner = record + name(path[0].name), f"_record{len(path)}"
    if path[1:]:
        return f"list_contains([{_lacks(path[1:], f'{inner}.')} FOR {inner} IN {column}], true)"
    is_list = pa.types.is_list(path[0].type)
    return f"coalesce(len({column}), 0) = 0" if is_list else f"{column} IS NULL"


def _by_folder(dataset: Dataset, field: str) -> list[dict[str, Any]]:
    """Where each page has a folder of its own, the folders above them are the groups."""
    depths = ", ".join(
        f"count(DISTINCT folders[:{n}]) <= {_FOLDERS}" for n in range(2, _MAX_DEPTH + 1)
    )
    query = f"""
        WITH pages AS MATERIALIZED (
            SELECT *, split(path, '/')[:-2] AS folders FROM {_pages(dataset, field)}
        ), depth AS (SELECT 1 + list_sum([{depths}]::INT[])::INT AS n FROM pages WHERE empty > 0)
        SELECT coalesce(array_to_string(folders[:n], '/'), '') AS folder,
            count(*) AS total, count(*) FILTER (empty > 0) AS pages,
            coalesce(arg_min(path, hash(path), {_SAMPLE}) FILTER (empty > 0), []) AS sample,
            coalesce(arg_min(path, hash(path), {_CONTROLS}) FILTER (empty = 0), []) AS filled
        FROM pages, depth GROUP BY folder ORDER BY pages DESC, total DESC, folder"""
    return [folder for batch in dataset.sql_batches(query) for folder in batch.to_pylist()]


def _kinds(source: str, paths: list[str], controls: list[str]) -> dict[str, str]:
    """For those of `paths` that can be read, a number for its template and what is known of it."""
    kinds: dict[str, str] = {}
    number = 0
    for pages in sort_into_kinds(_read(source, {*paths, *controls})):
        if own := [page.path for page in pages if page.path not in controls]:
            number += 1
            like = "like pages that have it" if len(own) < len(pages) else "another template"
            kinds |= dict.fromkeys(own, f"{number}: {like}" if controls else str(number))
    return kinds


def _read(location: str, paths: set[str]) -> list[Page]:
    """Those pages that can be found in a few seconds."""
    pages: dict[str, Page] = {}
    deadline, size = time.monotonic() + _READING_SECONDS, 0
    with suppress(PipelineError, OSError):
        source = open_source(location, PathFilter(sorted(map(as_glob, paths))))
        for inputs in source.list(Counter()):
            with closing(source.read(inputs)) as contents:
                for items in contents:
                    for item in items:
                        if isinstance(item, Page) and item.path in paths:
                            pages[item.path] = item
                            size += len(item.body)
                    is_enough = size > _READING_BYTES or len(pages) == len(paths)
                    if is_enough or time.monotonic() > deadline:
                        return list(pages.values())
    return list(pages.values())
