"""Telling pages from the other files of a mirror, by name and then by content."""

import re
from collections.abc import Callable

from pipeline.page import MAX_PAGE_BYTES, Page
from pipeline.sources.base import Item, Skipped, Unreadable
from pipeline.sources.globs import ARCHIVE_ENDINGS
from pipeline.sources.streams import GZIP, DamageError, expand
from pipeline.sources.urls import httrack_url

# Says from a file's name why it is not opened at all, if it is not.
IgnoreReason = Callable[[str], str | None]

ARCHIVES = "archives"
WARCS = "WARC files"
HEAD_BYTES = 4096
TOO_LARGE = f"over the page size limit of {MAX_PAGE_BYTES >> 20} MB; split or exclude it"
_HTML = frozenset({"html", "htm", "xhtml", "shtml", "xht"})
_XHTML_ENDINGS = (".xhtml", ".xht", ".xhtml.gz")
_SCRIPTS = frozenset({"php", "asp", "aspx", "jsp", "cfm", "cgi", "pl", "do"})
_ASSETS = frozenset({
    "7z", "apk", "atom", "avi", "avif", "bmp", "bz2", "cdx", "cdxj", "css", "csv", "dmg", "doc",
    "docx", "eot", "eps", "epub", "exe", "flac", "flv", "gif", "heic", "ico", "iso", "jpeg", "jpg",
    "js", "json", "m4a", "m4v", "map", "mjs", "mkv", "mov", "mp3", "mp4", "mpeg", "mpg", "odt",
    "ogg", "otf", "parquet", "pdf", "png", "ppt", "pptx", "psd", "rar", "rss", "svg", "svgz", "swf",
    "tif", "tiff", "ttf", "txt", "wasm", "wav", "webm", "webmanifest", "webp", "wmv", "woff",
    "woff2", "xls", "xlsx", "xml", "yaml", "yml",
})  # fmt: skip
# The folders of tools, and the snapshots and waste baskets of shares, which hold old pages.
_JUNK_FOLDERS = frozenset({
    "__MACOSX", "hts-cache", ".git", ".ipynb_checkpoints", "_pipeline",
    ".snapshot", ".snapshots", "~snapshot", "#snapshot", "@Recently-Snapshot", ".zfs", "@eaDir",
    "#recycle", ".recycle", "$RECYCLE.BIN", ".Trashes", ".Trash-1000",
    "System Volume Information",
})  # fmt: skip
_LEFTOVER_ENDINGS = (".orig", ".DS_Store", ".html~", ".htm~", ".html.bak", ".htm.bak")
_LEFTOVERS = "leftovers of tools"
_ARCHIVE_EXTENSIONS = frozenset(
    ending.removesuffix(".gz").rpartition(".")[2]
    for endings in ARCHIVE_ENDINGS.values()
    for ending in endings
)
_HTTRACK_OWN = re.compile(
    rb"<title>(Local index|List of available projects) - HTTrack|<!-- Created by HTTrack", re.I
)
_BINARY = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"%PDF-", b"PK\x03\x04", b"RIFF", b"wOF", b"\0\0")
# These have HTML somewhere inside: WARC, ARC, MHTML and Safari's web archives.
_WRAPPERS = (b"WARC/", b"filedesc:", b"From: ", b"MIME-Version:", b"bplist")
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
    if name.endswith(".html") and name[0] != ".":  # Nearly every file of a large mirror.
        return None
    # NFS renames a file that is deleted while open to `.nfs0001`.
    if name.startswith(("._", ".nfs")) or name.endswith(_LEFTOVER_ENDINGS):
        return _LEFTOVERS
    kind = extension(name)
    if kind in _ARCHIVE_EXTENSIONS and (archive := archive_kind(name)):
        return WARCS if archive == "warc" else ARCHIVES
    return "assets" if kind in _ASSETS else None


def member_ignore_reason(path: str) -> str | None:
    """The same for a whole path, where folders cannot be left out as they are met."""
    return _LEFTOVERS if is_in_junk_folder(path) else ignore_reason(path.rpartition("/")[2])


def archive_kind(name: str) -> str | None:
    """Which kind of archive a file of this name is, if any."""
    name = name.lower()
    return next((kind for kind, ends in ARCHIVE_ENDINGS.items() if name.endswith(ends)), None)


def has_page_name(path: str) -> bool:
    """Whether the name alone says that this is a page."""
    kind = extension(path.rpartition("/")[2])
    return kind in _HTML or kind in _SCRIPTS


def is_junk_folder(name: str) -> bool:
    """Whether a folder of this name holds only what a tool left behind."""
    return name in _JUNK_FOLDERS


def is_in_junk_folder(path: str) -> bool:
    """Whether any folder on this path is one."""
    return not _JUNK_FOLDERS.isdisjoint(path.split("/")[:-1])


def judge(body: bytes, path: str, url: str | None = None) -> Item:
    """The page in a saved file, or why there is none. `url` is what the file's name suggests."""
    if body.startswith(GZIP):
        try:
            body = expand(body, "gzip", MAX_PAGE_BYTES)
        except DamageError as error:
            return Unreadable(path, f"damaged gzip file: {error}; save the page again")
    if len(body) > MAX_PAGE_BYTES:
        return judge_oversized(body[:HEAD_BYTES], path)
    if not body:
        return Skipped(path, "empty")
    if not _is_html(body, path):
        return Skipped(path, "not HTML")
    if body.find(b"HTTrack", 0, HEAD_BYTES) >= 0:
        if _HTTRACK_OWN.search(body, 0, HEAD_BYTES):
            return Skipped(path, "written by HTTrack")
        url = httrack_url(body[: 2 * HEAD_BYTES]) or url
    return Page(body, path, url, is_xhtml=path.lower().endswith(_XHTML_ENDINGS))


def judge_oversized(head: bytes, path: str) -> Item:
    """The verdict on a file past the size limit, from its first bytes."""
    return Unreadable(path, TOO_LARGE) if _is_html(head, path) else Skipped(path, "not HTML")


def is_binary(body: bytes) -> bool:
    """Whether these bytes are an image or the like, whatever their name or label says."""
    return body.startswith(_BINARY)


def _is_html(body: bytes, path: str) -> bool:
    if body.startswith(_BINARY):
        return False
    if path.endswith(".html") or (kind := extension(path.rpartition("/")[2])) in _HTML:
        return True
    if body.startswith(_WRAPPERS):
        return False
    head = Page(body[:HEAD_BYTES], path, charset="latin1").text
    return bool(_TAG.match(head)) or (kind in _SCRIPTS and head.lstrip()[:1] in ("<", ""))
