"""What `pipeline pack` writes: a dataset whose rows are whole pages."""

import dataclasses
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from pipeline.dataset import layout
from pipeline.dataset.state import Commit, load_state
from pipeline.errors import UsageError
from pipeline.globs import OrArchives, PathFilter
from pipeline.page import Page
from pipeline.report import Counts
from pipeline.sources.base import Input, Item, Skipped, Unreadable
from pipeline.sources.neighbours import Neighbours, Zipped
from pipeline.sources.place import InPlace, check_present
from pipeline.sources.provenance import saved_page
from pipeline.storage.retries import if_readable
from pipeline.storage.store import Store
from pipeline.values.saved_names import without_index

FINGERPRINT = {"pack": "1"}
COLUMNS = {
    "_path": "string",
    "_url": "string",
    "charset": "string",
    "body": "binary",
    "_time": "timestamp[us]",
    "is_xhtml": "bool",
    "url_origin": "string",
}
_PIECE_BYTES = 16 * 2**20
# The path of every input. With a part's own name, an updated pack would seem to have lost files.
_NAME = "pack"
# In place of a part and its size, for the input that stands for a commit's problems.
_LEDGER = ("", 0)


def is_pack(store: Store) -> bool:
    """Whether a folder is a pack. Refuses one that lacks pages because its run did not finish."""
    state = None
    with if_readable():
        state = load_state(store)
    if state is None or state.manifest.definition.settings != FINGERPRINT:
        return False
    # A finished pack stays whole while it is being read again.
    if not state.is_whole and not (state.manifest.is_rereading and state.manifest.report):
        raise UsageError(
            f"The pack {store.location} is not finished. "
            "Wait for its `pipeline pack` command, or run that again to resume."
        )
    return True


@dataclass(frozen=True)
class Packed(InPlace):
    """A pack as a source. An input is a share of one part's row groups, or a ledger."""

    store: Store
    wanted: PathFilter

    def list(self, ignored: Counter[str], spread: bool = False) -> Iterator[list[Input]]:
        state = load_state(self.store)
        for commit in state.published.values() if state else ():
            shares = commit.weight // _PIECE_BYTES + 1
            if commit.counts.failed or commit.counts.skipped:
                yield [Input(_NAME, 1, commit.id, _LEDGER)]
            for part in commit.parts:
                where = [(part.path, part.size, share, shares) for share in range(shares)]
                yield [Input(_NAME, commit.weight // shares, commit.id, each) for each in where]

    def read(self, inputs: Sequence[Input]) -> Generator[Iterable[Item], None, None]:
        for file in inputs:
            yield self._pages(*file.where) if file.where[0] else self._missing(file)

    def file_of(self, file: Input) -> str:
        if not file.where[0]:
            return layout.ledger_name(str(file.stamp))
        return f"{layout.DATA}/{file.where[0]}"

    def _missing(self, file: Input) -> Iterator[Item]:
        """What the pack's source had in place of pages. A history must not take those for gone."""
        from pipeline.dataset.files import read_ledger

        try:
            commit = Commit(str(file.stamp), [], Counts(), 0)
            (problems,) = read_ledger(self.store, commit, "problems")
        except (OSError, UsageError) as error:
            check_present(self.place)
            yield Unreadable(self.file_of(file), str(error), passing=True)
            return
        columns = problems.select(["path", "kind", "message", "reason"]).to_pydict()
        may_hold = OrArchives(self.wanted, sites=())
        for path, kind, message, reason in zip(*columns.values(), strict=True):
            if kind == "failed":
                # An archive or a folder may hide wanted pages.
                if may_hold.enters(path) if path.endswith("/") else may_hold.keeps(path):
                    yield Unreadable(path, f"it was not packed: {message}", reason=reason)
            elif reason == "not_served" or self.wanted.keeps(path):
                yield Skipped(path, message, reason)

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

        columns = [name for name in parquet.schema_arrow.names if name != "body"]
        labels, keeps = read(*columns).to_pylist(), self.wanted.keeps
        if wanted := [(row, label) for row, label in enumerate(labels) if keeps(label["_path"])]:
            bodies = read("body")["body"]
            for row, label in wanted:
                page = _page(bodies[row].as_py(), label)
                is_exact = page.url_origin in ("record", "name")
                yield page if is_exact else replace(page, url_at=self._url_at)

    def url_at(self, zipped: Zipped) -> Neighbours:
        """A `Page.url_at` for its pages."""
        return Neighbours(dict.get, dataclasses.replace(self)._urls)

    @cached_property
    def _url_at(self) -> Neighbours:
        return self.url_at(None)

    def _urls(self) -> dict[str, str]:
        import pyarrow.parquet as pq

        urls: dict[str, str] = {}
        listed = (file for inputs in self.list(Counter()) for file in inputs)
        for part, size in {file.where[:2] for file in listed if file.where[0]}:
            with self.place.open(f"{layout.DATA}/{part}", size) as file:
                parquet = pq.ParquetFile(file)
                table = parquet.read(["_path", "_url"], use_threads=False)
            # Release 0.1.0 kept the `index.html` of HTTrack's comments.
            spelled = str if "url_origin" in parquet.schema_arrow.names else without_index
            for path, url in zip(*table.to_pydict().values(), strict=True):
                urls[path] = spelled(url or "")
        return urls


def row_of(page: Page) -> list[Any]:
    """A page in the order of `COLUMNS`."""
    # Arrow would import pandas or pytz for a column with a zone.
    time = page.time and page.time.replace(tzinfo=None)
    charset = page.charset or ""
    return [page.path, page.url, charset, page.body, time, page.is_xhtml, page.url_origin]


def _page(body: bytes, label: dict[str, Any]) -> Page:
    path, url, charset = label["_path"], label["_url"], label["charset"] or None
    if "url_origin" in label:
        time = label["_time"] and label["_time"].replace(tzinfo=UTC)
        return Page(body, path, url, charset, time, label["is_xhtml"], label["url_origin"])
    # Release 0.1.0 kept no more. Only a WARC gave a charset, or a URL that ends in `index.html`.
    page = saved_page(body, path, url, None)
    if charset or (page.url_origin == "name" and url and url.endswith("/index.html")):
        return Page(body, path, url, charset, url_origin="record")
    return page
