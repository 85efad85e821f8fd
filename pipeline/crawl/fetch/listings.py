"""Walking listings page by page. The links that they follow go to the frontier."""

import asyncio
from collections import defaultdict, deque
from typing import Literal

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.report import FetchReport, Listing
from pipeline.crawl.fetch.frontier import Frontier, Link
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.links import ParsedPage
from pipeline.crawl.fetch.pages import Found, PageFetcher
from pipeline.credentials import hidden
from pipeline.sources.base import digest

_GONE_IN_A_ROW = 5
_LINKLESS_IN_A_ROW = 10
_ENDLESS_PAGES = 10_000
_MAY_GO_ON = (
    "A listing has the page {}, which has no items or is unlike the others. If that is an error "
    "page, run again once the site is well: it is then asked for again."
)
_ERROR_PAGE = Failure("it has no items and is unlike the listing, as an error page would be")


async def walk_all(walks: list["Paginator"], at_once: int) -> None:
    """Take the listings to their ends, so many of each host at once."""
    turns = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(at_once))
    async with asyncio.TaskGroup() as tasks:
        for walk in walks:
            tasks.create_task(walk.run(turns[urls.host_of(walk.listing.start)]))


def note_mistakes(walks: list["Paginator"], job: FetchJob, report: FetchReport) -> None:
    """Point out selectors that found nothing."""
    longest = max((walk.listing.pages for walk in walks), default=0)
    if job.follow and longest and not any(walk.has_details for walk in walks):
        report.note("`follow` found no link on any page. Check its selector.")
    elif empty := [walk.listing.start for walk in walks if walk.starts_empty]:
        report.note(
            f"First pages with no items: {len(empty):,}, such as {min(empty)}. If that is an "
            "error page, run again once the site is well: they are then asked for again."
        )
    if job.next and longest == 1 and not any(walk.has_next for walk in walks):
        report.note("`next` found no link on any page. Check its selector.")


class Paginator:
    """One listing. Its pages are asked for ahead, but judged and saved in order.

    Its end is never recorded, since an error page could have made it. Each run looks again.
    """

    def __init__(self, start: str, pages: PageFetcher, frontier: Frontier) -> None:
        self._start, self._pages, self._frontier = start, pages, frontier
        self._job = job = pages.job
        self._report = pages.report
        self.listing = Listing(hidden(pages.key_of(job.page_url(start, 0))))
        self.has_details = self.has_next = self.starts_empty = False
        self._is_numbered = job.is_numbered(start)
        self._count = job.pages if isinstance(job.pages, int) and self._is_numbered else 0
        # A pager may link past the last page, so only the first count that it gave is trusted.
        self._first_count = self._count
        self._ahead: deque[asyncio.Task[Found]] = deque()
        self._previous: ParsedPage | None = None
        self._number = self._gone = self._last_with_items = 0
        self._numbers: dict[str | int, int] = {}
        """By each page's key, and by the digest of its content."""

    async def run(self, turn: asyncio.Semaphore) -> None:
        """Go to the listing's end."""
        async with turn, asyncio.TaskGroup() as self._tasks:
            self._ask(self._job.page_url(self._start, 0))
            while not self.listing.stopped:
                self._number += 1
                self.listing.stopped = await self._take(await self._ahead.popleft())
            self._previous, self._numbers = None, {}
            for answer in self._ahead:
                self._pages.release(await answer)

    async def _take(self, found: Found, tries: int = 0) -> str:
        """Deal with one page. The result says why the listing stops here, if it does."""
        job, pages, number = self._job, self._pages, self._number
        if isinstance(found.content, Failure):
            return self._take_failure(found, found.content)
        self._gone = 0
        if (earlier := self._numbers.setdefault(found.key, number)) != number:
            if number >= self._first_count:
                pages.keep(found, is_listing=True)
            return self._end_before(found, f"page {number} redirects to page {earlier}")
        self._numbers[pages.key_of(found.asked)] = number
        page = ParsedPage(pages.read(found))
        details = page.links(job.follow)
        items = page.texts(job.items) if job.items else sorted(details)
        if doubt := None if details or items else self._doubt(page):
            if isinstance(found.content, Capture):
                return await self._take(await pages.find_again(found), tries)
            # An empty category or a wrong selector is likelier on a first page, so none waits.
            if tries < job.retries and number > 1:
                self._report.retries += 1
                await asyncio.sleep(pages.client.backoff(tries))
                return await self._take(await pages.find_again(found), tries + 1)
            # Where no page has shown items, this one cannot be known to lack them, so it is kept.
            is_error = doubt == "unlike" and self._last_with_items
            if is_error and (self._count or not self._is_numbered):
                pages.release(found)
                return self._take_failure(found, _ERROR_PAGE)
            if self._previous:
                self._report.note(_MAY_GO_ON.format(found.key))
            self.starts_empty |= not self._previous
            if is_error:  # A numbered listing of unknown length ends with a page of any kind.
                return self._end_before(found, f"page {number} has no items")
        self._previous = page
        # Error pages repeat each other, and the count says that the listing goes on.
        is_gap = doubt and number <= self._first_count and self._last_with_items
        if not is_gap and (reason := self._past_the_end(page, items)):
            return self._end_before(found, reason)
        pages.keep(found, is_listing=True)
        self.listing.pages += 1
        self.has_details |= bool(details)
        self._frontier.add(Link(pages.access.public(url)) for url in details)
        if not self._is_numbered:
            return self._ask_next(page)
        if isinstance(job.pages, str) and (number == 1 or self._count):
            self._read_count(page, job.pages)
        return self._ask_by_number(found)

    def _end_before(self, found: Found, reason: str) -> str:
        """Stop at a page that is not saved, with a warning if the site's count promises more."""
        self._pages.release(found)
        if isinstance(self._job.pages, str) and self._number < self._first_count:
            self._pages.missed.append(key := self._pages.key_of(found.asked))
            self._report.note(
                f"A listing of {self._first_count:,} pages ends early at {key}: {reason}. "
                "The next run asks for that page again."
            )
        return reason

    def _doubt(self, page: ParsedPage) -> Literal["unlike", "dead end", None]:
        """Why a page without items may be an error page with status 200, such as "Too busy"."""
        job, previous = self._job, self._previous
        if job.next and page.links([job.next]):
            return None
        if not previous:
            return "dead end" if job.follow or job.items else None
        if page.is_unlike(previous):
            return "unlike"
        is_empty = (job.next or self._number <= self._first_count) and self._last_with_items
        # A real last page has a pager that leads back.
        return "dead end" if is_empty and previous.url not in page.links(["a[href]"]) else None

    def _take_failure(self, found: Found, failure: Failure) -> str:
        number = self._number
        if failure.is_gone and self._is_numbered and not self._count and number > 1:
            return f"page {number} does not exist"
        self._pages.fail(found, failure)
        self._gone = self._gone + 1 if failure.is_gone else 0
        if self._gone == _GONE_IN_A_ROW:
            return f"pages {number - self._gone + 1} to {number} do not exist"
        return self._ask_by_number(found) if self._count else f"page {number} failed"

    def _past_the_end(self, page: ParsedPage, items: list[str]) -> str:
        job, number = self._job, self._number
        if not job.next and not self._is_numbered:
            return ""
        if items:
            self._last_with_items = number
        elif self._is_numbered and number > max(self._first_count, 1):
            # `follow` may pick only some entries, so a page without its links can be a real one.
            is_overdue = job.follow and number - self._last_with_items >= _LINKLESS_IN_A_ROW
            if is_overdue or job.items or (self._last_with_items and not self._count):
                return f"page {number} has no items"
        earlier = self._numbers.setdefault(digest(items) if items else page.fingerprint(), number)
        return f"page {number} repeats page {earlier}" if earlier != number else ""

    def _read_count(self, page: ParsedPage, selector: str) -> None:
        # A pager may show only the next few numbers, so the count can grow from page to page.
        self._count = max(self._count, page.page_count(selector))
        self._first_count = self._first_count or self._count
        # A listing of one page often has no pager; then the pages tell where they end.
        if not self._count:
            self._report.note(
                f"`pages: {selector}` gave no number on a first page, so its end was searched for."
            )

    def _ask_by_number(self, found: Found) -> str:
        job, number = self._job, self._number
        if number == self._count:
            return "the page count is reached"
        if reason := self._limit_before(job.page_url(self._start, number)):
            return reason
        # Ask ahead only while downloading: the listing may end right after its saved pages.
        window = job.concurrency if self._count and not isinstance(found.content, Capture) else 1
        last = min(filter(None, (number + window, self._count, job.max_pages)))
        for index in range(number + len(self._ahead), last):
            self._ask(job.page_url(self._start, index))
        return ""

    def _ask_next(self, page: ParsedPage) -> str:
        if not self._job.next:
            return "the job has no pagination"
        if not (links := page.links([self._job.next])):
            return "there is no next link"
        self.has_next = True
        earlier = [self._numbers.get(self._pages.key_of(link)) for link in links]
        if None not in earlier:
            target = "itself" if earlier[0] == self._number else f"page {earlier[0]}"
            return f"the next link of page {self._number} leads to {target}"
        if not (reason := self._limit_before(url := links[earlier.index(None)])):
            self._ask(url)
        return reason

    def _limit_before(self, url: str) -> str:
        """The limit, if any, that keeps the listing from its next page."""
        limit = self._job.max_pages or max(_ENDLESS_PAGES, self._first_count + 1)
        if self._number < limit:
            return ""
        self._pages.missed.append(self._pages.key_of(url))
        if self._job.max_pages:
            self._report.fall_short("Some listings go on beyond `max_pages`.")
            return "max_pages is reached"
        self._report.failures[self.listing.start] = (
            f"the listing has no end after {limit:,} pages. If it is that long, set "
            "max_pages; if its last page repeats, give `items`"
        )
        self._report.fall_short("Some listings seem endless.")
        return "it seems endless"

    def _ask(self, url: str) -> None:
        self._ahead.append(self._tasks.create_task(self._pages.find(url, is_listing=True)))
