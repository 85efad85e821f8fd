"""One polite request: in scope, allowed by robots.txt, paced and retried."""

import asyncio
import random
from collections import defaultdict

from pipeline import display
from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.connections import Connections, Reply, Request, TransientFault
from pipeline.crawl.fetch.job import FetchJob
from pipeline.crawl.fetch.pacing import Pace
from pipeline.crawl.fetch.robots import Robots

_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 900
_FREE_THROTTLINGS = 20
_REFUSALS_TO_GIVE_UP = 3


class Client:
    """The requests of one job. Each host has its own pace."""

    def __init__(self, job: FetchJob, report: FetchReport) -> None:
        self.access = Access(job)
        self._job = job
        self._report = report
        self._connections = Connections(job, self.access)
        self.robots = Robots(self._send_with_retries, self.access.product_token)
        self._paces: defaultdict[str, Pace] = defaultdict(lambda: Pace(job.rate, job.concurrency))

    async def aclose(self) -> None:
        """End every connection."""
        self.robots.close()
        await self._connections.close()

    async def send(self, url: str, request: Request) -> Reply | Failure:
        """Ask for `url`, if the job and robots.txt allow it."""
        host = urls.host_of(url)
        if not self.access.allows(url):
            return LeftOut("on another host", f"add {host} to allow_hosts to go there")
        if self._job.robots:
            rules = await self.robots.rules_for(urls.origin_of(url))
            if isinstance(rules, Failure):
                return rules
            if not rules.allows(url):
                return LeftOut("disallowed by robots.txt", "ask the site's owner")
            if (delay := rules.delay) > 1 / self._job.rate:
                self._paces[host].keep_gap(min(delay, _LONGEST_PAUSE_SECONDS))
                self._report.note(f"robots.txt of {host} asks for {delay:g} s between pages.")
        return await self._send_with_retries(url, request)

    async def _send_with_retries(self, url: str, request: Request) -> Reply | Failure:
        host = urls.host_of(url)
        pace = self._paces[host]
        retries = self._job.retries if request.method == "GET" else 0
        faults = excused = 0
        while True:
            answered_before = pace.answered
            async with pace.turn() as started:
                if pace.given_up:
                    return Failure(pace.given_up)
                self._report.requests += 1
                outcome = await self._connections.exchange(url, request)
            if not isinstance(outcome, TransientFault):
                pace.note_answer()
                return outcome
            asked = outcome.retry_after
            if asked and asked > _LONGEST_PAUSE_SECONDS:
                cause = f"{outcome.cause}, and asks to wait {display.duration(asked)}"
                return self._give_up(host, cause)
            backoff = self.backoff(faults)
            if outcome.is_throttled or asked is not None:
                pace.pause(asked or backoff)
            if outcome.is_throttled:
                pace.slow_down(started)
            # Throttling is no fault of this URL while others get through.
            is_excused = outcome.is_throttled and pace.answered > answered_before
            if is_excused and retries and excused < _FREE_THROTTLINGS:
                excused += 1
            elif (faults := faults + 1) > retries:
                return self._fail(host, outcome, faults)
            self._report.retries += 1
            await asyncio.sleep(0 if asked else backoff)

    def has_given_up(self, host: str) -> bool:
        """Whether the host is asked no more in this run."""
        return bool(self._paces[host].given_up)

    def backoff(self, faults: int) -> float:
        """The seconds to wait before a URL is asked for again."""
        longest = min(self._job.backoff * 2.0 ** min(faults, 30), _LONGEST_BACKOFF_SECONDS)
        return longest * random.uniform(0.5, 1)

    def _fail(self, host: str, fault: TransientFault, tries: int) -> Failure:
        pace = self._paces[host]
        pace.refusals += fault.is_unreachable or fault.is_throttled
        was_never_reached = fault.is_unreachable and not pace.answered
        if was_never_reached or pace.refusals >= _REFUSALS_TO_GIVE_UP:
            return self._give_up(host, fault.cause)
        return Failure(fault.cause + (f", {tries} times" if tries > 1 else ""))

    def _give_up(self, host: str, cause: str) -> Failure:
        """Fail the host's other URLs at once, not each after its own retries."""
        if not self._paces[host].given_up:
            self._paces[host].given_up = cause
            self._report.state = "stopped"
            self._report.note(f"Gave up on {host}: {cause}.")
        return Failure(cause)
