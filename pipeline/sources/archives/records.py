"""One WARC record, and the page in it."""

import base64
import hashlib
import io
import re
from typing import IO, NamedTuple
from urllib.parse import unquote

from pipeline.errors import import_extra
from pipeline.globs import PathFilter
from pipeline.page import MAX_PAGE_BYTES, URL_ORIGINS, Page
from pipeline.sources import kinds
from pipeline.sources.base import Item, Skipped, Unreadable
from pipeline.sources.provenance import written_time
from pipeline.sources.streams import CUT_OFF, DamageError, expand
from pipeline.sources.urls import page_url, path_of
from pipeline.values.saved_names import with_bytes_quoted

_HeaderMap = import_extra("fastwarc", "warc").warc.HeaderMap
_MAX_HEAD_BYTES = 2**18
_LINE_ENDS = (b"\r\n", b"\n")
_IS_LENGTH = re.compile(r"[0-9]{1,15}").fullmatch
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]*)?\r?\n")
_AFTER_TYPE = re.compile(r"[;,\s]")
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I)
_HTML_TYPES = ("text/html", "application/xhtml+xml")
# The other types here are uninformative, so the content decides.
_PAGE_TYPES = (*_HTML_TYPES, "", "application/octet-stream", "application/unknown", "*/*")
_REDIRECTS = ("301", "302", "303", "307", "308")
_GONE = ("404", "410")
_CODING = re.compile(r"gzip|deflate|br\b|zstd")


Headers = dict[str, str]


class Record(NamedTuple):
    """Header names are in lower case, and the HTTP status is the header `:status`."""

    warc: Headers
    http: Headers | None
    """None unless the record holds an HTTP response."""
    media_type: str
    body: bytes
    """Empty if the media type rules out a page."""


def read_record(
    first_line: bytes, stream: IO[bytes], with_body: bool, verify: bool = False
) -> Record:
    """The record that starts with `first_line`, which was just read from `stream`.

    With `verify`, a page is held to its record's digest. Compressed files have checksums instead.
    """
    if not first_line.startswith(b"WARC/"):
        raise DamageError(CUT_OFF if b"WARC/".startswith(first_line) else "no record starts there")
    warc = _parse(first_line + _read_head(stream, _MAX_HEAD_BYTES))
    if not _IS_LENGTH(length := warc.get("content-length", "")):
        raise DamageError("a record's header is incomplete")
    kind = warc["warc-type"] = warc.get("warc-type", "").lower()
    left, http, media_type, body = int(length), None, "", b""
    heads = b""
    if with_body and kind in ("response", "resource", "revisit"):
        if _holds_http(warc) and (kind == "response" or (kind == "revisit" and left)):
            # Interim answers, such as 103 Early Hints, come before the real one.
            while not http or (left and http[":status"] in ("100", "102", "103")):
                head = _read_head(stream, min(left, _MAX_HEAD_BYTES))
                left, http, heads = left - len(head), _parse(head), heads + head
        if (media_type := _media_type(http or warc)) in _PAGE_TYPES and kind != "revisit":
            body = stream.read(min(left, MAX_PAGE_BYTES + 1))
            left -= len(body)
    if left:
        stream.seek(left, io.SEEK_CUR)
    if (end := stream.readline(2)) not in _LINE_ENDS:
        raise DamageError("a record's length is wrong" if end.strip() else CUT_OFF)
    if verify and body and not left and not _fits(warc.get("warc-block-digest", ""), heads, body):
        raise DamageError("a record does not match its digest")
    return Record(warc, http, media_type, body)


def item_of(record: Record, prefix: str, wanted: PathFilter) -> Item | None:
    """What a record counts as. DNS answers and the crawler's notes count as nothing."""
    warc, http = record.warc, record.http
    kind = warc.get("warc-type")
    is_missed = kind == "metadata" and "pipeline-missed" in warc
    if not is_missed and kind not in ("response", "resource", "revisit", "conversion", "request"):
        return None
    url = with_bytes_quoted(_target(warc))
    # `pipeline render` notes the path that the page had in its own source.
    if path := unquote(warc.get("pipeline-path", "")):
        url = "" if url.startswith("urn:") else url
    elif url.startswith(("metadata:", "dns:", "urn:")):
        return None
    else:
        path = prefix + path_of(url)
    skipped = _without_page(record, path)
    if wanted and not wanted.keeps(path):
        # A failed listing explains why wanted pages are missing, so it counts even if left out.
        return skipped if skipped and skipped.reason == "not_served" else None
    if skipped:
        return skipped
    if http and not http[":status"]:
        return Unreadable(path, "the record holds no HTTP response; fetch the page again")
    try:
        return _page(record, path, url)
    except DamageError as error:
        return Unreadable(path, f"the saved response is damaged: {error}; fetch the page again")


def _without_page(record: Record, path: str) -> Skipped | None:
    """Why a record holds no page, if its type or its status says so."""
    kind, status = record.warc["warc-type"], record.http[":status"] if record.http else ""
    if kind in ("request", "metadata"):
        return Skipped(path, "no answer" if kind == "request" else "not fetched", "not_served")
    if status in _REDIRECTS:
        return Skipped(path, "redirect", "redirect")
    if status in _GONE:
        return Skipped(path, f"HTTP {status}", "gone")
    if kind in ("response", "resource") and status in ("", "200", "203"):
        return None
    if kind == "revisit":
        return Skipped(path, kind, "revisit" if status < "400" else "not_served")
    # An error's media type is that of its explanation. A success states that of the resource.
    is_other = kind == "conversion" or (status[:1] == "2" and record.media_type not in _PAGE_TYPES)
    message = f"HTTP {status}" if kind == "response" else kind
    return Skipped(path, message, "not_a_page" if is_other else "not_served")


def _page(record: Record, path: str, url: str) -> Item:
    warc, http, media_type, body = record
    if media_type not in _PAGE_TYPES:
        return Skipped(path, "not HTML")
    is_labelled = media_type in _HTML_TYPES
    if warc.get("warc-truncated") or warc.get("warc-segment-number"):
        if not is_labelled:
            return Skipped(path, "not HTML")
        raise DamageError("the crawler kept only a part of it")
    if http and len(body) <= MAX_PAGE_BYTES:
        body = _decoded(body, http)
    charset = _CHARSET.search((http or warc).get("content-type", ""))
    if not isinstance(html := kinds.html_in(body, path, is_labelled), bytes):
        return html
    # What release 0.1.0 rendered does not say whether it came from a mirror.
    unstated = "" if "pipeline-path" in warc else "record"
    return Page(
        html,
        path,
        page_url(url) or None,
        charset[1] if charset else None,
        written_time(warc.get("warc-date", "")),
        media_type == "application/xhtml+xml",
        URL_ORIGINS.get(warc.get("pipeline-url-origin", unstated)),
    )


def _decoded(body: bytes, http: Headers) -> bytes:
    """Some crawlers store the body decoded, yet keep the headers that say how it was sent."""
    transfer = http.get("transfer-encoding", "").lower()
    length = http.get("content-length", "")
    if "chunked" in transfer:
        body = _unchunked(body) if _CHUNK.match(body) else body
    elif _IS_LENGTH(length) and len(body) < int(length):
        raise DamageError(f"it has {len(body):,} of its {int(length):,} bytes")
    codings = f"{http.get('content-encoding', '').lower()},{transfer}"
    for coding in reversed(_CODING.findall(codings)):
        if len(body) > MAX_PAGE_BYTES:
            break
        try:
            body = expand(body, coding, MAX_PAGE_BYTES)
        except DamageError:
            if not body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
                raise
    return body


def _unchunked(body: bytes) -> bytes:
    chunks: list[bytes] = []
    position = 0
    while header := _CHUNK.match(body, position):
        if not (size := int(header[1], 16)):
            return b"".join(chunks)
        position = header.end() + size
        chunks.append(body[header.end() : position])
    raise DamageError(CUT_OFF)


def _fits(digest: str, *block: bytes) -> bool:
    """Crawlers write a digest in base 16, 32 or 64. One of an unknown kind passes."""
    name, _, stated = digest.partition(":")
    if (name := name.lower().replace("-", "")) not in ("sha1", "sha256", "sha512", "md5"):
        return True
    found = hashlib.new(name, b"".join(block), usedforsecurity=False).digest()
    forms = (base64.b32encode, base64.b16encode, base64.b64encode, base64.urlsafe_b64encode)
    return any(
        form(found).decode().rstrip("=").lower() == stated.rstrip("=").lower() for form in forms
    )


def _read_head(stream: IO[bytes], limit: int) -> bytes:
    lines = []
    while line := stream.readline(limit):
        lines.append(line)
        limit -= len(line)
        if line in _LINE_ENDS:
            break
    return b"".join(lines)


def _parse(head: bytes) -> Headers:
    headers = _HeaderMap()
    try:
        headers.parse(io.BytesIO(head))
    except (OSError, ValueError):
        raise DamageError("a header cannot be parsed") from None
    named = {
        name.decode("latin-1").lower(): value.decode(errors="backslashreplace")
        for name, value in headers.items_bytes()
    }
    return named | {":status": str(headers.status_code or "")}


def _holds_http(warc: Headers) -> bool:
    return _media_type(warc) == "application/http" or _target(warc).lower().startswith("http")


def _target(warc: Headers) -> str:
    return warc.get("warc-target-uri", "").removeprefix("<").removesuffix(">")


def _media_type(headers: Headers) -> str:
    return _AFTER_TYPE.split(headers.get("content-type", ""), maxsplit=1)[0].lower()
