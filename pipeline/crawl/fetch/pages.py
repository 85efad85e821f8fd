"""Getting the page at a URL: from DEST if it is saved, and otherwise from the site, once."""

import asyncio
import os
import pickle
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace
from w3lib.encoding import resolve_encoding

from pipeline.crawl.capture import records
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.connections import MAX_REDIRECTS, Reply, Request, describe_status
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.links import MAX_DEPTH, is_too_deep, may_be_slow, try_parsing
from pipeline.guard.calls import local_pool, pickled, unpickled
from pipeline.guard.limits import Limits
from pipeline.page import Page
from pipeline.sources.base import Unreadable, digest
from pipeline.sources.kinds import judge
from pipeline.sources.urls import path_of

Renderer = Callable[[Page, bool], Awaitable[Page | Failure]]
"""Given a page and whether it is a listing, the page after its scripts have run."""
Role = Literal["start", "listing", "detail"]
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_VAGUE_TYPES = ("application/octet-stream", "text/plain")
_PAGE_STATUSES = (200, 203)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.A)
_SIGN_IN = re.compile(r"/(wp-)?(log[_-]?[io]n|sign[_-]?in|captcha)(\.\w+)?(/|$)", re.I)
# So many links that end on one page suggest an error page.
SUSPICIOUS_ARRIVALS = 5
_END_RULES = 3
_TEMPORARY = "temporary"
_NOT_HTML = "not HTML"
# Below this, handing a page to a thread costs more than compressing it.
_THREAD_BYTES = 16 * 2**10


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


class Found(NamedTuple):
    """Where a link led."""

    url: str
    """After redirects."""
    content: Download | Capture | Failure
    redirects: dict[str, bool]
    """The URLs on the way, and whether each has moved for good."""


class PageFetcher:
    """Shares each request between the links that lead to it, and keeps the results."""

    def __init__(
        self,
        job: FetchJob,
        client: Client,
        store: CaptureStore,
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
        # A listing's recorded end holds only for the selectors and the rules that found it.
        self._paging = (
            f"{digest([job.next, job.pages, job.follow, job.items, job.render, _END_RULES]):x}"
        )
        self._answers: dict[str, asyncio.Task[Download | Failure | Redirect]] = {}
        self._doubted: set[str] = set()
        self._paths: set[str] | None = None
        self._saving: dict[str, asyncio.Task[None]] = {}
        self._temporary_targets = Counter(
            entry.detail for entry in store.entries() if entry.stamp == _TEMPORARY
        )
        # More threads than cores only take the interpreter's lock from the event loop.
        self._compressors = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "pipeline-compress")
        # No answer is read while a listing page is parsed, so that must be well within the timeout.
        self._parsing_seconds = job.timeout / 3
        self._guard = local_pool(Limits.of(self._parsing_seconds, None), ())
        self._guard_is_free = asyncio.Lock()

    def close(self) -> None:
        """End the threads and the guarded process."""
        self._guard.close()
        self._compressors.shutdown(cancel_futures=True)

    async def find(self, url: str, role: Role) -> Found:
        """Follow `url` to a page, or to the reason why there is none. Nothing is saved."""
        found = await self._follow(url, role)
        if _leads_to_sign_in(url, found.url, not all(found.redirects.values())):
            failure = Failure("a sign-in or captcha page; check the job's `headers` and `rate`")
            return found._replace(content=failure)
        return found

    async def find_again(self, url: str, found: Found, tries: int) -> Found:
        """Ask the site anew for a listing page that may be an error page, after `tries` tries."""
        key = self._access.public(found.url)
        if isinstance(found.content, Download):
            self._report.retries += 1
            await asyncio.sleep(self._client.backoff(tries))
        self._doubted.add(key)
        for asked in (key, *found.redirects):
            self._answers.pop(asked, None)
        return await self.find(url, "listing")

    def read(self, found: Found) -> Page:
        """The page that was found, under the URL that its links are relative to."""
        if isinstance(found.content, Download):
            return found.content.page
        return self._store.read(self._access.public(found.url))

    async def keep(self, found: Found, is_listing: bool = False) -> None:
        """Save the page and the redirects to it, unless another link has."""
        key = self._access.public(found.url)
        if isinstance(found.content, Download) and not self._is_from_this_round(key):
            if key not in self._saving:
                self._saving[key] = asyncio.create_task(self._save(key, found.content, is_listing))
            await self._saving[key]
        self.arrivals.update([key] if found.redirects else [])
        self._keep_redirects(found)

    def keep_end(self, found: Found, reason: str) -> None:
        """Note that a listing ends before this page, so that it is not asked for again."""
        key = self._access.public(found.url)
        if not self._holds_page(key):
            self._note(Capture(key, "end", reason, self._paging))
            self._keep_redirects(found)
        self.release(found)

    def keep_omission(self, found: Found) -> None:
        """Note what was asked for and proved not to be wanted."""
        key, content = self._access.public(found.url), found.content
        if (
            isinstance(content, LeftOut)
            and content.reason == _NOT_HTML
            and not self._holds_page(key)
        ):
            self._note(Capture(key, "left out", _NOT_HTML))
            self._keep_redirects(found)

    def release(self, found: Found) -> None:
        """Let go of a page that will not be saved."""
        if isinstance(found.content, Download):
            self._answers.pop(self._access.public(found.url), None)

    async def _follow(self, url: str, role: Role) -> Found:
        redirects: dict[str, bool] = {}
        if saved := self._saved_redirect(self._access.public(url), role):
            url, redirects[saved.key] = saved.detail, saved.stamp != _TEMPORARY
        for _ in range(MAX_REDIRECTS + 1):
            key = self._access.public(url)
            if (entry := self._saved(key, role)) and entry.kind != "redirect":
                return Found(url, entry, redirects)
            answer = await self._answers[key] if key in self._answers else None
            # A site may send us back where we came from once it has set a cookie.
            is_stale = isinstance(answer, Redirect) and (answer.sets_cookie or key in redirects)
            if answer is None or is_stale:
                self._answers[key] = asyncio.create_task(self._download(url, role))
                answer = await self._answers[key]
            if not isinstance(answer, Redirect):
                return Found(url, answer, redirects)
            url, redirects[key] = answer.url, answer.is_permanent
        failure = Failure(f"redirects in a loop, or over {MAX_REDIRECTS} times")
        return Found(url, failure, redirects)

    def _saved(self, key: str, role: Role) -> Capture | None:
        entry, state = self._store.get(key), self._store.state
        due = state.details_due if role == "detail" else state.listings_due
        if not entry or entry.round < due or key in self._doubted:
            return None
        if entry.kind == "end":
            return entry if role == "listing" and entry.stamp == self._paging else None
        if entry.kind == "left out":
            return entry if role == "detail" else None
        return entry if entry.kind == "redirect" or entry.stamp == self._stamp else None

    def _saved_redirect(self, key: str, role: Role) -> Capture | None:
        entry = self._saved(key, role)
        if not entry or entry.kind != "redirect":
            return None
        is_suspect = self._temporary_targets[entry.detail] >= SUSPICIOUS_ARRIVALS
        is_temporary = entry.stamp == _TEMPORARY
        if (is_suspect and is_temporary) or _leads_to_sign_in(key, entry.detail, is_temporary):
            return None
        # A stored target lacks its credentials, so it is no URL to request.
        target = self._saved(entry.detail, role)
        return entry if target and target.kind != "redirect" else None

    def _is_from_this_round(self, key: str) -> bool:
        entry = self._saved(key, "start")
        return entry is not None and entry.kind == "page"

    async def _download(self, url: str, role: Role) -> Download | Failure | Redirect:
        reply = await self._client.send(url, Request(wants=_may_be_page))
        if isinstance(reply, Failure):
            return reply
        if reply.location:
            is_permanent = reply.status in (301, 308)
            return Redirect(reply.location, is_permanent, "Set-Cookie" in reply.headers)
        page = _page_in(reply, url)
        if isinstance(page, Page) and role != "detail" and may_be_slow(page):
            page = await self._if_parsable(page)
        if isinstance(page, Page) and self._renderer:
            page = await self._renderer(page, role != "detail")
        return page if isinstance(page, Failure) else Download(page, reply.status, reply.headers)

    async def _if_parsable(self, page: Page) -> Page | Failure:
        """Nothing can interrupt the parser in this process, so another one tries first."""
        if is_too_deep(page):
            return Failure(f"its elements are nested over {MAX_DEPTH:,} deep")
        async with self._guard_is_free:
            request = pickled(try_parsing), pickle.dumps(page)
            if unpickled(await asyncio.to_thread(self._guard.call, *request)):
                return page
        return Failure(f"it cannot be parsed within {self._parsing_seconds:.3g} s; raise `timeout`")

    async def _save(self, key: str, download: Download, is_listing: bool) -> None:
        path = path_of(key)
        suffix = self._claim(path, self._store.get(key))
        entry = Capture(
            key, "page", suffix, self._stamp, self._store.state.listings_due, is_listing
        )
        page = Page(download.page.body, path + suffix, key, download.page.charset)
        arguments = (entry, page, download.status, download.headers)
        if len(page.body) < _THREAD_BYTES:
            record = records.encode_page(*arguments)
        else:
            loop = asyncio.get_running_loop()
            record = await loop.run_in_executor(self._compressors, records.encode_page, *arguments)
        self._store.put(entry, record)
        self._report.saved += 1
        self._answers.pop(key, None)
        self._doubted.discard(key)
        del self._saving[key]

    def _claim(self, path: str, saved: Capture | None) -> str:
        """A suffix that keeps the page's path unique, as between `/a/` and `/a/index.html`."""
        if saved and saved.kind == "page":
            return saved.detail
        if self._paths is None:
            pages = (entry for entry in self._store.entries() if entry.kind == "page")
            self._paths = {path_of(entry.key) + entry.detail for entry in pages}
        suffixes = (f"#{number}" if number > 1 else "" for number in count(1))
        suffix = next(each for each in suffixes if path + each not in self._paths)
        self._paths.add(path + suffix)
        return suffix

    def _keep_redirects(self, found: Found) -> None:
        target = self._access.public(found.url)
        hops = list(found.redirects)
        for number, key in enumerate(hops):
            has_moved = all(found.redirects[hop] for hop in hops[number:])
            # A temporary redirect, as to a maintenance notice, must not replace a saved page.
            if key != target and (has_moved or (number == 0 and not self._holds_page(key))):
                self._note(Capture(key, "redirect", target, "" if has_moved else _TEMPORARY))

    def _holds_page(self, key: str) -> bool:
        saved = self._store.get(key)
        return saved is not None and saved.kind == "page"

    def _note(self, entry: Capture) -> None:
        entry = replace(entry, round=self._store.state.listings_due)
        if self._store.get(entry.key) != entry:
            self._store.put(entry, records.encode_note(entry))


def _may_be_page(status: int, content_type: str) -> bool:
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
        return LeftOut(_NOT_HTML)
    # The label as the server wrote it: Python's names for codecs mean nothing to a browser.
    label = _CHARSET.search(content_type)
    return Page(judged.body, "", url, label[1] if label and resolve_encoding(label[1]) else None)


def _leads_to_sign_in(url: str, target: str, is_temporary: bool) -> bool:
    """Pages such as `/tags/login` and `/docs/captcha/setup` have the word too, and are real."""
    asked, path = (urlsplit(each).path for each in (url, target))
    if _SIGN_IN.search(asked) or not (word := _SIGN_IN.search(path)):
        return False
    # A sign-in page's query holds the address to return to.
    return word.start() == 0 or (is_temporary and (word.end() == len(path) or "?" in target))
