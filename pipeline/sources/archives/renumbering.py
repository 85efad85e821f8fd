"""Numbering the copies of a page that lie in different pieces of one archive.

A worker numbers the copies within its piece. It cannot know the other pieces without reading them,
so those are compared afterwards, by the paths of their rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pipeline.dataset.rewrite import Rewrite
from pipeline.dataset.state import Commit, State
from pipeline.sources.archives.archive import Archive
from pipeline.sources.archives.copies import Copies, unnumbered
from pipeline.sources.base import Input
from pipeline.storage.store import Store

# New paths, by the key of a page's input and its present path.
NewPaths = dict[tuple[int, str], str]


class Renumbering:
    """Learns the order of the pieces from a run's listing, then finds the paths that clash."""

    def __init__(self) -> None:
        self._ranks: dict[int, int] = {}
        self._split_archives: set[str] = set()

    def watch(self, listing: Iterable[list[Input]]) -> Iterator[list[Input]]:
        """The same listing."""
        for inputs in listing:
            for piece in inputs if inputs and len(inputs[0].where) > 1 else ():
                archive = piece.where[0] if piece.where else None
                if isinstance(archive, Archive) and not piece.identity:
                    self._ranks[piece.key] = len(self._ranks)
                    # It starts inside the file, or is one of the WARC files in a zip.
                    if piece.where[1] or piece.where[3:]:
                        self._split_archives.add(archive.path)
            yield inputs

    def rewrites(self, store: Store, state: State) -> list[Rewrite]:
        """The commits in which pages must get other paths."""
        commits = self._commits_to_compare(store, state) if self._split_archives else []
        seen = Copies()
        for commit in commits:
            for _, path in _pages(store, commit):
                seen.unique(path)
        clashing = set(map(unnumbered, seen.repeats))
        copies = sorted(
            (self._ranks.get(key, 0), len(path), path, key, commit.id)
            for commit in (commits if clashing else ())
            for key, path in _pages(store, commit)
            if unnumbered(path) in clashing
        )
        in_order = Copies()
        changes: defaultdict[str, NewPaths] = defaultdict(dict)
        for *_, path, key, commit_id in copies:
            if (new := in_order.unique(unnumbered(path))) != path:
                changes[commit_id][key, path] = new
        return [Rewrite([old], [], renamed=changes[old.id]) for old in commits if old.id in changes]

    def _commits_to_compare(self, store: Store, state: State) -> list[Commit]:
        """Those with a piece of an archive that was read since the last finished run."""
        from pipeline.dataset.files import read_ledger

        archives = {}
        for commit in state.working.values():
            (inputs,) = read_ledger(store, commit, "inputs")
            archives[commit.id] = self._split_archives.intersection(inputs["path"].to_pylist())
        new = archives.keys() - {commit.id for commit in state.manifest.commits}
        changed = set().union(*(archives[commit_id] for commit_id in new))
        return [commit for commit in state.working.values() if archives[commit.id] & changed]


def _pages(store: Store, commit: Commit) -> set[tuple[int, str]]:
    """The input's key and the path of each page that has rows."""
    from pipeline.dataset.files import read_ledger, read_part

    (owners,) = read_ledger(store, commit, "owners")
    parts = (read_part(store, part, ["_path"]) for part in commit.parts)
    paths = (path for part in parts for path in part["_path"].to_pylist())
    return set(zip(owners["_owner"].to_pylist(), paths, strict=True))
