"""One spelling for each URL, and the host that it belongs to."""

import ipaddress
import re
from urllib.parse import quote, urljoin, urlsplit

from w3lib.url import safe_url_string

_MAX_LENGTH = 8000
_PARTS = re.compile(r"(https?)://(?:[^/?#]*@)?([^/?#]+)([^?#]*)(\?[^#]+)?", re.I)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[\w.~-]", re.A)
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")


def resolve(link: str, base: str = "", encoding: str = "utf-8") -> str | None:
    """The http(s) URL that `link` leads to, less user, password and fragment; else None.

    `encoding` is that of the page with the link, which browsers use for the query.
    """
    try:
        path, mark, query = link.strip().partition("#")[0].partition("?")
        if not link.isascii():
            path = _NOT_ASCII.sub(lambda found: _escape_stray_bytes(found[0]), path)
            query = _NOT_ASCII.sub(lambda found: _escape(found[0], encoding), query)
        parts = _PARTS.match(safe_url_string(urljoin(base, path.replace("\\", "/") + mark + query)))
    except ValueError:
        return None
    if not parts or parts.end() > _MAX_LENGTH:
        return None
    scheme = parts[1].lower()
    host = parts[2].lower().removesuffix(":443" if scheme == "https" else ":80")
    rest = _ESCAPE.sub(_plainest, (parts[3] or "/") + (parts[4] or ""))
    return f"{scheme}://{host}{rest}"


def host_of(url: str) -> str:
    """A resolved URL's host, with the port if it is not the usual one."""
    return url.split("/", 3)[2]


def origin_of(url: str) -> str:
    """A resolved URL's scheme and host."""
    return url[: url.index("/", 8)]


def is_internal(url: str) -> bool:
    """Whether a URL's host is plainly not on the internet. Names are not looked up."""
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def with_query(url: str, query: str) -> str:
    """`url` with the parameters of `query` set, and its others kept."""
    names = {pair.partition("=")[0] for pair in query.split("&")}
    kept = [p for p in urlsplit(url).query.split("&") if p and p.partition("=")[0] not in names]
    return f"{url.partition('?')[0]}?{'&'.join([*kept, query])}"


def _plainest(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


def _escape(text: str, encoding: str) -> str:
    if encoding.startswith(("utf", "UTF")):
        return quote(text, errors="surrogateescape")
    return quote(text, encoding=encoding, errors="xmlcharrefreplace")  # As browsers do.


def _escape_stray_bytes(text: str) -> str:
    """Headers may hold bytes that are not UTF-8. Real letters stay: they may be a host's name."""
    return text if text.isprintable() else quote(text, errors="surrogateescape")
