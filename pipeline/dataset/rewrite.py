"""Making one commit out of older ones, to drop stale inputs or to merge small parts."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from pipeline.dataset.state import Commit, Definition
from pipeline.storage.store import Store

# The most bytes that one merge holds in memory. It gives parts of some tens of MB.
_MERGED_WEIGHT = 128 * 2**20
# A commit this many times larger than the rest of its group is not worth rewriting.
_MAX_SIZE_RATIO = 8
# Readers gain nothing from larger parts than these, and merging them doubles the work.
_ENOUGH_ROWS = 50_000
_ENOUGH_WEIGHT = 48 * 2**20
# Nor do they gain from fewer parts than this, unless those are tiny.
_FEW_PARTS, _TINY_WEIGHT = 32, 2 * 2**20


class Rewrite(NamedTuple):
    """A request to replace `commits` by one commit without the inputs `drop`."""

    commits: list[Commit]
    drop: list[int]
    keep_empty: bool = False
    moved: Mapping[int, str] | None = None
    """The new paths of inputs whose file was renamed."""
    renamed: Mapping[tuple[int, str], str] | None = None
    """The new paths of single pages, by their input's key and their present path."""

    def stage(self, store: Store, definition: Definition) -> Commit | None:
        """Write the new commit's files. None if nothing is left of the old ones."""
        from pipeline.dataset.files import encode, read_commit
        from pipeline.dataset.tables import BatchTables, sorted_by

        tables = BatchTables.join(
            [read_commit(store, old).without(self.drop) for old in self.commits]
        )
        if not len(tables.inputs):
            return None
        if self.moved:
            tables = tables.with_paths(self.moved)
        if self.renamed:
            tables = tables.with_page_paths(self.renamed)
        if len(self.commits) > 1:
            tables = tables._replace(rows=sorted_by(tables.rows, definition.order))
        commit, files = encode(tables, definition, self.keep_empty)
        store.create(files)
        return commit


def plan_merges(commits: Iterable[Commit]) -> Iterator[Rewrite]:
    """Groups of small commits to merge. Each batch makes a part, and readers prefer large ones."""
    commits = sorted(commits, key=lambda commit: commit.weight)
    if commits and not any(commit.parts for commit in commits):
        yield Rewrite([commits.pop(0)], [], keep_empty=True)
    groups: list[list[Commit]] = [[]]
    weight = 0
    enough = max(sum(commit.weight for commit in commits) // _FEW_PARTS, _TINY_WEIGHT)
    for commit in (each for each in commits if _is_small(each, min(enough, _ENOUGH_WEIGHT))):
        if weight + commit.weight > _MERGED_WEIGHT:
            groups.append([])
            weight = 0
        groups[-1].append(commit)
        weight += commit.weight
    for group in groups:
        while len(group) > 1 and group[-1].weight > _MAX_SIZE_RATIO * sum(
            c.weight for c in group[:-1]
        ):
            group.pop()
        if len(group) > 1:
            has_parts = any(commit.parts for commit in group)
            yield Rewrite(
                group, [], keep_empty=has_parts and not any(c.counts.rows for c in commits)
            )


def _is_small(commit: Commit, enough: int) -> bool:
    parts = max(len(commit.parts), 1)
    return commit.counts.rows < _ENOUGH_ROWS * parts and commit.weight < enough * parts
