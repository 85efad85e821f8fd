"""Getting the page at a URL: from DEST if it is saved, and otherwise from the site, once."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import count
from typing import Literal, NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from pipeline.crawl.capture import records, urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch import answers
from pipeline.crawl.fetch.access import masked
from pipeline.crawl.fetch.answers import NOT_HTML, Download, Redirect
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.connections import MAX_REDIRECTS, Request
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.links import Outline
from pipeline.crawl.fetch.offloading import Offloader, may_be_slow
from pipeline.credentials import hidden
from pipeline.page import Page
from pipeline.sources.base import digest
from pipeline.sources.urls import path_of

Renderer = Callable[[Page, bool], Awaitable[Page | Failure]]
"""Given a page and whether it is a listing, the page after its scripts have run."""
Role = Literal["start", "listing", "detail"]
Gate = Callable[[str], LeftOut | None]
"""Given where a redirect leads, why it is not followed."""
# So many links that end on one page suggest an error page.
_SUSPICIOUS_ARRIVALS = 5
_END_RULES = 4
_TEMPORARY = "temporary"
_REMEMBERED_ANSWERS = 10_000
_Answer = Download | Capture | Failure | Redirect


class Found(NamedTuple):
    """Where a link led."""

    url: str
    """After redirects."""
    key: str
    """That URL as it is stored."""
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
        self.missed: list[str] = []
        """The URLs that failed, and may still exist."""
        self.offloader = Offloader(job.timeout)
        self._client = client
        self.access = client.access
        self._store = store
        self._report = report
        self._renderer = renderer
        self._stamp = "rendered" if renderer else ""
        # A listing's recorded end holds only for the selectors and the rules that found it.
        self._paging = (
            f"{digest([job.next, job.pages, job.follow, job.items, job.render, _END_RULES]):x}"
        )
        self._answers: dict[str, asyncio.Task[_Answer]] = {}
        self._doubted: set[str] = set()
        self._claims: dict[str, str] = {}
        self._saving: dict[str, asyncio.Task[None]] = {}
        self._suspects = self.suspect_targets()

    def suspect_targets(self) -> dict[str, int]:
        """The pages that many links are sent to for the time being, as to an error page."""
        redirects = self._store.entries("kind = 'redirect'")
        targets = Counter(entry.detail for entry in redirects if entry.stamp == _TEMPORARY)
        return {key: links for key, links in targets.items() if links >= _SUSPICIOUS_ARRIVALS}

    def key_of(self, url: str) -> str:
        """What a page is stored under. One that an earlier release saved keeps its key."""
        key = self.access.public(url)
        if self._store.state.has_old_spellings and not self._store.get(key):
            for old in dict.fromkeys([url, self.access.without_secrets(url)]):
                for entry in self._store.entries("path = ?", path_of(old)):
                    if unquote(entry.key) == unquote(old):
                        return entry.key
        return key

    async def find(self, url: str, role: Role, gate: Gate = lambda url: None) -> Found:
        """Follow `url` to a page, or to the reason why there is none. No page is saved."""
        found = await self._follow(url, role, gate)
        if answers.leads_to_sign_in(url, found.url, not all(found.redirects.values())):
            self.release(found)
            failure = Failure("a sign-in or captcha page; check the job's `headers` and `rate`")
            return found._replace(content=failure)
        if isinstance(found.content, Failure) and found.content.is_gone:
            if self._holds_page(found.key):
                self._note(Capture(found.key, "gone"))
            if all(found.redirects.values()):
                self._keep_redirects(found)
        return found

    def fail(self, url: str, found: Found) -> None:
        """List `url` among the failures."""
        assert isinstance(found.content, Failure)
        # The target's query may hold a sign-in token.
        via = f"redirects to {found.key.partition('?')[0]}: " if found.url != url else ""
        shown, failures = hidden(key := self.key_of(url)), self._report.failures
        if not found.content.is_gone:
            self.missed.append(key)
        if shown in failures and "***" in shown:  # They differ only in what is hidden.
            shown += f" ({len(failures) + 1})"
        failures[shown] = via + found.content.message

    async def find_again(self, url: str, found: Found, tries: int) -> Found:
        """Ask the site anew for a listing page that may be an error page, after `tries` tries."""
        key = found.key
        if isinstance(found.content, Download):
            self._report.retries += 1
            await asyncio.sleep(self._client.backoff(tries))
        self._doubted.add(key)
        for asked in (key, *found.redirects):
            self._answers.pop(asked, None)
        return await self.find(url, "listing")

    async def outline_again(self, found: Found) -> Outline | None:
        """What a page that was just downloaded shows to a second request. Nothing is saved."""
        is_fresh = isinstance(found.content, Download)
        answer = await self._download(found.url, "", "detail") if is_fresh else None
        shown = await self.offloader.outline(answer.page) if isinstance(answer, Download) else None
        return shown if isinstance(shown, Outline) else None

    def read(self, found: Found) -> Page:
        """The page that was found, under the URL that its links are relative to."""
        if isinstance(found.content, Download):
            return found.content.page
        return replace(self._store.read(found.key), url=self.access.private(found.url))

    async def keep(self, found: Found, is_listing: bool = False) -> None:
        """Save the page and the redirects to it, unless another link has."""
        key = found.key
        if isinstance(found.content, Download) and not self._is_from_this_round(key):
            if key not in self._saving:
                self._saving[key] = asyncio.create_task(self._save(key, found.content, is_listing))
            await self._saving[key]
        self._keep_redirects(found)

    def keep_end(self, found: Found, reason: str) -> None:
        """Note that a listing ends before this page, so that it is not asked for again."""
        key = found.key
        if not self._holds_page(key):
            self._note(Capture(key, "end", reason, self._paging))
            self._keep_redirects(found)
        self.release(found)

    def keep_omission(self, found: Found) -> None:
        """Note what was asked for and proved not to be wanted."""
        key, content = found.key, found.content
        is_other = isinstance(content, LeftOut) and content.reason == NOT_HTML
        if is_other and not self._holds_page(key):
            self._note(Capture(key, "left out", NOT_HTML))
        if is_other or any(map(self._holds_page, found.redirects)):
            self._keep_redirects(found)

    def release(self, found: Found) -> None:
        """Let go of a page that will not be saved."""
        if isinstance(found.content, Download):
            self._answers.pop(found.key, None)

    async def _follow(self, url: str, role: Role, gate: Gate) -> Found:
        redirects: dict[str, bool] = {}
        first = key = self.key_of(url)
        if saved := self._saved_redirect(key, role):
            url = key = saved.detail
            redirects[first] = saved.stamp != _TEMPORARY
        for _ in range(MAX_REDIRECTS + 1):
            if redirects and (refusal := gate(url)):
                return Found(url, key, refusal, redirects)
            if (entry := self._saved(key, role)) and entry.kind != "redirect":
                return Found(url, key, entry, redirects)
            answer = await self._answers[key] if key in self._answers else None
            # A site may send us back where we came from once it has set a cookie.
            is_stale = isinstance(answer, Redirect) and (answer.sets_cookie or key in redirects)
            if answer is None or is_stale:
                if len(self._answers) > _REMEMBERED_ANSWERS:
                    self._answers = {
                        k: task for k, task in self._answers.items() if not task.done()
                    }
                self._answers[key] = asyncio.create_task(self._download(url, key, role))
                answer = await self._answers[key]
            if not isinstance(answer, Redirect):
                return Found(url, key, answer, redirects)
            url, redirects[key] = answer.url, answer.is_permanent
            # A token that a redirect adds is not stored. Its mask tells the pages apart by link.
            key, own = self.key_of(url), urls.pairs_of(first)
            pairs = [pair if pair in own else masked(pair, first) for pair in urls.pairs_of(key)]
            key = urls.with_pairs(key, pairs)
        failure = Failure(f"redirects in a loop, or over {MAX_REDIRECTS} times")
        return Found(url, key, failure, redirects)

    def _saved(self, key: str, role: Role) -> Capture | None:
        entry, state = self._store.get(key), self._store.state
        due = state.details_due if role == "detail" else state.listings_due
        if entry and entry.kind == "left out":  # A file does not turn into a page.
            return entry if role == "detail" else None
        if not entry or entry.kind == "gone" or entry.round < due or key in self._doubted:
            return None
        if entry.kind == "end":
            return entry if role == "listing" and entry.stamp == self._paging else None
        return entry if entry.kind == "redirect" or entry.stamp == self._stamp else None

    def _saved_redirect(self, key: str, role: Role) -> Capture | None:
        entry = self._saved(key, role)
        if not entry or entry.kind != "redirect":
            return None
        is_suspect = entry.detail in self._suspects
        is_temporary = entry.stamp == _TEMPORARY
        is_sign_in = answers.leads_to_sign_in(key, entry.detail, is_temporary)
        if (is_suspect and is_temporary) or is_sign_in:
            return None
        # A stored target lacks its credentials, so it is no URL to request.
        target = self._saved(entry.detail, role)
        return entry if target and target.kind != "redirect" else None

    def _is_from_this_round(self, key: str) -> bool:
        entry = self._saved(key, "start")
        return entry is not None and entry.kind == "page"

    async def _download(self, url: str, key: str, role: Role) -> _Answer:
        old, state = self._store.get(key), self._store.state
        # What scripts make of a page can change though its file does not.
        is_comparable = old and old.round >= state.validators_due and not old.stamp + self._stamp
        conditions = old and is_comparable and key not in self._doubted and old.validators
        request = Request(headers=conditions or {}, wants=answers.may_be_page)
        reply = await self._client.send(url, request)
        if isinstance(reply, Failure):
            return reply
        if old and conditions and reply.status == 304:
            self._store.renew(old := replace(old, round=state.listings_due))
            self._report.unchanged += 1
            self._answers.pop(key, None)
            return old
        answer = answers.meaning_of(reply, url)
        if not isinstance(answer, Download):
            return answer
        page: Page | Failure = answer.page
        # A listing page is parsed in this process, where nothing can interrupt the parser.
        is_slow = role != "detail" and may_be_slow(answer.page)
        if is_slow and isinstance(tried := await self.offloader.outline(answer.page), Failure):
            return tried
        if self._renderer:
            page = await self._renderer(answer.page, role != "detail")
        return page if isinstance(page, Failure) else answer._replace(page=page)

    async def _save(self, key: str, download: Download, is_listing: bool) -> None:
        old = self._store.get(key) if self._holds_page(key) else None
        entry = Capture(
            *(key, "page", old.detail if old else self._claim(key), self._stamp),
            round=self._store.state.listings_due,
            saved_in=self._store.state.listings_due,
            is_listing=is_listing or bool(old and old.is_listing),
            validators=records.validators_of(download.headers),
        )
        new = download.page
        page = Page(new.body, "", key, new.charset, is_xhtml=new.is_xhtml)
        if old and old.stamp == entry.stamp and self._store.read(key) == page:
            self._store.renew(replace(entry, saved_in=old.saved_in))
            self._report.unchanged += 1
        else:
            page = replace(page, path=path_of(key) + entry.detail)
            encode = partial(records.encode_page, entry, page, download.status, download.headers)
            self._store.put(entry, await self.offloader.run(encode, len(page.body)))
            self._report.saved += 1
            self._report.changed += bool(old)
        self._answers.pop(key, None)
        self._doubted.discard(key)
        self._claims.pop(key, None)
        del self._saving[key]

    def _claim(self, key: str) -> str:
        """A suffix that keeps the page's path unique, as between `/a/` and `/a/index.html`."""
        path = path_of(key)
        saved = self._store.entries("path = ? AND kind = 'page'", path)
        taken = {*self._claims.values(), *(path + entry.detail for entry in saved)}
        suffixes = (f"#{number}" if number > 1 else "" for number in count(1))
        suffix = next(each for each in suffixes if path + each not in taken)
        self._claims[key] = path + suffix
        return suffix

    def _keep_redirects(self, found: Found) -> None:
        target = found.key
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
        old = self._store.get(entry.key)
        if old and replace(old, round=entry.round) == entry:
            self._store.renew(entry)
        else:
            self._report.gone += bool(old and old.kind == "page")
            self._store.put(entry, records.encode_note(entry))
