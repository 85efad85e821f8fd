"""One request and its answer over HTTP: cookies, proxies, limits and compression."""

import ipaddress
import re
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.cookies import Cookies
from pipeline.crawl.fetch.job import FetchJob
from pipeline.errors import UsageError
from pipeline.sources.streams import DamageError, expand

MAX_REDIRECTS = 10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HEADER_BYTES = 2**16
_MAX_HEADERS = 2000
# Asking again would bring the same headers.
_BAD_HEADERS = {
    "Duplicate Content-Length": (
        "the answer gives its Content-Length twice (AIOHTTP_NO_EXTENSIONS=1 takes the first)"
    ),
    "Too many headers": f"the answer has over {_MAX_HEADERS:,} headers",
    "Got more than": f"a header of the answer has over {_HEADER_BYTES:,} bytes",
}
_CODINGS = re.compile(r"gzip|deflate|br\b|zstd")


class Request(NamedTuple):
    """What a request has besides its URL."""

    method: str = "GET"
    headers: Mapping[str, str] = {}
    body: bytes | None = None
    wants: Callable[[int, str], bool] = lambda status, content_type: True
    """Whether the body of such an answer is worth reading."""
    max_size: int | None = None
    """Replaces the job's."""


class Reply(NamedTuple):
    """An answer that needs no retry. The caller follows redirects."""

    status: int
    headers: Mapping[str, str]
    body: bytes | None = None
    """None if it was not read."""
    location: str | None = None


class TransientFault(NamedTuple):
    """A failed request that may succeed when it is tried again."""

    cause: str
    is_unreachable: bool = False
    is_throttled: bool = False
    retry_after: float | None = None


class _Response(aiohttp.ClientResponse):
    """aiohttp ends a body of no stated length at a reset, as it does at a clean close."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        self._stream = connection.protocol
        return await super().start(connection)

    def was_reset(self) -> bool:
        is_framed = "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        error = None if is_framed or self._stream is None else self._stream.exception()
        return isinstance(error, OSError)


def describe_status(status: int) -> str:
    """`HTTP 404 Not Found`, in our words: the server's own may hold anything."""
    return f"HTTP {status} {responses.get(status, '')}".strip()


class Connections:
    """Each origin has its own session and cookies, so that no port gets another's."""

    def __init__(self, job: FetchJob, access: Access) -> None:
        self._job = job
        self._access = access
        self._sessions: dict[str, aiohttp.ClientSession] = {}
        self._cookies: defaultdict[str, Cookies] = defaultdict(Cookies)

    async def close(self) -> None:
        """End every connection."""
        for session in self._sessions.values():
            await session.close()

    async def exchange(self, url: str, request: Request) -> Reply | TransientFault | Failure:
        """Send `request` once."""
        origin = urls.origin_of(url)
        session = self._session(origin)
        # Not set on the session: aiohttp would show those to the proxy of an https connection.
        headers = self._access.headers_for(origin) | {
            name.title(): value for name, value in request.headers.items()
        }
        try:
            target, cookies = URL(self._access.sendable(url), encoded=True), self._cookies[origin]
            if cookie := cookies.header(target, headers.get("Cookie", "")):
                headers["Cookie"] = cookie
            async with session.request(
                request.method, target, headers=headers, data=request.body, allow_redirects=False
            ) as response:
                cookies.remember(target, response.headers.getall("Set-Cookie", ()))
                return await self._read(url, response, request)
        # The library's own messages can hold the URL and the headers, so none is passed on whole.
        except aiohttp.ConnectionTimeoutError:
            return TransientFault("cannot connect (no answer)", is_unreachable=True)
        except TimeoutError:
            return TransientFault(f"no whole answer within {self._job.timeout:g} s")
        except aiohttp.ClientConnectorCertificateError as error:
            reason = getattr(error.certificate_error, "verify_message", "it is not valid")
            return Failure(f"certificate refused ({reason}); SSL_CERT_FILE can name its authority")
        except aiohttp.ClientHttpProxyError as error:
            return TransientFault(
                f"the proxy says {describe_status(error.status)}", is_unreachable=True
            )
        except aiohttp.ClientConnectorError as error:
            way = " to the proxy" * isinstance(error, aiohttp.ClientProxyConnectionError)
            reason = error.os_error.strerror or "no answer"
            return TransientFault(f"cannot connect{way} ({reason})", is_unreachable=True)
        except DamageError as error:
            return TransientFault(f"the compressed answer is damaged: {error}")
        except ValueError:
            return Failure("not a URL that can be requested")
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            for words, cause in _BAD_HEADERS.items():
                if words in str(error):
                    return Failure(f"{cause}; the site must mend that, or wget may read it")
            return TransientFault(f"broken connection or answer ({type(error).__name__})")

    async def _read(
        self, url: str, response: aiohttp.ClientResponse, request: Request
    ) -> Reply | TransientFault | Failure:
        status, headers = response.status, response.headers
        if status in _REDIRECTS:
            location = headers.get("Location") and urls.resolve(headers["Location"], url)
            if not location:
                return Failure(f"{describe_status(status)} without an http or https Location")
            return Reply(status, headers, location=location)
        if status in (408, 429) or status >= 500:
            wait = _retry_after(headers)
            return TransientFault(
                describe_status(status), is_throttled=status == 429, retry_after=wait
            )
        if not request.wants(status, headers.get("Content-Type", "").lower()):
            return Reply(status, headers)
        limit = request.max_size or self._job.max_size
        if (body := await _read_body(response, limit)) is None:
            return Failure(f"over the max_size of {limit:,} bytes")
        if isinstance(response, _Response) and response.was_reset():
            return TransientFault("the connection was reset before the answer's end")
        return Reply(status, headers, body)

    def _session(self, origin: str) -> aiohttp.ClientSession:
        if origin not in self._sessions:
            timeout = self._job.timeout
            self._sessions[origin] = aiohttp.ClientSession(
                proxy=_proxy_for(origin),
                response_class=_Response,
                connector=aiohttp.TCPConnector(limit=0),
                headers={"Accept-Encoding": "gzip", "User-Agent": self._access.user_agent},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(timeout, sock_connect=timeout / 2),
                max_field_size=_HEADER_BYTES,
                max_headers=_MAX_HEADERS,
                # aiohttp takes compressed data that is cut off for a whole page.
                auto_decompress=False,
            )
        return self._sessions[origin]


async def _read_body(response: aiohttp.ClientResponse, limit: int) -> bytes | None:
    """The decoded body, or None as soon as it proves to be over `limit`."""
    if (response.content_length or 0) > limit:
        return None
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None
    body = b"".join(chunks)
    for coding in reversed(_CODINGS.findall(response.headers.get("Content-Encoding", "").lower())):
        if len(body := expand(body, coding, limit)) > limit:
            return None
    return body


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


def _proxy_for(origin: str) -> URL | None:
    """The usual variables, read once. aiohttp would read them, and ~/.netrc, for each request."""
    parts = urlsplit(origin)
    try:
        is_local = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_local = parts.hostname == "localhost"
    setting = None if is_local else urllib.request.getproxies().get(parts.scheme)
    if not setting or urllib.request.proxy_bypass(parts.netloc):
        return None
    try:
        proxy = URL(setting if "://" in setting else f"http://{setting}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    except ValueError:
        pass
    raise UsageError(
        f"{parts.scheme}_proxy does not name an HTTP proxy. Write it like "
        "http://proxy.example:3128, or unset it. SOCKS proxies do not work."
    )
