"""Telling pages from the other files of a mirror, by name and then by content."""

import html
import io
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import IO
from urllib.parse import unquote

from pipeline.globs import ARCHIVE_ENDINGS
from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources.base import Item, Skipped, Unreadable
from pipeline.sources.provenance import HEAD_BYTES as HEAD_BYTES
from pipeline.sources.provenance import mentions, saved_from, saved_page
from pipeline.sources.streams import (
    GZIP,
    DamageError,
    JoinedStream,
    chunks_of,
    compression_of,
    expand,
)
from pipeline.sources.urls import url_of
from pipeline.values.saved_links import saved_with

# Says from a file's path why it is not opened at all, if it is not.
IgnoreReason = Callable[[str], str | None]

ARCHIVES = "archives"
ASSETS = "assets"
SAVED_PARTS = "parts of saved pages"
# Where `fetch` and `render` keep their own files.
BOOKKEEPING = "_pipeline"
_SAVED_ENDINGS = (".html", ".htm", ".xhtml")
_TOO_LARGE = f"over the page size limit of {MAX_PAGE_BYTES >> 20} MB; split or exclude it"
_HTML = frozenset({"html", "htm", "xhtml", "shtml", "xht"})
_SCRIPTS = frozenset({"php", "asp", "aspx", "jsp", "cfm", "cgi", "pl", "do"})
# A mirror has too many of these to open each one.
_MEDIA = frozenset({
    "avi", "avif", "bmp", "eot", "flac", "flv", "gif", "heic", "ico", "jpeg", "jpg", "m4a", "m4v",
    "mkv", "mov", "mp3", "mp4", "mpeg", "mpg", "ogg", "otf", "png", "svg", "svgz", "tif", "tiff",
    "ttf", "wav", "webm", "webp", "wmv", "woff", "woff2",
})  # fmt: skip
_ASSETS = _MEDIA | {
    "apk", "atom", "bz2", "cdx", "cdxj", "css", "csv", "dmg", "doc", "docx", "eps", "epub", "exe",
    "iso", "js", "json", "jsonl", "map", "mjs", "odt", "parquet", "pdf", "ppt", "pptx", "psd",
    "rss", "swf", "txt", "wasm", "webmanifest", "xls", "xlsx", "xml", "yaml", "yml",
}  # fmt: skip
# The folders of tools, and the snapshots and waste baskets of shares, which hold old pages.
JUNK_FOLDERS = frozenset({
    "__MACOSX", "hts-cache", ".git", ".ipynb_checkpoints", BOOKKEEPING,
    ".snapshot", ".snapshots", "~snapshot", "#snapshot", "@Recently-Snapshot", ".zfs", "@eaDir",
    "#recycle", ".recycle", "$RECYCLE.BIN", ".Trashes", ".Trash-1000",
    "System Volume Information",
})  # fmt: skip
_LEFTOVER_ENDINGS = (".orig", ".DS_Store", ".html~", ".htm~", ".html.bak", ".htm.bak")
LEFTOVERS = "leftovers of tools"
_ARCHIVE_EXTENSIONS = frozenset(
    ending.removesuffix(".gz").rpartition(".")[2]
    for endings in ARCHIVE_ENDINGS.values()
    for ending in endings
)
_HTTRACK_OWN = re.compile(
    rb"<title>(Local index|List of available projects) - HTTrack|<!-- Created by HTTrack", re.I
)
# The starts of images and the like, whatever their name or label says.
_BINARY = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"%PDF-", b"PK\x03\x04", b"RIFF", b"wOF", b"\0\0")
# These have HTML somewhere inside: WARC, ARC, MHTML and Safari's web archives.
_WRAPPERS = (b"WARC/", b"filedesc:", b"From: ", b"MIME-Version:", b"bplist")
_TAG = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|(html|head|body|meta|title|link|script|style|div|p"
    r"|a|b|br|h[1-6]|table|span|ul|section|article|main|form|font|center|iframe)[\s/>])"
    r"|[^{[].*?<(html|body)[\s>]",
    re.I | re.S,
)
# A document's first element, after an XML declaration, comments and a doctype, if it has them.
_ROOT = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?P<xml><\?xml\s+version)?(?(xml)[^>]*+>)"
    rb"(?:\s++|<\?[^>]*+>|<!--.*?-->|<!doctype\s++(?!html)[^>\[]*+(?:\[.*?\]\s*)?>)*+"
    rb"<(?:(?P<page>!doctype\s+html|(?:\w+:)?html[\s>])|(?P<name>[\w:.-]+))",
    re.I | re.S,
)
_EMBEDDED = re.compile(rb"""(?:\ssrc|<link\s[^<>]*?href)=["']?(?:\./)?([^"<>/]+/)""")
_FEEDS = (b"rss", b"feed", b"rdf:RDF", b"atom:feed")
_XML_ROOTS = (b"urlset", b"sitemapindex", b"opml")
_USUAL_STARTS = (b"<!DOCTYPE html", b"<!doctype html", b"<html")


def extension(name: str) -> str:
    """The extension that says what a file is. wget appends a query after `?`, or `@` on Windows."""
    last = name.lower().removesuffix(".gz").rpartition(".")[2]
    if last in _HTML or ("?" not in name and "@" not in name):
        return last if "." in name else ""
    stem = re.split(r"\?|@(?=.*=)|(?<=\.\w\w)@|(?<=\.\w\w\w)@|(?<=\.\w\w\w\w)@", name)[0]
    return stem.lower().rpartition(".")[2] if "." in stem else ""


def ignore_reason(path: str) -> str | None:
    """Why a file's name says that it is no page, if it does."""
    if path.endswith(".html") and "._" not in path:  # Nearly every file of a large mirror.
        return None
    name = path.rpartition("/")[2]
    # NFS renames a file that is deleted while open to `.nfs0001`.
    if name.startswith(("._", ".nfs")) or name.endswith(_LEFTOVER_ENDINGS):
        return LEFTOVERS
    kind = extension(name)
    if kind in _ARCHIVE_EXTENSIONS and archive_kind(name):
        return ARCHIVES
    return ASSETS if kind in _ASSETS else None


def may_be_misnamed(path: str, root: str = "", wrapped: bool = False) -> bool:
    """Whether an asset's name may be that of a page, as `wiki/Node.js` and `File:Oak.jpg` are."""
    if ignore_reason(path) != ASSETS:
        return False
    kind = extension(name := path.rpartition("/")[2])
    if kind == "js" or ":" in name or "%3A" in name:
        return True
    return kind not in _MEDIA and url_of(path, root, wrapped) is not None


def is_whole_page(head: bytes) -> bool:
    """Whether a file starts as an HTML document does, which no asset does."""
    return bool((root := _ROOT.match(head)) and root["page"])


def possible_owners(path: str) -> list[str]:
    """For `Oak_files/a.html`, the pages such as `Oak.html` that a browser may have saved it for."""
    stem = saved_with(path)
    return [stem + ending for ending in _SAVED_ENDINGS] if stem else []


def saved_folders(item_at: Callable[[str], Item | None]) -> Callable[[str], bool]:
    """A test of whether a file lies in the folder that a browser saved with a page."""

    @lru_cache(maxsize=64)
    def is_saved(folder: str) -> bool:
        page = next(filter(None, map(item_at, possible_owners(folder))), None)
        return isinstance(page, Page) and is_browser_copy(page)

    return lambda path: is_saved(path[: path.rfind("/") + 1])


def is_browser_copy(page: Page) -> bool:
    """Whether a browser saved this page. A site may have `config_files/` beside `config.html`."""
    if saved_from(page.body):
        return True
    # Firefox leaves no comment. Its copies lie outside any site, and load their parts.
    is_in_site = page.url and page.url_origin in ("name", "httrack")
    found = () if is_in_site else set(_EMBEDDED.findall(page.body))
    folders = (html.unescape(unquote(each)) for each in found)
    return posixpath.splitext(posixpath.basename(page.path))[0] in map(saved_with, folders)


def _xml_reason(body: bytes) -> str | None:
    """Why this is no page, if it is XML other than XHTML. wget saves `/feed/` as `index.html`."""
    if body.startswith(_USUAL_STARTS):
        return None
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = Page(body[:HEAD_BYTES], "").text.encode()
    if not (root := _ROOT.match(body)) or not (name := root["name"]):
        return None
    if name in _FEEDS:
        return "a feed"
    # Some pages are fragments, or have a tag before <html>.
    is_xml = name in _XML_ROOTS or (root["xml"] and not _TAG.match(f"<{name.decode()}>"))
    return "XML" if is_xml else None


def archive_kind(name: str) -> str | None:
    """Which kind of archive a file of this name is, if any."""
    name = name.lower()
    return next((kind for kind, ends in ARCHIVE_ENDINGS.items() if name.endswith(ends)), None)


def kind_by_content(file: IO[bytes]) -> str | None:
    """Which kind of archive a file is, if any."""
    with suppress(DamageError):
        if codec := compression_of(file):
            file = io.BufferedReader(JoinedStream(chunks_of(file, codec)))
        head = file.read(262)
        if head[257:] == b"ustar":
            return "tar"
        if head.startswith(b"filedesc:"):
            return "unread"
        return {b"PK\3\4": "zip", b"WARC": "warc"}.get(head[:4])
    return None


def has_page_name(path: str) -> bool:
    """Whether the name alone says that this is a page."""
    kind = extension(path.rpartition("/")[2])
    return kind in _HTML or kind in _SCRIPTS


def is_in_junk_folder(path: str) -> bool:
    """Whether any folder on this path holds only what a tool left behind."""
    return not JUNK_FOLDERS.isdisjoint(path.split("/")[:-1])


def judge(body: bytes, path: str, url: str | None = None, time: datetime | None = None) -> Item:
    """The page in a saved file, or why there is none. `url` is what the file's name suggests."""
    is_usual = body.startswith(_USUAL_STARTS) and path.endswith(".html")
    if not is_usual or len(body) > MAX_PAGE_BYTES:
        if not isinstance(content := html_in(body, path), bytes):
            return content
        body = content
    if mentions(body, b"HTTrack") and _HTTRACK_OWN.search(body, 0, HEAD_BYTES):
        return Skipped(path, "written by HTTrack")
    return saved_page(body, path, url, time)


def html_in(body: bytes, path: str, is_labelled: bool = False) -> bytes | Skipped | Unreadable:
    """The HTML in a file or a response, or why there is none. A server may have labelled it so."""
    if body.startswith(GZIP):
        try:
            body = expand(body, "gzip", MAX_PAGE_BYTES)
        except DamageError as error:
            return Unreadable(path, f"damaged gzip file: {error}; save the page again")
    if len(body) > MAX_PAGE_BYTES:
        return judge_oversized(body[:HEAD_BYTES], path, is_labelled)
    return _unless_html(body, path, is_labelled) or body


def judge_oversized(head: bytes, path: str, is_labelled: bool = False) -> Skipped | Unreadable:
    """The verdict on a file past the size limit, from its first bytes."""
    return _unless_html(head, path, is_labelled) or Unreadable(path, _TOO_LARGE, reason="too_large")


def _unless_html(body: bytes, path: str, is_labelled: bool) -> Skipped | None:
    if not body:
        return Skipped(path, "empty", "empty")
    is_html = not body.startswith(_BINARY) and (is_labelled or _seems_html(body, path))
    reason = _xml_reason(body) or (None if is_html else "not HTML")
    return Skipped(path, reason) if reason else None


def _seems_html(body: bytes, path: str) -> bool:
    if path.endswith(".html") or (kind := extension(path.rpartition("/")[2])) in _HTML:
        return True
    if body.startswith(_WRAPPERS):
        return False
    head = Page(body[:HEAD_BYTES], path, charset="latin1").text
    return (
        bool(_TAG.match(head))
        or is_whole_page(body)
        or (kind in _SCRIPTS and head.lstrip()[:1] in ("<", ""))
    )
