"""WARC records, each in a gzip member that states its own length.

The length tells a record that a kill cut short from damage, and lets a reader list the records.
"""

import io
import os
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Literal
from urllib.parse import quote
from uuid import uuid4

import msgspec
from fastwarc.warc import HeaderMap
from msgspec.structs import replace
from zlib_ng import zlib_ng

from pipeline.page import Page
from pipeline.sources.archives.fetched_warcs import HEAD, MAGIC
from pipeline.sources.streams import ZlibError

_TAIL = struct.Struct("<II")
_LEVEL = 2
_TIME = "%Y-%m-%dT%H:%M:%SZ"
_ENTRY = "Pipeline-Entry"
_BLANK_LINE = b"\r\n\r\n"
# Others, such as Set-Cookie, may hold credentials.
_KEPT_HEADERS = ("Content-Language", "Last-Modified", "ETag")
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_XHTML = "application/xhtml+xml"


class Capture(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What is known of one URL, or of one page of a rendered source."""

    key: str
    kind: Literal["page", "redirect", "left out", "gone", "end"] = "page"
    """Only earlier releases noted a listing's `end`."""
    detail: str = ""
    """Where a redirect leads, why there is no page, or what makes a page's path unique."""
    stamp: str = ""
    """What the page was made from and how. With another, it has to be made again."""
    round: int = 0
    """How many refetches had been asked for when the site last gave this."""
    is_listing: bool = False
    saved_in: int = 0
    """The round of its record. `round` goes on rising while the page is found unchanged."""
    saved: str = ""
    """Of a rendered page: when its original was saved, and how that got its URL."""
    loads: tuple[str, ...] = ()
    """The URLs that its scripts asked the mirror for."""
    answers: int = 0
    """A digest of what they got."""
    validators: dict[str, str] | None = None
    """The headers that ask the site for this page only if it has changed."""


def validators_of(headers: Mapping[str, str] | HeaderMap) -> dict[str, str]:
    """A page that was changed in the second of its answer may change again under the same time."""
    found = {condition: headers.get(name) or "" for name, condition in _CONDITIONS.items()}
    unfit = ("", headers.get("Date"))
    return {name: text for name, text in found.items() if text not in unfit and text.isprintable()}


def encode_page(
    entry: Capture, page: Page, status: int = 200, headers: Mapping[str, str] = {}
) -> bytes:
    """A response record, from which a source gives the page under its own path."""
    # Whatever the server called it, since readers pass over a page that is labelled as plain text.
    label = page.content_type or "text/html"
    label = label.replace("text/html", _XHTML) if page.is_xhtml else label
    kept = {name: text for name in _KEPT_HEADERS if (text := headers.get(name, "")).isprintable()}
    http = {"Content-Type": label, "Content-Length": str(len(page.body)), **kept}
    head = _head(f"HTTP/1.1 {status} OK", http)
    fields = {
        "WARC-Target-URI": _one_line(page.url) if page.url else f"urn:page:{quote(page.path)}",
        "Content-Type": "application/http;msgtype=response",
        "Pipeline-Path": quote(page.path),
        "Pipeline-URL-Origin": page.url_origin or "record",
    }
    # A rendered page keeps the time and the links of the saved page that it was made from.
    if page.time:
        fields["WARC-Date"] = f"{page.time:{_TIME}}"
    return _encode("response", entry, fields, head, page.body)


def encode_note(entry: Capture) -> bytes:
    """A metadata record, which readers do not take for a page."""
    fields = {"WARC-Target-URI": entry.key, "Content-Type": "text/plain"}
    return _encode("metadata", entry, fields, f"{entry.kind}: {entry.detail}".encode())


def encode_missed(key: str) -> bytes:
    """A metadata record, by which readers count a URL or a path as not fetched."""
    fields = {"WARC-Target-URI": _one_line(key), "Pipeline-Missed": "true"}
    if "://" not in key:
        fields |= {"WARC-Target-URI": f"urn:page:{quote(key)}", "Pipeline-Path": quote(key)}
    return _encode("metadata", Capture(key, "left out"), fields)


def encode_departure(entry: Capture) -> bytes:
    """A response record, by which readers know that a page is gone or has moved."""
    status = "410 Gone" if entry.kind == "gone" else "301 Moved Permanently"
    fields = {"WARC-Target-URI": entry.key, "Content-Type": "application/http;msgtype=response"}
    return _encode("response", entry, fields, _head(f"HTTP/1.1 {status}", {}))


def decode_page(member: bytes, url: str) -> Page:
    """The page in a response record."""
    _, http, body = _split(member)
    kind, _, charset = _parse(http)["Content-Type"].partition("; charset=")
    return Page(body.removesuffix(_BLANK_LINE), "", url, charset or None, is_xhtml=kind == _XHTML)


def scan(file: IO[bytes]) -> Iterator[tuple[Capture, int, int]]:
    """Each record's entry, offset and size, up to the first that is not whole."""
    offset, end = 0, os.fstat(file.fileno()).st_size
    with suppress(struct.error, ZlibError, ValueError, msgspec.DecodeError):
        while True:
            magic, size, _ = HEAD.unpack(head := file.read(HEAD.size))
            if magic != MAGIC or not HEAD.size < size <= end - offset:
                return
            warc, http, _ = _split(head + file.read(size - HEAD.size))
            entry = msgspec.json.decode(_parse(warc).get(_ENTRY) or "", type=Capture)
            if entry.kind == "page" and entry.validators is None:  # As release 0.2.0 wrote it.
                entry = replace(entry, validators=validators_of(_parse(http)))
            yield entry, offset, size
            offset += size


def is_torn_end(file: IO[bytes], offset: int) -> bool:
    """Whether the rest of the file is one unfinished record, or zeros left by a power cut."""
    file.seek(offset)
    head = file.read(HEAD.size)
    if not MAGIC.startswith(head[: len(MAGIC)].rstrip(b"\0")):
        return False
    if len(head) == HEAD.size:
        file.seek(offset + max(HEAD.unpack(head)[1], HEAD.size))
    return not any(piece.strip(b"\0") for piece in iter(lambda: file.read(2**20), b""))


def _one_line(url: str) -> str:
    return url if url.isprintable() else quote(url, safe="%/:=&?~#+!$,;'@()*[]")


def _split(member: bytes) -> list[bytes]:
    return zlib_ng.decompress(member, 31).split(_BLANK_LINE, 2)


def _parse(head: bytes) -> HeaderMap:
    headers = HeaderMap()
    headers.parse(io.BytesIO(head + _BLANK_LINE))
    return headers


def _head(first_line: str, fields: Mapping[str, object]) -> bytes:
    """Empty fields are left out."""
    lines = [first_line, *(f"{name}: {value}" for name, value in fields.items() if value != "")]
    return "\r\n".join(lines).encode() + _BLANK_LINE


def _encode(kind: str, entry: Capture, fields: Mapping[str, str], *block: bytes) -> bytes:
    """Python's gzip module cannot write the extra field with the lengths."""
    common = {
        "WARC-Type": kind,
        "WARC-Date": f"{datetime.now(UTC):{_TIME}}",
        "WARC-Record-ID": f"<{uuid4().urn}>",
        "Content-Length": sum(map(len, block)),
    }
    head = _head("WARC/1.1", {**common, **fields, _ENTRY: msgspec.json.encode(entry).decode()})
    packed = zlib_ng.compress(record := b"".join([head, *block, _BLANK_LINE]), _LEVEL, -15)
    tail = _TAIL.pack(zlib_ng.crc32(record), len(record))
    return HEAD.pack(MAGIC, HEAD.size + len(packed) + len(tail), len(record)) + packed + tail
