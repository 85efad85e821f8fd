"""A saved page, as every source yields it."""

from datetime import datetime

import msgspec
from w3lib.encoding import html_to_unicode

MAX_PAGE_BYTES = 64 * 2**20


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

    @property
    def content_type(self) -> str | None:
        """The header that a browser would have decoded this page by."""
        return self.charset and f"text/html; charset={self.charset}"

    @property
    def text(self) -> str:
        """The page's markup, decoded as a browser decodes it."""
        return html_to_unicode(self.content_type, self.body, url=self.url)[1]

    def __repr__(self) -> str:
        return f"Page({self.path!r}, {len(self.body):,} bytes)"
