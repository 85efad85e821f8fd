"""The URLs in a site's sitemaps, within the limits of sitemaps.org."""

import asyncio
import io
from collections.abc import AsyncIterator, Generator
from xml.etree import ElementTree

from pipeline.crawl.capture import urls
from pipeline.crawl.capture.outcomes import Failure, LeftOut
from pipeline.crawl.fetch.connections import Request, describe_status, follow
from pipeline.crawl.fetch.pages import Found, PageFetcher
from pipeline.crawl.fetch.scope import Scope
from pipeline.credentials import hidden
from pipeline.sources.streams import GZIP, DamageError, expand

_MAX_BYTES = 50 * 2**20
_MAX_URLS = 50_000
# The protocol lets no index name another, but sites do.
_MAX_NESTING = 4
_REQUEST = Request(wants=lambda status, content_type: status == 200, max_size=_MAX_BYTES)
_Entries = dict[str, list[str]]


async def read_sitemaps(
    pages: PageFetcher, scope: Scope, starts: list[Found]
) -> AsyncIterator[list[str]]:
    """The pages of the sitemaps that the job or robots.txt names, or that lie at a usual place."""
    is_named: dict[str, bool] = {}
    for start in (found.url for found in starts):
        if not isinstance(named := pages.job.sitemaps, tuple):
            rules = await pages.client.robots.rules_for(origin := urls.origin_of(start))
            named = () if isinstance(rules, Failure) else tuple(rules.sitemaps)
            for folder in sorted({"/", *scope.folders[urls.host_of(start)]}):
                is_named.setdefault(f"{origin}{folder}sitemap.xml", False)
        is_named |= dict.fromkeys(urls.resolve_all(named, start), True)
    for url, nesting in (waiting := [(url, 0) for url in is_named]):
        entries = await _read(pages, url, is_named[url], nesting)
        found = urls.resolve_all(entries["sitemap"], url)
        waiting += [(each, nesting + 1) for each in found if each not in is_named]
        is_named |= dict.fromkeys(found, True)
        yield urls.resolve_all(entries["url"], url)


async def _read(pages: PageFetcher, url: str, is_named: bool, nesting: int) -> _Entries:
    """As much of it as can be had. One that nothing names may be missing without a word."""
    entries: _Entries = {"url": [], "sitemap": []}
    fault = Failure("indexes nest too deeply") if nesting >= _MAX_NESTING else None
    if isinstance(reply := fault or await follow(pages.client.send, url, _REQUEST), Failure):
        fault = reply
    elif reply.body is None:
        fault = Failure(describe_status(reply.status), reply.status)
    else:
        try:
            fault = await asyncio.to_thread(_parse, reply.body, entries)
        except (DamageError, ElementTree.ParseError, ValueError, LookupError) as error:
            fault, is_named = Failure(str(error)), True
    key, report = pages.access.public(url), pages.report
    if fault and (isinstance(fault, LeftOut) or fault.is_gone):
        if is_named:
            report.note(f"The sitemap {key} was left out: {fault.message}.")
    elif fault and is_named:
        report.failures[hidden(key)] = f"this sitemap cannot be read whole: {fault.message}"
        pages.missed.append(key)
    elif fault and not 400 <= fault.status < 500:
        report.note(f"A sitemap at {key}, if there is one, was missed: {fault.message}.")
    return entries


def _parse(body: bytes, entries: _Entries) -> LeftOut | None:
    """Fill `entries` as far as the sitemap is sound. It is XML, or has a URL on each line."""
    body = expand(body, "gzip", _MAX_BYTES) if body.startswith(GZIP) else body
    if len(body) > _MAX_BYTES:
        raise ValueError("it is over the protocol's limit of 50 MB")
    if (body := body.removeprefix(b"\xef\xbb\xbf").lstrip()).startswith(b"http"):
        found = (("url", line.decode(errors="replace")) for line in body.split(None, _MAX_URLS + 1))
    elif b"urlset" in body or b"sitemapindex" in body:
        found = _xml_entries(body)
    else:
        return LeftOut("not a sitemap")
    for number, (kind, location) in enumerate(found):
        if number == _MAX_URLS:
            raise ValueError(f"it is over the protocol's limit of {_MAX_URLS:,} URLs")
        entries[kind].append(location)
    return None


def _xml_entries(body: bytes) -> Generator[tuple[str, str], None, None]:
    """An extension's `loc`, such as an image's, is no child of the entry."""
    if b"<!ENTITY" in body.replace(b"\0", b""):  # Also in UTF-16.
        raise ValueError("it declares an entity, and those are never expanded")
    for _, element in ElementTree.iterparse(io.BytesIO(body)):
        kind = element.tag.rpartition("}")[2]
        if kind in ("url", "sitemap"):
            yield kind, element.findtext(element.tag.removesuffix(kind) + "loc", "").strip()
            element.clear()
