"""A mirror's links lead to its files. These give them the URLs that those files have as pages."""

import hashlib
import posixpath
import re
from urllib.parse import unquote, urlsplit

from pipeline.values.notation import Surroundings
from pipeline.values.saved_names import (
    MEANINGFUL_ESCAPE,
    SCRIPT,
    WINDOWS_QUERY,
    origin_of,
    quoted,
    unmangled,
    without_index,
)

_LINK = re.compile(r"([^?#]*/|)([^/?#]*)(\?[^#]*|)(.*)", re.S)
_URL = re.compile(r"(https?://([^/]*))([^?#]*)(\?[^#]*|)(.*)", re.S)
_IS_PLAIN = re.compile(r"(?!index\.html)[\w-]*(?:\.html?)?", re.A).fullmatch
_MEANINGFUL_IN_PATH = re.compile(r"%(?=2[5F]|3F)")
_ASSET = re.compile(rf"(?!\.[sx]?html?$|{SCRIPT}$)\.[a-zA-Z]\w{{1,4}}$")
# What browsers call the folder beside a saved page, in their users' languages.
_SAVED_PARTS = re.compile(
    r"(.*?[^/])(?:[_.]files|-Dateien|_fichiers|_archivos|_arquivos|_ficheiros|_bestanden|_file"
    r"|_pliki|_soubory|[_-]filer|_tiedostot|_elemei|_dosyalar)/"
)


def saved_with(path: str) -> str | None:
    """For `Oak_files/a.png`, `Oak`: the name under which a browser would have saved its page."""
    return found[1] if (found := _SAVED_PARTS.match(path)) else None


def as_published(href: str, page: Surroundings) -> str:
    """A link that is relative to the page's folder, as it was before the page was saved."""
    parts = _LINK.fullmatch(href)
    assert parts
    folder, name, query, fragment = parts.groups()
    origin = page.url_origin
    if origin == "record" or not name:
        return href
    if origin in ("httrack", "browser", "canonical"):
        file = _file(folder + name, page)
        if origin == "browser" and saved_with(file) == posixpath.splitext(page.path)[0]:
            raise ValueError("a copy that the browser saved, which does not keep its address")
        if url := page.url_at(file):
            return _beside(url, page) + fragment
        if origin != "httrack":
            return href
        saved, name = name, without_hash(name, query)
        if name != saved and name.endswith(".html") and name != "index.html":
            raise ValueError("HTTrack renamed it, and the file that has its URL is missing")
    elif query:  # wget escapes the escapes in a file's name.
        query = query.replace("%252F", "%2F")
    elif not _IS_PLAIN(name):
        name = _wget_name(name, is_sure=origin == "name")
    href = folder + name + query + fragment
    if href.startswith("../"):
        return _on_other_host(href, page) or href
    return href if folder else f"./{href}"


def as_mirrored(url: str, page: Surroundings) -> str:
    """A link to a page of the same site, in the one spelling that a file's name gives."""
    link, own = _URL.fullmatch(url), _URL.fullmatch(page.url or "")
    if not link or not own or link[2] != own[2] or _ASSET.search(link[3]):
        return url
    path, query = link[3], link[4]
    if page.url_origin == "name":
        path = _respelled(path, _MEANINGFUL_IN_PATH)
        query = _respelled(query.replace("/", "%2F"), MEANINGFUL_ESCAPE)
    return own[1] + without_index(path) + query + link[5]


def _respelled(text: str, meaningful: re.Pattern[str]) -> str:
    if not re.search(r"[%|^`{}]", text):
        return text
    kept = re.sub(r"%[0-9a-fA-F]{2}", lambda escape: escape[0].upper(), text)
    return quoted(unquote(meaningful.sub("%25", kept), errors="backslashreplace"))


def _wget_name(name: str, is_sure: bool) -> str:
    """`--convert-links` makes `item.php?id=7` into `item.php%3Fid=7.html`."""
    has_query = "%3F" in name or WINDOWS_QUERY.search(name)
    if not has_query and (not is_sure or (_ASSET.search(name) and ".htm" not in name)):
        return name
    file = unquote(re.sub(r"%(?=2[fF])", "%25", name), errors="backslashreplace")
    return unmangled(file.removesuffix(".css") if has_query else file)


def without_hash(name: str, query: str) -> str:
    """HTTrack names `a.png?v=1` `a3860.png`, after the start of the query's MD5."""
    stem, dot, ending = name.rpartition(".")
    mark = hashlib.md5(query[1:].encode(), usedforsecurity=False).hexdigest()[:4]
    return stem.removesuffix(mark) + dot + ending if query else name


def _file(href: str, page: Surroundings) -> str:
    name = unquote(href, errors="surrogateescape")
    return posixpath.normpath(posixpath.join(posixpath.dirname(page.path), name))


def _beside(url: str, page: Surroundings) -> str:
    """Another file's URL, moved as the page's own was by a spec's `base_url`."""
    saved = _URL.fullmatch(page.url_at(page.path) or "")
    if saved and page.url and url.startswith(f"{saved[1]}/"):
        rest = saved[0].removeprefix(saved[1])
        if page.url.endswith(rest):
            return page.url.removesuffix(rest) + url.removeprefix(saved[1])
    return url


def _on_other_host(href: str, page: Surroundings) -> str | None:
    """A converted link that leaves the page's host folder for the one beside it."""
    own = urlsplit(page.url or "")
    way_out = "../" * own.path.count("/")
    host, slash, rest = href.removeprefix(way_out).partition("/")
    if not (way_out and href.startswith(way_out) and slash):
        return None
    folder = posixpath.basename(posixpath.normpath(posixpath.join(page.path, way_out)))
    # Where the host's folder is the source itself, the path does not name it.
    if folder != "." and not folder.lower().startswith(own.hostname or "/"):
        return None
    origin = origin_of(unquote(host))
    return origin and f"{origin}/{rest}"
