"""A page's style sheets and images, out of its own mirror. They go into the page as text."""

import base64
import mimetypes
import re
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from pipeline.crawl.capture import urls
from pipeline.crawl.render.mirror import Mirror, address_of, archive_of
from pipeline.globs import PathFilter
from pipeline.page import Page
from pipeline.sources.base import Input
from pipeline.sources.opening import open_source
from pipeline.suggest.conditions import as_glob
from pipeline.web.folder import Folder
from pipeline.web.snapshot import Image, Sheet, Snapshot, inert

_MAX_BYTES = 24 * 2**20
_MAX_FILES = 1000
_MAX_IMPORT_DEPTH = 3
# Finding a file in a tar or a WARC means reading all of it.
_MAX_SEARCHED_BYTES = 256 * 2**20
_REFERENCE = re.compile(
    r"""@import\s*(?:url\(\s*)?["']?(?P<sheet>[^"'()\s;]{1,2000})["']?\s*\)?(?P<media>[^;{}]{0,200});"""
    r"""|url\(\s*["']?(?!data:)(?P<image>[^"'()]{1,2000})["']?\s*\)""",
    re.I,
)
Find = Callable[[str], tuple[bytes, str | None] | None]


def with_assets(snapshot: Snapshot, page: Page, source: Path, folder: Folder) -> str:
    """The snapshot's markup, with those of its files that `source` holds inside `folder`."""
    opened = open_source(source, PathFilter([as_glob(page.path)]))
    allows = folder.input_check(source)
    listed = (file for files in opened.list(Counter()) for file in files if allows(file))
    inputs = _searchable(list(listed))
    own = next((file for file in inputs if _may_hold(file, page)), None)
    if page.url_origin in ("browser", "canonical"):  # Its URL says nothing of where files lie.
        page = replace(page, url=None)
    address = address_of(page)
    base, pieces = urls.resolve(snapshot.base, address) or address, snapshot.pieces
    with closing(Mirror(getattr(opened, "place", None), inputs, folder.holds)) as mirror:
        assets = _Assets(partial(mirror.find, own, page) if own else lambda url: None)
        # Style sheets matter most, so they come first while there is room.
        styled = [assets.sheet(one, base) if isinstance(one, Sheet) else one for one in pieces]
        return "".join(one if isinstance(one, str) else assets.source(one, base) for one in styled)


def _may_hold(file: Input, page: Page) -> bool:
    archive = archive_of(file)
    return page.path.startswith(archive.prefix) if archive else file.path == page.path


def _searchable(inputs: list[Input]) -> list[Input]:
    size = sum(one.size for one in set(map(archive_of, inputs)) if one and one.kind != "zip")
    return inputs if size <= _MAX_SEARCHED_BYTES else []


class _Assets:
    def __init__(self, find: Find) -> None:
        self._find, self._room, self._files = find, _MAX_BYTES, _MAX_FILES

    def sheet(self, sheet: Sheet, base: str) -> str:
        css = self._linked(sheet.href, base, 0) if sheet.href else self._filled(sheet.css, base, 0)
        return f"<style>{inert(_under(sheet.media, css))}</style>"

    def source(self, image: Image, base: str) -> str:
        found = next(filter(None, (self._image(each, base) for each in image.addresses)), None)
        return f' src="{found}"' if found else ""

    def _linked(self, href: str, base: str, depth: int) -> str:
        url, body, _ = self._read(href, base) if depth <= _MAX_IMPORT_DEPTH else ("", b"", None)
        return self._filled(body.decode("utf-8-sig", errors="replace"), url, depth)

    def _filled(self, css: str, base: str, depth: int) -> str:
        def content(found: re.Match[str]) -> str:
            if found["sheet"]:
                return _under(found["media"], self._linked(found["sheet"], base, depth + 1))
            is_image = (_type_of(found["image"]) or "").startswith("image/")
            image = is_image and self._image(found["image"], base)
            return f"url({image})" if image else "none"

        return _REFERENCE.sub(content, css)

    def _image(self, href: str, base: str) -> str | None:
        url, body, label = self._read(href, base)
        # A browser tells the other formats by their content.
        kind = "svg+xml" if "svg" in (label or _type_of(url) or "") else "png"
        return f"data:image/{kind};base64,{base64.b64encode(body).decode()}" if body else None

    def _read(self, href: str, base: str) -> tuple[str, bytes, str | None]:
        self._files -= 1
        url = urls.resolve(href.strip(), base) if self._files >= 0 else None
        if url and (found := self._find(url)) and len(found[0]) <= self._room:
            self._room -= len(found[0])
            return url, *found
        return "", b"", None


def _type_of(url: str) -> str | None:
    with suppress(ValueError):
        return mimetypes.guess_type(urlsplit(url).path.partition("%3F")[0])[0]
    return None


def _under(media: str, css: str) -> str:
    return f"@media {media} {{\n{css}\n}}" if media.strip() not in ("", "all") else css
