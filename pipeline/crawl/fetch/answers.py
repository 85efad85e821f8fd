"""What a reply amounts to: a page, a redirect, or neither."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from w3lib.encoding import resolve_encoding

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.fetch.connections import Reply, describe_status
from pipeline.crawl.fetch.links import refresh_of
from pipeline.page import Page
from pipeline.sources.base import Unreadable
from pipeline.sources.kinds import judge

NOT_HTML = LeftOut("not HTML")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_VAGUE_TYPES = ("application/octet-stream", "text/plain")
_PAGE_STATUSES = (200, 203)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.A)
_SIGN_IN = re.compile(r"/(wp-)?(log[_-]?[io]n|sign[_-]?in|captcha)(\.\w+)?(/|$)", re.I)
_RETURN = re.compile(r"^[^=]*=(?:https?://[^/]*)?|\?.*")
# A page that stays longer is meant to be read, as one that signs an idle visitor out.
_STUB_SECONDS = 10


class Download(NamedTuple):
    """A page that is not saved yet."""

    page: Page
    status: int
    headers: Mapping[str, str]


class Redirect(NamedTuple):
    """Where the site sent us."""

    url: str
    is_permanent: bool
    sets_cookie: bool
    """Then it may be a gate, which sends each visitor back to where they came from."""


def meaning_of(reply: Reply, url: str) -> Download | Redirect | Failure:
    """A page that a browser leaves at once, by a refresh, counts as a redirect."""
    sets_cookie = "Set-Cookie" in reply.headers
    if reply.location:
        return Redirect(reply.location, reply.status in (301, 308), sets_cookie)
    page = _page_in(reply, url)
    if reply.status in _PAGE_STATUSES:
        shown = page if isinstance(page, Page) else Page(b"", "", url)
        seconds, target = refresh_of(shown, reply.headers.get("Refresh", "")) or (0, url)
        if target != url and seconds <= _STUB_SECONDS:
            return Redirect(target, not seconds, sets_cookie)
    return page if isinstance(page, Failure) else Download(page, reply.status, reply.headers)


def may_be_page(status: int, content_type: str) -> bool:
    """Whether the body of such an answer is worth reading."""
    is_other_type = content_type and not content_type.startswith(_HTML_TYPES + _VAGUE_TYPES)
    return status in _PAGE_STATUSES and not is_other_type


def _page_in(reply: Reply, url: str) -> Page | Failure:
    if reply.status not in _PAGE_STATUSES:
        return Failure(describe_status(reply.status), reply.status)
    if reply.body == b"":
        return Failure("the answer is empty")
    content_type = reply.headers.get("Content-Type", "").lower()
    name = "page.html" if content_type.startswith(_HTML_TYPES) else ""
    judged = reply.body and judge(reply.body, name)
    if isinstance(judged, Unreadable):
        return Failure(judged.message)
    if not isinstance(judged, Page):
        return NOT_HTML
    # The label as the server wrote it: Python's names for codecs mean nothing to a browser.
    label = _CHARSET.search(content_type)
    charset = label[1] if label and resolve_encoding(label[1]) else None
    return Page(judged.body, "", url, charset, is_xhtml=content_type.startswith(_HTML_TYPES[1]))


def leads_to_sign_in(url: str, target: str, is_temporary: bool) -> bool:
    """Pages such as `/tags/login` and `/docs/captcha/setup` have the word too, and are real."""
    if url == target:
        return False
    asked, path = (urlsplit(each).path for each in (url, target))
    # Whatever such a page is called, its query holds the address to return to.
    returns = (_RETURN.sub("", unquote(pair)) for pair in urls.pairs_of(target))
    if is_temporary and asked not in ("/", path) and unquote(asked) in map(unquote, returns):
        return True
    if _SIGN_IN.search(asked) or not (word := _SIGN_IN.search(path)):
        return False
    return word.start() == 0 or (is_temporary and (word.end() == len(path) or "?" in target))
