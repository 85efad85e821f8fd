"""What `pipeline pack` writes: a dataset whose rows are whole pages."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pipeline.dataset import layout
from pipeline.dataset.state import load_state
from pipeline.errors import UsageError
from pipeline.page import Page
from pipeline.sources.base import Input, Item, Unreadable
from pipeline.sources.globs import PathFilter
from pipeline.sources.place import InPlace, check_present
from pipeline.storage.store import Store

FINGERPRINT = {"pack": "1"}
COLUMNS = {"_path": "string", "_url": "string", "charset": "string", "body": "binary"}
_PIECE_BYTES = 16 * 2**20
# Every input goes by this name. Parts are renamed when a pack is updated, and have not vanished.
_NAME = "pack"


def is_pack(store: Store) -> bool:
    """Whether a folder is a pack. Refuses one that lacks pages because its run did not finish."""
    state = None
    with suppress(OSError):
        state = load_state(store)
    if state is None or state.manifest.definition.settings != FINGERPRINT:
        return False
    # A finished pack stays whole while it is being read again.
    if not state.is_settled and not (state.manifest.is_rereading and state.manifest.report):
        raise UsageError(
            f"The pack {store.location} is not finished. "
            "Wait for its `pipeline pack` command, or run that again to resume."
        )
    return True


@dataclass(frozen=True)
class Packed(InPlace):
    """A pack as a source. An input is a share of one part's row groups."""

    store: Store
    wanted: PathFilter

    def list(self, ignored: Counter[str], spread: bool = False) -> Iterator[list[Input]]:
        state = load_state(self.store)
        for commit in state.published.values() if state else ():
            shares = commit.weight // _PIECE_BYTES + 1
            for part in commit.parts:
                where = [(part.path, part.size, share, shares) for share in range(shares)]
                yield [Input(_NAME, commit.weight // shares, commit.id, each) for each in where]

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        for file in inputs:
            yield self._pages(*file.where)

    def file_of(self, file: Input) -> str:
        return f"{layout.DATA}/{file.where[0]}"

    def _pages(self, part: str, size: int, share: int, shares: int) -> Iterator[Item]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        name = f"{layout.DATA}/{part}"
        try:
            with self.place.open(name, size) as file:
                parquet = pq.ParquetFile(file, page_checksum_verification=True)
                groups = parquet.num_row_groups
                for group in range(groups * share // shares, groups * (share + 1) // shares):
                    yield from self._group(parquet, group)
        except (OSError, pa.ArrowException) as error:
            check_present(self.place)
            cause = getattr(error, "strerror", None) or error
            message = f"this part cannot be read ({cause}); restore it, or pack with --overwrite"
            yield Unreadable(name, message, passing=True)

    def _group(self, parquet: Any, group: int) -> Iterator[Page]:
        def read(*columns: str) -> Any:
            return parquet.read_row_group(group, columns, use_threads=False)

        labels = zip(*read("_path", "_url", "charset").to_pydict().values(), strict=True)
        keeps = self.wanted.keeps
        if wanted := [(row, label) for row, label in enumerate(labels) if keeps(label[0])]:
            bodies = read("body")["body"]
            for row, (path, url, charset) in wanted:
                yield Page(bodies[row].as_py(), path, url, charset or None)
