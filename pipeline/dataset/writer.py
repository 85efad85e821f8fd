"""The one process that changes a dataset.

Workers only stage files under unique names. A batch counts from the moment that this writer's
journal entry for it exists, so a retried or resurrected worker cannot double a row. Moving parts
into `data` follows from the journal, and is simply done again after a crash.
"""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import msgspec

from pipeline.credentials import hidden
from pipeline.dataset import layout
from pipeline.dataset.state import (
    FORMAT,
    Commit,
    Definition,
    Entry,
    Manifest,
    State,
    has_state,
    load_state,
)
from pipeline.errors import PipelineError, UsageError
from pipeline.report import Report
from pipeline.storage.store import LocalStore, Store, open_store

# The system makes these, so a folder that holds nothing else counts as empty.
_SYSTEM_FILES = {"lost+found", "desktop.ini", "Thumbs.db"}
# A function's version in a fingerprint. Release 0.1.0 wrote only the first hash.
_FUNCTION_VERSION = re.compile(r"\(code (\w{12})(?: on (\S+), values \w+)?\)")


@contextmanager
def open_writer(store: Store, definition: Definition, overwrite: bool) -> Iterator["Writer"]:
    """Lock the dataset, creating it if need be, and finish what a crash left half done."""
    if outer := _enclosing_dataset(store):
        raise UsageError(
            f"{store.location} lies among the files of the dataset {outer}, whose runs would "
            "delete parts of it. Name a folder outside that dataset."
        )
    if not has_state(store) and not _is_unused(store):
        raise UsageError(
            f"{store.location} is not empty and is not a dataset, so it was left untouched. "
            "Name a new or empty folder."
        )
    folders = [layout.LEDGERS, layout.JOURNAL, layout.DATA] + [layout.HISTORY] * definition.history
    with store.lock(folders):
        yield Writer(store, definition, overwrite)


class Writer:
    """Records commits. Use `open_writer` to get one."""

    def __init__(self, store: Store, definition: Definition, overwrite: bool) -> None:
        self.store = store
        self.definition = definition
        state = load_state(store)
        self.history = state.manifest.history if state else None
        """Every manifest from now on names it."""
        if state is None:
            self._begin_first(overwrite)
        else:
            self.state = state
            self._choose_course(overwrite)
        manifest = self.state.manifest
        is_new_spec = manifest.definition.settings != definition.settings
        self.is_overwriting = overwrite or (is_new_spec and not manifest.is_rereading)
        """Whether the user asked for a rebuild, which may leave far fewer rows."""
        self.incomplete = self._reconcile()
        """Commits that have lost a part, because someone deleted or changed it."""
        self._folders: dict[str, str] = {}
        for commit in self.state.working.values():
            for part in commit.parts:
                layout.unambiguous(part.path, self._folders)

    @property
    def why_rereading(self) -> str | None:
        """What the user is told about a rebuild that began by itself."""
        old, new = self.state.manifest.definition, self.definition
        if not self.state.manifest.is_rereading or not self.state.manifest.rebuild:
            return None
        if old.rules != new.rules:
            cause = "an upgrade changed how it is read"
        elif old.source != new.source:
            cause = f"the dataset was made from {old.source}"
        else:
            cause = "a function of the spec, or a value that it uses, may have changed"
        return (
            f"This run reads the whole source again, because {cause}. "
            "The old rows stay readable until it is complete."
        )

    def commit(self, commit: Commit | None, replaces: Sequence[str] = ()) -> None:
        """Add a commit whose files are staged, in place of the commits `replaces`."""
        if self.state.manifest.format < FORMAT:  # An older release must not read this commit.
            self.save_history()
        if commit:  # Only here are the folders of all workers known.
            parts = [
                msgspec.structs.replace(part, path=layout.unambiguous(part.path, self._folders))
                for part in commit.parts
            ]
            commit = msgspec.structs.replace(commit, parts=parts)
        entry = Entry(commit, list(replaces), self.state.holding)
        replaced = [self.state.working[identity] for identity in replaces]
        self.store.replace(self.state.next_entry, msgspec.json.encode(entry))
        self.state.apply(entry)
        if not entry.held:
            # Old parts go first: for a moment a reader may miss rows, but never sees one twice.
            self.store.remove(
                f"{layout.DATA}/{part.path}" for old in replaced for part in old.parts
            )
            for part in commit.parts if commit else ():
                self.store.move(layout.staged_name(part.path), f"{layout.DATA}/{part.path}")

    def hold(self) -> None:
        """Keep the commits that follow from readers until `finish`."""
        self.state.holding = True

    def save_history(self) -> None:
        """Record `history`, and change nothing else."""
        self.state.manifest = self._write(self.state.manifest)

    def finish(self, report: Report) -> None:
        """Switch readers to everything committed, in one step."""
        commits = list(self.state.working.values())
        self._begin(Manifest(FORMAT, self.definition, commits, _new_journal(), report=report))
        self._reconcile()

    def note_refusal(self, emptied: Sequence[str]) -> None:
        """Mark the last finished run's report. What is held stays, for a run that accepts it."""
        if last := self.state.manifest.report:
            last = msgspec.structs.replace(last, refused=list(emptied))
            self.state.manifest = self._write(
                msgspec.structs.replace(self.state.manifest, report=last)
            )

    def drop_held(self) -> None:
        """Forget the rebuild and the commits that readers have not seen, and delete their files."""
        published = list(self.state.published.values())
        manifest = self.state.manifest
        report = manifest.report if published == manifest.commits else None
        self._begin(Manifest(FORMAT, manifest.definition, published, _new_journal(), report=report))
        self._reconcile()

    def _choose_course(self, overwrite: bool) -> None:
        """Carry on with the dataset or with its rebuild, start a rebuild, or refuse."""
        manifest, new = self.state.manifest, self.definition
        if manifest.rebuild and manifest.rebuild.can_reuse(new):
            return
        published = list(self.state.published.values())
        is_same = manifest.definition.can_reuse(new)
        begun = [one.settings for one in (manifest.definition, manifest.rebuild) if one]
        must_reread = not is_same and any(_is_same_spec(old, new.settings) for old in begun)
        if not published and not self.state.working:
            self._begin_first(overwrite)
        elif not is_same and not overwrite and not must_reread:
            changes = "\n".join(_changes(manifest.definition.settings, new.settings))
            raise UsageError(
                f"{self.store.location} was made with another spec:\n{changes}\n"
                "Run with --overwrite to rebuild it, or name a new folder. "
                "The old rows stay readable until the new ones are complete."
            )
        elif manifest.rebuild or not is_same or (overwrite and not manifest.is_overwriting):
            rebuild = new if overwrite or must_reread else None
            report = manifest.report if published == manifest.commits else None
            then = Manifest(FORMAT, manifest.definition, published, _new_journal(), rebuild, report)
            self._begin(msgspec.structs.replace(then, is_rereading=must_reread and not overwrite))

    def _begin_first(self, overwrite: bool) -> None:
        self._begin(Manifest(FORMAT, self.definition, [], _new_journal(), is_overwriting=overwrite))

    def _begin(self, manifest: Manifest) -> None:
        self.state = State(self._write(manifest))

    def _write(self, manifest: Manifest) -> Manifest:
        manifest = msgspec.structs.replace(manifest, format=FORMAT, history=self.history)
        self.store.replace(layout.MANIFEST, msgspec.json.encode(manifest))
        return manifest

    def _reconcile(self) -> list[Commit]:
        """Make the files match the state. Returns the working commits that lack a part."""
        store, state = self.store, self.state
        commits = state.published | state.working
        visible = {layout.file_name(p.path): p for c in state.published.values() for p in c.parts}
        in_data = {path: n for path, n in store.sizes(layout.DATA).items() if layout.is_part(path)}
        store.remove(
            f"{layout.DATA}/{path}" for path in in_data if layout.file_name(path) not in visible
        )
        sizes = {layout.file_name(path): size for path, size in in_data.items()}
        staged = {f"{layout.STAGED}/{name}": n for name, n in store.sizes(layout.STAGED).items()}
        for part in (part for commit in commits.values() for part in commit.parts):
            name, waiting = layout.file_name(part.path), layout.staged_name(part.path)
            if waiting in staged:
                sizes[name] = staged.pop(waiting)
                if name in visible:
                    store.move(waiting, f"{layout.DATA}/{part.path}")
        ledgers = {f"{layout.LEDGERS}/{name}" for name in store.children(layout.LEDGERS)}
        journal = [
            n for n in store.children(layout.JOURNAL) if not n.startswith(state.manifest.journal)
        ]
        if self.history:
            kept = set(map(layout.history_name, self.history.files))
            store.remove({f"{layout.HISTORY}/{n}" for n in store.children(layout.HISTORY)} - kept)
        store.remove(staged)
        store.remove(ledgers - set(map(layout.ledger_name, commits)))
        store.remove(f"{layout.JOURNAL}/{name}" for name in journal)
        return [
            commit
            for commit in state.working.values()
            if any(sizes.get(layout.file_name(part.path)) != part.size for part in commit.parts)
        ]


def _enclosing_dataset(store: Store) -> str | None:
    """The dataset in whose `data` or `_state` folder the store is."""
    place = os.path.realpath(store.location) if isinstance(store, LocalStore) else store.location
    for found in re.finditer(rf"[/\\]({layout.DATA}|{layout.STATE})(?=[/\\]|$)", place):
        outer = place[: found.start() + 1]
        with suppress(OSError, PipelineError):  # The folders above may be closed to this user.
            if layout.file_name(layout.MANIFEST) in open_store(outer).children(layout.STATE):
                return outer[:-1]
    return None


def _is_unused(store: Store) -> bool:
    """Whether the folder holds nothing, or only what a run makes before its first manifest."""
    names = {name for name in store.children() if not name.startswith(".")} - _SYSTEM_FILES
    if not names:
        return True
    folders = (layout.LEDGERS, layout.JOURNAL, layout.HISTORY)
    ours = {layout.file_name(name) for name in (layout.LOCK, layout.STAGED, *folders)}
    return (
        layout.STATE in names
        and names <= {layout.STATE, layout.DATA}
        and set(store.children(layout.STATE)) <= ours
        and not any(map(store.children, (layout.DATA, *folders)))
    )


def _new_journal() -> str:
    return uuid.uuid4().hex[-12:]


def _is_same_spec(old: dict[str, str], new: dict[str, str]) -> bool:
    """Whether at most the functions' values differ, or hashes of code that cannot be compared."""

    def is_same(before: str, after: str) -> bool:
        if _FUNCTION_VERSION.sub("", before) != _FUNCTION_VERSION.sub("", after):
            return False
        pairs = zip(*map(_FUNCTION_VERSION.findall, (before, after)), strict=False)
        return all(code == other or python != to for (code, python), (other, to) in pairs)

    # An upgrade may add fields to a preset, and the user's spec is still the same.
    source = new.get("preset", "").strip("'")
    added = {name for name in new.keys() - old.keys() if new[name].startswith(f"{source}: ")}
    if source and added and old:
        new = {name: new[name] for name in new.keys() - added} | {"field order": old["field order"]}
    if "base_url" in old:  # 0.1.0 stored it with its login.
        old = old | {"base_url": hidden(old["base_url"])}
    return old.keys() == new.keys() and all(is_same(old[name], new[name]) for name in old)


def _changes(old: dict[str, str], new: dict[str, str]) -> Iterable[str]:
    for name in old | new:
        if name not in old or name not in new:
            yield f"  {name} was {'added' if name in new else 'removed'}"
        elif old[name] != new[name] and not (name == "field order" and old.keys() != new.keys()):
            yield f"  {name} changed\n    from {old[name]:.300}\n    to   {new[name]:.300}"
