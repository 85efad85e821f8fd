"""Links as absolute URLs."""

import posixpath
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from ada_url import join_url

from pipeline.values.notation import Surroundings, storable, to_str

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:")
# wget --convert-links points at the saved file: `item.php?id=7` is `item.php%3Fid=7.html`.
_SAVED_QUERY = re.compile(r"([^?#]*?)(?:%3F|@(?=[\w%\[\]-]+=))([^?#/]*?)(?:\.html|\.css)?(#.*)?")
_MAX_SAVED_LENGTH = 4096
_HOST_FOLDER = re.compile(r"[\w-]+(?:\.[\w-]+)+(?:(?::|%3A|\+)\d+)?")


def to_url(value: object, around: Surroundings) -> str:
    """The address that a browser would go to from the page."""
    href = storable(to_str(value)).strip()
    is_absolute = href.startswith(("https://", "http://"))
    base = href if is_absolute else _base(href, around)
    if not base and not _SCHEME.match(href):
        raise ValueError("relative, and the page's URL is unknown; set `base_url`")
    if base and not (is_absolute or href.startswith("/") or around.base):
        href = _as_published(href, around)
    try:
        url = join_url(base or href, href)
    except ValueError:
        raise ValueError("not a valid URL") from None
    if url.startswith("javascript:"):
        raise ValueError("a script, not an address")
    return url


def _base(href: str, around: Surroundings) -> str | None:
    """The address that the link is relative to."""
    if base := around.base:
        with suppress(ValueError):
            return join_url(_own_address(base, around) or base, base)
    return _own_address(href, around)


def _own_address(href: str, around: Surroundings) -> str | None:
    """The page's URL, or else one that does as well for this link."""
    if around.url or not href.startswith("/"):
        return around.url
    # The canonical URL's folder may differ from the page's, but not its site.
    canonical = around.canonical
    return canonical if canonical and "://" in canonical else None


def _as_published(href: str, around: Surroundings) -> str:
    """A relative link as it was before wget converted it."""
    if len(href) < _MAX_SAVED_LENGTH and not _SCHEME.match(href):
        if saved := _SAVED_QUERY.fullmatch(href):
            href = f"{saved[1] or './'}?{unquote(saved[2])}{saved[3] or ''}"
        if href.startswith("../"):
            return _on_other_host(href, around) or href
    return href


def _on_other_host(href: str, page: Surroundings) -> str | None:
    """A converted link that leaves the page's host folder for the one beside it."""
    own = urlsplit(page.url or "")
    way_out = "../" * own.path.count("/")
    host, slash, rest = href.removeprefix(way_out).partition("/")
    if not (way_out and href.startswith(way_out) and slash and _HOST_FOLDER.fullmatch(host)):
        return None
    folder = posixpath.basename(posixpath.normpath(posixpath.join(page.path, way_out)))
    if not folder.lower().startswith(own.hostname or "/"):
        return None
    return f"{own.scheme}://{unquote(host).replace('+', ':')}/{rest}"
