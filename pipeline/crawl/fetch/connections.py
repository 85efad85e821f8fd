"""One request and its answer over HTTP: cookies, proxies, limits and compression."""

import ipaddress
import re
import time
import urllib.request
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from functools import cache, cached_property
from http.client import HTTPResponse, responses
from http.cookiejar import CookieJar
from typing import NamedTuple, cast
from urllib.parse import urlsplit

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure
from pipeline.crawl.fetch.access import Access
from pipeline.crawl.fetch.job import FetchJob
from pipeline.errors import UsageError
from pipeline.sources.streams import DamageError, expand

MAX_REDIRECTS = 10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_HEADER_BYTES = 2**16
_MAX_HEADERS = 2000
_BAD_HEADERS = Failure(
    "the answer is not valid HTTP, as when it gives its Content-Length twice, or it has over "
    f"{_MAX_HEADERS:,} headers or one of over {_HEADER_BYTES:,} bytes; wget may read it"
)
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


Sender = Callable[[str, Request], Awaitable[Reply | Failure]]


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

    def info(self) -> Message:
        """The cookies that it sets, where `CookieJar` looks for them."""
        message = Message()
        for cookie in self.headers.getall("Set-Cookie"):
            message.set_raw("Set-Cookie", cookie)
        return message

    def was_reset(self) -> bool:
        is_framed = "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        error = None if is_framed or self._stream is None else self._stream.exception()
        return isinstance(error, OSError)


def describe_status(status: int) -> str:
    """`HTTP 404 Not Found`, in our words: the server's own may hold anything."""
    return f"HTTP {status} {responses.get(status, '')}".strip()


async def follow(send: Sender, url: str, request: Request) -> Reply | Failure:
    """The answer after redirects. Those that go on for too long end with the last of them."""
    for _ in range(MAX_REDIRECTS):
        if isinstance(reply := await send(url, request), Failure) or not reply.location:
            break
        if reply.status < 307 or urls.origin_of(reply.location) != urls.origin_of(url):
            request = request._replace(method="GET", headers={}, body=None)
        url = reply.location
    return reply


class Connections:
    """Each origin has its own cookies, so that no port gets another's."""

    def __init__(self, job: FetchJob, access: Access) -> None:
        self._job, self._access, self._proxy_for = job, access, cache(_proxy_for)
        # aiohttp's jar would unquote the values, and sites need them back exactly as they came.
        self._jars = defaultdict[str, CookieJar](CookieJar)

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        """Made on first use, since it needs the running loop."""
        return aiohttp.ClientSession(
            response_class=_Response,
            connector=aiohttp.TCPConnector(limit=0),
            headers={"Accept-Encoding": "gzip", "User-Agent": self._access.user_agent},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(self._job.timeout, sock_connect=self._job.timeout / 2),
            max_field_size=_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
            # aiohttp takes compressed data that is cut off for a whole page.
            auto_decompress=False,
        )

    async def exchange(self, url: str, request: Request) -> Reply | TransientFault | Failure:
        """Send `request` once."""
        origin = urls.origin_of(url)
        jar, proxy = self._jars[origin], self._proxy_for(origin)
        # Not set on the session: aiohttp would show those to the proxy of an https connection.
        headers = self._access.headers_for(origin) | {
            name.title(): value for name, value in request.headers.items()
        }
        try:
            if jar:
                headers |= _cookie_header(jar, url, headers.get("Cookie", ""))
            async with self.session.request(
                *(request.method, URL(self._access.sendable(url), encoded=True)),
                headers=headers,
                data=request.body,
                allow_redirects=False,
                proxy=proxy,
            ) as response:
                if "Set-Cookie" in response.headers:
                    jar.extract_cookies(cast(HTTPResponse, response), urllib.request.Request(url))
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
            cause = f"the proxy says {describe_status(error.status)}"
            return TransientFault(cause, is_unreachable=True)
        except aiohttp.ClientConnectorError as error:
            way = " to the proxy" * isinstance(error, aiohttp.ClientProxyConnectionError)
            reason = error.os_error.strerror or "no answer"
            return TransientFault(f"cannot connect{way} ({reason})", is_unreachable=True)
        except aiohttp.ClientResponseError:  # Asking again would bring the same headers.
            return _BAD_HEADERS
        except DamageError as error:
            return TransientFault(f"the compressed answer is damaged: {error}")
        except ValueError:
            return Failure("not a URL that can be requested")
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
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
            cause, wait = describe_status(status), _retry_after(headers)
            return TransientFault(cause, is_throttled=status == 429, retry_after=wait)
        if not request.wants(status, headers.get("Content-Type", "").lower()):
            return Reply(status, headers)
        limit = request.max_size or self._job.max_size
        if (body := await _read_body(response, limit)) is None:
            return Failure(f"over the max_size of {limit:,} bytes")
        if isinstance(response, _Response) and response.was_reset():
            return TransientFault("the connection was reset before the answer's end")
        return Reply(status, headers, body)


def _cookie_header(jar: CookieJar, url: str, own: str) -> dict[str, str]:
    """The user's `own` cookies, less those that the site has set anew, and then the site's."""
    jar.add_cookie_header(request := urllib.request.Request(url))
    theirs = request.get_header("Cookie", "")
    names = {pair.partition("=")[0] for pair in theirs.split("; ")}
    kept = [pair.strip() for pair in own.split(";") if pair.split("=")[0].strip() not in names]
    return {"Cookie": "; ".join(filter(None, [*kept, theirs]))} if theirs else {}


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
