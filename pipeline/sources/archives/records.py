"""One WARC record, and the page in it."""

import io
import re
import zlib
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from pipeline.errors import import_extra
from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources import kinds
from pipeline.sources.base import Item, Skipped, Unreadable
from pipeline.sources.globs import PathFilter
from pipeline.sources.streams import CUT_OFF, GZIP, DamageError, expand
from pipeline.sources.urls import path_of

_HeaderMap = import_extra("fastwarc", "warc").warc.HeaderMap
_MAX_HEAD_BYTES = 2**18
_LINE_ENDS = (b"\r\n", b"\n")
_IS_LENGTH = re.compile(r"[0-9]{1,15}").fullmatch
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]*)?\r?\n")
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.I)
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = ("", "application/octet-stream", "unknown/unknown", "application/unknown", "*/*")


class Record(NamedTuple):
    """`warc` and `http` are fastwarc's header maps. `body` is empty if it cannot be a page."""

    warc: Any
    http: Any
    body: bytes


def read_record(first_line: bytes, stream: IO[bytes], with_body: bool) -> Record:
    """The record that starts with `first_line`, which was just read from `stream`."""
    if not first_line.startswith(b"WARC/"):
        raise DamageError(CUT_OFF if b"WARC/".startswith(first_line) else "no record starts there")
    warc = _parse(first_line + _read_head(stream, _MAX_HEAD_BYTES))
    if not _IS_LENGTH(length := warc.get("Content-Length", "")):
        raise DamageError("a record's header is incomplete")
    left, http, body = int(length), None, b""
    if with_body and (kind := warc.get("WARC-Type")) in ("response", "resource"):
        if kind == "response" and _holds_http(warc):
            head = _read_head(stream, min(left, _MAX_HEAD_BYTES))
            left, http = left - len(head), _parse(head)
        if _media_type(warc if http is None else http) in _HTML_TYPES + _UNKNOWN_TYPES:
            body = stream.read(min(left, MAX_PAGE_BYTES + 1))
            left -= len(body)
    if left:
        stream.seek(left, io.SEEK_CUR)
    if (end := stream.readline(2)) not in _LINE_ENDS:
        raise DamageError("a record's length is wrong" if end.strip() else CUT_OFF)
    return Record(warc, http, body)


def item_of(record: Record, prefix: str, wanted: PathFilter) -> Item | None:
    """What a record counts as. Requests, DNS answers and the crawler's notes count as nothing."""
    warc, http, _ = record
    kind = warc.get("WARC-Type")
    if kind not in ("response", "resource", "revisit", "conversion"):
        return None
    url = _target(warc)
    # `pipeline render` notes the path that the page had in its own source.
    if path := unquote(warc.get("Pipeline-Path", "")):
        url = "" if url.startswith("urn:") else url
    elif url.startswith(("metadata:", "dns:", "urn:")):
        return None
    else:
        path = prefix + path_of(url)
    if wanted and not wanted.keeps(path):
        return None
    if kind in ("revisit", "conversion"):
        return Skipped(path, kind)
    if http is not None and (status := http.status_code) not in (200, 203):
        if status is None:
            return Unreadable(path, "the record holds no HTTP response; fetch the page again")
        return Skipped(
            path, "redirect" if status in (301, 302, 303, 307, 308) else f"HTTP {status}"
        )
    try:
        return _page(record, path, url)
    except DamageError as error:
        return Unreadable(path, f"the saved response is damaged: {error}; fetch the page again")


def _page(record: Record, path: str, url: str) -> Item:
    warc, http, body = record
    media_type = _media_type(warc if http is None else http)
    if media_type not in _HTML_TYPES + _UNKNOWN_TYPES:
        return Skipped(path, "not HTML")
    is_labelled = media_type in _HTML_TYPES
    if warc.get("WARC-Truncated") or warc.get("WARC-Segment-Number"):
        if not is_labelled:
            return Skipped(path, "not HTML")
        raise DamageError("the crawler kept only a part of it")
    if http is not None and len(body) <= MAX_PAGE_BYTES:
        body = _decoded(body, http)
    charset = _CHARSET.search((warc if http is None else http).get("Content-Type", ""))
    if not is_labelled or body.startswith(GZIP):
        if not isinstance(judged := kinds.judge(body, path), Page):
            return judged
        body = judged.body
    if not body or kinds.is_binary(body):
        return Skipped(path, "not HTML" if body else "empty")
    if len(body) > MAX_PAGE_BYTES:
        return Unreadable(path, kinds.TOO_LARGE)
    return Page(body, path, url or None, charset[1] if charset else None)


def _decoded(body: bytes, http: Any) -> bytes:
    """Some crawlers store the body decoded, yet keep the headers that say how it was sent."""
    transfer = http.get("Transfer-Encoding", "").lower()
    length = http.get("Content-Length", "")
    if "chunked" in transfer:
        body = _unchunked(body) if _CHUNK.match(body) else body
    elif _IS_LENGTH(length) and len(body) < int(length):
        raise DamageError(f"it has {len(body):,} of its {int(length):,} bytes")
    codings = f"{http.get('Content-Encoding', '').lower()},{transfer}"
    for coding in reversed(re.findall(r"gzip|deflate|br\b|zstd", codings)):
        if len(body) > MAX_PAGE_BYTES:
            break
        try:
            body = _expanded(body, coding)
        except DamageError:
            if not body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
                raise
    return body


def _expanded(body: bytes, coding: str) -> bytes:
    if coding != "deflate" or not body:
        return body and expand(body, "brotli" if coding == "br" else coding, MAX_PAGE_BYTES)
    # Servers send deflate both with and without zlib's header.
    inflater = zlib.decompressobj(15 if body[0] & 15 == 8 else -15)
    try:
        body = inflater.decompress(body, MAX_PAGE_BYTES + 1)
    except zlib.error:
        raise DamageError("its deflate data is corrupt") from None
    if not inflater.eof and len(body) <= MAX_PAGE_BYTES:
        raise DamageError(CUT_OFF)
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


def _read_head(stream: IO[bytes], limit: int) -> bytes:
    lines = []
    while line := stream.readline(limit):
        lines.append(line)
        limit -= len(line)
        if line in _LINE_ENDS:
            break
    return b"".join(lines)


def _parse(head: bytes) -> Any:
    headers = _HeaderMap()
    try:
        headers.parse(io.BytesIO(head))
    except (OSError, ValueError):
        raise DamageError("a header cannot be parsed") from None
    return headers


def _holds_http(warc: Any) -> bool:
    return _media_type(warc) == "application/http" or _target(warc).lower().startswith("http")


def _target(warc: Any) -> str:
    return str(warc.get("WARC-Target-URI", "")).removeprefix("<").removesuffix(">")


def _media_type(headers: Any) -> str:
    return re.split(r"[;,\s]", headers.get("Content-Type", ""), maxsplit=1)[0].lower()
