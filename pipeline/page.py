"""A saved page, as every source yields it."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, get_args

import msgspec
from w3lib.encoding import (
    html_body_declared_encoding,
    html_encoding,
    html_to_unicode,
    http_content_type_encoding,
    read_bom,
)

MAX_PAGE_BYTES = 64 * 2**20
# A crawler's exact "record", the file's "name" as wget writes it, the comment of "httrack" or of a
# "browser", or the "canonical" link.
UrlOrigin = Literal["record", "name", "httrack", "browser", "canonical"]
URL_ORIGINS: dict[str, UrlOrigin] = {name: name for name in get_args(UrlOrigin)}


class Page(msgspec.Struct, frozen=True, gc=False):
    """One page: its bytes, its POSIX path inside the source, and what is known about it."""

    body: bytes
    path: str
    url: str | None = None
    charset: str | None = None
    """A charset declared outside the page, such as in an HTTP header."""
    time: datetime | None = None
    """When it was captured, in UTC: by its archive's or mirror's record, or else its file."""
    is_xhtml: bool = False
    """Whether its media type, or else its file's extension, has a browser parse it as XML."""
    url_origin: UrlOrigin | None = None
    """What `url` was taken from, which also tells how the page's links were rewritten."""
    url_at: Callable[[str], str | None] | None = None
    """Gives the URL of the page at another path, where links cannot be read without it."""

    @property
    def content_type(self) -> str | None:
        """The header that a browser would have decoded this page by."""
        return self.charset and f"text/html; charset={self.charset}"

    @property
    def text(self) -> str:
        """The page's markup, decoded as a browser decodes it."""
        return html_to_unicode(self.content_type, self.body, url=self.url)[1]

    @property
    def guessed_encoding(self) -> str | None:
        """The encoding that `text` takes, if nothing declares one and the bytes are not UTF-8."""
        body = self.body
        if http_content_type_encoding(self.content_type) or read_bom(body)[0]:
            return None
        if html_body_declared_encoding(body):
            return None
        guess = html_encoding(None, body, url=self.url)
        return None if guess == "utf-8" else guess

    def __repr__(self) -> str:
        return f"Page({self.path!r}, {len(self.body):,} bytes)"
