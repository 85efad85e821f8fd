"""The URL that a name in a mirror stands for. Pages and links share this, and so they agree."""

import re
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

# These need no look at the public suffix list, which takes 30 ms to load. Two letters are a
# country's code.
_KNOWN_ENDING = re.compile(
    r"com|org|net|example|test|invalid|local|localhost|internal|lan|(?!js|gz|xz|db)[a-z]{2}"
)
_TLS_PORTS = ("443", "8443")
# wget writes a port after `:`, or `+` on Windows. HTTrack writes it after `_`.
_HOST = re.compile(
    r"(?P<name>(?P<address>localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:]+\])"
    r"|(?:[\w-]+\.)+(?P<ending>[^\W_](?:[^\W_]|-)+))(?:[:+_](?P<port>\d{2,5}))?"
)
SCRIPT = r"\.(?:php\d?|aspx?|jsp|cfm|cgi|pl|do)"
# A name never starts with its query: wget puts `index.html` before it.
WINDOWS_QUERY = re.compile(rf"({SCRIPT}|\.html?)@|(?<=.)@(?=[^@=]*=)")
_ADDED_ENDING = re.compile(rf"(\?.*|{SCRIPT})\.html$", re.S)
_INDEX = re.compile(r"^([^?#]*/|)index\.html(?=[?#]|$)")
# Escapes without which two different URLs would get one name.
MEANINGFUL_ESCAPE = re.compile(r"%(?=2[56BF]|3[DF])", re.I)
_RAW_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")


@lru_cache(maxsize=1024)
def origin_of(folder: str, scheme: str | None = None) -> str | None:
    """The site that a folder is named after, if any.

    Mirrors do not record the scheme. Named sites use https, and bare addresses seldom do.
    """
    if not (host := _HOST.fullmatch(folder)) or not _is_top_level_domain(host["ending"]):
        return None
    name, port = host["name"].lower(), host["port"]
    scheme = scheme or ("http" if (port or host["address"]) and port not in _TLS_PORTS else "https")
    if port == {"http": "80", "https": "443"}.get(scheme):
        port = None
    origin = f"{scheme}://{name}:{port}" if port else f"{scheme}://{name}"
    return origin if origin.isascii() else as_a_browser_writes(origin).removesuffix("/")


def unmangled(name: str) -> str:
    """Undo wget's `@` for `?`, its added `.html`, a second download's `.1`, and gzip's `.gz`."""
    if "?" not in name:
        name = WINDOWS_QUERY.sub(r"\1?", name, count=1)
    name = _ADDED_ENDING.sub(r"\1", re.sub(r"(\.html?)\.(?:gz|\d+)$", r"\1", name))
    return quoted(without_index(name))


def without_index(url: str) -> str:
    """A mirror has one file for `a/` and `a/index.html`, so both go by the first."""
    return _INDEX.sub(r"\1", url) if "index.html" in url else url


def quoted(text: str) -> str:
    """A part of a URL, from a name in which only some characters are escaped."""
    text = with_bytes_quoted(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text))
    # Only Windows makes wget escape these two.
    text = quote(text, safe="/%?&=:@!$'()*+,;~[]").replace("%3A", ":").replace("%2A", "*")
    path, mark, query = text.partition("?")
    return path + mark + query.replace("'", "%27")


def with_bytes_quoted(text: str) -> str:
    r"""`%E9` for `\xe9`, which is how a byte that is not UTF-8 shows in a path."""
    return _RAW_BYTE.sub(lambda byte: f"%{byte[1].upper()}", text)


def as_a_browser_writes(url: str) -> str:
    """`url` in the form that links have. One that is not valid stays as it is."""
    from ada_url import normalize_url

    try:
        return normalize_url(url)
    except ValueError:
        return url


def _is_top_level_domain(ending: str | None) -> bool:
    if ending is None or _KNOWN_ENDING.fullmatch(ending):
        return True
    # A folder `site.zip` is an unpacked archive.
    return ending != "zip" and ending == ending.lower() and _suffixes().is_private(f"a.{ending}")


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=True)
