"""Between a page's URL and the name that a mirroring tool saves it under."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

from msgspec.structs import replace

from pipeline.globs import inside_archive
from pipeline.page import Page
from pipeline.sources.archives.copies import unnumbered
from pipeline.values.saved_names import (
    MEANINGFUL_ESCAPE,
    as_a_browser_writes,
    origin_of,
    quoted,
    unmangled,
)

_IS_PLAIN = re.compile(r"(?!index\.html)[A-Za-z0-9_-]+(?:\.html?)?").fullmatch
_IS_PLAIN_URL = re.compile(r"https?://[a-z0-9.-]+[a-z](?!.*/\.)/[\w/.?&=+,~-]*", re.A).fullmatch
# Such as `2027-01-02`, `crawl-20270102`, `week-12`, or the last folder of `2027/01/02`.
is_dated = re.compile(r"\d\d").search
_PARTS = re.compile(r"(?:[a-zA-Z][\w+.-]*:)?(?://(?:[^/?#]*@)?([^/?#]*))?([^?#]*)(\?[^#]*)?", re.S)


def url_of(path: str, root: str = "", wrapped: bool = False) -> str | None:
    """The URL that wget saved at `path`, in a source whose own folder is named `root`.

    The host's folder is at the top or in a dated one. With `wrapped`, it may also lie inside any
    one folder, as is usual in an archive.
    """
    folder, _, name = path.rpartition("/")
    start = _folder_url(folder, root, wrapped)
    return start and start + (name if _IS_PLAIN(name) else unmangled(name))


def page_url(url: str) -> str:
    """A recorded URL as `_url` has it: spelled as a link to it is, and without a fragment."""
    return url if _IS_PLAIN_URL(url) else as_a_browser_writes(url.partition("#")[0])


def under_base_url(base: str | Mapping[str, str], page: Page) -> Page:
    """The page under a spec's `base_url`, which outranks what a page only says of itself."""
    path = page.path
    if not isinstance(base, str):
        if not (found := _in_folder(base, path) or _in_folder(base, inside_archive(path))):
            return page
        base, path = found
    if page.url and page.url_origin not in ("browser", "canonical"):
        return replace(page, url=rebased(base, path, page.url))
    return replace(page, url=rebased(base, path, None), url_origin="name")


def _in_folder(bases: Mapping[str, str], path: str) -> tuple[str, str] | None:
    """The URL of the nearest folder above `path` that has one, and the path below that folder."""
    folder = path
    while folder := folder.rpartition("/")[0]:
        if folder in bases:
            return bases[folder], path[len(folder) + 1 :]
    return None


def rebased(base: str, path: str, url: str | None) -> str:
    """A page's URL under a spec's `base_url`, given what its source knows."""
    base = page_url(base)
    host, start, _ = _split(base)
    origin, start = f"{base.partition(':')[0]}://{host}", f"{start.rstrip('/')}/"
    if url:
        rest = "".join(_split(url)[1:]) or "/"
        return origin + (rest if rest.startswith(start) else start + rest.lstrip("/"))
    folder, slash, name = inside_archive(unnumbered(path)).rpartition("/")
    return origin + start + quoted(folder) + slash + unmangled(name)


def path_of(url: str) -> str:
    """Where wget would save `url`."""
    host, path, query = _split(url)
    if not path or path.endswith("/"):
        path = f"{path or '/'}index.html"
    if "%" in url:
        path, query = (
            unquote(MEANINGFUL_ESCAPE.sub("%25", part), errors="backslashreplace")
            for part in (path, query)
        )
    if ".." in path:
        path = "/".join("%2E%2E" if name == ".." else name for name in path.split("/"))
    return (host.lower() + path).lstrip("/") + query.replace("/", "%2F")


def host_of(url: str) -> str:
    """The host and port, without `www.`."""
    return _bare(_split(url)[0])


def _split(url: str) -> tuple[str, str, str]:
    """Host, path and query. Unlike `urlsplit`, this accepts anything that a crawler wrote."""
    parts = _PARTS.match(url)
    assert parts
    return parts[1] or "", parts[2], parts[3] or ""


@lru_cache(maxsize=1024)
def _folder_url(folder: str, root: str, wrapped: bool) -> str | None:
    names = [root, *folder.split("/")] if folder else [root]
    found = None
    # A folder in the source goes before the source's own name.
    for at in (1, 0, *range(2, len(names))) if folder else (0,):
        name = names[at]
        scheme = names[at - 1] if at and names[at - 1] in ("http", "https") else None
        top = at - 1 if scheme else at
        in_dated = top > 1 and is_dated(names[top - 1])
        # A site has dated folders too, and a crawl's folder may be named after its site.
        if found and not (in_dated and _bare(name) == _bare(found[0])):
            continue
        if (top <= 1 + wrapped or in_dated) and (origin := origin_of(name, scheme)):
            found = name, origin + quoted("/".join(["", *names[at + 1 :], ""]))
    return found[1] if found else None


def _bare(host: str) -> str:
    return host.removeprefix("www.")
