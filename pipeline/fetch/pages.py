"""Getting the page at a URL: from DEST if it is saved, and otherwise from the site, once."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import Literal, NamedTuple

from w3lib.encoding import http_content_type_encoding

from pipeline.fetch import records
from pipeline.fetch.job import FetchJob
from pipeline.fetch.client import MAX_REDIRECTS, Client, Request, describe_status
from pipeline.fetch.outcomes import Failure, LeftOut
from pipeline.fetch.records import Entry
from pipeline.fetch.report import FetchReport
from pipeline.fetch.store import Store
from pipeline.page import Page
from pipeline.sources.base import digest
from pipeline.sources.kinds import judge

Renderer = Callable[[Page, bool], Awaitable[Page | Failure]]
"""Given a page and whether it is a listing, the page after its scripts have run."""
Role = Literal["start", "listing", "detail"]
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_VAGUE_TYPES = ("application/octet-stream", "text/plain")
_PAGE_REQUEST = Request(wants=(_HTML_TYPES + _VAGUE_TYPES).__contains__)
_NOT_HTML = "not HTML"
# Below this, handing a page to a thread costs more than compressing it.
_THREAD_BYTES = 16 * 2**10


class Download(NamedTuple):
    """A page that is not saved yet."""

    page: Page
    status: int
    headers: Mapping[str, str]


class Found(NamedTuple):
    """Where a link led."""

    url: str
    """After redirects."""
    content: Download | Entry | Failure
    redirects: dict[str, str]


class Pages:
    """Shares each request between the links that lead to it, and keeps the results."""

    def __init__(
        self,
        job: FetchJob,
        client: Client,
        store: Store,
        report: FetchReport,
        renderer: Renderer | None,
    ) -> None:
        self.arrivals: Counter[str] = Counter()
        """For each saved page, how many links were redirected to it in this run."""
        self._client = client
        self._access = client.access
        self._store = store
        self._report = report
        self._renderer = renderer
        self._stamp = "rendered" if renderer else ""
        # Under other selectors, a listing may end elsewhere.
        self._paging = f"{digest([job.next, job.pages, job.follow, job.items, job.render]):x}"
        self._answers: dict[str, asyncio.Task[Download | Failure | str]] = {}
        self._saving: dict[str, asyncio.Task[None]] = {}

    async def find(self, url: str, role: Role) -> Found:
        """Follow `url` to a page, or to the reason why there is none. Nothing is saved."""
        redirects: dict[str, str] = {}
        for _ in range(MAX_REDIRECTS + 1):
            key = self._access.public(url)
            # A site may send us back where we came from once it has set a cookie.
            is_return = key in redirects
            entry = self._saved(key, role)
            if entry and entry.kind != "redirect":
                return Found(url, entry, redirects)
            if entry and not is_return and self._leads_to_saved(entry, role):
                url = entry.detail
                redirects[key] = url
                continue
            if key not in self._answers or (is_return and self._is_redirect(key)):
                self._answers[key] = asyncio.create_task(self._download(url, role))
            answer = await self._answers[key]
            if not isinstance(answer, str):
                return Found(url, answer, redirects)
            url, redirects[key] = answer, self._access.public(answer)
        failure = Failure(f"redirects in a loop, or over {MAX_REDIRECTS} times")
        return Found(url, failure, redirects)

    def read(self, found: Found) -> Page:
        """The page that was found, under the URL that its links are relative to."""
        if isinstance(found.content, Download):
            return found.content.page
        return self._store.read(self._access.public(found.url))

    async def keep(self, found: Found) -> None:
        """Save the page and the redirects to it, unless another link has."""
        key = self._access.public(found.url)
        if isinstance(found.content, Download) and not self._is_from_this_round(key):
            if key not in self._saving:
                self._saving[key] = asyncio.create_task(self._save(key, found.content))
            await self._saving[key]
        self.arrivals.update([key] if found.redirects else [])
        self._keep_redirects(found)

    def keep_end(self, found: Found, reason: str) -> None:
        """Note that a listing ends before this page, so that it is not asked for again."""
        key = self._access.public(found.url)
        saved = self._store.get(key)
        if not saved or saved.kind != "page":
            self._note(Entry(key, "end", reason, self._paging))
            self._keep_redirects(found)
        self.release(found)

    def keep_omission(self, found: Found) -> None:
        """Note what was asked for and proved not to be wanted."""
        if isinstance(found.content, LeftOut) and found.content.reason == _NOT_HTML:
            self._note(Entry(self._access.public(found.url), "left out", _NOT_HTML))
            self._keep_redirects(found)

    def release(self, found: Found) -> None:
        """Let go of a page that will not be saved."""
        if isinstance(found.content, Download):
            self._answers.pop(self._access.public(found.url), None)

    def _saved(self, key: str, role: Role) -> Entry | None:
        entry, state = self._store.get(key), self._store.state
        due = state.details_due if role == "detail" else state.listings_due
        if not entry or entry.round < due:
            return None
        if entry.kind == "end":
            return entry if role == "listing" and entry.stamp == self._paging else None
        if entry.kind == "left out":
            return entry if role == "detail" else None
        return entry if entry.kind == "redirect" or entry.stamp == self._stamp else None

    def _leads_to_saved(self, entry: Entry, role: Role) -> bool:
        """Otherwise the site is asked again: a stored target lacks its credentials."""
        return self._saved(entry.detail, role) is not None

    def _is_redirect(self, key: str) -> bool:
        answer = self._answers[key]
        return answer.done() and isinstance(answer.result(), str)

    def _is_from_this_round(self, key: str) -> bool:
        entry = self._saved(key, "start")
        return entry is not None and entry.kind == "page"

    async def _download(self, url: str, role: Role) -> Download | Failure | str:
        """The page, or the URL that the site redirects to."""
        reply = await self._client.send(url, _PAGE_REQUEST)
        if isinstance(reply, Failure):
            return reply
        if reply.location:
            return reply.location
        if reply.status not in (200, 203):
            return Failure(describe_status(reply.status), reply.status)
        if reply.body == b"":
            return Failure("the answer is empty")
        content_type = reply.headers.get("Content-Type", "")
        is_labelled = content_type.lower().startswith(_HTML_TYPES)
        charset = http_content_type_encoding(content_type) and _charset_label(content_type)
        page = reply.body and judge(reply.body, "a.html" if is_labelled else "", url, charset)
        if not isinstance(page, Page):
            return LeftOut(_NOT_HTML)
        if self._renderer:
            rendered = await self._renderer(page, role != "detail")
            if isinstance(rendered, Failure):
                return rendered
            page = rendered
        return Download(page, reply.status, reply.headers)

    async def _save(self, key: str, download: Download) -> None:
        entry = Entry(key, stamp=self._stamp, round=self._store.state.listings_due)
        page = Page(download.page.body, "", key, download.page.charset)
        arguments = (entry, page, download.status, download.headers)
        if len(page.body) < _THREAD_BYTES:
            record = records.encode_page(*arguments)
        else:
            record = await asyncio.to_thread(records.encode_page, *arguments)
        self._store.put(entry, record)
        self._report.saved += 1
        self._answers.pop(key, None)
        del self._saving[key]

    def _keep_redirects(self, found: Found) -> None:
        target = self._access.public(found.url)
        for key in found.redirects.keys() - {target}:
            self._note(Entry(key, "redirect", target))

    def _note(self, entry: Entry) -> None:
        latest = self._store.state.listings_due
        entry = Entry(entry.key, entry.kind, entry.detail, entry.stamp, latest)
        if self._store.get(entry.key) != entry:
            self._store.put(entry, records.encode_note(entry))


def _charset_label(content_type: str) -> str:
    """As the server wrote it, since Python's names for codecs mean nothing to other readers."""
    return content_type.lower().partition("charset=")[2].partition(";")[0].strip("\"' ")
