"""Starting a source's listing, and refusing a source that holds nothing to read."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pipeline.errors import UsageError
from pipeline.globs import inside_archive
from pipeline.sources.base import Input, Locatable
from pipeline.sources.tree import Tree
from pipeline.sources.urls import url_of


def start_listing(
    source: Locatable, ignored: Counter[str], spread: bool = False
) -> Iterator[list[Input]]:
    """The source's listing, which is known to hold something readable."""
    listing = source.list(ignored, spread)
    head: list[list[Input]] = []
    for inputs in listing:
        head.append(inputs)
        if any(not file.fault for file in inputs):
            return itertools.chain(head, listing)
    found = [f"{reason}: {count:,}" for reason, count in ignored.items()]
    found += [f"{file.path}: {file.fault}" for inputs in head for file in inputs][:3]
    remedy = "Check the path, and that its share is mounted."
    if ignored["excluded"] or ignored["folders left out"]:
        remedy = (
            "Check the spec's include and exclude. They match from the top of the source, which "
            "is often a host's folder: start one with **/ to match in any folder."
        )
    raise UsageError(
        f"The source {source.location} has no pages"
        + (f" ({'; '.join(found)})" if found else "")
        + f". Nothing was written or deleted. {remedy}"
    )


def noting_unused_bases(
    folders: Iterable[str], listing: Iterator[list[Input]], notes: list[str]
) -> Iterator[list[Input]]:
    """The same listing, with a note for each of a `base_url`'s folders that it does not meet."""
    unused = {f"{folder}/" for folder in folders}
    for inputs in listing:
        for file in inputs if unused else ():
            paths = (f"{file.path}/", inside_archive(file.path))
            unused = {key for key in unused if not any(p.startswith(key) for p in paths)}
            if len(file.where) > 1 and file.where[0][0] != "zip":
                # A listing does not show the folders in a tar or WARC, but none is an archive.
                unused = {key for key in unused if not inside_archive(key)}
        yield inputs
    notes += [
        f'base_url names "{key[:-1]}", but no page lies in such a folder or archive. '
        "Write its path from the top of the source, as `_path` has it."
        for key in sorted(unused)
    ]


def noting_http_site(
    source: Tree, listing: Iterator[list[Input]], notes: list[str]
) -> Iterator[list[Input]]:
    """The same listing, with a note if its first `index.html` belies the https that is assumed."""
    for inputs in listing:
        yield inputs
        if home := next((file for file in inputs if file.path.endswith("index.html")), None):
            https = "/".join((url_of(home.path, source.folder_name) or "").split("/")[:3])
            http, body = https.replace("https:", "http:"), b""
            if http != https and not home.where and not home.fault:
                with suppress(OSError):
                    body = source.place.read(home.path, home.size)
            if http.encode() in body and https.encode() not in body and b"HTTrack" not in body:
                notes.append(
                    f"{home.path} links only to {http}, but wget records no scheme, so `_url` "
                    f"starts with {https}. Set the spec's base_url to the right one."
                )
            break
    yield from listing
