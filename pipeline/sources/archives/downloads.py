"""Archives within a site or within another archive. Their pages are not taken for the source's.

That is a guess, so one that may hold pages fails until the user unpacks or excludes it.
"""

import io
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from pipeline.globs import PathFilter
from pipeline.sources import kinds
from pipeline.sources.base import Item, Skipped, Unreadable
from pipeline.sources.streams import DamageError, Joined, chunks_of, compression_of
from pipeline.sources.urls import url_of

if TYPE_CHECKING:
    from pipeline.sources.archives.archive import Archive


def read(
    archive: "Archive", file: IO[bytes], wanted: PathFilter, start: int, end: int
) -> Iterator[Item]:
    """The one item of a download that is a file of its own."""
    yield judge(file, archive.path)


def judge(file: IO[bytes], path: str) -> Item:
    """The verdict on a download, from the names in it."""
    if _may_hold_pages(file):
        return not_read(path)
    return Skipped(path, "an archive without pages")


def not_read(path: str) -> Unreadable:
    """The failure of a download that may hold pages."""
    return Unreadable(
        path,
        "this archive lies within a site or another archive, and may hold pages. To read them, "
        "unpack it or give it as a source of its own; otherwise add its path to `exclude`",
    )


def _may_hold_pages(file: IO[bytes]) -> bool:
    import tarfile
    import zipfile

    kind = kinds.kind_by_content(file)
    file.seek(0)
    try:
        if kind == "zip":
            with zipfile.ZipFile(file) as zipped:
                return any(map(_may_be_page, zipped.namelist()))
        if kind == "tar":
            if codec := compression_of(file):
                file = io.BufferedReader(Joined(chunks_of(file, codec)))
            with tarfile.open(fileobj=file, mode="r|") as tar:
                return any(entry.isfile() and _may_be_page(entry.name) for entry in tar)
    except (DamageError, tarfile.TarError, zipfile.BadZipFile, NotImplementedError, ValueError):
        return True
    # A site may answer a request for `a.zip` with an error page, or with nothing.
    head = file.read(kinds.HEAD_BYTES)
    return bool(head) and not kinds.is_whole_page(head)


def _may_be_page(name: str) -> bool:
    if reason := kinds.member_ignore_reason(name):
        return reason in kinds.ARCHIVE_REASONS
    is_file = not name.endswith("/")
    return is_file and (kinds.has_page_name(name) or bool(url_of(name, wrapped=True)))
