"""WARC records, each in a gzip member that states its own length.

The length tells a record that a kill cut short from damage, and lets a scan leap over the pages.
"""

import io
import os
import struct
from collections.abc import Iterator, Mapping
from typing import IO, Literal
from urllib.parse import quote

import msgspec
from fastwarc.warc import HeaderMap, WarcRecord, WarcRecordType
from msgspec.structs import replace
from zlib_ng import zlib_ng

from pipeline.page import Page
from pipeline.sources.archives.fetched_warcs import HEAD, MAGIC
from pipeline.sources.streams import ZlibError

_TAIL = struct.Struct("<II")
_LEVEL = 2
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


class Damaged(Exception):
    """There is no whole record at `offset`."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


def validators_of(headers: Mapping[str, str] | HeaderMap) -> dict[str, str]:
    """A page that was changed in the second of its answer may change again under the same time."""
    found = {condition: headers.get(name) or "" for name, condition in _CONDITIONS.items()}
    unfit = ("", headers.get("Date"))
    return {name: text for name, text in found.items() if text not in unfit and text.isprintable()}


def encode_page(
    entry: Capture, page: Page, status: int = 200, headers: Mapping[str, str] | None = None
) -> bytes:
    """A response record, from which a source gives the page under its own path."""
    http = HeaderMap()
    http.status_line = f"HTTP/1.1 {status} OK"
    # Whatever the server called it, since readers pass over a page that is labelled as plain text.
    label = page.content_type or "text/html"
    http["Content-Type"] = label.replace("text/html", _XHTML) if page.is_xhtml else label
    http["Content-Length"] = str(len(page.body))
    for name in _KEPT_HEADERS:
        if headers and (value := headers.get(name)) and value.isprintable():
            http[name] = value
    fields = {
        "WARC-Target-URI": _one_line(page.url) if page.url else f"urn:page:{quote(page.path)}",
        "Content-Type": "application/http;msgtype=response",
        "Pipeline-Path": quote(page.path),
    }
    # A rendered page keeps the time and the links of the saved page that it was made from.
    if page.time:
        fields["WARC-Date"] = f"{page.time:%Y-%m-%dT%H:%M:%SZ}"
    fields["Pipeline-URL-Origin"] = page.url_origin or "record"
    return _encode(WarcRecordType.response, entry, fields, _serialized(http), page.body)


def encode_note(entry: Capture) -> bytes:
    """A metadata record, which readers do not take for a page."""
    fields = {"WARC-Target-URI": entry.key, "Content-Type": "text/plain"}
    return _encode(WarcRecordType.metadata, entry, fields, f"{entry.kind}: {entry.detail}".encode())


def encode_missed(url: str) -> bytes:
    """A metadata record, which readers count as a page that was not fetched."""
    fields = {"WARC-Target-URI": _one_line(url), "Pipeline-Missed": "true"}
    return _encode(WarcRecordType.metadata, Capture(url, "left out"), fields)


def encode_departure(entry: Capture) -> bytes:
    """A response record, by which readers know that a page is gone or has moved."""
    status = "410 Gone" if entry.kind == "gone" else "301 Moved Permanently"
    fields = {"WARC-Target-URI": entry.key, "Content-Type": "application/http;msgtype=response"}
    head = f"HTTP/1.1 {status}".encode()
    return _encode(WarcRecordType.response, entry, fields, head, _BLANK_LINE)


def decode_page(member: bytes, url: str) -> Page:
    """The page in a response record."""
    _, head, body = zlib_ng.decompress(member, 31).split(_BLANK_LINE, 2)
    kind, _, charset = _parse(head + _BLANK_LINE)["Content-Type"].partition("; charset=")
    return Page(body.removesuffix(_BLANK_LINE), "", url, charset or None, is_xhtml=kind == _XHTML)


def scan(file: IO[bytes], verify: bool) -> Iterator[tuple[Capture, int, int]]:
    """Each record's entry, offset and size. Only with `verify` are whole records read."""
    offset, end = 0, os.fstat(file.fileno()).st_size
    while offset < end:
        file.seek(offset)
        try:
            magic, size, _ = HEAD.unpack(head := file.read(HEAD.size))
            if magic != MAGIC or not HEAD.size < size <= end - offset:
                raise Damaged(offset)
            if verify:
                text = zlib_ng.decompress(head + file.read(size - HEAD.size), 31)
            else:
                text, inflater = b"", zlib_ng.decompressobj(-15)
                while text.count(_BLANK_LINE) < 2 and (piece := file.read(1024)):
                    text += inflater.decompress(piece)
            entry = msgspec.json.decode(_parse(text).get(_ENTRY) or "", type=Capture)
            if entry.kind == "page" and entry.validators is None:  # As release 0.2.0 wrote it.
                http = _parse(text.split(_BLANK_LINE, 2)[1] + _BLANK_LINE)
                entry = replace(entry, validators=validators_of(http))
        except (struct.error, ZlibError, ValueError, msgspec.DecodeError):
            raise Damaged(offset) from None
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


def _parse(head: bytes) -> HeaderMap:
    headers = HeaderMap()
    headers.parse(io.BytesIO(head))
    return headers


def _serialized(headers: HeaderMap) -> bytes:
    headers.write(stream := io.BytesIO())
    return stream.getvalue()


def _encode(
    kind: WarcRecordType, entry: Capture, fields: Mapping[str, str], *block: bytes
) -> bytes:
    record = WarcRecord()
    record.init_headers(kind)
    record.headers["Content-Length"] = str(sum(map(len, block)))
    for name, value in {**fields, _ENTRY: msgspec.json.encode(entry).decode()}.items():
        record.headers[name] = value
    return _gzip_member(b"".join([_serialized(record.headers), *block, _BLANK_LINE]))


def _gzip_member(record: bytes) -> bytes:
    """Python's gzip module cannot write an extra field."""
    packed = zlib_ng.compress(record, _LEVEL, -15)
    size = HEAD.size + len(packed) + _TAIL.size
    tail = _TAIL.pack(zlib_ng.crc32(record), len(record))
    return b"".join([HEAD.pack(MAGIC, size, len(record)), packed, tail])
