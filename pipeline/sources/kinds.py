"""Telling pages from the other files of a mirror, by name and then by content."""

import gzip
import io
import re
import zlib

from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources.base import Item, Skipped, Unreadable

HEAD_BYTES = 4096
_HTML = frozenset({"html", "htm", "xhtml", "shtml", "xht"})
_SCRIPTS = frozenset({"php", "asp", "aspx", "jsp", "cfm", "cgi", "pl", "do"})
_ASSETS = frozenset({
    "7z", "apk", "atom", "avi", "avif", "bmp", "bz2", "css", "csv", "dmg", "doc", "docx", "eot",
    "eps", "epub", "exe", "flac", "flv", "gif", "heic", "ico", "iso", "jpeg", "jpg", "js", "json",
    "m4a", "m4v", "map", "mjs", "mkv", "mov", "mp3", "mp4", "mpeg", "mpg", "odt", "ogg", "otf",
    "parquet", "pdf", "png", "ppt", "pptx", "psd", "rar", "rss", "svg", "svgz", "swf", "tif",
    "tiff", "ttf", "txt", "wasm", "wav", "webm", "webmanifest", "webp", "wmv", "woff", "woff2",
    "xls", "xlsx", "xml", "yaml", "yml",
})  # fmt: skip
_JUNK_FOLDERS = frozenset({"__MACOSX", "hts-cache", ".git"})
_GZIP = b"\x1f\x8b"
_BINARY = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"%PDF-", b"PK\x03\x04", b"RIFF", b"wOF", b"\0\0")
_TAG = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|(html|head|body|meta|title|link|script|style|div|p"
    r"|a|b|br|h[1-6]|table|span|ul|section|article|main|form|font|center|iframe)[\s/>])"
    r"|[^{[].*?<(html|body)[\s>]",
    re.I | re.S,
)


def extension(name: str) -> str:
    """The extension that says what a file is. wget appends a query after `?`, or `@` on Windows."""
    last = name.lower().removesuffix(".gz").rpartition(".")[2]
    if last in _HTML or ("?" not in name and "@" not in name):
        return last if "." in name else ""
    stem = re.split(r"\?|@(?=.*=)|(?<=\.\w\w)@|(?<=\.\w\w\w)@|(?<=\.\w\w\w\w)@", name)[0]
    return stem.lower().rpartition(".")[2] if "." in stem else ""


def ignore_reason(name: str) -> str | None:
    """Why a file of this name is not opened at all, if it is not."""
    if name.startswith("._") or name.endswith(".orig") or name == ".DS_Store":
        return "leftovers of tools"
    return "assets" if extension(name) in _ASSETS else None


def is_junk_folder(name: str) -> bool:
    """Whether a folder of this name holds only what a tool left behind."""
    return name in _JUNK_FOLDERS


def judge(body: bytes, path: str, url: str | None = None, charset: str | None = None) -> Item:
    """The page in `body`, or why there is none."""
    if body.startswith(_GZIP):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_PAGE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            return Unreadable(path, f"damaged gzip data ({error}); save the page again")
    if len(body) > MAX_PAGE_BYTES:
        return judge_oversized(body[:HEAD_BYTES], path)
    if not body:
        return Skipped(path, "empty")
    return Page(body, path, url, charset) if _is_html(body, path) else Skipped(path, "not HTML")


def judge_oversized(head: bytes, path: str) -> Item:
    """The verdict on a file past the size limit, from its first bytes."""
    if not _is_html(head, path):
        return Skipped(path, "not HTML")
    return Unreadable(
        path, f"over the page size limit of {MAX_PAGE_BYTES >> 20} MB; split or exclude it"
    )


def _is_html(body: bytes, path: str) -> bool:
    if body.startswith(_BINARY):
        return False
    if path.endswith(".html") or (kind := extension(path.rpartition("/")[2])) in _HTML:
        return True
    head = Page(body[:HEAD_BYTES], path, charset="latin1").text
    return bool(_TAG.match(head)) or (kind in _SCRIPTS and head.lstrip()[:1] in ("<", ""))
