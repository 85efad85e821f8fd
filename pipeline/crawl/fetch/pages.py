"""Getting the page at a URL: from DEST if it is saved, and otherwise from the site, once."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from itertools import count
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from pipeline.crawl.capture import records, urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.store import CaptureStore
from pipeline.crawl.fetch import answers
from pipeline.crawl.fetch.access import MASK, masked
from pipeline.crawl.fetch.answers import NOT_HTML, Download, Redirect
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.connections import MAX_REDIRECTS, Request
from pipeline.crawl.fetch.links import Outline
from pipeline.crawl.fetch.outlining import Outliner, may_be_slow
from pipeline.credentials import hidden
from pipeline.page import Page
from pipeline.sources.urls import path_of

Gate = Callable[[str], LeftOut | None]
"""Given where a redirect leads, why it is not followed."""
# So many links that end on one page suggest an error page.
_SUSPICIOUS_ARRIVALS = 5
_TEMPORARY = "temporary"
_REMEMBERED_ANSWERS = 10_000
_SIGN_IN = Failure("a sign-in or captcha page; check the job's `headers` and `rate`")
_Answer = Download | Capture | Failure | Redirect


class Found(NamedTuple):
    """Where a link led."""

    asked: str
    url: str
    """After redirects."""
    key: str
    """That URL as it is stored."""
    content: Download | Capture | Failure
    redirects: dict[str, bool]
    """The URLs on the way, and whether each has moved for good."""


class PageFetcher:
    """Shares each request between the links that lead to it, and keeps the results."""

    def __init__(self, client: Client, store: CaptureStore) -> None:
        self.client, self.store = client, store
        self.job, self.access, self.report = client.job, client.access, client.report
        self.missed: list[str] = []
        """The URLs that were not fetched, and may still exist."""
        self.outliner = Outliner(self.job.timeout)
        self.renderer: Callable[[Page, bool], Awaitable[Page | Failure]] | None = None
        """Given a page and whether it is a listing, the page after its scripts have run."""
        self._stamp = "rendered" if self.job.render else ""
        self._answers: dict[str, asyncio.Task[_Answer]] = {}
        self._doubted: set[str] = set()
        self._suspects = self.suspect_targets()

    def suspect_targets(self) -> dict[str, int]:
        """The pages that many links are sent to for the time being, as to an error page."""
        redirects = self.store.entries("kind = 'redirect'")
        targets = Counter(entry.detail for entry in redirects if entry.stamp == _TEMPORARY)
        return {key: links for key, links in targets.items() if links >= _SUSPICIOUS_ARRIVALS}

    def key_of(self, url: str) -> str:
        """What a page is stored under. One that an earlier release saved keeps its key."""
        key = self.access.public(url)
        if self.store.state.has_old_spellings and not self.store.get(key):
            for old in dict.fromkeys([url, urls.without_pairs(key, MASK.search)]):
                for entry in self.store.entries("path = ?", path_of(old)):
                    if unquote(entry.key) == unquote(old):
                        return entry.key
        return key

    async def find(self, url: str, is_listing: bool = False, gate: Gate | None = None) -> Found:
        """Follow `url` to a page, or to the reason why there is none. No page is saved."""
        redirects: dict[str, bool] = {}
        found = Found(url, *await self._follow(url, is_listing, gate, redirects), redirects)
        if answers.leads_to_sign_in(url, found.url, not all(redirects.values())):
            self.release(found)
            return found._replace(content=_SIGN_IN)
        if isinstance(found.content, Failure) and found.content.is_gone:
            if self.store.page(found.key):
                self._note(Capture(found.key, "gone"))
            if all(redirects.values()):
                self._keep_redirects(found)
        return found

    async def find_again(self, found: Found) -> Found:
        """Ask the site anew for a listing page that may be an error page."""
        self._doubted.add(found.key)
        for key in (found.key, *found.redirects):
            self._answers.pop(key, None)
        return await self.find(found.asked, is_listing=True)

    async def outline_again(self, found: Found) -> Outline | None:
        """What a page that was just downloaded shows to a second request. Nothing is saved."""
        answer = isinstance(found.content, Download) and await self._download(found.url, "", False)
        shown = isinstance(answer, Download) and await self.outliner.outline(answer.page)
        return shown if isinstance(shown, Outline) else None

    def read(self, found: Found) -> Page:
        """The page that was found, under the URL that its links are relative to."""
        if isinstance(found.content, Download):
            return found.content.page
        return replace(self.store.read(found.key), url=self.access.private(found.url))

    def fail(self, found: Found, failure: Failure) -> None:
        """List the link among the failures."""
        # The target's query may hold a sign-in token.
        via = f"redirects to {found.key.partition('?')[0]}: " if found.url != found.asked else ""
        shown, failures = hidden(key := self.key_of(found.asked)), self.report.failures
        if not failure.is_gone:
            self.missed.append(key)
        if shown in failures and "***" in shown:  # They differ only in what is hidden.
            shown += f" ({len(failures) + 1})"
        failures[shown] = via + failure.message

    def keep(self, found: Found, is_listing: bool = False) -> Capture:
        """Save the page and the redirects to it, unless another link has."""
        entry = found.content
        if isinstance(entry, Download):
            saved = self._saved(found.key, is_listing=True)
            is_saved = saved and saved.kind == "page"
            entry = saved if saved and is_saved else self._save(found.key, entry, is_listing)
        assert isinstance(entry, Capture)
        self.release(found)
        self._keep_redirects(found)
        return entry

    def keep_omission(self, found: Found) -> None:
        """Note what was asked for and proved not to be wanted."""
        is_other = found.content is NOT_HTML
        if is_other and not self.store.page(found.key):
            self._note(Capture(found.key, "left out", NOT_HTML.reason))
        if is_other or any(map(self.store.page, found.redirects)):
            self._keep_redirects(found)

    def release(self, found: Found) -> None:
        """Free the memory of a downloaded page."""
        if not isinstance(found.content, Failure):
            self._answers.pop(found.key, None)

    async def _follow(
        self, url: str, is_listing: bool, gate: Gate | None, redirects: dict[str, bool]
    ) -> tuple[str, str, Download | Capture | Failure]:
        """The last URL, its key and its content. The way there is noted in `redirects`."""
        first = key = self.key_of(url)
        if saved := self._saved_redirect(key, is_listing):
            url = key = saved.detail
            redirects[first] = saved.stamp != _TEMPORARY
        for _ in range(MAX_REDIRECTS + 1):
            if redirects and gate and (refusal := gate(url)):
                return url, key, refusal
            if (entry := self._saved(key, is_listing)) and entry.kind != "redirect":
                return url, key, entry if entry.kind == "page" else NOT_HTML
            answer = await self._answers[key] if key in self._answers else None
            # A site may send us back where we came from once it has set a cookie.
            is_stale = isinstance(answer, Redirect) and (answer.sets_cookie or key in redirects)
            if answer is None or is_stale:
                if len(self._answers) > _REMEMBERED_ANSWERS:
                    self._answers = {k: t for k, t in self._answers.items() if not t.done()}
                self._answers[key] = asyncio.create_task(self._download(url, key, is_listing))
                answer = await self._answers[key]
            if not isinstance(answer, Redirect):
                return url, key, answer
            url, redirects[key] = answer.url, answer.is_permanent
            # A token that a redirect adds is not stored. Its mask tells the pages apart by link.
            key, own = self.key_of(url), urls.pairs_of(first)
            pairs = [pair if pair in own else masked(pair, first) for pair in urls.pairs_of(key)]
            key = urls.with_pairs(key, pairs)
        return url, key, Failure(f"redirects in a loop, or over {MAX_REDIRECTS} times")

    def _saved(self, key: str, is_listing: bool) -> Capture | None:
        """The entry for `key`, unless the site has to be asked again."""
        entry, state = self.store.get(key), self.store.state
        if entry and entry.kind == "left out":  # A file does not turn into a page.
            return None if is_listing else entry
        due = state.listings_due if is_listing else state.details_due
        if not entry or entry.round < due or key in self._doubted:
            return None
        is_usable = entry.kind == "redirect" or (entry.kind, entry.stamp) == ("page", self._stamp)
        return entry if is_usable else None

    def _saved_redirect(self, key: str, is_listing: bool) -> Capture | None:
        entry = self._saved(key, is_listing)
        if not entry or entry.kind != "redirect":
            return None
        is_temporary = entry.stamp == _TEMPORARY
        is_suspect = is_temporary and entry.detail in self._suspects
        if is_suspect or answers.leads_to_sign_in(key, entry.detail, is_temporary):
            return None
        # A stored target lacks its credentials, so it is no URL to request.
        target = self._saved(entry.detail, is_listing)
        return entry if target and target.kind != "redirect" else None

    async def _download(self, url: str, key: str, is_listing: bool) -> _Answer:
        old, state = self.store.page(key), self.store.state
        # What scripts make of a page can change though its file does not.
        is_comparable = old and old.round >= state.validators_due and not old.stamp + self._stamp
        conditions = old and is_comparable and key not in self._doubted and old.validators
        request = Request(headers=conditions or {}, wants=answers.may_be_page)
        if isinstance(reply := await self.client.send(url, request), Failure):
            return reply
        if old and conditions and reply.status == 304:
            self.store.renew(old := replace(old, round=state.listings_due))
            self.report.unchanged += 1
            return old
        if not isinstance(answer := answers.meaning_of(reply, url), Download):
            return answer
        # A listing page is parsed in this process, where nothing can interrupt the parser.
        is_slow = is_listing and may_be_slow(answer.page)
        if is_slow and isinstance(tried := await self.outliner.outline(answer.page), Failure):
            return tried
        page = await self.renderer(answer.page, is_listing) if self.renderer else answer.page
        return page if isinstance(page, Failure) else answer._replace(page=page)

    def _save(self, key: str, download: Download, is_listing: bool) -> Capture:
        old, this_round = self.store.page(key), self.store.state.listings_due
        entry = Capture(
            *(key, "page", old.detail if old else self._unique_suffix(key), self._stamp),
            round=this_round,
            saved_in=this_round,
            is_listing=is_listing or bool(old and old.is_listing),
            validators=records.validators_of(download.headers),
        )
        page = replace(download.page, url=key)
        if old and old.stamp == entry.stamp and self.store.read(key) == page:
            self.store.renew(entry := replace(entry, saved_in=old.saved_in))
            self.report.unchanged += 1
        else:
            page = replace(page, path=path_of(key) + entry.detail)
            record = records.encode_page(entry, page, download.status, download.headers)
            self.store.put(entry, record)
            self.report.saved += 1
            self.report.changed += bool(old)
        self._doubted.discard(key)
        return entry

    def _unique_suffix(self, key: str) -> str:
        """What keeps the page's path apart from others, as between `/a/` and `/a/index.html`."""
        saved = self.store.entries("path = ? AND kind = 'page'", path_of(key))
        taken = {entry.detail for entry in saved}
        return next(f"#{n}" for n in count(2) if f"#{n}" not in taken) if "" in taken else ""

    def _keep_redirects(self, found: Found) -> None:
        for number, key in enumerate(hops := list(found.redirects)):
            has_moved = all(found.redirects[hop] for hop in hops[number:])
            # A temporary redirect, as to a maintenance notice, must not replace a saved page.
            if key != found.key and (has_moved or (number == 0 and not self.store.page(key))):
                self._note(Capture(key, "redirect", found.key, "" if has_moved else _TEMPORARY))

    def _note(self, entry: Capture) -> None:
        entry = replace(entry, round=self.store.state.listings_due)
        old = self.store.get(entry.key)
        if old and replace(old, round=entry.round) == entry:
            self.store.renew(entry)
        else:
            self.report.gone += bool(old and old.kind == "page")
            self.store.put(entry, records.encode_note(entry))
