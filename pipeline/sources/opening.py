"""From what the user typed to a source."""

import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import replace

from pipeline.dataset import layout
from pipeline.errors import UsageError
from pipeline.globs import PathFilter
from pipeline.sources.base import Source
from pipeline.sources.packed import Packed, is_pack
from pipeline.sources.place import LocalPlace
from pipeline.sources.remote_place import RemotePlace
from pipeline.sources.tree import OneFile, Tree
from pipeline.storage.remote import Remote, as_url, local_path
from pipeline.storage.store import RemoteStore, open_store

_GLOB = re.compile(r"[^/]*[*?[].*", re.S)


def open_source(
    location: str | os.PathLike[str],
    wanted: PathFilter | None = None,
    avoid: str | None = None,
    uses: Collection[str] = (),
) -> Source:
    """The source at `location`, less the folder `avoid`. A relative path is the client's.

    A name that exists is taken literally, and otherwise it may be a glob. For `uses`, see `Tree`.
    """
    wanted = wanted or PathFilter()
    if not (url := as_url(location)):
        source = _open_path(location, wanted, avoid)
    else:
        remote = Remote(url)
        try:
            source = _open_url(remote, wanted, avoid)
        except OSError as error:
            raise UsageError(
                f"The source {remote.shown} cannot be reached: {error.strerror}. "
                "Check the URL, the endpoint and the credentials."
            ) from None
    return replace(source, uses=uses) if isinstance(source, Tree) else source


def _open_path(location: str | os.PathLike[str], wanted: PathFilter, avoid: str | None) -> Source:
    path = local_path(location)
    folder, name = os.path.split(path)
    if os.path.isdir(path):
        if os.path.isfile(f"{path}/{layout.MANIFEST}"):
            if not is_pack(store := open_store(path)):
                raise UsageError(f"The source {path} is a run's output. Name the saved pages.")
            return Packed(path, LocalPlace(path), store, wanted)
        return Tree(path, LocalPlace(path, avoid), wanted, name)
    if os.path.isfile(path):
        if name.lower().endswith((".yaml", ".yml")):
            raise UsageError(f"The source {path} is a spec. Name the saved pages.")
        return OneFile(path, LocalPlace(folder), wanted, os.path.basename(folder), name=name)
    while not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder, parent = os.path.split(folder)
        name = f"{parent}/{name}"
    if _GLOB.fullmatch(name):
        return Tree(path, LocalPlace(folder, avoid), wanted, os.path.basename(folder), name)
    raise UsageError(
        f"The source {os.fspath(location)} is not a folder or a file. "
        "Check the path, and that its share is mounted."
    )


def _open_url(remote: Remote, wanted: PathFilter, avoid: str | None) -> Source:
    location, path, glob = remote.shown, remote.path, None
    try:
        info = remote.call("info", path)
        # Some tools mark a folder in a bucket with an empty object of its name.
        is_file = info["type"] == "file" and not (remote.is_s3 and not info["size"])
    except (FileNotFoundError, PermissionError):
        if not (found := _GLOB.search(path)) or "://" in path:  # In HTTP, `?` starts a query.
            raise
        is_file, path, glob = False, posixpath.dirname(path[: found.start()]), found[0]
    # S3 may have the object `site/a` beside the prefix `site/a/`, as a mirror's `/a` and `/a/b`.
    if is_file and remote.is_s3 and RemotePlace(location, remote, path).is_present():
        is_file = False
    root = location.removesuffix(f"/{glob}") if glob else location
    if is_file:
        folder, _, name = root.rpartition("/")
        place = RemotePlace(location, remote, path, is_file=True)
        charset = remote.call("charset", path) if re.match("https?://", location) else None
        folder_name = folder.rpartition("/")[2]
        return OneFile(location, place, wanted, folder_name, name=name, charset=charset)
    inner = f"{avoid[len(root) + 1 :]}/" if avoid and avoid.startswith(f"{root}/") else None
    place = RemotePlace(location, remote, path, inner)
    if not glob and is_pack(store := RemoteStore(location, remote)):
        return Packed(location, place, store, wanted)
    # A bucket or server is often named like a host, and is not the site's.
    folder_name = root.partition("://")[2].partition("/")[2].rpartition("/")[2]
    return Tree(location, place, wanted, folder_name, glob)
