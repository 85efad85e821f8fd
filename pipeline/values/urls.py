"""Links as absolute URLs."""

import posixpath
import re
from urllib.parse import quote, unquote, urljoin, urlsplit

from pipeline.values.notation import Surroundings, storable, to_str

_READY = re.compile(r"https?://[a-z0-9.-]+(?::\d+)?/(?!.*/\.|\.)[!#-;=?-\[\]-_a-~]*")
_SITE = re.compile(r"(https?:)//[^/?#]+")
_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*):")
_PUNCTUATION = "!#$%&'()*+,/:;=?@[\\]^_{|}~"
# wget --convert-links points at the saved file: `item.php?id=7` is `item.php%3Fid=7.html`.
_SAVED_QUERY = re.compile(r"([^?#]*?)(?:%3F|@(?=[\w%\[\]-]+=))([^?#/]*?)(?:\.html|\.css)?(#.*)?")
_MAX_SAVED_LENGTH = 4096
_HOST_FOLDER = re.compile(r"[\w-]+(?:\.[\w-]+)+(?:(?::|%3A|\+)\d+)?")


def to_url(value: object, around: Surroundings) -> str:
    """The address that a browser would go to from the page."""
    href = storable(to_str(value))
    if _READY.fullmatch(href):
        return href
    if href[:1] == "/" and (site := _SITE.match(around.url or "")) and not around.base:
        url = site[1] + href if href[:2] == "//" else site[0] + href
        if _READY.fullmatch(url):
            return url
    href = re.sub(r"[\t\r\n]", "", href.strip())
    scheme = _SCHEME.match(href)
    if scheme and scheme[1].lower() == "javascript":
        raise ValueError("a script, not an address")
    if scheme and scheme[1].lower() not in ("http", "https"):
        return href
    path = re.split(r"[?#]", href, maxsplit=1)[0]
    href = path.replace("\\", "/") + href[len(path) :]
    try:
        parts = urlsplit(href if scheme else _resolved(href, around))
    except ValueError:
        raise ValueError("not a valid URL") from None
    if not parts.scheme or not parts.netloc:
        raise ValueError("relative, and the page's URL is unknown; set `base_url`")
    # Joining removes `..` from a link that was absolute already.
    path = urljoin("http://h", "/." + parts.path)[8:] if "/." in parts.path else parts.path
    user, at, host = parts.netloc.rpartition("@")
    rest = parts._replace(scheme="", netloc="", path="").geturl()
    return f"{parts.scheme}://{user}{at}{host.lower()}" + quote((path or "/") + rest, _PUNCTUATION)


def _resolved(href: str, around: Surroundings) -> str:
    own = around.url or ""
    if base := around.base:
        own = urljoin(own, base)
    elif own and not href.startswith("/"):
        if len(href) < _MAX_SAVED_LENGTH and (saved := _SAVED_QUERY.fullmatch(href)):
            href = f"{saved[1] or './'}?{unquote(saved[2])}{saved[3] or ''}"
        if href.startswith("../") and (other := _on_other_host(href, around)):
            return other
    if href.startswith("/") and "://" not in own:
        own = around.canonical or ""  # Its folder may differ from the page's, but not its site.
    return urljoin(own, href)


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
