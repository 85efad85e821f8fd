"""A crawl's answers, saved as a folder, a WARC or a pack."""

import gzip
import shutil

import pipeline
from support import write_files

SPEC = {
    "key": ["sku"],
    "history": True,
    "require": "h1",
    "fields": {"sku": "h1", "price": {"css": "b", "type": "int"}},
}
QUIET = {"workers": 1, "progress": False}


def record(path, status, body, kind="response", date="2020-01-01"):
    http = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\n\r\n{body}"
    head = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: http://{path}\r\n"
        f"WARC-Date: {date}T00:00:00Z\r\nContent-Length: {len(http)}"
    )
    return gzip.compress(f"{head}\r\n\r\n{http}\r\n\r\n".encode())


def save(folder, answers, form, number=0):
    """A crawl in place of the last one. In a folder, a failed page is an empty file."""
    shutil.rmtree(mirror := folder / "mirror", ignore_errors=True)
    if form == "folder":
        return write_files(mirror, {path: body for path, (_, body) in answers.items()})
    warc = b"".join(record(path, *answer) for path, answer in answers.items())
    write_files(mirror, {f"{number}.warc.gz": warc})
    if form == "pack":
        pipeline.pack(mirror, mirror := folder / "pack", allow_shrink=True, **QUIET)
    return mirror
