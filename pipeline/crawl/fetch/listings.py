"""Walking a listing page by page. The links that it follows go to the frontier."""

import asyncio
from collections import deque
from typing import Literal

from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.capture.records import Capture
from pipeline.crawl.capture.report import FetchReport, Listing
from pipeline.crawl.fetch.frontier import Frontier
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.links import ParsedPage
from pipeline.crawl.fetch.pages import Found, PageFetcher, Role
from pipeline.credentials import hidden
from pipeline.sources.base import digest

_GONE_IN_A_ROW = 5
_LINKLESS_IN_A_ROW = 10
_ENDLESS_PAGES = 10_000
_MAY_GO_ON = (
    "A listing has the page {}, which has no items or is unlike the others. If that is an error "
    "page, run again once the site is well: it is then asked for again."
)
_ENDS_EARLY = "A listing of {:,} pages ends early at {}: {}. The next run asks for that page again."


class Paginator:
    """One listing. Its pages are asked for ahead, but judged and saved in order."""

    def __init__(
        self, job: FetchJob, start: str, pages: PageFetcher, frontier: Frontier, report: FetchReport
    ) -> None:
        self.has_details = self.has_next = self.starts_empty = False
        self._job = job
        self._pages = pages
        self._frontier = frontier
        self._report = report
        self._tasks = asyncio.TaskGroup()
        self._start = start
        self._is_numbered = job.is_numbered(start)
        self.listing = Listing(hidden(pages.key_of(job.page_url(start, 0))))
        self._count = job.pages if isinstance(job.pages, int) and self._is_numbered else 0
        # A pager may link past the last page, so only the first count that it gave is trusted.
        self._first_count = self._count
        self._last_with_items = 0
        self._ahead: deque[tuple[str, asyncio.Task[Found]]] = deque()
        self._previous: ParsedPage | None = None
        self._asked = 0
        self._gone = 0
        self._seen_urls: dict[str, int] = {}
        self._seen_content: dict[int, int] = {}

    async def run(self) -> None:
        """Go to the listing's end."""
        async with self._tasks:
            self._ask(self._job.page_url(self._start, 0))
            number = 0
            while not self.listing.stopped:
                url, answer = self._ahead.popleft()
                number += 1
                self.listing.stopped = await self._take(number, url, await answer)
                await asyncio.sleep(0)  # Reading saved pages never awaits, so yield here.
            for _, answer in self._ahead:
                self._pages.release(await answer)

    async def _take(self, number: int, url: str, found: Found, tries: int = 0) -> str:
        """Deal with one page. The result says why the listing stops here, if it does."""
        pages = self._pages
        if isinstance(found.content, Capture) and found.content.kind == "end":
            return found.content.detail
        if isinstance(found.content, Failure):
            return self._take_failure(number, url, found)
        self._gone = 0
        key = found.key
        if (earlier := self._seen_urls.setdefault(key, number)) != number:
            reason = f"page {number} redirects to page {earlier}"
            if not self._ends_early(number, url, reason):
                await pages.keep(found, is_listing=True)
            return reason
        self._seen_urls[self._pages.key_of(url)] = number
        page = ParsedPage(pages.read(found))
        details = page.links(self._job.follow)
        if doubt := self._doubt(number, page, details):
            is_saved = isinstance(found.content, Capture)
            # An empty category or a wrong selector is likelier on a first page, so none waits.
            if is_saved or (tries < self._job.retries and number > 1):
                again = await pages.find_again(url, found, tries)
                return await self._take(number, url, again, tries + (not is_saved))
            # Where no page has shown items, this one cannot be known to lack them, so it is kept.
            if doubt == "unlike" and self._last_with_items:
                pages.release(found)
                return self._take_error_page(number, url, found)
            if self._previous:
                self._report.note(_MAY_GO_ON.format(hidden(key)))
            else:
                self.starts_empty = True
        self._previous = page
        # Error pages repeat each other, and the count says that the listing goes on.
        is_gap = doubt and number <= self._first_count and self._last_with_items
        if not is_gap and (reason := self._past_the_end(number, page, details)):
            # An end that an error page could make is not recorded, so the next run looks again.
            is_bare = not details and not (self._job.items and page.texts(self._job.items))
            could_be_error = is_bare and (self._job.follow or self._job.items or doubt)
            if self._ends_early(number, url, reason) or could_be_error:
                pages.release(found)
            else:
                pages.keep_end(found, reason)
            return reason
        if self._is_numbered and isinstance(self._job.pages, str) and (number == 1 or self._count):
            self._read_count(page, self._job.pages)
            self._first_count = self._first_count or self._count
        reason = (
            self._ask_by_number(number, found)
            if self._is_numbered
            else self._ask_next(number, page)
        )
        await pages.keep(found, is_listing=True)
        self.listing.pages += 1
        self.has_details |= bool(details)
        self._frontier.add(map(pages.access.public, details))
        return reason

    def _ends_early(self, number: int, url: str, reason: str) -> bool:
        """Whether the site's own count promises more. Such an end is reported, not recorded."""
        if is_early := isinstance(self._job.pages, str) and number < self._first_count:
            shown = hidden(self._pages.key_of(url))
            self._report.note(_ENDS_EARLY.format(self._first_count, shown, reason))
        return is_early

    def _doubt(
        self, number: int, page: ParsedPage, details: list[str]
    ) -> Literal["unlike", "dead end", None]:
        """Why a page may be an error page with status 200, such as "Too busy"."""
        job, previous = self._job, self._previous
        if details or (job.items and page.texts(job.items)):
            return None
        if job.next and page.links([job.next]):
            return None
        if not previous:
            return "dead end" if job.follow or job.items else None
        if page.is_unlike(previous):
            return "unlike"
        is_empty = (job.next or number <= self._first_count) and self._last_with_items
        # A real last page has a pager that leads back.
        return "dead end" if is_empty and previous.url not in page.links(["a[href]"]) else None

    def _take_error_page(self, number: int, url: str, found: Found) -> str:
        if self._is_numbered and not self._count:  # Such a listing ends with a page of any kind.
            self._report.note(_MAY_GO_ON.format(hidden(url)))
            return f"page {number} has no items"
        failure = Failure("it has no items and is unlike the listing, as an error page would be")
        return self._take_failure(number, url, found._replace(content=failure))

    def _take_failure(self, number: int, url: str, found: Found) -> str:
        assert isinstance(found.content, Failure)
        is_gone = found.content.is_gone
        if is_gone and self._is_numbered and not self._count and number > 1:
            return f"page {number} does not exist"
        self._pages.fail(url, found)
        self._gone = self._gone + 1 if is_gone else 0
        if self._gone == _GONE_IN_A_ROW:
            return f"pages {number - self._gone + 1} to {number} do not exist"
        return self._ask_by_number(number, found) if self._count else f"page {number} failed"

    def _past_the_end(self, number: int, page: ParsedPage, details: list[str]) -> str:
        job = self._job
        if not job.next and not self._is_numbered:
            return ""
        items = page.texts(job.items) if job.items else sorted(details)
        if items:
            self._last_with_items = number
        elif self._ends_without_items(number):
            return f"page {number} has no items"
        earlier = self._seen_content.setdefault(
            digest(items) if items else page.fingerprint(), number
        )
        return f"page {number} repeats page {earlier}" if earlier != number else ""

    def _ends_without_items(self, number: int) -> bool:
        if not self._is_numbered or number <= max(self._first_count, 1):
            return False
        if self._job.items or (self._last_with_items and not self._count):
            return True
        # `follow` may pick only some of the entries, so a page without its links can be a real one.
        return bool(self._job.follow) and number - self._last_with_items >= _LINKLESS_IN_A_ROW

    def _read_count(self, page: ParsedPage, selector: str) -> None:
        # A pager may show only the next few numbers, so the count can grow from page to page.
        self._count = max(self._count, page.page_count(selector))
        # A listing of one page often has no pager; then the pages tell where they end.
        if not self._count:
            self._report.note(
                f"`pages: {selector}` gave no number on a first page, so its end was searched for."
            )

    def _ask_by_number(self, number: int, found: Found) -> str:
        if number == self._count:
            return "the page count is reached"
        if reason := self._limit_reached(number):
            return reason
        # Ask ahead only while downloading. After a saved page, DEST may also record the end.
        window = (
            self._job.concurrency if self._count and not isinstance(found.content, Capture) else 1
        )
        last = min(filter(None, (number + window, self._count, self._job.max_pages)))
        while self._asked < last:
            self._ask(self._job.page_url(self._start, self._asked))
        return ""

    def _ask_next(self, number: int, page: ParsedPage) -> str:
        if not self._job.next:
            return "the job has no pagination"
        links = page.links([self._job.next])
        earlier = [self._seen_urls.get(self._pages.key_of(link)) for link in links]
        if not links:
            return "there is no next link"
        self.has_next = True
        if None not in earlier:
            target = "itself" if earlier[0] == number else f"page {earlier[0]}"
            return f"the next link of page {number} leads to {target}"
        if reason := self._limit_reached(number):
            return reason
        self._ask(links[earlier.index(None)])
        return ""

    def _limit_reached(self, number: int) -> str:
        if number == self._job.max_pages:
            self._report.fall_short("Some listings go on beyond `max_pages`.")
            return "max_pages is reached"
        if number >= max(_ENDLESS_PAGES, self._first_count + 1) and not self._job.max_pages:
            self._report.failures[self.listing.start] = (
                f"the listing has no end after {number:,} pages. If it is that long, set "
                "max_pages; if its last page repeats, give `items`"
            )
            self._report.fall_short("Some listings seem endless.")
            return "it seems endless"
        return ""

    def _ask(self, url: str) -> None:
        self._asked += 1
        role: Role = "start" if self._asked == 1 else "listing"
        answer = self._tasks.create_task(self._pages.find(url, role))
        self._ahead.append((url, answer))
