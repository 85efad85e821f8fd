"""Archives within a site or within another archive. Their pages are not taken for the source's.

One in a host's folder was served by the site, like a PDF, unless it holds a crawl. Any other is a
guess, so it fails if it may hold pages.
"""

import io
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from pipeline.globs import PathFilter
from pipeline.page import NOT_OPENED
from pipeline.sources import kinds
from pipeline.sources.base import Item, Skipped, Unreadable
from pipeline.sources.streams import DamageError, JoinedStream, chunks_of, compression_of
from pipeline.sources.urls import url_of

if TYPE_CHECKING:
    from pipeline.sources.archives.archive import Archive

SERVED, GUESSED = KINDS = "served", "download"
# A tar has no list of names, and a crawl shows in its first ones.
_TAR_START_BYTES = 8 * 2**20


def read(
    archive: "Archive", file: IO[bytes], wanted: PathFilter, start: int, end: int
) -> Iterator[Item]:
    """The one item of a download that is a file of its own."""
    yield judge(file, archive.path, archive.kind == SERVED)


def judge(file: IO[bytes] | None, path: str, is_served: bool) -> Item:
    """The verdict on a download, from the names in it. Without a `file`, they are unknown."""
    is_suspect = _is_of_a_crawl if is_served else _may_be_page
    names = _names(file, is_served) if file else [None]
    if kinds.ignore_reason(path) != kinds.WARCS and not any(
        not is_served if name is None else is_suspect(name) for name in names
    ):
        return Skipped(path, "a download" if is_served else "an archive without pages")
    return Unreadable(
        path,
        f"{NOT_OPENED}. To read them, replace it with its contents, or give it as a source of its "
        "own; otherwise move it away, or add its path to `exclude`",
    )


def _names(file: IO[bytes], only_first: bool) -> Iterator[str | None]:
    """The files in an archive. None stands for those that cannot be listed."""
    import tarfile
    import zipfile

    kind = kinds.kind_by_content(file)
    file.seek(0)
    try:
        if kind == "zip":
            with zipfile.ZipFile(file) as zipped:
                yield from (name for name in zipped.namelist() if not name.endswith("/"))
        elif kind == "tar":
            if codec := compression_of(file):
                file = io.BufferedReader(JoinedStream(chunks_of(file, codec)))
            with tarfile.open(fileobj=file, mode="r|") as tar:
                for entry in tar:
                    if entry.isfile():
                        yield entry.name
                    if only_first and entry.offset_data + entry.size > _TAR_START_BYTES:
                        return
        # A site may answer a request for `a.zip` with an error page, or with nothing.
        elif (head := file.read(kinds.HEAD_BYTES)) and not kinds.is_whole_page(head):
            yield None
    except (DamageError, tarfile.TarError, zipfile.BadZipFile, NotImplementedError, ValueError):
        yield None


def _may_be_page(name: str) -> bool:
    if reason := kinds.member_ignore_reason(name):
        return reason in kinds.ARCHIVE_REASONS
    return kinds.has_page_name(name) or bool(url_of(name, wrapped=True))


def _is_of_a_crawl(name: str) -> bool:
    if reason := kinds.member_ignore_reason(name):
        return reason == kinds.WARCS
    return kinds.has_page_name(name) and bool(url_of(name, wrapped=True))
