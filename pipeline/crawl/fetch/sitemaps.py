"""The URLs in a site's sitemaps, within the limits of sitemaps.org."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from xml.parsers import expat

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.capture.report import FetchReport
from pipeline.crawl.fetch.client import Client
from pipeline.crawl.fetch.connections import MAX_REDIRECTS, Request, describe_status
from pipeline.credentials import hidden
from pipeline.sources.streams import GZIP, DamageError, expand

_MAX_BYTES = 50 * 2**20
_MAX_URLS = 50_000
# The protocol lets no index name another, but sites do.
_MAX_NESTING = 4
_REQUEST = Request(wants=lambda status, content_type: status == 200, max_size=_MAX_BYTES)
_NONE = LeftOut("not a sitemap")


async def read_sitemaps(
    client: Client, report: FetchReport, named: Iterable[str], guessed: Iterable[str]
) -> AsyncIterator[list[str]]:
    """The pages of each sitemap. One that is only `guessed` may be missing without a word."""
    level = dict.fromkeys(guessed, False) | dict.fromkeys(named, True)
    seen = set(level)
    for nesting in range(_MAX_NESTING, -1, -1):
        current, level = level, {}
        for url, is_named in current.items():
            sitemap = Sitemap()
            body = await _download(client, url) if nesting else Failure("indexes nest too deeply")
            fault = (
                body if isinstance(body, Failure) else await asyncio.to_thread(sitemap.read, body)
            )
            shown = hidden(client.access.public(url))
            if fault and (isinstance(fault, LeftOut) or fault.is_gone):
                if is_named:
                    report.note(f"The sitemap {shown} was left out: {fault.message}.")
            elif fault and (is_named or body is not fault):
                report.failures[shown] = f"this sitemap cannot be read whole: {fault.message}"
            elif fault and not 400 <= fault.status < 500:
                report.note(f"A sitemap at {shown}, if there is one, was missed: {fault.message}.")
            found = list(filter(None, (urls.resolve(each, url) for each in sitemap.locations)))
            if sitemap.is_index:
                level |= dict.fromkeys((each for each in found if each not in seen), True)
                seen.update(found)
            else:
                yield found


async def _download(client: Client, url: str) -> bytes | Failure:
    for _ in range(MAX_REDIRECTS):
        if isinstance(reply := await client.send(url, _REQUEST), Failure):
            return reply
        if not reply.location:
            failure = Failure(describe_status(reply.status), reply.status)
            return failure if reply.body is None else reply.body
        url = reply.location
    return Failure("it redirects in a loop")


class Sitemap:
    """XML, or a URL on each line. An extension's `loc`, such as an image's, lies deeper."""

    def __init__(self) -> None:
        self.locations: list[str] = []
        self.is_index = False
        self._open: list[str] = []
        self._text: list[str] = []

    def read(self, body: bytes) -> Failure | None:
        """Fill `locations`, as far as it goes. Gives what is wrong."""
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._text.append, _refuse_entity
        try:
            body = expand(body, "gzip", _MAX_BYTES) if body.startswith(GZIP) else body
            if len(body) > _MAX_BYTES:
                return Failure("it is over the protocol's limit of 50 MB")
            if (body := body.removeprefix(b"\xef\xbb\xbf").lstrip()).startswith(b"http"):
                for line in body.split(None, _MAX_URLS + 1):
                    self._add(line.decode(errors="replace"))
            elif b"urlset" in body or b"sitemapindex" in body:
                parser.Parse(body, True)
            else:
                return _NONE
        except (DamageError, expat.ExpatError, ValueError, LookupError) as error:
            return Failure(str(error))
        return None

    def _start(self, name: str, attributes: object) -> None:
        self._open.append(name.removesuffix(name.rpartition(":")[2]))  # Its namespace's prefix.
        self.is_index |= len(self._open) == 1 and name.endswith("sitemapindex")
        self._text.clear()

    def _end(self, name: str) -> None:
        if len(self._open) == 3 and name == f"{self._open[0]}loc":
            self._add("".join(self._text).strip())
        self._open.pop()

    def _add(self, location: str) -> None:
        if len(self.locations) == _MAX_URLS:
            raise ValueError(f"it is over the protocol's limit of {_MAX_URLS:,} URLs")
        self.locations.append(location)


def _refuse_entity(*declaration: object) -> None:
    raise ValueError("it declares an entity, and those are never expanded")
