"""Archives of our own making, and what a source gives without a run."""

import gzip
import io
import tarfile
import zipfile
from collections import Counter

from pipeline import Page
from pipeline.sources.base import Skipped, Unreadable
from pipeline.sources.opening import open_source


def _bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def tar_of(files, codec="", **options):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode=f"w:{codec}", **options) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(_bytes(content))
            archive.addfile(entry, io.BytesIO(_bytes(content)))
    return sink.getvalue()


def record(kind, url, block, media_type="application/http; msgtype=response", more=""):
    head = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n{more}"
        f"Content-Type: {media_type}\r\nContent-Length: {len(_bytes(block))}\r\n\r\n"
    )
    return head.encode() + _bytes(block) + b"\r\n\r\n"


def response(url, body, *headers, status="200 OK", media_type="text/html", more=""):
    lines = [f"HTTP/1.1 {status}", *[f"Content-Type: {media_type}"] * bool(media_type), *headers]
    return record("response", url, "\r\n".join([*lines, "", ""]).encode() + _bytes(body), more=more)


def gzipped(records, level=6):
    return b"".join(gzip.compress(each, level, mtime=0) for each in records)


class Contents:
    """A source's inputs, and its items by kind."""

    def __init__(self, location, wanted=None):
        source, self.ignored = open_source(location, wanted), Counter()
        self.inputs = [file for inputs in source.list(self.ignored) for file in inputs]
        items = [item for items in source.read(self.inputs) for item in items]
        self.pages = [item for item in items if isinstance(item, Page)]
        self.paths = sorted(page.path for page in self.pages)
        self.bodies = {page.path: page.body for page in self.pages}
        self.urls = {page.path: page.url for page in self.pages}
        self.skipped = dict(item[:2] for item in items if isinstance(item, Skipped))
        self.failed = {item.path: item.message for item in items if isinstance(item, Unreadable)}


def contents_of(folder, name, content, wanted=None):
    (folder / name).write_bytes(content)
    return Contents(folder / name, wanted)
