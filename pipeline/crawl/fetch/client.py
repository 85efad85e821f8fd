"""One polite request: in scope, allowed by robots.txt, paced and retried."""

import asyncio
import random
import time
from collections import defaultdict

from pipeline import display
from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.connections import Connections, Reply, Request, TransientFault
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.robots import Robots

_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 900
_FREE_THROTTLINGS = 20
_REFUSALS_TO_GIVE_UP = 3
_SLOWEST_SECONDS = 10.0
_FIRST_SLOWDOWN_SECONDS = 0.01
_RECOVERY = 0.95


class Pace:
    """The limits that all requests to a host share. They tighten while it throttles us."""

    def __init__(self, rate: float, concurrency: int) -> None:
        self.slots = asyncio.Semaphore(concurrency)
        self.least_gap = self._gap = 1 / rate
        self.answered = 0
        """Requests that got a final answer, by which a retry can tell that the host is alive."""
        self.refusals = 0
        """URLs since the last final answer that the host throttled or refused to the end."""
        self.given_up = ""
        """Why the host is asked no more. Nobody then waits for a turn."""
        self._queue = asyncio.Lock()
        self._last_start = self._paused_until = self._last_slowdown = float("-inf")

    async def turn(self) -> float:
        """Wait until a request may start, and give that time."""
        async with self._queue:
            while True:
                due = max(self._last_start + max(self._gap, self.least_gap), self._paused_until)
                if (now := time.monotonic()) >= due or self.given_up:
                    self._last_start = now
                    return now
                await asyncio.sleep(min(due - now, 1))  # Short, to notice `given_up` soon.

    def note_answer(self) -> None:
        """A request went through, so creep back towards the full rate."""
        self.answered, self.refusals, self._gap = self.answered + 1, 0, self._gap * _RECOVERY

    def note_fault(self, fault: TransientFault, started: float, backoff: float) -> None:
        """Pause if the host asks for it. Halve the rate once for requests that failed together."""
        if fault.is_throttled or fault.retry_after is not None:
            until = time.monotonic() + (fault.retry_after or backoff)
            self._paused_until = max(self._paused_until, until)
        if fault.is_throttled and started >= self._last_slowdown:
            doubled = max(2 * self._gap, 2 * self.least_gap, _FIRST_SLOWDOWN_SECONDS)
            self._gap, self._last_slowdown = min(doubled, _SLOWEST_SECONDS), time.monotonic()


class Client:
    """The requests of one job."""

    def __init__(self, job: FetchJob, access: Access, report: FetchReport) -> None:
        self.job, self.access, self.report = job, access, report
        self.robots = Robots(self._send_with_retries, access.user_agent)
        self.paces = defaultdict[str, Pace](lambda: Pace(job.rate, job.concurrency))
        self._connections = Connections(job, access)

    async def aclose(self) -> None:
        """End every connection."""
        await self._connections.session.close()

    async def send(self, url: str, request: Request) -> Reply | Failure:
        """Ask for `url`, if the job and robots.txt allow it."""
        host = urls.host_of(url)
        if not self.access.allows(url):
            return LeftOut("on another host", f"add {host} to allow_hosts to go there")
        if self.job.robots:
            if isinstance(rules := await self.robots.rules_for(urls.origin_of(url)), Failure):
                return rules
            if not rules.allows(url):
                return LeftOut("disallowed by robots.txt", "ask the site's owner")
            if rules.delay > self.paces[host].least_gap:
                self.paces[host].least_gap = min(rules.delay, _LONGEST_PAUSE_SECONDS)
                self.report.note(f"robots.txt of {host} asks for {rules.delay:g} s between pages.")
        return await self._send_with_retries(url, request)

    def backoff(self, faults: int) -> float:
        """The seconds to wait before a URL is asked for again."""
        longest = min(self.job.backoff * 2.0 ** min(faults, 30), _LONGEST_BACKOFF_SECONDS)
        return longest * random.uniform(0.5, 1)

    async def _send_with_retries(self, url: str, request: Request) -> Reply | Failure:
        pace = self.paces[host := urls.host_of(url)]
        retries = self.job.retries if request.method == "GET" else 0
        faults = excused = 0
        while True:
            answered_before = pace.answered
            async with pace.slots:
                started = await pace.turn()
                if pace.given_up:
                    return Failure(pace.given_up)
                self.report.requests += 1
                outcome = await self._connections.exchange(url, request)
            if not isinstance(outcome, TransientFault):
                pace.note_answer()
                return outcome
            if (asked := outcome.retry_after or 0) > _LONGEST_PAUSE_SECONDS:
                cause = f"{outcome.cause}, and asks to wait {display.duration(asked)}"
                return self._give_up(host, cause)
            pace.note_fault(outcome, started, backoff := self.backoff(faults))
            # Throttling is no fault of this URL while others get through.
            is_excused = outcome.is_throttled and pace.answered > answered_before
            if is_excused and retries and excused < _FREE_THROTTLINGS:
                excused += 1
            elif (faults := faults + 1) > retries:
                break
            self.report.retries += 1
            await asyncio.sleep(0 if asked else backoff)
        pace.refusals += outcome.is_unreachable or outcome.is_throttled
        if (outcome.is_unreachable and not pace.answered) or pace.refusals >= _REFUSALS_TO_GIVE_UP:
            return self._give_up(host, outcome.cause)
        return Failure(outcome.cause + (f", {faults} times" if faults > 1 else ""))

    def _give_up(self, host: str, cause: str) -> Failure:
        """Fail the host's other URLs at once, not each after its own retries."""
        if not self.paces[host].given_up:
            self.paces[host].given_up, self.report.state = cause, "stopped"
            self.report.note(f"Gave up on {host}: {cause}.")
        return Failure(cause)
