"""The URL that a link leads to, as the URL Standard spells it, and its parts."""

import ipaddress
import re
from collections.abc import Callable, Iterable
from urllib.parse import quote, urlsplit

from ada_url import join_url

_MAX_LENGTH = 8000
_PARTS = re.compile(r"(https?://)(?:[^/]*@)?([^#]*)")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")


def resolve(link: str, base: str = "", encoding: str = "utf-8") -> str | None:
    """The http(s) URL that `link` leads to, less user, password and fragment; else None.

    `encoding` is that of the page with the link, which browsers use for the query.
    """
    if not link.isascii():
        # A header may hold bytes that are not UTF-8.
        link = _STRAY_BYTES.sub(lambda found: quote(found[0], errors="surrogateescape"), link)
        if not encoding.lower().startswith("utf"):
            path, mark, query = link.partition("?")
            query = _NOT_ASCII.sub(lambda t: quote(t[0], "", encoding, "xmlcharrefreplace"), query)
            link = path + mark + query
    try:
        parts = _PARTS.match(join_url(base or link, link))
    except ValueError:
        return None
    return parts[1] + parts[2] if parts and parts.end() <= _MAX_LENGTH else None


def resolve_all(links: Iterable[str], base: str, encoding: str = "utf-8") -> list[str]:
    """The http(s) URLs that the links lead to, each once."""
    return list(dict.fromkeys(filter(None, (resolve(link, base, encoding) for link in links))))


def host_of(url: str) -> str:
    """A resolved URL's host, with the port if it is not the usual one."""
    return url.split("/", 3)[2]


def origin_of(url: str) -> str:
    """A resolved URL's scheme and host."""
    return url[: url.index("/", 8)]


def path_of(url: str) -> str:
    """A resolved URL's path, without the query."""
    return url[url.index("/", 8) :].partition("?")[0]


def leads_inside(url: str, target: str) -> bool:
    """Whether a public host points to one that is plainly not. Names are not looked up."""
    return _is_internal(target) and not _is_internal(url)


def pairs_of(url: str) -> list[str]:
    """The `name=value` parts of the query."""
    return [pair for pair in url.partition("?")[2].split("&") if pair]


def with_pairs(url: str, pairs: list[str]) -> str:
    """`url` with these as its query. If they are its own, its spelling stays."""
    if pairs == pairs_of(url):
        return url
    return url.partition("?")[0] + "?" * bool(pairs) + "&".join(pairs)


def without_pairs(url: str, is_unwanted: Callable[[str], object]) -> str:
    """`url` less some `name=value` parts of its query."""
    return with_pairs(url, [pair for pair in pairs_of(url) if not is_unwanted(pair)])


def _is_internal(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))
