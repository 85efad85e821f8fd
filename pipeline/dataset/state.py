"""What a dataset holds: a manifest, and a journal of the commits made since."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import msgspec

from pipeline.dataset import layout
from pipeline.errors import UsageError
from pipeline.report import Changes, Counts, Report
from pipeline.storage.store import Store, read_bytes

FORMAT = 3


class Definition(msgspec.Struct, frozen=True):
    """What a dataset's rows are and how they are stored. Two fingerprints are never mixed."""

    fingerprint: dict[str, str]
    partition_by: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    """The columns that sort the rows in the source's own order."""
    bulky: bool = False
    """Whether rows hold whole pages, and so need small row groups."""
    source: str = ""
    """Where the inputs are, if a row depends on that. Equal names elsewhere are other files."""
    history: bool = False
    incidental: tuple[str, ...] = ()
    """Fields that say where or when a page was saved. A row does not change with them."""

    @property
    def rules(self) -> dict[str, str]:
        """The part of the fingerprint that an upgrade changes."""
        return {name: v for name, v in self.fingerprint.items() if name.endswith(" rules")}

    @property
    def settings(self) -> dict[str, str]:
        """The rest of the fingerprint, which the user chose."""
        return {name: v for name, v in self.fingerprint.items() if not name.endswith(" rules")}

    def can_reuse(self, other: "Definition") -> bool:
        """Whether an unchanged input gives the same rows under both."""
        return (self.fingerprint, self.source) == (other.fingerprint, other.source)


class Part(msgspec.Struct, frozen=True):
    """One Parquet file."""

    path: str
    rows: int
    size: int


class Commit(msgspec.Struct, frozen=True):
    """A group of inputs with their rows and problems. It is added or removed as a whole."""

    id: str
    parts: list[Part]
    counts: Counts
    weight: int
    """Its size in memory, in bytes."""


class Entry(msgspec.Struct, frozen=True):
    """One journal entry: a commit to add, and the commits that it replaces."""

    commit: Commit | None
    replaces: list[str] = []
    held: bool = False
    """Hidden from readers until the run ends, since they would see old and new rows mixed."""


class Era(msgspec.Struct, frozen=True):
    """A stretch of the history in which rows had the same columns and key."""

    columns: dict[str, str]
    """Names, with their types in DuckDB."""
    key: tuple[str, ...]
    files: list[str] = []


class Unseen(msgspec.Struct, frozen=True):
    """Present versions whose pages could not be read, with how they were last read."""

    fingerprint: dict[str, str]
    columns: list[str]
    files: list[str] = []
    """They hold the `id` and `path` of those versions."""


class History(msgspec.Struct, frozen=True, rename={"compared": "covers", "unchanged": "standing"}):
    """The files that hold the rows' versions, and how far they go."""

    eras: list[Era] = []
    places: list[str] = []
    """Files with the present paths of rows that have moved since their version began."""
    unseen: list[Unseen] = []
    records: int = 0
    fingerprint: dict[str, str] = {}
    """The one under which the present versions were last read."""
    compared: str = ""
    """A digest of the key and the commits that they were last compared with."""
    checked: str = ""
    """When the last run with history started."""
    changed: str = ""
    """When the last run that found a change started."""
    unchanged: Changes = Changes()
    """What an unchanged re-run reports."""

    @property
    def files(self) -> list[str]:
        """All that it consists of."""
        lists = [self.places, *(e.files for e in self.eras), *(r.files for r in self.unseen)]
        return [file for files in lists for file in files]


class Manifest(msgspec.Struct, frozen=True, rename={"definition": "recipe"}):
    """The dataset as it was when `journal` began."""

    format: int
    definition: Definition
    commits: list[Commit]
    journal: str
    rebuild: Definition | None = None
    """Set while `--overwrite` builds a successor, whose commits the journal holds."""
    report: Report | None = None
    is_rereading: bool = False
    """Whether the rebuild began by itself, because the rules, the source or a function changed."""
    is_overwriting: bool = False
    """Whether this is a first run that was given `--overwrite`, and so resumes when given it."""
    history: History | None = None


class _Versioned(msgspec.Struct):
    format: int


@dataclass
class State:
    """A manifest with its journal applied."""

    manifest: Manifest
    published: dict[str, Commit] = field(init=False)
    """What readers see."""
    working: dict[str, Commit] = field(init=False)
    """What they will see when the run ends."""
    steps: int = 0
    holding: bool = False

    def __post_init__(self) -> None:
        self.published = {commit.id: commit for commit in self.manifest.commits}
        self.working = {} if self.manifest.rebuild else dict(self.published)
        self.holding = self.manifest.rebuild is not None

    def apply(self, entry: Entry) -> None:
        """Apply the next journal entry."""
        self.steps += 1
        self.holding |= entry.held
        for commits in (self.working,) if self.holding else (self.working, self.published):
            for replaced in entry.replaces:
                del commits[replaced]
            if entry.commit:
                commits[entry.commit.id] = entry.commit

    @property
    def next_entry(self) -> str:
        """The name of the journal's next file."""
        return f"{layout.JOURNAL}/{self.manifest.journal}-{self.steps:08}.json"

    @property
    def is_settled(self) -> bool:
        """Whether the last run that changed anything also finished."""
        return not self.steps and not self.manifest.rebuild and self.manifest.report is not None

    @property
    def is_whole(self) -> bool:
        """Whether readers see exactly a finished run's rows. A refused run may have come since."""
        last = self.manifest.report
        was_refused = last is not None and last.refused is not None
        return self.is_settled or (
            was_refused and self.manifest.commits == [*self.published.values()]
        )


def has_state(store: Store) -> bool:
    """Whether there is a dataset. Unlike `load_state`, it does not read a long run's journal."""
    return _read_manifest(store) is not None


def load_state(store: Store) -> State | None:
    """The dataset's state, or None if there is no dataset. Safe while a run is writing."""
    while content := _read_manifest(store):
        with _decoding(store):
            state = State(msgspec.json.decode(content, type=Manifest))
            while entry := _read_if_there(store, state.next_entry):
                state.apply(msgspec.json.decode(entry, type=Entry))
        if _read_manifest(store) == content:
            return state
    return None


def existing_state(store: Store) -> State:
    """The same, for a folder that must be a dataset."""
    if (state := load_state(store)) is None:
        raise UsageError(
            f"{store.location} is not a dataset. Name the folder that a run wrote to, "
            "the one that holds `data` and `_state`."
        )
    return state


def _read_manifest(store: Store) -> bytes | None:
    if content := _read_if_there(store, layout.MANIFEST):
        with _decoding(store):
            found = msgspec.json.decode(content, type=_Versioned)
        if (version := found.format) > FORMAT:
            raise UsageError(
                f"{store.location} has format {version}, and this html-pipeline reads up to "
                f"format {FORMAT}. Upgrade html-pipeline to open it."
            )
    return content


@contextmanager
def _decoding(store: Store) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, KeyError) as error:
        raise UsageError(
            f"The state in {store.location}/{layout.STATE} is damaged ({error}). The rows in "
            f"{layout.DATA} are untouched. Restore the folder, or run into a new one."
        ) from None


def _read_if_there(store: Store, name: str) -> bytes | None:
    try:
        return read_bytes(store, name) or b" "  # An empty file is damaged, not absent.
    except (FileNotFoundError, NotADirectoryError):
        return None
