"""Listing and reading an archive of any kind."""

import os
import pickle
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from itertools import groupby
from typing import IO, Any

from pipeline.globs import PathFilter
from pipeline.sources.archives.archive import Archive
from pipeline.sources.archives.copies import numbered
from pipeline.sources.base import Input, Item, Unreadable, true_name
from pipeline.sources.place import LocalPlace, Place, check_present
from pipeline.sources.streams import DamageError


def split_archive(
    place: Place, file: Input, kind: str, prefix: str, wanted: PathFilter, ignored: Counter[str]
) -> Iterator[Input]:
    """The inputs in the archive `file`. One that cannot be listed ends with a fault."""
    if kind == "unread":
        yield Input(file.path if prefix else "./", 0, 0, fault=_why_unread(file.path))
        return
    archive = Archive(kind, file.path, os.fsencode(true_name(file)), file.size, prefix)
    try:
        with _open(place, archive) as opened:
            details = (wanted, ignored) if kind == "zip" else ()
            # Listing each record would download a remote file whole.
            is_near = kind == "warc" and isinstance(place, LocalPlace)
            records = is_near and _module("fetched_warc").split(archive, opened)
            yield from records or _module(kind).split(archive, opened, file.stamp, *details)
        return
    except DamageError as error:
        fault = f"the archive is damaged: {error}; copy or download it again"
    except OSError as error:
        fault = _cannot_read(error)
    yield Input(file.path if prefix else "./", 0, 0, fault=fault)


def read_archives(
    place: Place, inputs: Sequence[Input], wanted: PathFilter
) -> Generator[Iterable[Item], None, None]:
    """The items of each input that `split_archive` made."""
    groups = groupby(inputs, lambda file: (Archive(*file.where[0]), bool(file.identity)))
    for (archive, is_one_page), parts in groups:
        if archive.kind == "zip":
            yield from _members(place, archive, parts, _module("zip").read)
        elif is_one_page:
            read = partial(_module("fetched_warc").read, wanted=wanted)
            yield from _members(place, archive, parts, read)
        else:
            for file in parts:
                unread = _piece(place, archive, wanted, *file.where[1:])
                yield pickle.loads(file.held) if file.held else unread


def _members(
    place: Place, archive: Archive, members: Iterable[Input], read: Callable[..., Item | None]
) -> Iterator[Iterable[Item]]:
    with _open(place, archive) as file:
        for member in members:
            try:
                item = read(archive, file, member)
            except OSError as error:
                check_present(place)
                item = Unreadable(member.path, _cannot_read(error), passing=True)
            yield (item,) if item else ()


def _piece(
    place: Place, archive: Archive, wanted: PathFilter, start: int, end: int, *in_zip: Any
) -> Iterator[Item]:
    try:
        with ExitStack() as stack:
            size, *member = in_zip or (archive.size,)
            file = stack.enter_context(_open(place, archive._replace(size=size)))
            if member:
                file = stack.enter_context(_module("zipped_warc").opened(file, archive, *member))
            yield from numbered(_module(archive.kind).read(archive, file, wanted, start, end))
    except DamageError as error:
        yield archive.damage(start, error)
    except OSError as error:
        check_present(place)
        yield Unreadable(archive.path, _cannot_read(error), passing=True)


def _why_unread(name: str) -> str:
    if name.lower().endswith((".7z", ".rar")):
        return "7z and RAR files are not read; unpack it first"
    return "ARC files are not read; convert it with: warcio recompress OLD.arc.gz NEW.warc.gz"


def _open(place: Place, archive: Archive) -> IO[bytes]:
    return place.open(os.fsdecode(archive.name), archive.size)


def _module(kind: str) -> Any:
    """Loaded on use: WARC needs an extra, and a plain tree needs none of them."""
    return import_module(f"{__package__}.{kind}s")


def _cannot_read(error: OSError) -> str:
    return f"the archive cannot be read ({error.strerror or error})"
