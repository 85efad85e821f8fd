"""Between a page's URL and the name that a mirroring tool saves it under."""

import re
from functools import lru_cache
from urllib.parse import quote, unquote

from pipeline.sources.archives.copies import unnumbered
from pipeline.sources.globs import inside_archive

# Country codes are recognised by their length. A folder under any other ending, such as
# `site.backup`, is not taken for a host: no URL is better than a wrong one.
_ENDINGS = (
    "com|org|net|edu|gov|mil|int|info|biz|name|pro|mobi|aero|asia|coop|jobs|museum|travel|cat|"
    "shop|store|online|site|website|tech|app|dev|blog|news|wiki|xyz|club|cloud|market|shopping|"
    "agency|art|design|digital|life|live|link|media|space|studio|today|top|world|berlin|london|"
    "nyc|paris|example|test|invalid|local|localhost|internal|lan|onion|xn--[a-z0-9-]+|рф|"
    "(?!js|gz|xz|db)[a-z]{2}"
)
_TLS_PORTS = ("443", "8443")
# wget writes a port after `:`, or `+` on Windows. HTTrack writes it after `_`.
_HOST = re.compile(
    rf"(?:(?P<address>localhost|\d{{1,3}}(?:\.\d{{1,3}}){{3}})|(?:[\w-]+\.)+(?:{_ENDINGS}))"
    r"(?:[:+_](?P<port>\d{2,5}))?"
)
_SCRIPT = r"\.(?:php\d?|aspx?|jsp|cfm|cgi|pl|do)"
_IS_PLAIN = re.compile(r"(?!index\.html)[A-Za-z0-9_-]+(?:\.html?)?").fullmatch
_WINDOWS_QUERY = re.compile(rf"({_SCRIPT}|\.html?)@|@(?=.*=)")
_ADDED_ENDING = re.compile(rf"(\?.*|{_SCRIPT})\.html$", re.S)
_HTTRACK = re.compile(rb"<!-- Mirrored from (?:(https?)://)?([^/\s]+)(/.*?)? by HTTrack")
# Escapes without which two different URLs would get one path.
_MEANINGFUL = re.compile(r"%(?=2[56BF]|3[DF])", re.I)
_RAW_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")
_PARTS = re.compile(r"(?:[a-zA-Z][\w+.-]*:)?(?://(?:[^/?#]*@)?([^/?#]*))?([^?#]*)(\?[^#]*)?", re.S)


def url_of(path: str, root: str = "", wrapped: bool = False) -> str | None:
    """The URL that wget saved at `path`, in a source whose own folder is named `root`.

    With `wrapped`, the host's folder may lie inside one more, as is usual in an archive.
    """
    folder, _, name = path.rpartition("/")
    start = _folder_url(folder, root, wrapped)
    return start and start + (name if _IS_PLAIN(name) else _unmangled(name))


def httrack_url(head: bytes) -> str | None:
    """The URL in the comment that HTTrack adds to a page."""
    if not (found := _HTTRACK.search(head)):
        return None
    scheme, host, rest = (part.decode(errors="backslashreplace") for part in found.groups(b""))
    origin = f"{scheme}://{host}" if scheme else _origin(host) or f"https://{host}"
    return origin + _quoted(rest or "/")


def rebased(base: str, path: str, url: str | None) -> str:
    """A page's URL under a spec's `base_url`, given what its source knows."""
    host, start, _ = _split(base)
    origin, start = f"{base.partition(':')[0]}://{host}", f"{start.rstrip('/')}/"
    if url:
        rest = "".join(_split(url)[1:]) or "/"
        return origin + (rest if rest.startswith(start) else start + rest.lstrip("/"))
    folder, slash, name = inside_archive(unnumbered(path)).rpartition("/")
    return origin + start + _quoted(folder) + slash + _unmangled(name)


def path_of(url: str) -> str:
    """Where wget would save `url`."""
    host, path, query = _split(url)
    if not path or path.endswith("/"):
        path = f"{path or '/'}index.html"
    if "%" in url:
        path, query = (
            unquote(_MEANINGFUL.sub("%25", part), errors="backslashreplace")
            for part in (path, query)
        )
    if ".." in path:
        path = "/".join("%2E%2E" if name == ".." else name for name in path.split("/"))
    return (host.lower() + path).lstrip("/") + query.replace("/", "%2F")


def with_bytes_quoted(text: str) -> str:
    r"""`%E9` for `\xe9`, which is how a byte that is not UTF-8 shows in a path."""
    return _RAW_BYTE.sub(lambda byte: f"%{byte[1].upper()}", text)


def _split(url: str) -> tuple[str, str, str]:
    """Host, path and query. Unlike `urlsplit`, this accepts anything that a crawler wrote."""
    parts = _PARTS.match(url)
    assert parts
    return parts[1] or "", parts[2], parts[3] or ""


@lru_cache(maxsize=1024)
def _folder_url(folder: str, root: str, wrapped: bool) -> str | None:
    names = folder.split("/") if folder else []
    scheme = names.pop(0) if names[1:] and names[0] in ("http", "https") else None
    for host, *rest in filter(None, (names, [root, *names], names[1:] if wrapped else [])):
        if origin := _origin(host, scheme):
            return _quoted("/".join([origin, *rest, ""]))
    return None


def _origin(name: str, scheme: str | None = None) -> str | None:
    """Mirrors do not record the scheme. Named sites use https, and bare addresses seldom do."""
    if not (host := _HOST.fullmatch(name)):
        return None
    port = host["port"]
    scheme = scheme or ("http" if (port or host["address"]) and port not in _TLS_PORTS else "https")
    return f"{scheme}://{name[: -len(port) - 1]}:{port}" if port else f"{scheme}://{name}"


def _unmangled(name: str) -> str:
    """Undo wget's `@` for `?`, its added `.html`, a second download's `.1`, and gzip's `.gz`."""
    if "?" not in name:
        name = _WINDOWS_QUERY.sub(r"\1?", name, count=1)
    name = _ADDED_ENDING.sub(r"\1", re.sub(r"(\.html?)\.(?:gz|\d+)$", r"\1", name))
    return _quoted(re.sub(r"^index\.html(?=\?|$)", "", name))


def _quoted(text: str) -> str:
    text = with_bytes_quoted(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text))
    return quote(text, safe="/%?&=:@!$'()*+,;~[]")
