"""Where and when a file was saved, as far as the page itself says so."""

import html
import re
from datetime import UTC, datetime
from functools import lru_cache

# Every page is searched, and these are five times as fast as the methods of `bytes`.
from stringzilla import find, rfind

from pipeline.page import Page, UrlOrigin
from pipeline.sources.urls import page_url
from pipeline.values.saved_names import origin_of, with_bytes_quoted, without_index

HEAD_BYTES = 4096
_XHTML_ENDINGS = (".xhtml", ".xht", ".xhtml.gz", ".XHTML", ".xml")
_HTTRACK = re.compile(
    rb"<!-- Mirrored from (?:(https?)://)?([^/\s]+)(/.*?)? by HTTrack(?:[^>]*?, (\w{3}, [^>]*GMT))?"
)
_SINGLE_FILE = re.compile(rb"with SingleFile\w*\s+url: (\S+)(?:\s+saved date: ([^(\n]+))?")
_SAVED_FROM = re.compile(rb"<!-- saved from url=\(\d+\)(https?://\S+?)\s*-->")
# The link belongs in <head>. A page without one would otherwise be searched to its end.
_CANONICAL_BYTES = 2**17
_ATTRIBUTE = re.compile(rb"""([^\s=/>]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*))""")
_LINK_TAG = re.compile(rb"""<link(?:[\s/](?:[^>"']|"[^"]*"|'[^']*')*+)>""", re.I)
_MAX_TAG_BYTES = 4096
_USUAL_CANONICAL = re.compile(rb'<link rel="canonical" href="(https?://\w[!#-%(-[\]-~]*)" ?/?>')


def saved_page(body: bytes, path: str, named: str | None, time: datetime | None) -> Page:
    """The page in a file whose name gives the URL `named`, and that was last changed at `time`."""
    url = named
    origin: UrlOrigin = "name"
    if mentions(body, b"HTTrack") and (found := _HTTRACK.search(body, 0, 2 * HEAD_BYTES)):
        scheme, host, rest, date = map(_text, found.groups(b""))
        site = origin_of(host, scheme or None) or f"{scheme or 'https'}://{host}"
        url, origin = without_index(page_url(site + rest.replace("#", "%23"))), "httrack"
        time = written_time(date) or time
    elif mentions(body, b"SingleFile") and (found := _SINGLE_FILE.search(body, 0, 2 * HEAD_BYTES)):
        url, origin = page_url(_text(found[1])), "browser"
        time = written_time(_text(found[2] or b"").strip()) or time
    elif not named:
        if address := saved_from(body):
            url, origin = page_url(address), "browser"
        elif address := _canonical(body):
            url, origin = page_url(address), "canonical"
    return Page(body, path, url, None, time, path.endswith(_XHTML_ENDINGS), origin)


def mentions(body: bytes, word: bytes) -> bool:
    """Whether a word is at a page's start, where tools leave their notes."""
    return bool(find(body, word, 0, HEAD_BYTES) >= 0)


def saved_from(body: bytes) -> str | None:
    """The URL in the comment that a browser's "Save page as" adds."""
    found = _SAVED_FROM.search(body, 0, HEAD_BYTES) if mentions(body, b"saved from") else None
    return _text(found[1]) if found else None


def file_time(seconds: float | None) -> datetime | None:
    """A file's time. Archives that hide it write zero."""
    try:
        return datetime.fromtimestamp(seconds, UTC) if seconds else None
    except (ValueError, OverflowError, OSError):
        return None


@lru_cache(maxsize=16)
def written_time(text: str) -> datetime | None:
    """A time as ISO 8601, FTP, HTTP or JavaScript writes it. Without a zone, it is in UTC."""
    try:
        if text[:4].isdigit():
            moment = datetime.fromisoformat(re.sub(r"^(\d{8})(?=\d)", r"\1T", text))
        else:
            from email.utils import parsedate_to_datetime

            moment = parsedate_to_datetime(re.sub(r"GMT(?=[+-])", "", text))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def _canonical(body: bytes) -> str | None:
    """Found without parsing: a page's URL is needed before any parser sees the page."""
    at = searched = 0
    while (at := find(body, b"anonical", at + 1, _CANONICAL_BYTES)) >= 0:
        start = rfind(body, b"<", max(searched, at - _MAX_TAG_BYTES), at)
        searched = at
        if start >= 0 and (usual := _USUAL_CANONICAL.match(body, start, start + _MAX_TAG_BYTES)):
            if not (end := _end_of_text(body, start)):
                return usual[1].decode()
            at = searched = end
            continue
        if start < 0 or not (tag := _LINK_TAG.match(body, start, start + _MAX_TAG_BYTES)):
            continue
        values = {name.lower(): b"".join(value) for name, *value in _ATTRIBUTE.findall(tag[0])}
        if b"canonical" not in values.get(b"rel", b"").lower().split():
            continue
        if end := _end_of_text(body, start):
            at = searched = end
            continue
        # Without its semicolon, `&copy` in an attribute is no character reference.
        href = re.sub(r"&#?\w+;", lambda m: html.unescape(m[0]), _text(values.get(b"href", b"")))
        found = re.match(r"\s*(https?:)?(//[^/\s].*)", href, re.I)
        return (found[1] or "https:") + found[2].strip() if found else None
    return None


def _end_of_text(body: bytes, at: int) -> int | None:
    """Where the comment or script ends that `at` is inside of, if there is one."""
    for opening, closing in ((b"<!--", b"-->"), (b"<script", b"</script")):
        if (start := rfind(body, opening, 0, at)) >= 0 and find(body, closing, start, at) < 0:
            return end if (end := find(body, closing, at)) >= 0 else len(body)
    return None


def _text(data: bytes) -> str:
    return with_bytes_quoted(data.decode(errors="backslashreplace"))
