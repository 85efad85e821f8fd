"""One polite request: in scope, allowed by robots.txt, paced, bounded and retried."""

import asyncio
import ipaddress
import random
import re
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
from protego import Protego
from yarl import URL

from pipeline import display
from pipeline.fetch import urls
from pipeline.fetch.crawling.access import Access
from pipeline.fetch.crawling.job import FetchJob
from pipeline.fetch.crawling.pacing import Pace
from pipeline.fetch.outcomes import Failure, LeftOut
from pipeline.fetch.report import FetchReport

MAX_REDIRECTS = 10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 900
_FREE_THROTTLINGS = 20
_UNREACHABLE_AFTER = 3
_ROBOTS_BYTES = 512 * 2**10
_HEADER_BYTES = 2**16


class Reply(NamedTuple):
    """A server's final word on one URL. Redirects are the caller's to follow."""

    status: int
    headers: Mapping[str, str]
    body: bytes | None
    """None if the status or the type made it not worth reading."""
    location: str | None = None


class Request(NamedTuple):
    """What a request has besides its URL."""

    method: str = "GET"
    headers: Mapping[str, str] | None = None
    body: bytes | None = None
    wants: Callable[[str], bool] = lambda content_type: True


class _Passing(Exception):
    """A fault that another try may get past."""


def describe_status(status: int) -> str:
    """`HTTP 404 Not Found`, in our words: the server's own may hold anything."""
    return f"HTTP {status} {responses.get(status, '')}".strip()


class Client:
    """The requests of one job. Each host has its own pace, and each origin its own cookies."""

    def __init__(self, job: FetchJob, report: FetchReport) -> None:
        self._job = job
        self.access = Access(job)
        self._report = report
        self._paces: dict[str, Pace] = {}
        self._sessions: dict[str, aiohttp.ClientSession] = {}
        self._robots: dict[str, asyncio.Task[Protego | Failure]] = {}
        self._unreached: Counter[str] = Counter()
        self._abandoned: dict[str, str] = {}

    async def aclose(self) -> None:
        """End every connection."""
        for task in self._robots.values():
            task.cancel()
        for session in self._sessions.values():
            await session.close()

    async def send(self, url: str, request: Request) -> Reply | Failure:
        """Ask for `url`, if the job and robots.txt allow it."""
        if not self.access.allows(url):
            return LeftOut("on another host", f"add {urls.host_of(url)} to allow_hosts to go there")
        if self._job.robots:
            origin = urls.origin_of(url)
            if origin not in self._robots:
                self._robots[origin] = asyncio.create_task(self._read_robots(origin))
            rules = await asyncio.shield(self._robots[origin])
            if isinstance(rules, Failure):
                return rules
            if not rules.can_fetch(url, self.access.user_agent):
                return LeftOut("disallowed by robots.txt", "ask the site's owner")
        return await self._persist(url, request)

    async def _read_robots(self, origin: str) -> Protego | Failure:
        """As RFC 9309 has it: a missing file allows all, and one that cannot be had, nothing."""
        url = f"{origin}/robots.txt"
        for _ in range(MAX_REDIRECTS):
            if not self.access.allows(url):
                return Failure(
                    f"robots.txt is on another host; add {urls.host_of(url)} to allow_hosts"
                )
            reply = await self._persist(url, Request(), cut_at=_ROBOTS_BYTES)
            if isinstance(reply, Failure):
                return Failure(f"robots.txt cannot be read: {reply.message}")
            if not reply.location:
                break
            url = reply.location
        assert isinstance(reply, Reply)
        text = (reply.body or b"").decode("utf-8-sig", "replace") if reply.status < 300 else ""
        rules = Protego.parse(text)
        if (delay := rules.crawl_delay(self.access.user_agent) or 0) > 1 / self._job.rate:
            host = urls.host_of(url)
            self._pace(f"{origin}/").keep_gap(min(delay, _LONGEST_PAUSE_SECONDS))
            self._report.notes.append(f"robots.txt of {host} asks for {delay:g} s between pages.")
        return rules

    async def _persist(self, url: str, request: Request, cut_at: int = 0) -> Reply | Failure:
        host, pace = urls.host_of(url), self._pace(url)
        retries = self._job.retries if request.method == "GET" else 0
        faults = excused = 0
        while True:
            answered = pace.answered
            async with pace.turn() as started:
                if host in self._abandoned:
                    return Failure(self._abandoned[host])
                self._report.requests += 1
                try:
                    reply = await self._exchange(url, request, cut_at)
                except _Passing as fault:
                    cause, status, pause = str(fault), 0, None
                    is_unreached = isinstance(fault.__cause__, _CANNOT_CONNECT)
                else:
                    self._unreached[host] = 0
                    if isinstance(reply, Failure) or not _is_passing(reply.status):
                        pace.note_answer()
                        return reply
                    cause, status = describe_status(reply.status), reply.status
                    pause, is_unreached = _retry_after(reply.headers), False
            if pause and pause > _LONGEST_PAUSE_SECONDS:
                return self._abandon(host, f"{cause}, and asks to wait {display.duration(pause)}")
            backoff = min(self._job.backoff * 2 ** min(faults, 30), _LONGEST_BACKOFF_SECONDS)
            backoff *= random.uniform(0.5, 1)
            if status == 429 or pause is not None:
                pace.pause(pause or backoff)
            if status == 429:
                pace.slow_down(started)
            # Throttling is no fault of this URL while others get through.
            is_ours = status == 429 and pace.answered > answered and excused < _FREE_THROTTLINGS
            if is_ours and retries:
                excused += 1
            elif (faults := faults + 1) > retries:
                self._unreached[host] += is_unreached or status == 429
                if self._unreached[host] >= _UNREACHABLE_AFTER or (is_unreached and not answered):
                    return self._abandon(host, cause)
                return Failure(cause + (f", {faults} times" if faults > 1 else ""))
            self._report.retries += 1
            await asyncio.sleep(0 if pause else backoff)

    async def _exchange(self, url: str, request: Request, cut_at: int) -> Reply | Failure:
        try:
            async with self._session(url).request(
                request.method,
                URL(self.access.sendable(url), encoded=True),
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
            ) as response:
                return await self._read(url, response, request, cut_at)
        # The library's own messages can hold the URL and the headers, so none is passed on whole.
        except TimeoutError as error:
            raise _Passing(f"no whole answer within {self._job.timeout:g} s") from error
        except aiohttp.ClientConnectorCertificateError as error:
            reason = getattr(error.certificate_error, "verify_message", "it is not valid")
            return Failure(f"certificate refused ({reason}); SSL_CERT_FILE can name its authority")
        except aiohttp.ClientConnectorError as error:
            raise _Passing(f"cannot connect ({error.os_error.strerror or 'no answer'})") from error
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise _Passing(f"broken connection or answer ({type(error).__name__})") from error
        except ValueError:
            return Failure("not a URL that can be requested")

    async def _read(
        self, url: str, response: aiohttp.ClientResponse, request: Request, cut_at: int
    ) -> Reply | Failure:
        status, headers = response.status, response.headers
        if status in _REDIRECTS:
            location = headers.get("Location") and urls.resolve(headers["Location"], url)
            if not location:
                return Failure(f"{describe_status(status)} without an http or https Location")
            return Reply(status, headers, None, location)
        if _is_passing(status) or not request.wants(response.content_type):
            return Reply(status, headers, None)
        limit = cut_at or self._job.max_size
        chunks, size = [], 0 if cut_at else response.content_length or 0
        if size <= limit:
            size = 0
            async for chunk in response.content.iter_any():
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit:
                    break
        if size > limit and not cut_at:
            return Failure(f"over the max_size of {limit:,} bytes")
        return Reply(status, headers, b"".join(chunks))

    def _abandon(self, host: str, cause: str) -> Failure:
        """Fail the host's other URLs at once, not each after its own retries."""
        if host not in self._abandoned:
            self._abandoned[host] = cause
            self._report.state = "stopped"
            self._report.notes.append(f"Gave up on {host}: {cause}.")
        return Failure(cause)

    def _pace(self, url: str) -> Pace:
        if (host := urls.host_of(url)) not in self._paces:
            self._paces[host] = Pace(self._job.rate, self._job.concurrency)
        return self._paces[host]

    def _session(self, url: str) -> aiohttp.ClientSession:
        if (origin := urls.origin_of(url)) not in self._sessions:
            self._sessions[origin] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                headers=self.access.headers_for(origin),
                # A shared jar would hand one port's cookies to another.
                cookie_jar=aiohttp.CookieJar(unsafe=True, quote_cookie=False),
                proxy=_proxy_for(origin),
                timeout=aiohttp.ClientTimeout(
                    self._job.timeout, sock_connect=self._job.timeout / 2
                ),
                max_field_size=_HEADER_BYTES,
            )
        return self._sessions[origin]


_CANNOT_CONNECT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


def _is_passing(status: int) -> bool:
    return status in (408, 429) or status >= 500


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value):
        return float(value)
    try:
        until, now = (parsedate_tz(text) for text in (value, headers.get("Date", "")))
        # By the server's clock, which may differ from ours.
        return until and max(mktime_tz(until) - (mktime_tz(now) if now else time.time()), 0)
    except (ValueError, OverflowError):
        return None


def _proxy_for(origin: str) -> str | None:
    """The usual variables, read once. aiohttp would read them, and ~/.netrc, for each request."""
    parts = urlsplit(origin)
    try:
        is_local = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_local = parts.hostname == "localhost"
    proxy = None if is_local else urllib.request.getproxies().get(parts.scheme)
    if not proxy or urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
