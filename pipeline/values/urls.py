"""Links as absolute URLs."""

import re
from contextlib import suppress
from urllib.parse import quote

from ada_url import join_url

from pipeline.values.notation import Surroundings, storable, to_str
from pipeline.values.saved_links import as_mirrored, as_published

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:")
_WITH_QUERY = re.compile(rf"((?:https?:|(?!{_SCHEME.pattern}))[^?#]*\?)([^#]*)(.*)", re.S | re.I)
_MAX_SAVED_LENGTH = 4096
# An address that a browser leaves as it is. Most are so.
_NEEDS_NO_MENDING = re.compile(
    r"https?://(?:(?!xn--)[a-z0-9-]++\.)++[a-z]++(?:/(?!\.)[\w.~,;:@=&+-]*+)++"
    r"(?:\?[\w.~,;:@=&+%/-]*+)?+(?:#[\w.-]*+)?+",
    re.A,
).fullmatch
_SITE_AND_FOLDER = re.compile(r"((https?://[^/?#]++)[^?#]*/)(?![.%])[^\\/?#\s]*+(?![^?#])").match
_PATH_START = re.compile(r"(/(?!/))|(?:\./|(?=[\w.-]++(?![^/?#])))").match


def to_url(value: object, around: Surroundings) -> str:
    """The address that a browser would go to from the page. In a mirror, that page's `_url`."""
    href = storable(to_str(value)).strip()
    if not href.isascii() and (parts := _WITH_QUERY.fullmatch(href)):
        href = parts[1] + re.sub(r"[^\0-\x7f]+", lambda m: _sent(m[0], around), parts[2]) + parts[3]
    written = href
    is_in_folder = not href.startswith("/") and not _SCHEME.match(href)
    if is_in_folder and len(href) < _MAX_SAVED_LENGTH and not around.base:
        href = as_published(href, around)
    is_absolute = href.startswith(("https://", "http://"))
    base = href if is_absolute else _base(href, around)
    if not base and not _SCHEME.match(href):
        raise ValueError("relative, and the page's URL is unknown; set `base_url`")
    try:
        url = _joined(base or href, href)
    except ValueError:
        raise ValueError("not a valid URL") from None
    if url.startswith("javascript:"):
        raise ValueError("a script, not an address")
    # A link that was looked up is already spelled as its page is.
    is_final = href != written and is_absolute
    is_mirrored = around.url_origin in ("name", "httrack") and len(url) < _MAX_SAVED_LENGTH
    return as_mirrored(url, around) if is_mirrored and not is_final else url


def _joined(base: str, href: str) -> str:
    """`join_url`, in a third of its time where that has nothing to mend."""
    url = href
    if (start := _PATH_START(href)) and (page := _SITE_AND_FOLDER(base)):
        url = page[2] + href if start[1] else page[1] + href[start.end() :]
    return url if _NEEDS_NO_MENDING(url) else join_url(base, href)


def _sent(text: str, around: Surroundings) -> str:
    """A browser writes a query in the page's encoding, and the rest of a link in UTF-8."""
    encoding = "utf-8" if around.encoding.startswith("utf") else around.encoding
    return quote(text, "!$%()*+,/:=?@[\\]^`{|}", encoding, "xmlcharrefreplace")


def _base(href: str, around: Surroundings) -> str | None:
    """The address that the link is relative to."""
    if base := around.base:
        with suppress(ValueError):
            return _joined(_own_address(base, around) or base, base)
    return _own_address(href, around)


def _own_address(href: str, around: Surroundings) -> str | None:
    """The page's URL, or else one that does as well for this link."""
    # The canonical URL's folder may differ from the page's, but not its site.
    if not href.startswith("/"):
        return None if around.url_origin == "canonical" else around.url
    if around.url:
        return around.url
    canonical = around.canonical
    return canonical if canonical and "://" in canonical else None
